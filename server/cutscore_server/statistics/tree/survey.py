"""What one pass over a node's cases tells of each attribute, and the bounds on p that follow.

The cases are added up by rank, and a set of bits gives the ranks that occur there, in their order.
Attributes with few values are added up all together, a row at a time, which is several times as
fast. The bounds are our own.
"""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from cutscore_server.statistics.oda.inference.exact import SMALLEST_P
from cutscore_server.statistics.support.arrays import Flags, Floats, Ints
from cutscore_server.statistics.support.compiled import kernel
from cutscore_server.statistics.support.stopping import CancelFlag, is_cancelled

STEPS_PER_VALUE = 8.0
_ROWS_BETWEEN_CHECKS = 1 << 16
_NEAR_TIE = 1e-12  # far wider than the search's own tolerance
# The approximations behind a floor are not trusted further into the tail.
_LEAST_FLOOR = 0.01
_MOST_TIED_SHARE = 0.1

# Of one attribute at one node. The gap at a cut is that between the classes' distribution
# functions. Masses are on a scale where the node's heaviest case weighs 1.
SURVEY = np.dtype(
    [
        ("first", float),  # the cases of each class that have the attribute
        ("second", float),
        ("values", float),
        ("commonest", float),  # the most cases that have one value
        ("evenest", float),  # the most cases on the smaller side of a cut
        ("smaller_side", float),  # the best rule has at most so many on its smaller side
        ("distance", float),  # the widest gap: no rule's weighted ESS is over 100 times this
        ("variance", float),  # with no effect, a gap has this x t (1 - t), for the share t below
        ("step", float),  # the most by which a gap changes when two cases swap their values
        ("categorical", bool),
        ("waits", bool),  # whether it has two classes and two values, and is yet to be sifted
    ],
    align=True,
)
Survey: TypeAlias = Any
Surveys: TypeAlias = NDArray[Any]


class Members(NamedTuple):
    """The rows at a node, with the class of each and how many cases it stands for."""

    rows: Ints
    actual: Ints
    size: Floats


class Columns(NamedTuple):
    """[attribute]. The first so many `values` of its `levels` are its distinct values.

    `coded_at` is its place in `codes`, or -1.
    """

    ranks: Ints
    levels: Floats
    values: Ints
    categorical: Flags
    coded_at: Ints


class Room(NamedTuple):
    """`sums[rank, class]` and the bits in `seen` are all 0 between uses.

    The results are `rank[value]`, and `running[cut, class]`, the amount below each cut.
    """

    sums: Floats
    seen: Ints
    rank: Ints
    running: Floats


def make_room(values: int, rows: int) -> Room:
    most, seen = min(values, rows), np.zeros(values // 64 + 1, np.int64)
    return Room(np.zeros((values, 2)), seen, np.empty(most, np.int32), np.empty((most + 1, 2)))


def _count_trailing_zeros(_: Any, word: Any) -> Any:
    """For kernels: the place of a word's lowest set bit, in one instruction."""

    def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(types.boolean, True))

    return word(word), build


_lowest_bit = intrinsic(_count_trailing_zeros)


@kernel
def add_by_code(codes: NDArray[np.uint8], members: Members, sums: Floats, flag: CancelFlag) -> None:
    """Adds the members to `sums[column of codes, code, class]`."""
    rows, actual, size = members
    for i in range(len(rows) if len(sums) else 0):
        if is_cancelled(flag):
            break
        row, c, own = np.uint64(rows[i]), np.uint8(actual[i]), size[i]
        for column in range(np.uint64(len(sums))):
            sums[column, codes[row, column], c] += own


@kernel
def add_by_rank(rank: Ints, ranks: int, members: Members, room: Room, flag: CancelFlag) -> int:
    """Fills `room` from the members that have a `rank[row]`, which is below `ranks`.

    Returns the number of values. Where the ranks are few, it is quicker to look at them all.
    """
    rows, actual, size = members
    sums, seen = room.sums, room.seen
    are_few = 4 * ranks < len(rows)
    for start in range(0, len(rows), _ROWS_BETWEEN_CHECKS):
        if is_cancelled(flag):
            break
        for i in range(np.uint64(start), np.uint64(min(start + _ROWS_BETWEEN_CHECKS, len(rows)))):
            own = rank[np.uint64(rows[i])]
            if own >= 0:
                sums[np.uint32(own), np.uint8(actual[i])] += size[i]
                if not are_few:
                    seen[np.uint32(own >> 6)] |= 1 << (own & 63)
    return _accumulate(ranks, are_few, room)


