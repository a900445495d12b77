"""Exact and Monte Carlo p values against every relabelling, counted by brute force."""

import itertools
import math

import numpy as np
import pytest
from scipy import stats

from cutscore_server.statistics.oda.inference import exact, multiplier, permutation_sampling
from cutscore_server.statistics.oda.inference.family_wise import Member, permute_members
from cutscore_server.statistics.oda.inference.multiplicity import (
    permute_family,
    step_down_minimum_p,
)
from cutscore_server.statistics.oda.inference.permutation import (
    Stopping,
    draw_scores,
    monte_carlo,
    permute_optima,
)
from cutscore_server.statistics.oda.leave_one_out import permutation_test
from cutscore_server.statistics.oda.leave_one_out.permutation_test import (
    is_cheap,
    permute_leave_one_out,
)
from cutscore_server.statistics.oda.problem import Problem
from cutscore_server.statistics.oda.random_streams import hypergeometric, stream_keys
from cutscore_server.statistics.oda.rule_space import RuleSpace
from cutscore_server.statistics.oda.search.best_rule import fit
from cutscore_server.statistics.oda.tally import Cases, tally
from cutscore_server.statistics.oda.work import ignore_steps
from tests.oda import twins
from tests.oda.problems import problem_of
from tests.oda.twins import Case, Setup

DRAWS = 4000


def small_problems(first_seed, wanted, most_cases, **fixed):
    seed = first_seed
    while wanted:
        seed += 1
        fixed_now = {"classes": 2 + seed % 2, **fixed}
        cases, setup = twins.random_problem(seed, most_cases, 4, **fixed_now)
        if twins.optima(cases, setup)[0] is not None and len({x.value for x in cases}) > 1:
            wanted -= 1
            yield cases, setup


def clinical_problems(seeds, most_cases, **fixed):
    drawn = (twins.clinical_problem(seed, most_cases, 4, **fixed) for seed in seeds)
    return [(cases, setup) for cases, setup in drawn if len({x.value for x in cases}) > 1]


def assert_same_distribution(drawn, every):
    """Every drawn value is a possible one, and each tail's count is within binomial error."""
    possible = np.array([-1.0 if value is None else float(value) for value in every])
    drawn = np.maximum(drawn, -1)  # which stands for no rule
    assert np.abs(drawn[:, None] - np.unique(possible)).min(axis=1).max() < 1e-12
    for value in np.unique(possible):
        share = np.mean(possible >= value - 1e-12)
        low, high = stats.binom.interval(1 - 1e-7, len(drawn), share)
        assert low <= np.count_nonzero(drawn >= value - 1e-12) <= high


@pytest.fixture(params=["shuffles", "selections", "tables"])
def sampled_as(request, monkeypatch):
    """Samples that are small enough for brute force would seldom be drawn in each way."""
    if request.param == "tables":
        monkeypatch.setattr(permutation_sampling, "STEPS_PER_TABLE_CELL", 1e-3)
    else:
        steps = {"shuffles": 1, "selections": 1000}[request.param]
        monkeypatch.setattr(permutation_sampling, "shuffle_steps", lambda cases: steps * cases)


@pytest.mark.usefixtures("sampled_as")
def test_shuffled_optima_have_the_permutation_distribution():
    in_groups = small_problems(500, 16, 7, classes=2, groups=2, categorical=False)
    by_return = {"per_case": True, "weights": [0.5, 4]}
    returns = (
        *small_problems(600, 12, 6, **by_return),
        *small_problems(700, 8, 6, groups=2, **by_return),
    )
    for cases, setup in (
        *small_problems(0, 24, 6),
        *in_groups,
        *returns,
        *clinical_problems(range(24), 6),
    ):
        problem = problem_of(cases, setup)
        every = [twins.optima(shuffled, setup)[0] for shuffled in twins.relabellings(cases)]
        test = monte_carlo([permute_optima(problem)], [fit(problem).score], DRAWS, 1, Stopping())
        assert_same_distribution(test.scores, every)
        observed = float(twins.optima(cases, setup)[0])
        assert test.reached == np.count_nonzero(test.scores > observed - 1e-9)


@pytest.mark.usefixtures("sampled_as")
def test_shuffled_leave_one_out_has_the_permutation_distribution():
    for cases, setup in small_problems(100, 14, 6, weights=[1]):
        check_leave_one_out_distribution(cases, setup)
    for cases, setup in small_problems(200, 6, 5, weights=[0.5, 2], classes=2):
        check_leave_one_out_distribution(cases, setup)
    for cases, setup in small_problems(800, 4, 5, weights=[0.5, 4], classes=2, per_case=True):
        check_leave_one_out_distribution(cases, setup)
    for cases, setup in clinical_problems(range(30, 42), 6, weights=[1]):
        check_leave_one_out_distribution(cases, setup)


