"""From the codes in a user's data to the cells of items."""

import difflib
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cutscore_api.errors import bad_option, quoted, suggestion
from cutscore_server.analyses.accuracy.reading.keys import (
    Answers,
    Key,
    Sighting,
    name_position,
    plain_number,
)
from cutscore_server.data.cells import Cells
from cutscore_server.data.columns import Column, code_of, label_key, means_no_number, number_of
from cutscore_server.data.doubts import Remarks
from cutscore_server.statistics.irt.items import first_cells
from cutscore_server.statistics.irt.responses import NOT_PRESENTED, CellNumbers, Responses
from cutscore_server.statistics.support.arrays import Ints
from cutscore_server.statistics.support.lazy import lazy

_BLANK, _INVALID = NOT_PRESENTED - 1, NOT_PRESENTED - 2
_OMITTED, _ABSENT = "\0omitted", "\0absent"
_REMEMBERED = 64
_OMIT = re.compile(r"(?i)omit|skip|blank|no (response|answer)|not answered|unanswered")


@dataclass(frozen=True)
class Codes:
    """The options that say what a response means, as they were typed."""

    key: Sequence[str]
    omitted: Sequence[str]
    missing: Sequence[str]
    first_category: int

    def meaning(self, code: str, label: str) -> str | None:
        """Whether the code or its label is omitted or absent. The exact spelling comes first."""
        for spell, meanings in self._declared:
            if meaning := meanings.get(spell(code)) or meanings.get(spell(label)):
                return meaning
        return None

    @lazy
    def _declared(self) -> list[tuple[Callable[[str], str], dict[str, str]]]:
        typed = dict.fromkeys(self.missing, _ABSENT) | dict.fromkeys(self.omitted, _OMITTED)
        spellings = (code_of, _loosely) if typed else ()
        return [(spell, {spell(c): m for c, m in typed.items()}) for spell in spellings]

    def check_labels(
        self, responses: Sequence[Column], data: Sequence[Column], remarks: Remarks
    ) -> None:
        """Where responses are numbers with labels, a word can only be meant for one of those.

        A file's own missing code gets a note if its label says that the item was presented.
        """
        labels = {label: code for column in responses for code, label in column.labels.items()}
        for column in responses:
            for code, label in column.labels.items():
                if (
                    _OMIT.search(label)
                    and column.is_missing(code)
                    and not self.meaning(code, label)
                ):
                    remarks.note(
                        f"The file marks the response {code} ({quoted(label)}) as missing, so it "
                        "counts as not presented. List it in `omitted` to score it 0."
                    )
        if not labels or None in map(number_of, (c for c in labels.values() if c[:1] != ".")):
            return
        known = {label_key(label) for column in data for label in column.labels.values()}
        for option, codes in (("omitted", self.omitted), ("missing", self.missing)):
            for code in codes:
                word = label_key(code)
                is_word = len(word) > 2 and number_of(word) is None and not means_no_number(code)
                if not is_word or word in known:
                    continue
                # `missing` serves the other columns too, which may hold the word as text.
                if option == "omitted" or difflib.get_close_matches(word, map(label_key, labels)):
                    evidence = f"{quoted(code)} in `{option}` is none of the responses' labels."
                    cure = f"Give the label or its number. {suggestion(code, labels)}"
                    remarks.doubt("no-effect", evidence, cure, value=code, option=option)


def _loosely(code: str) -> str:
    return plain_number(label_key(code))


# The answers given, and the lowest cells of the items that were left blank, if any were.
Answered = tuple[Responses, Responses | None]


class Coded(NamedTuple):
    """One response in each row."""

    cells: CellNumbers
    # The item's lowest cell where the response is blank, else NOT_PRESENTED. None if none is.
    blanks: CellNumbers | None

    @classmethod
    def joined(cls, parts: Sequence["Coded"]) -> "Coded":
        cells = np.concatenate([part.cells for part in parts])
        if all(part.blanks is None for part in parts):
            return cls(cells, None)
        blanks = [np.full_like(c, NOT_PRESENTED) if b is None else b for c, b in parts]
        return cls(cells, np.concatenate(blanks))


@dataclass(frozen=True)
class Table:
    """What each of a column's codes is, as a response to each item."""

    codes: Sequence[str]
    cells: CellNumbers  # [item, code], with a last row for no item
    answers: dict[int, NDArray[np.str_]]  # by keyed item, [code]: its answer, if it is one


