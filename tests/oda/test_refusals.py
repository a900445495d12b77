"""Bad input, both sides of each limit, and cancellation."""

import time
from contextlib import suppress
from datetime import date

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cutscore import CancelledError, InputError, LimitError
from cutscore import optimal_discriminant as oda
from cutscore_api.limits import Limits
from cutscore_api.options import ANALYSES
from cutscore_server.analyses.call import Call
from cutscore_server.analyses.oda import budget, design
from cutscore_server.calls import answer
from cutscore_server.data.sources import Source
from cutscore_server.statistics.oda import tally
from cutscore_server.statistics.oda.search import best_rule as search
from cutscore_server.warm_up import warm_up
from tests.support import row

GOOD = {"x": [1, 2, 3, 4], "y": ["a", "a", "b", "b"]}


@pytest.mark.parametrize(
    ("changes", "options", "reason", "place"),
    [
        ({"x": [1, 2, np.inf, 4]}, {}, "INFINITE_VALUE", ("x", 3, "inf")),
        ({"x": ["1", "2", "3", "4o"]}, {}, "NOT_A_NUMBER", ("x", 4, "4o")),
        ({"x": [None, "2,5", "3,1", "1,0"]}, {}, "HIDDEN_MEANING", ("x", 4, "1,0")),
        ({"x": ["5%", "6%", "7.5%", "9%"]}, {}, "HIDDEN_MEANING", ("x", 1, "5%")),
        (
            {"x": [date(2020, 1, d) for d in (1, 2, 3, 4)]},
            {},
            "NOT_A_NUMBER",
            ("x", 1, "2020-01-01"),
        ),
        ({}, {"cuts": 2, "direction": [0, 1]}, "BAD_RULE", ("x", None, None)),
        ({"x": [7, 7, 7, 7]}, {}, "CONSTANT_ATTRIBUTE", ("x", None, None)),
        ({"x": [1, 2, None, None]}, {}, "ONE_CLASS", ("x", None, None)),
        ({"y": ["a"] * 4}, {}, "ONE_CLASS", ("y", None, None)),
        (
            {"x": [1, 2, 3, 4], "y": list("aabb"), "w": [1, 2, 3, 4]},
            {"weight": "w", "objective": "return", "direction": ["b", "a"]},
            "NO_RULE",
            ("x", None, None),
        ),
        ({"w": [1, -2, 1, 1]}, {"weight": "w"}, "BAD_WEIGHT", ("w", 2, "-2")),
        ({"w": [1, 1.5, 1, 1]}, {"count": "w"}, "BAD_COUNT", ("w", 2, "1.5")),
        ({"g": [1, 2, 1, 1]}, {"group": "g"}, "EMPTY_CLASS", ("x", None, None)),
        ({}, {"direction": ["a", "c"]}, "BAD_DIRECTION", ("y", None, None)),
        ({}, {"direction": ["a", "b", "a"]}, "BAD_DIRECTION", ("y", None, None)),
        ({}, {"missing": "z=1"}, "MISSING_COLUMN", ("z", None, None)),
        ({}, {"holdout": {"x": [1, 2], "y": ["a", "c"]}}, "UNKNOWN_CLASS", ("y", 2, "c")),
        ({}, {"holdout": {"y": ["a"]}}, "MISSING_COLUMN", ("x", None, None)),
    ],
)
def test_bad_data_is_named(changes, options, reason, place, where):
    with pytest.raises(InputError) as raised:
        oda(GOOD | changes, class_="y", attribute="x", server=where, **options)
    error = raised.value
    assert (error.reason, (error.column, error.row, error.value)) == (reason, place)


RULE = {"upper": [2, None], "predicted": ["a", "b"]}


