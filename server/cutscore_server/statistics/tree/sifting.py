"""Goes down a node's attributes, strongest first, past those that plainly fail.

A family of trees can have millions of candidate splits, nearly all in small nodes, and nearly all
of them fail. So one kernel settles what it can from the gaps between the classes' distribution
functions: the best cut, whether it is stable, and its exact p. What is too close to call, or too
large, is left open for UniODA's own search, tests and leave-one-out.
"""

import math
from typing import NamedTuple

import numpy as np

from cutscore_server.statistics.oda.inference.exact import Paths, follow_paths, log_choose
from cutscore_server.statistics.oda.search.single_cut import Sides
from cutscore_server.statistics.support.arrays import Floats, Ints
from cutscore_server.statistics.support.compiled import kernel
from cutscore_server.statistics.support.stopping import CancelFlag, is_cancelled
from cutscore_server.statistics.tree.survey import (
    Columns,
    Members,
    Room,
    Survey,
    Surveys,
    add_by_rank,
    ceiling,
    floor,
    make_room,
)

OPEN, STABLE, UNSTABLE = 0, 1, 2

# Gaps this close may be a tie. In up to `_FEW_CASES` unweighted cases, they are one.
_CLOSE, _FEW_CASES = 1e-9, 10_000
# With a lower ceiling, the exact p is seldom asked for, even by Sidak's criterion.
_LEAST_DOUBTFUL_P = 1e-4
_MOST_COMPARISONS = 1e6


class Sieve(NamedTuple):
    """What an attribute must meet. Most fields are as in `Procedure`.

    Sifting stops at the first whose distance is below `least`. Unless it `judges`, it looks only at
    the surveys' `smaller_side`.
    """

    least: float
    min_leaf: int
    alpha: float
    judges: bool
    fisher: bool
    stable: bool
    keeps_unstable: bool


class Finding(NamedTuple):
    """Of an attribute that may pass, or of -1 if there is none. A figure left open is NaN.

    Without weights, the best cut has the `gap` F - G, two values `beside` it, and each class's
    cases `below` and `above` it. The `ceiling` of a weighted p is 1.
    """

    attribute: int
    stability: int
    ceiling: float
    p: float
    gap: float
    beside: tuple[float, float]
    below: tuple[float, float]
    above: tuple[float, float]


class Weighing(NamedTuple):
    """`weight[row]`, which is empty if there is none, and room to add it up.

    `heaviest[rank, class]` is the greatest weight of a case.
    """

    weight: Floats
    room: Room
    heaviest: Floats

    @staticmethod
    def of(weight: Floats | None, values: int, rows: int) -> "Weighing":
        if weight is None:
            return Weighing(np.zeros(0), make_room(0, 0), np.zeros((0, 2)))
        return Weighing(weight.copy(), make_room(values, rows), np.zeros((values, 2)))


class _Table(NamedTuple):
    """An attribute's `size[cut, class]` and `mass` below each cut, and each value's `rank`.

    `levels[rank]` is the value itself. Without weights `heaviest` is empty.
    """

    size: Floats
    mass: Floats
    heaviest: Floats
    rank: Ints
    levels: Floats
    has_exact_ties: bool


@kernel
def sift(
    surveys: Surveys,
    sieve: Sieve,
    columns: Columns,
    levels: Floats,
    members: Members,
    room: Room,
    weighing: Weighing,
    flag: CancelFlag,
) -> tuple[Finding, int]:
    """Also returns how many attributes were tallied. Those that it reaches no longer wait."""
    is_weighted, tallied, unknown = len(weighing.weight) > 0, 0, (np.nan, np.nan)
    a, top, stability = -1, 1.0, OPEN
    while not is_cancelled(flag):
        a = _take_strongest(surveys, sieve)
        if a < 0:
            break
        survey, stability = surveys[a], OPEN
        has_one_cut = survey.values == 2 or not survey.categorical
        top = 1.0 if is_weighted else ceiling(survey, np.nan)
        if not sieve.judges or (sieve.fisher and survey.categorical and has_one_cut):
            break
        is_small = not is_weighted and survey.first + survey.second <= _FEW_CASES
        is_tested = is_small and has_one_cut and top > _LEAST_DOUBTFUL_P
        if floor(survey) >= sieve.alpha or (is_tested and _test_one_cut(survey) >= sieve.alpha):
            continue
        table = _tally(a, is_small, columns, levels, members, room, weighing, flag)
        tallied += 1
        count, cut = table.size, _find_cut(table) if has_one_cut else 0
        below = count[cut, 0], count[cut, 1]
        above = survey.first - below[0], survey.second - below[1]
        if cut and min(below[0] + below[1], above[0] + above[1]) < sieve.min_leaf:
            continue
        if sieve.stable and survey.categorical:
            stability = _judge_categories(table)
        elif sieve.stable and cut:
            stability = _judge_cut(table, cut)
        if stability == UNSTABLE and not sieve.keeps_unstable:
            continue
        p = _find_exact_p(count, survey.distance) if is_tested else np.nan
        if p >= sieve.alpha:
            continue
        if is_weighted or not cut:
            break
        beside = table.levels[table.rank[cut - 1]], table.levels[table.rank[cut]]
        return Finding(a, stability, top, p, _gap(count, cut), beside, below, above), tallied
    return Finding(a, stability, top, np.nan, np.nan, unknown, unknown, unknown), tallied


