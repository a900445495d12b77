"""Scoring and the latent method, against adaptive quadrature and a dense search."""

import numpy as np
import pytest
from numpy.polynomial.legendre import leggauss
from numpy.testing import assert_allclose
from scipy.special import expit, log_expit, ndtr

from cutscore_server.statistics.irt.distributions import Normal
from cutscore_server.statistics.irt.items import DICHOTOMOUS, ItemBank
from cutscore_server.statistics.irt.likelihood import LikelihoodGrid
from cutscore_server.statistics.irt.quadrature import Roughness
from cutscore_server.statistics.irt.responses import NOT_PRESENTED, Responses
from tests.accuracy import twins
from tests.accuracy.simulate import (
    MIXED,
    analyse,
    as_table,
    level_probabilities,
    make_answers,
    make_items,
)

TESTS = {
    "one item": (1, {}),
    "short": (5, {}),
    "mixed": (25, {"models": MIXED}),
    "steep": (12, {"models": MIXED, "slopes": (2, 6)}),
    "flat": (8, {"slopes": (0.05, 0.2)}),
    "many steps": (6, {"models": ("gpcm", "grm"), "steps": 10}),
    "very long": (2000, {"models": ("3pl", "2pl")}),
}


def sitting(name, seed=0):
    """Ordinary examinees, some beyond the bounds, a guesser, and zero and perfect scores."""
    count, kind = TESTS[name]
    random = np.random.default_rng([seed, count])
    items = make_items(random, count, **kind)
    theta = [-60, 60, 0, 0.2, 4.5] + ([] if count > 100 else list(random.normal(0, 1.5, 7)))
    answers = make_answers(random, items, np.array(theta), absent=0.1)
    answers[0] = 0
    answers[2] = random.integers(2, size=count)
    return items, answers


def examinees(items, answers, **options):
    return analyse(as_table(items, answers), items, method="latent", examinees=True, **options)


@pytest.mark.parametrize("name", TESTS)
@pytest.mark.parametrize(
    ("bounds", "cuts"), [((-4, 4), [0.2]), ((-1, 0.8), [-0.9, 0.1, 0.11]), ((-9, 7), [-2, 0, 1])]
)
def test_level_probabilities_are_within_1e_8(name, bounds, cuts):
    items, answers = sitting(name)
    edges = [bounds[0], *cuts, bounds[1]]
    exact = twins.posterior_integrals(items, answers, edges)
    found = examinees(items, answers, cuts=cuts, bounds=bounds)
    assert_allclose(level_probabilities(found), exact, rtol=0, atol=1e-8)


@pytest.mark.parametrize(
    ("slope", "b"),
    [*((2.5, [0] * count) for count in (1, 50, 86, 87, 400)), (45, [-5.5, 5.5, 5.5])],
)
def test_heights_keep_their_digits_however_small_the_likelihood(slope, b):
    """A zero score's likelihood falls by exp(-15) an item, so 86 items just fit a product."""
    length, b = len(b), np.c_[b].astype(float)
    ones, random = np.ones(length), np.random.default_rng(length)
    bank = ItemBank(np.full(length, DICHOTOMOUS), slope * ones, 0 * ones, ones, b)
    answers = random.random((6, length)) < np.c_[[0, 1, 1, 0.5, 0.9, 0.5]]
    answers[2, 0] = False
    is_given = random.random(answers.shape) < np.c_[[1, 1, 1, 1, 0.5, 0]]
    cells = np.where(is_given, 2 * np.arange(length) + answers, NOT_PRESENTED)
    grid = LikelihoodGrid(bank, (-6, 6), np.array([0.3]), length)
    prior = grid.expectation(Normal(0, 1), grid.level_indicators)

    logits = slope * (grid.nodes - b)
    logs = (answers & is_given) @ log_expit(logits) + (~answers & is_given) @ log_expit(-logits)
    logs += prior.log_weights
    found = grid.heights(Responses.from_wide(cells.T, length, 6), prior, np.empty_like(logs))
    assert_allclose(np.log(found), (logs - np.c_[logs.max(axis=1)]).clip(-300), rtol=0, atol=1e-10)


def integral(function, curvature=0.0, edge_slope=0.0, smooth_radius=1e9):
    """From -1 to 1, with as many nodes as the quadrature gives to such a function."""
    ends = np.array([-1.0, 1.0])
    roughness = Roughness(ends, np.full(2, curvature), (0, edge_slope), smooth_radius)
    nodes, weights = leggauss(roughness.nodes_needed(*ends))
    return function(nodes) @ weights


@pytest.mark.parametrize("size", [0.3, 0.95, 3, 7, 12, 16, 19])
def test_the_quadrature_s_constants_give_the_errors_that_it_states(size):
    centres = np.linspace(-1, 1, 41)
    low, high = size * (-1 - centres), size * (1 - centres)

    peak = integral(lambda x: np.exp(-((size * (x - np.c_[centres])) ** 2) / 2), size**2)
    assert_allclose(peak, (ndtr(high) - ndtr(low)) * np.sqrt(2 * np.pi) / size, rtol=5e-9)

    pole = integral(lambda x: expit(size * (x - np.c_[centres])), smooth_radius=np.pi / size)
    assert_allclose(pole, (np.logaddexp(0, high) - np.logaddexp(0, low)) / size, rtol=2e-11)

    slope = 0.9 * size**2
    edge = integral(lambda x: np.exp(slope * (x - 1)), edge_slope=slope)
    assert_allclose(edge, -np.expm1(-2 * slope) / slope, rtol=6e-10)


