#!/usr/bin/env python3
"""The figures of docs/performance.md, each a ratio of two things measured in turns in one run.

    cargo build --release && benches/speed.py [PART...]

The parts are overhead, age, width, fleet, size and backlog; all by default. Needs git, cc, hyperfine,
GNU time and about 2 GB of scratch space.
"""

import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from statistics import median

ROOT = Path(__file__).resolve().parent.parent
GATE = str(ROOT / "target/release/bench-gate")
TODAY = date(2026, 1, 1)
# More nightlies than a verdict looks back on.
FULL_WINDOW = 100
STORES = {"folder": "history", "branch": "git:bench-history"}
Words = list[str]


@dataclass
class Cost:
    seconds: float
    kib: float

    def __str__(self) -> str:
        return f"{1000 * self.seconds:.0f} ms, {self.kib / 1024:.0f} MiB"


class Repository:
    """A repository with invented nightlies of 1% noise."""

    def __init__(self, root: Path, metrics: int) -> None:
        self.root = root
        self.random = random.Random(1)
        self.levels = {
            f"kernel-{n // 10}/tokens={2 ** (n % 10)}/gpu_time": self.random.expovariate(1e3) for n in range(metrics)
        }
        root.mkdir()
        self.git("init", "-q")
        self.git(
            "-c", "user.name=bench", "-c", "user.email=bench@invalid", "commit", "-q", "--allow-empty", "-m", "Start"
        )
        self.commit = self.git("rev-parse", "HEAD")

    def git(self, *words: str) -> str:
        return subprocess.run(["git", *words], cwd=self.root, check=True, capture_output=True, text=True).stdout.strip()

    def write(self, path: str, days_ago: int, device: str = "box") -> str:
        metrics = [
            {"name": name, "value": level * self.random.uniform(0.99, 1.01), "unit": "s", "better": "lower"}
            for name, level in self.levels.items()
        ]
        when = f"{TODAY - timedelta(days_ago)}T03:00:00Z"
        (self.root / path).parent.mkdir(exist_ok=True)
        results = {"schema": 1, "device": device, "commit": self.commit, "time": when, "metrics": metrics}
        (self.root / path).write_text(json.dumps(results))
        return path

    def record(self, days: Iterable[int], stores: Iterable[str], device: str = "box") -> None:
        for days_ago in days:
            self.write(f"nights/{days_ago}.json", days_ago, device)
        for store in stores:
            self.cost(["record", "nights", "--history", store])
        shutil.rmtree(self.root / "nights")

    def cost(self, words: Words) -> Cost:
        start = time.perf_counter()
        ran = subprocess.run(
            ["time", "-f", "%M", GATE, *words],
            cwd=self.root,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        if ran.returncode != 0:
            sys.exit(f"{words} exited {ran.returncode}: {ran.stderr}")
        return Cost(time.perf_counter() - start, float(ran.stderr.split()[-1]))


def compare(label: str, pair: list[Repository], words: Callable[[Repository], Words], rounds: int) -> None:
    costs = [[repository.cost(words(repository)) for repository in pair] for _ in range(rounds)]
    small, large = (
        Cost(median(c.seconds for c in side), median(c.kib for c in side)) for side in zip(*costs, strict=True)
    )
    time_ratio = median(b.seconds / a.seconds for a, b in costs)
    print(f"{label}: {small} -> {large}: time {time_ratio:.2f}x, memory {large.kib / small.kib:.2f}x", flush=True)


def compare_commands(pair: list[Repository], stores: dict[str, str], rounds: int) -> None:
    for repository in pair:
        repository.write("now.json", 0)
    for kind, store in stores.items():
        compare_in_store(pair, kind, ["--history", store], rounds)


def compare_in_store(pair: list[Repository], kind: str, where: Words, rounds: int) -> None:
    compare(f"report, {kind}", pair, lambda _: ["report", "now.json", "--markdown", "out.md", *where], rounds)
    compare(f"expectations, {kind}", pair, lambda _: ["expectations", *where], rounds)
    compare(f"record, {kind}", pair, lambda repository: ["record", repository.write("new.json", -1), *where], rounds)


def kib_under(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 1024


def overhead(_: Path) -> None:
    subprocess.run([sys.executable, str(ROOT / "benches/paired/overhead.py"), GATE], check=True)


def age(scratch: Path) -> None:
    """500 metrics, with one year of history and with ten."""
    pair = [Repository(scratch / str(days), 500) for days in (365, 3650)]
    for repository in pair:
        repository.record(range(1, int(repository.root.name) + 1), STORES.values())
        repository.git("gc", "-q")
        repository.git("config", "uploadpack.allowFilter", "true")
        clone = scratch / f"{repository.root.name}-clone"
        repository.git("clone", "-q", "--depth=1", repository.root.as_uri(), str(clone))
        subprocess.run([GATE, "expectations"], cwd=clone, check=True, stdout=subprocess.DEVNULL)
        fetched, whole = kib_under(clone / ".git/bench-gate"), kib_under(repository.root / ".git/objects")
        print(f"a depth-1 clone fetches {fetched:.0f} KiB of {whole:.0f} KiB for {repository.root.name} runs")
    compare_commands(pair, STORES, rounds=15)


def width(scratch: Path) -> None:
    """5,000 metrics, and 50,000."""
    pair = [Repository(scratch / str(metrics), metrics) for metrics in (5_000, 50_000)]
    for repository in pair:
        repository.record(range(1, FULL_WINDOW + 1), ["history"])
    compare_commands(pair, {"folder": "history"}, rounds=3)


def fleet(scratch: Path) -> None:
    """One device of 500 metrics, and 100."""
    pair = [Repository(scratch / str(devices), 500) for devices in (1, 100)]
    for repository in pair:
        for device in map(str, range(int(repository.root.name))):
            repository.record(range(1, FULL_WINDOW + 1), ["history"], device)
            repository.write(f"now/{device}.json", 0, device)
    compare("report, fleet", pair, lambda _: ["report", "now", "--markdown", "out.md", "--history", "history"], 3)


def size(scratch: Path) -> None:
    """A year of nightlies of 500 metrics, a commit each."""
    repository = Repository(scratch / "year", 500)
    for days_ago in range(365, 0, -1):
        repository.record([days_ago], [STORES["branch"]])
    repository.git("gc", "-q")
    print(f"a year packs into {kib_under(repository.root / '.git/objects') / 1024:.1f} MiB")


def backlog(scratch: Path) -> None:
    """100 nightlies of 5,000 metrics, and 1,000: recorded at once, then replayed."""
    pair = [Repository(scratch / str(runs), 5_000) for runs in (100, 1_000)]
    for repository in pair:
        for days_ago in range(1, int(repository.root.name) + 1):
            repository.write(f"nights/{days_ago}.json", days_ago)
    compare("record", pair, lambda _: ["record", "nights", "--history", "history"], 1)
    compare("backtest", pair, lambda _: ["backtest", "--history", "history"], 1)


def main(names: list[str]) -> None:
    parts = {part.__name__: part for part in (overhead, age, width, fleet, size, backlog)}
    if not set(names) <= set(parts):
        sys.exit(__doc__)
    for name in names or parts:
        print(f"== {name}", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))


if __name__ == "__main__":
    main(sys.argv[1:])