@kernel
def _take_strongest(surveys: Surveys, sieve: Sieve) -> int:
    strongest, distance = -1, sieve.least
    for a in range(len(surveys)):
        own = surveys[a]
        if own.waits and own.distance >= distance and own.smaller_side >= sieve.min_leaf:
            strongest, distance = a, own.distance
    if strongest >= 0:
        surveys[strongest].waits = False
    return strongest


@kernel
def _tally(
    a: int,
    has_exact_ties: bool,
    columns: Columns,
    levels: Floats,
    members: Members,
    room: Room,
    weighing: Weighing,
    flag: CancelFlag,
) -> _Table:
    (rows, actual, size), (weight, for_mass, heaviest) = members, weighing
    rank, start = columns.ranks[a], 0
    for earlier in range(a):
        start += columns.values[earlier]
    values = add_by_rank(rank, columns.values[a], members, room, flag)
    count = mass = room.running[: values + 1]
    if len(weight):
        for k in range(values):
            heaviest[room.rank[k], 0] = heaviest[room.rank[k], 1] = 0.0
        own = np.empty(len(rows))
        for i in range(len(rows)):
            own[i], at = size[i] * weight[rows[i]], (rank[rows[i]], actual[i])
            if at[0] >= 0:
                heaviest[at] = max(heaviest[at], weight[rows[i]])
        add_by_rank(rank, columns.values[a], Members(rows, actual, own), for_mass, flag)
        mass = for_mass.running[: values + 1]
    return _Table(count, mass, heaviest, room.rank, levels[start:], has_exact_ties)


@kernel
def _gap(mass: Floats, cut: int) -> float:
    """F - G: positive where the first class belongs below the cut."""
    return float(mass[cut, 0] / mass[-1, 0] - mass[cut, 1] / mass[-1, 1])


@kernel
def _find_cut(table: _Table) -> int:
    """The lowest cut with the widest gap, or 0 if that is open."""
    mass, cut, widest, is_clear = table.mass, 0, 0.0, False
    for k in range(1, len(mass) - 1):
        gap = abs(_gap(mass, k))
        if gap > widest + _CLOSE:
            cut, widest, is_clear = k, gap, True
        elif gap > widest - _CLOSE and not table.has_exact_ties:
            widest, is_clear = max(widest, gap), False
    return cut if is_clear else 0


@kernel
def _find_heaviest_share(table: _Table, k: int, c: int) -> float:
    """Of class c's mass, the share of its heaviest case with value k, or 0 if it has none."""
    if table.size[k + 1, c] == table.size[k, c]:
        return 0.0
    weight = table.heaviest[table.rank[k], c] if len(table.heaviest) else 1.0
    return float(weight / table.mass[-1, c])


@kernel
def _judge_categories(table: _Table) -> int:
    """A category goes to the class with the greater share of its own mass there.

    A case of that class stays right if the share is still the greater without it.
    """
    mass, stability = table.mass, STABLE
    for k in range(len(mass) - 1):
        c = int(_gap(mass, k + 1) < _gap(mass, k))
        own = (mass[k + 1, c] - mass[k, c]) / mass[-1, c]
        other = (mass[k + 1, 1 - c] - mass[k, 1 - c]) / mass[-1, 1 - c]
        share = _find_heaviest_share(table, k, c)
        lead = own - share - (1 - share) * other
        is_alone = _count_cases(table, k) == 1 or table.size[-1, c] == 1
        if share < _CLOSE or (own - other < _CLOSE and not table.has_exact_ties):
            stability = OPEN
        elif is_alone or lead < -_CLOSE:
            return UNSTABLE
        elif lead < _CLOSE:
            stability = OPEN
    return stability


@kernel
def _count_cases(table: _Table, k: int) -> float:
    count = table.size
    return float(count[k + 1, 0] + count[k + 1, 1] - count[k, 0] - count[k, 1])


