"""Counts the answers to a few neighbouring items as one answer, which shortens every sum over them.

A bundle of items is like one item whose categories are the ways of answering them, with any left
out: 27 ways for three right-or-wrong items. A way's log probability is the sum of its answers'.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import numpy as np

from cutscore_server.statistics.irt.responses import CellNumbers, Responses
from cutscore_server.statistics.support.arrays import Ints
from cutscore_server.statistics.support.compiled import frozen, kernel

_MOST_WAYS = 36  # so that the table rows of a test's usual ways fit the first cache


@dataclass(frozen=True)
class Bundles:
    """A way's number is its bundle's first, plus the step of each cell in it."""

    ways: Responses  # the cells in each
    first_way: CellNumbers  # [cell]
    step: CellNumbers  # [cell]

    @staticmethod
    @lru_cache(8)
    def of(categories: tuple[int, ...]) -> "Bundles":
        """For items with so many categories each."""
        ways: list[tuple[int, ...]] = []
        bundle: list[tuple[int, ...]] = [()]
        first_way: list[int] = []
        step: list[int] = []
        for count in categories:
            if len(bundle) * (1 + count) > _MOST_WAYS and len(bundle) > 1:
                ways, bundle = ways + bundle, [()]
            cells = range(len(step), len(step) + count)
            first_way += [len(ways)] * count
            step += range(len(bundle), len(bundle) * (1 + count), len(bundle))
            bundle += [(*way, cell) for cell, way in product(cells, bundle)]
        ways += bundle
        starts = np.cumsum([0, *map(len, ways)])
        all_cells = np.array([cell for way in ways for cell in way], np.uint16)
        return Bundles(Responses(starts, all_cells), *np.array([first_way, step], np.uint16))

    def join(self, responses: Responses) -> Responses:
        """The same answers, with ways in place of cells."""
        starts = np.empty_like(responses.starts)
        ways = np.empty(len(responses.cells) + 1, np.uint16)
        given = frozen(responses.starts), frozen(responses.cells)
        _join(*given, self.first_way, self.step, starts, ways)
        return Responses(starts, ways[1 : starts[-1] + 1])


@kernel
def _join(
    starts: Ints,
    cells: CellNumbers,
    first_way: CellNumbers,
    step: CellNumbers,
    new_starts: Ints,
    ways: CellNumbers,
) -> None:
    """Each run of an examinee's answers in one bundle becomes a way, from `ways[1]` on."""
    filled = np.uint64(0)
    new_starts[0] = 0
    for i in range(len(starts) - 1):
        bundle = way = -1
        for answer in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            cell = cells[answer]
            is_new, bundle = first_way[cell] != bundle, first_way[cell]
            filled += np.uint64(is_new)
            ways[filled] = way = (bundle if is_new else way) + step[cell]
        new_starts[i + 1] = filled
