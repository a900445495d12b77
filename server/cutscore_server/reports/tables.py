"""Turns a result's tables into a report's: reads their rows, and writes their numbers."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa

from cutscore_server.reports.document import Table
from cutscore_server.statistics.support.stopping import checkpoint

Row = dict[str, Any]
# For each key of a row, its column's title and how its values are written.
Columns = Mapping[str, tuple[str, Callable[[Any], str]]]

_ROWS_AT_ONCE = 128  # a report may want only the first few


def read_rows(table: pa.Table) -> Iterator[Row]:
    for batch in table.to_batches(_ROWS_AT_ONCE):
        checkpoint()
        yield from batch.to_struct_array().to_pylist()


def tabulate(
    title: str, rows: Sequence[Row], stubs: Columns, columns: Columns, **more: Any
) -> Table:
    """Leaves out those of `columns` that no row fills. `more` are the table's other fields."""
    header, cells = [], []
    for key, (heading, write) in {**stubs, **columns}.items():
        values = [row.get(key) for row in rows]
        if key in stubs or values.count(None) < len(values):
            header.append(heading)
            cells.append(map(write, values))
    return Table(title, header, list(zip(*cells, strict=True)), len(stubs), **more)


def format_number(value: float | None, digits: int = 3) -> str:
    """A half rounds away from 0, even if rounding error has left it a hair short."""
    if value is None:
        return "-"
    return f"{value + math.copysign(1e-7, value) / 10**digits:z,.{digits}f}"


def format_count(value: float | None) -> str:
    return format_number(value, 0)


def format_tick(value: float) -> str:
    """A place on an axis, with a true minus sign."""
    return f"{value:z,.8g}".replace("-", "\u2212", value < 0)
