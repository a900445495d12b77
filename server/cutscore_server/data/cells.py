"""Reads some rows of a column as numbers or as codes."""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cutscore_api.errors import InputError, cell_error
from cutscore_server.data.columns import Column, code_of, decoded, means_no_number, plain
from cutscore_server.data.numerals import (
    UNKNOWN,
    bytes_of,
    read_number,
    read_numbers,
    read_plain_numbers,
)
from cutscore_server.statistics.support.arrays import Flags, Floats, Ints
from cutscore_server.statistics.support.compiled import frozen, kernel
from cutscore_server.statistics.support.lazy import lazy

_Bytes = NDArray[np.uint8]

_SMALL_RANGE = 32
_PADDED_WITH_COMMA = re.compile(r"^\s*(-?[1-9]\d*)?(?(1)|0?),0+\s*$")
# Single precision keeps any number that was typed with this many digits.
_SINGLE_DIGITS = 6


@dataclass(frozen=True)
class Cells:
    """Some rows of one column."""

    column: Column
    pieces: Sequence[pa.Array]  # consecutive, and of any types
    rows: Sequence[int] | Ints  # where each cell is in its table, from 1

    @lazy
    def array(self) -> pa.Array:
        """The pieces as one array of integers, doubles or text, or a dictionary of them."""
        arrays, column = self.pieces, self.column
        if len(arrays) == 1:
            return plain(arrays[0], column)
        kinds = {array.type for array in arrays}
        if len(kinds) > 1 or not pa.types.is_primitive(*kinds):
            arrays = _of_one_type([decoded(plain(array, column)) for array in arrays])
        return plain(pa.concat_arrays(arrays), column)

    def take(self, indices: Ints) -> "Cells":
        rows = self.rows
        taken = rows.start + indices if isinstance(rows, range) else np.asarray(rows)[indices]
        return Cells(self.column, [self.array.take(indices)], taken)

    @property
    def is_text(self) -> bool:
        kind = self.array.type
        return bool(getattr(kind, "value_type", kind) == pa.large_string())

    def error(self, reason: str, index: int, problem: str) -> InputError:
        """An error about one cell. The message is "Column 'x', row 3: 'abc'", then `problem`."""
        column, row = self.column, int(self.rows[index])
        value = code_of(self.array[int(index)].as_py())
        return cell_error(reason, column.table, column.name, row, value, problem, column.option)

    def refuse(self, where: Flags, reason: str, problem: str) -> None:
        """Raises an error about the first cell that `where` marks, if it marks any."""
        if where.any():
            raise self.error(reason, int(where.argmax()), problem)

    def numbers(self, missing: Iterable[str] = ()) -> Floats:
        """The cells as doubles, NaN where missing. The result may be read-only."""
        codes = {*map(code_of, missing), *self.column.missing_codes}
        if (array := self._plain_numerals()) is None:
            array = self._parsed(codes) if self.is_text else decoded(self.array)
        values: Floats = array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        if not pa.types.is_integer(array.type):
            values = _as_typed(values)
        # An option has a decimal point, whatever the file has.
        spelled = (read_number(code, self._mark if "," in code else "") for code in codes)
        points = [(number, number) for number in spelled if number is not None]
        for low, high in (*points, *self.column.metadata.missing_ranges):
            values = np.where((low <= values) & (values <= high), np.nan, values)
        return values

    @property
    def _mark(self) -> str:
        return self.column.decimal_marks.get(self.column.index, "")

    def _plain_numerals(self) -> pa.Array | None:
        """Text of nothing but digits, read the quick way. A file's pieces need no joining first."""
        texts = self.pieces
        if any(piece.type != pa.string() for piece in texts):
            if not self.is_text:
                return None
            texts = [decoded(self.array)]
        numbers = [read_plain_numbers(text, self._mark) for text in texts]
        if any(some is None for some in numbers):
            return None
        return numbers[0] if len(numbers) == 1 else pa.concat_arrays(numbers)

    def _parsed(self, missing: set[str]) -> pa.Array:
        """The numbers that the text spells, and null for missing codes. Any other is refused."""
        text = pc.utf8_trim_whitespace(decoded(self.array))
        numbers = read_numbers(text, self._mark)
        for other in pc.unique(text.filter(numbers.is_null())).drop_null():
            code = other.as_py()
            if not (code in missing or means_no_number(code) or self.column.is_missing(code)):
                raise self._not_a_number(pc.index(text, code).as_py(), code)
        return numbers

    def _not_a_number(self, index: int, code: str) -> InputError:
        if not self._mark or all(read_number(code, mark) is None for mark in ".,"):
            problem = "is not a number. Correct it, or list it in `missing`."
            return self.error("NOT_A_NUMBER", index, problem)
        if self._mark != UNKNOWN:
            mark = "comma" if self._mark == "," else "point"
            problem = f"is not a number where `decimal` is {mark}. Correct it, or set `decimal`."
            return self.error("NOT_A_NUMBER", index, problem)
        if read_number(code, ".") is None:
            problem = (
                "could have a decimal comma, or be two ticked options. Set `decimal` to comma, or "
                "give each option a column, or name this one in `categorical`."
            )
        else:
            problem = (
                "could have a decimal mark or a thousands mark. Set `decimal` to point or comma."
            )
        error = self.error("AMBIGUOUS_FILE", index, problem)
        error.option = "decimal"
        return error

    def _codes_of(self, values: list[Any]) -> list[str]:
        if self.is_text:
            # macOS stores an accent apart from its letter, and fixed-width exports pad with NULs.
            values = [value and normalize("NFC", value.rstrip("\0")) for value in values]
            if self._mark == ",":  # 1,00 is 1, just as 1.00 is
                values = [value and _PADDED_WITH_COMMA.sub(_whole, value) for value in values]
        return list(map(code_of, values))

    def distinct(self) -> tuple[Ints, list[str]]:
        """Each cell's place in a list of codes. A code may be listed twice, or be in no cell."""
        array = self.array
        if found := _small_whole_numbers(array):
            places, low, high = found
            return places, [*map(str, range(low, high + 1)), ""]
        if characters := _single_characters(array):
            return characters[0], [*self._codes_of(characters[1]), ""]
        encoded = array if pa.types.is_dictionary(array.type) else array.dictionary_encode()
        if len(encoded.dictionary) > len(array):
            encoded = decoded(encoded).dictionary_encode()
        codes = [*self._codes_of(encoded.dictionary.to_pylist()), ""]
        return encoded.indices.cast(pa.int32()).fill_null(len(codes) - 1).to_numpy(), codes

    def occurring(self) -> tuple[Ints, list[str], Ints]:
        """What `distinct` returns, and then the places in its list that at least one cell has."""
        places, codes = self.distinct()
        occurs = np.zeros(len(codes), np.bool_)
        occurs[places] = True
        return places, codes, np.flatnonzero(occurs)

    def categories(self, missing: Iterable[str] = ()) -> tuple[Ints, list[str]]:
        """Each cell's place among the codes that occur, which are in order. Missing is -1."""
        places, codes, occurring = self.occurring()
        ranks, kept = self.column.ranked(codes, occurring, missing)
        return ranks.take(places), kept

    def unlike(self, others: "Cells") -> Flags:
        """Marks the cells that are not empty and differ from the same row of `others`."""
        ours, theirs = _of_one_type([decoded(self.array), decoded(others.array)])
        unequal = pc.and_(pc.not_equal(ours, theirs).fill_null(True), ours.is_valid())
        return np.asarray(unequal.to_numpy(zero_copy_only=False))

    def text(self) -> pa.Array:
        """The cells as the user wrote them, for IDs and names, but without outer spaces."""
        return pc.ascii_trim_whitespace(self.untrimmed_text())

    def untrimmed_text(self) -> pa.Array:
        return _spelled(decoded(self.array))

    def codes(self) -> list[str]:
        """Every cell's code, empty where missing. For small tables."""
        codes = self._codes_of(self.array.to_pylist())
        return ["" if self.column.is_missing(code) else code for code in codes]


