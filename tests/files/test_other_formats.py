"""Workbooks, Arrow, and the files of SPSS, SAS and Stata with their labels and missing codes."""

import gzip
import re
import subprocess

import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
import xlsxwriter
from pyarrow import feather

import cutscore_formats
from cutscore import InputError, LimitError, classification_accuracy, optimal_discriminant
from cutscore_api.metadata import ColumnMetadata
from cutscore_formats import statistical
from tests.files.saving import SAVERS, columns_read, save_workbook, saved
from tests.support import program, row

ITEMS = {"item": ["q1", "q2"], "b": [-0.5, 0.5]}
TEST = {"items": ITEMS, "scaling": 1, "cuts": 0, "method": "latent", "examinees": True}
TABLE = [["id", "x"], ["007", 1.234], ["8", 2]]
READ = {"id": ["007", "8"], "x": [1.234, 2]}


def probabilities(data, **options):
    return classification_accuracy(data, **TEST, **options).tables["examinees"]["p_1"].to_pylist()


def test_the_sheet_with_the_table_is_found(tmp_path):
    shifted = [[], [None, "Title"], *([None, *cells] for cells in TABLE)]
    path = save_workbook(tmp_path / "a.xlsx", Notes=[["Read me"], ["Year", 2024]], Data=shifted)
    assert columns_read(path) == READ


def test_two_tables_need_a_choice(tmp_path):
    path = save_workbook(tmp_path / "a.xlsx", Old=[["x"], [1], [2]], New=TABLE)
    with pytest.raises(InputError, match=r"'Old', 'New'.*`sheet`") as refusal:
        columns_read(path)
    assert refusal.value.option == "sheet"
    with pytest.raises(InputError, match="Did you mean 'New'"):
        columns_read(path, sheet="Neww")
    assert columns_read(path, sheet="new") == columns_read(path, sheet="2") == READ


def test_data_and_items_may_share_a_workbook(tmp_path):
    items = [list(ITEMS), *zip(*ITEMS.values(), strict=True)]
    path = save_workbook(tmp_path / "a.xlsx", R=[["q1", "q2"], [1, 0], [0, 0]], I=items)
    options = TEST | {"items": path, "sheet": {"data": "R", "items": "I"}}
    found = classification_accuracy(path, **options).tables["examinees"]["p_1"].to_pylist()
    assert found == probabilities({"q1": [1, 0], "q2": [0, 0]})


def test_a_stored_number_among_texts_keeps_its_digits(tmp_path):
    rows = [["id", "item", "x"], [1.234, "a", "7"], [2, 1.234, 1.234], ["b", "c", "1,234.5"]]
    assert columns_read(save_workbook(tmp_path / "a.xlsx", Data=rows)) == {
        "id": ["1.234", "2", "b"],
        "item": ["a", "1.234", "c"],
        "x": [7, 1.234, 1234.5],
    }


def test_a_portable_file_keeps_long_whole_numbers(tmp_path):
    table = pa.table({"ID": [123456789012345.0, 123456789012346.0]})
    assert columns_read(saved(table, tmp_path, "spss.por")) == table.to_pydict()


def test_a_packed_file_needs_scratch_space(tmp_path, monkeypatch):
    path = saved(NUMBERS, tmp_path, "table.parquet")
    path.write_bytes(gzip.compress(path.read_bytes()))
    assert columns_read(path) == NUMBERS.to_pydict()
    monkeypatch.setenv("CUTSCORE_SCRATCH", str(tmp_path / "absent"))
    with pytest.raises(LimitError, match="The scratch folder cannot be written"):
        columns_read(path)


