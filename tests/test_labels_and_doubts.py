"""Labels in many spellings, and the doubts about rows and values, in both analyses."""

import numpy as np
import pyarrow as pa
import pytest

from cutscore import InputError, classification_accuracy
from cutscore import optimal_discriminant as oda
from cutscore_api.metadata import ColumnMetadata
from tests.support import row, rows

RANDOM = np.random.default_rng(13)
N = 40
Y = ["no", "yes"] * (N // 2)
X = (RANDOM.normal(50, 8, N) + 6 * (np.arange(N) % 2)).round().tolist()
THETA = RANDOM.normal(size=N).round(3).tolist()
NAMES = [f"{first} {last}" for first in ("Ann", "Bo", "Cy", "Di", "Ed") for last in "ABCDEFGH"]


def fit(data, **options):
    return oda(data, **{"class_": "y", "iterations": 0} | options)


def rudner(data, **options):
    return classification_accuracy(data, cuts=[0], method="rudner", **options)


def ess(result):
    return row(result, "summary", group=None)["ess"]


def classes(result):
    return [
        line["actual"] for line in rows(result, "confusion") if line["actual"] == line["predicted"]
    ]


def doubted(kind, run, *arguments, **options):
    with pytest.raises(InputError) as raised:
        run(*arguments, **options)
    assert raised.value.accept == kind, raised.value
    return raised.value


def in_batches(data, size):
    table = pa.table(data)
    return pa.RecordBatchReader.from_batches(table.schema, table.to_batches(size))


@pytest.fixture
def csv(tmp_path):
    def write(*lines):
        path = tmp_path / "data.csv"
        path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return path

    return write


@pytest.mark.parametrize(
    ("spelled", "found"),
    [
        (["pass", "Pass", "Pass ", "FAIL", "fail", "fail"], ["Pass", "fail"]),
        (["fail", "fail.", "fail", "pass"], ["fail", "pass"]),
        (["b", "B", "a", "a"], ["B", "a"]),
        (["re\u0301ussi", "réussi", "réussi", "non\u00a0vu", "non vu"], ["non vu", "réussi"]),
        (["AA", "Aa", "aa", "none"], ["AA", "Aa", "aa", "none"]),
        (["I", "II", "ii", "II"], ["I", "II"]),
        (["M", "m"], ["M", "m"]),
        (["1.1", "1.10", "1", "1.0"], ["1", "1.1", "1.10"]),
        (["yes", "no", "NA", "#N/A"], ["no", "yes"]),
        (["EMEA", "APAC", "NA"], ["APAC", "EMEA", "NA"]),
        (["ZA", "BW", "NA"], ["BW", "NA", "ZA"]),
        (["None", "mild", "null"], ["None", "mild", "null"]),
    ],
    ids=str,
)
def test_classes_are_settled_for_the_whole_column(spelled, found):
    for y in (spelled * 2, spelled[::-1] * 2):
        result = fit({"y": y, "x": range(len(y))})
        assert classes(result) == found
        assert any("'y'" in note for note in result.notes)


def test_declared_levels_stay_apart_and_missing_takes_only_its_own():
    field = ColumnMetadata(levels=["m", "M", "f", "NA"]).attached_to(pa.field("y", pa.string()))
    data = pa.table([["m", "M", "f", "NA"] * 2, range(8)], pa.schema([field, ("x", pa.int64())]))
    assert classes(fit(data)) == ["m", "M", "f", "NA"]
    assert classes(fit(data, missing=["M"])) == ["m", "f", "NA"]


def test_a_group_is_whole_in_a_file_joined_from_two_encodings(tmp_path):
    lines = "".join(f"{n % 7 - 3},0.3,{('Süd', 'Öst', 'Nord')[n % 3]}\n" for n in range(90))
    (path := tmp_path / "joined.csv").write_bytes(
        b"theta,se,region\n" + 2 * lines.encode() + lines.encode("cp1252")
    )
    summary = classification_accuracy(path, cuts=0, group="region").tables["summary"]
    sizes = dict(zip(summary["group"].to_pylist(), summary["n"].to_pylist(), strict=True))
    assert sizes == {None: 270, "Nord": 90, "Süd": 90, "Öst": 90}
    assert row(classification_accuracy(path, cuts=0, where="region=Süd"), "summary")["n"] == 90


def test_options_the_holdout_and_saved_rules_match_in_any_spelling():
    data = {"y": ["Ill", "Ill", "Well", "Well", "Lost"], "x": ["Red", "Red", "Blue", "Blue", "Red"]}
    shouted = {name: [value.upper() for value in values] for name, values in data.items()}
    result = fit(data, missing=["lost"], holdout=shouted, primary="sens", primary_value="ill")
    assert row(result, "summary")["holdout_ess"] == 100
    assert ess(oda(shouted, rule=result.tables["rules"])) == 100
    assert ess(fit(data | {"x": [1, 2, 3, 4, 5]}, missing=["LOST"], direction="WELL,ill")) < 0


@pytest.mark.parametrize("method", ["rudner", "mislevy"])
def test_groups_are_merged_across_blocks_in_any_order(method):
    size, random = 140_000 if method == "rudner" else 400, np.random.default_rng(1)
    if method == "rudner":
        data, options = {"theta": random.normal(size=size), "se": np.full(size, 0.3)}, {}
    else:
        difficulty = np.linspace(-1, 1, 8)
        chance = 1 / (1 + np.exp(difficulty[:, None] - random.normal(size=size)))
        data = {f"i{n}": (random.random(size) < p).astype(int) for n, p in enumerate(chance)}
        options = {"items": {"item": list(data), "b": difficulty}, "scaling": 1}
    clean = np.repeat(["North", "South", ""], [size // 2, size // 2 - 50, 50]).astype(object)
    typed = clean.copy()
    typed[:60], typed[-90:-50], typed[-20:] = "NORTH", "south ", "NULL"

    def summary(groups, order):
        table = {name: values[order] for name, values in (data | {"g": groups}).items()}
        result = classification_accuracy(table, cuts=[0], method=method, group="g", **options)
        return {r["group"]: (r["n"], round(r["accuracy"], 5)) for r in rows(result, "summary")}

    expected = summary(clean, np.arange(size))
    assert list(expected) == [None, "North", "South", "(missing)"]
    assert summary(typed, np.arange(size)) == summary(typed, random.permutation(size)) == expected


CASES = [f"{name},{y},{x:g}" for name, y, x in zip(NAMES, Y, X, strict=True)]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([], [f"Total,,{sum(X):g}"]),
        ([], [f"Gesamt:,,{sum(X):g}"]),
        ([], [f",,{sum(X):g}"]),
        ([], [f"Mean,,{np.mean(X):.2f}"]),
        ([], ["Class average,,51", "Note,,"]),
        ([], ["Min,,30", "Max,,70"]),
        ([], ["name,y,x"]),
        (["Max Points,,100"], []),
        (["ANSWER KEY,yes,70"], []),
        (["Name,Y,X"], []),
        ([",,(mg/dL)"], []),
        (["Your name,Did you pass?,What did you score?"], []),
        ([",Response,Open-Ended Response"], []),
    ],
    ids=str,
)
def test_a_row_that_is_no_case_is_doubted(before, after, csv):
    error = doubted("not-a-case", fit, csv("name,y,x", *before, *CASES, *after), attribute="x")
    assert error.row in ([1] if before else [N + 1, N + 2])


@pytest.mark.parametrize(
    "last",
    [
        "Max,no,{high}",
        "Mean,yes,51",
        "Key,no,44",
        "Min,,47",
        ",no,50",
        "Total,yes,47",
        "Max,no,{top}",
    ],
)
def test_a_person_with_such_a_name_is_a_case(last, csv):
    last = last.format(high=max(X), top=83)
    for lines in ([*CASES, last], [last, *CASES]):
        summary = row(fit(csv("name,y,x", *lines), attribute="x"), "summary")
        assert summary["n"] + summary["missing"] == N + 1


def test_a_last_row_with_a_gap_is_no_mean_just_because_the_mean_rounds_to_it():
    data = {"theta": [*np.linspace(-2, 2, 60), None], "se": [0.5, 0.6, 0.7] * 20 + [1]}
    assert row(rudner(data), "summary")["n"] == 60


@pytest.mark.parametrize(
    "between",
    [
        "name,y,x",
        "X,NAME,Y",
        "Subtotal,,{total:g}",
        "Subtotal,no,{total:g}",
        "North Total,no,{total:g}",
        "Summe Nord,,{total:g}",
        ",no,{total:g}",
        "Mean,,{mean:.0f}",
        "North Average,no,{mean:.3f}",
    ],
)
def test_a_subtotal_or_a_header_between_cases_is_doubted(between, csv):
    first, second = (between.format(total=sum(x), mean=np.mean(x)) for x in (X[:13], X[13:24]))
    lines = csv("name,y,x", *CASES[:13], first, *CASES[13:24], second, *CASES[24:])
    assert doubted("not-a-case", fit, lines, attribute="x").row == 14


@pytest.mark.parametrize("size", [999, 30_000])
def test_a_repeated_header_is_found_in_the_middle_of_a_long_table(size):
    half = ["a", "b", "b"] * 4000
    data = {"y": [*half, "y", *half], "colour": [*half, "colour", *half]}
    assert doubted("not-a-case", fit, in_batches(data, size)).row == 12_001


@pytest.mark.parametrize("name", ["Total", "Max", "Mean", "Total Recall", "Above average", "All"])
def test_such_a_name_between_cases_is_a_case(name, csv):
    lines = csv("name,y,x", *CASES[:13], f"{name},no,51", *CASES[13:], f"{name} Jr,yes,83")
    assert row(fit(lines, attribute="x"), "summary")["n"] == N + 2


def test_a_level_with_such_a_name_is_a_case():
    rated = {"y": ["Low", "Low", "High", "High", "Average"], "x": [1, 2, 8, 9, 5]}
    operated = {"y": [*Y, "no"], "x": [*["Distal", "Proximal"] * (N // 2), "Total"]}
    assert [row(fit(data), "summary")["n"] for data in (rated, operated)] == [5, N + 1]


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), pa.string_view()], ids=str)
def test_a_total_is_found_in_text_of_any_type_and_in_a_factor(kind):
    names = pa.array([*NAMES, "Total"], kind)
    for who in (names, pa.DictionaryArray.from_arrays(list(range(N + 1)), names)):
        data = pa.table({"who": who, "y": [*Y, None], "x": [*X, sum(X)]})
        assert doubted("not-a-case", fit, data, attribute="x").value == "Total"


@pytest.mark.parametrize("size", [7, 1000, 5000])
def test_a_mean_row_is_found_wherever_the_batches_end(size):
    theta = np.linspace(-3, 3, 2000).tolist()
    data = {"who": [*map(str, range(2000)), "Mean"], "theta": [*theta, 0.01], "se": [0.3] * 2001}
    error = doubted("not-a-case", rudner, in_batches(data, size))
    assert (error.column, error.row, error.value) == ("who", 2001, "Mean")
    result = rudner(in_batches(data, size), accept="not-a-case")
    assert row(result, "summary")["n"] == 2001
    assert any("Accepted (not-a-case)" in note for note in result.notes)


@pytest.mark.parametrize(
    "lines",
    [
        [",neg,pos", "well,40,10", "ill,5,25", "Both,45,35"],
        [",neg,pos,N", "well,40,10,50", "ill,5,25,30", ",45,35,"],
        [",All,neg,pos", "All,80,45,35", "well,50,40,10", "ill,30,5,25"],
        ["truth,neg,pos,Sum", "0,40,10,50", "1,5,25,30"],
        ["ill,0,1", "0,40,10", "1,5,25"],
    ],
    ids=str,
)
def test_margins_and_row_labels_are_no_counts(lines, csv):
    summary = row(oda(csv(*lines), crosstab="rows"), "summary")
    assert (summary["n"], summary["ess"]) == (80, pytest.approx(190 / 3))


def test_an_unclear_table_of_counts_is_doubted(csv):
    doubted("not-a-case", oda, csv(",a,b,Total", "p,4,1,6", "q,2,9,11"), crosstab="rows")
    numbered = csv("smoker,a,b", "1,40,10", "2,5,25")
    doubted("hidden-meaning", oda, numbered, crosstab="rows")
    assert row(oda(numbered, crosstab="rows", id="smoker"), "summary")["n"] == 80


def test_margins_in_counted_data_are_left_out():
    data = {"y": ["well", "ill", "Sum"] * 3, "x": [*"111222", *["Sum"] * 3]}
    summary = row(fit(data | {"n": [40, 5, 45, 10, 25, 35, 50, 30, 80]}, count="n"), "summary")
    assert (summary["n"], summary["missing"], summary["ess"]) == (80, 0, pytest.approx(190 / 3))


RATINGS = [1, 2, 3, 4, 5] * (N // 5)


@pytest.mark.parametrize(
    ("values", "codes"),
    [(X, [-9]), (X, [998, 999]), (X, [99] * 3), (X, [-1, -1]), (RATINGS, [9, 9]), (THETA, [-9])],
)
def test_an_undeclared_code_stops_a_screen_of_attributes(values, codes):
    data = {"y": Y, "other": X, "x": [*codes, *values[len(codes) :]]}
    assert doubted("missing-code", fit, data).column == "x"
    assert row(fit(data, missing=codes), "summary", attribute="x")["n"] == N - len(codes)
    assert row(fit(data, accept="missing-code"), "summary", attribute="x")["n"] == N


@pytest.mark.parametrize(
    "x",
    [[0, 1, 3, 9] * 10, [4, 6, 8, 8] * 10, [*range(60, 100)], [*range(-9, 31)], [9, *RATINGS[1:]]],
)
def test_a_real_value_is_no_code(x):
    assert row(fit({"y": Y, "x": x}), "summary")["n"] == N


@pytest.mark.parametrize(
    "odd", [[0, 1, 9], [1, 2, -99], ["0", "1", "refused"], ["no", "yes", "-9"]]
)
def test_an_odd_class_is_doubted(odd):
    error = doubted("missing-code", fit, {"y": odd[:2] * 19 + odd[2:] * 2, "x": X})
    assert error.value == str(odd[2])


@pytest.mark.parametrize(("column", "code"), [("theta", -9), ("se", 99), ("w", 9999)])
def test_a_code_among_scores_is_doubted_in_any_block(column, code):
    data = {"theta": np.linspace(-3, 3, 136_000), "se": np.linspace(0.2, 0.5, 136_000)}
    data["w"] = 1 + data["se"]
    data[column][-1] = code
    assert doubted("missing-code", rudner, data, weight="w").column == column
    assert row(rudner(data, weight="w", missing=[code]), "summary")["n"] == 135_999


@pytest.mark.parametrize(
    "form",
    [
        "{}/80",
        "{}%",
        "$1,2{}",
        "{} kg",
        "{} mg/dL",
        "<{}",
        "'{}",
        "{} (5%)",
        "{} (B)",
        "B ({})",
        "{} - B",
    ],
)
def test_text_that_hides_a_number_is_doubted(form):
    data = {"y": Y, "other": X, "x": [form.format(int(x)) for x in X]}
    assert doubted("hidden-meaning", fit, data).column == "x"
    assert row(fit(data, categorical="x"), "summary", attribute="x")["kind"] == "categorical"


@pytest.mark.parametrize(
    "x",
    [
        ["<20", "20-39", "40-59", "60+"],
        ["1st", "2nd", "5 mg", "10 mg"],
        [f"{n}{a}" for n in range(5, 10) for a in "AB"],
    ],
)
def test_bands_and_doses_are_categories(x):
    assert row(fit({"y": Y, "x": (x * 10)[:N]}), "summary")["kind"] == "categorical"


@pytest.mark.parametrize(("word", "values"), [("#DIV/0!", RATINGS), ("refused", RATINGS), ("x", X)])
def test_a_stray_word_stops_the_call(word, values):
    data = {"y": Y, "other": X, "x": [word, *map(str, values[1:])]}
    assert doubted("missing-code", fit, data).value == word
    assert row(fit(data, missing=[word]), "summary", attribute="x")["n"] == N - 1
    assert word in row(fit(data, accept="missing-code"), "summary", attribute="x")["problem"]
    with pytest.raises(InputError, match=word):
        fit(data, attribute=["other", "x"])


def test_a_word_among_a_few_numbers_does_not_stop_the_other_attributes():
    data = {"y": Y, "other": X, "x": ["rotary", *map(str, RATINGS[1:])]}
    assert "rotary" in row(fit(data), "summary", attribute="x")["problem"]


@pytest.mark.parametrize("form", ["0:{}:00", "0:9:{}", "1{}:30", "{} Jan 2024", "2024/1/{}"])
def test_times_and_dates_are_no_categories(form):
    with pytest.raises(InputError, match="has no order"):
        fit({"y": Y, "x": [form.format(x) for x in RATINGS]}, attribute="x")


def test_three_classes_may_start_at_minus_one():
    assert classes(fit({"y": [-1, 0, 1, 1] * 10, "x": X})) == ["-1", "0", "1"]


@pytest.mark.parametrize("code", [0, 999])
def test_a_code_beside_widely_spread_scale_scores_is_doubted(code):
    scores = np.append(np.linspace(191, 811, 200).round(), [code] * 3)
    data = {"ss": scores, "se": np.full(203, 40.0), "y": [*Y * 5, *Y[:3]]}
    options = {
        "cuts": 500.5,
        "rounding": "none",
        "scale_score": "ss",
        "se": "se",
        "slope": 100,
        "intercept": 500,
    }
    assert doubted("missing-code", classification_accuracy, data, **options).value == str(code)
    assert doubted("missing-code", fit, data, attribute="ss").value == str(code)
    classification_accuracy(data, scale_bounds=[0, 999], **options)


def test_cumulative_frequencies_are_doubted():
    counts = np.array([1, 3, 9, 20, 38, 55, 61, 50, 31, 14, 5])

    def run(values, option="count"):
        options = {option: "k", "score": "raw", "score_range": [0, 10], "reliability": 0.7}
        return classification_accuracy({"raw": range(11), "k": values}, cuts=6, **options)

    for values in (counts.cumsum(), counts[::-1].cumsum()[::-1]):
        assert doubted("hidden-meaning", run, values).option == "count"
    assert doubted("hidden-meaning", run, counts.cumsum() / 2.87, "weight").option == "weight"
    for values in (counts, np.sort(counts)):  # an easy test's may rise all the way
        assert row(run(values), "summary", method="livingston-lewis")["n"] == 287


def test_a_direction_needs_words_that_show_their_order():
    for words in (["low", "high"], ["mild", "severe"], ["5-9", "10-14"]):
        doubted("hidden-meaning", fit, {"y": Y, "x": words * 20}, direction="no,yes")
    for words in (["no", "yes"], ["A", "B"], ["stage 1", "stage 2"]):
        assert ess(fit({"y": Y, "x": words * 20}, direction="no,yes")) == 100


def test_a_misspelt_missing_code_is_doubted_and_an_absent_one_is_not():
    data = {"y": [*Y[1:], "Unknown"], "x": X}
    assert doubted("no-effect", fit, data, missing=["unkown"]).value == "Unknown"
    assert classes(fit(data, missing=["unknown", "refused", -9])) == ["no", "yes"]


def test_ids_are_no_default_attributes_but_measurements_are():
    ids = {"who": NAMES, "v1": RANDOM.permutation(N) + 1, "PatientID": np.arange(N) * 37 + 500}
    measures = {"rank": range(1, N + 1), "cost": np.arange(N) * 37 + 500, "theta": THETA}
    data = {"y": Y, "site_id": RATINGS} | ids | measures
    result = fit(data)
    assert {line["attribute"] for line in rows(result, "summary")} == {"site_id", *measures}
    assert any("'who', 'v1', 'PatientID'" in note for note in result.notes)
    named = fit(data, attribute="v1", categorical="site_id")
    assert {line["attribute"] for line in rows(named, "summary")} == {"v1", "site_id"}


@pytest.mark.parametrize("label", ["Razem", "All patients", "Ortalama", "MW"])
def test_a_last_row_is_told_by_its_numbers_in_any_language(label, csv):
    for number in (f"{sum(X):g}", f"{np.mean(X):.3f}"):
        lines = csv("name,y,x", *CASES, f"{label},no,{number}")
        assert doubted("not-a-case", fit, lines, attribute="x").row == N + 1
    for number in (round(np.mean(X)), 52.125, 2 * max(X)):
        lines = csv("name,y,x", *CASES, f"{label},no,{number}")
        assert row(fit(lines, attribute="x"), "summary")["n"] == N + 1


@pytest.mark.parametrize("last", ["Max,no,44,,,", "Al,no,44,1,1,average", "Al,no,44,max,1,"])
def test_a_summary_s_word_in_an_ordinary_row_passes(last, csv):
    lines = csv("name,y,x,dose,visits,comment", *(f"{case},10,2," for case in CASES), last)
    assert row(fit(lines, attribute="x"), "summary")["n"] == N + 1


def test_a_pivot_table_s_empty_cells_are_zeros_where_its_margins_agree(csv):
    head = "Row Labels,neg,pos,(blank),Grand Total"
    pivot = csv(head, "well,40,10,,50", "ill,,25,,25", "(blank),,,,", "Grand Total,40,35,,75")
    summary = row(oda(pivot, crosstab="rows"), "summary")
    assert (summary["n"], summary["ess"]) == (75, pytest.approx(80))
    first = csv(",N,neg,pos", "well,50,40,10", "ill,30,5,25")
    assert ess(oda(first, crosstab="rows")) == pytest.approx(190 / 3)
    doubted(
        "not-a-case", oda, csv(",neg,pos,% pos", "well,40,10,20", "ill,5,25,83"), crosstab="rows"
    )


def test_typography_makes_no_other_label():
    y = ["can't walk", "can't walk", "can\u2019t  walk", "walks"]
    assert classes(fit({"y": y, "x": [1, 2, 3, 4]})) == ["can't walk", "walks"]


@pytest.mark.parametrize(
    ("column", "values", "code"),
    [
        ("x", RATINGS, -1),
        ("x", ["red", "blue"] * (N // 2), "-99"),
        ("y", [0, 1] * (N // 2), 8),
        ("y", [0, 1] * (N // 2), -1),
        ("y", Y, "--"),
    ],
)
def test_a_code_beside_ratings_or_words_is_doubted(column, values, code):
    data = {"y": Y, "x": X} | {column: [*values[:9], code, code, *values[11:]]}
    assert doubted("missing-code", fit, data).value == str(code)
    assert row(fit(data, missing=[code]), "summary")["n"] == N - 2


def test_a_value_labelled_as_unknown_is_doubted_only_at_an_end_of_its_scale():
    def labelled(value):
        about = ColumnMetadata(value_labels=[(value, "Don't know")])
        schema = pa.schema([("y", pa.string()), about.attached_to(pa.field("x", pa.int64()))])
        return pa.table([Y, RATINGS], schema)

    assert doubted("missing-code", fit, labelled(5)).value == "5"
    assert row(fit(labelled(5), missing=["don't know"]), "summary")["n"] == N - N // 5
    assert row(fit(labelled(3)), "summary")["n"] == row(fit(labelled(9)), "summary")["n"] == N


@pytest.mark.parametrize(("x", "code"), [(X, -9), (X, 999), (RATINGS, 9)])
def test_one_new_case_shows_a_code_beside_the_training_values(x, code):
    data = {"y": Y, "x": x}
    rules = fit(data).tables["rules"]
    assert doubted("missing-code", oda, {"x": [code]}, rule=rules).value == str(code)
    doubted("missing-code", fit, data, holdout={"y": ["no"], "x": [code]})
    scored = oda({"x": [code, max(x) + 1]}, rule=rules, missing=[code])
    assert [line["predicted"] is None for line in rows(scored, "predictions")] == [True, False]


def test_a_value_within_the_training_values_is_no_code():
    rules = fit({"y": Y, "x": range(61, 61 + N)}).tables["rules"]
    scored = oda({"x": [70, 71, 72] * 4 + [99]}, rule=rules)
    assert None not in [line["predicted"] for line in rows(scored, "predictions")]


@pytest.mark.parametrize("labels", [("Keskiarvo", "Keskihajonta"), (None, None)])
def test_a_mean_is_told_by_its_numbers_above_an_sd(labels):
    ids, se = [f"S{n}" for n in range(N)], [0.3, 0.4] * (N // 2)
    theta = [*THETA, round(np.mean(THETA), 2), round(np.std(THETA), 2)]
    data = {"id": [*ids, *labels], "theta": theta, "se": [*se, 0.35, 0.05]}
    assert doubted("not-a-case", rudner, data).row == N + 1


def test_the_mean_of_a_long_last_group_is_doubted():
    size = 150 * N
    data = {
        "id": [*(f"S{n}" for n in range(size)), "North District Average"],
        "theta": [*THETA * 150, 0.1],
        "se": [0.3] * (size + 1),
        "school": [*["Elm"] * size, None],
    }
    assert doubted("not-a-case", rudner, data).row == size + 1


COUNTED = {"y": ["no"] * 3 + ["yes"] * 3, "x": [1, 2, 3] * 2, "Freq": [9, 5, 1, 2, 4, 8]}


@pytest.mark.parametrize("options", [{}, {"attribute": "x"}])
def test_a_frequency_table_needs_its_count(options):
    assert doubted("not-a-case", fit, COUNTED, **options).column == "Freq"
    assert row(fit(COUNTED, count="Freq", **options), "summary")["n"] == 29


def test_cases_may_have_a_count_among_their_attributes():
    counts = RANDOM.integers(0, 9, N).tolist()
    for x in (X, RANDOM.integers(1, 4, N).tolist()):
        assert row(fit({"y": Y, "x": x, "count": counts}), "summary", attribute="count")["n"] == N


def test_a_running_total_is_no_count():
    running = np.cumsum(COUNTED["Freq"]).tolist()
    doubted("hidden-meaning", fit, COUNTED | {"CumFreq": running}, count="CumFreq")
    table = {"x": ["a", "b"], "no": [9, 2], "yes": [1, 8], "Cumulative": [10, 20]}
    doubted("not-a-case", oda, table, crosstab="columns")


def test_empty_columns_beside_a_table_of_counts_play_no_part(csv):
    result = oda(csv("x,no,yes,,", "a,9,1,,", "b,2,8,,"), crosstab="columns")
    assert row(result, "summary")["n"] == 20
    with pytest.raises(InputError, match="two or more rows"):
        oda(csv("x,no,yes,maybe"), crosstab="columns")
