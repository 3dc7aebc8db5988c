#!/usr/bin/env python3
"""What timing a command costs, beside `hyperfine -N`, and its peak RSS, beside GNU time's.

    cargo build --release && benches/paired/overhead.py [BINARY]

The tools take turns, and each figure is the median of the rounds' ratios.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

ROUNDS = 21
FEW, MANY = 10, 1010
RSS_RUNS = 101
TOUCH = """#include <stdlib.h>
int main(int count, char **words) {
    long size = atol(words[count - 1]) << 20;
    volatile char *block = malloc(size + 1);
    for (long at = 0; at < size; at += 4096) block[at] = 1;
    return 0;
}"""


def timed(command: list[str]) -> float:
    began = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - began


def gate(binary: str, command: str, samples: int, ballast: str = "") -> tuple[float, dict[str, float]]:
    manifest = f'[[case]]\nname = "c"\ncommand = "{command}"\nwarmup = 0\nsamples = {samples}\n# {ballast}\n'
    Path("bench-gate.toml").write_text(manifest)
    took = timed([binary, "run", "--clocks", "off", "--out", "run.json"])
    return took, {metric["name"]: metric["value"] for metric in json.loads(Path("run.json").read_text())["metrics"]}


def nothing(tool: str, samples: int) -> tuple[float, float]:
    """The tool's own running time, and the median that it reports."""
    if tool != "hyperfine":
        took, values = gate(tool, "/bin/true", samples)
        return took, values["c/wall_time"]
    took = timed(["hyperfine", "-N", f"-r{samples}", "--style=none", "--export-json=out.json", "/bin/true"])
    return took, json.loads(Path("out.json").read_text())["results"][0]["median"]


def compare_times(binary: str) -> None:
    figures: dict[str, dict[str, list[float]]] = {"reported time": {}, "cost a sample": {}}
    for _ in range(ROUNDS):
        for tool in random.sample([binary, "hyperfine"], 2):
            (short, _reported), (long, reported) = nothing(tool, FEW), nothing(tool, MANY)
            figures["reported time"].setdefault(tool, []).append(reported)
            figures["cost a sample"].setdefault(tool, []).append((long - short) / (MANY - FEW))
    for name, by_tool in figures.items():
        ours, theirs = by_tool[binary], by_tool["hyperfine"]
        ratio = median(our / their for our, their in zip(ours, theirs, strict=True))
        print(f"/bin/true, {name}: {median(ours) * 1e6:.0f} µs, hyperfine {median(theirs) * 1e6:.0f} µs, {ratio:.2f}x")


def compare_memory(binary: str) -> None:
    subprocess.run(["cc", "-xc", "-", "-o", "touch"], input=TOUCH, text=True, check=True)
    for command in ["/bin/true", "./touch 1", "./touch 8", "./touch 64"]:
        # The long comment makes bench-gate itself larger than all but the last of them.
        ours = gate(binary, command, RSS_RUNS, ballast="x" * (15 << 20))[1]["c/peak_rss"] / 1024
        gnu_time = ["/usr/bin/time", "-f%M", *command.split()]
        theirs = median(int(subprocess.run(gnu_time, capture_output=True, check=True).stderr) for _ in range(RSS_RUNS))
        print(f"{command}, peak RSS: {ours:.0f} KiB, GNU time {theirs:.0f} KiB, {ours / theirs:.3f}x")


def main() -> None:
    default = Path(__file__).parents[2] / "target/release/bench-gate"
    binary = str((Path(sys.argv[1]) if len(sys.argv) > 1 else default).resolve())
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        compare_times(binary)
        compare_memory(binary)


if __name__ == "__main__":
    main()
