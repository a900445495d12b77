"""Runs small calls ahead of the real ones, so that their kernels are compiled or loaded.

numba compiles on one core. So once a kernel is found missing, each analysis after the first gets
a process of its own, which fills the cache that this one reads.
"""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from multiprocessing.process import BaseProcess

import psutil

from cutscore_api.limits import Limits
from cutscore_api.options import ANALYSES
from cutscore_api.streams import batches_of
from cutscore_server import calls
from cutscore_server.analyses.call import Call, Example
from cutscore_server.data.sources import Source
from cutscore_server.registry import IMPLEMENTATIONS
from cutscore_server.startup import collect_garbage_rarely, do_without_pandas
from cutscore_server.statistics.support.compiled import cache_is_writable, when_compiling
from cutscore_server.statistics.support.parallel import CORES

# The most that a process takes while it compiles.
_COMPILER_BYTES = 800 << 20


def warm_up(should_stop: Callable[[], bool], memory: int = 0) -> None:
    """Compiles or loads every kernel, in as many processes as `memory` bytes allow."""
    examples = {name: list(IMPLEMENTATIONS[name].warm_up()) for name in ANALYSES}
    with compiling_ahead(examples, memory):
        for name, its_examples in examples.items():
            for example in its_examples:
                if should_stop():
                    return
                _run(name, example)


@contextmanager
def compiling_ahead(examples: Mapping[str, Sequence[Example]], memory: int) -> Iterator[None]:
    """For a caller that is about to run these examples of each analysis, in order."""
    helpers: list[BaseProcess] = []

    @cache
    def start_helpers() -> None:
        room = min(memory, psutil.virtual_memory().available) // _COMPILER_BYTES
        if CORES > 1 and cache_is_writable():
            context = multiprocessing.get_context("spawn")
            with suppress(OSError):  # no process can start
                for share in list(examples.items())[1:room]:
                    (helper := context.Process(target=_help, args=share, daemon=True)).start()
                    helpers.append(helper)

    try:
        with when_compiling(start_helpers):
            yield
    finally:
        for helper in helpers:
            helper.kill()
            helper.join()


def _help(name: str, examples: Sequence[Example]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to act on
    threading.Thread(target=_end_with_parent, daemon=True).start()
    do_without_pandas()
    collect_garbage_rarely()
    with suppress(Exception):  # the parent will meet the same fault, and report it
        for example in reversed(examples):  # to meet the parent, and not to run beside it
            _run(name, example)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)


def _run(name: str, example: Example) -> None:
    options, tables = example
    call = Call(Limits())
    call.tables = {
        role: Source(role, batches_of(table), call.limits, call.progress)
        for role, table in tables.items()
    }
    with call.resources:
        calls.answer(ANALYSES[name], ANALYSES[name].spec(options), call)
