"""The permutations that a default call does without: where p is bounded, or draws are shared."""

import numpy as np
import pytest
from scipy import stats

from cutscore import optimal_discriminant
from cutscore_server.analyses.oda import budget
from cutscore_server.statistics.oda.inference.bound import bound_p
from cutscore_server.statistics.oda.inference.exact import exact_p
from cutscore_server.statistics.oda.problem import Objective, Problem
from cutscore_server.statistics.oda.rule_space import RuleSpace
from cutscore_server.statistics.oda.search.best_rule import fit
from cutscore_server.statistics.oda.tally import Cases, tally

OBJECTIVES = [Objective(), Objective(priors=False), Objective.of_cost(1, 3.0, 0.3)]


def two_values(low, sizes, stratum, groups=1, weight=None, objective=OBJECTIVES[0]):
    """Of the `sizes[type]` cases of each type, `low[type]` have the lower value."""
    count, classes = np.r_[low, np.subtract(sizes, low)], (max(stratum) + 1) // groups
    weights = None if weight is None else np.tile(np.array(weight, float), 2)
    cases = Cases(np.tile(stratum, 2), groups, classes, weights, count.astype(float))
    space = RuleSpace(classes, degenerate=True)
    return Problem(tally(np.repeat([0.0, 1.0], len(low)), cases), space, objective)


def every_table(sizes, below):
    """[table, type] of those at the lower value, and each table's chance."""
    first = np.indices([size + 1 for size in sizes[:-1]]).reshape(len(sizes) - 1, -1).T
    tables = np.c_[first, below - first.sum(axis=1)]
    tables = tables[(tables[:, -1] >= 0) & (tables[:, -1] <= sizes[-1])]
    return tables, stats.multivariate_hypergeom.pmf(tables, sizes, below)


def assert_bounds(bound, p, share):
    """It is above p, and yet has this share of its zeros."""
    assert p <= bound <= p**share


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize(("first", "second"), [(1000, 1000), (600, 1400)])
def test_the_bound_is_above_the_exact_p_of_one_cut(first, second, objective):
    y, random = np.repeat([0, 1], [first, second]), np.random.default_rng(1)
    for shift in (0, 0.3, 0.6, 1, 1.5):
        values = (random.normal(size=len(y)) + shift * y).round(2)
        problem = Problem(tally(values, Cases(y, 1, 2)), RuleSpace(2), objective)
        score = fit(problem).score
        assert bound_p(problem, score) >= exact_p(problem, score)
    assert bound_p(problem, score) < 1e-4


@pytest.mark.parametrize(
    ("low", "sizes", "stratum", "weight"),
    [
        ([230, 100, 30], [300, 200, 250], [0, 1, 2], None),
        ([300, 60, 60], [400, 200, 300], [0, 1, 1], [1, 1, 2]),
        ([380, 20, 40], [400, 30, 600], [0, 0, 1], [1, 4, 1]),
    ],
)
def test_the_bound_is_above_the_p_of_more_classes_or_weights(low, sizes, stratum, weight):
    problem = two_values(low, sizes, stratum, weight=weight)
    score, (tables, chances) = fit(problem).score, every_table(sizes, sum(low))
    mass = np.eye(max(stratum) + 1)[stratum] * np.array(weight or [1] * len(low))[:, None]
    shares = tables @ mass / (sizes @ mass)
    scores = (1 + np.ptp(shares, axis=1)) / shares.shape[1]
    assert_bounds(bound_p(problem, score), chances[scores >= score - 1e-12].sum(), 0.05)


def test_the_bound_is_above_the_multiplier_p():
    # Cells this large get normal signs, so the gap between the two classes' shares is normal.
    low, sizes, weight = np.array([1300, 100, 900, 100]), np.array([2000, 200] * 2), [1, 3] * 2
    problem = two_values(low, sizes, [0, 0, 1, 1], weight=weight)
    share = (low * weight).reshape(2, 2).sum(axis=1).repeat(2) / 2600
    terms = low * (1 - share) ** 2 + (sizes - low) * share**2
    sd = np.sqrt(terms @ np.square(weight)) / 2600
    p = 2 * stats.norm.sf((share[0] - share[2] - 3 / 2600 / 2) / sd)
    assert_bounds(bound_p(problem, fit(problem).score), p, 0.2)


