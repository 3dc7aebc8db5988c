//! One file a harness. Each gives a [`Harness`], and `Format::harness` lists them.

pub mod asv;
pub mod benchmarkdotnet;
pub mod benchmarkjs;
pub mod bmf;
pub mod cargo;
pub mod catch2;
pub mod criterion;
pub mod custom_json;
pub mod divan;
pub mod gab;
pub mod gab_tools;
pub mod gbench;
pub mod go;
pub mod gungraun;
pub mod hyperfine;
pub mod jmh;
pub mod julia;
pub mod libtest;
pub mod liger;
pub mod llama_bench;
pub mod nvbench;
pub mod pytest_benchmark;
pub mod sglang;
pub mod vitest;
pub mod vllm;

use anyhow::Result;
use serde_json::Value;

use super::findings::Findings;

pub struct Harness {
    /// How to make the harness write what is read here, for when nothing is found.
    pub advice: &'static str,
    pub reader: Reader,
}

pub enum Reader {
    Text {
        recognises: fn(&str) -> bool,
        read: fn(&str, &mut Findings) -> Result<()>,
    },
    /// Reads each record that it recognises: a whole document, or an element of one that is an array.
    Json {
        recognises: fn(&Value) -> bool,
        read: fn(&Value, &mut Findings) -> Result<()>,
    },
}
