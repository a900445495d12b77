"""What a reader must know beside the figures, and why there is no tree."""

from collections.abc import Iterator, Mapping, Sequence

from cutscore_api.errors import quoted
from cutscore_server.analyses.oda.notes import question_positive
from cutscore_server.analyses.oda.tables.layouts import Row, Rows
from cutscore_server.analyses.tables import counted
from cutscore_server.analyses.tree.options import Options
from cutscore_server.analyses.tree.reading import Data
from cutscore_server.reports.tables import format_number
from cutscore_server.statistics.tree.growing import (
    ENUMERATED_SHARE,
    FIRST_SHARE,
    LARGE_SAMPLE,
    VERY_LARGE_SAMPLE,
    Descent,
    Member,
)
from cutscore_server.statistics.tree.splitting import Fault, Rejection
from cutscore_server.statistics.tree.tree import NO_LEAF, ROOT, Tree, find_leaves

_SAMPLES = {"train": "data", "holdout": "hold-out sample"}
_ADMIT_UNSTABLE = (
    "That is common where an attribute has many values. To admit it, turn `stable` off, and "
    "compare the cross-validated ESS."
)


def _name_rule(attribute: str, ess: float, options: Options) -> str:
    name = "weighted ESS" if options.data.weight else "ESS"
    return f"{quoted(attribute)} ({name} {format_number(ess, 2)})"


def tell_of_unstable(summary: Row, options: Options) -> Iterator[str]:
    """With no tree, the `problem` does."""
    if summary.get("unstable_attribute") and not summary.get("problem"):
        rule = _name_rule(summary["unstable_attribute"], summary["unstable_ess"], options)
        yield (
            f"{rule} is stronger than any attribute that may be the root, but is not stable in "
            f"leave-one-out. {_ADMIT_UNSTABLE}"
        )


def explain_no_tree(
    rejected: Sequence[Rejection], has_root: bool, data: Data, min_leaf: int, options: Options
) -> str:
    """`has_root` is whether any attribute passed there."""
    procedure = options.procedure
    if has_root:
        reasons = [f"classifies fewer than {procedure.min_classified:,} cases (`min_classified`)"]
        reasons *= procedure.min_classified > 0
        reasons += ["loses its root to Sidak's criterion (`prune`)"] * procedure.prune
        return f"Every tree that could be grown {', or '.join(reasons)}."
    faults = {
        Fault.SMALL_SIDE: f"has fewer than {counted(min_leaf, 'case')} on one side (`min_leaf`).",
        Fault.UNSTABLE: f"is not stable in leave-one-out. {_ADMIT_UNSTABLE}",
        Fault.LOO_NOT_SIGNIFICANT: "is not significant in leave-one-out (`loo_alpha`).",
    }
    if rejected and options.min_n and rejected[0].fault is Fault.SMALL_SIDE:
        # The attribute itself may have too few cases to be told of.
        return f"No attribute passes at the root with {counted(min_leaf, 'case')} on each side."
    if rejected:
        attribute, ess, kind = rejected[0]
        rule, fault = _name_rule(data.attributes[attribute].name, ess, options), faults[kind]
        return f"No attribute passes at the root. The best significant rule, on {rule}, {fault}"
    if ROOT in options.force_node:
        name = quoted(options.force_node[ROOT])
        return f"{name} has no rule with {counted(min_leaf, 'case')} on each side (`force_node`)."
    return f"No attribute tells the classes apart with p below {procedure.alpha:g} (`alpha`)."


def list_growing_notes(
    chosen: Member | None, summary: Row, descent: Descent, options: Options
) -> Iterator[str]:
    start, enumerated_from = descent
    if start == options.min_n > (options.min_leaf or 1):
        yield f"No leaf may have fewer than {start:,} cases, as `min_n` asks."
    elif start > 1 and options.min_leaf is None:
        yield (
            f"With over {LARGE_SAMPLE:,} cases, the family starts at leaves of {start:,}, which is "
            f"{FIRST_SHARE:.0%} of the smaller class. For smaller leaves, set `min_leaf`."
        )
    if chosen is None:
        return
    if start < enumerated_from:
        yield (
            f"With over {VERY_LARGE_SAMPLE:,} cases, the family's trees are enumerated only from "
            f"leaves of {enumerated_from:,}, which is {ENUMERATED_SHARE:.0%} of the cases. To "
            "enumerate a tree with smaller leaves, set `min_leaf`."
        )
    yield from tell_of_unstable(summary, options)
    for node in sorted(options.force_node.keys() - chosen.tree.keys()):
        yield (
            f"{quoted(options.force_node[node])} is not at node {node}: the tree does not reach "
            "it, or the attribute has no rule there with enough cases on each side."
        )


def list_notes(
    tree: Tree, samples: Mapping[str, Data], rows: Rows, predicted: bool, options: Options
) -> Iterator[str]:
    summary, data = rows["summary"][0], samples["train"]
    if not len(data.usable):
        yield "The data have no classes to score. See the predictions table."
    elif unusable := data.sample.size - int(sum(data.class_sizes)):
        yield f"Left out for want of a class, weight or count: {counted(unusable, 'case')}."
    for name, own in samples.items() if tree else ():
        if len(own.usable):
            lost = int(sum(own.class_sizes)) - summary["n" if name == "train" else "holdout_n"]
        else:
            lost = int((find_leaves(tree, own.values, own.sample.table.rows) == NO_LEAF).sum())
        if lost:
            is_grown = options.grows and name == "train"
            why = " Trees on different cases compete, unless `min_classified` prevents it."
            yield (
                f"The tree does not classify {counted(lost, 'case')} of the {_SAMPLES[name]}: each "
                "lacks an attribute on its path"
                + (f".{why}" if is_grown else ", or has a category that is new at a split.")
            )
    if tree and len(data.usable) and "n" not in rows["nodes"][0]:
        yield f"A leaf has fewer than {options.min_n:,} cases, so no figures are given by node."
    if rows["staging"]:
        yield from question_positive(rows, options.positive)
    if 0 < summary.get("folds", 0) < options.folds:
        yield f"There are cases enough for only {summary['folds']} folds."
    if unused := _list_unused(data, predicted, "holdout" in samples, options):
        yield f"These options play no part here: {', '.join(f'`{name}`' for name in unused)}."


def _list_unused(data: Data, predicted: bool, has_holdout: bool, options: Options) -> list[str]:
    """Every option is listed with what it needs. A new one raises KeyError here until it is."""
    grows, has_classes = options.grows, len(data.usable) > 0
    has_categories = any(attribute.categorical for attribute in data.attributes)
    has_weighted_test = bool(options.data.weight) and (grows or has_holdout)
    needs = {
        "class missing count predictions html docx min_n seed": True,
        "attribute categorical alpha min_leaf max_depth stable loo_alpha prune enumerate": grows,
        "min_classified force_node skip_node folds": grows,
        "prune_alpha prune_priors": grows and options.procedure.prune,
        "fisher": grows and has_categories,
        "iterations": has_weighted_test or (grows and has_categories),
        "objective": has_weighted_test,
        "weight positive confidence": has_classes,
        # Naming a column for any purpose keeps it out of the default attributes.
        "id": predicted or (grows and not options.data.attribute),
    }
    used = {name: met for names, met in needs.items() for name in names.split()}
    return [name for name, value in options.given.items() if value and not used[name]]
