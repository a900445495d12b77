"""An input table: finding its columns by name, and reading it in frames of rows."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cutscore_api.errors import InputError, LimitError, quoted, suggestion
from cutscore_api.limits import Limits
from cutscore_api.metadata import ColumnMetadata, TableMetadata
from cutscore_api.progress import READING_DATA
from cutscore_server.data.cells import Cells
from cutscore_server.data.columns import Column, plain_form
from cutscore_server.data.doubts import Remarks
from cutscore_server.data.edge_rows import EdgeRows, names_in_second_headers
from cutscore_server.data.in_memory import InMemoryColumn
from cutscore_server.data.numerals import DecimalMarks
from cutscore_server.statistics.support.arrays import Ints
from cutscore_server.statistics.support.lazy import lazy

MOST_WHOLE_ROWS = 1_000_000
_NUMERIC = {pa.from_numpy_dtype(np.dtype(code)).id for code in ("?", *"bhiqBHIQ", "f2", "f4", "f8")}


def name_key(name: str) -> str:
    """Names match without regard to case, spare spaces, invisible marks or Unicode form."""
    return plain_form(name.casefold())


@dataclass(frozen=True)
class Frame:
    """Consecutive rows of a table. `frame[column]` gives that column's cells."""

    batches: list[pa.RecordBatch]
    first_row: int
    size: int

    @property
    def rows(self) -> range | Ints:
        """Where each row is in the user's table, from 1."""
        return range(self.first_row, self.first_row + self.size)

    def __getitem__(self, column: Column) -> Cells:
        return Cells(column, self.arrays([column]), self.rows)

    def arrays(self, columns: Sequence[Column]) -> list[pa.Array]:
        """Each column's, one after another."""
        return [_array_of(c, batch, c.index) for c in columns for batch in self.batches]


class _SubsetFrame(Frame):
    @lazy
    def rows(self) -> Ints:
        return np.concatenate(list(map(row_numbers, self.batches)))


def row_numbers(batch: pa.RecordBatch) -> Ints:
    """Of a batch of a `Source.subset`."""
    return np.asarray(batch.column(batch.num_columns - 1))


def _array_of(column: Column, batch: pa.RecordBatch, place: int) -> pa.Array:
    """What a reader could not read fails a call only here, where it is used."""
    array = batch.column(place)
    if array.null_count == len(array) and (
        problem := ColumnMetadata.of(batch.field(place)).problem
    ):
        raise column.error("UNREADABLE_COLUMN", problem)
    return array


