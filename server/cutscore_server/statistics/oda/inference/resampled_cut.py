"""The bootstrap of one cut between two classes, with no tally and no full search for a resample.

A class's cases lie in rising order, so the mass below any cut is one place in a running total. The
cuts are taken in stretches. No rule with its cut in a stretch can do better than to have both the
lower class's mass up to the stretch's end and the upper class's from its start, so most stretches
are passed over. It draws what `bootstrap` draws, and finds the rule that `fit` finds.
"""

from typing import NamedTuple

import numpy as np

from cutscore_server.statistics.oda.inference.permutation import sum_tolerance
from cutscore_server.statistics.oda.problem import EPSILON, Problem, Scoring, mass_needed, scales
from cutscore_server.statistics.oda.random_streams import Keys, uniform
from cutscore_server.statistics.oda.rule import Rule
from cutscore_server.statistics.oda.search.single_cut import Sides
from cutscore_server.statistics.support.arrays import Floats, Ints
from cutscore_server.statistics.support.compiled import kernel
from cutscore_server.statistics.support.stopping import CancelFlag, is_cancelled

STEPS_PER_CASE = 2.5
STEPS_PER_RESAMPLE = 1000
# The class below the cut, in a resample that has no rule or has a tie that needs the full search.
UNDECIDED = -1
# What each resample scores: its own rule on three sets of cases, and the trained rule on the bag.
KINDS = IN_BAG, OUT_OF_BAG, ON_DATA, TRAINED_IN_BAG = 0, 1, 2, 3

_DRAWN_TOGETHER = 512
# By the times that a case was drawn. A comparison would become a branch that is hard to predict.
_IS_LEFT_OUT = (np.arange(256) == 0).astype(np.float64)


class CutSample(NamedTuple):
    """A tally's `values`, `size` and `mass`, with `weight[case]`: class by class, each rising.

    The trained rule gives the class `trained_lower` to the values below `trained_cut`.
    """

    values: Floats
    size: Floats
    mass: Floats
    weight: Floats
    sides: Sides
    scoring: Scoring
    tolerance: float
    trained_cut: int
    trained_lower: int

    @staticmethod
    def of(problem: Problem, trained: Rule) -> "CutSample":
        tally, weight, tolerance = problem.tally, np.ones(problem.tally.cases), problem.tolerance
        if tally.weighted:
            cells = tally.cells.take(np.argsort(tally.cells.stratum, kind="stable"))
            weight = cells.weight.repeat(cells.size.astype(np.int64))
            tolerance = sum_tolerance(problem, tally.cases)
        totals = tally.values, tally.count, tally.mass, weight
        rule = int(trained.segments(tally.values)[1][0]), int(trained.labels[0])
        return CutSample(*totals, Sides.of(problem.space), problem.scoring, tolerance, *rule)


def applies_to(problem: Problem) -> bool:
    space, is_plain = problem.space, problem.tally.groups == 1 and not problem.objective.criteria
    return is_plain and space.has_one_cut and not (space.categorical or space.needs_case)


