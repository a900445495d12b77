"""Looks for a row that is no case: a header, or a summary such as a total or a key.

A repeated header is found anywhere. The others are sought in a window of some thousands of rows at
each end of the table, and a short table is one window.

- A header has words where its columns have numbers or other words.
- A summary shows in its label, in its numbers, which follow from the cases', and in its blanks. The
  likelier its label is to be a case's, as Max and Average are, the more of the rest it needs.
"""

import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum
from functools import partial
from itertools import compress, islice, product
from statistics import median_low
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from cutscore_api.errors import quoted
from cutscore_server.data.columns import label_key
from cutscore_server.data.doubts import Remarks
from cutscore_server.data.window import Window, has_words, is_word
from cutscore_server.statistics.support.arrays import Floats, Ints
from cutscore_server.statistics.support.stopping import checkpoint

_FIRST_ROWS, _LAST_ROWS = 3, 5  # the table's edges
_MOST_ROWS, _MOST_CELLS, _MOST_BYTES = 5000, 200_000, 64 << 20  # in a window
_MOST_CANDIDATES = 20
_ROWS_UNDER_A_HEADER = 1000  # which show what its columns hold

Summarise = Callable[[Floats], Any]
OddRow = tuple[int, int, str]  # its place in a window, the column that shows it, and what it is

TOTAL = (
    r"((grand|sub|column|row|overall) ?-?)?(totals?|sums?)|all|overall|totale|totaal|totalt|totaux"
    r"|summe|somme|suma|soma|gesamt|insgesamt|gesamtergebnis|total général"
    r"|итого|всего|合计|总计|合計"
)
KEY = r"((answer|scoring|master)[ _]?)?key([ _-]\w|\d)?|correct answers?"
_MEAN = r"means?|averages?|avg|mittelwert|durchschnitt|moyenne|promedio|média|gemiddelde|平均"
_SD = r"sd|std|(st|std|standard)\.? ?dev(iation)?"
_MAXIMUM = (
    r"max(imum)?|highest|(points|marks) (possible|available)|possible|out of|full marks|barème"
    r"|(höchst|maximal)punktzahl|(\w+ )?m[aá](x|ss)im(ale?|[ao])"
)
# What a row may be, with the words for it and the ways in which its numbers would be found.
_SUMMARIES: dict[str, tuple[str, list[Summarise]]] = {
    "a total": (TOTAL, [np.sum, np.mean]),
    "a mean": (_MEAN, [np.mean]),
    "a median": ("median", [np.median]),
    "a maximum": (_MAXIMUM, [np.max]),
    "a minimum": ("min(imum)?|lowest", [np.min]),
    "a standard deviation": (_SD, [partial(np.std, ddof=1)]),
    "a count": ("count", [len]),
    "a key": (KEY, []),
    "a figure of the test": ("cut[- ]?(score|off)|pass(ing)? (mark|score|rate)|kr-?2[01]", []),
    "a gradebook's test student": ("student, test|test student", []),
}
_WORD = f"(?P<word>{'|'.join(words for words, _ in _SUMMARIES.values())})"
# A label may be such a word alone, as Class average is, or have it among others, as North Total.
_ALONE = re.compile(
    rf"\W*((class|group|overall|sample|item|total) )?{_WORD}"
    r"(\.? (scores?|points|punkt\w+|marks?|grade|possible|sheet|row|de la classe))*( ?\(.*\))?\W*"
)
_AMONG_OTHERS = f"(?i)(^|[^a-z]){_WORD}([^a-z]|$)"
# Labels that a person or a place may have as its name.
_NAMES = ("max", "min", "mean", "means", "key", "sum", "suma", "soma", "somme", "all", "sd", "std")
_SURVEY_HEADER = re.compile(r'\{"importid":.*|(open-ended )?response')
_UNIT = re.compile(
    r"[(\[].+[)\]]|%|°.|[a-zμ]{1,4}/[a-zμ0-9²]{1,4}|[kmcμ]?[gml]|mmhg|bpm|lbs?|ms|sec|min|hours"
    r"|days|weeks|months|years|yrs?|points|pts|logits?"
)
_has_digit = re.compile(r"\d").search


