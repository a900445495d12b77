"""Exact permutation p values for two unweighted classes.

With one cut, a relabelling is a lattice path: the count of the rarer class below each cut. The p is
the share of paths that touch a boundary, as for the two-sample Kolmogorov-Smirnov test (Hodges
1958). Following them through tied values by convolution is our own. With more than two unordered
categories, every table with the observed margins is scored.
"""

import math
from typing import NamedTuple

import numpy as np

from cutscore_server.statistics.oda.problem import Problem, mass_needed
from cutscore_server.statistics.oda.random_streams import log_factorial
from cutscore_server.statistics.oda.search.single_cut import Sides, cut_score
from cutscore_server.statistics.oda.tally import cases_below
from cutscore_server.statistics.oda.work import Tick, ignore_steps, spans
from cutscore_server.statistics.support.arrays import Floats, Ints
from cutscore_server.statistics.support.compiled import kernel
from cutscore_server.statistics.support.parallel import run_kernel
from cutscore_server.statistics.support.stopping import CancelFlag, is_cancelled

# Chances below this underflow, so a smaller p is reported as this upper bound.
SMALLEST_P = 1e-290
_NEGLIGIBLE = 1e-305
_SPREADS_TO_NEGLIGIBLE = 80
_STEPS_PER_PRODUCT = 0.1
_STEPS_PER_VALUE = 150.0
_STEPS_PER_TABLE = 10.0
_MAX_VALUE_STEPS = 1e9
_MAX_LOG_WAYS = 5_000_000


class Paths(NamedTuple):
    """`alive[i]` is the chance of `first + i` rare cases so far, with no cut that reaches the
    observed score. `crossed` is the p so far.
    """

    alive: Floats
    first: int
    crossed: float


def exact_steps(problem: Problem, observed: float, most: float = math.inf) -> float:
    """The work of `exact_p`: infinite if over `most`, or where it does not apply."""
    tally = problem.tally
    if tally.classes != 2 or tally.groups > 1 or tally.weighted:
        return math.inf
    if _is_below_smallest(problem, observed):
        return 0.0
    steps = math.inf if _STEPS_PER_VALUE * problem.values > most else _steps(problem, observed)
    return steps if steps <= most else math.inf


def _has_one_cut(problem: Problem) -> bool:
    """Two categories have the rules of two ordered values."""
    return problem.space.ordered or problem.values == 2


def _is_below_smallest(problem: Problem, observed: float) -> bool:
    """Whether an upper bound on the p of one cut is already under `SMALLEST_P`.

    A rule's mean score over relabellings is at most that of giving one class every case. To score
    more, its count of the m rare cases below the cut must be t from its mean, which has a chance of
    at most exp(-2 t^2 / (m (1 - (m - 1) / N))) (Serfling 1974). There are under 2 K rules.
    """
    sizes, scale = problem.tally.count[-1, 0].tolist(), problem.scale[0].tolist()
    excess = (observed - max(sizes[0] * scale[0], sizes[1] * scale[1])) / sum(scale)
    exponent = 2 * max(excess, 0) ** 2 / (min(sizes) * (max(sizes) + 1) / sum(sizes))
    return _has_one_cut(problem) and exponent > math.log(2 * problem.values / SMALLEST_P)


def _steps(problem: Problem, observed: float) -> float:
    """The tables to score, or the band of live paths times each value's jumps."""
    tally = problem.tally
    smaller = float(tally.count[-1].min())
    sizes = np.diff(cases_below(tally.count))
    if not _has_one_cut(problem):
        if problem.objective.is_bounded:
            return math.inf
        ways = np.log(np.minimum(np.sort(sizes)[:-1], smaller) + 1).sum()
        if ways > 40 or problem.values * min(sizes.max(), smaller) > _MAX_LOG_WAYS:
            return math.inf
        return _STEPS_PER_TABLE * problem.values * math.exp(ways)
    variance = smaller / tally.cases * (1 - smaller / tally.cases)
    band = min(smaller, _SPREADS_TO_NEGLIGIBLE * math.sqrt(variance * tally.cases) + 200)
    if problem.space.direction is None and not problem.objective.is_bounded:
        gap = 2 * observed - float((tally.count[-1] * problem.scale).sum())
        band = min(band, gap / float(problem.scale.sum()))
    jumps = np.minimum(sizes, _SPREADS_TO_NEGLIGIBLE * np.sqrt(variance * sizes) + 200)[:-1] + 1
    steps = _STEPS_PER_PRODUCT * (max(band, 0) + 1) * jumps + _STEPS_PER_VALUE
    return float(steps.sum()) if steps.max() <= _MAX_VALUE_STEPS else math.inf


