"""Benchmarks of coroutine functions, of which both plugins would time only the making of the coroutine."""

from __future__ import annotations

import inspect
import sys
import time
import traceback
from collections.abc import Generator
from typing import Any, Callable

from bench_gate_worker import Visit


def is_in_async_test() -> bool:
    return any(frame.f_code.co_flags & inspect.CO_COROUTINE for frame, _ in traceback.walk_stack(sys._getframe()))


async def take_turns(visit: Visit, call: Callable[[], Any], timer: Callable[[], float]) -> Any:
    """The event loop is running already, so its start is no part of a call."""
    result = None

    async def timed(calls: int) -> float:
        nonlocal result
        began = timer()
        for _ in range(calls):
            result = await call()
        return timer() - began

    await timed(1 + visit.warm_up)
    while calls := visit.next_turn():
        await timed(visit.warm_up)
        visit.stopwatch.start()
        visit.add(await timed(calls), calls, timer is time.perf_counter)
    return result


def with_own_loop(work: Callable[[Callable[[Any], Any]], Any]) -> Any:
    """Gives `work` a function that runs a coroutine to its end."""
    # Other suites are spared these imports.
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    def run() -> Any:
        loop = asyncio.new_event_loop()
        try:
            return work(loop.run_until_complete)
        finally:
            loop.close()

    if not is_in_async_test():
        return run()
    # A thread can run only one loop.
    with ThreadPoolExecutor(1) as thread:
        return Ready(thread.submit(run).result())


class Ready:
    """A result that the test may await."""

    def __init__(self, result: Any) -> None:
        self.result = result

    def __await__(self) -> Generator[None, None, Any]:
        yield from ()
        return self.result
