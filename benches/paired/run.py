#!/usr/bin/env python3
"""How often paired runs are right, beside hyperfine given the same seconds.

    cargo build --release
    benches/paired/run.py measure quiet trials.jsonl
    benches/paired/run.py measure bursty trials.jsonl
    benches/paired/run.py summarise trials.jsonl

Needs Linux, git, cc with a static libc, and hyperfine. Each trial is appended as it ends.
"""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from os import sched_getaffinity
from pathlib import Path
from statistics import median
from typing import Any

from trials import Workload

KINDS = ["compute", "memory", "startup"]
Record = dict[str, Any]


@dataclass(frozen=True)
class Change:
    name: str
    # Trials of each workload in one round, by its length in milliseconds.
    repeats: dict[int, int]
    more_pct: float = 0
    sleep_pct: float = 0
    # None leaves the budget to bench-gate.
    seconds: float | None = 10
    floor_pct: float = 2


CHANGES = [
    Change("equal", {25: 9, 250: 1}),
    Change("3% more work", {25: 2, 250: 1}, more_pct=3),
    Change("25% sleep", {25: 1, 250: 1}, sleep_pct=25),
    Change("25% sleep, default budget", {25: 0, 250: 1}, sleep_pct=25, seconds=None),
    Change("1% more work, 5 s", {25: 1, 250: 1}, more_pct=1, seconds=5, floor_pct=0.5),
    Change("equal, 5 s", {25: 1, 250: 0}, seconds=5, floor_pct=0.5),
]


def one_round(binary: Path, workloads: list[Workload], number: int) -> Iterator[Record]:
    for workload in workloads:
        for change in CHANGES:
            true_pct = workload.write(change.more_pct, change.sleep_pct)
            for repeat in range(change.repeats[workload.ms]):
                record: Record = {"change": change.name, "kind": workload.kind, "ms": workload.ms, "true_pct": true_pct}
                record |= workload.gate(binary, change.seconds, change.floor_pct)
                # Hyperfine doubles a trial's cost, so it joins a fixed part of them.
                its_turn = repeat < 2 if workload.ms == 25 else number % len(KINDS) == KINDS.index(workload.kind)
                if its_turn and change.seconds == 10:
                    record["hyperfine"] = workload.hyperfine(record["seconds"], record["wall"], change.floor_pct)
                yield record


def measure(binary: Path, condition: str, rounds: int, out: Path) -> None:
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        workloads = [Workload(kind, ms, scratch / f"{kind}-{ms}") for ms in (25, 250) for kind in KINDS]
        for workload in workloads:
            workload.prepare()
        for _ in sched_getaffinity(0) if condition == "bursty" else []:
            neighbour = stack.enter_context(subprocess.Popen([scratch / "compute-25.base", "neighbour"]))
            stack.callback(neighbour.kill)
        log = stack.enter_context(out.open("a"))
        for number in range(rounds):
            for record in one_round(binary, workloads, number):
                print(json.dumps({"condition": condition, **record}), file=log, flush=True)


def row(trials: list[Record]) -> list[str]:
    def is_red(trial: Record) -> bool:
        # Between equal programs any red is false; a slowdown must be found in the wall time.
        return bool(trial["exit_code"] == 1 if trial["true_pct"] == 0 else trial["verdict"] == "regressed")

    rivals = [trial["hyperfine"] for trial in trials if "hyperfine" in trial]
    return [
        f"{sum(map(is_red, trials))}/{len(trials)}",
        str(sum(trial["verdict"] == "inconclusive" for trial in trials)),
        str(sum(trial["method"] == "duet" for trial in trials)),
        f"{median(abs(trial['change_pct'] - trial['true_pct']) for trial in trials):.2f}",
        f"{median(trial['seconds'] for trial in trials):.1f}",
        f"{sum(rival['red'] for rival in rivals)}/{len(rivals)}" if rivals else "",
    ]


def summarise(log: Path, by: list[str]) -> None:
    groups: dict[tuple[str, ...], list[Record]] = {}
    for trial in map(json.loads, log.read_text().splitlines()):
        groups.setdefault(tuple(str(trial[key]) for key in ["change", *by]), []).append(trial)
    header = ["change", *by, "red", "inconclusive", "shared core", "median error", "median seconds", "hyperfine red"]
    order = [change.name for change in CHANGES]
    keys = sorted(groups, key=lambda key: (order.index(key[0]), key))
    for cells in [header, ["---"] * len(header), *([*key, *row(groups[key])] for key in keys)]:
        print("|", " | ".join(cells), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    actions = parser.add_subparsers(dest="action", required=True)
    measuring = actions.add_parser("measure")
    measuring.add_argument("condition", choices=["quiet", "bursty"])
    measuring.add_argument("log", type=Path)
    measuring.add_argument("--rounds", type=int, default=5)
    measuring.add_argument("--binary", type=Path, default=Path(__file__).parents[2] / "target/release/bench-gate")
    summarising = actions.add_parser("summarise")
    summarising.add_argument("log", type=Path)
    summarising.add_argument("--by", nargs="*", choices=["condition", "ms", "kind"], default=["condition", "ms"])
    args = parser.parse_args()
    if args.action == "measure":
        measure(args.binary.resolve(), args.condition, args.rounds, args.log)
    else:
        summarise(args.log, args.by)


if __name__ == "__main__":
    main()
