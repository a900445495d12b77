"""Reads a programme's raw-to-scale table, and checks it against the items and the cuts."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa

from cutscore_api.errors import InputError, quoted
from cutscore_server.analyses.accuracy.given import Given
from cutscore_server.analyses.accuracy.items import Items
from cutscore_server.data.cells import Cells
from cutscore_server.data.columns import Column, label_key
from cutscore_server.data.sources import MOST_WHOLE_ROWS, Source
from cutscore_server.statistics.accuracy.conversion import FormTable
from cutscore_server.statistics.accuracy.design import REACH
from cutscore_server.statistics.support.arrays import Floats, Ints

# Each column's headings, best first, without case, spaces or punctuation.
_HEADINGS = {
    "raw": (
        "raw(score|points|total)?s?|totalraw(score)?|rs",
        "(num(ber)?|n)(correct|right)(score)?|nc|sum(med)?(score)?",
        "total(score|points)?|points(earned)?|score",
    ),
    "scale_score": (
        "scaled?scores?",
        "scaled?|ss|(reported|reporting|standard|converted|t)score",
    ),
    "theta": ("theta(score|estimate|hat)?", "ability(estimate)?|logits?"),
    "se": ("se|setheta|thetase|c?semtheta|thetac?sem",),
    "level": ("level", "(perf(ormance)?|ach(ievement)?|prof(iciency)?)(level|category)|pl"),
    "form": ("form", "testform|form(id|name|code|number)"),
}
_BAD = "BAD_CONVERSION"
_RAW_RANGE = r"(\d{1,4}) *(?:[-\u2013\u2014]|to) *(\d{1,4})"
_FOOTNOTE_MARKS = "*\u2020\u2021 "


def bad_conversion(message: str, value: str = "") -> InputError:
    return InputError(_BAD, message, value=value, option="conversion")


def read_conversion(source: Source, given: Given, items: Items | None) -> list[FormTable]:
    """A table for each form of the items. Its levels' names become the default `labels`."""
    found = _as_printed(_find_columns(source))
    raw, scale_score = found["raw"].numbers(), found["scale_score"].numbers()
    # A raw score with no scale score is an error only if somebody has it.
    listed = np.isfinite(scale_score)
    found["raw"].refuse(listed & ~np.isfinite(raw), _BAD, "is no raw score.")
    theta, se = (found[n].numbers() if n in found else raw * np.nan for n in ("theta", "se"))
    if "theta" in found:
        too_far = np.isfinite(theta) & (np.abs(theta) > REACH / 2)
        found["theta"].refuse(too_far, _BAD, "is no theta. Correct it, or leave it empty.")
    tables, names = [], dict[int, str]()
    for rows in _rows_by_form(found.get("form"), items, len(raw)):
        rows = rows[listed[rows]]
        rows = rows[raw[rows].argsort(kind="stable")]
        _check_rise(found, rows)
        table = FormTable(
            raw[rows], scale_score[rows], _filled(theta[rows]), _filled(se[rows], above=0)
        )
        _check_cuts(table, given["cuts"])
        if "level" in found:
            _name_levels(found["level"].take(rows), table.levels(given["cuts"]), names)
        tables.append(table)
    labels = [name for _, name in sorted(names.items())]
    if len(labels) > len(given["cuts"]) and labels != [str(n + 1) for n in range(len(labels))]:
        given.setdefault("labels", labels)
    return tables


def _find_columns(source: Source) -> dict[str, Cells]:
    """A long table may be printed in panels side by side, which repeat its headings."""
    headings: dict[str, list[Column]] = {}
    for column in source.columns:
        letters = re.sub(r"[\W_]", "", column.name.casefold())
        headings.setdefault(letters, []).append(replace(column, option="conversion"))
    columns = {}
    for name, patterns in _HEADINGS.items():
        matches = (h for pattern in patterns for h in headings if re.fullmatch(pattern, h))
        if heading := next(matches, None):
            columns[name] = headings[heading]
        elif name in ("raw", "scale_score"):
            has = ", ".join(quoted(column.name) for column in source.columns[:10])
            raise bad_conversion(
                f"The conversion table has no column '{name}'. Give that name to one of {has}."
            )
    panels, found = len(columns["raw"]), {}
    cells = source.whole(column for own in columns.values() for column in own)
    for name, own in columns.items():
        if name == "form" and len(own) == 1:
            own *= panels
        if len(own) != panels:
            raise bad_conversion(
                f"The conversion table has {len(own)} of {quoted(own[0].name)} for {panels} of "
                f"{quoted(columns['raw'][0].name)}. Keep one for each."
            )
        rows = np.tile(cells[own[0]].rows, panels)
        found[name] = Cells(own[0], [cells[column].array for column in own], rows)
    return found


