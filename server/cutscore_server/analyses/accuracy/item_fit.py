"""The `item_fit` table, and the doubt about parameters or a key that the responses do not fit."""

import numpy as np
import pyarrow as pa

from cutscore_api.errors import quoted
from cutscore_server.analyses.accuracy.items import Items
from cutscore_server.analyses.accuracy.reading.coding import Coding
from cutscore_server.analyses.tables import REAL, TEXT, column
from cutscore_server.data.doubts import Remarks
from cutscore_server.reports.tables import format_number
from cutscore_server.statistics.accuracy.item_fit import ItemFit, measure_fit
from cutscore_server.statistics.accuracy.misfit import Cause, find_misfit
from cutscore_server.statistics.accuracy.response_patterns import Patterns
from cutscore_server.statistics.irt.items import first_cells, items_of_cells, scores_of_cells

_NAMED = 3
_FEWEST_ANSWERS, _FEWEST_GUESSERS, _MOST_PATTERNS = 50, 20, 5000
_CURES = {
    Cause.KEY: "Check the key of each item named, whether it is scored in "
    "reverse, and that its column and its parameters are in the right place.",
    Cause.ORDER: "Check that the columns are in the items' order (names sorted as text run 1, 10, "
    "11), and that the `key` and the parameters are this form's.",
    Cause.SIGN: "The items that should be easy are the hard ones. Check the sign of the "
    "difficulties (easiness and intercepts run the other way), that the columns are not in "
    "reverse order, and the `key`.",
    Cause.UNIT: "The items differ far less than their parameters say. Check the unit: they must be "
    "in logits, not on a reporting scale such as Winsteps's USCALE.",
    Cause.SCALING: "The items' means spread more widely, or less, than their parameters say. Check "
    "D, which is `scaling` (1 or 1.7), and the parameters' unit.",
}


def check_fit(items: Items, patterns: Patterns, remarks: Remarks) -> pa.Table:
    fit = measure_fit(items.bank, patterns)
    position = np.empty(len(items.bank))
    for form in items.forms.values():
        position[form] = np.arange(1, len(form) + 1) / len(form)
    if misfit := find_misfit(fit, items.bank, patterns, position):
        worst = misfit.worst[:_NAMED]
        named = "; ".join(_describe(items, fit, item) for item in worst)
        evidence = f"The item parameters do not fit the responses. The worst: {named}."
        name = items.listing.items[worst[0]].name
        remarks.doubt("item-fit", evidence, _CURES[misfit.cause], value=name, option="items")
    listed = items.listing.items
    columns = {"item": pa.array([item.name for item in listed], TEXT)}
    if "" not in items.forms:
        columns["form"] = pa.array([item.form for item in listed], TEXT)
    columns |= {name: pa.array(getattr(fit, name).astype(np.int64)) for name in ("n", "used")}
    figures = ("observed", "expected", "se", "correlation")
    return pa.table(columns | {name: column(getattr(fit, name), REAL) for name in figures})


def check_key(coding: Coding, patterns: Patterns, remarks: Remarks) -> None:
    """With no parameters, a wrong key shows as an answer that nobody gives, or that the weak do."""
    sample, categories = patterns.responses.rows(0, _MOST_PATTERNS), coding.categories
    item, x = items_of_cells(categories)[sample.cells], scores_of_cells(categories)[sample.cells]
    who = np.repeat(np.arange(len(sample)), sample.answered)
    rest = (np.bincount(who, x)[who] - x) / np.maximum(sample.answered[who] - 1, 1)
    n, *sums = (
        np.bincount(item, patterns.counts[who] * each, len(categories))
        for each in (1, x, rest, x * x, rest * rest, x * rest)
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        mx, my, xx, yy, xy = sums / n
        r = (xy - mx * my) / np.sqrt((xx - mx**2) * (yy - my**2))
        is_backwards = r < np.minimum(-0.1, -3.5 / np.sqrt(n))
    wrong, right = (patterns.cell_counts[first_cells(categories)[:-1] + k] for k in (0, 1))
    found = [
        f"item {quoted(name)}, whose key is {quoted(key.typed)}, is right "
        + (f"more often for the weak (r = {r[j]:.2f})" if right[j] else f"for none of {wrong[j]:,}")
        for j, (name, key) in enumerate(zip(coding.names, coding.keys, strict=True))
        if key and (is_backwards[j] if right[j] else wrong[j] >= _FEWEST_ANSWERS)
    ]
    is_keyed = np.array([key is not None for key in coding.keys])
    answers = (wrong + right)[is_keyed]
    share = right[is_keyed].sum() / max(answers.sum(), 1)
    if (
        answers.max() >= _FEWEST_GUESSERS
        and share < 1 / 3
        and np.nan_to_num(r[is_keyed]).mean() < 0.1
    ):
        found = [f"{share:.0%} of the answers are right, and they look like guesses"]
    if found:
        evidence = f"The `key` does not fit the responses: {'; '.join(found[:_NAMED])}."
        cure = "Check the key and the columns' order. Write A|C for either of two answers."
        remarks.doubt("item-fit", evidence, cure, option="key")


def _describe(items: Items, fit: ItemFit, index: int) -> str:
    item, correlation = items.listing.items[index], fit.correlation[index]
    form = f" of form {quoted(item.form)}" if item.form else ""
    backwards = f", and falls where it should rise (r = {correlation:.2f})"
    return (
        f"{quoted(item.name)}{form} has a mean score of {format_number(fit.observed[index], 2)} "
        f"where {fit.expected[index]:.2f} is expected{backwards if correlation < -0.05 else ''}"
    )
