#!/usr/bin/env python3
"""On real suites: one more allocation a call, and more work in one function of an extension, JavaScript or Go.

    cargo build --release
    benches/suites/instruments.py FOLDER

It needs what gate.py needs and perf, and goes on from FOLDER/instruments.jsonl.
"""

import argparse
import json
import re
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path

import registries
from gate import read
from projects import PROJECTS, VENV, Project
from reach import SUITES
from repository import Record, Repository
from tables import share, table

YARL = Project(
    name="yarl",
    harness="pytest-codspeed",
    registry=registries.sdist,
    package="yarl",
    version="1.25.1",
    setup=[VENV, [".venv/bin/pip", "install", "-r", "requirements/codspeed.txt"]],
    ignored="/.venv\n__pycache__",
    plain=[],
    source="yarl/_quoting_c.pyx",
    anchor="",
    extra="",
    slowed="",
)
BY_NAME = {project.name: project for project in [YARL, *SUITES, *PROJECTS]}
ALLOCATES = {
    ".rs": "core::hint::black_box(alloc::vec::Vec::<u8>::with_capacity(8));",
    ".cc": "{ char* volatile kept = new char[8]; delete[] kept; }",
    ".py": "bytes(8)",
}
SPINS = {
    # All of its time is in Go's runtime. The variable is one of uuid's.
    ".go": "ifname = string(make([]byte, {0}))",
    ".h": "for (volatile int spin = 0; spin < {0}; spin++) {{}}",
    ".pyx": "cdef volatile int spin\nfor spin in range({0}): pass",
    ".ts": "let spun = 1; for (let at = 0; at < {0}; at++) spun = (spun * 31 + at) % 1009; if (spun < 0) throw spun",
}
EQUAL_RUNS = 4


@dataclass
class Plant:
    suite: str
    source: str
    # How the function's definition starts.
    start: str
    benchmark: str
    # Of the loop, or in Go the size of a slice. With none, it allocates once.
    turns: int = 0


HASHTABLE, QUOTING = "multidict/_multilib/hashtable.h", "yarl/_quoting_c.pyx"
DECODER, MIXED = "src/json-bytes-decoder.ts", "simple mixed structure > lexParseJsonBytesDecoder"
LEX, CURRENT = "src/lex-json.ts", "lex-json.bench.ts > simple mixed structure > current"
PLANTS = [
    Plant("semver", "src/parse.rs", "fn dot(", "parse Version"),
    Plant("semver", "src/parse.rs", "fn op(", "parse VersionReq"),
    Plant("semver", "src/parse.rs", "fn identifier(", "parse Prerelease"),
    Plant("snappy", "snappy.cc", "bool RawUncompressToIOVec(", "BM_UIOVec/0*"),
    Plant("snappy", "snappy.cc", "bool RawUncompress(", "BM_UFlatMedley"),
    Plant("snappy", "snappy.cc", "void RawCompress(", "BM_ZFlat/3*"),
    Plant("base58", "base58/__init__.py", "def b58encode(", "test_encode_random[8]"),
    Plant("base58", "base58/__init__.py", "def b58decode_int(", "test_decode_random[8]"),
    Plant("base58", "base58/__init__.py", "def b58encode_int(", "test_encode_random[8]"),
    Plant("uuid", "uuid.go", "func Parse(", "BenchmarkParse", 8),
    Plant("uuid", "uuid.go", "func encodeHex(", "BenchmarkUUID_String", 64),
    Plant("uuid", "uuid.go", "func (uuid UUID) URN(", "BenchmarkUUID_URN", 4096),
    Plant("yarl", QUOTING, "cdef inline int _write_char(", "test_long_query_with_pct", 8),
    Plant("yarl", QUOTING, "cdef inline int _write_pct(", "test_quoter_quote_utf8", 20),
    Plant("yarl", QUOTING, "    cdef str _do_quote_or_skip(", "test_quoter_ascii", 80),
    Plant("yarl", QUOTING, "    cdef str _do_quote(", "test_quoter_pct", 100),
    Plant("yarl", QUOTING, "    cdef str _do_unquote(", "test_unquoter_short", 80),
    Plant("multidict", HASHTABLE, "md_get_one(", "test_multidict_get_hit[cs-c]", 40),
    Plant("multidict", HASHTABLE, "md_add(", "test_multidict_add_str[cs-c]", 60),
    Plant("multidict", HASHTABLE, "md_pop_one(", "test_multidict_pop_str[cs-c]", 60),
    Plant("multidict", HASHTABLE, "md_del(", "test_multidict_delitem_str[cs-c]", 60),
    Plant("multidict", HASHTABLE, "_md_get_one_locked(", "test_multidict_fetch[cs-c]", 40),
    Plant("lex-json", LEX, "export function lexParse<", CURRENT, 600),
    Plant("lex-json", LEX, "export function jsonToLex(", CURRENT, 40),
    Plant("lex-json", LEX, "function jsonArrayToLex(", CURRENT, 600),
    Plant("lex-json", LEX, "function jsonObjectToLexMap(", CURRENT, 150),
    Plant("lex-json", LEX, "export function parseSpecialJsonObject(", CURRENT, 80),
    Plant("lex-json", DECODER, "  private parseValue(", MIXED, 40),
    Plant("lex-json", DECODER, "  private parseObject(", MIXED, 80),
    Plant("lex-json", DECODER, "  private parseString(", MIXED, 40),
    Plant("lex-json", DECODER, "  private parseNumber(", MIXED, 300),
    Plant("lex-json", DECODER, "  private skipWhitespace(", MIXED, 10),
]


