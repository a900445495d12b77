"""A sample of the distinct response patterns that depends on nothing but the patterns themselves.

Each pattern has a hash, and the sample is those with the lowest: the first thousand, or a fixed
share of all if that is more. The limit only falls as examinees are added, so a pattern that is in
the sample at the end was counted every time it occurred, in whatever order the rows came.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cutscore_server.statistics.irt.responses import CellNumbers, Responses
from cutscore_server.statistics.support.arrays import Ints
from cutscore_server.statistics.support.compiled import frozen, kernel

_FEWEST = 1000
_SHARE = 1 / 200
_MOST = 1 << 15
_HASHES = 1 << 62
# A pattern's hash is the sum of its cells' numbers here, so the order of its answers is no matter.
_CELL_HASHES = frozen(np.random.RandomState(0).randint(0, _HASHES, 1 << 16, np.int64))


@dataclass(frozen=True)
class Patterns:
    """Each array but `cell_counts` is [pattern], in the order of the hashes."""

    responses: Responses
    hashes: Ints
    counts: Ints  # of the examinees who gave it
    limit: int  # every pattern whose hash is below this is here
    examinees: int  # in the sample or not
    cell_counts: Ints  # [cell]: the answers of all of them

    @property
    def share(self) -> float:
        """The chance that a pattern had of being in the sample."""
        return self.limit / _HASHES


class PatternSample:
    """Only `of_block` may run on several threads."""

    def __init__(self, cells: int) -> None:
        self._cells = cells
        self._parts: list[Patterns] = []
        self._limit = _HASHES

    def of_block(self, responses: Responses) -> Patterns:
        size = len(responses)
        hashes, cell_counts = np.empty(size, np.int64), np.zeros(self._cells, np.int64)
        _hash(frozen(responses.starts), frozen(responses.cells), _CELL_HASHES, hashes, cell_counts)
        return self._lowest(responses, hashes, np.ones(size, np.int64), size, cell_counts)

    def add(self, part: Patterns) -> None:
        self._parts.append(part)
        self._limit = min(self._limit, part.limit)
        if len(self._parts) > 16:
            self.add(self.total())

    def total(self) -> Patterns:
        """Of every block that was added, which it then forgets."""
        parts, self._parts = self._parts, []
        if len(parts) == 1:
            return parts[0]
        return self._lowest(
            joined([part.responses for part in parts]),
            np.concatenate([part.hashes for part in parts]),
            np.concatenate([part.counts for part in parts]),
            sum(part.examinees for part in parts),
            np.sum([part.cell_counts for part in parts], axis=0),
        )

    def _lowest(
        self, responses: Responses, hashes: Ints, counts: Ints, examinees: int, cell_counts: Ints
    ) -> Patterns:
        by_share, ceiling = int(_HASHES * min(_SHARE, _MOST / max(examinees, 1))), self._limit
        # Where most patterns differ, a low limit finds enough of them, and far sooner.
        limit = min(ceiling, max(by_share, 2 * _FEWEST * _HASHES // max(len(hashes), 1)))
        rows, totals = _distinct(hashes, counts, np.flatnonzero(hashes < limit))
        while len(rows) <= _FEWEST and limit < ceiling:
            limit = min(ceiling, 2 * _FEWEST * limit // max(len(rows), 1))
            rows, totals = _distinct(hashes, counts, np.flatnonzero(hashes < limit))
        hashes = hashes[rows]
        if len(rows) > _FEWEST:
            limit = min(limit, max(by_share, int(np.partition(hashes, _FEWEST)[_FEWEST])))
        kept = np.flatnonzero(hashes < limit)
        kept = kept[hashes[kept].argsort()]
        responses = taken(responses, rows[kept])
        return Patterns(responses, hashes[kept], totals[kept], limit, examinees, cell_counts)


def joined(parts: Sequence[Responses]) -> Responses:
    """One after another."""
    answered = np.concatenate([[0], *(part.answered for part in parts)])
    return Responses(answered.cumsum(), np.concatenate([part.cells for part in parts]))


def taken(responses: Responses, rows: Ints) -> Responses:
    """Those of `rows`, in that order."""
    return Responses(*_take(frozen(responses.starts), frozen(responses.cells), rows))


@kernel
def _hash(starts: Ints, cells: CellNumbers, of_cell: Ints, hashes: Ints, cell_counts: Ints) -> None:
    """Fills `hashes` [examinees], and adds every answer to `cell_counts`."""
    for i in range(len(hashes)):
        total = 0
        for answer in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            cell = cells[answer]
            total += of_cell[cell]
            cell_counts[cell] += 1
        # Patterns that differ in the same answer would otherwise lie the same distance apart.
        hashes[i] = (total ^ (total >> 31)) * 0x5851F42D4C957F2D & (_HASHES - 1)


@kernel
def _distinct(hashes: Ints, counts: Ints, candidates: Ints) -> tuple[Ints, Ints]:
    """A row for each different hash among `candidates`, and the sum of its `counts`."""
    size = 4  # of the hash table
    while size < 3 * len(candidates):
        size *= 2
    table, found = np.full(size, -1, np.int32), 0
    rows, totals = np.empty(len(candidates), np.int64), np.zeros(len(candidates), np.int64)
    for row in candidates:
        slot = (hashes[row] >> 20) & (size - 1)
        while table[slot] >= 0 and hashes[rows[table[slot]]] != hashes[row]:
            slot = (slot + 1) & (size - 1)
        if table[slot] < 0:
            table[slot], rows[found] = found, row
            found += 1
        totals[table[slot]] += counts[row]
    return rows[:found], totals[:found]


@kernel
def _take(starts: Ints, cells: CellNumbers, rows: Ints) -> tuple[Ints, CellNumbers]:
    """The same two arrays for these rows alone. Row i is `cells[starts[i] : starts[i + 1]]`."""
    new_starts = np.zeros(len(rows) + 1, np.int64)
    for i, row in enumerate(rows):
        new_starts[i + 1] = new_starts[i] + starts[row + 1] - starts[row]
    new_cells = np.empty(new_starts[-1], np.uint16)
    for i, row in enumerate(rows):
        source, target = cells[starts[row] : starts[row + 1]], new_cells[new_starts[i] :]
        for answer in range(len(source)):
            target[answer] = source[answer]
    return new_starts, new_cells
