"""The trials as Markdown tables."""

from collections.abc import Callable, Iterable
from statistics import median

import rivals
from projects import PROJECTS, Project
from repository import Record

SECONDS_A_BENCHMARK = 4


def share(trials: list[Record], holds: Callable[[Record], object]) -> str:
    return f"{sum(bool(holds(trial)) for trial in trials)}/{len(trials)}"


def middle(values: Iterable[float | None], unit: str) -> str:
    known = [value for value in values if value is not None]
    return f"{median(known):.1f}{unit}" if known else ""


def by_change(trials: list[Record]) -> tuple[list[Record], list[Record]]:
    slower = [trial for trial in trials if trial["change"] == "slower"]
    return [trial for trial in trials if trial["change"] != "slower"], slower


def is_in_time(trial: Record) -> bool:
    return bool(trial["seconds"] <= max(2 * trial["plain_seconds"], SECONDS_A_BENCHMARK * trial["benchmarks"]))


def outcomes(trials: list[Record]) -> list[str]:
    harmless, slower = by_change(trials)
    return [
        middle((trial["seconds"] for trial in trials), " s"),
        share(trials, is_in_time),
        share(harmless, lambda trial: trial["exit_code"] == 1),
        share(harmless, lambda trial: trial["exit_code"] == 3),
        share(slower, lambda trial: trial["exit_code"] == 1),
        share(slower, lambda trial: trial["slowed"] in trial["reds"]),
        middle((trial["estimates_pct"].get(trial["slowed"]) for trial in slower), "%"),
    ]


def suite_row(project: Project, trials: list[Record]) -> list[str]:
    benchmarks = f"{max(trial['benchmarks'] for trial in trials)}{', filtered' if project.filters else ''}"
    plain = middle((trial["plain_seconds"] for trial in trials), " s")
    return [f"{project.name} {project.version} ({project.harness})", benchmarks, plain, *outcomes(trials)]


def rival_row(project: Project, method: str, trials: list[Record]) -> list[str]:
    harmless, slower = by_change(trials)
    return [
        project.name,
        method,
        middle((trial["seconds"] for trial in trials), " s"),
        share(harmless, lambda trial: trial["reds"]),
        share(slower, lambda trial: any(project.slowed in name for name in trial["reds"])),
    ]


def table(header: list[str], rows: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [header, ["---"] * len(header), *rows])


def markdown(trials: list[Record]) -> str:
    suites, compared = [], []
    for project in PROJECTS:
        if own := [trial for trial in trials if trial["suite"] == project.name]:
            suites.append(suite_row(project, own))
        if both := [trial for trial in own if "rival" in trial]:
            compared.append(rival_row(project, "bench-gate", both))
            compared.append(
                rival_row(project, rivals.NAMES[project.harness], [trial | trial["rival"] for trial in both])
            )
    for condition in ["quiet", "bursty"]:
        chosen = [trial for trial in trials if trial["condition"] == condition]
        suites.append([f"All, {condition}", "", "", *outcomes(chosen)])
    suites.append(["**All**", "", "", *outcomes(trials)])
    header = ["Suite", "Benchmarks", "One plain run", "Median verdict", "In time", "Harmless: red", "Harmless: exit 3"]
    header += ["Slower: red", "Slower: its benchmark red", "Median estimate"]
    rival_header = ["Suite", "Judged by", "Median time", "Comment: red", "Slower: its benchmark red"]
    return table(header, suites) + (f"\n{table(rival_header, compared)}" if compared else "")
