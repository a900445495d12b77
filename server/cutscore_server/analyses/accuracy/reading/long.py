"""Responses with one answer a row, in any order. They are held until the last row has come."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from cutscore_api.errors import InputError, suggestion
from cutscore_server.analyses.accuracy.reading.coding import Coded, Coding
from cutscore_server.analyses.accuracy.reading.examinee_ids import keys_of, read_ids
from cutscore_server.analyses.accuracy.reading.layouts import coded
from cutscore_server.analyses.call import Call
from cutscore_server.data.cells import Cells
from cutscore_server.data.columns import Column, means_no_number
from cutscore_server.data.in_memory import InMemoryColumn
from cutscore_server.data.sources import Frame, name_key
from cutscore_server.statistics.irt.items import items_of_cells
from cutscore_server.statistics.irt.responses import CellNumbers, Responses
from cutscore_server.statistics.support.arrays import Flags, Ints
from cutscore_server.statistics.support.parallel import ordered_map
from cutscore_server.statistics.support.piecewise import slices

_FRAME_ROWS = 1 << 18
# Codes are compared in Python, so fewer of them make a piece of work.
_CELLS_A_CODE = 8


@dataclass(frozen=True)
class ExamineeRows:
    """Reads like a Frame with one row for each examinee."""

    # Each column, and the row of it that speaks for each examinee.
    columns: dict[Column, tuple[InMemoryColumn, Ints]]
    rows: Ints  # where each examinee first appears
    responses: Responses
    blanks: Responses | None  # see `Examinees`

    def __getitem__(self, column: Column) -> Cells:
        cells, chosen = self.columns[column]
        return cells.take(chosen)

    def frames(self, size: int) -> Iterator["ExamineeRows"]:
        for start in range(0, len(self.rows), size):
            part = slice(start, start + size)
            columns = {c: (cells, chosen[part]) for c, (cells, chosen) in self.columns.items()}
            responses = self.responses.rows(start, start + size)
            blanks = self.blanks.rows(start, start + size) if self.blanks else None
            yield ExamineeRows(columns, self.rows[part], responses, blanks)


@dataclass(frozen=True)
class Long:
    id_column: Column
    item: Column
    response: Column
    place_of: dict[str, int]  # by the item's name
    slots: Ints  # [form, place]: the item there, or -1
    coding: Coding

    def read(
        self, call: Call, details: Sequence[Column], form_of: Callable[[Frame], Ints | None]
    ) -> ExamineeRows:
        """`details` are columns about the examinee, such as a weight."""
        details = [column for column in dict.fromkeys(details) if column != self.id_column]

        def reduced(frame: Frame) -> tuple[Coded, list[pa.Array], range | Ints]:
            cells = self._cells(frame, form_of(frame))
            return (
                cells,
                [read_ids(frame[self.id_column]), *(frame[c].array for c in details)],
                frame.rows,
            )

        by_frame, held, numbers, size = [], [], [], 0
        for answers, arrays, own in ordered_map(reduced, call.data.frames(_FRAME_ROWS)):
            numbers += [] if isinstance(own, range) else [own]
            by_frame.append(answers)
            held.append(arrays)
            size += sum(array.nbytes for array in (*answers, *arrays) if array is not None)
            call.limits.check("max_held_rows", call.data.rows_read)
            call.limits.check("max_held_bytes", size)
        if not held:
            raise InputError("NO_ROWS", "The data has no rows.")
        call.progress("Sorting answers", 0, 0)
        cells, blank_cells = Coded.joined(by_frame)
        in_memory = partial(InMemoryColumn, rows=np.concatenate(numbers) if numbers else None)
        ids, *about = map(in_memory, (self.id_column, *details), zip(*held, strict=True))
        del held, by_frame
        examinee, bound = keys_of(ids)
        responses, first = Responses.from_long(examinee, bound, cells)
        columns = {c.column: (c, self._one_each(c, examinee, first)) for c in about}
        self._refuse_repeats(responses, examinee, cells, ids)
        blanks = None
        if blank_cells is not None:
            blanks, _ = Responses.from_long(examinee, len(first), blank_cells)
        return ExamineeRows(
            columns | {self.id_column: (ids, first)}, ids.row_numbers(first), responses, blanks
        )

    def _cells(self, frame: Frame, form: Ints | None) -> Coded:
        names = frame[self.item]
        places, codes = names.distinct()
        place = np.array([self.place_of.get(name_key(code), -1) for code in codes]).take(places)
        if (unknown := place < 0).any():
            index = int(unknown.argmax())
            hint = suggestion(codes[places[index]], self.coding.names)
            raise names.error("UNKNOWN_ITEM", index, f"is not in the item table. {hint}")
        items = self.slots[0].take(place) if form is None else self.slots[form, place]
        return coded(frame[self.response], self.coding, items)

    def _one_each(self, held: InMemoryColumn, examinee: Ints, first: Ints) -> Ints:
        """An examinee's weight, group or score may be on any of their rows, or on all."""

        def unlike_first(rows: slice) -> Flags:
            return held.part(rows).unlike(held.take(first.take(examinee[rows])))

        in_doubt = np.concatenate(list(ordered_map(unlike_first, slices(len(held)))))
        for rows in slices(len(held)):
            in_doubt[first[examinee[rows][in_doubt[rows]]]] = True
        doubtful = np.flatnonzero(in_doubt)
        if not len(doubtful):
            return first
        chosen, stated = first.copy(), np.full(len(first), -1, np.int32)
        ranks: dict[str, int] = {}
        for part in slices(len(doubtful), _CELLS_A_CODE):
            cells, who = held.take(doubtful[part]), examinee[doubtful[part]]
            places, codes = cells.distinct()
            absent = {c for c in codes if held.column.is_missing(c) or means_no_number(c)}
            ranked = [-1 if c in absent else ranks.setdefault(c, len(ranks)) for c in codes]
            value = np.array(ranked, np.int32)[places]
            news = np.flatnonzero((value >= 0) & (stated[who] < 0))[::-1]  # the earliest wins
            chosen[who[news]], stated[who[news]] = doubtful[part][news], value[news]
            differs = (value >= 0) & (value != stated[who])
            cells.refuse(
                differs, "INCONSISTENT_EXAMINEE", "differs from this examinee's earlier rows."
            )
        return chosen

    def _refuse_repeats(
        self, responses: Responses, examinee: Ints, cells: CellNumbers, ids: InMemoryColumn
    ) -> None:
        item_of_cell = items_of_cells(self.coding.categories)
        if repeat := responses.first_repeat(item_of_cell):
            own = np.flatnonzero(item_of_cell == repeat[1])
            same = np.isin(cells, own) & (examinee == repeat[0])
            first, second = ids.row_numbers(np.flatnonzero(same)[:2])
            name = Cells(self.item, [pa.array([self.coding.names[repeat[1]]])], [second])
            problem = f"is answered by the same examinee in row {first:,}. Keep one answer."
            raise name.error("REPEATED_ANSWER", 0, problem)
