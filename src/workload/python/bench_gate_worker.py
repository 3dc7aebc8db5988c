"""A Python worker's end of the conversation with bench-gate, and its stopwatch."""

from __future__ import annotations

import json
import os
import resource
import sys
from typing import Any, Callable

FOLDER = os.path.dirname(os.path.abspath(__file__))

# The code under test may replace these.
_dumps, _loads, _getrusage, _pread = json.dumps, json.loads, resource.getrusage, os.pread
_SCHEDULE = os.open("/proc/self/schedstat", os.O_RDONLY) if os.path.exists("/proc/self/schedstat") else None

# Of a turn. Whatever it waits for longer may itself have been kept from a core, and we cannot see for how long.
MOST_WAITING = 0.05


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


def _schedule() -> tuple[float, float]:
    """For how many seconds the main thread has run, and waited for a core. `getrusage` brings the first up to date."""
    ran, queued = _pread(_SCHEDULE, 96, 0).split()[:2] if _SCHEDULE is not None else (b"0", b"0")
    return int(ran) / 1e9, int(queued) / 1e9


class Stopwatch:
    """Adds up the seconds of a turn, with and without those for which another program took the core."""

    def __init__(self) -> None:
        self.seconds = self.taken = self.waited = 0.0
        # Only Linux says that reliably.
        self.slept = self.is_blind = sys.platform != "linux"

    def add(self, timed: Callable[[], float]) -> None:
        """`timed` returns its own seconds."""
        before, (ran_before, queued_before) = _getrusage(resource.RUSAGE_SELF), _schedule()
        seconds = timed()
        after, (ran, queued) = _getrusage(resource.RUSAGE_SELF), _schedule()
        self.seconds += seconds
        if after.ru_nvcsw > before.ru_nvcsw:
            away = max(0.0, seconds - (ran - ran_before))
            taken = min(away, queued - queued_before)
            self.slept, self.taken, self.waited = True, self.taken + taken, self.waited + away - taken
        elif after.ru_nivcsw > before.ru_nivcsw:
            self.taken += max(0.0, seconds - (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime))

    def reply(self, calls: int) -> dict[str, object]:
        own = self.seconds - self.taken
        is_known = not self.is_blind and self.waited <= MOST_WAITING * own
        return {"seconds": self.seconds / calls, "undisturbed": own / calls if is_known else None, "slept": self.slept}
