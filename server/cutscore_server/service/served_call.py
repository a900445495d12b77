"""One call on the server: its inputs, its work on a thread, and how any thread can stop it."""

import math
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from concurrent.futures import Executor, Future
from contextlib import ExitStack, closing, suppress
from copy import copy
from dataclasses import dataclass
from typing import Any, TypeVar

import pyarrow as pa

from cutscore_api.errors import CutscoreError, cancelled, out_of_memory
from cutscore_api.limits import Limits
from cutscore_api.options import Analysis
from cutscore_api.progress import Progress
from cutscore_api.streams import bundles, sliced
from cutscore_server import calls
from cutscore_server.analyses.call import Call
from cutscore_server.data.sources import Source, held_bytes
from cutscore_server.log import log_fault

Value = TypeVar("Value")
Batches = Iterator[pa.RecordBatch]

# How often a front door looks at work under way, to pass on its progress or its end.
POLL_SECONDS = 0.2
# Progress is repeated this often, so that a client can tell long work from a lost connection.
_REPEAT_SECONDS = 1.0
# Work takes copies of what a call holds, and indices of its rows. These bytes for each were between
# 0.75 and 1.8 times the peaks measured for UniODA, with and without ties, weights and extra tables.
_BYTES_AT_WORK = {"max_held_bytes": 2, "max_held_rows": 32}


@dataclass(frozen=True, kw_only=True)
class _WatchedLimits(Limits):
    """Limits that pass on each amount that they admit."""

    on_check: Callable[[str, float], None]

    def check(self, name: str, amount: float, hint: str = "") -> None:
        super().check(name, amount, hint)
        self.on_check(name, amount)


def known_error(failure: Exception, request_id: str) -> CutscoreError:
    """What to tell the client. It has no traceback, whose frames would keep the data in memory."""
    if isinstance(failure, CutscoreError):
        return copy(failure)
    if isinstance(failure, MemoryError):
        return out_of_memory()
    log_fault(request_id, failure)
    message = f"The server failed. Its log has the details, under {request_id}."
    return CutscoreError("INTERNAL", message)


class ServedCall:
    def __init__(
        self,
        request_id: str,
        limits: Limits,
        workers: Executor,
        claim_memory: Callable[["ServedCall"], None],
    ) -> None:
        self.id = request_id
        self.limits: Limits = _WatchedLimits(**vars(limits), on_check=self._note_held)
        self.resources = ExitStack()  # closed once the work has ended
        self.bytes = 0
        self.rows: dict[str, int] = {}
        self.started = time.monotonic()
        # When the present wait for the client began. None while the server is the one at work.
        self.waiting_since: float | None = self.started
        # Why the call was stopped, and when.
        self.error: CutscoreError | None = None
        self.stopped_at = math.inf
        self.child_bytes = 0  # what the process that reads its upload takes
        self._held_bytes = 0
        self._most_held = dict.fromkeys(_BYTES_AT_WORK, 0.0)
        self._claim_memory = claim_memory
        self._workers = workers
        self._work: Future[Any] | None = None
        self._progress = self._reported = Progress("Working")
        self._reported_at = self.started

    def stop(self, error: CutscoreError | None = None) -> None:
        """The work ends at its next checkpoint. The client is given the first `error`."""
        if not self.error:
            self.error, self.stopped_at = error or cancelled(), time.monotonic()

    def check(self) -> None:
        if self.error:
            raise copy(self.error)

    def wait_for_client(self) -> None:
        """Gives the client `idle_seconds` from now to send or take the next piece."""
        self.check()
        self.waiting_since = time.monotonic()

    def count_bytes(self, size: int) -> None:
        self.bytes += size
        self.limits.check("max_bytes", self.bytes)

    @property
    def need(self) -> float:
        """The bytes of memory that its work is expected to take."""
        own = sum(_BYTES_AT_WORK[name] * most for name, most in self._most_held.items())
        return max(own, self.child_bytes)  # the child has ended before the work begins

    def note_child(self, size: int) -> None:
        self.child_bytes = size
        self._claim_memory(self)
        self.check()

    def _note_held(self, name: str, amount: float) -> None:
        if amount > self._most_held.get(name, math.inf):
            self._most_held[name] = amount
            self._claim_memory(self)
            self.check()

    def _note_progress(self, progress: Progress) -> None:
        self._progress = progress

    def take_progress(self) -> Progress | None:
        """The latest progress, if it is new or due to be repeated."""
        self.check()
        now = time.monotonic()
        if self._progress == self._reported and now - self._reported_at < _REPEAT_SECONDS:
            return None
        self._reported, self._reported_at = self._progress, now
        return self._reported

    @property
    def is_working(self) -> bool:
        return bool(self._work and not self._work.done() and not self.error)

    def start(self, work: Callable[[], Value]) -> Future[Value]:
        """Does `work` on another thread. The future's only exception is a CutscoreError."""

        def run() -> Value:
            try:
                return work()
            except Exception as failure:
                error = known_error(failure, self.id)
            finally:
                self.waiting_since = time.monotonic()
            raise error

        self.waiting_since = None
        self._work = future = self._workers.submit(run)
        return future

    def close(self, then: Callable[[], None]) -> None:
        """Once the work has ended, frees what the call held and calls `then`."""

        def free() -> None:
            with suppress(OSError):  # closing tries again to write what a full disk refused
                self.resources.close()

        work, self._work = self._work, None
        if work and not work.done():
            work.add_done_callback(lambda _: free())
            work.add_done_callback(lambda _: then())
        else:
            then()
            self._workers.submit(free)  # gigabytes of scratch space take seconds to free

    def answer(
        self,
        analysis: Analysis,
        spec: Any,
        tables: Iterable[tuple[str, Batches]],
        files: Mapping[str, bytes],
        page_words: bool = False,
    ) -> calls.Answer:
        """Runs the analysis. The data come last and are streamed; the other tables are held."""
        sources: dict[str, Source] = {}
        call = Call(self.limits, self._note_progress, self.check, sources, files)
        self.resources.enter_context(call.resources)
        self.resources.callback(sources.clear)
        batches: Batches = iter(())
        for name, arriving in tables:
            # An unread stream is held through Arrow's reader, where no garbage collection sees it.
            batches = self.resources.enter_context(closing(self._counted(name, arriving)))
            table = batches if name == "data" else self.hold(batches)
            sources[name] = Source(name, table, self.limits, call.progress)
        answer = calls.answer(analysis, spec, call, page_words)
        for _ in batches:  # no result leaves before the whole request has been read
            pass
        return answer

    def hold(self, batches: Iterable[pa.RecordBatch], hint: str = "") -> list[pa.RecordBatch]:
        """A table in memory. All that are held count towards one limit."""
        kept = []
        for batch in batches:
            self.check()
            self._held_bytes += held_bytes(batch)
            self.limits.check("max_held_bytes", self._held_bytes, hint)
            kept.append(batch)
        return kept

    def _counted(self, name: str, batches: Batches) -> Generator[pa.RecordBatch, None, None]:
        self.rows[name] = 0
        for batch in batches:
            self.check()
            self.rows[name] += batch.num_rows
            yield batch


def result_messages(
    analysis: Analysis, answer: calls.Answer, accepted: Any = None
) -> Iterator[Any]:
    """The protocol's responses that carry a result, with `accepted` in the first."""
    tables = {name: sliced(batches) for name, batches in answer.tables.items()}
    for bundle, is_last in bundles(tables, answer.summary.row_counts):
        last = {"summary": answer.summary, "settings": answer.settings} if is_last else {}
        yield analysis.response_type(accepted=accepted, chunks=bundle, **last)
        accepted = None
