"""Python ops on a real GPU: manifests/torch.toml beside Triton's do_bench, in a CUDA graph, and traced."""

import importlib
import importlib.util
import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from check_kernels import TOLERANCE, Finding, measure

MANIFESTS = Path(__file__).resolve().parents[1] / "manifests"
SHAPE = ["--model", "llama_3_8b", "--set", "tokens=2048"]
OTHER_WAYS = """
[[case]]
name = "graph"
models = ["llama_3_8b"]
matrix = {{ tokens = [2048], variant = ["triton"] }}
python = {{ op = "{ops}:swiglu", modes = ["forward", "backward", "full"], cuda_graph = true }}

[[case]]
name = "traced"
models = ["llama_3_8b"]
matrix = {{ tokens = [2048], variant = ["triton"] }}
gpu_trace = true
python = {{ op = "{ops}:swiglu", modes = ["forward"] }}
"""


def name(op: str, variant: str, mode: str = "forward") -> str:
    return f"{op}/mode={mode}/model=llama_3_8b/tokens=2048/variant={variant}/gpu_time"


def print_do_bench() -> None:
    """In a process of its own, since bench-gate would take its context for a disturbance."""
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(MANIFESTS / "torch"))
    shipped, do_bench = importlib.import_module("ops"), importlib.import_module("triton.testing").do_bench
    seconds: dict[str, float] = {}
    for variant in ["torch", "triton"]:
        calls = {"rmsnorm": shipped.rmsnorm(variant, 2048, 4096, 1e-5, "bfloat16")}
        calls["swiglu"] = shipped.swiglu(variant, 2048, 14336, "bfloat16")
        seconds |= {name(op, variant): do_bench(call, return_mode="median") / 1e3 for op, call in calls.items()}
    print(json.dumps(seconds))


def ops(program: str, folder: Path) -> Iterator[Finding]:
    if not all(map(importlib.util.find_spec, ["torch", "triton"])):
        yield "Python ops: run `pip install torch triton`", None
        return
    (folder / "ops.toml").write_text(OTHER_WAYS.format(ops=MANIFESTS / "torch/ops.py"))
    ours: dict[str, float] = {}
    for manifest in [MANIFESTS / "torch.toml", folder / "ops.toml"]:
        results = measure(program, ["--manifest", str(manifest), *SHAPE], folder)
        ours |= {metric["name"]: metric["value"] for metric in results["metrics"]}
        reasons = [f"{broken['case']}: {broken['reason']}" for broken in results.get("broken", [])]
        yield "; ".join(reasons) or f"All {len(results['cases'])} ops of {manifest.name} ran", not reasons
    beside = [(key, "do_bench", theirs) for key, theirs in run_do_bench().items()]
    events = ours.get(name("swiglu", "triton"), 0.0)
    beside += [(name(way, "triton"), "events", events) for way in ["graph", "traced"]]
    for key, rival, theirs in beside:
        seconds = ours.get(key, 0.0)
        # A pair of events adds a few microseconds that neither a graph nor a trace has.
        agrees = seconds > 0 and abs(seconds - theirs) <= TOLERANCE * theirs + 5e-6
        yield f"{key}: {seconds * 1e6:.1f} us, beside {theirs * 1e6:.1f} us by {rival}", agrees


def run_do_bench() -> dict[str, float]:
    ran = subprocess.run([sys.executable, "-B", __file__], capture_output=True, text=True, check=False)
    if ran.returncode:
        raise RuntimeError(f"do_bench failed:\n{ran.stderr}")
    seconds: dict[str, float] = json.loads(ran.stdout)
    return seconds


if __name__ == "__main__":
    print_do_bench()
