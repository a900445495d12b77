"""A column's codes, with the file's missing codes, labels and order of levels.

A code is a value's one spelling as text: 1, 1.0, "1" and true are all "1".
"""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from cutscore_api.errors import CutscoreError, InputError, quoted
from cutscore_api.metadata import ColumnMetadata
from cutscore_api.options import number_text
from cutscore_server.data.numerals import read_number
from cutscore_server.statistics.support.arrays import Ints
from cutscore_server.statistics.support.lazy import lazy

# A blank, and the missing values of SPSS, SAS and Stata.
_ABSENT = re.compile(r"(\.[A-Za-z_]?)?")
# What programs write in a column of numbers when there is none.
_NO_NUMBER = {"NA", "N/A", "n/a", "n.a.", "<NA>", "NaN", "nan", "NULL", "null", "\\N"}
_NO_NUMBER |= {"#NULL!", "#N/A", "#NV", "#N/D", "#N/B"}  # Excel's, in several languages
NUMBER = r"[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|(?i:inf(inity)?))"
_PADDED_WHOLE_NUMBER = re.compile(r"-?(0|[1-9]\d*)\.0+")
_SWITCHES = {"true": "1", "false": "0"}
# Pairs of alleles, such as Aa or AAbb, in which letter case is the meaning.
GENOTYPE = re.compile(r"(?i)(([a-z])\2)+")
# A word processor's apostrophe and dash become plain ones, and invisible marks go.
_TYPOGRAPHY = str.maketrans("\u2019\u2013", "'-", "\xad\u200b\u200e\u200f\ufeff")


def code_of(value: Any) -> str:
    """A value's code. An absent value's is empty."""
    if isinstance(value, str):
        text = value.strip()
        return text.partition(".")[0] if _PADDED_WHOLE_NUMBER.fullmatch(text) else text
    return "" if value is None or value != value else number_text(value)


def label_key(value: Any) -> str:
    """What the spellings of one label share: no letter case, spare spaces or Unicode form.

    Nor does a full stop after a word make another label.
    """
    key = plain_form(plain_form(ungarbled(code_of(value))).casefold())
    return key[:-1] if key.endswith(".") and key[-2:-1].isalpha() else key


def ungarbled(code: str) -> str:
    """SÃ¼d is Süd, in the UTF-8 rows of a file that was joined to one in Windows-1252."""
    try:
        return code.encode("cp1252").decode()
    except UnicodeError:
        return code


def plain_form(code: str) -> str:
    """One Unicode form. A no-break space or a full-width letter is a plain one, but ² is not 2."""
    if not code.isascii():
        characters = (c if _keeps_its_form(c) else unicodedata.normalize("NFKD", c) for c in code)
        code = code_of(unicodedata.normalize("NFC", "".join(characters).translate(_TYPOGRAPHY)))
    return " ".join(code.split())


def _keeps_its_form(character: str) -> bool:
    return unicodedata.decomposition(character).startswith(("<super>", "<sub>", "<fraction>"))


def number_of(code: str) -> float | None:
    """The number that a code spells, or None if it is a word."""
    return float(code) if re.fullmatch(NUMBER, code, re.ASCII) else None


def means_no_number(code: str) -> bool:
    """Whether it is NA or the like, which is missing among numbers but may be a real category."""
    return code in _NO_NUMBER


