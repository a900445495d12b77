"""The result's tables. Percentages run from 0 to 100. saved.py reads a nodes table back."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import filterfalse

import numpy as np
import pyarrow as pa

from cutscore_api.options import number_text
from cutscore_server.analyses.oda.design import pose_fixed_rule
from cutscore_server.analyses.oda.reading.attributes import Attribute
from cutscore_server.analyses.oda.reading.rules import MissingValues
from cutscore_server.analyses.oda.reading.samples import Sample
from cutscore_server.analyses.oda.tables.layouts import Row, Rows
from cutscore_server.analyses.oda.tables.performance import class_rows, confusion_rows
from cutscore_server.analyses.oda.tables.predictions import name_places
from cutscore_server.analyses.tables import TEXT, WHOLE, layout, table_of_rows
from cutscore_server.analyses.tree.options import Options
from cutscore_server.analyses.tree.reading import Data
from cutscore_server.analyses.tree.saved import FORMAT
from cutscore_server.data.columns import number_of
from cutscore_server.statistics.oda.diagnostic import Proportion, clopper_pearson
from cutscore_server.statistics.oda.performance import Confusion, Performance, strength
from cutscore_server.statistics.oda.problem import Objective
from cutscore_server.statistics.oda.rule import Rule
from cutscore_server.statistics.oda.search.best_rule import fit
from cutscore_server.statistics.oda.summaries import two_class_p
from cutscore_server.statistics.oda.work import ignore_steps
from cutscore_server.statistics.support.piecewise import slices
from cutscore_server.statistics.tree.growing import Member
from cutscore_server.statistics.tree.significance import Significance
from cutscore_server.statistics.tree.splitting import Fault, Rejection
from cutscore_server.statistics.tree.tree import (
    NO_LEAF,
    ROOT,
    Figures,
    Side,
    Split,
    Tree,
    depth_of,
    find_leaves,
    list_leaves,
    path_to,
    predict,
    tabulate,
)
from cutscore_server.statistics.tree.validation import Validation

LAYOUTS = {
    "summary": layout(
        "text: class_variable positive",
        "whole: n missing leaves depth min_leaf",
        "real: ess weighted_ess",
        "text: strength",
        "real: d accuracy cv_ess cv_weighted_ess",
        "whole: cv_n folds folds_without_tree holdout_n",
        "real: holdout_ess holdout_weighted_ess holdout_p",
        "text: unstable_attribute",
        "real: unstable_ess",
        "text: problem",
    ),
    "nodes": layout(
        "text: class_variable",
        "whole: node",
        "flag: leaf",
        "text: attribute",
        "real: cut p_value",
        "text: p_method",
        "real: ess weighted_ess",
        "whole: n",
        "text: branch condition predicted",
        "whole: correct",
        "real: percent_correct",
        "text: categories category_codes predicted_code missing class_missing",
        "real: lowest highest",
        "whole: format",
    ),
    "confusion": layout("text: sample actual predicted", "whole: count", "real: weight"),
    "classes": layout(
        "text: sample class",
        "whole: actual predicted correct",
        "real: sensitivity predictive_value weighted_sensitivity weighted_predictive_value",
    ),
    "family": layout(
        "whole: min_leaf leaves smallest_leaf n",
        "real: ess weighted_ess d",
        "flag: chosen",
        "text: attributes",
    ),
    "staging": layout(
        "whole: stage node",
        "text: conditions predicted",
        "whole: n events",
        "real: percent lower upper odds weighted_percent",
    ),
}
_MOST_LABELS_SHOWN = 4


def tables_of(rows: Rows, sample: Sample) -> dict[str, pa.Table]:
    """The tables that have rows."""
    for row in (*rows["summary"], *rows["nodes"]):
        row["class_variable"] = sample.class_name or None
    return {name: table_of_rows(kinds, rows[name]) for name, kinds in LAYOUTS.items() if rows[name]}


def _ess(confusion: Confusion, options: Options, prefix: str = "") -> Row:
    weighted = Performance.of(confusion.mass[0]).ess if options.data.weight else None
    return {
        f"{prefix}ess": Performance.of(confusion.count[0]).ess,
        f"{prefix}weighted_ess": weighted,
    }


def _add_confusion(name: str, table: Confusion, data: Data, options: Options, rows: Rows) -> None:
    key, names, count, mass = {"sample": name}, data.sample.classes.names, *table.count, *table.mass
    weighted = Performance.of(mass) if options.data.weight else None
    rows["confusion"] += confusion_rows(key, names, count, mass)
    rows["classes"] += class_rows(key, names, count, Performance.of(count), weighted)


def add_tree(tree: Tree, data: Data, positive: int, options: Options, rows: Rows) -> None:
    """A given tree has no figures on data with no classes.

    Nor has it any by node where a leaf is too small for `min_n`. A grown tree has no such leaf.
    """
    figures, leaves, summary = Figures.of(tree), list_leaves(tree), rows["summary"][0]
    summary.update(leaves=len(leaves), depth=depth_of(max(leaves)))
    has_classes = len(data.usable) > 0
    by_node = has_classes and not any(0 < leaf.cases < options.min_n for leaf in leaves.values())
    nodes = {k: _node_row(k, tree, data, by_node, options) for k in sorted({*tree, *leaves})}
    rows["nodes"] += nodes.values()
    if not has_classes:
        return
    summary.update(_ess(figures.confusion, options), d=figures.d, n=figures.cases)
    summary["missing"] = data.sample.size - figures.cases
    summary["accuracy"] = Performance.of(figures.confusion.count[0]).accuracy
    if not math.isnan(figures.weighted_ess):
        summary["strength"] = strength(figures.weighted_ess)
    _add_confusion("train", figures.confusion, data, options, rows)
    if by_node and all(data.class_sizes):
        rows["staging"] += _staging_rows(leaves, nodes, positive, options)


def add_no_tree(problem: str, data: Data, rows: Rows) -> None:
    n = int(sum(data.class_sizes))
    rows["summary"][0].update(problem=problem, leaves=0, n=n, missing=data.sample.size - n)


def add_unstable(rejected: Sequence[Rejection], data: Data, rows: Rows) -> None:
    """The strongest rule that only `stable` keeps from being the first choice at the root."""
    if best := next((rule for rule in rejected if rule.fault is Fault.UNSTABLE), None):
        name = data.attributes[best.attribute].name
        rows["summary"][0].update(unstable_attribute=name, unstable_ess=best.weighted_ess)


def add_holdout(scored: Tree, holdout: Data, options: Options, rows: Rows) -> None:
    figures, summary = Figures.of(scored), rows["summary"][0]
    summary.update(_ess(figures.confusion, options, "holdout_"), holdout_n=figures.cases)
    count = figures.confusion.count[0]
    if options.tests_weights and count.sum(axis=1).all():
        summary["holdout_p"] = _test_weighted_ess(scored, holdout, options)
    else:
        summary["holdout_p"] = two_class_p(count)
    _add_confusion("holdout", figures.confusion, holdout, options, rows)


def _test_weighted_ess(tree: Tree, holdout: Data, options: Options) -> float:
    """The one-sided p of a fixed UniODA rule that gives the tree's predictions."""
    predicted = predict(tree, find_leaves(tree, holdout.values, holdout.sample.table.rows))
    values = np.where(predicted < 0, np.nan, predicted)
    rule = Rule(np.array([0.5]), np.arange(2), categorical=False)
    problem, _ = pose_fixed_rule(rule, values, holdout.sample, Objective())
    if problem is None or (only := fit(problem)) is None:  # every case has the same prediction
        return 1.0
    return Significance(lambda: problem, only.score, 1.0, options.procedure, ignore_steps).p().value


