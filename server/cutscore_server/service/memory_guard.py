"""Keeps the calls together within the server's memory. Otherwise the system would end them all.

A call says what it holds as its rows arrive, and is refused once the work on them would not fit.
That is an estimate, so the watchdog also looks at what the server really takes.
"""

import math
import time
from contextlib import suppress
from pathlib import Path

import psutil

from cutscore_api.errors import LimitError, UnavailableError
from cutscore_server.memory import give_back
from cutscore_server.service.served_call import ServedCall

# The rest is for what calls take between two looks, and for other programs.
_DEFAULT_SHARE = 0.8
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_QUIET_SECONDS = 1.0
# A call that needs less than this, and has not run for longer, is never the cause of a shortage.
_SMALL_BYTES, _SHORT_SECONDS = 16 << 20, 5.0


def _default_limit() -> int:
    sizes = [psutil.virtual_memory().total]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # no container, or "max"
            sizes.append(int(Path(path).read_text()))
    return int(_DEFAULT_SHARE * min(sizes))


class MemoryGuard:
    def __init__(self, limit: int | None, running: set[ServedCall]) -> None:
        self.limit = limit or _default_limit()
        self._running = running
        self._process = psutil.Process()
        self._at_rest = self._measure()
        self._give_back_at = math.inf
        self._spare_others_until = -math.inf

    def claim(self, call: ServedCall) -> None:
        """Stops a call whose need has grown past what the others leave."""
        if call.need < _SMALL_BYTES:
            return
        room = self.limit - self._at_rest
        if sum(each.need for each in self._running.copy() if not each.error) > room:
            self._stop(call, fits_alone=call.need <= room)

    def give_back_when_quiet(self) -> None:
        self._give_back_at = time.monotonic() + _QUIET_SECONDS

    def look(self) -> None:
        if running := self._running.copy():
            self._stop_largest_if_past_limit(running)
        elif time.monotonic() > self._give_back_at:
            self._give_back_at = math.inf
            give_back()
            self._at_rest = self._measure()

    def _stop_largest_if_past_limit(self, running: set[ServedCall]) -> None:
        """Until a stopped call has let go of its memory, the others are left alone."""
        now = time.monotonic()
        large = [call for call in running if call.need >= _SMALL_BYTES]
        # Where no call has said that it holds much, the cause is likeliest to be the oldest.
        old = [call for call in running if now - call.started > _SHORT_SECONDS]
        if not (large or old):
            return
        cause = max(large, key=lambda c: c.need) if large else min(old, key=lambda c: c.started)
        if cause.error:
            self._spare_others_until = now + _QUIET_SECONDS
        elif now > self._spare_others_until and self._measure() > self.limit:
            give_back()
            if self._measure() > self.limit:
                self._stop(cause, fits_alone=len(large or old) > 1)
                self._spare_others_until = now + _QUIET_SECONDS

    def _stop(self, call: ServedCall, fits_alone: bool) -> None:
        reason = "MAX_MEMORY_BYTES"
        limit = f"the server's limit on memory, CUTSCORE_{reason}, of {self.limit:,}"
        call.stop(
            UnavailableError(reason, f"With other calls, this would pass {limit}. Try again.")
            if fits_alone
            else LimitError(reason, f"This needs more than {limit}.")
        )

    def _measure(self) -> int:
        children = sum(call.child_bytes for call in self._running.copy())
        return int(self._process.memory_info().rss) + children
