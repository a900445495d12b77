"""Chooses one rule among those that share the best score.

The caller's criteria come first. Then the lowest cuts win, then the least gap between predicted and
actual class sizes, then the first in class order, which is the order in which the search finds
them. The gap is the sum over classes of |cases predicted - actual cases|.

The criteria bear the names of the UniODA program's options (Yarnold and Soltysik 2005). The default
order and the algorithm are our own. `floor` is the least score that counts as optimal.
"""

import numpy as np

from cutscore_server.statistics.oda.problem import Criterion, Scoring
from cutscore_server.statistics.oda.random_streams import GOLDEN, scramble
from cutscore_server.statistics.oda.rule_space import Graph
from cutscore_server.statistics.oda.search import branch_and_bound
from cutscore_server.statistics.oda.search.branch_and_bound import FIRST_SEGMENT, Bounds, Path
from cutscore_server.statistics.oda.search.dynamic_program import FORWARD, best_scores
from cutscore_server.statistics.oda.tally import Blocks
from cutscore_server.statistics.support.arrays import Floats, Ints
from cutscore_server.statistics.support.compiled import kernel

# Matching class sizes over tied categories is a partition problem, so the comparison must end
# somewhere. Every rule compared is optimal, and the caller is told when some were not compared.
MAX_TIE_STEPS = 1_000_000
STEPS_PER_TIE_STEP = 100.0
_STEPS_BEFORE_BOUND = 32
_STEPS_BEFORE_MEMO = 256
_MOST_CLASSES_BOUNDED = 12
_MAX_MEMO_CELLS = 1 << 23


@kernel
def _record(
    blocks: Blocks, graph: Graph, path: Path, depth: int, detailed: bool, state: Floats
) -> None:
    """Sets `state[depth]` to all that decides how a partial rule will compare once it is whole.

    That is each class's predicted size, the place in the graph, the cuts and, if `detailed`, the
    correct mass by group and class.
    """
    groups, classes = blocks.mass.shape[1], blocks.mass.shape[2]
    c, start, end = graph.label[path.edge[depth]], path.end[depth - 1], path.end[depth]
    for i in range(state.shape[1]):
        state[depth, i] = state[depth - 1, i]
    state[depth, classes] = end * len(graph.accepting) + graph.target[path.edge[depth]]
    if graph.ordered:
        state[depth, classes + depth] = end
    for g in range(groups):
        for actual in range(classes):
            state[depth, c] += blocks.size[end, g, actual] - blocks.size[start, g, actual]
        if detailed:
            state[depth, -1 - g * classes - c] += blocks.mass[end, g, c] - blocks.mass[start, g, c]


@kernel
def _seen_before(state: Floats, memo: Floats) -> bool:
    """Looks `state` up in the hash table `memo[slot, state]`, and leaves it there.

    It is a cache, not a set: forgetting a state only costs time.
    """
    key = GOLDEN
    for part in state:
        key = scramble(key + np.uint64(min(abs(part), 1e18)))
    slot = key & np.uint64(len(memo) - 1)
    seen = True
    for i in range(len(state)):
        seen = seen and memo[slot, i] == state[i]
        memo[slot, i] = state[i]
    return seen


