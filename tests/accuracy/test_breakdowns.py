"""Weights, subgroups, scales, sweeps and the examinees table; and what must not change a result."""

import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from threadpoolctl import ThreadpoolController

from cutscore import classification_accuracy
from tests.accuracy import twins
from tests.accuracy.simulate import analyse, as_table, figures, make_answers, make_items
from tests.support import row, rows

METHODS = ["latent", "rudner", "lee", "livingston-lewis", "hanson-brennan"]
RANDOM = np.random.default_rng(0)
ITEMS = make_items(RANDOM, 20)
DATA = as_table(
    ITEMS,
    make_answers(RANDOM, ITEMS, RANDOM.normal(size=40_000)),
    region=RANDOM.choice(["Süd", "North", None], 40_000),
    grade=RANDOM.choice([10, 9], 40_000),
    w=RANDOM.integers(0, 3, 40_000),
)


def test_each_subgroup_is_what_its_rows_give_alone():
    options = {"method": ["mislevy", *METHODS], "cuts": [-0.5, 1], "weight": "w", "confidence": 0.9}
    result = analyse(DATA, ITEMS, group=["region", "grade"], **options)
    groups = [(r["group_by"], r["group"]) for r in rows(result, "summary", method="lee")]
    assert groups == [
        (None, None),
        *[("region", name) for name in ("North", "Süd", "(missing)")],
        *[("grade", name) for name in ("9", "10")],
    ]
    for column, value in [("region", "Süd"), ("grade", 9)]:
        alone = analyse(DATA.filter(np.array(DATA[column]) == value), ITEMS, **options)
        for table, name in [("classification", "count"), ("summary", "n"), ("intervals", "se")]:
            found = [r[name] for r in rows(result, table, group=str(value))]
            assert_allclose(found, figures(alone, table, name), rtol=1e-5, atol=1e-9)


def test_whole_weights_act_like_repeated_rows():
    options = {"method": METHODS[:3], "cuts": [0]}
    repeated = DATA.take(np.repeat(np.arange(len(DATA)), DATA["w"]))
    weighted, plain = (
        analyse(DATA, ITEMS, weight="w", **options),
        analyse(repeated, ITEMS, **options),
    )
    assert_allclose(figures(weighted, column="count"), figures(plain, column="count"))


def test_the_weights_unit_changes_nothing():
    scaled = DATA.append_column("v", [np.array(DATA["w"]) * 250.0])
    options = {"method": ["mislevy", *METHODS], "cuts": [0], "confidence": 0.95}
    first, second = (analyse(scaled, ITEMS, weight=name, **options) for name in "wv")
    assert_allclose(
        figures(first, "intervals", "lower"), figures(second, "intervals", "lower"), 1e-7
    )


def test_batch_size_changes_no_bit_and_row_order_only_rounding(where):
    options = {"method": ["mislevy", *METHODS], "cuts": [-0.5, 1], "group": "region"}
    data = pa.concat_tables([DATA] * 4)
    whole = analyse(data, ITEMS, **options)
    for size in (999, 70_001):
        batches = data.combine_chunks().to_batches(size)
        assert analyse(iter(batches), ITEMS, server=where, **options).tables == whole.tables
    shuffled = data.take(np.random.default_rng(1).permutation(len(data)))
    assert_allclose(figures(analyse(shuffled, ITEMS, **options)), figures(whole), atol=1e-10)


