//! The formats by name.

use std::fmt;

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::harness::{self, Harness};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    Auto,
    Lines,
    Criterion,
    Libtest,
    Divan,
    Gungraun,
    Gbench,
    Nvbench,
    PytestBenchmark,
    Vitest,
    Hyperfine,
    Go,
    Jmh,
    Catch2,
    Benchmarkdotnet,
    LlamaBench,
    Vllm,
    Sglang,
    Liger,
    Asv,
    Julia,
    Benchmarkjs,
    Bmf,
    CustomJson,
    GabHistory,
}

impl Format {
    pub(super) fn harness(self) -> Option<Harness> {
        Some(match self {
            Self::Auto | Self::Lines => return None,
            Self::Criterion => harness::criterion::HARNESS,
            Self::Libtest => harness::libtest::HARNESS,
            Self::Divan => harness::divan::HARNESS,
            Self::Gungraun => harness::gungraun::HARNESS,
            Self::Gbench => harness::gbench::HARNESS,
            Self::Nvbench => harness::nvbench::HARNESS,
            Self::PytestBenchmark => harness::pytest_benchmark::HARNESS,
            Self::Vitest => harness::vitest::HARNESS,
            Self::Hyperfine => harness::hyperfine::HARNESS,
            Self::Go => harness::go::HARNESS,
            Self::Jmh => harness::jmh::HARNESS,
            Self::Catch2 => harness::catch2::HARNESS,
            Self::Benchmarkdotnet => harness::benchmarkdotnet::HARNESS,
            Self::LlamaBench => harness::llama_bench::HARNESS,
            Self::Vllm => harness::vllm::HARNESS,
            Self::Sglang => harness::sglang::HARNESS,
            Self::Liger => harness::liger::HARNESS,
            Self::Asv => harness::asv::HARNESS,
            Self::Julia => harness::julia::HARNESS,
            Self::Benchmarkjs => harness::benchmarkjs::HARNESS,
            Self::Bmf => harness::bmf::HARNESS,
            Self::CustomJson => harness::custom_json::HARNESS,
            Self::GabHistory => harness::gab::HARNESS,
        })
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.to_possible_value().map_or(Ok(()), |value| value.get_name().fmt(f))
    }
}
