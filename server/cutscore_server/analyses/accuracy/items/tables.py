"""Item tables in the native layout and in those of mirt, irtQ, TAM, ltm, PROMIS and NAEP."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import count, islice

from cutscore_api.errors import InputError, quoted
from cutscore_server.analyses.accuracy.items.columns import ItemTable, number_in
from cutscore_server.analyses.accuracy.items.item import (
    FAMILIES,
    Item,
    Listing,
    bad_items,
    dichotomous_model,
    from_intercepts,
    from_logit,
    item_error,
    steps_from_intercepts,
)
from cutscore_server.analyses.accuracy.items.winsteps import Winsteps
from cutscore_server.data.columns import means_no_number
from cutscore_server.statistics.irt.items import DICHOTOMOUS
from cutscore_server.statistics.irt.responses import MOST_CELLS

UNSCORED = "unscored"  # the model of an item that only keeps its place in the responses

# R writes row names under an empty heading, which other programs then fill in.
_NAME_COLUMNS = ("item", "item_id", "itemid", "id", "name", "item_name", "label")
_ROW_NAME_COLUMNS = ("", "x", "...1", "unnamed: 0", "rowname", "__index_level_0__")
_MODEL_SPELLINGS = {"graded": "grm", "gr": "grm", "gpc": "gpcm", "pc": "pcm", "rsm": "pcm"}
_MODEL_SPELLINGS |= {"drm": "3pl"} | {f"{n}plm": f"{n}pl" for n in "1234"}
# Parameters under these names would otherwise be ignored, and the item read as a simpler one.
_OTHER_SPELLINGS = {
    "a": r"(.*[_. ])?(a|alpha|slope|disc.*|dscrmn)([_. ]?(par|param|parameter|est))?",
    "b": r"(.*[_. ])?(b|diff.*|dffclt|location)([_. ]?(par|param|parameter|est))?",
}
_OTHER_STEPS = r"(b|d)[_. ]\d+|b0|(step|tau|thresh\w*?|cat)[_. ]?\d+"
# What R says of a fitted model, in the column calibrated_with.
_PACKAGES = ("mirt", "TAM", "ltm", "eRm")
# Other mirt types, such as ideal and sequential, have the same columns with another meaning.
_MIRT_TYPES = ("Rasch", "1PL", "2PL", "3PL", "3PLu", "4PL", "graded", "gpcm")


@dataclass(frozen=True)
class _Row:
    """One item's row."""

    table: ItemTable
    index: int
    name: str
    item_model: str | None  # the option

    def error(self, problem: str) -> InputError:
        return item_error(self.name, self.table.rows[self.index], problem)

    def number(self, *names: str, default: float = math.nan) -> float:
        """The value in the first of these columns that has one."""
        for name in names:
            if not math.isnan(value := self.table.numbers(name)[self.index]):
                return value
        return default

    def text(self, *names: str) -> str:
        """The text in the first of these columns that has any."""
        texts = (self.table.texts(name)[self.index] for name in names)
        return next((text for text in texts if not means_no_number(text.upper())), "")

    def series(self, prefix: str, first: int = 1, suffix: str = "") -> list[float]:
        """The values in prefix1, prefix2, ..., up to the last that is filled."""
        run, lacking, beyond = _find_series(self.table.names, prefix, first, suffix)
        values = [self.table.numbers(name)[self.index] for name in run]
        if not math.isnan(self.number(*beyond)):
            raise self.error(f"has no {lacking}, but has a later one.")
        while values and math.isnan(values[-1]):
            values.pop()
        return values

    def stated_model(self) -> str:
        text = self.text("model", "item_model", "itemtype").lower()
        model = _MODEL_SPELLINGS.get(text, text)
        if model and model not in FAMILIES:
            raise self.error(f"has the model {quoted(text)}. Models are {', '.join(FAMILIES)}.")
        return model

    def dichotomous(self, a: float, b: float, model: str = "") -> Item:
        # mirt's printSE gives the asymptotes as logits.
        c = self.number("c", "g", default=from_logit(self.number("logit(g)", default=-math.inf)))
        u = self.number("u", default=from_logit(self.number("logit(u)", default=math.inf)))
        return Item(
            self.name, self.table.rows[self.index], model or dichotomous_model(c, u), a, [b], c, u
        )

    def polytomous(self, a: float, thresholds: list[float], model: str | None) -> Item:
        if not model:
            raise InputError(
                "MISSING_ITEM_MODEL",
                f"Item {quoted(self.name)} has more than two categories, and graded and partial "
                "credit parameters look alike. Give `item_model` (grm, gpcm or pcm), or add a "
                "'model' column.",
            )
        return Item(
            self.name,
            self.table.rows[self.index],
            model,
            a,
            thresholds,
            self.number("c", "g", default=0),
        )


