"""Frequency tables, in which a row stands for `count` examinees.

Such a row is read that many times, a block at a time. So nothing after the reader knows of counts,
and every figure is that of the data with a row for each examinee.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from cutscore_server.analyses.accuracy.reading.long import ExamineeRows
from cutscore_server.analyses.call import Call
from cutscore_server.analyses.tables import counted
from cutscore_server.data.columns import Column
from cutscore_server.data.sources import Frame
from cutscore_server.statistics.accuracy.response_patterns import taken
from cutscore_server.statistics.support.arrays import Ints
from cutscore_server.statistics.support.lazy import lazy

# Some of the data, with one row for each examinee.
Rows = Frame | ExamineeRows

_LARGEST_COUNT = 10**9


@dataclass(frozen=True)
class _Repeated(Frame):
    """Some rows of a frame, any of which may come more than once."""

    source: Frame
    places: Ints

    @lazy
    def rows(self) -> Ints:
        return np.asarray(self.source.rows)[self.places]

    def arrays(self, columns: Sequence[Column]) -> list[pa.Array]:
        return [self.source[column].array.take(self.places) for column in columns]


def repeat_rows(frames: Iterable[Rows], count: Column, size: int, call: Call) -> Iterator[Rows]:
    """Each row as often as its count says, in frames of up to `size` examinees."""
    examinees = blanks = 0
    for frame in frames:
        cells = frame[count]
        counts = cells.numbers()
        blanks += int(np.isnan(counts).sum())
        counts = np.where(np.isnan(counts), 0, counts)
        cells.refuse(
            (counts < 0) | (counts > _LARGEST_COUNT) | (counts != counts.round()),
            "BAD_COUNT",
            f"is not a whole number from 0 to {_LARGEST_COUNT:,}. Sampling weights go in `weight`.",
        )
        ends = counts.astype(np.int64).cumsum()
        total = int(ends[-1])
        call.limits.check("max_rows", examinees + total, "Each examinee in `count` is a row.")
        for start in range(0, total, size):
            call.progress("Classifying examinees", examinees + start, 0)
            within = np.diff(ends.clip(start, start + size), prepend=start)
            yield take_rows(frame, np.repeat(np.arange(len(ends)), within))
        examinees += total
    if blanks:
        call.note(f"An empty `count` was taken as 0, in {counted(blanks, 'row')}.")


def take_rows(frame: Rows, places: Ints) -> Rows:
    if isinstance(frame, Frame):
        return _Repeated([], frame.first_row, len(places), frame, places)
    columns = {c: (cells, chosen[places]) for c, (cells, chosen) in frame.columns.items()}
    blanks = taken(frame.blanks, places) if frame.blanks else None
    return ExamineeRows(columns, frame.rows[places], taken(frame.responses, places), blanks)
