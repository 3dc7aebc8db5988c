#!/usr/bin/env python3
"""Checks bench-gate's CUDA path on a real GPU. Needs bench-gate, and `pip install torch triton`.

Runs the kernels against their references, sees that a wrong kernel and a faulting one are caught,
then times each kernel of over 100 us again with Triton's do_bench. Clocks are left alone.
Options other than --bench-gate select cases, as for `bench-gate run`.
"""

import argparse
import ctypes
import importlib
import json
import os
import random
import statistics
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

Json = dict[str, Any]

SHORTEST_SECONDS = 100e-6
TOLERANCE = 0.05
TRITON_ROUNDS = 3
TILE_ELEMENTS = 65521
MAX_DYNAMIC_SHARED_SIZE_BYTES = 8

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


def call(library: ctypes.CDLL, function: str, *arguments: object) -> None:
    if code := getattr(library, function)(*arguments):
        sys.exit(f"{function} failed with code {code}")


def find_nvrtc() -> str:
    """One library for both sides, so that they time the same code. PyTorch installs one."""
    named = os.environ.get("BENCH_GATE_NVRTC")
    if named and not Path(named).is_dir():
        return named
    folders = [Path(named)] if named else [lib for folder in sys.path for lib in Path(folder).glob("nvidia/*/lib")]
    files = (file for folder in folders for file in folder.glob("libnvrtc.so.*"))
    return str(next(files, "")) or sys.exit("NVRTC was not found; set BENCH_GATE_NVRTC to the library")


def load_nvrtc(path: str) -> ctypes.CDLL:
    nvrtc, major, minor = ctypes.CDLL(path), ctypes.c_int(), ctypes.c_int()
    call(nvrtc, "nvrtcVersion", ctypes.byref(major), ctypes.byref(minor))
    # NVRTC opens this by name at the first compile, which can fail outside the loader's path.
    builtins = Path(path).resolve().with_name(f"libnvrtc-builtins.so.{major.value}.{minor.value}")
    if builtins.exists():
        ctypes.CDLL(str(builtins))
    return nvrtc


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


def tile_of(buffer: Json) -> bytes:
    """Values like bench-gate's own, since a GPU's power draw, and so its speed, depends on them."""
    count = min(buffer["len"], TILE_ELEMENTS)
    if buffer["element"] == "bf16":
        return b"".join(struct.pack("<f", random.gauss(0, 1))[2:] for _ in range(count))
    if buffer["element"] == "i32":
        low, high = map(int, buffer["fill"]["uniform"])
        return struct.pack(f"<{count}i", *(random.randrange(low, high) for _ in range(count)))
    sys.exit(f"this script fills only bf16 and i32, not {buffer['element']}")


