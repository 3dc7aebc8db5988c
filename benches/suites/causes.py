#!/usr/bin/env python3
"""On the suites that `gate.py prepare FOLDER` has fetched: moved code, named functions, and instruction counts.

    benches/suites/causes.py measure FOLDER
    benches/suites/causes.py summarise FOLDER

Needs perf and valgrind too. Each trial is appended to FOLDER/causes.jsonl as it ends, and `measure` goes on from there.
"""

import argparse
import json
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle, zip_longest
from pathlib import Path
from statistics import median

from projects import PROJECTS
from repository import Record, Repository

# By suite: the function that its 5% slowdown is in, and how to make that one of 1%.
SLOWED = {
    "uuid": ("URN", "calls == 21 {\n\t\tcalls = 0\n\t\tkept = len(uuid.URN())", "calls == 0 {"),
    "semver": ("from_str", "calls == 12", "calls == 105"),
    "bytesize": ("fmt", "calls == 20", "calls == 100"),
    "snappy": ("RawUncompressToIOVec", "% 21 ==", "% 101 =="),
    "base58": ("b58encode", "    scrub_input(v)\n" * 2, "    isinstance(v, str)\n" * 2),
}
RELINKED = ["uuid", "semver", "bytesize"]
SPIN = {
    ".go": "\tfor spin := 0; spin < {0}; spin++ {{\n\t\tspun = spun*31 + spin\n\t}}\n",
    ".rs": "    for spin in 0..{0} {{\n        core::hint::black_box(spin);\n    }}\n",
    ".py": "    for _ in range({0}):\n        pass\n",
}
# A suite, a function, how its definition starts, its benchmark, and the turns of a loop that is put into it.
PLANTS = [
    ("uuid", "Parse", "func Parse(", "BenchmarkParse", 12),
    ("semver", "numeric_identifier", "fn numeric_identifier(", "parse Version", 12),
    ("base58", "b58decode_int", "def b58decode_int(", "*decode_random[8]", 80),
    ("uuid", "encodeHex", "func encodeHex(", "BenchmarkUUID_String", 20),
    ("semver", "identifier", "fn identifier(", "parse Prerelease", 30),
    ("base58", "scrub_input", "def scrub_input(", "*encode_random[8]", 60),
    ("uuid", "ParseBytes", "func ParseBytes(", "BenchmarkParseBytes", 14),
    ("semver", "op", "fn op(", "parse VersionReq", 50),
    ("base58", "b58encode_int", "def b58encode_int(", "*encode_random[8]", 60),
    ("uuid", "String", "func (uuid UUID) String(", "BenchmarkUUID_String", 20),
    ("semver", "dot", "fn dot(", "parse Version", 16),
    ("base58", "b58decode", "def b58decode(", "*decode_random[8]", 80),
    ("uuid", "URN", "func (uuid UUID) URN(", "BenchmarkUUID_URN", 24),
    ("semver", "wildcard", "fn wildcard(", "parse VersionReq", 20),
    ("base58", "b58encode", "def b58encode(", "*encode_random[8]", 60),
    ("uuid", "encodeHex", "func encodeHex(", "BenchmarkUUID_URN", 24),
    ("semver", "comparator", "fn comparator(", "parse VersionReq", 50),
    ("base58", "scrub_input", "def scrub_input(", "*decode_random[8]", 80),
    ("uuid", "Parse", "func Parse(", "BenchmarkParseBytesUnsafe", 12),
    ("semver", "version_req", "fn version_req(", "parse VersionReq", 50),
]


@dataclass
class Trial:
    part: str
    repository: Repository
    source: str
    filters: list[str]
    function: str = ""


def original(repository: Repository) -> str:
    return repository.run(["git", "show", f"HEAD:{repository.project.source}"])


def planted(repository: Repository, start: str, turns: int) -> str:
    text, kind = original(repository), Path(repository.project.source).suffix
    header = re.compile(rf"^{re.escape(start)}.*?[{{:]\n", re.MULTILINE | re.DOTALL)
    ending = "\nvar spun int\n" if kind == ".go" else ""
    return header.sub(lambda found: found[0] + SPIN[kind].format(turns), text, count=1) + ending


