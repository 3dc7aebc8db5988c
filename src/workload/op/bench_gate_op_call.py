"""Finds a user's op, gives it its arguments, and runs its forward and backward passes."""

from __future__ import annotations

import importlib
import importlib.util
import inspect
import os
import random
import sys
import traceback
from types import ModuleType
from typing import Any, Callable, NamedTuple

from bench_gate_worker import FOLDER

# An `OpCase` of the manifest.
Spec = dict[str, Any]

SEEDED_LIBRARIES = ("torch", "numpy")
LOADED: dict[str, ModuleType] = {}


class Refusal(Exception):
    """A failure whose message is the whole story."""


class Pass(NamedTuple):
    outputs: list[Any]
    # The tensors that a backward pass has left gradients in.
    leaves: list[Any]


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".rstrip(": ")


def users_traceback(error: BaseException) -> str:
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith((FOLDER, "<frozen"))]
    return "".join(report.format())


def load(root: str, file: str) -> ModuleType:
    """As a script would be run, or as a module of its package if it is in one."""
    path = os.path.join(root, file)
    if path in LOADED:
        return LOADED[path]
    if not os.path.isfile(path):
        raise Refusal(f"has no op: {file}: No such file; its path is from the repository's root")
    folder, name = os.path.split(os.path.splitext(path)[0])
    top, parts = folder, [name]
    while os.path.isfile(os.path.join(top, "__init__.py")) and top != root:
        top, package = os.path.split(top)
        parts.insert(0, package)
    sys.path[1:1] = [place for place in dict.fromkeys([top, os.getcwd(), root]) if place not in sys.path]
    if len(parts) > 1:
        LOADED[path] = importlib.import_module(".".join(parts))
        return LOADED[path]
    spec = importlib.util.spec_from_file_location(f"{name}_op" if name in sys.modules else name, path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    # Bytecode beside the source could be stale, and would litter the tree.
    sys.pycache_prefix = os.path.join(FOLDER, "bytecode")
    spec.loader.exec_module(module)
    LOADED[path] = module
    return module


def seed() -> None:
    """So that every variant and both sides get the same inputs."""
    random.seed(0)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(0)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(0)


def arguments(function: Callable[..., Any], spec: Spec) -> dict[str, Any]:
    known = {**spec["model"], **spec["axes"]}
    given: dict[str, Any] = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            given.update(spec["axes"])
        elif name in known:
            given[name] = known[name]
        elif parameter.default is parameter.empty and parameter.kind is not parameter.VAR_POSITIONAL:
            listed = ", ".join(sorted(known)) or "none"
            raise Refusal(f"`{spec['function']}` takes `{name}`, which is no axis or model field; there are: {listed}")
    return given


def flatten(value: Any) -> list[Any]:
    """The tensors, arrays and other things in a result. A list of numbers stays whole."""
    if isinstance(value, dict):
        return [part for key in sorted(value, key=str) for part in flatten(value[key])]
    if isinstance(value, (list, tuple)) and not is_numbers(value):
        return [part for item in value for part in flatten(item)]
    return [] if value is None else [value]


def is_numbers(value: Any) -> bool:
    return isinstance(value, (list, tuple)) and all(isinstance(item, (int, float)) for item in value)


def is_tensor(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def is_jax_array(value: Any) -> bool:
    jax = sys.modules.get("jax")
    return jax is not None and isinstance(value, jax.Array)


def set_up(make: Callable[..., Any], given: dict[str, Any], spec: Spec) -> Any:
    seed()
    if spec["cuda_graph"] and "torch" in sys.modules:
        # A graph replays one backward pass, so a compiled one must not write over what the forward pass saved.
        config: Any = importlib.import_module("torch._functorch.config")
        if hasattr(config, "donated_buffer"):
            config.donated_buffer = False
    return make(**given)


def differentiable(outputs: Any) -> list[Any]:
    return [part for part in flatten(outputs) if is_tensor(part) and part.requires_grad]


def leaves_of(outputs: list[Any]) -> list[Any]:
    leaves, seen, nodes = [], set(), [output.grad_fn for output in outputs]
    while nodes:
        node = nodes.pop()
        if node is not None and node not in seen:
            seen.add(node)
            leaves += [node.variable] if hasattr(node, "variable") else []
            nodes += [earlier for earlier, _ in node.next_functions]
    return leaves


class Op:
    """One point, set up."""

    def __init__(self, root: str, spec: Spec) -> None:
        make = getattr(load(root, spec["file"]), spec["function"], None)
        if not callable(make):
            raise Refusal(f"has no op: {spec['file']} defines no function `{spec['function']}`")
        given = arguments(make, spec)
        libraries = [name in sys.modules for name in SEEDED_LIBRARIES]
        call = set_up(make, given, spec)
        # A library that `make` itself imports was not there to be seeded.
        if libraries != [name in sys.modules for name in SEEDED_LIBRARIES]:
            del call
            call = set_up(make, given, spec)
        if not callable(call):
            raise Refusal(f"`{spec['function']}` returned a {type(call).__name__}; have it return the callable to time")
        self.call: Callable[[], Any] = call
        self.mode: str = spec["mode"] or "forward"
        self.upstream: list[Any] = []
        self.leaves: list[Any] = []
        self.is_jax = False

    def run_once(self) -> Pass:
        """The first call, which `prepare` needs to have happened."""
        seed()
        result, jax = self.call(), sys.modules.get("jax")
        self.is_jax = jax is not None and any(map(is_jax_array, jax.tree_util.tree_leaves(result)))
        if jax and self.is_jax:
            # JAX returns before its work is done, or even queued.
            launch, wait = self.call, jax.block_until_ready
            self.call, result = lambda: wait(launch()), jax.tree_util.tree_leaves(wait(result))
        outputs = flatten(result)
        del result
        if any(inspect.isawaitable(part) or inspect.isgenerator(part) for part in outputs):
            raise Refusal("returns a coroutine or a generator, which does no work yet; have it run that to its end")
        if self.mode == "forward":
            return Pass(outputs, [])
        torch, tensors = sys.modules.get("torch"), differentiable(outputs)
        if not torch or not tensors:
            raise Refusal("has no backward pass: no output has a gradient; give an input `requires_grad=True`")
        seed()
        self.upstream = [torch.randn(it.shape, device=it.device).to(it.dtype) for it in tensors]
        self.leaves = leaves_of(tensors)
        # A backward pass may use an output's memory for its own ends.
        outputs = [part.detach().clone() if is_tensor(part) else part for part in outputs]
        torch.autograd.backward(tensors, self.fresh_gradients())
        return Pass(outputs, self.leaves)

    def prepare(self, keeps_graph: bool = False) -> Callable[[], Any]:
        """Does whatever is not timed, and returns what is."""
        if self.mode == "forward":
            return self.call
        backward, call, gradients = sys.modules["torch"].autograd.backward, self.call, self.fresh_gradients()
        if self.mode == "full":
            return lambda: backward(differentiable(call()), gradients)
        tensors = differentiable(call())
        return lambda: backward(tensors, gradients, retain_graph=keeps_graph)

    def fresh_gradients(self) -> list[Any]:
        """Copies, since many kernels overwrite them. Nothing is left to accumulate into."""
        for leaf in self.leaves:
            leaf.grad = None
        return [gradient.clone() for gradient in self.upstream]
