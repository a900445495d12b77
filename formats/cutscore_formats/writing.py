"""Writes a result in any of its forms."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from cutscore_api.options import ANALYSES
from cutscore_formats.result import PlainResult
from cutscore_formats.targets import EACH_TABLE, Form, checked_form, replacing

_PER_CASE_TABLES = [o.adds for a in ANALYSES.values() for o in a.options.values() if o.per_case]


def _main_table(result: PlainResult) -> str:
    """For a form that holds one table: the row for each case, if asked for, else the summary."""
    return next((name for name in result.tables if name in _PER_CASE_TABLES), "summary")


def chosen_tables(result: PlainResult, form: Form, table: str | None) -> dict[str, pa.Table]:
    if table is None and not form.one_table:
        return result.tables
    name = table or _main_table(result)
    return {name: result.table(name)}


def pieces(result: PlainResult, form: Form, table: str | None = None) -> Iterator[bytes]:
    """The file's bytes. A result that the form cannot hold is refused before the first piece."""
    return form.writer(replace(result, tables=chosen_tables(result, form, table)))


def save(result: PlainResult, paths: list[Path], table: str | None) -> list[Form]:
    """No file is replaced until every one has been written. Gives the form of each."""
    targets: dict[Path, str | None] = {}
    for path in paths:
        if EACH_TABLE in path.name:
            targets |= {path.with_name(path.name.replace(EACH_TABLE, n)): n for n in result.tables}
        else:
            targets[path] = table
    forms = {path: checked_form(path, result.inputs) for path in targets}
    with ExitStack() as drafts:
        for path, name in targets.items():
            drafts.enter_context(replacing(path)).writelines(pieces(result, forms[path], name))
    return list(forms.values())
