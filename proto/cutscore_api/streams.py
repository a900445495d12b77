"""Turns record batches into the chunks that the protocol carries."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pyarrow as pa

# A Chunk's fields. Making the message here would copy its bytes twice more.
Piece = dict[str, Any]

CHUNK_BYTES = 1 << 20
BATCH_BYTES = 2 << 20


class _Sink:
    """Collects what an IPC writer writes."""

    closed = False

    def __init__(self) -> None:
        self.parts: list[Any] = []
        self.write = self.parts.append

    def drained(self) -> list[Any]:
        parts = self.parts.copy()
        self.parts.clear()
        return parts


def sliced(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Slices small enough to stay in cache, yet long enough to hide the cost of each column."""
    for batch in batches:
        size = batch.get_total_buffer_size()
        target = min(max(BATCH_BYTES, batch.num_columns << 17), 8 * BATCH_BYTES)
        most = max(target, 2 * BATCH_BYTES)  # a text file's batch gains nothing by being cut
        if size > most:
            size = batch.nbytes  # slower, but right for a slice of a larger batch
        if size <= most:
            yield batch
        else:
            rows = 1 << max(0, (batch.num_rows * target // size).bit_length() - 1)
            yield from (batch.slice(start, rows) for start in range(0, batch.num_rows, rows))


def ipc_parts(batches: Iterable[pa.RecordBatch]) -> Iterator[Any]:
    sink = _Sink()
    writer = schema = None
    for batch in batches:
        if writer is None or not batch.schema.equals(schema, check_metadata=True):
            if writer is not None:
                writer.close()
            schema = batch.schema
            writer = pa.ipc.new_stream(sink, schema)
        writer.write_batch(batch)
        yield from sink.drained()
    if writer is not None:
        writer.close()
    yield from sink.drained()


def chunks(name: str, batches: Iterable[pa.RecordBatch]) -> Iterator[Piece]:
    """A table's IPC stream in chunks. A change of schema starts a new stream."""
    held: list[memoryview] = []
    room = CHUNK_BYTES
    for part in ipc_parts(batches):
        rest = memoryview(part)
        while len(rest) >= room:
            yield {"name": name, "ipc": b"".join([*held, rest[:room]])}
            rest, held, room = rest[room:], [], CHUNK_BYTES
        held.append(rest)
        room -= len(rest)
    if room < CHUNK_BYTES:
        yield {"name": name, "ipc": b"".join(held)}


def bundles(
    tables: Mapping[str, Iterable[pa.RecordBatch]], row_counts: Any
) -> Iterator[tuple[list[Piece], bool]]:
    """The tables' chunks, grouped into messages. Each table's rows are added to `row_counts`.

    The last group is marked, so that it can close the stream: a small call takes one message.
    """

    def counted(name: str) -> Iterator[pa.RecordBatch]:
        count = row_counts.add(name=name)
        for batch in tables[name]:
            count.rows += batch.num_rows
            yield batch

    bundle: list[Piece] = []
    size = 0
    for chunk in (chunk for name in tables for chunk in chunks(name, counted(name))):
        if size >= CHUNK_BYTES:
            yield bundle, False
            bundle, size = [], 0
        bundle.append(chunk)
        size += len(chunk["ipc"])
    yield bundle, True


def batches_of(table: pa.Table) -> list[pa.RecordBatch]:
    """A table's batches. An empty table gives one, so that its columns are known."""
    return table.to_batches() or [pa.RecordBatch.from_pylist([], table.schema)]