def test_a_spreadsheet_error_is_named_and_not_dropped(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for number, cells in enumerate([["theta", "se"], [1.234, 0.3], [0.5, 0.3], [None, 0.3]]):
            sheet.write_row(number, 0, cells)
        sheet.write_formula(3, 0, "=1/0", None, "#DIV/0!")
    with pytest.raises(InputError, match="row 3: '#DIV/0!' is not a number"):
        classification_accuracy(tmp_path / "a.xlsx", cuts=0)


@pytest.mark.parametrize("suffix", ["sav", "zsav", "por"])
def test_spss_missing_codes_labels_and_order(tmp_path, suffix):
    command = {"sav": "SAVE", "zsav": "SAVE /ZCOMPRESSED /", "por": "EXPORT"}[suffix]
    syntax = f"""
DATA LIST LIST /q1 q2 grade x.
BEGIN DATA
1 9 1 .1755
-7 1 1 .1
0 8 2 .5
. 1 2 .7
1 1 9 .9
END DATA.
MISSING VALUES q1 (LO THRU -1) q2 (8, 9) grade (9).
VALUE LABELS grade 1 'Low' 2 'High' 9 'Refused'.
{command} OUTFILE='a.{suffix}'.
"""
    subprocess.run([program("pspp")], input=syntax, text=True, cwd=tmp_path, check=True)
    path = tmp_path / f"a.{suffix}"
    q1 = [1, None, 0, None, 1]
    assert probabilities(path) == probabilities({"q1": q1, "q2": [None, 1, None, 1, 1]})
    assert probabilities(path, omitted=8) == probabilities({"q1": q1, "q2": [None, 1, 0, 1, 1]})
    result = optimal_discriminant(path, class_="grade", attribute="x")
    assert result.tables["classes"]["class"].to_pylist() == ["Low", "High"]
    assert row(result, "summary")["missing"] == 1
    assert columns_read(path)["X" if suffix == "por" else "x"][0] == 0.1755


def test_a_portable_file_declares_the_same_missing_codes_as_a_sav(tmp_path):
    syntax = """
DATA LIST LIST /a b c d (F8.3) name (A8).
BEGIN DATA
99.9 1e9 -2.5 1 '8/B'
1.5 2 0 27000 none
END DATA.
MISSING VALUES a (99.9, -1, 27000) b (90 THRU HI, 7) c (-3 THRU -.001) name ('none', '8/B').
VARIABLE LABELS a '81/ looks like a code, and this label is long enough to cross the end of a line'.
VALUE LABELS a 99.9 'Absent'.
SAVE OUTFILE='a.sav'.
MISSING VALUES b (90 THRU 99, 7).
EXPORT OUTFILE='a.por'.
"""
    subprocess.run([program("pspp")], input=syntax, text=True, cwd=tmp_path, check=True)
    # PSPP exports THRU HI wrongly, so 90 THRU 99 is made into it here.
    text = b"".join((tmp_path / "a.por").read_bytes().splitlines()).replace(b"B30/39/", b"A30/")
    (tmp_path / "a.por").write_bytes(b"\n".join(re.findall(b".{1,80}", text)))
    [sav], [por] = (cutscore_formats.read(tmp_path / name).open() for name in ("a.sav", "a.por"))
    assert por.columns == sav.columns
    for ours, theirs in zip(por.schema, sav.schema, strict=True):
        found, wanted = ColumnMetadata.of(ours), ColumnMetadata.of(theirs)
        assert (found.missing, found.missing_ranges) == (wanted.missing, wanted.missing_ranges)
        assert (found.label, found.value_labels) == (wanted.label, wanted.value_labels)
    assert list(ColumnMetadata.of(por.schema[0]).missing) == [99.9, -1, 27000]


def _tagged_xpt(frame, path, missing_user_values):
    """The library writes none, but a transport file's .A is the letter and seven zero bytes."""
    numbers = frame.replace({"A": 4096.0, "B": 8192.0}).astype(
        dict.fromkeys(missing_user_values, float)
    )
    pyreadstat.write_xport(numbers, path)
    content = path.read_bytes()
    for number, letter in ((b"D\x10", b"A\0"), (b"D\x20", b"B\0")):
        assert content.count(number + bytes(6)) == 1
        content = content.replace(number + bytes(6), letter + bytes(6))
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("write", "tags"),
    [(pyreadstat.write_sas7bdat, "AB"), (_tagged_xpt, "AB"), (pyreadstat.write_dta, "ab")],
)
def test_lettered_missing_values_can_each_be_omitted(tmp_path, write, tags):
    frame = pd.DataFrame({"q1": [1.0, *tags, None], "q2": [0.0, 1.0, 1.0, 1.0]})
    write(frame, tmp_path / "a", missing_user_values={"q1": list(tags)})
    q2 = [0, 1, 1, 1]
    assert probabilities(tmp_path / "a") == probabilities({"q1": [1, None, None, None], "q2": q2})
    omitted = probabilities(tmp_path / "a", omitted=f".{tags[1]}")
    assert omitted == probabilities({"q1": [1, None, 0, None], "q2": q2})