def trials(by_name: dict[str, Repository]) -> Iterator[Trial]:
    """The parts take turns, so that a run that is cut short has some of each."""

    def slowed(part: str, name: str, is_small: bool = False) -> Trial:
        repository, (function, large, small) = by_name[name], SLOWED[name]
        source = repository.project.edited(original(repository), "comment" if "unchanged" in part else "slower")
        only = [f"*{repository.project.slowed}"]
        return Trial(part, repository, source.replace(large, small) if is_small else source, only, function)

    relinked = [by_name[name] for name in RELINKED]
    moves = [
        Trial("moved code", each, each.project.edited(original(each), "unused", at // 3), [])
        for at, each in zip(range(40), cycle(relinked))
    ]
    slowdowns = [slowed("5% more work", RELINKED[at % 3]) for at in range(10)]
    plants = [
        Trial("a planted loop", by_name[name], planted(by_name[name], start, turns), [f"*{benchmark}"], function)
        for name, function, start, benchmark, turns in PLANTS
    ]
    counts = [
        slowed(f"counted, {change}", name, is_small=True)
        for round_ in range(20)
        for name in ["uuid", "semver", "snappy"] + ["base58"] * (round_ == 1)
        for change in ["1% more work", "unchanged"]
    ]
    for group in zip_longest(moves, slowdowns, plants, counts[::2], counts[1::2]):
        yield from filter(None, group)


def gate(repository: Repository, flags: list[str]) -> tuple[subprocess.CompletedProcess[str], float]:
    """Also the seconds from its saying that it profiles to its end."""
    command, began = [str(repository.binary), "run", "--against", "HEAD", "--json", *flags], None
    with tempfile.TemporaryFile("w+") as out:
        options: Record = {"cwd": repository.root, "env": repository.environment(), "text": True}
        with subprocess.Popen(command, stdout=out, stderr=subprocess.PIPE, **options) as process:
            for line in process.stderr or []:
                began = began or (time.monotonic() if line.startswith("profiling") else None)
        out.seek(0)
        done = subprocess.CompletedProcess(command, process.returncode, out.read())
    return done, time.monotonic() - began if began else 0


def run(trial: Trial) -> Record:
    repository = trial.repository
    (repository.root / repository.project.source).write_text(trial.source)
    is_counted = trial.part.startswith("counted")
    flags = ["--instructions"] * is_counted + ["--profile=off"] * (is_counted or not trial.function)
    done, profile_seconds = gate(repository, [f"--filter={glob}" for glob in trial.filters] + flags)
    rows = [row for row in json.loads(done.stdout)["metrics"] if row["name"].endswith(("/time", "/instructions"))]
    named = next((row["culprit"] for row in rows if "culprit" in row), "")
    return {
        "part": trial.part,
        "suite": repository.project.name,
        "is_red": any(row["verdict"] == "regressed" for row in rows),
        "is_red_as_built": any(row["verdict"] == "regressed" or row.get("layout") for row in rows),
        "exit_code": done.returncode,
        "changes_pct": [row["change_pct"] for row in rows],
        "named": named,
        "is_right": bool(named) and re.split(r"[:.]", named)[-1] == trial.function,
        "profile_seconds": profile_seconds,
    }


def summarise(records: list[Record]) -> None:
    print("| Change | Suite | Runs | Red | Red as built | Exit 3 | Right function | Median change | Longest profile |")
    print("|---|---|--:|--:|--:|--:|--:|--:|--:|")
    for key in sorted({(record["part"], record["suite"]) for record in records}):
        group = [record for record in records if (record["part"], record["suite"]) == key]
        counts = [sum(record[field] for record in group) for field in ["is_red", "is_red_as_built"]]
        counts += [sum(record["exit_code"] == 3 for record in group), sum(record["is_right"] for record in group)]
        change = median([pct for record in group for pct in record["changes_pct"] if pct is not None] or [0])
        longest = max(record["profile_seconds"] for record in group)
        print(f"| {' | '.join(map(str, [*key, len(group), *counts]))} | {change:+.2f}% | {longest:.0f} s |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["measure", "summarise"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--minutes", type=float, default=1e6, help="start no trial after this long")
    parser.add_argument("--binary", type=Path, default=Path(__file__).parents[2] / "target/release/bench-gate")
    args = parser.parse_args()
    home, deadline = args.folder.resolve(), time.monotonic() + 60 * args.minutes
    log = home / "causes.jsonl"
    records = [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []
    by_name = {project.name: Repository(project, home, args.binary.resolve()) for project in PROJECTS}
    for trial in list(trials(by_name))[len(records) :] if args.action == "measure" else []:
        if time.monotonic() < deadline:
            records.append(run(trial))
            with log.open("a") as appended:
                print(json.dumps(records[-1]), file=appended)
    summarise(records)


if __name__ == "__main__":
    main()
