"""Reads an upload from a stranger.

Text and plain Arrow take no more room than they came in, and are read here. Every other format can
unpack to any size inside a native library, so a process with capped memory and time reads it.

That child is sent the file and returns an Arrow stream, each as pieces that end with an empty one.
Its error, or null, follows as JSON: a hostile file may have taken it over, so nothing is unpickled.
The child imports this module, which must therefore not import the analyses, as they load slowly.
"""

import json
import multiprocessing
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import IO, Any

import psutil
import pyarrow as pa

from cutscore_api.errors import CutscoreError, LimitError, error_class, no_scratch_space, quoted
from cutscore_api.ipc import read_batches
from cutscore_api.limits import DESCRIPTIONS, Limits
from cutscore_api.streams import CHUNK_BYTES, chunks, sliced
from cutscore_formats.kinds import HEAD_BYTES, kind_of
from cutscore_formats.options import ReadOptions
from cutscore_formats.reading import read_file
from cutscore_server.startup import do_without_pandas

# Real files unpack to far less than this, and are read far more quickly.
_LEAST_MEMORY, _MEMORY_A_BYTE = 768 << 20, 300
_LEAST_SECONDS, _SECONDS_A_MEGABYTE = 20, 5
_WATCH_SECONDS = 0.05
# About what a child takes before it reads anything. Most is code that it shares with the server.
_IDLE_CHILD_BYTES = 80 << 20
OnMemory = Callable[[int], None]


def scratch_file() -> IO[bytes]:
    """In memory up to 1 MiB, and beyond that in an already unlinked file."""
    return tempfile.SpooledTemporaryFile(1 << 20, dir=os.environ.get("CUTSCORE_SCRATCH"))


def pieces_of(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(0)
    return iter(partial(file.read, CHUNK_BYTES), b"")


def decode(
    file: IO[bytes], name: str, options: ReadOptions, on_memory: OnMemory
) -> Iterator[pa.RecordBatch]:
    """`name` is what the client calls the file. It is for messages, and is never opened.

    `on_memory` is told how many bytes a child takes, and may raise to stop it.
    """
    file.seek(0)
    kind = kind_of(file.read(HEAD_BYTES))
    if kind == "text":
        return _read(file, name, options)
    is_plain = kind == "arrow-stream"
    pieces = pieces_of(file) if is_plain else _read_in_child(file, name, options, on_memory)
    return read_batches(pieces, quoted(name), options.limits)


def _read(file: IO[bytes], name: str, options: ReadOptions) -> Iterator[pa.RecordBatch]:
    file.seek(0)
    return sliced(read_file(file, name, options))


def _read_in_child(
    file: IO[bytes], name: str, options: ReadOptions, on_memory: OnMemory
) -> Iterator[bytes]:
    size = file.seek(0, os.SEEK_END)
    memory = _LEAST_MEMORY + min(size * _MEMORY_A_BYTE, options.limits.max_held_bytes)
    seconds = _LEAST_SECONDS + (size * _SECONDS_A_MEGABYTE >> 20)
    how = {field: value for field, value in vars(options).items() if field != "check"}
    how["limits"] = Limits(**{name: getattr(options.limits, name) for name in DESCRIPTIONS})
    context = multiprocessing.get_context("spawn")  # every system has it, and it is safe in threads
    try:
        pipe, far_end = context.Pipe()
        with far_end:
            child = context.Process(target=_child, args=(far_end, name, how, memory, seconds))
            child.start()
    except OSError as error:
        raise LimitError("NO_PROCESS", f"No process could start: {error.strerror}.") from None
    threading.Thread(target=_watch, args=(child, memory, seconds, on_memory)).start()
    try:
        with pipe:
            with file, suppress(ConnectionError):  # a child that gave up early has said why
                _send(pipe, pieces_of(file))
            yield from _receive(pipe)
            failure = json.loads(pipe.recv_bytes(CHUNK_BYTES))
    except (EOFError, OSError):
        raise LimitError(
            "UNPACKS_TOO_FAR",
            f"Cannot read {quoted(name)}: it is damaged, or unpacks to far more than its size. "
            f"Its {size:,} bytes may take {memory >> 20:,} MiB and {seconds:,} s. Send it as CSV.",
        ) from None
    if failure:
        status, *details = failure
        raise error_class(status)(*details)


def _send(pipe: Connection, pieces: Iterator[bytes]) -> None:
    try:
        for piece in pieces:
            pipe.send_bytes(piece)
    finally:
        pipe.send_bytes(b"")


def _receive(pipe: Connection) -> Iterator[bytes]:
    return iter(partial(pipe.recv_bytes, CHUNK_BYTES), b"")


def _watch(child: BaseProcess, memory: int, seconds: int, on_memory: OnMemory) -> None:
    """Kills the child once its call is over or it is past a cap. This works on every system."""
    with suppress(CutscoreError, psutil.Error):
        used = psutil.Process(child.pid)
        while (size := used.memory_info().rss) <= memory and sum(used.cpu_times()[:2]) <= seconds:
            on_memory(max(size - _IDLE_CHILD_BYTES, 0))
            child.join(_WATCH_SECONDS)
    child.kill()
    child.join()
    with suppress(CutscoreError):
        on_memory(0)


def _child(pipe: Connection, name: str, how: dict[str, Any], memory: int, seconds: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C drains the server, and must not end this
    for descriptor in (1, 2):  # these are the server's log, and a library may quote the data
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    options = ReadOptions(**how)
    _set_limits(DATA=memory, CPU=seconds, FSIZE=options.limits.max_scratch_bytes)
    pa.set_cpu_count(1)  # threads' stacks count as memory
    do_without_pandas()

    def decoded() -> Iterator[bytes]:
        with scratch_file() as file:
            for piece in _receive(pipe):
                file.write(piece)
            yield from (chunk["ipc"] for chunk in chunks(name, _read(file, name, options)))

    verdict = None
    try:
        _send(pipe, decoded())
    except (CutscoreError, OSError) as failure:
        error = no_scratch_space(failure) if isinstance(failure, OSError) else failure
        verdict = [error.status, *error.args]
    pipe.send_bytes(json.dumps(verdict).encode())


def _set_limits(**caps: int) -> None:
    """A cap that the system keeps as well holds between two looks, and if the server is gone."""
    if sys.platform != "win32":
        import resource

        # A core dump would leave examinees' records on disk.
        for kind, cap in (caps | {"CORE": 0}).items():
            with suppress(ValueError, OSError):  # a lower limit is in force, or macOS refuses DATA
                resource.setrlimit(getattr(resource, f"RLIMIT_{kind}"), (cap, cap))
