"""The best score alone, with no rule and no ties to settle, for a batch of permutations at once.

The innermost loops run over draws, and vectorise. Their maxima are written as conditions for that.
"""

import numpy as np

from cutscore_server.statistics.oda.problem import UNBOUNDED, Problem, Scoring, mass_needed
from cutscore_server.statistics.oda.random_streams import Keys, uniform
from cutscore_server.statistics.oda.rule_space import Graph
from cutscore_server.statistics.oda.search.best_rule import search_steps
from cutscore_server.statistics.oda.search.branch_and_bound import find_bounds, optimum
from cutscore_server.statistics.oda.search.single_cut import Sides, best_score
from cutscore_server.statistics.support.arrays import Floats, Ints
from cutscore_server.statistics.support.compiled import kernel
from cutscore_server.statistics.support.parallel import run_kernel
from cutscore_server.statistics.support.stopping import CancelFlag, is_cancelled
from cutscore_server.statistics.support.vectors import LANES, larger, load, splat, store

STEPS_PER_SINGLE_CUT_CASE = 0.5
_STEPS_PER_EDGE = 0.5
_STEPS_PER_GROUP_CUT = 3.0


def scoring_steps(problem: Problem) -> float:
    """The work of scoring one permutation."""
    space, groups = problem.space, problem.tally.groups
    if not problem.branches:
        return problem.values * (_STEPS_PER_EDGE * (space.edges + space.nodes) + space.classes)
    if space.has_one_cut:
        return _STEPS_PER_GROUP_CUT * groups * problem.values
    return search_steps(problem)


def score_batch(problem: Problem, mass: Floats, scale: Floats) -> Floats:
    """[draw]: the optimum of each `mass[value, stratum, draw]`, by `scale[draw, group, class]`.

    It is minus infinity for a draw that allows no rule.
    """
    space, (draws, groups, _), mass = problem.space, scale.shape, np.ascontiguousarray(mass)
    steps, worth = scoring_steps(problem) * draws, scale.reshape(draws, -1).T.copy()
    if space.has_one_cut:
        whole, best, bounded = mass.sum(axis=0), np.full(draws, -np.inf), problem.objective.bounded
        for only in (0, 1) if space.degenerate else ():
            if bounded in (only, UNBOUNDED):
                best = np.maximum(best, (worth * whole)[only::2].min(axis=0))
        allowed = _allowed_cuts(mass, Sides.of(space), space.needs_case)
        _score_one_cut_in_groups(mass, worth, whole, allowed, problem.scoring, best)
        return best
    if groups == 1 and not problem.objective.is_bounded:
        return run_kernel(steps, _score_one_group, mass, worth, space.graph)
    running = _running_totals(mass, groups)
    # Only whether a segment has a case matters, so the filled cells serve as its cases.
    size = _running_totals(np.sign(mass), groups) if space.needs_case else running
    return run_kernel(
        steps, _search_each, size, running, scale.copy(), space.graph, problem.scoring
    )


def score_rises(problem: Problem, rises: Floats) -> Floats:
    """[draw]: the optimum of two classes, from `sum_shuffled`'s `rises[draw, value]`.

    A rule scores the second class's total, plus the rises of the values that it gives to the first.
    """
    totals = problem.tally.mass[-1, 0] * problem.scale[0]
    if problem.space.has_one_cut:
        return _score_leads(rises, totals, Sides.of(problem.space))
    gains = np.stack([rises.T, np.zeros(rises.T.shape)], axis=1)
    return np.asarray(totals[1] + score_batch(problem, gains, np.ones((len(rises), 1, 2))))


def _running_totals(mass: Floats, groups: int) -> Floats:
    """[draw, cut, group, class], of `mass[value, stratum, draw]`."""
    values, strata, draws = mass.shape
    running = np.zeros((draws, values + 1, strata))
    np.cumsum(mass.transpose(2, 0, 1), axis=1, out=running[:, 1:])
    return running.reshape(draws, values + 1, groups, -1)


