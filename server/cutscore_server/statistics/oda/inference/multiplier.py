"""The multiplier bootstrap: the sampling error of every rule at once, however cases are weighted.

Shuffling assumes that the attribute is unrelated to the weights, which propensity and survey
weights break. Here every case keeps its value, class and weight w, and gets a random sign e. Where
F_s is the weighted distribution function of stratum s, the error in its mass below cut k is

    error[k, s] = sum over the stratum's cases of e x w x ((1 if below the cut, else 0) - F_s(k))

(van der Vaart and Wellner 1996, Weak Convergence and Empirical Processes, section 2.9). The errors
are added to some `centre[cut, group]`, a distribution function that a group's classes share, and
the result is searched as a permutation would be.
"""

import math
from dataclasses import replace

import numpy as np

from cutscore_server.statistics.oda.inference import batched_scoring
from cutscore_server.statistics.oda.inference.permutation import NullDistribution, sum_tolerance
from cutscore_server.statistics.oda.problem import Problem
from cutscore_server.statistics.oda.random_streams import GOLDEN, Keys, scramble, uniform
from cutscore_server.statistics.oda.search.single_cut import Sides, best_score, is_single_cut
from cutscore_server.statistics.oda.tally import TallyCells
from cutscore_server.statistics.oda.work import Tick, batch_size
from cutscore_server.statistics.support.arrays import Floats
from cutscore_server.statistics.support.compiled import kernel
from cutscore_server.statistics.support.parallel import run_kernel
from cutscore_server.statistics.support.stopping import CancelFlag, is_cancelled

_BITS = 64  # in a random number, and so the cells that get their signs together
_PLACES_PER_CELL = 3  # in a stream: one for its neighbours' signs, and two for its own
_STEPS_PER_CELL = 2.0


def needs_multipliers(problem: Problem) -> bool:
    """Whether weights vary within a stratum. MegaODA's return has MegaODA's test alone."""
    tally = problem.tally
    is_weighted = tally.weighted and not problem.objective.per_case
    return is_weighted and weights_vary(tally.cells, tally.groups * tally.classes)


@kernel
def weights_vary(cells: TallyCells, strata: int) -> bool:
    """Whether two cells of one stratum differ in weight."""
    latest = np.zeros(strata)
    for cell, stratum in enumerate(cells.stratum):
        if 0 < latest[stratum] != cells.weight[cell]:
            return True
        latest[stratum] = cells.weight[cell]
    return False


def perturb_optima(problem: Problem) -> NullDistribution:
    """The best score where, in each group, all the classes have one weighted distribution.

    The score of the heaviest case is added if there is a direction, and otherwise half of it. That
    is our own correction for continuity and for skew: a sample that lacks a rare outcome's heavy
    cases understates its error, and errs always to the same side. A bound rests on a tail of
    each class, so there it is the two heaviest cases' shares of their own classes.
    """
    cells, pooled = problem.tally.cells, np.einsum("kgc->kg", problem.tally.mass)
    null = _optima(problem, pooled / pooled[-1], "signs", each_group=False)
    heaviest = float((cells.weight * problem.scale.ravel()[cells.stratum]).max())
    if problem.objective.is_bounded:
        share = cells.weight / problem.tally.mass[-1].ravel()[cells.stratum]
        heaviest = sum(float(share[cells.stratum % 2 == c].max()) for c in range(2))
    correction = heaviest if problem.space.direction else heaviest / 2
    return replace(null, draw=lambda keys, tick: null.draw(keys, tick) + correction)


def perturb_errors(problem: Problem) -> NullDistribution:
    """The most by which sampling error raises the score of any rule, in any group."""
    return _optima(problem, np.zeros(problem.tally.mass.shape[:2]), "errors", each_group=True)


def _optima(problem: Problem, centre: Floats, purpose: str, each_group: bool) -> NullDistribution:
    """With `each_group`, the highest of the groups' own optima. Otherwise the multisample one."""
    tally, space = problem.tally, problem.space
    cells, steps = tally.cells, _STEPS_PER_CELL * len(tally.cells.size)
    tolerance = sum_tolerance(problem, len(cells.size))

    def draw_fused(keys: Keys, _: Tick) -> Floats:
        arguments = cells, tally.mass, centre, problem.scale, Sides.of(space), keys
        return run_kernel(steps * len(keys), _score_single_cut, *arguments)

    def draw(keys: Keys, _: Tick) -> Floats:
        mass = np.empty((problem.values, tally.groups * tally.classes, len(keys)))
        run_kernel(steps * len(keys), fill_masses, cells, tally.mass, centre, keys, mass)
        scale = np.broadcast_to(problem.scale, (len(keys), *problem.scale.shape))
        parts = tally.groups if each_group else 1
        samples = zip(np.split(mass, parts, axis=1), np.split(scale, parts, axis=1), strict=True)
        optima = [batched_scoring.score_batch(problem, *sample) for sample in samples]
        return np.asarray(np.max(optima, axis=0))

    if is_single_cut(problem):
        return NullDistribution(
            draw_fused, batch_size(16 * _BITS, steps), steps, tolerance, purpose
        )
    steps += tally.mass.size + batched_scoring.scoring_steps(problem)
    size = batch_size(_BITS + tally.mass.size + space.edges + 2 * space.nodes, steps)
    return NullDistribution(draw, size, steps, tolerance, purpose)


