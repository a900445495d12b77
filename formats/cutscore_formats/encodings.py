"""Bytes into text, for files that do not say their encoding."""

import io

import chardet

DOS_END = b"\x1a"
# Given more to choose from, the library takes a few French words among numbers for Russian.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")


def encoding_of(content: bytes) -> str:
    found = chardet.detect(
        content.removesuffix(DOS_END),
        max_bytes=len(content) + 1,
        include_encodings=_ENCODINGS,
        no_match_encoding=None,
    )
    return found["encoding"] or "utf-8"


def decoded(content: bytes) -> str:
    """With plain line feeds."""
    return io.TextIOWrapper(io.BytesIO(content), encoding_of(content), "replace").read()