class Gpu:
    """The primary context and the default stream, which PyTorch's events use too."""

    def __init__(self, nvrtc: str) -> None:
        self.cuda = ctypes.CDLL("libcuda.so.1")
        self.nvrtc = load_nvrtc(nvrtc)
        self.allocations: list[ctypes.c_uint64] = []
        device, context = ctypes.c_int(), ctypes.c_void_p()
        call(self.cuda, "cuInit", 0)
        call(self.cuda, "cuDeviceGet", ctypes.byref(device), 0)
        call(self.cuda, "cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
        call(self.cuda, "cuCtxSetCurrent", context)

    def load(self, code: Json, root: Path, arch: str) -> ctypes.c_void_p:
        source, program = root / code["source"], ctypes.c_void_p()
        call(self.nvrtc, "nvrtcCreateProgram", ctypes.byref(program), source.read_bytes(), bytes(source), 0, None, None)
        call(self.nvrtc, "nvrtcAddNameExpression", program, code["entry"].encode())
        folders = [source.parent, *(root / folder for folder in code["include"])]
        options = [f"--gpu-architecture={arch}", *(f"-I{folder}" for folder in folders), *code["options"]]
        array = (ctypes.c_char_p * len(options))(*(option.encode() for option in options))
        call(self.nvrtc, "nvrtcCompileProgram", program, len(options), array)
        size, symbol = ctypes.c_size_t(), ctypes.c_char_p()
        call(self.nvrtc, "nvrtcGetCUBINSize", program, ctypes.byref(size))
        cubin = ctypes.create_string_buffer(size.value)
        call(self.nvrtc, "nvrtcGetCUBIN", program, cubin)
        call(self.nvrtc, "nvrtcGetLoweredName", program, code["entry"].encode(), ctypes.byref(symbol))
        module, function = ctypes.c_void_p(), ctypes.c_void_p()
        call(self.cuda, "cuModuleLoadData", ctypes.byref(module), cubin)
        call(self.cuda, "cuModuleGetFunction", ctypes.byref(function), module, symbol)
        return function

    def argument(self, argument: Json) -> ctypes.c_uint64:
        if "scalar" in argument:
            return ctypes.c_uint64(argument["scalar"]["bits"])
        buffer, address = argument["buffer"], ctypes.c_uint64()
        tile = tile_of(buffer)
        size, done = len(tile) // min(buffer["len"], TILE_ELEMENTS) * buffer["len"], len(tile)
        call(self.cuda, "cuMemAlloc_v2", ctypes.byref(address), ctypes.c_size_t(size))
        self.allocations.append(address)
        call(self.cuda, "cuMemcpyHtoD_v2", address, tile, ctypes.c_size_t(done))
        while done < size:
            rest, count = ctypes.c_uint64(address.value + done), ctypes.c_size_t(min(done, size - done))
            call(self.cuda, "cuMemcpyDtoDAsync_v2", rest, address, count, None)
            done *= 2
        return address

    def launcher(self, kernel: Json, root: Path, arch: str) -> Callable[[], None]:
        function, geometry = self.load(kernel["launch"]["code"], root, arch), kernel["launch"]["geometry"]
        if geometry["shared"]:
            call(self.cuda, "cuFuncSetAttribute", function, MAX_DYNAMIC_SHARED_SIZE_BYTES, geometry["shared"])
        values = [self.argument(argument) for argument in kernel["args"]]
        pointers = (ctypes.POINTER(ctypes.c_uint64) * len(values))(*map(ctypes.pointer, values))
        shape = [*geometry["grid"], *geometry["block"], geometry["shared"]]
        return lambda: call(self.cuda, "cuLaunchKernel", function, *shape, None, pointers, None)

    def free_all(self) -> None:
        call(self.cuda, "cuStreamSynchronize", None)
        while self.allocations:
            call(self.cuda, "cuMemFree_v2", self.allocations.pop())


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


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--bench-gate", default="bench-gate", help="the program to check")
    parser.add_argument("--manifest", default="manifests/cuda.toml")
    options, selection = parser.parse_known_args()
    selection += ["--manifest", options.manifest]
    try:
        do_bench = importlib.import_module("triton.testing").do_bench
    except ImportError as error:
        sys.exit(f"{error}; run `pip install torch triton`")
    os.environ["BENCH_GATE_NVRTC"] = find_nvrtc()

    with tempfile.TemporaryDirectory() as folder:
        caught = bad_kernels_are_caught(options.bench_gate, Path(folder))
        results = measure(options.bench_gate, selection, Path(folder))
    listing = json.loads(subprocess.check_output([options.bench_gate, "check", "--json", *selection]))
    # Only now, or bench-gate would have found another process on the GPU.
    differences = differences_from_triton(listing, results, do_bench)

    broken = results.get("broken", [])
    doubts = {
        metric["name"].removesuffix("/gpu_time"): metric["inconclusive"]
        for metric in results["metrics"]
        if metric["name"].endswith("/gpu_time") and metric.get("inconclusive")
    }
    passed = sum(case["state"] == "measured" and case["name"] not in doubts for case in results["cases"])
    agreeing = sum(abs(difference) <= TOLERANCE for difference in differences)
    print(f"\n{results['fingerprint']['gpu']}, {results['environment']}")
    print(f"{passed} cases passed, {len(broken)} broke, and {len(doubts)} were inconclusive")
    for failure in broken:
        print(f"  {failure['case']}: {failure['reason']}")
    for case, doubt in doubts.items():
        print(f"  {case}: {doubt}")
    print(f"A wrong kernel and a faulting one were {'caught' if caught else 'NOT both caught, or broke a right one'}")
    print(f"{agreeing} of {len(differences)} medians over 100 us are within {TOLERANCE:.0%} of Triton's")
    return 0 if caught and not broken and not doubts and 0 < agreeing == len(differences) else 1


if __name__ == "__main__":
    sys.exit(main())
