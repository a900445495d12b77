"""Text files as people save them give the clean result, or a message that names the cause."""

import csv
import gzip
import io
import json
import os
import subprocess
import threading
import zipfile

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cutscore_formats as _files
from cutscore import CutscoreError, InputError, classification_accuracy
from cutscore_formats import delimited, row_ends
from tests.files.saving import as_csv, columns_read
from tests.servers import CUTSCORE
from tests.support import REFERENCE, command, command_tables, on_posix

CLEAN = {
    "id": ["007", "010", "123", "124"],
    "theta": [0.1755, -1.25, None, 1.234],
    "q1": [1, 0, 1, None],
    "region": ["Süd", "Île, de", "Süd", "Año"],
}
ROWS = [list(CLEAN), *map(list, zip(*CLEAN.values(), strict=True))]
PLAIN = as_csv(ROWS, lineterminator="\n")
HEADER, BODY = PLAIN.split("\n", 1)


def zipped(name):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr(name, "a,b")
    return content.getvalue()


@pytest.fixture
def read(tmp_path):
    def columns(content, name="data.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return columns_read(tmp_path / name, **options)

    return columns


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "PIECE_BYTES", 512)
    monkeypatch.setattr(delimited, "_BYTES_A_COLUMN", 1)


NO_NUMBER = ("n/a", "N/A", "#N/A", "NULL", "NaN", "\\N", "n.a.", "#N/D")
SAME = {
    "plain": PLAIN,
    "windows": PLAIN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": PLAIN.replace("\n", "\r"),
    "byte order mark": PLAIN.encode("utf-8-sig"),
    "utf-16": as_csv(ROWS, "\t").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + PLAIN).encode("utf-16-be"),
    **{name: PLAIN.encode(name) for name in ("utf-16-le", "utf-16-be")},
    "decimal commas": as_csv(ROWS, ";", ","),
    "quoted decimal commas": as_csv(ROWS, ",", ","),
    "bars": as_csv(ROWS, "|"),
    "excel's hint": "sep=;\n" + as_csv(ROWS, ";"),
    "title": "Spring results, grade 8\n\n" + PLAIN,
    "padded title": "Spring results,,,\n,,,\n" + PLAIN,
    "export details": "Exported,2024-01-05,Rows,4\n\n" + PLAIN,
    "group names": "Person,Scores,Scores,Person\n" + PLAIN,
    "empty rows": PLAIN.replace("\n010", "\n\n,,,\n  \n010") + ",,,\n\n",
    "no last line end": PLAIN.rstrip(),
    "footnote": PLAIN + "\nNote. Thetas are in logits.\n",
    "starred footnote": PLAIN + "* provisional figures\n",
    "footnotes": PLAIN + "\nExported on May 3, 2024\nConfidential\n",
    "padded footnote": PLAIN + ",,,\nQuelle: eigene Erhebung,,,\n,,,\n",
    "rule under the header": f"{HEADER}\n--,-----,--,------\n{BODY}",
    "dos end": PLAIN + "\x1a",
    "spaces": PLAIN.replace(",", ", ").replace(",  de", ", de"),
    "spss's blank": PLAIN.replace(",,", ", ,"),
    "sas's dot": PLAIN.replace(",,", ",.,"),
    "r's NA": PLAIN.replace(",,", ",NA,"),
    "minus sign": PLAIN.replace("-", "\u2212"),
    "dash for a minus sign": PLAIN.replace("-", "\u2013"),
    "invisible mark": PLAIN.replace("-", "\u200e-"),
    "full-width digits": PLAIN.replace("-1.25", "\uff0d\uff11\uff0e\uff12\uff15"),
    "rules around the rows": f"+--+--+\n{HEADER}\n==,==,==,==\n{BODY}+--+--+\n",
    "padding at the end": PLAIN + "\0" * 20,
    **{line: f"{PLAIN}{line}\n" for line in ("(4 rows)", "Page 1 of 1", "Exported on 2024-05-01")},
    **{line: f"{PLAIN}{line}\n" for line in ("End of report", "Confidential - do not copy")},
    "stray closing separators": PLAIN.replace("Süd\n", "Süd,,\n", 1).replace('de"', 'de",'),
    **{f"{word} among numbers": PLAIN.replace(",,", f",{word},") for word in NO_NUMBER},
    "code fence": f"```csv\n{PLAIN}```\n",
}


