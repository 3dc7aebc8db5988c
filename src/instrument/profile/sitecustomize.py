"""Samples the stacks of whatever Python process loads it. interpreter.rs reads what it writes.

It needs neither a package nor the right to trace. A thread looks, since a signal could end the program.
"""

from __future__ import annotations

import atexit
import importlib.machinery
import importlib.util
import json
import os
import sys
import threading
import time
from types import FrameType

FOLDER = os.path.dirname(os.path.abspath(__file__))
INTERVAL = 0.0002
LOOKS_A_WRITE = 50

Stack = tuple[tuple[str, str, int], ...]


def stack_of(frame: FrameType | None) -> Stack:
    frames = []
    while frame is not None:
        code = frame.f_code
        frames.append((getattr(code, "co_qualname", code.co_name), code.co_filename, code.co_firstlineno))
        frame = frame.f_back
    return tuple(reversed(frames))


def thread_cpu(thread: threading.Thread) -> float:
    # Linux's clock of a thread by its id, which unlike its handle is safe to use after its end.
    return time.clock_gettime((~(thread.native_id or 0) << 3) | 6) if sys.platform == "linux" else time.monotonic()


def sample(is_over: threading.Event) -> None:
    """A stack weighs the CPU time that its thread has had since the look before."""
    own, seen = threading.current_thread(), dict[threading.Thread, float]()
    with open(os.path.join(FOLDER, "samples", str(os.getpid())), "a") as out:
        while not is_over.is_set():
            weights: dict[Stack, list[float]] = {}
            for _ in range(LOOKS_A_WRITE):
                time.sleep(INTERVAL)
                frames = sys._current_frames()
                for thread in threading.enumerate():
                    try:
                        now = thread_cpu(thread)
                    except OSError:
                        continue
                    spent, seen[thread] = now - seen.get(thread, now), now
                    if thread is not own and spent > 0 and thread.ident in frames:
                        weight = weights.setdefault(stack_of(frames[thread.ident or 0]), [0.0, 0])
                        weight[0], weight[1] = weight[0] + spent, weight[1] + 1
                del frames
            out.writelines(json.dumps([stack, *weight]) + "\n" for stack, weight in weights.items())
            out.flush()


def start() -> None:
    is_over = threading.Event()
    sampler = threading.Thread(target=sample, args=[is_over], daemon=True)
    sampler.start()
    atexit.register(sampler.join, 1)
    atexit.register(is_over.set)


def follow_allocations() -> None:
    """The library that counts them raises a signal, whose handler prints the stack and allocates nothing."""
    import ctypes
    import faulthandler
    import signal

    def variable(name: str) -> ctypes.c_int:
        return ctypes.c_int.in_dll(ctypes.CDLL(None), f"bench_gate_stack_{name}")

    faulthandler.register(signal.SIGWINCH, variable("file").value, all_threads=False)
    variable("signal").value = signal.SIGWINCH


def load_the_users_own() -> None:
    others = [place for place in sys.path if os.path.abspath(place) != FOLDER]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


load_the_users_own()
if "BENCH_GATE_ALLOCATION_STACKS" in os.environ:
    follow_allocations()
else:
    sys.setswitchinterval(INTERVAL)
    start()
    os.register_at_fork(after_in_child=start)
