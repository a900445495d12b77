"""The characteristics rows of one model, and its standardised difference: a Table 1's figures."""

import math

import numpy as np

from cutscore_server.analyses.oda.model import Model
from cutscore_server.analyses.oda.options import Options
from cutscore_server.analyses.oda.tables.layouts import Rows
from cutscore_server.statistics.oda import descriptives
from cutscore_server.statistics.oda.roc import pool_groups

_MOST_CATEGORIES = 20


def add_rows(model: Model, options: Options, rows: Rows) -> None:
    """A row for each class or, where the values are few and named, for each class and value.

    Under `min_n` a small class leaves out every class, since the totals would give it away.
    """
    attribute, tally = model.design.attribute, model.design.tally
    names = model.design.sample.classes.names
    if tally is None or len(names) < 2:
        return
    sizes = tally.count[-1].sum(axis=0)
    if sizes.min() < max(options.output.min_n, 1):
        return
    is_named = attribute.levels is not None or attribute.has_labels_for(tally.values)
    if attribute.categorical or len(tally.values) <= (_MOST_CATEGORIES if is_named else 2):
        count, mass = (np.diff(pool_groups(part), axis=0) for part in (tally.count, tally.mass))
        shares = mass / mass.sum(axis=0)
        smd = descriptives.standardise_shares(shares)
        shown = np.sort(np.argsort(-count.sum(axis=1), kind="stable")[:_MOST_CATEGORIES])
        for k, label in zip(shown, model.rule.predict(tally.values[shown]), strict=True):
            key = {"category": attribute.label(tally.values[k])}
            key |= {"predicted": names[label]} if label >= 0 else {}
            for name, n, share in zip(names, count[k].tolist(), shares[k].tolist(), strict=True):
                rows["characteristics"].append(
                    {**key, "class": name, "n": int(n), "percent": 100 * share}
                )
    else:
        classes = descriptives.summarise_classes(tally)
        smd = descriptives.standardise_means(classes)
        for name, n, own in zip(names, sizes.tolist(), classes, strict=True):
            rows["characteristics"].append({"class": name, "n": int(n), **own._asdict()})
    rows["summary"][0]["smd"] = smd if math.isfinite(smd) else None
