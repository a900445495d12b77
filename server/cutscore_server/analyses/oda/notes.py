"""What a reader must know beside the figures: of each model, and of options that played no part."""

import math
import re
from collections.abc import Iterator

import numpy as np

from cutscore_api.errors import quoted
from cutscore_server.analyses.call import Call
from cutscore_server.analyses.oda.budget import DEFAULT_ITERATIONS, Workload
from cutscore_server.analyses.oda.design import Design
from cutscore_server.analyses.oda.goals import note_surprises
from cutscore_server.analyses.oda.model import Model
from cutscore_server.analyses.oda.options import Options
from cutscore_server.analyses.oda.reading.inputs import Inputs
from cutscore_server.analyses.oda.reading.samples import Sample
from cutscore_server.analyses.oda.tables.layouts import Row, Rows
from cutscore_server.analyses.tables import counted
from cutscore_server.data.doubts import Remarks
from cutscore_server.statistics.oda.inference.exact import SMALLEST_P
from cutscore_server.statistics.support.arrays import Floats
from cutscore_server.statistics.support.piecewise import slices

_SWAP_SUSPECTED = 3  # classes for each distinct value
_SELDOM_SOUGHT = re.compile(
    r"no|not?[ _-].+|non-.+|neg(ative)?|absent|false|unchecked|controls?|healthy|well|normal", re.I
)
_UNSETTLED_TIES = (
    "too many rules tie to compare them all, so the tie criteria chose among the first found. "
    "The accuracy is still the exact optimum"
)
# For each sample: how a note on it opens, and why a case in it has no prediction.
_SAMPLES = {
    "train": ("", "in a category that the rule lacks"),
    "loo": ("in leave-one-out, ", "whose fold has no rule, or lacks its class or category"),
    "holdout": ("in the hold-out sample, ", "in a category unseen in training"),
}


def unused_options(options: Options, inputs: Inputs, rows: Rows, predicted: bool) -> list[str]:
    """The options that were changed from their defaults, and yet played no part in the result.

    Every option is listed with what it needs. A new one raises KeyError here until it is added.
    """
    data, test = options.data, options.test
    candidates = [candidate for listed in inputs.candidates.values() for candidate in listed]
    found = {name for row in rows["summary"] for name, value in row.items() if value}
    has_classes = any(name in inputs.data.variables for name in inputs.candidates)
    permuted = bool(found & {"iterations", "family_iterations", "loo_iterations"})
    optimised = options.searches or bool(found & {"p_value", "family_p"})
    # Naming a column for any purpose keeps it out of the default attributes.
    excludes = not data.attribute and (options.searches or bool(options.search.cuts))
    needs = {
        "class attribute missing count crosstab direction cuts predictions layout html docx": True,
        "min_n loo loo_iterations bootstrap": True,  # refused where they can't apply
        "confidence": bool(rows["diagnostic"] or rows["bootstrap"]),
        "categorical": options.searches and any(c.categorical for c in candidates),
        "weight group": has_classes or excludes,
        "id": predicted or excludes or bool(data.crosstab),
        "holdout": has_classes or predicted,
        "ordered_class": has_classes,
        "priors": optimised and not options.goal,
        "min_sensitivity min_specificity cost": options.searches,
        "objective": optimised and bool(data.weight),
        "degenerate": options.searches and not options.goal.startswith("min_"),
        "primary primary_value secondary secondary_value": options.searches,
        "iterations": test.off or permuted,
        "exact": not test.exact or "exact_p" in found,
        "family_wise": not test.family_wise or "family_p" in found,
        "stop stop_up adjust": "iterations" in found,
        "target sidak": "p_value" in found,
        "seconds": permuted,
        "positive prevalence": bool(rows["diagnostic"] or options.goal),
        "pairwise": bool(rows["pairs"]),
        "seed": True,  # R gives one to every call, so that set.seed() works
    }
    used = {name: met for names, met in needs.items() for name in names.split()}
    changed = options.changed() + (["holdout"] if inputs.holdout else [])
    return [name for name in changed if not used[name]]


def question_positive(rows: Rows, typed: str) -> Iterator[str]:
    """The later class is the wrong one to seek where 1 is Yes and 2 is No, or of ill and well."""
    for name in dict.fromkeys(row.get("positive") for row in rows["summary"]):
        if name and not typed and _SELDOM_SOUGHT.fullmatch(name):
            yield (
                f"The positive class is {quoted(name)}, which is seldom the one sought. If the "
                "other is, name it in `positive`."
            )


def check_weights(sample: Sample, options: Options, remarks: Remarks) -> None:
    """With priors on, each class's weights are divided by their sum, so a class's own cancels."""
    search, weight = options.search, sample.weight
    by_ess = search.priors and search.objective == "ess" and not options.goal
    if weight is None or not (options.searches and by_ess):
        return
    by_stratum = np.full((len(sample.groups) or 1, len(sample.classes)), np.nan)
    for rows in slices(len(weight)):
        usable = sample.actual[rows] >= 0
        group = 0 if sample.group is None else sample.group[rows][usable]
        strata, own = (group, sample.actual[rows][usable]), weight[rows][usable]
        by_stratum[strata] = np.where(np.isnan(seen := by_stratum[strata]), own, seen)
        if (by_stratum[strata] != own).any():
            return
    if (np.fmax.reduce(by_stratum, axis=1) > np.fmin.reduce(by_stratum, axis=1)).any():
        name = sample.table.roles["weight"].column.name
        remarks.doubt(
            "no-effect",
            f"The weights in {quoted(name)} are the same within each class. With `priors` on every "
            "class counts alike, so they change neither the rule nor its ESS.",
            "If they are costs, turn `priors` off.",
            name,
            option="weight",
        )


