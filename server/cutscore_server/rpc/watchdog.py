"""Looks in on the server a few times a second. Above all it cancels calls that are stuck on their
client, as a blocked read or write has no time-out."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import grpc

_ROUND_SECONDS = 0.25


class Watchdog:
    def __init__(self) -> None:
        self._watched: dict[grpc.ServicerContext, Callable[[], bool]] = {}
        self._chore: tuple[float, Callable[[], None]] | None = None
        self._duties: list[Callable[[], None]] = []
        self._stopped = threading.Event()
        threading.Thread(target=self._patrol, name="cutscore-watchdog", daemon=True).start()

    @contextmanager
    def watching(
        self, context: grpc.ServicerContext, is_stuck: Callable[[], bool]
    ) -> Iterator[None]:
        self._watched[context] = is_stuck
        try:
            yield
        finally:
            del self._watched[context]

    def each_round(self, duty: Callable[[], None]) -> None:
        self._duties.append(duty)

    def when_quiet(self, chore: Callable[[], None]) -> None:
        """Does `chore` once a second has passed with no further word and no call under way."""
        self._chore = time.monotonic() + 1, chore

    def stop(self) -> None:
        self._stopped.set()

    def _patrol(self) -> None:
        while not self._stopped.wait(_ROUND_SECONDS):
            for context, is_stuck in self._watched.copy().items():
                if is_stuck():
                    context.cancel()
            for duty in self._duties:
                duty()
            if self._chore and not self._watched and time.monotonic() > self._chore[0]:
                (_, chore), self._chore = self._chore, None
                chore()