def exact_p(problem: Problem, observed: float, tick: Tick = ignore_steps) -> float:
    """The share of all relabellings whose best rule reaches `observed`."""
    if _is_below_smallest(problem, observed):
        return SMALLEST_P
    count, floor = problem.tally.count, observed - problem.tolerance
    # Both ways count the rarer class, which has the fewer places to be.
    rare, below = int(count[-1, 0].argmin()), cases_below(count)
    total, worth = count[-1, 0, rare], problem.scale[0, [rare, 1 - rare]]
    steps, degenerate = _steps(problem, floor), problem.space.degenerate
    needed = np.zeros(2)  # of the rare class and of the other, to meet any bound
    alone = (count[-1] * problem.scale)[0]  # the score of giving each class every case
    if problem.objective.is_bounded:
        bounded = problem.objective.bounded
        needed[int(bounded != rare)] = mass_needed(count[-1, 0, bounded], problem.objective.least)
        alone[1 - bounded] = -np.inf
    if degenerate and alone.max() >= floor:
        return 1.0  # one class for everyone reaches it, whatever the labels
    if _has_one_cut(problem):
        sides, paths = Sides.of(problem.space), Paths(np.ones(1), 0, 0.0)
        if rare == 1:
            sides = Sides(sides.second_below, sides.first_below, degenerate)
        for piece in spans(problem.values - 1, steps / problem.values):
            cuts = below[piece.start : piece.stop + 1]
            paths = follow_paths(cuts, below[-1], total, worth, needed, sides, floor, paths)
            tick(steps / problem.values * len(piece))
            if not len(paths.alive):
                break
        p = paths.crossed
    else:
        sizes = np.sort(np.diff(below)).astype(np.int64)
        p = run_kernel(steps, add_tables, sizes, int(total), worth, degenerate, floor)
        tick(steps)
    return min(1.0, max(p, SMALLEST_P))


@kernel
def log_choose(n: float, k: float) -> float:
    """log(n! / (k! (n - k)!))."""
    return log_factorial(n) - log_factorial(k) - log_factorial(n - k)


@kernel
def _binomial(trials: int, share: float) -> tuple[Floats, int]:
    """The binomial chances that are not negligible, and the count that the first belongs to.

    They follow outward from the mode, by P(k + 1) / P(k) = odds x (trials - k) / (k + 1).
    """
    mode = min(trials, int((trials + 1) * share))
    reach = int(_SPREADS_TO_NEGLIGIBLE / 2 * math.sqrt(trials * share * (1 - share))) + 200
    first, last = max(0, mode - reach), min(trials, mode + reach)
    chances = np.zeros(last - first + 1)
    chances[mode - first] = total = 1.0
    odds = share / (1 - share)
    for k in range(mode, last):
        chances[k + 1 - first] = chances[k - first] * odds * (trials - k) / (k + 1)
        total += chances[k + 1 - first]
    for k in range(mode, first, -1):
        chances[k - 1 - first] = chances[k - first] / odds * k / (trials - k + 1)
        total += chances[k - 1 - first]
    for k in range(len(chances)):
        chances[k] /= total
    return chances, first


@kernel
def follow_paths(
    cuts: Floats,
    cases: float,
    total: float,
    worth: Floats,
    needed: Floats,
    sides: Sides,
    floor: float,
    paths: Paths,
) -> Paths:
    """Takes the paths past some values. `cuts[cut]` cases lie below each, of N in all.

    Labels are taken as independent, each rare with chance q = m / N, where m is `total`. That makes
    each value a convolution with a binomial. A path that first crosses with r rare cases among b
    is then weighted by its chance of ending at m, over that chance for all paths:

        choose(N - b, m - r) / (choose(N, m) q^r (1 - q)^(b - r)).

    `worth` is the scale of the rare class and then of the other. A rule counts only if it gets
    `needed` cases of each right.
    """
    alive, first, crossed = paths
    share = total / cases
    log_in, log_out = math.log(share), math.log1p(-share)
    every_way = log_choose(cases, total)
    others, size, jump, least = cases - total, 0, alive, 0
    spread, spare, low, high = alive, np.empty(0), 0, len(alive)
    for k in range(1, len(cuts)):
        below = cuts[k]
        if below - cuts[k - 1] != size:
            size = int(below - cuts[k - 1])
            jump, least = _binomial(size, share)
        if len(spare) < high - low + len(jump):
            spare = np.empty(2 * (high - low + len(jump)))
        _convolve(spread[low:high], jump, spare)
        spread, spare, first = spare, spread, first + low + least
        low, high = 0, high - low + len(jump) - 1
        # Paths leave only at the two edges of the band.
        for edge in range(2):
            while low < high:
                i = high - 1 if edge else low
                rare = first + i
                if spread[i] > _NEGLIGIBLE and 0 <= total - rare <= cases - below:
                    common = below - rare
                    lead = rare * worth[0] - common * worth[1]
                    up = lead if rare >= needed[0] and others - common >= needed[1] else -np.inf
                    down = lead if total - rare >= needed[0] and common >= needed[1] else np.inf
                    if cut_score(up, down, total * worth[0], others * worth[1], sides) < floor:
                        break
                    ending = log_choose(cases - below, total - rare) - every_way
                    ending -= rare * log_in + common * log_out
                    crossed += math.exp(math.log(spread[i]) + ending)
                low, high = (low, high - 1) if edge else (low + 1, high)
        if low == high:
            break
    return Paths(spread[low:high], first + low, crossed)