@dataclass(frozen=True)
class Coding:
    """Which cell of each item a code stands for. A cell is one category of one item."""

    names: Sequence[str]
    categories: Ints
    lowest: Ints  # [item]: the code of its first category
    keys: list[Key | None]  # None for an item whose responses are scores
    codes: Codes
    advice: str  # on a score that an item does not have
    _answers: Answers = field(default_factory=Answers)
    _tables: dict[object, Table] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        names: Sequence[str],
        categories: Ints,
        keys: Sequence[str] | None,
        codes: Codes,
        advice: str = "",
        offsets: Ints | int = 0,
    ) -> "Coding":
        """`keys` are the item table's, which the `key` option overrides.

        With no table they are None, and `categories` are only for the items that have no key.
        """
        has_table, keys = keys is not None, keys or [""] * len(names)
        if typed := codes.key:
            keys = typed[0].replace(" ", "") if len(typed) == 1 < len(names) else typed
            keys = "-" * len(names) if list(typed) == ["-"] else keys
            if len(keys) != len(names):
                raise bad_option("key", f"`key` has {len(keys)} answers for {len(names)} items.")
        right = [Key.of(key) if key else None for key in keys]
        if not has_table:
            categories = np.where([key is None for key in right], categories, 2)
        for name, count, key in zip(names, categories, right, strict=True):
            if key and count != 2:
                problem = f"Item {quoted(name)} has {count} categories, so its `key` is -."
                raise bad_option("key" if codes.key else "items", problem)
        if both := set(map(code_of, codes.omitted)) & set(map(code_of, codes.missing)):
            raise bad_option(
                "omitted", f"{quoted(min(both))} cannot be both `omitted` and `missing`."
            )
        lowest = np.full_like(categories, codes.first_category) + offsets
        return cls(names, categories, lowest, right, codes, advice)

    def table(self, codes: Sequence[str], column: Column, as_typed: bool) -> Table:
        """`as_typed` is False for codes that were stored as numbers."""
        meanings = tuple(self._meaning(code, column) for code in codes)
        labels = column.labels if self._items_by_key else {}
        what = (meanings, as_typed, *labels.items())
        if table := self._tables.get(what):
            return table
        table = Table(meanings, np.stack(list(map(self._scored, meanings)), axis=1), {})
        is_given = np.array(list(map(_is_given, meanings)))
        for key, items in self._items_by_key.items():
            answers, is_right = key.mark(meanings, labels, as_typed)
            marked = is_given | is_right
            table.cells[np.ix_(items, marked)] = self._first_cells[items, None] + is_right[marked]
            table.answers.update(dict.fromkeys(items, np.where(marked, answers, "")))
        if len(self._tables) < _REMEMBERED:
            self._tables[what] = table
        return table

    def read(
        self, table: Table, places: Ints, items: Ints | int, source: Cells, position: int = 0
    ) -> Coded:
        """`places` [row] are among the table's codes, and `items` is the one item or each row's.

        `source` has the same rows. If those are strings, `position` counts from 1 along them.
        """
        is_one_item = isinstance(items, int)
        cells = table.cells[items].take(places) if is_one_item else table.cells[items, places]
        blanks = None
        if cells.max(initial=0) >= _INVALID:
            if (bad := cells == _INVALID).any():
                index = int(bad.argmax())
                within = name_position(table.codes[places[index]], position)
                item = np.broadcast_to(items, len(cells))[index]
                raise source.error("BAD_RESPONSE", index, within + self._problem(item))
            if (is_blank := cells == _BLANK).any():
                # By arithmetic, which is far quicker than picking out scattered rows.
                cells += is_blank * np.uint16(NOT_PRESENTED - _BLANK)
                to_lowest = (NOT_PRESENTED - self._first_cells[items]).astype(np.uint16)
                blanks = NOT_PRESENTED - is_blank * to_lowest
        self.note_answers(table, places, items, source.column, source.rows, position)
        return Coded(cells, blanks)

    def note_answers(
        self,
        table: Table,
        places: Ints,
        items: Ints | int,
        column: Column,
        rows: Sequence[int] | Ints,
        position: int = 0,
    ) -> None:
        """Keeps where each answer to a keyed item is first seen, for `check_answers`."""
        seen = _first_occurrences(items, places, table.cells.shape) if table.answers else ()
        for item, place, index in seen:
            if item in table.answers and (answer := str(table.answers[item][place])):
                sighting = Sighting(int(rows[index]), position, column.name, table.codes[place])
                self._answers.add(item, answer, sighting)

    def read_columns(self, table: Table, places: Ints, slots: Ints, form: Ints) -> Answered | None:
        """`read` for many columns, without `note_answers`. It is None if a cell is at fault.

        `places` is [column, row], and `slots` [form, column] holds the items.
        """
        cells = table.cells[slots]
        is_blank = cells == _BLANK
        responses = Responses.from_codes(places, np.where(is_blank, NOT_PRESENTED, cells), form)
        if responses.cells.max(initial=0) == _INVALID:
            return None
        if len(responses.cells) == places.size:
            return responses, None
        lowest = np.where(is_blank, self._first_cells[slots][..., None], NOT_PRESENTED)
        blanks = Responses.from_codes(places, lowest.astype(np.uint16), form)
        return responses, blanks if len(blanks.cells) else None

    def check_answers(self, remarks: Remarks) -> None:
        """For when every row has been read."""
        self._answers.check(self.keys, self.names, remarks)

    @lazy
    def _first_cells(self) -> Ints:
        return first_cells(self.categories)[:-1]

    @lazy
    def _items_by_key(self) -> dict[Key, list[int]]:
        items: dict[Key, list[int]] = {}
        for item, key in enumerate(self.keys):
            if key:
                items.setdefault(key, []).append(item)
        return items

    def _problem(self, item: int) -> str:
        """Why a value is no response to this item, as the rest of a sentence about that value."""
        if item < 0:
            return "answers an item that is not on this examinee's form. Leave it empty."
        first = self.lowest[item]
        return (
            f"is not a response to item {quoted(self.names[item])}, which is scored {first} to "
            f"{first + self.categories[item] - 1}. Raw answers need a `key`, and other scores "
            "`first_category`. List a code in `omitted` (it scores 0) or `missing` (not presented)."
            f"{self.advice}"
        )

    def _meaning(self, code: str, column: Column) -> str:
        declared = self.codes.meaning(code, column.labels.get(code, code))
        is_absent = code in column.missing_codes or (
            column.is_missing(code) and not _is_blank(code)
        )
        return declared or (_ABSENT if code and is_absent else code)

    def _scored(self, meaning: str) -> CellNumbers:
        """[item + 1]: the cell of this response, if it is a score."""
        cells = np.full(len(self.names) + 1, NOT_PRESENTED, np.uint16)
        if _is_blank(meaning):
            meaning = self.codes.meaning("", "") or ""
        if meaning == _OMITTED:
            cells[:-1] = self._first_cells
        elif not meaning:
            cells[:-1] = _BLANK
        elif _is_given(meaning):
            number = number_of({"true": "1", "false": "0"}.get(meaning.lower(), meaning))
            is_whole = number is not None and abs(number) < 1e9 and number == int(number)
            cells[:] = _INVALID
            if is_whole:
                scores = int(number or 0) - self.lowest
                valid = (scores >= 0) & (scores < self.categories)
                cells[:-1] = np.where(valid, self._first_cells + scores, _INVALID)
        return cells


def _first_occurrences(
    items: Ints | int, places: Ints, shape: tuple[int, ...]
) -> Iterator[tuple[int, int, int]]:
    """Each item and place that occur together, and the first row in which they do."""
    size, is_one_item = len(places), isinstance(items, int)
    first = np.full((1 if is_one_item else shape[0], shape[1]), size)
    if is_one_item and places.itemsize == 1:  # a search of bytes stops at the first
        first[0] = list(map(places.tobytes().find, range(shape[1])))
        first[first < 0] = size
    else:
        pairs = places if is_one_item else items % shape[0] * shape[1] + places
        np.minimum.at(first.ravel(), pairs, np.arange(size))
    for item, place in np.argwhere(first < size).tolist():
        yield int(items) if is_one_item else item, place, first[item, place]


def _is_blank(code: str) -> bool:
    """Whether it is how a program writes an empty cell. People type n/a for an item not given."""
    return code in ("", ".") or (means_no_number(code) and code.lower() not in ("n/a", "n.a."))


def _is_given(meaning: str) -> bool:
    return meaning not in ("", ".", _OMITTED, _ABSENT) and not means_no_number(meaning)
