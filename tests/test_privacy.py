"""`min_n`: no figure of a small group is shown, and subtraction finds none."""

import re

import numpy as np
import pyarrow as pa
import pytest

import cutscore
from cutscore import InputError
from tests.support import row, rows


def people(seed=0, **sizes):
    group = np.repeat(list(sizes), list(sizes.values()))
    random = np.random.default_rng(seed)
    theta = random.normal(size=len(group))
    columns = {"theta": theta, "se": random.uniform(0.3, 0.4, len(group))}
    columns |= {"g": pa.array(group, mask=group == "unknown"), "y": np.arange(len(group)) % 2}
    return pa.table(columns | {"x": theta + columns["y"]})


def accuracy(data, **options):
    return cutscore.classification_accuracy(data, **{"cuts": 0, "group": "g", **options})


def oda(data, **options):
    return cutscore.optimal_discriminant(
        data, **{"class_": "y", "attribute": "x", "group": "g", "iterations": 50, **options}
    )


def hidden(result):
    return {r["group"] for r in rows(result, "summary") if r["suppressed"]}


def test_figures_of_the_few_who_took_every_item_are_withheld():
    data, random = people(a=90, b=40, c=30), np.random.default_rng(1)
    answers = (np.array(data["theta"]) > random.logistic(size=(8, 160))).astype(int)
    columns = {f"q{j}": own for j, own in enumerate(answers)}
    columns["q0"] = pa.array(answers[0], mask=np.arange(160) >= 133)
    items = {"item": list(columns), "b": [0] * 8}
    options = {"data": columns | {"g": data["g"]}, "items": items, "scaling": 1, "min_n": 10}
    latent = accuracy(method="latent", **options)
    assert hidden(latent) == set()
    assert row(latent, "reliability", kind="alpha", group="c")["value"] is None
    assert row(latent, "reliability", kind="alpha", group="b")["n"] == 40
    assert hidden(accuracy(method="lee", cuts=4, **options)) == {"b", "c"}


def only_labels(found):
    numbers = {key for key, value in found.items() if isinstance(value, int | float)}
    return all(re.fullmatch(".*level|cut|acts_at|suppressed", key) for key in numbers)


def fractions(result, keep=lambda row: True):
    """The tables' numbers that are too particular to occur twice by chance."""
    found = (v for name in result.tables for r in rows(result, name) if keep(r) for v in r.values())
    return {value for value in found if isinstance(value, float) and round(value, 4) != value}


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        ({"a": 90, "b": 20}, set()),
        ({"a": 90, "b": 30, "c": 19, "d": 40}, {"b", "c"}),
        ({"a": 90, "b": 30, "c": 7, "d": 5}, {"c", "d"}),
        ({"a": 90, "b": 30, "c": 1, "d": 1}, {"b", "c", "d"}),
        ({"a": 90, "b": 30, "unknown": 3}, {"b", "(missing)"}),
        ({"a": 90, "b": 3}, {"a", "b"}),
    ],
)
def test_which_groups_are_hidden(sizes, expected):
    result = accuracy(people(**sizes), min_n=20, method="rudner")
    assert hidden(result) == expected
    assert any("suppressed" in note for note in result.notes) == bool(expected)
    assert result.settings["min_n"] == 20


def test_a_group_that_is_all_left_out_gives_no_cover():
    data = people(a=90, b=30, c=7, d=25)
    data = data.set_column(
        0, "theta", pa.array(data["theta"].to_numpy(), mask=np.arange(152) > 126)
    )
    assert hidden(accuracy(data, min_n=20, method="rudner")) == {"b", "c", "d"}


def test_no_figure_of_a_hidden_group_is_in_any_table_or_report():
    data = people(a=401, b=263, c=157)
    options = {"estimator": "ml", "confidence": 0.9, "sweep": [-1, 1, 1], "html": True}
    plain, result = accuracy(data, **options), accuracy(data, min_n=200, **options)
    secret = fractions(plain, lambda r: r.get("group") in ("b", "c"))
    assert len(secret) > 100
    assert not secret & fractions(result)
    for name in set(plain.tables) - {"summary"}:
        for before, after in zip(rows(plain, name), rows(result, name), strict=True):
            if after.get("group") not in ("b", "c"):
                assert after == before
            else:
                assert only_labels(after)
    for size in (r"(?<![\d.,])157(?![\d.])", r"(?<![\d.,])263(?![\d.])"):
        assert re.search(size, plain.report)
        assert not re.search(size, result.report + re.sub("<[^>]*>", " ", result.html))
    lines = [line for line in result.report.splitlines() if re.match(r"g:? +[bc]\b", line)]
    assert lines
    assert not re.search(r"\d", "".join(lines))


