"""Reports of many rules: a Table 1, subgroups and pairs of classes; and how rules and p read."""

from itertools import combinations

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from cutscore import optimal_discriminant
from cutscore._cli.main import cutscore
from tests.reports import reading
from tests.reports.reading import FORMATS
from tests.support import row, rows


def oda(data, **options):
    return optimal_discriminant(data, **{"class_": "y", "iterations": 400, **options})


def cohort(classes=2, size=120):
    """Only `marker` and `smokes` tell the classes apart."""
    draw, y = np.random.default_rng(3), np.arange(size) % classes
    return pd.DataFrame(
        {
            "y": np.array(["a", "b", "c"])[y],
            "marker": draw.normal(10 + 3 * y, 2).round(1),
            "smokes": (draw.random(size) < 0.15 + 0.4 * (y > 0)).astype(int),
            "age": draw.normal(60, 9, size).round(),
            "ward": draw.choice(["east", "north", "west"], size),
        }
    )


def mahalanobis(p, q):
    p, q = p[1:], q[1:]
    covariance = sum(np.diag(own) - np.outer(own, own) for own in (p, q)) / 2
    return ((p - q) @ np.linalg.solve(covariance, p - q)) ** 0.5


@pytest.mark.parametrize(("classes", "weight"), [(2, None), (3, None), (2, "w")])
def test_descriptives_and_standardised_differences(classes, weight):
    data = cohort(classes).assign(w=np.arange(120) % 7 + 1 if weight else 1)
    result = oda(data, weight=weight, iterations=0)
    moments = []
    for name, own in data.groupby("y"):
        variance = float(np.cov(own.marker, aweights=own.w))
        moments.append([np.average(own.marker, weights=own.w), variance])
        repeated = own.marker.repeat(own.w)
        wanted = np.quantile(repeated, [0.25, 0.5, 0.75], method="averaged_inverted_cdf")
        found = row(result, "characteristics", attribute="marker", n=len(own), **{"class": name})
        assert [found["q1"], found["median"], found["q3"]] == pytest.approx(wanted)
        assert [found["mean"], found["sd"] ** 2] == pytest.approx(moments[-1])
    gaps = [abs(a[0] - b[0]) / ((a[1] + b[1]) / 2) ** 0.5 for a, b in combinations(moments, 2)]
    assert row(result, "summary", attribute="marker")["smd"] == pytest.approx(np.mean(gaps))
    for name in ("smokes", "ward"):
        shares = pd.crosstab(data[name], data.y, data.w, aggfunc="sum", normalize="columns")
        percents = [own["percent"] for own in rows(result, "characteristics", attribute=name)]
        assert percents == pytest.approx(100 * shares.to_numpy().ravel())
        gaps = [mahalanobis(*pair) for pair in combinations(shares.to_numpy().T, 2)]
        assert row(result, "summary", attribute=name)["smd"] == pytest.approx(np.mean(gaps))


@pytest.mark.parametrize("form", FORMATS)
def test_many_attributes_are_one_table_with_the_significant_in_an_appendix(form):
    data = cohort().assign(flat=1)
    result = oda(data, html=True)
    header, first, second, *rest = reading.table(result, form, "Attributes by y")
    summary, cut = rows(result, "summary")[0], rows(result, "rules")[0]["upper"]
    a, b = (own.marker for _, own in data.groupby("y"))
    assert a.mean() == pytest.approx(9.885)  # an exact half
    assert dict(zip([*header[1:], ""], first[2:], strict=True)) == {
        "a (n = 60)": f"9.89 ({a.std():.2f})",
        "b (n = 60)": f"{b.mean():.2f} ({b.std():.2f})",
        "Rule": f"<= {cut}: a",
        "SMD": f"{summary['smd']:.2f}",
        "ESS": f"{summary['ess']:.1f}",
        "p": "<0.0001",
        "Adjusted p": "<0.0001",
        "": "*",
    }
    assert (second[:2], second[-1]) == (["marker", "median [IQR]"], f"> {cut}: b")
    smokers = (f"{n} ({100 * n / 60:.1f}%)" for n in data.groupby("y").smokes.sum())
    assert ["smokes", "1", *smokers, "b"] in rest
    assert ["flat", "not analysed"] in [line[:2] for line in rest]
    _, *lines, _ = reading.table(result, form, "Classification performance")
    assert [line[0] for line in lines] == ["marker", "marker", "smokes", "smokes"]
    counts = [(own <= cut).sum() for own in (a, b)]
    assert [line[1:4] for line in lines[:2]] == [
        [name, str(below), str(60 - below)] for name, below in zip("ab", counts, strict=True)
    ]


