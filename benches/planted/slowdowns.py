#!/usr/bin/env python3
"""Whether a slowdown that a harness's own plain run shows is ever green: ten kinds, planted in each of ten targets.

    cargo build --release
    benches/planted/slowdowns.py oracle FOLDER
    benches/planted/slowdowns.py measure FOLDER
    benches/planted/slowdowns.py summarise FOLDER

FOLDER lies outside any repository. Needs git, cargo, Go 1.24, Node 20, npm, cmake, a C++ compiler, libbenchmark-dev
and curl, and two idle cores for lost parallelism to show.

The oracle is the change that the plain run reports. It is kept in FOLDER/oracle.jsonl, so that every log and binary
shares it; `oracle --again` takes the chosen cells anew, after a busy spell or an edit to their sources. `measure` takes
what the oracle lacks, appends each trial to the log as it ends, and goes on from there. The kind `none` edits a comment
and gates all ten benchmarks. A cell's last report is FOLDER/TARGET/KIND.json. Copies with different targets may run at
once.
"""

import argparse
import fcntl
import json
import os
import subprocess
import sys
import time
from math import inf
from pathlib import Path
from statistics import median
from typing import Any

from targets import KINDS, TARGETS, Checkout, Target

HERE = Path(__file__).resolve().parent
HARMLESS = "none"
SHOWN_PCT = 15
CASE = "planted"
IGNORED = "/target\n/build\n/command\n/node_modules\n/plain.json\n__pycache__\n"
COMMIT = "git -c user.name=bench -c user.email=bench@example.invalid -c commit.gpgsign=false commit -qm Base"
AGAIN = "replace the oracle's figures for these targets and kinds, or only those below PCT"
Record = dict[str, Any]


def read(log: Path) -> list[Record]:
    return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


def append(log: Path, record: Record) -> None:
    line = json.dumps(record)
    # One write a line, so that another copy's lines cannot land inside it.
    with log.open("ab", buffering=0) as file:
        file.write(f"{line}\n".encode())
    print(line, flush=True)


def update(path: Path, text: str) -> None:
    """Leaves an equal file alone, so that nothing is rebuilt for it."""
    if not path.exists() or path.read_text() != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


