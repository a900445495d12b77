"""Reads a table once, and sets its rows aside by their codes in some columns."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby

import numpy as np
import pyarrow as pa

from cutscore_api.errors import InputError, LimitError, quoted
from cutscore_api.metadata import as_unreadable
from cutscore_server.analyses.call import Call
from cutscore_server.data.cells import Cells
from cutscore_server.data.columns import Column, means_no_number, plain
from cutscore_server.data.conditions import Filter
from cutscore_server.data.crossing import Codes, Crossing, combine
from cutscore_server.data.sources import Frame, Source, row_numbers
from cutscore_server.statistics.support.arrays import Ints

MOST_KEYS = 1000


class Split:
    """The rows that pass `filters`, in scratch space. `select` gives some of them back as a table.

    A key is a row's codes in the `by` columns, as they are spelled. One more code follows for each
    != filter, which holds the row's NA or the like until the whole column shows what that means.
    """

    def __init__(
        self,
        source: Source,
        call: Call,
        by: Sequence[Column],
        filters: Sequence[Filter] = (),
        crossings: Sequence[Crossing] = (),
    ) -> None:
        self.source, self.by, self.filters, self._crossings = source, by, filters, crossings
        self.rows: Counter[Codes] = Counter()
        self._unequal = [each for each in filters if each.condition.sign == "!="]
        self._spool = call.spool()
        # For each key: the batch that each of its pieces came from, and its place in the spool.
        self._pieces: dict[Codes, list[tuple[int, int]]] = defaultdict(list)
        self._blank: dict[Codes, list[Column]] = {}
        for number, batch in enumerate(source.batches()):
            self._add(number, batch)
        self._drop_missing()
        self._made = [(each.name, each.settle(call.remarks)) for each in crossings]

    def _add(self, number: int, batch: pa.RecordBatch) -> None:
        frame = Frame([batch], self.source.rows_read - batch.num_rows + 1, batch.num_rows)
        kept: Ints = np.arange(frame.size)
        for each in self.filters:
            kept = kept[each.keeps(frame[each.column].take(kept))] if len(kept) else kept
        if not len(kept):
            return
        coded = [frame[column].take(kept).categories() for column in self.by]
        for each in self._unequal:
            places, codes = frame[each.column].take(kept).categories()
            unclear = [code for code in codes if means_no_number(code)]
            ranks = [unclear.index(code) if code in unclear else -1 for code in codes]
            coded.append((np.array([*ranks, -1])[places], unclear))
        places, keys = combine(coded, len(kept))
        counts = np.bincount(places).tolist()
        self.rows.update(dict(zip(keys, counts, strict=True)))
        self._check_keys()
        order = kept[np.argsort(places, kind="stable")]
        batch = self._takeable(batch).take(order)
        batch = batch.append_column("", pa.array(order + frame.first_row))
        for crossing in self._crossings:
            crossing.count(batch)
        for key, count, end in zip(keys, counts, np.cumsum(counts), strict=True):
            piece = batch.slice(end - count, count)
            self._pieces[key].append((number, len(self._spool)))
            self._spool.append(_serialised(piece))
            blank = self._blank.get(key, self.source.columns)
            self._blank[key] = [c for c in blank if _is_blank(c, piece.column(c.index))]

    def _check_keys(self) -> None:
        if len(self.rows) > MOST_KEYS:
            names = ", ".join(quoted(column.name) for column in self.by)
            raise LimitError(
                "TOO_MANY_TESTS",
                f"`by` splits the {self.source.name} table into over {MOST_KEYS:,} tests, which is "
                f"the limit. Check {names}, or use `group`, or take some at a time with `where`.",
                option="by",
            )

    def _takeable(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """Arrow cannot pick rows from every type of column, such as a string view."""
        for column in self.source.columns:
            place, array = column.index, batch.column(column.index)
            try:
                array.take([0])
            except pa.ArrowNotImplementedError:
                try:
                    batch = batch.set_column(place, column.name, plain(array, column))
                except InputError:
                    batch = as_unreadable(batch, place, "holds neither numbers nor text.")
        return batch

    def _drop_missing(self) -> None:
        for place, each in enumerate(self._unequal, len(self.by)):
            missing = each.drops()
            dropped = sum(self.rows.pop(key) for key in list(self.rows) if key[place] in missing)
            each.kept, each.lacking = each.kept - dropped, each.lacking + dropped

    def select(self, keys: Collection[Codes]) -> Source:
        """The rows that have these keys, in their order and under their numbers in the file.

        No default takes a column that chose the rows, or one that is blank here as another test's
        items are.
        """
        hidden = {*self.by, *(each.column for each in self.filters)}
        hidden.update(column for each in self._crossings for column in each.columns)
        blank = set(self.source.columns).intersection(*(self._blank[key] for key in keys))
        if sum(self.rows[key] for key in keys) == self.source.rows_read:
            blank = set()
        return self.source.subset(self._batches(keys), hidden, blank, self._made)

    def _batches(self, keys: Collection[Codes]) -> Iterator[pa.RecordBatch]:
        pieces = sorted(piece for key in keys for piece in self._pieces[key])
        for _, of_batch in groupby(pieces, key=lambda piece: piece[0]):
            batch, *others = (
                pa.ipc.open_stream(self._spool[place]).read_next_batch() for _, place in of_batch
            )
            if others:
                batch = pa.concat_batches([batch, *others])
                batch = batch.take(np.argsort(row_numbers(batch)))
            for crossing in self._crossings:
                batch = batch.add_column(batch.num_columns - 1, "", crossing.cross(batch))
            yield batch


def _serialised(batch: pa.RecordBatch) -> pa.Buffer:
    """Only its own rows, where pickling a slice would keep the whole batch."""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return sink.getvalue()


def _is_blank(column: Column, array: pa.Array) -> bool:
    if array.null_count == len(array):
        return not column.metadata.problem
    first = array[0].as_py() if pa.types.is_integer(array.type) else None  # as responses are
    if first is not None and not column.is_missing(str(first)):
        return False
    for some in (array[:1], array):
        try:
            _, codes = Cells(column, [some], range(0)).categories()
        except (InputError, UnicodeDecodeError):  # a column that plays no part cannot fail
            return False
        if not all(map(means_no_number, codes)):
            return False
    return True
