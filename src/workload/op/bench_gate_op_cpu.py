"""The wall time and the memory of an op that runs on the CPU."""

from __future__ import annotations

import gc
import itertools
import random
import sys
import tracemalloc
from time import perf_counter
from typing import Any, Callable

from bench_gate_op_call import Op
from bench_gate_worker import Stopwatch

# After the other side's turn the caches are cold and the threads asleep. A longer call hardly notices.
BRIEF_SECONDS = 0.01
MOST_PADDINGS = 20


class WallClock:
    metric = "wall_time"
    note: str | None = None

    def __init__(self, op: Op) -> None:
        self.op, self.seconds = op, 0.0
        self.chance, self.padding = random.Random(), list[bytearray]()

    def time(self, calls: int, is_warm: bool = False) -> dict[str, object]:
        if self.seconds < BRIEF_SECONDS and not is_warm:
            self.move_temporaries()
            self.op.prepare()()
        stopwatch = Stopwatch()
        if self.op.mode == "forward":
            stopwatch.start()
            stopwatch.stop(timed(self.op.call, calls))
        else:
            for _ in range(calls):
                call = self.op.prepare()
                stopwatch.start()
                stopwatch.stop(timed(call, 1))
        self.seconds = stopwatch.seconds / calls
        return stopwatch.reply(calls)

    def move_temporaries(self) -> None:
        """Where a call's arrays land in the caches is worth 5%, and would else be the same in every batch."""
        self.padding.clear()
        sizes = (int(2 ** self.chance.uniform(9.1, 17)) for _ in range(self.chance.randrange(1, MOST_PADDINGS)))
        self.padding.extend(map(bytearray, sizes))

    def peak_bytes(self) -> int:
        """What one call allocates at most. The allocators count it exactly, as the size of a process never does."""
        gc.collect()
        call = self.op.prepare()
        tracemalloc.start()
        try:
            call()
            objects = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        del call
        torch = sys.modules.get("torch")
        return objects + (peak_of_tensors(torch, self.op.prepare()) if torch else 0)


def timed(call: Callable[[], Any], calls: int) -> float:
    began = perf_counter()
    for _ in itertools.repeat(None, calls):
        call()
    return perf_counter() - began


def peak_of_tensors(torch: Any, call: Callable[[], Any]) -> int:
    """PyTorch's CPU allocator reports only to its profiler."""
    with torch.autograd.profiler.profile(profile_memory=True, use_kineto=True) as profile:
        call()
    events = [event for event in profile.kineto_results.events() if event.name() == "[memory]"]
    events.sort(key=lambda event: event.start_ns() if hasattr(event, "start_ns") else event.start_us())
    return int(max(itertools.accumulate((event.nbytes() for event in events), initial=0)))
