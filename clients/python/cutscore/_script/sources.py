"""Finds the files that a script names, and reads each once."""

from contextlib import suppress
from functools import reduce
from pathlib import Path

import pyarrow as pa

from cutscore._script import cases
from cutscore._script.commands import file_name
from cutscore._script.settings import Files, Settings
from cutscore._script.statements import Statement
from cutscore_api.errors import quoted


class Sources:
    """`data` stands in for every OPEN and DATA. `inputs` are the files that were read."""

    def __init__(self, script: Path, data: Path | None) -> None:
        self._folder, self._data = script.parent, data
        self._read: dict[object, list[pa.RecordBatch]] = {}
        self.inputs = [script]

    def path(self, statement: Statement) -> Path:
        """Scripts come from Windows, where letter case does not matter and \\ divides folders.

        The last name stays as typed, so that OUTPUT replaces only the very file that it names.
        """
        typed = Path(file_name(statement)[0].replace("\\", "/"))
        return reduce(_entry, typed.parent.parts, self._folder) / typed.name

    def samples(self, go: Statement, settings: Settings) -> dict[str, list[pa.RecordBatch]]:
        source = go if self._data else settings.files.source
        if source is None:
            raise go.error("there are no data. Add OPEN or DATA, or run with --data FILE.")
        statements = {"data": source, "holdout": settings.holdout}
        return {name: self._cases(s, settings.files) for name, s in statements.items() if s}

    def _cases(self, source: Statement, files: Files) -> list[pa.RecordBatch]:
        path = self._input(source)
        key = (path or source, files.variables, files.table)
        if key not in self._read:
            self._read[key] = (
                self._file_cases(path, source, files)
                if path
                else cases.read_text(source.text, files, source)
            )
        return self._read[key]

    def _input(self, source: Statement) -> Path | None:
        if source.command in ("OPEN", "HOLDOUT"):
            path = self.path(source)
            return _entry(path.parent, path.name)
        return self._data if source.command == "GO" else None

    def _file_cases(self, path: Path, source: Statement, files: Files) -> list[pa.RecordBatch]:
        self.inputs.append(path)
        try:
            return cases.read_file(path, files, source)
        except OSError as error:
            name, hint = str(path), ""
            if source.command != "GO":
                name, hint = file_name(source)[0], " Give its path from the script's folder."
            raise source.error(f"cannot read {quoted(name)}: {error.strerror}.{hint}") from None


def _entry(folder: Path, name: str) -> Path:
    """What a folder holds under this name, in any letter case."""
    with suppress(OSError, StopIteration):  # opening it will say what is wrong
        if not (folder / name).exists():
            return next(path for path in folder.iterdir() if path.name.lower() == name.lower())
    return folder / name