@kernel
def _allowed_cuts(mass: Floats, sides: Sides, needs_case: bool) -> Ints:
    """[class below, from or up to, draw]: the values that a single cut may lie just above.

    Where a segment needs a case of its class, they run from the first case of the class below to
    the last of the class above.
    """
    values, strata, draws = mass.shape
    allowed = np.zeros((2, 2, draws), np.int64)
    for below in range(2):
        for d in range(draws if (sides.first_below, sides.second_below)[below] else 0):
            first, last = values - 1 if needs_case else 0, 0 if needs_case else values - 1
            for s in range(0, strata, 2):
                low, high = 0, values - 1
                while low < first and mass[low, s + below, d] == 0:
                    low += 1
                while high > last and mass[high, s + 1 - below, d] == 0:
                    high -= 1
                first, last = low, high
            allowed[below, 0, d], allowed[below, 1, d] = first, last
    return allowed


@kernel
def permute_and_score(
    count: Floats, scale: Floats, sides: Sides, keys: Keys, flag: CancelFlag
) -> Floats:
    """[draw]: permutes two unweighted classes and finds the best cut in one pass, storing neither.

    It takes `count[cut, 1, 2]` and `scale[1, 2]`. Going up the attribute, each case is of the first
    class with chance (first-class cases left) / (cases left): selection sampling, Knuth's
    Algorithm S (The Art of Computer Programming, section 3.4.2). The leads are `single_cut`'s.
    """
    draws = len(keys)
    first, second = scale[0, 0], scale[0, 1]
    wanted, others = count[-1, 0, 0], count[-1, 0, 1]
    taken, highest, lowest = np.zeros(draws), np.full(draws, -np.inf), np.full(draws, np.inf)
    case = 0
    for k in range(1, len(count) - 1):
        below = count[k, 0, 0] + count[k, 0, 1]
        while case < below and not is_cancelled(flag):
            for d in range(draws):
                ball = uniform(keys[d], case) * (wanted + others - case)
                taken[d] += 1.0 if ball < wanted - taken[d] else 0.0
            case += 1
        for d in range(draws):
            lead = taken[d] * first - (below - taken[d]) * second
            highest[d] = lead if lead > highest[d] else highest[d]
            lowest[d] = lead if lead < lowest[d] else lowest[d]
    best = np.empty(draws)
    for d in range(draws):
        best[d] = best_score(highest[d], lowest[d], wanted * first, others * second, sides)
    return best


@kernel
def _score_leads(rises: Floats, totals: Floats, sides: Sides) -> Floats:
    """[draw]: the best single cut. The running sum of `rises[draw, value]` is its lead."""
    best = np.empty(len(rises))
    for d in range(len(rises)):
        lead, highest, lowest = 0.0, -np.inf, np.inf
        for k in range(rises.shape[1] - 1):
            lead += rises[d, k]
            highest, lowest = max(highest, lead), min(lowest, lead)
        best[d] = best_score(highest, lowest, totals[0], totals[1], sides)
    return best


