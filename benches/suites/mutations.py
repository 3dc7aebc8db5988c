#!/usr/bin/env python3
"""Whether a paired run ever spares a benchmark that a change slows down.

    cargo build --release
    benches/suites/mutations.py FOLDER

Three functions of each real suite get a loop of no steps, and each mutation raises one of those numbers by another way.
What is not red is run again with `--all`. It needs what gate.py needs, and goes on from FOLDER/mutations.jsonl.
"""

import argparse
import json
import re
from dataclasses import dataclass
from pathlib import Path

import mutation_kinds as kinds
from gate import read
from projects import PROJECTS
from repository import COMMIT, Record, Repository


@dataclass(frozen=True)
class Subject:
    project: str
    kinds: dict[str, kinds.Texts]
    many: int
    # What goes at the start of the source and at its end, and the loop.
    before: str
    after: str
    loop: str
    # The loop goes after each of these texts, to slow the benchmark that the glob matches.
    places: list[tuple[str, str]]


def rust_parser(name: str) -> tuple[str, str]:
    signature = "fn from_str(text: &str) -> Result<Self, Self::Err> {"
    return f"impl FromStr for {name} {{\n    type Err = Error;\n\n    {signature}", f"*/parse {name}"


SUBJECTS = [
    Subject(
        "semver",
        kinds.RUST,
        many=2000,
        before="#![allow(warnings)]\nextern crate std;\n",
        after="use std::{hint::black_box, process::Command, sync::{OnceLock, atomic::{AtomicU32, Ordering::Relaxed}}};",
        loop="for step in 0..black_box(steps§()) { black_box(step); }",
        places=[rust_parser(name) for name in ["Prerelease", "Version", "VersionReq"]],
    ),
    Subject(
        "uuid",
        kinds.GO,
        many=2000,
        before="",
        after="var two, sink = 2, 0",
        loop="for step := steps§(); step > 0; step-- { sink += step }",
        places=[
            ("func (uuid UUID) URN() string {", "*/BenchmarkUUID_URN"),
            ("func (uuid UUID) String() string {", "*/BenchmarkUUID_String"),
            ("func ParseBytes(b []byte) (UUID, error) {", "*/BenchmarkParseBytes"),
        ],
    ),
    Subject(
        "snappy",
        kinds.CPP,
        many=1000000,
        before="#include <fstream>\nnamespace snappy { int steps0(), steps1(), steps2(); }\n",
        after="volatile int two = 2;",
        loop="for (volatile int step = steps§(); step > 0; step = step - 1) {}",
        places=[
            ("size_t iov_cnt) {\n  ByteArraySource reader(compressed, compressed_length);", "*/BM_UIOVec/0"),
            ("bool IsValidCompressedBuffer(const char* compressed, size_t compressed_length) {", "*/BM_UValidate/0"),
            ("size_t* compressed_length) {\n  ByteArraySource reader(input, input_length);", "*/BM_ZFlat/0"),
        ],
    ),
    Subject(
        "base58",
        kinds.PYTHON,
        many=1000,
        before="import os, subprocess\n",
        after="",
        loop="    for _ in range(steps§()): pass",
        places=[
            ('    Encode a string using Base58\n    """', "*test_encode_random[8]"),
            ('    Decode a Base58 encoded string\n    """', "*test_decode_random[8]"),
            ('    Decode a Base58 encoded string as an integer\n    """', "*test_decode_random[32]"),
        ],
    ),
    Subject(
        "lex-json",
        kinds.SCRIPTS,
        many=50000,
        before="import fs from 'node:fs'\nimport { spawnSync } from 'node:child_process'\n",
        after="export let sink = 0",
        loop="for (let step = steps§(); step > 0; step--) sink = (sink * 31 + step) | 0",
        places=[
            ("  options: LexParseOptions = { strict: false },\n): T {", "*/lex-json.bench.ts > small object > current"),
            ("  options?: LexParseOptions,\n): LexValue {", "*-decoder.bench.ts > small object > current"),
            ("): Cid | Uint8Array | BlobRef | undefined {", "*/lex-json.bench.ts > small object > with-reviver"),
        ],
    ),
]


