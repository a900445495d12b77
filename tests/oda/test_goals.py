"""A least sensitivity, a least specificity and a cost, and the bootstrap, as a user meets them."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from cutscore import CutscoreError
from cutscore import optimal_discriminant as oda
from tests.oda import twins
from tests.oda.test_error_rates import WEIGHTED, assert_holds_its_level, observational_study
from tests.oda.test_options import column, options_for
from tests.support import row, rows

GOALS = [{"min_sensitivity": 90}, {"min_specificity": 80}, {"cost": 3, "prevalence": 0.3}]
MARKER = {"x": [1, 2, 3, 4, 5, 6, 7, 8, 9, 10], "y": list("nnynnynyyy")}


def goal_of(setup, positive):
    if setup.cost:
        return dict(zip(("positive", "cost", "prevalence"), setup.cost, strict=True))
    bounded, least = setup.bound
    name = "min_sensitivity" if bounded == positive else "min_specificity"
    return {"positive": positive, name: round(100 * least)}


def test_each_goal_reaches_the_search_and_leave_one_out():
    compared = 0
    for seed in range(300, 330):
        cases, setup = twins.clinical_problem(seed)
        if len({case.value for case in cases}) == 1:
            continue
        options = options_for(setup, any(case.weight != 1 for case in cases))
        options |= goal_of(setup, seed % 2) | {"degenerate": setup.degenerate and not setup.bound}
        result = oda(
            pd.DataFrame(cases), class_="actual", attribute="value", loo=True, predictions=True,
            iterations=0, **options,
        )  # fmt: skip
        found, rule = result.tables["predictions"].to_pydict(), twins.fit(cases, setup)
        assert found["predicted"] == [str(rule.predict(case.value)) for case in cases]
        left_out = twins.leave_one_out(cases, setup)
        assert found["loo_predicted"] == [None if c is None else str(c) for c in left_out]
        best = 100 * float(twins.optima(cases, setup)[0])
        assert row(result, "summary", group=None)["optimum"] == pytest.approx(best)
        compared += 1
    assert compared > 20


def test_the_report_says_what_was_optimised_and_tested():
    result = oda(MARKER, class_="y", min_sensitivity=80)
    assert column(result, "rules", "upper") == [5.5, None]
    assert "Objective: specificity, with a sensitivity of at least 80%" in result.report
    assert "and the specificity of 80.0% is not significant" in " ".join(result.report.split())
    assert rows(result, "permutations")[0]["statistic"] == "specificity"
    assert oda(MARKER, **result.settings).tables == result.tables
    costed = oda(MARKER, class_="y", cost=5, prevalence=0.2).report
    assert "a false negative as 5 false positives, at a prevalence of 0.2" in " ".join(
        costed.split()
    )


def test_a_rule_that_meets_the_bound_less_well_is_no_rival():
    data = {"x": [1, 2, 3, 4, 5, 6], "y": list("nnyyyy")}
    result = oda(data, class_="y", min_sensitivity=50)
    assert (column(result, "rules", "upper")[0], row(result, "summary")["tied_rules"]) == (2.5, 1)


def test_attributes_rank_by_what_was_optimised():
    y = np.repeat([0, 1], 10)
    spotty, steady = np.r_[1:11, 0, 12:21], np.r_[1:11, 7.5, 8.5, 13:21]
    data = {"y": y, "spotty": spotty, "steady": steady}
    assert column(oda(data, class_="y", iterations=0), "summary", "attribute")[0] == "spotty"
    bounded = oda(data, class_="y", min_sensitivity=100, iterations=0)
    assert column(bounded, "summary", "attribute")[0] == "steady"


def test_a_bound_that_no_cut_meets_gives_the_rule_of_one_class():
    data = {"x": [0, 0, 0, 1, 0, 1, 1, 1], "y": [0, 0, 0, 0, 1, 1, 1, 1]}
    result = oda(data, class_="y", min_sensitivity=90, loo=True, bootstrap=50, html=True)
    assert column(result, "rules", "predicted") == ["1"]
    assert [row(result, "summary")[name] for name in ("optimum", "p_value")] == [0, 1]
    assert any("does better than to call every case" in note for note in result.notes)


def test_a_rule_of_no_use_is_pointed_out():
    data = {"x": range(10), "y": list("ynnnynyyyy")}
    assert any("would cost less" in note for note in oda(data, class_="y", cost=20).notes)
    data = {"x": range(11), "y": list("ynnnnyyyyyn")}
    notes = oda(data, class_="y", min_sensitivity=100).notes
    assert any("runs the other way" in note for note in notes)


def test_a_group_that_no_rule_can_serve_is_pointed_out():
    data = {"x": [1, 2, 3, 4, 5, 5], "y": list("nnyyny"), "g": [0, 0, 0, 0, 1, 1]}
    notes = oda(data, class_="y", group="g", min_sensitivity=100).notes
    assert any("has no specificity in one" in note for note in notes)


def test_a_goal_needs_two_classes():
    with pytest.raises(CutscoreError, match="needs two classes") as caught:
        oda({"x": range(9), "y": list("abc") * 3}, class_="y", cost=2)
    assert caught.value.option == "cost"


@pytest.mark.parametrize("goal", GOALS, ids=str)
@pytest.mark.parametrize("options", [{}, {"group": "g"}], ids=str)
def test_p_holds_its_level_under_each_goal(goal, options):
    draw = np.random.default_rng(1)
    data = {f"x{i}": draw.normal(size=120).round(2) for i in range(200)}
    options = options | {"attribute": list(data), "iterations": 199, "family_wise": False}
    data |= {"y": np.arange(120) % 3 == 0, "g": np.arange(120) // 60}
    result = oda(data, class_="y", bootstrap=0, **goal, **options)
    assert_holds_its_level(column(result, "summary", "p_value", group=None))


def test_a_one_sided_p_under_a_bound_holds_its_level_with_propensity_weights():
    draw, found = np.random.default_rng(2), []
    options = WEIGHTED | {"min_specificity": 95, "direction": [0, 1], "bootstrap": 0}
    options |= {"iterations": 99, "family_wise": False}
    for seed in range(40):
        data = observational_study(draw, "continuous", size=300)
        found += rows(oda(data, seed=seed, **options), "summary")
    shuffled, both = (sum(r[p] <= 0.05 for r in found) for p in ("permutation_p", "p_value"))
    print(f"rejected {both} of 200, or by shuffles alone {shuffled}")
    assert both <= stats.binom.ppf(0.99, 200, 0.05) < shuffled


@pytest.mark.parametrize(
    ("sizes", "shift", "options"),
    [
        ((50, 10), 1, {}),
        ((30, 30), 0, {}),
        ((270, 30), 1.5, {}),
        ((500, 500), 0.5, {}),
        ((72, 41), 1, {"min_sensitivity": 90}),
        ((72, 41), 1, {"cost": 3}),
        ((100, 60), 1, {"weight": "w"}),
    ],
    ids=str,
)
def test_the_corrected_intervals_cover_the_fitted_cuts_figures(sizes, shift, options):
    draw, y = np.random.default_rng(3), np.repeat([0, 1], sizes)
    data = {f"x{i}": draw.normal(shift * y) for i in range(100)}
    options = options | {"attribute": list(data), "iterations": 1, "family_wise": False}
    options["layout"] = "full"  # which corrects every attribute
    result = oda(data | {"y": y, "w": draw.lognormal(0, 0.7, len(y))}, class_="y", **options)
    lowest = {rule["attribute"]: rule for rule in rows(result, "rules", segment=1)}
    covered = []
    for measure, actual in (("specificity", 0), ("sensitivity", 1)):
        for found in rows(result, "diagnostic", measure=measure):
            rule = lowest[found["attribute"]]
            below = 100 * special.ndtr(rule["upper"] - shift * actual)
            true = below if rule["predicted"] == str(actual) else 100 - below
            covered.append(found["corrected_lower"] <= true <= found["corrected_upper"])
    print(f"covered {np.mean(covered):.1%}")
    assert np.sum(covered) >= stats.binom.ppf(0.005, 200, 0.95)


def test_many_categories_with_no_effect_are_corrected_to_chance():
    draw = np.random.default_rng(4)
    data = {f"x{i}": draw.integers(30, size=100) for i in range(30)}
    options = {"class_": "y", "categorical": list(data), "iterations": 1, "layout": "full"}
    result = oda(data | {"y": np.arange(100) < 40}, **options)
    found = [
        r for r in rows(result, "diagnostic") if r["measure"] in ("sensitivity", "specificity")
    ]
    assert np.mean([r["estimate"] for r in found]) > 70
    assert np.mean([r["corrected"] for r in found]) == pytest.approx(50, abs=4)


def test_a_plain_call_corrects_alike_whatever_the_seed():
    def corrected(**options):
        return column(oda(MARKER, class_="y", **options), "diagnostic", "corrected")

    assert corrected(seed=5) == corrected(seed=6) != corrected(seed=6, bootstrap=1000)
    assert set(corrected(bootstrap=0)) == {None}


def test_a_given_rule_is_resampled_beside_chance():
    table = {"x": [0, 1, 0, 1], "y": [0, 0, 1, 1], "n": [160, 40, 30, 70]}
    result = oda(table, class_="y", count="n", cuts=0.5, direction=[0, 1], bootstrap=4000)
    ess, resampled, chance = rows(result, "bootstrap")
    spread = 196 * np.sqrt(0.8 * 0.2 / 200 + 0.7 * 0.3 / 100)
    for found in (ess, resampled):
        assert [found["lower"], found["upper"]] == pytest.approx(
            [50 - spread, 50 + spread], abs=1.5
        )
    hits = np.array(stats.hypergeom(300, 100, 110).interval(0.95))
    by_chance = hits - (110 - hits) / 2
    assert [chance["lower"], chance["upper"]] == pytest.approx(by_chance, abs=1.6)
    assert (chance["statistic"], row(result, "summary")["oob_ess"]) == ("chance_ess", None)
    assert "limits lie above those of chance" in " ".join(result.report.split())


def test_a_large_samples_exact_p_has_no_permutations_beside_it_unless_they_are_asked_for():
    y = np.arange(3000) % 2
    data = {"x": np.random.default_rng(5).normal(0.1 * y), "y": y}
    plain, asked = oda(data, class_="y"), oda(data, class_="y", iterations=200)
    assert [row(result, "summary")["iterations"] for result in (plain, asked)] == [0, 200]
    expected = stats.ks_2samp(data["x"][::2], data["x"][1::2], method="exact").pvalue
    assert row(plain, "summary")["p_value"] == pytest.approx(expected, rel=1e-9)
    assert oda(data, **plain.settings).tables == plain.tables


def test_a_long_default_test_stops_early_only_at_a_large_p():
    draw, y = np.random.default_rng(7), np.arange(2100) % 3
    data = {"y": y, "none": draw.normal(size=2100), "some": draw.normal(0.3 * y)}
    result = oda(data, class_="y", family_wise=False)
    assert column(result, "summary", "iterations") == [10_000, 1000]
    assert row(result, "summary", attribute="none")["p_value"] >= 0.1
    assert "iterations" not in result.settings


def test_a_large_screens_leave_one_out_tests_stop_early_only_at_a_large_p():
    draw, y = np.random.default_rng(8), np.arange(600) % 2
    data = {"y": y} | {f"x{a}": draw.normal(0.01 * a * y) for a in range(40)}
    plain, full = (
        oda(data, class_="y", loo=True, family_wise=False, **asked).tables["summary"].to_pylist()
        for asked in ({}, {"loo_iterations": 1000})
    )
    assert {one["loo_iterations"] for one in full} == {1000}
    tested = [pair for pair in zip(plain, full, strict=True) if pair[0]["loo_iterations"]]
    stopped = [(one, whole) for one, whole in tested if one["loo_iterations"] < 1000]
    assert 0 < len(stopped) < len(tested)
    assert all(min(one["loo_p"], whole["loo_p"]) > 0.1 for one, whole in stopped)
    assert all(pair in stopped or pair[0]["loo_p"] == pair[1]["loo_p"] for pair in tested)
    alone = oda(data, class_="y", loo=True, attribute=stopped[0][0]["attribute"])
    assert row(alone, "summary")["loo_p"] == stopped[0][1]["loo_p"]
