"""Settles most leave-one-out folds where there are groups or a bound. It is our own.

Leaving a case out changes one group's sums, and by little. So a rule can reach some floor in a fold
only if it does on all the cases in every other group, and nearly does in that one. These contenders
are listed once, each with its score in its worst two groups. A fold then needs only their scores in
its own group.
"""

from typing import NamedTuple

import numpy as np

from cutscore_server.statistics.oda.leave_one_out import refit
from cutscore_server.statistics.oda.leave_one_out.refit import UNSETTLED, FoldSearch
from cutscore_server.statistics.oda.problem import UNBOUNDED, mass_needed, scales, top_score
from cutscore_server.statistics.oda.rule import UNCLASSIFIED
from cutscore_server.statistics.oda.search.branch_and_bound import (
    Bounds,
    find_bounds,
    list_rules,
    optimum,
)
from cutscore_server.statistics.oda.search.dynamic_program import cases_between
from cutscore_server.statistics.oda.tally import TallyCells
from cutscore_server.statistics.support.arrays import Floats, Ints
from cutscore_server.statistics.support.compiled import kernel
from cutscore_server.statistics.support.stopping import CancelFlag, is_cancelled

_STEPS_PER_SEGMENT = 3.0
_MOST_SEGMENTS = 4_000_000
# The shares of the most that a fold can lose, by which the floor is lowered in turn.
_LOSSES = (0.0, 1 / 64, 1 / 16, 1 / 4, 1.0)
_STEPS_WORTH_TURNS = 1e7


class _Contenders(NamedTuple):
    """`rules[rule, end or class, segment]` in order of their cuts, and how each does on all cases.

    Rules with the same cuts have the same `rank[rule]`. One scores `lowest[rule, 0]` in the group
    `worst[rule]`, and `lowest[rule, 1]` in the next worst. It gets `met[rule]` of the bounded
    class's mass right, and predicts each class for `excess[rule, class]` more cases than it has.
    """

    rules: Ints
    rank: Ints
    worst: Ints
    lowest: Floats
    met: Floats
    excess: Floats


@kernel
def settle_by_contenders(
    search: FoldSearch, folds: TallyCells, predicted: Ints, flag: CancelFlag
) -> None:
    """Sets `predicted[fold]` for the folds that need no search of their own.

    Most folds lose little or nothing, and a high floor has few contenders. So in a large search the
    floor starts at the optimum, and is lowered only for the groups whose folds are still open.
    """
    size, mass, scoring = search.blocks.size, search.blocks.mass, search.scoring
    scale = scales(size[-1], mass[-1], scoring)
    bounds = find_bounds(size, mass, scale, search.graph, scoring, flag)
    room = mass.shape[2] if search.graph.ordered else len(mass) - 1
    for loss in _LOSSES:
        if loss < 1 and search.steps * len(predicted) < _STEPS_WORTH_TURNS:
            continue
        unsettled = np.flatnonzero((predicted == UNSETTLED) & (folds.size > 0))
        if len(unsettled) == 0 or is_cancelled(flag):
            return
        floor = _allow_for_folds(search, bounds, folds, unsettled, loss)
        # A contender is scored in every group and every fold. Past this many, searching is quicker.
        steps = search.steps * len(unsettled) / (len(unsettled) + len(scale))
        most = int(min(steps / _STEPS_PER_SEGMENT, _MOST_SEGMENTS) / room)
        rules = np.empty((most, 2, room), np.int64)
        lower = floor - 4 * scoring.precision * top_score(mass[-1], scale)
        found = list_rules(bounds, lower, most, rules) if floor > -np.inf else most
        if found in (0, most):
            return
        contenders = _measure(search, _sort_by_cuts(rules[:found]), scale, flag)
        _settle(search, contenders, floor, folds, unsettled, predicted, flag)


