"""Reduces rows to running totals by distinct value, group and class. Row order leaves no trace.

The totals are sufficient: any segment's cases are the difference of two of their rows.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cutscore_server.statistics.oda.work import TooLargeError, spans
from cutscore_server.statistics.support.arrays import Flags, Floats, Ints
from cutscore_server.statistics.support.compiled import frozen, kernel
from cutscore_server.statistics.support.lazy import lazy
from cutscore_server.statistics.support.parallel import run_each, run_kernel
from cutscore_server.statistics.support.sorting import mark_changes, sorted_rows
from cutscore_server.statistics.support.stopping import CancelFlag, checkpoint, is_cancelled

MAX_TABLE_CELLS = 120_000_000
_STEPS_PER_SORTED_ROW = 12.0
_STEPS_PER_TABLE_CELL = 20.0  # mostly in getting its memory


@dataclass(frozen=True)
class Cases:
    """Who the cases are, whatever the attribute. Arrays are [row], and a row is `count` cases."""

    stratum: Ints
    groups: int
    classes: int
    weight: Floats | None = None
    count: Floats | None = None

    def take(self, rows: Flags | Ints) -> "Cases":
        weight, count = (None if part is None else part[rows] for part in (self.weight, self.count))
        return Cases(self.stratum[rows], self.groups, self.classes, weight, count)

    def keys(self) -> list[Ints | Floats]:
        """What, beside their values, makes cases interchangeable."""
        return [self.stratum] if self.weight is None else [self.stratum, self.weight]

    def strata_and_weights(self, rows: Ints) -> tuple[Ints, Floats]:
        """Of some rows, in the types that kernels take."""
        weight = np.ones(len(rows)) if self.weight is None else self.weight.take(rows)
        checkpoint()
        return self.stratum.take(rows).astype(np.int64), weight


class TallyCells(NamedTuple):
    """[cell], in order of value, stratum and weight: `size` cases, each of this `weight`.

    `value` is a place among the distinct values.
    """

    value: Ints
    stratum: Ints
    weight: Floats
    size: Floats

    def take(self, chosen: Ints | slice) -> "TallyCells":
        checkpoint()
        return TallyCells._make(part[chosen] for part in self)


class Blocks(NamedTuple):
    """A tally over blocks of values, from `low[block]` to `high[block]`.

    `size[cut, group, class]` cases lie below each cut between blocks, and `mass` is their weight.
    """

    size: Floats
    mass: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True)
class Tally:
    """`count[cut, group, class]` cases lie below each cut, and `mass` is their weight.

    The last row of each holds the totals. `values[value]` are the distinct values.
    """

    values: Floats
    count: Floats
    mass: Floats
    weighted: bool = False
    known_cells: TallyCells | None = None

    @property
    def groups(self) -> int:
        return int(self.count.shape[1])

    @property
    def classes(self) -> int:
        return int(self.count.shape[2])

    @property
    def nbytes(self) -> int:
        parts = (self.values, self.count, *(self.known_cells or ()))
        return sum(part.nbytes for part in parts) + (self.mass.nbytes if self.weighted else 0)

    @lazy
    def cases(self) -> int:
        return int(self.count[-1].sum())

    @lazy
    def cells(self) -> TallyCells:
        if self.known_cells:
            return self.known_cells
        room = min(self.cases, self.count.size) + 1
        value, stratum, size = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room)
        found = _list_cells(self.count.reshape(len(self.count), -1), value, stratum, size)
        checkpoint()
        return TallyCells(value[:found], stratum[:found], np.ones(found), size[:found])

    def blocks(self, cuts: Ints | None = None) -> Blocks:
        """Merges the values between the given cuts, which include both ends. None keeps all."""
        if cuts is None:
            return Blocks(self.count, self.mass, self.values, self.values)
        count = self.count.take(cuts, axis=0)
        mass = count if self.mass is self.count else self.mass.take(cuts, axis=0)
        return Blocks(count, mass, self.values[cuts[:-1]], self.values[cuts[1:] - 1])


def cases_below(count: Floats) -> Floats:
    """[cut]: `count[cut, group, class]` summed over strata. NumPy's sum is slow on short axes."""
    return np.asarray(np.einsum("kgc->k", count))


def rank_values(values: Floats) -> Ints:
    """[row]: each row's place among the distinct values, or -1 for NaN."""
    present, rank = ~np.isnan(values), np.full(len(values), -1, np.int32)
    rank[present] = sorted_rows(values[present]).ranks()
    return rank


def tally(values: Floats, cases: Cases) -> Tally:
    """Tallies `values[row]`: at least one, all finite, with positive weights and counts."""
    if cases.weight is None and cases.count is None:
        return _tally_plain_rows(values, cases)
    rows, size = sorted_rows(values, *cases.keys()).distinct(cases.count)
    rising = values.take(rows) + 0.0  # -0.0 becomes 0.0
    new = mark_changes(rising)
    distinct = rising[new]
    _check_size(len(distinct), cases.groups * cases.classes)
    checkpoint()
    cells = TallyCells(new.cumsum() - 1, *cases.strata_and_weights(rows), size)
    return tally_cells(distinct, cells, cases.groups, cases.classes, cases.weight is not None)