@pytest.mark.parametrize(
    ("options", "at_fault"),
    [
        ({"class_": None}, "class"),
        ({"iterations": -1}, "iterations"),
        ({"iterations": 10**9 + 1}, "iterations"),
        ({"target": 1}, "target"),
        ({"stop": 0.99}, "stop"),
        ({"seconds": float("nan")}, "seconds"),
        ({"sidak": 0}, "sidak"),
        ({"prevalence": 2}, "prevalence"),
        ({"positive": "neither"}, "positive"),
        ({"primary": "sens"}, "primary_value"),
        ({"primary": "balanced", "primary_value": "a"}, "primary_value"),
        ({"secondary": "sens", "secondary_value": "c"}, "secondary_value"),
        ({"secondary": "genmean"}, "secondary"),
        ({"cuts": [1, 2], "direction": ["a", "b"]}, "direction"),
        ({"cuts": 1, "direction": ["a", " "]}, "direction"),
        ({"cuts": [2, 1], "direction": ["a", "b", "a"]}, "cuts"),
        ({"cuts": np.inf, "direction": ["a", "b"]}, "cuts"),
        ({"cuts": 1, "direction": ["a", "b"], "categorical": "x"}, "cuts"),
        ({"cuts": 1, "direction": ["a", "b"], "loo": True}, "loo"),
        ({"rule": RULE, "direction": ["a", "b"]}, "direction"),
        ({"rule": RULE, "cuts": 1}, "cuts"),
        ({"min_sensitivity": 0.9}, "min_sensitivity"),
        ({"min_specificity": 101}, "min_specificity"),
        ({"cost": 0}, "cost"),
        ({"min_sensitivity": 90, "cost": 2}, "cost"),
        ({"min_sensitivity": 90, "min_specificity": 90}, "min_specificity"),
        ({"cost": 2, "objective": "return"}, "objective"),
        ({"rule": RULE}, "attribute"),
        ({"loo": False, "loo_iterations": 5}, "loo_iterations"),
        ({"exact": True, "weight": "x"}, "exact"),
        ({"family_wise": True, "iterations": 0}, "family_wise"),
        ({"crosstab": "rows"}, "class"),
        ({"attribute": "y"}, "attribute"),
        ({"weight": "y"}, "weight"),
    ],
    ids=str,
)
def test_options_that_make_no_sense(options, at_fault):
    with pytest.raises(InputError) as raised:
        oda(GOOD, **{"class_": "y"} | options)
    assert (raised.value.reason, raised.value.option) == ("BAD_OPTION", at_fault)


