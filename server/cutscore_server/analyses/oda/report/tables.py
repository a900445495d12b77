"""The UniODA report's tables, other than those of classification performance."""

from collections.abc import Iterator
from itertools import zip_longest

from cutscore_server.analyses.oda.goals import OPTIMISED
from cutscore_server.analyses.oda.options import Options
from cutscore_server.analyses.oda.report.rows import (
    Model,
    format_p,
    format_percent,
    format_tenths,
    name_statistic,
)
from cutscore_server.analyses.tables import counted
from cutscore_server.reports.document import Table
from cutscore_server.reports.tables import Columns, Row, format_count, format_number, tabulate

_STOPPED = {"confidence": " (stopped once confident)", "seconds": " (stopped on time)"}
_RANKED: Columns = {
    "rank": ("Rank", lambda rank: str(rank or "-")),
    "class_variable": ("Class", lambda name: name or "-"),
    "attribute": ("Attribute", str),
}
FIGURES: Columns = {
    "n": ("n", format_count),
    "ess": ("ESS", format_tenths),
    "weighted_ess": ("Weighted ESS", format_tenths),
    "worst_ess": ("Worst group", format_tenths),
    "d": ("D", format_tenths),
    "p_value": ("p", format_p),
    "family_p": ("Family p", format_p),
    "sidak_p": ("Sidak p", format_p),
    "loo_ess": ("LOO ESS", format_tenths),
    "loo_weighted_ess": ("LOO wtd ESS", format_tenths),
    "holdout_ess": ("Hold-out ESS", format_tenths),
    "holdout_weighted_ess": ("Hold-out wtd ESS", format_tenths),
    "strength": ("Strength", lambda strength: strength or "-"),
    "significant": ("Significant", {True: "yes", False: "no", None: "-"}.__getitem__),
}


def add_optimum(columns: Columns, goal: str) -> Columns:
    """Puts the figure that a clinical objective optimises before the p that tests it."""
    listed = list(columns.items())
    if goal:
        optimum = f"{name_statistic(OPTIMISED[goal])}, %", format_tenths
        listed.insert(list(columns).index("p_value"), ("optimum", optimum))
    return dict(listed)


def build_ranking(models: list[Model], goal: str) -> Table:
    rows = [model.headline for model in models]
    rows = [row | {"strength": "not analysed"} if row["problem"] else row for row in rows]
    tested = any(row["significant"] is not None for row in rows)
    title = f"Attributes, {'significant first, then strongest' if tested else 'strongest first'}"
    return tabulate(title, rows, _RANKED, add_optimum(FIGURES, goal))


def build_predictive_value(model: Model, rules: list[Row], options: Options) -> Table:
    """Yarnold's Tables 2 and 3: an unstable rule has its leave-one-out p and ESS beneath."""
    summary, groups = model.summary, model.summaries[1:]
    ess = "ess" if summary["weighted_ess"] is None else "weighted_ess"
    title = name_statistic(ess) + " in the worst group" * bool(groups)
    left = [[r["rule"], f"{r['n']:,}", format_tenths(r["percent_correct"])] for r in rules]
    right = [[format_p(summary["p_value"]), format_tenths(summary["strength_ess"])]]
    if summary["loo_stable"] is False:
        left_out = [row[f"loo_{ess}"] for row in groups or [summary]]
        least = None if None in left_out else min(left_out)
        right.append([format_p(summary["loo_p"]), format_tenths(least)])
    header = ["UniODA model", "n", "% correct", "p", title]
    rows = [[*(rule or [""] * 3), *(test or [""] * 2)] for rule, test in zip_longest(left, right)]
    said = []
    if summary["strength"]:
        ess_is = f"{title} is {format_tenths(summary['strength_ess'])}"
        said.append(f"{ess_is}, {_judge(summary, options)}.")
    if summary["d"] is not None:
        said.append(f"D is {format_number(summary['d'], 2)}.")
    if summary["loo_stable"] is not None:
        unstable = "unstable: the second p and ESS are from leave-one-out."
        said.append(f"The model is LOO-{'stable.' if summary['loo_stable'] else unstable}")
    return Table("Predictive value", header, rows, note=" ".join(said))