@lru_cache(maxsize=16)
def _find_series(
    columns: frozenset[str], prefix: str, first: int, suffix: str
) -> tuple[list[str], str, list[str]]:
    """The numbered columns up to the first gap, the one that is lacking, and any just beyond."""
    names, run = (f"{prefix}{number}{suffix}" for number in count(first)), []
    while (name := next(names)) in columns:
        run.append(name)
    return run, name, [later for later in islice(names, 9) if later in columns]


def _with_difficulties(row: _Row) -> Item:
    """The native layout, mirt's with IRTpars, PROMIS's, and a location with deviations.

    Thresholds are b1, b2, ... or cb1, cb2, ... as they stand, or else b_k = b - d_k (Muraki 1992).
    """
    model, location = row.stated_model(), row.number("b")
    thresholds = row.series("b") or row.series("cb")
    if deviations := row.series("d"):
        if thresholds:
            raise row.error("has both thresholds (b1, ...) and deviations (d1, ...).")
        # Tables pad a dichotomous item's deviations with zeros.
        is_padding = not any(deviations) and FAMILIES.get(model, DICHOTOMOUS) == DICHOTOMOUS
        thresholds = [] if is_padding else [location - d for d in deviations]
    elif thresholds and not math.isnan(location):
        mean = sum(thresholds) / len(thresholds)
        if abs(mean - location) > 0.02:
            raise row.error("has both b and b1. If b1, ... are deviations, name them d1, ...")
    if not model and len(thresholds) > 1:
        model = row.item_model or ("grm" if "cb1" in row.table else "")
    elif not model and "a" not in row.table and not row.number("c", "g", default=0):
        model = "rasch"
    a = row.number("a", default=1.0 if model in ("rasch", "1pl", "pcm") else math.nan)
    if math.isnan(a) and (model or len(thresholds) <= 1):
        raise row.error("has no slope a.")
    if FAMILIES.get(model) or (not model and len(thresholds) > 1):
        return row.polytomous(a, thresholds or [location], model)
    if len(thresholds) > 1:
        raise row.error(f"is {model}, which has one difficulty, but it has {len(thresholds)}.")
    if model in ("3pl", "4pl") and math.isnan(row.number("c", "g")):
        raise row.error(f"is {model} but has no c.")
    return row.dichotomous(a, thresholds[0] if thresholds else location, model)


def _mirt(row: _Row) -> Item:
    """mirt's slopes and intercepts, with D = 1.

    The logit is a1 theta + d for a dichotomous item, a1 theta + d_k for a graded item's
    P(X >= k), and ak_k a1 theta + d_k for category k of a partial credit item, where ak_k = k.
    """
    kind = row.text("itemtype", "model", "item_model")
    if kind and kind.lower() not in (*FAMILIES, *map(str.lower, _MIRT_TYPES), *_MODEL_SPELLINGS):
        raise row.error(f"has mirt's type {quoted(kind)}. Fit one of {', '.join(_MIRT_TYPES)}.")
    a, scores = row.number("a1"), row.series("ak", 0)
    # mirt's optimiser can leave a fixed 3 as 3.0000000000000004.
    if not all(math.isclose(score, k, abs_tol=1e-9) for k, score in enumerate(scores)):
        raise row.error("is a nominal item (its ak are not 0, 1, 2, ...), which is not supported.")
    if not math.isnan(row.number("d")):
        return row.dichotomous(a, from_intercepts(a, [row.number("d")])[0])
    if not math.isnan(row.number("d0")) or scores or kind.lower() in ("gpcm", "pcm"):
        intercepts = [row.number("d0", default=0), *row.series("d")]
        return row.polytomous(a, steps_from_intercepts(a, intercepts), "gpcm")
    if not row.series("d") or not math.isnan(row.number("c")):
        raise row.error("is in a mirt model that is not supported. Use graded, gpcm or 1PL to 4PL.")
    return row.polytomous(a, from_intercepts(a, row.series("d")), "grm")


