"""Tables as JSON and CSV, a piece at a time."""

import json
import math
from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from cutscore_api.streams import batches_of
from cutscore_formats.pieces import bytes_of, pieces_of

# Below this, Python is quicker than the fixed cost of Arrow's functions.
_VECTOR_ROWS = 500
# A spreadsheet would run such a cell as a formula. A plain signed number, or a lone sign, is safe.
_FORMULA = r"^\s*[=@]|^[\t\r]|^\s*[-+].*[^\d.]"


def json_text(value: Any) -> str:
    return json.dumps(_finite(value), separators=(",", ":"), allow_nan=False)


def _finite(value: Any) -> Any:
    """JSON has no infinity."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def json_pieces(tables: Mapping[str, pa.Table], rest: Mapping[str, Any]) -> Iterator[bytes]:
    yield b'{"tables":{'
    for place, (name, table) in enumerate(tables.items()):
        yield f"{',' * bool(place)}{json_text(name)}:[".encode()
        for number, batch in enumerate(pieces_of(table)):
            yield b"," * bool(number) + _json_rows(batch)
        yield b"]"
    yield f"}},{json_text(dict(rest))[1:]}\n".encode()


def _json_rows(batch: pa.RecordBatch) -> bytes:
    if batch.num_rows < _VECTOR_ROWS:
        return json_text(batch.to_pylist())[1:-1].encode()
    parts: list[Any] = []
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        parts += [f"{',' if parts else '{'}{json_text(name)}:", _json_cells(column)]
    rows = pc.binary_join_element_wise(
        *parts, "},", "", null_handling="replace", null_replacement="null"
    )
    return bytes_of(rows)[:-1]


def _json_cells(column: pa.Array) -> pa.Array:
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_finite(column), column, None)
    if not pa.types.is_string(column.type):
        return column.cast(pa.string())
    if pc.any(pc.match_substring_regex(column, r'[\x00-\x1f"\\]')).as_py():
        return pa.array(map(json.dumps, column.to_pylist()), pa.string(), size=len(column))
    return pc.binary_join_element_wise('"', column, '"', "")


def csv_pieces(table: pa.Table, separator: str = ",") -> Iterator[bytes]:
    from pyarrow import csv

    names = _not_formulas(pa.array(table.column_names, pa.string())).to_pylist()
    for number, batch in enumerate(list(pieces_of(table)) or batches_of(table)[:1]):
        columns = [_not_formulas(c) if pa.types.is_string(c.type) else c for c in batch.columns]
        sink = pa.BufferOutputStream()
        options = csv.WriteOptions(include_header=not number, delimiter=separator)
        csv.write_csv(pa.record_batch(columns, names=names), sink, options)
        yield sink.getvalue().to_pybytes()


def _not_formulas(column: pa.Array) -> pa.Array:
    risky = pc.match_substring_regex(column, f"(?s){_FORMULA}")
    if not risky.true_count:
        return column
    return pc.if_else(risky, pc.binary_join_element_wise("'", column, ""), column)
