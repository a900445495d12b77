"""Finds a table that people have put titles and notes around."""

import re
from collections.abc import Sequence
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from cutscore_api.errors import quoted
from cutscore_formats.problems import ambiguous_file, bad_file, shown

SAMPLE_ROWS, LAST_ROWS = 200, 20
MARKED_NOTE = r"(Notes?|Source)[.:] .*"

Row = Sequence[str]

_NUMBER = re.compile(r"[-+\u200e-\u2013\u2212]{0,2}[.,]?\d([\d.,]|\s\d{3})*([eE][-+]?\d+)?")
_NO_VALUE = re.compile(r"(?i)\.[a-z_]?|#?n/?a|nan|null|-?inf|-+|\?")
_ABSENT = re.compile(r"(?i)abs(ent)?|missing|exempt|excused|none|refused|unknown")
_MARKED_FOOTNOTE = re.compile(rf"(?s){MARKED_NOTE}|[*†].*|# .*")
# How a database or a report generator signs off.
_SIGN_OFF = re.compile(
    r"(?i)\(?\d+ (rows?|records?)\b.*|page \d+ of \d+|n ?= ?\d+|eof"
    r"|end of (report|file|data)\W*|confidential(\W.*)?"
    r"|(report )?(generated|exported|printed|created|downloaded)( on| by| at|:).*"
)
_WORDS = re.compile(r"[^\W\d]{2}\S* +\S|\S +\S*[^\W\d]{2}")


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def header_index(rows: Sequence[Row], name: str, header_row: int | None) -> int:
    """Which of a file's first rows names the columns; -1 when the user says that none does."""
    if header_row is not None:
        if header_row > len(rows):
            raise bad_file(
                name, f"it has no row {header_row} for `header_row`.", option="header_row"
            )
        return header_row - 1
    cells = [{j: text for j, cell in enumerate(row) if (text := cell.strip())} for row in rows]
    filled = [index for index, row in enumerate(cells) if row]
    if not filled:
        raise bad_file(name, "it is empty.")
    body = [cells[index] for index in filled[len(filled) // 2 :]]
    used = {j for row in body for j in row}
    wide = [index for index in filled if _spans(cells[index], used)] or filled
    numeric = {j for j in used if _mostly_numbers([row[j] for row in body if j in row])}
    index = _above_the_numbers(cells, wide, numeric) if numeric else None
    if index is None:
        index = next((at for at in wide[1:LAST_ROWS] if _follows_details(cells, at)), wide[0])
        _refuse_data_as_names(cells, index, name)
    return index


def _spans(row: dict[int, str], used: set[int]) -> bool:
    """A title fills a cell or two. A header names most columns, though not R's row names."""
    return 2 * len(used & row.keys()) > len(used) or len(row) >= len(used) - (min(used) not in row)


def _follows_details(cells: list[dict[int, str]], index: int) -> bool:
    """Export details are narrower than the header, and end with an empty row."""
    row = cells[index]
    is_widest = all(len(above) < len(row) for above in cells[:index])
    return is_widest and not cells[index - 1] and not _recurs(row, cells[index + 1 :])


def _mostly_numbers(column: list[str]) -> bool:
    values = [cell for cell in column if not _NO_VALUE.fullmatch(cell)]
    return 2 * sum(map(is_number, values)) > len(values)


def _above_the_numbers(
    cells: list[dict[int, str]], wide: list[int], numeric: set[int]
) -> int | None:
    """The row with the most distinct names, of those that have words where numbers belong."""
    best, best_rank = None, (0, False)
    data_rows = 0
    for index in wide:
        row = cells[index]
        words = sum(
            not is_number(row[j]) and not _NO_VALUE.fullmatch(row[j]) for j in numeric & row.keys()
        )
        if 2 * words <= len(numeric & row.keys()):
            data_rows += 1
            if data_rows == 3:
                break
            continue
        data_rows = 0
        # Export details end with an empty row; a row of units follows the header directly.
        names = len(set(row.values())) + (0 not in row)
        rank = names, index > 0 and not cells[index - 1]
        if rank > best_rank and (
            index == wide[0] or not _is_a_case(row, cells[index + 1 :], numeric)
        ):
            best, best_rank = index, rank
    return best


def _is_a_case(row: dict[int, str], below: list[dict[int, str]], numeric: set[int]) -> bool:
    """A case may have words for its numbers."""
    return all(_ABSENT.fullmatch(row[j]) for j in numeric & row.keys()) or _recurs(row, below)


def _recurs(row: dict[int, str], below: list[dict[int, str]]) -> bool:
    """Unlike names, a case's words come again further down."""
    words = {(j, cell) for j, cell in row.items() if not is_number(cell)}
    return any(words & other.items() for other in below if other != row)


def _refuse_data_as_names(cells: list[dict[int, str]], index: int, name: str) -> None:
    # Items are sometimes named 1, 2, 3, but never twice the same, and not with decimals.
    numbers = [cell for cell in cells[index].values() if is_number(cell)]
    are_names = len(set(numbers)) == len(numbers) and all(map(str.isdecimal, numbers))
    if not are_names or (numbers and index and cells[index - 1]):
        raise ambiguous_file(
            name,
            f"row {index + 1} looks like data, not the columns' names. Add a header, or set "
            "`header_row` to its row, or to 0 to call the columns V1, V2, ... If numbers are split "
            "at their decimal commas, set `separator` to semicolon.",
            "header_row",
        )


def count_footnotes(last: Sequence[Row], names: Row, name: str, notes: list[str]) -> int:
    """How many of a file's `last` rows are below its table. A note says so.

    Each has one cell. The first is a phrase that follows an empty row or has a footnote's mark, or
    it is a program's last line.
    """
    filled = [[cell.strip() for cell in row if cell.strip()] for row in last]
    start = max((at + 1 for at, row in enumerate(filled) if len(row) > 1), default=len(filled))
    for at in range(start, len(filled)) if sum(map(bool, names)) > 1 else ():
        text = "".join(filled[at])
        is_apart = not filled[at - 1] or _MARKED_FOOTNOTE.fullmatch(text)
        if (is_apart and _WORDS.search(text)) or _SIGN_OFF.fullmatch(text):
            notes.append(
                f"The lines of {shown(name)} from {quoted(text)} on are taken as footnotes."
            )
            return len(filled) - at
    return 0


def column_names(header: Row | None, width: int) -> list[str]:
    if header is None:
        return [f"V{number}" for number in range(1, width + 1)]
    return [*(cell.strip() for cell in header[:width]), *[""] * (width - len(header))]


def without_empty_rows(batch: pa.RecordBatch) -> pa.RecordBatch:
    if not all(column.null_count for column in batch.columns):
        return batch
    filled = reduce(pc.or_, map(pc.is_valid, batch.columns))
    return batch.filter(filled) if filled.false_count else batch
