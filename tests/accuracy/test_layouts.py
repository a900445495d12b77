"""However the responses are laid out or coded, the same answers give the same tables."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from cutscore import InputError
from cutscore_api.metadata import ColumnMetadata
from tests.accuracy.simulate import (
    MIXED,
    analyse,
    as_long,
    as_table,
    figures,
    make_answers,
    make_items,
)
from tests.support import command_tables, row, rows

RANDOM = np.random.default_rng(0)
ITEMS = make_items(RANDOM, 10, MIXED)
ANSWERS = make_answers(RANDOM, ITEMS, RANDOM.normal(size=300), absent=0.2)
ABSENT = np.isnan(ANSWERS)
DIGITS = np.nan_to_num(ANSWERS).astype(int).astype(str)
OPTIONS = {"cuts": [-0.5, 1], "method": ["mislevy", "latent", "rudner", "lee"]}


def assert_as_plain(data, items=ITEMS, **options):
    wanted = figures(analyse(as_table(ITEMS, ANSWERS), ITEMS, **OPTIONS))
    assert_allclose(figures(analyse(data, items, **OPTIONS, **options)), wanted, atol=1e-9)


@pytest.mark.parametrize("blank", ["", " ", ".", ".A", "NA"])
def test_text_cells(blank):
    assert_as_plain(as_table(ITEMS, np.where(ABSENT, blank, DIGITS)))


def test_a_null_is_missing_whatever_bytes_lie_under_it():
    def column(digits, absent):
        text = np.where(absent, b"1", digits.astype("S1")).tobytes()
        starts = np.arange(len(digits) + 1, dtype=np.int32)
        buffers = map(pa.py_buffer, (np.packbits(~absent, bitorder="little"), starts, text))
        return pa.Array.from_buffers(pa.string(), len(digits), list(buffers))

    names = [item["item"] for item in ITEMS]
    assert_as_plain(pa.table(list(map(column, DIGITS.T, ABSENT.T)), names))


def test_columns_of_several_types_read_as_one_type_does():
    table = as_table(ITEMS, ANSWERS)
    kinds = [pa.int8(), pa.string(), pa.float32(), pa.int64(), pa.float64()] * 2
    with_nulls = pa.Table.from_pandas(table.to_pandas())
    assert_as_plain(with_nulls.cast(pa.schema(zip(table.column_names, kinds, strict=True))))


@pytest.mark.parametrize(
    "convert",
    [
        lambda table: table.to_pandas(),
        lambda table: table.to_pandas().astype("Int8"),
        lambda table: table.to_pandas().astype("category"),
        lambda table: pl.from_arrow(table).lazy(),
        lambda table: pl.from_arrow(table).fill_nan(None).cast(pl.Int8).cast(pl.String),
        lambda table: table.to_reader(7),
        lambda table: [table[:100].to_pandas().astype("Int64"), table[100:]],
        lambda table: table.select(table.column_names[::-1]).rename_columns({"q1": " Q1"}),
    ],
)
def test_any_kind_of_table(convert, where):
    assert_as_plain(convert(as_table(ITEMS, ANSWERS)), server=where)


def test_omitted_scores_0_and_missing_is_not_presented():
    coded = np.where(
        ABSENT, -999, np.where(ANSWERS == 0, RANDOM.choice([1, 8], ANSWERS.shape), ANSWERS + 1)
    )
    assert_as_plain(as_table(ITEMS, coded), first_category=1, omitted=8, missing=-999)


def test_a_file_s_own_missing_code_can_be_declared_omitted():
    table = as_table(ITEMS, np.where(ABSENT, 97, np.where(ANSWERS == 0, 98, ANSWERS)))
    said = ColumnMetadata(missing_ranges=[(90, 99)], value_labels=[(98, "Skipped")])
    table = table.cast(pa.schema(map(said.attached_to, table.schema)))
    assert_as_plain(table, omitted=98)
    assert_as_plain(table, omitted="Skipped")


def test_columns_under_other_names_are_taken_in_order():
    renamed = as_table(ITEMS, ANSWERS).rename_columns(list("abcdefghij"))
    assert_as_plain(renamed, responses="a:j")
    assert_as_plain(renamed, [{k: v for k, v in i.items() if k != "item"} for i in ITEMS])
    assert_as_plain(as_table(ITEMS, ANSWERS), responses=[item["item"] for item in ITEMS[::-1]])


@pytest.mark.parametrize("blank", [" ", "."])
def test_response_strings(blank):
    strings = ["".join(answers) for answers in np.where(ABSENT, blank, DIGITS)]
    assert_as_plain({"answers": strings}, response_string="answers")


def test_raw_answers_with_a_key():
    key = "ABD--CAB--"
    raw = np.where(ABSENT, "", DIGITS)
    for column, right in zip(raw.T, key, strict=True):
        if right != "-":
            column[column == "0"], column[column == "1"] = "E", right.lower()
    assert_as_plain(as_table(ITEMS, raw), key=key)
    keyed = [item | {"key": right} for item, right in zip(ITEMS, key, strict=True)]
    assert_as_plain(as_table(ITEMS, raw), keyed)


def test_long_form_in_any_order_with_a_large_bank(where):
    long = as_long(ITEMS, ANSWERS)
    shuffled = long.take(RANDOM.permutation(len(long)))
    assert_as_plain(shuffled, long=["id", "item", "x"], server=where)
    unused = [item | {"item": f"u{j}"} for j, item in enumerate(make_items(RANDOM, 3000))]
    options = {"cuts": 0, "method": "latent", "long": ["id", "item", "x"]}
    found = [figures(analyse(shuffled, bank, **options)) for bank in (ITEMS, unused + ITEMS)]
    assert_allclose(*found, atol=1e-8)


def test_long_form_takes_an_examinee_s_details_from_any_of_their_rows():
    data = pd.DataFrame(
        {
            "who": ["007", "7", "007", "7", "8"],
            "item": ["q1", "q1", "Q2", "q2", "q1"],
            "x": [1, 0, 1, 1, None],
            "w": [None, 3, 2, 3, 1],
        }
    )
    result = analyse(
        data, ITEMS, cuts=0, method="latent", long=["who", "item", "x"], weight="w", examinees=True
    )
    assert [(r["row"], r["id"], r["left_out"]) for r in rows(result, "examinees")] == [
        (1, "007", None),
        (2, "7", None),
        (5, "8", "no responses"),
    ]
    assert row(result, "summary")["weighted_n"] == pytest.approx(5)


@pytest.mark.parametrize("layout", ["wide", "strings", "long"])
def test_several_forms_pool_what_each_gives_alone(layout):
    random = np.random.default_rng(1)
    forms = {"A": make_items(random, 10, MIXED), "B": make_items(random, 8)}
    options = {"cuts": [0], "method": ["latent", "rudner", "lee"]}
    parts, wanted = [], 0
    for form, items in forms.items():
        answers = make_answers(random, items, random.normal(size=100))
        wanted += figures(analyse(as_table(items, answers), items, **options), column="count")
        part = {
            "wide": as_table(items, answers).to_pandas(),
            "strings": pd.DataFrame({"s": ["".join(r) for r in answers.astype(str)]}),
            "long": as_long(items, answers)
            .to_pandas()
            .assign(id=lambda t, f=form: f + t.id.astype(str)),
        }[layout]
        parts.append(part.assign(form=form))
    bank = [item | {"form": form} for form, items in forms.items() for item in items]
    options |= {"strings": {"response_string": "s"}, "long": {"long": ["id", "item", "x"]}}.get(
        layout, {}
    )
    found = analyse(pd.concat(parts).sample(frac=1, random_state=0), bank, **options)
    assert_allclose(figures(found, column="count"), wanted, atol=1e-6)


def test_an_item_column_with_no_parameters_is_noted():
    result = analyse(as_table(ITEMS, ANSWERS), ITEMS[:-1], cuts=0)
    assert "such as 'q10', had no item parameters" in " ".join(result.notes)


def test_item_names_under_any_heading_match_the_columns():
    items = [{"question": i["item"]} | {k: v for k, v in i.items() if k != "item"} for i in ITEMS]
    table = as_table(ITEMS, ANSWERS)
    assert_as_plain(table.select(sorted(table.column_names)), items)


def test_blanks_can_be_declared_omitted_in_the_shell(tmp_path):
    as_table(ITEMS, ANSWERS).to_pandas().to_csv(data := tmp_path / "data.csv", index=False)
    pd.DataFrame(ITEMS).to_csv(items := tmp_path / "items.csv", index=False)
    found = command_tables(
        "accuracy", data, "--items", items, "--scaling=1.7", "--cuts=0", "--omitted", ""
    )
    wanted = analyse(as_table(ITEMS, np.nan_to_num(ANSWERS)), ITEMS, cuts=0)
    assert_allclose([r["share"] for r in found["classification"]], figures(wanted), atol=1e-9)


@pytest.mark.parametrize("spelled", [lambda ids: ids * 10**12, lambda ids: ids.astype(str)])
def test_an_examinee_stays_one_among_very_many_scattered_answers(spelled):
    random = np.random.default_rng(2)
    answers = make_answers(random, ITEMS, random.normal(size=30_000))
    long = as_long(ITEMS, answers).take(random.permutation(answers.size))
    long = long.set_column(0, "id", [spelled(long["id"].to_numpy())])
    options = {"cuts": 0, "method": "latent"}
    found = analyse(long, ITEMS, long=["id", "item", "x"], **options)
    assert row(found, "summary")["n"] == 30_000
    assert_allclose(figures(found), figures(analyse(as_table(ITEMS, answers), ITEMS, **options)))


@pytest.mark.parametrize("method", [None, "latent"])
def test_a_bank_with_a_column_for_each_item_gives_what_its_long_form_does(method):
    random = np.random.default_rng(7)
    items = make_items(random, 450)
    answers = make_answers(random, items, random.normal(size=300), absent=0.93)
    columns = [pa.array(x, from_pandas=True) for x in answers.T]
    columns[::2] = [column.cast(pa.int8()) for column in columns[::2]]
    wide = pa.table(columns, [item["item"] for item in items])
    options = {"cuts": 0, "method": method, "accept": "item-fit"}
    long = analyse(as_long(items, answers), items, long=["id", "item", "x"], **options)
    found = analyse(wide, items, **options)
    assert_allclose(figures(found), figures(long), rtol=1e-12)
    assert not any("blank" in note for note in found.notes)
    as_wrong = analyse(wide, items, omitted="", **options | {"accept": ["item-fit", "other-scale"]})
    assert figures(as_wrong, "cuts", "pass_rate")[0] == 0 < figures(found, "cuts", "pass_rate")[0]
    with pytest.raises(InputError) as refusal:
        analyse(wide.set_column(8, "q9", pa.array([None] * 299 + [7])), items, **options)
    assert (refusal.value.column, refusal.value.row) == ("q9", 300)
