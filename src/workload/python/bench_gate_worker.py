"""A Python worker's end of the conversation with bench-gate, and its stopwatch."""

from __future__ import annotations

import json
import os
import resource
import sys
import time
from typing import Any

import bench_gate_instrument

FOLDER = os.path.dirname(os.path.abspath(__file__))

# The code under test may replace these.
_dumps, _loads, _getrusage, _pread, _now = json.dumps, json.loads, resource.getrusage, os.pread, time.perf_counter
_INSTRUMENT = bench_gate_instrument.find()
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


def _follow_fork() -> None:
    if _SCHEDULE is not None:
        with open("/proc/self/schedstat") as own:
            os.dup2(own.fileno(), _SCHEDULE, inheritable=False)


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

    def start(self) -> None:
        self.before = _getrusage(resource.RUSAGE_SELF), _schedule()
        if _INSTRUMENT:
            _INSTRUMENT.open()

    def stop(self, seconds: float) -> None:
        """With what the calls since the start took by their own timer."""
        if _INSTRUMENT:
            _INSTRUMENT.close()
        after, (ran, queued) = _getrusage(resource.RUSAGE_SELF), _schedule()
        before, (ran_before, queued_before) = self.before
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


class Visit:
    """One benchmark of a suite, from the request to enter it to the request to leave."""

    def __init__(self, channel: Channel, request: dict[str, Any]) -> None:
        _follow_fork()
        if _INSTRUMENT:
            _INSTRUMENT.seed()
        self.channel = channel
        self.warm_up: int = request["warm_up"]
        self.is_first: bool = request["is_first"]
        self.has_entered = self.has_left = False
        self.wanted, self.calls, self.per_call, self.stopwatch, self.began = 0, 0, 0.0, Stopwatch(), 0.0

    def next_turn(self, is_repeatable: bool = True) -> int:
        """How many more calls to time. Once a turn has had them all, waits for the next; 0 is the end."""
        if self.calls >= self.wanted and not self.has_left:
            if self.has_entered:
                self.per_call = self.stopwatch.seconds / self.calls
                cost = (_now() - self.began) / (self.calls + self.warm_up)
                self.channel.reply(**self.stopwatch.reply(self.calls), cost=cost)
            else:
                self.channel.reply(is_repeatable=is_repeatable, pid=os.getpid())
            self.has_entered = True
            request = self.channel.receive()
            self.warm_up, self.wanted = request.get("warm_up", 0), request.get("calls", 0)
            self.calls, self.stopwatch, self.began = 0, Stopwatch(), _now()
            self.has_left = self.wanted == 0
        return self.wanted - self.calls

    def add(self, seconds: float, calls: int, is_wall_clock: bool) -> None:
        """Stops the stopwatch. A profile holds only what ran in a function that is called `timed`."""
        self.stopwatch.stop(seconds)
        # The process's CPU time says nothing of another timer's seconds.
        self.stopwatch.is_blind |= not is_wall_clock
        self.calls += calls

    def give(self, value: float) -> None:
        """In place of a time, in every turn."""
        while calls := self.next_turn(is_repeatable=False):
            self.calls, self.stopwatch.seconds, self.stopwatch.is_blind = calls, value * calls, True
