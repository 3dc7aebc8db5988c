#!/usr/bin/env python3
"""What anchored and plain nightlies find, on a machine whose speed differs by up to 30% from night to night.

    cargo build --release && benches/paired/anchors.py FOLDER

FOLDER must be new. It takes about an hour, and needs git and a C compiler.
"""

import argparse
import json
import math
import os
import random
import shutil
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

from trials import SOURCE, Workload

KINDS = ["compute", "memory", "startup"]
MILLISECONDS = 20
# Of each sort. A stepping case gets 3% slower twice, and one of them does so each night.
CASES = 10
QUIET_START = 7
STEP, DRIFT, DRIFT_NIGHTS = 1.03, 1.003, 20
NIGHTS = QUIET_START + 2 * CASES + 2
CASE = """[[case]]
name = "{name}"
cwd = "{name}"
build = "cc -O2 -static -I. ../work.c -o work"
command = "./work {kind}"
samples = 5
"""


@dataclass
class Case:
    name: str
    kind: str
    units: int
    # The nights on which it gets slower, and by what factor.
    changes: dict[int, float]

    def header(self, night: int) -> str:
        part, units = math.modf(self.units * math.prod(by for at, by in self.changes.items() if at <= night))
        return f"#define UNITS {int(units)}\n#define PART_UNIT {part}\n#define SLEEP_US 0\n"


@dataclass
class Findings:
    """What `history changes` has listed on any night."""

    steps: set[tuple[str, int]] = field(default_factory=set)
    drifts: dict[str, int] = field(default_factory=dict)
    false: set[tuple[str, int]] = field(default_factory=set)

    def add(self, case: Case, is_worse: bool, nights: range, tonight: int) -> None:
        # Scatter can move a step by a night.
        real = [night for night in case.changes if is_worse and nights.start - 1 <= night <= nights.stop]
        if not real:
            self.false.add((case.name, nights.start))
        elif case.name.startswith("step"):
            self.steps |= {(case.name, night) for night in real if night <= tonight < night + 3}
        elif tonight < QUIET_START + DRIFT_NIGHTS:
            self.drifts.setdefault(case.name, tonight - QUIET_START + 1)


class Repository:
    def __init__(self, folder: Path, binary: Path, cases: list[Case]) -> None:
        self.root, self.binary, self.cases = folder / "repository", str(binary), cases
        self.environment = os.environ | {"XDG_CACHE_HOME": str(folder / "cache"), "BENCH_GATE_CLOCKS": "off"}
        self.root.mkdir()
        shutil.copy(SOURCE, self.root)
        (self.root / ".gitignore").write_text("work\n")
        (self.root / "bench-gate.toml").write_text("".join(CASE.format(name=it.name, kind=it.kind) for it in cases))
        self.run("git", "init", "-q")

    def run(self, *words: str) -> str:
        done = subprocess.run(words, cwd=self.root, env=self.environment, capture_output=True, text=True, check=False)
        if done.returncode > 1:
            raise RuntimeError(done.stdout + done.stderr)
        return done.stdout.strip()

    def commit_day(self, night: int) -> tuple[str, str]:
        """One commit for each case that drifts, and one among them for a step. Returns that one and the last."""
        order, culprit = random.Random(night).sample(self.cases, len(self.cases)), ""
        for case in (case for case in order if night == 0 or night in case.changes or case is order[0]):
            (self.root / case.name).mkdir(exist_ok=True)
            (self.root / case.name / "amount.h").write_text(case.header(night))
            self.run("git", "add", "-A")
            author = ["-c", "user.name=bench", "-c", "user.email=bench@example.invalid"]
            self.run("git", *author, "commit", "-q", "--allow-empty", "-m", f"Edit {case.name}")
            culprit = self.run("git", "rev-parse", "HEAD") if case.changes.get(night) == STEP else culprit
        return culprit, self.run("git", "rev-parse", "HEAD")

    def nightly(self, slower_by: float) -> Any:
        """Records it in the history `anchored`, and without its ratios in `plain`."""
        self.environment["SLOWER_BY"] = str(slower_by)
        out = self.root.parent / "results.json"
        flags = ["--profile=off", "--history=../anchored", f"--out={out}"]
        self.run(self.binary, "run", "--reference", "--anchor", *flags)
        self.run(self.binary, "record", str(out), "--history=../anchored")
        results = json.loads(out.read_text())
        out.write_text(json.dumps(results | {"metrics": [it | {"anchors": []} for it in results["metrics"]]}))
        self.run(self.binary, "record", str(out), "--history=../plain")
        return results


def make_cases(folder: Path) -> list[Case]:
    workloads = [Workload(kind, MILLISECONDS, folder / kind) for kind in KINDS]
    for workload in workloads:
        workload.prepare()
    cases = []
    for number in range(CASES):
        workload, first = workloads[number % len(KINDS)], QUIET_START + number
        cases.append(Case(f"step{number}", workload.kind, workload.units, {first: STEP, first + CASES: STEP}))
        drift = dict.fromkeys(range(QUIET_START, NIGHTS), DRIFT)
        cases.append(Case(f"drift{number}", workload.kind, workload.units, drift))
    return cases


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--binary", type=Path, default=Path(__file__).parents[2] / "target/release/bench-gate")
    args = parser.parse_args()
    folder = args.folder.resolve()
    for history in ["anchored", "plain"]:
        (folder / history).mkdir(parents=True)
    cases = {f"{case.name}/wall_time": case for case in make_cases(folder)}
    repository, speeds = Repository(folder, args.binary.resolve(), list(cases.values())), random.Random(1)
    findings, nights, seconds, blamed = {"anchored": Findings(), "plain": Findings()}, {}, [], []
    for night in range(NIGHTS):
        began, (culprit, last) = time.monotonic(), repository.commit_day(night)
        nights[last] = night
        blamed += [it["commit"] == culprit for it in repository.nightly(speeds.uniform(0, 0.3)).get("bisected", [])]
        seconds.append(time.monotonic() - began)
        for history, found in findings.items():
            words = ["history", "changes", "*/wall_time", "--all", "--json", f"--history=../{history}"]
            for change in json.loads(repository.run(repository.binary, *words))["changes"]:
                span = range(nights[change["from"]["commit"]] + 1, nights[change["to"]["commit"]] + 1)
                for metric in change["metrics"]:
                    found.add(cases[metric["name"]], change["worse"], span, night)
        print(f"night {night}: {seconds[-1]:.0f} s", flush=True)

    quiet = sum(NIGHTS - len(case.changes) for case in cases.values())
    print(f"| Nightlies | A 3% step | A drift | Median nights to find it | False changes in {quiet} quiet nights |")
    for history, found in findings.items():
        cells = [f"{len(found.steps)} of {2 * CASES}", f"{len(found.drifts)} of {CASES}"]
        print(f"| {history} | {' | '.join(cells)} | {median(found.drifts.values() or [0])} | {len(found.false)} |")
    print(f"Bisected: {sum(blamed)} right, {len(blamed) - sum(blamed)} wrong. A night took {median(seconds):.0f} s.")


if __name__ == "__main__":
    main()