@kernel
def _accumulate(ranks: int, look_at_all: bool, room: Room) -> int:
    """Empties the room's `sums` into its results, and returns the number of values."""
    sums, seen, found_rank, running = room
    for k in range(ranks if look_at_all else 0):
        seen[k >> 6] |= 1 << (k & 63)
    found, first, second = np.uint64(0), 0.0, 0.0
    running[0, 0] = running[0, 1] = 0.0
    for word in range(ranks // 64 + 1):
        bits, seen[word] = seen[word], 0
        while bits:
            at = np.uint64(64 * word + _lowest_bit(bits))
            bits &= bits - 1
            if sums[at, 0] + sums[at, 1] == 0:
                continue
            first, second = first + sums[at, 0], second + sums[at, 1]
            sums[at, 0] = sums[at, 1] = 0.0
            found_rank[found] = at
            found += np.uint64(1)
            running[found, 0], running[found, 1] = first, second
    return int(np.int64(found))


@kernel
def compare_classes(
    columns: Columns,
    by_code: Floats,
    members: Members,
    room: Room,
    surveys: Surveys,
    flag: CancelFlag,
) -> None:
    """Fills `surveys[attribute]`, which are all 0, as if there were no weights.

    Of the classes' distribution functions F and G, the distance is Kolmogorov's, max |F - G|, or
    for categories the total variation distance.
    """
    ranks, _, distinct, categorical, coded_at = columns
    running, sums = room.running, room.sums
    for a in range(len(ranks)):
        if coded_at[a] < 0:
            values = add_by_rank(ranks[a], distinct[a], members, room, flag)
        else:
            for k in range(distinct[a]):
                for c in range(2):
                    sums[k, c] = by_code[coded_at[a], k + 1, c]
            values = _accumulate(distinct[a], True, room)
        first, second = running[values, 0], running[values, 1]
        if first == 0 or second == 0 or is_cancelled(flag):
            continue
        per_first, per_second, whole = 1 / first, 1 / second, first + second
        gap = below = distance = commonest = evenest = smaller = for_first = for_second = 0.0
        for k in range(1, values + 1):
            next_gap = running[k, 0] * per_first - running[k, 1] * per_second
            next_below = running[k, 0] + running[k, 1]
            rise, size = next_gap - gap, next_below - below
            gap, below = next_gap, next_below
            commonest, evenest = max(commonest, size), max(evenest, min(below, whole - below))
            if categorical[a]:  # a category that favours neither class may go to either side
                distance += abs(rise) / 2
                for_first += size * (rise > -_NEAR_TIE)
                for_second += size * (rise < _NEAR_TIE)
                smaller = min(for_first, for_second)
            elif abs(gap) > distance - _NEAR_TIE:
                is_tie = abs(gap) < distance + _NEAR_TIE
                smaller = max(min(below, whole - below), smaller * is_tie)
                distance = max(distance, abs(gap))
        own = surveys[a]
        own.first, own.second, own.values, own.categorical = first, second, values, categorical[a]
        own.commonest, own.evenest, own.smaller_side = commonest, evenest, smaller
        own.distance, own.waits = distance, values > 1
        own.variance = own.step = per_first + per_second


def weigh(surveys: Surveys, by_mass: Surveys, by_square: Surveys) -> None:
    """Amends surveys of counts by those of the cases' weights, and of the weights' squares."""
    with np.errstate(divide="ignore", invalid="ignore"):  # where a class has no case
        surveys["variance"] = sum(by_square[c] / by_mass[c] ** 2 for c in ("first", "second"))
    surveys["distance"], surveys["step"] = by_mass["distance"], by_mass["step"]
    # The best rule by count need not be the best.
    surveys["smaller_side"] = (surveys["first"] + surveys["second"]) / 2


@kernel
def floor(survey: Survey) -> float:
    """A figure that p is above: the greater of two large-sample values, each made too small.

    One is the normal tail at the most even cut. The other is Kolmogorov's limit, with Siegmund's
    (1985) correction for a grid as coarse as the commonest value. For both the distance is widened
    by a `step`, and a fifth is taken off.
    """
    if survey.step >= 1:
        return 0.0
    cases = survey.first + survey.second
    below, tied = survey.evenest / cases, survey.commonest / cases
    z = (survey.distance + survey.step) / math.sqrt(survey.variance)
    p = math.erfc(z / math.sqrt(2 * below * (1 - below)))
    if tied <= _MOST_TIED_SHARE:
        z = max(z + 0.6 * math.sqrt(tied), 0.6)
        p = max(p, 2 * math.exp(-2 * z * z) - 2 * math.exp(-8 * z * z))
    return 0.8 * p if p > _LEAST_FLOOR else 0.0


@kernel
def ceiling(survey: Survey, by_signs: float) -> float:
    """A figure that p is provably below: the number of rules x a bound on each one's tail.

    Let t = exp(-2 distance^2 / variance). With m and n >= m unweighted cases, the bound is
    t^(n / (n + 1)) (Serfling 1974), and `by_signs` is NaN. With weights, Hoeffding's (1963)
    inequality gives t for N cases that fall below a cut independently. The right number do so with
    a chance of 1 / sqrt(2 N) or more, so t sqrt(2 N) holds for permutations. For random signs it
    gives exp(-(distance - step)^2 / (2 v)), where v is `by_signs`, their greatest variance.
    """
    log_rules = survey.values * math.log(2) if survey.categorical else math.log(2 * survey.values)
    log_tail = -2 * survey.distance**2 / survey.variance
    if math.isnan(by_signs):
        larger = max(survey.first, survey.second)
        log_tail *= larger / (larger + 1)
    else:
        log_tail += math.log(2 * (survey.first + survey.second)) / 2
        if by_signs > 0:
            log_tail = max(log_tail, -(max(survey.distance - survey.step, 0) ** 2) / (2 * by_signs))
    return max(SMALLEST_P, math.exp(min(0.0, log_rules + log_tail)))
