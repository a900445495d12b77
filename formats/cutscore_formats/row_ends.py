"""Where quotes let a text file's rows end, and which row has a quote that is never closed."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from cutscore_api.errors import quoted
from cutscore_formats.encodings import DOS_END
from cutscore_formats.problems import bad_file

LONGEST_ROW_BYTES = 2 << 20


@dataclass(frozen=True)
class RowEnds:
    file: str
    separator: str

    def blocks(self, pieces: Iterable[bytes], least_bytes: int) -> Iterator[bytes]:
        """Regroups a text into blocks of whole rows, which can be parsed apart."""
        text = b""
        for piece in pieces:
            text += piece
            if len(text) < least_bytes:
                continue
            end = text.rfind(b"\n") + 1
            end = text.rfind(b"\r", end) + 1 or end
            if self._ends_in_quotes(text, end):
                end = len(text) - len(self._past_whole_rows(text))
            block, text = text[:end], text[end:]
            if len(text) > LONGEST_ROW_BYTES:
                self.refuse_open_quote(text + b"\n")
                raise bad_file(self.file, f"a row is longer than {LONGEST_ROW_BYTES >> 20} MiB.")
            yield block
        text = text.removesuffix(DOS_END) + b"\n"
        if self._ends_in_quotes(text, len(text)):
            self.refuse_open_quote(text)
        yield text

    def refuse_open_quote(self, block: bytes) -> None:
        """Arrow lets a quote left open take in the rows below, as far as another cell's quote."""
        if b'"' in block and (rest := self._past_whole_rows(block)):
            row = rest.splitlines()[0].decode(errors="replace")
            raise bad_file(self.file, f"a quote in the row {quoted(row)} is never closed.")

    @property
    def _between_cells(self) -> str:
        """For a regular expression's set of characters."""
        return r" \t\r\n" if self.separator == " " else rf"\x{ord(self.separator):02x}\r\n"

    def _ends_in_quotes(self, text: bytes, end: int) -> bool:
        # An odd run of quotes after a letter closes a cell or is part of one, as in 5'11". Either
        # way no quote is open there, so only those after it count.
        end = text.rfind(b'"', 0, end) + 1
        known = rf'(?s).*[^" {self._between_cells}]"(?:"")*(?!")'
        closed = re.compile(known.encode()).match(text, 0, end)
        return text.count(b'"', closed.end() if closed else 0, end) % 2 == 1

    def _past_whole_rows(self, text: bytes) -> bytes:
        between = self._between_cells
        plain = f' *[^" {between}][^{between}]*| +'
        cell = rf'(?: *"(?:[^"\r\n]|"")*"(?:{plain})?| *"(?:[^"]|"")*"[ \t]*|{plain})?'
        rows = rf"\A(?:(?:{cell}[{between}])*{cell}[\r\n])*"
        # Arrow's expressions take linear time, and let other threads run.
        [rest] = pc.replace_substring_regex(pa.array([text]), rows, "").to_pylist()
        return bytes(rest)
