"""A split's p value, worked out only as far as a decision needs.

It is UniODA's p, with no direction: exact where there is one, and otherwise by permutation. Most
attributes are so far from any level that a bound decides, at no cost.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from cutscore_server.statistics.oda.inference.bound import TINY_P
from cutscore_server.statistics.oda.inference.exact import SMALLEST_P, exact_p, exact_steps
from cutscore_server.statistics.oda.inference.multiplier import needs_multipliers, perturb_optima
from cutscore_server.statistics.oda.inference.permutation import (
    MonteCarlo,
    NullDistribution,
    Stopping,
    monte_carlo,
    permute_optima,
)
from cutscore_server.statistics.oda.problem import Problem
from cutscore_server.statistics.oda.work import Tick
from cutscore_server.statistics.support.lazy import lazy
from cutscore_server.statistics.support.parallel import run_kernel
from cutscore_server.statistics.tree.gaps import Table
from cutscore_server.statistics.tree.procedure import Procedure
from cutscore_server.statistics.tree.quick_tests import (
    STEPS_PER_DRAWN_CASE,
    Drawn,
    draw_until_sure,
    estimate_p,
    is_sure,
    list_keys,
)
from cutscore_server.statistics.tree.survey import Survey

FEWEST_ITERATIONS = 1000
# The steps that a test may take: by permutation, and exactly on cuts and on sets of categories.
_PERMUTATION_STEPS, _CUT_STEPS, _SET_STEPS = 1e9, 2e10, 1e8
_CHEAP_STEPS, _FEW_CASES = 2e6, 1000
_FIRST_DRAWS = 100


def is_below(p: float, level: float) -> bool:
    """A p of exactly 1 in 20 is not below 0.05, however it was rounded."""
    return p < level * (1 - 1e-9)


class PValue(NamedTuple):
    """With the method of `bound`, p is at most `value`, a power of ten."""

    value: float
    method: Literal["exact", "permutation", "fisher", "bound"]


@dataclass
class Significance:
    """The test of one split, whose rule has this `score`.

    `pose` gives its problem anew, since the tallies of every split would be too large to keep.
    """

    pose: Callable[[], Problem]
    score: float
    ceiling: float
    procedure: Procedure
    tick: Tick
    known: PValue | None = None
    _surely_below: float = math.inf

    def is_below(self, level: float) -> bool:
        if is_below(self.ceiling, level) or self._surely_below <= level:
            return True
        if self.known or self._is_cheap or (verdict := self._try_few_draws(level)) is None:
            return is_below(self.p().value, level)
        self._surely_below = level if verdict else self._surely_below
        return verdict

    def p(self) -> PValue:
        self.known = self.known or self._find_p()
        return self.known

    @property
    def _bound(self) -> PValue:
        return PValue(float(f"1e{math.ceil(math.log10(self.ceiling))}"), "bound")

    @property
    def _is_cheap(self) -> bool:
        return self._exact_steps <= _CHEAP_STEPS

    @lazy
    def _exact_steps(self) -> float:
        problem = self.pose()
        has_one_cut = problem.space.ordered or problem.values == 2
        if has_one_cut and not problem.tally.weighted and problem.tally.cases <= _FEW_CASES:
            return _CHEAP_STEPS  # it would take longer to estimate the work than to do it
        return exact_steps(problem, self.score, _CUT_STEPS if has_one_cut else _SET_STEPS)

    def _find_p(self) -> PValue:
        if self.ceiling < TINY_P and not self._is_cheap:
            return self._bound
        if self._exact_steps < math.inf:
            p = exact_p(self.pose(), self.score, self.tick)
            return PValue(p, "exact" if p > SMALLEST_P else "bound")
        nulls = self._nulls()
        iterations = self._iterations(nulls)
        if self.ceiling * (iterations + 1) < 1:  # smaller than the permutations could show
            return self._bound
        return PValue(self._draw(nulls, iterations).p_value, "permutation")

    def _try_few_draws(self, level: float) -> bool | None:
        """Whether p is below the level, if a small part of the whole test's work makes it sure."""
        nulls, draws = self._nulls(), _FIRST_DRAWS
        whole = min(self._iterations(nulls), self._exact_steps / sum(null.steps for null in nulls))
        while 4 * draws < whole:
            test = self._draw(nulls, draws)
            if is_sure(Drawn(draws, int(test.reached[0]), int(test.reached[-1])), level):
                return is_below(test.p_value, level)
            draws *= 4
        return None

    def _nulls(self) -> list[NullDistribution]:
        problem = self.pose()
        by_signs = [perturb_optima(problem)] if needs_multipliers(problem) else []
        return [permute_optima(problem), *by_signs]

    def _iterations(self, nulls: Sequence[NullDistribution]) -> int:
        afforded = int(_PERMUTATION_STEPS / sum(null.steps for null in nulls))
        most = self.procedure.most_iterations
        return self.procedure.iterations or min(max(afforded, FEWEST_ITERATIONS), most)

    def _draw(self, nulls: Sequence[NullDistribution], draws: int) -> MonteCarlo:
        observed = [self.score] * len(nulls)
        return monte_carlo(nulls, observed, draws, self.procedure.seed, Stopping(), self.tick)


@dataclass(kw_only=True)
class QuickSignificance(Significance):
    """A weighted test in a small node, which goes on from the draws that it has."""

    make_table: Callable[[], Table]
    survey: Survey
    drawn: Drawn

    def is_below(self, level: float) -> bool:
        return is_below(self.ceiling, level) or is_below(self._draw_until_sure(level), level)

    def _find_p(self) -> PValue:
        if self.ceiling * (self.procedure.draws + 1) < 1:
            return self._bound
        return PValue(self._draw_until_sure(0.0), "permutation")

    def _draw_until_sure(self, level: float) -> float:
        """The p so far."""
        before, survey, procedure = self.drawn, self.survey, self.procedure
        if before.draws < procedure.draws and not is_sure(before, level):
            steps = STEPS_PER_DRAWN_CASE * (survey["first"] + survey["second"])
            test = self.make_table(), survey, list_keys(procedure.seed, procedure.draws), before
            self.drawn = run_kernel(steps * procedure.draws, draw_until_sure, *test, level)
            self.tick(steps * (self.drawn.draws - before.draws))
        return estimate_p(self.drawn)