def check_leave_one_out_distribution(cases, setup):
    every = [
        twins.score(shuffled, twins.leave_one_out(shuffled, setup), setup)
        for shuffled in twins.relabellings(cases)
    ]
    shuffles = permute_leave_one_out(problem_of(cases, setup))
    assert_same_distribution(draw_scores(shuffles, DRAWS, 1, ignore_steps), every)


def test_multiplied_optima_have_the_distribution_of_every_choice_of_signs():
    fixed = {"weights": [0.5, 1, 4], "per_case": False}
    single_cuts = small_problems(950, 8, 6, classes=2, groups=1, categorical=False, **fixed)
    for cases, setup in (*small_problems(900, 14, 6, **fixed), *single_cuts):
        signs = itertools.product([-1, 1], repeat=len(cases))
        every = [twins.multiplied_optimum(cases, choice, setup) for choice in signs]
        null = multiplier.perturb_optima(problem_of(cases, setup))
        assert_same_distribution(draw_scores(null, DRAWS, 1, ignore_steps), every)


@pytest.mark.parametrize("cases_alike", [3, 64, 65, 10**6])
def test_multipliers_of_many_cases_have_the_variance_of_a_weighted_share(cases_alike):
    weight, count = np.array([1.0, 3, 2, 2]), np.full(4, float(cases_alike))
    who = Cases(np.array([0, 0, 1, 1]), 1, 2, weight, count)
    problem = Problem(tally(np.array([0.0, 1, 0, 1]), who), RuleSpace(2, direction=(0, 1)))
    errors = draw_scores(multiplier.perturb_errors(problem), 40_000, 1, ignore_steps)
    # Each case's share of its class's weight, times its distance from the class's sensitivity.
    terms = np.array([1 / 4 * 3 / 4, 3 / 4 * 1 / 4, 1 / 2 * 1 / 2, 1 / 2 * 1 / 2]) / cases_alike
    spread = math.sqrt(cases_alike * (terms**2).sum()) / 2
    assert (errors.mean(), errors.std()) == pytest.approx((0, spread), abs=0.02 * spread)


@pytest.mark.usefixtures("sampled_as")
def test_a_draw_is_the_same_in_any_batch():
    keys = stream_keys(1, "p", range(6))
    for small in small_problems(400, 20, 14):
        tests = permute_optima, permute_leave_one_out, multiplier.perturb_optima
        for null in (test(problem_of(*small)) for test in tests):
            alone = [
                null.draw(stream_keys(1, "p", range(n, n + 1)), ignore_steps) for n in range(6)
            ]
            assert null.draw(keys, ignore_steps).tolist() == np.concatenate(alone).tolist()


@pytest.mark.usefixtures("sampled_as")
def test_leave_one_out_scores_the_same_when_each_permutation_is_fitted_first(monkeypatch):
    def draws(problem):
        return permute_leave_one_out(problem).draw(stream_keys(1, "p", range(6)), ignore_steps)

    problems = [problem_of(*small) for small in small_problems(400, 40, 14)]
    direct = list(map(draws, problems))
    monkeypatch.setattr(permutation_test, "STEPS_WORTH_A_FIT", 0)
    for problem, expected in zip(problems, direct, strict=True):
        assert draws(problem) == pytest.approx(expected, abs=1e-13)


