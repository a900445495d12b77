"""Runs one analysis from spec to report. Both gRPC and embedded calls come through here."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from cutscore_api import __version__
from cutscore_api.errors import CutscoreError
from cutscore_api.options import Analysis
from cutscore_api.progress import COMPILING, Progress
from cutscore_api.streams import batches_of
from cutscore_api.v1.common_pb2 import Summary
from cutscore_formats.options import FILE_LABELS
from cutscore_server.analyses import programme
from cutscore_server.analyses.call import Call
from cutscore_server.registry import IMPLEMENTATIONS
from cutscore_server.reports import text
from cutscore_server.reports.wording import with_labels
from cutscore_server.statistics.support.compiled import when_compiling
from cutscore_server.statistics.support.stopping import stopped_by

_COMPILING = Progress("Compiling for this machine, which is needed only once", kind=COMPILING)


@dataclass(frozen=True)
class Answer:
    tables: dict[str, Iterable[pa.RecordBatch]]
    summary: Summary
    settings: Any


def answer(analysis: Analysis, spec: Any, call: Call, page_words: bool = False) -> Answer:
    """With `page_words`, the report and the notes call options by their labels."""

    def say_compiling() -> None:
        with suppress(CutscoreError):  # the kernel may be another call's, and must not fail
            call.report(_COMPILING)

    with stopped_by(call.check):
        with when_compiling(say_compiling):
            given = analysis.values(spec)
            call.remarks.accepted = given.pop("accept", [])
            titled = {"title": given.pop("title")} if "title" in given else {}
            result = programme.analyse(analysis, IMPLEMENTATIONS[analysis.name], given, call)
        for source in call.tables.values():
            for note in source.notes:
                call.note(note)
        # By way of the spec, which puts the options in their documented order.
        settings = analysis.spec({**result.settings, "accept": call.remarks.accepted, **titled})
        document = replace(
            result.document, notes=call.remarks.notes, settings=analysis.values(settings)
        )
        document = replace(document, title=spec.title or document.title, origin=_origin(call))
        if page_words:
            labels = {name: option.label for name, option in analysis.options.items()}
            document = with_labels(document, labels | FILE_LABELS)
        summary = Summary(notes=document.notes, report=text.render(document), version=__version__)
        if spec.html:
            from cutscore_server.reports import html  # jinja2 is slow to import

            summary.html_opening, body, summary.html_closing = html.render(document)
            summary.html = summary.html_opening + body + summary.html_closing
        if spec.docx:
            from cutscore_server.reports import word  # and so are Word's libraries

            summary.docx = word.render(document)
    tables = {n: batches_of(t) if isinstance(t, pa.Table) else t for n, t in result.tables.items()}
    return Answer(tables, summary, settings)


def _origin(call: Call) -> str:
    """The files that the tables came from, such as "Data: scores.csv. Items: items.csv."."""
    sources = sorted(call.tables.values(), key=lambda source: source.name != "data")
    return " ".join(f"{s.name.capitalize()}: {s.origin}." for s in sources if s.origin)
