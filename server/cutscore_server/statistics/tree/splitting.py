"""The splits that pass at a node, strongest first.

An attribute's split is its UniODA rule with priors on, among the node's cases that have it. It
passes if both sides have `min_leaf` cases, its p is below `alpha`, and it holds up in
leave-one-out. No second-best cut is tried. Attributes are fitted and tested only as far down the
ranking as is asked for. `min_leaf` only filters, so all that is found is kept for other trees.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np

from cutscore_server.statistics.oda.inference.exact import fisher_p
from cutscore_server.statistics.oda.leave_one_out.classify import leave_one_out
from cutscore_server.statistics.oda.performance import ROUNDING, Confusion
from cutscore_server.statistics.oda.problem import Objective, Problem
from cutscore_server.statistics.oda.rule import Rule, midpoint
from cutscore_server.statistics.oda.rule_space import RuleSpace
from cutscore_server.statistics.oda.search.best_rule import fit
from cutscore_server.statistics.oda.summaries import two_class_p
from cutscore_server.statistics.oda.work import Tick
from cutscore_server.statistics.support.lazy import lazy
from cutscore_server.statistics.tree.nodes import Node, NodeCases
from cutscore_server.statistics.tree.procedure import Procedure
from cutscore_server.statistics.tree.quick_tests import NOT_QUICK, list_keys
from cutscore_server.statistics.tree.sifting import Finding, Sieve
from cutscore_server.statistics.tree.significance import (
    PValue,
    QuickSignificance,
    Significance,
    is_below,
)
from cutscore_server.statistics.tree.stability import STABLE, UNSTABLE
from cutscore_server.statistics.tree.survey import Survey, Surveys
from cutscore_server.statistics.tree.tree import Side, Split, depth_of, tabulate, weighted_ess

# A survey's sums are plain ones, so its bound on ESS is off by less than this.
_SURVEY_ERROR = 1e-6
_STEPS_PER_SEARCH = 2e5  # mostly in Python


class Fault(Enum):
    """Why a split does not pass, whatever its p."""

    SMALL_SIDE = auto()
    UNSTABLE = auto()
    LOO_NOT_SIGNIFICANT = auto()


class Rejection(NamedTuple):
    attribute: int
    weighted_ess: float
    fault: Fault


@dataclass(eq=False)
class _Candidate:
    """`stability` is what sifting found."""

    split: Split
    test: Significance
    weighted_ess: float
    stability: int

    def find_fault(self, min_leaf: int) -> Fault | None:
        return Fault.SMALL_SIDE if self.split.smaller_side < min_leaf else self._left_out_fault

    @lazy
    def is_significant(self) -> bool:
        return self.test.is_below(self.test.procedure.alpha)

    @lazy
    def _left_out_fault(self) -> Fault | None:
        """The rule is fitted again, since a fit has a score for every cut, too many to keep."""
        stable, level = self.test.procedure.stable, self.test.procedure.loo_alpha
        if stable and self.stability == UNSTABLE:
            return Fault.UNSTABLE
        if not level and (not stable or self.stability == STABLE):
            return None
        problem, tick = self.test.pose(), self.test.tick
        tick(2 * _STEPS_PER_SEARCH)
        trained = fit(problem, tick, count_ties=False)
        assert trained is not None
        predicted = leave_one_out(problem, trained, tick).predicted
        confusion = Confusion.of_cells(problem.tally.cells, predicted, 1, 2)
        if stable and abs(weighted_ess(confusion) - self.weighted_ess) > ROUNDING:
            return Fault.UNSTABLE
        if level and not is_below(two_class_p(confusion.count[0]), level):
            return Fault.LOO_NOT_SIGNIFICANT
        return None


@dataclass
class _Ranking:
    """Attributes go from waiting in the `surveys`, to `fitted`, to `ranked`."""

    surveys: Surveys
    fitted: list[_Candidate] = field(default_factory=list)
    ranked: list[_Candidate] = field(default_factory=list)


def _pose(cases: NodeCases, node: Node, attribute: int, per_case: bool) -> Problem:
    space = RuleSpace(2, cases.attributes.categorical[attribute], needs_case=per_case)
    return Problem(cases.tally(node, attribute), space, Objective(per_case=per_case))


class Splitter:
    """Below the root, `min_leaf` must never be less than it was before."""

    def __init__(self, cases: NodeCases, procedure: Procedure, tick: Tick) -> None:
        self._cases, self._procedure, self._tick = cases, procedure, tick
        self._keys = list_keys(procedure.seed, procedure.draws)
        self._rankings: dict[Node, _Ranking] = {}

    def find_passing(self, node: Node, min_leaf: int) -> Iterator[Split]:
        """In order of weighted ESS, with the earlier attribute first in a tie."""
        procedure = self._procedure
        if depth_of(node.number) >= procedure.max_depth or node.number in procedure.skip_node:
            return
        if node.split:
            side = node.split.sides[node.number % 2]
            if side.cases < 2 * min_leaf or 0 in side.size:
                return
        for candidate in self._rank(node, min_leaf):
            if self._passes(node, candidate, min_leaf):
                yield candidate.split

    def list_rejected(self, min_leaf: int) -> list[Rejection]:
        """The significant attributes that outrank any that passes at the root, best first."""
        root, rejected = self._cases.root, []
        for candidate in self._rank(root, min_leaf):
            if self._passes(root, candidate, min_leaf):
                break
            if candidate.is_significant and (fault := candidate.find_fault(min_leaf)):
                ess = weighted_ess(tabulate(candidate.split.sides))
                rejected.append(Rejection(candidate.split.attribute, ess, fault))
        return rejected

    def _rank(self, node: Node, min_leaf: int) -> Iterator[_Candidate]:
        if (ranking := self._rankings.get(node)) is None:
            ranking = self._rankings[node] = _Ranking(self._cases.survey(node))
            if (forced := self._procedure.forced.get(node.number)) is not None:
                ranking.surveys["waits"] &= np.arange(len(ranking.surveys)) == forced
        for place in count():
            if place == len(ranking.ranked) and not self._rank_one_more(node, ranking, min_leaf):
                return
            yield ranking.ranked[place]

    def _rank_one_more(self, node: Node, ranking: _Ranking, min_leaf: int) -> bool:
        """Fits attributes until none that waits could match the best of those fitted."""
        surveys, fitted = ranking.surveys, ranking.fitted
        best = max([candidate.weighted_ess for candidate in fitted], default=-math.inf)
        while finding := self._sift(node, surveys, min_leaf, best):
            if candidate := self._fit(node, finding, surveys[finding.attribute]):
                fitted.append(candidate)
                best = max(best, candidate.weighted_ess)
        if not fitted:
            return False
        tied = [candidate for candidate in fitted if candidate.weighted_ess >= best - ROUNDING]
        ranking.ranked.append(min(tied, key=lambda candidate: candidate.split.attribute))
        fitted.remove(ranking.ranked[-1])
        return True

    def _sift(self, node: Node, surveys: Surveys, min_leaf: int, ess: float) -> Finding | None:
        """The root keeps every significant rule, whose fault may be why there is no tree."""
        procedure, is_root = self._procedure, node.parent is None
        is_forced = node.number in procedure.forced
        sieve = Sieve(
            (ess - _SURVEY_ERROR) / 100,
            0 if is_root else min_leaf,
            math.inf if is_forced else procedure.alpha,
            procedure.per_case,
            procedure.fisher,
            procedure.stable and not is_forced,
            is_root,
        )
        return self._cases.sift(node, surveys, sieve, self._keys)

    def _fit(self, node: Node, finding: Finding, survey: Survey) -> _Candidate | None:
        """None if there is no rule. UniODA searches for any that sifting left open."""
        a, test = finding.attribute, self._pose_test(node, finding, survey)
        if not len(finding.classes):
            return self._search(finding, test)
        categorical, first = self._cases.attributes.categorical[a], int(finding.classes[0])
        points = finding.points if categorical else np.array([midpoint(*finding.points.tolist())])
        below, above = (Side(c, finding.size[c], finding.mass[c]) for c in (first, 1 - first))
        split = Split(a, Rule(points, finding.classes ^ first, categorical), (below, above), test)
        return _Candidate(split, test, 200 * finding.score - 100, finding.stability)

    def _pose_test(self, node: Node, finding: Finding, survey: Survey) -> Significance:
        cases, a, procedure = self._cases, finding.attribute, self._procedure
        pose = partial(_pose, cases, node, a, procedure.per_case)
        known = None if math.isnan(finding.p) else PValue(finding.p, "exact")
        test = pose, finding.score, finding.ceiling, procedure, self._tick, known
        if finding.drawn.draws == NOT_QUICK:
            return Significance(*test)
        make_table = partial(cases.make_table, node, a)
        return QuickSignificance(*test, make_table=make_table, survey=survey, drawn=finding.drawn)

    def _search(self, finding: Finding, test: Significance) -> _Candidate | None:
        problem, procedure = test.pose(), self._procedure
        self._tick(_STEPS_PER_SEARCH)
        if (trained := fit(problem, self._tick, count_ties=False)) is None:
            return None
        test.score, rule = trained.score, trained.rule
        split = Split.of(finding.attribute, rule, int(rule.labels[0])).fill(problem.tally, test)
        confusion = tabulate(split.sides)
        if procedure.fisher and rule.categorical and problem.values == 2:
            table = confusion.count[0, :, :2]
            test.ceiling = min(1.0, 2 * min(fisher_p(table), fisher_p(table[:, ::-1])))
            test.known = PValue(test.ceiling, "fisher")
        return _Candidate(split, test, weighted_ess(confusion), finding.stability)

    def _passes(self, node: Node, candidate: _Candidate, min_leaf: int) -> bool:
        """The p is the dearest test, but for categories, whose ties can slow leave-one-out."""
        if candidate.split.smaller_side < min_leaf:
            return False
        if node.number in self._procedure.forced:
            return True
        if candidate.split.rule.categorical and candidate.stability != UNSTABLE:
            return candidate.is_significant and not candidate.find_fault(min_leaf)
        return not candidate.find_fault(min_leaf) and candidate.is_significant