@kernel
def refit_cuts(sample: CutSample, keys: Keys, masses: Floats, flag: CancelFlag) -> Ints:
    """Fills `masses[draw, kind, right or wrong, class]`, and returns [draw, 3].

    Those three are the class below the cut, and the places of the drawn values on each side of it.
    The last is past the values if the rule has no cut.
    """
    values, count, cases = sample.values, sample.size, len(sample.weight)
    found, times = np.full((len(keys), 3), UNDECIDED), np.empty(cases, np.uint8)
    # [in or out of the bag, place]: each class's running total, from a 0 of its own.
    running, picks = np.zeros((2, cases + 2)), np.empty(_DRAWN_TOGETHER, np.uint32)
    starts = 0, int(count[-1, 0, 0]) + 1
    for d in range(len(keys)):
        times[:] = 0
        for c in range(2):
            first, size = starts[c] - c, int(count[-1, 0, c])
            for start in range(first, first + size, _DRAWN_TOGETHER):
                if is_cancelled(flag):
                    return found
                together = min(_DRAWN_TOGETHER, first + size - start)
                for i in range(together):
                    picks[i] = first + np.int32(uniform(keys[d], start + i) * size)
                for i in range(together):
                    times[picks[i]] += 1
            inside, outside, ahead = 0.0, 0.0, np.uint64(c + 1)
            for case in range(np.uint64(first), np.uint64(first + size)):
                inside += times[case] * sample.weight[case]
                outside += _IS_LEFT_OUT[times[case]] * sample.weight[case]
                running[0, case + ahead], running[1, case + ahead] = inside, outside
        lower, cut = _find_cut(sample, running[0])
        if lower == UNDECIDED:
            continue
        above = cut
        while above < len(values) and not _is_drawn(count, running[0], above):
            above += 1
        found[d, 0], found[d, 1], found[d, 2] = lower, cut - 1, above
        if cut < above:  # values that were not drawn go by the midpoint, less any rounding
            low, high = values[cut - 1], values[above]
            middle = low / 2 + high / 2 + EPSILON * max(abs(low), abs(high))
            while cut < above and values[cut] <= middle:
                cut += 1
        for kind in KINDS:
            k, below_cut = cut, lower
            if kind == TRAINED_IN_BAG:
                k, below_cut = sample.trained_cut, sample.trained_lower
            for c in range(2):
                below, whole = sample.mass[k, 0, c], sample.mass[-1, 0, c]
                if kind != ON_DATA:
                    bag = running[int(kind == OUT_OF_BAG)]
                    below, whole = _below(count, bag, k, c), _below(count, bag, len(values), c)
                masses[d, kind, int(c != below_cut), c] = below
                masses[d, kind, int(c == below_cut), c] = whole - below
    return found


@kernel
def _below(count: Floats, running: Floats, cut: int, actual: int) -> float:
    return float(running[np.uint64(count[cut, 0, actual] + actual * (count[-1, 0, 0] + 1))])


@kernel
def _is_drawn(count: Floats, running: Floats, value: int) -> bool:
    first = _below(count, running, value + 1, 0) > _below(count, running, value, 0)
    return first or _below(count, running, value + 1, 1) > _below(count, running, value, 1)


@kernel
def _find_cut(sample: CutSample, running: Floats) -> tuple[int, int]:
    """The class below the best cut, and the lowest such cut. Ties go as `ties` has them go."""
    count, scoring, sides, tolerance = sample.size, sample.scoring, sample.sides, sample.tolerance
    values, whole = len(count) - 1, np.empty((1, 2))
    for c in range(2):
        whole[0, c] = _below(count, running, values, c)
    scale, bounded = scales(whole, whole, scoring), scoring.bounded
    needed = mass_needed(whole[0, bounded], scoring.least)

    def judge(lower: int, start: int, end: int) -> tuple[float, float]:
        """The most that a cut from `start` to `end` can score, and get right of a bounded class."""
        under, upper = _below(count, running, end, lower), 1 - lower
        over = whole[0, upper] - _below(count, running, start, upper)
        met = under if bounded == lower else over if bounded == upper else 0.0
        score = under * scale[0, lower] + over * scale[0, upper]
        return (score if met >= needed else -np.inf), met

    # A cut has drawn cases on both sides.
    first, last = 1, values - 1
    while not _is_drawn(count, running, first - 1):
        first += 1
    while not _is_drawn(count, running, last):
        last -= 1
    stretch, floor = 4 + int(values**0.5) // 8, -1.0
    lowers = range(0 if sides.first_below else 1, 2 if sides.second_below else 1)
    for k in range(first, last + 1, 4 * stretch):
        for lower in lowers:
            floor = max(floor, judge(lower, k, k)[0])
    best, best_met, chosen, cut = -1.0, 0.0, UNDECIDED, 0
    start = first if first <= last else values
    while start < values + sides.degenerate:
        # Last of all come the rules that have no cut.
        end = min(start + stretch - 1, last) if start < values else values
        for lower in lowers if start < values else range(2):
            if judge(lower, start, end)[0] < max(floor, best) - tolerance:
                continue
            for k in range(start, end + 1):
                score, met = judge(lower, k, k)
                if score < best - tolerance:
                    continue
                lead = met - best_met if abs(met - best_met) > tolerance * best_met else 0.0
                if score > best + tolerance or lead > 0 or (lead == 0 and k < cut):
                    best, best_met, chosen, cut = score, met, lower, k
                elif lead == 0 and k == cut:
                    chosen = UNDECIDED
        start = values if end == last else end + 1
    return chosen, cut
