"""Python ops on a real GPU: manifests/torch.toml beside Triton's do_bench, in a CUDA graph, and traced."""

import importlib
import importlib.util
import json
import subprocess
import sys
from collections.abc import Iterator

from check_kernels import TOLERANCE
from checked_program import MANIFESTS, Finding, Gate

SHAPE = ["--model", "llama_3_8b", "--set", "tokens=2048"]
OTHER_WAYS = """
[[case]]
name = "graph"
models = ["llama_3_8b"]
matrix = { tokens = [2048], variant = ["triton"] }
python = { op = "manifests/torch/ops.py:swiglu", modes = ["forward", "backward", "full"], cuda_graph = true }

[[case]]
name = "traced"
models = ["llama_3_8b"]
matrix = { tokens = [2048], variant = ["triton"] }
gpu_trace = true
python = { op = "manifests/torch/ops.py:swiglu", modes = ["forward"] }

[[case]]
name = "product"
matrix = { way = WAYS }
python = { op = "awkward.py:product" }

[[case]]
name = "compiled"
python = { op = "awkward.py:compiled", modes = ["backward"], cuda_graph = true }
"""
AWKWARD_OPS = """
import torch

def matrix():
    return torch.randn(2048, 2048, device="cuda", requires_grad=True)

def product(way):
    if way == "jax":
        import jax
        x, multiply = jax.numpy.ones((2048, 2048)), jax.jit(lambda x: jax.numpy.dot(x, x, precision="highest"))
        return lambda: multiply(x)
    x, stream = matrix(), torch.cuda.Stream() if way == "other-stream" else None
    def call():
        with torch.cuda.stream(stream):
            return x @ x
    return call

def compiled():
    x, y, norm = matrix(), matrix(), torch.compile(lambda x, y: torch.layer_norm(torch.sin(x * y), (2048,)) * y)
    return lambda: norm(x, y)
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


def ops(gate: Gate) -> Iterator[Finding]:
    if not all(map(importlib.util.find_spec, ["torch", "triton"])):
        yield "Python ops: run `pip install torch triton`", None
        return
    ways = ["plain", "other-stream", *(["jax"] if importlib.util.find_spec("jax") else [])]
    gate.write("awkward.py", AWKWARD_OPS)
    ours: dict[str, float] = {}
    for manifest in [gate.shipped("torch.toml"), gate.write("other-ways.toml", OTHER_WAYS.replace("WAYS", str(ways)))]:
        results = gate.measure(manifest, *SHAPE)
        ours |= {metric["name"]: metric["value"] for metric in results["metrics"]}
        reasons = [f"{broken['case']}: {broken['reason']}" for broken in results.get("broken", [])]
        count = sum(case["state"] == "measured" for case in results["cases"])
        yield "; ".join(reasons) or f"All {count} ops of {manifest.rsplit('/', 1)[1]} ran", not reasons
    beside = [(key, "do_bench", theirs) for key, theirs in run_do_bench().items()]
    events = ours.get(name("swiglu", "triton"), 0.0)
    beside += [(name(way, "triton"), "events", events) for way in ["graph", "traced"]]
    plain = ours.get("product/way=plain/gpu_time", 0.0)
    beside.append(("product/way=other-stream/gpu_time", "the current stream", plain))
    if "jax" in ways:
        waited = ours.get("product/way=jax/wall_time", 0.0)
        times = f"{waited * 1e6:.1f} us, beside PyTorch's {plain * 1e6:.1f} us"
        yield f"A JAX op is waited for: {times}", waited > 0.8 * plain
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
