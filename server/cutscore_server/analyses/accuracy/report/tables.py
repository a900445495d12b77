"""The accuracy report's tables. The cross tables are laid out as Guo's (2006) Tables 3 to 5."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import chain
from typing import Any

import pyarrow as pa

from cutscore_server.analyses.call import Outcome
from cutscore_server.reports.document import PageOnly, Part, Span, Table
from cutscore_server.reports.tables import (
    Columns,
    Row,
    format_count,
    format_number,
    read_rows,
    tabulate,
)
from cutscore_server.statistics.accuracy.methods import METHODS

Tables = Mapping[str, pa.Table]


def format_given(value: float | None) -> str:
    """A number as the user gave it. An interval with no cut is for all the levels."""
    return "all" if value is None else f"{value:.10g}"


def format_share(share: float | None) -> str:
    return "-" if share is None else f"{format_number(100 * share, 1)}%"


def _numbers(*names: str, digits: int = 3) -> Columns:
    return {name: (name.title(), partial(format_number, digits=digits)) for name in names}


METHOD: Columns = {"method": ("Method", lambda name: METHODS[name].title)}
CUT: Columns = {"cut": ("Cut", format_given)}
_INDICES = _numbers("accuracy", "consistency", "kappa")
SUMMARY: Columns = {"n": ("N", format_count), "excluded": ("Left out", format_count), **_INDICES}
OVERALL: Columns = {
    **SUMMARY,
    "adjusted_accuracy": ("Adj. accuracy", format_number),
    "adjusted_consistency": ("Adj. consistency", format_number),
}
ERROR_RATES: Columns = {
    "false_positive": ("False pos.", format_number),
    "false_negative": ("False neg.", format_number),
}
AT_A_CUT: Columns = {
    **CUT,
    **_INDICES,
    **ERROR_RATES,
    "pass_rate": ("At or above", format_share),
    "expected_pass_rate": ("Expected at or above", format_share),
}
AT_A_CUT_LEGEND = (
    "A false positive is assigned at or above the cut but is truly below it; a false negative is "
    "the reverse. Both are shares of all examinees."
)
KIND: Columns = {**CUT, "kind": ("If the scores are", str)}
BY_KIND_TITLE = "Error rates by kind of score"
BY_KIND_NOTE = (
    "The error rates depend on how the scores were estimated: ML, WLE and summed scores are more "
    "spread out than abilities, and EAP and MAP scores less. The other tables are for the kind "
    "that is listed first. Say which yours are with `estimator`, and every figure will be for it."
)
# By the prefix of a second pair of error rates: the kind that the usual pair is for, then its own.
_KINDS = {"corrected_": ("EAP or MAP", "ML or WLE"), "eap_": ("ML, WLE or summed", "EAP or MAP")}
LEVEL: Columns = {"level": ("Level", str)}
BY_LEVEL: Columns = {
    "assigned_count": ("Assigned", format_count),
    "expected_assigned_count": ("Expected assigned", format_count),
    "expected_count": ("Expected true", format_count),
    "accuracy_given_assigned": ("Right if assigned", format_number),
    "accuracy_given_true": ("Right if true", format_number),
    **_numbers("consistency", "kappa"),
}
BY_LEVEL_LEGEND = (
    "Right if assigned is the share of those assigned to a level who are truly in it. Right if "
    "true is the share of those truly in a level who are assigned to it."
)
_CONSISTENCY_LEGEND = (
    "Each cell is the expected share of examinees with that pair of levels. The diagonal adds up "
    "to consistency."
)
_INDEX: Columns = {**CUT, "index": ("Index", lambda name: name.replace("_", " "))}
_INTERVAL = _numbers("estimate", "lower", "upper", digits=4)
_SCORE_MODEL: Columns = {
    **_numbers("mean", "reliability", "length"),
    "lords_k": ("Lord's k", format_number),
    **_numbers("alpha", "beta", "lower", "upper"),
}
_BAND: Columns = {
    "lower": ("From", partial(format_number, digits=2)),
    "upper": ("Below", partial(format_number, digits=2)),
    "share": ("Examinees", format_share),
    **_INDICES,
}


def tables_of(outcome: Outcome) -> Tables:
    return {name: t for name, t in outcome.tables.items() if isinstance(t, pa.Table)}


def read_overall(tables: Tables, name: str, method: str | None = None) -> list[Row]:
    """A table's rows that are not a subgroup's, which come first. There may be no such table."""
    if name not in tables:
        return []
    table = tables[name]
    size = table["group"].null_count if "group" in table.schema.names else table.num_rows
    return [row for row in read_rows(table.slice(0, size)) if method in (None, row.get("method"))]


def read_figures(tables: Tables, name: str, method: str | None = None) -> list[Row]:
    """As `read_overall`, but what a model expects is only under a name that says so."""
    uncounted = dict.fromkeys(("pass_rate", "assigned_count", "assigned_share"))
    rows = read_overall(tables, name, method)
    return [row | uncounted if row.get("basis") == "expected" else row for row in rows]


def set_lead_apart(
    title: str, rows: list[Row], stubs: Columns, build: Callable[[str, list[Row], Columns], Table]
) -> Iterator[Part]:
    """Where methods are compared, a full page shows the first alone, and all in its appendix."""
    lead = rows[0]["method"]
    own = [row for row in rows if row["method"] == lead]
    if is_comparison := len(own) < len(rows):
        alone = {name: stub for name, stub in stubs.items() if name not in METHOD}
        yield PageOnly(lambda: [build(f"{title}: {METHODS[lead].title}", own, alone)])
    yield build(title, rows, stubs)._replace(in_appendix=is_comparison)


def build_leading(tables: Tables) -> Iterator[Part]:
    def build(name: str, title: str, stubs: Columns, **more: Any) -> Iterator[Part]:
        rows = read_figures(tables, name)
        return set_lead_apart(title, rows, {**METHOD, **stubs}, partial(tabulate, **more))

    yield from build("summary", "Overall", {}, columns=OVERALL)
    yield from build("cuts", "At each cut", {}, columns=AT_A_CUT, legend=AT_A_CUT_LEGEND)
    if rows := read_by_kind_of_score(tables):
        yield tabulate(BY_KIND_TITLE, rows, KIND, ERROR_RATES, note=BY_KIND_NOTE)
    yield from build("levels", "By level", LEVEL, columns=BY_LEVEL, legend=BY_LEVEL_LEGEND)


def read_by_kind_of_score(tables: Tables, method: str | None = None) -> list[Row]:
    """Both pairs of error rates, where the kind of score is not known."""
    return [
        cut | {"kind": kind} | {rate: cut[prefix + rate] for rate in ERROR_RATES}
        for cut in read_overall(tables, "cuts", method)
        for second, kinds in _KINDS.items()
        if cut.get(f"{second}false_positive") is not None
        for kind, prefix in zip(kinds, ("", second), strict=True)
    ]


def build_cross_tables(tables: Tables, lead: str) -> Iterator[Part]:
    for name in ("classification", "differences"):
        cells = read_overall(tables, name)
        for method in dict.fromkeys(cell["method"] for cell in cells):
            own = [cell for cell in cells if cell["method"] == method]
            title = f"Classification table: {METHODS[method].title}"
            if name == "differences":
                baseline = METHODS[own[0]["baseline"]].title
                title = f"Difference: {METHODS[method].title} less {baseline}"
            table = _cross_table(title, own, "true_level", title_assigned(tables, method), "True")
            yield table._replace(in_appendix=(name, method) != ("classification", lead))
    yield PageOnly(lambda: _build_consistency(tables, lead))


def _build_consistency(tables: Tables, method: str) -> Iterator[Table]:
    if cells := read_overall(tables, "consistency", method):
        title = f"Consistency matrix: {METHODS[method].title}"
        table = _cross_table(title, cells, "second_level", "First level", "Second level")
        yield table._replace(legend=_CONSISTENCY_LEGEND)


def build_appendix(tables: Tables, confidence: float) -> Iterator[Table]:
    title = f"{100 * confidence:g}% confidence intervals"
    yield from _list_by_method(tables, "intervals", title, _INDEX, _INTERVAL)
    yield from _list_by_method(tables, "score_model", "Score model", {}, _SCORE_MODEL)
    yield from _list_by_method(tables, "sweep", "Candidate cuts", {}, AT_A_CUT)


def build_bands(tables: Tables) -> Iterator[Table]:
    return _list_by_method(tables, "conditional", "Accuracy conditional on score", {}, _BAND)


def _list_by_method(
    tables: Tables, name: str, title: str, stubs: Columns, columns: Columns
) -> Iterator[Table]:
    if rows := read_figures(tables, name):
        yield tabulate(title, rows, {**METHOD, **stubs}, columns, in_appendix=True)


def title_assigned(tables: Tables, method: str) -> str:
    """For the rows of a method's classification table, which are counted or else a model's."""
    first = read_overall(tables, "cuts", method)[0]
    return "Assigned" if first.get("expected_pass_rate") is None else "Expected assigned"


def _cross_table(title: str, cells: list[Row], level_key: str, stub: str, across: str) -> Table:
    """`cells` come row by row, with their column's level under `level_key`."""
    levels = [*map(str, dict.fromkeys(cell[level_key] for cell in cells)), "Sum"]
    size = len(levels) - 1

    def with_sums(key: str) -> list[list[float]]:
        values = [cell[key] or 0 for cell in cells]
        rows = [values[start : start + size] for start in range(0, len(values), size)]
        rows.append(list(map(sum, zip(*rows, strict=True))))
        return [[*row, sum(row)] for row in rows]

    # Each cell has its share, after its count unless the examinees are a population.
    layers = [[map(format_share, row) for row in with_sums("share")]]
    if cells[0].get("count") is not None:
        layers.insert(0, [map(format_count, row) for row in with_sums("count")])
    rows = [
        [level, *chain(*zip(*own, strict=True))]
        for level, *own in zip(levels, *layers, strict=True)
    ]
    header = [Span(stub), *(Span(level, len(layers)) for level in levels)]
    return Table(title, header, rows, across=Span(across, size * len(layers)), margins=1)