@pytest.mark.parametrize("seed", range(12))
def test_subtraction_finds_no_group_of_crossed_or_nested_columns(seed):
    random = np.random.default_rng(seed)
    school = random.choice(9, 500, p=random.dirichlet(np.full(9, 2)))
    sex = random.choice(["f", "m", "x"], 500, p=[0.5, 0.42, 0.08])
    columns = {"school": school.astype(str), "district": (school // 3).astype(str), "sex": sex}
    columns["both"] = np.char.add(sex, columns["district"])
    data = pa.table({"theta": random.normal(size=500), "se": np.full(500, 0.3), **columns})
    found = rows(accuracy(data, group=list(columns), min_n=20, method="rudner"), "summary")
    members = [columns[r["group_by"]] == r["group"] if r["group"] else sex != "" for r in found]
    members, is_hidden = np.array(members, float), np.array([r["suppressed"] for r in found])
    assert is_hidden[members.sum(axis=1) < 20].all()
    assert 0 < is_hidden.sum() < 0.75 * len(found)
    shown = members[~is_hidden]
    for group in members[is_hidden]:
        assert np.linalg.matrix_rank([*shown, group]) > np.linalg.matrix_rank(shown)


def test_spellings_and_counts_are_added_up_before_a_group_is_judged():
    data = people(North=8, NORTH=8, South=20, East=5, West=12)
    data = data.append_column("k", pa.array(np.full(53, 2)))
    result = accuracy(data, group=["g", "y"], count="k", min_n=20, method="rudner")
    assert hidden(result) == {"East", "West"}


@pytest.mark.parametrize("analyse", [accuracy, oda])
def test_a_whole_sample_that_is_small_shows_nothing(analyse):
    result = analyse(people(a=9, b=8), min_n=20, html=True)
    assert hidden(result) == {None, "a", "b"}
    for found in (each for name in result.tables for each in rows(result, name)):
        assert only_labels(found)
    assert re.findall(r"\d+", result.report) == ["20"]


def test_unioda_hides_the_groups_and_the_worst_ess_which_may_be_theirs():
    data, options = people(a=202, b=122, c=14), {"loo": True, "bootstrap": 20, "html": True}
    plain, result = oda(data, **options), oda(data, min_n=20, **options)
    assert hidden(result) == {"b", "c"}
    secret = fractions(plain, lambda r: r["group"] in ("b", "c"))
    assert row(plain, "summary", group=None)["strength_ess"] in secret
    assert not secret & fractions(result)
    assert not re.search("in group [bc]", result.report + result.html)
    assert rows(result, "classes", group="a") == rows(plain, "classes", group="a")
    assert rows(result, "rules") == rows(plain, "rules")


def test_unioda_hides_the_return_which_is_the_worst_groups():
    data = people(a=202, b=122, c=14).rename_columns({"se": "w"})
    options = {"weight": "w", "objective": "return", "loo": True, "iterations": 0}
    plain, result = oda(data, **options), oda(data, min_n=20, **options)
    for name in ("return", "loo_return"):
        assert row(plain, "summary", group=None)[name] > 0
        assert row(result, "summary", group=None)[name] is None
    assert "Return in the worst group" in plain.report
    assert "Return in the worst group" not in result.report


def test_a_sparse_attribute_is_left_out_and_the_others_are_shown():
    data = people(a=60, b=40)
    data = data.append_column("rare", pa.array(data["x"].to_numpy(), mask=np.arange(100) % 9 > 0))
    both = oda(data, attribute=["x", "rare"], min_n=20)
    assert not hidden(both)
    assert rows(both, "rules") == rows(oda(data), "rules")
    with pytest.raises(InputError, match="fewer than 20 cases"):
        oda(data, attribute="rare", min_n=20)


@pytest.mark.parametrize(
    ("analyse", "options"),
    [(accuracy, {"examinees": True}), (oda, {"predictions": True}), (oda, {"min_n": 0})],
)
def test_refusals(analyse, options):
    with pytest.raises(InputError) as refusal:
        analyse(people(a=40, b=40), **{"min_n": 20, **options})
    assert refusal.value.option == "min_n"


@pytest.mark.parametrize("analyse", [accuracy, oda])
def test_each_of_many_tests_is_judged_alone(analyse):
    sites = [people(1, a=9, b=8), people(2, a=90, b=40, c=6)]
    data = pa.concat_tables(
        own.append_column("site", pa.array([site] * len(own))) for site, own in enumerate(sites)
    )
    result = analyse(data, by="site", min_n=20, html=True, docx=True)
    alone = rows(analyse(sites[1], min_n=20), "summary")
    assert rows(result, "summary", site=1) == [{"site": 1, **each} for each in alone]
    for found in (each for name in result.tables for each in rows(result, name, site=0)):
        assert only_labels({key: value for key, value in found.items() if key != "site"})
    assert any(note.startswith("For site 0: Every figure is suppressed") for note in result.notes)
    assert hidden(analyse(data, by="site", min_n=500)) == {None, "a", "b", "c"}


def test_a_crossed_group_is_not_found_from_its_margins():
    cells = {("f", "n"): 5, ("f", "s"): 60, ("f", "w"): 80, ("m", "n"): 70}
    cells |= {("m", "s"): 30, ("m", "w"): 90}
    sex, region = np.repeat(list(cells), list(cells.values()), axis=0).T.tolist()
    data = people(a=335).append_column("sex", [sex]).append_column("region", [region])
    result = accuracy(data, group=["sex", "region", "sex*region"], min_n=20, method="rudner")
    shown = [r["n"] for r in rows(result, "summary", group_by="sex*region") if not r["suppressed"]]
    assert sorted(shown) == [80, 90]


def is_found_by_subtraction(result, columns, who):
    """Whether adding and subtracting the groups that are shown leaves just these examinees."""
    shown = [r for r in rows(result, "summary") if r["group"] and not r["suppressed"]]
    members = [np.ones(len(who)), *(columns[r["group_by"]] == r["group"] for r in shown)]
    return np.linalg.matrix_rank([*members, who]) == np.linalg.matrix_rank(members)


@pytest.mark.parametrize(("first", "last"), [(0, 52), (1, 51), (3, 50)])
def test_two_columns_that_differ_by_a_few_do_not_give_them_away(first, last):
    place = np.arange(500)
    now, ever = place < 50, (first <= place) & (place < last)
    columns = {"now": np.where(now, "y", "n"), "ever": np.where(ever, "y", "n")}
    data = people(a=500).append_column("now", [columns["now"]])
    data = data.append_column("ever", [columns["ever"]])
    options, few = {"group": list(columns), "method": "rudner"}, now * 1.0 - ever
    assert is_found_by_subtraction(accuracy(data, min_n=2, **options), columns, few)
    result = accuracy(data, min_n=10, **options)
    assert not is_found_by_subtraction(result, columns, few)
    assert sum(r["suppressed"] for r in rows(result, "summary")) == 2


@pytest.mark.parametrize(("women", "men"), [(2, 1), (9, 3), (30, 1)])
def test_the_few_who_lack_one_of_two_crossed_columns_are_not_given_away(women, men):
    sex = np.repeat(["f", "m", "f", "m"], [200, 200, women, men])
    region, lacks = np.resize(["n", "s"], len(sex)), np.arange(len(sex)) >= 400
    data = people(a=len(sex)).append_column("sex", [sex])
    data = data.append_column("region", pa.array(region, mask=lacks))
    result = accuracy(data, group=["sex", "sex*region"], min_n=10, method="rudner")
    crossed = np.where(lacks, "(missing)", np.char.add(np.char.add(sex, " / "), region))
    for own in ["m", "f"][: 1 + (women < 10)]:
        few = lacks & (sex == own)
        assert not is_found_by_subtraction(result, {"sex": sex, "sex*region": crossed}, few)


def test_cases_with_no_weight_give_no_cover():
    data = people(a=90, b=30, c=15).append_column("w", [(np.arange(135) < 122) * 1.0])
    assert hidden(accuracy(data, weight="w", min_n=10, method="rudner")) == {"b", "c"}


def test_the_answers_on_a_form_that_few_took_are_withheld():
    answers = np.random.default_rng(2).normal(size=102) > np.linspace(-1, 1, 6)[:, None]
    data = {f"q{j}": own.astype(int) for j, own in enumerate(answers)}
    items = {"item": [*data] * 2, "b": [*np.linspace(-1, 1, 6)] * 2, "form": [*"AAAAAABBBBBB"]}
    data["form"] = ["A"] * 100 + ["B"] * 2
    options = {"items": items, "scaling": 1, "form": "form", "accept": "item-fit"}
    result = accuracy(data, group=None, method="latent", min_n=10, **options)
    assert [r["n"] for r in rows(result, "item_fit", form="A")] == [100] * 6
    assert [only_labels(r) for r in rows(result, "item_fit", form="B")] == [True] * 6


def test_no_note_tells_of_a_small_groups_levels():
    data = people(a=300, b=200, c=1, d=2)
    data = data.set_column(0, "theta", [np.append(data["theta"][:500], [-3.5] * 3)])
    told = ["a level has under 15", "holds nobody"]
    for min_n, is_told in ((1, True), (10, False)):
        notes = " ".join(accuracy(data, min_n=min_n, method="rudner").notes)
        assert [words in notes for words in told] == [is_told] * 2


@pytest.mark.parametrize("usable", [0, 7])
def test_a_test_with_many_rows_and_few_cases_stops_no_other(usable):
    data = people(a=60, b=123)
    x = pa.array(data["x"].to_numpy(), mask=np.arange(183) >= 60 + usable)
    result = oda(data.drop_columns("x").append_column("x", x), by="g", group=None, min_n=10)
    assert row(result, "summary", g="a")["n"] == 60
    assert row(result, "summary", g="b")["suppressed"]
    assert not re.search(r"\d", str([rows(result, "summary", g="b"), result.notes]))
