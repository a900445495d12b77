"""Recognises rows that are not one examinee each: a frequency table's, and a key sheet."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import pairwise

import numpy as np
import pyarrow.compute as pc

from cutscore_api.errors import InputError, quoted
from cutscore_server.analyses.accuracy.reading.coding import Coding
from cutscore_server.analyses.accuracy.reading.counts import Rows
from cutscore_server.data.columns import Column
from cutscore_server.data.doubts import Remarks
from cutscore_server.data.edge_rows import KEY
from cutscore_server.data.frequencies import names_a_frequency, names_a_running_total
from cutscore_server.data.sources import Frame
from cutscore_server.statistics.accuracy.examinees import Examinees
from cutscore_server.statistics.irt.responses import Responses
from cutscore_server.statistics.support.arrays import Floats, Ints

_KEY_SHEET = rf"(?i)^\W*({KEY}|answers|master|points possible|max(imum)? (score|points))\W*$"
_FEWEST_SCORES, _MOST_ROWS = 5, 5000


def doubt_key_sheets(
    frame: Rows, column: Column, responses: Responses, coding: Coding, remarks: Remarks
) -> None:
    """A sheet with every answer right, and a key's label for its ID or, in row 1, a stand-in."""
    try:
        ids = frame[column]
    except InputError:  # a column that plays no part cannot fail
        return
    found = [0] if ids.rows[0] == 1 else []
    if ids.is_text:
        found += pc.indices_nonzero(pc.match_substring_regex(ids.text(), _KEY_SHEET)).to_pylist()
    for index in found:
        (code,), cells = ids.take(np.array([index])).codes(), responses.rows(index, index + 1).cells
        is_perfect = len(cells) >= 5 and np.isin(cells, coding.categories.cumsum() - 1).all()
        if is_perfect and re.fullmatch(f"{_KEY_SHEET}|0{{5,}}|9{{5,}}|", code):
            row = int(ids.rows[index])
            evidence = (
                f"Row {row:,} looks like a key, not an examinee: every answer is right, and column "
                f"{quoted(column.name)} has {quoted(code) if code else 'no ID'}."
            )
            remarks.doubt("not-a-case", evidence, "Delete the key's rows.", column.name, row, code)


def doubt_filled_formulas(frame: Frame, ids: Column, scores: Floats, remarks: Remarks) -> None:
    """A spreadsheet's sum that was filled down past the last examinee scores 0, and has no ID."""
    try:
        lacks_id = frame[ids].array.is_null(nan_is_null=True).to_numpy(zero_copy_only=False)
    except InputError:  # a column that plays no part cannot fail
        return
    if lacks_id[-1] and not lacks_id.all() and not scores[lacks_id].any():
        row = int(frame.rows[int(lacks_id.argmax())])
        evidence = (
            f"Row {row:,} looks like a formula that was filled down, not an examinee: it scores 0, "
            f"and column {quoted(ids.name)} is empty."
        )
        remarks.doubt("not-a-case", evidence, "Delete that row, and any like it.", ids.name, row)


def doubt_frequency_table(
    frame: Frame,
    examinees: Examinees,
    spare: Iterable[Column],
    weight: Column | None,
    categories: Ints | None,
    remarks: Remarks,
) -> None:
    """`frame` is the whole table, and `spare` are its columns that have no use but as `weight`."""
    if not _FEWEST_SCORES <= frame.size <= _MOST_ROWS:
        return
    for column in spare:
        is_named = names_a_frequency(column.name)
        if not (is_named or (examinees.score is not None and _are_listed(examinees.score))):
            continue
        counts = np.zeros(1)
        with suppress(InputError):  # words are no frequencies
            counts = np.nan_to_num(frame[column].numbers())
        if _are_frequencies(counts, is_named, column == weight, examinees, categories):
            remarks.doubt(
                "not-a-case",
                f"The {frame.size:,} rows look like a frequency table, with how many have each "
                f"score in {quoted(column.name)}, but each would be taken as one examinee.",
                "Name numbers of examinees as `count`, or percentages as `weight`. With `weight`, "
                "n and the intervals are those of the rows.",
                column.name,
                option="count",
            )
            return