class Source:
    """A table that arrives as batches: at least one, all with the same column names."""

    def __init__(
        self,
        name: str,
        batches: Iterable[pa.RecordBatch],
        limits: Limits,
        progress: Callable[[str, int, int, str], None],
    ) -> None:
        self.name = name
        self.rows_read = 0
        self._edges: EdgeRows | None = None
        self._is_subset = False
        self._limits = limits
        self._progress = progress
        rest = iter(batches)
        first = next(rest, None)
        if first is None or not first.num_columns:
            raise InputError("NO_DATA", f"The {name} table has no columns.")
        limits.check("max_columns", first.num_columns)
        limits.check("max_held_bytes", held_bytes(first))
        self._first, self._names = first, first.schema.names
        about = TableMetadata.of(first)
        self.origin = about.file + f", sheet {about.sheet}" * bool(about.file and about.sheet)
        self.notes = about.notes  # what the file's reader has had to say so far
        self.may_have_decimal_commas = about.decimal == "," or about.separator == ";"
        marks: dict[int, str] = {}
        self.columns = [
            replace(Column.of(first, index, name), decimal_marks=marks)
            for index in range(first.num_columns)
        ]
        for column in self.columns:
            if (mark := column.metadata.decimal or about.decimal) in (".", ","):
                marks[column.index] = mark
        self._batches = DecimalMarks(about, marks).settled(chain([first], rest))
        self._filled = self.columns
        self._by_key: dict[str, list[Column]] = defaultdict(list)
        for column in self.columns:
            self._by_key[name_key(column.name)].append(column)

    def subset(
        self,
        batches: Iterator[pa.RecordBatch],
        hidden: Collection[Column],
        blank: Collection[Column],
        made: Sequence[tuple[str, ColumnMetadata]],
    ) -> "Source":
        """Some rows of this table, once it has been read.

        A batch has the table's columns, then the `made` ones, then each row's number in the table.
        The made, `hidden` and `blank` ones are not among its `columns`, but can be found by name.
        """
        subset = copy(self)
        subset.rows_read, subset._is_subset = 0, True
        # Arrow's way to say that a table has no rows is one empty batch.
        empty = pa.record_batch(
            [pa.array([], pa.int64())] * (len(self._names) + len(made) + 1),
            names=[*self._names, *[""] * (len(made) + 1)],
        )
        subset._batches = batches if self.rows_read else iter([empty])
        subset._filled = [column for column in self.columns if column not in blank]
        subset.columns = [column for column in subset._filled if column not in hidden]
        subset._by_key = self._by_key | {
            name_key(name): [Column(name, index, self.name, metadata)]
            for index, (name, metadata) in enumerate(made, len(self._names))
        }
        return subset

    def between(self, first: Column, last: Column) -> list[Column]:
        """The columns from one to the other. In a subset, other tests' items are passed over."""
        return [column for column in self._filled if first.index <= column.index <= last.index]

    def find(self, name: str, option: str | None = None) -> Column | None:
        """The column of that name, if there is one. Errors in it will point to `option`."""
        matches = self._by_key.get(name_key(name), [])
        if len(matches) > 1:
            matches = [column for column in matches if column.name == name] or matches
        if len(matches) > 1:
            raise InputError(
                "AMBIGUOUS_COLUMN",
                f"The {self.name} table has {len(matches)} columns named {quoted(name)}. "
                "Give each its own name.",
                column=name,
                option=option,
            )
        return replace(matches[0], option=option) if matches else None

    def column(self, name: str, option: str) -> Column:
        """The column that `option` names."""
        if column := self.find(name, option):
            return column
        raise InputError(
            "MISSING_COLUMN",
            f"The {self.name} table has no column {quoted(name)} for `{option}`. "
            + self.hint_for(name),
            column=name,
            option=option,
        )

    def hint_for(self, name: str) -> str:
        """What may lie behind a name that no column has."""
        if name_key(name) in map(name_key, names_in_second_headers(self._first)):
            return (
                "That name is in a row under the header. Delete the rows above it, or for a file "
                "give its row as `header_row`."
            )
        # A wrong guess of the character set garbles the names.
        notes = [] if "".join(self._names).isascii() else self.notes
        return " ".join([suggestion(name, (column.name for column in self.columns)), *notes])

    def doubt_saved_weight(self, given: Mapping[str, Any], remarks: Remarks) -> None:
        """SPSS goes on weighting a file that was saved with WEIGHT BY, and so would its user."""
        named = {name_key(given.get(option, "")) for option in ("weight", "count")}
        for column in self.columns:
            if column.metadata.is_weight and name_key(column.name) not in named:
                remarks.doubt(
                    "no-effect",
                    f"The {self.name} file was saved with its cases weighted by "
                    f"{quoted(column.name)}, which is not applied here.",
                    "Name it in `count` if it counts cases, as SPSS takes it to, or in `weight`.",
                    column.name,
                    option="count",
                )

    def expect_cases(self, remarks: Remarks, has_margins: bool = False) -> None:
        """Reading will then doubt a row that is no case."""
        self._edges = EdgeRows(self.name, self._names, remarks, has_margins)

    def _report(self, rows: int) -> None:
        kind = READING_DATA if self.name == "data" and not self._is_subset else ""
        self._progress(f"Reading {self.name}", rows, 0, kind)

    def batches(self) -> Iterator[pa.RecordBatch]:
        for batch in self._batches:
            if not self._is_subset and batch.schema.names != self._names:
                raise InputError(
                    "COLUMNS_CHANGED",
                    f"The columns of the {self.name} table change after row {self.rows_read:,}. "
                    "Every batch needs the same columns in the same order.",
                )
            self.notes = TableMetadata.of(batch).notes or self.notes
            self.rows_read += batch.num_rows
            self._limits.check("max_rows", self.rows_read)
            self._report(self.rows_read)
            if self._edges:
                rows = range(self.rows_read - batch.num_rows + 1, self.rows_read + 1)
                self._edges.add(batch, row_numbers(batch) if self._is_subset else rows)
            yield batch
        if self._edges:
            self._edges.finish()

    def frames(self, size: int) -> Iterator[Frame]:
        """Frames of `size` rows, however the batches were cut, so that sums round the same way."""
        held: list[pa.RecordBatch] = []
        first_row, rows, in_memory = 1, 0, 0
        frame = _SubsetFrame if self._is_subset else Frame
        for batch in self.batches():
            in_memory += held_bytes(batch)
            self._limits.check("max_held_bytes", in_memory)
            start = 0
            while start < batch.num_rows:
                held.append(batch.slice(start, size - rows))
                start += held[-1].num_rows
                rows += held[-1].num_rows
                if rows == size:
                    yield frame(held, first_row, rows)
                    held, first_row, rows, in_memory = [], first_row + size, 0, 0
                    self._report(first_row - 1)
        if rows:
            yield frame(held, first_row, rows)

    def held(self, columns: Iterable[Column]) -> dict[Column, InMemoryColumn]:
        """Every row of some columns, in memory."""
        wanted = list(dict.fromkeys(columns))
        indices = [column.index for column in wanted]
        held, numbers, in_memory = [], [], 0
        for batch in self.batches():
            kept = batch.select(indices)
            in_memory += held_bytes(kept)
            self._limits.check("max_held_rows", self.rows_read)
            self._limits.check("max_held_bytes", in_memory)
            if 2 * kept.get_total_buffer_size() < batch.get_total_buffer_size():
                kept = pa.concat_batches([kept])  # a copy, or it would keep the other columns too
            held.append(kept)
            numbers += [row_numbers(batch).copy()] if self._is_subset else []
        rows = np.concatenate(numbers) if numbers else None
        return {
            column: InMemoryColumn(
                column, [_array_of(column, batch, place) for batch in held], rows
            )
            for place, column in enumerate(wanted)
        }

    def whole(self, columns: Iterable[Column] | None = None) -> dict[Column, Cells]:
        """Some columns, or all, of a table that is short by its nature, such as the items."""
        held = self.held(self.columns if columns is None else columns)
        if self.rows_read > MOST_WHOLE_ROWS:
            raise LimitError(
                "TABLE_TOO_LONG",
                f"The {self.name} table has {self.rows_read:,} rows, over the limit of "
                f"{MOST_WHOLE_ROWS:,}. Check that it is the right one.",
            )
        return {column: cells.part(slice(None)) for column, cells in held.items()}


