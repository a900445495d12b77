"""Lays out plain-text reports."""

import textwrap
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import repeat

WIDTH = 100


def printable(text: str) -> str:
    """Users' text with its control characters spelled out, so it cannot drive a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def figure(value: float | None, digits: int = 3) -> str:
    return "-" if value is None else f"{value:z,.{digits}f}"


def heading(title: str, rule: str = "-") -> str:
    title = printable(title)
    return f"{title}\n{rule * _width(title)}"


def paragraph(text: str, bullet: str = "") -> str:
    if len(bullet) + len(text := printable(text)) <= WIDTH:
        return bullet + text
    indent = " " * len(bullet)
    return textwrap.fill(text, WIDTH, initial_indent=bullet, subsequent_indent=indent)


def grid(rows: Sequence[Sequence[object]], left: int = 1) -> str:
    """Rows in columns. The first `left` columns are aligned left, and the rest right."""
    columns: list[Iterable[str]] = []
    for place, column in enumerate(zip(*rows, strict=True)):
        cells, pad = list(map(str, column)), str.ljust if place < left else str.rjust
        if (joined := "".join(cells)).isascii() and joined.isprintable():
            columns.append(map(pad, cells, repeat(max(map(len, cells)))))
        else:
            cells = list(map(printable, cells))
            width = max(map(_width, cells))
            columns.append([pad(cell, width + len(cell) - _width(cell)) for cell in cells])
    return "\n".join(map(str.rstrip, map("  ".join, zip(*columns, strict=True))))


def sections(parts: Iterable[str]) -> str:
    return "\n\n".join(part for part in parts if part)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(
        0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1
        for c in text
    )