def test_the_trial_of_the_leave_one_out_test_counts_the_searches_of_tied_folds():
    tied = problem_of([Case(n // 3, n % 2) for n in range(30)], Setup(2, True, priors=False))
    foreseen = permute_leave_one_out(tied).steps
    assert not is_cheap(tied, 1.01 * foreseen, seed=1)
    assert is_cheap(tied, 1e5 * foreseen, seed=1)


def test_exact_p_counts_every_relabelling():
    plain = {"groups": 1, "weights": [1]}
    clinical = clinical_problems(range(40), 9, categorical=False, **plain)
    for cases, setup in (*small_problems(300, 80, 9, classes=2, **plain), *clinical):
        problem = problem_of(cases, setup)
        expected = twins.permutation_p(cases, lambda x, setup=setup: twins.optima(x, setup)[0])
        assert exact.exact_p(problem, fit(problem).score) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    ("first", "second", "shift"), [(40, 55, 0.3), (300, 200, 1.5), (7, 900, 1)]
)
def test_exact_p_without_ties_is_the_kolmogorov_smirnov_p(first, second, shift):
    actual = np.repeat([0, 1], [first, second])
    values = np.random.default_rng(first).normal(shift * actual)
    problem = Problem(tally(values, Cases(actual, 1, 2)), RuleSpace(2))
    expected = stats.ks_2samp(values[:first], values[first:], method="exact").pvalue
    assert exact.exact_p(problem, fit(problem).score) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("table", [[[8, 2], [1, 5]], [[250_900, 249_100], [150_000, 150_000]]])
def test_a_directional_two_by_two_table_has_fishers_p(table):
    who = Cases(np.array([0, 0, 1, 1]), 1, 2, count=np.ravel(table).astype(float))
    problem = Problem(tally(np.array([0.0, 1, 0, 1]), who), RuleSpace(2, direction=(0, 1)))
    expected = stats.fisher_exact(table, alternative="greater").pvalue
    assert exact.exact_p(problem, fit(problem).score) == pytest.approx(expected, rel=1e-7)
    assert exact.fisher_p(np.array(table, float)) == pytest.approx(expected, rel=1e-7)


def test_a_tiny_exact_p_keeps_its_digits_and_never_reaches_zero():
    for half, expected in ((300, 2 / math.comb(600, 300)), (3000, exact.SMALLEST_P)):
        problem = problem_of([Case(i, i // half) for i in range(2 * half)], Setup(2))
        assert exact.exact_p(problem, fit(problem).score) == pytest.approx(
            expected, rel=1e-9, abs=0
        )


@pytest.mark.parametrize(
    ("urn", "marked", "taken"),
    [(2, 1, 1), (9, 7, 6), (50, 1, 3), (2070, 176, 122), (400, 390, 150), (10**9, 3, 4 * 10**8),
     (10**9, 10**8, 6 * 10**8)],
)  # fmt: skip
def test_hypergeometric_draws_have_the_right_distribution(urn, marked, taken):
    drawn, place = np.empty(40_000), 0
    for i in range(len(drawn)):
        drawn[i], place = hypergeometric(1.0 * urn, 1.0 * marked, 1.0 * taken, np.uint64(7), place)
    law = stats.hypergeom(urn, marked, taken)
    if min(marked, taken) > 10**6:
        law = stats.norm(law.mean() - 0.5, law.std())
    for point in np.unique(np.quantile(drawn, [0, 0.001, 0.1, 0.3, 0.5, 0.7, 0.9, 0.999]).round()):
        low, high = stats.binom.interval(1 - 1e-6, len(drawn), law.cdf(point))
        assert low <= np.count_nonzero(drawn <= point) <= high


@pytest.mark.parametrize("setup", [Setup(2), Setup(2, per_case=True), Setup(3, degenerate=True)])
def test_a_family_has_the_permutation_distribution_and_westfall_and_youngs_p(setup):
    columns = np.array([[1, 2, 3, 4, 5, 6], [1, 1, 2, 2, np.nan, 3], [2, 1, 2, 3, 3, 1]])
    actual, weight = np.arange(6) * setup.classes // 6, np.array([1, 1, 1, 2, 2, 0.5])
    if not setup.per_case:
        weight = np.ones(6)

    def cases_of(column, rows):
        return [x._replace(value=column[x.value]) for x in rows if not np.isnan(column[x.value])]

    def scores(rows):
        return [twins.optima(cases_of(column.tolist(), rows), setup)[0] for column in columns]

    rows = list(map(Case, range(6), actual.tolist(), weight.tolist()))
    problems = [problem_of(cases_of(column.tolist(), rows), setup) for column in columns]
    members = [Member(c, p, p.space) for c, p in zip(columns, problems, strict=True)]
    who = Cases(actual, 1, setup.classes, weight)
    shuffles, observed = permute_members(who, members)
    assert observed == pytest.approx(scores(rows), abs=1e-14)
    every = np.array([scores(shuffled) for shuffled in twins.relabellings(rows)])
    drawn = draw_scores(shuffles, DRAWS, 1, ignore_steps)
    for member in range(3):
        assert_same_distribution(drawn[:, member], every[:, member])
    every = np.array([scores(rows), *every], float).round(12)
    own, *shuffled = (every[None, 1:] >= every[:, None]).mean(axis=1)
    order = np.argsort(own)
    least = np.minimum.accumulate(np.array(shuffled)[:, order[::-1]], axis=1)[:, ::-1]
    # Where another member can have exactly this one's p, simulation error decides which is less.
    low, high = (
        np.maximum.accumulate(np.mean(least <= own[order] + tie, axis=0)) for tie in (-1e-9, 1e-9)
    )
    ranks = permute_family(who, members, 10 * DRAWS, 1, None, ignore_steps)
    found = step_down_minimum_p(ranks, own, own)[order]
    assert (found >= np.maximum(low - 0.02, own[order])).all()
    assert (found <= high + 0.02).all()
