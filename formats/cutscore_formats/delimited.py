"""CSV and TSV files: finds the table, and gives its cells as they were typed."""

import codecs
import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import IO, Any

import clevercsv
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from cutscore_api.errors import quoted
from cutscore_api.metadata import TableMetadata, as_unreadable
from cutscore_formats import winsteps
from cutscore_formats.encodings import encoding_of
from cutscore_formats.layout import (
    LAST_ROWS,
    MARKED_NOTE,
    SAMPLE_ROWS,
    column_names,
    count_footnotes,
    header_index,
    without_empty_rows,
)
from cutscore_formats.options import ReadOptions
from cutscore_formats.problems import BAD_BYTES, ambiguous_file, bad_file, shown
from cutscore_formats.row_ends import RowEnds

# A piece outweighs the fixed cost of a batch, yet no pass over one keeps a cancelled call waiting.
PIECE_BYTES = 2 << 20
_HEAD_PIECES = 3  # enough for titles and the longest header, and to show the encoding
_READ_BY_ARROW = ("ascii", "utf-8", "utf-8-sig")
# The sniffer's time grows with the cube of a cell's length, and it refuses a NUL.
_SNIFFED_LINES, _SNIFFED_CHARACTERS = 50, 4096
_SPACED_SUFFIXES = (".txt", ".dat", ".prn", ".asc", ".lst", ".lis", ".out")
# Each block has a fixed cost for each column.
_BYTES_A_COLUMN, _MOST_BYTES = 4 << 10, 8 << 20
_MOST_THREADS = 8
_SAMPLE_CELLS, _FEWEST_ROWS = 20_000, 30  # where a wide table's sample ends
_LINE = re.compile(rb"[^\r\n]+(?:\r\n?|\n)?|\r\n?|\n")
_RULE = re.compile(r"[\s,;|+:]*(--|==)[-=\s,;|+:]*")  # from SQL or Markdown
# A line of padding, Excel's hint, a footnote, the fence around text from a chat, or a rule.
_NOTHING = re.compile(rf'(sep=)?[\s\0,;|]*|"?{MARKED_NOTE}|```\w*|{_RULE.pattern}')
_LAST_BYTES = 32 << 10  # where footnotes are sought


def read(file: IO[bytes], name: str, kind: str, options: ReadOptions) -> Iterator[pa.RecordBatch]:
    notes: list[str] = []
    # Pieces that end with a line need no copy to become blocks.
    stored = iter(lambda: file.read(PIECE_BYTES) + file.readline(PIECE_BYTES >> 4), b"")
    opening = list(islice(stored, _HEAD_PIECES))
    encoding = options.encoding or encoding_of(b"".join(opening))
    pieces: Iterator[bytes] = chain(opening, stored)
    if codecs.lookup(encoding).name not in _READ_BY_ARROW:
        texts = codecs.iterdecode(pieces, encoding, "surrogateescape")
        pieces = (text.encode(errors="surrogateescape") for text in texts)
        if not options.encoding:
            notes.append(
                f"The character set of {shown(name)} was taken to be {encoding}. If its letters "
                "look wrong, give its `encoding`."
            )
    try:
        head = b"".join(islice(pieces, _HEAD_PIECES)).removeprefix(codecs.BOM_UTF8)
        if winsteps.is_measure_file(head[:4096].decode(errors="replace")):
            pieces = winsteps.persons_as_csv(chain([head], pieces), name)
            head, options = next(pieces), replace(options, separator=",", header_row=1)
        table, start = _find_table(head, name, options)
        if "\ufffd" in "".join(table.names):
            notes.append(f"A column's name in {shown(name)} {BAD_BYTES}")
        about = TableMetadata(notes, options.decimal or "unknown", table.ends.separator)
        cases = table.without_footnotes(chain(_in_pieces(head[start:]), pieces), notes)
        yield from map(about.attached_to, table.batches(cases, options))
    except UnicodeError:
        problem = (
            "it is not text in a known character set, nor a supported format. Save it as UTF-8, or "
            "give its `encoding`, such as cp1251 or shift_jis."
        )
        raise ambiguous_file(name, problem, "encoding") from None
    except (csv.Error, clevercsv.Error, pa.ArrowInvalid) as error:
        raise bad_file(name, f"it is not a table of text ({quoted(str(error))}).") from None


