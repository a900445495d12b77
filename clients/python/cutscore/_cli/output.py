"""Where a command's result goes, and in what form."""

import errno
import io
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click

from cutscore._result import Result
from cutscore_api.errors import bad_option, printable
from cutscore_api.options import Analysis
from cutscore_formats.targets import EACH_TABLE, FORMS, SUFFIXES, checked_form

_REPORTS = {name for name, form in FORMS.items() if form.is_report}
_ON_REQUEST = {"html", "docx"}  # reports that an analysis makes only with the option of that name


def output_flags() -> list[click.Option]:
    return [
        click.Option(
            ["--format"],
            type=click.Choice(["text", "json", "csv", "html"]),
            help="What to print. Default: the text report, or CSV when --table names one to print.",
        ),
        click.Option(
            ["--table"],
            metavar="NAME",
            help="The one table to print or write. Default, where a format holds only one: "
            "the row for each case if asked for, else the summary.",
        ),
        click.Option(
            ["--output", "-o"],
            metavar="FILE",
            multiple=True,
            help=f"Also write this file, in the format of its suffix: {' '.join(SUFFIXES)}. "
            f"{EACH_TABLE} in the name writes a file for each table. May be repeated.",
        ),
    ]


@dataclass(frozen=True)
class Output:
    format: str
    table: str | None
    paths: list[Path]
    inputs: tuple[str, ...]
    forms: frozenset[str]

    @classmethod
    def of(cls, flags: Mapping[str, Any], inputs: Sequence[str]) -> "Output":
        """Checks the flags before any work is done. `inputs` must not be replaced."""
        table, paths = flags["table"], [Path(name).expanduser() for name in flags["output"]]
        printed = flags["format"] or ("csv" if table and not paths else "text")
        forms = {printed, *(checked_form(path, inputs).name for path in paths)}
        if table and forms <= _REPORTS:
            raise bad_option(
                "table", "A report has every table. For one `table`, set `format` to csv."
            )
        return cls(printed, table, paths, tuple(inputs), frozenset(forms))

    @property
    def reports_needed(self) -> dict[str, bool]:
        """The options that the outputs call for."""
        return dict.fromkeys(self.forms & _ON_REQUEST, True)

    def note_unseen(self, analysis: Analysis, flags: Mapping[str, Any]) -> None:
        """Some flags add to a result what the text report does not show."""
        unseen = {name: f"-o report.{name}" for name in sorted(_ON_REQUEST - self.forms)}
        if self.forms <= _REPORTS:
            unseen |= {o.name: f"-o {o.adds}.csv" for o in analysis.options.values() if o.per_case}
        for name, remedy in unseen.items():
            if flags.get(name):
                click.echo(f"Note: to get what --{name} makes, add {remedy}.", err=True)

    def write(self, result: Result) -> None:
        from cutscore_formats import writing

        pieces = writing.pieces(result, FORMS[self.format], self.table)
        writing.save(replace(result, inputs=self.inputs), self.paths, self.table)
        # A table can't show the notes, so they are said unless the report is on the screen.
        if self.forms - _REPORTS and not (self.format == "text" and sys.stdout.isatty()):
            for note in result.notes:
                click.echo(f"Note: {printable(note)}", err=True)
        if self.format == "text":
            # For the terminal's own encoding; the other formats are always UTF-8.
            encoding = sys.stdout.encoding or "utf-8"
            pieces = (piece.decode().encode(encoding, "backslashreplace") for piece in pieces)
        try:
            sys.stdout.flush()
            # Under PYTHONUNBUFFERED, Python's own stream drops what a full disk has no room for.
            stream = io.BufferedWriter(sys.stdout.buffer)
            stream.writelines(pieces)
            stream.detach().flush()
        except OSError as error:
            # `| head` has all that it wants. Windows calls its closed pipe an invalid argument.
            if error.errno not in (errno.EPIPE, errno.EINVAL):
                raise
            discard_standard_output()


def discard_standard_output() -> None:
    """Python would try again, as it exits, to write what was refused."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
