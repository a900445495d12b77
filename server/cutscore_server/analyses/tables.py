"""Builds result tables. Their types are plain ones that every client's Arrow library reads."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from cutscore_server.engines.stopping import checkpoint

TEXT, REAL, WHOLE, FLAG = pa.string(), pa.float64(), pa.int64(), pa.bool_()


def column(values: Any, kind: pa.DataType) -> pa.Array:
    """A list or NumPy array as a column. None and NaN, an undefined figure, become null."""
    checkpoint()
    if isinstance(values, pa.Array):
        return values.cast(kind)
    if isinstance(values, np.ndarray):
        return pa.array(values, kind, from_pandas=True)
    return pa.array([None if value != value else value for value in values], kind)


def table_of_rows(kinds: Mapping[str, pa.DataType], rows: Iterable[Mapping[str, Any]]) -> pa.Table:
    """A table with the columns in `kinds`. What a row lacks is null."""
    listed = list(rows)
    arrays = [column([row.get(name) for row in listed], kind) for name, kind in kinds.items()]
    return pa.Table.from_arrays(arrays, names=list(kinds))


def counted(number: int, one: str, many: str = "") -> str:
    """For notes: "1 row", "1,200 rows"."""
    return f"{number:,} {one if number == 1 else many or one + 's'}"
