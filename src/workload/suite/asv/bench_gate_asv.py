"""Serves a suite of airspeed velocity's, through asv's own runner package. As in asv, each benchmark has a process."""

from __future__ import annotations

import argparse
import hashlib
import importlib
import importlib.util
import itertools
import json
import math
import os
import pickle
import pkgutil
import re
import subprocess
import sys
import tempfile
import time
import traceback
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any, Callable

from asv_runner import _aux, discovery
from asv_runner.benchmarks.mark import SkipNotImplemented
from bench_gate_imports import OwnCode, without_roots
from bench_gate_reach import Reach
from bench_gate_worker import FOLDER, Channel, Visit

SETTINGS = json.loads(os.environ.pop("BENCH_GATE_WORKER"))
CONFIG = Path(SETTINGS["config"]).absolute()
# A trace of this process must show that the suite depends on it.
CONFIG.read_bytes()
SUITE = os.path.normpath(CONFIG.parent / SETTINGS["benchmark_dir"])
os.environ.update(ASV="true", ASV_PROJECT=SETTINGS["project"], ASV_CONF_DIR=str(CONFIG.parent))
_aux.update_sys_path(SUITE)
OWN_CODE = OwnCode(SETTINGS["root"], SETTINGS["working_tree"], os.path.join(FOLDER, "bytecode"))
OWN_CODE.install()
# asv would have installed the project.
sys.path += OWN_CODE.sources
REACH = Reach(OWN_CODE, SETTINGS["watched"]) if SETTINGS.get("watched") else None
CHANNEL = Channel(SETTINGS["pipes"])
STARTED_IN = os.getcwd()
# It was started for one benchmark: by another of its kind, or for an instrument, with its requests in a file.
IS_FOR_ONE = "request" in SETTINGS or Path(SETTINGS["pipes"], "requests").is_file()
FORKS = SETTINGS["forks"] and not IS_FOR_ONE


def failure_of(verb: str, error: BaseException) -> dict[str, str]:
    summary = f"{verb}: {type(error).__name__}: {error}".splitlines()[0]
    return {"failure": summary, "details": traceback.format_exc()}


def load(module: str) -> list[dict[str, str]]:
    """Imports it and all below it, and returns those that fail."""
    try:
        inner = pkgutil.iter_modules(getattr(importlib.import_module(module), "__path__", []), f"{module}.")
    except (Exception, SystemExit) as error:
        return [{"name": module.partition(".")[2] or module, **failure_of("cannot be imported", error)}]
    return [failed for found in inner for failed in load(found.name)]


def listing() -> dict[str, object]:
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--bench", "-b", action="append")
    wanted, left_out = parser.parse_known_args()[0].bench or [""], load(os.path.basename(SUITE))
    found, passed_over = {}, Counter[str]()
    for benchmark in discovery.disc_benchmarks(SUITE, ignore_import_errors=True):
        for index, values in enumerate(itertools.product(*benchmark.params)):
            name = f"{benchmark.name}({', '.join(values)})" if values else benchmark.name
            if any(re.search(pattern, name) for pattern in wanted):
                found[re.sub(r" at 0x[0-9a-f]+", "", without_roots(name, SETTINGS))] = [benchmark.name, index]
            else:
                passed_over[benchmark.name.partition(".")[0]] += 1
    left_out += [{"name": name, "reason": f"`--bench` leaves out {count}"} for name, count in passed_over.items()]
    if copy := OWN_CODE.only_other_copy():
        return {"failure": copy}
    return {"benchmarks": [{"name": name, "address": at} for name, at in found.items()], "left_out": left_out}


def apart(work: Callable[[], object], forks: bool) -> int:
    """Does it in a copy of this process, if it `forks`, and returns that one's exit status."""
    if not forks:
        work()
        return 0
    if REACH:
        REACH.end_start()
    if (child := os.fork()) == 0:
        try:
            if REACH:
                REACH.take()
            work()
            sys.stdout.flush()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    if REACH:
        REACH.take()
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def use_cache(benchmark: Any) -> None:
    """`setup_cache` runs once for all rounds, and its folder is that of its benchmarks."""

    def fill() -> None:
        try:
            made = pickle.dumps((benchmark.do_setup_cache(), REACH and REACH.ran(), None))
        except Exception as error:
            made = pickle.dumps((None, None, f"{error!r} in setup_cache\n{traceback.format_exc()}"))
        Path("cache.pickle").write_bytes(made)

    folder = Path(FOLDER, hashlib.sha256(f"{benchmark.setup_cache_key} {bool(REACH)}".encode()).hexdigest()[:16])
    folder.mkdir(exist_ok=True)
    os.chdir(folder)
    if not os.path.exists("cache.pickle") and apart(fill, SETTINGS["forks"]):
        raise RuntimeError("its setup_cache crashed")
    cache, ran, failure = pickle.loads(Path("cache.pickle").read_bytes())
    if failure:
        raise RuntimeError(failure)
    if REACH:
        REACH.include(ran)
    if hasattr(benchmark, "set_cache"):
        benchmark.set_cache(cache)
    elif cache is not None:
        benchmark.insert_param(cache)


