"""Times an op on its GPU as a kernel case is timed: between events, with a cold L2 cache and the stream held.

It speaks to the driver itself, so it serves any library whose arrays are on a GPU.
"""

from __future__ import annotations

import ctypes
import os
import statistics
import sys
import uuid
from ctypes import byref, c_char_p, c_float, c_int, c_size_t, c_ubyte, c_uint, c_uint64, c_void_p
from typing import Any, Callable

from bench_gate_op_call import Op, Refusal, Spec, is_jax_array, is_tensor
from bench_gate_worker import FOLDER

L2_CACHE_SIZE = 38
HOST_MEMORY_MAPPED = 2
OUT_OF_MEMORY = 2
EVENT_WITHOUT_TIME = 2
# From CUDA 12.5, driver 555, an event can hold back and wait for all of a context's streams.
FIRST_CUDA_WITH_CONTEXT_EVENTS = 12050
# About a fifth of a second, for the host to queue all of one call.
TIMEOUT_CYCLES = 300_000_000
# The hold also runs out when the host is stalled, which is unlikely to recur.
TRIES = 3
CALLS_IN_A_GRAPH = 32


def device_of(outputs: list[Any], has_allocated: bool) -> int | None:
    """The GPU that a call used, if any. `has_allocated` is whether PyTorch took memory on its current one."""
    for part in outputs:
        if is_tensor(part) and part.is_cuda:
            return int(part.device.index)
        if is_jax_array(part):
            return next((int(it.local_hardware_id) for it in part.devices() if "cuda" in str(it).lower()), None)
        if not is_tensor(part) and hasattr(part, "__cuda_array_interface__"):
            return int(getattr(getattr(part, "device", None), "id", 0))
    return int(sys.modules["torch"].cuda.current_device()) if has_allocated else None


def cuda_torch() -> Any:
    torch = sys.modules.get("torch")
    return torch if torch and torch.cuda.is_initialized() else None


class Gpu:
    """What the stopwatch keeps on one device."""

    def __init__(self, ordinal: int) -> None:
        self.driver, self.ordinal = ctypes.CDLL("libcuda.so.1"), ordinal
        device, self.context, identity, l2_bytes = c_int(), c_void_p(), ctypes.create_string_buffer(16), c_int()
        self.call("cuInit", 0)
        self.call("cuDeviceGet", byref(device), ordinal)
        self.call("cuDevicePrimaryCtxRetain", byref(self.context), device)
        self.select()
        self.call("cuDeviceGetUuid_v2", identity, device)
        self.uuid = f"GPU-{uuid.UUID(bytes=identity.raw)}"

        # Twice the cache, since it does not evict strictly the oldest lines.
        self.call("cuDeviceGetAttribute", byref(l2_bytes), L2_CACHE_SIZE, device)
        self.evictor, self.evictor_bytes = c_uint64(), c_size_t(2 * max(l2_bytes.value, 1))
        self.call("cuMemAlloc_v2", byref(self.evictor), self.evictor_bytes)
        self.start, self.stop = c_void_p(), c_void_p()
        self.call("cuEventCreate", byref(self.start), 0)
        self.call("cuEventCreate", byref(self.stop), 0)
        self.all_done, version = c_void_p(), c_int()
        self.call("cuEventCreate", byref(self.all_done), EVENT_WITHOUT_TIME)
        self.call("cuDriverGetVersion", byref(version))
        self.has_context_events = version.value >= FIRST_CUDA_WITH_CONTEXT_EVENTS

        module, self.hold, flags, self.flags_address = c_void_p(), c_void_p(), c_void_p(), c_uint64()
        with open(os.path.join(FOLDER, "hold.ptx"), "rb") as source:
            self.call("cuModuleLoadData", byref(module), source.read())
        self.call("cuModuleGetFunction", byref(self.hold), module, b"hold_stream")
        self.call("cuMemHostAlloc", byref(flags), c_size_t(8), HOST_MEMORY_MAPPED)
        self.call("cuMemHostGetDevicePointer_v2", byref(self.flags_address), flags, 0)
        self.flags = ctypes.cast(flags, ctypes.POINTER(c_uint))
        # Code is loaded at its first launch, which waits for the stream and so must not be held.
        self.flags[0] = 1
        self.launch_hold(c_void_p())
        self.wait()

    def call(self, function: str, *arguments: object) -> None:
        code = getattr(self.driver, function)(*arguments)
        if code == OUT_OF_MEMORY:
            raise MemoryError(f"{function} found no memory on the GPU")
        if code:
            name = c_char_p()
            self.driver.cuGetErrorName(code, byref(name))
            raise RuntimeError(f"CUDA failed in {function}: {(name.value or b'error').decode()} ({code})")

    def select(self) -> None:
        if torch := cuda_torch():
            torch.cuda.set_device(self.ordinal)
        self.call("cuCtxSetCurrent", self.context)

    def wait(self) -> None:
        self.call("cuCtxSynchronize")

    def empty_cache(self, stream: c_void_p) -> None:
        self.call("cuMemsetD8Async", self.evictor, c_ubyte(0), self.evictor_bytes, stream)

    def launch_hold(self, stream: c_void_p) -> None:
        timeout = c_uint64(TIMEOUT_CYCLES)
        parameters = (c_void_p * 2)(ctypes.addressof(self.flags_address), ctypes.addressof(timeout))
        self.call("cuLaunchKernel", self.hold, 1, 1, 1, 1, 1, 1, 0, stream, parameters, None)

    def time(self, call: Callable[[], Any], stream: c_void_p, holds: bool) -> float | None:
        """In seconds, or None if the call was not queued before the hold ran out."""
        self.flags[0], self.flags[1] = 0, 0
        try:
            if holds:
                self.launch_hold(stream)
            self.call("cuEventRecord", self.start, stream)
            if self.has_context_events:
                self.call("cuCtxWaitEvent", self.context, self.start)
            call()
            if self.has_context_events:
                self.call("cuCtxRecordEvent", self.context, self.all_done)
                self.call("cuStreamWaitEvent", stream, self.all_done, 0)
            else:
                # Only the host can wait for streams that it does not know, which adds its few microseconds.
                self.flags[0] = 1
                self.wait()
            self.call("cuEventRecord", self.stop, stream)
        finally:
            self.flags[0] = 1
        self.wait()
        milliseconds = c_float()
        self.call("cuEventElapsedTime", byref(milliseconds), self.start, self.stop)
        return None if self.flags[1] else milliseconds.value / 1e3


