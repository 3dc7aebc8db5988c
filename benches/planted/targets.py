"""What the slowdowns are planted in: each target's sources, its case, and its own plain run."""

import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

KINDS = ["steady", "stall", "late", "sleep", "io", "lock", "parallel", "garbage", "growth", "subprocess"]
SECONDS = {"ns": 1e-9, "µs": 1e-6, "ms": 1e-3, "s": 1.0}
CLIENT = "curl --silent --fail --noproxy 127.0.0.1 http://127.0.0.1:{port}/{kind}"
CRITERION = "cargo bench --features criterion --bench with_criterion"
DIVAN = "cargo bench --features divan --bench with_divan"
LIBTEST = "cargo bench --bench with_libtest"
COMPILE = "c++ -std=c++17 -O2 -pthread command.cpp kinds.cpp -o command"
MATRIX = f"matrix.kind = {json.dumps(KINDS)}"


@dataclass(frozen=True)
class Checkout:
    root: Path
    environment: dict[str, str]

    def run(self, line: str) -> str:
        ran = subprocess.run(line.split(), cwd=self.root, env=self.environment, capture_output=True, text=True)
        if ran.returncode:
            sys.exit(f"`{line}` failed in {self.root}:\n{ran.stdout}{ran.stderr}")
        return ran.stdout

    def find(self, line: str, pattern: str) -> tuple[str, ...]:
        printed = self.run(line)
        if not (found := re.search(pattern, printed)):
            sys.exit(f"`{line}` printed no time in {self.root}:\n{printed}")
        return found.groups()

    def mean_of_runs(self, line: str) -> float:
        runs, began = 0, time.perf_counter()
        while (seconds := time.perf_counter() - began) < 1 or runs < 10:
            self.run(line)
            runs += 1
        return seconds / runs


def criterion(side: Checkout, kind: str) -> float:
    side.run(f"{CRITERION} -- --exact {kind}")
    estimates = json.loads((side.root / f"target/criterion/{kind}/new/estimates.json").read_text())
    # It prints the slope, and the mean only for slow benchmarks, which have none.
    return float((estimates["slope"] or estimates["mean"])["point_estimate"]) * SECONDS["ns"]


def divan(side: Checkout, kind: str) -> float:
    mean, unit = side.find(f"{DIVAN} -- ::{kind}$", rf"─ {kind} (?:[^│]*│){{3}} ([\d.]+) (\S+)")
    return float(mean) * SECONDS[unit]


def libtest(side: Checkout, kind: str) -> float:
    (median,) = side.find(f"{LIBTEST} -- --exact {kind}", r"([\d,.]+) ns/iter")
    return float(median.replace(",", "")) * SECONDS["ns"]


def go(side: Checkout, kind: str) -> float:
    (mean,) = side.find(f"go test -bench ^Benchmark{kind.title()}$ .", r"([\d.]+) ns/op")
    return float(mean) * SECONDS["ns"]


def gbench(side: Checkout, kind: str) -> float:
    (mean,) = side.find(f"build/with_gbench --benchmark_filter=/{kind}$", rf"/{kind} +([\d.]+) ns")
    return float(mean) * SECONDS["ns"]


def pytest(side: Checkout, kind: str) -> float:
    side.run(f"python3 -m pytest test_kinds.py::test_kind[{kind}] --benchmark-json plain.json")
    return float(json.loads((side.root / "plain.json").read_text())["benchmarks"][0]["stats"]["mean"])


def vitest(side: Checkout, kind: str) -> float:
    side.run(f"node_modules/.bin/vitest bench --run -t ^{kind}$ --outputJson plain.json")
    rows = json.loads((side.root / "plain.json").read_text())["files"][0]["groups"][0]["benchmarks"]
    return float(next(row["mean"] for row in rows if row["name"] == kind)) * SECONDS["ms"]


def op(side: Checkout, kind: str) -> float:
    return float(side.run(f"python3 op.py {kind}"))


