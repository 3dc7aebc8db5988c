"""Kernel cases on a real GPU: against their references, and beside Triton's do_bench."""

import importlib
import json
import os
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from cuda_driver import Gpu, Json

# What was checked, and whether it held. None is for what could not be checked here.
Finding = tuple[str, bool | None]

FEATURES = Path(__file__).resolve().parents[1] / "manifests/cuda-features.toml"
SHORTEST_SECONDS = 100e-6
TOLERANCE = 0.05
TRITON_ROUNDS = 3

BAD_KERNELS = """
extern "C" __global__ void right(float* y) { *y = 1; }
extern "C" __global__ void wrong(float* y) { *y = 2; }
extern "C" __global__ void faulty(float* y) { y[1ll << 42] = 1; }
"""
BAD_MANIFEST = """
[[case]]
name = "bad"
matrix = { entry = ["wrong", "faulty", "right"] }
[case.kernel]
source = "bad.cu"
entry = "{entry}"
grid = [1]
block = [1]
args = [{ buffer = "f32", len = 1, output = true }]
reference = { entry = "right" }
"""


def measure(program: str, selection: list[str], folder: Path) -> Json:
    out = folder / "results.json"
    out.unlink(missing_ok=True)
    options = ["--clocks", "off", "--history", str(folder / "history"), "--out", str(out)]
    ran = subprocess.run([program, "run", *options, *selection], stdout=subprocess.DEVNULL, check=False)
    if ran.returncode not in (0, 3):
        sys.exit(f"bench-gate run exited with {ran.returncode}")
    results: Json = json.loads(out.read_text())
    return results


def bad_kernels_are_caught(program: str, folder: Path) -> bool:
    (folder / "bad.cu").write_text(BAD_KERNELS)
    (folder / "bad.toml").write_text(BAD_MANIFEST)
    print("Two of the next three cases are meant to break.", file=sys.stderr)
    results = measure(program, ["--manifest", str(folder / "bad.toml")], folder)
    return {broken["case"] for broken in results.get("broken", [])} == {"bad/entry=wrong", "bad/entry=faulty"}


def differences_from_triton(listing: Json, results: Json, do_bench: Callable[..., float]) -> list[float]:
    gpu = Gpu(os.environ["BENCH_GATE_NVRTC"])
    metrics = {metric["name"]: metric for metric in results["metrics"]}
    details = {case["name"]: case.get("details") for case in results["cases"]}
    differences = []
    print(f"{'case':48} {'bench-gate':>12} {'Triton':>12}")
    for case in listing["cases"]:
        metric = metrics.get(f"{case['name']}/gpu_time")
        if not metric or metric["value"] <= SHORTEST_SECONDS:
            continue
        launch = gpu.launcher(case["kernel"], Path(listing["root"]), details[case["name"]]["arch"])
        theirs = statistics.median(do_bench(launch, return_mode="median") for _ in range(TRITON_ROUNDS)) / 1e3
        gpu.free_all()
        differences.append(metric["value"] / theirs - 1)
        times = f"{metric['value'] * 1e6:9.1f} us {theirs * 1e6:9.1f} us"
        print(f"{case['name']:48} {times} {differences[-1]:+7.1%} {metric.get('inconclusive', '')}".rstrip())
    return differences


def features(program: str, folder: Path) -> Iterator[Finding]:
    results = measure(program, ["--manifest", str(FEATURES)], folder)
    reasons = {broken["case"]: broken["reason"] for broken in results.get("broken", [])}
    arch = next((case["details"]["arch"] for case in results["cases"] if "details" in case), "sm_999")
    for name in (case["name"] for case in results["cases"]):
        is_too_old = name.startswith("sm_90") and int(arch.removeprefix("sm_")) < 90
        lacks_nvcc = name == "nvcc" and "nvcc" not in results["environment"]
        outcome = None if is_too_old or lacks_nvcc else name not in reasons
        yield f"{name}: {reasons.get(name, 'as its reference')}", outcome


def kernels(program: str, folder: Path, selection: list[str]) -> Iterator[Finding]:
    """It leaves a context on the GPU, which bench-gate would take for a disturbance, so it comes last."""
    yield "A wrong kernel and a faulting one are caught", bad_kernels_are_caught(program, folder)
    results = measure(program, selection, folder)
    broken = results.get("broken", [])
    doubts = {
        metric["name"].removesuffix("/gpu_time"): metric["inconclusive"]
        for metric in results["metrics"]
        if metric["name"].endswith("/gpu_time") and metric.get("inconclusive")
    }
    passed = sum(case["state"] == "measured" and case["name"] not in doubts for case in results["cases"])
    print(f"{results['fingerprint']['gpu']}, {results['environment']}")
    for case, reason in [*((failure["case"], failure["reason"]) for failure in broken), *doubts.items()]:
        print(f"  {case}: {reason}")
    yield f"{passed} cases passed, {len(broken)} broke, and {len(doubts)} were inconclusive", not broken and not doubts
    try:
        do_bench = importlib.import_module("triton.testing").do_bench
    except ImportError as error:
        yield f"Medians beside do_bench: {error}; run `pip install torch triton`", None
        return
    listing = json.loads(subprocess.check_output([program, "check", "--json", *selection]))
    differences = differences_from_triton(listing, results, do_bench)
    agreeing = sum(abs(difference) <= TOLERANCE for difference in differences)
    summary = f"{agreeing} of {len(differences)} medians over 100 us are within {TOLERANCE:.0%} of Triton's"
    yield summary, 0 < agreeing == len(differences)
