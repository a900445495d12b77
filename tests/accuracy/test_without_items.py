"""Responses and raw scores that have no item parameters to be checked against."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from cutscore import InputError, classification_accuracy
from tests.accuracy.simulate import as_table, figures, make_answers, make_items

RANDOM = np.random.default_rng(0)
THETA = RANDOM.normal(size=800)
ITEMS = make_items(RANDOM, 20, ("2pl",))
SCORED = as_table(ITEMS, make_answers(RANDOM, ITEMS, THETA)).to_pandas()
RAW = SCORED.replace({0: "B", 1: "A"})
OPTIONS = {"responses": "q1:q20", "cuts": 11}


def doubt(data, **options):
    with pytest.raises(InputError) as caught:
        classification_accuracy(data, **options)
    classification_accuracy(data, **options, accept=caught.value.accept)
    return caught.value


def test_keyed_items_mix_with_items_that_score_more_than_1():
    essay = np.digitize(THETA + RANDOM.normal(size=800), [-1, 0, 1])
    options = {"responses": "q1:essay", "cuts": 13, "score_range": [0, 23]}
    wanted = classification_accuracy(SCORED.assign(essay=essay), **options)
    found = classification_accuracy(RAW.assign(essay=essay), key="A" * 20 + "-", **options)
    assert_allclose(figures(found), figures(wanted))


@pytest.mark.parametrize(
    ("key", "sign"), [("B", "for the weak"), ("C", "none of 800"), ("A,C", "none of 800")]
)
def test_a_wrong_key_is_doubted(key, sign):
    error = doubt(RAW, key=[*"AAA", key, *"A" * 16], **OPTIONS)
    assert error.accept == "item-fit"
    assert "'q4'" in str(error)
    assert sign in str(error)


def test_another_form_s_key_is_doubted():
    data = RAW.mask(SCORED == 0, RANDOM.choice(list("BCD"), RAW.shape))[:40]
    with pytest.raises(InputError, match="look like guesses"):
        classification_accuracy(data, key="ABCD" * 5, **OPTIONS)


def test_a_sound_key_passes_in_small_samples_and_with_an_item_that_is_all_guesswork():
    data = RAW.assign(q4=RANDOM.choice(list("ABCD"), 800))
    for start in range(0, 800, 40):
        classification_accuracy(data[start : start + 40], key="A" * 20, **OPTIONS)
    classification_accuracy(data, key="A" * 20, **OPTIONS)


def test_a_range_that_is_not_the_numbered_columns_is_doubted():
    error = doubt(SCORED[sorted(SCORED)], responses="q1:q20", cuts=7)
    assert (error.accept, error.column) == ("item-column", "q3")
    flagged = {name + end: SCORED[name] for name in SCORED for end in ("", "_seen")}
    assert doubt(flagged, **OPTIONS).column == "q1_seen"
    classification_accuracy(SCORED[["q1", *SCORED.columns[-2:0:-1], "q20"]], **OPTIONS)


@pytest.mark.parametrize("last", [[(None, 0)] * 30, [(None, 0)], [("Pass mark", 11)]])
def test_rows_below_the_last_examinee_are_doubted(last):
    cases = [(f"C{n}", score) for n, score in enumerate(SCORED.sum(axis=1))]
    options = {"score": "raw", "score_range": [0, 20], "reliability": 0.85, "cuts": 11}
    data = pd.DataFrame(cases + last, columns=["candidate", "raw"])
    error = doubt(pa.Table.from_batches(pa.table(data).to_batches(300)), **options)
    assert (error.accept, error.row) == ("not-a-case", 801)
    for real in ([("C800", 0)], [(None, 12), (None, 0)]):
        classification_accuracy(pd.DataFrame(cases + real, columns=["candidate", "raw"]), **options)