def _irtq(row: _Row) -> Item:
    """irtQ's par.1 is a. Then come b and c, or the thresholds as they stand."""
    model, a, rest = row.stated_model(), row.number("par.1"), row.series("par.", 2)
    if FAMILIES.get(model) == DICHOTOMOUS:
        c = row.number("par.3", default=0)
        return Item(row.name, row.table.rows[row.index], model, a, rest[:1], c)
    if len(rest) + 1 != row.number("cats", default=len(rest) + 1):
        raise row.error("has a number of parameters that does not fit its 'cats'.")
    return row.polytomous(a, rest, model or row.item_model)


def _tam(row: _Row) -> Item:
    """TAM's IRT parameters, with D = 1: a = alpha, and b_k = beta + tau.Cat_k."""
    a, location, steps = row.number("alpha"), row.number("beta"), row.series("tau.cat")
    if len(steps) < 2:
        return row.dichotomous(a, location + sum(steps))
    return row.polytomous(a, [location + tau for tau in steps], "gpcm")


def _tam_intercepts(row: _Row) -> Item:
    """TAM's `item` table, with D = 1. The logit of category k is B_k theta - AXsi_k."""
    intercepts = [0.0, *(-value for value in row.series("axsi_.cat"))]
    slopes = row.series("b.cat", suffix=".dim1")[: len(intercepts) - 1]
    a = slopes[0] if slopes else math.nan
    if not all(math.isclose(slope, k * a, rel_tol=0.01) for k, slope in enumerate(slopes, 1)):
        raise row.error(
            "is a nominal item (its slopes B are not 1, 2, 3, ... times one value), which is not "
            "supported. Fit it with irtmodel GPCM."
        )
    steps = steps_from_intercepts(a, intercepts)
    return row.dichotomous(a, steps[0]) if len(steps) == 1 else row.polytomous(a, steps, "gpcm")


def _layout(table: ItemTable) -> tuple[str, Callable[[_Row], Item], float | None]:
    """From the columns' names: the source, what reads one of its rows, and D if it fixes that."""
    if table.names & {"b", "b1"} and not table.names & {"d", "d0"}:
        table.rename("a1", "a")  # beside difficulties, it is no slope of mirt's
    for name in table.names:
        if step := re.fullmatch(r"extrmt(\d+)", name):  # ltm's graded thresholds
            table.rename(name, f"cb{step[1]}")
    names = table.names
    if "a1" in names and "a" not in names:
        return "mirt", _mirt, 1.0
    if "par.1" in names:
        return "irtQ", _irtq, None
    if {"axsi_.cat1", "b.cat1.dim1"} <= names:
        return "TAM", _tam_intercepts, 1.0
    if {"alpha", "beta"} <= names:
        if odd := [name for name in names if re.fullmatch(_OTHER_STEPS, name)]:
            raise _unknown_layout(f"has a column {quoted(min(odd))}. TAM's steps are tau.Cat1, ...")
        return "TAM", _tam, 1.0
    _check_difficulties(table)
    if "dscrmn" in table.headings:
        return "ltm", _with_difficulties, 1.0
    if {"g", "u"} <= names and "c" not in names:
        return "mirt", _with_difficulties, 1.0
    return "PROMIS" if "cb1" in names else "", _with_difficulties, None


def _check_difficulties(table: ItemTable) -> None:
    """Refuses a table that is not plainly one of slopes and difficulties."""
    names = table.names
    for ours, theirs in _OTHER_SPELLINGS.items():
        alike = [n for n in names if re.fullmatch(theirs, n) and not re.match(r"se[_. ]", n)]
        if alike and not names & ({"b", "b1", "cb1"} if ours == "b" else {ours}):
            raise _unknown_layout(f"has a column {quoted(min(alike))}. Name it {ours!r}.")
    if odd := [name for name in names if re.fullmatch(_OTHER_STEPS, name)]:
        raise _unknown_layout(
            f"has a column {quoted(min(odd))}. Name thresholds b1, b2, ..., or name deviations "
            "that are taken from b as d1, d2, ..."
        )
    if "d" in names and not all(map(math.isnan, table.numbers("d"))):
        raise _unknown_layout(
            "has a column 'd', which may be an intercept, an upper asymptote or the constant D. "
            "Name an intercept's slope a1, as mirt does; name an asymptote u; give D as `scaling`."
        )
    if "d1" in names and "b" not in names:
        raise _unknown_layout(
            "has d1, ... but no b. For mirt's intercepts, name the slope a1; for deviations, add "
            "the location b."
        )
    if not names & {"b", "b1", "cb1"}:
        raise _unknown_layout(
            "has no difficulties. Give the columns item, model, a, b, c, u, b1, b2, ..., or a "
            "table from mirt, irtQ, TAM, ltm or PROMIS."
        )


