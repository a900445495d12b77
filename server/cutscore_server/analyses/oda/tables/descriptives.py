"""The descriptives and distributions rows of one model."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from cutscore_server.analyses.oda.design import Design
from cutscore_server.analyses.oda.model import Model
from cutscore_server.analyses.oda.options import Options
from cutscore_server.analyses.oda.tables.layouts import MOST_BARS, Row, Rows
from cutscore_server.data.columns import number_of
from cutscore_server.statistics.oda import distributions
from cutscore_server.statistics.oda.descriptives import describe, describe_classes
from cutscore_server.statistics.oda.tally import Tally


def add_rows(model: Model, options: Options, rows: Rows) -> None:
    design, tally = model.design, model.design.tally
    if tally is None:
        return
    if not design.attribute.categorical:
        described = describe(tally.values, tally.count.reshape(len(tally.count), -1))
        rows["descriptives"].append({"variable": design.attribute.name, **described._asdict()})
    if order := design.scale_order(options):
        points = np.array(list(map(number_of, design.sample.classes.codes)), np.float64)
        if not np.isfinite(points).all():  # classes that are words are described by their ranks
            points[order] = range(1, len(order) + 1)
        described = describe_classes(tally, points)
        rows["descriptives"].append({"variable": design.sample.class_name, **described._asdict()})
    rows["distributions"] += _bars(design, tally)


def _bars(design: Design, tally: Tally) -> Iterator[Row]:
    """A bar for each value or, where there are many, for each equal bin or commonest category."""
    attribute = design.attribute
    bars: list[Row]
    if attribute.categorical or len(tally.values) <= MOST_BARS:
        values, counts = distributions.count_by_value(tally, MOST_BARS)
        named = attribute.levels is not None or attribute.column.labels
        bars = [
            {"category": attribute.label(value) if named else None}
            | ({} if attribute.categorical else {"lower": value, "upper": value})
            for value in values.tolist()
        ]
    else:
        edges, counts = distributions.count_by_bin(tally, MOST_BARS)
        bars = [{"lower": lower, "upper": upper} for lower, upper in pairwise(edges.tolist())]
    percents = distributions.percent_of_class(counts, tally)
    for c, name in enumerate(design.sample.classes.names):
        for bar, n, percent in zip(
            bars, counts[:, c].tolist(), percents[:, c].tolist(), strict=True
        ):
            yield {**bar, "class": name, "count": int(n), "percent": percent}