@pytest.mark.parametrize("name", SAME)
def test_gives_the_clean_table(read, name):
    assert read(SAME[name]) == CLEAN


def test_a_closing_separator_adds_only_an_empty_column(read):
    assert read(f"{HEADER}\n" + BODY.replace("\n", ",\n")) == CLEAN | {"": [None] * 4}


@pytest.mark.parametrize("name", ["items.txt", "ITEMS.LST"])
def test_columns_lined_up_with_spaces(read, name):
    content = ' item      a      b\n"Item 1"  1.25  -0.5\n q2       0.8    1.5 \n'
    assert read(content, name) == {
        "item": ["Item 1", "q2"],
        "a": [1.25, 0.8],
        "b": [-0.5, 1.5],
    }


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("rows", range(5000, 5100, 20))
def test_footnotes_are_found_wherever_the_pieces_end(read, rows):
    found = read("n,word\n" + "10,seven\n" * rows + "\n" + "A line below the table\n" * 9)
    assert found == {"n": [10] * rows, "word": ["seven"] * rows}


@pytest.mark.parametrize("last", ["Ann Lee,", '"a\n\nb c",1', "\nAnn Lee,1", "\nP17,"])
def test_a_last_case_is_no_footnote(read, last):
    assert len(read(f"name,n\nBo,1\nCy,2\n{last}\n")["n"]) == 3


def test_a_last_row_that_was_cut_short_is_no_footnote(read):
    with pytest.raises(InputError, match="has 1 cells"):
        read("name,n\nBo,1\nCy,2\nAnn Lee")


def test_details_above_a_table_of_words(read):
    content = "Test:,Biology\nRoom:,East\n\nid,answers,form\nS1,AB,X\nS2,BB,X\n"
    assert read(content) == {"id": ["S1", "S2"], "answers": ["AB", "BB"], "form": ["X", "X"]}


@pytest.mark.parametrize("header", ["n,id,answers", "n, id, answers"])
def test_a_space_after_each_comma_is_no_blank_answer(read, header):
    found = read(f"{header}\n1, S1,  BC\n2, S2, AB \n")
    assert found == {"n": [1, 2], "id": ["S1", "S2"], "answers": [" BC", "AB "]}
    assert read("id,answers\nS1, BC\nS2, BD\n")["answers"] == [" BC", " BD"]


@pytest.mark.parametrize(
    "content",
    ['"","a1","d"\n"q1",1.5,2\n', '"a1"\t"d"\n"q1"\t1.5\t2\n', '"a1","d"\n"q1",1.5,2\n'],
)
def test_r_row_names_have_an_empty_header(read, content):
    assert read(content) == {"": ["q1"], "a1": [1.5], "d": [2]}


