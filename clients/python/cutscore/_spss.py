"""The files through which a table with a row for each case joins SPSS's active data set."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import readstat_arrow

import cutscore_formats
from cutscore._result import Result
from cutscore_api.errors import InputError
from cutscore_api.metadata import ColumnMetadata
from cutscore_formats.as_labelled import labelled
from cutscore_formats.frames import Batches
from cutscore_formats.targets import replacing

# These say which case or model a row is of. Every other column becomes a variable.
_KEYS = {"row", "id", "sample", "actual", "method", "class_variable", "group", "attribute"}
# SPSS joins text variables only of one width, so the first run leaves room for any value label.
_TEXT_BYTES = 120


class _Variable(NamedTuple):
    values: pa.Array
    label: str
    format: str | None = None  # of a number
    width: int | None = None  # of text
    value_labels: Mapping[int, str] = {}


class ActiveDataSet:
    """What the macro saved. `earlier` has the variables that an earlier run added from `table`."""

    def __init__(self, path: Path, table: str) -> None:
        self._table, self._mark = table, f" [Cutscore {table}]"
        self._batches = list(cutscore_formats.read(path).open())
        self._rows = sum(map(len, self._batches))
        columns = {field.name: ColumnMetadata.of(field) for field in self._batches[0].schema}
        self._widths = {name.lower(): column.width for name, column in columns.items()}
        self.earlier = {
            name: column
            for name, column in columns.items()
            if name.startswith(("cs_", "p_")) and column.label.endswith(self._mark)
        }

    def without_earlier(self) -> Batches:
        """An earlier prediction of the class must not become an attribute."""
        batches = [batch.drop_columns(list(self.earlier)) for batch in self._batches]
        return Batches(lambda: batches, self._rows)

    def write_blanks(self, path: Path) -> None:
        blanks = {}
        for name, column in self.earlier.items():
            values = pa.nulls(self._rows, pa.string() if column.width else pa.float64())
            blanks[name] = _Variable(values, column.label, width=column.width or None)
        self._write(path, blanks, succeeded=False)

    def write_results(self, result: Result, path: Path) -> None:
        has_cases = self._table in result.tables  # which it lacks if there is no tree
        self._write(path, dict(self._list_variables(result) if has_cases else ()), succeeded=True)

    def _list_variables(self, result: Result) -> Iterator[tuple[str, _Variable]]:
        added = labelled(replace(result, tables={self._table: self._align(result)}), True)
        for own, values in zip(added.table.column_names, added.table.columns, strict=True):
            name = own if own.startswith("p_") else f"cs_{own.removeprefix('assigned_')}"
            label, width = added.labels[own] + self._mark, None
            if pa.types.is_string(values.type):
                width = self._widths.get(name.lower()) or max(added.widths[own], _TEXT_BYTES)
                if width < added.widths[own]:
                    problem = f"The variable {name} is too narrow. Delete it, and try again."
                    raise InputError("BAD_OUTPUT", problem)
            value_labels = added.value_labels.get(own, {})
            yield name, _Variable(values, label, added.formats.get(own), width, value_labels)

    def _align(self, result: Result) -> pa.Table:
        """A row for each case of the data set, which is empty if the analysis passed it over."""
        table = result.table(self._table)
        table = table.select(range(len(result.settings.get("by", ())), table.num_columns))
        table = table.rename_columns([name.removeprefix("result_") for name in table.column_names])
        if "sample" in table.column_names:
            table = table.filter(pc.not_equal(table["sample"], "holdout"))
        places = pc.index_in(np.arange(1, self._rows + 1), table["row"].combine_chunks())
        if len(places) - places.null_count < len(table):
            click.echo(
                f"Note: the {self._table} table has several rows for a case, and the first has "
                "joined the data. All are in cutscore-cases.sav."
            )
        return table.drop_columns(list(_KEYS.intersection(table.column_names))).take(places)

    def _write(self, path: Path, variables: dict[str, _Variable], succeeded: bool) -> None:
        status = pa.repeat(float(succeeded), self._rows)
        every = {"cs_ok": _Variable(status, "Cutscore's last run succeeded", "F1.0"), **variables}
        table = pa.table({name: variable.values for name, variable in every.items()})
        about = readstat_arrow.Metadata(
            variable_labels={name: variable.label for name, variable in every.items()},
            formats={name: variable.format for name, variable in every.items()},
            storage_widths={name: variable.width for name, variable in every.items()},
            value_labels={
                name: [{"value": code, "label": text} for code, text in own.value_labels.items()]
                for name, own in every.items()
            },
        )
        with (
            replacing(path) as file,
            readstat_arrow.SavWriter(file, table.schema, len(table), about) as writer,
        ):
            for batch in table.to_batches():
                writer.write_batch(batch)
