"""The UniODA report's tables of many rules: a paper's Table 1, subgroups, and pairs of classes."""

import math
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from cutscore_api.options import number_text
from cutscore_server.analyses.oda.options import Options
from cutscore_server.analyses.oda.report.rows import Model, format_p, format_tenths
from cutscore_server.analyses.oda.report.tables import FIGURES, add_optimum
from cutscore_server.reports.document import Table
from cutscore_server.reports.tables import Columns, Row, format_count, format_number, tabulate
from cutscore_server.statistics.support.stopping import checkpoint

_MOST_SEGMENTS = 20
_QUARTILES = "q1", "median", "q3"
_RULE: Columns = {"rule": ("Rule", lambda rule: rule or "-")}
_TESTED: Columns = {name: FIGURES[name] for name in FIGURES if name not in ("d", "strength")}
_ADJUSTED: Columns = {"adjusted_p": ("Adjusted p", format_p)}


def build_table_one(models: Sequence[Model], options: Options) -> Table:
    """The attributes of one class variable. Each has a line for every statistic or category."""
    sizes: dict[str, int] = {}
    for model in models:
        for row in model.rows("classes", sample="train"):
            sizes[row["class"]] = max(sizes.get(row["class"], 0), row["actual"])
    columns = {"smd": ("SMD", lambda smd: format_number(smd, 2)), **_TESTED}
    columns["family_p"] = _ADJUSTED["adjusted_p"]
    columns["significant"] = "", lambda significant: "*" if significant else ""
    if all(model.summary["n"] in (None, sum(sizes.values())) for model in models):
        del columns["n"]
    figures = tabulate(
        "", [model.headline for model in models], {}, add_optimum(columns, options.goal)
    )
    rows = []
    for model, own in zip(models, figures.rows or [()] * len(models), strict=True):
        checkpoint()
        for statistic, cells, rule in _describe(model):
            by_class = (cells.get(name, "") for name in sizes)
            rows.append([model.summary["attribute"], statistic, *by_class, rule, *own])
            own = [""] * len(own)
    classes = (f"{name} (n = {size:,})" for name, size in sizes.items())
    header = ["Attribute", "", *classes, "Rule", *figures.header]
    weight, methods = options.data.weight, {model.summary["family_method"] for model in models}
    said = ["The rule gives the class that is predicted. Categories are n (% of the class)."]
    if "SMD" in figures.header:
        averaged = ", averaged over the pairs of classes" * (len(sizes) > 2)
        said.append(f"SMD is the absolute standardised mean difference{averaged}.")
        said += [f"The statistics but n are weighted by {weight}."] * bool(weight)
    said += (f"The adjustment for the other attributes is step-down {m}." for m in methods if m)
    if any(model.summary["significant"] for model in models):
        said.append(f"* is significant at {options.test.target:g}.")
    title = f"Attributes by {models[0].summary['class_variable'] or 'class'}"
    return Table(title, header, rows, 2, note=" ".join(said), is_wide=True)


def _describe(model: Model) -> Iterator[tuple[str, dict[str, str], str]]:
    """Each line's statistic or category, its cells by class, and its part of the rule."""
    rows, lines = model.rows("characteristics"), {}
    if rows and rows[0]["category"] is not None:
        predicted = {row["category"]: row["predicted"] for row in rows}
        for category, name in predicted.items():
            own = (row for row in rows if row["category"] == category)
            cells = {
                row["class"]: f"{row['n']:,} ({format_tenths(row['percent'])}%)" for row in own
            }
            yield category, cells, name or "-"
        if others := model.summary["n"] - sum(row["n"] for row in rows):
            yield f"others ({others:,} cases)", {}, ""
        return
    if rows:
        scale = max(row["sd"] or abs(row["mean"]) for row in rows)
        is_whole = all(row[name] % 1 == 0 for row in rows for name in _QUARTILES)
        shown = {row["class"]: _format_statistics(row, scale, is_whole) for row in rows}
        forms = {"mean (SD)": "{mean} ({sd})", "median [IQR]": "{median} [{q1}, {q3}]"}
        lines = {s: {c: form.format(**shown[c]) for c in shown} for s, form in forms.items()}
    for statistic, rule in zip_longest(lines, _shorten_rule(model), fillvalue=""):
        yield statistic, lines.get(statistic, {}), rule


def _format_statistics(row: Row, scale: float, is_whole: bool) -> dict[str, str]:
    """To the third figure of `scale`, unless the values are very large or very small.

    With `is_whole`, the quartiles need no decimals.
    """
    digits = max(0, 2 - math.floor(math.log10(scale or 1)))
    places = {"mean": digits, "sd": digits} | dict.fromkeys(_QUARTILES, 0 if is_whole else digits)

    def write(value: float | None, places: int) -> str:
        is_plain = value is None or (places <= 6 and scale < 1e9)
        return format_number(value, places) if is_plain else f"{value:.3g}"

    return {name: write(row[name], places[name]) for name in places}


def _shorten_rule(model: Model) -> list[str]:
    """Each segment, as in "<= 4.5: well"."""
    rules, lines = model.rows("rules"), []
    for row in rules[:_MOST_SEGMENTS]:
        ends = ((">", row["lower"]), ("<=", row["upper"]))
        span = ", ".join(f"{sign} {number_text(end)}" for sign, end in ends if end is not None)
        values = row["category"] or (row["levels"] and row["labels"]) or span or "any value"
        lines.append(f"{values}: {row['predicted']}")
    return lines + ["..."] * (len(rules) > _MOST_SEGMENTS) or ["not analysed"]


def build_subgroups(tests: Sequence[tuple[str, Sequence[Model]]], goal: str) -> Table:
    """Each attribute's rules side by side, from the named tests of `by`."""
    by_attribute: dict[tuple[str, str], list[Row]] = {}
    for name, models in tests:
        for model in models:
            row = model.headline | {"test": name, "rule": "; ".join(_shorten_rule(model))}
            by_attribute.setdefault((row["class_variable"], row["attribute"]), []).append(row)
    rows = [row for own in by_attribute.values() for row in own]
    stubs: Columns = {"attribute": ("Attribute", str), "test": ("Subgroup", str)}
    if len({row["class_variable"] for row in rows}) > 1:
        stubs = {"class_variable": ("Class", str), **stubs}
    note = "Each subgroup has its own search and tests, and no p allows for the other subgroups."
    columns = add_optimum({**_RULE, **_TESTED, "auc": ("AUC", format_number)}, goal)
    return tabulate("Rules by subgroup", rows, stubs, columns, note=note, is_wide=True)


def build_pairs(model: Model) -> Iterator[Table]:
    if rows := model.rows("pairs"):
        stubs: Columns = {"class": ("Class", str), "other": ("Other", str)}
        columns: Columns = {
            **_RULE,
            "n": ("n", format_count),
            "ess": ("ESS", format_tenths),
            "weighted_ess": ("Weighted ESS", format_tenths),
            "p_value": ("p", format_p),
            **_ADJUSTED,
        }
        note = "Each pair has its own search and test. The adjustment is step-down Sidak."
        yield tabulate("Pairs of classes", rows, stubs, columns, note=note, is_wide=True)
