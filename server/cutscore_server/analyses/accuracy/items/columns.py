"""An item table's columns: what each is read as, and doubts about those that go unread."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from cutscore_api.errors import quoted
from cutscore_server.analyses.accuracy.items.item import Item
from cutscore_server.data.cells import Cells
from cutscore_server.data.columns import means_no_number
from cutscore_server.data.doubts import Remarks
from cutscore_server.data.numerals import read_number
from cutscore_server.data.sources import Source, name_key
from cutscore_server.statistics.irt.items import common_denominator

# Headings that can mean only one parameter. They are matched in the form that `_words` gives.
_ESTIMATE = r"( ?(par|param|parameter|est|estimate|value))?"
_SPELLINGS = {
    "a": "dscrmn",
    "b": "dffclt",
    "c": rf"(irt )?(c|(pseudo ?)?(guess(ing)?|gussng)|pseudo ?chance|lower ?asymptote){_ESTIMATE}"
    r"( c)?|c (pseudo ?)?guess(ing)?|(par|param) c",
    "u": rf"upper ?asymptote{_ESTIMATE}",
}
# Headings of figures about a parameter, or about the responses.
_STATISTIC = r"(.* )?(se|s e|sd|std|stderr|err|error|ci|t|z|fixed|prior|flag|rapid)( .*)?|est guess"
_SWITCHES = (
    r"(is )?(pre ?test|field ?test|pilot|(un)?scored|operational|(in|ex)cluded?|drop(ped)?|deleted"
    r"|reversed?( ?(scored|coded|keyed))?)"
)
_WEIGHTS = r"(i|item|score|scoring)? ?(weight(s|ing)?|wt|wgt|multiplier)|w"
_MOST_WEIGHT = 100
_ANY = (-math.inf, math.inf)
_MARKED = "Give such items the model unscored, or recode their responses; then remove the column."
# A heading, what it seems to be, the cure, the values that it can have, and what was read instead.
_PARAMETERS: list[tuple[str, str, str, tuple[float, float], Callable[[Item], float]]] = [
    (
        r".*(guess|gussng).*|logit [cg]",
        "guessing",
        "Name the lower asymptote c, as a probability.",
        _ANY,
        lambda item: item.c,
    ),
    (
        r"(.* )?(asym\w*|chance|floor|gamma)|(3pl |est |item )?[cg](1| 3pl| hat)?|lower( asym\w*)?",
        "guessing",
        "Name the lower asymptote c.",
        (0, 0.499),
        lambda item: item.c,
    ),
    (
        r"upper|upper asym\w*|ceiling|d param\w*",
        "an upper asymptote",
        "Name it u.",
        (0.601, 1),
        lambda item: item.u,
    ),
    (
        r"slip(ping|page)?|inattention|careless(ness)?",
        "a chance of slipping",
        "Give 1 minus it as the upper asymptote, u.",
        (0, 0.499),
        lambda item: 1 - item.u,
    ),
    (
        _WEIGHTS,
        "item weights",
        f"Weights are one column of numbers from 0 to {_MOST_WEIGHT} with two decimals at most, "
        "and not each item's highest score. Correct the column, or remove it.",
        _ANY,
        lambda _: 1.0,
    ),
    (
        r"(max(imum)? ?)?(points?|pts|marks)( possible)?|max(imum)? ?score",
        "each item's highest score",
        "An item scores 1 for each of its thresholds, so give them all as b1, b2, ...",
        _ANY,
        lambda item: len(item.thresholds),
    ),
    (
        r"scaling ?(constant|factor)|d ?constant|constant d",
        "the constant D",
        "Name it scaling.",
        (1.001, 1.999),
        lambda _: math.nan,
    ),
]


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", name))


def number_in(text: str) -> float | None:
    """With either decimal mark, for a column that is not read."""
    return read_number(text, "," if "," in text else ".")


class ItemTable:
    """A table's cells by column name. A column that is absent reads as NaN, or as empty text."""

    def __init__(self, source: Source) -> None:
        self._columns = {name_key(c.name): cells for c, cells in source.whole().items()}
        self._numbers: dict[str, list[float]] = {}
        self._texts: dict[str, list[str]] = {}
        self.size = source.rows_read
        # Where each item is in the user's table, which may hold other tests' too.
        self.rows = [int(row) for cells in [*self._columns.values()][:1] for row in cells.rows]
        self.places = {row: place for place, row in enumerate(self.rows)}
        self.headings = set(self._columns)  # as they were before any was renamed
        for name, spellings in _SPELLINGS.items():
            alike = [other for other in self.names if re.fullmatch(spellings, _words(other))]
            if len(alike) == 1 and not (name == "c" and "g" in self.names):
                self.rename(alike[0], name)

    @property
    def names(self) -> frozenset[str]:
        return frozenset(self._columns)

    def __contains__(self, name: str) -> bool:
        return name in self._columns

    def rename(self, name: str, new: str) -> None:
        """Reads one column as another, unless the table has that too."""
        if name in self and new not in self:
            self._columns[new] = self._columns.pop(name)

    def cells(self, name: str) -> Cells:
        return self._columns[name]

    def numbers(self, name: str) -> list[float]:
        if name not in self._numbers:
            absent = name not in self
            values = [math.nan] * self.size if absent else self.cells(name).numbers().tolist()
            self._numbers[name] = values
        return self._numbers[name]

    def texts(self, name: str) -> list[str]:
        if name not in self._texts:
            self._texts[name] = self.cells(name).codes() if name in self else [""] * self.size
        return self._texts[name]

    def weighted(self, items: list[Item]) -> tuple[list[Item], str | None]:
        """The items with their weights, and that column's heading. Doubtful ones stay unread."""
        names = [name for name in self.names if re.fullmatch(_WEIGHTS, _words(name))]
        if len(names) != 1:
            return items, None
        texts = [self.texts(names[0])[self.places[item.row]] for item in items]
        numbers = [number_in(t) if t and not means_no_number(t) else 1.0 for t in texts]
        weights = [w for w in numbers if w is not None and 0 <= w <= _MOST_WEIGHT]
        are_usable = weights == numbers and any(weights) and common_denominator(np.array(weights))
        if not are_usable or weights == [len(i.thresholds) for i in items]:
            return items, None
        items = [replace(i, weight=w) for i, w in zip(items, weights, strict=True)]
        return items, self._columns.pop(names[0]).column.name

    def remark_on_unread(self, items: Sequence[Item], remarks: Remarks) -> None:
        """A doubt about a column that would change the model, and a note of other decimals."""
        unused = []
        for name in sorted(self.names - self._numbers.keys() - {"position", "item_order"}):
            if doubted := self._doubted(name, items):
                item, meaning, cure = doubted
                heading, value = (
                    self.cells(name).column.name,
                    self.texts(name)[self.places[item.row]],
                )
                remarks.doubt(
                    "item-column",
                    f"The item table's column {quoted(heading)} looks like {meaning}, and is not "
                    f"read. Item {quoted(item.name)} has {quoted(value)}.",
                    cure,
                    column=heading,
                    row=item.row,
                    value=value,
                    option="items",
                )
            elif any((number_in(text) or 0) % 1 for text in self.texts(name)):
                unused.append(quoted(name))
        if unused:
            remarks.note(
                f"These columns of the item table were not used: {', '.join(unused[:10])}."
            )

    def _doubted(self, name: str, items: Sequence[Item]) -> tuple[Item, str, str] | None:
        """An item that this column would change, what the column seems to be, and the cure."""
        words = _words(name)
        if re.fullmatch(_STATISTIC, words):
            return None
        texts = [self.texts(name)[self.places[item.row]] for item in items]
        filled = [
            (i, number_in(t))
            for i, t in zip(items, texts, strict=True)
            if t and not means_no_number(t)
        ]
        if re.fullmatch(_SWITCHES, words):
            odd = (i for i, t in zip(items, texts, strict=True) if t.lower() != texts[0].lower())
            return next(
                ((i, "a mark on items to leave out or to reverse", _MARKED) for i in odd), None
            )
        for pattern, meaning, cure, (low, high), read_as in _PARAMETERS:
            if re.fullmatch(pattern, words) and all(
                v is not None and low <= v <= high for _, v in filled
            ):
                for item, value in filled:
                    if not abs((value or 0) - read_as(item)) < 0.006:  # it may be rounded
                        return item, meaning, cure
        return None
