"""Tells an instrument that a worker runs under where the timed calls begin and end."""

from __future__ import annotations

import gc
import os
import random
import sys

# Callgrind's client requests.
DUMP, ZERO, INSTRUMENT = 0x43540000, 0x43540001, 0x43540004


class Instrument:
    def __init__(self, requests: str | None) -> None:
        """Without the library that makes `requests` of Callgrind, it is the count of allocations."""
        import ctypes

        self.request = ctypes.CDLL(requests).bench_gate_request if requests else None
        self.is_counting = (
            ctypes.c_int() if requests else ctypes.c_int.in_dll(ctypes.CDLL(None), "bench_gate_is_counting")
        )
        self.was_collecting = False
        self.seed()

    def seed(self) -> None:
        """Random inputs would give other counts each time."""
        random.seed(0)
        if "numpy.random" in sys.modules:
            sys.modules["numpy.random"].seed(0)

    def open(self) -> None:
        # When the collector runs depends on all that went before.
        self.was_collecting = gc.isenabled()
        gc.disable()
        if self.request:
            # The benchmark's children are counted from their start.
            os.environ.pop("VALGRIND_OPTS", None)
            self.request(INSTRUMENT)
            self.request(ZERO)
        self.is_counting.value = 1

    def close(self) -> None:
        self.is_counting.value = 0
        if self.request:
            self.request(DUMP)
        if self.was_collecting:
            gc.enable()


def find() -> Instrument | None:
    requests = os.environ.get("BENCH_GATE_CALLGRIND")
    return Instrument(requests) if requests or os.environ.get("BENCH_GATE_ALLOCATIONS_OF") == "timed-calls" else None
