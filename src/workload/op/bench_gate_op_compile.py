"""Compiles the Triton kernels that an op would launch, for GPUs that are not there."""

from __future__ import annotations

import importlib
import importlib.util
import json
import os
import sys
from collections import Counter
from pathlib import Path
from typing import Any, Callable

from bench_gate_op_call import Op, Refusal, Spec, describe, differentiable, users_traceback
from bench_gate_op_stand_in import Gpu, install_cuda, install_driver

ENVIRONMENT = {
    "CUDA_VISIBLE_DEVICES": "",
    "HIP_VISIBLE_DEVICES": "",
    "TRITON_INTERPRET": "0",
    # Inductor would time its kernels.
    "TORCHDYNAMO_DISABLE": "1",
    "JAX_PLATFORMS": "cpu",
}
# For these an autotuner passes over a configuration.
UNFIT = ("OutOfResources", "CompileTimeAssertionFailure", "PTXASError")


class Launches:
    """Turns each launch into a compilation, and keeps what comes of it."""

    def __init__(self) -> None:
        # By hash: its name and the kernel.
        self.kernels: dict[str, tuple[str, Any]] = {}
        self.configuration = ""
        jit = importlib.import_module("triton.runtime.jit").JITFunction
        autotuner = importlib.import_module("triton.runtime.autotuner").Autotuner
        self.compile: Callable[..., Any] = jit.run
        jit.run = lambda function, *args, **kwargs: self.launch(function, args, kwargs)
        autotuner.run = lambda tuner, *args, **kwargs: self.tune(tuner, args, kwargs)

    def launch(self, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        kernel = self.compile(function, *args, **{**kwargs, "warmup": True})
        self.kernels.setdefault(kernel.hash, (function.fn.__name__ + self.configuration, kernel))
        return kernel

    def tune(self, tuner: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        tuner.nargs = dict(zip(tuner.arg_names, args))
        compiled, unfit = [], []
        for config in tuner.prune_configs(kwargs) if len(tuner.configs) > 1 else tuner.configs:
            self.configuration = name_of(config, tuner.configs)
            try:
                if config.pre_hook:
                    config.pre_hook({**tuner.nargs, **kwargs, **config.all_kwargs()})
                compiled.append(tuner.fn.run(*args, **kwargs, **config.all_kwargs()))
                tuner.best_config = config
            except Exception as error:
                if type(error).__name__ not in UNFIT:
                    raise
                unfit.append(error)
            finally:
                self.configuration = ""
        if not compiled:
            raise unfit[0]
        return compiled[-1]


def name_of(config: Any, configs: list[Any]) -> str:
    """With no more than tells it from the others, so that it is still compared after an edit of its warps."""
    if len(configs) == 1:
        return ""
    settings = dict(config.kwargs)
    namesakes = [other for other in configs if other.kwargs == config.kwargs]
    for option in ("num_warps", "num_stages", "num_ctas", "maxnreg"):
        if len({getattr(other, option, None) for other in namesakes}) > 1:
            settings[option] = getattr(config, option)
    return "/" + ",".join(f"{key}={value}" for key, value in sorted(settings.items()))


def launched(root: str, spec: Spec, launches: Launches) -> list[tuple[str, Any]]:
    op = Op(root, spec)
    launches.kernels.clear()
    outputs = differentiable(op.call())
    if spec["mode"] == "backward":
        launches.kernels.clear()
    if outputs and spec["mode"] != "forward":
        torch = sys.modules["torch"]
        torch.autograd.backward(outputs, [torch.ones(it.shape, dtype=it.dtype) for it in outputs])
    return list(launches.kernels.values())


def saved(kernels: list[tuple[str, Any]], stem: Path) -> list[dict[str, object]]:
    counts: Counter[str] = Counter()
    entries: list[dict[str, object]] = []
    for name, kernel in kernels:
        counts[name] += 1
        image = Path(f"{stem}-{len(entries)}.bin")
        image.write_bytes(kernel.kernel)
        if "amdgcn" in kernel.asm:
            image.with_suffix(".s").write_text(kernel.asm["amdgcn"])
        numbered = name if counts[name] == 1 else f"{name} [#{counts[name]}]"
        threads, shared = kernel.metadata.num_warps * kernel.metadata.target.warp_size, kernel.metadata.shared
        entries.append({"name": numbered, "image": str(image), "threads": threads, "shared_bytes": shared})
    return entries


def compile_some(root: str, gpu: Gpu, points: list[tuple[Path, Spec]]) -> None:
    torch = sys.modules.get("torch")
    install_driver(gpu, torch)
    if torch:
        torch.set_num_threads(1)
        install_cuda(gpu, torch)
    launches, triton = Launches(), sys.modules["triton"]
    disassembler = Path(triton.__path__[0], "backends", "nvidia", "bin", "nvdisasm")
    for stem, spec in points:
        try:
            kernels = saved(launched(root, spec, launches), stem)
            answer = {"kernels": kernels, "version": triton.__version__, "disassembler": str(disassembler)}
        except Refusal as refusal:
            answer = {"failure": str(refusal)}
        except (Exception, SystemExit) as error:
            answer = {"failure": f"raised {describe(error)}", "details": users_traceback(error), "kind": "raised"}
        stem.with_suffix(".json").write_text(json.dumps(answer))


def compile_all(root: str, request: dict[str, Any]) -> None:
    """Leaves an answer for each GPU and point in the folder. A library may look at its GPU as it is imported, so each
    gets its own process, forked after the slow imports."""
    os.environ.update(ENVIRONMENT)
    folder, gpus, points = Path(request["folder"]), request["gpus"], list(enumerate(request["points"]))
    if not importlib.util.find_spec("triton"):
        return (folder / "no-triton").touch()
    for library in filter(importlib.util.find_spec, ["torch", "triton"]):
        importlib.import_module(library)
    shares = min(len(points), -(-request["cores"] // len(gpus)))
    children = []
    for number, gpu in enumerate(gpus):
        for share in range(shares):
            children.append(os.fork())
            if not children[-1]:
                own = [(folder / f"{number}-{at}", spec) for at, spec in points[share::shares]]
                compile_some(root, Gpu(**gpu), own)
                os._exit(0)
    for child in children:
        os.waitpid(child, 0)
