"""The values that scores, standard errors and weights may have."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cutscore_api.errors import InputError, quoted
from cutscore_server.statistics.accuracy.block import Block
from cutscore_server.statistics.accuracy.design import REACH, Design
from cutscore_server.statistics.irt.items import first_cells, scores_of_cells
from cutscore_server.statistics.support.arrays import Floats

_OFF_THE_SCALE = "is far off the items' scale. Check `scale_score` and `missing`."
_LARGEST = 1e15
_NO_THETA = "is no theta. List a code in `missing`; name reported scores as `scale_score`."


class Range(NamedTuple):
    least: float
    most: float
    problem: str
    reason: str = "BAD_SCORE"


SE = Range(
    1e-100,
    _LARGEST,
    "is not a finite SE above 0. List a code for no score in `missing`, but give extreme scores "
    "an SE: leaving them out would bias the result.",
    "BAD_STANDARD_ERROR",
)
WEIGHT = Range(0, _LARGEST, "is not a finite weight of 0 or more.", "BAD_WEIGHT")
FINITE = Range(
    -_LARGEST,
    _LARGEST,
    "is not a finite score. Leaving out perfect and zero scores would bias the result. Give them "
    "finite scores and SEs (WLE or EAP do), or give the responses and `items` instead.",
    "INFINITE_SCORE",
)


def of_theta(design: Design) -> list[Range]:
    # Past 50 lie codes such as -99. Cuts beyond 4 show a wider scale.
    furthest = 12.5 * max(4, *map(abs, design.cuts[0].acts_at.tolist()))
    allowed = [FINITE, Range(-furthest, furthest, _NO_THETA)]
    if design.bank:
        allowed.append(Range(-0.999 * REACH, 0.999 * REACH, _OFF_THE_SCALE))
    return allowed


def of_scale_score(design: Design) -> list[Range]:
    allowed, scale = [FINITE], design.scale
    if scale.ends:
        allowed.append(Range(*scale.ends, "is outside `scale_bounds`. List a code in `missing`."))
    if design.bank:
        low, high = scale.score(np.array([-REACH, REACH]) * 0.999)
        allowed.append(Range(low, high, _OFF_THE_SCALE))
    return allowed


def of_summed_score(design: Design) -> list[Range]:
    low, high = design.score_range
    problem = f"is outside `score_range`, {low:g}, {high:g}. If it is a code, list it in `missing`."
    if design.conversion and design.conversion.is_given and not design.bank:
        problem = "is outside the `conversion` table's range. Add it, or list it in `missing`."
    return [Range(low, high, problem)]


def count_cells(block: Block, design: Design) -> Floats:
    """[1, cell], for `check_highest_scores`. It refuses a sum that is already past the range."""
    responses, scores = block.examinees.responses, block.summed_score
    assert responses is not None
    assert design.categories is not None
    if (beyond := scores > design.score_range[1]).any():
        row, score = int(block.examinees.rows[int(beyond.argmax())]), scores[beyond.argmax()]
        message = f"Row {row:,}: the responses add up to {score:g}, past `score_range`."
        message += " If one is a code, list it in `omitted` or `missing`."
        raise InputError("BAD_SCORE", message, row=row, value=f"{score:g}")
    return np.bincount(responses.cells, minlength=design.categories.sum())[None].astype(np.float64)


def check_highest_scores(cell_counts: Floats, items: Sequence[str], design: Design) -> None:
    """With no item table, only this shows that a 9 was a code and not nine points."""
    categories, (low, high) = design.categories, design.score_range
    assert categories is not None
    given = scores_of_cells(categories) * (cell_counts > 0)
    highest = np.maximum.reduceat(given, first_cells(categories)[:-1])
    if highest.sum() > high - low:
        name = items[int(highest.argmax())]
        raise InputError(
            "BAD_RESPONSE",
            f"The items' highest scores add up to {highest.sum()}, past `score_range`. "
            f"Item {quoted(name)} has a score of {highest.max()}; if that is a code, list it in "
            "`omitted` or `missing`.",
            column=name,
        )
