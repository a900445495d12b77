"""Finds the files that a script names, and reads each once."""

from contextlib import suppress
from functools import reduce
from pathlib import Path

import pyarrow as pa

from cutscore._script import cases
from cutscore._script.commands import Settings
from cutscore._script.statements import Statement
from cutscore_api.errors import InputError, quoted
from cutscore_formats.targets import check_target


class Files:
    """`data` stands in for every OPEN and DATA. `inputs` are the files that were read."""

    def __init__(self, script: Path, data: Path | None) -> None:
        self._folder, self._data = script.parent, data
        self._cases: dict[object, list[pa.RecordBatch]] = {}
        self.inputs = [script]

    def _path(self, statement: Statement) -> Path:
        """Scripts come from Windows, where letter case does not matter and \\ divides folders.

        The last name stays as typed, so that OUTPUT replaces only the very file that it names.
        """
        typed = Path(statement.file_name().replace("\\", "/"))
        return reduce(_entry, typed.parent.parts, self._folder) / typed.name

    def read_samples(self, go: Statement, settings: Settings) -> dict[str, list[pa.RecordBatch]]:
        source = go if self._data else settings.source
        if source is None:
            raise go.error("there are no data. Add OPEN or DATA, or run with --data FILE.")
        statements = {"data": source, "holdout": settings.holdout}
        return {name: self._read(s, settings) for name, s in statements.items() if s}

    def _read(self, source: Statement, settings: Settings) -> list[pa.RecordBatch]:
        """`source` is a DATA, an OPEN, a HOLDOUT, or a GO that stands for `data`."""
        path = self._data if source.command == "GO" else None
        if source.command in ("OPEN", "HOLDOUT"):
            typed = self._path(source)
            path = _entry(typed.parent, typed.name)
        key = (path or source, settings.variables, settings.table)
        if key not in self._cases and path:
            self.inputs.append(path)
            try:
                self._cases[key] = cases.read_file(path, settings, source)
            except OSError as error:
                name, hint = str(path), ""
                if source.command != "GO":
                    name, hint = source.file_name(), " Give its path from the script's folder."
                raise source.error(f"cannot read {quoted(name)}: {error.strerror}.{hint}") from None
        elif key not in self._cases:
            self._cases[key] = cases.read_text(source.text, settings, source)
        return self._cases[key]

    def check_output(self, output: Statement) -> Path:
        """The file that an OUTPUT names, if it may be written. Read every input first."""
        path = self._path(output)
        try:
            check_target(path, map(str, self.inputs))
        except InputError as error:
            raise output.error(f"{error.message} --no-output-file ignores OUTPUT.") from None
        return path.resolve()


def _entry(folder: Path, name: str) -> Path:
    """What a folder holds under this name, in any letter case."""
    with suppress(OSError, StopIteration):  # opening it will say what is wrong
        if not (folder / name).exists():
            return next(path for path in folder.iterdir() if path.name.lower() == name.lower())
    return folder / name
