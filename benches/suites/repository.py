"""A project as a git repository, with the files that `init` wrote, and trials of bench-gate in it."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from projects import Project
from registries import output

Record = dict[str, Any]
COMMIT = ["git", "-c", "user.name=bench", "-c", "user.email=bench@example.invalid", "commit", "-qm", "Base"]


@dataclass
class Repository:
    project: Project
    # Holds every repository, the bases' checkouts and all that is kept of the trials.
    home: Path
    binary: Path
    is_built: bool = False

    @property
    def root(self) -> Path:
        return self.home / self.project.name

    def kept(self, name: str) -> Path:
        folder = self.home / "kept" / self.project.name
        folder.mkdir(parents=True, exist_ok=True)
        return folder / name

    def environment(self) -> dict[str, str]:
        return os.environ | {"XDG_CACHE_HOME": str(self.home / "cache"), "BENCH_GATE_CLOCKS": "off"}

    def run(self, command: list[str]) -> str:
        return output(command, self.root, self.environment())

    def fetch(self) -> None:
        """Does nothing where an earlier call got to its end."""
        if (self.root / ".git/refs/heads/main").exists():
            return
        if self.root.exists():
            sys.exit(f"{self.root} is not a finished copy of {self.project.name}; remove it")
        self.home.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.home) as scratch:
            self.project.registry(self.project.package, self.project.version, Path(scratch)).rename(self.root)
        with (self.root / ".gitignore").open("a") as ignore:
            print(f"\n{self.project.ignored}", file=ignore)
        for command in [*self.project.setup, ["git", "init", "-qb", "main"], ["git", "add", "-A"], COMMIT]:
            self.run(command)

    def initialise(self) -> None:
        """Leaves `init`'s files uncommitted, as they are in a user's first run."""
        self.run(["git", "clean", "-fdq"])
        self.run([str(self.binary), "init"])

    def spare_builds(self) -> None:
        """pip compiles all of a project on every run, and only an edit needs that."""
        manifest, source = self.root / "bench-gate.toml", self.project.source
        guarded = rf'build = "cmp -s {source} .bench-gate/built || {{ \1 && cp {source} .bench-gate/built; }}"'
        manifest.write_text(re.sub(r'^build = "(rm .*pip install.*)"$', guarded, manifest.read_text(), flags=re.M))

    def commit_manifest(self) -> None:
        """Does nothing where main has one."""
        if not self.run(["git", "ls-tree", "main", "bench-gate.toml"]):
            self.initialise()
            self.run(["git", "add", "-A"])
            self.run(COMMIT)

    def edit(self, change: str | None, size: int = 0) -> None:
        original = self.run(["git", "show", f"HEAD:{self.project.source}"])
        wanted = self.project.edited(original, change, size) if change else original
        source = self.root / self.project.source
        if source.read_text() != wanted:
            source.write_text(wanted)
            self.is_built = False

    def gate(self, filters: list[str], *flags: str) -> subprocess.CompletedProcess[str]:
        command = [str(self.binary), "run", "--against", "HEAD", "--json", *flags]
        command += [f"--filter={glob}" for glob in filters]
        done = subprocess.run(command, cwd=self.root, env=self.environment(), capture_output=True, text=True)
        if done.returncode not in (0, 1, 3):
            sys.exit(f"{' '.join(command)} exited with {done.returncode} in {self.root}:\n{done.stderr}")
        return done

    def build(self) -> None:
        """By a run too short to judge, which builds each side just as a trial would."""
        if not self.is_built:
            broken = json.loads(self.gate([f"*{self.project.slowed}*"], "--budget=1ms").stdout)["broken"]
            if broken:
                print(f"warning: {self.project.name} is broken: {broken}", file=sys.stderr)
            self.is_built = True

    def plain_seconds(self) -> float:
        """Measured once, and then kept."""
        kept = self.kept("plain-seconds")
        if not kept.exists():
            # A plain run may find something to build that bench-gate keeps elsewhere.
            if self.project.plain[0] == "cargo":
                self.run([*self.project.plain, "--no-run"])
            began = time.perf_counter()
            self.run(self.project.plain)
            kept.write_text(f"{time.perf_counter() - began:.2f}\n")
        return float(kept.read_text())

    def trial(self, number: int) -> Record:
        """`seconds` is the whole command's, with its check that the builds are up to date."""
        results = self.kept(f"{number}.json")
        results.unlink(missing_ok=True)
        began = time.perf_counter()
        done = self.gate(self.project.filters, "--all")
        seconds = time.perf_counter() - began
        shutil.copy(self.root / ".bench-gate/results.json", results)
        results.with_suffix(".log").write_text(done.stderr)
        report = json.loads(done.stdout)
        times = {metric["name"]: metric for metric in report["metrics"] if metric["name"].endswith("/time")}
        slowed = next((name for name in times if self.project.slowed in name), None)

        def called(verdict: str) -> list[str]:
            return [metric["name"] for metric in report["metrics"] if metric["verdict"] == verdict]

        return {
            "exit_code": done.returncode,
            "seconds": round(seconds, 2),
            "benchmarks": len(times),
            "reds": called("regressed"),
            "inconclusive": called("inconclusive"),
            "broken": report["broken"],
            "slowed": slowed,
            "estimates_pct": {name: metric["change_pct"] for name, metric in times.items()},
            "results": str(results.relative_to(self.home)),
        }