@kernel
def _aligned(rows: int) -> Floats:
    """[row, lane]: zeros, with no row across two lines of the cache."""
    room = np.zeros((rows + 1) * LANES)
    start = -np.int64(room.ctypes.data // room.itemsize) % LANES
    return room[start : start + rows * LANES].reshape(rows, LANES)


@kernel
def _score_one_group(mass: Floats, worth: Floats, graph: Graph, flag: CancelFlag) -> Floats:
    """[draw]: the optimum of `mass[value, class, draw]` x `worth[class, draw]`.

    It is `dynamic_program`'s recurrence, one value and one vector of draws at a time. For an edge
    that goes from node s to node t with class c, the best score whose last segment is that edge is

        ending[edge] = max(ending[edge], here[s]) + gain[c],  and there[t] = max of ending[edge]

    where `gain` is the value's mass x worth. Where a segment needs a case of its class, `there`
    takes `at_case`, which is `ending` at the class's latest case.
    """
    values, classes, draws = mass.shape
    nodes, edges, lanes = len(graph.accepting), len(graph.label), np.uint64(LANES)
    here, there, ending = _aligned(nodes), _aligned(nodes), _aligned(edges)
    at_case, gain, barred = _aligned(edges * graph.needs_case), _aligned(classes), _aligned(classes)
    forget = splat(0.0 if graph.ordered else -np.inf)  # a category is a segment of its own
    best = np.full(draws, -np.inf)
    for start in range(0, draws, LANES):
        width = min(LANES, draws - start)
        here[:], ending[:], at_case[:] = -np.inf, -np.inf, -np.inf
        here[0] = 0.0
        for k in range(values):
            if is_cancelled(flag):
                return best
            for c in range(classes):
                if width == LANES and not graph.needs_case:
                    own = load(mass, (k * classes + c) * draws + start)
                    store(gain, c * LANES, own * load(worth, c * draws + start))
                    continue
                for d in range(width):
                    gain[c, d] = mass[k, c, start + d] * worth[c, start + d]
                    barred[c, d] = 0.0 if mass[k, c, start + d] > 0 else -np.inf
            for node in range(nodes):
                store(there, node * LANES, splat(-np.inf))
            for e in range(edges):
                edge, label = e * LANES, graph.label[e] * lanes
                source, target = graph.source[e] * lanes, graph.target[e] * lanes
                score = larger(load(ending, edge) + forget, load(here, source)) + load(gain, label)
                store(ending, edge, score)
                if graph.needs_case:
                    score = larger(score + load(barred, label), load(at_case, edge) + forget)
                    store(at_case, edge, score)
                store(there, target, larger(score, load(there, target)))
            here, there = there, here
        for node in range(nodes):
            for d in range(width * graph.accepting[node]):
                best[start + d] = max(best[start + d], here[node, d])
    return best


@kernel
def _score_one_cut_in_groups(
    mass: Floats, worth: Floats, whole: Floats, allowed: Ints, scoring: Scoring, best: Floats
) -> None:
    """Raises `best[draw]` to max over cuts and sides of min over groups of `single_cut`'s score.

    It takes `mass[value, stratum, draw]`, and each stratum's `worth` and `whole` mass by draw.
    """
    (strata, draws), bounded = whole.shape, scoring.bounded
    running, rising, falling = np.zeros((strata, draws)), np.empty(draws), np.empty(draws)
    bounded_below, bounded_above = (rising, falling) if bounded == 0 else (falling, rising)
    for k in range(len(mass) - 1):
        for d in range(draws):
            rising[d] = np.inf if (allowed[0, 0, d] <= k) & (k < allowed[0, 1, d]) else -np.inf
            falling[d] = np.inf if (allowed[1, 0, d] <= k) & (k < allowed[1, 1, d]) else -np.inf
        for s in range(strata):
            for d in range(draws):
                running[s, d] += mass[k, s, d]
        for s in range(0, strata, 2):
            for d in range(draws):
                lead = running[s, d] * worth[s, d] - running[s + 1, d] * worth[s + 1, d]
                up = whole[s + 1, d] * worth[s + 1, d] + lead
                down = whole[s, d] * worth[s, d] - lead
                rising[d] = up if up < rising[d] else rising[d]
                falling[d] = down if down < falling[d] else falling[d]
        for s in range(strata if bounded == UNBOUNDED else bounded, strata, 2):
            for d in range(draws):
                needed, below = mass_needed(whole[s, d], scoring.least), running[s, d]
                bounded_below[d] = bounded_below[d] if below >= needed else -np.inf
                bounded_above[d] = bounded_above[d] if whole[s, d] - below >= needed else -np.inf
        for d in range(draws):
            score = rising[d] if rising[d] > falling[d] else falling[d]
            best[d] = score if score > best[d] else best[d]


@kernel
def _search_each(
    size: Floats, mass: Floats, scale: Floats, graph: Graph, scoring: Scoring, flag: CancelFlag
) -> Floats:
    """[draw]: branch and bound on each `mass[draw, cut, group, class]` in turn."""
    best = np.empty(len(mass))
    for d in range(len(mass)):
        bounds = find_bounds(size[d], mass[d], scale[d], graph, scoring, flag)
        if is_cancelled(flag):
            break
        best[d] = optimum(bounds)
    return best
