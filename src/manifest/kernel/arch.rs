//! A GPU architecture to compile for.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Arch {
    /// 90 for compute capability 9.0.
    pub number: i32,
    /// `a` or `f`, which unlock one GPU's or one family's own instructions.
    pub suffix: Option<char>,
}

impl Arch {
    pub const fn new(major: i32, minor: i32) -> Self {
        Self { number: major * 10 + minor, suffix: None }
    }
}

impl FromStr for Arch {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let suffix = text.chars().last().filter(|letter| matches!(letter, 'a' | 'f'));
        let digits = text[..text.len() - usize::from(suffix.is_some())].strip_prefix("sm_");
        match digits.and_then(|digits| digits.parse().ok()) {
            Some(number @ 10..=999) => Ok(Self { number, suffix }),
            _ => Err(format!("`{text}` is not a GPU architecture; write sm_80, sm_90 or sm_90a")),
        }
    }
}

impl TryFrom<String> for Arch {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Arch> for String {
    fn from(arch: Arch) -> Self {
        arch.to_string()
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "sm_{}", self.number)?;
        self.suffix.map_or(Ok(()), |suffix| suffix.fmt(f))
    }
}
