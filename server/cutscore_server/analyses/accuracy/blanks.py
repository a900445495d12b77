"""Blank answers count as not presented. This finds the pass rates if they scored 0 instead."""

from collections.abc import Callable
from dataclasses import fields, replace
from functools import partial
from typing import Any

import numpy as np

from cutscore_server.analyses.tables import counted
from cutscore_server.reports.tables import format_number
from cutscore_server.statistics.accuracy import summed_scores
from cutscore_server.statistics.accuracy.block import Block
from cutscore_server.statistics.accuracy.examinees import Examinees
from cutscore_server.statistics.accuracy.method import Findings, Method, Sums
from cutscore_server.statistics.accuracy.response_patterns import joined, taken
from cutscore_server.statistics.accuracy.tally import levels_of
from cutscore_server.statistics.irt import scoring
from cutscore_server.statistics.irt.responses import Responses
from cutscore_server.statistics.support.arrays import Floats, Ints


def sum_blanks(block: Block, method: Method, new_block: Callable[[Examinees], Block]) -> Sums:
    """The blanks, who has them, and what each level's weight would gain if they scored 0."""
    examinees, blanks = block.examinees, block.examinees.blanks
    if blanks is None or not len(blanks.cells):
        return {}
    has_blanks = blanks.answered > 0
    counts = np.array([len(blanks.cells), np.count_nonzero(has_blanks)], np.float64)
    levels, weight = _levels_and_weights(block, method)
    new_levels = _foreseen_levels(block, method)
    by_level = partial(np.bincount, minlength=method.cut_sets[0].levels)
    known, rest = (np.flatnonzero(has_blanks & each) for each in (new_levels >= 0, new_levels < 0))
    after = by_level(new_levels[known], weight[known]).astype(np.float64)
    if len(rest):
        after += by_level(*_levels_and_weights(new_block(_with_zeros(examinees, rest)), method))
    before = by_level(levels, weight * has_blanks)
    return {"blanks": counts[None], "gain from blanks": (after - before)[None]}


def describe_blanks(sums: Sums, found: Findings) -> str:
    """A note, from the totals of `sum_blanks` and the findings of the same method."""
    answers, examinees = map(int, sums["blanks"][0])
    note = (
        f"{counted(answers, 'blank answer')}, from {counted(examinees, 'examinee')}, counted as "
        "not presented."
    )
    weights = sums["gain from blanks"][0]
    if found.observed:
        weights = weights + found.observed[0][0]
    elif found.is_observed:
        weights = weights + found.assigned(0)[0] * found.weight[0]
    if not weights.sum() > 0:
        return note
    at_or_above = weights[::-1].cumsum()[-2::-1].clip(0) / weights.sum()
    cuts = found.method.cut_sets[0].given
    pairs = zip(at_or_above, cuts, strict=True)
    rates = ", ".join(f"{format_number(100 * rate, 2)}% at {cut:g}" for rate, cut in pairs)
    return f"{note} Scored 0 (`omitted` set to ''), they would give a pass rate of {rates}."


def _foreseen_levels(block: Block, method: Method) -> Ints:
    """[examinee]: their level if blanks scored 0, or -1 if it takes scoring them again to tell."""
    unknown = np.full(len(block.examinees), -1)
    is_by_theta = method.cuts_on == "theta" and block.examinees.level is None
    measured = block.measured if is_by_theta else None
    if measured is None or measured.theta_with_zeros is None:
        return unknown
    cuts = method.cut_sets[0].acts_at - scoring.TOLERANCE
    least, most = (levels_of(theta, cuts) for theta in measured.theta_with_zeros)
    # Those with nothing but blanks were left out, and would now have a weight.
    return np.where((least == most) & block.has_theta, least, unknown)


def _levels_and_weights(block: Block, method: Method) -> tuple[Ints, Floats]:
    """[examinee] each: the level that the method counts them in, and with what weight."""
    examinees, cuts = block.examinees, method.cut_sets[0]
    weight = examinees.weights(method.left_out(examinees))
    if method.cuts_on == "theta":
        levels = block.assigned[0]
    else:
        levels, scored = summed_scores.assigned_levels(block, cuts), block.has_summed_score
        weight = weight if scored is None else weight * scored
    return levels, weight


def _with_zeros(examinees: Examinees, rows: Ints) -> Examinees:
    """Those of `rows`, with their blanks as answers that score 0."""
    assert examinees.responses is not None
    assert examinees.blanks is not None
    both = joined([examinees.responses, examinees.blanks])
    in_turn = taken(both, np.stack([rows, rows + len(examinees)], axis=1).ravel())
    given = {field.name: getattr(examinees, field.name) for field in fields(examinees)}
    own: dict[str, Any] = {n: v[rows] for n, v in given.items() if isinstance(v, np.ndarray)}
    own |= {"rows": np.asarray(examinees.rows)[rows], "ids": None, "blanks": None}
    own["responses"] = Responses(in_turn.starts[::2], in_turn.cells)
    own["groupings"] = [(places[rows], codes) for places, codes in examinees.groupings]
    return replace(examinees, **own)