@kernel
def _judge_cut(table: _Table, cut: int) -> int:
    """A case that the best rule gets wrong is still wrong when left out, so the rule is stable if
    all the others stay right. Of those with one value, the heaviest is the first to go wrong.

    Leaving out a share u of a class moves a gap by u at most, so only cuts within 2 u can win.
    """
    mass, values, most = table.mass, len(table.mass) - 1, 0.0
    for k in range(values):
        most = max(most, _find_heaviest_share(table, k, 0), _find_heaviest_share(table, k, 1))
    least = abs(_gap(mass, cut)) - 2 * most - _CLOSE
    rivals, found = np.empty(values, np.int64), 0
    for k in range(1, values):
        rivals[found] = k
        found += abs(_gap(mass, k)) >= least
    if found * values > _MOST_COMPARISONS:
        return OPEN
    first, stability = int(_gap(mass, cut) < 0), STABLE
    for place in range(values):
        k = (cut - 1 + place) % values  # those beside the cut are the likeliest to go wrong
        own = _judge_case(table, rivals[:found], k, first if k < cut else 1 - first)
        if own == UNSTABLE:
            return UNSTABLE
        stability = OPEN if own == OPEN else stability
    return stability


@kernel
def _judge_case(table: _Table, cuts: Ints, k: int, c: int) -> int:
    """Whether the best rule on these cuts, without the heaviest case of value k and class c, gets
    it right. With its share u, a rule scores (sensitivity - u if right) + (1 - u) x specificity.
    """
    mass, share = table.mass, _find_heaviest_share(table, k, c)
    if share == 0:
        return STABLE
    if share < _CLOSE:
        return OPEN
    if table.size[-1, c] == 1:
        return UNSTABLE
    is_alone = _count_cases(table, k) == 1
    top, is_right, is_clear = -np.inf, False, True
    for cut in cuts:
        if is_alone and k <= cut <= k + 1:  # the cuts on either side become one
            lost = _find_lost_cut(table, k)
            if lost == 0:
                return OPEN
            if lost == cut:
                continue
        own, other = mass[cut, c] / mass[-1, c], mass[cut, 1 - c] / mass[-1, 1 - c]
        for is_below in (True, False):  # whether the rule puts class c there
            right = is_below == (k < cut)
            sensitivity, specificity = (own, 1 - other) if is_below else (1 - own, other)
            score = sensitivity - share * right + (1 - share) * specificity
            if score > top + _CLOSE:
                top, is_right, is_clear = score, right, True
            elif score > top - _CLOSE and right != is_right:
                is_clear = is_clear and table.has_exact_ties  # then the lowest cut wins
    if not is_clear or top < 1 - share + _CLOSE:  # no better than chance, either way round
        return OPEN
    return STABLE if is_right else UNSTABLE


@kernel
def _find_lost_cut(table: _Table, k: int) -> int:
    """Without value k, a cut falls midway between its neighbours, and so to one side of it.

    Returns the cut on its other side, or 0 if floats are too coarse to tell.
    """
    if k == 0 or k == len(table.mass) - 2:
        return max(k, 1)
    levels, rank = table.levels, table.rank
    low, own, high = levels[rank[k - 1]], levels[rank[k]], levels[rank[k + 1]]
    middle, size = low / 2 + high / 2, max(abs(low), abs(high))
    are_whole = low == np.floor(low) and high == np.floor(high) and size < _FEW_CASES
    if abs(own - middle) <= _CLOSE * size and not are_whole:
        return 0
    return k if own <= middle else k + 1


@kernel
def _test_one_cut(survey: Survey) -> float:
    """A figure that the exact p is above: the chance that the most even cut reaches the distance.

    Its count of each class is hypergeometric. Both tails are summed, from the inside out.
    """
    cases, below, p = survey.first + survey.second, survey.evenest, 0.0
    reach = np.rint(survey.distance * survey.first * survey.second)
    for own, other in ((survey.first, survey.second), (survey.second, survey.first)):
        k = np.ceil((below * own + reach) / cases)
        if k > min(own, below):
            continue
        ways = log_choose(own, k) + log_choose(other, below - k)
        chance = math.exp(ways - log_choose(cases, below))
        while chance > p / 100:
            p += chance
            chance *= (own - k) * (below - k) / ((k + 1) * (other - below + k + 1))
            k += 1
    return p * (1 - _CLOSE)


@kernel
def _find_exact_p(count: Floats, distance: float) -> float:
    """UniODA's `exact_p`, of `count[cut, class]`."""
    rare, cuts = int(count[-1, 1] < count[-1, 0]), np.empty(len(count) - 1)
    for k in range(len(cuts)):
        cuts[k] = count[k, 0] + count[k, 1]
    total, others = count[-1, rare], count[-1, 1 - rare]
    worth, needed, alive = np.empty(2), np.zeros(2), np.ones(1)
    worth[0], worth[1] = 1 / (2 * total), 1 / (2 * others)
    sides, reached = Sides(True, True, False), (1 + distance - _CLOSE) / 2
    paths = Paths(alive, 0, 0.0)
    return follow_paths(cuts, total + others, total, worth, needed, sides, reached, paths).crossed
