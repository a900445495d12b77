"""The UniODA report's classification tables: the layouts of Yarnold's Tables 4 to 8."""

from collections.abc import Iterator, Sequence

from cutscore_server.analyses.oda.options import Options
from cutscore_server.analyses.oda.report.rows import Model, format_percent, format_tenths, state_p
from cutscore_server.reports.document import Span, Table
from cutscore_server.reports.tables import Row
from cutscore_server.statistics.support.stopping import checkpoint

_SAMPLES = {
    "train": "Classification performance",
    "loo": "Leave-one-out classification performance",
    "holdout": "Hold-out classification performance",
}
_LEGEND = (
    "NA is the number actually in a class and NP the number predicted to be. Sens is sensitivity "
    "and PV predictive value."
)


def build_performance(model: Model, options: Options) -> Iterator[Table]:
    for summary in model.summaries:
        checkpoint()
        group = summary["group"]
        where = "" if group is None else f" in group {group}"
        for sample, title in _SAMPLES.items():
            if classes := model.rows("classes", group, sample):
                cells = model.rows("confusion", group, sample)
                weighted = summary["weighted_accuracy"] is not None
                said = _sum_up(summary, sample, classes, options)
                yield build_confusion(title + where, classes, cells, weighted, said)
        if group is None:
            yield _sensitivity(model)
            yield from _aggregated(model.rows("aggregated"), summary["aggregated_ess"])


def _by_actual(cells: list[Row], classes: int) -> list[list[Row]]:
    width = len(cells) // classes
    return [cells[start : start + width] for start in range(0, len(cells), width)]


def _titles(cells: list[Row]) -> list[str]:
    return ["(none)" if cell["predicted"] is None else cell["predicted"] for cell in cells]


def build_confusion(
    title: str, classes: list[Row], confusion: list[Row], weighted: bool, lines: Sequence[str]
) -> Table:
    """From one sample's rows of the classes and confusion tables. `lines` go beneath."""
    cells = _by_actual(confusion, len(classes))
    rates = {"Sens": "sensitivity"} | ({"Wtd sens": "weighted_sensitivity"} if weighted else {})
    rows = [
        [
            row["class"],
            *(f"{cell['count']:,}" for cell in own),
            f"{row['actual']:,}",
            *(format_percent(row[name]) for name in rates.values()),
        ]
        for row, own in zip(classes, cells, strict=True)
    ]
    margins = [
        ["NP", *(f"{row['predicted']:,}" for row in classes)],
        ["PV", *(format_percent(row["predictive_value"]) for row in classes)],
    ]
    if weighted:
        margins.append(
            ["Wtd PV", *(format_percent(r["weighted_predictive_value"]) for r in classes)]
        )
    header = ["Actual", *_titles(cells[0]), "NA", *rates]
    rows += (row + [""] * (len(header) - len(row)) for row in margins)
    across = Span("predicted", len(cells[0]))
    return Table(title, header, rows, 1, across, len(margins), lines=lines, legend=_LEGEND)


def _sum_up(summary: Row, sample: str, classes: list[Row], options: Options) -> list[str]:
    prefix = "" if sample == "train" else f"{sample}_"
    correct, cases = (sum(row[name] for row in classes) for name in ("correct", "actual"))
    said = [
        f"Correct {correct:,}   Incorrect {cases - correct:,}   "
        f"Overall accuracy {format_percent(summary[f'{prefix}accuracy'])}",
        f"Mean Sens {_mean(classes, 'sensitivity')}   Mean PV {_mean(classes, 'predictive_value')}",
        f"Effect strength Sens (ESS) {format_percent(summary[f'{prefix}ess'])}   "
        f"Effect strength PV (ESP) {format_percent(summary[f'{prefix}esp'])}",
    ]
    if summary[f"{prefix}weighted_ess"] is not None:
        ess, esp = (format_percent(summary[f"{prefix}weighted_{name}"]) for name in ("ess", "esp"))
        said.append(f"Weighted ESS {ess}   Weighted ESP {esp}")
    if (gained := summary.get(f"{prefix}return")) is not None:
        said.append(f"Return{' in the worst group' * bool(options.data.group)} {gained:.6g}")
    if sample == "holdout" and summary["holdout_p"] is not None:
        test = "Test of weighted ESS" if options.tests_weights else "Fisher's exact test"
        said.append(f"{test}, one-sided: {state_p(summary['holdout_p'])}")
    if (
        sample == "loo"
        and options.output.layout == "megaoda"
        and summary["loo_table_p"] is not None
    ):
        said.append(f"Fisher's exact test, one-sided: {state_p(summary['loo_table_p'])}")
        said.append("That p is MegaODA's. It is not valid, and is often small with no effect.")
    return said


def _mean(classes: list[Row], name: str) -> str:
    values = [row[name] for row in classes]
    return format_percent(None if None in values else sum(values) / len(values))


def _sensitivity(model: Model) -> Table:
    classes = model.rows("classes", sample="train")
    cells = _by_actual(model.rows("confusion", sample="train"), len(classes))
    rows = []
    for row, own in zip(classes, cells, strict=True):
        size = row["actual"]
        shares = (
            f"{count}/{size} {format_tenths(100 * count / size):>5}%" if size else "-"
            for count in (cell["count"] for cell in own)
        )
        rows.append([row["class"], *shares])
    header = ["Actual", *_titles(cells[0])]
    return Table("Sensitivity", header, rows, across=Span("predicted", len(cells[0])))


def _aggregated(listed: list[Row], ess: float | None) -> Iterator[Table]:
    if not listed:
        return
    has_midpoint = len(listed) == 9
    cells = _by_actual(listed, 3 if has_midpoint else 2)
    header = ["Actual", *(cell["predicted_classes"] for cell in cells[0])]
    rows = [[own[0]["actual_classes"], *(f"{c['count']:,}" for c in own)] for own in cells]
    note = f"Aggregated ESS {format_tenths(ess)}{', ignoring the midpoint' * has_midpoint}"
    if ess is None:
        note = "Aggregated ESS is undefined: a side has no case that is predicted off the midpoint."
    across = Span("predicted", len(cells))
    yield Table("Aggregated confusion table", header, rows, across=across, note=note)
