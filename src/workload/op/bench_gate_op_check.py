"""A variant's outputs and gradients against the reference variant's, by the rule of kernel cases."""

from __future__ import annotations

import math
import statistics
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

from bench_gate_op_call import Pass, Refusal, is_numbers, is_tensor

# Compared at a time, so that a check needs little memory beside the op's.
CHUNK = 1 << 22
MAGNITUDE_SAMPLES = 4099


class Gradient(NamedTuple):
    shape: tuple[int, ...]
    # The input's first elements, which tell inputs of one shape apart.
    start: list[float]
    value: Any


class Results(NamedTuple):
    """Copied to the host, where the next variant can neither overwrite them nor lack their room."""

    outputs: list[Any]
    gradients: list[Gradient]

    @staticmethod
    def of(done: Pass) -> Results:
        starts = [leaf.detach().flatten()[:16].real.bfloat16().tolist() for leaf in done.leaves]
        gradients = [Gradient(tuple(it.shape), start, on_host(it.grad)) for it, start in zip(done.leaves, starts)]
        return Results([on_host(part) for part in done.outputs], [it for it in gradients if it.value is not None])


class Tolerance(NamedTuple):
    rtol: float | None
    atol: float | None
    # By the name of an element type.
    default_rtol: dict[str, float]


def on_host(value: Any) -> Any:
    if is_tensor(value):
        return value.detach().to_dense().to("cpu", copy=True)
    if hasattr(value, "__cuda_array_interface__") and hasattr(value, "get"):
        return value.get()
    if hasattr(value, "__array__"):
        return sys.modules["numpy"].array(value)
    return list(value) if is_numbers(value) else value


def check(
    actual: Results, expected: Results, variant: object, given: dict[str, Any], default_rtol: dict[str, float]
) -> str | None:
    """Raises if they differ. Returns what could not be compared."""
    tolerance, against = Tolerance(given["rtol"], given["atol"], default_rtol), f"against the variant `{variant}`"
    if len(actual.outputs) != len(expected.outputs):
        raise Refusal(f"wrong output {against}: it returns {len(actual.outputs)} values, not {len(expected.outputs)}")
    for number, pair in enumerate(zip(actual.outputs, expected.outputs), 1):
        if difference := differ(pair[0], pair[1], tolerance):
            which = f" {number}" if len(expected.outputs) > 1 else ""
            raise Refusal(f"wrong output{which} {against}: {difference}")
    shapes = {it.shape for it in expected.gradients}
    has_other_inputs = any(it.shape not in shapes for it in actual.gradients)
    note = None if expected.outputs else "it returns nothing, so its results were not checked"
    for wanted in expected.gradients:
        alike = [it for it in actual.gradients if it.shape == wanted.shape]
        candidates = [it for it in alike if it.start == wanted.start] or alike
        differences = [differ(it.value, wanted.value, tolerance) for it in candidates]
        if not candidates and has_other_inputs:
            note = "its inputs are laid out unlike the reference's, so not every gradient was checked"
        elif all(differences):
            difference = differences[0] if differences else "it has none"
            raise Refusal(f"wrong gradient of the input of shape {list(wanted.shape)}, {against}: {difference}")
    return note


def differ(actual: Any, expected: Any, tolerance: Tolerance) -> str | None:
    if not (is_numeric(actual) and is_numeric(expected)):
        has_equality = any("__eq__" in vars(kind) for kind in type(expected).__mro__[:-1])
        is_same = not is_numeric(actual) and not is_numeric(expected) and (not has_equality or bool(actual == expected))
        return None if is_same else f"it is {actual!r:.60}, not {expected!r:.60}"
    if shape(actual) != shape(expected):
        return f"its shape is {shape(actual)}, not {shape(expected)}"
    rtol = tolerance.rtol
    if rtol is None:
        rtol = max(tolerance.default_rtol.get(element_type(it), 0.0) for it in (actual, expected))
    actual, expected = flat(actual, like=expected), flat(expected, like=actual)
    atol = rtol * typical_magnitude(expected) if tolerance.atol is None else tolerance.atol
    count, first = 0, None
    for index, number in wrong_places(actual, expected, rtol, atol):
        count, first = count + number, index if first is None else first
    if first is None:
        return None
    ours, theirs = (it[first] if isinstance(it, list) else it[first].item() for it in (actual, expected))
    return (
        f"{count} of {len(expected)} elements differ; [{first}] is {ours:.7g}, not {theirs:.7g}. "
        f"The tolerance is rtol {rtol:g}, atol {atol:.3g}"
    )


def wrong_places(actual: Any, expected: Any, rtol: float, atol: float) -> Iterator[tuple[int, int]]:
    """For each stretch with wrong elements, the first of them and how many they are."""

    def is_close(ours: Any, theirs: Any) -> Any:
        # Large integers that differ can be the same as floats.
        if rtol == 0 and atol == 0:
            return ours == theirs
        ours, theirs = widened(ours), widened(theirs)
        return (ours == theirs) | ((abs(theirs) < math.inf) & (abs(ours - theirs) <= atol + rtol * abs(theirs)))

    if isinstance(expected, list):
        yield from ((index, 1) for index, pair in enumerate(zip(actual, expected)) if not is_close(*pair))
        return
    for start in range(0, len(expected), CHUNK):
        wrong = ~is_close(actual[start : start + CHUNK], expected[start : start + CHUNK])
        if wrong.any():
            yield start + int((wrong * 1).argmax()), int(wrong.sum())


def is_numeric(value: Any) -> bool:
    is_array = hasattr(value, "dtype") and getattr(value.dtype, "kind", "f") in "biufc"
    return is_array or isinstance(value, (int, float)) or is_numbers(value)


def shape(value: Any) -> list[int]:
    return [len(value)] if isinstance(value, list) else list(getattr(value, "shape", ()))


def element_type(value: Any) -> str:
    if hasattr(value, "dtype"):
        name = str(value.dtype).rpartition(".")[2].removesuffix("uz")
        return {"complex64": "float32", "complex128": "float64", "float8_e5m2fn": "float8_e5m2"}.get(name, name)
    numbers = value if isinstance(value, list) else [value]
    return "float64" if any(isinstance(number, float) for number in numbers) else "int"


def flat(value: Any, like: Any) -> Any:
    """In one dimension, and in the richer library of the two."""
    if is_tensor(value):
        return value.reshape(-1)
    if is_tensor(like):
        torch = sys.modules["torch"]
        return torch.as_tensor(value, dtype=None if hasattr(value, "dtype") else torch.float64).reshape(-1)
    if hasattr(value, "dtype") or hasattr(like, "dtype"):
        return sys.modules["numpy"].asarray(value).reshape(-1)
    return value if isinstance(value, list) else [value]


def widened(values: Any) -> Any:
    if is_tensor(values):
        return values if values.is_complex() else values.double()
    return values.astype(float) if hasattr(values, "dtype") and values.dtype.kind != "c" else values


def typical_magnitude(values: Any) -> float:
    """The median size of the elements that are not zero, which a few huge ones do not move."""
    # Odd, so that it does not keep to a few columns.
    some = widened(values[:: (len(values) // MAGNITUDE_SAMPLES) | 1])
    sizes = [abs(number) for number in (some if isinstance(some, list) else some.tolist())]
    return float(statistics.median([size for size in sizes if 0 < size < math.inf] or [0.0]))
