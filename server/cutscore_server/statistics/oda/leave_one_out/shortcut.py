"""Settles most leave-one-out folds of a single group with no search of their own. It is our own.

Leaving out a case of class a and weight w changes a rule's score in two ways: class a's scale grows
a little, and the rule loses w x that scale if it had the case right. Let best[k, c] be the best
score, on all the cases but with the new scale, among the rules that give block k class c. Then the
best score in the fold of a case in block k is

    best[k, c] for a rule that predicts c other than a, and best[k, a] - w x scale[a] otherwise.

The highest of these names the prediction. Folds where they tie are left to `refit`.
"""

import numpy as np

from cutscore_server.statistics.oda.leave_one_out import refit
from cutscore_server.statistics.oda.leave_one_out.refit import UNSETTLED, FoldSearch
from cutscore_server.statistics.oda.problem import Scoring, scales, top_score
from cutscore_server.statistics.oda.rule import UNCLASSIFIED
from cutscore_server.statistics.oda.search.dynamic_program import BACKWARD, FORWARD, best_scores
from cutscore_server.statistics.oda.tally import TallyCells
from cutscore_server.statistics.support.arrays import Floats, Ints
from cutscore_server.statistics.support.compiled import kernel
from cutscore_server.statistics.support.stopping import CancelFlag, is_cancelled

# A fold whose prediction is not known, but is certain to be wrong.
UNSETTLED_MISS = -3

_CUTS_TRANSPOSED_TOGETHER = 32


@kernel
def worth_without(
    count: float, mass: float, weight: float, worth: float, scoring: Scoring
) -> float:
    """A class's scale once a case of this weight has left it, in the units of the full sample.

    With priors it grows by mass / (mass - weight), or per case by count / (count - 1). Without them
    every class's grows alike, which changes no choice.
    """
    if not scoring.priors:
        return worth
    return worth * (count / (count - 1) if scoring.per_case else mass / (mass - weight))


@kernel
def settle_folds(
    search: FoldSearch,
    folds: TallyCells,
    actual: int,
    typical_weight: float,
    predicted: Ints,
    flag: CancelFlag,
) -> None:
    """Sets `predicted[fold]` for the folds of class `actual`, to a class or to an unsettled code.

    One table serves every weight. It is made for `typical_weight`, and for another can be off by
    at most (the difference in scale) x (the class's mass), so the winner must lead by more.
    """
    blocks, scoring = search.blocks, search.scoring
    count, mass = blocks.size[-1, 0, actual], blocks.mass[-1, 0, actual]
    scale = scales(blocks.size[-1], blocks.mass[-1], scoring)
    classes, full_worth = scale.shape[1], scale[0, actual]
    if count > 1:
        scale[0, actual] = worth_without(count, mass, typical_weight, full_worth, scoring)
    tolerance = scoring.precision * top_score(blocks.mass[-1], scale)
    best, lowest_cut = _best_by_prediction(search, scale, actual, tolerance, flag)
    cut_decides = classes == 2 and search.graph.ordered and len(scoring.criteria) == 0
    cut_decides = cut_decides and not search.graph.needs_case
    block, stratum, weight, removal = folds.value, folds.stratum, folds.weight, search.removal
    for fold in range(len(block)):
        if stratum[fold] != actual:
            continue
        k = block[fold]
        if count == 1 or removal[k] == refit.VANISHES:
            predicted[fold] = UNCLASSIFIED
            continue
        worth = worth_without(count, mass, weight[fold], full_worth, scoring)
        slack = abs(worth - scale[0, actual]) * mass
        own = best[k, actual] - worth * weight[fold]
        leader, top, second = UNCLASSIFIED, -np.inf, -np.inf
        for c in range(classes):
            score = own if c == actual else best[k, c]
            second = max(second, min(top, score))
            if score > top:
                leader, top = c, score
        clear = top - slack * (1 + scoring.precision) - 2 * tolerance
        tie_goes_by_cut = cut_decides and slack == 0 and second >= top - tolerance
        if top == -np.inf or second < clear:
            predicted[fold] = leader
        elif tie_goes_by_cut and lowest_cut[k, 0] != lowest_cut[k, 1]:
            predicted[fold] = 0 if lowest_cut[k, 0] < lowest_cut[k, 1] else 1
        else:
            predicted[fold] = UNSETTLED_MISS if own < clear else UNSETTLED


