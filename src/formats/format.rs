//! The formats by name.

use std::fmt;

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::harness::{self, Harness};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    Auto,
    Lines,
    Hyperfine,
}

impl Format {
    pub(super) fn harness(self) -> Option<Harness> {
        Some(match self {
            Self::Auto | Self::Lines => return None,
            Self::Hyperfine => harness::hyperfine::HARNESS,
        })
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.to_possible_value().map_or(Ok(()), |value| value.get_name().fmt(f))
    }
}