def test_a_sweep_s_memory_is_not_the_square_of_its_candidates():
    data = {"theta": np.linspace(-2, 2, 1000), "se": np.full(1000, 0.3), "g": np.arange(1000) // 2}
    options = {"cuts": 0, "method": "rudner", "group": "g", "sweep": (-2, 2, 0.025)}
    classification_accuracy(data, **options | {"group": None})  # so that nothing compiles below
    tracemalloc.start()
    try:
        result = classification_accuracy(data, **options)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert result.tables["sweep"].num_rows == 501 * 161
    assert peak < 501 * 162**2 * 8 / 2  # half of one such table for each group


def test_each_of_many_schools_gets_the_score_model_and_intervals_that_it_would_alone():
    school = np.minimum(np.arange(9000), np.arange(9000) // 60 + 150)  # the first 150 have one row
    data, options = DATA[:9000], {"method": "livingston-lewis", "cuts": [9, 14], "confidence": 0.9}
    result = analyse(
        data.append_column("school", [school]), None, group="school", responses="q1:q20", **options
    )
    assert row(result, "summary", group="0")["accuracy"] is None
    for code in (200, 299):
        alone = analyse(data.filter(school == code), None, responses="q1:q20", **options)
        for name in ("estimate", "se", "lower", "upper"):
            found = [each[name] for each in rows(result, "intervals", group=str(code))]
            assert_allclose(found, figures(alone, "intervals", name), rtol=1e-6)


def test_a_sweep_gives_what_each_candidate_would_as_the_cut():
    options = {"method": ["mislevy", *METHODS]}
    swept = analyse(DATA[:3000], ITEMS, cuts=0.05, sweep=(-1, 1, 0.1), **options)
    assert len(rows(swept, "sweep", method="lee")) == 21
    for cut in (-1, 0.3):
        alone = analyse(DATA[:3000], ITEMS, cuts=cut, **options)
        for found, wanted in zip(rows(swept, "sweep", cut=cut), rows(alone, "cuts"), strict=True):
            assert found == pytest.approx({name: wanted[name] for name in found}, abs=1e-7)


@pytest.mark.parametrize("data", [DATA[:3000], None])
def test_conditional_accuracy_averages_to_the_overall(data):
    options = {"method": METHODS} if data else {"method": METHODS[1:3], "population": (0, 1)}
    result = analyse(data, ITEMS, cuts=[-0.5, 1], conditional=True, **options)
    for summary in rows(result, "summary"):
        bands = rows(result, "conditional", method=summary["method"])
        for name in ("accuracy", "consistency"):
            assert sum(b["share"] * b[name] for b in bands) == pytest.approx(
                summary[name], abs=1e-6
            )
        lowest = min(bands, key=lambda band: band["accuracy"])
        cuts = [cut["acts_at"] for cut in rows(result, "cuts", method=summary["method"])]
        assert {lowest["lower"], lowest["upper"]} & set(cuts)


def test_rudner_s_interval_is_that_of_a_mean():
    random = np.random.default_rng(2)
    theta, se = random.normal(size=500), random.uniform(0.2, 0.5, 500)
    result = classification_accuracy({"theta": theta, "se": se}, cuts=0, confidence=0.95)
    right = twins.normal_levels(theta, se, [0]).max(axis=1)
    found = row(result, "intervals", index="accuracy", cut=None)
    assert found["se"] == pytest.approx(right.std(ddof=1) / np.sqrt(500), rel=1e-6)
    assert found["upper"] - found["lower"] == pytest.approx(2 * 1.96 * found["se"], rel=1e-2)


def test_every_row_comes_back_in_order_with_its_id_or_its_reason(where):
    size = 140_000
    theta = np.linspace(-2, 2, size)
    se, weight = np.full(size, 0.3), np.ones(size)
    theta[5], se[[5, 132_000]], weight[7] = np.nan, np.nan, np.nan
    ids = [f"{n:07d}" for n in range(size, 0, -1)]
    result = classification_accuracy(
        {"id": ids, "theta": theta, "se": se, "w": weight},
        cuts=0,
        labels=["Fail", "Pass"],
        weight="w",
        examinees=True,
        server=where,
    )
    table = result.tables["examinees"]
    assert table["id"].to_pylist() == ids
    assert table["row"].to_pylist() == list(range(1, size + 1))
    out = table.filter(table["p_Pass"].is_null()).select(["row", "assigned_level", "left_out"])
    assert [tuple(r.values()) for r in out.to_pylist()] == [
        (6, None, "no score"),
        (8, None, "no weight"),
        (132_001, None, "no standard error"),
    ]
    assert (row(result, "summary")["n"], row(result, "summary")["excluded"]) == (size - 3, 3)
    assert "Left out: 1 row with no standard error." in result.notes


@pytest.mark.parametrize(
    ("rounding", "step", "acts_at"),
    [("nearest", None, 410.5), ("down", None, 411), ("none", None, 411), ("nearest", 10, 415)],
)
def test_a_reported_cut_acts_where_the_rounding_puts_it(rounding, step, acts_at):
    data = {"theta": [0.175, 0.1749, 0.25, -1], "se": [0.3] * 4}
    scale = {"slope": 60, "intercept": 400, "rounding": rounding, "rounding_step": step}
    reported = classification_accuracy(data, cuts=411, **scale)
    on_theta = classification_accuracy(data, cuts=(acts_at - 400) / 60)
    assert_allclose(figures(reported), figures(on_theta), atol=1e-12)
    assert row(reported, "cuts")["cut"] == 411


@pytest.mark.parametrize("scale", [{}, {"slope": 60, "intercept": 400}])
def test_scale_scores_go_with_errors_on_their_own_scale(scale):
    data = {"ss": [410, 411, 470], "csem": [18, 18, 24]}
    options = {"scale_score": "ss", "se": "csem", "cuts": 411, "rounding": "nearest"}
    result = classification_accuracy(data, **options, **scale)
    p = twins.normal_levels(data["ss"], data["csem"], [410.5])
    assert_allclose(figures(result, column="count"), [*p[0], *(p[1] + p[2])])


def test_scale_bounds_set_the_bounds_unless_those_are_given():
    scale = {"slope": 50, "intercept": 425, "cuts": 410.5, "scale_bounds": (275, 575)}
    assert analyse(DATA[:50], ITEMS, **scale).settings["bounds"] == [-3, 3]
    assert analyse(DATA[:50], ITEMS, bounds=(-2, 5), **scale).settings["bounds"] == [-2, 5]


def test_own_scores_assign_the_levels_of_the_latent_method():
    data = DATA[:100].append_column("mine", [np.linspace(0.1, 2, 100)])
    ours, theirs = (analyse(data, ITEMS, method="latent", cuts=0, theta=t) for t in (None, "mine"))
    assert_allclose(figures(theirs), [0, 0, *figures(ours).reshape(2, 2).sum(axis=0)])


def test_levels_may_be_labels_or_an_ordered_factor():
    data = pd.DataFrame({"theta": [-1.0, 0.1, 1.0], "se": 0.4, "n": [1, 1, 2]})
    data["name"] = ["low", "low", "high"]
    data["factor"] = pd.Categorical(data["name"], ["low", "high"], ordered=True)
    wanted = figures(classification_accuracy(data, cuts=0, level="n"))
    for options in ({"level": "name", "labels": ["low", "high"]}, {"level": "factor"}):
        assert_allclose(figures(classification_accuracy(data, cuts=0, **options)), wanted)


def test_a_single_precision_score_on_the_cut_goes_up():
    data = {"theta": np.float32([0.7]), "se": np.float32([0.3])}
    assert row(classification_accuracy(data, cuts=0.7), "cuts")["pass_rate"] == 1


def test_the_echoed_settings_reproduce_the_result():
    first = analyse(DATA[:500], ITEMS, cuts=[0, 1], score_cuts=[12, 16], group="grade")
    again = classification_accuracy(DATA[:500], items=first.tables["items"], **first.settings)
    assert again.tables == first.tables


def test_mislevy_predicts_what_occurs_in_a_weak_subgroup():
    random = np.random.default_rng(3)
    theta = random.normal(np.repeat([0.3, -1.2], 20_000), 0.8)
    data = as_table(ITEMS, make_answers(random, ITEMS, theta), g=np.repeat(["a", "b"], 20_000))
    result = analyse(data, ITEMS, cuts=0, method="mislevy", group="g", examinees=True)
    passed = result.tables["examinees"]["assigned_level"].to_numpy()[20_000:] == 2
    able, found = theta[20_000:] >= 0, row(result, "cuts", group="b")
    assert found["false_positive"] == pytest.approx(np.mean(passed & ~able), abs=0.003)
    assert found["false_negative"] == pytest.approx(np.mean(~passed & able), abs=0.003)


def test_a_sweep_stays_on_the_scale_of_the_cuts_and_inside_its_ends():
    options = {"method": "lee", "cuts": 0, "sweep": (-4, 4, 2)}
    apart = analyse(DATA[:200], ITEMS, score_cuts=12, **options)
    beside = analyse(DATA[:200], ITEMS, **options | {"method": ["latent", "lee"]})
    assert [r["cut"] for r in rows(apart, "sweep")] == [-2, 0, 2]
    assert_allclose(figures(apart, "sweep", "accuracy"), figures(beside, "sweep", "accuracy")[3:])


def test_a_scale_score_that_contradicts_theta_is_noted():
    data = {"theta": [-0.5, 0.5], "se": [0.3, 0.3], "ss": [420, 430]}
    options = {"theta": "theta", "scale_score": "ss", "slope": 60, "intercept": 400, "cuts": 410.5}
    assert "For 1 examinee, theta and" in " ".join(classification_accuracy(data, **options).notes)


def test_mislevy_takes_one_blas_thread_and_leaves_the_user_s_setting():
    def threads(*_):
        seen.append({library["num_threads"] for library in numpy_blas.info()})

    def watch(stage, *_):
        if stage == "Estimating the population":
            threads()

    numpy_blas, seen = ThreadpoolController().select(user_api="blas"), []
    with numpy_blas.limit(limits=3):
        analyse(DATA[:50], ITEMS, cuts=0, method="mislevy", bounds=(-1, 1), progress=watch)
        threads()
    assert 1 in seen[0]
    assert seen[-1] == {3}


def test_rounding_error_does_not_widen_the_interval_of_a_group_far_from_the_cut():
    random = np.random.default_rng(1)
    theta = random.uniform(1.85, 2.05, 600)  # over six standard errors away
    data = pa.table({"theta": theta, "se": np.full(600, 0.3), "g": np.arange(600) // 6})
    options = {"method": "rudner", "group": "g", "confidence": 0.9, "accept": "other-scale"}
    found = rows(classification_accuracy(data, cuts=[0], **options), "intervals", index="accuracy")
    assert min(each["lower"] for each in found) > 0.9999
