"""One attribute's model: its rule, its tests and its validity."""

import math
from dataclasses import dataclass, field, replace

from cutscore_api.errors import LimitError, quoted
from cutscore_server.analyses.oda import budget
from cutscore_server.analyses.oda.design import Design, pose_fixed_rule
from cutscore_server.analyses.oda.options import Options, TestOptions
from cutscore_server.analyses.oda.reading.levels import NO_LEVELS
from cutscore_server.analyses.oda.reading.samples import Sample
from cutscore_server.statistics.oda.inference.bootstrap import Corrected, Resamples, bootstrap
from cutscore_server.statistics.oda.inference.bound import TINY_P, bound_p
from cutscore_server.statistics.oda.inference.ess_interval import chance_ess, ess_interval
from cutscore_server.statistics.oda.inference.exact import exact_p, exact_steps
from cutscore_server.statistics.oda.inference.multiplicity import sidak_level
from cutscore_server.statistics.oda.inference.permutation import MonteCarlo, Stopping, monte_carlo
from cutscore_server.statistics.oda.leave_one_out import permutation_test as loo_test
from cutscore_server.statistics.oda.leave_one_out.classify import LeaveOneOut, leave_one_out
from cutscore_server.statistics.oda.performance import Confusion
from cutscore_server.statistics.oda.problem import Objective, Problem
from cutscore_server.statistics.oda.rule import Rule
from cutscore_server.statistics.oda.search.best_rule import Fit, fit
from cutscore_server.statistics.oda.summaries import is_stable
from cutscore_server.statistics.oda.tally import Tally
from cutscore_server.statistics.oda.work import Tick, TooLargeError
from cutscore_server.statistics.support.arrays import Floats


@dataclass
class Model:
    """What was found for one attribute. A part is None if that analysis was not run."""

    design: Design
    rule: Rule
    fit: Fit | None
    confusions: dict[str, Confusion] = field(default_factory=dict)  # train, loo and holdout
    test: MonteCarlo | None = None
    exact_p: float | None = None
    bound_p: float | None = None
    loo: LeaveOneOut | None = None
    stable: bool | None = None
    loo_test: MonteCarlo | None = None
    loo_test_too_large: bool = False
    resamples: Resamples | None = None
    corrected: Corrected | None = None
    chance_ess: Floats | None = None  # of a given rule, by permutation
    ess_interval: tuple[float, float] | None = None
    holdout_size: int | None = None  # in cases, whether they could be scored or not
    holdout_tally: Tally | None = None
    weighted_holdout_p: float | None = None

    @property
    def p_value(self) -> float | None:
        return self.exact_p or self.bound_p or (self.test.p_value if self.test else None)


def stopping_rule(test: TestOptions) -> Stopping:
    below, above = (percent and percent / 100 for percent in (test.stop, test.stop_up))
    target = sidak_level(test.target, test.sidak or 1)
    return Stopping(target, below, above, test.seconds, test.adjust)


def fit_model(
    design: Design, workload: budget.Workload, options: Options, max_work: int, tick: Tick
) -> Model:
    problem, test = design.problem, options.test
    best = fit(problem, tick) if problem else None
    rule = design.given or (best.rule if best else None)
    if rule is None:
        message = (
            "has no rule in which each segment holds a case of its class, as `objective` return "
            "requires. Drop any `direction`, or let the rule leave classes out with `degenerate`."
        )
        raise design.attribute.column.error("NO_RULE", message)
    model = Model(design, rule, best)
    if design.tally is not None:
        model.confusions["train"] = Confusion.of_rule(rule, design.tally)
    if problem is None or best is None:
        return model
    if test.exact or (test.exact is None and not test.off):
        allowed = max_work if test.exact else workload.exact_steps
        if exact_steps(problem, best.score, allowed) < math.inf:
            model.exact_p = exact_p(problem, best.score, tick)
        elif test.exact:
            name = design.attribute.name
            message = (
                f"Column {quoted(name)}: the exact p is out of reach: it needs two classes, "
                "less work than the limit and, with a bound, no more than two categories. Drop "
                "`exact` to get the Monte Carlo p."
            )
            raise LimitError("SEARCH_TOO_LARGE", message, name, option="exact")
    if model.exact_p is None and workload.bound_suffices:
        model.bound_p = bound if (bound := bound_p(problem, best.score)) < TINY_P else None
    if not (model.bound_p or (model.exact_p and workload.exact_suffices)):
        model.test = _run_test(workload, best.score, test.seed, stopping_rule(test), tick)
    if options.validation.loo:
        _add_leave_one_out(model, problem, best, workload, options, tick)
    if options.validation.bootstrap:
        _add_bootstrap(model, problem, best, options, tick)
    return model


