"""The analysis says what a column is, and a column that plays no part cannot fail it."""

import datetime
import decimal
import subprocess

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
from pyarrow import feather

from cutscore import InputError, classification_accuracy, optimal_discriminant
from cutscore_formats import delimited
from cutscore_server.data import numerals
from tests.files.saving import as_csv, save_workbook
from tests.support import program, row

SCORES = {"theta": [-0.5, 0.25, 1.5], "se": [0.3, 0.4, 0.5]}


def accuracy(data, **options):
    result = classification_accuracy(data, cuts=0, method="rudner", **options)
    return row(result, "summary")["accuracy"]


def group_sizes(data, **options):
    result = classification_accuracy(data, cuts=0, method="rudner", group="g", **options)
    return {line["group"]: line["n"] for line in result.tables["summary"].to_pylist()[1:]}


def with_column(cells, separator=","):
    rows = [[*SCORES, "g"], *zip(*SCORES.values(), cells, strict=True)]
    return as_csv(rows, separator)


@pytest.mark.parametrize(
    "typed", [["1.1", "1.10", ".5"], ["007", "7", "TRUE"], ["1,1", "1,10", "2"]]
)
def test_groups_keep_their_text(tmp_path, typed):
    (tmp_path / "a.csv").write_text(with_column(typed))
    rows = [[*SCORES, "g"], *zip(*SCORES.values(), typed, strict=True)]
    for path in (tmp_path / "a.csv", save_workbook(tmp_path / "a.xlsx", Data=rows)):
        assert group_sizes(path) == dict.fromkeys(typed, 1)


def test_a_workbooks_stored_number_is_a_label_as_it_shows(tmp_path):
    rows = [[*SCORES, "g"], *zip(*SCORES.values(), [1.234, 2, "2.10"], strict=True)]
    path = save_workbook(tmp_path / "a.xlsx", Data=rows)
    assert group_sizes(path) == {"1.234": 1, "2": 1, "2.10": 1}


def test_padding_is_no_part_of_a_code(tmp_path):
    (tmp_path / "a.csv").write_text(with_column(["a", "a\0\0", "u\u0308"]), "utf-8")
    assert group_sizes(tmp_path / "a.csv") == {"a": 2, "ü": 1}
    (tmp_path / "a.csv").write_text(with_column(["1,00", "1", ",00"], ";"))
    assert group_sizes(tmp_path / "a.csv") == {"0": 1, "1": 2}


def test_invisible_marks_are_no_part_of_a_name(tmp_path):
    (tmp_path / "a.csv").write_text(
        "\ufeff\ufefftheta,se\u200b\n-0.5,0.3\n0.25,0.4\n1.5,0.5\n", "utf-8"
    )
    assert accuracy(tmp_path / "a.csv") == accuracy(SCORES)


def test_a_guessed_character_set_is_stated(tmp_path, monkeypatch, where):
    monkeypatch.setattr(delimited, "PIECE_BYTES", 256)
    monkeypatch.setattr(delimited, "_BYTES_A_COLUMN", 1)
    text = "theta,se,g\n0.5,0.3,Süd\n" + "0.5,0.3,a\n-0.5,0.3,a\n" * 2000
    for encoding, stated in (("utf-8", 0), ("utf-8-sig", 0), ("cp1252", 1), ("utf-16", 1)):
        (tmp_path / "a.csv").write_bytes(text.encode(encoding))
        result = classification_accuracy(tmp_path / "a.csv", cuts=0, method="rudner", server=where)
        assert sum("character set" in note for note in result.notes) == stated
    (tmp_path / "a.csv").write_bytes("theta,se,Школа\n0.5,0.3,a\n".encode("cp1251"))
    with pytest.raises(InputError, match=r"character set .* Windows-1252"):
        accuracy(tmp_path / "a.csv", group="Школа")


def _bad_byte_csv(path):
    path.write_bytes(with_column(["a", "b", "c"]).encode().replace(b"b", b"\x81"))


def _bad_byte_sav(path):
    pyreadstat.write_sav(pd.DataFrame(SCORES | {"g": ["a", "QQQ", "c"]}), path)
    path.write_bytes(path.read_bytes().replace(b"QQQ", b"Q\xffQ"))


def _bad_byte_arrow(path):
    texts = pa.array([b"a", b"\xff", b"c"]).view(pa.string())
    feather.write_feather(pa.table(SCORES | {"g": texts}), path)


def _bad_date(path):
    frame = pd.DataFrame(SCORES | {"g": [1e15, 2, 3]})
    pyreadstat.write_xport(frame, path, variable_format={"g": "DATE9."})


