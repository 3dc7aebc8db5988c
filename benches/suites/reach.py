#!/usr/bin/env python3
"""What a verdict costs on whole real suites, for a change to the docs and for 1% more work in one function.

    cargo build --release
    benches/suites/reach.py FOLDER

It needs what gate.py needs, and goes on from FOLDER/reach.jsonl.
"""

import argparse
import json
import sys
import time
from dataclasses import replace
from pathlib import Path

import registries
from gate import read
from projects import PROJECTS, Project, again_in_rust
from repository import COMMIT, Record, Repository
from tables import middle, share, table

# A change to the docs, the slower function by default, and one of its benchmarks with a floor of 0.5%.
TRIALS = {"docs": 3, "function": 3, "sharp": 20}
DOCUMENTS = ["NEWS.md", ".gitignore"]
SNAPPY, LEX_JSON = (next(it for it in PROJECTS if it.name == name) for name in ["snappy", "lex-json"])
SUITES = [
    Project(
        name="base64",
        harness="criterion",
        registry=registries.crate,
        package="base64",
        version="0.23.1",
        ignored="/target",
        plain=["cargo", "bench", "--bench", "benchmarks"],
        source="src/display.rs",
        anchor="    fn fmt(&self, formatter: &mut Formatter) -> Result<(), fmt::Error> {",
        extra=again_in_rust("self.chunked_encoder.encode(self.bytes, &mut FormatterSink { f: formatter })", every=100),
        slowed="small_input/encode_display/500",
    ),
    Project(
        name="stats",
        harness="go",
        registry=registries.debian_go,
        package="golang-github-montanaflynn-stats-dev",
        version="0.6.4-2",
        plain=["go", "test", "-run", "^$", "-bench", "."],
        source="entropy.go",
        anchor="\tvar result float64\n",
        extra="\tfor i := 0; i < input.Len()/300; i++ {\n\t\tresult += math.Log(input.Get(i)) / 1e300\n\t}\n",
        slowed="BenchmarkEntropyLarge",
    ),
    replace(
        SNAPPY,
        filters=[],
        plain=SNAPPY.plain[:1],
        extra=SNAPPY.extra.replace("% 21", "% 101"),
        slowed="BM_UIOVec/0",
    ),
    Project(
        name="multidict",
        harness="pytest-codspeed",
        registry=registries.sdist,
        package="multidict",
        version="7.3.0",
        setup=[
            [sys.executable, "-m", "venv", ".venv"],
            [".venv/bin/pip", "install", "--upgrade", "setuptools", "-r", "requirements/pytest.txt"],
            [".venv/bin/python", "setup.py", "build_ext", "--inplace"],
        ],
        ignored="/.venv\n/build\n*.so\n__pycache__\n.codspeed\n.coverage",
        plain=[".venv/bin/python", "-m", "pytest", "--codspeed", "--no-cov", "tests"],
        source="multidict/_multidict_py.py",
        anchor='        body = ", ".join(f"{e.key!r}: {e.value!r}" for e in self._keys.iter_entries())\n',
        extra='        f"{self._version!r}: {self._version!r}"\n',
        slowed="test_multidict_repr[cs-py]",
    ),
    replace(
        LEX_JSON,
        filters=[],
        plain=LEX_JSON.plain[:-1],
        source="src/json-bytes-decoder.ts",
        anchor="  decode(): LexValue {\n",
        extra="    const own = JsonBytesDecoder\n"
        "    if ((own.calls = (own.calls ?? 0) + 1) % 101 === 0) new own(this.data, this.strict).decode()\n",
        slowed="simple mixed structure > lexParseJsonBytesDecoder",
    ),
]


def trial(repository: Repository, kind: str) -> Record:
    slowed = repository.project.slowed
    began = time.perf_counter()
    done = repository.gate([f"*{slowed}*"], "--floor=0.5", "--profile=off") if kind == "sharp" else repository.gate([])
    seconds, report = time.perf_counter() - began, json.loads(done.stdout)
    repository.kept(f"{kind}.log").write_text(done.stderr)
    times = [it for it in report["metrics"] if slowed in it["name"] and it["name"].endswith("/time")]
    return {
        "suite": repository.project.name,
        "kind": kind,
        "exit_code": done.returncode,
        "seconds": round(seconds, 2),
        "benchmarks": len(report["benchmarks"]),
        "reached": sum(it["reach"] != "not-reached" and it["outcome"] != "untouched" for it in report["benchmarks"]),
        "is_caught": any(it["verdict"] == "regressed" for it in times),
        "estimates_pct": [round(it["change_pct"], 1) for it in times],
    }


def commit_news(repository: Repository) -> None:
    """Not every package comes with its docs."""
    if not repository.run(["git", "ls-tree", "main", "NEWS.md"]):
        (repository.root / "NEWS.md").write_text("# News\n")
        repository.run(["git", "add", "NEWS.md"])
        repository.run(COMMIT)


def prepare(repository: Repository, kind: str) -> None:
    """The first run of a change builds both sides, and measures main."""
    repository.run(["git", "checkout", "-q", *DOCUMENTS])
    repository.edit(None if kind == "docs" else "slower")
    if kind == "docs":
        for name in DOCUMENTS:
            with (repository.root / name).open("a") as document:
                print("# One more line", file=document)
        repository.gate([])
    else:
        repository.build()


def row(repository: Repository, trials: list[Record]) -> list[str]:
    docs, function, sharp = ([it for it in trials if it["kind"] == kind] for kind in TRIALS)
    return [
        f"{repository.project.name} {repository.project.version} ({repository.project.harness})",
        str(max(it["benchmarks"] for it in trials)),
        f"{repository.plain_seconds():.0f} s",
        middle((it["seconds"] for it in docs), " s"),
        middle((it["reached"] for it in function), ""),
        middle((it["seconds"] for it in function), " s"),
        middle((it["estimates_pct"][0] for it in sharp), "%"),
        share(sharp, lambda it: it["is_caught"]),
    ]


def main() -> None:
    names = [project.name for project in SUITES]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--suites", nargs="+", choices=names, default=names)
    for kind, count in TRIALS.items():
        parser.add_argument(f"--{kind}", type=int, default=count, metavar="TRIALS")
    parser.add_argument("--no-table", action="store_true", help="leaves out the plain runs, which take long")
    parser.add_argument("--binary", type=Path, default=Path(__file__).parents[2] / "target/release/bench-gate")
    args = parser.parse_args()
    home = args.folder.resolve()
    log = home / "reach.jsonl"
    repositories = [Repository(it, home, args.binary.resolve()) for it in SUITES if it.name in args.suites]
    for repository in repositories:
        repository.fetch()
        repository.commit_manifest()
        commit_news(repository)
        for kind in TRIALS:
            done = sum((it["suite"], it["kind"]) == (repository.project.name, kind) for it in read(log))
            for number in range(done, getattr(args, kind)):
                if number == done:
                    prepare(repository, kind)
                line = json.dumps(trial(repository, kind))
                with log.open("a") as appended:
                    print(line, file=appended)
                print(line, flush=True)
    if not args.no_table:
        header = ["Suite", "Benchmarks", "One plain run", "The docs", "Reached", "One function", "Its cost", "Red"]
        rows = [row(each, [it for it in read(log) if it["suite"] == each.project.name]) for each in repositories]
        print(table(header, rows), end="")


if __name__ == "__main__":
    main()
