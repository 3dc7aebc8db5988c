"""What criterion's own baselines and benchstat's method say of the same edit, in about the same seconds."""

import json
import re
import shutil
import tempfile
import time
from functools import cache
from math import comb
from pathlib import Path
from statistics import median

from registries import output
from repository import Record, Repository

NAMES = {"criterion": "criterion's baselines", "go": "benchstat's method"}
# What benchstat's manual asks for, and its level.
GO_COUNT = 10
ALPHA = 0.05
# Go runs a benchmark several times to find its count, and overshoots. This is its usual cost over -benchtime.
GO_OVERHEAD = 1.4


def build(repository: Repository) -> None:
    """Keeps the suite's program as built from the base and from each edit."""
    for change in [None, "slower", "comment"]:
        program = repository.kept(f"program-{change or 'base'}")
        if program.exists():
            continue
        repository.edit(change)
        if repository.project.harness == "go":
            repository.run(["go", "test", "-c", "-o", str(program)])
        else:
            messages = repository.run([*repository.project.plain, "--no-run", "--message-format=json"]).splitlines()
            shutil.copy([path for line in messages if (path := json.loads(line).get("executable"))][-1], program)


def trial(repository: Repository, change: str, seconds: float, benchmarks: int) -> Record:
    method = benchstat if repository.project.harness == "go" else criterion
    programs = [repository.kept(f"program-{side}") for side in ("base", change)]
    began = time.perf_counter()
    reds = method(repository, programs, seconds / benchmarks / 2)
    return {"reds": reds, "seconds": round(time.perf_counter() - began, 2)}


def criterion(repository: Repository, programs: list[Path], seconds_each: float) -> list[str]:
    """Warm-up and measurement keep their usual shares, and criterion's analysis comes on top."""
    times = [f"--warm-up-time={seconds_each * 3 / 8}", f"--measurement-time={seconds_each * 5 / 8}"]
    with tempfile.TemporaryDirectory() as home:
        for program, baseline in zip(programs, ["--save-baseline", "--baseline"], strict=True):
            command = [str(program), "--bench", "--noplot", "--color=never", *times, baseline, "base"]
            printed = output(command, repository.root, repository.environment() | {"CRITERION_HOME": home})
    reports = re.findall(r"^(\S.*?)\s+time: .*\n((?: +.*\n)*)", printed, re.MULTILINE)
    if not reports or not all("change:" in lines for _, lines in reports):
        raise ValueError(f"criterion compared nothing:\n{printed}")
    return [name for name, lines in reports if "Performance has regressed" in lines]


def benchstat(repository: Repository, programs: list[Path], seconds_each: float) -> list[str]:
    """Red where the median is worse and the Mann-Whitney U test tells the sides apart."""
    benchtime = f"-test.benchtime={seconds_each / GO_COUNT / GO_OVERHEAD:.6f}s"
    samples: dict[str, tuple[list[float], list[float]]] = {}
    for _ in range(GO_COUNT):
        for side, program in enumerate(programs):
            printed = repository.run([str(program), "-test.run=^$", "-test.bench=.", benchtime])
            for name, value in re.findall(r"^(Benchmark\S+)\s+\d+\s+([\d.]+) ns/op", printed, re.MULTILINE):
                samples.setdefault(name, ([], []))[side].append(float(value))
    if not samples:
        raise ValueError(f"Go measured nothing:\n{printed}")
    return [name for name, (old, new) in samples.items() if median(new) > median(old) and p_value(old, new) < ALPHA]


def p_value(first: list[float], second: list[float]) -> float:
    """Two-sided, and exact where no values tie."""
    wins = sum((a > b) + (a == b) / 2 for a in first for b in second)
    fewer = int(min(wins, len(first) * len(second) - wins))
    as_extreme = sum(orders(len(first), len(second), count) for count in range(fewer + 1))
    return min(1.0, 2 * as_extreme / comb(len(first) + len(second), len(first)))


@cache
def orders(first: int, second: int, wins: int) -> int:
    """In how many orders of two samples the first wins that many comparisons."""
    if wins < 0 or first == 0 or second == 0:
        return int(wins == 0)
    return orders(first - 1, second, wins - second) + orders(first, second - 1, wins)
