"""Keys, declared codes and blank answers."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from cutscore import InputError
from cutscore_api.metadata import ColumnMetadata
from tests.accuracy.simulate import analyse, as_table, figures, make_answers, make_items
from tests.support import row, rows

RANDOM = np.random.default_rng(0)
ITEMS = make_items(RANDOM, 8, ("2pl",))
ANSWERS = make_answers(RANDOM, ITEMS, RANDOM.normal(size=200))
OPTIONS = {"cuts": 0, "method": "latent"}
WANTED = figures(analyse(as_table(ITEMS, ANSWERS), ITEMS, **OPTIONS))


def answered(right, wrong, others=("B", "C")):
    """The first item has these right and wrong answers in turn, and the rest have `others`."""
    first = [(right if x else wrong) for x in ANSWERS[:, 0]]
    first = [each[index % len(each)] for index, each in enumerate(first)]
    return as_table(ITEMS, np.where(ANSWERS, *others)).set_column(0, "q1", [first])


def labelled(table, labels):
    return table.cast(pa.schema(map(ColumnMetadata(value_labels=labels).attached_to, table.schema)))


def assert_as_scored(data, items=ITEMS, **options):
    assert_allclose(figures(analyse(data, items, **OPTIONS, **options)), WANTED, atol=1e-9)


TYPED = [
    (".5|0.50", [".5", "0.50", "0.5"], ["5", "96", "-9", "1/3", "x+2"]),
    ("2.5", ["2,5", "2.50"], ["25", "5,2"]),
    ("TRUE", ["TRUE", "true"], ["FALSE"]),
    ("f", ["F"], ["T"]),
    ("007", ["007"], ["7", "070"]),
    ("1.10", ["1.10"], ["1.1"]),
    ("1/2", ["1/2"], ["2/1", "12"]),
    ("paris", ["Paris ", "PARIS"], ["Rome", "None"]),
    ("Y", ["y"], ["N"]),
    ("G", ["G"], ["F", "H", "J", "K"]),
    ("B", ["b"], ["A", "C", "H"]),
    ("3", ["3", "3.0"], ["9", "96", "2.5"]),
    ("12", ["12"], ["8", "96"]),
]


@pytest.mark.parametrize(("key", "right", "wrong"), TYPED)
def test_a_key_compares_what_was_typed(key, right, wrong, tmp_path):
    data = answered(right, wrong)
    assert_as_scored(data, key=[key, *"bbbbbbb"])
    items = pd.DataFrame(ITEMS).assign(key=[key, *"BBBBBBB"])
    assert_as_scored(data, items)
    data.to_pandas().to_csv(tmp_path / "data.csv", index=False)
    items.to_csv(tmp_path / "items.csv", index=False)
    assert_as_scored(tmp_path / "data.csv", tmp_path / "items.csv")


@pytest.mark.parametrize(
    ("key", "right", "wrong"),
    [
        (".50", [0.5], [2.0, 0.55]),
        ("1/2", [0.5], [0.25]),
        ("007", [7], [70]),
        ("TRUE", [True], [False]),
        ("F", [False], [True]),
        ("1", ["TRUE"], ["FALSE"]),
    ],
)
def test_a_key_matches_stored_numbers_and_logical_values(key, right, wrong, tmp_path):
    data = answered(right, wrong).to_pandas()
    assert_as_scored(data, key=[key, *"BBBBBBB"])
    data.to_excel(book := tmp_path / "data.xlsx", index=False)
    assert_as_scored(book, key=[key, *"BBBBBBB"])


@pytest.mark.parametrize(
    ("key", "equal"),
    [
        (".75", "3/4"),
        ("3/4", "0.75"),
        ("3/4", "6/8"),
        (".75", "75%"),
        ("1.5", "1 1/2"),
        ("1000", "1,000"),
    ],
)
def test_the_key_s_number_in_another_form_is_doubted(key, equal):
    with pytest.raises(InputError, match="equals the key") as caught:
        assert_as_scored(answered([key, equal], ["2/3"]), key=[key, *"BBBBBBB"])
    assert (caught.value.accept, caught.value.value) == ("hidden-meaning", equal)
    assert_as_scored(answered([key, equal], ["2/3"]), key=[f"{key}|{equal}", *"BBBBBBB"])
    assert_as_scored(answered([key], [equal]), key=[key, *"BBBBBBB"], accept="hidden-meaning")


@pytest.mark.parametrize(
    ("key", "labels"),
    [("b", "AB"), ("2", "AB"), ("T", "FT"), ("F", "TF"), ("paris", ["Rome", "Paris"]), ("2", "24")],
)
def test_a_key_is_a_code_or_else_a_value_label(key, labels):
    data = labelled(as_table(ITEMS, ANSWERS + 1), list(enumerate(labels, 1)))
    assert_as_scored(data, key=[key] * 8)


@pytest.mark.parametrize(
    ("key", "wrong", "others"),
    [
        ("T", ["F", "N"], "BC"),
        ("F", ["T", "X"], "BC"),
        ("A", ["B", "N"], "TF"),
        ("A", ["B", "*"], "BC"),
        ("A", ["B", "9"], "BC"),
        ("2", ["1", "5", "96"], ("10", "70")),
        ("2", ["1", "9"], "23"),
        ("2", ["4", "6"], "23"),
        ("10|11", ["70", "79", "99"], "23"),
        ("2.5", ["3", "Omitted"], "BC"),
    ],
)
def test_an_answer_outside_its_item_s_alphabet_is_doubted(key, wrong, others):
    data, keys = answered([key.split("|")[0]], wrong, others), [key, *[others[0]] * 7]
    with pytest.raises(InputError) as caught:
        analyse(data, ITEMS, **OPTIONS, key=keys)
    error, first = caught.value, data["q1"].to_pylist().index(wrong[-1]) + 1
    assert (error.reason, error.column, error.row) == ("MISSING_CODE", "q1", first)
    assert error.value == wrong[-1]
    assert_as_scored(data, key=keys, omitted=wrong[-1].lower())
    assert_as_scored(data, key=keys, accept="missing-code")


def test_a_key_that_looks_like_a_missing_value_is_an_answer():
    assert_as_scored(answered(["NA"], ["K", "Cl"]), key=["NA", *"BBBBBBB"])
    assert_as_scored(answered(["NA"], ["K", ""]), key=["NA", *"BBBBBBB"], omitted=[""])


def test_a_sixth_option_follows_a_fifth():
    assert_as_scored(answered(["2"], ["5", "6", "7"], "23"), key="22222222")


def test_a_key_whose_zeros_the_file_has_lost_is_doubted():
    with pytest.raises(InputError, match=r"'0\.5'.*key is '0\.50'"):
        analyse(answered(["0.5"], ["2"]), ITEMS, **OPTIONS, key=["0.50", *"BBBBBBB"])


def test_declared_labels_match_in_any_case_and_one_that_matches_none_is_doubted():
    data = labelled(as_table(ITEMS, np.where(ANSWERS, 1, 9)), [(1, "Right"), (9, "No Response")])
    assert_as_scored(data, omitted="NO RESPONSE")
    for option in ("omitted", "missing"):
        with pytest.raises(InputError, match="Did you mean 'No Response'") as caught:
            analyse(data, ITEMS, **OPTIONS, **{option: "No respnse"})
        assert (caught.value.reason, caught.value.option) == ("NO_EFFECT", option)


def test_a_column_that_is_not_numbered_like_the_others_is_not_scored_unasked():
    data = as_table(ITEMS, ANSWERS, female=ANSWERS[::-1, 0])
    with pytest.raises(InputError, match="'female' would be scored"):
        analyse(data, None, scaling=None, cuts=4, method="livingston-lewis")


def blank_note(result):
    return " ".join(note for note in result.notes if "blank answer" in note)


@pytest.mark.parametrize("layout", ["wide", "strings", "long"])
@pytest.mark.parametrize(
    "options",
    [
        {"cuts": [-0.5, 0.5]},
        {"cuts": [-0.5, 0.5], "method": "rudner", "estimator": "eap", "group": "g"},
        {"cuts": [3, 5], "method": "lee"},
        {"cuts": [3, 5], "method": "livingston-lewis"},
    ],
)
def test_the_note_on_blanks_has_the_pass_rates_of_scoring_them_0(layout, options):
    random = np.random.default_rng(1)
    text = np.where(random.random(ANSWERS.shape) < 0.06, " ", ANSWERS.astype(str))
    text[0], text[1, 0] = " ", "." if layout == "strings" else "1"
    about = {"w": random.uniform(1, 3, 200), "g": ANSWERS[:, 0], "id": np.arange(200)}
    data = as_table(ITEMS, text, **about).to_pandas()
    if layout == "strings":
        data["s"], options = list(map("".join, text)), options | {"response_string": "s"}
    elif layout == "long":
        data, options = data.melt(list(about)), options | {"long": ["id", "variable", "value"]}
    note = blank_note(analyse(data, ITEMS, weight="w", **options))
    assert f"{(text == ' ').sum()} blank answers, from {(text == ' ').any(axis=1).sum()} " in note
    scored = analyse(data, ITEMS, weight="w", omitted=[""], **options)
    wanted = [f"{cut['pass_rate']:.2%}" for cut in rows(scored, "cuts", group=None)[:2]]
    assert re.findall(r"[\d.]+%", note) == wanted
    assert not blank_note(scored)
    no_shows = [note for note in scored.notes if note.startswith("1 examinee omitted every item")]
    assert len(no_shows) == (layout != "long")


@pytest.mark.parametrize("estimator", ["ml", "wle", "map", "eap"])
def test_the_note_on_blanks_is_exact_where_likelihoods_have_several_peaks(estimator):
    random = np.random.default_rng(2)
    bank = make_items(random, 14, ("3pl", "3pl", "3pl", "gpcm"), slopes=(1, 3))
    data = as_table(bank, make_answers(random, bank, random.normal(-1, 2, 5000), absent=0.15))
    options = {"cuts": [-2.5, -1, 0, 1], "method": "latent", "estimator": estimator}
    options |= {"accept": ["other-scale"], "bounds": (-4, 4)}
    wanted = rows(analyse(data, bank, omitted=[""], **options), "cuts")
    note = blank_note(analyse(data, bank, **options))
    assert re.findall(r"[\d.]+%", note) == [f"{cut['pass_rate']:.2%}" for cut in wanted]


@pytest.mark.parametrize("spelled", ["NA", ".", "NULL", "#N/A"])
@pytest.mark.parametrize("key", [None, "BBBBBBBB"])
def test_a_program_s_word_for_an_empty_cell_is_a_blank(spelled, key, tmp_path):
    data = as_table(ITEMS, np.where(ANSWERS, "B", "C") if key else ANSWERS).to_pandas()
    data = data.mask((ANSWERS == 0) & (np.random.default_rng(3).random(ANSWERS.shape) < 0.1))
    data.to_csv(file := tmp_path / "data.csv", na_rep=spelled)
    assert_as_scored(file, key=key, omitted=[""])
    plain = analyse(data, ITEMS, **OPTIONS, key=key)
    assert blank_note(analyse(file, ITEMS, **OPTIONS, key=key)) == blank_note(plain) != ""
    kept_apart = analyse(file, ITEMS, **OPTIONS, key=key, omitted=[""], missing=spelled)
    assert_allclose(figures(kept_apart), figures(plain))


def test_a_file_s_missing_code_for_omitted_answers_gets_a_note():
    about = ColumnMetadata(value_labels=[(8, "Not given"), (9, "Omitted")], missing=[8, 9])
    data = as_table(ITEMS, np.where((ANSWERS == 0) & (np.arange(200)[:, None] < 9), 9, ANSWERS))
    data = data.cast(pa.schema(map(about.attached_to, data.schema)))
    [note] = (note for note in analyse(data, ITEMS, **OPTIONS).notes if "The file marks" in note)
    assert "9 ('Omitted')" in note
    assert note not in analyse(data, ITEMS, **OPTIONS, omitted=9).notes


def test_an_item_that_is_not_on_the_form_is_no_blank():
    bank = [item | {"form": "A"} for item in ITEMS] + [item | {"form": "B"} for item in ITEMS[:6]]
    data = as_table(ITEMS, 1.0 * ANSWERS, form=np.repeat(["A", "B"], 100)).to_pandas()
    data.loc[100:, ["q7", "q8"]] = None
    plain = analyse(data, bank, **OPTIONS)
    assert not blank_note(plain)
    assert_allclose(figures(analyse(data, bank, **OPTIONS, omitted=[""])), figures(plain))


@pytest.mark.parametrize(
    "last",
    [
        {"theta": -99, "se": 0},
        {"theta": -99, "se": "#DIV/0!"},
        {"theta": None, "se": -1, "w": -1, "level": "absent", "form": None},
        {"theta": -99, "form": "none"},
        {"w": -99, "theta": 999},
        {"level": -99, "se": 0},
        {"form": -99, "se": 0, "q1": 7},
    ],
)
def test_a_missing_value_takes_its_row_s_checks_with_it(last):
    theta = np.linspace(-2, 2, 200)
    good = as_table(ITEMS, ANSWERS).to_pandas().assign(theta=theta, se=0.4, w=1, form="A")
    good["level"] = 1 + (theta > 0)
    bank = [item | {"form": "A"} for item in ITEMS]
    options = {name: name for name in ("theta", "se", "level", "form")}
    options |= {"cuts": 0, "weight": "w", "missing": -99, "method": ["rudner", "latent"]}
    data = pd.DataFrame([*good.to_dict("records"), good.iloc[0].to_dict() | last]).astype("string")
    found = analyse(data, bank, **options)
    assert row(found, "summary", method="rudner")["excluded"] == 1
    assert_allclose(figures(found), figures(analyse(good, bank, **options)))
    with pytest.raises(InputError, match="row 1:"):
        analyse(data.assign(se=["0", *data.se[1:]]), bank, **options)
