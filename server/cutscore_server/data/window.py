"""Some rows of a table, seen as a person sees them: each cell is a word, a number or empty.

Columns of every type are read, and none may fail, since it may play no part in the call.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cutscore_server.data.columns import means_no_number
from cutscore_server.data.numerals import bytes_of, read_numbers
from cutscore_server.statistics.support.arrays import Floats
from cutscore_server.statistics.support.lazy import lazy

_LONGEST_TEXT, _LARGEST_NUMBER = 200, 1e30
_TEXT = (pa.string(), pa.large_string(), pa.string_view())
_NUMERAL = re.compile(r"(?i)[-+\u2010-\u2013\u2212]?([.,]*\d|inf$)")


@dataclass(frozen=True)
class Window:
    table: pa.Table

    @classmethod
    def of(cls, batches: Sequence[pa.RecordBatch], places: slice = slice(None)) -> "Window":
        """The first or the last rows of some batches, whose types may differ."""
        parts = [batch[places] for batch in batches]
        if any(part.schema != parts[0].schema for part in parts):
            parts = [pa.record_batch(list(map(_texts, p.columns)), p.schema.names) for p in parts]
        return cls(pa.Table.from_batches(parts)[places])

    def __len__(self) -> int:
        return len(self.table)

    def codes(self, column: int, places: slice = slice(None)) -> list[str]:
        """A missing cell's is empty."""
        chunks = self.table[column][places].chunks
        texts = ((text or "").strip() for chunk in chunks for text in _texts(chunk).to_pylist())
        return ["" if means_no_number(text) or text == "." else text for text in texts]

    def cell(self, place: int, column: int) -> str:
        return self.codes(column, slice(place, place + 1))[0]

    def row(self, place: int) -> list[str]:
        return [self.cell(place, column) for column in range(self.table.num_columns)]

    @lazy
    def numbers(self) -> Floats:
        """[column, row], with NaN for any other cell. A comma is taken for a decimal one."""
        texts = pc.replace_substring(_end_to_end(self.table.columns), ",", ".")
        numbers = read_numbers(texts, "").to_numpy(False)
        return np.where(abs(numbers) < _LARGEST_NUMBER, numbers, np.nan).reshape(-1, len(self))

    @lazy
    def worded(self) -> list[int]:
        """The columns that may have words."""
        return [j for j, c in enumerate(self.table.columns) if any(map(has_words, c.chunks))]

    def find(self, column: int, texts: Collection[str | None]) -> list[int]:
        """The places of the cells that have one of these texts."""
        hits = pc.is_in(_end_to_end([self.table[column]]), pa.array(texts, pa.large_string()))
        return list(pc.indices_nonzero(hits).to_pylist())

    def search(self, pattern: str) -> dict[tuple[int, str], list[int]]:
        """The places of the words that match, by column and text."""
        found = defaultdict(list)
        if self.worded:
            texts = _end_to_end(self.table.select(self.worded).columns)
            hits = pc.indices_nonzero(pc.match_substring_regex(texts, pattern))
            for hit, text in zip(hits.to_pylist(), texts.take(hits).to_pylist(), strict=True):
                found[self.worded[hit // len(self)], text].append(hit % len(self))
        return found


def is_word(code: str) -> bool:
    return bool(code) and not _NUMERAL.match(code)


def has_words(array: pa.Array) -> bool:
    """A quick look, which rules out numbers and the single letters of answers."""
    if array.type not in (pa.string(), pa.large_string()):
        return getattr(array.type, "value_type", array.type) in _TEXT
    has_letters = bytes_of(array).max(initial=0) >= ord("A")
    return bool(has_letters and (pc.max(pc.binary_length(array)).as_py() or 0) > 1)


def _end_to_end(columns: Sequence[pa.ChunkedArray]) -> pa.Array:
    return pa.concat_arrays([_texts(chunk) for column in columns for chunk in column.chunks])


def _texts(array: pa.Array) -> pa.Array:
    """The start of each cell's text. A value that has no text, such as a list, is 0."""
    try:
        if pa.types.is_dictionary(array.type):  # it may hold a long text once for many rows
            used = array.indices.dictionary_encode()
            values = array.dictionary.cast(pa.large_string())
            return _texts(values.take(used.dictionary)).take(used.indices)
        if pa.types.is_boolean(array.type):  # 0 and 1, as the analyses read them
            array = array.cast(pa.int8())
        texts = array.cast(pa.large_string())
        texts.validate(full=True)
        return pc.utf8_slice_codeunits(texts, 0, _LONGEST_TEXT)
    except pa.ArrowException:
        return pc.if_else(array.is_valid(), "0", None).cast(pa.large_string())
