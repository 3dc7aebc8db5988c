"""RMSNorm and SwiGLU in Triton, with their backward passes. They compute in float32."""

from typing import Any

import torch
import triton
import triton.language as tl

ELEMENTS = 4096
# Each block of a backward pass sums this many rows' share of the weight's gradient.
ROWS = 16


@triton.jit
def rmsnorm_forward(x: tl.tensor, weight: tl.tensor, y: tl.tensor, width: int, eps: float, BLOCK: tl.constexpr) -> None:
    columns = tl.arange(0, BLOCK)
    at, inside = tl.program_id(0).to(tl.int64) * width + columns, columns < width
    row = tl.load(x + at, inside, 0.0).to(tl.float32)
    scale = tl.rsqrt(tl.sum(row * row) / width + eps)
    tl.store(y + at, row * scale * tl.load(weight + columns, inside, 0.0).to(tl.float32), inside)


@triton.jit
def rmsnorm_backward(
    x: tl.tensor,
    weight: tl.tensor,
    dy: tl.tensor,
    dx: tl.tensor,
    partial_dweight: tl.tensor,
    rows: int,
    width: int,
    eps: float,
    ROWS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    columns, block = tl.arange(0, BLOCK), tl.program_id(0).to(tl.int64)
    weights = tl.load(weight + columns, columns < width, 0.0).to(tl.float32)
    dweight = tl.zeros([BLOCK], tl.float32)
    for step in range(ROWS):
        at = (block * ROWS + step) * width + columns
        inside = (columns < width) & (at < rows * width)
        row, upstream = tl.load(x + at, inside, 0.0).to(tl.float32), tl.load(dy + at, inside, 0.0).to(tl.float32)
        scale = tl.rsqrt(tl.sum(row * row) / width + eps)
        normed, weighted = row * scale, upstream * weights
        tl.store(dx + at, scale * (weighted - normed * tl.sum(weighted * normed) / width), inside)
        dweight += upstream * normed
    tl.store(partial_dweight + block * width + columns, dweight, columns < width)


@triton.jit
def swiglu_forward(gate: tl.tensor, up: tl.tensor, y: tl.tensor, count: int, BLOCK: tl.constexpr) -> None:
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    gates, ups = tl.load(gate + at, at < count, 0.0).to(tl.float32), tl.load(up + at, at < count, 0.0).to(tl.float32)
    tl.store(y + at, gates * tl.sigmoid(gates) * ups, at < count)


@triton.jit
def swiglu_backward(
    gate: tl.tensor, up: tl.tensor, dy: tl.tensor, dgate: tl.tensor, dup: tl.tensor, count: int, BLOCK: tl.constexpr
) -> None:
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    gates, ups = tl.load(gate + at, at < count, 0.0).to(tl.float32), tl.load(up + at, at < count, 0.0).to(tl.float32)
    upstream, sigmoid = tl.load(dy + at, at < count, 0.0).to(tl.float32), tl.sigmoid(gates)
    tl.store(dgate + at, upstream * ups * sigmoid * (1 + gates * (1 - sigmoid)), at < count)
    tl.store(dup + at, upstream * gates * sigmoid, at < count)


class RmsNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: torch.Tensor, weight: torch.Tensor, eps: float) -> torch.Tensor:
        (rows, width), y = x.shape, torch.empty_like(x)
        rmsnorm_forward[(rows,)](x, weight, y, width, eps, triton.next_power_of_2(width), num_warps=8)
        ctx.save_for_backward(x, weight)
        ctx.eps = eps
        return y

    @staticmethod
    def backward(ctx: Any, *upstream: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, None]:
        x, weight = ctx.saved_tensors
        (rows, width), dx, dy = x.shape, torch.empty_like(x), upstream[0].contiguous()
        partial = torch.empty(triton.cdiv(rows, ROWS), width, device=x.device)
        block = triton.next_power_of_2(width)
        rmsnorm_backward[(len(partial),)](x, weight, dy, dx, partial, rows, width, ctx.eps, ROWS, block, num_warps=8)
        return dx, partial.sum(0).to(weight.dtype), None


class SwiGlu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, gate: torch.Tensor, up: torch.Tensor) -> torch.Tensor:
        y = torch.empty_like(gate)
        swiglu_forward[(triton.cdiv(y.numel(), ELEMENTS),)](gate, up, y, y.numel(), ELEMENTS)
        ctx.save_for_backward(gate, up)
        return y

    @staticmethod
    def backward(ctx: Any, *upstream: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        gate, up = ctx.saved_tensors
        dgate, dup, count = torch.empty_like(gate), torch.empty_like(up), gate.numel()
        dy = upstream[0].contiguous()
        swiglu_backward[(triton.cdiv(count, ELEMENTS),)](gate, up, dy, dgate, dup, count, ELEMENTS)
        return dgate, dup