def check_family_resolution(summaries: list[Row], level: float, call: Call) -> None:
    """Says when an attribute misses the level only because its p could not come out any smaller."""
    for row in summaries:
        is_least = row["exact_p"] is None and row["p_value"] == 1 / (row["iterations"] + 1)
        if is_least and row["family_method"] == "Sidak" and row["family_p"] > level:
            call.note(
                f"With {len(summaries):,} attributes, {counted(row['iterations'], 'iteration')} "
                f"can't bring the family-wise p down to {level:g}. Set `iterations` to "
                f"{math.ceil(2 * len(summaries) / level):,} or more, with no `stop`."
            )
            return


def model_notes(model: Model, workload: Workload, summary: Row, options: Options) -> Iterator[str]:
    """Each note is printed after the attribute's name and a colon, and before a full stop."""
    design, best, test = model.design, model.fit, model.test
    yield from _design_notes(design)
    if best and not best.ties_settled:
        yield _UNSETTLED_TIES
    if options.goal and design.problem and best:
        yield from note_surprises(design, design.problem, best, options)
    is_cut_short = not options.test.iterations and workload.iterations < DEFAULT_ITERATIONS
    if workload.nulls and is_cut_short and (test or model.p_value is None):
        yield (
            f"the work is large, so the test has {workload.iterations:,} permutations. "
            "Set `iterations` for more"
        )
    if best and best.ties_settled and model.loo and not model.loo.ties_settled:
        yield f"in some leave-one-out folds, {_UNSETTLED_TIES}"
    if model.loo_test_too_large:
        yield "the work is large, so there is no loo_p. Set `loo_iterations` for one"
    if model.holdout_size is not None:
        if "holdout" not in model.confusions:
            yield "no hold-out case has both a value and a known class"
        elif left_out := model.holdout_size - int(model.confusions["holdout"].count.sum()):
            yield (
                f"left out of the hold-out sample: {counted(left_out, 'case')} with a missing "
                "value or a class that training lacks"
            )
    for sample, confusion in model.confusions.items():
        yield from _confusion_notes(sample, confusion.count.sum(axis=0), design)
    if summary.get("strength_ess", math.nan) <= 0:
        yield "D is undefined, because ESS is not above 0"
    if best and options.searches and best.optima > 1:
        tied = f"{best.optima:,}{'' if best.all_counted else ' or more'}"
        yield f"{tied} rules tie for the best; the ties table lists others"
    if model.exact_p == SMALLEST_P:
        yield f"the exact p is below {SMALLEST_P:g}, which is given in its place"
    if not options.searches:
        caution = ", and p holds only if it was chosen without sight of these cases"
        yield f"the rule was given, not searched for{caution if model.p_value else ''}"
    if test and test.stopped_by == "seconds":
        yield (
            f"time ran out after {counted(test.iterations, 'permutation')}. The same seed with "
            "that many `iterations` repeats the result"
        )
    if options.validation.bootstrap and not model.resamples:
        yield "there is no bootstrap: it needs cases of every class, and predictions that differ"
    if (resamples := model.resamples) and options.searches:
        has_rule = ~np.isnan(resamples.ess)
        no_ess, no_cuts = np.isnan(resamples.out_of_bag_ess), np.isnan(resamples.cuts).any(axis=1)
        for lacking, reason in (
            (~has_rule, "had no rule"),
            (has_rule & no_ess, "left out no case of a class: no out-of-bag ESS"),
            (has_rule & no_cuts, "put the classes in another order: not in the cuts' limits"),
        ):
            if lacking.any():
                yield f"{counted(int(lacking.sum()), 'bootstrap resample')} {reason}"


def _design_notes(design: Design) -> Iterator[str]:
    problem = design.problem
    if lost := ", ".join(map(quoted, design.lost_classes)):
        yield f"it is missing for every case of class {lost}, which is left out"
    if problem and not design.given and problem.values < (classes := problem.space.classes):
        swapped = ". Check that `class` and `attribute` are the right way round"
        yield (
            f"it has {problem.values} distinct values for {classes} classes, so its rule leaves "
            f"classes out{swapped * (classes >= _SWAP_SUSPECTED * problem.values)}"
        )
    if design.given and (levels := design.attribute.levels):
        unknown = design.attribute.values[design.given.predict(design.attribute.values) < 0]
        if len(unknown := unknown[~np.isnan(unknown)]):
            names = [quoted(levels.names[int(value) - 1]) for value in np.unique(unknown)[:6]]
            yield (
                f"there is no prediction for {counted(len(unknown), 'row')} in a category that the "
                f"rule lacks: {', '.join(names[:5])}{' and others' * (len(names) > 5)}"
            )
    if problem and design.attribute.categorical and not design.given:
        if problem.values > max(20, design.cases / 2):
            yield (
                f"it has {problem.values:,} categories for {design.cases:,} cases, so its training "
                "accuracy says little. If it is ordered, give it as numbers"
            )
        if problem.space.direction and problem.values != len(design.sample.classes):
            yield "the direction takes its categories in their order, lowest first"


def _confusion_notes(sample: str, count: Floats, design: Design) -> Iterator[str]:
    where, why = _SAMPLES[sample]
    if unclassified := int(count[:, -1].sum()):
        verb = "is" if unclassified == 1 else "are"
        cases = counted(unclassified, "case")
        yield f"{where}{cases} {why} {verb} unclassified, and counted as wrong"
    for figure, sizes, lack in (
        ("ESS", count.sum(axis=1), "has no cases"),
        ("ESP", count.sum(axis=0)[:-1], "is never predicted"),
    ):
        if not sizes.all():
            name = quoted(design.sample.classes.names[int(sizes.argmin())])
            yield f"{where}{figure} is undefined, because class {name} {lack}"
