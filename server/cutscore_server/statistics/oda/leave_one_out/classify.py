"""Leave-one-out: each case classified by the rule that is best without it.

This is the jackknife validity analysis of Yarnold and Soltysik (2005). The result is that of
refitting every fold, but `shortcut` settles most folds, and on a shortlist of cuts. With groups
or a bound, `contenders` does.
"""

import math
from dataclasses import dataclass

import numpy as np

from cutscore_server.statistics.oda.leave_one_out import refit
from cutscore_server.statistics.oda.leave_one_out.contenders import settle_by_contenders
from cutscore_server.statistics.oda.leave_one_out.refit import UNSETTLED, FoldSearch
from cutscore_server.statistics.oda.leave_one_out.shortcut import settle_folds, worth_without
from cutscore_server.statistics.oda.problem import Problem
from cutscore_server.statistics.oda.rule import Rule
from cutscore_server.statistics.oda.search.best_rule import Fit, search_steps
from cutscore_server.statistics.oda.tally import TallyCells
from cutscore_server.statistics.oda.work import Tick, TooLargeError, ignore_steps, spans
from cutscore_server.statistics.support.arrays import Ints
from cutscore_server.statistics.support.lazy import lazy
from cutscore_server.statistics.support.parallel import ordered_map, run_kernel
from cutscore_server.statistics.support.sorting import sorted_rows
from cutscore_server.statistics.support.stopping import checkpoint

MAX_REFIT_STEPS = 1e12
_REFITS_WORTH_A_SHORTCUT = 16
_STEPS_PER_REFIT_CALL = 5000
_STEPS_PER_CONTESTED_FOLD = 300


@dataclass(frozen=True)
class LeaveOneOut:
    """`predicted[cell]` is a class, or `UNCLASSIFIED`, for each of the tally's cells."""

    predicted: Ints
    ties_settled: bool


def leave_one_out_steps(problem: Problem) -> float:
    """The work where few folds tie."""
    folds = len(problem.tally.cells.value) if problem.branches else 0
    return 2 * problem.tally.classes * search_steps(problem) + _STEPS_PER_CONTESTED_FOLD * folds


def leave_one_out(problem: Problem, trained: Fit, tick: Tick = ignore_steps) -> LeaveOneOut:
    """The cases of a cell are interchangeable, so there is one fold for each cell."""
    cells = problem.tally.cells
    folds = _Folds(problem, trained, tick)
    # The shortlist of cuts relies on the trained rule still being a rule in the fold.
    lone = np.zeros(0, np.int64) if trained.through is None else _lone_cases(problem, trained.rule)
    folds.search_again(lone, None)
    # The shortcut takes one class at a time, and contenders serve them all at once.
    part = np.zeros_like(cells.stratum) if problem.branches else cells.stratum.copy()
    part[lone] = -1
    for number in range(part.max() + 1):
        folds.settle(np.flatnonzero(part == number))
    return LeaveOneOut(folds.predicted, folds.ties_settled)


def _lone_cases(problem: Problem, rule: Rule) -> Ints:
    """The cells of the cases that a segment can't do without: its only case, or its only one of
    the class that it predicts where it needs one.
    """
    cells, count = problem.tally.cells, problem.tally.count
    starts, ends = rule.segments(problem.tally.values)
    inside = (count[ends] - count[starts]).sum(axis=1)  # [segment, class]
    if not problem.space.needs_case:
        return np.asarray(np.searchsorted(cells.value, starts[inside.sum(axis=1) == 1]))
    has_one = inside[np.arange(len(inside)), rule.labels] == 1
    lone_class = np.where(has_one, rule.labels, -1).repeat(ends - starts)  # [value]
    return np.flatnonzero(lone_class[cells.value] == cells.stratum)


