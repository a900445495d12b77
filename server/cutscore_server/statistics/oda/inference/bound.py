"""A figure that p can't exceed, which spares a large sample's clear effect its permutations.

With no effect, any one rule's score in a group averages at most that of giving every case to the
best class. It is a sum of many small terms, so it rarely gains much more. That small chance is
multiplied over the groups, which are permuted apart, and added over the rules.
"""

import math

import numpy as np

from cutscore_server.statistics.oda.inference.exact import SMALLEST_P
from cutscore_server.statistics.oda.inference.multiplier import needs_multipliers
from cutscore_server.statistics.oda.problem import Problem
from cutscore_server.statistics.support.arrays import Floats

# A bound below this stands in for p. No level is set so low, and no permutation would reach it.
TINY_P = 1e-10


def bound_p(problem: Problem, score: float) -> float:
    """A power of ten that is at least the permutation p of this score, and any multiplier p."""
    tally, cells, scale = problem.tally, problem.tally.cells, problem.scale
    # Each is [group, class]. A case's term is what it adds to the score if it is classified right.
    total = scale * tally.mass[-1]
    term = cells.weight * scale.ravel()[cells.stratum]
    squares = np.bincount(cells.stratum, cells.size * term**2, scale.size).astype(np.float64)
    squares = squares.reshape(scale.shape)
    largest = float(term.max())
    gain = score - problem.tolerance - total.max(axis=1)
    surprise = _surprise_by_permutation(gain, tally.count[-1], total, squares, largest)
    if needs_multipliers(problem):
        surprise = min(surprise, _surprise_by_signs(gain, total, squares, largest))
    power = math.ceil((_log_rules(problem) - surprise) / math.log(10))
    return max(float(f"1e{min(power, 0)}"), SMALLEST_P)


def _log_rules(problem: Problem) -> float:
    """Of C classes on K values: at most C^K for categories, and else C! (K + 1)^(C - 1).

    `RuleSpace.rules` would not do: it is capped, and a bound needs the whole count.
    """
    classes, values = problem.space.classes, problem.values
    if not problem.space.ordered:
        return values * math.log(classes)
    return math.lgamma(classes + 1) + (classes - 1) * math.log(values + 1)


def _surprise_by_permutation(
    gain: Floats, count: Floats, total: Floats, squares: Floats, largest: float
) -> float:
    """Minus the log of a bound on the chance that one rule has its `gain[group]` in every group.

    Were a group's n cases drawn with replacement, Bernstein's inequality would give

        gain^2 / (2 variance + 2 largest gain / 3),  variance = max over c of squares - total^2 / n

    A permutation is such a draw on condition that each class keeps its `count`, so the log of
    that multinomial chance is added. Within a class, drawing without replacement only helps
    (Hoeffding 1963).
    """
    cases, gain = np.maximum(count.sum(axis=1, keepdims=True), 1), np.maximum(gain, 0)
    variance = np.maximum(squares - total**2 / cases, 0).max(axis=1)
    bernstein = gain**2 / (2 * variance + 2 * largest * gain / 3 + math.ulp(0))
    log_factorial = np.vectorize(lambda n: math.lgamma(n + 1))
    by_class = count * np.log(np.maximum(count, 1) / cases) - log_factorial(count)
    log_same_counts = log_factorial(cases[:, 0]) + by_class.sum(axis=1)
    return float(np.maximum(bernstein + log_same_counts, 0).sum())


def _surprise_by_signs(gain: Floats, total: Floats, squares: Floats, largest: float) -> float:
    """The same for the multiplier bootstrap: gain^2 / (2 variance), by Hoeffding's inequality.

    A class with the share F in its segment adds the variance sum of term^2 (inside - F)^2. That is
    at most `squares`, and at most largest x total / 4. The test's correction comes off the gain.
    """
    variance = np.minimum(squares, largest * total / 4).sum(axis=1)
    return float((np.maximum(gain - largest, 0) ** 2 / (2 * variance + math.ulp(0))).sum())
