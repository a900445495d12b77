"""Turns the tables that Python users have into record batches."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

import pyarrow as pa

from cutscore_api.errors import InputError
from cutscore_api.metadata import ColumnMetadata
from cutscore_api.streams import batches_of


@dataclass(frozen=True)
class Batches:
    """A table to send. It gives one batch or more; their column types may differ."""

    open: Callable[[], Iterable[pa.RecordBatch]]
    rows: int | None = None
    # Whether `open` can be called again, which a retry needs.
    replayable: bool = True


def as_batches(value: Any, name: str) -> Batches:
    if isinstance(value, Batches):
        return value
    table = _as_table(value, name)
    if table is not None:
        return Batches(lambda: batches_of(table), table.num_rows)
    if hasattr(value, "collect_batches"):  # a polars LazyFrame
        return Batches(lambda: _stream(value.collect_batches(), name))
    if hasattr(value, "__arrow_c_stream__"):
        return Batches(lambda: _arrow_stream(value, name), replayable=False)
    if isinstance(value, Iterable):
        return Batches(lambda: _stream(value, name), replayable=isinstance(value, list | tuple))
    raise _not_a_table(name, value)


def _arrow_stream(value: Any, name: str) -> pa.RecordBatchReader:
    try:
        return pa.RecordBatchReader.from_stream(value)
    except pa.ArrowInvalid:  # a single column, such as a Series, has the same interface
        raise _not_a_table(name, value) from None


def _stream(pieces: Iterable[Any], name: str) -> Iterator[pa.RecordBatch]:
    for piece in pieces:
        table = _as_table(piece, name)
        if table is None:
            raise _not_a_table(name, pieces, piece)
        yield from batches_of(table)


def _not_a_table(name: str, *nested: Any) -> InputError:
    kind = " of ".join(type(value).__name__ for value in nested)
    return InputError(
        "NOT_A_TABLE",
        f"Cannot read this {kind} as the {name} table. Give a pandas, polars or Arrow table, a "
        "dict of columns, a NumPy matrix, a file's path, or a stream of tables.",
    )


def _is(value: Any, module: str, kind: str) -> bool:
    """Checks a type without importing its library."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], kind))


def _as_table(value: Any, name: str) -> pa.Table | None:
    if isinstance(value, pa.Table):
        return value
    if isinstance(value, pa.RecordBatch):
        return pa.Table.from_batches([value])
    if _is(value, "polars", "DataFrame"):
        return _table_of_columns(((c.name, _from_polars(c)) for c in value.get_columns()), name)
    if _is(value, "pandas", "DataFrame"):
        # A named or textual index holds IDs or item names; a plain one only counts rows.
        index = value.index
        if index.nlevels == 1 and index.name is None and index.dtype.kind == "O":
            return _table_of_columns([("", index), *value.items()], name)
        named = [n for n in index.names if n is not None and n not in value.columns]
        return _table_of_columns((value.reset_index(named) if named else value).items(), name)
    if _is(value, "numpy", "ndarray") and value.dtype.names:
        return _table_of_columns(((n, value[n]) for n in value.dtype.names), name)
    if _is(value, "numpy", "ndarray") and value.ndim == 2:
        return _table_of_columns(((f"V{j}", c) for j, c in enumerate(value.T, 1)), name)
    if isinstance(value, Mapping):
        return _table_of_columns(value.items(), name)
    if are_records(value):
        keys = dict.fromkeys(chain.from_iterable(value))
        return _table_of_columns(((k, [record.get(k) for record in value]) for k in keys), name)
    return None


def _from_polars(column: Any) -> Any:
    try:
        return column.to_arrow()
    except pa.ArrowException:  # a type that Arrow lacks, such as Int128
        return column.to_list()


def are_records(rows: Any) -> bool:
    """Whether this is a list with a mapping of plain cells for each row."""
    if not (isinstance(rows, list) and rows and all(isinstance(row, Mapping) for row in rows)):
        return False
    kinds = set(map(type, chain.from_iterable(row.values() for row in rows)))
    return not any(map(_is_column, kinds))


def _is_column(kind: type) -> bool:
    return issubclass(kind, Iterable) and not issubclass(kind, str | bytes)


def _table_of_columns(columns: Iterable[tuple[Any, Any]], name: str) -> pa.Table:
    fields: list[pa.Field] = []
    arrays: list[Any] = []
    for title, given in columns:
        values = list(given) if isinstance(given, Iterator) else given
        if not _is_column(type(values)) or (arrays and len(values) != len(arrays[0])):
            raise InputError(
                "NOT_A_TABLE",
                f"Column {str(title)!r} of the {name} table must have one value for each row.",
                column=str(title),
            )
        array = _as_array(values)
        field = pa.field(str(title), array.type)
        if isinstance(array, pa.DictionaryArray):
            levels = array.dictionary.to_pylist()
            if all(isinstance(level, str | int | float) for level in levels):
                field = ColumnMetadata(levels=levels, ordered=array.type.ordered).attached_to(field)
        fields.append(field)
        arrays.append(array)
    return pa.Table.from_arrays(arrays, schema=pa.schema(fields))


def _as_array(values: Any) -> pa.Array | pa.ChunkedArray:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    categories = getattr(getattr(values, "dtype", None), "categories", None)
    try:
        if categories is not None and categories.dtype.kind not in "biuf":
            # Such as the intervals of pandas.cut, or numbers mixed with text.
            values = getattr(values, "cat", values).rename_categories(str)
        # NaN is missing to the server too, so a column of doubles needs no scan for it.
        is_double = str(getattr(values, "dtype", "")) == "float64"
        return pa.array(values, from_pandas=not is_double)
    except (pa.ArrowException, OverflowError, TypeError, ValueError):
        # Numbers mixed with text, as spreadsheets give. The server reads each cell for what it is.
        texts = [None if str(v) in ("None", "nan", "<NA>", "NaT") else str(v) for v in values]
        return pa.array([t and t.encode(errors="backslashreplace") for t in texts], pa.string())
