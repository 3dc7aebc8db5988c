"""A Python worker's end of the conversation with bench-gate, and its stopwatch."""

from __future__ import annotations

import json
import os
import resource
import sys
from typing import Any, Callable

FOLDER = os.path.dirname(os.path.abspath(__file__))

# The code under test may replace these.
_dumps, _loads, _getrusage = json.dumps, json.loads, resource.getrusage


class Channel:
    """Requests and replies, a line of JSON each, through two named pipes."""

    def __init__(self, folder: str) -> None:
        self._requests = open(os.path.join(folder, "requests"), "rb")
        self._replies = open(os.path.join(folder, "replies"), "wb")

    def receive(self) -> dict[str, Any]:
        """The next request. A closed pipe asks the worker to quit."""
        line = self._requests.readline()
        request: dict[str, Any] = _loads(line) if line else {"ask": "quit"}
        return request

    def reply(self, **fields: object) -> None:
        self._replies.write(_dumps(fields).encode() + b"\n")
        self._replies.flush()


def without_preemption(timed: Callable[[], float]) -> tuple[float, bool]:
    """The seconds that `timed` returns, less any for which another program took the core, and whether it slept.

    Only Linux says reliably whether a process slept. If it did, all of the time counts.
    """
    before = _getrusage(resource.RUSAGE_SELF)
    seconds = timed()
    after = _getrusage(resource.RUSAGE_SELF)
    slept = sys.platform != "linux" or after.ru_nvcsw > before.ru_nvcsw
    if not slept and after.ru_nivcsw > before.ru_nivcsw:
        seconds = min(seconds, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
    return seconds, slept