def test_the_bound_multiplies_the_groups_chances():
    problem = two_values([350, 150] * 2, [500] * 4, [0, 1, 2, 3], groups=2)
    p = 2 * stats.hypergeom.sf(349, 1000, 500, 500) ** 2
    assert_bounds(bound_p(problem, fit(problem).score), p, 0.5)


def screen(classes=3, cases=6000):
    random = np.random.default_rng(2)
    y, noise = np.arange(cases) % classes, random.normal(size=(4, cases))
    return {"y": y, "clear": noise[0] + y, "a": noise[1], "b": noise[2], "c": noise[3].round(2)}


def by_attribute(result):
    return {row["attribute"]: row for row in result.tables["summary"].to_pylist()}


def test_a_clear_effect_in_a_large_sample_gets_the_bound_unless_iterations_are_asked_for():
    result = optimal_discriminant(screen(), class_="y", attribute=["clear", "a"], pairwise=True)
    clear, other = map(by_attribute(result).get, ("clear", "a"))
    assert clear["p_value"] == clear["bound_p"] < 1e-100
    assert (clear["iterations"], clear["significant"]) == (0, True)
    assert clear["family_p"] == pytest.approx(2 * clear["bound_p"], abs=0)
    assert (other["bound_p"], other["family_p"]) == (None, pytest.approx(other["p_value"]))
    assert "p, an upper bound" in result.report
    asked = optimal_discriminant(screen(), class_="y", attribute="clear", iterations=99)
    assert [(r["p_value"], r["bound_p"]) for r in by_attribute(asked).values()] == [(0.01, None)]


def test_the_settings_repeat_a_call_that_spared_only_a_pair_or_the_family():
    random, y = np.random.default_rng(0), np.arange(12_000) % 5
    weighted = {"y": y, "x": random.normal(0.45 * (y == 4)).round(2)}
    weighted["w"] = random.lognormal(0, 0.1, len(y))
    paired = optimal_discriminant(weighted, class_="y", weight="w", pairwise=True, html=True)
    assert "an upper bound showed p" in paired.html
    assert any(paired.tables["pairs"]["bound_p"].to_pylist())
    y = np.arange(30_000) % 2
    binary = {"y": y, "clear": random.normal(y) > 0, "none": random.normal(0 * y) > 0}
    family = optimal_discriminant(binary, class_="y")
    assert by_attribute(family)["none"]["family_method"] == "Sidak"
    for data, result in ((weighted, paired), (binary, family)):
        assert optimal_discriminant(data, **result.settings).tables == result.tables


def test_a_tiny_p_changes_no_other_family_p():
    whole, others = (
        by_attribute(optimal_discriminant(screen(2), class_="y", attribute=names))
        for names in (["clear", *"abc"], [*"abc"])
    )
    assert whole["clear"]["family_p"] == pytest.approx(4 * whole["clear"]["exact_p"], abs=0)
    for name, row in others.items():
        assert whole[name]["family_method"] == "minimum p"
        assert whole[name]["family_p"] == row["family_p"]


def test_shared_draws_change_no_figure(monkeypatch):
    data = screen(cases=90)
    data["d"] = np.where(np.arange(90) == 0, np.nan, data["a"])
    data["e"] = np.where(np.arange(90) == 1, np.nan, data["a"])  # which lacks another class
    options = {"class_": "y", "iterations": 500, "categorical": "y2"}
    data["y2"] = data["y3"] = np.arange(90) // 18
    shared = optimal_discriminant(data, **options)
    monkeypatch.setattr(budget, "MOST_SHARED_ITERATIONS", 0)
    alone = optimal_discriminant(data, **options)
    for table in ("summary", "permutations"):
        assert shared.tables[table].equals(alone.tables[table])
