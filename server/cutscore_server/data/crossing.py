"""A column made by crossing others, such as sex*region."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pyarrow as pa

from cutscore_api.limits import Limits
from cutscore_api.metadata import ColumnMetadata
from cutscore_server.data.cells import Cells
from cutscore_server.data.columns import Column
from cutscore_server.data.doubts import Remarks
from cutscore_server.data.labels import settle_labels
from cutscore_server.statistics.support.arrays import Ints

# A row's code in each of some columns. A missing one is empty.
Codes = tuple[str, ...]


def combine(coded: Iterable[tuple[Ints, list[str]]], size: int) -> tuple[Ints, list[Codes]]:
    """Each row's place among the combinations that occur. `coded` are from `Cells.categories`."""
    joint: Ints = np.zeros(size, np.int64)
    combinations: list[Codes] = [()]
    for places, codes in coded:
        spelled, width = ["", *codes], len(codes) + 1
        found, joint = np.unique(joint * width + places + 1, return_inverse=True)
        combinations = [(*combinations[n // width], spelled[n % width]) for n in found.tolist()]
    return joint, combinations


def settle_combinations(
    columns: Sequence[Column], rows: Mapping[Codes, int], remarks: Remarks
) -> dict[Codes, list[Codes]]:
    """The combinations of labels in order, each with its spellings. None has a missing value."""
    labels, ranks = [], []
    for place, column in enumerate(columns):
        counts: Counter[str] = Counter()
        for codes, count in rows.items():
            counts[codes[place]] += count
        del counts[""]
        merged = settle_labels(column, list(counts), counts.copy, remarks)
        labels.append({code: merged.get(code, code) for code in counts})
        ranks.append({code: rank for rank, code in enumerate(column.in_order(counts))})
    spellings: dict[Codes, list[Codes]] = {}
    for codes in rows:
        settled = tuple(own.get(code, "") for own, code in zip(labels, codes, strict=False))
        if all(settled):
            spellings.setdefault(settled, []).append(codes)
    order = sorted(spellings, key=lambda codes: [*map(dict.get, ranks, codes)])
    return {codes: spellings[codes] for codes in order}


def name_codes(column: Column, codes: Sequence[str]) -> list[str]:
    """`Column.labelled`, for codes that may repeat."""
    distinct = list(dict.fromkeys(codes))
    names = dict(zip(distinct, column.labelled(distinct), strict=True))
    return [names[code] for code in codes]


class Crossing:
    """`count` every row and `settle`, before `cross` gives any of the new column."""

    def __init__(self, name: str, columns: Sequence[Column], limits: Limits) -> None:
        self.name, self.columns, self._limits = name, columns, limits
        self._rows: Counter[Codes] = Counter()
        self._levels: dict[Codes, str] = {}

    def _combine(self, batch: pa.RecordBatch) -> tuple[Ints, list[Codes]]:
        cells = (Cells(c, [batch.column(c.index)], range(0)) for c in self.columns)
        return combine((each.categories() for each in cells), batch.num_rows)

    def count(self, batch: pa.RecordBatch) -> None:
        places, combinations = self._combine(batch)
        self._rows.update(dict(zip(combinations, np.bincount(places).tolist(), strict=False)))
        self._limits.check("max_groups", len(self._rows), "Check the columns in `group`.")

    def settle(self, remarks: Remarks) -> ColumnMetadata:
        settled = settle_combinations(self.columns, self._rows, remarks)
        named = (name_codes(c, [codes[n] for codes in settled]) for n, c in enumerate(self.columns))
        levels = [" / ".join(names) for names in zip(*named, strict=True)]
        for level, spellings in zip(levels, settled.values(), strict=True):
            self._levels |= dict.fromkeys(spellings, level)
        return ColumnMetadata(levels=list(levels))

    def cross(self, batch: pa.RecordBatch) -> pa.Array:
        places, combinations = self._combine(batch)
        return pa.array(map(self._levels.get, combinations), pa.large_string()).take(places)
