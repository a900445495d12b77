"""An attribute described class by class, as in a paper's Table 1. Weights count. Groups pool."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from cutscore_server.statistics.oda.descriptives import describe
from cutscore_server.statistics.oda.roc import pool_groups
from cutscore_server.statistics.oda.tally import Tally
from cutscore_server.statistics.support.arrays import Floats
from cutscore_server.statistics.support.stopping import checkpoint

_QUARTERS = np.array([0.25, 0.5, 0.75])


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
