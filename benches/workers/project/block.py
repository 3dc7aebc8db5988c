"""A stack of gated layers with RMSNorm. One more layer is 5% more work, and no more memory."""

import os
from collections.abc import Callable

import torch

LAYERS = 20

with open(os.environ["STARTS"], "a") as log:
    print(os.getpid(), file=log)


def make(tokens: int, width: int) -> Callable[[], torch.Tensor]:
    start, weight = torch.randn(tokens, width), torch.randn(width)

    def call() -> torch.Tensor:
        x = start
        for _ in range(LAYERS):
            x = torch.nn.functional.rms_norm(torch.nn.functional.silu(x) * weight + start, [width])
        return x

    return call