def service(side: Checkout, kind: str) -> float:
    words, pipe = ["python3", "server.py", "0"], subprocess.PIPE
    with subprocess.Popen(words, cwd=side.root, env=side.environment, stdout=pipe, stderr=subprocess.DEVNULL) as server:
        try:
            assert server.stdout
            return side.mean_of_runs(CLIENT.format(port=int(server.stdout.readline()), kind=kind))
        finally:
            server.kill()


def command(side: Checkout, kind: str) -> float:
    return side.mean_of_runs(f"./command {kind}")


@dataclass(frozen=True)
class Target:
    name: str
    # The folder of sources, and in it the file whose constant names the planted kind.
    sources: str
    switch: str
    case: str
    # The glob for one kind's benchmark, after the case's name.
    benchmark: str
    # The seconds that a plain run reports for one kind.
    plain: Callable[[Checkout, str], float]
    plain_runs: int = 3
    setup: list[str] = field(default_factory=list)
    build: str = ""
    variables: dict[str, str] = field(default_factory=dict)

    def environment(self, folder: Path) -> dict[str, str]:
        own = {
            "PATH": f"{folder / self.name / 'venv/bin'}{os.pathsep}{os.environ['PATH']}",
            "XDG_CACHE_HOME": str(folder / "cache"),
            "CARGO_TARGET_DIR": "target",
            "BENCH_GATE_CLOCKS": "off",
        }
        return os.environ | own | self.variables


def suite(harness: str, line: str) -> str:
    return f'suite = "{harness}"\ncommand = "{line}"'


RUST, CPP, PYTHON = ("rust", "src/planted.rs"), ("cpp", "planted.h"), ("python", "planted.py")
VENV = "python3 -m venv ../venv"
TARGETS = [
    Target(
        "criterion",
        *RUST,
        suite("criterion", CRITERION),
        "*{kind}",
        criterion,
        plain_runs=1,
        build=f"{CRITERION} --no-run",
    ),
    Target("divan", *RUST, suite("divan", DIVAN), "*{kind}", divan, build=f"{DIVAN} --no-run"),
    Target(
        "libtest",
        *RUST,
        suite("libtest", LIBTEST),
        "*{kind}",
        libtest,
        build=f"{LIBTEST} --no-run",
        variables={"RUSTC_BOOTSTRAP": "1"},
    ),
    Target("go", "go", "planted.go", suite("go", "go test -bench . ."), "*{Kind}", go),
    Target(
        "gbench",
        *CPP,
        suite("gbench", "cmake -B .bench-gate/gbench -DCMAKE_BUILD_TYPE=Release"),
        "*{kind}",
        gbench,
        setup=["cmake -B build -DCMAKE_BUILD_TYPE=Release"],
        build="cmake --build build",
    ),
    Target(
        "pytest",
        *PYTHON,
        suite("pytest-benchmark", "python3 -m pytest test_kinds.py"),
        "*[{kind}]",
        pytest,
        setup=[VENV, "../venv/bin/pip install pytest==9.2.0 pytest-benchmark==5.3.1"],
    ),
    Target(
        "vitest",
        "javascript",
        "planted.mjs",
        suite("vitest", "node_modules/.bin/vitest bench") + '\nlink = ["node_modules"]',
        "*{kind}",
        vitest,
        setup=["npm install --no-audit --no-fund --ignore-scripts"],
    ),
    Target("op", *PYTHON, f'python.op = "op.py:make"\n{MATRIX}', "kind={kind}", op, setup=[VENV]),
    Target(
        "service",
        *PYTHON,
        f'command = "{CLIENT}"\nservice = {{ start = "python3 server.py {{port}}", ready = "{{port}}" }}\n{MATRIX}',
        "kind={kind}",
        service,
        setup=[VENV],
    ),
    Target(
        "command",
        *CPP,
        f'build = "{COMPILE}"\ncommand = "./command {{kind}}"\n{MATRIX}',
        "kind={kind}",
        command,
        build=COMPILE,
    ),
]
