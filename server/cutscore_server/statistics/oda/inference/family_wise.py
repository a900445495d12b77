"""Permutes many attributes together, for the family-wise test in `multiplicity`.

Each case keeps all its attribute values, so the attributes keep their correlations.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cutscore_server.statistics.oda.inference import batched_scoring
from cutscore_server.statistics.oda.inference.permutation import NullDistribution, sum_tolerance
from cutscore_server.statistics.oda.inference.permutation_sampling import CaseTypes, shuffle_steps
from cutscore_server.statistics.oda.problem import Problem, scales
from cutscore_server.statistics.oda.random_streams import Keys
from cutscore_server.statistics.oda.rule_space import RuleSpace
from cutscore_server.statistics.oda.search.single_cut import Sides, best_score, is_single_cut
from cutscore_server.statistics.oda.tally import Cases, rank_values
from cutscore_server.statistics.oda.work import Tick, batch_size
from cutscore_server.statistics.support.arrays import Flags, Floats, Ints
from cutscore_server.statistics.support.compiled import kernel
from cutscore_server.statistics.support.lazy import lazy
from cutscore_server.statistics.support.sorting import mark_changes, sorted_rows
from cutscore_server.statistics.support.stopping import checkpoint
from cutscore_server.statistics.support.vectors import LANES, larger, load, splat

MAX_FAMILY_CELLS = 200_000_000
MAX_FAMILY_SCORES = 50_000_000
_STEPS_PER_TABULATED_CASE = 1.0
_CASES_IN_CACHE = 100_000
_MEMBERS_IN_A_PIECE = 16


@dataclass(frozen=True)
class Member:
    """An attribute: `values[row]`, NaN if missing, and its rules over the family's classes."""

    values: Floats
    problem: Problem
    space: RuleSpace


def family_steps(problems: Sequence[Problem], cases: float) -> float:
    """The work of one permutation of all the attributes."""
    each = (
        batched_scoring.STEPS_PER_SINGLE_CUT_CASE * cases
        if is_single_cut(problem)
        else _STEPS_PER_TABULATED_CASE * cases + batched_scoring.scoring_steps(problem)
        for problem in problems
    )
    return shuffle_steps(cases) + (1 if cases <= _CASES_IN_CACHE else 4) * sum(each)


def permute_members(cases: Cases, members: Sequence[Member]) -> tuple[NullDistribution, Floats]:
    """The best scores under no effect, drawn as [draw, member], and `observed[member]`.

    The observed scores are computed as the permuted ones are, so that rounding treats both alike.
    """
    types, ranks = CaseTypes.of(cases), [rank_values(member.values) for member in members]
    # The row of each case, in an order that the data's own order has no part in.
    rows = sorted_rows(*cases.keys(), _hash_rows(ranks)).order
    if cases.count is not None:
        rows = rows.repeat(cases.count[rows].astype(np.int64))
    scorers = [
        _Scorer(replace(member.problem, space=member.space), rank[rows])
        for member, rank in zip(members, ranks, strict=True)
    ]

    def score_members(permuted: Ints) -> Floats:
        batch = _Batch(types, permuted)
        return np.array([scorer.score(batch) for scorer in scorers])

    def draw(keys: Keys, _: Tick) -> Floats:
        return score_members(types.permute(keys)).T

    problems = [member.problem for member in members]
    steps = family_steps(problems, len(rows))
    # Wider than the cache would choose, since every member costs a call from Python.
    cells = len(rows) + max(scorer.cells for scorer in scorers)
    size = batch_size(cells, steps * min(1, _MEMBERS_IN_A_PIECE / len(members)), widen=4)
    tolerance = max(sum_tolerance(problem, len(rows)) for problem in problems)
    observed = score_members(types.unpermuted)[:, 0]
    return NullDistribution(draw, size, steps, tolerance, "family"), observed


def _hash_rows(ranks: Sequence[Ints]) -> Floats:
    """[row]: a number that depends only on the row's values."""
    hashed = np.zeros(len(ranks[0]), np.int64)
    for rank in ranks:
        checkpoint()
        # Unsigned: -1 would flip every bit, and rows that differ would often share a number.
        hashed = (hashed ^ (hashed >> 29) ^ rank.view(np.uint32)) * 0x5851F42D4C957F2D + 1
    return hashed.astype(np.float64)


@dataclass(frozen=True)
class _Batch:
    """`permuted[case, draw]` is each case's type. The rest serves members with a single cut."""

    types: CaseTypes
    permuted: Ints

    @lazy
    def signed(self) -> Floats:
        """[case, draw]: weights, negative for the second class. The last vector runs on past it."""
        (cases, draws), weight = self.permuted.shape, self.types.weight
        signed = np.zeros((cases + LANES, draws))
        _look_up(np.where(self.types.stratum == 0, weight, -weight), self.permuted, signed)
        return signed

    @lazy
    def everyone(self) -> Floats:
        return self.total(np.arange(len(self.permuted)))

    def total(self, cases: Ints) -> Floats:
        """[count or mass, draw, class], of some cases."""
        sums = _sum_by_sign(self.signed, cases)
        return np.array([[sums[0], len(cases) - sums[0]], sums[1:]]).transpose(0, 2, 1).copy()