def screen(attributes):
    draw, y = np.random.default_rng(5), np.arange(120) % 2
    values = draw.normal(2 * y, size=(attributes, 120))
    values[np.arange(120) <= np.arange(attributes)[:, None]] = np.nan
    return {"y": y, **{f"x{place}": x for place, x in enumerate(values)}}


def test_a_significant_attribute_adds_a_few_lines_and_no_note():
    fewer, more = (oda(screen(attributes)) for attributes in (19, 29))
    assert all(own["significant"] for own in rows(more, "summary"))
    assert more.report.count("\n") - fewer.report.count("\n") <= 6 * 10 + 2
    (note,) = (note for note in more.notes if "missing" in note)
    assert note.endswith(": 1 to 29 cases left out as missing.")
    assert all(f"'x{place}'" in note for place in range(29))


def test_curves_and_comparisons_that_are_left_out_can_be_had():
    table, full = (oda(screen(12), layout=layout) for layout in (None, "full"))
    assert [len(set(own.tables["roc"]["attribute"])) for own in (table, full)] == [10, 12]
    assert ("comparisons" in table.tables, len(full.tables["comparisons"])) == (False, 66)
    assert [sum("`layout` to full" in n for n in own.notes) for own in (table, full)] == [2, 0]


def test_the_appendix_has_each_sample_and_follow_up():
    data = cohort(3)
    result = oda(data, loo=True, holdout=data[:60], pairwise=True, bootstrap=20)
    _, *lines = reading.table(result, "text", "Classification performance")
    names = {"train": "Training", "loo": "Leave-one-out", "holdout": "Hold-out"}
    for sample, name in names.items():
        shown = [line[3:6] for line in lines if line[:2] == ["marker", name]]
        cells = rows(result, "confusion", attribute="marker", sample=sample)
        assert np.ravel(shown).tolist() == [str(cell["count"]) for cell in cells]
    for title in ("Pairs of classes", "Bootstrap, refitting the rule (95% limits)"):
        assert {line[0] for line in reading.table(result, "text", title)[1:] if line[1:]} == {
            "marker",
            "smokes",
        }


def test_the_layout_changes_no_figure_but_corrects_only_what_it_may_show():
    table, full = (oda(cohort(), layout=layout) for layout in (None, "full"))
    assert all(table.tables[name] == full.tables[name] for name in {*full.tables} - {"diagnostic"})
    for brief, whole in zip(rows(table, "diagnostic"), rows(full, "diagnostic"), strict=True):
        if brief["attribute"] in ("age", "ward") and brief["measure"] != "auc":
            assert whole["corrected"] is not None
            whole |= dict.fromkeys(["corrected", "corrected_lower", "corrected_upper"])
        assert brief == whole
    assert (table.report.count("Monte Carlo"), full.report.count("Monte Carlo")) == (0, 4)
    assert "Attributes by y" in oda(cohort(), attribute="age", layout="table").report


@pytest.mark.parametrize("attribute", [None, "age"])
def test_every_output_names_the_positive_class(attribute):
    result = oda(cohort(), attribute=attribute, cost=2, html=True)
    assert "Positive class: y = b. If you seek the other" in result.report[:300]
    assert "Positive class: y = b." in result.html
    assert "`cost` takes 'b' as the positive class of 'y'" in result.notes[0]
    for name in ("summary", "rules", "diagnostic", "roc"):
        assert set(result.tables[name]["positive"].to_pylist()) == {"b"}
    assert not any("positive" in note for note in oda(cohort(), cost=2, positive="a").notes)


def test_a_saved_rule_keeps_its_positive_class(tmp_path):
    fitted, path = oda(cohort(), attribute="marker", positive="a"), tmp_path / "rules.csv"
    fitted.tables["rules"].to_pandas().to_csv(path, index=False, na_rep="NA")
    found = row(fitted, "diagnostic", measure="sensitivity")["estimate"]
    for positive, measure in ((None, "sensitivity"), ("b", "specificity")):
        again = optimal_discriminant(cohort(), rule=path, positive=positive)
        assert row(again, "diagnostic", measure=measure)["estimate"] == found
        assert row(again, "summary")["positive"] == (positive or "a")


def test_a_rule_that_flags_nobody_has_no_certain_likelihood_ratio():
    result = oda(cohort(), attribute="marker", cuts=[99], direction=["a", "b"])
    ratio = row(result, "diagnostic", measure="lr_negative")
    assert ratio["lower"] < ratio["estimate"] == 1 < ratio["upper"]


def test_subgroups_show_what_a_clinical_objective_optimised():
    result = oda(cohort(), attribute="marker", by="ward", min_sensitivity=80)
    east = reading.records(result, "text", "Rules by subgroup", 3)[0]
    assert east["Specificity, %"] == f"{row(result, 'summary', ward='east')['optimum']:.1f}"