@kernel
def choose(blocks: Blocks, bounds: Bounds, scoring: Scoring, floor: float, rule: Ints) -> int:
    """Writes the chosen rule's segments in `rule[end or class, segment]`.

    It visits the optimal rules depth first and keeps the best so far. A partial rule is dropped if
    its cuts are already higher, if its gap can't be small enough, or if one just like it has been.

    Returns the steps taken: over `MAX_TIE_STEPS` if it stopped short.
    """
    values, groups, classes = len(blocks.low), blocks.mass.shape[1], blocks.mass.shape[2]
    graph, criteria = bounds.graph, scoring.criteria
    detailed = groups > 1 or len(criteria) > 0
    path = branch_and_bound.new_path(bounds)
    width = 1 + classes * (1 + (1 if graph.ordered else 0) + (groups if detailed else 0))
    state, memo = np.zeros((len(path.end), width)), np.zeros((0, width))
    # Rules are compared on these, in order, and more is better: criteria, cuts, size gap.
    places = len(criteria) + (classes if graph.ordered else 0) + 1
    standing, best = np.zeros(places), np.zeros(places)
    segments, steps = 0, 0
    # Where the gap comes first and many categories tie, a bound on it prunes the search, which
    # then starts again and, while `hoping`, looks only for a rule that meets the bound.
    can_bound = not graph.ordered and groups == 1 and classes <= _MOST_CLASSES_BOUNDED
    can_bound = can_bound and (len(criteria) == 0 or criteria[0, 0] == Criterion.SAMPLEREP)
    surplus, sums = np.zeros((0, 0)), np.zeros(0)
    hoping, widest_gap = False, np.inf
    depth = FIRST_SEGMENT
    while steps <= MAX_TIE_STEPS:
        begin_bounding = can_bound and len(sums) == 0 and steps > _STEPS_BEFORE_BOUND and depth > 0
        if begin_bounding or (hoping and (depth == 0 or steps > MAX_TIE_STEPS // 4)):
            if begin_bounding:
                lower = floor - scoring.precision * abs(floor)
                surplus = _surplus_by_class_set(blocks, bounds, lower)
                sums = np.zeros(1 << classes)
            hoping = begin_bounding
            gap = _least_gap(state[0], classes, surplus[0], sums)
            widest_gap = min(gap if hoping else np.inf, -best[-1] - (len(criteria) < 2))
            depth, path.end[1], memo = FIRST_SEGMENT, 0, np.zeros((0, width))
        if depth == 0:
            break
        last_cut = values
        if segments >= depth and graph.ordered and len(criteria) == 0:
            last_cut = rule[0, depth - 1]
            for d in range(1, depth):
                if path.end[d] < rule[0, d - 1]:
                    last_cut = values
        if not branch_and_bound.advance(bounds, path, depth, floor, last_cut):
            depth -= 1
            continue
        _record(blocks, graph, path, depth, detailed, state)
        # With several rows most steps lead nowhere, and a limit on rules bounds them instead.
        steps += segments > 0 and (len(bounds.base) == 1 or path.end[depth] == values)
        if len(sums) > 0:
            steps += len(sums) // 64
            if _least_gap(state[depth], classes, surplus[path.end[depth]], sums) > widest_gap:
                continue
        if path.end[depth] < values:
            if steps > max(_STEPS_BEFORE_MEMO, len(memo) // 4) and memo.size < _MAX_MEMO_CELLS // 4:
                memo = np.zeros((max(4096, 4 * len(memo)), width))
            depth += len(memo) == 0 or not _seen_before(state[depth], memo)
            continue
        gap = 0.0
        for c in range(classes):
            unmatched = state[depth, c]
            for g in range(groups):
                unmatched -= blocks.size[values, g, c]
            gap += abs(unmatched)
        for i in range(len(criteria)):
            standing[i] = _criterion_value(
                criteria[i, 0], criteria[i, 1], blocks, graph, path, depth, gap
            )
        for d in range(1, places - len(criteria)):
            standing[len(criteria) + d - 1] = -path.end[min(d, depth)]
        standing[-1] = -gap
        better = segments == 0
        for i in range(0 if better else places):
            if abs(standing[i] - best[i]) > scoring.precision * max(1.0, abs(best[i])):
                better = standing[i] > best[i]
                break
        if better:
            segments = int(depth)
            # Of rules with the same gap the first wins, unless a second criterion has a say.
            hoping, widest_gap = False, gap - (len(criteria) < 2)
            standing, best = best, standing
            branch_and_bound.write_segments(bounds, path, depth, rule)
    return steps


@kernel
def _criterion_value(
    criterion: int, subject: int, blocks: Blocks, graph: Graph, path: Path, depth: int, gap: float
) -> float:
    """How well the whole rule in `path` meets a criterion. More is better.

    Sensitivities are of mass, pooled over groups.

        MAXSENS    overall accuracy
        MEANSENS   mean sensitivity
        SAMPLEREP  minus the gap
        BALANCED   the lowest sensitivity less the highest
        SENS       the sensitivity of class `subject`
        DISTANCE   minus the greatest distance from a cut to the values beside it
        RANDOM     a hash of the seed, `subject`, and the rule
        GENMEAN    the mean score over groups
        GENSENS    the score in group `subject`
    """
    mass = blocks.mass
    groups, classes = mass.shape[1], mass.shape[2]
    correct, total = np.zeros(classes), np.zeros(classes)
    widest, lot, mean_score = 0.0, np.uint64(subject), 0.0
    for d in range(1, depth + 1):
        c, start, end = graph.label[path.edge[d]], path.end[d - 1], path.end[d]
        for g in range(groups):
            correct[c] += mass[end, g, c] - mass[start, g, c]
        if graph.ordered and d < depth:
            widest = max(widest, blocks.low[end] / 2 - blocks.high[end - 1] / 2)
        lot = scramble(lot + GOLDEN * np.uint64(end * classes + c))
    for g in range(groups):
        mean_score += path.score[depth, g] / groups
        for c in range(classes):
            total[c] += mass[-1, g, c]
    all_correct, everyone, mean, least, most = 0.0, 0.0, 0.0, 1.0, 0.0
    for c in range(classes):
        all_correct, everyone = all_correct + correct[c], everyone + total[c]
        mean += correct[c] / total[c] / classes
        least, most = min(least, correct[c] / total[c]), max(most, correct[c] / total[c])
    if criterion == Criterion.MAXSENS:
        return all_correct / everyone
    if criterion == Criterion.MEANSENS:
        return mean
    if criterion == Criterion.SAMPLEREP:
        return -gap
    if criterion == Criterion.BALANCED:
        return least - most
    if criterion == Criterion.SENS:
        return float(correct[subject] / total[subject])
    if criterion == Criterion.DISTANCE:
        # In units of the largest value, whose rounding is what blurs a difference.
        return float(-widest / max(abs(blocks.low[0]), abs(blocks.high[-1]), 1e-300))
    if criterion == Criterion.RANDOM:
        return float(lot >> np.uint64(11))
    return mean_score if criterion == Criterion.GENMEAN else float(path.score[depth, subject])


@kernel
def _surplus_by_class_set(blocks: Blocks, bounds: Bounds, floor: float) -> Floats:
    """[category, set of classes]: the cases from this category on that every optimal rule gives
    to the set, less the set's actual size. A set has a bit for each class.

    A category can go to a class if its score there, with the best below and above, reaches `floor`.
    """
    size, mass, scale, graph, above = bounds[:5]
    values, classes = len(blocks.low), scale.shape[1]
    # The limit on categories keeps this short, so its cancel flag is never set.
    below = best_scores(size, mass, scale, graph, FORWARD, np.zeros(1, np.uint8))
    surplus = np.zeros((values + 1, 1 << classes))
    for c in range(classes):
        for rest in range(1 << c):
            surplus[values, rest + (1 << c)] = surplus[values, rest] - blocks.size[values, 0, c]
    for k in range(values - 1, -1, -1):
        options, cases = 0, 0.0
        for e in range(len(graph.label)):
            c = graph.label[e]
            gain = mass[k + 1, 0, c] * scale[0, c] - mass[k, 0, c] * scale[0, c]
            if below[0, k, graph.source[e]] + gain + above[0, k + 1, graph.target[e]] >= floor:
                options |= 1 << int(c)
        for c in range(classes):
            cases += size[k + 1, 0, c] - size[k, 0, c]
        for members in range(1 << classes):
            surplus[k, members] = surplus[k + 1, members] + (0.0 if options & ~members else cases)
    return surplus


@kernel
def _least_gap(predicted: Floats, classes: int, surplus: Floats, sums: Floats) -> float:
    """The least size gap that a partial rule could end with, if categories could be split.

    The gap is twice the excess of the classes predicted too often, so it is at least twice the
    maximum over sets of sum(predicted[class in set]) + surplus[set]. `sums` is room to work in.
    """
    excess = 0.0
    for c in range(classes):
        for rest in range(1 << c):
            members = rest + (1 << c)
            sums[members] = sums[rest] + predicted[c]
            excess = max(excess, sums[members] + surplus[members])
    return 2 * excess
