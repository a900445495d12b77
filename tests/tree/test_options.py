"""Each option's effect, the reasons for no tree, privacy, and refusals."""

import gc

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from scipy import stats

from cutscore import InputError, LimitError, classification_tree, optimal_discriminant
from cutscore_api.options import ANALYSES
from cutscore_server.analyses.tree.run import _Work
from tests.support import row, rows
from tests.tree.samples import PLAIN, patients

DATA = patients(600)
# One cut parts the classes, but without the case of 9 it falls below that case.
UNSTABLE = {"y": [0] * 8 + [1] * 8, "x": [1, 1, 1, 2, 2, 2, 2, 9] + [10] * 8}


def grow(data=DATA, **options):
    return classification_tree(data, **PLAIN | options)


def splits(result):
    return {node["node"]: node["attribute"] for node in rows(result, "nodes", leaf=False)}


def test_a_messy_file_gives_the_true_tree(tmp_path):
    data = DATA.assign(id=range(1, 601), seen="2024-03-01", score=DATA.score.replace(-9, np.nan))
    data.to_csv(tmp_path / "cases.csv", index=False)
    result = classification_tree(tmp_path / "cases.csv", class_="ill", min_leaf=30, folds=0)
    assert [stage["conditions"] for stage in rows(result, "staging")] == [
        "region = south and grade = mild or moderate",
        "region = east or north and score <= 3.5",
        "region = south and grade = severe",
        "region = east or north and score > 3.5",
    ]
    notes = " ".join(result.notes)
    assert "as IDs: 'id'" in notes
    assert "'seen' is left out" in notes


def test_the_staging_table_follows_the_positive_class():
    result = grow(positive="no", confidence=0.9, predictions=True)
    stages = rows(result, "staging")
    assert [stage["percent"] for stage in stages] == sorted(stage["percent"] for stage in stages)
    for stage in stages:
        actual = [case["actual"] for case in rows(result, "predictions", node=stage["node"])]
        events, n = actual.count("no"), len(actual)
        limits = stats.binomtest(events, n).proportion_ci(0.9)
        found = [stage[name] for name in ("events", "n", "odds", "lower", "upper")]
        assert found == pytest.approx(
            [events, n, events / (n - events), *(100 * x for x in limits)]
        )


def test_a_condition_gives_way_to_a_tighter_one():
    x = np.repeat([1, 2, 3, 4], [40, 10, 15, 40])
    result = grow({"ill": x % 2, "x": x})
    conditions = {stage["conditions"] for stage in rows(result, "staging")}
    assert conditions == {"x <= 1.5", "x <= 2.5 and x > 1.5", "x <= 3.5 and x > 2.5", "x > 3.5"}


def test_nodes_can_be_forced_and_skipped():
    assert splits(grow(skip_node=[2, 3])).keys() == {1}
    forced = grow(force_node=["1=noise", "2=REGION", "1000=score"])
    assert (splits(forced)[1], splits(forced)[2]) == ("noise", "region")
    assert "'score' is not at node 1000" in " ".join(forced.notes)


def test_min_classified_keeps_a_sparse_attribute_from_winning():
    data = DATA.assign(rare=np.where(DATA.index < 40, DATA.ill == "yes", np.nan))
    assert row(grow(data), "summary")["n"] == 40
    assert row(grow(data, min_classified=500), "summary")["n"] >= 500


def test_pruning_has_a_level_of_its_own():
    strict = grow(prune_alpha=1e-12)
    assert max(node["p_value"] for node in rows(strict, "nodes", leaf=False)) < 1e-12
    assert len(splits(strict)) < len(splits(grow()))


def test_fisher_s_test_ignores_weights():
    data = {"ill": [0] * 20 + [1] * 20, "c": list("a" * 15 + "b" * 20 + "a" * 5), "w": [1, 3] * 20}
    root = row(grow(data, weight="w", fisher=True), "nodes", node=1)
    expected = stats.fisher_exact([[15, 5], [5, 15]]).pvalue
    assert (root["p_method"], root["p_value"]) == ("fisher", pytest.approx(expected))


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({}, "on 'x' (ESS 100.00), is not stable"),
        ({"loo_alpha": 1e-4}, "is not significant in leave-one-out"),
        ({"stable": False, "min_leaf": 9}, "has fewer than 9 cases on one side"),
        ({"stable": False, "alpha": 1e-4}, "with p below 0.0001"),
        ({"stable": False, "prune_alpha": 1e-4}, "loses its root"),
        ({"stable": False, "min_classified": 17}, "classifies fewer than 17"),
        ({"force_node": "1=x", "min_leaf": 9}, "9 cases on"),
    ],
)
def test_no_tree_is_a_result_that_says_why(options, why):
    result = classification_tree(UNSTABLE, class_="y", folds=0, **options)
    assert list(result.tables) == ["summary"]
    assert why in row(result, "summary")["problem"]
    assert "No attribute" in result.report or why.split()[0] in result.report