def test_a_transport_file_keeps_its_letters_in_every_piece(tmp_path, monkeypatch):
    monkeypatch.setattr(statistical, "_PIECE_CELLS", 2 * 700)
    codes = [1.0, None] * 500
    codes[600], codes[900] = "A", "B"
    frame = pd.DataFrame({"wide": ["Z" * 2000] * 1000, "q": codes})
    _tagged_xpt(frame, tmp_path / "a", {"q": ["A", "B"]})
    spelled = {1.0: "1", None: None, "A": ".A", "B": ".B"}
    assert columns_read(tmp_path / "a", ["q"])["q"] == [spelled[code] for code in codes]


def test_statas_single_precision_score_still_equals_its_cut(tmp_path):
    frame = pd.DataFrame({"theta": [0.7], "se": [0.3]}, dtype="float32")  # stored as 0.69999999
    frame.to_stata(tmp_path / "a.dta", write_index=False)
    result = classification_accuracy(tmp_path / "a.dta", cuts=0.7, examinees=True)
    assert str(row(result, "examinees")["assigned_level"]) == "2"


def test_dictionaries_views_and_extension_columns(tmp_path):
    levels = pa.DictionaryArray.from_arrays(
        pa.array([1, 1, 0, 0], pa.uint8()), ["low", "high"], ordered=True
    )
    vctrs = {"ARROW:extension:name": "arrow.r.vctrs", "ARROW:extension:metadata": "A\n3\n"}
    fields = [
        ("y", levels.type),
        pa.field("x", pa.float64(), metadata=vctrs),
        ("v", pa.string_view()),
    ]
    table = pa.table([levels, [4.0, 3.0, 2.0, 1.0], list("aabb")], schema=pa.schema(fields))
    feather.write_feather(table, tmp_path / "a.feather")
    result = optimal_discriminant(tmp_path / "a.feather", class_="y")
    assert result.tables["summary"]["ess"].to_pylist() == [100, 100]
    assert result.tables["classes"]["class"].to_pylist()[:2] == ["low", "high"]


BINARY = [name for name in SAVERS if not name.endswith((".csv", ".txt"))]
NUMBERS = pa.table({"N": [float(number) for number in range(1, 1001)]})


@pytest.mark.parametrize("name", [name for name in BINARY if name.startswith("s")])
@pytest.mark.parametrize("piece", [250, 300])
def test_pieces_join_up(tmp_path, monkeypatch, name, piece):
    monkeypatch.setattr(statistical, "_PIECE_CELLS", piece)
    assert columns_read(saved(NUMBERS, tmp_path, name)) == NUMBERS.to_pydict()


@pytest.mark.parametrize("how", [{}, {"row_compress": True}, {"compress": True}])
def test_an_spss_file_s_plain_numbers_stay_in_step_with_its_other_columns(
    tmp_path, monkeypatch, how
):
    monkeypatch.setattr(statistical, "_PIECE_CELLS", 4 * 30)
    numbers = [None if number % 7 == 0 else number / 4 for number in range(100)]
    columns = {"text": list(map(str, range(100))), "plain": numbers, "money": numbers[::-1]}
    columns["coded"] = [9.0, 1.0] * 50
    about = {"variable_format": {"money": "DOLLAR8.2"}, "missing_ranges": {"coded": [9]}}
    pyreadstat.write_sav(pd.DataFrame(columns), tmp_path / "a.sav", **about, **how)
    batches = list(cutscore_formats.read(tmp_path / "a.sav").open())
    assert pa.Table.from_batches(batches).equals(pa.table(columns))


@pytest.mark.parametrize("name", BINARY)
def test_a_file_cut_off_is_refused(tmp_path, name):
    path = saved(NUMBERS, tmp_path, name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4 + 1])
    with pytest.raises(InputError, match="Cannot read"):
        columns_read(path)


@pytest.mark.parametrize("name", SAVERS)
def test_no_rows_is_no_result(tmp_path, name):
    empty = pa.table({"theta": pa.array([], pa.float64()), "se": pa.array([], pa.float64())})
    with pytest.raises(InputError):
        classification_accuracy(saved(empty, tmp_path, name), cuts=0)
