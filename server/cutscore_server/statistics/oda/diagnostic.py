"""A two-class rule's diagnostic measures, each with a confidence interval. Undefined is NaN.

The intervals take the rule as fixed. Proportions come out as percentages.
"""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from cutscore_server.statistics.oda.tally import Tally, tally_cells
from cutscore_server.statistics.support.arrays import Floats


class Estimate(NamedTuple):
    estimate: float = math.nan
    lower: float = math.nan
    upper: float = math.nan


class Proportion(NamedTuple):
    """A share from 0 to 1, and the number of unweighted cases that would make it as precise."""

    share: float = math.nan
    cases: float = math.nan

    @staticmethod
    def of(mass: Floats, squares: Floats, hit: int) -> "Proportion":
        """The share of `mass[outcome]` in one outcome. `squares[outcome]` sums squared weights.

        The effective size is p (1 - p) / var(p), as in Korn and Graubard (1998), where var(p) sums
        w^2 (y - p)^2 / (sum w)^2 over the cases. It is held to Kish's, (sum w)^2 / sum(w^2).
        Without weights both are the number of cases.
        """
        total, all_squares = float(mass.sum()), float(squares.sum())
        if not (total > 0 and all_squares > 0):
            return Proportion()
        p, own = float(mass[hit]) / total, float(squares[hit])
        spread = (own * (1 - p) / p + (all_squares - own) * p / (1 - p)) if 0 < p < 1 else 0
        return Proportion(p, total * total / max(all_squares, spread))

    @property
    def complement(self) -> "Proportion":
        return Proportion(1 - self.share, self.cases)


def square_weights(tally: Tally) -> Tally:
    """The same cases, with each weight squared."""
    if not tally.weighted:
        return tally
    cells = tally.cells._replace(weight=tally.cells.weight**2)
    return tally_cells(tally.values, cells, tally.groups, tally.classes, True)


def normal_quantile(confidence: float) -> float:
    """The z of a two-sided interval."""
    return -NormalDist().inv_cdf((1 - confidence) / 2)


def clopper_pearson(proportion: Proportion, confidence: float) -> Estimate:
    """Clopper and Pearson's (1934) limits for x of n: Beta(x, n - x + 1) and Beta(x + 1, n - x)."""
    from scipy.special import betaincinv  # slow to import

    (p, n), tail = proportion, (1 - confidence) / 2
    lower = 0.0 if p == 0 else float(betaincinv(p * n, (1 - p) * n + 1, tail))
    upper = 1.0 if p == 1 else float(betaincinv(p * n + 1, (1 - p) * n, 1 - tail))
    return Estimate(100 * p, 100 * lower, 100 * upper)


def compare_proportions(
    top: Proportion, bottom: Proportion, confidence: float, as_odds: bool = False
) -> Estimate:
    """Their ratio, or the ratio of their odds, with limits exp(log ratio -+ z se).

    For a hits and b misses, each proportion adds 1/a - 1/(a + b) to se^2 (Simel, Samsa and Matchar
    1991), or 1/a + 1/b for odds (Woolf 1955). A ratio of 0 or infinity is its own limit on that
    side, and gets the other by adding a half to every cell. So are both found where se is 0.
    """
    cells = np.array([[p * n, (1 - p) * n] for p, n in (top, bottom)])

    def log_ratio(cells: Floats) -> tuple[float, float]:
        hits, base = cells[:, 0], cells[:, 1] if as_odds else cells.sum(axis=1)
        variance = (1 / hits + (1 if as_odds else -1) / base).sum()
        return np.subtract(*np.log(hits / base)), np.sqrt(variance)

    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        log, error = log_ratio(cells)
        centre, error = log_ratio(cells + 0.5) if math.isinf(log) or error == 0 else (log, error)
        reach = normal_quantile(confidence) * error
        return Estimate(*np.exp([log, min(log, centre - reach), max(log, centre + reach)]).tolist())


def _percent_negative(ratio: Estimate, prevalence: float) -> Estimate:
    """Of the cases with a result that has this likelihood ratio.

    By Bayes's rule the odds of a positive case are the prior odds times the ratio. So its limits
    give the logit limits of Mercaldo, Lau and Zhou (2007).
    """
    each = (ratio.estimate, ratio.upper, ratio.lower)
    return Estimate(*(100 * (1 - prevalence) / (1 - prevalence + prevalence * r) for r in each))


class TwoByTwo(NamedTuple):
    """[actual, predicted] mass and summed squared weights. A third column is the unclassified."""

    mass: Floats
    squares: Floats
    positive: int

    def measure(self, prevalence: float | None, confidence: float) -> dict[str, Estimate]:
        """With no `prevalence`, the predictive values are proportions of the table's columns."""
        classes = self.positive, 1 - self.positive
        sensitivity, specificity = map(self._sensitivity, classes)
        false_alarms = specificity.complement
        lr_positive = compare_proportions(sensitivity, false_alarms, confidence)
        lr_negative = compare_proportions(sensitivity.complement, specificity, confidence)
        if prevalence:
            wrong, npv = (_percent_negative(r, prevalence) for r in (lr_positive, lr_negative))
            ppv = Estimate(100 - wrong.estimate, 100 - wrong.upper, 100 - wrong.lower)
        else:
            columns = (Proportion.of(self.mass[:, c], self.squares[:, c], c) for c in classes)
            ppv, npv = (clopper_pearson(column, confidence) for column in columns)
        return {
            "sensitivity": clopper_pearson(sensitivity, confidence),
            "specificity": clopper_pearson(specificity, confidence),
            "ppv": ppv,
            "npv": npv,
            "lr_positive": lr_positive,
            "lr_negative": lr_negative,
            "odds_ratio": compare_proportions(sensitivity, false_alarms, confidence, as_odds=True),
        }

    def with_sensitivities(self, percents: Floats) -> "TwoByTwo":
        """The table of as many cases, had each class the sensitivity `percents[class]`."""
        actual, right = self.mass.sum(axis=1), np.clip(percents / 100, 0, 1)
        shares = np.array([[right[0], 1 - right[0]], [1 - right[1], right[1]]])
        sizes = np.array([[self._sensitivity(c).cases] for c in range(2)])
        mass = actual[:, None] * shares
        squares = mass * actual[:, None] / sizes
        return TwoByTwo(mass, squares, self.positive)

    def _sensitivity(self, c: int) -> Proportion:
        return Proportion.of(self.mass[c], self.squares[c], c)