def _judge(summary: Row, options: Options) -> str:
    """The strength and the significance, naming what was tested if it is not the ESS."""
    if summary["strength_ess"] <= 0:
        return "which is no better than chance"
    effect, level = f"a {summary['strength']} effect", options.test.target
    if summary["significant"] is None:
        return f"{effect}, which was not tested"
    tested = "which" if options.search.priors else "and the overall accuracy"
    tested = "and the return" if options.maximises_return else tested
    if options.goal:
        name = name_statistic(OPTIMISED[options.goal]).lower()
        best = "" if summary["optimum"] is None else f" of {format_tenths(summary['optimum'])}%"
        tested = f"and the {name}{best}"
    if summary["significant"]:
        return f"{effect}, {tested} is significant at {level:g}"
    after = " after adjusting for the other tests" if summary["p_value"] <= level else ""
    return f"{effect}, {tested} is not significant at {level:g}{after}"


def build_tests(summary: Row, confidence: list[Row]) -> Iterator[Table]:
    rows = []
    if summary["iterations"]:
        stopped = _STOPPED.get(summary["stopped_by"], "")
        rows.append([f"Iterations{stopped}", f"{summary['iterations']:,}"])
        rows.append(["Estimated p", format_p(summary["estimated_p"])])
    inexact = "p, an upper bound" if summary["bound_p"] else "p, (r + 1) / (n + 1)"
    own = "p, exact" if summary["exact_p"] else inexact
    family = f"Family-wise p, step-down {summary['family_method']}"
    names = {
        "permutation_p": "Permutation p, (r + 1) / (n + 1)",
        "multiplier_p": "Multiplier bootstrap p",
        "p_value": own if summary["multiplier_p"] is None else "p, the larger of the two",
        "sidak_p": "Sidak p",
        "family_p": family + _own_iterations(summary["family_iterations"]),
        "loo_p": "Leave-one-out p" + _own_iterations(summary["loo_iterations"]),
    }
    rows += ([title, format_p(summary[n])] for n, title in names.items() if summary[n] is not None)
    if rows:
        yield Table("Monte Carlo summary (Fisher randomization)", [], rows)
    if confidence:
        rows = []
        for row in confidence:
            below, above = format_percent(row["below"]), format_percent(row["above"])
            rows.append([f"p < {row['target']:.3g}", below, f"p > {row['target']:.3g}", above])
        legend = "The confidence that the true p is below, or above, each level."
        yield Table("", ["Desired p", "Confidence"] * 2, rows, legend=legend)


def _own_iterations(iterations: int | None) -> str:
    return f" ({counted(iterations, 'iteration')})" if iterations else ""


def build_bootstrap(intervals: list[Row], confidence: float, has_groups: bool) -> Table:
    rows = []
    for row in intervals:
        values = [row[name] for name in ("estimate", "lower", "upper")]
        if row["statistic"] == "cut":
            cells = [f"Cut {row['segment']}", *("-" if v is None else f"{v:.6g}" for v in values)]
        else:
            cells = [name_statistic(row["statistic"]), *(format_number(v, 2) for v in values)]
        rows.append([*cells, f"{row['resamples']:,}"])
    is_given = intervals[-1]["statistic"].startswith("chance")
    how = " of the given rule, beside chance" if is_given else ", refitting the rule"
    title = f"Bootstrap{how} ({100 * confidence:g}% limits)"
    whose = "" if is_given else " for the population's best"
    note = (
        f"The ESS{' in the worst group' * has_groups} has a confidence interval{whose}. "
        "The other limits are percentiles of the resamples: they show how much a "
        "figure varies, and are not confidence intervals."
    )
    if is_given and intervals[-2]["lower"] > intervals[-1]["upper"]:
        note += " The rule's limits lie above those of chance."
    elif is_given:
        note += " The rule's limits do not lie above those of chance."
    return Table(title, ["", "Estimate", "Lower", "Upper", "Resamples"], rows, note=note)


def build_descriptives(variables: list[Row]) -> Table:
    rows = []
    for row in variables:
        # Two decimals suit ratings; other scales need significant figures.
        ordinary = row["sd"] is None or 0.1 <= row["sd"] < 1e9
        cells = [format_number(row[n], 2) if ordinary else f"{row[n]:.4g}" for n in ("mean", "sd")]
        cells.append(f"{row['median']:.6g}")
        cells += (format_number(row[name], 2) for name in ("skewness", "kurtosis"))
        rows.append([row["variable"], f"{row['n']:,}", *cells, format_tenths(row["cv"])])
    header = ["", "n", "Mean", "SD", "Median", "Skewness", "Kurtosis", "CV"]
    return Table("Descriptive statistics", header, rows)