@kernel
def _count_ones(bits: np.uint64) -> float:
    """The bits that are set, summed in pairs, then in fours, then in bytes."""
    bits -= (bits >> np.uint64(1)) & np.uint64(0x5555555555555555)
    pairs = np.uint64(0x3333333333333333)
    bits = (bits & pairs) + ((bits >> np.uint64(2)) & pairs)
    bits = (bits + (bits >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return float(np.int32((bits * np.uint64(0x0101010101010101)) >> np.uint64(56)))


@kernel
def _sign_cells(cells: TallyCells, first: int, keys: Keys, bits: Keys, signed: Floats) -> None:
    """Fills `signed[cell - first, draw]`, for up to `_BITS` cells, with their cases' sum of e x w.

    A sum of more than `_BITS` signs is drawn from the normal distribution (Box and Muller 1958).
    """
    draws, one = np.uint64(len(keys)), np.uint64(1)
    for d in range(draws):
        bits[d] = scramble(keys[d] + GOLDEN * np.uint64(_PLACES_PER_CELL * first))
    for i in range(min(_BITS, len(cells.size) - first)):
        size, weight = cells.size[first + i], cells.weight[first + i]
        place = _PLACES_PER_CELL * (first + i) + 1
        if size == 1:
            own = one << np.uint64(i)
            for d in range(draws):
                signed[i, d] = weight if bits[d] & own else -weight
        elif size <= _BITS:
            offset, unused = GOLDEN * np.uint64(place), np.uint64(_BITS - size)
            for d in range(draws):
                signed[i, d] = weight * (
                    2 * _count_ones(scramble(keys[d] + offset) >> unused) - size
                )
        else:
            for d in range(draws):
                radius = math.sqrt(-2 * size * math.log(1 - uniform(keys[d], place)))
                signed[i, d] = weight * radius * math.cos(2 * math.pi * uniform(keys[d], place + 1))


@kernel
def _sum_signed(cells: TallyCells, strata: int, keys: Keys, flag: CancelFlag) -> Floats:
    """[stratum, draw]: the sum of e x w."""
    draws = np.uint64(len(keys))
    totals, signed, bits = np.zeros((strata, len(keys))), np.empty((_BITS, len(keys))), keys.copy()
    for cell in range(len(cells.size)):
        i, s = cell % _BITS, np.uint64(cells.stratum[cell])
        if i == 0:
            if is_cancelled(flag):
                break
            _sign_cells(cells, cell, keys, bits, signed)
        for d in range(draws):
            totals[s, d] += signed[i, d]
    return totals


@kernel
def fill_masses(
    cells: TallyCells, below: Floats, centre: Floats, keys: Keys, mass: Floats, flag: CancelFlag
) -> None:
    """Fills `mass[value, stratum, draw]`. The observed mass is `below[cut, group, class]`."""
    groups, classes, draws = below.shape[1], below.shape[2], np.uint64(len(keys))
    totals = _sum_signed(cells, groups * classes, keys, flag)
    signed, bits = np.empty((_BITS, len(keys))), keys.copy()
    for cell in range(len(cells.size)):
        i, k = cell % _BITS, cells.value[cell]
        if i == 0:
            if is_cancelled(flag):
                break
            _sign_cells(cells, cell, keys, bits, signed)
        if cell == 0 or cells.value[cell - 1] != k:
            for s in range(groups * classes):
                g, c = divmod(s, classes)
                share = (below[k + 1, g, c] - below[k, g, c]) / below[-1, g, c]
                expected = below[-1, g, c] * (centre[k + 1, g] - centre[k, g])
                for d in range(draws):
                    mass[k, s, d] = expected - share * totals[s, d]
        own = np.uint64(cells.stratum[cell])
        for d in range(draws):
            mass[k, own, d] += signed[i, d]


@kernel
def _score_single_cut(
    cells: TallyCells,
    below: Floats,
    centre: Floats,
    scale: Floats,
    sides: Sides,
    keys: Keys,
    flag: CancelFlag,
) -> Floats:
    """[draw]: the best score of what `fill_masses` would give, by `single_cut`'s lead alone."""
    draws, totals = np.uint64(len(keys)), _sum_signed(cells, 2, keys, flag)
    signed, bits = np.empty((_BITS, len(keys))), keys.copy()
    running = np.zeros(len(keys))
    highest, lowest = np.full(len(keys), -np.inf), np.full(len(keys), np.inf)
    first, second = below[-1, 0, 0] * scale[0, 0], below[-1, 0, 1] * scale[0, 1]
    for cell in range(len(cells.size) - 1):
        i, cut = cell % _BITS, cells.value[cell + 1]
        if i == 0:
            if is_cancelled(flag):
                break
            _sign_cells(cells, cell, keys, bits, signed)
        worth = scale[0, 0] if cells.stratum[cell] == 0 else -scale[0, 1]
        for d in range(draws):
            running[d] += worth * signed[i, d]
        if cut != cells.value[cell]:
            expected = centre[cut, 0] * (first - second)
            first_share = scale[0, 0] * below[cut, 0, 0] / below[-1, 0, 0]
            second_share = scale[0, 1] * below[cut, 0, 1] / below[-1, 0, 1]
            for d in range(draws):
                lead = (
                    expected + running[d] - first_share * totals[0, d] + second_share * totals[1, d]
                )
                highest[d] = lead if lead > highest[d] else highest[d]
                lowest[d] = lead if lead < lowest[d] else lowest[d]
    best, whole = np.empty(len(keys)), centre[-1, 0]
    for d in range(draws):
        best[d] = best_score(highest[d], lowest[d], whole * first, whole * second, sides)
    return best
