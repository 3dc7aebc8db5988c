"""A CUDA program to be traced. It launches the kernels of ./work.cu, and appends their event time to a file."""

import sys
from pathlib import Path

from cuda_driver import Gpu

LAUNCHES = 20


def main() -> None:
    gpu = Gpu(sys.argv[3])
    launches = []
    for entry in ["slow_kernel", "other_kernel"]:
        code = {"source": "work.cu", "entry": entry, "include": [], "options": []}
        geometry = {"grid": [1, 1, 1], "block": [1, 1, 1], "shared": 0}
        output = {"buffer": {"element": "bf16", "len": 2}}
        kernel = {"launch": {"code": code, "geometry": geometry}, "args": [output]}
        launches.append(gpu.launcher(kernel, Path.cwd(), sys.argv[1]))

    def launch_all(times: int) -> None:
        for launch in launches * times:
            launch()

    # The first launch of a kernel loads it.
    launch_all(1)
    with open(sys.argv[2], "a") as log:
        print(gpu.timed(lambda: launch_all(LAUNCHES)), file=log)


if __name__ == "__main__":
    main()
