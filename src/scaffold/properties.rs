//! What holds for the cases that `init` writes, whatever it finds in a project's sources.

use std::fs;

use proptest::collection::vec;
use proptest::strategy::{Strategy, ValueTree};

use super::detect;
use crate::input::damage::{mutations_of, runner};

const KERNELS: &str = "namespace ops { /* } */
__global__ void __launch_bounds__(256) scale(const float* __restrict__ x, half y[], unsigned int n) { }
}
template <int N> __global__ void fill(Pair<int, int> at) { }
";

#[test]
fn a_damaged_source_gives_only_valid_toml() {
    let folder = tempfile::tempdir().unwrap();
    let detected = |bytes: &[u8]| {
        fs::write(folder.path().join("it's {a}.cu"), bytes).unwrap();
        detect(folder.path()).unwrap()
    };
    assert_eq!(detected(KERNELS.as_bytes()).len(), 2);
    // Each search compiles its patterns, which is slow in a debug build, so one file holds many.
    let sources = vec(mutations_of(KERNELS), 100).new_tree(&mut runner()).unwrap().current();
    let findings = detected(&sources.join(&b"*/\n"[..]));
    assert!(findings.len() > 50);
    for finding in findings {
        assert!(finding.toml().parse::<toml::Table>().is_ok(), "{}", finding.toml());
    }
}
