"""The op. As a script it is the op's plain run, and prints the mean time of a second's calls."""

import sys
import time
from collections.abc import Callable

from kinds import KINDS


def make(kind: str) -> Callable[[], None]:
    return KINDS[kind]


if __name__ == "__main__":
    call, calls, began = make(sys.argv[1]), 0, time.perf_counter()
    while (seconds := time.perf_counter() - began) < 1:
        call()
        calls += 1
    print(seconds / calls)