def _naming(table: ItemTable) -> str | None:
    """The column of item names: one that is called so, or else the only one that could be."""
    if known := [name for name in (*_NAME_COLUMNS, *_ROW_NAME_COLUMNS) if name in table]:
        return known[0]

    def could_name(name: str) -> bool:
        texts = set(table.texts(name)) - {""}
        return len(texts) == table.size > 1 and all(number_in(text) is None for text in texts)

    others = table.names - {"model", "item_model", "form", "key"}
    could = [name for name in others if could_name(name)]
    return could[0] if len(could) == 1 else None


def _unknown_layout(problem: str) -> InputError:
    return bad_items(f"The item table {problem}")


def _constant(table: ItemTable, name: str, above: float = -math.inf) -> float | None:
    """A fact of the whole test, which our own `items` table repeats on every row."""
    if name not in table:
        return None
    first, *others = table.numbers(name)
    if not above < first < math.inf or any(other != first for other in others):
        least = f" above {above:g}" if math.isfinite(above) else ""
        raise _unknown_layout(f"must have one value{least} all through its {quoted(name)} column.")
    return first


def _with_details(item: Item, row: _Row) -> Item:
    """Adds the columns that any layout may have."""
    first, variance = row.number("first_category", default=0.0), row.number("latent_variance")
    if not (first.is_integer() and abs(first) < 1e6):
        raise row.error("has a first_category that is not a whole number.")
    mean, key = row.number("latent_mean"), row.table.texts("key")[row.index]
    return replace(
        item,
        form=row.table.texts("form")[row.index],
        key="" if means_no_number(key) else key,
        first_category=int(first),
        latent=None if math.isnan(variance) else (mean, variance),
    )


def parse(table: ItemTable, item_model: str | None, winsteps: Winsteps) -> Listing:
    if not 0 < table.size <= MOST_CELLS // 2:
        size = f"more than {MOST_CELLS // 2:,}" if table.size else "no"
        raise _unknown_layout(f"has {size} items.")
    names = {name.lstrip("; "): name for name in table.names}
    if {"entry", "measure"} <= names.keys():
        rows = zip(*map(table.texts, names.values()), strict=True)
        return winsteps.listing(enumerate((dict(zip(names, r, strict=True)) for r in rows), 1))
    source, read, scaling = _layout(table)
    naming = _naming(table)
    other_slopes = [n for n in table.names if re.fullmatch(r"a[2-9]|b\.cat1\.dim[2-9]", n)]
    items, unscored = [], {}
    for index in range(table.size):
        name = str(index + 1) if naming is None else table.texts(naming)[index]
        if not name:
            raise table.cells(str(naming)).error("BAD_ITEMS", index, "is no name for an item.")
        row = _Row(table, index, name, item_model)
        if row.text("model").lower() == UNSCORED:
            unscored[index] = name
        elif any(row.number(slope, default=0) for slope in other_slopes):
            raise row.error("loads on a second factor. Only one-dimensional models are supported.")
        else:
            items.append(_with_details(read(row), row))
    if unscored and any(item.form for item in items):
        raise _unknown_layout(f"has both forms and {UNSCORED} items. Remove those items' rows.")
    items, weight_column = table.weighted(items)
    package = next((name for name in _PACKAGES if name in table.texts("calibrated_with")), None)
    uscale, umean = _constant(table, "uscale", above=0), _constant(table, "umean")
    by_position = "position" in table.texts("matched_by")
    listing = Listing(
        package or source,
        items,
        _constant(table, "scaling", above=0) or scaling,
        named=not (
            by_position or all(item.name == str(table.places[item.row] + 1) for item in items)
        ),
        unscored=unscored,
        forms_are_groups=package is not None,
        units=(uscale, umean or 0.0) if uscale else None,
        weight_column=weight_column,
    )
    table.remark_on_unread(items, winsteps.call.remarks)
    return listing
