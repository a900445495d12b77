"""INCLUDE and EXCLUDE."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cutscore._script.names import Names
from cutscore._script.settings import Condition
from cutscore._script.statements import NUMBER

_COMPARISONS = {"=": pc.equal, "<>": pc.equal, "<": pc.less, ">": pc.greater}
_COMPARISONS |= {"<=": pc.less_equal, ">=": pc.greater_equal}


@dataclass(frozen=True)
class Rows:
    """The cases that pass INCLUDE and EXCLUDE, and each one's place among them all, from 1."""

    batches: list[pa.RecordBatch]
    numbers: NDArray[np.intp]


def selected(batches: list[pa.RecordBatch], conditions: tuple[Condition, ...]) -> Rows:
    if not conditions:
        return Rows(batches, np.arange(1, sum(batch.num_rows for batch in batches) + 1))
    names = Names(batches[0].schema.names)
    masks = []
    for batch in batches:
        keep = pa.repeat(True, batch.num_rows)
        for condition in conditions:
            column = batch.column(names.place(condition.variable, condition.statement))
            met = _meets(column, condition)
            keep = pc.and_(keep, met if condition.include else pc.invert(met))
        masks.append(keep)
    numbers = np.flatnonzero(pa.concat_arrays(masks).to_numpy(zero_copy_only=False)) + 1
    if len(numbers) == 0:
        raise conditions[-1].statement.error("INCLUDE and EXCLUDE leave no cases.")
    return Rows([batch.filter(keep) for batch, keep in zip(batches, masks, strict=True)], numbers)


def _meets(column: pa.Array, condition: Condition) -> pa.Array:
    """An empty cell equals nothing."""
    if pa.types.is_boolean(column.type):
        column = column.cast(pa.int8())
    text = pc.utf8_trim_whitespace(column.cast(pa.string()))
    numbers = pc.if_else(pc.match_substring_regex(text, f"^{NUMBER}$"), text, None).cast("double")
    compare, met = _COMPARISONS[condition.relation], pa.repeat(False, len(column))
    for value in condition.values:
        if re.fullmatch(NUMBER, value, re.ASCII) or compare is not pc.equal:
            found = compare(numbers, condition.statement.number(value))
        else:
            found = compare(text, value)
        met = pc.or_(met, found.fill_null(False))
    return pc.invert(met) if condition.relation == "<>" else met