class _Scorer:
    """Finds one member's best score in each draw. `value[case]` is a rank, or -1 where missing.

    Where values are missing, each draw leaves its own class sizes, and so has its own scale.
    """

    def __init__(self, problem: Problem, value: Ints) -> None:
        self._problem, self._value, space = problem, value, problem.space
        self._strata = problem.tally.groups * space.classes
        self._single = is_single_cut(problem)
        self.cells = 0 if self._single else problem.values * self._strata + 3 * space.edges
        if self._single:
            order = sorted_rows(value, np.arange(len(value))).order
            self._missing, self._rising = np.split(order, [np.count_nonzero(value < 0)])
            self._sides = Sides.of(space)
            self._cut_follows = np.append(mark_changes(value[self._rising])[1:], False)

    def score(self, batch: _Batch) -> Floats:
        """[draw]."""
        checkpoint()
        return self._score_single_cut(batch) if self._single else self._score_tables(batch)

    def _score_single_cut(self, batch: _Batch) -> Floats:
        if not len(self._missing):
            count, mass = batch.everyone
        elif (batch.types.weight == 1).all():  # sums are exact, and the missing are usually fewer
            count, mass = batch.everyone - batch.total(self._missing)
        else:
            count, mass = batch.total(self._rising)
        scale = scales(count, mass, self._problem.scoring)
        worth = np.zeros((2, len(scale) + LANES))
        worth[:, : len(scale)] = scale.T
        rising, cut_follows = self._rising, self._cut_follows
        return _follow_leads(batch.signed, rising, cut_follows, worth, mass * scale, self._sides)

    def _score_tables(self, batch: _Batch) -> Floats:
        problem, types, classes = self._problem, batch.types, self._problem.space.classes
        mass = types.tabulate(batch.permuted, self._value, problem.values, self._strata)
        if problem.scoring.per_case:
            unweighted = replace(types, weight=np.ones(len(types.weight)))
            size = unweighted.tabulate(batch.permuted, np.minimum(self._value, 0), 1, self._strata)
        else:
            size = mass
        size = size.sum(axis=0).T.copy().reshape(-1, classes)
        scale = scales(size, size, problem.scoring).reshape(-1, problem.tally.groups, classes)
        return batched_scoring.score_batch(problem, mass, scale)


@kernel
def _look_up(of_type: Floats, permuted: Ints, found: Floats) -> None:
    """`found[case, draw]` = `of_type[permuted[case, draw]]`, without NumPy's two copies."""
    for case in range(len(permuted)):
        for d in range(permuted.shape[1]):
            found[case, d] = of_type[np.uint32(permuted[case, d])]


@kernel
def _sum_by_sign(signed: Floats, cases: Ints) -> Floats:
    """[3, draw]: among `cases`, the first class's count, its mass, and the second's mass."""
    sums = np.zeros((3, signed.shape[1]))
    for case in cases:
        for d in range(signed.shape[1]):
            weight = signed[np.uint32(case), d]
            sums[0, d] += 1.0 if weight > 0 else 0.0
            sums[1, d] += weight if weight > 0 else 0.0
            sums[2, d] -= weight if weight < 0 else 0.0
    return sums


@kernel
def _follow_leads(
    signed: Floats, rising: Ints, cut_follows: Flags, worth: Floats, totals: Floats, sides: Sides
) -> Floats:
    """[draw]: the best single cut, from the extremes of `single_cut`'s lead.

    The lead is the running sum of `signed[case, draw]` x `worth[class, draw]` over the cases in
    `rising` order of value. `totals[draw, class]` are the classes' total scores. A vector of draws
    stays in registers all the way up the attribute.
    """
    draws, zero = len(totals), splat(0.0)
    best = np.empty(draws)
    for start in range(0, draws, LANES):
        first, second = load(worth, start), load(worth, worth.shape[1] + start)
        lead, highest, deepest = zero, splat(-np.inf), splat(-np.inf)
        for place in range(len(rising)):
            weight = load(signed, rising[place] * draws + start)
            positive = larger(weight, zero)
            lead = lead + (positive * first + (weight - positive) * second)
            if cut_follows[place]:
                highest, deepest = larger(lead, highest), larger(zero - lead, deepest)
        for lane in range(min(LANES, draws - start)):
            d = start + lane
            best[d] = best_score(highest[lane], -deepest[lane], totals[d, 0], totals[d, 1], sides)
    return best
