//! Ops of the real PyTorch, on the CPU.

use std::process::Command;

use super::{broken, project};
use crate::support::finish;

const NORM: &str = r#"
import torch
class Doubled(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x): return x.clone()
    @staticmethod
    def backward(ctx, gradient): return gradient.mul_(2)
def make(variant):
    x, weight = torch.randn(256, 512, requires_grad=True), torch.randn(512, requires_grad=True)
    norm = lambda x, weight: x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6) * weight
    call = {
        "plain": lambda: norm(x, weight),
        "fused": lambda: torch.nn.functional.rms_norm(x, [512], weight, 1e-6),
        "doubled": lambda: norm(x, Doubled.apply(weight)),
        "detached": lambda: norm(x, weight.detach()),
        "huge": lambda: torch.empty(1 << 50),
    }[variant]
    return lambda: (spend(1), call())
"#;

#[test]
#[ignore = "needs PyTorch"]
fn each_mode_times_its_own_passes_and_gradients_are_checked() {
    let variants = "matrix.variant = ['plain', 'fused', 'doubled', 'detached', 'huge']\nsamples = 2";
    let ran = project(variants, "modes = ['forward', 'backward', 'full']", NORM).gate("run --json").exits(3);
    let value =
        |mode: &str, rest: &str| ran.metric(&format!("op/mode={mode}/variant={rest}"))["value"].as_f64().unwrap();
    assert_eq!(["forward", "backward", "full"].map(|mode| value(mode, "fused/wall_time")), [1.0, 0.0, 1.0]);
    assert!(value("forward", "doubled/peak_memory") >= f64::from(2 * 256 * 512 * 4));
    assert!(value("full", "plain/peak_memory") > value("forward", "plain/peak_memory"));
    for mode in ["backward", "full"] {
        let said = broken(&ran, &format!("op/mode={mode}/variant=doubled"));
        assert!(said.starts_with("wrong gradient of the input of shape [512]"), "{said}");
        assert!(broken(&ran, &format!("op/mode={mode}/variant=detached")).contains("it has none"));
    }
    let counts = (
        ran.json()["broken"].as_array().unwrap().len(),
        ran.json()["devices"][0]["skipped"].as_object().unwrap().len(),
    );
    assert_eq!(counts, (4, 3), "{}", ran.output());
}

#[test]
#[ignore = "needs PyTorch and Triton"]
fn the_shipped_manifest_runs_and_its_triton_kernels_agree_with_pytorch() {
    let scratch = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_bench-gate"));
    command.current_dir(env!("CARGO_MANIFEST_DIR")).env("BENCH_GATE_CLOCKS", "off").env_remove("GITHUB_ACTIONS");
    command.args([
        "run",
        "--history",
        "none",
        "--manifest=manifests/torch.toml",
        "--model=llama_3_8b",
        "--set=tokens=2",
    ]);
    let ran =
        finish(command.args(["--json", "--out"]).arg(scratch.path().join("results.json"))).exits(3).says("is empty");
    assert_eq!(ran.json()["broken"], serde_json::json!([]));
    for op in ["rmsnorm", "swiglu"] {
        for point in
            ["forward/model=llama_3_8b/tokens=2/variant=torch", "full/model=llama_3_8b/tokens=2/variant=triton"]
        {
            assert!(ran.metric(&format!("{op}/mode={point}/wall_time"))["value"].as_f64() > Some(0.0));
        }
    }
    ran.never_says("not checked");
}

#[test]
#[ignore = "needs JAX"]
fn a_jax_op_is_waited_for() {
    let source = r#"
import jax
def make():
    x, square = jax.numpy.ones((1000, 1000)), jax.jit(lambda x: x @ x)
    latest = [square(x).block_until_ready()]
    def call():
        assert latest[0].is_ready()
        spend(1)
        latest[0] = square(x)
        return {"product": latest[0]}
    return call
"#;
    let ran = project("samples = 4", "", source).gate("run --json").exits(0);
    assert_eq!(ran.metric("op/wall_time")["value"], 1.0);
}