def _in_pieces(text: bytes) -> Iterator[bytes]:
    return (text[at : at + PIECE_BYTES] for at in range(0, len(text), PIECE_BYTES))


def _find_table(head: bytes, name: str, options: ReadOptions) -> tuple["_Table", int]:
    """The table in a file's first lines, and the byte at which its cases start."""
    found = islice(_LINE.finditer(head), 4 * SAMPLE_ROWS + (options.header_row or 0))
    lines = [line[0] for line in found]
    texts = [line.decode(errors="replace") for line in lines]
    if 4 * sum(text.count("\0") + text.count("\ufffd") for text in texts) > sum(map(len, texts)):
        raise UnicodeError
    if not any(map(str.strip, texts)):
        raise bad_file(name, "it is empty.")
    sample = "".join(texts[:_SNIFFED_LINES]).replace("\0", "")[:_SNIFFED_CHARACTERS]
    separator = options.separator or _sniff_separator(sample, name)
    rows, ends = _first_rows(texts, separator, options)
    index = header_index(rows, name, options.header_row)
    above = ends[index + 1]
    header, first = rows[index] if above else None, "".join(texts[above : above + 1])
    if header and _RULE.fullmatch(first):
        above, index = above + 1, index + 1
    # With commas, a spare cell is as likely to be half of a number, unless text is quoted.
    may_have_row_names = separator != "," or first.startswith('"')
    names = _names(header, rows[index + 1 :], may_have_row_names)
    if not names:
        raise bad_file(name, "it is empty.")
    options.limits.check("max_columns", len(names))
    # Response strings may all start with a blank, so with two columns the header must agree.
    is_spaced = _is_spaced(
        texts[above if len(names) > 2 else max(above - 1, 0) : ends[-1]], separator
    )
    table = _Table(
        names, RowEnds(name, separator), is_spaced, above, _named(names, rows[index + 1 :])
    )
    return table, sum(map(len, lines[:above]))


def _named(names: list[str], rows: list[list[str]]) -> int:
    """How many columns there are up to the last name, if every row fills that one, and else 0.

    Only then can an empty cell past it be dropped. Otherwise a stray separator may have moved it.
    """
    count = max((place for place, name in enumerate(names, 1) if name), default=0)
    return count * all("".join(row[count - 1 : count]).strip() for row in rows if row)


def _is_spaced(lines: list[str], separator: str) -> bool:
    """Whether a space follows every separator within a line. It is then no part of a cell."""
    text = "".join(line.rstrip("\r\n" + separator) for line in lines)
    return text.count(separator) == text.count(f"{separator} ") > 0


def _sniff_separator(sample: str, name: str) -> str:
    candidates = ",;\t|" + " " * name.lower().endswith(_SPACED_SUFFIXES)
    dialect = clevercsv.Sniffer().sniff(sample, list(candidates))
    return str((dialect and dialect.delimiter) or "\t")  # a single column has none


