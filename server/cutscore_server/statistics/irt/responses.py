"""Examinees' answers, stored so that the cost follows the answers given."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cutscore_server.statistics.support.arrays import Flags, Ints
from cutscore_server.statistics.support.compiled import frozen, kernel
from cutscore_server.statistics.support.parallel import ordered_map
from cutscore_server.statistics.support.piecewise import slices

CellNumbers = NDArray[np.uint16]
MOST_CELLS = 65_000  # so that a cell's number, or NOT_PRESENTED, fits 16 bits
NOT_PRESENTED = 65_535
# Rows that are a power of two apart fall on the same cache lines, and evict each other.
_STAGGER = 72


@dataclass(frozen=True)
class Responses:
    """Examinee i's answers are cells[starts[i]:starts[i + 1]]. See `first_cells` for a cell."""

    starts: Ints  # [examinees + 1]
    cells: CellNumbers  # [answers]

    def __len__(self) -> int:
        return len(self.starts) - 1

    def rows(self, start: int, stop: int) -> "Responses":
        starts = self.starts[start : stop + 1]
        return Responses(starts - starts[0], self.cells[starts[0] : starts[-1]])

    def where(self, kept: Flags) -> "Responses":
        starts = np.concatenate([[0], np.cumsum(self.answered[kept])])
        return Responses(starts, self.cells[np.repeat(kept, self.answered)])

    @property
    def answered(self) -> Ints:
        """[examinees]: how many items each answered."""
        return np.diff(self.starts)

    def by_item(self, item_of_cell: Ints, first_cell: Ints) -> Ints:
        """[items, examinees]: item scores, which are 0 where the item was not presented."""
        out = np.zeros((len(first_cell) - 1, len(self) + _STAGGER), np.int16)
        starts, cells = frozen(self.starts), frozen(self.cells)
        _spread(starts, cells, frozen(item_of_cell), frozen(first_cell), out)
        return out[:, : len(self)]

    @classmethod
    def from_wide(
        cls, columns: Iterable[CellNumbers | Ints], items: int, examinees: int
    ) -> "Responses":
        """From a column [examinees] for each item, which holds cells or NOT_PRESENTED."""
        by_item = np.empty((items, examinees + _STAGGER), np.uint16)
        for row, column in zip(by_item, columns, strict=True):
            row[:examinees] = column
        starts, cells = np.empty(examinees + 1, np.int64), np.empty(by_item.size, np.uint16)
        _compact(by_item, starts, cells)
        return cls(starts, cells[: starts[-1]])

    @classmethod
    def from_codes(cls, codes: Ints, cell_of: CellNumbers, form: Ints) -> "Responses":
        """From `codes` [column, examinee], each below 256, and every examinee's `form`.

        `cell_of` [form, column, code] holds cells or NOT_PRESENTED.
        """
        by_column = np.empty((len(codes), len(form) + _STAGGER), np.uint8)
        by_column[:, : len(form)] = codes
        starts, cells = np.empty(len(form) + 1, np.int64), np.empty(by_column.size, np.uint16)
        _look_up(by_column, frozen(cell_of), form.astype(np.uint32), starts, cells)
        return cls(starts, cells[: starts[-1]])

    @classmethod
    def from_long(cls, keys: Ints, bound: int, cells: CellNumbers) -> tuple["Responses", Ints]:
        """Gathers the answers by key, and gives each examinee's first row.

        `keys` and `cells` are [rows]. The keys, which are below `bound`, are overwritten with the
        examinees' numbers, in order of appearance.
        """
        numbers, first = np.full(bound, -1, np.int32), np.empty(bound, np.int64)
        counts, seen = np.zeros(bound + 2, np.int32), 0
        for rows in slices(len(keys)):
            seen = _number(keys, cells, rows.start, rows.stop, seen, numbers, first, counts[2:])
        # A counting sort. Counts go two places on, so that filling leaves each start in its place.
        starts = np.cumsum(counts[: seen + 2], dtype=np.int64)
        ordered = np.empty(starts[-1], np.uint16)
        for rows in slices(len(keys)):
            _gather(keys[rows], cells[rows], starts[1:], ordered)
        return cls(starts[:-1], ordered), first[:seen]

    def first_repeat(self, item_of_cell: Ints) -> tuple[int, int] | None:
        """An examinee who answers an item twice, and that item."""
        cells, items = frozen(self.cells), frozen(item_of_cell)

        def search(rows: slice) -> tuple[int, int]:
            examinee, item = _first_repeat(
                frozen(self.starts[rows.start : rows.stop + 1]), cells, items
            )
            return rows.start + examinee, item

        found = ordered_map(search, slices(len(self), 1 + len(cells) // len(self)))
        return next((repeat for repeat in found if repeat[1] >= 0), None)


@kernel
def _number(
    keys: Ints,
    cells: CellNumbers,
    start: int,
    stop: int,
    seen: int,
    numbers: Ints,
    first: Ints,
    counts: Ints,
) -> int:
    """Numbers the examinees in rows `start` to `stop`, and returns how many have now been seen.

    `numbers` maps a key to its examinee, or to -1. `first` and `counts` get each examinee's first
    row and number of answers.
    """
    for row in range(start, stop):
        if numbers[keys[row]] < 0:
            numbers[keys[row]], first[seen] = seen, row
            seen += 1
        keys[row] = numbers[keys[row]]
    for row in range(start, stop):
        counts[keys[row]] += cells[row] != NOT_PRESENTED
    return seen


@kernel
def _compact(by_item: CellNumbers, starts: Ints, cells: CellNumbers) -> None:
    """Fills `starts` and `cells` from `by_item` [items, examinees], without NOT_PRESENTED."""
    filled = starts[0] = 0
    for i in range(len(starts) - 1):
        for j in range(by_item.shape[0]):
            cell = by_item[j, i]
            cells[np.uint64(filled)] = cell
            filled += cell != NOT_PRESENTED
        starts[i + 1] = filled


@kernel
def _look_up(
    codes: NDArray[np.uint8], cell_of: CellNumbers, form: Ints, starts: Ints, cells: CellNumbers
) -> None:
    """As `_compact`, for the arrays of `Responses.from_codes`."""
    filled = starts[0] = 0
    for i in range(len(form)):
        own = cell_of[form[i]]
        for j in range(len(codes)):
            cell = cells[np.uint64(filled)] = own[j, codes[j, i]]
            filled += cell != NOT_PRESENTED
        starts[i + 1] = filled


@kernel
def _gather(examinee: Ints, cells: CellNumbers, next_place: Ints, ordered: CellNumbers) -> None:
    """Puts each row's cell in `ordered` at its examinee's next place, which then moves on."""
    for row in range(len(cells)):
        if cells[row] != NOT_PRESENTED:
            ordered[next_place[examinee[row]]] = cells[row]
            next_place[examinee[row]] += 1


@kernel
def _first_repeat(starts: Ints, cells: CellNumbers, item_of_cell: Ints) -> tuple[int, int]:
    """The first examinee with two cells of one item, and that item; or -1, -1."""
    last_answered_by = np.zeros(len(item_of_cell), np.int64)
    for i in range(len(starts) - 1):
        for answer in range(starts[i], starts[i + 1]):
            item = item_of_cell[cells[answer]]
            if last_answered_by[item] == i + 1:
                return i, item
            last_answered_by[item] = i + 1
    return -1, -1


@kernel
def _spread(
    starts: Ints, cells: CellNumbers, item_of_cell: Ints, first_cell: Ints, out: Ints
) -> None:
    """Writes each answer's category in `out` [items, examinees]."""
    for i in range(len(starts) - 1):
        for answer in range(starts[i], starts[i + 1]):
            item = item_of_cell[cells[answer]]
            out[item, i] = cells[answer] - first_cell[item]