def planted(text: str, plant: Plant) -> tuple[str, int]:
    """With the number of the first new line."""
    kind = Path(plant.source).suffix
    header = re.search(rf"^( *){re.escape(plant.start.lstrip())}[^;]*?[{{:]\n", text, re.MULTILINE)
    if not header:
        raise ValueError(f"{plant.source} does not define {plant.start}")
    code = SPINS[kind].format(plant.turns) if plant.turns else ALLOCATES[kind]
    before, lines = text[: header.end()], [f"{header[1]}    {line}\n" for line in code.splitlines()]
    return "".join([before, *lines, text[header.end() :]]), before.count("\n") + 1


def trial(repository: Repository, plant: Plant, is_equal: bool) -> Record:
    repository.run(["git", "checkout", "-q", "."])
    source = repository.root / plant.source
    edited, line = planted(source.read_text(), plant)
    if not is_equal:
        source.write_text(edited)
    filters = repository.project.filters if is_equal else [f"*{plant.benchmark}"]
    done = repository.gate(filters, *["--all"] * is_equal, *["--allocations"] * (not plant.turns))
    ending = "/time" if plant.turns else ("/allocations", "/allocated_bytes", "/peak_heap")
    rows = [row for row in json.loads(done.stdout)["metrics"] if row["name"].endswith(ending)]
    explanation = next((row["explanation"] for row in rows if "explanation" in row), "")
    function = re.findall(r"\w+", plant.start)[-1]
    return {
        "change": "None" if is_equal else "More work" if plant.turns else "One more allocation",
        "suite": plant.suite,
        "metrics": len(rows),
        "is_blocked": done.returncode != 0,
        "is_red": any(row["verdict"] == "regressed" for row in rows),
        "is_right": f"{function}` ({plant.source}:" in explanation,
        "has_line": f"{function}` ({plant.source}:{line})" in explanation,
        "explanation": explanation,
        "changes_pct": [row["change_pct"] for row in rows],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--suites", nargs="+", default=list(dict.fromkeys(plant.suite for plant in PLANTS)))
    parser.add_argument("--binary", type=Path, default=Path(__file__).parents[2] / "target/release/bench-gate")
    args = parser.parse_args()
    log = args.folder.resolve() / "instruments.jsonl"
    for suite in args.suites:
        repository = Repository(BY_NAME[suite], log.parent, args.binary.resolve())
        repository.fetch()
        repository.commit_manifest()
        plants = [plant for plant in PLANTS if plant.suite == suite]
        trials = [(plant, False) for plant in plants] + [(plants[0], True)] * EQUAL_RUNS * (not plants[0].turns)
        for plant, is_equal in trials[sum(record["suite"] == suite for record in read(log)) :]:
            record = trial(repository, plant, is_equal)
            with log.open("a") as appended:
                print(json.dumps(record), file=appended)
    rows = []
    for change, suite in sorted({(record["change"], record["suite"]) for record in read(log)}):
        group = [record for record in read(log) if (record["change"], record["suite"]) == (change, suite)]
        keys = ["metrics", "is_red", "is_blocked", "is_right", "has_line"]
        rows.append([change, suite, *(share(group, itemgetter(key)) for key in keys)])
    print(table(["Change", "Suite", "Measured", "Red", "Blocked", "Its function", "Its line"], rows), end="")


if __name__ == "__main__":
    main()