@dataclass(frozen=True)
class Column:
    """A column of an input table, apart from its cells."""

    name: str
    index: int
    table: str
    metadata: ColumnMetadata = field(compare=False)
    # The option that named it, which an error in one of its cells points to.
    option: str | None = field(default=None, compare=False)
    # The codes that the user declared missing, besides the file's own.
    missing: frozenset[str] = field(default=frozenset(), compare=False)
    # The decimal mark of each of its table's columns, by index, as the rows have shown them.
    decimal_marks: Mapping[int, str] = field(default_factory=dict, compare=False)

    @classmethod
    def of(cls, batch: pa.RecordBatch, index: int, table: str) -> "Column":
        described = batch.field(index)
        metadata = ColumnMetadata.of(described)
        if getattr(described.type, "ordered", False) and not metadata.levels:
            column = cls(described.name, index, table, metadata)
            with suppress(InputError):  # it fails later, and only if it is used
                levels = plain(batch.column(index).dictionary, column).drop_null().to_pylist()
                metadata = replace(metadata, levels=levels, ordered=True)
        return cls(described.name, index, table, metadata)

    @lazy
    def labels(self) -> dict[str, str]:
        """Value labels by code."""
        return {code_of(value): label for value, label in self.metadata.value_labels}

    @lazy
    def missing_codes(self) -> frozenset[str]:
        """The user's and the file's together. The user may give a code by its label."""
        typed = set(map(self._key, self.missing))
        labelled = (code for code, label in self.labels.items() if self._key(label) in typed)
        return self.missing.union(labelled, map(code_of, self.metadata.missing))

    @lazy
    def _missing_keys(self) -> frozenset[str]:
        return frozenset(map(self._key, self.missing_codes))

    @lazy
    def declared(self) -> frozenset[str]:
        """The codes that the file lists as levels, or gives labels."""
        return frozenset([*map(code_of, self.metadata.levels), *self.labels])

    @lazy
    def _shared_keys(self) -> set[str]:
        times = Counter(map(label_key, self.declared))
        return {key for key in times if times[key] > 1}

    def _key(self, code: str) -> str:
        """As `label_key`, except where letter case tells this column's labels apart."""
        key = label_key(code)
        return code if key in self._shared_keys or GENOTYPE.fullmatch(key) else key

    def error(
        self, reason: str, problem: str, kind: type[CutscoreError] = InputError, option: str = ""
    ) -> CutscoreError:
        """An error about the whole column. The message is "Column 'x'", then `problem`."""
        message = f"Column {quoted(self.name)} {problem}"
        return kind(reason, message, self.name, option=option or self.option)

    def read_number(self, code: str) -> float | None:
        """The number that a code spells with this column's decimal mark, or None for a word."""
        return read_number(code, self.decimal_marks.get(self.index, ""))

    def is_missing(self, code: str) -> bool:
        if _ABSENT.fullmatch(code) or code in self.missing_codes:
            return True
        if self.missing_codes and self._key(code) in self._missing_keys:
            return True
        ranges = self.metadata.missing_ranges
        number = number_of(code) if ranges else None
        return number is not None and any(low <= number <= high for low, high in ranges)

    def is_spelled(self, code: str, typed: str) -> bool:
        """Whether what a user typed is this code: as text, as its label or as the same number."""
        key, number = self._key(typed), self.read_number(code)
        if key in (self._key(code), self._key(self.labels.get(code, code))):
            return True
        return number is not None and number == number_of(_SWITCHES.get(key, typed))

    def in_order(self, codes: Iterable[str]) -> list[str]:
        """Codes in the file's level order, else by number, else by text."""
        ranks = {code_of(level): rank for rank, level in enumerate(self.metadata.levels)}

        def place(code: str) -> tuple[int, float, str]:
            number = self.read_number(code)
            return ranks.get(code, len(ranks)), math.inf if number is None else number, code

        return sorted(codes, key=place)

    def ranked(
        self, codes: Sequence[str], occurring: Iterable[int], missing: Iterable[str]
    ) -> tuple[Ints, list[str]]:
        """Puts in order the codes that are at the places `occurring` and are not missing.

        Returns each of `codes`' place in that list, or -1 if it is not there, and the list.
        """
        present = {codes[place] for place in occurring} - set(map(code_of, missing))
        kept = self.in_order(code for code in present if not self.is_missing(code))
        ranks = {code: rank for rank, code in enumerate(kept)}
        return np.array([ranks.get(code, -1) for code in codes], np.int32), kept

    def labelled(self, codes: Sequence[str]) -> list[str]:
        """Each code's label, or the code itself. If two share a label, labels get their codes."""
        by_key = {self._key(code): label for code, label in self.labels.items()}
        names = [by_key.get(self._key(code), code) for code in codes] if by_key else [*codes]
        if len(set(names)) == len(names):
            return names
        return [n if n == c else f"{n} ({c})" for n, c in zip(names, codes, strict=True)]


def decoded(array: pa.Array) -> pa.Array:
    return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array


def plain(array: pa.Array, column: Column) -> pa.Array:
    """Converts any Arrow array to integers, doubles or text, or to a dictionary of them."""
    kind, types = array.type, pa.types
    if types.is_integer(kind) or types.is_float64(kind):
        return array
    if isinstance(kind, pa.BaseExtensionType):
        return plain(array.storage, column)
    if types.is_dictionary(kind):
        values = decoded(plain(array.dictionary, column))
        return pa.DictionaryArray.from_arrays(array.indices, values, safe=False)
    if types.is_boolean(kind) or types.is_null(kind):
        return array.cast(pa.int8())
    try:
        if types.is_floating(kind) or types.is_decimal(kind):
            # By way of the digits, so that a single-precision 0.1755 still equals a cut of 0.1755.
            return array.cast(pa.string()).cast(pa.float64())
        return array.cast(pa.large_string())
    except pa.ArrowException:
        problem = f"holds {quoted(str(kind))} values. Give it as numbers or text."
        raise column.error("BAD_COLUMN_TYPE", problem) from None
