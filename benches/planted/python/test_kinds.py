from collections.abc import Callable
from typing import Any

from kinds import KINDS


# The hook needs no import of pytest, which the type checker's environment lacks.
def pytest_generate_tests(metafunc: Any) -> None:
    metafunc.parametrize("kind", list(KINDS))


def test_kind(benchmark: Callable[[Callable[[], None]], None], kind: str) -> None:
    benchmark(KINDS[kind])
