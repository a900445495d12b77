"""Reads a column's cells as numbers or as codes, with the file's missing codes and labels applied.

A code is a value's one spelling as text: 1, 1.0, "1" and true are all "1".
"""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cutscore_api.errors import InputError, quoted
from cutscore_api.metadata import ColumnMetadata
from cutscore_api.options import number_text
from cutscore_server.engines.arrays import Flags, Floats, Ints
from cutscore_server.engines.lazy import lazy

# A blank, and the missing values of SPSS, SAS and Stata.
_ABSENT = re.compile(r"(\.[A-Za-z_]?)?")
# What programs write in a column of numbers when there is none.
_NO_NUMBER = ("NA", "N/A", "#N/A", "NaN", "nan", "NULL", "null", "#NULL!")
_NUMBER = r"[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|(?i:inf(inity)?))"
_PADDED_WHOLE_NUMBER = re.compile(r"-?(0|[1-9]\d*)\.0+")
_SMALL_RANGE = 32


def code_of(value: Any) -> str:
    """A value's code. An absent value's is empty."""
    if isinstance(value, str):
        text = value.strip()
        return text.partition(".")[0] if _PADDED_WHOLE_NUMBER.fullmatch(text) else text
    return "" if value is None or value != value else number_text(value)


def number_of(code: str) -> float | None:
    return float(code) if re.fullmatch(_NUMBER, code, re.ASCII) else None


def means_no_number(code: str) -> bool:
    return code in _NO_NUMBER


@dataclass(frozen=True)
class Column:
    name: str
    index: int
    table: str
    metadata: ColumnMetadata = field(compare=False)

    @classmethod
    def of(cls, batch: pa.RecordBatch, index: int, table: str) -> "Column":
        described = batch.field(index)
        metadata = ColumnMetadata.of(described)
        if getattr(described.type, "ordered", False) and not metadata.levels:
            column = cls(described.name, index, table, metadata)
            levels = _plain(batch.column(index).dictionary, column).drop_null().to_pylist()
            metadata = replace(metadata, levels=levels, ordered=True)
        return cls(described.name, index, table, metadata)

    @lazy
    def labels(self) -> dict[str, str]:
        """Value labels by code."""
        return {code_of(value): label for value, label in self.metadata.value_labels}

    @lazy
    def _missing_codes(self) -> frozenset[str]:
        return frozenset(map(code_of, self.metadata.missing))

    def is_missing(self, code: str) -> bool:
        if _ABSENT.fullmatch(code) or code in self._missing_codes:
            return True
        ranges = self.metadata.missing_ranges
        number = number_of(code) if ranges else None
        return number is not None and any(low <= number <= high for low, high in ranges)

    def in_order(self, codes: Iterable[str]) -> list[str]:
        """Codes in the file's level order, else by number, else by text."""
        ranks = {code_of(level): rank for rank, level in enumerate(self.metadata.levels)}

        def place(code: str) -> tuple[int, float, str]:
            number = number_of(code)
            return ranks.get(code, len(ranks)), math.inf if number is None else number, code

        return sorted(codes, key=place)

    def ranked(
        self, codes: Sequence[str], occurring: Iterable[int], skipped: Iterable[str]
    ) -> tuple[Ints, list[str]]:
        """Each code's place, or -1, among those that occur and are not missing; and those."""
        present = {codes[place] for place in occurring} - set(skipped)
        kept = self.in_order(code for code in present if not self.is_missing(code))
        ranks = {code: rank for rank, code in enumerate(kept)}
        return np.array([ranks.get(code, -1) for code in codes], np.int32), kept

    def labelled(self, codes: Sequence[str]) -> list[str]:
        """What to call each code. Codes that share a label are told apart."""
        names = [self.labels.get(code, code) for code in codes]
        if len(set(names)) == len(names):
            return names
        return [n if n == c else f"{n} ({c})" for n, c in zip(names, codes, strict=True)]


