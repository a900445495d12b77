"""Descriptive statistics, from running counts: those of Table 1 in Yarnold's standards, and those
of a paper's Table 1, which are by class and count any weights. Groups are pooled.
"""

import math
from bisect import bisect_right
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from cutscore_server.statistics.oda.roc import pool_groups
from cutscore_server.statistics.oda.tally import Tally
from cutscore_server.statistics.support.arrays import Floats
from cutscore_server.statistics.support.compiled import vector_kernel
from cutscore_server.statistics.support.stopping import checkpoint

_QUARTERS = np.array([0.25, 0.5, 0.75])


class Descriptives(NamedTuple):
    """The sample sd, bias-corrected skewness and excess kurtosis, and sd / mean in percent."""

    n: int
    mean: float
    sd: float
    median: float
    skewness: float
    kurtosis: float
    cv: float


@vector_kernel
def _power_sums(
    values: Floats, below: Floats, centre: float, unit: float
) -> tuple[float, float, float, float]:
    """The sums over cases of (value x unit - centre)^j, for j from 1 to 4."""
    first = second = third = fourth = 0.0
    for k in range(len(values)):
        count, deviation = 0.0, values[k] * unit - centre
        for part in range(below.shape[1]):
            count += below[k + 1, part] - below[k, part]
        square = deviation * deviation
        first += count * deviation
        second += count * square
        third += count * square * deviation
        fourth += count * square * square
    return first, second, third, fourth


def describe(values: Floats, below: Floats) -> Descriptives:
    """Describes `values[value]`, given the cases `below[cut, part]`. Undefined is NaN.

    With S_j the sum of (x - mean)^j over n cases, and G1 and G2 as in Joanes and Gill (1998):

        sd = sqrt(S_2 / (n - 1))
        skewness, G1 = n S_3 / ((n - 1) (n - 2) sd^3)
        kurtosis, G2 = (n (n + 1) S_4 / ((n - 1) sd^4) - 3 (n - 1)^2) / ((n - 2) (n - 3))
    """
    n = float(below[-1].sum())
    middle = [bisect_right(below, rank, key=np.add.reduce) - 1 for rank in ((n - 1) // 2, n // 2)]
    median = float((values[middle] / 2).sum())
    # A power of two scales exactly, and keeps fourth powers of any values within range.
    unit = 2.0 ** -max(-1000, math.frexp(max(abs(values[0]), abs(values[-1])))[1])
    centre = median * unit + _power_sums(values, below, median * unit, unit)[0] / n
    _, second, third, fourth = _power_sums(values, below, centre, unit)
    sd = math.sqrt(second / (n - 1)) if n > 1 else math.nan
    skewness = kurtosis = math.nan
    if n > 2 and sd > 0:
        skewness = n / ((n - 1) * (n - 2)) * third / sd**3
    if n > 3 and sd > 0:
        kurtosis = (n * (n + 1) / (n - 1) * fourth / sd**4 - 3 * (n - 1) ** 2) / ((n - 2) * (n - 3))
    cv = 100 * sd / centre if abs(centre) > 1e-15 else math.nan
    return Descriptives(int(n), centre / unit, sd / unit, median, skewness, kurtosis, cv)


def describe_classes(tally: Tally, points: Floats) -> Descriptives:
    """Descriptives of the class variable, whose classes lie at `points` [class] on a scale."""
    rising = np.argsort(points)
    below = np.append(0, tally.count[-1].sum(axis=0)[rising].cumsum())
    return describe(points[rising], below[:, None])


class ClassSummary(NamedTuple):
    mean: float
    sd: float
    q1: float
    median: float
    q3: float


def summarise_classes(tally: Tally) -> list[ClassSummary]:
    """One for each class, all of which must have cases.

    A quartile is the value at which the distribution function passes it, or the midpoint of two
    where it lands on it: definition 2 of Hyndman and Fan (1996). The weighted variance is
    sum(w (x - mean)^2) sum(w) / ((sum w)^2 - sum(w^2)), as in Austin and Stuart (2015).
    """
    mass, scale = pool_groups(tally.mass), np.ones(tally.classes)
    if tally.weighted:  # weights that sum to Kish's effective size give that variance
        cells = tally.cells
        scale = mass[-1] / np.bincount(cells.stratum % tally.classes, cells.size * cells.weight**2)
    found = []
    for c in range(tally.classes):
        checkpoint()
        below = mass[:, c] * scale[c]
        low, high = (
            tally.values[np.searchsorted(below, _QUARTERS * below[-1] * (1 + slack)) - 1]
            for slack in (-1e-12, 1e-12)
        )
        moments = describe(tally.values, below[:, None])
        found.append(ClassSummary(moments.mean, moments.sd, *(low / 2 + high / 2).tolist()))
    return found


def standardise_means(classes: Sequence[ClassSummary]) -> float:
    """|mean1 - mean2| / sqrt((sd1^2 + sd2^2) / 2), averaged over the pairs of classes."""
    mean, sd = np.array(classes)[:, :2].T
    first, second = np.array(list(combinations(range(len(classes)), 2))).T
    with np.errstate(all="ignore"):
        gaps = abs(mean[first] - mean[second]) * 2**0.5 / np.hypot(sd[first], sd[second])
    return float(gaps.mean())


def standardise_shares(shares: Floats) -> float:
    """The same for categories, from `shares[category, class]` (Yang and Dalton 2012).

    It is the Mahalanobis distance between two classes' shares p and q, under the mean of their
    multinomial covariances. Its square is x / (1 - x / 4), where x sums 2 (p - q)^2 / (p + q).
    """
    gaps = []
    for c in range(1, shares.shape[1]):
        checkpoint()
        p, q = shares[:, :c], shares[:, [c]]
        with np.errstate(divide="ignore", invalid="ignore"):
            # Written so, 1 - x / 4 is exactly 0 for classes that share no category.
            x, rest = (np.nansum(2 * part / (p + q), axis=0) for part in ((p - q) ** 2, p * q))
            gaps.append(np.sqrt(x / rest))
    return float(np.concatenate(gaps).mean())
