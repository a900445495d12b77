"""Figures that sum up a fitted rule. They are percentages, and NaN where they are undefined."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cutscore_server.statistics.oda import performance
from cutscore_server.statistics.oda.inference.exact import fisher_p
from cutscore_server.statistics.oda.performance import Confusion, Performance
from cutscore_server.statistics.oda.problem import Problem
from cutscore_server.statistics.oda.rule import Rule
from cutscore_server.statistics.oda.tally import Tally
from cutscore_server.statistics.support.arrays import Floats


def judge_strength(rule: Rule, ess: float) -> dict[str, float | str | None]:
    """The word for an ESS, and its D (Yarnold and Soltysik 2005, 2016).

    That ESS is the one that was optimised and tested: weighted if there are weights, and the least
    of the groups' if there are groups. D = 100 / (ESS / strata) - strata. The strata are an ordered
    rule's segments, or the classes that a categorical rule predicts.
    """
    strata = len(np.unique(rule.labels) if rule.categorical else rule.labels)
    word = None if math.isnan(ess) else performance.strength(ess)
    return {"strength_ess": ess, "strength": word, "d": performance.d_statistic(ess, strata)}


def is_stable(trained: Confusion, left_out: Confusion) -> bool:
    """Whether ESS, and weighted ESS, are the same by leave-one-out as in training."""
    tables = trained.count, trained.mass, left_out.count, left_out.mass
    ess = np.array([Performance.of(table.sum(axis=0)).ess for table in tables])
    return bool((abs(ess[:2] - ess[2:]) <= performance.ROUNDING).all())


def two_class_p(count: Floats) -> float:
    """Fisher's one-sided p of [actual, predicted] counts, for two classes that both have cases.

    The last column holds the unclassified cases. They are wrong, so they count as the other class.
    """
    if len(count) != 2 or not count.sum(axis=1).all():
        return math.nan
    return fisher_p(count[:, :2] + np.diag(count[:, 2])[:, ::-1])


def express_scores(problem: Problem, scores: Floats, name: str | None = None) -> tuple[str, Floats]:
    """The name of what the search maximises, and some scores on that figure's own scale.

    A score is a share: mean sensitivity with priors on, which becomes ESS, and otherwise overall
    accuracy. MegaODA's return has no other scale. A cost or a bound comes with its `name`.
    """
    prefix = "weighted_" if problem.tally.weighted else ""
    if name:
        return prefix + name, 100 * scores
    if problem.objective.per_case:
        return "return", scores
    if problem.objective.priors:
        return f"{prefix}ess", performance.effect_strength(100 * scores, problem.tally.classes)
    return f"{prefix}accuracy", 100 * scores


class Segment(NamedTuple):
    """A segment's cases, the percent of them in its class, and the values beside its upper cut."""

    n: int
    percent_correct: float
    value_below: float
    value_above: float


def describe_segments(rule: Rule, tally: Tally) -> Iterator[Segment]:
    """One for each of the rule's segments or categories. Weights play no part."""
    values, (starts, ends) = tally.values, rule.segments(tally.values)
    inside = (tally.count[ends] - tally.count[starts]).sum(axis=1)  # [segment, class]
    correct = inside[np.arange(len(inside)), rule.labels].tolist()
    for place, (n, end) in enumerate(zip(inside.sum(axis=1).tolist(), ends, strict=True)):
        has_cut = not rule.categorical and place < len(rule.points)
        below = float(values[end - 1]) if has_cut and end > 0 else math.nan
        above = float(values[end]) if has_cut and end < len(values) else math.nan
        yield Segment(int(n), 100 * correct[place] / n if n else math.nan, below, above)