@dataclass(frozen=True)
class Cells:
    """Some rows of one column."""

    column: Column
    array: pa.Array  # of integers, doubles or text, or a dictionary of them
    rows: Sequence[int] | Ints  # where each cell is in its table, from 1

    @classmethod
    def joined(cls, column: Column, arrays: list[pa.Array], rows: range) -> "Cells":
        arrays = [_plain(array, column) for array in arrays]
        if len(arrays) == 1:
            return cls(column, arrays[0], rows)
        if any(pa.types.is_dictionary(a.type) or a.type != arrays[0].type for a in arrays):
            arrays = _of_one_type([_decoded(array) for array in arrays])
        return cls(column, pa.concat_arrays(arrays), rows)

    def take(self, indices: Ints) -> "Cells":
        rows = self.rows
        taken = rows.start + indices if isinstance(rows, range) else np.asarray(rows)[indices]
        return Cells(self.column, self.array.take(indices), taken)

    @property
    def is_text(self) -> bool:
        kind = self.array.type
        return bool(getattr(kind, "value_type", kind) == pa.large_string())

    def error(self, reason: str, index: int, problem: str) -> InputError:
        """An error that names one cell. `problem` goes on from its value."""
        column, row = self.column, int(self.rows[index])
        value = code_of(self.array[int(index)].as_py())
        table = "" if column.table == "data" else f" of the {column.table} table"
        cell = quoted(value) if value else "an empty cell"
        message = f"Column {quoted(column.name)}{table}, row {row:,}: {cell} {problem}"
        return InputError(reason, message, column.name, row, value)

    def refuse(self, where: Flags, reason: str, problem: str) -> None:
        """Raises for the first cell that `where` marks."""
        if where.any():
            raise self.error(reason, int(where.argmax()), problem)

    def numbers(self, missing: Iterable[str] = ()) -> Floats:
        """The cells as doubles, NaN where missing. The result may be read-only."""
        codes = {*map(code_of, missing), *map(code_of, self.column.metadata.missing)}
        array = _decoded(self.array)
        if self.is_text:
            array = self._numerals(array, codes)
        values: Floats = array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        points = [(n, n) for n in map(number_of, codes) if n is not None]
        for low, high in (*points, *self.column.metadata.missing_ranges):
            values = np.where((low <= values) & (values <= high), np.nan, values)
        return values

    def _numerals(self, array: pa.Array, missing: set[str]) -> pa.Array:
        text = pc.utf8_trim_whitespace(array)
        numeral = pc.match_substring_regex(text, f"^{_NUMBER}$")
        others = pc.unique(text.filter(pc.invert(numeral)))
        for index in range(len(others)):
            code = others[index].as_py()
            if not (code in missing or means_no_number(code) or self.column.is_missing(code)):
                problem = "is not a number. Correct it, or list it in `missing`."
                raise self.error("NOT_A_NUMBER", pc.index(text, code).as_py(), problem)
        return pc.if_else(numeral, text, None)

    def distinct(self) -> tuple[Ints, list[str]]:
        """Each cell's place in a list of codes. A code may be listed twice, or be in no cell."""
        array = self.array
        if found := _small_whole_numbers(array):
            places, low, high = found
            return places, [*map(str, range(low, high + 1)), ""]
        encoded = array if pa.types.is_dictionary(array.type) else array.dictionary_encode()
        if len(encoded.dictionary) > len(array):
            encoded = _decoded(encoded).dictionary_encode()
        codes = [*map(code_of, encoded.dictionary.to_pylist()), ""]
        return encoded.indices.cast(pa.int32()).fill_null(len(codes) - 1).to_numpy(), codes

    def occurring(self) -> tuple[Ints, list[str], Ints]:
        """`distinct`, and the places that some cell has."""
        places, codes = self.distinct()
        occurs = np.zeros(len(codes), np.bool_)
        occurs[places] = True
        return places, codes, np.flatnonzero(occurs)

    def categories(self, missing: Iterable[str] = ()) -> tuple[Ints, list[str]]:
        """Each cell's place among the codes that occur, which are in order. Missing is -1."""
        places, codes, occurring = self.occurring()
        ranks, kept = self.column.ranked(codes, occurring, map(code_of, missing))
        return ranks.take(places), kept

    def unlike(self, others: "Cells") -> Flags:
        """Marks the cells that hold something, and not just what the others do."""
        ours, theirs = _of_one_type([_decoded(self.array), _decoded(others.array)])
        unequal = pc.and_(pc.not_equal(ours, theirs).fill_null(True), ours.is_valid())
        return np.asarray(unequal.to_numpy(zero_copy_only=False))

    def text(self) -> pa.Array:
        """The cells as the user wrote them, for IDs and names."""
        array = _decoded(self.array)
        if pa.types.is_floating(array.type):
            whole = array.cast(pa.int64(), safe=False)
            is_whole = pc.equal(whole.cast(array.type, safe=False), array)
            spelled = pc.if_else(is_whole, whole.cast(pa.string()), array.cast(pa.string()))
            array = pc.if_else(pc.is_nan(array), None, spelled)
        return array.cast(pa.large_string())

    def codes(self) -> list[str]:
        """Every cell's code, empty where missing. For small tables."""
        codes = map(code_of, self.array.to_pylist())
        return ["" if self.column.is_missing(code) else code for code in codes]