def test_an_unstable_rule_is_named_and_can_be_admitted():
    data = UNSTABLE | {"weaker": [0] * 7 + [1] * 9}
    result = classification_tree(data, class_="y", html=True)
    assert "'x' (ESS 100.00) is stronger" in " ".join(result.notes)
    assert result.report.index("turn `stable` off") < result.report.index("The method was")
    assert result.html.count("is stronger than") == 1
    assert result.html.index("is stronger than") < result.html.index("The method was")
    assert splits(classification_tree(UNSTABLE, class_="y", loo_alpha=0.05)) == {1: "x"}


def test_an_unstable_rule_is_named_though_the_chosen_member_has_larger_leaves():
    draw, y = np.random.default_rng(155), np.repeat([1, 0], [20, 100])
    data = {"y": y, "x": draw.normal(size=120) + 4 * y}
    data |= {
        "a": 1 * (draw.random(120) < 0.3 + 0.6 * y),
        "b": 1 * (draw.random(120) < 0.1 + 0.4 * y),
    }
    found = row(classification_tree(data, class_="y", folds=0), "summary")
    alone = classification_tree(data, class_="y", attribute="x", stable=False, folds=0)
    assert row(alone, "family")["smallest_leaf"] < found["min_leaf"]
    assert found["unstable_attribute"] == "x"
    assert found["unstable_ess"] == row(alone, "summary")["ess"]


def test_the_report_suggests_a_clearly_stronger_member():
    draw = np.random.default_rng(0)
    data = {name: draw.integers(2, size=1000) for name in "ab"}
    data["y"] = 1 * (draw.random(1000) < 0.02 + data["a"] * (0.17 + 0.65 * data["b"]))
    result = classification_tree(data, class_="y", folds=0)
    larger, chosen = rows(result, "family")[0], row(result, "family", chosen=True)
    assert larger["ess"] > chosen["ess"] + 5
    said = f"ESS of {larger['ess']:.1f}. To try it, set `min_leaf` to {larger['min_leaf']},"
    assert said in " ".join(result.report.split())
    assert "To try it" not in classification_tree(UNSTABLE, class_="y", stable=False).report


def test_min_n_allows_no_small_leaf_and_shows_no_small_sample():
    assert min(n["n"] for n in rows(grow(min_n=100), "nodes")) >= 100
    given = classification_tree(DATA, tree=grow().tables["nodes"], min_n=100)
    assert "staging" not in given.tables
    assert {(n["n"], n["ess"], n["correct"]) for n in rows(given, "nodes")} == {(None, None, None)}
    for small in (grow(DATA[:40], min_n=50), grow(holdout=DATA[:40], min_n=50)):
        assert {*row(small, "summary").values()} == {"ill", None, True}
        assert not any(len(table) for name, table in small.tables.items() if name != "summary")


def test_min_n_tells_nothing_of_a_sparse_attribute():
    data = DATA.assign(rare=np.where(DATA.index < 20, DATA.ill == "yes", np.nan))
    problem = row(grow(data, attribute="rare", min_n=30), "summary")["problem"]
    assert problem == "No attribute passes at the root with 30 cases on each side."


def test_by_grows_each_part_s_own_tree():
    data = DATA.assign(site=np.where(DATA.index < 5, "small", "large"))
    result, alone = grow(data, by="site", html=True, docx=True), grow(data, where="site=large")
    assert rows(result, "nodes") == [{"site": "large"} | node for node in rows(alone, "nodes")]
    assert row(result, "summary", site="small")["leaves"] == 0


def test_settings_reproduce_the_result():
    result = classification_tree(patients(100), class_="ill", missing="-9", folds=3)
    assert classification_tree(patients(100), **result.settings).tables == result.tables


def test_an_option_that_plays_no_part_gets_a_note():
    given = classification_tree(DATA, tree=grow().tables["nodes"], alpha=0.1, attribute="noise")
    assert given.notes[-1] == "These options play no part here: `attribute`, `alpha`."
    assert grow(objective="return").notes[-1] == "These options play no part here: `objective`."


@pytest.mark.parametrize(
    "name", [n for n, o in ANALYSES["tree"].options.items() if o.kind in ("bool", "int", "float")]
)
def test_every_number_and_switch_is_taken(name):
    value = {"bool": True, "int": 100, "float": 0.5}[ANALYSES["tree"].options[name].kind]
    value = 3 if name in ("max_depth", "folds") else value
    assert name in classification_tree(UNSTABLE, class_="y", **{name: value}).settings


@pytest.mark.parametrize(
    ("options", "option", "complaint"),
    [
        ({"class_": None}, "class", "Name the column"),
        ({"class_": "region"}, "class", "3 classes, and a tree takes two"),
        ({"where": "ill=yes"}, "class", "only one class"),
        ({"positive": "maybe"}, "positive", "the classes are"),
        ({"folds": 1}, "folds", "2 or more"),
        ({"alpha": 5}, "alpha", "such as 0.05"),
        ({"max_depth": 41}, "max_depth", "from 1 to 40"),
        ({"force_node": "score"}, "force_node", "as in 1=AGE"),
        ({"force_node": "1=scor"}, "force_node", "not one of the attributes"),
        ({"force_node": "2=score", "skip_node": 2}, "skip_node", "in both"),
        ({"skip_node": 1}, "skip_node", "from 2"),
    ],
)
def test_a_slip_is_refused(options, option, complaint):
    with pytest.raises(InputError, match=complaint) as caught:
        grow(**options)
    assert caught.value.option == option


