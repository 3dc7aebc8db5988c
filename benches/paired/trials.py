"""One comparison of two separately built programs, by bench-gate and by hyperfine."""

import json
import math
import os
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SOURCE = Path(__file__).with_name("work.c")
BUILD = "cc -O2 -g -Wall -Wextra -Werror -static work.c -o work"
# One-sided 1%, the risk that bench-gate takes.
CRITICAL_Z = 2.326


@dataclass
class Workload:
    """A repository whose commit does about `ms` of one kind of work."""

    kind: str
    ms: int
    root: Path
    units: int = 100

    def prepare(self) -> None:
        self.root.mkdir()
        shutil.copy(SOURCE, self.root)
        (self.root / ".gitignore").write_text("/work\n")
        manifest = f'[[case]]\nname = "w"\nbuild = "{BUILD}"\ncommand = "./work {self.kind}"\n'
        (self.root / "bench-gate.toml").write_text(manifest)
        for _ in range(3):
            self.write(0, 0)
            self.run(BUILD.split())
            self.units = round(self.units * self.ms / 1000 / min(self.time_once() for _ in range(5)))
        self.write(0, 0)
        self.run(BUILD.split())
        shutil.copy(self.root / "work", self.root.parent / f"{self.root.name}.base")
        self.run(["git", "init", "-q"])
        self.run(["git", "add", "-A"])
        self.run(["git", "-c", "user.name=bench", "-c", "user.email=bench@example.invalid", "commit", "-qm", "Base"])

    def write(self, more_pct: float, sleep_pct: float) -> float:
        """Changes the working tree, and returns by how many percent."""
        part, units = math.modf(self.units * (1 + more_pct / 100))
        sleep_us = round(self.ms * 10 * sleep_pct)
        amounts = {"UNITS": int(units), "PART_UNIT": part, "SLEEP_US": sleep_us}
        (self.root / "amount.h").write_text("".join(f"#define {name} {value}\n" for name, value in amounts.items()))
        return more_pct + sleep_pct

    def time_once(self) -> float:
        began = time.perf_counter()
        self.run(["./work", self.kind])
        return time.perf_counter() - began

    def run(self, command: list[str], check: bool = True) -> str:
        private = {"XDG_CACHE_HOME": str(self.root.parent / "cache"), "BENCH_GATE_CLOCKS": "off"}
        done = subprocess.run(
            command, cwd=self.root, env=os.environ | private, capture_output=True, text=True, check=check
        )
        return done.stdout or done.stderr

    def gate(self, binary: Path, seconds: float | None, floor_pct: float) -> dict[str, Any]:
        """Builds both sides anew and compares them. `seconds` in the result includes the builds."""
        began = time.perf_counter()
        budget = ["--budget", str(seconds)] if seconds else []
        flags = ["--against", "HEAD", *budget, "--floor", str(floor_pct), "--profile", "off", "--json"]
        printed = self.run([str(binary), "run", *flags], check=False)
        took = time.perf_counter() - began
        exit_code = json.loads(printed)["exit_code"]
        metrics = json.loads((self.root / ".bench-gate/results.json").read_text())["metrics"]
        wall = next(metric for metric in metrics if metric["name"] == "w/wall_time")
        return {"exit_code": exit_code, "seconds": took, "wall": wall["value"], **wall["paired"]}

    def hyperfine(self, seconds: float, wall: float, floor_pct: float) -> dict[str, Any]:
        """Red when the mean is worse by the floor and Welch's statistic is significant."""
        export = self.root.parent / "hyperfine.json"
        head = shutil.copy(self.root / "work", self.root.parent / f"{self.root.name}.head")
        commands = [f"{Path(head).with_suffix(side)} {self.kind}" for side in (".base", ".head")]
        runs = max(2, round(seconds / wall / 2) - 1)
        self.run(["hyperfine", "-N", "-w1", f"-r{runs}", "--style=none", f"--export-json={export}", *commands])
        before, after = json.loads(export.read_text())["results"]
        change_pct = 100 * (after["mean"] / before["mean"] - 1)
        z = (after["mean"] - before["mean"]) / (math.hypot(before["stddev"], after["stddev"]) / math.sqrt(runs))
        return {"change_pct": change_pct, "red": change_pct >= floor_pct and z >= CRITICAL_Z}
