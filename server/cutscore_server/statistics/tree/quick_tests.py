"""UniODA's tests of a split, as kernels that `sifting` can call on a small node.

Each gives the p of `statistics.oda.inference`, by its own kernels.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cutscore_server.statistics.oda.inference.exact import (
    Paths,
    add_tables,
    follow_paths,
    log_choose,
)
from cutscore_server.statistics.oda.inference.multiplier import fill_masses, weights_vary
from cutscore_server.statistics.oda.inference.permutation_sampling import (
    STEPS_PER_TABLE_CELL,
    shuffle_steps,
    sum_shuffled,
)
from cutscore_server.statistics.oda.problem import EPSILON
from cutscore_server.statistics.oda.random_streams import Keys, stream_keys
from cutscore_server.statistics.oda.search.single_cut import Sides
from cutscore_server.statistics.support.arrays import Floats
from cutscore_server.statistics.support.compiled import kernel
from cutscore_server.statistics.support.stopping import CancelFlag, is_cancelled
from cutscore_server.statistics.tree.gaps import CLOSE, Table, count_cases
from cutscore_server.statistics.tree.survey import Survey

# A few permutations decide a test only if the chance that they mislead is below this.
_RISK = 1e-7
STEPS_PER_DRAWN_CASE = 3.0
# Up to these, a test is short, and no iterations are spared for its length.
_MOST_ITERATIONS, _MOST_DRAWN_CASES = 10_000, 5000
_MOST_TABLES = 1e5
_STEPS_PER_CASE, _STEPS_PER_CATEGORY = 50.0, 2.0
# With more cases than this in a cell, UniODA may draw whole tables in place of shuffles.
_CASES_PER_CELL = STEPS_PER_TABLE_CELL / shuffle_steps(1)
_BATCH = 32
# In place of a number of draws, for a test that can't be run here.
NOT_QUICK = -1


@kernel
def find_tail_at_one_cut(survey: Survey) -> float:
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
    return p * (1 - CLOSE)


@kernel
def find_exact_p(table: Table, survey: Survey, flag: CancelFlag) -> tuple[float, float]:
    """`exact_p` of few unweighted cases, or NaN if there are too many tables; and its steps."""
    size, values = table.size, len(table.values)
    total, others = min(survey.first, survey.second), max(survey.first, survey.second)
    worth, reached = np.empty(2), (1 + survey.distance - CLOSE) / 2
    worth[0], worth[1] = 1 / (2 * total), 1 / (2 * others)
    if values == 2 or not survey.categorical:
        cuts, sides, paths = np.empty(values), Sides(True, True, False), Paths(np.ones(1), 0, 0.0)
        for k in range(values):
            cuts[k] = size[k, 0] + size[k, 1]
        paths = follow_paths(cuts, total + others, total, worth, np.zeros(2), sides, reached, paths)
        return min(paths.crossed, 1.0), _STEPS_PER_CASE * (total + others)
    sizes, tables = np.empty(values, np.int64), 1.0
    for k in range(values):
        sizes[k] = count_cases(size, k)
        if k:  # the largest goes last, where the others settle its count
            sizes[k - 1], sizes[k] = min(sizes[k - 1], sizes[k]), max(sizes[k - 1], sizes[k])
            tables *= min(sizes[k - 1], total) + 1
    if tables > _MOST_TABLES:
        return np.nan, 0.0
    p = add_tables(sizes, int(total), worth, False, reached, flag)
    return min(p, 1.0), _STEPS_PER_CATEGORY * values * tables


class Drawn(NamedTuple):
    """A test so far: its draws, and how many of each kind reached the distance."""

    draws: int
    shuffles: int
    signs: int


@kernel
def estimate_p(drawn: Drawn) -> float:
    """As `MonteCarlo.p_value`."""
    return (max(drawn.shuffles, drawn.signs) + 1) / (drawn.draws + 1)


@lru_cache(maxsize=4)
def list_keys(seed: int, iterations: int) -> Keys:
    """[shuffles or signs, draw]: those of a weighted test, or none if it is too long for here."""
    draws = range(iterations if iterations <= _MOST_ITERATIONS else 0)
    return np.array([stream_keys(seed, purpose, draws) for purpose in ("p", "signs")])


@kernel
def can_draw(table: Table, keys: Keys) -> bool:
    """Whether `draw_until_sure` gives the draws of `permute_optima` and `perturb_optima`."""
    most = min(_MOST_DRAWN_CASES, _CASES_PER_CELL * len(table.cells.size))
    return keys.size > 0 and table.size[-1, 0] + table.size[-1, 1] <= most


@kernel
def is_sure(drawn: Drawn, level: float) -> bool:
    """Whether all the draws would fall on this side of the level too, by Chernoff's bound."""
    draws, reached = drawn.draws, max(drawn.shuffles, drawn.signs)
    surprise = 0.0
    for count, chance in ((reached, level), (draws - reached, 1 - level)):
        surprise += count * math.log(count / draws / chance) if count else 0.0
    return level > 0 and surprise > -math.log(_RISK)


@kernel
def draw_until_sure(
    table: Table, survey: Survey, keys: Keys, drawn: Drawn, level: float, flag: CancelFlag
) -> Drawn:
    """Goes on with a weighted test until its side of the level is sure. With 0, to its end."""
    cells, mass, values = table.cells, table.mass, len(table.values)
    cases, worth = int(survey.first + survey.second), 1 / mass[-1]
    heaviest, needs_signs = 0.0, weights_vary(cells, 2)
    for i in range(len(cells.weight)):
        heaviest = max(heaviest, cells.weight[i] * worth[cells.stratum[i]])
    distance = survey.distance - (48 + 6 * cases) * EPSILON  # as `sum_tolerance`
    below, centre = mass.reshape(values + 1, 1, 2), np.zeros((values + 1, 1))
    while drawn.draws < keys.shape[1] and not (is_sure(drawn, level) or is_cancelled(flag)):
        draws, shuffles, signs = drawn
        batch = min(_BATCH, keys.shape[1] - draws)
        rises = np.empty((values, batch))
        sum_shuffled(cells, worth, keys[0, draws : draws + batch], rises.T, flag)
        shuffles += _count_reaching(rises, survey.categorical, distance)
        if needs_signs:
            errors = np.empty((values, 2, batch))
            fill_masses(cells, below, centre, keys[1, draws : draws + batch], errors, flag)
            for k in range(values):
                for d in range(batch):
                    rises[k, d] = errors[k, 0, d] * worth[0] - errors[k, 1, d] * worth[1]
            signs += _count_reaching(rises, survey.categorical, distance - heaviest / 2)
        drawn = Drawn(draws + batch, shuffles, signs)
    return drawn


@kernel
def _count_reaching(rises: Floats, categorical: bool, distance: float) -> int:
    """The draws whose `rises[value, draw]` of the gap give at least this distance."""
    values, draws = rises.shape
    gap, own = np.zeros(draws), np.zeros(draws)
    for k in range(values if categorical else values - 1):
        for d in range(draws):
            gap[d] += abs(rises[k, d]) / 2 if categorical else rises[k, d]
            own[d] = abs(gap[d]) if abs(gap[d]) > own[d] else own[d]
    reaching = 0
    for d in range(draws):
        reaching += own[d] >= distance
    return reaching