def _as_printed(found: dict[str, Cells]) -> dict[str, Cells]:
    """Without footnotes or their marks, and with a row for each raw score of a range, as in 0-2."""
    marked = ("raw", "scale_score")
    texts = {name: [c.rstrip(_FOOTNOTE_MARKS) for c in found[name].codes()] for name in marked}
    rows: list[int] = []
    raws: list[str] = []
    for row, raw in enumerate(texts["raw"]):
        ends = re.fullmatch(_RAW_RANGE, raw) if len(rows) < MOST_WHOLE_ROWS else None
        own = [str(n) for n in range(int(ends[1]), int(ends[2]) + 1)] if ends else []
        if texts["scale_score"][row]:
            raws += own or [raw]
            rows += [row] * len(own or [raw])
    texts = {"raw": raws, "scale_score": [texts["scale_score"][row] for row in rows]}
    found = {name: cells.take(np.array(rows, np.int64)) for name, cells in found.items()}
    for name in (name for name in marked if found[name].is_text):
        found[name] = replace(found[name], pieces=[pa.array(texts[name], pa.large_string())])
    return found


def _rows_by_form(cells: Cells | None, items: Items | None, size: int) -> list[Ints]:
    """A table that names no forms serves them all."""
    forms = list(items.forms) if items else [""]
    keys = np.array(list(map(label_key, cells.codes())) if cells else [""] * size)
    if forms == [""] and len(set(keys)) > 1:
        raise bad_conversion(
            "The conversion table has several forms. Give `items` with a 'form' column too, or "
            "analyse each form on its own, with `by`."
        )
    if forms == [""] or not any(keys):
        return [np.arange(size)] * len(forms)
    for form in forms:
        if label_key(form) not in keys:
            raise bad_conversion(f"The conversion table lacks the form {quoted(form)}.", form)
    return [np.flatnonzero(keys == label_key(form)) for form in forms]


def _check_rise(found: dict[str, Cells], rows: Ints) -> None:
    """`rows` are one form's, by raw score. Only raw scores may not repeat."""
    if len(rows) < 2:
        raise bad_conversion("The conversion table needs a scale score for each raw score.")
    raw = found["raw"].take(rows[1:])
    problem = "is listed twice. Give several tables a 'form' column, or the columns of `by`."
    raw.refuse(np.diff(found["raw"].numbers()[rows]) == 0, _BAD, problem)
    for cells in (found[name] for name in ("scale_score", "theta") if name in found):
        falls = np.diff(_filled(cells.numbers()[rows])) < 0
        score = raw.numbers()[falls.argmax()]
        problem = f"is lower at the raw score {score:g} than before it, but the table must rise."
        cells.take(rows[1:]).refuse(falls, _BAD, problem)


def _filled(values: Floats, above: float = -np.inf) -> Floats:
    """Gaps take their neighbours' values. Tables often have no theta for a perfect score."""
    known = np.flatnonzero(np.isfinite(values) & (values > above))
    if not len(known):
        return np.full(len(values), np.nan)
    return np.asarray(np.interp(np.arange(len(values)), known, values[known]))


def _check_cuts(table: FormTable, cuts: Sequence[float]) -> None:
    marks = table.marks(cuts)
    for cut in np.array(cuts)[np.isinf(marks)]:
        raise InputError(
            "CUT_OUT_OF_BOUNDS",
            f"The cut {cut:g} parts no raw scores. With `conversion`, `cuts` are on its scale, "
            f"which runs from {table.scale_score[0]:g} to {table.scale_score[-1]:g}.",
            value=f"{cut:g}",
            option="cuts",
        )
    for (low, mark), (high, next_mark) in pairwise(zip(cuts, marks, strict=True)):
        if mark == next_mark and not table.has_theta:
            raise bad_conversion(
                f"No raw score has a scale score from {low:g} to below {high:g}, so that level is "
                "empty. Leave out one of those `cuts`."
            )


def _name_levels(cells: Cells, levels: Ints, names: dict[int, str]) -> None:
    """Adds to `names`. The table's own levels must change at the cuts, and nowhere else."""
    for index, (name, level) in enumerate(zip(cells.codes(), levels.tolist(), strict=True)):
        if not name:
            continue
        names.setdefault(level, name)
        if [at for at in names if label_key(names[at]) == label_key(name)] != [level]:
            problem = (
                "is not the level that the `cuts` give this row. Make each cut the lowest scale "
                "score of a level, or remove this column."
            )
            raise cells.error(_BAD, index, problem)
