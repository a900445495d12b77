"""Classifies a left-out case by a search of the other cases: leave-one-out as it is defined.

Folds are given as `TallyCells` whose `value` is a block: one of the cell's cases is left out.
"""

from typing import NamedTuple

import numpy as np

from cutscore_server.statistics.oda.problem import Problem, Scoring, scales, top_score
from cutscore_server.statistics.oda.rule import UNCLASSIFIED, midpoints
from cutscore_server.statistics.oda.rule_space import Graph
from cutscore_server.statistics.oda.search.best_rule import search_steps
from cutscore_server.statistics.oda.search.branch_and_bound import find_bounds, optimum
from cutscore_server.statistics.oda.search.ties import MAX_TIE_STEPS, STEPS_PER_TIE_STEP, choose
from cutscore_server.statistics.oda.tally import Blocks, TallyCells, cases_below
from cutscore_server.statistics.support.arrays import Floats, Ints
from cutscore_server.statistics.support.compiled import frozen, kernel
from cutscore_server.statistics.support.piecewise import slices
from cutscore_server.statistics.support.stopping import CancelFlag, is_cancelled

# The prediction of a fold that still needs its search.
UNSETTLED = -2

# What leaving a case out does to its block. If it was the only case, its value goes with the
# neighbour on its side of the midpoint between the two, and its category has no class at all.
STAYS, JOINS_BELOW, JOINS_ABOVE, VANISHES = 0, -1, 1, 2
NEEDS_DECIMALS = 3


class FoldSearch(NamedTuple):
    """What the folds' searches share. `removal[block]` is `STAYS` or the like.

    One search takes `steps`, or up to `longest_steps` where rules tie.
    """

    blocks: Blocks
    graph: Graph
    scoring: Scoring
    removal: Ints
    steps: float
    longest_steps: float


def prepare_search(problem: Problem, cuts: Ints | None = None) -> FoldSearch:
    """For rules with only these cuts, or with any."""
    blocks, space = problem.tally.blocks(cuts), problem.space
    removal = np.where(np.diff(cases_below(blocks.size)) == 1, VANISHES, STAYS)
    low, high = frozen(blocks.low), frozen(blocks.high)
    for some in slices(0 if space.categorical else len(removal)):
        alone = np.flatnonzero(removal[some]) + some.start
        _join_neighbours(low, high, alone, removal)
        near = alone[removal[alone] == NEEDS_DECIMALS]
        is_lower = low[near] <= midpoints(high[near - 1], low[near + 1])
        removal[near] = np.where(is_lower, JOINS_BELOW, JOINS_ABOVE)
    steps = search_steps(problem, len(removal))
    longest = steps + STEPS_PER_TIE_STEP * min(MAX_TIE_STEPS, space.rules(len(removal)))
    return FoldSearch(blocks, space.graph, problem.scoring, removal, steps, longest)


@kernel
def find_neighbour(low: Floats, high: Floats, block: int) -> int:
    """Which way a block of one case goes, or `NEEDS_DECIMALS` if floats could be wrong."""
    if block == 0 or block == len(low) - 1:
        return JOINS_BELOW if block == len(low) - 1 else JOINS_ABOVE
    below, above = high[block - 1], low[block + 1]
    middle, size = below / 2 + above / 2, max(abs(below), abs(above))
    are_whole = below == np.rint(below) and above == np.rint(above) and size < 2**52
    if abs(low[block] - middle) <= 4 * np.spacing(size) and not are_whole:
        return NEEDS_DECIMALS
    return JOINS_BELOW if low[block] <= middle else JOINS_ABOVE


@kernel
def _join_neighbours(low: Floats, high: Floats, alone: Ints, removal: Ints) -> None:
    for block in alone:
        removal[block] = find_neighbour(low, high, block)


@kernel
def refit_folds(
    search: FoldSearch, folds: TallyCells, predicted: Ints, most_steps: float, flag: CancelFlag
) -> tuple[float, bool]:
    """Searches for each `predicted[fold]` that is `UNSETTLED`, giving up after `most_steps`.

    Returns the steps taken, and whether every tie among rules was settled.
    """
    steps, ties_settled = 0.0, True
    # Folds alike in block, stratum and weight share a search. This is each stratum's latest.
    latest = np.full((search.blocks.size[0].size, 3), -1.0)
    for fold in range(len(predicted)):
        if predicted[fold] != UNSETTLED or folds.size[fold] == 0:
            continue
        block, s, weight = folds.value[fold], folds.stratum[fold], folds.weight[fold]
        if latest[s, 0] != block or latest[s, 1] != weight:
            if steps > most_steps or is_cancelled(flag):
                break
            label, tie_steps = _refit(search, block, s, weight, flag)
            latest[s, 0], latest[s, 1], latest[s, 2] = block, weight, label
            steps += search.steps + STEPS_PER_TIE_STEP * tie_steps
            ties_settled = ties_settled and tie_steps <= MAX_TIE_STEPS
        predicted[fold] = int(latest[s, 2])
    return steps, ties_settled


@kernel
def _refit(
    search: FoldSearch, block: int, stratum: int, weight: float, flag: CancelFlag
) -> tuple[int, int]:
    """One fold's prediction, and the steps taken over its ties.

    It is `UNCLASSIFIED` if the case's class or category leaves with it, or if no rule is left.
    """
    blocks, graph, scoring = search.blocks, search.graph, search.scoring
    classes, removal = blocks.mass.shape[2], search.removal[block]
    if removal == VANISHES or blocks.size[-1, stratum // classes, stratum % classes] == 1:
        return UNCLASSIFIED, 0
    rest = _leave_out(blocks, block, removal != STAYS, stratum, weight)
    scale = scales(rest.size[-1], rest.mass[-1], scoring)
    bounds = find_bounds(rest.size, rest.mass, scale, graph, scoring, flag)
    floor = -np.inf if is_cancelled(flag) else optimum(bounds)
    if floor == -np.inf:
        return UNCLASSIFIED, 0
    floor -= scoring.precision * top_score(blocks.mass[-1], scale)
    rule = np.zeros((2, classes if graph.ordered else len(rest.low)), np.int64)
    steps = choose(rest, bounds, scoring, floor, rule)
    place = block - 1 if removal == JOINS_BELOW else block
    segment = 0
    while segment < rule.shape[1] - 1 and rule[0, segment] <= place:
        segment += 1
    return int(rule[1, segment]), steps


@kernel
def _leave_out(blocks: Blocks, block: int, emptied: bool, stratum: int, weight: float) -> Blocks:
    """The running totals without one case, and without its block if that is `emptied`."""
    groups, classes = blocks.mass.shape[1], blocks.mass.shape[2]
    values = len(blocks.low) - emptied
    count, mass = np.empty((values + 1, groups, classes)), np.empty((values + 1, groups, classes))
    low, high = np.empty(values), np.empty(values)
    for k in range(values + 1):
        full = k + 1 if emptied and k >= block else k
        for g in range(groups):
            for c in range(classes):
                count[k, g, c], mass[k, g, c] = blocks.size[full, g, c], blocks.mass[full, g, c]
        if full > block:
            count[k, stratum // classes, stratum % classes] -= 1
            mass[k, stratum // classes, stratum % classes] -= weight
        if k < values:
            low[k], high[k] = blocks.low[full], blocks.high[full]
    return Blocks(count, mass, low, high)