@kernel
def _allow_for_folds(
    search: FoldSearch, bounds: Bounds, folds: TallyCells, chosen: Ints, loss: float
) -> float:
    """Sets each row's `bounds.slack` to the most that it can gain in the chosen folds.

    Returns a floor: the optimum if every row lost the share `loss` of the most that it can.
    """
    size, mass, scoring = search.blocks.size, search.blocks.mass, search.scoring
    groups, classes = mass.shape[1], mass.shape[2]
    heaviest = np.zeros(groups * classes)
    for fold in chosen:
        heaviest[folds.stratum[fold]] = max(heaviest[folds.stratum[fold]], folds.weight[fold])
    lost, gained = np.zeros(len(bounds.base)), bounds.slack
    gained[:] = 0.0
    for stratum, weight in enumerate(heaviest):
        g, actual = divmod(stratum, classes)
        if weight == 0 or size[-1, g, actual] == 1:
            continue
        after, gain = _scale_without(search, g, actual, weight), 0.0
        for c in range(classes):
            gain += (after[0, c] - bounds.scale[g, c]) * mass[-1, g, c]
        lost[g], gained[g] = max(lost[g], after[0, actual] * weight), max(gained[g], gain)
        if actual == scoring.bounded:
            lost[groups + g] = (1 - scoring.least) * weight
            gained[groups + g] = scoring.least * weight * (1 + scoring.precision)
    base, none = bounds.base - loss * lost, np.zeros(len(lost))
    return optimum(Bounds(*bounds[:5], base, none, bounds.queue))


@kernel
def _settle(
    search: FoldSearch,
    contenders: _Contenders,
    floor: float,
    folds: TallyCells,
    chosen: Ints,
    predicted: Ints,
    flag: CancelFlag,
) -> None:
    """Settles the chosen folds whose best rule reaches the floor.

    Ties are broken as `ties` breaks them, but the caller's own criteria are left to `refit`.
    """
    size, mass, scoring = search.blocks.size, search.blocks.mass, search.scoring
    groups, classes, bounded = mass.shape[1], mass.shape[2], scoring.bounded
    rules, rank, worst, lowest = contenders[:4]
    # No rule scores more in a group's folds than it does in the other groups.
    ceiling = np.full(groups, lowest[:, 0].max())
    for r in range(len(rules)):
        ceiling[worst[r]] = max(ceiling[worst[r]], lowest[r, 1])
    has_criteria = len(scoring.criteria) > (bounded != UNBOUNDED)
    # [stratum]: its latest fold's weight, with that fold's scale and tolerance.
    latest, tolerances = np.zeros(groups * classes), np.zeros(groups * classes)
    scale = np.zeros((groups * classes, classes))
    for fold in chosen:
        if is_cancelled(flag):
            return
        k, s, weight = folds.value[fold], folds.stratum[fold], folds.weight[fold]
        g, actual = divmod(s, classes)
        removal = search.removal[k]
        if removal == refit.VANISHES or size[-1, g, actual] == 1:
            predicted[fold] = UNCLASSIFIED
            continue
        if latest[s] != weight:
            after, latest[s] = _scale_without(search, g, actual, weight), weight
            tolerances[s] = scoring.precision * top_score(mass[-1, g : g + 1], after)
            for c in range(classes):
                scale[s, c] = after[0, c]
        tolerance = tolerances[s]
        needed = mass_needed(mass[-1, g, bounded] - weight * (actual == bounded), scoring.least)
        top, leader, answer, disputed = floor, -1, UNSETTLED, False
        for r in range(len(rules)):
            least = top - tolerance
            if leader >= 0 and rank[r] > rank[leader] and len(scoring.criteria) == 0:
                least = top + tolerance  # it would lose a tie
            if ceiling[g] < least:
                break
            elsewhere = lowest[r, int(worst[r] == g)]
            if elsewhere < least:
                continue
            score, met, start, label = 0.0, 0.0, 0, UNSETTLED
            for d in range(rules.shape[2]):
                end, c = rules[r, 0, d], rules[r, 1, d]
                right = mass[end, g, c] - mass[start, g, c]
                if start <= k < end:
                    label, right = c, right - weight * (c == actual)
                    # An emptied block must share a segment with the neighbour that it joins.
                    if removal == refit.JOINS_BELOW and start == k:
                        score = -np.inf
                    if removal == refit.JOINS_ABOVE and end == k + 1:
                        score = -np.inf
                    if search.graph.needs_case and c == actual:
                        score = score if cases_between(size, start, end, c) > 1 else -np.inf
                score, met, start = score + right * scale[s, c], met + right * (c == bounded), end
            score = min(score, elsewhere)
            if score < least or (bounded != UNBOUNDED and met < needed):
                continue
            if leader < 0 or score > top + tolerance:
                top, leader, answer, disputed = score, r, label, False
                continue
            disputed = disputed or label != answer
            if _wins_tie(search, contenders, (r, label), (leader, answer), actual, weight):
                leader, answer = r, label
        predicted[fold] = UNSETTLED if disputed and has_criteria else answer