@kernel
def _best_by_prediction(
    search: FoldSearch, scale: Floats, actual: int, tolerance: float, flag: CancelFlag
) -> tuple[Floats, Ints]:
    """`best[block, class]` and, for two classes, the lowest cut at which that score is reached.

    In `dynamic_program`'s terms, a rule that covers block k by the edge (s -> t, class c) scores

        max over i <= k of (below[i, s] - S_c(i)) + max over j > k of (above[j, t] + S_c(j)).

    A block that is emptied must share its segment with the neighbour that it joins. Where a
    segment needs a case of its class, the one left out, of class `actual`, does not count. If the
    block has no other, the segment must reach back or ahead to the nearest block that has one.
    """
    size, mass = search.blocks.size, search.blocks.mass
    graph, removal = search.graph, search.removal
    below = _transpose(best_scores(size, mass, scale, graph, FORWARD, flag)[0], flag)
    above = _transpose(best_scores(size, mass, scale, graph, BACKWARD, flag)[0], flag)
    values, classes = len(removal), scale.shape[1]
    best, lowest_cut = np.full((values, classes), -np.inf), np.zeros((values, classes), np.int64)
    opened, start = np.empty(values), np.zeros(values, np.int64)
    reaching_back = np.empty(values if graph.needs_case else 0)
    for e in range(len(graph.label)):
        if is_cancelled(flag):
            break
        c, source, target = graph.label[e], graph.source[e], graph.target[e]
        score, cut, at_case = -np.inf, 0, -np.inf
        for k in range(values):
            here = below[source, k] - mass[k, 0, c] * scale[0, c]
            cut = k if here > score + tolerance else cut
            score = max(score, here) if graph.ordered else here
            opened[k], start[k] = score, cut
            if graph.needs_case:
                reaching_back[k] = at_case
                at_case = score if graph.ordered and size[k + 1, 0, c] > size[k, 0, c] else at_case
        score, cut, at_case = -np.inf, 0, -np.inf
        for k in range(values - 1, -1, -1):
            closed, end = score, cut
            here = above[target, k + 1] + mass[k + 1, 0, c] * scale[0, c]
            cut = k + 1 if here >= score - tolerance else cut
            score = max(score, here) if graph.ordered else here
            if removal[k] != refit.JOINS_ABOVE:
                closed, end = score, cut
            first = k - 1 if removal[k] == refit.JOINS_BELOW else k
            total = opened[first] + closed
            if graph.needs_case:
                cases = size[k + 1, 0, c] - size[k, 0, c]
                if cases <= (c == actual):
                    total = max(reaching_back[k] + closed, opened[first] + at_case)
                at_case = score if graph.ordered and cases > 0 else at_case
            if classes == 2 and total >= best[k, c] - tolerance:
                place = start[first] if start[first] > 0 else end
                ties = total <= best[k, c] + tolerance
                lowest_cut[k, c] = min(lowest_cut[k, c], place) if ties else place
            best[k, c] = max(best[k, c], total)
    return best, lowest_cut


@kernel
def _transpose(best: Floats, flag: CancelFlag) -> Floats:
    """Copies [cut, node] to [node, cut], a few cuts at a time so as to stay in the cache."""
    cuts, nodes = best.shape
    by_node = np.empty((nodes, cuts))
    for start in range(0, cuts, _CUTS_TRANSPOSED_TOGETHER):
        if is_cancelled(flag):
            break
        for node in range(nodes):
            for k in range(start, min(start + _CUTS_TRANSPOSED_TOGETHER, cuts)):
                by_node[node, k] = best[k, node]
    return by_node