def _whole(padded: re.Match[str]) -> str:
    return padded[1] or "0"


def _as_typed(values: Floats) -> Floats:
    """R and pandas widen a single-precision 0.7 to 0.69999999, which is below a cut of 0.7."""
    with np.errstate(all="ignore"):
        for some in (values[:16], values):
            if not np.array_equal(some.astype(np.float32), some, equal_nan=True):
                return values
        if np.array_equal(np.rint(values), values, equal_nan=True):
            return values
        scale = 10 ** np.clip(_SINGLE_DIGITS - 1 - np.floor(np.log10(np.abs(values))), 0, 22)
        typed = np.rint(values * scale) / scale
        return np.where(typed.astype(np.float32) == values, typed, values)


def _small_whole_numbers(array: pa.Array) -> tuple[Ints, int, int] | None:
    """Numbers responses and ratings by subtraction, which is far quicker than hashing them.

    Returns each cell's distance above the lowest value, then the lowest and the highest. A missing
    cell counts as the highest plus 1. Returns None unless the cells are a few small whole numbers.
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
        if not np.array_equal(np.rint(values), values):
            return None
    else:
        filled = array.cast(pa.int32()).fill_null(high + 1) if array.null_count else array
        values = filled.to_numpy()
    places = np.subtract(values, int(low), out=np.empty(len(values), np.int8), casting="unsafe")
    return places, int(low), int(high)


def _single_characters(array: pa.Array) -> tuple[Ints, list[str]] | None:
    """Numbers answers such as A to D by their byte, which is far quicker than hashing them.

    Returns each cell's place among the characters, and those. A missing cell's is one past them.
    """
    if array.type != pa.large_string() or not 0 < len(text := bytes_of(array)) <= len(array):
        return None
    starts = np.frombuffer(array.buffers()[1], np.int64, len(array) + 1, 8 * array.offset)
    places, characters = np.empty(len(array), np.uint8), np.zeros(256, np.uint8)
    found = _number_bytes(frozen(starts), frozen(text), places, characters)
    if not found:
        return None
    if array.null_count:
        places[array.is_null().to_numpy(zero_copy_only=False)] = found
    return places.view(np.int8), ["", *characters[1:found].tobytes().decode()]


@kernel
def _number_bytes(starts: Ints, text: _Bytes, places: _Bytes, characters: _Bytes) -> int:
    """Place 0 is for empty cells. Returns the number of places, or 0 if a cell is longer."""
    place_of, found = np.zeros(256, np.uint8), 1
    for i in range(len(places)):
        length = starts[i + 1] - starts[i]
        byte = text[np.uint64(min(starts[i] - starts[0], len(text) - 1))]
        if length > 1 or byte > 125:  # so that every place fits a signed byte
            return 0
        if not place_of[byte]:
            place_of[byte], characters[found] = found, byte
            found += 1
        places[i] = place_of[byte] * length
    return found


def _spelled(array: pa.Array) -> pa.Array:
    """The values as text. Whole numbers have no decimal point, and NaN is null."""
    if pa.types.is_floating(array.type):
        whole = array.cast(pa.int64(), safe=False)
        is_whole = pc.equal(whole.cast(array.type, safe=False), array)
        spelled = pc.if_else(is_whole, whole.cast(pa.string()), array.cast(pa.string()))
        array = pc.if_else(pc.is_nan(array), None, spelled)
    return array.cast(pa.large_string())


def _of_one_type(arrays: list[pa.Array]) -> list[pa.Array]:
    """Casts the arrays to one type that holds every value exactly, which is text at worst.

    A value then has the same code here as in any other piece of the column.
    """
    kinds = {array.type for array in arrays}
    if len(kinds) == 1:
        return arrays
    if pa.large_string() not in kinds:
        common = pa.int64() if all(map(pa.types.is_integer, kinds)) else pa.float64()
        with suppress(pa.ArrowInvalid):  # whole numbers too large for it
            return [array.cast(common) for array in arrays]
    return list(map(_spelled, arrays))
