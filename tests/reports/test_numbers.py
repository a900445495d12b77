"""How reports round."""

import numpy as np
import pyarrow as pa
import pytest

from cutscore import classification_accuracy
from cutscore_server.reports.tables import format_number


@pytest.mark.parametrize(
    ("value", "digits", "written"),
    [
        (0.125, 2, "0.13"),
        (-0.125, 2, "-0.13"),
        (2.5, 0, "3"),
        (15.35 - 1e-13, 1, "15.4"),
        (15.34999, 1, "15.3"),
        (-1e-9, 3, "0.000"),
        (1e15, 0, "1,000,000,000,000,000"),
    ],
)
def test_a_half_rounds_away_from_zero_whatever_the_last_bits(value, digits, written):
    assert format_number(value, digits) == written


def test_a_pass_rate_of_an_exact_half_rounds_up():
    theta = np.concatenate([np.linspace(-3, 0.99, 1693), np.linspace(1.01, 3, 307)])
    report = classification_accuracy(pa.table({"theta": theta, "se": [0.3] * 2000}), cuts=1).report
    assert "15.4%" in report
    assert "15.3%" not in report