def test_too_many_categories_are_left_out_or_refused():
    data = patients(3000).assign(town=[f"t{n % 1001}" for n in range(3000)])
    assert "'town' is left out" in " ".join(grow(data, max_depth=1).notes)
    with pytest.raises(InputError, match="1,001 categories"):
        grow(data, attribute=["town", "score"])


def test_a_branch_lists_no_label_of_a_missing_code(tmp_path):
    data = pd.DataFrame({"y": [0] * 20 + [1] * 22, "x": [1, 2] * 10 + [3, 4] * 10 + [-9, 98]})
    labels = {-9: "Refused", 1: "Never", 2: "Seldom", 3: "Often", 4: "Always", 98: "Unsure"}
    missing, path = {"x": [-9, {"lo": 90, "hi": 99}]}, tmp_path / "survey.sav"
    pyreadstat.write_sav(data, path, variable_value_labels={"x": labels}, missing_ranges=missing)
    leaves = rows(classification_tree(path, class_="y", folds=0), "nodes", leaf=True)
    conditions = [leaf["condition"] for leaf in leaves]
    assert conditions == ["x <= 2.5 (Never, Seldom)", "x > 2.5 (Often, Always)"]


@pytest.mark.parametrize("analyse", [classification_tree, optimal_discriminant])
@pytest.mark.parametrize(
    ("levels", "positive", "is_questioned"),
    [
        (["Yes", "No"], None, True),
        (["Checked", "Unchecked"], None, True),
        (["Yes", "No"], "No", False),
        (["No", "Yes"], None, False),
        (["Local", "Nodal"], None, False),
    ],
)
def test_an_unlikely_positive_class_is_questioned(analyse, levels, positive, is_questioned):
    data = pd.DataFrame({"y": pd.Categorical(levels * 10, levels), "x": [0, 1] * 10})
    result = analyse(data, class_="y", positive=positive)
    assert row(result, "summary")["positive"] == levels[1]
    assert any("seldom the one sought" in note for note in result.notes) == is_questioned


def test_growing_puts_off_full_collections_and_leaves_the_collector_as_it_was():
    before, meanwhile = gc.get_threshold(), []

    def watch(stage, done, total):
        if stage.startswith("Growing"):
            meanwhile.append(gc.get_threshold()[2])
            raise KeyboardInterrupt

    grow()
    assert gc.get_threshold() == before
    with pytest.raises(KeyboardInterrupt):
        grow(progress=watch)
    assert meanwhile[0] > before[2] or not before[2]  # a collector by increments has no third
    assert gc.get_threshold() == before


def test_too_much_work_is_refused(monkeypatch):
    draw = np.random.default_rng(0)
    y = draw.integers(2, size=2000)
    data = {"ill": y} | {f"x{a}": 1 * (draw.random(2000) < 0.3 + 0.4 * y) for a in range(25)}
    with pytest.raises(LimitError, match="over 10,000 trees"):
        grow(data, enumerate="full", max_depth=2)
    monkeypatch.setenv("CUTSCORE_MAX_WORK", "1e6")
    with pytest.raises(LimitError, match="fewer `folds`"):
        grow(data)


@pytest.mark.parametrize(
    ("n", "attributes", "options"),
    [
        (200, 60, {}),
        (60_000, 12, {"enumerate": "none", "min_leaf": 1}),
        (10_000, 12, {"enumerate": "none", "min_leaf": 5, "weight": "w", "iterations": 2000}),
    ],
)
def test_work_just_past_the_limit_is_refused_early_and_less_work_is_done(
    monkeypatch, n, attributes, options
):
    draw = np.random.default_rng(0)
    y = draw.integers(2, size=n)
    effect = 0.8 if n < 1000 else 0.3
    data = {"ill": y} | {f"x{a}": draw.normal(effect * y).round() for a in range(attributes)}
    data |= {"w": draw.uniform(1, 2, n)} if "weight" in options else {}
    steps, tick = [], _Work.tick
    monkeypatch.setattr(_Work, "tick", lambda work, own: (steps.append(own), tick(work, own)))
    options = options | {"class_": "ill", "folds": 0}
    classification_tree(data, **options)
    whole = sum(steps)
    monkeypatch.setenv("CUTSCORE_MAX_WORK", str(int(0.7 * whole)))
    with pytest.raises(LimitError, match="fewer `folds`"):
        classification_tree(data, **options)
    assert sum(steps) - whole < whole / 5
    monkeypatch.setenv("CUTSCORE_MAX_WORK", str(int(1.8 * whole)))
    assert row(classification_tree(data, **options), "summary")["leaves"] > 1
