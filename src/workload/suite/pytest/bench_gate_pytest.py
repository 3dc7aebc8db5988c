"""A pytest plugin that runs each benchmark when bench-gate asks, and times it in short turns.

A test runs as it always does, up to its call of the `benchmark` fixture. That call lasts until
bench-gate has had its turns, and then the rest of the test runs.
"""

from __future__ import annotations

import gc
import inspect
import json
import os
import sys
import time
from collections.abc import Generator
from functools import partial
from typing import Any, Callable

import pytest
from bench_gate_async import is_in_async_test, take_turns, with_own_loop
from bench_gate_codspeed import PEDANTIC_DEFAULTS, Timer, has_fixture
from bench_gate_collection import Collection, failure_of
from bench_gate_imports import OwnCode
from bench_gate_reach import Reach
from bench_gate_worker import FOLDER, Channel, Visit

# Taken out, so that a pytest which a test starts is no second worker.
SETTINGS = json.loads(os.environ.pop("BENCH_GATE_WORKER"))
os.environ.pop("CODSPEED_ENV", None)
ENVIRONMENT = dict(os.environ)

OWN_CODE = OwnCode(SETTINGS["root"], SETTINGS["working_tree"], os.path.join(FOLDER, "bytecode"))
IMPORTED_TOO_EARLY = OWN_CODE.imported_too_early()
OWN_CODE.install()
REACH = Reach(OWN_CODE, SETTINGS["watched"]) if SETTINGS.get("watched") else None

# What a project may set for its ordinary test runs, and what would stop, blur or outlive a measurement.
OVERRIDDEN_OPTIONS: dict[str, object] = {
    "benchmark_disable": False,
    "benchmark_skip": False,
    "benchmark_save": None,
    "benchmark_autosave": None,
    "benchmark_json": None,
    "benchmark_compare": [],
    "benchmark_compare_fail": None,
    "benchmark_histogram": [],
    "benchmark_cprofile": None,
    "benchmark_storage": "file://" + os.path.join(FOLDER, "storage"),
    "codspeed": False,
    "maxfail": 0,
    "numprocesses": 0,
    "dist": "no",
    "distload": False,
    "tx": [],
    "forked": False,
    "cov_source": [],
    "timeout": 0,
    "reruns": 0,
    "xmlpath": None,
    "usepdb": False,
    "randomly_seed": SETTINGS["seed"],
}

HAD_CODSPEED = pytest.StashKey[bool]()

# A pedantic benchmark whose remaining rounds would take more seconds than this is cut short.
LONGEST_REST = 0.02


def _override(options: object) -> None:
    for name, value in OVERRIDDEN_OPTIONS.items():
        if hasattr(options, name):
            setattr(options, name, value)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, None, None]:
    _override(early_config.known_args_namespace)
    yield


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, None, None]:
    config.stash[HAD_CODSPEED] = getattr(config.option, "codspeed", False)
    _override(config.option)
    yield


def pytest_configure(config: pytest.Config) -> None:
    if not hasattr(config.option, "benchmark_only") and not hasattr(config.option, "codspeed"):
        raise pytest.UsageError(f"neither pytest-benchmark nor pytest-codspeed is installed for {sys.executable}")
    if IMPORTED_TOO_EARLY:
        raise pytest.UsageError(
            f"pytest itself imports {IMPORTED_TOO_EARLY[0]}, and got a copy from outside this tree; "
            "put the folder that holds it in the case's `env`, as PYTHONPATH"
        )
    collection = Collection(config, SETTINGS)
    config.pluginmanager.register(collection)
    config.pluginmanager.register(Worker(Channel(SETTINGS["pipes"]), collection))


def pytest_sessionstart(session: pytest.Session) -> None:
    """CodSpeed's plugin has started as if it were off. A project's own hooks may still ask for the option."""
    if session.config.stash[HAD_CODSPEED]:
        session.config.option.codspeed = True


