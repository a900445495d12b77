"""Reads JSON: a list with an object for each row, or the rules or the tree of a saved result."""

import json
from collections.abc import Iterator
from typing import IO

import pyarrow as pa

from cutscore_formats.frames import are_records, as_batches
from cutscore_formats.options import ReadOptions
from cutscore_formats.problems import bad_file, damaged

_LONGEST = 256 << 20


def read(file: IO[bytes], name: str, kind: str, options: ReadOptions) -> Iterator[pa.RecordBatch]:
    content = file.read(_LONGEST + 1)
    if len(content) > _LONGEST:
        raise bad_file(name, f"JSON is read only up to {_LONGEST >> 20} MiB. Save it as Parquet.")
    try:
        rows = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise damaged(name, "JSON", error) from None
    if isinstance(rows, dict):
        tables = rows.get("tables")
        rows = tables.get("rules", tables.get("nodes")) if isinstance(tables, dict) else None
    if not are_records(rows):
        raise bad_file(name, "it has neither an object for each row nor a rules or nodes table.")
    try:
        yield from as_batches(rows, name).open()
    except UnicodeError as error:  # half of a surrogate pair
        raise damaged(name, "JSON", error) from None