def _small_whole_numbers(array: pa.Array) -> tuple[Ints, int, int] | None:
    """Responses and ratings: how far each is above the lowest, the lowest, and the highest.

    That is far quicker than hashing. A missing one comes after the highest.
    """
    if pa.types.is_floating(array.type) and len(array):
        values = array.to_numpy(zero_copy_only=False)
        low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    elif pa.types.is_integer(array.type) and array.null_count < len(array):
        low, high = (end.as_py() for end in pc.min_max(array).values())
    else:
        return None
    if not (high - low < _SMALL_RANGE and abs(low) < 1 << 20):
        return None
    if pa.types.is_floating(array.type):
        values = np.fmin(values, math.floor(high) + 1)
        if not np.array_equal(places := values.astype(np.intp), values):
            return None
    else:
        filled = array.cast(pa.int32()).fill_null(high + 1) if array.null_count else array
        places = filled.to_numpy().astype(np.intp)
    places -= int(low)
    return places, int(low), int(high)


def _decoded(array: pa.Array) -> pa.Array:
    return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array


def _plain(array: pa.Array, column: Column) -> pa.Array:
    kind, types = array.type, pa.types
    if types.is_integer(kind) or types.is_float64(kind):
        return array
    if isinstance(kind, pa.BaseExtensionType):
        return _plain(array.storage, column)
    if types.is_dictionary(kind):
        values = _decoded(_plain(array.dictionary, column))
        return pa.DictionaryArray.from_arrays(array.indices, values, safe=False)
    if types.is_boolean(kind) or types.is_null(kind):
        return array.cast(pa.int8())
    try:
        if types.is_floating(kind) or types.is_decimal(kind):
            # By way of the digits, so that a single-precision 0.1755 still equals a cut of 0.1755.
            return array.cast(pa.string()).cast(pa.float64())
        return array.cast(pa.large_string())
    except pa.ArrowException:
        raise InputError(
            "BAD_COLUMN_TYPE",
            f"Column {quoted(column.name)} holds {quoted(str(kind))} values. "
            "Give it as numbers or text.",
            column=column.name,
        ) from None


def _of_one_type(arrays: list[pa.Array]) -> list[pa.Array]:
    kinds = {array.type for array in arrays}
    if len(kinds) == 1:
        return arrays
    if pa.large_string() in kinds:
        return [array.cast(pa.large_string()) for array in arrays]
    common = pa.int64() if all(map(pa.types.is_integer, kinds)) else pa.float64()
    return [array.cast(common, safe=False) for array in arrays]
