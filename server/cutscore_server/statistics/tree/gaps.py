"""One attribute at one node, as the gaps between the classes' distribution functions F and G.

The best cut is where the gap is widest, and a category goes to the class whose function rises more
there. These are kernels for `sifting`. What is too close to call is left to UniODA's search.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from cutscore_server.statistics.oda.tally import TallyCells, accumulate
from cutscore_server.statistics.support.arrays import Floats, Ints
from cutscore_server.statistics.support.compiled import kernel
from cutscore_server.statistics.support.stopping import CancelFlag
from cutscore_server.statistics.tree.survey import Members, Room, add_by_rank

# Gaps this close may be a tie. In up to `FEW_CASES` unweighted cases, they are one.
CLOSE, FEW_CASES = 1e-9, 10_000
STEPS_PER_WEIGHT = 24.0

TwoByTwo: TypeAlias = tuple[tuple[float, float], tuple[float, float]]


class Table(NamedTuple):
    """`size[cut, class]` cases lie below each cut, and `mass` is their weight.

    `values[value]` are the distinct values. Without weights there are no `cells`.
    """

    values: Floats
    size: Floats
    mass: Floats
    cells: TallyCells
    has_exact_ties: bool


@kernel
def make_table(
    rank: Ints,
    distinct: Floats,
    members: Members,
    weight: Floats | None,
    room: Room,
    flag: CancelFlag,
) -> Table:
    """Of the members that have a `rank[row]` among the `distinct` values.

    With a `weight[row]`, the members are in order of class and weight. The table may be part of
    the room.
    """
    found = add_by_rank(rank, len(distinct), members, room, flag)
    values, size = np.empty(found), room.running[: found + 1]
    for k in range(found):
        values[k] = distinct[room.rank[k]]
    if weight is None:
        none = TallyCells(np.empty(0, np.int64), np.empty(0, np.int64), values[:0], values[:0])
        return Table(values, size, size, none, size[-1, 0] + size[-1, 1] <= FEW_CASES)
    cells = _list_cells(rank, len(distinct), room.rank[:found], members, weight)
    mass = np.zeros((found + 1, 1, 2))
    accumulate(cells, np.empty((found + 1, 1, 2)), mass, flag)
    return Table(values, size, mass.reshape(found + 1, 2), cells, False)


@kernel
def _list_cells(
    rank: Ints, ranks: int, found: Ints, members: Members, weight: Floats
) -> TallyCells:
    """A counting sort by rank, which keeps the order of class and weight within each value."""
    rows, actual, size = members
    value_of, place = np.empty(ranks, np.int32), np.zeros(len(found) + 1, np.int64)
    for k in range(len(found)):
        value_of[found[k]] = k
    for row in rows:
        if rank[row] >= 0:
            place[value_of[rank[row]] + 1] += 1
    for k in range(len(found)):
        place[k + 1] += place[k]
    value, stratum = np.empty(place[-1], np.int64), np.empty(place[-1], np.int64)
    own, cases = np.empty(place[-1]), np.empty(place[-1])
    for i, row in enumerate(rows):
        if rank[row] >= 0:
            k = value_of[rank[row]]
            at, place[k] = place[k], place[k] + 1
            value[at], stratum[at], own[at], cases[at] = k, actual[i], weight[row], size[i]
    n = 0
    for i in range(len(value)):
        if n and (value[i], stratum[i], own[i]) == (value[n - 1], stratum[n - 1], own[n - 1]):
            cases[n - 1] += cases[i]
        else:
            value[n], stratum[n], own[n], cases[n] = value[i], stratum[i], own[i], cases[i]
            n += 1
    return TallyCells(value[:n], stratum[:n], own[:n], cases[:n])


@kernel
def gap_at(mass: Floats, cut: int) -> float:
    """F - G: positive where the first class belongs below the cut."""
    return float(mass[cut, 0] / mass[-1, 0] - mass[cut, 1] / mass[-1, 1])


@kernel
def count_cases(size: Floats, k: int) -> float:
    """Those with value k."""
    return float(size[k + 1, 0] + size[k + 1, 1] - size[k, 0] - size[k, 1])


@kernel
def find_rule(table: Table, categorical: bool) -> tuple[Ints, Ints]:
    """[segment]: the cut at which each ends, and its class. There are none if that is open."""
    mass, values = table.mass, len(table.values)
    ends, is_clear = np.arange(1, values + 1 if categorical else 3), categorical
    classes, widest = np.empty(len(ends), np.int64), 0.0
    for k in range(values):
        gap = gap_at(mass, k + 1)
        if categorical:
            rise = gap - gap_at(mass, k)
            classes[k], is_clear = rise < 0, is_clear and abs(rise) > CLOSE
        elif abs(gap) > widest + CLOSE:  # so the lowest cut wins a tie
            ends[0], ends[1], classes[0], classes[1] = k + 1, values, gap < 0, gap > 0
            widest, is_clear = abs(gap), True
        elif abs(gap) > widest - CLOSE and not table.has_exact_ties:
            widest, is_clear = max(widest, abs(gap)), False
    return ends[: len(ends) * is_clear], classes[: len(ends) * is_clear]


@kernel
def add_up(running: Floats, ends: Ints, classes: Ints) -> TwoByTwo:
    """[predicted][actual]: a rule's table, from the `running[cut, class]` totals."""
    sums, start = np.zeros((2, 2)), 0
    for segment, end in enumerate(ends):
        for c in range(2):
            sums[classes[segment], c] += running[end, c] - running[start, c]
        start = end
    return (sums[0, 0], sums[0, 1]), (sums[1, 0], sums[1, 1])


@kernel
def find_variance_by_signs(table: Table) -> float:
    """Of the gap in the multiplier bootstrap, at the cut where it is most."""
    (value, stratum, weight, size), mass = table.cells, table.mass
    square = np.zeros((len(mass), 2))
    for i in range(len(value)):
        square[value[i] + 1, stratum[i]] += size[i] * (weight[i] / mass[-1, stratum[i]]) ** 2
    for k in range(1, len(mass)):
        for c in range(2):
            square[k, c] += square[k - 1, c]
    most = 0.0
    for k in range(len(mass)):
        own = 0.0
        for c in range(2):
            share = mass[k, c] / mass[-1, c]
            own += square[k, c] * (1 - share) ** 2 + (square[-1, c] - square[k, c]) * share**2
        most = max(most, own)
    return most
