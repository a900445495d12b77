"""Two classes and one cut, where a search is only a running maximum and minimum.

A cut's lead is the first class's score below it less the second's. With the first class below, the
rule scores the second's total plus the lead; the other way round, the first's total less the lead.
"""

from typing import NamedTuple

import numpy as np

from cutscore_server.engines.arrays import Flags, Floats, Ints
from cutscore_server.engines.compiled import kernel
from cutscore_server.engines.oda.draws import uniform
from cutscore_server.engines.oda.problem import Scoring, scales
from cutscore_server.engines.oda.shape import Shape
from cutscore_server.engines.piecewise import slices

STEPS_PER_ROW = 0.5


class Sides(NamedTuple):
    """Whether each class may go below the cut, and whether a rule may do without a cut."""

    first_below: bool
    second_below: bool
    degenerate: bool

    @staticmethod
    def of(shape: Shape) -> "Sides":
        lower = (shape.direction or (0, 1))[: 1 if shape.direction else 2]
        return Sides(0 in lower, 1 in lower, shape.degenerate)


def is_single_cut(shape: Shape, groups: int) -> bool:
    return shape.classes == 2 and shape.runs and groups == 1


@kernel
def cut_score(highest: float, lowest: float, first: float, second: float, sides: Sides) -> float:
    """The best score of a cut, given the extreme leads and each class's total score."""
    rising = second + highest if sides.first_below else -np.inf
    return max(rising, first - lowest if sides.second_below else -np.inf)


@kernel
def _best_score(highest: float, lowest: float, first: float, second: float, sides: Sides) -> float:
    best = cut_score(highest, lowest, first, second, sides)
    return max(best, first, second) if sides.degenerate else best


@kernel
def score_each_cut(mass: Floats, scale: Floats, sides: Sides, through: Floats) -> None:
    """The best score of a rule that has each cut. Both ends get the optimum."""
    first, second = mass[-1, 0, 0] * scale[0, 0], mass[-1, 0, 1] * scale[0, 1]
    highest, lowest = -np.inf, np.inf
    for k in range(1, len(through) - 1):
        lead = mass[k, 0, 0] * scale[0, 0] - mass[k, 0, 1] * scale[0, 1]
        through[k] = cut_score(lead, lead, first, second, sides)
        highest, lowest = max(highest, lead), min(lowest, lead)
    through[0] = through[-1] = _best_score(highest, lowest, first, second, sides)


@kernel
def score_shuffles(
    count: Floats, scale: Floats, sides: Sides, key: np.uint64, best: Floats
) -> None:
    """Shuffles and scores unweighted classes in one pass, with no deck and no table.

    Each row in turn is of the first class with the chance that such a case is next in the urn.
    """
    lanes = len(best)
    first, second = scale[0, 0], scale[0, 1]
    wanted, others = count[-1, 0, 0], count[-1, 0, 1]
    taken, highest, lowest = np.zeros(lanes), np.full(lanes, -np.inf), np.full(lanes, np.inf)
    row = 0
    for k in range(1, len(count) - 1):
        below = count[k, 0, 0] + count[k, 0, 1]
        while row < below:
            for lane in range(lanes):
                ball = uniform(key, row * lanes + lane) * (wanted + others - row)
                taken[lane] += 1.0 if ball < wanted - taken[lane] else 0.0
            row += 1
        for lane in range(lanes):
            lead = taken[lane] * first - (below - taken[lane]) * second
            highest[lane] = lead if lead > highest[lane] else highest[lane]
            lowest[lane] = lead if lead < lowest[lane] else lowest[lane]
    for lane in range(lanes):
        best[lane] = _best_score(
            highest[lane], lowest[lane], wanted * first, others * second, sides
        )


def score_dealt(
    dealt: Floats, rows: Ints, cut_follows: Flags, scoring: Scoring, sides: Sides
) -> Floats:
    """Scores shuffles that are already dealt, taking `rows` in the order of one attribute's values.

    `dealt[row, lane]` is a weight, with a minus sign for the second class.
    """
    lanes = dealt.shape[1]
    totals, leads, best = np.zeros((3, lanes)), np.zeros((3, lanes)), np.empty(lanes)
    leads[1], leads[2] = -np.inf, np.inf
    for part in slices(len(rows)):
        _add_dealt(dealt, rows[part], totals)
    for part in slices(len(rows)):
        _follow_leads(
            dealt, rows[part], cut_follows[part], len(rows), totals, scoring, sides, leads, best
        )
    return best


@kernel
def _add_dealt(dealt: Floats, rows: Ints, totals: Floats) -> None:
    """Adds up the first class's cases, and each class's weight."""
    for row in rows:
        for lane in range(dealt.shape[1]):
            card = dealt[np.uint32(row), lane]
            totals[0, lane] += 1.0 if card > 0 else 0.0
            totals[1, lane] += card if card > 0 else 0.0
            totals[2, lane] -= card if card < 0 else 0.0


@kernel
def _follow_leads(
    dealt: Floats,
    rows: Ints,
    cut_follows: Flags,
    cases: int,
    totals: Floats,
    scoring: Scoring,
    sides: Sides,
    leads: Floats,
    best: Floats,
) -> None:
    """Takes the latest, highest and lowest `leads` on through some rows, and scores them."""
    lanes = len(best)
    count, mass = np.zeros((lanes, 2)), np.zeros((lanes, 2))
    for lane in range(lanes):
        count[lane, 0], count[lane, 1] = totals[0, lane], cases - totals[0, lane]
        mass[lane, 0], mass[lane, 1] = totals[1, lane], totals[2, lane]
    scale = scales(count, mass, scoring)
    first, second = np.zeros(lanes), np.zeros(lanes)
    lead, highest, lowest = leads[0], leads[1], leads[2]
    for lane in range(lanes):
        first[lane], second[lane] = scale[lane, 0], scale[lane, 1]
    for place in range(len(rows)):
        row = np.uint32(rows[place])
        for lane in range(lanes):
            card = dealt[row, lane]
            lead[lane] += card * (first[lane] if card > 0 else second[lane])
        for lane in range(lanes if cut_follows[place] else 0):
            highest[lane] = lead[lane] if lead[lane] > highest[lane] else highest[lane]
            lowest[lane] = lead[lane] if lead[lane] < lowest[lane] else lowest[lane]
    for lane in range(lanes):
        scores = mass[lane, 0] * first[lane], mass[lane, 1] * second[lane]
        best[lane] = _best_score(highest[lane], lowest[lane], scores[0], scores[1], sides)