@pytest.mark.parametrize(
    ("changes", "options", "at_fault"),
    [
        ({}, {"direction": ["a", "c"]}, "direction"),
        ({}, {"cuts": 2, "direction": [0, 1]}, "direction"),
        ({}, {"rule": RULE | {"predicted": [0, 1]}}, "rule"),
        ({}, {"rule": RULE | {"upper": ["two", None]}}, "rule"),
        ({"y": ["a"] * 4}, {}, "class"),
        ({"x": [7] * 4}, {}, "attribute"),
        ({"X": [1] * 4}, {"id": "x "}, "id"),
        ({"g": [1, 2, 1, 1]}, {"group": "g"}, "group"),
        ({"n": [10**9] * 4}, {"count": "n"}, "count"),
        ({"w": [1, 1, 1, 1e13]}, {"weight": "w", "loo": True}, "weight"),
        ({"w": [1] * 4}, {"weight": "w", "holdout": GOOD | {"w": [-1] * 4}}, "weight"),
        ({}, {"holdout": GOOD | {"y": [None] * 4}}, "holdout"),
        (
            {"x": np.arange(90) // 3, "y": np.arange(90) % 2},
            {"categorical": "x", "exact": True},
            "exact",
        ),
        ({}, {"class_": None, "attribute": None, "crosstab": "rows"}, "crosstab"),
    ],
)
def test_other_refusals_name_the_option_to_look_at(changes, options, at_fault):
    with pytest.raises((InputError, LimitError)) as raised:
        oda(GOOD | changes, **{"class_": "y", "attribute": "x"} | options)
    assert raised.value.option == at_fault


def diagonal(classes):
    return {"x": np.arange(classes), "y": np.arange(classes)}


def test_the_limits_on_classes():
    assert row(oda(diagonal(16), class_="y", iterations=0), "summary")["ess"] == 100
    with pytest.raises(LimitError, match="Give a direction"):
        oda(diagonal(17), class_="y")
    assert row(oda(diagonal(100), class_="y", direction=range(100), iterations=0), "summary")["n"]
    with pytest.raises(LimitError, match="101 classes"):
        oda(diagonal(101), class_="y", direction=range(101))


def spread(values):
    return {"x": np.arange(values), "y": np.arange(values) % 3, "g": np.arange(values) % 2}


@pytest.mark.parametrize(
    ("module", "limit", "at_30_values", "options"),
    [
        (search, "MAX_SEARCH_CELLS", 30 * 8, {}),
        (search, "MAX_SINGLE_CUT_VALUES", 30, {"class_": "g"}),
        (search, "MAX_SEARCH_EDGES", 30 * 12, {}),
        (search, "MAX_CATEGORICAL_EDGES", 30 * 24, {"categorical": "x"}),
        (design, "MAX_CATEGORIES", 30, {"categorical": "x"}),
        (search, "MAX_BRANCHED_RULES", 6 * 29 * 28 // 2, {"group": "g"}),
        (tally, "MAX_TABLE_CELLS", 30 * 3, {}),
    ],
)
def test_the_limits_on_distinct_values(module, limit, at_30_values, options, monkeypatch):
    monkeypatch.setattr(module, limit, at_30_values)
    options = {"class_": "y", "attribute": "x", "iterations": 0, **options}
    assert row(oda(spread(30), **options), "summary", group=None)["n"] == 30
    with pytest.raises(LimitError, match="limit"):
        oda(spread(31), **options)


def test_the_limits_on_what_many_attributes_hold(monkeypatch):
    data = spread(3000) | {"z": np.arange(3000)}
    options = {"class_": "y", "iterations": 0}
    with monkeypatch.context() as patch:
        patch.setattr(budget, "MAX_CONFUSION_CELLS", 9)
        assert oda(data, attribute="x", **options).tables
        with pytest.raises(LimitError, match="18 cells"):
            oda(data, attribute=["x", "z"], **options)
    monkeypatch.setenv("CUTSCORE_MAX_HELD_BYTES", "150000")
    assert oda(data, attribute="x", **options).tables
    with pytest.raises(LimitError, match="fewer attributes"):
        oda(data, attribute=["x", "z"], **options)


def test_too_much_work_is_refused_before_any_and_defaults_shrink_to_fit(monkeypatch):
    stages = []
    with pytest.raises(LimitError, match="fewer `iterations`"):
        oda(
            spread(9000),
            class_="y",
            attribute="x",
            iterations=10**9,
            progress=lambda *p: stages.append(p[0]),
        )
    assert not any(stage.startswith("Searching") for stage in stages)
    monkeypatch.setenv("CUTSCORE_MAX_WORK", str(10**7))
    result = oda(spread(300), class_="y", attribute="x")
    assert 100 <= row(result, "summary")["iterations"] < 10_000
    assert any("the work is large" in note for note in result.notes)


@pytest.mark.parametrize(
    "options", [{"iterations": 10**8}, {"bootstrap": 10**6}, {"loo_iterations": 10**6}], ids=str
)
def test_long_work_stops_when_its_progress_is_refused(options):
    calls = []

    def progress(stage, done, total):
        calls.append(stage)
        if len(calls) > 20:
            raise CancelledError("CANCELLED", "Stopped.")

    with pytest.raises(CancelledError):
        oda(spread(300), class_="y", attribute="x", progress=progress, **options)
    assert len(calls) < 60


@pytest.mark.parametrize(
    ("cases", "classes", "options"),
    [(3_000_000, 2, {"predictions": True}), (300, 15, {"loo_iterations": 1})],
)
def test_large_work_can_be_cancelled_within_a_second(cases, classes, options):
    def check():
        times.append(time.process_time())
        if times[-1] - times[0] > 4:
            raise CancelledError("CANCELLED", "Stopped.")

    actual = np.arange(cases) % classes
    data = pa.record_batch({"x": np.random.default_rng(1).normal(3 * actual), "y": actual})
    spec = ANALYSES["oda"].spec({"class": "y", "loo": True, "iterations": 0} | options)
    call = Call(Limits(), check=check)
    warm_up(lambda: False)
    call.tables = {"data": Source("data", [data], call.limits, call.progress)}
    times = [time.process_time()]
    with suppress(CancelledError), call.resources:
        answer(ANALYSES["oda"], spec, call)
    assert np.diff([*times, time.process_time()]).max() < 1


def test_bands_are_categories_and_so_are_dates_on_request():
    bands = GOOD | {"x": ["18-24", "18-24", "25-34", "65+"]}
    assert row(oda(bands, class_="y"), "summary")["ess"] == 100
    dates = GOOD | {"x": ["1/2/2020", "2/2/2020", "3/2/2020", "1/2/2020"]}
    assert row(oda(dates, class_="y", categorical="x"), "summary")["ess"] == 50


@pytest.mark.parametrize("alike", [("1.1", "1.10"), ("01", "1")])
def test_classes_that_look_alike_are_noted(alike):
    result = oda(GOOD | {"y": [*alike, "2", "2"]}, class_="y")
    assert f"'{alike[0]}' and '{alike[1]}' are taken as different classes" in result.notes[0]


@pytest.mark.parametrize(("direction", "ess"), [("TRUE,FALSE", 100), ("false,true", -50)])
def test_a_logical_class_can_be_named_in_words(direction, ess):
    data = GOOD | {"y": [True, True, False, False]}
    assert row(oda(data, class_="y", direction=direction), "summary")["ess"] == ess


def test_far_more_classes_than_values_suggests_a_swap():
    assert "right way round" in oda({"x": [1, 2] * 3, "y": range(6)}, class_="y").notes[0]


def test_users_text_cannot_drive_a_terminal():
    report = oda({"x": ["\x1b[2J", "b"], "y": ["\x07", "c"]}, class_="y", loo=True).report
    assert all(line.isprintable() for line in report.split("\n"))


NUMBERS = st.sampled_from([0, 1, 2, 2.5, -9, 1e-300, 1e308, -1e308, np.inf, np.nan])
CELLS = st.sampled_from([st.integers(0, 1), st.integers(0, 3), NUMBERS, st.sampled_from("ab. 1")])
NAMES = st.sampled_from(["x", "w", "g"])
OPTIONS = {
    **dict.fromkeys(("weight", "count", "group", "id", "categorical", "attribute"), NAMES),
    **dict.fromkeys(
        ("loo", "degenerate", "priors", "exact", "predictions", "ordered_class", "family_wise"),
        st.booleans(),
    ),
    "direction": st.lists(st.sampled_from("012ab"), min_size=2, max_size=3),
    "objective": st.just("return"),
    "primary": st.sampled_from(["distance", "random", "balanced", "samplerep", "genmean"]),
    "bootstrap": st.integers(0, 3),
    "missing": st.sampled_from(["-9", "x=1", "0"]),
    "cuts": st.just(0.5),
    "stop": st.just(90),
}


@st.composite
def calls(draw):
    size = draw(st.integers(0, 10))
    data = {name: draw(st.lists(draw(CELLS), min_size=size, max_size=size)) for name in "xywg"}
    names = draw(st.lists(st.sampled_from([*OPTIONS, "holdout"]), max_size=4))
    return data, {name: draw(OPTIONS.get(name, st.just(data))) for name in names}


@pytest.mark.filterwarnings("error")
@settings(max_examples=400)
@given(calls())
def test_any_small_call_gives_a_result_or_a_typed_error(call):
    data, options = call
    try:
        result = oda(data, class_="y", iterations=50, **options)
    except (InputError, LimitError) as error:
        assert error.message.endswith((".", "?"))  # noqa: PT017
        return
    for table in result.tables.values():
        for cell in (cell for found in table.to_pylist() for cell in found.values()):
            assert not isinstance(cell, float) or np.isfinite(cell)
