"""Decodes Arrow IPC streams from strangers: each message's claims are checked before it is read."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from cutscore_api.errors import InputError
from cutscore_api.limits import Limits

_MAX_HEADER_BYTES = 32 << 20
_ROWS_WITHOUT_BYTES = 1 << 20
_LONG_BATCH_ROWS = 4096
_DICTIONARY_BATCH, _RECORD_BATCH = 2, 3  # Arrow's Message.fbs


def bad_stream(name: str, problem: str) -> InputError:
    return InputError("BAD_ARROW_STREAM", f"The Arrow stream of the {name} table {problem}")


class _Bytes:
    """Reads exact lengths from chunks that were cut anywhere."""

    def __init__(self, chunks: Iterator[bytes], name: str) -> None:
        self._chunks = chunks
        self._name = name
        self._rest = memoryview(b"")

    def has_more(self) -> bool:
        while not self._rest:
            chunk = next(self._chunks, None)
            if chunk is None:
                return False
            self._rest = memoryview(chunk)
        return True

    def read(self, size: int) -> memoryview:
        # Arrow's pool aligns its memory and reuses it, where malloc would map fresh pages.
        whole = memoryview(pa.allocate_buffer(size)).cast("B")
        filled = 0
        while filled < size:
            if not self.has_more():
                raise bad_stream(self._name, "is cut off.")
            part, self._rest = self._rest[: size - filled], self._rest[size - filled :]
            whole[filled : filled + len(part)] = part
            filled += len(part)
        return whole


@dataclass(frozen=True)
class _Flatbuffer:
    """One table of a message's header. pyarrow shows these only after decoding the message."""

    content: memoryview
    at: int

    def _number(self, form: str, at: int) -> int:
        if at < 0:
            raise struct.error
        return int(struct.unpack_from(form, self.content, at)[0])

    def place(self, slot: int) -> int | None:
        slots = self.at - self._number("<i", self.at)
        entry = 4 + 2 * slot
        offset = self._number("<H", slots + entry) if entry < self._number("<H", slots) else 0
        return self.at + offset if offset else None

    def number(self, slot: int, form: str = "<q") -> int:
        at = self.place(slot)
        return 0 if at is None else self._number(form, at)

    def table(self, slot: int) -> "_Flatbuffer":
        at = self.place(slot)
        if at is None:
            raise struct.error
        return _Flatbuffer(self.content, at + self._number("<I", at))

    def pairs(self, slot: int) -> list[tuple[int, ...]]:
        if self.place(slot) is None:
            return []
        at = self.table(slot).at
        end = at + 4 + 16 * self._number("<I", at)
        return list(struct.iter_unpack("<qq", self.content[at + 4 : end]))


class _CheckedStream:
    """The file that pyarrow reads one stream from."""

    closed = False

    def __init__(self, source: _Bytes, name: str, limits: Limits) -> None:
        self._source = source
        self._name = name
        self._limits = limits
        self._dictionary_bytes = 0
        self._parts = self._checked_parts()
        self._rest = memoryview(b"")

    def read(self, size: int) -> memoryview:
        if size and not self._rest:
            self._rest = next(self._parts, self._rest)
        part, self._rest = self._rest[:size], self._rest[size:]
        return part

    def _checked_parts(self) -> Iterator[memoryview]:
        while self._source.has_more():
            prefix = self._source.read(8)
            marker, size = struct.unpack("<ii", prefix)
            if marker != -1 or not 0 <= size <= _MAX_HEADER_BYTES:
                raise bad_stream(self._name, "is not in the IPC streaming format.")
            yield prefix
            header = self._source.read(size)
            body_size = self._body_size(header)
            yield header
            if body_size:
                yield self._source.read(body_size)

    def _body_size(self, header: memoryview) -> int:
        message = _Flatbuffer(header, struct.unpack_from("<I", header)[0])
        kind, size = message.number(1, "<B"), message.number(3)
        if size < 0:
            raise struct.error
        self._limits.check("max_batch_bytes", size, "Send smaller batches.")
        if kind == _RECORD_BATCH:
            self._check_batch(message.table(2), size)
        elif kind == _DICTIONARY_BATCH:
            self._check_batch(message.table(2).table(1), size)
            if message.table(2).number(2, "<B"):  # a delta, which adds to the dictionary so far
                self._dictionary_bytes += size
                self._limits.check("max_batch_bytes", self._dictionary_bytes)
        return size

    def _check_batch(self, batch: _Flatbuffer, size: int) -> None:
        if batch.place(3) is not None:
            raise bad_stream(self._name, "is compressed. Send it uncompressed.")
        lengths = [abs(length) for length, _ in batch.pairs(1)]
        rows = max([batch.number(0), *lengths])
        if rows > 8 * size + _ROWS_WITHOUT_BYTES or sum(abs(n) for _, n in batch.pairs(2)) > size:
            raise bad_stream(self._name, "claims more than its bytes can hold.")
        self._limits.check("max_batch_bytes", sum(lengths), "Send smaller batches.")


def _validate(batch: pa.RecordBatch) -> None:
    """Arrow checks UTF-8 cell by cell, which a long column all in ASCII can be spared."""
    if batch.num_rows >= _LONG_BATCH_ROWS and pa.string() in batch.schema.types:
        batch.validate()
        batch = pa.record_batch(list(map(_bytes_if_ascii, batch.columns)), batch.schema.names)
    batch.validate(full=True)


def _bytes_if_ascii(array: pa.Array) -> pa.Array:
    if array.type != pa.string():
        return array
    is_ascii = np.frombuffer(array.buffers()[2] or b"", np.uint8).max(initial=0) < 128
    return array.view(pa.binary()) if is_ascii else array


def read_batches(chunks: Iterator[bytes], name: str, limits: Limits) -> Iterator[pa.RecordBatch]:
    """The valid batches of one stream or several. A stream with none gives an empty one."""
    source = _Bytes(chunks, name)
    try:
        while source.has_more():
            reader = pa.ipc.open_stream(_CheckedStream(source, name, limits))
            limits.check("max_columns", len(reader.schema.names))
            empty = True
            for batch in reader:
                _validate(batch)
                empty = False
                yield batch
            if empty:
                yield pa.record_batch([pa.nulls(0, f.type) for f in reader.schema], reader.schema)
    except (pa.ArrowException, OSError, struct.error, UnicodeError):
        # Arrow's own message may quote the data.
        raise bad_stream(name, "is damaged.") from None
