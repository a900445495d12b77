"""What newcomers try in Python and the shell."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner

from cutscore import InputError, classification_accuracy, optimal_discriminant
from cutscore._cli.main import cutscore
from tests.support import REFERENCE, row

SCORES = REFERENCE / "simulated/scores.csv"
CASES = {"theta": [-1, 0, 1, 2], "se": [0.3] * 4, "y": list("aabb")}


def shell(*words):
    return CliRunner().invoke(cutscore, list(map(str, words)), catch_exceptions=False)


@pytest.mark.parametrize(
    ("data", "kind"),
    [
        (pd.Series([0.5]), "Series"),
        (pl.Series([0.5]), "Series"),
        (np.array([0.5]), "ndarray of float64"),
        ([[0.5, 0.3]], "list of list"),
    ],
)
def test_what_is_no_table_is_named(data, kind, where):
    with pytest.raises(InputError, match=f"Cannot read this {kind}"):
        classification_accuracy(data, cuts=0, server=where)


def test_a_column_may_be_an_iterator():
    result = classification_accuracy({name: iter(CASES[name]) for name in CASES}, cuts=0)
    assert row(result, "summary") == row(classification_accuracy(CASES, cuts=0), "summary")


def test_an_absent_table_names_only_an_option_that_makes_it():
    accuracy = classification_accuracy(CASES, cuts=0)
    oda = optimal_discriminant(CASES, class_="y", attribute="theta", iterations=0)
    for result, table, said in (
        (accuracy, "intervals", "with `confidence`"),
        (accuracy, "predictions", "There are"),
        (oda, "bootstrap", "with `bootstrap`"),
        (oda, "examinees", "There are"),
    ):
        with pytest.raises(InputError, match=said):
            result.table(table)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["accuracy", SCORES, "--cuts", "0", "1"], "'1'. Join a list with commas"),
        (["oda", SCORES, "--priors", "off"], "A switch takes no value"),
        (["oda", "--priors", "off", SCORES], "A switch takes no value"),
    ],
)
def test_a_stray_word_is_explained(words, said):
    done = shell(*words)
    assert (done.exit_code, done.stdout) == (2, "")
    assert said in done.stderr


@pytest.mark.parametrize(
    ("flag", "name"), [("examinees", "examinees.csv"), ("html", "report.html")]
)
def test_what_is_made_but_not_shown_is_noted(flag, name, tmp_path):
    words = ["accuracy", SCORES, "--cuts", "-1,1", f"--{flag}"]
    assert f"add -o {name}" in shell(*words).stderr
    assert "Note" not in shell(*words, "-o", tmp_path / name).stderr


@pytest.mark.parametrize("name", ["accuracy", "oda"])
def test_help_spells_options_as_flags(name):
    command = cutscore.commands[name]
    flags = {flag for param in command.params for flag in param.opts}
    text = " ".join(
        [command.help, *(getattr(param, "help", None) or "" for param in command.params)]
    )
    assert set(re.findall(r"--[\w-]+", text)) <= flags
    assert {"accuracy": "--scale-score", "oda": "--stop-up"}[name] in text
    assert "`" not in text