class GpuClock:
    metric = "gpu_time"

    def __init__(self, gpu: Gpu, op: Op, spec: Spec) -> None:
        gpu.select()
        self.gpu, self.op, self.is_cold, self.holds = gpu, op, spec["cache"] == "cold", True
        self.wants_graph, self.graph = spec["cuda_graph"], None
        self.captured: list[Callable[[], Any]] = []
        torch = cuda_torch()
        self.stream = c_void_p(torch.cuda.current_stream().cuda_stream if torch else None)

    @property
    def note(self) -> str | None:
        return None if self.holds else "it waits for the GPU or fills its queue, so its time includes the host's"

    def time(self, calls: int, is_warm: bool = False) -> float:
        """The seconds of one call: their mean, which sees through the ticks of the timer, and hides no slow call."""
        if self.wants_graph and self.graph is None:
            self.graph = self.capture()
        seconds = statistics.fmean(self.time_one() for _ in range(calls))
        return seconds / CALLS_IN_A_GRAPH if self.graph else seconds

    def time_one(self) -> float:
        tries = 0
        while (seconds := self.gpu.time(self.ready(), self.stream, self.holds)) is None:
            tries += 1
            self.holds = tries < TRIES
        return seconds

    def ready(self) -> Callable[[], Any]:
        call: Callable[[], Any] = self.graph.replay if self.graph else self.op.prepare()
        if self.is_cold:
            self.gpu.empty_cache(self.stream)
        return call

    def capture(self) -> Any:
        torch = cuda_torch()
        if not torch:
            raise Refusal("has `cuda_graph`, which only an op of PyTorch can have")
        # A backward pass runs on its forward pass's stream, which must therefore be the one that is captured.
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        self.gpu.wait()
        with torch.cuda.stream(stream):
            self.op.prepare()()
            self.captured = [self.op.prepare(keeps_graph=True) for _ in range(CALLS_IN_A_GRAPH)]
        with torch.cuda.graph(graph, stream=stream):
            for call in self.captured:
                for leaf in self.op.leaves:
                    leaf.grad = None
                call()
        return graph

    def trace(self, calls: int, window: int) -> None:
        mark = ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"]).bench_gate_window
        for _ in range(calls):
            call = self.ready()
            self.gpu.wait()
            mark(window)
            call()
            self.gpu.wait()
            mark(0)

    def peak_bytes(self) -> int | None:
        """What one call allocates at most. Only PyTorch's allocator is asked."""
        torch = cuda_torch()
        if not torch:
            return None
        call = self.op.prepare()
        torch.cuda.reset_peak_memory_stats()
        # A block that the allocator reuses may be larger than what was asked for.
        key = "requested_bytes" if "requested_bytes.all.peak" in torch.cuda.memory_stats() else "allocated_bytes"
        before = torch.cuda.memory_stats().get(f"{key}.all.current", 0)
        call()
        return int(torch.cuda.memory_stats().get(f"{key}.all.peak", 0) - before)
