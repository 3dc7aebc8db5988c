"""What criterion's baselines, benchstat's method and `asv continuous` say of an edit, in about the same seconds."""

import json
import re
import shlex
import shutil
import subprocess
import tempfile
import time
from functools import cache
from math import comb
from pathlib import Path
from statistics import median

from projects import ASV
from registries import output
from repository import COMMIT, Record, Repository

NAMES = {"criterion": "criterion's baselines", "go": "benchstat's method", "asv": "asv continuous"}
# What benchstat's manual asks for, and its level.
GO_COUNT = 10
ALPHA = 0.05
# Go runs a benchmark several times to find its count, and overshoots. This is its usual cost over -benchtime.
GO_OVERHEAD = 1.4
ASV_ROUNDS = 2
BORROW = "import site, sys; open(site.getsitepackages()[0] + '/borrowed.pth', 'w').write(sys.argv[1])"


def build(repository: Repository) -> None:
    """Keeps the suite's program as built from the base and from each edit. For asv that is a commit's name."""
    for change in [None, "slower", "comment"]:
        program = repository.kept(f"program-{change or 'base'}")
        if program.exists():
            continue
        repository.edit(change)
        if repository.project.harness == "asv":
            program.write_text(repository.run([*COMMIT[:-3], "stash", "create"]).strip() or "main")
        elif repository.project.harness == "go":
            repository.run(["go", "test", "-c", "-o", str(program)])
        else:
            messages = repository.run([*repository.project.plain, "--no-run", "--message-format=json"]).splitlines()
            shutil.copy([path for line in messages if (path := json.loads(line).get("executable"))][-1], program)
    if repository.project.harness == "asv" and not repository.kept("asv-seconds").exists():
        # asv keeps the wheels that it builds, so the last of these only measures.
        for change in ["slower", "comment", "comment"]:
            began = time.perf_counter()
            continuous(repository, [repository.kept(f"program-{side}") for side in ("base", change)], ASV_ROUNDS)
        repository.kept("asv-seconds").write_text(str(time.perf_counter() - began))


def trial(repository: Repository, change: str, seconds: float, benchmarks: int) -> Record:
    method = benchstat if repository.project.harness == "go" else criterion
    programs = [repository.kept(f"program-{side}") for side in ("base", change)]
    began = time.perf_counter()
    if repository.project.harness == "asv":
        rounds = round(ASV_ROUNDS * seconds / float(repository.kept("asv-seconds").read_text()))
        reds = continuous(repository, programs, max(rounds, ASV_ROUNDS))
    else:
        reds = method(repository, programs, seconds / benchmarks / 2)
    return {"reds": reds, "seconds": round(time.perf_counter() - began, 2)}


def continuous(repository: Repository, commits: list[Path], rounds: int) -> list[str]:
    """With our floor for its factor, since its own of 1.1 would never see 5%."""
    *_, own_config, chosen = repository.project.plain
    config = repository.kept("asv.conf.json")
    settings = {
        "version": 1,
        "project": repository.project.name,
        "repo": str(repository.root),
        "branches": ["main"],
        "benchmark_dir": str(repository.root / Path(own_config.split("=")[1]).with_name("benchmarks")),
        "environment_type": "virtualenv",
        "build_cache_size": 3,
        "build_command": ["python -m pip wheel --no-deps -w {build_cache_dir} {build_dir}"],
        # What the project depends on comes from the environment that bench-gate uses.
        "install_command": [
            "in-dir={env_dir} python -m pip install --no-deps --force-reinstall {wheel_file}",
            shlex.join(["python", "-c", BORROW, str(next(repository.root.glob(".venv/lib/*/site-packages")))]),
        ],
    }
    config.write_text(json.dumps(settings))
    command = [*ASV, "continuous", f"--config={config}", chosen, "--factor=1.02", f"--attribute=rounds={rounds}"]
    command += ["--no-only-changed", *(commit.read_text() for commit in commits)]
    done = subprocess.run(command, cwd=repository.root, capture_output=True, text=True)
    rows = re.findall(r"^\| (.) .*\d *\| (\S.*?) *\|$", done.stdout, re.MULTILINE)
    if not rows:
        raise ValueError(f"asv compared nothing:\n{done.stdout}{done.stderr}")
    return [name for change, name in rows if change == "+"]


def criterion(repository: Repository, programs: list[Path], seconds_each: float) -> list[str]:
    """Warm-up and measurement keep their usual shares, and criterion's analysis comes on top."""
    times = [f"--warm-up-time={seconds_each * 3 / 8}", f"--measurement-time={seconds_each * 5 / 8}"]
    with tempfile.TemporaryDirectory() as home:
        for program, baseline in zip(programs, ["--save-baseline", "--baseline"], strict=True):
            command = [str(program), "--bench", "--noplot", "--color=never", *times, baseline, "base"]
            printed = output(command, repository.root, repository.environment() | {"CRITERION_HOME": home})
    reports = re.findall(r"^(\S.*?)\s+time: .*\n((?: +.*\n)*)", printed, re.MULTILINE)
    if not reports or not all("change:" in lines for _, lines in reports):
        raise ValueError(f"criterion compared nothing:\n{printed}")
    return [name for name, lines in reports if "Performance has regressed" in lines]


def benchstat(repository: Repository, programs: list[Path], seconds_each: float) -> list[str]:
    """Red where the median is worse and the Mann-Whitney U test tells the sides apart."""
    benchtime = f"-test.benchtime={seconds_each / GO_COUNT / GO_OVERHEAD:.6f}s"
    samples: dict[str, tuple[list[float], list[float]]] = {}
    for _ in range(GO_COUNT):
        for side, program in enumerate(programs):
            printed = repository.run([str(program), "-test.run=^$", "-test.bench=.", benchtime])
            for name, value in re.findall(r"^(Benchmark\S+)\s+\d+\s+([\d.]+) ns/op", printed, re.MULTILINE):
                samples.setdefault(name, ([], []))[side].append(float(value))
    if not samples:
        raise ValueError(f"Go measured nothing:\n{printed}")
    return [name for name, (old, new) in samples.items() if median(new) > median(old) and p_value(old, new) < ALPHA]


def p_value(first: list[float], second: list[float]) -> float:
    """Two-sided, and exact where no values tie."""
    wins = sum((a > b) + (a == b) / 2 for a in first for b in second)
    fewer = int(min(wins, len(first) * len(second) - wins))
    as_extreme = sum(orders(len(first), len(second), count) for count in range(fewer + 1))
    return min(1.0, 2 * as_extreme / comb(len(first) + len(second), len(first)))


@cache
def orders(first: int, second: int, wins: int) -> int:
    """In how many orders of two samples the first wins that many comparisons."""
    if wins < 0 or first == 0 or second == 0:
        return int(wins == 0)
    return orders(first - 1, second, wins - second) + orders(first, second - 1, wins)
