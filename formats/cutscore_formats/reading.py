"""Hands an open file to the reader for its format."""

import gzip
import io
import os
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any

import pyarrow as pa

from cutscore_api.errors import bad_option, no_scratch_space
from cutscore_formats.kinds import HEAD_BYTES, kind_of, why_unreadable
from cutscore_formats.options import ReadOptions
from cutscore_formats.problems import bad_file, damaged

_STREAMED = ("text", "arrow-stream", "gzip")


class _Rewound(io.RawIOBase):
    """A pipe, with the bytes already taken from it put back."""

    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        self._head = io.BytesIO(head)
        self._rest: Any = rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return int(self._head.readinto(buffer) or self._rest.readinto(buffer))


@contextmanager
def _stored(pipe: IO[bytes]) -> Iterator[IO[bytes]]:
    """A copy in an already unlinked file, which nothing can leave behind."""
    with ExitStack() as stack:
        try:
            folder = os.environ.get("CUTSCORE_SCRATCH")
            file = stack.enter_context(tempfile.TemporaryFile(dir=folder))
            shutil.copyfileobj(pipe, file)
            file.seek(0)
        except gzip.BadGzipFile:
            raise
        except OSError as error:
            raise no_scratch_space(error) from None
        yield file


def read_file(
    file: IO[bytes], name: str, options: ReadOptions, is_pipe: bool = False
) -> Iterator[pa.RecordBatch]:
    """One batch or more. A column's type may change from one to the next."""
    head = file.read(HEAD_BYTES)
    kind = kind_of(head)
    if not head:
        raise bad_file(name, "it is empty.")
    if problem := why_unreadable(head):
        raise bad_file(name, problem)
    if kind == "gzip" and isinstance(file, gzip.GzipFile):
        raise bad_file(name, "it is compressed twice. Unpack it.")
    if options.sheet is not None and kind not in ("workbook", "gzip"):
        raise bad_option("sheet", "`sheet` is for a workbook, and this file is not one.")
    with ExitStack() as stack:
        if not is_pipe:
            file.seek(-len(head), os.SEEK_CUR)
        else:
            file = io.BufferedReader(_Rewound(head, file))
            if kind not in _STREAMED:
                file = stack.enter_context(_stored(file))
        if kind == "gzip":
            yield from _unzipped(file, name, options)
        else:
            yield from _reader(kind)(file, name, kind, options)


def _reader(kind: str) -> Callable[[IO[bytes], str, str, ReadOptions], Iterator[pa.RecordBatch]]:
    """Each reader loads its library, so only the one that is needed is imported."""
    match kind:
        case "text":
            from cutscore_formats.delimited import read
        case "workbook":
            from cutscore_formats.workbook import read
        case "json":
            from cutscore_formats.records import read
        case "parquet" | "arrow" | "arrow-stream":
            from cutscore_formats.columnar import read
        case _:
            from cutscore_formats.statistical import read
    return read


def _unzipped(file: IO[bytes], name: str, options: ReadOptions) -> Iterator[pa.RecordBatch]:
    inner: Any = gzip.GzipFile(fileobj=file, mode="rb")
    try:
        yield from read_file(inner, name.removesuffix(".gz"), options, is_pipe=True)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise damaged(name, "gzip", error) from None
