//! Triton's kernels, compiled for GPUs that are not there.

use crate::support::Project;

const KERNELS: &str = r#"
import torch, triton, triton.language as tl

@triton.jit
def rows(x, y, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    row = tl.load(x + at)
    tl.store(y + at, row / tl.sum(row))

@triton.autotune([triton.Config({"BLOCK": 128}), triton.Config({"BLOCK": 256}, num_warps=2)], key=[])
@triton.jit
def doubled(x, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    tl.store(x + at, tl.load(x + at) * 2)

class Normalise(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, eps):
        assert x.is_cuda and x.device.type == "cuda" and torch.cuda.get_device_capability(x.device)[0] >= 8
        y = torch.empty_like(x)
        with torch.cuda.device(x.device):
            rows[(1,)](x, y, BLOCK=8192, num_warps=8)
        return y

    @staticmethod
    def backward(ctx, gradient):
        doubled[(1,)](torch.empty(256, device=gradient.device))
        return gradient, None
"#;
const OPS: &str = r#"
import torch
from library.norm import Normalise
def make(variant):
    x = torch.randn(8192).cuda().requires_grad_()
    return lambda: Normalise.apply(x, 0.1) if variant == "triton" else x * 2
"#;

fn library() -> Project {
    let project = Project::new();
    project.write("library/__init__.py", "");
    project.write("library/norm.py", KERNELS);
    project
}

#[test]
#[ignore = "needs PyTorch and Triton"]
fn every_kernel_of_an_op_is_gated_for_nvidia_and_amd() {
    let project = library();
    project.write("ops.py", OPS);
    let python = "python = { op = 'ops.py:make', arch = ['sm_90a', 'gfx942'] }";
    project.write("bench-gate.toml", format!("[[case]]\nname = 'op'\nmatrix.variant = ['torch', 'triton']\n{python}"));
    project.commit("Add an op");
    project.write("library/norm.py", KERNELS.replace("* 2)", "* 3)"));
    let ran = project.gate("run --compile-only --against HEAD --json").exits(0);
    for arch in ["sm_90a", "gfx942"] {
        let value = |rest: &str| ran.metric(&format!("op/variant=triton/{arch}/{rest}"))["value"].as_f64();
        let figures = ["rows/shared_bytes", "doubled/BLOCK=128/registers", "doubled/BLOCK=256/occupancy"].map(value);
        assert!(figures.iter().all(|figure| *figure > Some(0.0)), "{arch}: {figures:?}");
    }
    assert_eq!(ran.json()["devices"][0]["skipped"]["op/variant=torch"], "it launches no Triton kernel");
    let changed = ran.json()["changed_kernels"].as_array().unwrap().clone();
    assert!(
        changed.len() == 4 && changed.iter().all(|it| it["instructions"][1]["memory"].as_u64() >= Some(2)),
        "{changed:?}"
    );

    project.write("library/norm.py", KERNELS.replace("num_warps=8", "num_warps=1"));
    let ran = project.gate("run --compile-only --arch sm_90 --against HEAD --json").exits(1);
    assert_eq!(ran.metric("op/variant=triton/rows/spill_bytes")["verdict"], "regressed");
    assert_eq!(ran.metric("op/variant=triton/rows/registers")["verdict"], "ungated");

    project.write("library/norm.py", KERNELS.replace("tl.sum(", "tl.sun("));
    project.gate("run --compile-only").exits(3).says("op/variant=triton: for sm_90a, raised");
}

#[test]
#[ignore = "needs PyTorch and Triton"]
fn init_writes_the_ops_that_work() {
    let project = library();
    project.write("library/picky.py", KERNELS.replace("assert x.is_cuda", "assert x.dim() == 5"));
    project.commit("Add kernels");
    project.gate("init").exits(0).says("Triton kernels of 1 op").says("Left out picky: raised AssertionError");
    let ran = project.gate("run --against HEAD --json").exits(0);
    assert_eq!(ran.metric("triton/op=norm/rows/registers")["verdict"], "unchanged");
}

#[test]
fn without_a_trial_init_leaves_a_template() {
    let project = library();
    project.gate("init --no-trial").exits(0).says("are guesses");
    let ops = project.read("bench/triton_ops.py");
    assert!(ops.contains("from library.norm import Normalise as op") && ops.contains("[values(TOKENS, HIDDEN), 1e-6]"));
    project.gate("check").exits(0);
}

#[test]
fn an_op_without_triton_is_skipped_unless_the_manifest_expects_kernels() {
    let project = Project::new();
    project.write("ops.py", "import absent");
    let case = "[[case]]\nname = 'op'\npython.op = 'ops.py:make'\npython.interpreter = 'python3 -S'\n";
    project.write("bench-gate.toml", case);
    project.gate("run --compile-only").exits(3).says("skipped: op: its Python has no Triton");
    project.write("bench-gate.toml", format!("{case}python.compile_only = true"));
    project.gate("run").exits(3).says("broken: op: its Python has no Triton; run `pip install triton`");
}
