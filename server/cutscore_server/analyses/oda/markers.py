"""The ROC curves of a class variable's markers, and their comparisons. Both are bounded in size."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from cutscore_api.errors import quoted
from cutscore_server.analyses.call import Call
from cutscore_server.analyses.oda.options import Options
from cutscore_server.analyses.oda.pairs import adjust_pairs
from cutscore_server.analyses.oda.tables import diagnostic
from cutscore_server.analyses.oda.tables.diagnostic import Marker
from cutscore_server.analyses.oda.tables.layouts import Row, Rows
from cutscore_server.statistics.oda.roc import compare_areas
from cutscore_server.statistics.oda.tally import rank_values
from cutscore_server.statistics.support.arrays import Ints
from cutscore_server.statistics.support.parallel import ordered_map
from cutscore_server.statistics.support.stopping import checkpoint

# A marker, with its attribute's own rows.
Marked = tuple[Marker, Rows]


class _Limits(NamedTuple):
    curves: int
    compared: int  # attributes
    paired_rows: int  # pairs x rows


_BY_DEFAULT, _IN_FULL = _Limits(10, 10, 10**7), _Limits(1000, 100, 10**9)
_ALWAYS_COMPARED = 3


def _find_limits(options: Options) -> _Limits:
    return _IN_FULL if options.output.layout == "full" else _BY_DEFAULT


def _advise(would_fit_in_full: bool) -> str:
    return f"Name fewer in `attribute`{', or set `layout` to full' * would_fit_in_full}."


def add_curves(ranked: Sequence[Marked], options: Options, call: Call) -> None:
    most = _find_limits(options).curves
    for marker, rows in ranked[:most]:
        diagnostic.add_curve(marker, options, rows)
    if len(ranked) > most and options.output.layout != "megaoda":
        name = quoted(ranked[0][0].design.sample.class_name)
        call.note(
            f"Only the {most:,} leading attributes for {name} have ROC curves, of {len(ranked):,}. "
            + _advise(len(ranked) <= _IN_FULL.curves)
        )


def add_comparisons(marked: Sequence[Marked], options: Options, call: Call) -> None:
    """Compares the areas of every pair, in the order given, unless there are too many pairs."""
    if len(marked) < 2:
        return
    markers = [marker for marker, _ in marked]
    sample = markers[0].design.sample
    paired_rows = math.comb(len(markers), 2) * len(sample.actual)

    def fits(limits: _Limits) -> bool:
        return len(markers) <= limits.compared and paired_rows <= limits.paired_rows

    if len(markers) > _ALWAYS_COMPARED and not fits(_find_limits(options)):
        call.note(
            f"The AUCs for {quoted(sample.class_name)} are not compared, since there are "
            f"{len(markers):,}. {_advise(fits(_IN_FULL))}"
        )
        return
    ranks = list(ordered_map(_rank_rows, markers))
    is_positive = (sample.actual == markers[0].positive).astype(np.int64)
    found: list[Row] = []
    for first, second in combinations(range(len(markers)), 2):
        checkpoint()
        both = (ranks[first] >= 0) & (ranks[second] >= 0)
        rows = slice(None) if both.all() else both
        cases, flags = sample.cases(both), is_positive[rows]
        n = int(len(flags) if cases.count is None else cases.count.sum())
        if n >= options.output.min_n and 0 < flags.sum() < len(flags):
            pair = ranks[first][rows], ranks[second][rows]
            compared = compare_areas(pair, flags, cases, options.validation.confidence)
            found.append({"other": markers[second].design.attribute.name, "n": n})
            found[-1].update(compared._asdict())
            marked[first][1]["comparisons"].append(found[-1])
    adjust_pairs(found)


def _rank_rows(marker: Marker) -> Ints:
    """[row]: ranks that rise towards the positive class. A row that is not analysed has -1."""
    values = marker.design.attribute.values * (1 if marker.higher == marker.positive else -1)
    values[marker.design.sample.actual < 0] = np.nan
    return rank_values(values).astype(np.int64)
