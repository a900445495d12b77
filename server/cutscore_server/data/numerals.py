"""Numbers that were typed as text, and which mark is the decimal one in each column.

Most numbers read one way only: 0,5 and 1.25 prove their column's mark. But 1,234 may be a thousand,
and 1,3 two ticked options. A column with only such numbers follows the rest of its table.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cutscore_api.metadata import TableMetadata

# The mark of a column whose table does not show one. A column with no mark yet has "".
UNKNOWN = "unknown"
_OTHER = {".": ",", ",": "."}
_SWAPPED_MARKS = bytes.maketrans(b",.", b".,")
_GAPS = " \u00a0\u2009\u202f'\u2019"  # spaces, and the Swiss apostrophe
# What word processors, web pages and East Asian keyboards put in a number, and its plain form.
_PLAIN = (
    dict.fromkeys(map(ord, "\u2010\u2011\u2013\u2212"), "-")
    | dict.fromkeys(map(ord, "\u200b\u200e\u200f\ufeff"), "")  # these are invisible
    | {ord(plain) + 0xFEE0: plain for plain in "0123456789+-."}  # full-width
)
_LIKE_THOUSANDS = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
_LIKE_OPTIONS = "|".join(f"{a},{b}" for a in range(1, 20) for b in range(1, 20) if a != b)
# How far a table is read ahead for a number that proves a mark, and where one usually is.
_MOST_WAITING_BYTES = 64 << 20
_FIRST_CELLS = 64


@cache
def _pattern(mark: str) -> str:
    """A number with this decimal mark. A gap, or else the other mark, may group its thousands."""
    point = mark if mark in _OTHER else "."
    groups = [f"[{_GAPS}]", *(f"[{_OTHER[m]}]" for m in _OTHER if m == mark)]
    plain = rf"(\d+([{point}]\d*)?|[{point}]\d+)([eE][-+]?\d+)?"
    grouped = (rf"[1-9]\d{{0,2}}({group}\d{{3}})+([{point}]\d*)?" for group in groups)
    digits = "|".join([plain, *grouped])
    return rf"[-+]?({digits}|(?i:inf(inity)?|nan(\(\w*\))?))"


def _replacements(mark: str) -> list[tuple[str, str]]:
    """What turns a number that has this mark into a plain one."""
    dropped = _GAPS + _OTHER.get(mark, "")
    return [*((character, "") for character in dropped), (",", ".")]


def read_number(code: str, mark: str) -> float | None:
    """The number that a code spells in a column with this mark, or None if it is a word."""
    if code.isdigit() and code.isascii():  # as the codes of thousands of schools are
        return float(code)
    code = code.translate(_PLAIN)
    if not re.fullmatch(_pattern(mark), code, re.ASCII) or "nan" in code.lower():
        return None
    for old, new in _replacements(mark):
        code = code.replace(old, new)
    return float(code)


def read_plain_numbers(text: pa.Array, mark: str) -> pa.Array | None:
    """The quick way, which needs every cell to be digits, empty or NA. Otherwise None."""
    if mark == UNKNOWN:
        return None
    if mark == ",":
        text = pa.concat_arrays([text])  # a slice shares the bytes of its whole batch
        *places, content = text.buffers()
        swapped = pa.py_buffer(bytes(content or b"").translate(_SWAPPED_MARKS))
        text = pa.Array.from_buffers(text.type, len(text), [*places, swapped])
    numbers = _cast(text)
    return _cast(pc.if_else(pc.equal(text, "NA"), None, text)) if numbers is None else numbers


def _cast(text: pa.Array) -> pa.Array | None:
    try:
        text[:_FIRST_CELLS].cast(pa.float64())  # failing takes time for each bad cell
        return text.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def read_numbers(text: pa.Array, mark: str) -> pa.Array:
    """Doubles, and null for each cell that is not a number."""
    text = _tidied(text)
    numerals = pc.if_else(_matches(text, _pattern(mark)), text, None)
    if mark == UNKNOWN:
        numerals = pc.if_else(_matches(text, _LIKE_THOUSANDS), None, numerals)
    return _replaced(numerals, _replacements(mark)).cast(pa.float64())


def _tidied(text: pa.Array) -> pa.Array:
    if bytes_of(text).max(initial=0) > 127:
        text = _replaced(text, ((chr(odd), plain) for odd, plain in _PLAIN.items()))
    return pc.utf8_trim_whitespace(text)


def _replaced(text: pa.Array, replacements: Iterable[tuple[str, str]]) -> pa.Array:
    content = bytes(bytes_of(text))
    for old, new in replacements:
        if old.encode() in content:
            text = pc.replace_substring(text, old, new)
    return text


def _matches(text: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(text, f"^({pattern})$")


def bytes_of(text: pa.Array) -> NDArray[np.uint8]:
    """The cells' bytes, end to end."""
    _, starts, content = text.buffers()
    if not (len(text) and content):
        return np.empty(0, np.uint8)
    width = np.int32 if text.type == pa.string() else np.int64
    starts = np.frombuffer(starts, width, text.offset + len(text) + 1)
    return np.frombuffer(content, np.uint8)[starts[text.offset] : starts[-1]]


