"""The accuracy report: of one test, or the chapter on all the tests of a programme.

Either leads with a test's first method. A full page leaves the others to its appendix.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from cutscore_server.analyses.accuracy.options import Options
from cutscore_server.analyses.accuracy.report import figures, overview
from cutscore_server.analyses.accuracy.report.conversion import build_conversion
from cutscore_server.analyses.accuracy.report.measurement import (
    build_measurement,
    describe_measurement,
)
from cutscore_server.analyses.accuracy.report.method import describe_method
from cutscore_server.analyses.accuracy.report.sections import build_sections
from cutscore_server.analyses.accuracy.report.subgroups import build_subgroups
from cutscore_server.analyses.accuracy.report.tables import (
    Tables,
    build_appendix,
    build_bands,
    build_cross_tables,
    build_leading,
    read_overall,
    tables_of,
)
from cutscore_server.analyses.call import Analysed, Outcome
from cutscore_server.reports.document import (
    Bullets,
    Document,
    Headline,
    PageOnly,
    Part,
    Section,
    Table,
)
from cutscore_server.reports.figures import Chart
from cutscore_server.reports.tables import format_count, format_number
from cutscore_server.statistics.accuracy.methods import METHODS

_TITLE = "Classification accuracy and consistency"
_MEANING = (
    "Accuracy is the expected share of examinees whose assigned level is their true level. "
    "Unless it is defined otherwise above, consistency is the share who would get the same level "
    "at two independent sittings. Kappa is consistency beyond chance."
)


def document(options: Options, outcome: Outcome) -> Document:
    tables, lead = tables_of(outcome), options.methods[0].name
    results: list[Part] = [
        *build_leading(tables),
        *_build_details(options, tables),
        PageOnly(lambda: figures.plot_classification(tables, lead)),
        *build_bands(tables),
    ]
    return Document(
        _TITLE,
        opening=[PageOnly(lambda: _headline(tables, lead))],
        method=[" ".join(_describe(options, tables, is_alone=True)), _explain([options])],
        sections=[Section("Results", results, titled_in_text=False)],
        references=_cite([options]),
    )


def joint_document(tests: overview.Tests) -> Document:
    """What holds for every test is said once, and the rest in each test's own section."""
    said = [_describe(test.options, tables_of(test.outcome), is_alone=False) for test in tests]
    shared = [sentence for sentence in said[0] if all(sentence in own for own in said)]
    every = [test.options for test in tests]
    results = [*overview.build_cuts_and_levels(tests), *overview.build_comparisons(tests)]
    sections = [Section("All tests", results, titled_in_text=False)]
    for test, own in zip(tests, said, strict=True):
        particular = " ".join(sentence for sentence in own if sentence not in shared)
        details = _build_details(test.options, _keep_lead(test))
        parts = _fit_to_chapter(details, test.name, is_first=test is tests[0])
        heading = test.name[:1].upper() + test.name[1:]
        notes = PageOnly(partial(list, [Bullets("Notes", test.notes)] if test.notes else []))
        sections.append(Section(heading, [*filter(None, [particular]), *parts, notes]))
    return Document(
        _TITLE,
        opening=[overview.build_summary(tests)],
        method=[*filter(None, [" ".join(shared)]), _explain(every)],
        sections=sections,
        references=_cite(every),
        notes_last=True,
    )


def _build_details(options: Options, tables: Tables) -> Iterator[Part]:
    """What a test shows whether it is alone or one of many."""
    lead, scale = options.methods[0].name, options.design.scale
    yield from build_sections(tables)
    yield from build_subgroups(tables)
    yield from build_cross_tables(tables, lead)
    yield from build_measurement(tables)
    yield from build_conversion(tables)
    yield from build_appendix(tables, options.design.confidence or 0)
    yield PageOnly(lambda: figures.plot_conditional(tables, scale))
    yield PageOnly(lambda: figures.plot_sweep(tables, lead))


def _keep_lead(test: Analysed[Options]) -> Tables:
    """The test's tables, without the other methods' rows beside the leading method's."""
    tables = {name: t for name, t in tables_of(test.outcome).items() if name != "differences"}
    lead = pa.scalar(test.options.methods[0].name)
    for name, table in tables.items():
        if "method" in table.schema.names:
            tables[name] = table.filter(pc.equal(table["method"], lead)) or table
    return tables


def _fit_to_chapter(parts: Iterable[Part], name: str, is_first: bool) -> Iterator[Part]:
    """Each caption names its test, and only the first test's tables explain their columns."""
    for part in parts:
        match part:
            case PageOnly(build):
                yield PageOnly(partial(_build_for_chapter, build, name, is_first))
            case Table(rows=[["All", *_]]):
                pass  # with no subgroups, the tables of all the tests have these figures
            case Table():
                yield part._replace(title=f"{part.title} ({name})", legend=part.legend * is_first)
            case Chart():
                yield part._replace(title=f"{part.title} ({name})")
            case _:
                yield part


def _build_for_chapter(
    build: Callable[[], Iterable[Part]], name: str, is_first: bool
) -> Iterator[Part]:
    return _fit_to_chapter(build(), name, is_first)


def _describe(options: Options, tables: Tables, is_alone: bool) -> list[str]:
    return [*describe_method(tables, options, is_alone), *describe_measurement(tables, options)]


def _explain(tests: list[Options]) -> PageOnly:
    leads = {options.methods[0].title for options in tests}
    if all(len(options.methods) == 1 for options in tests):
        return PageOnly(lambda: [_MEANING])
    lead = f"the {leads.pop()} method" if len(leads) == 1 else "each test's first method"
    return PageOnly(lambda: [_MEANING, f"Results are by {lead}. The appendix compares the others."])


def _cite(tests: Iterable[Options]) -> list[str]:
    methods = {method for options in tests for method in options.methods}
    return [reference for method in methods for reference in method.citation.splitlines()]


def _headline(tables: Tables, method: str) -> Iterator[Headline]:
    [row] = read_overall(tables, "summary", method)
    shown = {n.title(): format_number(row[n]) for n in ("accuracy", "consistency", "kappa")}
    if row["n"] is not None:
        shown["Examinees"] = format_count(row["n"])
    yield Headline(shown | {"Method": METHODS[method].title})