def add_correction(model: Model, resamples: int, tick: Tick) -> None:
    """Corrects for optimism where `bootstrap` is not given.

    The seed is not the call's, which R draws afresh: a plain call gives the same figures each time.
    """
    if resamples and (problem := model.design.problem):
        drawn = bootstrap(problem, model.rule, resamples, TestOptions.seed, tick, keep_cuts=False)
        model.corrected = drawn.corrected


def _add_bootstrap(model: Model, problem: Problem, best: Fit, options: Options, tick: Tick) -> None:
    """A given rule is not refitted, and gets the distribution of chance beside its own."""
    draws, seed = options.validation.bootstrap, options.test.seed
    model.resamples = bootstrap(problem, best.rule, draws, seed, tick, refit=options.searches)
    model.corrected = model.resamples.corrected
    confidence = options.validation.confidence
    model.ess_interval = ess_interval(problem, best.rule, confidence, draws, seed, tick)
    if not options.searches:
        model.chance_ess = chance_ess(problem, draws, seed, tick)


def _run_test(
    workload: budget.Workload, score: float, seed: int, stopping: Stopping, tick: Tick
) -> MonteCarlo | None:
    if not workload.iterations:
        return None
    observed, stopping = [score] * len(workload.nulls), replace(stopping, large_p=workload.large_p)
    return monte_carlo(workload.nulls, observed, workload.iterations, seed, stopping, tick)


def _add_leave_one_out(
    model: Model,
    problem: Problem,
    best: Fit,
    workload: budget.Workload,
    options: Options,
    tick: Tick,
) -> None:
    """By default only an unstable rule has its leave-one-out result tested, and only if cheaply."""
    tally, test, iterations = problem.tally, options.test, options.validation.loo_iterations
    model.loo = leave_one_out(problem, best, tick)
    confusion = Confusion.of_cells(tally.cells, model.loo.predicted, tally.groups, tally.classes)
    model.confusions["loo"] = confusion
    model.stable = is_stable(model.confusions["train"], confusion)
    if iterations is None and not model.stable and not test.off:
        iterations = budget.DEFAULT_LOO_ITERATIONS
        steps_each = budget.LOO_TEST_STEPS / iterations
        model.loo_test_too_large = not loo_test.is_cheap(problem, steps_each, test.seed)
    if iterations and not model.loo_test_too_large:
        # No case can be left out of the multiplier bootstrap, so that tests the trained rule.
        nulls = loo_test.permute_leave_one_out(problem), *budget.multiplier_tests(problem)
        observed = [float(problem.score(confusion.correct_mass)), best.score][: len(nulls)]
        limit = budget.plan_loo_stopping(nulls[0].steps, workload, options)
        model.loo_test = monte_carlo(nulls, observed, iterations, test.seed, limit, tick)


def read_holdout(design: Design, holdout: Sample) -> tuple[Sample, Floats]:
    """The hold-out sample and its values of the attribute, in the training sample's terms."""
    attribute = design.attribute.read_alike(holdout.table.variables[design.attribute.name])
    return holdout.recode(design.sample.classes), attribute.values


def add_holdout(model: Model, holdout: Sample, options: Options, max_work: int, tick: Tick) -> None:
    """Scores the hold-out sample, and tests its weighted ESS: Fisher's test ignores weights."""
    sample, values = read_holdout(model.design, holdout)
    model.holdout_size, test = sample.size, options.test
    if (tally := sample.tally(values)) is None:
        return
    model.holdout_tally = tally
    model.confusions["holdout"] = Confusion.of_rule(model.rule, tally)
    has_two_classes = tally.classes == 2 and tally.count[-1].sum(axis=0).all()
    if test.off or not (has_two_classes and options.tests_weights):
        return
    everyone = replace(sample, group=None, groups=NO_LEVELS)
    problem, _ = pose_fixed_rule(model.rule, values, everyone, Objective())
    if problem is None or (only := fit(problem)) is None:  # every case has the same prediction
        model.weighted_holdout_p = 1.0
        return
    workload = budget.plan_test(problem, test, max_work)
    if workload.steps > max_work:
        raise TooLargeError(
            "the hold-out test is over the limit on work. Ask for fewer `iterations`"
        )
    if done := _run_test(workload, only.score, test.seed, Stopping(seconds=test.seconds), tick):
        model.weighted_holdout_p = done.p_value
