"""The worker that sets Python ops up and times them. worker/protocol.rs lists the requests that it answers."""

from __future__ import annotations

import atexit
import faulthandler
import gc
import json
import os
import sys
import time
from typing import Any

from bench_gate_imports import OwnCode
from bench_gate_op_call import LOADED, Op, Refusal, Spec, describe, load, users_traceback
from bench_gate_op_check import Results, check
from bench_gate_op_compile import compile_all
from bench_gate_op_cpu import WallClock
from bench_gate_op_cuda import Gpu, GpuClock, device_of
from bench_gate_worker import FOLDER, Channel

# Taken out, so that a process which the op starts is no second worker.
SETTINGS = json.loads(os.environ.pop("BENCH_GATE_WORKER"))
ROOT: str = SETTINGS["root"]

WARM_UP_SECONDS = 0.025
OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "not enough memory")


class Worker:
    def __init__(self) -> None:
        self.clock: WallClock | GpuClock | None = None
        self.gpus: dict[int, Gpu] = {}

    def answer(self, request: dict[str, Any]) -> dict[str, object]:
        ask = request["ask"]
        if not LOADED:
            load(ROOT, SETTINGS["file"])
            # A full collection would otherwise walk all of PyTorch, in the middle of a batch.
            gc.freeze()
        if ask == "enter":
            return self.enter(request["address"], request["is_first"])
        if ask == "time" and self.clock:
            if isinstance(self.clock, GpuClock):
                return {"seconds": self.clock.time(request["calls"])}
            return self.clock.time(request["calls"], is_warm=not request["warm_up"])
        if ask == "trace":
            if not isinstance(self.clock, GpuClock):
                raise Refusal("has `gpu_trace`, but returns and allocates no CUDA tensor")
            self.clock.trace(request["calls"], request["window"])
            return {}
        self.leave()
        return {}

    def enter(self, point: dict[str, Any], checks: bool) -> dict[str, object]:
        spec: Spec = point["op"]
        expected, note = None, None
        if point["reference"] and checks:
            expected, note = self.reference_results({**spec, **point["reference"]})
        allocations = cuda_allocations()
        op = Op(ROOT, spec)
        first = op.run_once()
        device = device_of(first.outputs, has_allocated=cuda_allocations() > allocations)
        if expected:
            variant = point["reference"]["axes"]["variant"]
            note = check(Results.of(first), expected, variant, point["tolerance"], SETTINGS["default_rtol"])
        del first, expected
        gpu = None if device is None else self.gpus.get(device) or self.gpus.setdefault(device, Gpu(device))
        # JAX may queue its work from another thread, after the event that should follow it.
        has_events = not op.is_jax or spec["gpu_trace"]
        self.clock = GpuClock(gpu, op, spec) if gpu and has_events else WallClock(op)
        entered = {"pid": os.getpid(), "gpu": gpu.uuid if gpu else None, "metric": self.clock.metric}
        return {**entered, **self.warm_up(self.clock, point["warmup"]), "note": note or self.clock.note}

    def reference_results(self, spec: Spec) -> tuple[Results | None, str | None]:
        try:
            return Results.of(Op(ROOT, spec).run_once()), None
        except Exception as error:
            if not is_out_of_memory(error):
                raise Refusal(f"cannot be checked, since its reference variant failed: {describe(error)}") from error
        self.leave()
        return None, "its results were not checked, since the reference variant runs out of memory"

    @staticmethod
    def warm_up(clock: WallClock | GpuClock, calls: int | None) -> dict[str, object]:
        """Compiling and autotuning are over by now, so the last batch tells what a call costs."""
        peak_bytes = clock.peak_bytes()
        if calls:
            clock.time(calls)
        began, helpers_before, batch = time.perf_counter(), helpers_cpu(), 1
        while True:
            batch_began = time.perf_counter()
            clock.time(batch, is_warm=True)
            now = time.perf_counter()
            if now - began >= WARM_UP_SECONDS:
                break
            batch *= 2
        return {
            "cost": (now - batch_began) / batch,
            "is_threaded": helpers_cpu() - helpers_before > 0.02 * (now - began),
            "peak_bytes": peak_bytes,
        }

    def leave(self) -> None:
        self.clock = None
        gc.collect()
        torch = sys.modules.get("torch")
        if torch and torch.cuda.is_initialized():
            # The other side's worker needs the room.
            torch.cuda.empty_cache()

    def failure(self, error: BaseException) -> dict[str, object]:
        lacks_memory = is_out_of_memory(error)
        cause = error.__cause__ if isinstance(error, Refusal) else error
        return {
            "failure": str(error) if isinstance(error, Refusal) else f"raised {describe(error)}",
            "details": users_traceback(cause) if cause else "",
            "kind": "out-of-memory" if lacks_memory else "other" if isinstance(error, Refusal) else "raised",
            "must_restart": not lacks_memory and cause is not None and "cuda" in describe(cause).lower(),
        }


def helpers_cpu() -> float:
    """Of other threads, and of children."""
    times = os.times()
    return time.process_time() - time.thread_time() + times.children_user + times.children_system


def cuda_allocations() -> int:
    torch = sys.modules.get("torch")
    if not torch or not torch.cuda.is_initialized():
        return 0
    return int(torch.cuda.memory_stats().get("allocation.all.allocated", 0))


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return True
    return isinstance(error, RuntimeError) and any(words in str(error).lower() for words in OUT_OF_MEMORY)


def serve(channel: Channel) -> None:
    worker = Worker()
    while (request := channel.receive())["ask"] != "quit":
        try:
            answer = worker.answer(request)
        except (Exception, SystemExit) as error:
            answer = worker.failure(error)
        if "failure" in answer and not answer["must_restart"]:
            worker.leave()
        channel.reply(**answer)


def main() -> None:
    faulthandler.enable()
    # JAX would take three quarters of the GPU, and leave the other side's worker no room.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    OwnCode(ROOT, SETTINGS["working_tree"], os.path.join(FOLDER, "bytecode")).install()
    if "once" in SETTINGS:
        Op(ROOT, SETTINGS["once"]).run_once()
        return
    if "compile" in SETTINGS:
        compile_all(ROOT, SETTINGS["compile"])
    else:
        serve(Channel(SETTINGS["pipes"]))
    # Tearing PyTorch down takes longer than a round's measuring.
    atexit._run_exitfuncs()
    os._exit(0)


if __name__ == "__main__":
    main()
