#!/usr/bin/env python3
"""How often bench-gate is right about real suites, with the manifest that `init` writes, and how long it takes.

    cargo build --release
    benches/suites/gate.py prepare FOLDER
    benches/suites/gate.py measure FOLDER
    benches/suites/gate.py summarise FOLDER

FOLDER lies outside any repository. Needs Debian 12, git, cargo, go, npm, cmake, a C++ compiler, dpkg-dev,
libbenchmark-dev, libgtest-dev and libgmock-dev. Each trial is appended to FOLDER/trials.jsonl as it ends, and
`measure` goes on from there.
"""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from os import sched_getaffinity
from pathlib import Path

import rivals
import tables
from projects import PROJECTS
from registries import output
from repository import Record, Repository

NEIGHBOUR_SOURCE = Path(__file__).resolve().parents[1] / "paired/work.c"
# A suite's trials go round these: the change, its size, and the machine. Only a new change needs a rebuild.
CHANGES = [("unused", 0)] * 2 + [("slower", 0)] * 5 + [("comment", 0)] * 5 + [("unused", 3)] * 2
SCHEDULE = [(change, size, condition) for change, size in CHANGES for condition in ["quiet", "bursty"]]


def prepare(repositories: list[Repository]) -> None:
    for repository in repositories:
        print(f"Preparing {repository.project.name}", flush=True)
        repository.fetch()
        repository.initialise()
        repository.spare_builds()
        if repository.project.harness in rivals.NAMES:
            rivals.build(repository)
        repository.edit(SCHEDULE[0][0])
        repository.build()


def build_neighbour(scratch: Path) -> Path:
    # Only the workloads read these amounts.
    (scratch / "amount.h").write_text("#define UNITS 1\n#define PART_UNIT 0\n#define SLEEP_US 0\n")
    output(["cc", "-O2", "-I.", str(NEIGHBOUR_SOURCE), "-o", "work"], scratch)
    return scratch / "work"


@contextmanager
def neighbours(program: Path, count: int) -> Iterator[None]:
    with ExitStack() as stack:
        for _ in range(count):
            stack.callback(stack.enter_context(subprocess.Popen([program, "neighbour"])).kill)
        yield


def one_trial(repository: Repository, number: int, neighbour: Path, with_rival: bool) -> Record:
    project, (change, size, condition) = repository.project, SCHEDULE[number % len(SCHEDULE)]
    repository.edit(change, size)
    repository.build()
    record: Record = {"suite": project.name, "number": number, "change": change, "condition": condition}
    record["plain_seconds"] = repository.plain_seconds()
    with neighbours(neighbour, len(sched_getaffinity(0)) if condition == "bursty" else 0):
        record |= repository.trial(number)
        if with_rival and project.harness in rivals.NAMES and record["benchmarks"] and change != "unused":
            record["rival"] = rivals.trial(repository, change, record["seconds"], record["benchmarks"])
    return record


def read(log: Path) -> list[Record]:
    return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


def measure(repositories: list[Repository], log: Path, trials: int, rival_trials: int) -> None:
    done = {(trial["suite"], trial["number"]) for trial in read(log)}
    with tempfile.TemporaryDirectory() as scratch, log.open("a") as appended:
        neighbour = build_neighbour(Path(scratch))
        for number in range(trials):
            for repository in repositories:
                if (repository.project.name, number) not in done:
                    changes = [SCHEDULE[at % len(SCHEDULE)][0] for at in range(number + 1)]
                    record = one_trial(repository, number, neighbour, changes.count(changes[-1]) <= rival_trials)
                    print(json.dumps(record), file=appended, flush=True)
                    line = "{suite} {number}: {change}, {condition}: exit {exit_code} in {seconds} s, red: {reds}"
                    print(line.format(**record), flush=True)


def main() -> None:
    names = [project.name for project in PROJECTS]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["prepare", "measure", "summarise"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--suites", nargs="+", choices=names, default=names)
    parser.add_argument("--trials", type=int, default=len(SCHEDULE), help="of each suite, those in the log included")
    parser.add_argument("--rival-trials", type=int, default=4, help="of each change, those that the usual method joins")
    parser.add_argument("--binary", type=Path, default=Path(__file__).parents[2] / "target/release/bench-gate")
    args = parser.parse_args()
    home, binary = args.folder.resolve(), args.binary.resolve()
    repositories = [Repository(project, home, binary) for project in PROJECTS if project.name in args.suites]
    log = home / "trials.jsonl"
    if args.action == "prepare":
        prepare(repositories)
    elif args.action == "summarise":
        print(tables.markdown([trial for trial in read(log) if trial["suite"] in args.suites]), end="")
    elif unprepared := [each.project.name for each in repositories if not (each.root / "bench-gate.toml").exists()]:
        parser.error(f"run `prepare` first, for {', '.join(unprepared)}")
    else:
        measure(repositories, log, args.trials, args.rival_trials)


if __name__ == "__main__":
    main()
