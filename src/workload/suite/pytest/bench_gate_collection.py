"""Which of the tests that pytest collects are benchmarks, and which benchmarks it passes over."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest
from bench_gate_codspeed import has_fixture, has_marker
from bench_gate_imports import without_roots

DEFINES_A_BENCHMARK = re.compile(
    r"def (test|bench)\w*\((?:[^()]|\([^()]*\))*\b(codspeed_)?benchmark\b|mark\.benchmark\b"
)

IGNORED = "pytest is set to ignore it"
PASSED_OVER = "the command or `python_files` passes it over"


def failure_of(report: pytest.TestReport | pytest.CollectReport, verb: str) -> dict[str, str]:
    errors = [line[1:].strip() for line in report.longreprtext.splitlines() if line.startswith("E ")]
    return {"failure": ": ".join([verb, *errors[:1]]), "details": report.longreprtext}


def _text(path: Path) -> str:
    files = path.rglob("*.py") if path.is_dir() else [path] if path.is_file() else []
    return "".join(file.read_text(errors="replace") for file in files)


def _is_foreign(path: Path) -> bool:
    is_made = path.name in ("__pycache__", "build", "dist", "node_modules") or (path / "pyvenv.cfg").exists()
    return is_made or path.name.startswith(".") or (path.is_file() and path.suffix != ".py")


def _has_bare_marker(item: pytest.Item) -> bool:
    return any(not marker.kwargs for marker in item.iter_markers("benchmark"))


class Collection:
    def __init__(self, config: pytest.Config, settings: dict[str, Any]) -> None:
        self.config = config
        # To pytest-benchmark, a marker only sets options.
        self.markers_count = hasattr(config.option, "codspeed")
        self.files = {Path(file) for file in settings.get("files", ())}
        self.folders = {folder for file in self.files for folder in file.parents}
        self.settings = settings
        self.numbered = set(settings.get("numbered", ()))
        self.seen: set[Path] = set()
        self.reports: list[pytest.CollectReport] = []
        self.collected: list[pytest.Item] = []
        self.ignored: set[Path] = set()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_ignore_collect(self, collection_path: Path) -> Generator[None, Any, None]:
        outcome = yield
        is_needed = collection_path in self.files or collection_path in self.folders
        # Once the files with benchmarks are known, the others are not worth importing.
        if self.files and not is_needed and collection_path.name != "__init__.py":
            outcome.force_result(True)
        elif outcome.get_result():
            self.ignored.add(collection_path)

    def pytest_collect_file(self, file_path: Path) -> None:
        self.seen.add(file_path)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self.reports.append(report)

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self.collected.append(item)

    def is_benchmark(self, item: pytest.Item) -> bool:
        return has_fixture(item) or (self.markers_count and has_marker(item))

    def name(self, item: pytest.Item) -> str:
        """Its id, with the paths among its parameters starting at the repository's root, or its place if ids vary."""
        test, bracket, parameters = item.nodeid.partition("[")
        if test in self.numbered and hasattr(item, "callspec"):
            return f"{test}[{'-'.join(map(str, item.callspec.indices.values()))}]"
        return test + bracket + without_roots(parameters, self.settings)

    def left_out(self, items: list[pytest.Item]) -> list[dict[str, str]]:
        root, parts = self.config.rootpath, []
        for report in self.reports:
            is_relevant = not report.passed and "benchmark" in _text(root / report.fspath).lower()
            if report.failed:
                failure = failure_of(report, "cannot be collected")
                parts.append(
                    {"name": report.nodeid or ".", **(failure if is_relevant else {"reason": failure["failure"]})}
                )
            elif is_relevant:
                parts.append({"name": report.nodeid})
        marked = [item for item in items if not self.is_benchmark(item) and _has_bare_marker(item)]
        for tests, reason in [
            (
                filter(self.is_benchmark, set(self.collected) - set(items)),
                "pytest's settings deselect {} of its benchmarks",
            ),
            (marked, "{} of its tests have only the marker, and so need pytest-codspeed"),
        ]:
            counts = Counter(item.nodeid.split("::")[0] for item in tests)
            parts += [{"name": file, "reason": reason.format(count)} for file, count in sorted(counts.items())]
        collected = {root / report.fspath for report in self.reports}
        ignored = {path for path in self.ignored if not _is_foreign(path)}
        for path in sorted({file for file in self.seen if file.suffix == ".py"} - collected | ignored):
            if root in path.parents and DEFINES_A_BENCHMARK.search(_text(path)):
                why = IGNORED if path in ignored else PASSED_OVER
                parts.append({"name": str(path.relative_to(root)), "reason": why})
        return parts
