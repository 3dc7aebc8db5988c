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


class Stopwatch:
    """Adds up the seconds of a turn, with and without those for which another program took the core."""

    def __init__(self) -> None:
        self.seconds = self.taken = 0.0
        # Only Linux says that reliably.
        self.slept = sys.platform != "linux"

    def add(self, timed: Callable[[], float]) -> None:
        """`timed` returns its own seconds."""
        before = _getrusage(resource.RUSAGE_SELF)
        seconds = timed()
        after = _getrusage(resource.RUSAGE_SELF)
        self.seconds += seconds
        self.slept |= after.ru_nvcsw > before.ru_nvcsw
        if after.ru_nivcsw > before.ru_nivcsw:
            self.taken += max(0.0, seconds - (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime))

    def reply(self, calls: int) -> dict[str, object]:
        undisturbed = None if self.slept else (self.seconds - self.taken) / calls
        return {"seconds": self.seconds / calls, "undisturbed": undisturbed}