def _split(lines: Iterable[str], separator: str) -> Any:
    """A reader of the rows. Where spaces separate the cells, any run of spaces and tabs does."""
    if separator == " ":
        lines = (line.strip(" \t\r\n").expandtabs(1) + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _first_rows(
    lines: list[str], separator: str, options: ReadOptions
) -> tuple[list[list[str]], list[int]]:
    """The rows, and how many lines there are before each and after the last."""
    reader = _split(lines, separator)
    rows, ends, cells = [], [0], 0
    for row in islice(reader, SAMPLE_ROWS + (options.header_row or 0)):
        options.check()
        options.limits.check("max_columns", len(row) - 1)  # one may be a closing separator's
        rows.append([] if _NOTHING.fullmatch("".join(row)) else row)
        ends.append(reader.line_num)
        cells += len(row)
        if cells > _SAMPLE_CELLS and len(rows) > _FEWEST_ROWS + (options.header_row or 0):
            break
    return rows, ends


def _names(header: list[str] | None, rows: list[list[str]], may_have_row_names: bool) -> list[str]:
    """A header may lack the rows' closing separator, or a name for R's row names."""
    body = [row for row in rows if any(map(str.strip, row))]
    width = Counter(map(len, body)).most_common(1)[0][0] if body else len(header or ())
    if header is not None:
        spare = [cell for row in body for cell in row[len(header) : width]]
        if any(map(str.strip, [*spare, *header[width:]])):
            header = ["", *header] if width == len(header) + 1 and may_have_row_names else header
            width = len(header)
    return column_names(header, width)


@dataclass
class _Table:
    names: list[str]
    ends: RowEnds
    is_spaced: bool
    lines_before: int
    named: int

    def without_footnotes(self, pieces: Iterator[bytes], notes: list[str]) -> Iterator[bytes]:
        text = b""
        for piece in pieces:
            # The last bytes wait for what follows. A whole piece goes on uncopied.
            ready = len(text) if len(piece) >= _LAST_BYTES else max(len(text) - _LAST_BYTES, 0)
            yield text[:ready]
            text = text[ready:] + piece
        lines = text[-_LAST_BYTES:].splitlines(keepends=True)[-LAST_ROWS:]
        last = [self._cells(line.decode(errors="replace")) for line in lines]
        count = count_footnotes(last, self.names, self.ends.file, notes)
        yield from _in_pieces(text[: len(text) - sum(map(len, lines[len(lines) - count :]))])

    def _cells(self, line: str) -> list[str]:
        """A sentence is one cell, though it may have commas."""
        separator = self.ends.separator
        if line.count('"') % 2:  # part of a row that has line breaks, and so no footnote
            return [line, line]
        row: list[str] = next(_split([line], separator))
        is_sentence = len(row) < len(self.names) and _is_spaced([line], separator)
        return [line] if is_sentence and not self.is_spaced else row

    def batches(self, pieces: Iterator[bytes], options: ReadOptions) -> Iterator[pa.RecordBatch]:
        """Parses a few blocks at once, so that memory stays flat."""
        size = min(max(len(self.names) * _BYTES_A_COLUMN, PIECE_BYTES), _MOST_BYTES)
        threads = min(pa.cpu_count(), _MOST_THREADS)
        pool = ThreadPoolExecutor(threads, "cutscore-csv")
        ahead: deque[Future[pa.RecordBatch]] = deque()
        try:
            for block in self.ends.blocks(pieces, size):
                options.check()
                feeds = np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n"))
                lines = int(feeds) if feeds > 1 else len(block.splitlines())
                ahead.append(pool.submit(self._batch, block, self.lines_before, lines))
                self.lines_before += lines
                if len(ahead) > threads:
                    yield ahead.popleft().result()
            while ahead:
                yield ahead.popleft().result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _batch(self, block: bytes, lines_before: int, lines: int) -> pa.RecordBatch:
        separator = self.ends.separator
        # Arrow has no option to skip the spaces after a separator.
        if separator == " " or (
            b'"' in block and (self.is_spaced or _has_spaced_quote(block, separator))
        ):
            self.ends.refuse_open_quote(block)
            text, rows = io.StringIO(block.decode(errors="surrogateescape"), ""), io.StringIO()
            csv.writer(rows, delimiter=separator).writerows(_split(text, separator))
            block = rows.getvalue().encode(errors="surrogateescape")
        elif self.is_spaced:
            block = block.replace(f"{separator} ".encode(), separator.encode())
        try:
            batch = self._parse(block)
        except pa.ArrowInvalid:
            self.ends.refuse_open_quote(block)
            batch = self._parse_untidy(self._evened(block), lines_before)
        if batch.num_rows < lines:
            self.ends.refuse_open_quote(block)
        return without_empty_rows(batch)

    def _parse(self, block: bytes, on_ragged_row: Any = None) -> pa.RecordBatch:
        places = list(map(str, range(len(self.names))))
        table = arrow_csv.read_csv(
            pa.BufferReader(block or b"\n"),
            arrow_csv.ReadOptions(
                use_threads=False, block_size=len(block) + 1, column_names=places
            ),
            arrow_csv.ParseOptions(
                delimiter=self.ends.separator,
                quote_char='"' if b'"' in block else False,
                newlines_in_values=True,
                invalid_row_handler=on_ragged_row,
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(places, pa.string()),
                null_values=["", " "],
                strings_can_be_null=True,
                check_utf8=not block.isascii(),
            ),
        )
        arrays = (c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns)
        return pa.RecordBatch.from_arrays(list(map(_compact, arrays)), names=self.names)

    def _evened(self, block: bytes) -> bytes:
        """Excel and typists close some rows with more separators than others."""
        if not self.named:
            return block
        gap, closing = re.escape(self.ends.separator), len(self.names) - self.named
        cell = rf'(?:"[^"\r\n]*"|[^"{gap}\r\n]+)'
        row = rf"(?m)^((?:{cell}?{gap}){{{self.named - 1}}}{cell}){gap}*(?=\r?$)"
        return re.sub(row.encode(), lambda m: m[1] + self.ends.separator.encode() * closing, block)

    def _parse_untidy(self, block: bytes, lines_before: int) -> pa.RecordBatch:
        """Skips lines of nothing, names a ragged row, and marks the columns with bad bytes."""
        ragged = []

        def on_ragged_row(row: Any) -> str:
            if _NOTHING.fullmatch(row.text):
                return "skip"
            ragged.append(row)
            return "error"

        text = block.decode(errors="replace").encode()
        try:
            batch = self._parse(text, on_ragged_row)
        except pa.ArrowInvalid:
            if not ragged:
                raise
            row, lines = ragged[0], text.splitlines()
            start = row.text.encode().splitlines()[0]
            line = lines_before + 1 + (lines.index(start) if start in lines else 0)
            problem = (
                f"line {line:,}, {quoted(row.text)}, has {row.actual_columns} cells where the "
                f"table has {row.expected_columns}, split at {self.ends.separator!r}. Mend or "
                "delete that line, or set `separator` or `header_row`."
            )
            raise bad_file(self.ends.file, problem, "RAGGED_ROW", "separator") from None
        for place, array in enumerate(batch.columns if text != block else ()):
            if bad := array.filter(pc.match_substring(array.cast(pa.string()), "\ufffd")):
                batch = as_unreadable(
                    batch, place, f"has {quoted(bad[0].as_py())}, which {BAD_BYTES}"
                )
        return batch


def _has_spaced_quote(block: bytes, separator: str) -> bool:
    """Python's own search is ten times slower among many quotes."""
    text = np.frombuffer(block, np.uint8)
    spaced = np.flatnonzero((text[1:-1] == ord(" ")) & (text[2:] == ord('"')))
    return ord(separator) in text[spaced]


def _compact(cells: pa.Array) -> pa.Array:
    """Single digits, as responses are, travel in a fifth of the room as integers."""
    valid, starts, text = cells.buffers()
    if not (text and text.size == len(cells) - cells.null_count and bytes(text).isdigit()):
        return cells
    digits = np.frombuffer(text, np.int8) - ord("0")
    if cells.null_count:
        digits = digits.take(np.frombuffer(starts, np.int32, len(cells)), mode="clip")
    return pa.Array.from_buffers(pa.int8(), len(cells), [valid, pa.py_buffer(digits)])