def held_bytes(batch: pa.RecordBatch) -> int:
    """Bytes that a batch takes once it is read, which can be far more than it took to send."""
    widths = [_width(kind) for kind in batch.schema.types]
    varying = (_text_bytes(batch.column(i)) for i, width in enumerate(widths) if not width)
    return int(sum(widths) * batch.num_rows + sum(varying) + 256 * len(widths))


def _width(kind: pa.DataType) -> int:
    """Bytes in a number of this type, or 0 for any other type."""
    return int(max(kind.bit_width // 8, 1)) if kind.id in _NUMERIC else 0


def _text_bytes(array: pa.Array) -> int:
    """Bytes once every row has its own text. A dictionary or a view may send a long one once."""
    kind = array.type
    if isinstance(kind, pa.BaseExtensionType):
        return _text_bytes(array.storage)
    if pa.types.is_dictionary(kind):
        values = array.dictionary
        if _width(values.type):
            return 8 * len(array)
        if values.type not in (pa.string(), pa.large_string()):
            size = _text_bytes(values)
            if size > 1 << 28:
                return size
            try:
                values = values.cast(pa.large_string())
            except pa.ArrowException:
                return size  # it cannot be read as a column, so it never grows
        lengths = pc.binary_length(values).take(array.indices)
        return int(len(array) * 8 + (pc.sum(lengths).as_py() or 0))
    if kind in (pa.string_view(), pa.binary_view()) and len(array):
        views = np.frombuffer(array.buffers()[1], np.uint32, 4 * len(array), 16 * array.offset)
        return int(16 * len(array) + views[::4].sum(dtype=np.int64))
    return int(max(array.nbytes, len(array)))
