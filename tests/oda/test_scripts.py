"""The UniODA command language."""

import json
import random
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from cutscore import InputError, LimitError
from cutscore import optimal_discriminant as oda
from cutscore._cli.main import cutscore
from cutscore._connection import Connection
from cutscore._script.commands import runs
from cutscore._script.script import Script
from tests.oda.test_options import column
from tests.support import REFERENCE, command, row, rows

# As printed in Yarnold's paper.
CONFIRMATORY = """VARS REC SAT;  \nCLASS REC;  \nATTR SAT;  \nDIR < 1 2 3 4 5;  \nMCARLO ITER 1000;
LOO;  \nGO;\n"""
EXPLORATORY = "VARS WHO COURTESY;\nCLASS WHO;\nATTR COURTESY;\n\nMCARLO ITER 5000;\nLOO;\nGO;\n"

CASES = [
    (100 + i, i % 2, (7 * i) % 11 + 3 * (i % 2), -9 if i == 4 else i % 3, 1 + i % 5, i // 15)
    for i in range(30)
]
NAMES = ("ID", "Y", "X1", "X2", "W", "G")
DATA = "\n".join(" ".join(map(str, case)) for case in CASES)
START = f"VARS ID Y X1 TO X2 W G;\nDATA;\n{DATA}\nEND;\nCLASS Y; ATTR X1;\n"
COLUMNS = dict(zip(NAMES, zip(*CASES, strict=True), strict=True))


@pytest.fixture
def run(tmp_path):
    def run_script(text, server=None, **options):
        (tmp_path / "job.pgm").write_text(text, "utf-8")
        return Script(tmp_path / "job.pgm", **options).run(Connection(server))

    return run_script


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize(
    ("listing", "table", "ess"), [(CONFIRMATORY, 4, 59.86), (EXPLORATORY, 5, 12.42)]
)
def test_yarnolds_listings_run_as_printed(listing, table, ess, header, tmp_path, where):
    lines = (REFERENCE / f"simulated/yarnold-table-{table}.csv").read_text().splitlines()
    (tmp_path / "data.txt").write_text("\n".join(lines[not header :]))
    (tmp_path / "job.pgm").write_text(listing)
    words = ["script", f"{tmp_path}/job.pgm", f"--data={tmp_path}/data.txt", "--format=json"]
    done = CliRunner().invoke(
        cutscore, words, env={"CUTSCORE_SERVER": where}, catch_exceptions=False
    )
    [summary] = json.loads(done.stdout)["tables"]["summary"]
    assert (summary["analysis"], summary["n"]) == (1, len(lines) - 1)
    assert summary["ess"] == pytest.approx(ess, abs=0.005)
    assert summary["loo_ess"] is not None


@pytest.mark.parametrize(
    ("statements", "options"),
    [
        ("", {}),
        ("dir > 0 1;", {"direction": [1, 0]}),
        ("DIRECTIONAL LT 1,0; DIRECTION OFF;", {}),
        ("PRIORS OFF; DEGENERATE; LOO;", {"priors": False, "degenerate": True, "loo": True}),
        ("RETURN W;", {"weight": "W", "objective": "return"}),
        ("CAT;", {"categorical": "X1"}),
        ("CAT X2; LOO; LOO OFF; WEIGHT W; WEIGHT OFF;", {}),
        ("ATTR X2; MISS ALL (-9);", {"attribute": "X2", "missing": -9}),
        ("MISSING X2 (-9) X1 (3);", {"missing": "X1=3"}),
        ("GROUP G; PRI GENSENS 1;", {"group": "G", "primary": "gensens", "primary_value": 1}),
        ("PRI PAC 1; SEC BAL;", {"primary": "sens", "primary_value": 1, "secondary": "balanced"}),
        ("MC ITER 300 ADJUST; SEED 9;", {"iterations": 300, "adjust": True, "seed": 9}),
        (
            "MCARLO ITERATIONS 5000 TARGET .1 SIDAK 2 STOP 99 STOPUP 99.9 SEC 600;",
            {"iterations": 5000, "target": 0.1, "sidak": 2, "stop": 99, "stop_up": 99.9},
        ),
        ("MC ITER 300; MC OFF;", {}),
        ("LOO; EX G=1; RESET; CLASS Y; ATTRIBUTE X1;", {}),
        ("ID ID; REP LONG;", {"id": "ID", "predictions": True}),
    ],
)
def test_commands_mean_what_the_options_do(statements, options, run):
    result = run(f"{START}{statements} GO;")
    always = {"class_": "Y", "attribute": "X1", "iterations": 0, "layout": "megaoda"}
    expected = oda(COLUMNS, **always | options)
    assert {
        n: table.drop_columns("analysis") for n, table in result.tables.items()
    } == expected.tables


@pytest.mark.parametrize(
    ("statements", "keep"),
    [
        ("EXCLUDE W=1,2;", lambda c: c[4] > 2),
        ("EX W=1 X1>=9; EXCL G<>0;", lambda c: c[4] != 1 and c[2] < 9 and c[5] == 0),
        ("IN W<=3; INCL X1 > 2; EX X2<0;", lambda c: c[4] <= 3 and c[2] > 2 and c[3] >= 0),
    ],
)
def test_include_and_exclude_keep_the_files_row_numbers(statements, keep, run):
    result = run(f"{START}{statements} REPORT LONG; GO;")
    assert column(result, "predictions", "row") == [n for n, c in enumerate(CASES, 1) if keep(c)]
    assert "actual  predicted" in result.report


def test_each_pair_is_an_analysis_and_settings_last(run, where):
    result = run(
        f"{START}MISSING X2 (-9); CLASS Y G; ATTR X1 TO W; DEGEN X2; GO; "
        "CLASS Y; ATTR W; GO; QUIT; ?",
        where,
    )
    found = sorted(
        (r["analysis"], r["class_variable"], r["attribute"]) for r in rows(result, "summary")
    )
    pairs = [(y, x) for y in "YG" for x in ("X1", "X2", "W")] + [("Y", "W")]
    assert found == [(number, *pair) for number, pair in enumerate(pairs, 1)]


def test_an_unusable_analysis_leaves_the_others(run):
    result = run(f"{START}GO;\nIN X1=3; GO;")
    assert column(result, "summary", "analysis") == [1]
    assert "The GO on line 36" in result.notes[-1]


def test_a_table_of_counts_with_a_direction(run):
    result = run("OPEN DATA; TABLE 2; CLASS COL; DIR < 1 2; DATA; 3 9\n8 1 END DATA; GO;")
    assert column(result, "confusion", "count") == [3, 8, 9, 1]
    wide = run("TABLE 2 3; DATA; 9 0 4, 1 8 5; END; CLASS ROW; GO;")
    assert column(wide, "rules", "predicted") == ["1", "2", "2"]


@pytest.mark.parametrize(
    "text",
    [
        "1,0\n2,0\n,1\n3,1\n4,1",
        "1\t0\n2\t0\n3\t1\n4\t1\n",
        "1 0 2\n0, 3\n1\t4 1\x1a",
        "y x\n0 1\n0 2\n1 3\n1 4",
    ],
)
def test_data_files_as_people_keep_them(text, run, tmp_path):
    (tmp_path / "my data.dat").write_bytes(text.replace("\n", "\r\n").encode())
    result = run("OPEN .\\MY DATA.DAT; HOLD 'my data.dat'; FREE X Y; CLASS y; ATTR x; GO;")
    summary = row(result, "summary")
    assert (summary["n"], summary["ess"], summary["holdout_ess"]) == (4, 100, 100)


def test_output_writes_appends_and_can_be_turned_off(run, tmp_path):
    script, out = (
        f"{START}OUTPUT a.out{{}}; TITLE First, try; GO; TITLE Second; GO;",
        tmp_path / "a.out",
    )
    run(script.format(""), write_output=False)
    assert not out.exists()
    for ending, reports in (("", 2), (" APPEND", 4), ("", 2)):
        run(script.format(ending))
        assert out.read_text().count("ODA model\n---") == reports
    assert out.read_text().startswith("First, try\n")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.out", "job.pgm"]


@pytest.mark.parametrize(
    ("statement", "said"),
    [
        ("BOOTSTRAP;", "not a supported command"),
        ("CLAS Y;", "Did you mean 'CLASS'"),
        ("LOO GO;", "Is a ; missing"),
        ("ATTR X9;", "not a variable"),
        ("ATTR W TO X1;", "order of the variables"),
        ("MC ITER many;", "whole number"),
        ("DIR 0 1;", "< or >"),
        ("MISSING X1 -9;", "in brackets"),
        ("EX W;", "conditions such as"),
        ("IN W>9;", "leave no cases"),
        ("VARS A1 TO A999999;", "at most"),
        ("OPEN absent.txt;", "cannot read"),
        ("DATA; 1 2 3 END;", "whole number of cases"),
        ("OUTPUT job.pgm;", "it is an input"),
        ("OUTPUT absent/a.out;", "No such file or directory"),
        ("DIR < 0 7; GO;", "must list each class"),
    ],
)
def test_errors_give_their_line_and_write_nothing(statement, said, run, tmp_path):
    with pytest.raises(InputError, match=f"(?i)line 36 .*{said}"):
        run(f"{START}OUTPUT a.out; GO;\n{statement}\nGO;")
    assert not (tmp_path / "a.out").exists()


def test_an_error_names_the_row_in_the_file(run, where):
    with pytest.raises(InputError, match="'X2', row 5: '-9' is negative") as raised:
        run(f"{START}EX ID<102; WEIGHT X2; GO;", where)
    assert raised.value.row == 5


def test_an_error_names_the_row_in_the_holdout_file(run, tmp_path):
    (tmp_path / "new.dat").write_text("1 0 1 1 1 0\n2 0 1 1 1 0\n3 0 1 1 1 0\n200 1 2 1 -4 0")
    with pytest.raises(InputError, match="'W' of the holdout table, row 4: '-4'") as raised:
        run(f"{START}EX ID<101; WEIGHT W; HOLDOUT new.dat; GO;")
    assert raised.value.row == 4


def test_an_error_in_a_cell_keeps_all_its_advice(run, where):
    with pytest.raises(InputError, match=r"row 3: 'x' is not a number.* in CATEGORICAL\.$"):
        run("VARS Y X; DATA; 0 1 0 2 1 x 1 4 END; CLASS Y; ATTR X; EX X=1; GO;", where)


def test_no_words_of_the_data_change_the_row_of_an_error(run, tmp_path):
    name = "row 2: of the holdout table"
    (tmp_path / "a.csv").write_text(f"Y,X,{name}\n0,0,1\n0,1,1\n1,2,-1\n1,3,1")
    with pytest.raises(InputError, match=f"'{name}', row 3: '-1' is negative"):
        run(f"OPEN a.csv; CLASS Y; ATTR X; EX X=0; WEIGHT '{name}'; GO;")


def test_the_analyses_share_one_page(tmp_path, where):
    (tmp_path / "job.pgm").write_text(f"{START}GO; ATTR W; GO;")
    page = Script(tmp_path / "job.pgm").run(Connection(where), html=True).html
    root = ElementTree.fromstring(page[page.index("<body>") : page.rindex("</html>")])
    assert [main.findall("section/h2")[-3].text for main in root] == [
        f"Y by {attribute} (ordered, n = 30)" for attribute in ("X1", "W")
    ]
    assert page.count("<style>") == page.count("</html>") == 1


def test_the_command_shows_no_traceback(tmp_path):
    (tmp_path / "job.pgm").write_bytes(bytes(range(256)))
    done = command("script", tmp_path / "job.pgm")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("Error: Line 1 of the script")


@settings(max_examples=300)
@given(st.text())
def test_any_text_parses_or_names_a_line(text):
    try:
        assert runs(f"{text};GO;")
    except InputError as error:
        assert error.row >= 1  # noqa: PT017


VOCABULARY = """OPEN DATA END VARS TABLE CLASS ATTR CAT DEGEN DIR PRIORS WEIGHT PRI SEC MC ITER
TARGET SIDAK STOP ADJUST SEED LOO HOLD GEN MISS EX IN ID REP LONG TITLE RESET GO QUIT ON OFF TO ALL
ROW COL SENS RAND X1 X2 Y W G ; ; ; ; ( ) < > = <> , ' 0 1 2 -9 .5 1e999 99999999999999999999
\x00 é ٣"""
WORDS = VOCABULARY.split()


def mutated(draw):
    words = f"{START} MC ITER 20 ; MISS ALL ( -9 ) ; EX W = 1 ; DIR < 0 1 ; LOO ; GO ;".split(" ")
    for _ in range(draw.randint(1, 3)):
        place = draw.choice([draw.randrange(8), -draw.randint(1, 32)])
        extra = draw.choices(WORDS, k=draw.randint(0, 3))
        if draw.random() < 0.5:
            words.insert(-2, " ".join([*extra, ";"]))
        else:
            words[place] = " ".join(extra)
    return " ".join(words)


def test_mutated_scripts_run_or_fail_cleanly(run):
    draw, ran = random.Random(1), 0
    for _ in range(1500):
        try:
            ran += bool(run(mutated(draw), write_output=False).report)
        except (InputError, LimitError) as error:
            assert "of the script" in error.message  # noqa: PT017
    assert ran > 50


def test_codes_padded_with_zeros_are_their_numbers(run):
    cases = "VARS Y X; DATA; 01 01 01 02 02 03 02 10 09 03 END; CLASS Y; ATTR X;"
    summary = row(run(f"{cases} MISSING Y (9); DIR < 1 2; GO;"), "summary")
    assert (summary["n"], summary["missing"], summary["ess"]) == (4, 1, 100)


def test_a_first_case_of_words_is_not_taken_for_names(run):
    cases = "VARS Y X; DATA;\n{}\nm 2\nf 3\nf 4\nEND; CLASS Y; ATTR X; CAT; GO;"
    assert row(run(cases.format("m none")), "summary")["n"] == 4
    assert row(run(cases.format("sex score")), "summary")["n"] == 3


def test_messages_name_commands_and_not_options(run):
    with pytest.raises(InputError, match=r"This PRIMARY criterion .* with GEN\."):
        run(f"{START} PRI GENMEAN; GO;")
    with pytest.raises(InputError, match="MCARLO STOPUP takes a percent"):
        run(f"{START} MC STOPUP .99; GO;")
    result = run(f"{START} DIR < 0 1 2; GO;")
    assert "which DIRECTION lists" in result.notes[0]
    assert "which DIRECTION lists" in result.report