def tally_cells(
    values: Floats, cells: TallyCells, groups: int, classes: int, weighted: bool
) -> Tally:
    """The tally of cells that between them have every one of the distinct `values`."""
    count, mass = (np.zeros((len(values) + 1, groups, classes)) for _ in range(2))
    run_kernel(_STEPS_PER_TABLE_CELL * count.size, accumulate, cells, count, mass)
    return Tally(values, count, mass, weighted, cells if weighted else None)


def _check_size(values: int, strata: int) -> None:
    if values * strata > MAX_TABLE_CELLS:
        raise TooLargeError(
            f"distinct values x classes x groups is over the limit of {MAX_TABLE_CELLS:,}. "
            "Round the attribute or merge classes"
        )


def _tally_plain_rows(values: Floats, cases: Cases) -> Tally:
    """Sorts each stratum's values and merges them, several times faster than an argsort."""
    strata = cases.groups * cases.classes
    runs, starts = np.empty(len(values) + strata), np.zeros(strata + 1, np.int64)
    _split(frozen(values), frozen(np.require(cases.stratum, np.int32)), starts, runs)

    def sort_runs(piece: range) -> None:
        for s in piece:
            runs[starts[s] : starts[s + 1]].sort()

    run_each(sort_runs, spans(strata, _STEPS_PER_SORTED_ROW * len(values) / strata))
    checkpoint()
    # Pages that the merge never reaches are never given memory.
    room = min(len(values), MAX_TABLE_CELLS // strata + 1)
    distinct, count = np.empty(room), np.empty((room + 1, strata))
    found = _merge(runs, starts, distinct, count)
    _check_size(found, strata)
    running = count[: found + 1].reshape(found + 1, cases.groups, cases.classes)
    return Tally(distinct[:found], running, running)


@kernel
def _split(values: Floats, stratum: Ints, starts: Ints, runs: Floats) -> None:
    """A counting sort by `stratum[row]`. Run s begins at `starts[s]`, and ends with infinity."""
    place = np.zeros(len(starts) - 1, np.int64)
    for s in stratum:
        place[np.uint32(s)] += 1
    for s in range(len(place)):
        starts[s + 1] = starts[s] + place[s] + 1
        place[s], runs[starts[s + 1] - 1] = starts[s], np.inf
    for row in range(len(values)):
        runs[place[stratum[row]]] = values[row] + 0.0  # -0.0 becomes 0.0
        place[stratum[row]] += 1


@kernel
def _merge(runs: Floats, starts: Ints, distinct: Floats, count: Floats) -> int:
    """Merges sorted runs into `distinct[value]` and `count[cut, stratum]`, while there is room.

    Returns the number of values.
    """
    strata = count.shape[1]
    place = np.zeros(strata, np.int64)
    low = np.inf
    for s in range(strata):
        place[s], count[0, s] = starts[s], 0.0
        low = min(low, runs[place[s]])
    found = 0
    while low < np.inf and found < len(distinct):
        distinct[found] = low
        found += 1
        following = np.inf
        for s in range(strata):
            # The first step has no branch: which class comes next can't be predicted.
            at = place[s] + (runs[place[s]] == low)
            while runs[at] == low:
                at += 1
            place[s] = at
            count[found, s] = at - starts[s]
            following = min(following, runs[at])
        low = following
    return found


@kernel
def _list_cells(count: Floats, value: Ints, stratum: Ints, size: Floats) -> int:
    """Lists the differences of `count[cut, stratum]` that are not zero, and returns how many."""
    found = 0
    for k in range(len(count) - 1):
        for s in range(count.shape[1]):
            # With no branch: an empty cell is overwritten by the next.
            cases = count[k + 1, s] - count[k, s]
            value[found], stratum[found], size[found] = k, s, cases
            found += cases > 0
    return found


@kernel
def add_compensated(total: float, lost: float, term: float) -> tuple[float, float]:
    """One step of Kahan's (1965) sum, which stays within a rounding or two at any length."""
    term -= lost
    following = total + term
    return following, (following - total) - term


@kernel
def accumulate(cells: TallyCells, count: Floats, mass: Floats, flag: CancelFlag) -> None:
    """Fills `count[cut, group, class]` and `mass` from cut 1 on. Every value must have a cell."""
    groups, classes = count.shape[1], count.shape[2]
    cases, total, lost = np.zeros((3, groups * classes))
    for cell in range(len(cells.value)):
        if is_cancelled(flag):
            break
        k, s, size = cells.value[cell], cells.stratum[cell], cells.size[cell]
        cases[s] += size
        total[s], lost[s] = add_compensated(total[s], lost[s], size * cells.weight[cell])
        if cell + 1 == len(cells.value) or cells.value[cell + 1] != k:
            for g in range(groups):
                for c in range(classes):
                    count[k + 1, g, c] = cases[g * classes + c]
                    mass[k + 1, g, c] = total[g * classes + c]
