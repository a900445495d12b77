"""A table as a Parquet or Arrow file, a piece at a time."""

from collections.abc import Iterator

import pyarrow as pa
from pyarrow import parquet

from cutscore_formats.pieces import Sink

_PIECE_BYTES = 128 << 20
_MOST_ROWS = {"parquet": 1 << 20, "arrow": 1 << 16}  # as pyarrow's own writers have it


def columnar_pieces(table: pa.Table, kind: str) -> Iterator[bytes]:
    fitting = table.num_rows * _PIECE_BYTES // max(table.nbytes, 1)
    rows = min(max(fitting, 1), _MOST_ROWS[kind])
    sink = Sink()
    if kind == "parquet":
        writer = parquet.ParquetWriter(sink, table.schema)
    else:
        packed = pa.ipc.IpcWriteOptions(compression="lz4")
        writer = pa.ipc.new_file(sink, table.schema, options=packed)
    with writer:
        for start in range(0, table.num_rows, rows):
            writer.write_table(table.slice(start, rows))
            yield sink.drained()
    yield sink.drained()