def test_a_table_of_saved_rules_on_cases_with_no_class():
    saved = oda(cohort(), iterations=0).tables["rules"]
    report = optimal_discriminant(cohort().drop(columns="y"), rule=saved).report
    assert f"<= {saved['upper'][0]}: a" in report


def test_subgroups_rules_are_set_side_by_side():
    result = oda(cohort(), attribute="marker", by="ward")
    listed = reading.records(result, "text", "Rules by subgroup", 3)
    for line, ward in zip(listed, ("east", "north", "west"), strict=True):
        cut = rows(result, "rules", ward=ward)[0]["upper"]
        assert (line["Subgroup"], line["Rule"]) == (f"ward {ward}", f"<= {cut}: a; > {cut}: b")


@pytest.mark.parametrize("options", [{}, {"direction": ["a", "b", "c"], "weight": "age"}])
def test_each_pair_is_as_a_call_of_its_own(options):
    data = cohort(3, 45)
    result = oda(data, attribute="marker", pairwise=True, **options)
    listed = rows(result, "pairs")
    assert [(pair["class"], pair["other"]) for pair in listed] == [*combinations("abc", 2)]
    for pair in listed:
        classes = [pair["class"], pair["other"]]
        own = options | ({"direction": classes} if options else {})
        alone = oda(data[data.y.isin(classes)], attribute="marker", **own)
        for name in ("n", "ess", "weighted_ess", "p_value"):
            assert pair[name] == row(alone, "summary")[name]
        assert pair["cut"] == rows(alone, "rules")[0]["upper"]
    p, adjusted = np.array(sorted((pair["p_value"], pair["adjusted_p"]) for pair in listed)).T
    assert adjusted == pytest.approx(np.maximum.accumulate(1 - (1 - p) ** [3, 2, 1]))
    assert reading.records(result, "text", "Pairs of classes", 1)[0]["Rule"] == listed[0]["rule"]


def test_a_pair_with_one_value_has_no_rule():
    result = oda({"y": list("aabbcc"), "x": [1, 1, 1, 1, 2, 3]}, pairwise=True)
    alike = row(result, "pairs", other="b")
    assert (alike["rule"], alike["ess"], alike["p_value"]) == (None, 0, 1)


def test_rules_of_an_spss_file_read_well(tmp_path):
    codes = [1, 1, 2, 2, 3, 3, 9]
    data = pd.DataFrame({"y": [0, 0, 1, 1, 1, 1, 0]} | dict.fromkeys(["a", "b", "c", "d"], codes))
    every = {1: "Low", 2: "Mid", 3: "High", 9: "Refused"}
    pyreadstat.write_sav(
        data,
        tmp_path / "survey.sav",
        variable_value_labels={"a": every, "b": {1: "None", 3: "Worst"}, "c": every},
        variable_measure={"a": "ordinal", "b": "scale", "c": "nominal", "d": "nominal"},
        missing_ranges={name: [9] for name in "abcd"},
    )
    result = oda(tmp_path / "survey.sav")
    assert [rows(result, "rules", attribute=name)[-1]["rule"] for name in "abcd"] == [
        "IF 1.5 < a (Mid, High) THEN y = 1",
        "IF 1.5 < b THEN y = 1",
        "IF c = High THEN y = 1",
        "IF 1.5 < d THEN y = 1",
    ]
    assert sum("marked as nominal" in note for note in result.notes) == 2


def test_a_script_prints_megaodas_figures(tmp_path, capsys):
    """The cut is 3.5. The weights of the 3 of 4 and 4 of 4 cases that are right sum to 6 and 22."""
    cases = "0 1 1  0 2 2  0 3 3  1 4 4  1 5 5  1 6 6  1 7 7  0 8 1"
    script = f"VARS Y X W; DATA; {cases} END; OPEN DATA; CLASS Y; ATTR X; WEIGHT W; LOO; GO;"
    (tmp_path / "run.pgm").write_text(script)
    cutscore(["script", str(tmp_path / "run.pgm")], standalone_mode=False)
    report = capsys.readouterr().out
    assert "Weighted ESS 85.71%   Weighted ESP 95.65%\nReturn 3.5\n" in report  # 6/7 and 22/23
    assert "Fisher's exact test, one-sided: p = " in report
    assert "That p is MegaODA's. It is not valid" in report
    assert "Diagnostic accuracy" not in report


def test_a_mean_at_an_exact_half_rounds_up():
    x = [1, 1, 1, 2, 2, 3, 3, 4, 3, 3, 4, 4, 5, 5, 6, 7]  # the means are 2.125 and 4.625
    data = {"y": [0] * 8 + [1] * 8, "x": x, "z": x[::-1]}
    report = oda(data, class_="y", layout="table").report
    assert "2.13 (1.13)" in report
    assert "4.63 (1.41)" in report