def doubt_running_totals(frame: Frame, column: Column, score: Column, remarks: Remarks) -> None:
    """Frequencies fall again past their peak. Running totals only level off, from either end."""
    if frame.size > _MOST_ROWS:
        return
    try:
        counts, scores = np.nan_to_num(frame[column].numbers()), frame[score].numbers()
    except InputError:  # reading the rows will say why, if it matters
        return
    if not _are_listed(scores) or np.isinf(counts).any():
        return
    totals = _sum_by_score(counts, scores)
    steps = np.diff(totals if totals[0] < totals[-1] else totals[::-1])
    levels_off = len(steps) > 6 and 3 * steps[-2:].mean() < steps.max() < 0.6 * steps.sum()
    if steps.min() >= 0 and (levels_off or names_a_running_total(column.name)):
        evidence = (
            f"Column {quoted(column.name)} looks cumulative: it runs one way from {totals[0]:g} "
            f"to {totals[-1]:g} as the scores rise."
        )
        cure = "Give the number who have each score."
        remarks.doubt("hidden-meaning", evidence, cure, column.name, option=column.option)


def _are_frequencies(
    counts: Floats, is_named: bool, is_weight: bool, examinees: Examinees, categories: Ints | None
) -> bool:
    score, theta, se = examinees.score, examinees.theta, examinees.se
    if not 0 <= counts.min() < counts.max() < math.inf:
        return False
    if score is not None and not (is_named or is_weight):  # percentages, or another language
        is_unbroken = np.mean(np.diff(np.unique(score)) == 1) > 0.8
        return bool(is_unbroken) and _turns(counts, score) > 0 and _form_a_curve(counts, score)
    if (counts % 1).any() or (np.diff(np.sort(counts)) == 1).all():  # or they number the rows
        return False
    if score is not None:
        return _are_listed(score) and (is_named or _form_a_curve(counts, score))
    if theta is not None:
        # Thetas seldom repeat anyway, and an adaptive test's `n` may be its length.
        is_smooth = se is None or _turns(se, theta) <= 2
        return _are_listed(theta) and is_smooth and _form_a_curve(counts, theta)
    # No pattern repeats, though among so many examinees some surely would.
    responses = examinees.responses
    if responses is None or categories is None:  # they are sections' scores
        return False
    patterns = {responses.cells[a:b].tobytes() for a, b in pairwise(responses.starts)}
    is_crowded = 2 * math.log(len(responses)) > math.log(4) + np.log(categories).sum()
    return bool(is_crowded) and len(patterns) == len(responses)


def _are_listed(scores: Floats) -> bool:
    """Whether each score comes once, or most come once for each of a few subgroups."""
    repeats = np.unique(scores[~np.isnan(scores)], return_counts=True)[1]
    return len(repeats) >= _FEWEST_SCORES and bool(np.mean(repeats == repeats.max()) > 0.5)


def _sum_by_score(counts: Floats, scores: Floats) -> Floats:
    known = ~np.isnan(scores)
    return np.asarray(
        np.bincount(np.unique(scores[known], return_inverse=True)[1], counts[known]), float
    )


def _form_a_curve(counts: Floats, scores: Floats) -> bool:
    """Whether neighbouring scores have like counts: their steps are under half of chance's."""
    totals = _sum_by_score(counts, scores)
    return len(totals) >= 12 and bool(np.mean(np.diff(totals) ** 2) < totals.var())


def _turns(values: Floats, scores: Floats) -> int:
    """How often they change from rising to falling, or back, as the scores rise."""
    signs = np.sign(np.nan_to_num(np.diff(values[np.argsort(scores)])))
    return int(np.count_nonzero(np.diff(signs[signs != 0])))
