"""Runs the analysis that was submitted, and puts its result in the format that was asked for."""

import json
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import IO, Any

import pyarrow as pa

from cutscore_api.errors import bad_option, no_scratch_space, quoted
from cutscore_api.options import FILE_INPUTS, Analysis, split_list, switch
from cutscore_formats import LONGEST_CALIBRATION, as_text, is_calibration, writing
from cutscore_formats.options import FILE_OPTIONS
from cutscore_formats.result import PlainResult
from cutscore_formats.targets import FORMS
from cutscore_server.calls import Answer
from cutscore_server.http.decoding import scratch_file
from cutscore_server.http.events import last_events
from cutscore_server.http.uploads import Submission
from cutscore_server.service.served_call import ServedCall, result_messages

# Each value of `format`, with its media type.
FORMATS = {name: form.media_type for name, form in FORMS.items()}
FORMATS |= {
    "protobuf": "application/x-protobuf",
    "messages": "application/x-cutscore-messages",
    "events": "application/x-ndjson",
}
_NOT_IN_THE_SPEC = ("format", "table", "page_words", *FILE_OPTIONS)
_MOST_NOTE_BYTES = 2500  # nginx takes 4 KiB of headers by default


@dataclass(frozen=True)
class Body:
    """A whole answer, so that a failure can still be an error and the length is known."""

    file: IO[bytes]
    media_type: str
    filename: str | None = None  # for a download
    notes: str = ""  # as a header's value, where the file has no place for them


def json_line(value: Any) -> bytes:
    return f"{as_text.json_text(value)}\n".encode()


def framed(message: Any) -> bytes:
    """A message as gRPC sends it: after a zero byte and its length."""
    content: bytes = message.SerializeToString()
    return struct.pack(">xI", len(content)) + content


def analyse(analysis: Analysis, submission: Submission, call: ServedCall) -> Body:
    form, table = _format_and_table(submission)
    options = [name for name in submission.fields if name not in _NOT_IN_THE_SPEC]
    values = {name: _value(analysis, submission, name) for name in options}
    if form in analysis.options:  # a report that is made only on request, as `html` is
        values[form] = True
    # Files that are slow to write are left to a second call, unless its figures might differ.
    has_every_file = form == "events" and _may_have_time_limit(analysis, submission)
    if has_every_file:
        values["docx"] = True
    spec = analysis.spec(values)
    files = {}
    for name in submission.files.keys() & FILE_INPUTS:
        if is_calibration(content := submission.files[name].file.read(LONGEST_CALIBRATION + 1)):
            files[name] = content
    tables = submission.tables(analysis.inputs, call)
    page_words = switch("page_words", submission.single("page_words") or False)
    unread = ((name, table) for name, table in tables if name not in files)
    answer = call.answer(analysis, spec, unread, files, page_words)
    return _write_body(analysis, answer, form, table, call, has_every_file)


def _may_have_time_limit(analysis: Analysis, submission: Submission) -> bool:
    """A table of tests can give each test its own."""
    is_given = "seconds" in submission.fields or "tests" in submission.files
    return is_given and "seconds" in analysis.options


def _format_and_table(submission: Submission) -> tuple[str, str | None]:
    table = submission.single("table")
    form = submission.single("format") or ("csv" if table else "json")
    if form not in FORMATS:
        known = ", ".join(FORMATS)
        raise bad_option("format", f"`format` takes one of {known}, not {quoted(form)}.")
    if table and (form not in FORMS or FORMS[form].is_report):
        raise bad_option("format", f"`format` {form} has every table, so it takes no `table`.")
    return form, table


def _value(analysis: Analysis, submission: Submission, name: str) -> Any:
    if name == "data" or analysis.option(name).kind == "table":
        raise bad_option(
            name,
            f"`{name}` is a file: send it as a multipart part with a file name. "
            "The server opens no path or URL.",
        )
    if analysis.option(name).repeated:
        return [item for text in submission.fields[name] for item in split_list(text)]
    return submission.single(name)


def _write_body(
    analysis: Analysis,
    answer: Answer,
    form: str,
    table: str | None,
    call: ServedCall,
    has_every_file: bool,
) -> Body:
    filename = None
    if form == "protobuf":  # one after another, the messages parse as a single one
        pieces: Iterator[bytes] = (m.SerializeToString() for m in result_messages(analysis, answer))
    elif form == "messages":
        pieces = map(framed, result_messages(analysis, answer))
    else:
        hint = "Ask for a result this large over gRPC."
        tables = {n: pa.Table.from_batches(call.hold(t, hint)) for n, t in answer.tables.items()}
        result = PlainResult.of(analysis, tables, answer.summary, answer.settings)
        pieces = _pieces(result, form, table, has_every_file)
        filename = _filename(result, form, table)
    file = call.resources.enter_context(scratch_file())
    try:
        for piece in pieces:
            call.check()
            call.limits.check("max_scratch_bytes", file.tell() + len(piece))
            file.write(piece)
        file.flush()
    except OSError as error:
        raise no_scratch_space(error) from None
    notes = answer.summary.notes if form in FORMS and FORMS[form].one_table else []
    return Body(file, FORMATS[form], filename, _as_header(notes))


def _as_header(notes: Sequence[str]) -> str:
    """A JSON list, in ASCII, of as many as fit."""
    sizes = accumulate(len(json.dumps(note)) + 2 for note in notes)
    shown = list(notes[: sum(size <= _MOST_NOTE_BYTES for size in sizes)])
    if more := len(notes) - len(shown):
        shown.append(f"And {more:,} more. Ask for `format` json or xlsx to get every note.")
    return json.dumps(shown) if shown else ""


def _filename(result: PlainResult, name: str, table: str | None) -> str | None:
    """A browser shows text and JSON. The other forms come with a name to save them under."""
    form = FORMS.get(name)
    if form is None or form.media_type.startswith(("text/", "application/json")):
        return None
    first_table = next(iter(writing.chosen_tables(result, form, table)))
    return (first_table if form.one_table else result.analysis) + form.suffixes[0]


def _pieces(
    result: PlainResult, form: str, table: str | None, has_every_file: bool
) -> Iterator[bytes]:
    rest = {n: getattr(result, n) for n in ("notes", "report", "html", "settings", "version")}
    if form == "events":
        return map(json_line, last_events(result, rest, has_every_file))
    if form == "json":
        return as_text.json_pieces(writing.chosen_tables(result, FORMS[form], table), rest)
    return writing.pieces(result, FORMS[form], table)
