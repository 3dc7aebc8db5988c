#!/usr/bin/env python3
"""The built-in client against a server whose timings are known, and verdicts on llama.cpp's.

    cargo build --release
    benches/workers/serving.py FOLDER

It needs `llama-server` on the PATH, `pip install gguf` and a C compiler.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
KNOWN = {"ttft": 0.2, "tpot": 0.01}
LOADS = ["users = 1", "users = 16", "rate = 20"]
LAYERS, STALL_MS = 20, 100
# The model's layers and the stall in the head, and the number of trials.
CHANGES = {"equal": (LAYERS, 0, 20), "work": (LAYERS + 1, 0, 10), "stall": (LAYERS, STALL_MS, 10)}
COMMIT = ["git", "-c", "user.name=bench", "-c", "user.email=bench@example.invalid", "commit", "-qm", "Base"]


def gate(binary: Path, folder: Path, *flags: str) -> dict[str, Any]:
    environment = os.environ | {"BENCH_GATE_CLOCKS": "off", "XDG_CACHE_HOME": str(folder.parent / "cache")}
    done = subprocess.run([binary, "run", "--json", *flags], cwd=folder, env=environment, capture_output=True)
    if done.returncode == 2:
        sys.exit(done.stderr.decode())
    report: dict[str, Any] = json.loads(done.stdout)
    return report


def known_timings(binary: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "settings.json").write_text(json.dumps(KNOWN))
    start = [sys.executable, str(ROOT / "tests/doubles/completions.py"), "{port}", "settings.json"]
    for load in LOADS:
        service = f"service = {{ start = {json.dumps(start)}, ready = '{{port}}' }}"
        (folder / "bench-gate.toml").write_text(f"[[case]]\nname = 'm'\nload = {{ {load}, requests = 64 }}\n{service}")
        values = {it["name"]: it["value"] for it in gate(binary, folder)["metrics"]}
        print(load, *(f"{name} {values[f'm/{name}'] / known - 1:+.2%}" for name, known in KNOWN.items()), sep="; ")


def manifest(home: Path, layers: int, stall_ms: int) -> str:
    return f"""[[case]]
name = "llama"
load = {{ input_tokens = 4, output_tokens = 4 }}
[case.service]
start = "env LD_PRELOAD={home}/stall.so STALL_MS={stall_ms} llama-server -m {home}/{layers}.gguf --port {{port}} -t 1"
ready = "http://127.0.0.1:{{port}}/health"
"""


def verdicts(binary: Path, home: Path, changes: list[str]) -> None:
    folder = home / "llama"
    folder.mkdir(parents=True)
    subprocess.run(["cc", "-shared", "-fPIC", HERE / "stall.c", "-o", home / "stall.so"], check=True)
    for layers in (LAYERS, LAYERS + 1):
        model = [sys.executable, str(ROOT / "manifests/llama-server/model.py"), f"{home}/{layers}.gguf", str(layers)]
        subprocess.run(model, check=True)
    (folder / "bench-gate.toml").write_text(manifest(home, LAYERS, 0))
    for command in (["git", "init", "-q"], ["git", "add", "-A"], COMMIT):
        subprocess.run(command, cwd=folder, check=True)
    for change in changes:
        layers, stall_ms, trials = CHANGES[change]
        (folder / "bench-gate.toml").write_text(manifest(home, layers, stall_ms))
        red, blocked, seconds = 0, 0, []
        for _ in range(trials):
            began, report = time.perf_counter(), gate(binary, folder, "--against=HEAD", "--all", "--profile=off")
            seconds.append(time.perf_counter() - began)
            # A layer more takes more memory too, which is not what is to be caught.
            reds = [it for it in report["metrics"] if it["verdict"] == "regressed" and it["unit"] != "B"]
            red, blocked = red + bool(reds), blocked + (report["exit_code"] != 0)
            named = [f"{it['name']} {it['change_pct']:+.1f}%" for it in reds]
            print(f"{change}: exit {report['exit_code']} in {seconds[-1]:.0f} s", *named, file=sys.stderr, flush=True)
        print(f"{change}: {red}/{trials} red, {blocked} blocked, in {statistics.median(seconds):.0f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="a new one")
    parser.add_argument("--changes", nargs="*", choices=list(CHANGES), default=list(CHANGES))
    parser.add_argument("--binary", type=Path, default=ROOT / "target/release/bench-gate")
    args = parser.parse_args()
    known_timings(args.binary.resolve(), args.folder.resolve() / "mock")
    verdicts(args.binary.resolve(), args.folder.resolve(), args.changes)


if __name__ == "__main__":
    main()
