"""Confusion tables and the figures that follow from them, as percentages. Undefined is NaN."""

import math
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from cutscore_server.statistics.oda.rule import Rule
from cutscore_server.statistics.oda.tally import Tally, TallyCells, add_compensated
from cutscore_server.statistics.support.arrays import Floats, Ints
from cutscore_server.statistics.support.compiled import kernel

Percents = TypeVar("Percents", Floats, float)

_STRENGTHS = ((25, "weak"), (50, "moderate"), (75, "relatively strong"))
# Figures are ratios of counts, so one that is this near a boundary is on it.
ROUNDING = 1e-11


@dataclass(frozen=True)
class Confusion:
    """Cases and their weight, as [group, actual, predicted]. A last column is the unclassified."""

    count: Floats
    mass: Floats

    @staticmethod
    def of_rule(rule: Rule, tally: Tally) -> "Confusion":
        """Each segment's cases are the difference of the running totals at its two ends."""
        starts, ends = rule.segments(tally.values)
        tables = []
        for running in (tally.count, tally.mass):
            table = np.zeros((tally.classes + 1, tally.groups, tally.classes))
            np.add.at(table, rule.labels, running[ends] - running[starts])
            if (ends - starts).sum() < len(tally.values):
                unseen = np.flatnonzero(rule.predict(tally.values) < 0)
                table[-1] = (running[unseen + 1] - running[unseen]).sum(axis=0)
            tables.append(table.transpose(1, 2, 0))
        return Confusion(*tables)

    @staticmethod
    def of_cells(cells: TallyCells, predicted: Ints, groups: int, classes: int) -> "Confusion":
        """Of `predicted[cell]`: a class, or `UNCLASSIFIED`."""
        count, mass, lost = np.zeros((3, groups * classes, classes + 1))
        _cross_tabulate(cells, predicted, count, mass, lost)
        return Confusion(count.reshape(groups, classes, -1), mass.reshape(groups, classes, -1))

    @property
    def correct_mass(self) -> Floats:
        """[group, class]."""
        return self.mass.diagonal(axis1=1, axis2=2)


@kernel
def _cross_tabulate(
    cells: TallyCells, predicted: Ints, count: Floats, mass: Floats, lost: Floats
) -> None:
    """Adds each cell to [stratum, predicted]. `UNCLASSIFIED`, being -1, is the last column."""
    for cell in range(len(predicted)):
        at, size = (cells.stratum[cell], predicted[cell]), cells.size[cell]
        count[at] += size
        mass[at], lost[at] = add_compensated(mass[at], lost[at], size * cells.weight[cell])


class Performance(NamedTuple):
    """The figures of Table 4 in Yarnold's standards. Lists are [class].

    Of a table n[actual, predicted], with or without the unclassified column:

        sensitivity[c] = 100 n[c, c] / sum(n[c, :])
        predictive_value[c] = 100 n[c, c] / sum(n[:, c])
        accuracy = 100 trace(n) / sum(n)

    `ess` and `esp` are the `effect_strength` of the means of the first two.
    """

    actual: list[float]
    predicted: list[float]
    sensitivity: list[float]
    predictive_value: list[float]
    accuracy: float
    ess: float
    esp: float

    @staticmethod
    def of(table: Floats) -> "Performance":
        rows: list[list[float]] = table.tolist()
        classes, correct = len(rows), table.diagonal().tolist()
        actual = [sum(row) for row in rows]
        predicted = [sum(column) for column in zip(*rows, strict=True)][:classes]
        rates = [list(map(_percent, correct, sizes)) for sizes in (actual, predicted)]
        ess, esp = (effect_strength(sum(own) / classes, classes) for own in rates)
        accuracy = _percent(sum(correct), sum(actual))
        return Performance(actual, predicted, rates[0], rates[1], accuracy, ess, esp)


def _percent(part: float, whole: float) -> float:
    return 100 * part / whole if whole else math.nan


def effect_strength(mean_percent: Percents, classes: int) -> Percents:
    """100 (mean - 100 / C) / (100 - 100 / C), for C classes: chance is 0 and perfection 100.

    Yarnold and Soltysik (2005).
    """
    strength = (mean_percent * classes - 100) / (classes - 1)
    return strength * (abs(strength) >= ROUNDING / 100) + 0.0  # -0.0 becomes 0.0


def strength(ess: float) -> str:
    """Yarnold and Soltysik's (2005) word for an ESS. Each band includes its lower end."""
    return next((name for top, name in _STRENGTHS if ess < top - ROUNDING), "very strong")


def d_statistic(ess: float, strata: int) -> float:
    """D = 100 / (ESS / strata) - strata, where `strata` counts the rule's parts.

    It is how many more equally strong effects it would take to classify perfectly (Yarnold and
    Soltysik 2016, Maximizing Predictive Accuracy).
    """
    return 100 / (ess / strata) - strata if ess > 0 else math.nan


def aggregate(table: Floats) -> tuple[list[Ints], Floats, float]:
    """Pools `table[actual, predicted]` below, at and above the middle of an ordered scale.

    Returns each band's classes, the pooled table, and the ESS of its four corners: the aggregated
    confusion table, Table 8 in Yarnold's standards.
    """
    classes = len(table)
    half = classes // 2
    bands = [band for band in np.split(np.arange(classes), [half, classes - half]) if len(band)]
    starts = [int(band[0]) for band in bands]
    pooled = np.add.reduceat(np.add.reduceat(table, starts, axis=0), starts, axis=1)
    return bands, pooled, Performance.of(pooled[[0, -1]][:, [0, -1]]).ess
