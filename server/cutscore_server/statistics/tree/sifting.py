"""Goes down a node's attributes, strongest first, past those that plainly fail.

A family of trees can have millions of candidate splits, nearly all in small nodes, and nearly all
of them fail. So one kernel settles what it can: the best rule, whether it is stable, and its p.
What is too close to call, or too large, is left open for UniODA's search, tests and leave-one-out.
"""

from typing import NamedTuple

import numpy as np

from cutscore_server.statistics.oda.random_streams import Keys
from cutscore_server.statistics.support.arrays import Floats, Ints
from cutscore_server.statistics.support.compiled import kernel
from cutscore_server.statistics.support.stopping import CancelFlag
from cutscore_server.statistics.tree import gaps, quick_tests
from cutscore_server.statistics.tree.quick_tests import NOT_QUICK, STEPS_PER_DRAWN_CASE, Drawn
from cutscore_server.statistics.tree.stability import OPEN, UNSTABLE, judge_categories, judge_cut
from cutscore_server.statistics.tree.survey import (
    STEPS_PER_VALUE,
    Columns,
    Members,
    Room,
    Surveys,
    ceiling,
    floor,
)

# In place of an attribute: none is left, or it is time for a checkpoint.
NONE_LEFT, UNFINISHED = -1, -2

# With a lower ceiling, the exact p is seldom asked for, even by Sidak's criterion.
_LEAST_DOUBTFUL_P = 1e-4
_STEPS_PER_BOUND, _STEPS_BETWEEN_CHECKS = 100.0, 1e7


class Sieve(NamedTuple):
    """What an attribute must meet. Most fields are as in `Procedure`.

    Sifting stops at the first whose distance is below `least`. A rule for return, or one that takes
    Fisher's test, is judged only by its survey's `smaller_side`.
    """

    least: float
    min_leaf: int
    alpha: float
    per_case: bool
    fisher: bool
    stable: bool
    keeps_unstable: bool


class Finding(NamedTuple):
    """Of an attribute that may pass. An exact `p` that is left open is NaN.

    The best rule gives `classes[segment]`, which are none if it is left open. `points` are the
    categories, or the two values beside the cut. `size` and `mass` are [predicted][actual].
    """

    attribute: int
    stability: int
    ceiling: float
    p: float
    drawn: Drawn
    points: Floats
    classes: Ints
    size: gaps.TwoByTwo
    mass: gaps.TwoByTwo

    @property
    def score(self) -> float:
        """The rule's mean sensitivity, or NaN if it is left open."""
        if not len(self.classes):
            return np.nan
        first, second = self.mass
        return (first[0] / (first[0] + second[0]) + second[1] / (first[1] + second[1])) / 2


@kernel
def sift(
    surveys: Surveys,
    sieve: Sieve,
    columns: Columns,
    members: Members,
    weight: Floats | None,
    keys: Keys,
    room: Room,
    flag: CancelFlag,
) -> tuple[Finding, float]:
    """Also returns the steps taken. The attributes that it reaches no longer wait."""
    steps, nothing = 0.0, ((0.0, 0.0), (0.0, 0.0))
    while True:
        a = _take_strongest(surveys, sieve) if steps < _STEPS_BETWEEN_CHECKS else UNFINISHED
        survey, stability, p, drawn = surveys[max(a, 0)], OPEN, np.nan, Drawn(NOT_QUICK, 0, 0)
        takes_fisher = sieve.fisher and survey.categorical and survey.values == 2
        if a < 0 or takes_fisher or sieve.per_case:
            no_rule = np.empty(0), np.empty(0, np.int64), nothing, nothing
            return Finding(a, stability, 1.0, p, drawn, *no_rule), steps
        steps += len(surveys) + _STEPS_PER_BOUND
        cases, top = survey.first + survey.second, ceiling(survey, np.nan)
        is_exact = weight is None and cases <= gaps.FEW_CASES and top > _LEAST_DOUBTFUL_P
        has_one_cut = survey.values == 2 or not survey.categorical
        if floor(survey) >= sieve.alpha:
            continue
        if is_exact and has_one_cut and quick_tests.find_tail_at_one_cut(survey) >= sieve.alpha:
            continue

        distinct = columns.levels[a, : columns.values[a]]
        table = gaps.make_table(columns.ranks[a], distinct, members, weight, room, flag)
        steps += len(members.rows) * (STEPS_PER_VALUE if weight is None else gaps.STEPS_PER_WEIGHT)
        ends, classes = gaps.find_rule(table, survey.categorical)
        size = gaps.add_up(table.size, ends, classes)
        if len(ends) and min(size[0][0] + size[0][1], size[1][0] + size[1][1]) < sieve.min_leaf:
            continue
        if sieve.stable and survey.categorical:
            stability = judge_categories(table)
        elif sieve.stable and len(ends):
            stability = judge_cut(table, ends[0])
        if stability == UNSTABLE and not sieve.keeps_unstable:
            continue

        if is_exact:
            p, taken = quick_tests.find_exact_p(table, survey, flag)
            steps += taken
        elif weight is not None:  # numba compiles none of this for a `weight` of None
            by_signs = survey.variance if survey.categorical else gaps.find_variance_by_signs(table)
            top = ceiling(survey, by_signs)
            drawn = Drawn(0 if quick_tests.can_draw(table, keys) else NOT_QUICK, 0, 0)
            if drawn.draws == 0 and top >= sieve.alpha and stability != UNSTABLE:
                drawn = quick_tests.draw_until_sure(table, survey, keys, drawn, sieve.alpha, flag)
                steps += STEPS_PER_DRAWN_CASE * cases * drawn.draws
                if quick_tests.estimate_p(drawn) >= sieve.alpha:
                    continue
        if p >= sieve.alpha:
            continue
        start = ends[0] - 1 if len(ends) and not survey.categorical else 0
        points = table.values[start : start + len(ends)].copy()
        mass = gaps.add_up(table.mass, ends, classes)
        return Finding(a, stability, top, p, drawn, points, classes, size, mass), steps


@kernel
def _take_strongest(surveys: Surveys, sieve: Sieve) -> int:
    """Of the waiting attributes that could pass, the one with the greatest distance, or -1."""
    strongest, distance = -1, sieve.least
    for a in range(len(surveys)):
        own = surveys[a]
        if own.waits and own.distance >= distance and own.smaller_side >= sieve.min_leaf:
            strongest, distance = a, own.distance
    if strongest >= 0:
        surveys[strongest].waits = False
    return strongest
