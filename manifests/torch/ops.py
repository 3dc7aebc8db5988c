"""The ops of manifests/torch.toml. Each function sets its inputs up, and returns the call to time."""

import os
from collections.abc import Callable

import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
if DEVICE == "cpu":
    os.environ["TRITON_INTERPRET"] = "1"

Call = Callable[[], torch.Tensor]


def random_input(*shape: int, dtype: str) -> torch.Tensor:
    return torch.randn(shape, device=DEVICE, dtype=getattr(torch, dtype), requires_grad=True)


def rmsnorm(variant: str, tokens: int, hidden_size: int, rms_norm_eps: float, torch_dtype: str) -> Call:
    x, weight = random_input(tokens, hidden_size, dtype=torch_dtype), random_input(hidden_size, dtype=torch_dtype)
    if variant == "triton":
        from kernels import RmsNorm

        return lambda: RmsNorm.apply(x, weight, rms_norm_eps)

    def call() -> torch.Tensor:
        wide = x.float()
        return (wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + rms_norm_eps) * weight.float()).to(x.dtype)

    return call


def swiglu(variant: str, tokens: int, intermediate_size: int, torch_dtype: str) -> Call:
    gate, up = (random_input(tokens, intermediate_size, dtype=torch_dtype) for _ in range(2))
    if variant == "triton":
        from kernels import SwiGlu

        return lambda: SwiGlu.apply(gate, up)
    return lambda: (torch.nn.functional.silu(gate.float()) * up.float()).to(gate.dtype)