def lead_children_here() -> None:
    """The Python that a `timeraw_` benchmark starts has no hook, and must find the same copy of the project."""
    names = {marker.parent.name for source in OWN_CODE.sources for marker in Path(source).glob("*/__init__.py")}
    names |= {module.stem for source in OWN_CODE.sources for module in Path(source).glob("*.py")}
    specs = (importlib.util.find_spec(name) for name in sorted(names - {"__main__"}) if name.isidentifier())
    files = (Path(spec.origin) for spec in specs if spec and spec.origin)
    own = [file.parents[file.stem == "__init__"] for file in files if OWN_CODE.package_of(str(file.resolve()))]
    given = [Path(STARTED_IN, folder) for folder in os.environ.get("PYTHONPATH", "").split(os.pathsep) if folder]
    os.environ["PYTHONPATH"] = os.pathsep.join(map(str, dict.fromkeys(own + given)))
    os.environ["PYTHONPYCACHEPREFIX"] = OWN_CODE.bytecode


def time_it(benchmark: Any, visit: Visit, *params: object) -> None:
    # Setting up again is no part of a turn's account.
    benchmark.redo_setup = lambda: None
    timer, is_raw = benchmark._get_timer(*params), not hasattr(benchmark, "timer")
    is_isolated = benchmark._setups and getattr(benchmark, "_setup_isolates_timed_calls", False)
    left = per_setup = math.inf if is_raw else 1 if is_isolated else benchmark.number or math.inf
    each = max(1, benchmark.number) if is_raw else 1
    if is_raw:
        lead_children_here()

    def timed(calls: int) -> None:
        visit.stopwatch.start()
        visit.add(timer.timeit(calls * each) / each, calls, not is_raw and benchmark.timer is time.perf_counter)

    def call(wanted: int, run: Callable[[int], object]) -> None:
        nonlocal left
        while wanted:
            if not left:
                benchmark.do_teardown()
                benchmark.do_setup()
                left = per_setup
            calls = 1 if is_raw else int(min(wanted, left))
            wanted, left = wanted - calls, left - calls
            run(calls)

    is_cold = benchmark.number > 0 and benchmark.warmup_time == 0
    is_repeatable = not (is_cold and benchmark.repeat == 1 and benchmark.number == 1)
    call(is_repeatable + visit.warm_up, timer.timeit)
    while calls := visit.next_turn(is_repeatable):
        call(visit.warm_up, timer.timeit)
        call(calls, timed)


def read_it(run: Callable[..., Any], visit: Visit, *params: object) -> None:
    value = run(*params)
    if value != value:
        raise SkipNotImplemented
    visit.give(float(value))


def serve(benchmark: Any, request: dict[str, Any]) -> None:
    visit = Visit(CHANNEL, request)
    try:
        if REACH:
            REACH.end_start()
        if benchmark.setup_cache_key is not None:
            use_cache(benchmark)
        is_timed = hasattr(benchmark, "_get_timer")
        benchmark.run = partial(time_it, benchmark, visit) if is_timed else partial(read_it, benchmark.run, visit)
        is_skipped = benchmark.do_setup()
        try:
            if not is_skipped:
                benchmark.do_run()
        except SkipNotImplemented:
            pass
        finally:
            benchmark.do_teardown()
        CHANNEL.reply(**{"ran": REACH and REACH.ran()} if visit.has_left else {"is_skipped": True})
    except (Exception, SystemExit) as error:
        CHANNEL.reply(**failure_of("failed", error))
    if REACH:
        Path(SETTINGS["pipes"], f"{os.getpid()}.loaded").write_text(json.dumps(REACH.files))


def enter(request: dict[str, Any]) -> int:
    if not FORKS and not IS_FOR_ONE:
        settings = json.dumps({**SETTINGS, "request": request})
        return subprocess.call([sys.executable, *sys.argv], env={**os.environ, "BENCH_GATE_WORKER": settings})
    name, index = request["address"]
    # Its figure holds all that is loaded, and asv loads the whole suite before it forks.
    if FORKS and name.rpartition(".")[2].lower().startswith("peakmem"):
        load(os.path.basename(SUITE))
    importlib.import_module(os.path.basename(SUITE))
    benchmark = discovery.get_benchmark_from_name(SUITE, name)
    benchmark.set_param_idx(index)
    with tempfile.TemporaryDirectory(dir=FOLDER) as folder:
        os.chdir(folder)
        status = apart(partial(serve, benchmark, request), FORKS)
        os.chdir(STARTED_IN)
    return status


def main() -> None:
    while (request := CHANNEL.receive())["ask"] != "quit":
        try:
            if request["ask"] == "list":
                CHANNEL.reply(**listing())
            elif request["ask"] == "outline" and REACH:
                for loaded in Path(SETTINGS["pipes"]).glob("*.loaded"):
                    REACH.files.update(json.loads(loaded.read_text()))
                CHANNEL.reply(**{} if REACH.began_late else REACH.outline())
            elif request["ask"] == "enter" and (status := enter(request)):
                CHANNEL.reply(failure=f"was killed by signal {-status}" if status < 0 else f"exited with {status}")
        except (Exception, SystemExit) as error:
            CHANNEL.reply(**failure_of("failed", error))


if "request" in SETTINGS:
    enter(SETTINGS["request"])
else:
    main()
