"""Runs small calls ahead of the real ones, so that their kernels are compiled or loaded.

numba compiles on one core. So once a kernel is found missing, each analysis after the first gets
a process of its own, which fills the cache that this one reads.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import IO, Any, cast

import psutil

from cutscore_api.errors import CancelledError, cancelled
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
from cutscore_server.statistics.support.stopping import Check

# The most that a process takes while it compiles.
_COMPILER_BYTES = 800 << 20


def warm_up(should_stop: Callable[[], bool], memory: int = 0) -> None:
    """Compiles or loads every kernel, in as many processes as `memory` bytes allow."""

    def check() -> None:
        if should_stop():
            raise cancelled()

    examples = {name: list(IMPLEMENTATIONS[name].warm_up()) for name in ANALYSES}
    with compiling_ahead(examples, memory), suppress(CancelledError):
        for name, its_examples in examples.items():
            for example in its_examples:
                _run(name, example, check)


@contextmanager
def compiling_ahead(examples: Mapping[str, Sequence[Example]], memory: int) -> Iterator[None]:
    """For a caller that is about to run these examples of each analysis, in order."""
    helpers: list[subprocess.Popen[bytes]] = []

    @cache
    def start_helpers() -> None:
        room = min(memory, psutil.virtual_memory().available) // _COMPILER_BYTES
        shares = list(examples.items())[1:room] if CORES > 1 and cache_is_writable() else []
        # A helper says nothing: this process will meet the same fault, and report it.
        silent: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with suppress(OSError):  # no process can start
            for share in shares:
                command = [sys.executable, "-P", "-m", __name__]
                helpers.append(subprocess.Popen(command, stdin=subprocess.PIPE, **silent))
                with cast(IO[bytes], helpers[-1].stdin) as orders:
                    pickle.dump((os.getpid(), *share), orders)

    try:
        with when_compiling(start_helpers):
            yield
    finally:
        for helper in helpers:
            helper.kill()
            helper.wait()


def _help() -> None:
    do_without_pandas()
    collect_garbage_rarely()
    parent, name, examples = pickle.load(sys.stdin.buffer)

    def check() -> None:
        if not psutil.pid_exists(parent):
            raise cancelled()

    for example in reversed(examples):  # to meet the parent, and not to run beside it
        _run(name, example, check)


def _run(name: str, example: Example, check: Check) -> None:
    options, tables = example
    call = Call(Limits(), check=check)
    call.tables = {
        role: Source(role, batches_of(table), call.limits, call.progress)
        for role, table in tables.items()
    }
    with call.resources:
        calls.answer(ANALYSES[name], ANALYSES[name].spec(options), call)


if __name__ == "__main__":
    _help()
