"""Scores and their standard errors, summed in bins, for marginal reliability and the CSEM."""

from dataclasses import dataclass

import numpy as np

from cutscore_server.statistics.accuracy.tally import zeros
from cutscore_server.statistics.support.arrays import Floats, Ints
from cutscore_server.statistics.support.compiled import frozen, vector_kernel
from cutscore_server.statistics.support.vectors import LANES, load, splat, store

BINS = 64
_UNITS = frozen(np.eye(LANES))


def sum_in_bins(
    score: Floats, se: Floats, weight: Floats, rows: Ints, groups: int, ends: tuple[float, float]
) -> Floats:
    """[group, bin, 5]: the sums of 1, w, w x, w x^2 and w se^2, over those with a weight and an SE.

    The arrays are [examinee], and `rows` [grouping column, examinee] has their groups besides
    everyone's, which is 0. The bins are even between `ends`, and the outer two are open.
    """
    out = zeros(groups, BINS, LANES)
    low, high = map(float, ends)
    _add(frozen(score), frozen(se), frozen(weight), frozen(rows), low, high, _UNITS, out)
    return out[..., :5]


@vector_kernel
def _add(
    score: Floats,
    se: Floats,
    weight: Floats,
    rows: Ints,
    low: float,
    high: float,
    units: Floats,
    out: Floats,
) -> None:
    """An examinee's five terms are one vector, so they cost one addition for each group."""
    count, total, first = load(units, 0), load(units, LANES), load(units, 2 * LANES)
    second, error = load(units, 3 * LANES), load(units, 4 * LANES)
    per_point, places = BINS / (high - low), np.empty(len(score), np.int32)
    for i in range(len(score)):
        at = (score[i] - low) * per_point
        at = at if at > 0 else 0.0
        places[i] = LANES * np.int32(at if at < BINS - 1 else BINS - 1.0)
    for i in range(len(score)):
        if weight[i] > 0 and se[i] >= 0:
            x = splat(score[i])
            powers = total + x * (first + x * second) + splat(se[i] * se[i]) * error
            terms = count + splat(weight[i]) * powers
            place = places[i]
            store(out, place, load(out, place) + terms)
            for column in range(len(rows)):
                own = place + rows[column, i] * BINS * LANES
                store(out, own, load(out, own) + terms)


@dataclass(frozen=True)
class Moments:
    """Each is [group]."""

    n: Floats
    variance: Floats  # of the scores, with divisor n - 1
    error_variance: Floats  # the mean of se^2

    @classmethod
    def of(cls, bins: Floats) -> "Moments":
        """From the totals of `sum_in_bins`."""
        n, weight, *others = bins.sum(axis=1).T
        mean, square, error = others / np.where(n > 1, weight, np.nan)
        variance = np.where(square - mean**2 > 1e-12 * square, square - mean**2, np.nan)
        return cls(n, variance * n / np.maximum(n - 1, 1), error)


def cap_errors(bins: Floats) -> Floats:
    """The totals of `sum_in_bins`, with no bin's mean se^2 above the variance of everyone's scores.

    Just above the chance score, 1 / information grows without limit, though the scores do not.
    """
    capped, variance = bins.copy(), Moments.of(bins[:1]).variance
    capped[..., 4] = np.fmin(bins[..., 4], bins[..., 1] * variance)
    return capped