@kernel
def _convolve(alive: Floats, jump: Floats, spread: Floats) -> None:
    """Begins `spread` with the convolution. An untied value has only the first two terms."""
    width, stay, step, one = np.uint64(len(alive)), jump[0], jump[1], np.uint64(1)
    spread[0], spread[width] = alive[0] * stay, alive[-1] * step
    for i in range(one, width):
        spread[i] = alive[i] * stay + alive[i - one] * step
    for j in range(2, len(jump)):
        shifted, chance = spread[j:], jump[j]
        shifted[width - one] = 0.0
        for i in range(width):
            shifted[i] += alive[i] * chance


@kernel
def _log_ways(sizes: Ints, total: int) -> Floats:
    """[category, k]: the log of the ways to choose k of the category's cases."""
    ways = np.zeros((len(sizes), min(sizes[-1], total) + 1))
    for category, size in enumerate(sizes):
        for k in range(min(size, total)):
            ways[category, k + 1] = ways[category, k] + math.log((size - k) / (k + 1))
    return ways


@kernel
def add_tables(
    sizes: Ints, total: int, worth: Floats, degenerate: bool, floor: float, flag: CancelFlag
) -> float:
    """The chance of reaching `floor`, over every way to spread the rare class's `total` cases.

    `drawn[category]` counts through them like an odometer. The best rule gives each category the
    class that scores more there. A table's chance is multivariate hypergeometric: the product of
    choose(sizes[k], drawn[k]), over choose(cases, total). The largest of the sizes comes last.
    """
    last, drawn, ways = len(sizes) - 1, np.zeros(len(sizes), np.int64), _log_ways(sizes, total)
    every_way, chance = log_choose(float(sizes.sum()), float(total)), 0.0
    while not is_cancelled(flag):
        drawn[last] = total
        for k in range(last):
            drawn[last] -= drawn[k]
        if 0 <= drawn[last] <= sizes[last]:
            score, log_chance, most, least = 0.0, -every_way, -np.inf, np.inf
            for k in range(len(sizes)):
                rare, common = drawn[k] * worth[0], (sizes[k] - drawn[k]) * worth[1]
                score += max(rare, common)
                most, least = max(most, rare - common), min(least, rare - common)
                log_chance += ways[k, drawn[k]]
            if not degenerate:
                # If one class would take every category, it gives up the one that costs least.
                score += min(most, 0.0) - max(least, 0.0)
            if score >= floor:
                chance += math.exp(log_chance)
        k = 0
        while k < last and drawn[k] == min(sizes[k], total):
            drawn[k] = 0
            k += 1
        if k == last:
            break
        drawn[k] += 1
    return chance


def fisher_p(confusion: Floats) -> float:
    """Fisher's one-sided exact test of `confusion[actual, predicted]`, two by two.

    It is the hypergeometric chance, given the margins, of at least this much on the diagonal.
    """
    first, second = confusion.sum(axis=1)
    called, hits = confusion[:, 0].sum(), confusion[0, 0]
    mode = math.floor((called + 1) * (first + 1) / (first + second + 2))
    reach = _SPREADS_TO_NEGLIGIBLE / 2 * math.sqrt(min(first, second, called)) // 1 + 200
    counts = np.arange(max(0, called - second, mode - reach), min(first, called, mode + reach) + 1)
    k = counts[:-1]
    ratios = (first - k) * (called - k) / ((k + 1) * (second - called + k + 1))
    logs = np.concatenate(([0.0], np.log(ratios).cumsum()))
    chances = np.exp(logs - logs.max())
    return min(1.0, max(float(chances[counts >= hits].sum() / chances.sum()), SMALLEST_P))