class _Folds:
    """The predictions so far. `chosen` folds are rising places among the tally's cells."""

    def __init__(self, problem: Problem, trained: Fit, tick: Tick) -> None:
        self._problem, self._through, self._tick = problem, trained.through, tick
        self._cells = problem.tally.cells
        self.predicted = np.full(len(self._cells.value), UNSETTLED)
        self.ties_settled = True

    def settle(self, chosen: Ints) -> None:
        """Tries to spare these folds their searches, and those left again in halves by weight."""
        if len(chosen) == 0:
            return
        cells = self._cells.take(chosen)
        lightest, heaviest = float(cells.weight.min()), float(cells.weight.max())
        predicted, cuts = np.full(len(chosen), UNSETTLED), None
        if self._problem.branches:
            search = self._full_search
            run_kernel(search.steps * len(chosen), settle_by_contenders, search, cells, predicted)
        else:
            actual = int(cells.stratum[0])
            cuts = self._shortlist(actual, heaviest)
            search, folds = self._on_blocks(cells, cuts)
            typical = float(np.median(cells.weight)) if lightest < heaviest else lightest
            run_kernel(2 * search.steps, settle_folds, search, folds, actual, typical, predicted)
        self._tick(2 * search.steps)
        self.predicted[chosen] = predicted
        left = chosen[predicted <= UNSETTLED]
        if len(left) < _REFITS_WORTH_A_SHORTCUT or lightest == heaviest:
            self.search_again(left, cuts)
            return
        weight = self._cells.weight[left]
        light = weight < np.median(weight)
        light = light if light.any() else weight == weight.min()
        self.settle(left[light])
        self.settle(left[~light])

    def search_again(self, chosen: Ints, cuts: Ints | None) -> None:
        """Searches again for each fold. Those alike in block, stratum and weight share a search."""
        if len(chosen) == 0:
            return
        search, folds = self._on_blocks(self._cells.take(chosen), cuts)
        alike = sorted_rows(folds.value, folds.stratum, folds.weight)
        distinct = alike.order[alike.new]
        steps = _STEPS_PER_REFIT_CALL + search.steps
        if steps * len(distinct) > MAX_REFIT_STEPS:
            raise TooLargeError(
                f"leave-one-out would need {len(distinct):,} searches of {len(search.removal):,} "
                "values each, which is over the limit. Round the attribute, or use a hold-out "
                "sample"
            )
        predicted = np.full(len(distinct), UNSETTLED)

        def run(piece: range) -> bool:
            some, longest = slice(piece.start, piece.stop), search.longest_steps * len(piece)
            arguments = search, folds.take(distinct[some]), predicted[some], math.inf
            taken, ties_settled = run_kernel(longest, refit.refit_folds, *arguments)
            self._tick(taken)
            return ties_settled

        for ties_settled in ordered_map(run, spans(len(distinct), steps)):
            self.ties_settled &= ties_settled
        self.predicted[chosen] = predicted[alike.ranks()]

    def _shortlist(self, actual: int, weight: float) -> Ints | None:
        """The cuts of every rule that can be the best once a case up to this weight has left.

        In the fold, a rule gains at most (the rise in the class's scale) x (the class's mass), and
        the trained rule loses at most weight x the new scale. So a cut whose best rule trails by
        more than their sum can't win. None stands for all the cuts.
        """
        problem, through = self._problem, self._through
        count, mass = problem.tally.count[-1, 0, actual], problem.tally.mass[-1, 0, actual]
        if through is None or count == 1:
            return None
        before = problem.scale[0, actual]
        after = worth_without(count, mass, weight, before, problem.scoring)
        swing = (after - before) * mass + after * weight
        slack = 4 * problem.tolerance * after / before
        cuts = np.flatnonzero(through >= through[0] - swing - slack)
        return cuts if len(cuts) < 0.9 * len(through) else None

    @lazy
    def _full_search(self) -> FoldSearch:
        return refit.prepare_search(self._problem)

    def _on_blocks(self, cells: TallyCells, cuts: Ints | None) -> tuple[FoldSearch, TallyCells]:
        """The search among these cuts, and the cells with each value replaced by its block."""
        checkpoint()
        if cuts is None:
            return self._full_search, cells
        block = np.arange(len(cuts) - 1).repeat(np.diff(np.searchsorted(cells.value, cuts)))
        return refit.prepare_search(self._problem, cuts), cells._replace(value=block)