@pytest.mark.parametrize("sd", [0.05, 1.3])
def test_a_normal_prior_weights_the_likelihood_and_eap_is_its_mean(sd):
    items, answers = sitting("mixed")
    found = examinees(items, answers, cuts=[0.25, 1], prior=(0.3, sd), estimator="eap")

    def integrals(power):
        def log_prior(theta):
            return -0.5 * ((theta - 0.3) / sd) ** 2

        edges = [-4, 0.25, 1, 4]
        return twins.posterior_integrals(items, answers, edges, log_prior, power)

    mean, square = integrals(1).sum(axis=1), integrals(2).sum(axis=1)
    assert_allclose(level_probabilities(found), integrals(0), rtol=0, atol=1e-8)
    assert_allclose(found.tables["examinees"]["theta"], mean, rtol=0, atol=1e-8)
    assert_allclose(found.tables["examinees"]["se"], np.sqrt(square - mean**2), rtol=1e-6)


def test_a_tabulated_prior_is_a_density_through_its_points():
    items, answers = sitting("mixed")
    prior = {"theta": [1, -1, 0, 2], "weight": [3, 1, 2, 1]}

    def log_prior(theta):
        return np.log(np.interp(theta, range(-2, 4), [0, 1, 2, 3, 1, 0]) + 1e-300)

    exact = twins.posterior_integrals(items, answers, [-2, 0.5, 3], log_prior)
    found = examinees(items, answers, cuts=0.5, prior=prior)
    assert_allclose(level_probabilities(found), exact, rtol=0, atol=1e-8)


@pytest.mark.parametrize("name", TESTS)
@pytest.mark.parametrize(("estimator", "precision"), [("ml", 0), ("map", 1)])
def test_estimates_are_the_global_maximum(name, estimator, precision):
    items, answers = sitting(name)
    found = examinees(items, answers, cuts=0, estimator=estimator).tables["examinees"].to_pylist()
    for row, estimate in zip(answers, found, strict=True):

        def objective(theta, row=row):
            return twins.log_likelihood(items, row, theta) - precision * theta**2 / 2

        best = twins.highest_point(objective, (-4, 4))
        assert objective(estimate["theta"]) >= objective(best) - 1e-11
        given = [item for item, _ in twins.answered(items, row)]
        information, _ = twins.information_and_warm(given, estimate["theta"])
        assert estimate["se"] ** -2 == pytest.approx(information + precision, rel=1e-5, abs=1e-9)


def test_the_higher_of_two_peaks_wins_among_many_guessers():
    random = np.random.default_rng(5)
    items = make_items(random, 12, slopes=(1.2, 2.5))
    answers = np.unique(random.random((9000, 12)) < 0.4, axis=0).astype(int)
    found = examinees(items, answers, cuts=0).tables["examinees"]["theta"].to_numpy()

    def log_p(theta):
        return np.log([twins.probabilities(item, theta) for item in items])

    on_grid = log_p(np.linspace(-4, 4, 8001))
    curves = answers @ on_grid[:, 1] + (1 - answers) @ on_grid[:, 0]
    peaks = (np.diff(np.sign(np.diff(curves))) < 0).sum(axis=1)
    assert (peaks > 1).sum() > 20
    reached = np.where(answers.T, log_p(found)[:, 1], log_p(found)[:, 0]).sum(axis=0)
    assert np.all(reached >= curves.max(axis=1) - 1e-10)


@pytest.mark.parametrize("name", ["short", "mixed", "many steps"])
def test_warm_s_estimate(name):
    items, answers = sitting(name)
    found = examinees(items, answers, cuts=0, estimator="wle").tables["examinees"]["theta"]
    assert_allclose(found, [twins.warm_estimate(items, r, (-4, 4)) for r in answers], atol=5e-4)


@pytest.mark.parametrize("estimator", ["ml", "wle", "map", "eap"])
def test_an_estimate_that_is_exactly_on_the_cut_goes_up(estimator):
    items = [
        {"item": f"q{j}", "model": "rasch", "b": b} for j, b in enumerate([-1.3, -0.2, 0.2, 1.3])
    ]
    answers = np.array([[1, 1, 0, 0], [0, 1, 0, 1], [0, 0, 1, 1], [1, 0, 0, 0]])
    found = examinees(items, answers, cuts=0, estimator=estimator, scaling=1)
    assert found.tables["examinees"]["assigned_level"].to_pylist() == [2, 2, 2, 1]


def test_rudner_from_responses_takes_the_likelihood_at_the_extremes():
    items, answers = sitting("mixed")
    result = analyse(
        as_table(items, answers), items, cuts=[0, 1], method=["rudner", "latent"], examinees=True
    )
    theta, se = (result.tables["examinees"][name].to_numpy()[::2] for name in ("theta", "se"))
    rudner, latent = level_probabilities(result)[::2], level_probabilities(result)[1::2]
    extreme = (np.abs(theta) == 4) | (se > 1)
    assert 2 <= extreme.sum() < len(theta)
    expected = np.where(np.c_[extreme], latent, twins.normal_levels(theta, se, [0, 1]))
    assert_allclose(rudner, expected, atol=1e-14)
    assert f"latent probabilities for {extreme.sum()} examinees" in " ".join(result.notes)
