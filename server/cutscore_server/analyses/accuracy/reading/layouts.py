"""Responses as a column for each item, or as one string for each examinee."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cutscore_api.errors import InputError
from cutscore_server.analyses.accuracy.reading.coding import Answered, Coded, Coding
from cutscore_server.data.cells import Cells
from cutscore_server.data.columns import Column
from cutscore_server.data.sources import Frame
from cutscore_server.statistics.irt.responses import NOT_PRESENTED, Responses
from cutscore_server.statistics.support.arrays import Ints
from cutscore_server.statistics.support.lazy import lazy

# Beyond this many different codes in a column, only those that occur are looked up.
_MANY_CODES = 256
# With fewer rows, the tables are the main cost. Columns with the same codes in order share one.
_FEW_ROWS = 1 << 14
_CHARACTERS = [chr(code).strip() for code in range(128)]


def coded(cells: Cells, coding: Coding, items: Ints | int) -> Coded:
    """The cell of each response in a column. `items` is its item, or each row's."""
    places, codes = cells.distinct()
    if len(codes) > _MANY_CODES and len(codes) * len(coding.names) > 1 << 22:
        # Their table would be too large, so they are taken half at a time.
        halves, each = np.array_split(np.arange(len(places)), 2), np.resize(items, len(places))
        return Coded.joined([coded(cells.take(half), coding, each[half]) for half in halves])
    if cells.is_text and len(places) < _FEW_ROWS:
        order = sorted(range(len(codes)), key=codes.__getitem__)
        places, codes = np.argsort(order).take(places), sorted(codes)
    table = coding.table(codes, cells.column, _is_as_typed(cells.array.type))
    return coding.read(table, places, items, cells)


def _is_as_typed(kind: pa.DataType) -> bool:
    """Where all of a text file's cells in a block are single digits, they come as bytes."""
    stored = getattr(kind, "value_type", kind)
    return bool(kind == pa.int8() or stored in (pa.string(), pa.large_string(), pa.string_view()))


def _by_examinee(columns: list[Coded], size: int) -> Answered:
    blanks = [column.blanks for column in columns if column.blanks is not None]
    responses = Responses.from_wide((column.cells for column in columns), len(columns), size)
    return responses, Responses.from_wide(blanks, len(blanks), size) if blanks else None


@dataclass(frozen=True)
class Wide:
    columns: list[Column]
    slots: Ints  # [form, column]: the item there, or -1
    coding: Coding

    def read(self, frame: Frame, form: Ints | None, is_bank: bool = False) -> Answered:
        """Columns that are alike are coded together, which is far quicker.

        Others are read one by one, as all are to name a cell that is at fault.
        """
        with suppress(InputError):
            if answered := self._read_together(frame, form, is_bank):
                return answered
        cells = [coded(frame[column], self.coding, items) for column, items in self._items(form)]
        return _by_examinee(cells, frame.size)

    def _items(self, form: Ints | None) -> Iterator[tuple[Column, Ints | int]]:
        """Each column with its item, or with each row's."""
        for column, by_form in zip(self.columns, self.slots.T, strict=True):
            yield column, int(by_form[0]) if form is None else by_form[form]

    def _read_together(self, frame: Frame, form: Ints | None, is_bank: bool) -> Answered | None:
        arrays = frame.arrays(self.columns)
        as_typed = {_is_as_typed(array.type) for array in arrays}
        marks = {column.decimal_marks.get(column.index) for column in self.columns}
        is_keyed = any(self.coding.keys)
        if not self._are_alike or len(marks) > 1 or (is_keyed and len(as_typed) > 1):
            return None
        whole = Cells(self.columns[0], arrays, frame.rows)
        forms = np.zeros(frame.size, np.intp) if form is None else form
        is_sparse = is_bank and 2 * whole.array.null_count > len(whole.array)
        if is_sparse and not (is_keyed or self.coding.codes.meaning("", "")):
            return self._read_sparse(whole.array, frame, forms), None
        places, codes = whole.distinct()
        if len(codes) > _MANY_CODES:
            return None
        table = self.coding.table(codes, whole.column, all(as_typed))
        places = places.reshape(-1, frame.size)
        answered = self.coding.read_columns(table, places, self.slots, forms)
        if answered and is_keyed:
            for own, (column, items) in zip(places, self._items(form), strict=True):
                self.coding.note_answers(table, own, items, column, frame.rows)
        return answered

    def _read_sparse(self, whole: pa.Array, frame: Frame, form: Ints) -> Responses:
        """A bank's empty cells count for nothing, so only the rest are coded."""
        given = pc.indices_nonzero(whole.is_valid()).to_numpy().astype(np.int64)
        place, row = np.divmod(given[np.argsort(given % frame.size, kind="stable")], frame.size)
        values = Cells(self.columns[0], [whole.take(place * frame.size + row)], row)
        cells = coded(values, self.coding, self.slots[form[row], place]).cells
        is_answer = cells != NOT_PRESENTED
        return Responses(
            np.searchsorted(row[is_answer], np.arange(frame.size + 1)), cells[is_answer]
        )

    @lazy
    def _are_alike(self) -> bool:
        """Whether a code means the same in every column."""
        first, *others = (replace(column.metadata, label="") for column in self.columns)
        return all(other == first for other in others)


@dataclass(frozen=True)
class Strings:
    column: Column
    slots: Ints  # [form, position]: the item there, or -1
    lengths: Ints  # of each form's string
    coding: Coding

    def read(self, frame: Frame, form: Ints | None) -> Answered:
        cells = frame[self.column]
        lengths = self.lengths[np.zeros(frame.size, np.intp) if form is None else form]
        characters = self._characters(cells, lengths)
        table = self.coding.table(_CHARACTERS, self.column, as_typed=True)
        columns = []
        for place in np.flatnonzero((self.slots >= 0).any(axis=0)).tolist():
            items = int(self.slots[0, place]) if form is None else self.slots[:, place].take(form)
            places = characters[:, place].astype(np.intp)
            columns.append(self.coding.read(table, places, items, cells, place + 1))
        return _by_examinee(columns, frame.size)

    def _characters(self, cells: Cells, lengths: Ints) -> Ints:
        if not cells.is_text and cells.array.null_count < len(cells.array):
            problem = (
                "is a number, so it may have lost its leading zeros. Store the column as text."
            )
            raise cells.error(
                "BAD_RESPONSE", pc.index(cells.array.is_valid(), True).as_py(), problem
            )
        text = cells.untrimmed_text().fill_null("")
        plain = pc.string_is_ascii(text).to_numpy(zero_copy_only=False)
        cells.refuse(~plain, "BAD_RESPONSE", "has a character that is not plain ASCII.")
        trimmed = pc.ascii_rtrim_whitespace(text)
        written, filled = (pc.binary_length(t).to_numpy() for t in (text, trimmed))
        # SPSS, SAS and Stata store a string without its last blanks.
        written = np.maximum(written, cells.column.metadata.width)
        if (wrong := (filled > lengths) | ((written < lengths) & (filled > 0))).any():
            index = int(wrong.argmax())
            raise cells.error(
                "BAD_RESPONSE",
                index,
                f"has {written[index]} characters for {lengths[index]} items. Write a full stop "
                "for an item that was not presented, and keep leading zeros.",
            )
        width = int(self.lengths.max())
        padded = pc.ascii_rpad(trimmed, width).cast(pa.binary(width))
        content = np.frombuffer(padded.buffers()[1], np.uint8, len(padded) * width)
        return content.view(np.int8).reshape(-1, width)
