"""Makes PyTorch and Triton believe in a GPU that is not there, so that an op takes the path that it would on one."""

from __future__ import annotations

import contextlib
import importlib
import types
from typing import Any, Callable

# Of an A100, an H100 and an MI300X. Ops size their grids by the first, and prune configurations by the second.
PROCESSORS = {"sm_80": 108, "gfx942": 304}
USUAL_PROCESSORS = 132
MEMORY_BYTES = 80 << 30


class Gpu:
    def __init__(self, arch: str, shared_bytes: int, warp_size: int) -> None:
        self.is_amd = arch.startswith("gfx")
        number = arch[3:] if self.is_amd else arch[3:].rstrip("af")
        major, minor = (number[:-2], number[-2]) if self.is_amd else (number[:-1], number[-1])
        target = importlib.import_module("triton.backends.compiler").GPUTarget
        self.target = target("hip", arch, warp_size) if self.is_amd else target("cuda", int(number), warp_size)
        self.capability = (int(major), int(minor, 16))
        self.name = f"{'AMD' if self.is_amd else 'NVIDIA'} {arch}"
        self.arch, self.shared_bytes, self.warp_size = arch, shared_bytes, warp_size
        self.processors = PROCESSORS.get(arch, USUAL_PROCESSORS)


def _always(value: object) -> Callable[..., Any]:
    return lambda *_, **__: value


def install_driver(gpu: Gpu, torch: Any) -> None:
    properties = {
        "max_shared_mem": gpu.shared_bytes,
        "max_num_regs": 65536,
        "multiprocessor_count": gpu.processors,
        "warpSize": gpu.warp_size,
        "max_threads_per_sm": 2048,
        "arch": gpu.arch,
    }
    driver = types.SimpleNamespace(
        get_current_target=_always(gpu.target),
        get_current_device=_always(0),
        set_current_device=_always(None),
        get_current_stream=_always(0),
        get_device_capability=_always(gpu.capability),
        get_active_torch_device=_always(torch and torch.device("cuda", 0)),
        get_device_interface=_always(torch and torch.cuda),
        utils=types.SimpleNamespace(get_device_properties=_always(properties)),
    )
    importlib.import_module("triton.runtime").driver.set_active(driver)


def install_cuda(gpu: Gpu, torch: Any) -> None:
    major, minor = gpu.capability
    properties = types.SimpleNamespace(
        name=gpu.name,
        gcnArchName=gpu.arch,
        major=major,
        minor=minor,
        multi_processor_count=gpu.processors,
        max_threads_per_multi_processor=2048,
        regs_per_multiprocessor=65536,
        shared_memory_per_multiprocessor=gpu.shared_bytes,
        shared_memory_per_block_optin=gpu.shared_bytes,
        total_memory=MEMORY_BYTES,
        warp_size=gpu.warp_size,
    )
    stream = types.SimpleNamespace(cuda_stream=0, synchronize=_always(None), wait_stream=_always(None))
    answers = {
        "is_available": True,
        "is_bf16_supported": True,
        "is_current_stream_capturing": False,
        "device_count": 1,
        "current_device": 0,
        "current_stream": stream,
        "get_device_name": gpu.name,
        "get_device_capability": gpu.capability,
        "get_device_properties": properties,
        "mem_get_info": (MEMORY_BYTES, MEMORY_BYTES),
        "set_device": None,
        "synchronize": None,
        "stream": contextlib.nullcontext(),
    }
    for name, answer in answers.items():
        setattr(torch.cuda, name, _always(answer))
    torch.cuda._exchange_device = torch.cuda._maybe_exchange_device = _always(0)
    torch.version.hip, torch.version.cuda = ("7.0.0", None) if gpu.is_amd else (None, torch.version.cuda or "13.0")
    _keep_tensors_on_the_host(torch)


def _keep_tensors_on_the_host(torch: Any) -> None:
    """Every tensor lies in the host's memory, and says that it is on the GPU."""
    host, tensor = torch.device("cpu"), torch.Tensor
    claims = {
        tensor.device.__get__: torch.device("cuda", 0),
        tensor.is_cuda.__get__: True,
        tensor.is_cpu.__get__: False,
        tensor.get_device: 0,
    }
    # No kernel fills them, and what an op does next must not depend on what the memory held.
    zeroed = {torch.empty: torch.zeros, torch.empty_like: torch.zeros_like, tensor.new_empty: tensor.new_zeros}

    def is_gpu(value: object) -> bool:
        return isinstance(value, (str, torch.device)) and str(value).split(":")[0] == "cuda"

    def call(_: object, function: Any, _types: object, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        if function in claims:
            return claims[function]
        if function in (tensor.cuda, tensor.pin_memory):
            return args[0]
        if function is tensor.to:
            args = [host if is_gpu(it) or (at == 1 and type(it) is int) else it for at, it in enumerate(args)]
        if function is not torch.device and (is_gpu(kwargs.get("device")) or type(kwargs.get("device")) is int):
            kwargs["device"] = host
        kwargs.pop("pin_memory", None)
        return (function if "memory_format" in kwargs else zeroed.get(function, function))(*args, **kwargs)

    mode = type("OnTheHost", (torch.overrides.TorchFunctionMode,), {"__torch_function__": call})()
    mode.__enter__()
    node, generator = torch.autograd.function.BackwardCFunction, torch.Generator

    def within_mode(apply: Callable[..., Any]) -> Callable[..., Any]:
        """PyTorch suspends a mode inside each of its own functions, of which `backward` is one."""

        def applied(*args: Any) -> Any:
            with mode:
                return apply(*args)

        return applied

    for name in filter(lambda name: hasattr(node, name), ["apply", "apply_boxed"]):
        setattr(node, name, within_mode(getattr(node, name)))
    torch.Generator = type("Generator", (generator,), {"__new__": lambda *_, **__: generator()})