class Project:
    """A target's repository, and an unedited copy for the base's plain runs."""

    def __init__(self, target: Target, folder: Path) -> None:
        self.target, self.sources = target, HERE / target.sources
        self.head = Checkout(folder / target.name / "head", target.environment(folder))
        self.base = Checkout(folder / target.name / "base", target.environment(folder))
        self.is_prepared = False

    def build(self, side: Checkout) -> None:
        if self.target.build:
            side.run(self.target.build)

    def claim(self) -> None:
        """Until this process ends, since a second copy could commit a planted kind as the base."""
        home = self.head.root.parent
        home.mkdir(parents=True, exist_ok=True)
        try:
            fcntl.flock(os.open(home, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            sys.exit(f"another copy is using {home}; give each copy its own --targets")

    def prepare(self) -> None:
        self.claim()
        names = Checkout(self.sources, self.head.environment).run("git ls-files -co --exclude-standard").split()
        files = {name: (self.sources / name).read_text() for name in names}
        files |= {".gitignore": IGNORED, "bench-gate.toml": f'[[case]]\nname = "{CASE}"\n{self.target.case}\n'}
        is_new = not (self.head.root / ".git").exists()
        for side in (self.base, self.head):
            for name, text in files.items():
                update(side.root / name, text)
            for line in self.target.setup if is_new else []:
                side.run(line)
        if is_new:
            # Cargo's lock file belongs in the commit.
            self.build(self.head)
            self.head.run("git init -q")
        self.head.run("git add -A")
        if self.head.run("git status --porcelain"):
            self.head.run(COMMIT)
        self.is_prepared = True

    def plant(self, kind: str) -> None:
        if not self.is_prepared:
            self.prepare()
        text = (self.sources / self.target.switch).read_text()
        comment = f"{'#' if self.target.switch.endswith('.py') else '//'} Only this comment is new.\n"
        edited = comment + text if kind == HARMLESS else text.replace(f'"{HARMLESS}"', f'"{kind}"')
        update(self.head.root / self.target.switch, edited)

    def oracle(self, kind: str) -> Record:
        began = time.monotonic()
        self.plant(kind)
        self.build(self.base)
        self.build(self.head)
        plain = self.target.plain
        pairs = [(plain(self.base, kind), plain(self.head, kind)) for _ in range(self.target.plain_runs)]
        changes = [round(100 * (head / base - 1), 1) for base, head in pairs]
        return {
            "target": self.target.name,
            "kind": kind,
            "plain_pct": median(changes),
            "runs_pct": changes,
            "base_us": round(median(base for base, _ in pairs) * 1e6),
            "seconds": round(time.monotonic() - began, 1),
        }

    def trial(self, kind: str, binary: Path) -> Record:
        self.plant(kind)
        words = [str(binary), "run", "--against", "HEAD", "--profile", "off", "--json"]
        if kind != HARMLESS:
            words += ["--filter", f"{CASE}/{self.target.benchmark.format(kind=kind, Kind=kind.title())}"]
        began = time.monotonic()
        ran = subprocess.run(words, cwd=self.head.root, env=self.head.environment, capture_output=True, text=True)
        seconds = round(time.monotonic() - began, 1)
        (self.head.root.parent / f"{kind}.json").write_text(ran.stdout)
        report = json.loads(ran.stdout or "{}")
        rows = [row for row in report.get("metrics", []) if row["verdict"] != "ungated"]
        times = [row for row in rows if row["unit"] == "s" and not row["name"].endswith("/time_to_ready")]
        changes = [round(row["change_pct"], 1) for row in times if row["change_pct"] is not None]
        notes = [describe(row) for row in rows if row["verdict"] != "unchanged" or row.get("doubt")]
        notes += [remark["text"] for remark in report.get("remarks", []) if remark["weight"] == "fails"]
        notes += [f"{broken['case']}: {broken['reason']}" for broken in report.get("broken", [])]
        return {
            "exit_code": ran.returncode,
            "change_pct": max(changes, default=None),
            "note": "; ".join(notes) if rows or notes else ran.stderr.strip()[-500:],
            "seconds": seconds,
        }


def describe(row: Record) -> str:
    verdict = f"{row['name'].removeprefix(f'{CASE}/')} {row['verdict']}"
    return ", ".join(str(part) for part in [verdict, row.get("doubt"), *row.get("notes", [])] if part)


def plain_changes(oracle: Path) -> dict[tuple[str, str], float]:
    """A cell's latest figure replaces its earlier ones."""
    return {(record["target"], record["kind"]): record["plain_pct"] for record in read(oracle)}


def take_oracle(projects: list[Project], kinds: list[str], oracle: Path, again_below: float) -> None:
    known = {cell for cell, change in plain_changes(oracle).items() if change >= again_below}
    for project in projects:
        for kind in kinds:
            if kind != HARMLESS and (project.target.name, kind) not in known:
                append(oracle, project.oracle(kind))


def measure(projects: list[Project], kinds: list[str], oracle: Path, log: Path, trials: int, binary: Path) -> None:
    plain = plain_changes(oracle)
    done = {(trial["target"], trial["kind"], trial["number"]) for trial in read(log)}
    for number in range(trials):
        for project in projects:
            name = project.target.name
            for kind in kinds:
                if (name, kind, number) not in done:
                    cell = {"target": name, "kind": kind, "number": number, "plain_pct": plain.get((name, kind))}
                    append(log, cell | project.trial(kind, binary))


def print_table(header: list[str], rows: list[list[object]]) -> None:
    print(f"| {' | '.join(header)} |\n|---|{'--:|' * (len(header) - 1)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |")


def percent(change: float | None) -> str:
    return "unknown" if change is None else f"{change:+.0f}%"


def summarise_oracle(names: list[str], oracle: Path) -> None:
    plain = plain_changes(oracle)
    print_table(["Target", *KINDS], [[name, *(percent(plain.get((name, kind))) for kind in KINDS)] for name in names])


def summarise(names: list[str], kinds: list[str], oracle: Path, log: Path) -> None:
    plain = {cell: change for cell, change in plain_changes(oracle).items() if cell[1] in kinds}
    shown = {cell for cell, change in plain.items() if change >= SHOWN_PCT}
    trials = [trial for trial in read(log) if trial["target"] in names and trial["kind"] in kinds]
    counted = [trial for trial in trials if (trial["target"], trial["kind"]) in shown]
    harmless = [trial for trial in trials if trial["kind"] == HARMLESS]

    def row(label: str, group: list[str]) -> list[object]:
        codes = [trial["exit_code"] for trial in counted if trial["target"] in group]
        others = [trial["exit_code"] for trial in harmless if trial["target"] in group]
        cells = f"{sum(name in group for name, _ in shown)} of {sum(name in group for name, _ in plain)}"
        blocked = f"{sum(code != 0 for code in others)} of {len(others)}"
        return [label, cells, len(codes), *(codes.count(code) for code in (1, 3, 0)), blocked]

    header = ["Target", f"Kinds at {SHOWN_PCT}% or more", "Their trials", "Red", "Exit 3", "Green", "Harmless, blocked"]
    print_table(header, [*(row(name, [name]) for name in names), row("All", names)])
    if faint := [f"{name} {kind}" for name in names for kind in kinds if (name, kind) in plain.keys() - shown]:
        print(f"\nNot counted, as the plain run shows less: {', '.join(faint)}.")
    misses = [trial for trial in counted if trial["exit_code"] != 1] + [it for it in harmless if it["exit_code"] != 0]
    if misses:
        print("\nMisses:\n")
    for miss in misses:
        cell = miss["target"], miss["kind"]
        figures = f"plain {percent(plain[cell])}, " if cell in plain else ""
        figures += f"ours {percent(miss['change_pct'])}"
        print(f"- {', '.join(cell)}: exit {miss['exit_code']}, {figures}. {' '.join(miss['note'].split())}".rstrip())


def main() -> None:
    names = [target.name for target in TARGETS]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["oracle", "measure", "summarise"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--targets", nargs="+", choices=names, default=names)
    parser.add_argument("--kinds", nargs="+", choices=[*KINDS, HARMLESS], default=[*KINDS, HARMLESS])
    parser.add_argument("--trials", type=int, default=1, help="of each target and kind, those in the log included")
    parser.add_argument("--binary", type=Path, default=HERE.parents[1] / "target/release/bench-gate")
    parser.add_argument("--log", type=Path, help="FOLDER/trials.jsonl by default")
    parser.add_argument("--again", nargs="?", type=float, const=inf, default=-inf, metavar="PCT", help=AGAIN)
    args = parser.parse_args()
    folder = args.folder.resolve()
    oracle, log = folder / "oracle.jsonl", args.log or folder / "trials.jsonl"
    projects = [Project(TARGETS[names.index(name)], folder) for name in dict.fromkeys(args.targets)]
    if args.action == "measure" and not args.binary.is_file():
        parser.error(f"{args.binary} does not exist; build it, or give --binary")
    if args.action != "summarise":
        take_oracle(projects, args.kinds, oracle, args.again)
    if args.action == "measure":
        measure(projects, args.kinds, oracle, log, args.trials, args.binary.resolve())
    if args.action == "oracle":
        summarise_oracle(args.targets, oracle)
    else:
        summarise(args.targets, args.kinds, oracle, log)


if __name__ == "__main__":
    main()