def plant(repository: Repository, subject: Subject, kind: str, slowed: int | None) -> None:
    """`slowed` is `None` for the base."""
    source, tracked = repository.project.source, repository.run(["git", "ls-tree", "-r", "--name-only", "main"])
    files = {source: subject.before + repository.run(["git", "show", f"main:{source}"]) + subject.after}
    for place, (anchor, _) in enumerate(subject.places):
        assert files[source].count(anchor) == 1, anchor
        files[source] = files[source].replace(anchor, f"{anchor}\n{subject.loop}\n".replace("§", str(place)))
        for name, text in subject.kinds[kind].items():
            name = name.replace("§", str(place)) or source
            if name not in files:
                files[name] = repository.run(["git", "show", f"main:{name}"]) if name in tracked.split("\n") else ""
            text = re.sub("«(.*?)¦(.*?)»", r"\2" if place == slowed else r"\1", text)
            files[name] += "\n" * bool(files[name]) + text.replace("§", str(place)).replace("MANY", str(subject.many))
    for name, text in files.items():
        file = repository.root / name
        file.parent.mkdir(parents=True, exist_ok=True)
        if not text:
            file.unlink(missing_ok=True)
        elif not file.exists() or file.read_text() != text:
            file.write_text(text)


def commit_base(repository: Repository, subject: Subject, kind: str) -> None:
    repository.run(["git", "checkout", "-qf", "--detach", "main"])
    repository.run(["git", "clean", "-fdq"])
    plant(repository, subject, kind, None)
    repository.run(["git", "add", "-A"])
    repository.run(COMMIT)


def trial(repository: Repository, subject: Subject, kind: str, place: int) -> Record:
    plant(repository, subject, kind, place)
    filters, flags = [glob for _, glob in subject.places], ["--floor=25", "--profile=off"]
    done = repository.gate(filters, *flags)
    report = json.loads(done.stdout)
    slowed = [it for it in report["benchmarks"] if f"/{it.get('benchmark')}".endswith(filters[place].strip("*"))]
    return {
        "suite": subject.project,
        "kind": kind,
        "place": place,
        "exit_code": done.returncode,
        "with_all": None if done.returncode == 1 else repository.gate(filters, *flags, "--all").returncode,
        "reach": [it["reach"] for it in report["benchmarks"]],
        "is_spared": any(it.get("reach") == "not-reached" for it in slowed),
        "broken": report["broken"],
    }


def main() -> None:
    names = [subject.project for subject in SUBJECTS]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--suites", nargs="*", choices=names, default=names)
    parser.add_argument("--places", type=int, default=3)
    parser.add_argument("--binary", type=Path, default=Path(__file__).parents[2] / "target/release/bench-gate")
    args = parser.parse_args()
    home = args.folder.resolve()
    log = home / "mutations.jsonl"
    done = {(it["suite"], it["kind"], it["place"]) for it in read(log)}
    for subject in (subject for subject in SUBJECTS if subject.project in args.suites):
        repository = Repository(next(it for it in PROJECTS if it.name == subject.project), home, args.binary.resolve())
        repository.fetch()
        repository.commit_manifest()
        for kind in subject.kinds:
            places = [place for place in range(args.places) if (subject.project, kind, place) not in done]
            if places:
                commit_base(repository, subject, kind)
            for place in places:
                line = json.dumps(trial(repository, subject, kind, place))
                with log.open("a") as appended:
                    print(line, file=appended)
                print(line, flush=True)
    trials = read(log)
    print(f"Red: {sum(it['exit_code'] == 1 for it in trials)} of {len(trials)}")
    print(f"Green, and red with --all: {sum(it['exit_code'] == 0 and it['with_all'] == 1 for it in trials)}")
    print(f"Left to the brief check: {sum(it['is_spared'] for it in trials)}")


if __name__ == "__main__":
    main()
