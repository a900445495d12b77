"""What MegaODA's users type by habit or by mistake. The language is in tests/oda/test_scripts."""

import pytest

from cutscore import InputError
from cutscore._connection import Connection
from cutscore._script.script import Script
from tests.support import row

CASES = "0 1 WA\n0 2 OR\n0 3 IN\n1 4 WA\n1 5 OR\n1 6 IN\n"
ROLES = "VARS Y X STATE; CLASS Y; ATTR X;"


@pytest.fixture
def run(tmp_path):
    (tmp_path / "Study").mkdir()
    (tmp_path / "Study/CASES.DAT").write_text(CASES)

    def run_script(text):
        (tmp_path / "job.pgm").write_text(f"OPEN Study/CASES.DAT; {ROLES}\n{text}\nGO;")
        return row(Script(tmp_path / "job.pgm").run(Connection()), "summary")

    return run_script


def test_folders_are_found_in_any_letter_case(run, tmp_path):
    assert run(r"OPEN study\cases.dat; OUTPUT STUDY\a.out;")["n"] == 6
    assert "ODA model" in (tmp_path / "Study/a.out").read_text()


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (r"OPEN C:\ODA\cases.dat;", "cannot read 'C:.*ODA.*from the script's folder"),
        ("EX Y=1 AND X>5;", "EXCLUDE has no AND"),
        ("IN X<3 or X>4;", "INCLUDE has no OR"),
        ("EX X=1\nLOO;", "; missing before 'LOO'"),
        ("EX X=1\nIN X<6;", "; missing before 'IN'"),
        ("DIR OFF\nLOO;", "; missing"),
        ("CLASS Y\nATTR X;", "; missing"),
        ("WEIGHT ALL;", "'ALL', which is not a variable"),
        ("OPEN Study/CASES.DAT; VARS Y X;", "has 3 values, but VARS names 2"),
    ],
)
def test_a_slip_is_named_and_not_analysed(text, said, run):
    with pytest.raises(InputError, match=f"Line 2 .*{said}"):
        run(text)


@pytest.mark.parametrize("values", ["OR,IN", "OR, IN", "'OR' 'IN'", "OR, IN STATE = AND"])
def test_values_may_be_spelt_like_words_of_the_language(values, run):
    assert run(f"EX STATE = {values};")["n"] == 2


@pytest.mark.parametrize(
    "rows", ["0 1 0 2\n1 3 1 4", "0\n1\n0\n2\n1\n3\n1\n4", "0 1 0\n2 1 3\n1 4"]
)
def test_cases_need_not_be_one_to_a_line(rows, run):
    summary = run(f"VARS Y X; DATA;\n{rows}\nEND;")
    assert (summary["n"], summary["ess"]) == (4, 100)
