"""Follows a test of several classes with a rule and a test for each pair of them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from cutscore_api.errors import bad_option, quoted
from cutscore_server.analyses.oda import budget
from cutscore_server.analyses.oda.design import Design, design_pair
from cutscore_server.analyses.oda.model import fit_model
from cutscore_server.analyses.oda.options import Options, ValidationOptions
from cutscore_server.analyses.oda.tables.layouts import Row
from cutscore_server.analyses.oda.tables.rules import write_rule
from cutscore_server.statistics.oda.inference.multiplicity import step_down_sidak
from cutscore_server.statistics.oda.performance import Performance
from cutscore_server.statistics.oda.work import Tick

_MOST_CLASSES = 16


def _design_pairs(design: Design, options: Options) -> Iterator[Design]:
    """They are made afresh when they are needed, since each holds something of every row."""
    classes = len(design.sample.classes)
    if not options.test.pairwise or design.given or classes < 3:
        return
    if classes > _MOST_CLASSES:
        name = quoted(design.sample.class_name)
        message = f"`pairwise` takes up to {_MOST_CLASSES} classes, and {name} has {classes}."
        raise bad_option("pairwise", f"{message} Merge some, or choose some with `where`.")
    for pair in combinations(range(classes), 2):
        yield design_pair(design, pair, options)


def plan_pairs(design: Design, options: Options, spare_steps: float) -> list[budget.Workload]:
    share = spare_steps / len(design.sample.classes) ** 2
    return [
        budget.plan_model(pair.problem, _without_validation(options), share)
        if pair.problem
        else budget.Workload()
        for pair in _design_pairs(design, options)
    ]


def _without_validation(options: Options) -> Options:
    return replace(options, validation=ValidationOptions())


def compare_pairs(
    design: Design,
    workloads: Sequence[budget.Workload],
    options: Options,
    max_work: int,
    tick: Tick,
) -> list[Row]:
    """A pair whose cases all have one value has no rule, and a p of 1."""
    rows = []
    for pair, workload in zip(_design_pairs(design, options), workloads, strict=True):
        if pair.cases < options.output.min_n:
            continue
        row: Row = dict(zip(("class", "other"), pair.sample.classes.names, strict=True))
        row.update(n=pair.cases, ess=0.0, p_value=None if options.test.off else 1.0)
        if pair.problem:
            model = fit_model(pair, workload, _without_validation(options), max_work, tick)
            table = model.confusions["train"]
            row.update(rule=write_rule(model.rule, pair), p_value=model.p_value)
            row["bound_p"] = model.bound_p
            row["ess"] = Performance.of(table.count.sum(axis=0)).ess
            if options.data.weight:
                row["weighted_ess"] = Performance.of(table.mass.sum(axis=0)).ess
            if not model.rule.categorical and pair.attribute.levels is None:
                row["cut"] = np.append(model.rule.points, np.nan)[0]
        rows.append(row)
    adjust_pairs(rows)
    return rows


def adjust_pairs(pairs: Sequence[Row]) -> None:
    """Gives each pair that has a p its step-down Sidak p among them."""
    tested = [row for row in pairs if row["p_value"] is not None and not math.isnan(row["p_value"])]
    adjusted = step_down_sidak(np.array([row["p_value"] for row in tested], np.float64))
    for row, p in zip(tested, adjusted.tolist(), strict=True):
        row["adjusted_p"] = p
