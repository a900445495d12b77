"""A column whose rows are all in memory."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from itertools import accumulate

import numpy as np
import pyarrow as pa

from cutscore_api.errors import InputError, LimitError, quoted
from cutscore_server.data.cells import Cells
from cutscore_server.data.columns import Column
from cutscore_server.statistics.support.arrays import Flags, Floats, Ints
from cutscore_server.statistics.support.parallel import ordered_map, run_each
from cutscore_server.statistics.support.piecewise import slices

MOST_CODES = 200_000


class TooManyCodesError(LimitError):
    """A column of IDs or measurements was taken for classes, groups or categories."""


class InMemoryColumn:
    """It stays in the Arrow arrays that it came in, and is read as `Cells` a piece at a time."""

    def __init__(
        self, column: Column, arrays: Sequence[pa.Array], rows: Ints | None = None
    ) -> None:
        """`rows` says where each row is in the user's table, if it holds only some of them."""
        self.column = column
        self.rows = rows
        self.arrays = [array for array in arrays if len(array)] or list(arrays[:1])
        self._starts = np.array([0, *accumulate(map(len, self.arrays))])

    def __len__(self) -> int:
        return int(self._starts[-1])

    def row_numbers(self, indices: Ints) -> Ints:
        """Where these rows are in the user's table, from 1."""
        return indices + 1 if self.rows is None else self.rows[indices]

    @property
    def is_text(self) -> bool:
        of_each_type = {array.type: array[:0] for array in self.arrays}
        return Cells(self.column, list(of_each_type.values()), range(0)).is_text

    def part(self, rows: slice) -> Cells:
        start, stop, _ = rows.indices(len(self))
        arrays = self.arrays
        if stop - start < len(self):
            first, last = np.searchsorted(self._starts, [start, stop - 1], "right") - 1
            starts = self._starts[first : last + 1].tolist()
            arrays = [
                array[max(start - at, 0) : stop - at]
                for array, at in zip(arrays[first:], starts, strict=False)
            ]
        numbers = range(start + 1, stop + 1) if self.rows is None else self.rows[rows]
        return Cells(self.column, arrays, numbers)

    def take(self, indices: Ints) -> Cells:
        """The cells of these rows, in this order: at least one, and no more than a piece."""
        which = np.searchsorted(self._starts, indices, "right") - 1
        order = np.argsort(which.astype(np.min_scalar_type(len(self.arrays))), kind="stable")
        used = np.flatnonzero(counts := np.bincount(which))
        inside = np.split((indices - self._starts[which])[order], counts[used].cumsum()[:-1])
        arrays = [self.arrays[n].take(rows) for n, rows in zip(used, inside, strict=True)]
        back = np.empty_like(order)
        back[order] = np.arange(len(order))
        array = Cells(self.column, arrays, range(0)).array.take(back)
        return Cells(self.column, [array], self.row_numbers(indices))

    def error(self, reason: str, index: int, problem: str) -> InputError:
        return self.part(slice(index, index + 1)).error(reason, 0, problem)

    def refuse(self, where: Flags, reason: str, problem: str) -> None:
        if where.any():
            raise self.error(reason, int(where.argmax()), problem)

    def numbers(self, missing: Iterable[str] = ()) -> Floats:
        """As `Cells.numbers`."""
        codes, found = list(missing), np.empty(len(self))

        def read(rows: slice) -> None:
            found[rows] = self.part(rows).numbers(codes)

        run_each(read, slices(len(self)))
        return found

    def categories(self, missing: Iterable[str] = ()) -> tuple[Ints, list[str]]:
        """As `Cells.categories`."""
        seen: dict[str, int] = {}

        def numbered(places: Ints, codes: list[str], occurring: Ints) -> Ints:
            numbers = np.zeros(len(codes), np.int32)
            numbers[occurring] = [seen.setdefault(codes[n], len(seen)) for n in occurring.tolist()]
            if len(seen) > MOST_CODES:
                raise TooManyCodesError(
                    "TOO_MANY_VALUES",
                    f"Column {quoted(self.column.name)} has over {MOST_CODES:,} different values, "
                    "too many for classes, groups or categories. Check which column is meant.",
                    self.column.name,
                )
            return numbers.take(places)

        found = np.empty(len(self), np.int32)
        parts = ordered_map(lambda rows: self.part(rows).occurring(), slices(len(self)))
        # An error that is kept would otherwise keep the threads too.
        with closing(parts):
            for rows, part in zip(slices(len(self)), parts, strict=True):
                found[rows] = numbered(*part)
        ranks, kept = self.column.ranked(list(seen), range(len(seen)), missing)
        in_order = np.array_equal(ranks, np.arange(len(ranks)))
        return found if in_order else ranks[found], kept
