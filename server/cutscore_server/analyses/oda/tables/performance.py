"""The summary, confusion, classes and aggregated rows of one model."""

from collections.abc import Iterator, Sequence

import numpy as np

from cutscore_server.analyses.oda.model import Model
from cutscore_server.analyses.oda.options import Options
from cutscore_server.analyses.oda.tables.layouts import Row, Rows
from cutscore_server.statistics.oda.performance import Performance, aggregate
from cutscore_server.statistics.oda.summaries import judge_strength, two_class_p
from cutscore_server.statistics.support.arrays import Floats
from cutscore_server.statistics.support.stopping import checkpoint


def add_rows(model: Model, options: Options, rows: Rows) -> None:
    """The first summary row is everyone's. One for each group follows."""
    design, problem = model.design, model.design.problem
    names, order = design.sample.classes.names, design.scale_order(options)
    summaries: dict[str | None, Row] = {None: {}}
    for sample, confusion in model.confusions.items():
        groups = () if sample == "holdout" else design.sample.groups.names
        everyone = None, confusion.count.sum(axis=0), confusion.mass.sum(axis=0)
        each_group = zip(groups, confusion.count, confusion.mass, strict=False)
        for group, count, mass in (everyone, *each_group):
            checkpoint()
            plain = Performance.of(count)
            weighted = Performance.of(mass) if options.data.weight else None
            key, figures = {"group": group, "sample": sample}, _figures(plain, weighted)
            if problem and options.maximises_return and group is None and sample != "holdout":
                figures["return"] = float(problem.score(confusion.correct_mass))
            if sample == "train":
                figures |= judge_strength(model.rule, (weighted or plain).ess)
                figures["mean_sensitivity"] = sum(plain.sensitivity) / len(names)
                figures["mean_predictive_value"] = sum(plain.predictive_value) / len(names)
                if order:
                    figures["aggregated_ess"] = _add_aggregated(group, names, count, order, rows)
            else:
                figures["table_p" if sample == "loo" else "p"] = two_class_p(count)
                figures = {f"{sample}_{name}": value for name, value in figures.items()}
            summaries.setdefault(group, {"group": group}).update(figures)
            rows["confusion"] += confusion_rows(key, names, count, mass)
            rows["classes"] += class_rows(key, names, count, plain, weighted)
    if by_group := [row["strength_ess"] for group, row in summaries.items() if group is not None]:
        summaries[None].update(judge_strength(model.rule, float(np.min(by_group))))
    kind = "categorical" if design.attribute.categorical else "ordered"
    summaries[None].update(n=design.cases, missing=design.sample.size - design.cases, kind=kind)
    rows["summary"] += summaries.values()


def _figures(plain: Performance, weighted: Performance | None) -> Row:
    cases = sum(plain.actual)
    figures: Row = {"n": int(cases), "unclassified": int(cases - sum(plain.predicted))}
    for prefix, found in (("", plain), ("weighted_", weighted)):
        if found:
            figures |= {prefix + name: getattr(found, name) for name in ("accuracy", "ess", "esp")}
    return figures


def confusion_rows(key: Row, names: Sequence[str], count: Floats, mass: Floats) -> Iterator[Row]:
    predictions = (*names, None) if any(count[:, -1]) else names
    for actual, counts, weights in zip(names, count.tolist(), mass.tolist(), strict=True):
        for predicted, n, weight in zip(predictions, counts, weights, strict=False):
            yield dict(key, actual=actual, predicted=predicted, count=int(n), weight=weight)


def class_rows(
    key: Row, names: Sequence[str], count: Floats, plain: Performance, weighted: Performance | None
) -> Iterator[Row]:
    for c, name in enumerate(names):
        yield key | {
            "class": name,
            "actual": int(plain.actual[c]),
            "predicted": int(plain.predicted[c]),
            "correct": int(count[c, c]),
            "sensitivity": plain.sensitivity[c],
            "predictive_value": plain.predictive_value[c],
            "weighted_sensitivity": weighted and weighted.sensitivity[c],
            "weighted_predictive_value": weighted and weighted.predictive_value[c],
        }


def _add_aggregated(
    group: str | None, names: Sequence[str], count: Floats, order: list[int], rows: Rows
) -> float:
    """Adds the aggregated confusion table, and gives its ESS."""
    bands, pooled, ess = aggregate(count[np.ix_(order, order)])
    sides = ("below", "midpoint", "above") if len(bands) == 3 else ("below", "above")
    members = [", ".join(names[order[c]] for c in band) for band in bands]
    for (actual, predicted), n in np.ndenumerate(pooled):
        row = {
            "group": group,
            "actual": sides[actual],
            "predicted": sides[predicted],
            "count": int(n),
        }
        row.update(actual_classes=members[actual], predicted_classes=members[predicted])
        rows["aggregated"].append(row)
    return ess
