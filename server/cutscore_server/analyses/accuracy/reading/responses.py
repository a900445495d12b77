"""Finds the responses in the data, and which item each of them answers."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cutscore_api.errors import InputError, bad_option, quoted
from cutscore_server.analyses.accuracy.items import Items
from cutscore_server.analyses.accuracy.reading.coding import Codes, Coding
from cutscore_server.analyses.accuracy.reading.layouts import Strings, Wide
from cutscore_server.analyses.accuracy.reading.long import Long
from cutscore_server.analyses.call import Call
from cutscore_server.analyses.tables import counted
from cutscore_server.data.columns import Column
from cutscore_server.data.sources import name_key
from cutscore_server.statistics.irt.responses import MOST_CELLS
from cutscore_server.statistics.support.arrays import Ints

Layout = Wide | Strings | Long

_NEVER_RESPONSES = ("", "id")
_NUMBERED = re.compile(r"(.*?)(\d{1,9})(\D*)")


class ResponseFinder:
    """It reads the data's header, and none of its rows."""

    def __init__(
        self,
        call: Call,
        items: Items | None,
        named: Sequence[Column],
        codes: Codes,
        points: float | None,
    ) -> None:
        """`named` are the columns with another use, and `points` is the span of `score_range`."""
        self._call = call
        self._items = items
        self._named = named
        self._codes = codes
        self._points = points
        spare = (column for column in call.data.columns if column not in named)
        self._spare = [column for column in spare if name_key(column.name) not in _NEVER_RESPONSES]

    def long(self, names: Sequence[str]) -> Long:
        if not self._items:
            problem = "Responses in `long` form need `items`."
            raise InputError("MISSING_OPTION", problem, option="items")
        coding = self._coding(())
        ids, item, response = (self._call.data.column(name, "long") for name in names)
        if item == response or {item, response} & {ids, *self._named}:
            problem = "The item and response columns of `long` can have no other use."
            raise bad_option("long", problem)
        self._check_labels([response])
        return Long(ids, item, response, *self._by_name(coding), coding)

    def strings(self, name: str) -> Strings:
        key, length = self._codes.key, min(int(self._points or 0), MOST_CELLS)
        if key:
            length = len(key) if len(key) > 1 else len(key[0])
        coding = self._coding([str(n + 1) for n in range(length)])
        column = self._call.data.column(name, "response_string")
        column = replace(column, missing=frozenset("."))  # in a string it is no blank
        return Strings(column, *self._by_position(coding), coding)

    def wide(self, names: Sequence[str]) -> Wide:
        data, items, columns = self._call.data, self._items, self._listed(names)
        coding = self._coding([column.name for column in columns or self._spare])
        slots, lengths = self._by_position(coding)
        places, slots_by_name = self._by_name(coding)
        unnamed = not (items and (items.listing.named or all(map(data.find, coding.names))))
        if not columns and unnamed and len(self._spare) == lengths.max():
            columns = self._spare
            ends = f"{quoted(columns[0].name)} to {quoted(columns[-1].name)}"
            self._call.note(f"The columns from {ends} were taken as the items, in order.")
            self._doubt_odd_columns(columns)
        if not columns:
            spelled = {name_key(name): name for name in coding.names}
            columns, slots = [self._column_of_item(spelled[key]) for key in places], slots_by_name
            stems = set(map(_stem, columns))
            alike = [column for column in self._spare if _stem(column) in stems]
            self._note_unused(alike, columns, "named like the items")
        elif places.keys() <= {name_key(column.name) for column in columns}:
            # The same names in another order are the same items.
            listed = columns
            columns, slots = [self._column_of_item(key) for key in places], slots_by_name
            self._note_unused(listed, columns, "in `responses`")
        elif len(columns) != lengths.max():
            problem = f"`responses` names {len(columns)} columns for {lengths.max()} items."
            raise bad_option("responses", problem)
        elif len(slots) == 1:
            _check_order(columns, [name_key(coding.names[item]) for item in slots[0]])
        used = np.flatnonzero((slots >= 0).any(axis=0))
        self._check_labels(columns)
        return Wide([columns[place] for place in used], slots[:, used], coding)

    def _coding(self, names: Sequence[str]) -> Coding:
        """Of the item table's items or, with no table, of items with these names."""
        if self._items:
            items = self._items.listing.items
            names, keys = [item.name for item in items], [item.key for item in items]
            categories = self._items.bank.categories
            advice, offsets = self._items.renumbering, self._items.offsets
            return Coding.of(names, categories, keys, self._codes, advice, offsets)
        if not 2 <= len(names) <= MOST_CELLS // 2:
            raise InputError(
                "MISSING_OPTION",
                "Name the summed scores as `score`, with `score_range` and `reliability`, or give "
                "the responses to two items or more (strings need `score_range`).",
                option="score",
            )
        # With no item table, only the range says whether items can score more than 1.
        extra = max(int(self._points or 0) - len(names), 0)
        categories = np.full(len(names), min(2 + extra, MOST_CELLS // len(names)))
        advice = " With no `items`, scores above 1 need `score_range`." * (not extra)
        return Coding.of(names, categories, None, self._codes, advice)

    def _forms(self, coding: Coding) -> list[list[int]]:
        forms = self._items.forms.values() if self._items else [np.arange(len(coding.names))]
        return [form.tolist() for form in forms]

    def _by_name(self, coding: Coding) -> tuple[dict[str, int], Ints]:
        """A place for each distinct item name, and each form's item at each place."""
        places: dict[str, int] = {}
        by_form = [
            {places.setdefault(name_key(coding.names[j]), len(places)): j for j in form}
            for form in self._forms(coding)
        ]
        return places, _slots(by_form)

    def _by_position(self, coding: Coding) -> tuple[Ints, Ints]:
        """Each form's item at each position, and how many positions it has."""
        forms, skipped = self._forms(coding), [*self._items.listing.unscored] if self._items else []
        lengths = [len(form) + len(skipped) for form in forms]
        by_form = [
            dict(zip(np.delete(np.arange(length), skipped).tolist(), form, strict=True))
            for form, length in zip(forms, lengths, strict=True)
        ]
        return _slots(by_form), np.array(lengths)

    def _listed(self, names: Sequence[str]) -> list[Column]:
        """`responses`, where first:last stands for the columns from one to the other."""
        data, columns = self._call.data, []
        for name in names:
            first, colon, last = name.partition(":")
            if colon and not data.find(name):
                columns += (
                    run := data.between(*(data.column(e, "responses") for e in (first, last)))
                )
                if run and not self._items:
                    self._doubt_range(name, run, names)
            else:
                columns.append(data.column(name, "responses"))
        if (names and not columns) or len(set(columns)) < len(columns):
            problem = "`responses` must name each column once, and a range must run forwards."
            raise bad_option("responses", problem)
        return columns

    def _doubt_range(self, typed: str, run: list[Column], listed: Sequence[str]) -> None:
        """With no items to count, Q1:Q30 may silently be other columns than Q1, Q2, ... Q30."""
        first, last = (_NUMBERED.fullmatch(column.name) for column in (run[0], run[-1]))
        if not (first and last and first.group(1, 3) == last.group(1, 3)):
            return
        numbers = range(int(first[2]), int(last[2]) + 1)[: len(self._spare) + 1]
        names = (f"{first[1]}{number:0{len(first[2])}}{first[3]}" for number in numbers)
        spare = {column.name: column for column in self._spare}
        meant = [spare[name] for name in names if name in spare]
        if len(meant) < max(len(numbers), 5):
            return
        if len(listed) == 1 and (outside := set(meant) - set(run)):
            name, what = min(column.name for column in outside), "leaves out"
        elif run[::2] == meant or run[::3] == meant:
            name, what = run[1].name, "takes in"
        else:
            return
        evidence = (
            f"The range {quoted(typed)} follows the data's order, so it {what} {quoted(name)}."
        )
        cure = "List each item's column in `responses`."
        self._call.remarks.doubt("item-column", evidence, cure, name, option="responses")

    def _column_of_item(self, name: str) -> Column:
        data = self._call.data
        if column := data.find(name):
            return column
        raise InputError(
            "MISSING_COLUMN",
            f"Item {quoted(name)} has no column in the data. {data.hint_for(name)} If the names "
            "differ, list the columns in the items' order as `responses`, or write first:last.",
            column=name,
            option="responses",
        )

    def _check_labels(self, responses: Sequence[Column]) -> None:
        self._codes.check_labels(responses, self._call.data.columns, self._call.remarks)

    def _note_unused(self, columns: list[Column], used: list[Column], which: str) -> None:
        """Only a note, since field-test items have columns but no parameters."""
        taken = set(used)
        if unused := [column for column in columns if column not in taken]:
            self._call.note(
                f"{counted(len(unused), 'column')} {which}, such as "
                f"{quoted(unused[0].name)}, had no item parameters and went unused."
            )

    def _doubt_odd_columns(self, columns: list[Column]) -> None:
        """Among numbered columns that nobody listed, one such as 'female' is likely no item."""
        odd = [column for column in columns if "0" not in _stem(column)]
        if odd and 2 * len(odd) < len(columns):
            self._call.remarks.doubt(
                "item-column",
                f"The column {quoted(odd[0].name)} would be scored as an item, but it is not "
                "numbered as the others are.",
                "List the item columns as `responses`, or write first:last.",
                column=odd[0].name,
                option="responses",
            )


def _stem(column: Column) -> str:
    """What names that differ only in a number share."""
    return re.sub(r"\d+", "0", column.name.casefold())


def _slots(by_form: Sequence[dict[int, int]]) -> Ints:
    """[form, place in the data]: the item there, or -1."""
    slots = np.full((len(by_form), 1 + max(max(form) for form in by_form)), -1)
    for row, form in zip(slots, by_form, strict=True):
        row[list(form)] = list(form.values())
    return slots


def _check_order(columns: list[Column], items: list[str]) -> None:
    """Columns are paired with items by position, unless most of their names say otherwise."""
    named = [(c, item) for c, item in zip(columns, items, strict=True) if name_key(c.name) in items]
    moved = [column for column, item in named if name_key(column.name) != item]
    if moved and 2 * len(named) > len(columns):
        raise bad_option(
            "responses",
            f"The column {quoted(moved[0].name)} is named like one item but stands in "
            "another's place. List `responses` in the items' order, or rename the others.",
        )