def test_labels_stay_as_typed(read):
    typed = ["1.1", "1.10", ".5", "007", "TRUE", "1e5", "1 0 ", "NA", ".", "1,5"]
    assert read(as_csv([["id", "n"], *([cell, 1] for cell in typed)]))["id"] == typed


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ('a,b\n"1,234",0.5\n', {}, {"a": [1234], "b": [0.5]}),
        ("a;b\n1,234;0,5\n", {}, {"a": [1.234], "b": [0.5]}),
        ("a;b\n1.234,5;2\n", {}, {"a": [1234.5], "b": [2]}),
        ("a;b\n1,234;2\n", {"decimal": ","}, {"a": [1.234], "b": [2]}),
        ("a;b\n1,234;2\n", {"decimal": "."}, {"a": [1234], "b": [2]}),
        ("a;b\n1.234;0,5\n", {"decimal": ","}, {"a": [1234], "b": [0.5]}),
        ("a;b\n0,5;1\nn/a;2\n1,5;3\n", {}, {"a": [0.5, None, 1.5], "b": [1, 2, 3]}),
        ("a\n0,5\n1,25\n", {"separator": ";"}, {"a": [0.5, 1.25]}),
        ("Total score\n3\n4\n", {}, {"Total score": [3, 4]}),
        ("1,2,3\n0,1,1\n1,1,0\n", {}, {"1": [0, 1], "2": [1, 1], "3": [1, 0]}),
        ("0,1\n1,1\n", {"header_row": 0}, {"V1": [0, 1], "V2": [1, 1]}),
        ("x,y\na,b\nc,d\n", {"header_row": 2}, {"a": ["c"], "b": ["d"]}),
        ("a,b\n1,5'11\"\n2,x\n", {}, {"a": [1, 2], "b": ["5'11\"", "x"]}),
        ('a, b\n"x, y", "1, 2"\nz, w\n', {}, {"a": ["x, y", "z"], "b": ["1, 2", "w"]}),
        ('\ufeff[{"a":1,"b":2}]', {}, {"a": [1], "b": [2]}),
        ("a,b\n+1,-128\n2,128\n", {}, {"a": [1, 2], "b": [-128, 128]}),
        ("g,n\nNA,1\nEU,2\n", {}, {"g": ["NA", "EU"], "n": [1, 2]}),
        (f"id,b\n{'1' * 25},2\n", {}, {"id": ["1" * 25], "b": [2]}),
        ("a;b\n1 234;1\u00a0234,5\n2;-1\u202f234\n", {}, {"a": [1234, 2], "b": [1234.5, -1234]}),
        ("a;b\n1 234,567;1,234E+02\n", {}, {"a": [1234.567], "b": [123.4]}),
        ('a,b\n"1,3","0,5"\n2,1\n', {}, {"a": [1.3, 2], "b": [0.5, 1]}),
        ("a;b\n1,3;1\n2;1\n", {}, {"a": [1.3, 2], "b": [1, 1]}),
        ("a;b\n1,234;1.10\n0,5;1.1\n", {}, {"a": [1.234, 0.5], "b": [1.1, 1.1]}),
        ("id,x\n\nA,absent\nB,3\nC,4\n", {}, {"id": ["A", "B", "C"], "x": ["absent", "3", "4"]}),
        ("g,x\n\nA,ill\nA,3\nB,4\n", {}, {"g": ["A", "A", "B"], "x": ["ill", "3", "4"]}),
        ("g,x\nA,1\nB,2\nAverage,3\n", {}, {"g": ["A", "B", "Average"], "x": [1, 2, 3]}),
        ("a,b\n1,Юг\n".encode("cp1251"), {"encoding": "cp1251"}, {"a": [1], "b": ["Юг"]}),
    ],
)
def test_reads_what_is_settled(read, content, options, expected):
    assert read(content, **options) == expected


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "it is empty"),
        ("\n \n", "it is empty"),
        ("a;b\n1,234;2\n", "'a', row 1: '1,234'.*`decimal`"),
        ("a;b\n1.234;2\n", "'a', row 1: '1.234'.*`decimal`"),
        ("a;b\n1.234;0,5\n", "'a', row 1: '1.234'.*`decimal`"),
        ("id,theta\na,0,5\nb,1,5\n", "line 2.*3 cells where the table has 2"),
        ("theta\n0,5\n1,5\n", "`separator`"),
        ("id,x,note\na,1,\nb,2,late\nc,3,\nd,4,5,\n", "line 5.*4 cells where the table has 3"),
        ("a,b,c,\n" + "1,2,3,\n" * 300 + "1,3,\n", "line 302.*3 cells where the table has 4"),
        ("T\n\na,b,c\n1,2,3\n4,5,6\n7,8\n", "line 6, '7,8'"),
        ("0,1,1\n1,1,0\n0,0,1\n", "row 1 looks like data.*`header_row`"),
        ('a,b\n"1,3",1\n2,1\n', "'1,3' could have a decimal comma, or be two ticked options"),
        ("a\tb\n2,10\t1\n2\t1\n", "two ticked options"),
        ('a,b\n1,x\n2,"y\n3,z\n', "never closed"),
        ('a,b\n1,"0.5"\n2,"0.', "never closed"),
        ('a,b\n1,x\n2,"y\n3,z\n4,"w"\n5,v\n', "row '2,\"y' is never closed"),
        ('[{"\\ud800":1}]', "JSON file is damaged"),
        (bytes(range(128, 256)) * 9, "`encoding`"),
        (b"**COMPRESSED** **COMPRESSED**", "PROC CPORT"),
        (b"%PDF-1.7\n", "a PDF document"),
        (b"\x1c" + bytes(7) + b"ENCRYPTEDSAV\x15", "SPSS file with a password"),
        (b"<html><table><tr><td>1", "a web page"),
        (gzip.compress(b"X\n\0\0\0\3\0\4"), "an R data file"),
        (zipped("word/document.xml"), "a Word document"),
        (b"\xd0\xcf\x11\xe0" + "WordDocument".encode("utf-16-le"), "a Word document"),
        (zipped("data.csv"), "a zip archive"),
    ],
)
def test_names_what_is_in_doubt(read, content, words):
    with pytest.raises(InputError, match=words):
        read(content)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("late", ["300", "0.50", "absent", "007", '"007"'])
