"""Check `import` and `history import` against real harness files with known values.

usage: check_formats.py BENCH_GATE FOLDER

FOLDER holds expected.json and the files that it names. A check holds if some metric's name has every
string of `name_contains`, in any case, and the metric has the unit, direction and value given.
"""

import json
import math
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Json = dict[str, Any]


def gate(program: Path, scratch: Path, *words: str) -> subprocess.CompletedProcess[str]:
    command = [str(program), *words, "--device", "checked"]
    return subprocess.run(command, cwd=scratch, capture_output=True, text=True, check=False)


def holds(check: Json, metric: Json) -> bool:
    return (
        all(part.lower() in metric["name"].lower() for part in check["name_contains"])
        and (metric["unit"], metric["better"]) == (check["unit"], check["better"])
        and math.isclose(metric["value"], check["value"], rel_tol=1e-6)
    )


def newest_in_history(folder: Path) -> list[Json]:
    runs = sorted((json.loads(file.read_text()) for file in folder.rglob("*.json")), key=lambda run: str(run["time"]))
    return list({metric["name"]: metric for run in runs for metric in run["metrics"]}.values())


def faults(program: Path, file: Path, entry: Json, chosen: str) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        is_history = entry["format"] == "gab-history"
        words = ["history", "import", "--history", "history"] if is_history else ["import", "--json"]
        ran = gate(program, scratch, *words, str(file), "--format", chosen)
        if entry.get("empty"):
            if ran.returncode != 2 or f"no results in the {entry['format']} format" not in ran.stderr:
                yield f"expected an error that names the format, got exit {ran.returncode}: {ran.stderr}"
            return
        if ran.returncode != 0:
            yield f"exit {ran.returncode}: {ran.stderr}"
            return
        metrics = newest_in_history(scratch / "history") if is_history else json.loads(ran.stdout)["metrics"]
    if "cut off" in ran.stderr or "two benchmarks are called" in ran.stderr:
        yield f"a whole file with distinct benchmarks gave: {ran.stderr}"
    if len({metric["name"] for metric in metrics}) != len(metrics):
        yield "two metrics have one name"
    for check in entry["checks"]:
        if not any(holds(check, metric) for metric in metrics):
            yield f"no metric matches {check}"


def main(program: Path, folder: Path) -> int:
    entries: list[Json] = json.loads((folder / "expected.json").read_text())
    found = [
        f"{entry['file']} as {chosen}: {fault}"
        for entry in entries
        for chosen in (entry["format"], "auto")
        for fault in faults(program, folder / entry["file"], entry, chosen)
    ]
    checks = sum(len(entry["checks"]) for entry in entries)
    print(*found, f"{checks} checks on {len(entries)} files, named and detected: {len(found)} faults", sep="\n")
    return int(bool(found) or not checks)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve()) if len(sys.argv) == 3 else __doc__)
