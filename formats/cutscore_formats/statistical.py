"""SPSS, SAS and Stata files. Labels and missing codes go along for the server to apply."""

import math
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyreadstat
import readstat_arrow

from cutscore_api.metadata import ColumnMetadata, Value
from cutscore_formats.options import ReadOptions
from cutscore_formats.portable import as_decimal, without_missing_codes
from cutscore_formats.problems import BAD_BYTES, bad_file, damaged

# The libraries start from the top of the file for each piece.
_PIECE_CELLS = 1 << 24
_XPT_RECORD_BYTES = 80
_BAD_DATES = "has a date format, but holds numbers that are not dates. Change its format."
_FORMATS = {
    "sav": ("SPSS", partial(pyreadstat.read_sav, user_missing=True)),
    "sas7bdat": ("SAS", partial(pyreadstat.read_sas7bdat, user_missing=True)),
    "dta": ("Stata", partial(pyreadstat.read_dta, user_missing=True)),
    # These two cannot be asked to keep missing codes, so `read` finds them.
    "por": ("SPSS portable", pyreadstat.read_por),
    "xpt": ("SAS transport", pyreadstat.read_xport),
}
Columns = dict[str, list[Any] | pa.Array]


def read(file: IO[bytes], name: str, kind: str, options: ReadOptions) -> Iterator[pa.RecordBatch]:
    # A transport file does not count its rows, so this is the only sign of a cut.
    if kind == "xpt" and file.seek(0, os.SEEK_END) % _XPT_RECORD_BYTES:
        raise damaged(name, _FORMATS[kind][0], "it stops inside a record")
    with _refusing(name, kind):
        _, about = _piece(file, kind, options.encoding, metadataonly=True)
        weight = _saved_weight(file, about) if kind == "sav" else ""
        if kind == "por":
            file, missing_ranges, weight = without_missing_codes(file)
            about.missing_ranges |= {about.column_names[j]: r for j, r in missing_ranges.items()}
    options.limits.check("max_columns", len(about.column_names))
    options.limits.check("max_rows", about.number_rows or 0)
    expected = about.number_rows
    size = max(_PIECE_CELLS // max(len(about.column_names), 1), 1)
    done = 0
    while True:
        with _refusing(name, kind):
            rows: dict[str, Any] = {"row_offset": done, "row_limit": size}
            rows["encoding"] = options.encoding
            numbers = _read_plain_numbers(file, about, **rows) if kind == "sav" else {}
            others = [name for name in about.column_names if name not in numbers]
            columns, problems = _read_columns(partial(_piece, file, kind, **rows), about, others)
            columns |= numbers
            if kind == "xpt":
                _restore_letters(file, done, columns, about)
        batch = _batch(columns, about, kind, weight, problems)
        done += batch.num_rows
        is_last = batch.num_rows < size or done == expected
        if is_last and done < (expected or 0):
            raise damaged(name, _FORMATS[kind][0], f"it has {done:,} of its {expected:,} rows")
        yield batch
        if is_last:
            return


@contextmanager
def _refusing(name: str, kind: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except UnicodeError:
        problem = "its text is not UTF-8. Give its `encoding`, such as cp1252."
        raise bad_file(name, problem, option="encoding") from None
    except MemoryError:
        raise
    except Exception as error:  # the library raises many kinds, its own and Python's
        raise damaged(name, _FORMATS[kind][0], error) from None


def _piece(file: IO[bytes], kind: str, encoding: str | None, **which: Any) -> Any:
    """The columns, and what the library knows about them."""
    file.seek(0)
    which |= {} if kind == "por" else {"encoding": encoding}
    return _FORMATS[kind][1](file, output_format="dict", **which)


def _read_plain_numbers(file: IO[bytes], about: Any, **which: Any) -> Columns:
    """Most of a .sav, read without the Python object that pyreadstat makes for each cell."""
    formats = about.original_variable_types
    names = [name for name in formats if re.match(r"F\d", formats[name] or "")]
    if not names:
        return {}
    file.seek(0)
    table, _ = readstat_arrow.read_sav(file, columns=names, preserve_user_missing=True, **which)
    return {name: table[name].combine_chunks() for name in table.column_names}


def _read_columns(
    piece: Callable[..., Any], about: Any, names: list[str]
) -> tuple[Columns, dict[str, str]]:
    """The columns, and what is wrong with any that is left empty. Those are found by halves."""
    if not names:
        return {}, {}
    try:
        columns, found = piece(usecols=None if names == about.column_names else names)
    except (OverflowError, ValueError, pyreadstat.ReadstatError) as error:
        is_text = isinstance(error, UnicodeError) or "encoding" in str(error)
        if isinstance(error, pyreadstat.ReadstatError) and not is_text:
            raise
        if len(names) == 1:
            return {}, {names[0]: BAD_BYTES if is_text else _BAD_DATES}
        half = len(names) // 2
        first, second = (_read_columns(piece, about, n) for n in (names[:half], names[half:]))
        return first[0] | second[0], first[1] | second[1]
    about.missing_user_values |= found.missing_user_values
    return columns, {}


def _saved_weight(file: IO[bytes], about: Any) -> str:
    """The variable of WEIGHT BY, which a .sav's header gives as a place among 8-byte slots."""
    file.seek(0)
    header = file.read(80)
    wanted = int.from_bytes(header[76:], "little" if header[64] else "big")
    slot = 1
    for name in about.column_names:
        if slot == wanted:
            return str(name)
        width = _text_width(name, about) or 8
        # A text of over 255 bytes is stored as parts, each with 252 of them in 32 slots.
        parts = (width - 1) // 252 if width > 255 else 0
        slot += 32 * parts + math.ceil((width - 252 * parts) / 8)
    return ""


def _text_width(name: str, about: Any) -> int:
    if about.readstat_variable_types[name] != "string":
        return 0
    declared = re.fullmatch(r"A(\d+)", about.original_variable_types.get(name) or "")  # in SPSS
    return int(declared[1] if declared else about.variable_storage_width[name])


def _restore_letters(file: IO[bytes], first_row: int, columns: Columns, about: Any) -> None:
    """Puts a transport file's .A to .Z back. Each is stored as its letter, then zero bytes."""
    *starts, row_bytes = accumulate(about.variable_storage_width.values(), initial=0)
    file.seek(0)
    headers = iter(lambda: file.read(_XPT_RECORD_BYTES), b"")
    next(record for record in headers if record.startswith(b"HEADER RECORD*******OBS"))
    file.seek(first_row * row_bytes, os.SEEK_CUR)
    names, at_once = about.column_names, 1 + (1 << 20) // row_bytes
    rows = _rows(columns)
    for first in range(0, rows, at_once):
        content = file.read(min(at_once, rows - first) * row_bytes)
        stored = np.frombuffer(content, np.uint8).reshape(-1, row_bytes)
        letters, after = (stored.take(np.add(starts, n), axis=1, mode="clip") for n in (0, 1))
        for row, j in np.argwhere((letters >= ord("A")) & (after == 0)).tolist():
            # A cell with a value is a text, or a negative 0.
            if names[j] in columns and columns[names[j]][first + row] is None:
                columns[names[j]][first + row] = letter = chr(letters[row, j])
                about.missing_user_values[names[j]] = [letter]


def _rows(columns: Columns) -> int:
    return max(map(len, columns.values()), default=0)


def _batch(
    columns: Columns, about: Any, kind: str, weight: str, problems: dict[str, str]
) -> pa.RecordBatch:
    fields, arrays, rows = [], [], _rows(columns)
    for name in about.column_names:
        stored = about.readstat_variable_types[name]
        values = [None] * rows if name in problems else columns.pop(name)
        if kind == "por" and stored != "string":
            values = list(map(as_decimal, values))
        array = _array(values, stored, tagged=name in about.missing_user_values)
        said = _metadata(name, about, stored)
        said = replace(said, is_weight=name == weight, problem=problems.get(name, ""))
        fields.append(said.attached_to(pa.field(name, array.type)))
        arrays.append(array)
    return pa.RecordBatch.from_arrays(arrays, schema=pa.schema(fields))


def _array(values: list[Any] | pa.Array, stored: str, tagged: bool) -> pa.Array:
    if tagged:
        # .A to .Z travel as text, so that each can be declared omitted.
        numbers = _array([None if isinstance(v, str) else v for v in values], stored, False)
        spelled = numbers.cast(pa.string()).to_pylist()
        texts = [f".{v}" if isinstance(v, str) else s for v, s in zip(values, spelled, strict=True)]
        return pa.array(texts, pa.string())
    array = pa.array(values)
    is_single = stored == "float" and pa.types.is_floating(array.type)
    return array.cast(pa.float32()) if is_single else array


def _metadata(name: str, about: Any, stored: str) -> ColumnMetadata:
    def code(value: Any) -> Value:
        if isinstance(value, str):
            return value if stored == "string" else f".{value}"
        return value if isinstance(value, int | float) else str(value)

    def finite(number: float) -> float:
        return min(max(number, -sys.float_info.max), sys.float_info.max)

    ends = [(code(r["lo"]), code(r["hi"])) for r in about.missing_ranges.get(name, [])]
    return ColumnMetadata(
        label=about.column_names_to_labels.get(name) or "",
        width=_text_width(name, about),
        ordered=about.variable_measure.get(name) == "ordinal" and stored != "string",
        nominal=about.variable_measure.get(name) == "nominal" and stored != "string",
        value_labels=[
            (code(value), label)
            for value, label in about.variable_value_labels.get(name, {}).items()
        ],
        missing=[low for low, high in ends if low == high],
        missing_ranges=[
            (finite(low), finite(high))
            for low, high in ends
            if low != high and isinstance(low, float) and isinstance(high, float)
        ],
    )