def test_a_column_may_change_late(read, late):
    content = "id,x\n" + "001,7\n" * 2000 + f"002,{late}\n" + "003,7\n" * 2000
    found = read(content.encode("cp1252"), labels=["id", "x"])
    assert found["x"] == ["7"] * 2000 + [late.strip('"')] + ["7"] * 2000
    assert found["id"] == ["001"] * 2000 + ["002"] + ["003"] * 2000


@pytest.mark.usefixtures("small_blocks")
def test_a_first_accent_that_comes_late_is_never_misread(read):
    content = "id,x\n" + "001,a\n" * 2000 + "002,é\n"
    assert (
        read(content)["x"][-1] == read(content.encode("cp1252"), encoding="cp1252")["x"][-1] == "é"
    )
    with pytest.raises(InputError, match="`encoding`, such as cp1252"):
        read(content.encode("cp1252"))


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_late_ragged_line_is_numbered(read, end):
    with pytest.raises(InputError, match="line 30,002, '3'"):
        read(end.join(["a,b", *["1,2"] * 30_000, "3", *["1,2"] * 10]))


@pytest.mark.usefixtures("small_blocks")
def test_a_column_keeps_its_own_decimal_mark(read):
    found = read("a;b\n1.234,5;0.5\n" + "1;0.5\n" * 2000 + "1.234;0.5\n")
    assert found["a"] == [1234.5, *[1] * 2000, 1234]


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("seed", range(4))
def test_quotes_that_are_part_of_a_cell_never_split_another(read, seed):
    cells = {"5'11\"": "5'11\"", '""': None, '"a,"': "a,", '"""\n"""': '"\n"', "x": "x"}
    cells['"' + "1,b\n" * 300 + '"'] = "1,b\n" * 300
    written = ["x", *np.random.default_rng(seed).choice(list(cells), 400)]
    found = read("n,note\n" + "".join(f"7,{cell}\n" for cell in written), separator=",")
    assert found == {"n": [7] * 401, "note": [cells[cell] for cell in written]}


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("word", ["É", "µ", "°C", "€", "Ørsted", "“x”", "À"])
def test_a_few_letters_among_numbers_keep_their_encoding(read, word, encoding):
    assert read(f"n,g\n1,{word}\n2,{word}\n".encode(encoding))["g"] == [word, word]


def test_cells_that_take_libraries_hours_are_read(read):
    address, accents = "http://" + "a." * 60_000, "x" + "\u0301\u0316" * 400_000
    assert read(f"a,b\nx,1\n{address},1\n")["a"] == ["x", address]
    assert len(read("a,b\n" + "x,1\n" * 40_000 + f"{accents},1\n")["a"][-1]) == len(accents)


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_long_rows_show_their_separator(read, separator, quoting):
    essay = "First, a point; then another. " * 300
    essays = as_csv([["n", "essay"], [1, essay], [2, essay]], separator, quoting=quoting)
    assert read(essays) == {"n": [1, 2], "essay": [essay, essay]}
    wide = {f"q{item}": [0.5, 1] for item in range(900)}
    rows = as_csv([wide, *zip(*wide.values(), strict=True)], separator, quoting=quoting)
    assert read(rows) == read("Spring results, grade 8\n\n" + rows) == wide


def test_the_longest_row(read):
    rows = "a,b\n" + "x,1\n" * 40_000
    assert read(rows + "x" * (row_ends.LONGEST_ROW_BYTES - 2) + ",2")["b"][-1] == 2
    with pytest.raises(InputError, match="a row is longer than 2 MiB"):
        read(rows + "x" * (2 * row_ends.LONGEST_ROW_BYTES) + ",2")


