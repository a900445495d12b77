"""One table with the names and labels that SPSS and SAS take, and as an SPSS file."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
import readstat_arrow

from cutscore_api.errors import InputError
from cutscore_formats.pieces import LONGEST_TEXT, Sink, for_doubles, largest, pieces_of
from cutscore_formats.result import PlainResult

_LONGEST_NAME = 32
_RESERVED = {"all", "and", "by", "eq", "ge", "gt", "le", "lt", "ne", "not", "or", "to", "with"}
_WORDS = {"ess": "ESS", "esp": "ESP", "loo": "leave-one-out", "se": "standard error", "sd": "SD"}
_LABELS = {
    "id": "Examinee ID",
    "row": "Row in the data",
    "n": "Number of cases",
    "theta": "Ability estimate (theta)",
    "p_value": "p value",
    **{name: f"Item parameter {name}" for name in "abcu"},
}


@dataclass(frozen=True)
class Labelled:
    """A table as SPSS and SAS hold one: each variable is doubles, or text of a fixed width."""

    name: str
    table: pa.Table
    labels: dict[str, str]
    widths: dict[str, int]  # in bytes
    value_labels: dict[str, dict[int, str]]
    formats: dict[str, str]  # SPSS's

    def pieces(self) -> Iterator[pa.RecordBatch]:
        return pieces_of(self.table, sum(self.widths.values()) // 8)


def labelled(result: PlainResult, number_levels: bool) -> Labelled:
    """The result's one table. Numbered levels sort from lowest to highest, and not by name."""
    [(name, table)] = result.tables.items()
    titles = dict(zip(_variable_names(table.column_names), table.column_names, strict=True))
    columns, widths, value_labels, formats = {}, {}, {}, {}
    for variable, column in zip(titles, map(for_doubles, table.columns), strict=True):
        if number_levels and (levels := _levels(titles[variable], column, result)):
            column = pc.add(pc.index_in(column, pa.array(levels)), 1)
            value_labels[variable] = {n: _clipped(level, 120) for n, level in enumerate(levels, 1)}
        elif pa.types.is_boolean(column.type):
            value_labels[variable] = {0: "No", 1: "Yes"}
        if pa.types.is_string(column.type):
            columns[variable], widths[variable] = column, largest(pc.binary_length(column)) or 1
        else:
            formats[variable] = "F12.4" if pa.types.is_floating(column.type) else "F10.0"
            columns[variable], widths[variable] = column.cast(pa.float64()), 8
    if (widest := max(widths.values())) > LONGEST_TEXT:
        message = f"SPSS and SAS cannot hold a text of {widest:,} bytes. Write the table as CSV."
        raise InputError("BAD_OUTPUT", message)
    labels = {variable: _label(title, name) for variable, title in titles.items()}
    return Labelled(name, pa.table(columns), labels, widths, value_labels, formats)


def sav_pieces(result: PlainResult) -> Iterator[bytes]:
    data, sink = labelled(result, number_levels=True), Sink()
    about = readstat_arrow.Metadata(
        file_label=f"Cutscore {data.name}",
        variable_labels=dict(data.labels),
        value_labels={
            variable: [{"value": value, "label": label} for value, label in labels.items()]
            for variable, labels in data.value_labels.items()
        },
        formats=dict(data.formats),
        storage_widths=dict(data.widths),
    )
    with readstat_arrow.SavWriter(sink, data.table.schema, data.table.num_rows, about) as writer:
        for batch in data.pieces():
            writer.write_batch(batch)
            yield sink.drained()
    yield sink.drained()


def _levels(title: str, column: pa.ChunkedArray, result: PlainResult) -> list[str]:
    if not (title.endswith("level") and pa.types.is_string(column.type)):
        return []
    count = len(result.settings.get("cuts", ())) + 1
    levels = result.settings.get("labels") or [str(number) for number in range(1, count + 1)]
    return levels if set(pc.unique(column).drop_null().to_pylist()) <= set(levels) else []


def _variable_names(titles: list[str]) -> list[str]:
    """Names that both programs accept. The label keeps what a name loses."""
    names: dict[str, str] = {}
    for title in titles:
        letters = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode()
        stem = re.sub(r"\W+", "_", letters).strip("_")
        if not stem[:1].isalpha() or stem.lower() in _RESERVED:
            stem = f"v{stem}"
        name, number = stem[:_LONGEST_NAME], 1
        while name.lower() in names:
            number += 1
            name = f"{stem[: _LONGEST_NAME - 6]}_{number}"
        names[name.lower()] = name
    return list(names.values())


def _label(title: str, table: str) -> str:
    if table == "examinees" and title.startswith("p_"):
        return _clipped(f"Probability of level {title[2:]}", 250)
    words = " ".join(_WORDS.get(word, word) for word in title.split("_"))
    return _LABELS.get(title) or _clipped(words[:1].upper() + words[1:], 250)


def _clipped(text: str, size: int) -> str:
    return text.encode()[:size].decode(errors="ignore")
