"""How many permutations each test gets, and how much work the call is.

Work is counted in steps, each roughly a nanosecond of one core.
"""

import threading
from dataclasses import dataclass, replace

from cutscore_api.errors import LimitError
from cutscore_server.analyses.call import Call
from cutscore_server.analyses.oda.options import Options, TestOptions
from cutscore_server.analyses.oda.reading.samples import Sample
from cutscore_server.statistics.oda.inference.bootstrap import resample_steps
from cutscore_server.statistics.oda.inference.family_wise import (
    MAX_FAMILY_CELLS,
    MAX_FAMILY_SCORES,
    family_steps,
)
from cutscore_server.statistics.oda.inference.multiplier import needs_multipliers, perturb_optima
from cutscore_server.statistics.oda.inference.permutation import (
    SCORES_KEPT,
    NullDistribution,
    SharedDraws,
    Stopping,
    permute_optima,
)
from cutscore_server.statistics.oda.leave_one_out.classify import leave_one_out_steps
from cutscore_server.statistics.oda.leave_one_out.permutation_test import permute_leave_one_out
from cutscore_server.statistics.oda.problem import Problem
from cutscore_server.statistics.oda.search.best_rule import search_steps
from cutscore_server.statistics.oda.work import Tick
from cutscore_server.statistics.support.parallel import CORES

DEFAULT_ITERATIONS = 10_000
DEFAULT_LOO_ITERATIONS = 1000
FEWEST_ITERATIONS = 100
FEWEST_FAMILY_ITERATIONS = 1000
MOST_SHARED_ITERATIONS = 100_000
DEFAULT_CORRECTIONS = 1000
FEWEST_CORRECTIONS = 20

# The steps that each test may take when no option asks for it.
TEST_STEPS = 1e10
FAMILY_STEPS = 2e9
LARGE_FAMILY_STEPS = 1e10
LOO_TEST_STEPS = 2e9
EXACT_STEPS = 1e8
# Past both of these, an exact p has no permutations beside it.
BESIDE_EXACT_STEPS = 1e7
BESIDE_EXACT_CASES = 2000
# Past these steps too, a default test stops early at a p of `LARGE_P`, or of twice the target.
# And it is not run where a bound shows p to be tiny.
STEPS_WORTH_STOPPING = 2e8
LARGE_P = 0.1
# The confidence that p is that large, at which a screen's default leave-one-out tests stop.
SURELY_LARGE = 0.999
# The steps that a default correction for optimism aims at, and past which it is left out.
CORRECTION_STEPS = 5e6
MOST_CORRECTION_STEPS = 1e9

# Past this many attributes, Sidak's adjustment of a Monte Carlo p can't come out small.
LARGE_FAMILY = 100

MAX_CONFUSION_CELLS = 2_000_000


@dataclass(frozen=True)
class Workload:
    """The steps that an attribute or a family takes, and the permutations in its test.

    If `exact_suffices`, nothing asks for those, and they are too much work to go beside an exact p.
    If `bound_suffices`, they are too much to spend on a p that is known to be tiny. With a
    `large_p`, they are too much to go on with once p is that large. `corrections` are the resamples
    that correct for optimism where `bootstrap` is not given. `attributes` counts those that the
    call screens together.
    """

    steps: float = 0.0
    iterations: int = 0
    nulls: tuple[NullDistribution, ...] = ()
    exact_suffices: bool = False
    bound_suffices: bool = False
    large_p: float | None = None
    corrections: int = 0
    attributes: int = 1

    @property
    def exact_steps(self) -> float:
        """What a default exact p may take: a little, or as much as the test that it replaces."""
        replaced = self.iterations * sum(null.steps for null in self.nulls)
        return max(EXACT_STEPS, replaced if self.exact_suffices else 0)


def check_result_size(sample: Sample, attributes: int) -> None:
    cells = len(sample.classes) ** 2 * (1 + len(sample.groups)) * attributes
    if cells > MAX_CONFUSION_CELLS:
        message = (
            f"The confusion tables would have {cells:,} cells, over the limit of "
            f"{MAX_CONFUSION_CELLS:,}. Analyse fewer attributes at once, or merge groups."
        )
        raise LimitError("RESULT_TOO_LARGE", message, option="attribute")


def _afford(most: int, steps_each: float, steps: float) -> int:
    """The `most` iterations if they fit in `steps`. Otherwise the whole hundreds that do."""
    iterations = int(steps / steps_each)
    return most if iterations >= most else iterations - iterations % FEWEST_ITERATIONS


def _cap_by_time(steps: float, test: TestOptions) -> float:
    return min(steps, test.seconds * CORES * 1e9) if test.seconds else steps


def plan_model(
    problem: Problem, options: Options, spare_steps: float, attributes: int = 1
) -> Workload:
    """`spare_steps` is this attribute's share of the limit on work."""
    test, validation = options.test, options.validation
    steps = search_steps(problem)
    if validation.loo:
        steps += leave_one_out_steps(problem)
    if validation.loo_iterations:
        each = permute_leave_one_out(problem).steps
        each += sum(null.steps for null in multiplier_tests(problem))
        steps += _cap_by_time(validation.loo_iterations * each, test)
    corrections = _plan_corrections(problem, options, spare_steps)
    if resamples := validation.bootstrap or corrections:
        steps += resamples * resample_steps(problem)
    tests = plan_test(problem, test, spare_steps)
    return replace(tests, steps=steps + tests.steps, corrections=corrections, attributes=attributes)