class TestVisit(Visit):
    was_reached = False
    # To an async test. If it ends without having awaited that, it runs again.
    offered: Any = None

    def timed(self, fixture: Any, runner: Callable[[range | None], Any], loops: range | None) -> Any:
        """Calls one of pytest-benchmark's runners, which without loops returns the result too."""
        self.stopwatch.start()
        returned = runner(loops)
        self.add(returned if loops else returned[0], len(loops) if loops else 1, fixture._timer is time.perf_counter)
        return returned

    def plain(self, fixture: Any, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        self.was_reached = True
        runner = fixture._make_runner(function, args, kwargs)
        if inspect.iscoroutine(first := runner(None)[1]):
            first.close()
            return self.awaited(fixture, partial(function, *args, **kwargs))
        if self.warm_up:
            runner(range(self.warm_up))
        last = None
        while calls := self.next_turn():
            if self.warm_up:
                runner(range(self.warm_up))
            last = self.timed(fixture, runner, range(calls) if calls > 1 else None)
        self.leave_statistics(fixture)
        return last[1] if isinstance(last, tuple) else function(*args, **kwargs)

    def awaited(self, fixture: Any, call: Callable[[], Any]) -> Any:
        """In the test's own event loop, to which its fixtures may be bound, unless it has none or did not await."""

        async def turns() -> Any:
            result = await take_turns(self, call, fixture._timer)
            self.leave_statistics(fixture)
            return result

        if self.offered or not is_in_async_test():
            if self.offered:
                self.offered.close()
            return with_own_loop(lambda run: run(turns()))
        self.offered = turns()
        return self.offered

    def leave_statistics(self, fixture: Any) -> None:
        """The test may go on to read them."""
        if not isinstance(fixture, Timer):
            fixture._make_stats(1).update(self.per_call)

    def pedantic(self, fixture: Any, original: Callable[..., Any], target: Any, options: dict[str, Any]) -> Any:
        """Runs the rounds as written, for the test may count on them, and pauses between them."""
        if inspect.iscoroutinefunction(target):
            return with_own_loop(
                lambda run: self.pedantic(fixture, original, lambda *it, **keys: run(target(*it, **keys)), options)
            )
        self.was_reached = True
        make_runner, rounds, unmeasured = fixture._make_runner, options["rounds"], options["warmup_rounds"]
        # One call may be all that the function can take, or the only cold one.
        is_repeatable = rounds * options["iterations"] + unmeasured > 1

        def make_pausing_runner(*call: Any) -> Callable[[range | None], Any]:
            def runner(loops: range | None) -> Any:
                nonlocal rounds, unmeasured
                if unmeasured:
                    unmeasured -= 1
                    return make_runner(*call)(loops)
                rounds -= 1
                if self.next_turn(is_repeatable):
                    return self.timed(fixture, make_runner(*call), loops)
                if not self.is_first and rounds * options["iterations"] * self.per_call > LONGEST_REST:
                    pytest.skip("measured")
                return make_runner(*call)(loops)

            return runner

        fixture._make_runner = make_pausing_runner
        result = original(fixture, target, **options)
        self.next_turn(is_repeatable)
        return result


class Worker:
    def __init__(self, channel: Channel, collection: Collection) -> None:
        self.channel, self.collection = channel, collection
        self.visit: TestVisit | None = None
        self.reports: list[pytest.TestReport] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.reports.append(report)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        items = list(filter(self.collection.is_benchmark, session.items))
        self.take_over(session.config, items)
        by_name = {self.collection.name(item): (item, following) for item, following in zip(items, [*items[1:], None])}
        if REACH:
            REACH.end_start()
        while (request := self.channel.receive())["ask"] != "quit":
            if request["ask"] == "list":
                if copy := OWN_CODE.only_other_copy():
                    self.channel.reply(failure=copy)
                    continue
                benchmarks = [{"name": name, "address": name} for name in by_name]
                left_out = self.collection.left_out(session.items)
                self.channel.reply(benchmarks=benchmarks, left_out=left_out, restart=_restart(items))
            elif request["ask"] == "outline":
                # What was imported before the watch began has run unseen.
                self.channel.reply(**REACH.outline() if REACH and not REACH.began_late else {})
            elif request["address"] in by_name:
                self.run(*by_name[request["address"]], TestVisit(self.channel, request))
            else:
                self.channel.reply(failure="is not collected every time; give its parameters ids that do not change")
        if hasattr(session.config, "_benchmarksession"):
            session.config._benchmarksession.benchmarks.clear()
        # Ending is quicker if the collector has nothing to look through.
        gc.freeze()
        return True

    def plain(self, fixture: Any, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        return self.visit and self.visit.plain(fixture, function, args, kwargs)

    def pedantic(self, original: Callable[..., Any], fixture: Any, target: Any, **options: Any) -> Any:
        return self.visit and self.visit.pedantic(fixture, original, target, options)

    def take_over(self, config: pytest.Config, items: list[pytest.Item]) -> None:
        """Has each plugin's fixture, and each test that has only a marker, call the visit."""
        if hasattr(config.option, "benchmark_only"):
            fixture = sys.modules["pytest_benchmark.fixture"].BenchmarkFixture
            original = fixture._raw_pedantic
            fixture._raw = lambda *args, **kwargs: self.plain(*args, **kwargs)
            fixture._raw_pedantic = lambda *args, **options: self.pedantic(original, *args, **options)
        if hasattr(config.option, "codspeed"):

            def plain(_: object, target: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
                return self.plain(Timer(), target, *args, **kwargs)

            def pedantic(_: object, target: Any, *values: Any, **options: Any) -> Any:
                options = {**PEDANTIC_DEFAULTS, **dict(zip(PEDANTIC_DEFAULTS, values)), **options}
                return self.pedantic(Timer.pedantic, Timer(), target, **options)

            fixture = sys.modules["pytest_codspeed.plugin"].BenchmarkFixture
            fixture.__call__, fixture.pedantic = plain, pedantic
        for item in (item for item in items if not has_fixture(item)):
            item.runtest = partial(self.plain, Timer(), item.runtest)  # type: ignore[method-assign]

    def run(self, item: pytest.Item, following: pytest.Item | None, visit: TestVisit) -> None:
        """Runs the test, and again while a pedantic benchmark has too few rounds for its turns."""
        self.visit = visit
        while True:
            self.reports.clear()
            visit.was_reached = False
            # The last test kept the fixtures of the one that follows it, which need not be this one.
            item.session._setupstate.teardown_exact(item)
            item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
            if failed := next((report for report in self.reports if report.failed), None):
                return self.channel.reply(**failure_of(failed, "failed"))
            if visit.has_left:
                return self.channel.reply(ran=REACH and REACH.ran())
            if not visit.was_reached or any(report.skipped for report in self.reports):
                return self.channel.reply(is_skipped=True)


def _restart(items: list[pytest.Item]) -> dict[str, object]:
    """How to start this process again, without whatever found its environment."""
    files = {str(node.path) for item in items for node in item.listchain() if isinstance(node, pytest.File)}
    arguments = getattr(sys, "orig_argv", [])[1:]
    command = [sys.executable, *arguments] if arguments else None
    return {"command": command, "env": ENVIRONMENT, "files": sorted(files)}
