"""The forms that a result can take, and the files that it may be written to.

A new form is its writer and a line in FORMS. `save`, the command and the gateway follow that list.
"""

import os
import secrets
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from cutscore_api.errors import bad_option
from cutscore_formats.problems import bad_output
from cutscore_formats.result import PlainResult

EACH_TABLE = "{table}"


@dataclass(frozen=True)
class Form:
    name: str
    suffixes: tuple[str, ...]
    media_type: str
    # Makes the file from a result that holds only the tables to write.
    writer: Callable[[PlainResult], Iterator[bytes]]
    one_table: bool = False
    is_report: bool = False  # and so it has the notes, where a reader will see them


def _text(result: PlainResult) -> Iterator[bytes]:
    return iter([f"{result.report}\n".encode()])


def _html(result: PlainResult) -> Iterator[bytes]:
    if result.html is None:
        raise bad_option("html", "This result has no page. Run the analysis with `html` set.")
    return iter([f"{result.html}\n".encode()])


def _docx(result: PlainResult) -> Iterator[bytes]:
    if result.docx is None:
        raise bad_option("docx", "This result has no Word file. Run the analysis with `docx` set.")
    return iter([result.docx])


# These load their libraries on first use, because `cutscore --help` lists the forms.
def _json(result: PlainResult) -> Iterator[bytes]:
    from cutscore_formats.as_text import json_pieces

    return json_pieces(result.tables, {"notes": result.notes})


def _csv(result: PlainResult, separator: str = ",") -> Iterator[bytes]:
    from cutscore_formats.as_text import csv_pieces

    [table] = result.tables.values()
    return csv_pieces(table, separator)


def _arrow(result: PlainResult, kind: str = "arrow") -> Iterator[bytes]:
    from cutscore_formats.as_columnar import columnar_pieces

    [table] = result.tables.values()
    return columnar_pieces(table, kind)


def _xlsx(result: PlainResult) -> Iterator[bytes]:
    from cutscore_formats.as_workbook import workbook_pieces

    return workbook_pieces(result)


def _sav(result: PlainResult) -> Iterator[bytes]:
    from cutscore_formats.as_labelled import sav_pieces

    return sav_pieces(result)


def _xpt(result: PlainResult) -> Iterator[bytes]:
    from cutscore_formats.as_transport import transport_pieces

    return transport_pieces(result)


_UTF8, _APACHE = "; charset=utf-8", "application/vnd.apache"
_OFFICE = "application/vnd.openxmlformats-officedocument"
FORMS = {
    form.name: form
    for form in (
        Form("json", (".json",), "application/json", _json),
        Form("text", (".txt",), f"text/plain{_UTF8}", _text, is_report=True),
        Form("html", (".html", ".htm"), f"text/html{_UTF8}", _html, is_report=True),
        Form("docx", (".docx",), f"{_OFFICE}.wordprocessingml.document", _docx, is_report=True),
        Form("xlsx", (".xlsx",), f"{_OFFICE}.spreadsheetml.sheet", _xlsx),
        Form("csv", (".csv",), f"text/csv{_UTF8}", _csv, True),
        Form(
            "tsv",
            (".tsv",),
            f"text/tab-separated-values{_UTF8}",
            partial(_csv, separator="\t"),
            True,
        ),
        Form("parquet", (".parquet",), f"{_APACHE}.parquet", partial(_arrow, kind="parquet"), True),
        Form("arrow", (".arrow", ".feather"), f"{_APACHE}.arrow.file", _arrow, True),
        Form("sav", (".sav",), "application/x-spss-sav", _sav, True),
        Form("xpt", (".xpt",), "application/x-sas-xport", _xpt, True),
    )
}
SUFFIXES = {suffix: form for form in FORMS.values() for suffix in form.suffixes}


def checked_form(path: Path, inputs: Iterable[str]) -> Form:
    """The form that a file's suffix asks for, once the file has been checked."""
    if path.suffix.lower() not in SUFFIXES:
        raise bad_output(str(path), f"its suffix must be one of {', '.join(SUFFIXES)}.")
    check_target(path, inputs)
    return SUFFIXES[path.suffix.lower()]


def check_target(path: Path, inputs: Iterable[str]) -> None:
    """Refuses a file that cannot or must not be written."""
    try:
        if path.exists() and not path.is_file():
            raise bad_output(str(path), "it is not a plain file.")
        if path.exists() and any(_is_same(path, name) for name in inputs):
            raise bad_output(str(path), "it is an input of this analysis. Choose another name.")
        _beside(path.resolve()).unlink()
    except OSError as error:
        raise bad_output(str(path), f"{error.strerror}.") from None


def _is_same(path: Path, name: str) -> bool:
    try:
        return os.path.samestat(
            path.stat(), os.fstat(0) if name == "-" else Path(name).expanduser().stat()
        )
    except OSError:
        return False


def _beside(path: Path) -> Path:
    draft = path.with_name(f".cutscore-{secrets.token_hex(6)}.part")
    # A file of examinees that was private stays so when it is replaced.
    draft.touch(path.stat().st_mode & 0o777 if path.exists() else 0o666, exist_ok=False)
    return draft


@contextmanager
def _tidy_when_terminated() -> Iterator[None]:
    """SIGTERM or a closed terminal unwinds the block, and only then ends the process."""
    endings = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    is_main = threading.current_thread() is threading.main_thread()
    unhandled = [n for n in endings if is_main and signal.getsignal(n) == signal.SIG_DFL]
    received = []

    def unwind(number: int, _: object) -> None:
        received.append(number)
        if len(received) == 1:
            raise SystemExit

    try:
        for number in unhandled:
            signal.signal(number, unwind)
        yield
    finally:
        for number in unhandled:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file to write, which is private until it is whole, and then takes the place of `path`."""
    draft = None
    with _tidy_when_terminated():
        try:
            target = path.resolve()
            draft = _beside(target)
            mode = draft.stat().st_mode
            with suppress(PermissionError):  # a shared drive may have no permissions to set
                draft.chmod(0o600)
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            with suppress(PermissionError):
                draft.chmod(mode)
            draft.replace(target)
        except OSError as error:
            # Windows will not replace a file that Excel, Word or SPSS has open.
            is_held = isinstance(error, PermissionError) and path.exists()
            advice = " If another program has it open, close it there." * is_held
            raise bad_output(str(path), f"{error.strerror or error}.{advice}") from None
        finally:
            if draft:
                draft.unlink(missing_ok=True)