def share_draws(workload: Workload, problem: Problem, shared: SharedDraws) -> Workload:
    if workload.attributes == 1 or not 0 < workload.iterations <= MOST_SHARED_ITERATIONS:
        return workload
    permutations, *others = workload.nulls
    return replace(workload, nulls=(shared.remember(permutations, problem), *others))


def _plan_corrections(problem: Problem, options: Options, spare_steps: float) -> int:
    """A large sample needs few resamples: its optimism is small, and so is the error in that."""
    is_wanted = options.searches and problem.tally.classes == 2 and not options.test.off
    if not is_wanted or "bootstrap" in options.named or options.output.layout == "megaoda":
        return 0
    each = resample_steps(problem)
    if FEWEST_CORRECTIONS * each > min(MOST_CORRECTION_STEPS, spare_steps / 8):
        return 0
    affordable = int(min(CORRECTION_STEPS, spare_steps / 8) / each)
    return min(DEFAULT_CORRECTIONS, max(FEWEST_CORRECTIONS, affordable - affordable % 10))


def multiplier_tests(problem: Problem) -> list[NullDistribution]:
    """What must reject beside a permutation test: with weights, the multiplier bootstrap."""
    return [perturb_optima(problem)] if needs_multipliers(problem) else []


def plan_test(problem: Problem, test: TestOptions, spare_steps: float) -> Workload:
    if test.off:
        return Workload()
    nulls = permute_optima(problem), *multiplier_tests(problem)
    each = sum(null.steps for null in nulls)
    allowed = min(max(len(nulls) * TEST_STEPS, FEWEST_ITERATIONS * each), spare_steps / 2)
    iterations = test.iterations or _afford(DEFAULT_ITERATIONS, each, allowed)
    workload = Workload(_cap_by_time(iterations * each, test), iterations, nulls)
    if not _may_spare(test, problem.tally.cases):
        return workload
    in_full = DEFAULT_ITERATIONS * each
    if in_full > STEPS_WORTH_STOPPING:
        workload = replace(workload, bound_suffices=True, large_p=_large_p(test))
    return replace(workload, exact_suffices=in_full > BESIDE_EXACT_STEPS)


def _may_spare(test: TestOptions, cases: int) -> bool:
    """Whether the sample is large, and no option asks for its permutations."""
    is_asked = any((test.iterations, test.stop, test.stop_up, test.adjust, test.seconds))
    return cases > BESIDE_EXACT_CASES and not is_asked


def plan_loo_stopping(steps_each: float, workload: Workload, options: Options) -> Stopping:
    """Most of a large screen's leave-one-out p values are large, and a few permutations show it."""
    test, steps = options.test, steps_each * DEFAULT_LOO_ITERATIONS * workload.attributes
    if options.validation.loo_iterations or steps <= LOO_TEST_STEPS:
        return Stopping(seconds=test.seconds)
    return Stopping(_large_p(test), above=SURELY_LARGE, seconds=test.seconds)


def _large_p(test: TestOptions) -> float:
    return min(1.0, max(LARGE_P, 2 * test.target))


def plan_family(
    problems: list[Problem], cases: int, test: TestOptions, spare_steps: float
) -> Workload | None:
    """The family-wise test of one class variable's attributes, if they have one.

    With no permutations it is Sidak's: where they would be much work, or would not be valid.
    """
    if test.family_wise is False or test.off or len(problems) < (1 if test.family_wise else 2):
        return None
    if any(map(needs_multipliers, problems)):
        return Workload()
    steps = family_steps(problems, cases)
    most = min(SCORES_KEPT, MAX_FAMILY_SCORES // len(problems))
    iterations = wanted = min(test.iterations or DEFAULT_ITERATIONS, most)
    fits = cases * len(problems) <= MAX_FAMILY_CELLS
    if test.family_wise and not fits:
        message = (
            f"`family_wise` takes up to {MAX_FAMILY_CELLS:,} cases x attributes. "
            "Leave it out for the step-down Sidak p."
        )
        raise LimitError("FAMILY_TOO_LARGE", message, option="family_wise")
    if not test.family_wise:
        allowed = LARGE_FAMILY_STEPS if len(problems) > LARGE_FAMILY else FAMILY_STEPS
        iterations = _afford(wanted, steps, min(allowed, spare_steps / 4))
        if not fits or iterations < min(wanted, FEWEST_FAMILY_ITERATIONS):
            return Workload()
    spares = _may_spare(test, cases) and not test.family_wise
    workload = Workload(_cap_by_time(iterations * steps, test), iterations)
    return replace(workload, bound_suffices=spares and workload.steps > STEPS_WORTH_STOPPING)


def start_work(steps: float, call: Call) -> Tick:
    """Refuses too much work. Otherwise gives the tick that reports steps done as progress."""
    hint = (
        "Ask for fewer `iterations` or resamples, give a `direction`, round the attributes, or "
        "analyse fewer at once."
    )
    call.limits.check("max_work", steps, hint)
    done, lock = 0.0, threading.Lock()

    def tick(more: float) -> None:
        nonlocal done
        with lock:
            done += more
        call.progress("Searching and testing (%)", min(99, int(100 * done / max(steps, 1))), 100)

    return tick