def add_validation(validation: Validation, options: Options, rows: Rows) -> None:
    rows["summary"][0].update(
        _ess(validation.confusion, options, "cv_"),
        cv_n=round(validation.confusion.count.sum()),
        folds=validation.folds,
        folds_without_tree=validation.folds_without_tree,
    )


def add_family(
    family: Sequence[Member], chosen: Member, data: Data, options: Options, rows: Rows
) -> None:
    for member in family:
        figures, tree = member.figures, member.tree
        names = dict.fromkeys(data.attributes[tree[node].attribute].name for node in sorted(tree))
        row = _ess(figures.confusion, options) | {"min_leaf": member.min_leaf, "d": figures.d}
        row.update(leaves=figures.leaves, smallest_leaf=figures.smallest_leaf, n=figures.cases)
        rows["family"].append(row | {"chosen": member is chosen, "attributes": ", ".join(names)})


def _node_row(node: int, tree: Tree, data: Data, with_figures: bool, options: Options) -> Row:
    sample, split = data.sample, tree.get(node)
    row: Row = {"node": node, "leaf": split is None, "format": FORMAT}
    if sample.class_name in sample.table.variables:
        row["class_missing"] = MissingValues.of(sample.class_column).text()
    if node != ROOT:
        parent, classes = tree[node // 2], sample.classes
        side = parent.sides[node % 2]
        row.update(_describe_branch(node, tree, data.attributes[parent.attribute]))
        row["predicted"] = classes.names[side.predicted]
        row["predicted_code"] = classes.codes[side.predicted]
        if split is None and with_figures:
            correct = int(side.size[side.predicted])
            row.update(n=side.cases, correct=correct, percent_correct=_percent(correct, side.cases))
    if split is not None:
        row.update(_describe_split(split, data.attributes[split.attribute], options))
        if with_figures:
            row.update(_ess(tabulate(split.sides), options), n=sum(s.cases for s in split.sides))
    return row


def _percent(part: float, whole: float) -> float:
    return 100 * part / whole if whole else math.nan


def _describe_split(split: Split, attribute: Attribute, options: Options) -> Row:
    row: Row = {"attribute": attribute.name, "missing": MissingValues.of(attribute.column).text()}
    if split.significance:
        row["p_value"], row["p_method"] = split.significance.p()
    if attribute.levels is None:
        row["cut"] = float(split.rule.points[0])
        if options.grows and not options.min_n:
            row["lowest"], row["highest"] = (
                float(f(attribute.values)) for f in (np.nanmin, np.nanmax)
            )
    return row


def _describe_branch(node: int, tree: Tree, attribute: Attribute) -> Row:
    """What leads to a node from its parent. Ordered words are listed, as categories are."""
    parent, side = tree[node // 2], node % 2
    if (levels := attribute.levels) is not None:
        places = np.arange(len(levels))
        for step in path_to(node)[1:]:
            if (split := tree[step // 2]).attribute == parent.attribute:
                places = places[split.sends(places.astype(np.float64) + 1, step % 2)]
        names, codes = ([part[place] for place in places] for part in (levels.names, levels.codes))
        return {
            "branch": ", ".join(names),
            "condition": f"{attribute.name} = {' or '.join(names)}",
            "categories": json.dumps(names, ensure_ascii=False),
            "category_codes": json.dumps(codes, ensure_ascii=False),
        }
    cut = float(parent.rule.points[0])
    branch = f"{'>' if side else '<='} {number_text(cut)}"
    valid = filterfalse(attribute.column.is_missing, attribute.column.labels)
    labelled = ((number_of(code), attribute.column.labels[code]) for code in valid)
    labels = sorted(pair for pair in labelled if pair[0] is not None and (pair[0] > cut) == side)
    if 0 < len(labels) <= _MOST_LABELS_SHOWN:
        branch += f" ({', '.join(label for _, label in labels)})"
    return {"branch": branch, "condition": f"{attribute.name} {branch}"}


def _staging_rows(
    leaves: Mapping[int, Side], nodes: Mapping[int, Row], positive: int, options: Options
) -> Iterator[Row]:
    """The leaves that have cases, by rising share of the positive class, and then by node."""
    shares = {k: leaf.size[positive] / leaf.cases for k, leaf in leaves.items() if leaf.cases}
    for stage, node in enumerate(sorted(shares, key=lambda k: (shares[k], k)), 1):
        leaf = leaves[node]
        events, others = leaf.size[positive], leaf.size[1 - positive]
        interval = clopper_pearson(Proportion(shares[node], leaf.cases), options.confidence)
        weighted = _percent(leaf.mass[positive], sum(leaf.mass))
        yield {
            "stage": stage,
            "node": node,
            "conditions": _join_conditions(node, nodes),
            "predicted": nodes[node]["predicted"],
            "n": leaf.cases,
            "events": int(events),
            "percent": _percent(events, leaf.cases),
            "lower": interval.lower,
            "upper": interval.upper,
            "odds": events / others if others else None,
            "weighted_percent": weighted if options.data.weight else None,
        }


def _join_conditions(leaf: int, nodes: Mapping[int, Row]) -> str:
    """Those on the way to a leaf. A tighter one takes the place of an earlier one of its kind."""
    conditions = {}
    for node in path_to(leaf)[1:]:
        parent = nodes[node // 2]
        conditions[parent["attribute"], "cut" in parent and node % 2] = nodes[node]["condition"]
    return " and ".join(conditions.values())


def predict_rows(tree: Tree, samples: Mapping[str, Data]) -> Iterator[pa.RecordBatch]:
    """Each row's leaf and class, in the order of the data, even where it has no actual class."""
    for name, data in samples.items():
        sample = data.sample
        reached = find_leaves(tree, data.values, sample.table.rows)
        cells, ids = sample.table.variables[data.attributes[0].name], sample.table.roles.get("id")
        for rows in slices(len(reached), width=4):
            size, own = rows.stop - rows.start, reached[rows]
            columns = {
                "sample": pa.repeat(pa.scalar(name, TEXT), size),
                "row": pa.array(cells.row_numbers(np.arange(rows.start, rows.stop)), WHOLE),
                "id": pa.nulls(size, TEXT) if ids is None else ids.part(rows).text().cast(TEXT),
                "actual": name_places(sample.classes, sample.actual[rows]),
                "predicted": name_places(sample.classes, predict(tree, own)),
                "node": pa.array(own, WHOLE, mask=own == NO_LEAF),
            }
            yield pa.record_batch(columns)
