"""A classification rule, apart from the data that it came from."""

from dataclasses import dataclass
from decimal import Context, Decimal
from functools import lru_cache

import numpy as np

from cutscore_server.statistics.support.arrays import Floats, Ints

UNCLASSIFIED = -1
_DECIMALS, _HALF = Context(prec=60), Decimal("0.5")


def midpoints(low: Floats, high: Floats) -> Floats:
    """Halfway between values as they are written, so that 0.15 is the cut of 0.1 and 0.2."""
    lows, highs = low.tolist(), high.tolist()
    written = {value: Decimal(repr(value)) for value in {*lows, *highs}}
    totals = map(_DECIMALS.add, map(written.__getitem__, lows), map(written.__getitem__, highs))
    cuts = np.array([float(_DECIMALS.multiply(total, _HALF)) for total in totals])
    return np.where(cuts < high, cuts, low)


@lru_cache(maxsize=1024)  # a tree meets the same few cuts at every node
def midpoint(low: float, high: float) -> float:
    return float(midpoints(np.array([low]), np.array([high]))[0])


@dataclass(frozen=True)
class Rule:
    """`labels[i]` is the class of values up to `points[i]`, the last label that of all the rest.

    In a categorical rule it is the class of the value `points[i]` alone. Points rise.
    """

    points: Floats
    labels: Ints
    categorical: bool

    def predict(self, values: Floats) -> Ints:
        """Each value's class. NaN and categories that the rule lacks are `UNCLASSIFIED`."""
        place = np.searchsorted(self.points, values)
        if not self.categorical:
            return np.where(np.isnan(values), UNCLASSIFIED, self.labels[place])
        place = np.minimum(place, len(self.points) - 1)
        return np.where(self.points[place] == values, self.labels[place], UNCLASSIFIED)

    def segments(self, values: Floats) -> tuple[Ints, Ints]:
        """[segment]: the cuts at which each starts and ends, among distinct, rising values."""
        ends = np.searchsorted(values, self.points, "right")
        if self.categorical:
            return np.searchsorted(values, self.points, "left"), ends
        return np.concatenate(([0], ends)), np.concatenate((ends, [len(values)]))
