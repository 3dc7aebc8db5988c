#!/usr/bin/env python3
"""How long paired runs of Python ops and of services take, how many starts they need, and how often they are right.

    cargo build --release
    benches/workers/starts.py measure trials.jsonl
    benches/workers/starts.py summarise trials.jsonl

Needs git, a C compiler, and PyTorch in the `python3` on the PATH. Each trial is appended as it ends.
"""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

HERE = Path(__file__).resolve().parent
OP = '[[case]]\nname = "block"\nmatrix = {{ tokens = {}, width = {} }}\npython.op = "block.py:make"\n'
SERVICE = """
[[case]]
name = "serve"
build = "cc -O2 server.c -o server && cc -O2 client.c -o client"
command = "./client {port} {tokens}"
format = "lines"
service = { start = "./server {port}", ready = "{port}" }
matrix.tokens = """
MANIFESTS = {
    "op, 12 points": OP.format([16, 32, 64, 128], [128, 256, 512]),
    "service, 3 points": SERVICE + "[3, 4, 5]",
    "service": SERVICE + "[3]",
    "op": OP.format([64], [256]) + "env.OMP_NUM_THREADS = 1",
}
# Equal sides come twice as often.
CHANGES = ["comment", "5% more work", "comment"]
TRIALS = {"op, 12 points": 3, "service, 3 points": 3, "service": 60, "op": 60}
Record = dict[str, Any]


def trial(binary: Path, kind: str, change: str, folder: Path) -> Record:
    root, log = folder / "repository", folder / "starts"
    shutil.copytree(HERE / "project", root)
    (root / "bench-gate.toml").write_text(MANIFESTS[kind])
    for line in ["init -q", "add -A", "-c user.name=bench -c user.email=bench@example.invalid commit -qm Start"]:
        subprocess.run(["git", *line.split()], cwd=root, check=True)
    for source, comment in [(root / "block.py", "#"), (root / "server.c", "//")]:
        text = source.read_text()
        source.write_text(f"{comment} Changed.\n{text}" if change == "comment" else text.replace("S = 20", "S = 21"))
    began, environment = time.monotonic(), {**os.environ, "STARTS": str(log), "BENCH_GATE_CLOCKS": "off"}
    words = [str(binary), "run", "--against", "HEAD", "--profile", "off", "--json"]
    ran = subprocess.run(words, cwd=root, env=environment, capture_output=True, text=True, check=False)
    seconds, rows = time.monotonic() - began, json.loads(ran.stdout)["metrics"]
    times = [row for row in rows if row["name"].endswith(("/wall_time", "/tpot"))]
    return {
        "kind": kind,
        "change": change,
        "exit_code": ran.returncode,
        "seconds": round(seconds, 1),
        "starts": len(log.read_text().splitlines()),
        "red_points": sum(row["verdict"] == "regressed" for row in times),
        "changes_pct": [row["change_pct"] for row in times],
    }


def summarise(trials: list[Record]) -> None:
    print("| Case | Change | Runs | Red | Exit 3 | Points red | Median time | Longest | Most starts |")
    print("|---|---|--:|--:|--:|--:|--:|--:|--:|")
    for key in sorted({(trial["kind"], trial["change"]) for trial in trials}):
        group = [trial for trial in trials if (trial["kind"], trial["change"]) == key]
        exits = [sum(trial["exit_code"] == code for trial in group) for code in (1, 3)]
        points = f"{sum(it['red_points'] for it in group)} of {sum(len(it['changes_pct']) for it in group)}"
        times = [f"{pick(trial['seconds'] for trial in group):.0f} s" for pick in (median, max)]
        cells = [*key, len(group), *exits, points, *times, max(trial["starts"] for trial in group)]
        print(f"| {' | '.join(map(str, cells))} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["measure", "summarise"])
    parser.add_argument("log", type=Path)
    parser.add_argument("--kinds", nargs="+", choices=list(MANIFESTS), default=list(MANIFESTS))
    parser.add_argument("--trials", type=int, help="of each kind, those in the log included")
    parser.add_argument("--binary", type=Path, default=HERE.parents[1] / "target/release/bench-gate")
    args = parser.parse_args()
    trials = [json.loads(line) for line in args.log.read_text().splitlines()] if args.log.exists() else []
    for kind in args.kinds if args.action == "measure" else []:
        for number in range(sum(it["kind"] == kind for it in trials), args.trials or TRIALS[kind]):
            with tempfile.TemporaryDirectory() as folder, args.log.open("a") as log:
                trials.append(trial(args.binary.resolve(), kind, CHANGES[number % len(CHANGES)], Path(folder)))
                print(json.dumps(trials[-1]), file=log)
    summarise(trials)


if __name__ == "__main__":
    main()