@kernel
def _scale_without(search: FoldSearch, group: int, actual: int, weight: float) -> Floats:
    """[1, class]: one group's scale once a case has left it."""
    classes = search.blocks.mass.shape[2]
    left = np.empty((2, 1, classes))
    for c in range(classes):
        left[0, 0, c] = search.blocks.size[-1, group, c] - (c == actual)
        left[1, 0, c] = search.blocks.mass[-1, group, c] - (c == actual) * weight
    return scales(left[0], left[1], search.scoring)


@kernel
def _sort_by_cuts(rules: Ints) -> Ints:
    """By the first cut, then the second and so on. Rules with the same cuts keep their order."""
    for d in range(rules.shape[2] - 2, -1, -1):
        rules = rules[np.argsort(rules[:, 0, d], kind="mergesort")]
    return rules


@kernel
def _measure(search: FoldSearch, rules: Ints, scale: Floats, flag: CancelFlag) -> _Contenders:
    """A rule scores minus infinity in a group where it misses the bound."""
    size, mass, scoring = search.blocks.size, search.blocks.mass, search.scoring
    groups, classes, bounded = mass.shape[1], mass.shape[2], scoring.bounded
    rank, worst = np.zeros(len(rules), np.int64), np.zeros(len(rules), np.int64)
    lowest = np.full((len(rules), 2), np.inf)
    everyone_met, excess = np.zeros(len(rules)), np.zeros((len(rules), classes))
    for r in range(len(rules)):
        rank[r] = rank[r - 1] + (rules[r, 0] != rules[r - 1, 0]).any() if r else 0
        for g in range(0 if is_cancelled(flag) else groups):
            score, met, start = 0.0, 0.0, 0
            for d in range(rules.shape[2]):
                end, c = rules[r, 0, d], rules[r, 1, d]
                right = mass[end, g, c] - mass[start, g, c]
                score, met = score + right * scale[g, c], met + right * (c == bounded)
                for actual in range(classes):
                    cases = size[end, g, actual] - size[start, g, actual]
                    excess[r, c] += cases
                    excess[r, actual] -= cases
                start = end
            everyone_met[r] += met
            if bounded != UNBOUNDED and met < mass_needed(mass[-1, g, bounded], scoring.least):
                score = -np.inf
            lowest[r, 1] = min(lowest[r, 1], max(score, lowest[r, 0]))
            if score < lowest[r, 0]:
                lowest[r, 0], worst[r] = score, g
    return _Contenders(rules, rank, worst, lowest, everyone_met, excess)


@kernel
def _wins_tie(
    search: FoldSearch,
    contenders: _Contenders,
    challenger: tuple[int, int],
    leader: tuple[int, int],
    actual: int,
    weight: float,
) -> bool:
    """Whether the challenger, which is the later, wins: by a bound, or else by the size gap.

    Each rule comes with its prediction for the case that is left out.
    """
    (rule, label), (rival, rivals_label), bounded = challenger, leader, search.scoring.bounded
    lead = contenders.met[rule] - contenders.met[rival]
    if actual == bounded:
        lead -= weight * ((label == actual) - (rivals_label == actual))
    if abs(lead) > search.scoring.precision * contenders.met[rival]:
        return bool(lead > 0)
    if contenders.rank[rule] > contenders.rank[rival]:
        return False
    wider = 0.0
    for c in range(contenders.excess.shape[1]):
        wider += abs(contenders.excess[rule, c] - (c == label) + (c == actual))
        wider -= abs(contenders.excess[rival, c] - (c == rivals_label) + (c == actual))
    return wider < 0