def test_line_breaks_in_cells_of_a_large_file(read):
    plain, broken = 30_000, 300_000
    found = read("n,note\n" + '1,"x"\n' * plain + '2,"a\n3,b\n4,c"\n' * broken)
    assert found == {
        "n": [1] * plain + [2] * broken,
        "note": ["x"] * plain + ["a\n3,b\n4,c"] * broken,
    }


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("seed", range(8))
def test_blocks_never_change_what_is_read(read, seed):
    random = np.random.default_rng(seed)
    words = ["Süd", "a;b,c", 'say "no"', "two\nlines", "x"]
    table = {
        "id": [f"{number:04}" for number in range(400)],
        "theta": [None if random.random() < 0.1 else round(random.normal(), 4) for _ in range(400)],
        "word": random.choice(words, 400).tolist(),
        "count": random.integers(0, 130, 400).tolist(),
    }
    rows = [list(table), *zip(*table.values(), strict=True)]
    content = as_csv(rows, *[(",", "."), (";", ",")][seed % 2])
    assert read(content.encode(["utf-8", "utf-16", "cp1252"][seed % 3])) == table


def test_memory_is_flat(tmp_path):
    path = tmp_path / "large.csv"
    path.write_bytes(b"theta,se\n" + b"0.1234,0.3456\n" * 8_000_000)
    before, peak, rows = pa.total_allocated_bytes(), 0, 0
    for batch in _files.read(path).open():
        peak, rows = max(peak, pa.total_allocated_bytes() - before), rows + batch.num_rows
    assert rows == 8_000_000
    assert peak < 16 * rows / 2


@settings(max_examples=300)
@given(st.text(',;\t"\n\r 01.-aé\0', max_size=60))
def test_any_text_is_read_or_refused(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "any.txt"
    path.write_bytes(content.encode())
    try:
        batches = list(_files.read(path).open())
    except CutscoreError:
        return
    assert batches[0].num_columns


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_standard_input(suffix, tmp_path):
    result = classification_accuracy(REFERENCE / "simulated/scores.csv", cuts=0, examinees=True)
    result.save(saved := tmp_path / f"scores.{suffix}")
    words = [CUTSCORE, "accuracy", "-", "--cuts=0", "--format=json"]
    done = subprocess.run(words, input=saved.read_bytes(), capture_output=True, check=True)
    assert json.loads(done.stdout)["tables"]["summary"] == result.tables["summary"].to_pylist()


@on_posix
def test_a_named_pipe(tmp_path):
    scores, pipe = REFERENCE / "simulated/scores.csv", tmp_path / "pipe"
    expected = classification_accuracy(scores, cuts=0).tables["summary"].to_pylist()
    parquet = tmp_path / "scores.parquet"
    classification_accuracy(scores, cuts=0, examinees=True).save(parquet)
    os.mkfifo(pipe)
    threading.Thread(target=pipe.write_bytes, args=[parquet.read_bytes()], daemon=True).start()
    assert classification_accuracy(pipe, cuts=0).tables["summary"].to_pylist() == expected


def test_a_missing_file_suggests_the_nearest():
    done = command("accuracy", REFERENCE / "simulated/score.csv", "--cuts=0")
    assert done.returncode == 2
    assert "no such file. Did you mean 'scores.csv'?" in done.stderr


def test_file_options_reach_each_input(tmp_path):
    (tmp_path / "items.csv").write_text("item;b\nq1;1,250\nq2;2\n")
    (tmp_path / "data.csv").write_text("q1,q2\n1,0\n0,1\n")
    words = [
        "accuracy",
        "data.csv",
        "--items=items.csv",
        "--scaling=1",
        "--cuts=0",
        "--method=latent",
    ]
    assert "Set --decimal to point or comma" in command(*words, cwd=tmp_path).stderr
    items = command_tables(*words, "--decimal=items=comma", cwd=tmp_path)["items"]
    assert [item["b"] for item in items] == [1.25, 2]
    options = {"items": tmp_path / "items.csv", "scaling": 1, "cuts": 0, "method": "latent"}
    result = classification_accuracy(tmp_path / "data.csv", decimal={"items": ","}, **options)
    assert result.tables["items"].to_pylist() == items
    with pytest.raises(InputError, match="`decimal` cannot be 'x'"):
        classification_accuracy(tmp_path / "data.csv", decimal="x", **options)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("shift", range(3))
def test_a_long_calibration_file_is_told_by_its_start(encoding, shift):
    line = "1\t{}\t1\t1\t2\t2\t0.5\t1.2\n".format
    assert _files.is_calibration(
        (line("q" * shift) + line("読解の問題" * 9) * 900).encode(encoding)
    )
