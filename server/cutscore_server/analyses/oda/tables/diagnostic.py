"""The diagnostic and roc rows of a model of two classes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cutscore_server.analyses.oda.design import Design, find_positive
from cutscore_server.analyses.oda.model import Model
from cutscore_server.analyses.oda.options import Options
from cutscore_server.analyses.oda.tables.layouts import Row, Rows
from cutscore_server.data.columns import number_of
from cutscore_server.statistics.oda import roc
from cutscore_server.statistics.oda.diagnostic import Estimate, TwoByTwo, square_weights
from cutscore_server.statistics.oda.performance import Confusion
from cutscore_server.statistics.oda.rule import Rule, midpoints
from cutscore_server.statistics.oda.tally import Tally

_MOST_ROC_POINTS = 1001
_CORRECTED = ("corrected", "corrected_lower", "corrected_upper")


@dataclass(frozen=True)
class Marker:
    """An attribute that has an ROC curve. Its rule gives high values to the class `higher`."""

    design: Design
    tally: Tally
    rule: Rule
    positive: int
    higher: int


def _find_higher(rule: Rule, tally: Tally) -> int | None:
    """The class that the rule gives to high values, if it has a direction.

    More than two categories have none: an order that was fitted to them would flatter the curve.
    """
    if rule.categorical and len(tally.values) != 2:
        return None
    labels = rule.predict(tally.values) if rule.categorical else rule.labels
    return int(labels[-1]) if np.count_nonzero(np.diff(labels)) == 1 and labels.min() == 0 else None


def add_rows(model: Model, options: Options, rows: Rows) -> Marker | None:
    """The corrected figures are of the training cases, and so stand in that sample's rows."""
    design = model.design
    if design.tally is None or len(design.sample.classes) != 2 or design.lost_classes:
        return None
    summary, typed = rows["summary"][0], options.diagnostic.positive or design.saved_positive
    if not typed and not design.tally.count[-1].sum(axis=0).all():
        # A class that only a given rule names was put last, whatever its place in order.
        typed = max(design.sample.classes.codes, key=lambda c: (number_of(c) or 0, c.casefold()))
    positive = find_positive(design.sample.classes, typed)
    for row in (summary, *rows["rules"]):
        row["positive"] = design.sample.classes.names[positive]
    prevalence, confidence = options.diagnostic.prevalence, options.validation.confidence
    for sample, confusion in model.confusions.items():
        tally = (model.holdout_tally if sample == "holdout" else None) or design.tally
        squared, squares = square_weights(tally), confusion
        if tally.weighted and sample == "loo" and model.loo:
            squares = Confusion.of_cells(squared.cells, model.loo.predicted, tally.groups, 2)
        elif tally.weighted:
            squares = Confusion.of_rule(model.rule, squared)
        table = TwoByTwo(confusion.mass.sum(axis=0), squares.mass.sum(axis=0), positive)
        found = {m: _columns(own) for m, own in table.measure(prevalence, confidence).items()}
        if sample == "train" and model.corrected:
            corrected = table.with_sensitivities(model.corrected.sensitivity)
            for measure, own in corrected.measure(prevalence, confidence).items():
                found[measure] |= _columns(own, _CORRECTED)
        if sample != "loo" and (higher := _find_higher(model.rule, tally)) is not None:
            found["auc"] = _columns(roc.measure_area(tally, squared, higher, confidence))
            summary["auc" if sample == "train" else "holdout_auc"] = found["auc"]["estimate"]
        key = {"positive": summary["positive"], "sample": sample}
        rows["diagnostic"] += (key | {"measure": name} | own for name, own in found.items())
    higher = _find_higher(model.rule, design.tally)
    if higher is None or summary["auc"] is None:
        return None
    return Marker(design, design.tally, model.rule, positive, higher)


def _columns(found: Estimate, names: Sequence[str] = Estimate._fields) -> Row:
    """An infinite ratio or limit is null, since JSON and most statistical files can't hold it."""
    return {name: x if math.isfinite(x) else None for name, x in zip(names, found, strict=True)}


def add_curve(marker: Marker, options: Options, rows: Rows) -> None:
    """From the lowest cut to the highest. Under `min_n`, no step between two shows a few cases."""
    tally, rule, higher = marker.tally, marker.rule, marker.higher
    last_below = int(np.flatnonzero(rule.labels != higher)[-1])
    chosen = 1 if rule.categorical else int(rule.segments(tally.values)[1][last_below])
    cuts = roc.choose_cuts(tally, chosen, _MOST_ROC_POINTS, options.output.min_n)
    below = tally.mass[cuts].sum(axis=1) / tally.mass[-1].sum(axis=0)
    correct = 100 * np.where(np.arange(2) == higher, 1 - below, below)
    points = np.full(len(cuts), np.nan)
    if not rule.categorical:
        points[1:-1] = midpoints(tally.values[cuts[1:-1] - 1], tally.values[cuts[1:-1]])
        points[cuts == chosen] = rule.points[last_below]
    positive = marker.design.sample.classes.names[marker.positive]
    found, rejected = correct.T[[marker.positive, 1 - marker.positive]].tolist()
    rows["roc"] += (
        {
            "positive": positive,
            "cut": point,
            "sensitivity": x,
            "specificity": y,
            "chosen": k == chosen,
        }
        for k, point, x, y in zip(cuts.tolist(), points.tolist(), found, rejected, strict=True)
    )
