#!/usr/bin/env python3
"""Checks bench-gate's CUDA paths on a real GPU, with no network. Clocks are left alone.

Needs NVRTC and CUPTI, which `pip install torch triton` brings along with do_bench. nvcc and Nsight Compute are
checked where they are installed. Other options select the cases of the part `kernels`, as for `bench-gate run`.
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import check_kernels
import check_ops
import check_pairs
from check_kernels import Finding
from cuda_driver import find_nvrtc

ROOT = Path(__file__).resolve().parents[1]
PARTS = ["features", "tracing", "pairs", "ops", "kernels"]
OUTCOMES = {True: "ok", False: "FAILED", None: "NOT CHECKED"}


def findings(part: Callable[[], Iterator[Finding]]) -> Iterator[Finding]:
    """A part that cannot go on does not keep the others from running."""
    try:
        yield from part()
    except RuntimeError as error:
        yield str(error), False


def main() -> int:
    built = ROOT / "target/release/bench-gate"
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--bench-gate", help="the program to check [default: the release build, else from PATH]")
    parser.add_argument("--manifest", default=str(ROOT / "manifests/cuda.toml"))
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--repeats", type=int, default=20, help="how often equal sides are paired")
    options, selection = parser.parse_known_args()
    selection = [*(selection or ["--model", "llama_3_8b"]), "--manifest", options.manifest]
    program = options.bench_gate or (str(built) if built.exists() else "bench-gate")
    program = os.path.abspath(program) if os.sep in program else program
    os.environ |= {"BENCH_GATE_NVRTC": find_nvrtc(), "BENCH_GATE_CLOCKS": "off"}

    began, has_failed = time.monotonic(), False
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ["XDG_CACHE_HOME"] = str(folder / "cache")
        repository = cache(lambda: check_pairs.Repository(program, folder))
        parts: dict[str, Callable[[], Iterator[Finding]]] = {
            "features": lambda: check_kernels.features(program, folder),
            "tracing": lambda: check_pairs.tracing(repository()),
            "pairs": lambda: check_pairs.pairs(repository(), options.repeats),
            "ops": lambda: check_ops.ops(program, folder),
            "kernels": lambda: check_kernels.kernels(program, folder, selection),
        }
        for text, outcome in (found for name in PARTS if name in options.only for found in findings(parts[name])):
            print(f"{OUTCOMES[outcome]:12} {text}", flush=True)
            has_failed |= outcome is False
    print(f"It took {time.monotonic() - began:.0f} s")
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
