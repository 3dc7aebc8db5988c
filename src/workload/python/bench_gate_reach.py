"""Which of the project's functions a benchmark runs, and a digest of each that is alike wherever it stands."""

from __future__ import annotations

import ast
import hashlib
import os
import sys
import threading
import traceback
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any

from bench_gate_imports import OwnCode

# They compile a function from its source or its bytecode, and then Python never runs it.
COMPILERS = {"numba", "triton", "torch", "jax", "tensorflow", "taichi", "warp", "cupy", "pythran"}
PLAIN_DECORATORS = {
    *("property", "setter", "deleter", "staticmethod", "classmethod", "abstractmethod", "overload", "override"),
    *("final", "cache", "lru_cache", "cached_property", "wraps", "contextmanager", "fixture", "parametrize"),
}
STARTS_A_PROCESS = {"subprocess.Popen", "os.fork", "os.forkpty", "os.system", "os.posix_spawn", "os.exec"}
# Those that open a source in order to import it, or to show a traceback.
IMPORTERS = ("importlib", "_frozen_importlib", "_pytest", "linecache", "bench_gate_reach")
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class Reach:
    def __init__(self, own_code: OwnCode, differing: list[str]) -> None:
        self.own_code, self.differing = own_code, set(differing)
        self.names = {os.path.basename(file) for file in differing}
        self.packages = {own_code.root, *(own_code.package_of(os.path.join(own_code.root, it)) for it in differing)}
        # By identity, since equal functions of two files compare as equal.
        self.entered: dict[int, CodeType] = {}
        self.is_blind = False
        self.at_start: tuple[list[str], bool] | None = None
        self.files: dict[str, str | None] = {}
        loaded = (getattr(module, "__file__", None) for module in list(sys.modules.values()))
        self.began_late = any(self.own_file(file) for file in loaded if isinstance(file, str))
        entered = self.entered

        def trace(frame: FrameType, _event: str, _argument: object) -> None:
            code = frame.f_code
            entered[id(code)] = code

        self.trace, self.set_trace = trace, sys.settrace
        sys.addaudithook(self.audit)
        threading.settrace(trace)
        sys.settrace(trace)
        # pytest-benchmark switches tracing off around the calls that it times.
        sys.settrace = lambda wanted: self.set_trace(wanted) if wanted and wanted is not sys.gettrace() else None

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        is_source = event == "open" and os.path.basename(str(arguments[0])) in self.names
        if event == "sys.settrace":
            self.is_blind |= sys.gettrace() is self.trace
        elif event in STARTS_A_PROCESS:
            # pytest's plugins describe the machine as they start.
            callers = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe()))
            is_own = self.at_start is not None or any(map(self.own_file, callers))
            self.is_blind |= is_own and "'git'" not in str(arguments[:2])
        elif is_source and self.own_file(str(arguments[0])) in self.differing:
            frame = sys._getframe(1)
            while frame.f_back and frame.f_globals.get("__name__", "").startswith(("pathlib", "tokenize")):
                frame = frame.f_back
            self.is_blind |= not frame.f_globals.get("__name__", "").startswith(IMPORTERS)

    def own_file(self, path: str) -> str | None:
        """Its path from the root."""
        if path not in self.files:
            real = os.path.realpath(path)
            is_own = self.own_code.package_of(real) in self.packages and real.endswith(".py") and os.path.isfile(real)
            self.files[path] = os.path.relpath(real, self.own_code.root) if is_own else None
        return self.files[path]

    def take(self) -> tuple[list[str], bool]:
        codes, is_blind = list(self.entered.values()), self.is_blind
        self.entered.clear()
        self.is_blind = False
        own = ((file, code) for code in codes if (file := self.own_file(code.co_filename)))
        # Lambdas, comprehensions and classes are part of what defines them.
        named = ((file, code) for file, code in own if code.co_name == "<module>" or _is_function(code))
        return [f"{file}:{0 if code.co_name == '<module>' else code.co_firstlineno}" for file, code in named], is_blind

    def end_start(self) -> None:
        """Whatever has run so far, such as imports, counts for every benchmark."""
        ids, is_blind = self.take()
        self.include(None if is_blind else ids)

    def include(self, ids: list[str] | None) -> None:
        """So do these, which `ran` gave in another process."""
        earlier, was_blind = self.at_start or ([], False)
        self.at_start = (list({*earlier, *(ids or ())}), was_blind or ids is None)

    def ran(self) -> list[str] | None:
        """Since it was last asked. `None` if edited code may have been used unseen."""
        (earlier, was_blind), (ids, is_blind) = self.at_start or ([], True), self.take()
        return None if was_blind or is_blind or not COMPILERS.isdisjoint(sys.modules) else [*earlier, *ids]

    def outline(self) -> dict[str, object]:
        self.set_trace(None)
        files = sorted({file for file in self.files.values() if file})
        functions = [function for file in files for function in self.functions_of(file)]
        self.is_blind = False
        self.set_trace(self.trace)
        return {"files": files, "functions": functions}

    def functions_of(self, file: str) -> Iterator[dict[str, object]]:
        with open(os.path.join(self.own_code.root, file), "rb") as source:
            module = ast.parse(source.read())
        waiting: list[tuple[str, Any, list[ast.stmt]]] = [("", module, module.body)]
        stored: set[str] = set()
        for name, node, body in waiting:
            own = ast.Module(body, [])
            waiting += _cut_out_functions(own, f"{name}." if name else "")
            uses = (it for it in ast.walk(own) if isinstance(it, (ast.Name, ast.Attribute)))
            mentions = {_last_name(it) for it in uses if isinstance(it.ctx, ast.Load)}
            decorators = getattr(node, "decorator_list", [])
            if not name:
                stored, mentions = mentions, set()
            is_special = name.endswith("__") or any(_last_name(it) not in PLAIN_DECORATORS for it in decorators)
            yield {
                "id": f"{file}:{min([node.lineno, *(it.lineno for it in decorators)]) if name else 0}",
                "file": file,
                "name": name,
                "digest": hashlib.sha256(ast.dump(own).encode()).hexdigest() if file in self.differing else "",
                "mentions": sorted(mentions),
                "is_stored": is_special or name.rpartition(".")[2] in stored,
            }


def _is_function(code: CodeType) -> bool:
    is_optimised = code.co_flags & 1
    return bool(is_optimised) and not code.co_name.startswith("<")


def _last_name(node: ast.AST) -> str:
    if isinstance(node, ast.Call):
        return _last_name(node.func)
    return str(getattr(node, "attr", getattr(node, "id", "")))


def _cut_out_functions(node: ast.AST, prefix: str) -> Iterator[tuple[str, ast.AST, list[ast.stmt]]]:
    """Leaves their signatures, which run where they are defined, and takes out docstrings."""
    if isinstance(node, (ast.Module, ast.ClassDef)) and ast.get_docstring(node) is not None:
        node.body = node.body[1:]
    for child in ast.iter_child_nodes(node):
        if isinstance(child, FUNCTIONS):
            body, child.body = child.body, []
            yield prefix + child.name, child, body
        elif not isinstance(child, ast.expr):
            yield from _cut_out_functions(
                child, f"{prefix}{child.name}." if isinstance(child, ast.ClassDef) else prefix
            )
