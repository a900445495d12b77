"""The descriptive statistics of Table 1 in Yarnold's standards, from running counts."""

import math
from bisect import bisect_right
from dataclasses import dataclass

import numpy as np

from cutscore_server.statistics.support.arrays import Floats
from cutscore_server.statistics.support.compiled import vector_kernel


@dataclass(frozen=True)
class Descriptives:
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