class DecimalMarks:
    """Settles each column's mark, once, before any of its cells that needs one is let through."""

    def __init__(self, about: TableMetadata, given: dict[int, str]) -> None:
        self.by_column = given
        self._about = about
        self._proven: set[str] = set()
        # The marks in each column's numbers that read both ways, while it has no others.
        self._unclear: dict[int, set[str]] = defaultdict(set)

    def settled(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        if self._about.decimal != UNKNOWN:
            yield from batches
            return
        waiting, size = [], 0
        for batch in batches:
            for place, kind in enumerate(batch.schema.types):
                if place not in self.by_column and kind == pa.string():
                    self._learn(place, batch.column(place))
            waiting.append(batch)
            size += batch.nbytes if self._unclear else 0
            if not self._unclear or size > _MOST_WAITING_BYTES:
                self._follow_the_table()
                yield from waiting
                waiting, size = [], 0
        self._follow_the_table()
        yield from waiting

    def _learn(self, place: int, text: pa.Array) -> None:
        content = bytes_of(text)
        is_mark = (content == ord(".")) | (content == ord(","))
        is_before_digit = is_mark[:-1] & (content[1:] - ord("0") < 10)
        are_single_characters = len(content) == len(text) - text.null_count
        if are_single_characters or not is_before_digit.any():  # as in names and addresses
            return
        for some in (text[:_FIRST_CELLS], text[_FIRST_CELLS:]):
            marked = pc.match_substring_regex(some, r"^[^[:alpha:]]*[.,]\d")
            cells = _tidied(pc.unique(some.filter(marked)))
            # With semicolons between the columns, a comma is expected to be a decimal one.
            either = f"{_LIKE_THOUSANDS}|{_LIKE_OPTIONS}"
            unclear = _matches(cells, _LIKE_THOUSANDS if self._about.separator == ";" else either)
            clear = cells.filter(pc.invert(unclear))
            for mark in _OTHER:
                if _matches(clear, _pattern(mark)).true_count:
                    self.by_column[place] = mark
                    self._proven.add(mark)
                    self._unclear.pop(place, None)
                    return
                if ord(mark) in bytes_of(cells.filter(unclear)):
                    self._unclear[place].add(mark)

    def _follow_the_table(self) -> None:
        for place, marks in self._unclear.items():
            # With semicolons between the columns, 1.234 is as likely to be a thousand.
            is_usual = marks == {"."} and self._about.separator != ";" and self._proven != {","}
            if is_usual or self._proven == {"."}:
                self.by_column[place] = "."
            else:
                self.by_column[place] = "," if self._proven == marks == {","} else UNKNOWN
        self._unclear.clear()
