"""One table as a SAS transport file, in version 8 of the format.

The file is records of 80 bytes: headers, a description of each variable, any labels over 40 bytes,
then the rows end to end. The libraries that write one need pandas or polars.
"""

import struct
import time
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cutscore_formats.as_labelled import Labelled, labelled
from cutscore_formats.pieces import bytes_of
from cutscore_formats.result import PlainResult

_RECORD_BYTES = 80
# Type, width, number, short name, label, format, alignment, informat, offset, name, label's size.
_VARIABLE = struct.Struct(">H2xHH8s40s8s4xH2x8s4xI32sH18x")
# IBM's floating point reaches a little beyond these.
_SMALLEST, _LARGEST = 1e-75, 1e75


def transport_pieces(result: PlainResult) -> Iterator[bytes]:
    data = labelled(result, number_levels=False)
    yield _opening(data) + _variables(data) + _header("OBSV8", f"{data.table.num_rows:15}")
    for batch in data.pieces():
        yield np.hstack(list(map(_stored, batch.columns, data.widths.values()))).tobytes()
    yield b" " * (-data.table.num_rows * sum(data.widths.values()) % _RECORD_BYTES)


def _opening(data: Labelled) -> bytes:
    _, month, day, clock, year = time.asctime().split()  # in English, whatever the locale
    now, system = f"{day:0>2}{month.upper()}{year[2:]}:{clock}", "6.06    bsd4.2  "
    library = f"SAS     SAS     SASLIB  {system:40}{now}{now}"
    member = f"SAS     {data.name.upper():32}SASDATA {system}{now}{now:32}Cutscore {data.name:.31}"
    return (
        _header("LIBV8")
        + _records(library.encode())
        + _header("MEMBV8", f"{160:020}{140:010}")
        + _header("DSCPTV8")
        + _records(member.encode())
    )


def _variables(data: Labelled) -> bytes:
    described, long_labels, offset = [], [], 0
    for number, (variable, width) in enumerate(data.widths.items(), 1):
        name, label = variable.encode(), data.labels[variable].encode()
        is_text, no_format = pa.types.is_string(data.table[variable].type), b" " * 8
        start = (2 if is_text else 1, width, number, name.ljust(8), label.ljust(40))
        end = (no_format, not is_text, no_format, offset, name.ljust(32), len(label))
        described.append(_VARIABLE.pack(*start, *end))
        if len(label) > 40:
            long_labels.append(struct.pack(">3H", number, len(name), len(label)) + name + label)
        offset += width
    content = _header("NAMSTV8", f"{len(described):010}{0:020}") + _records(b"".join(described))
    if long_labels:
        content += _header("LABELV8", str(len(long_labels))) + _records(b"".join(long_labels))
    return content


def _header(kind: str, numbers: str = "0" * 30) -> bytes:
    return _records(f"HEADER RECORD*******{kind:8}HEADER RECORD!!!!!!!{numbers}".encode())


def _records(content: bytes) -> bytes:
    return content + b" " * (-len(content) % _RECORD_BYTES)


def _stored(column: pa.Array, width: int) -> NDArray[np.uint8]:
    """A row of `width` bytes for each cell."""
    if pa.types.is_string(column.type):
        content = bytes_of(pc.ascii_rpad(column.fill_null(""), width))
    else:
        content = _ibm_doubles(column.to_numpy(zero_copy_only=False)).astype(">u8").tobytes()
    return np.frombuffer(content, np.uint8).reshape(-1, width)


def _ibm_doubles(values: NDArray[np.float64]) -> NDArray[np.uint64]:
    """A sign bit, 64 plus the power of 16, and a fraction of 56 bits. A missing value is a dot."""
    size = np.abs(values)
    is_plain = (size >= _SMALLEST) & (size <= _LARGEST)
    fraction, twos = np.frexp(np.where(is_plain, size, 1.0))
    sixteens = -(-twos // 4)
    first_byte = (128 * (values < 0) + 64 + sixteens).astype(np.uint64)
    bits = first_byte << 56 | np.ldexp(fraction, 56 + twos - 4 * sixteens).astype(np.uint64)
    return np.select([is_plain, size < _SMALLEST], [bits, np.uint64(0)], np.uint64(ord(".") << 56))
