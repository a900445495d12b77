"""A result as an Excel workbook: a sheet for each table, then the notes and the settings.

A workbook is a zip of XML parts (ECMA-376, SpreadsheetML). Each library that writes one is slower
than this, or needs pandas or polars, or takes some of a user's texts for markup.
"""

import re
import zipfile
from collections.abc import Iterable, Iterator
from string import ascii_uppercase
from xml.sax.saxutils import escape, quoteattr

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cutscore_api.errors import InputError
from cutscore_api.options import setting_text
from cutscore_formats.pieces import LONGEST_TEXT, Sink, bytes_of, for_doubles, largest, pieces_of
from cutscore_formats.result import PlainResult

_MOST_ROWS, _MOST_COLUMNS = 1_048_575, 16_384
_MEASURED_ROWS = 200
_WIDEST = 97  # letters in a column

_DECLARATION = b'<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN = f'xmlns="{_SCHEMAS}/spreadsheetml/2006/main"'
_LINKS = f"{_SCHEMAS}/officeDocument/2006/relationships"
_TYPES = "application/vnd.openxmlformats-officedocument.spreadsheetml"
# Each cell style's number format, whether it is a header's, and its alignment, in Excel's order.
_CELL_STYLES = {
    "plain": (0, 0, ""),
    "header": (0, 1, ""),
    "wrapped": (0, 0, '<alignment vertical="top" wrapText="1"/>'),
    "whole": (1, 0, ""),
    "decimal": (164, 0, ""),
    "p value": (165, 0, ""),
}
_CELL_FORMATS = "".join(
    f'<xf numFmtId="{number}" fontId="{is_header}" fillId="{2 * is_header}" borderId="{is_header}" '
    'xfId="0" applyNumberFormat="1" applyFont="1" applyFill="1" applyBorder="1" '
    f'applyAlignment="1">{alignment}</xf>'
    for number, is_header, alignment in _CELL_STYLES.values()
)
# Excel requires the first two fills.
_STYLES = f"""<styleSheet {_MAIN}>
<numFmts><numFmt numFmtId="164" formatCode="#,##0.000"/>
<numFmt numFmtId="165" formatCode="[=0]0;[&lt;0.0001]0.0E+00;0.0000"/></numFmts>
<fonts><font><sz val="11"/><name val="Calibri"/></font>
<font><b/><sz val="11"/><name val="Calibri"/></font></fonts>
<fills><fill><patternFill patternType="none"/></fill>
<fill><patternFill patternType="gray125"/></fill>
<fill><patternFill patternType="solid"><fgColor rgb="FFE8EEF4"/></patternFill></fill></fills>
<borders><border/><border><bottom style="thin"/></border></borders>
<cellStyleXfs><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>
<cellXfs>{_CELL_FORMATS}</cellXfs>
<cellStyles><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>"""
_FROZEN_HEADER = """<sheetViews><sheetView workbookViewId="0">
<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/>
</sheetView></sheetViews>"""
# Excel spells as _x000D_ what XML cannot hold, and so also the start of a text that looks like it.
_UNSPELLABLE = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def workbook_pieces(result: PlainResult) -> Iterator[bytes]:
    sheets = _sheets(result)
    # A cell holds its text's place in one list, which is written when the sheets have filled it.
    texts: list[pa.Array] = []
    parts: dict[str, Iterable[bytes]] = {
        name: [xml.encode()] for name, xml in _contents(sheets).items()
    }
    for number, table in enumerate(sheets.values(), 1):
        parts[f"xl/worksheets/sheet{number}.xml"] = _sheet(table, texts)
    parts["xl/sharedStrings.xml"] = _shared_strings(texts)
    # A part over 2 GiB needs Zip64. A cell's markup is under 40 bytes; a byte becomes 7 at most.
    is_huge = sum(40 * t.num_rows * t.num_columns + 7 * t.nbytes for t in sheets.values()) >= 2**31
    sink = Sink()
    with zipfile.ZipFile(sink, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        for name, pieces in parts.items():
            with book.open(name, "w", force_zip64=is_huge) as part:
                part.write(_DECLARATION)
                for piece in pieces:
                    part.write(piece)
                    yield sink.drained()
    yield sink.drained()


def _sheets(result: PlainResult) -> dict[str, pa.Table]:
    settings = {"version": result.version, **result.settings}
    values = [setting_text(value)[:LONGEST_TEXT] for value in settings.values()]
    sheets = {
        **result.tables,
        "notes": pa.table({"note": pa.array(result.notes, pa.string())}),
        "settings": pa.table({"name": list(settings), "value": values}),
    }
    for name, table in sheets.items():
        if table.num_rows > _MOST_ROWS or table.num_columns > _MOST_COLUMNS:
            raise _too_large(f"the {name} table, with {table.num_rows:,} rows")
        if (longest := max(map(_longest_text, table.columns))) > LONGEST_TEXT:
            raise _too_large(f"a text of {longest:,} characters")
    return sheets


def _contents(sheets: dict[str, pa.Table]) -> dict[str, str]:
    """The parts that say what the workbook holds, and its styles."""
    kinds = {f"worksheets/sheet{number}": "worksheet" for number in range(1, len(sheets) + 1)}
    kinds |= {"styles": "styles", "sharedStrings": "sharedStrings"}
    types = "".join(
        f'<Override PartName="/xl/{part}.xml" ContentType="{_TYPES}.{kind}+xml"/>'
        for part, kind in (kinds | {"workbook": "sheet.main"}).items()
    )
    tabs = "".join(
        f'<sheet name={quoteattr(name[:31])} sheetId="{number}" r:id="rId{number}"/>'
        for number, name in enumerate(sheets, 1)
    )
    filters = "".join(
        f'<definedName name="_xlnm._FilterDatabase" localSheetId="{place}" hidden="1">'
        f"'{escape(name[:31])}'!{_extent(table)}</definedName>"
        for place, (name, table) in enumerate(sheets.items())
    )
    return {
        "[Content_Types].xml": f'<Types xmlns="{_SCHEMAS}/package/2006/content-types">'
        '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.'
        f'relationships+xml"/>{types}</Types>',
        "_rels/.rels": _relationships({"xl/workbook": "officeDocument"}),
        "xl/_rels/workbook.xml.rels": _relationships(kinds),
        "xl/workbook.xml": f'<workbook {_MAIN} xmlns:r="{_LINKS}">'
        f"<bookViews><workbookView/></bookViews><sheets>{tabs}</sheets>"
        f"<definedNames>{filters}</definedNames></workbook>",
        "xl/styles.xml": _STYLES,
    }


def _relationships(kinds: dict[str, str]) -> str:
    links = "".join(
        f'<Relationship Id="rId{number}" Type="{_LINKS}/{kind}" Target="{part}.xml"/>'
        for number, (part, kind) in enumerate(kinds.items(), 1)
    )
    return f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">{links}</Relationships>'


def _sheet(table: pa.Table, texts: list[pa.Array]) -> Iterator[bytes]:
    widths, styles = "", []
    for place, (title, column) in enumerate(zip(table.column_names, table.columns, strict=True), 1):
        style, letters = _choose_style(title, column)
        width = min(max(len(title) + 2, letters, 8), _WIDEST) + 3  # a title has a filter's button
        widths += f'<col min="{place}" max="{place}" width="{width}" customWidth="1"/>'
        styles.append(style)
    extent = f'ref="{_extent(table).replace("$", "")}"'
    yield f"<worksheet {_MAIN}><dimension {extent}/>{_FROZEN_HEADER}<cols>{widths}</cols>".encode()
    yield b"<sheetData>"
    yield _rows([pa.array([t]) for t in table.column_names], 1, ["header"] * len(styles), texts)
    first = 2
    for batch in pieces_of(table):
        yield _rows(batch.columns, first, styles, texts)
        first += batch.num_rows
    yield f"</sheetData><autoFilter {extent}/></worksheet>".encode()


def _extent(table: pa.Table) -> str:
    return f"$A$1:${_letters(table.num_columns - 1)}${table.num_rows + 1}"


def _choose_style(title: str, column: pa.ChunkedArray) -> tuple[str, int]:
    """A column's cell style, and the letters that it needs. Cells hold every digit regardless."""
    if not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
        letters = _longest_text(column[:_MEASURED_ROWS])
        return "wrapped" if letters > _WIDEST else "plain", letters
    sizes = np.abs(column.to_numpy().astype(float))
    sizes = sizes[np.isfinite(sizes)]
    top = sizes.max(initial=0)
    if pa.types.is_integer(column.type):
        return "whole", len(f"{top:.0f}")
    if title == "p_value" or title.endswith("_p"):
        return "p value", 0
    # Three places suit neither cuts, whole numbers, nor very small or very large ones.
    if not 0.01 <= top < 1e12 or title == "cut" or not (sizes % 1).any():
        return "plain", 9
    return "decimal", len(f"{top:,.3f}")


def _rows(columns: list[pa.Array], first: int, styles: list[str], texts: list[pa.Array]) -> bytes:
    """Rows numbered from `first`. A null has no cell. The texts are added to `texts`."""
    numbers = pa.array(np.arange(first, first + len(columns[0]))).cast(pa.string())
    cells, listed = [], sum(map(len, texts))
    for place, column in enumerate(map(for_doubles, columns)):
        kind = ""
        if pa.types.is_string(column.type):
            coded = column.dictionary_encode()
            kind, column = ' t="s"', pc.add(coded.indices, listed)
            texts.append(coded.dictionary)
            listed += len(coded.dictionary)
        elif pa.types.is_boolean(column.type):
            kind, column = ' t="b"', column.cast(pa.int8())
        style = f' s="{list(_CELL_STYLES).index(styles[place])}"' * (styles[place] != "plain")
        opening = (f'<c r="{_letters(place)}', numbers, f'"{style}{kind}><v>')
        cells.append(_joined(*opening, column.cast(pa.string()), "</v></c>").fill_null(""))
    return bytes_of(_joined('<row r="', numbers, '">', *cells, "</row>"))


def _shared_strings(texts: list[pa.Array]) -> Iterator[bytes]:
    yield f"<sst {_MAIN}>".encode()
    for some in filter(len, texts):
        if pc.match_substring_regex(some, r"[\x00-\x1f\x{fffe}\x{ffff}&<>]|_x").true_count:
            some = pa.array([escape(_spelled(text)) for text in some.to_pylist()])
        yield bytes_of(_joined('<si><t xml:space="preserve">', some, "</t></si>"))
    yield b"</sst>"


def _spelled(text: str) -> str:
    return _UNSPELLABLE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


def _joined(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")


def _longest_text(column: pa.ChunkedArray) -> int:
    return largest(pc.utf8_length(column)) if pa.types.is_string(column.type) else 0


def _letters(place: int) -> str:
    """A, B, ... Z, AA, ..."""
    rest, last = divmod(place, len(ascii_uppercase))
    return (_letters(rest - 1) if rest else "") + ascii_uppercase[last]


def _too_large(what: str) -> InputError:
    return InputError(
        "BAD_OUTPUT",
        f"Excel cannot hold {what}. Write it as CSV or Parquet, or choose another `table`.",
    )
