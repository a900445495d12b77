"""Distributions in brief: of an attribute by class, of permuted scores and of bootstrap figures."""

from typing import NamedTuple

import numpy as np

from cutscore_server.statistics.oda.tally import Tally
from cutscore_server.statistics.support.arrays import Floats


def count_by_value(tally: Tally, most: int) -> tuple[Floats, Floats]:
    """Up to `most` of the commonest values, in rising order, and their cases as [value, class]."""
    counts = np.diff(tally.count, axis=0).sum(axis=1)
    shown = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:most])
    return tally.values[shown], counts[shown]


def count_by_bin(tally: Tally, bins: int) -> tuple[Floats, Floats]:
    """The edges of equal bins, and their cases as [bin, class]. A bin includes its upper edge."""
    share = np.arange(bins + 1) / bins
    edges = np.maximum.accumulate(tally.values[0] * (1 - share) + tally.values[-1] * share)
    ends = np.append(0, np.searchsorted(tally.values, edges[1:], "right"))
    return edges, np.diff(tally.count[ends], axis=0).sum(axis=1)


def percent_of_class(counts: Floats, tally: Tally) -> Floats:
    """100 x counts [..., class] / the size of that class. It is NaN for a class with no cases."""
    with np.errstate(invalid="ignore"):
        return np.asarray(100 * counts / tally.count[-1].sum(axis=0))


def histogram(values: Floats, bins: int) -> list[tuple[float, float, int]]:
    """Each equal bin's lower edge, upper edge and count. Values that hardly differ get one bin."""
    low, high = float(values.min()), float(values.max())
    bins = bins if high - low > 1e-9 * max(abs(low), abs(high), 1e-100) else 1
    width = (high - low) / bins
    # A value on an edge goes above it, however it was rounded.
    places = np.minimum((values - low) / (width or 1) + 1e-9, bins - 1).astype(np.intp)
    counts = np.bincount(places, minlength=bins).tolist()
    return [(low + k * width, low + (k + 1) * width, count) for k, count in enumerate(counts)]


class Interval(NamedTuple):
    resamples: int
    mean: float = np.nan
    lower: float = np.nan
    upper: float = np.nan


def percentile_interval(values: Floats, confidence: float) -> Interval:
    """The (1 - confidence) / 2 and (1 + confidence) / 2 quantiles (Efron and Tibshirani 1993, 13).

    `values` is [resample], with NaN where a resample lacks the figure. Those are left out.
    """
    values, tail = values[~np.isnan(values)], (1 - confidence) / 2
    if not len(values):
        return Interval(0)
    mean = float((values / len(values)).sum())  # dividing first, so that the sum cannot overflow
    return Interval(len(values), mean, *np.quantile(values, [tail, 1 - tail]).tolist())
