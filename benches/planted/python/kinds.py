"""Ten functions, each of which gets slower in its own way when PLANTED names it."""

import hashlib
import os
import tempfile
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from subprocess import run

from planted import PLANTED

# Steps that take about 0.1 ms.
UNIT = 2800
# A call that is long beside a sleep, or the start of a thread or a process.
LONG = 20 * UNIT
PAUSE = 0.001
RECORD = bytes(4096)

stall_calls, late_calls, growth_calls = count(1), count(1), count(1)
journal: list[int] = []
log = tempfile.TemporaryFile()
pool = ThreadPoolExecutor(1)


def digest(values: Iterable[int]) -> int:
    mixed = 1
    for value in values:
        mixed = (mixed * 31 + value) & 0xFFFF
    return mixed


def work(steps: int) -> None:
    digest(range(steps))


def steady() -> None:
    work(UNIT * 14 // 10 if PLANTED == "steady" else UNIT)


def stall() -> None:
    work(UNIT)
    if PLANTED == "stall" and next(stall_calls) % 2000 == 0:
        work(900 * UNIT)


def late() -> None:
    work(UNIT)
    if PLANTED == "late" and next(late_calls) > 2500:
        work(UNIT * 7 // 10)


def sleep() -> None:
    work(LONG)
    if PLANTED == "sleep":
        time.sleep(PAUSE)


def io() -> None:
    """A record is written in small pieces instead of at once."""
    piece = 64 if PLANTED == "io" else len(RECORD)
    work(UNIT)
    for at in range(0, len(RECORD), piece):
        os.pwrite(log.fileno(), RECORD[at : at + piece], at)


def lock() -> None:
    """Another thread keeps the lock while it waits."""
    state, taken = threading.Lock(), threading.Event()

    def flush() -> None:
        with state:
            deadline = time.monotonic() + PAUSE
            taken.set()
            if PLANTED == "lock":
                time.sleep(PAUSE)
        time.sleep(max(0, deadline - time.monotonic()))

    flushed = pool.submit(flush)
    taken.wait()
    with state:
        work(LONG)
    flushed.result()


def derive(rounds: int) -> None:
    """Releases the GIL."""
    hashlib.pbkdf2_hmac("sha512", b"word", b"salt", rounds)


def parallel() -> None:
    if PLANTED == "parallel":
        derive(5600)
        derive(8000)
    else:
        share = pool.submit(derive, 5600)
        derive(8000)
        share.result()


def garbage() -> None:
    """Cycles, which only the collector frees."""
    work(UNIT)
    if PLANTED == "garbage":
        for _ in range(650):
            cycle: list[object] = []
            cycle.append(cycle)


def growth() -> None:
    """A journal that every call reads is no longer emptied."""
    calls = next(growth_calls)
    if PLANTED != "growth" and calls % 16 == 0:
        journal.clear()
    if calls % 3 == 0:
        journal.append(calls)
    digest(journal)
    work(UNIT)


def subprocess() -> None:
    work(LONG * 6 // 10)
    if PLANTED == "subprocess":
        run(["true"], check=True)


KINDS: dict[str, Callable[[], None]] = {
    kind.__name__: kind for kind in (steady, stall, late, sleep, io, lock, parallel, garbage, growth, subprocess)
}