@pytest.mark.parametrize(
    ("save", "words"),
    [
        (_bad_byte_csv, "character set"),
        (_bad_byte_sav, "character set"),
        (_bad_byte_arrow, "character set"),
        (_bad_date, "not dates"),
    ],
)
def test_an_unreadable_column_fails_only_if_it_is_used(tmp_path, save, words):
    save(tmp_path / "a")
    assert accuracy(tmp_path / "a") == accuracy(SCORES)
    with pytest.raises(InputError, match=f"Column 'g' .*{words}"):
        group_sizes(tmp_path / "a")


def test_an_ambiguous_number_fails_only_if_it_is_used(tmp_path):
    (tmp_path / "a.csv").write_text("y;x;w\n0;1;1,234\n1;2;2,345\n")
    assert row(optimal_discriminant(tmp_path / "a.csv", class_="y", attribute="x"), "summary")
    with pytest.raises(InputError, match="'1,234' could have") as refusal:
        optimal_discriminant(tmp_path / "a.csv", class_="y", attribute="w")
    assert (refusal.value.option, refusal.value.column, refusal.value.row) == ("decimal", "w", 1)


ODD_VALUES = [
    [[1], [2, 3], []],
    [{"a": 1}, {"a": "x"}, None],
    [b"\xff", b"", b"a"],
    pd.Series(["\ud800", "a", "b"], dtype=object),
    [1j, 2j, 3j],
    [object(), 1, "a"],
    [2**80, 1, 2],
    [decimal.Decimal("Infinity"), decimal.Decimal(1), None],
    [datetime.date.max, datetime.time(1), datetime.timedelta(1)],
    [np.zeros((2, 2))] * 3,
    pd.arrays.SparseArray([0, 1, 0]),
    pd.period_range("2024", periods=3, freq="M"),
    pd.Categorical([1, "1", 1], [1, "1"], ordered=True),
    pd.Categorical([b"\xff", b"a", b"a"], ordered=True),
]
ODD_TABLES = [
    *(pd.DataFrame(SCORES | {"odd": values}) for values in ODD_VALUES),
    pl.DataFrame(SCORES | {"odd": pl.Series([object()] * 3, dtype=pl.Object)}),
    pl.DataFrame(SCORES | {"odd": pl.Series([1, 2, 3], dtype=pl.Int128)}),
    pl.DataFrame(SCORES | {"odd": [{"a": [1]}] * 3}),
    pa.table(SCORES | {"odd": pa.DictionaryArray.from_arrays([0, 0, 0], [[1]], ordered=True)}),
    pa.table(SCORES | {"odd": pa.RunEndEncodedArray.from_arrays([3], ["a"])}),
]


@pytest.mark.parametrize("table", ODD_TABLES)
def test_an_unused_column_may_hold_anything(table):
    assert accuracy(table) == accuracy(SCORES)


@pytest.mark.parametrize("command", ["SAVE", "EXPORT"])
def test_a_saved_weight_is_a_doubt_unless_it_is_given(tmp_path, command):
    width = 600 if command == "SAVE" else 20
    syntax = f"""
DATA LIST LIST /note (A{width}) y x n (F8) name (A9).
BEGIN DATA
a 0 1 5 b
a 0 2 1 b
a 1 1 1 b
a 1 2 5 b
END DATA.
WEIGHT BY n.
{command} OUTFILE='a.sav'.
"""
    subprocess.run([program("pspp")], input=syntax, text=True, cwd=tmp_path, check=True)

    def n(**options):
        result = optimal_discriminant(tmp_path / "a.sav", class_="y", attribute="x", **options)
        return row(result, "summary")["n"]

    with pytest.raises(InputError, match=r"(?i)weighted by 'n'") as doubt:
        n()
    assert doubt.value.accept == "no-effect"
    assert (n(count="n"), n(weight="N"), n(accept="no-effect")) == (12, 4, 4)


@pytest.mark.parametrize("typed", [0.7, -1.1, 0.1755, 412.3])
@pytest.mark.parametrize("kind", ["float32", "float64"])
def test_a_single_precision_score_equals_its_cut(typed, kind):
    scores = {"theta": np.float32([typed, typed - 1]).astype(kind), "se": [0.5, 0.5]}
    result = classification_accuracy(scores, cuts=typed, method="rudner", examinees=True)
    assert list(map(str, result.tables["examinees"]["assigned_level"].to_pylist())) == ["2", "1"]


