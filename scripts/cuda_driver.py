"""The CUDA driver and NVRTC through ctypes, to launch kernels without bench-gate."""

import ctypes
import random
import struct
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

Json = dict[str, Any]

TILE_ELEMENTS = 65521
MAX_DYNAMIC_SHARED_SIZE_BYTES = 8


def call(library: ctypes.CDLL, function: str, *arguments: object) -> None:
    if code := getattr(library, function)(*arguments):
        sys.exit(f"{function} failed with code {code}")


def load_nvrtc(path: str) -> ctypes.CDLL:
    nvrtc, major, minor = ctypes.CDLL(path), ctypes.c_int(), ctypes.c_int()
    call(nvrtc, "nvrtcVersion", ctypes.byref(major), ctypes.byref(minor))
    # NVRTC opens this by name at the first compile, which can fail outside the loader's path.
    builtins = Path(path).resolve().with_name(f"libnvrtc-builtins.so.{major.value}.{minor.value}")
    if builtins.exists():
        ctypes.CDLL(str(builtins))
    return nvrtc


def tile_of(buffer: Json) -> bytes:
    """Values like bench-gate's own, since a GPU's power draw, and so its speed, depends on them."""
    count = min(buffer["len"], TILE_ELEMENTS)
    if buffer["element"] == "bf16":
        return b"".join(struct.pack("<f", random.gauss(0, 1))[2:] for _ in range(count))
    if buffer["element"] == "i32":
        low, high = map(int, buffer["fill"]["uniform"])
        return struct.pack(f"<{count}i", *(random.randrange(low, high) for _ in range(count)))
    sys.exit(f"this script fills only bf16 and i32, not {buffer['element']}")


class Gpu:
    """The primary context and the default stream, which PyTorch's events use too."""

    def __init__(self, nvrtc: str) -> None:
        self.cuda = ctypes.CDLL("libcuda.so.1")
        self.nvrtc = load_nvrtc(nvrtc)
        self.allocations: list[ctypes.c_uint64] = []
        device, context = ctypes.c_int(), ctypes.c_void_p()
        call(self.cuda, "cuInit", 0)
        call(self.cuda, "cuDeviceGet", ctypes.byref(device), 0)
        call(self.cuda, "cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
        call(self.cuda, "cuCtxSetCurrent", context)

    def load(self, code: Json, root: Path, arch: str) -> ctypes.c_void_p:
        source, program = root / code["source"], ctypes.c_void_p()
        call(self.nvrtc, "nvrtcCreateProgram", ctypes.byref(program), source.read_bytes(), bytes(source), 0, None, None)
        call(self.nvrtc, "nvrtcAddNameExpression", program, code["entry"].encode())
        folders = [source.parent, *(root / folder for folder in code["include"])]
        options = [f"--gpu-architecture={arch}", *(f"-I{folder}" for folder in folders), *code["options"]]
        array = (ctypes.c_char_p * len(options))(*(option.encode() for option in options))
        call(self.nvrtc, "nvrtcCompileProgram", program, len(options), array)
        size, symbol = ctypes.c_size_t(), ctypes.c_char_p()
        call(self.nvrtc, "nvrtcGetCUBINSize", program, ctypes.byref(size))
        cubin = ctypes.create_string_buffer(size.value)
        call(self.nvrtc, "nvrtcGetCUBIN", program, cubin)
        call(self.nvrtc, "nvrtcGetLoweredName", program, code["entry"].encode(), ctypes.byref(symbol))
        module, function = ctypes.c_void_p(), ctypes.c_void_p()
        call(self.cuda, "cuModuleLoadData", ctypes.byref(module), cubin)
        call(self.cuda, "cuModuleGetFunction", ctypes.byref(function), module, symbol)
        return function

    def argument(self, argument: Json) -> ctypes.c_uint64:
        if "scalar" in argument:
            return ctypes.c_uint64(argument["scalar"]["bits"])
        buffer, address = argument["buffer"], ctypes.c_uint64()
        tile = tile_of(buffer)
        size, done = len(tile) // min(buffer["len"], TILE_ELEMENTS) * buffer["len"], len(tile)
        call(self.cuda, "cuMemAlloc_v2", ctypes.byref(address), ctypes.c_size_t(size))
        self.allocations.append(address)
        call(self.cuda, "cuMemcpyHtoD_v2", address, tile, ctypes.c_size_t(done))
        while done < size:
            rest, count = ctypes.c_uint64(address.value + done), ctypes.c_size_t(min(done, size - done))
            call(self.cuda, "cuMemcpyDtoDAsync_v2", rest, address, count, None)
            done *= 2
        return address

    def launcher(self, kernel: Json, root: Path, arch: str) -> Callable[[], None]:
        function, geometry = self.load(kernel["launch"]["code"], root, arch), kernel["launch"]["geometry"]
        if geometry["shared"]:
            call(self.cuda, "cuFuncSetAttribute", function, MAX_DYNAMIC_SHARED_SIZE_BYTES, geometry["shared"])
        values = [self.argument(argument) for argument in kernel["args"]]
        pointers = (ctypes.POINTER(ctypes.c_uint64) * len(values))(*map(ctypes.pointer, values))
        shape = [*geometry["grid"], *geometry["block"], geometry["shared"]]
        return lambda: call(self.cuda, "cuLaunchKernel", function, *shape, None, pointers, None)

    def timed(self, work: Callable[[], object]) -> float:
        """The seconds between two events around `work`."""
        start, stop, milliseconds = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_float()
        for event in (start, stop):
            call(self.cuda, "cuEventCreate", ctypes.byref(event), 0)
        call(self.cuda, "cuEventRecord", start, None)
        work()
        call(self.cuda, "cuEventRecord", stop, None)
        call(self.cuda, "cuStreamSynchronize", None)
        call(self.cuda, "cuEventElapsedTime", ctypes.byref(milliseconds), start, stop)
        return milliseconds.value / 1e3

    def free_all(self) -> None:
        call(self.cuda, "cuStreamSynchronize", None)
        while self.allocations:
            call(self.cuda, "cuMemFree_v2", self.allocations.pop())