class EdgeRows:
    """Give it every batch of a table of cases, and then call `finish`."""

    def __init__(self, table: str, names: list[str], remarks: Remarks, has_margins: bool) -> None:
        """A table that `has_margins` is left to its analysis to find its subtotals."""
        # Past the last named column, people keep their own notes and sums.
        while len(names) > 1 and not names[-1]:
            names = names[:-1]
        self._table, self._names, self._remarks = table, names, remarks
        self._sought_inside = () if has_margins else ("a total", "a mean")
        self._size = min(_MOST_ROWS, max(_MOST_CELLS // len(names), 4 * _LAST_ROWS))
        # The latest batches, each with its rows' numbers and the room that it takes in a window.
        self._recent: deque[tuple[pa.RecordBatch, range | Ints, int]] = deque()
        self._room_taken, self._saw_top = 0, False

    def add(self, batch: pa.RecordBatch, rows: range | Ints) -> None:
        if not len(batch):
            return
        batch, size = batch.select(range(len(self._names))), self._size
        for found in islice(_find_repeated_headers(batch), 1):
            self._doubt(Window.of([batch]), rows, *found)
        # Very long rows take more room, so that few are held.
        room = max(len(batch), size * batch.nbytes // _MOST_BYTES if len(batch) < size else 0)
        self._recent.append((batch, rows, room))
        self._room_taken += room
        if self._room_taken > size and not self._saw_top:
            self._look(slice(size), ends=False)
        while self._room_taken - self._recent[0][2] > size:
            self._room_taken -= self._recent.popleft()[2]

    def finish(self) -> None:
        if self._recent:
            self._look(slice(-self._size, None), ends=True)
            self._recent.clear()

    def _look(self, places: slice, ends: bool) -> None:
        starts, self._saw_top = not self._saw_top, True
        batches, rows, _ = zip(*self._recent, strict=True)
        if len(window := Window.of(batches, places)) > 2:
            headers = _find_second_headers(window) if starts else ()
            summaries = _Summaries(window, starts, ends).find(self._sought_inside)
            for found in sorted([*headers, *summaries]):
                self._doubt(window, np.concatenate(rows)[places], *found)

    def _doubt(self, window: Window, rows: range | Ints, at: int, column: int, kind: str) -> None:
        row, name, value = int(rows[at]), self._names[column], window.cell(at, column)
        evidence = (
            f"Row {row:,} of the {self._table} table looks like {kind}, not a case: column "
            f"{quoted(name)} has {quoted(value) if value else 'no label'}."
        )
        cure = "Delete that row, and any like it."
        self._remarks.doubt("not-a-case", evidence, cure, name, row, value)


def _find_repeated_headers(batch: pa.RecordBatch) -> Iterator[OddRow]:
    """Rows that have the columns' names, in any order. Answers may spell A, B, C by chance."""
    names = batch.schema.names
    telling = [j for j, name in enumerate(names) if len(name) > 1 and is_word(name)]
    if telling and all(has_words(batch[j]) for j in telling):
        window, keys = Window.of([batch]), {label_key(name) for name in names if is_word(name)}
        spellings = {spell(n) for n in names for spell in (str, str.lower, str.upper, str.title)}
        for place in window.find(telling[-1], spellings)[:_MOST_CANDIDATES]:
            if keys.issubset(map(label_key, window.row(place))):
                yield place, telling[-1], "a second header"


def names_in_second_headers(first: pa.RecordBatch) -> list[str]:
    """A table's real names are there when a row of labels stands above them."""
    window = Window.of([first], slice(_ROWS_UNDER_A_HEADER))
    return [name for place, *_ in _find_second_headers(window) for name in window.row(place)]


def _find_second_headers(window: Window) -> Iterator[OddRow]:
    """Rows at the top that have no number, and no word that the cases have."""
    top, names = min(_FIRST_ROWS, len(window) - 2), window.table.column_names
    cases = slice(top, _ROWS_UNDER_A_HEADER)
    for place in range(top):
        headings: dict[str, tuple[float, int]] = {}
        for column in reversed(range(len(names))):  # the last is the likeliest to have a number
            if not (code := window.cell(place, column)):
                continue
            if not is_word(code) or code in (below := window.codes(column, cases)):
                break
            if (key := label_key(code)) == label_key(names[column]):
                headings[key] = 1 if len(names) > 1 else 2, column
            elif weight := _weigh_heading(key, [*filter(None, below)]):
                headings[key] = weight, column
        else:
            if sum(weight for weight, _ in headings.values()) >= 2:
                yield place, max(headings.values())[1], "a second header"


def _weigh_heading(key: str, below: Sequence[str]) -> float:
    """How surely a word heads the cells below it. A row needs 2 in all."""
    if _SURVEY_HEADER.fullmatch(key):
        return 2
    if below and not any(map(is_word, below)):
        return 2 if _UNIT.fullmatch(key) else 1
    if 0 < 4 * len(set(below)) <= len(below):  # categories
        return 1 if key.endswith(("?", ":")) or key.count(" ") > 2 else 0.5
    return 0


class _Fit(IntEnum):
    """How well a number, or a row of them, fits a summary of the cases' numbers."""

    AGAINST = -1
    NOTHING = 0
    POSSIBLE = 1  # but a case might have it too
    LIKELY = 2  # and no case has it
    SURE = 3  # and it is larger or finer than any case's


class _Label(NamedTuple):
    column: int
    places: list[int]
    key: str
    kind: str


class _Summaries:
    """The search of one window, which `starts` the table, `ends` it, or both."""

    def __init__(self, window: Window, starts: bool, ends: bool) -> None:
        self._window, self._starts, self._ends = window, starts, ends
        self._labels = sorted(self._find_labels(), key=self._is_at_edge, reverse=True)
        self._labelled = [place for label in self._labels for place in label.places]
        self._at_edge = {label.places[0] for label in self._labels if self._is_at_edge(label)}

    def find(self, sought_inside: Sequence[str]) -> Iterator[OddRow]:
        for label in self._labels[:_MOST_CANDIDATES]:
            checkpoint()
            if (self._is_at_edge(label) or label.kind in sought_inside) and self._is_summary(label):
                yield label.places[0], label.column, label.kind
        if self._ends:
            yield from ((place, 0, "a total or a mean") for place in self._find_by_numbers())

    def _find_labels(self) -> Iterator[_Label]:
        """A text that two rows have in succession is a category. Subtotals may have no label."""
        for (column, text), places in self._window.search(_AMONG_OTHERS).items():
            key = label_key(text)
            found = _ALONE.fullmatch(key) or re.search(_AMONG_OTHERS, key)
            if found and 1 not in np.diff(places):
                word = found["word"]
                kinds = (k for k, s in _SUMMARIES.items() if re.fullmatch(s[0], word, re.I))
                yield _Label(column, places, key, next(kinds))
        blanks = self._window.find(0, {None}) if 0 in self._window.worded else []
        if len(blanks) > 1 and 1 not in np.diff(blanks):
            yield _Label(0, blanks, "", "a total")

    def _is_at_edge(self, label: _Label) -> bool:
        """Whether it is the word alone, once, in a first or last row. Others need more evidence."""
        is_first = self._starts and label.places[0] < _FIRST_ROWS
        is_last = self._ends and label.places[0] >= len(self._window) - _LAST_ROWS
        is_alone = len(label.places) == 1 and bool(_ALONE.fullmatch(label.key))
        return is_alone and (is_first or is_last)

    def _is_summary(self, label: _Label) -> bool:
        column, places, key, kind = label
        window, place, is_at_edge = self._window, places[0], self._is_at_edge(label)
        ways: list[Summarise] = _SUMMARIES[kind][1] if key else [np.sum]
        fit = median_low(self._fit(at, ways, is_at_edge) for at in places[:3])
        is_case = ~np.isin(np.arange(len(window)), self._labelled)
        if fit >= _Fit.LIKELY or not key or is_case.sum() < 2:
            return fit >= _Fit.LIKELY

        def of_cases(column: int) -> list[str]:
            return list(compress(window.codes(column), is_case))[:1000]

        may_fit, row = fit == _Fit.POSSIBLE, window.row(place)
        others = [*filter(None, of_cases(column))]
        are_distinct = len(set(others)) > 0.8 * len(others)
        # Its empty cells, in columns that nearly every case fills.
        under_blanks = (of_cases(j) for j, code in enumerate(row) if not code)
        blanks = sum(20 * codes.count("") < len(codes) for codes in under_blanks)
        if others and all(map(_has_digit, others)):  # among IDs or numbers, a word is odd
            if is_at_edge:
                return may_fit or are_distinct or blanks > 0
            is_no_id = _ALONE.fullmatch(key) or (blanks and not _has_digit(key))
            return may_fit or bool(is_no_id and are_distinct and column == 0)
        if not is_at_edge:
            return may_fit and blanks > 0
        if key in _NAMES:
            is_in_block = place - 1 in self._at_edge or place + 1 in self._at_edge
            is_in_capitals = row[column] == "KEY" and not any(map(str.isupper, others))
            return is_in_block or is_in_capitals or (blanks > 1 and fit != _Fit.AGAINST)
        # Among categories, Average or Total may be one more. And Total may be a name.
        is_among_names = are_distinct and len(others) > 7 and (key != "total" or may_fit)
        return blanks > 0 or is_among_names or " " in key

    def _find_by_numbers(self) -> Iterator[int]:
        """The last rows that are totals or means, in any language. An SD or a count may follow."""
        labels = self._window.codes(0, slice(-_LAST_ROWS, None))
        for back in range(1, min(_LAST_ROWS, len(self._window) - 2)):
            place, label = len(self._window) - back, labels[-back]
            if place in self._labelled or (label and not is_word(label)):
                return
            lacks_id = _has_digit("".join(labels)) and not _has_digit("".join(labels[-back:]))
            is_odd = bool(lacks_id or (back == 1 and not label))
            may_be = is_odd or (label and self._stands_out(place, label))
            enough = _Fit.LIKELY if is_odd else _Fit.SURE
            if may_be and self._fit(place, [np.sum, np.mean], is_odd) >= enough:
                yield place

    def _stands_out(self, place: int, label: str) -> bool:
        """Whether most of its numbers are larger or finer than those just above."""
        if place < 8:  # among so few cases, that may be chance
            return False
        rows = self._window.table[place + 1 - _LAST_ROWS : place + 1]
        near = Window(rows.select(range(min(rows.num_columns, 20)))).numbers[1:]
        pairs = _pair(near[:, -1], near[:, :-1])
        found = [own > 2 * above.max() or _is_finer(own, above) for own, above in pairs]
        return 2 * sum(found) >= len(found) > 0 and len(self._window.find(0, {label})) < 2

    def _fit(self, place: int, ways: list[Summarise], is_odd: bool) -> _Fit:
        """The best fit of a row to all the cases, or to those as far as the next label either way.

        In a row that `is_odd` already, three numbers that are each possible are likely together.
        """
        numbers, size, found = self._window.numbers, len(self._window), []
        above = max((at for at in self._labelled if at < place), default=-1)
        below = min((at for at in self._labelled if at > place), default=size)
        # Some cases' numbers, and whether the window has all of those cases.
        groups = [
            (np.delete(numbers, [place, *self._at_edge], axis=1), self._starts and self._ends),
            (numbers[:, above + 1 : place], self._starts or above >= 0),
            (numbers[:, place + 1 : below], self._ends or below < size),
        ]
        for (cases, are_all), way in product(groups, ways):
            pairs = _pair(numbers[:, place], cases)
            fits = [_fit_number(own, values, way, are_all) for own, values in pairs]
            if 2 * fits.count(_Fit.AGAINST) > len(fits):
                found.append(_Fit.AGAINST)
            else:
                found += [_Fit.LIKELY] if is_odd and fits.count(_Fit.POSSIBLE) > 2 else fits
        return max(found, default=_Fit.NOTHING)


def _pair(row: Floats, cases: Floats) -> list[tuple[float, Floats]]:
    """Each number of a row with the cases' numbers in its column, if they have two or more."""
    pairs = zip(row.tolist(), (values[~np.isnan(values)] for values in cases), strict=True)
    return [(own, values) for own, values in pairs if not np.isnan(own) and len(values) > 1]


def _fit_number(own: float, cases: Floats, way: Summarise, are_all: bool) -> _Fit:
    expected, low, top = way(cases), cases.min(), cases.max()
    # Among only two values, such as 0 and 1, an agreement means nothing.
    agrees = _Fit.POSSIBLE if ((low < cases) & (cases < top)).any() else _Fit.NOTHING
    if way is np.max:  # of the points possible, which nobody need have reached
        return _Fit.AGAINST if own < top else _Fit.SURE if own > top > 1 and not own % 5 else agrees
    if not are_all:
        dwarfs = way is np.sum and own >= expected > 10 * top > 0
        return _Fit.SURE if dwarfs or _is_finer(own, cases) else _Fit.AGAINST
    if way in (np.mean, np.median) and not low <= own <= top:  # however coarsely it is rounded
        return _Fit.AGAINST
    if abs(own - expected) > 0.5 * 10.0 ** -_decimals(own) + 1e-9 * abs(own):
        return _Fit.POSSIBLE if way is np.sum and own > 2 * top > 0 else _Fit.AGAINST
    if own > top > 0 or _is_finer(own, cases):
        return _Fit.SURE
    return _Fit.LIKELY if own % 1 and own not in cases else agrees


def _decimals(number: float) -> int:
    return len(np.format_float_positional(number, 15).partition(".")[2].rstrip("0"))


def _is_finer(number: float, others: Floats) -> bool:
    decimals = _decimals(number)
    return decimals > 0 and bool((others.round(decimals - 1) == others).all())