@pytest.mark.parametrize("seed", range(12))
def test_neither_row_order_nor_blocks_change_a_result(tmp_path, monkeypatch, seed):
    """A few rows alone show what the marks are and which groups there are."""
    random = np.random.default_rng(seed)
    separator, mark = [(",", "."), (";", ","), ("\t", ","), (";", "."), (",", ",")][seed % 5]
    thetas = [*(random.integers(1001, 3000, 297) / 1000), 0.5, -2.0, np.nan]
    groups = [*random.choice(["1", "2"], 296), "1.1", "1.10", "01", "Süd\n2"]
    table = {"theta": thetas, "se": [1] * 300, "g": groups}
    typed = [f"{t:.3f}".replace(".", mark).replace("nan", "n/a") for t in thetas]
    rows = list(zip(typed, table["se"], groups, strict=True))

    def summary(data):
        result = classification_accuracy(data, cuts=2, method="rudner", group="g")
        return {
            g["group"]: (g["n"], g["accuracy"] or 0) for g in result.tables["summary"].to_pylist()
        }

    expected = summary(table)
    monkeypatch.setattr(delimited, "_BYTES_A_COLUMN", 1)
    for order in (rows, rows[::-1], [rows[n] for n in random.permutation(300)]):
        monkeypatch.setattr(delimited, "PIECE_BYTES", int(random.integers(100, 3000)))
        (tmp_path / "a.csv").write_bytes(as_csv([list(table), *order], separator).encode())
        found = summary(tmp_path / "a.csv")
        assert found.keys() == expected.keys()
        for group, figures in expected.items():
            assert found[group] == pytest.approx(figures, rel=1e-12)


def test_a_mark_that_shows_too_late_to_wait_for_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr(numerals, "_MOST_WAITING_BYTES", 100)
    monkeypatch.setattr(delimited, "PIECE_BYTES", 256)
    monkeypatch.setattr(delimited, "_BYTES_A_COLUMN", 1)
    (tmp_path / "a.tsv").write_text("theta\tse\n" + "1.234\t1\n" * 500 + "1.234,5\t1\n")
    with pytest.raises(InputError, match=r"'1.234,5' is not a number where `decimal` is point"):
        accuracy(tmp_path / "a.tsv")


def test_ids_lose_their_padding(tmp_path):
    (tmp_path / "a.csv").write_text("theta,id,se\n1, a1 ,0.3\n-1,b2  ,0.3\n")
    result = classification_accuracy(tmp_path / "a.csv", cuts=0, id="id", examinees=True)
    assert result.tables["examinees"]["id"].to_pylist() == ["a1", "b2"]


@pytest.mark.parametrize("gap", ["\u00a0", "\u202f", "'", "\u2019"])
def test_amounts_that_all_differ_are_no_ids(tmp_path, gap):
    lines = [f"{n // 10};{n % 3};{n + 1}{gap}250,5" for n in range(20)]
    (tmp_path / "a.csv").write_text("\n".join(["y;x;cost", *lines]), "utf-8")
    result = optimal_discriminant(tmp_path / "a.csv", class_="y", iterations=0)
    assert row(result, "summary", attribute="cost")["ess"] == 100


def test_what_stands_beside_and_below_a_sheets_table_plays_no_part(tmp_path):
    cases = [["no", 1], ["no", 2], ["yes", 3], ["yes", 4]]
    beside = [[*cases[0], None, "Mean", 2.5], [*cases[1], None, "SD", 1.3], *cases[2:]]
    path = save_workbook(tmp_path / "a.xlsx", data=[["y", "x"], *beside, [], ["From the clinic"]])
    result = optimal_discriminant(path, class_="y", iterations=0)
    found = row(result, "summary")
    assert (found["attribute"], found["n"], found["missing"], found["ess"]) == ("x", 4, 0, 100)
    assert any("'From the clinic'" in note for note in result.notes)


def test_names_under_a_row_of_labels_are_pointed_to(tmp_path):
    labels = ["Ability estimate", "Its standard error", "First item"]
    rows = [labels, [*SCORES, "q1"], *zip(*SCORES.values(), [0, 1, 1], strict=True)]
    (tmp_path / "a.csv").write_text(as_csv(rows), newline="")
    items = {"items": [{"name": "q1", "b": 0}], "scaling": 1}
    for path in (tmp_path / "a.csv", save_workbook(tmp_path / "a.xlsx", Data=rows)):
        for options in ({}, {"theta": "Theta"}, items):
            with pytest.raises(InputError, match=r"in a row under the header.*`header_row`"):
                classification_accuracy(path, cuts=0, **options)
        assert accuracy(path, header_row=2) == accuracy(SCORES)


def test_a_missing_name_among_the_cases_is_not_taken_for_a_header():
    long = {"measure": ["theta", "se"] * 3, "value": [0.1, 0.3] * 3}
    with pytest.raises(InputError, match="There are: 'measure', 'value'"):
        classification_accuracy(long, cuts=0)


def test_levels_from_zero_are_read_once_they_are_listed():
    data = SCORES | {"passed": [0, 1, 1]}
    with pytest.raises(InputError, match=r"'0' is not a level.*start at 0.*`labels`"):
        accuracy(data, level="passed")
    assert accuracy(data, level="passed", labels=[0, 1]) == accuracy(SCORES)
