"""Turns rows of the data into examinees."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from threading import Lock
from typing import cast

import numpy as np

from cutscore_api.errors import InputError, quoted, suggestion
from cutscore_server.analyses.accuracy.items import Items
from cutscore_server.analyses.accuracy.reading import odd_rows, ranges
from cutscore_server.analyses.accuracy.reading.coding import Answered
from cutscore_server.analyses.accuracy.reading.counts import Rows, repeat_rows, take_rows
from cutscore_server.analyses.accuracy.reading.layouts import Strings, Wide
from cutscore_server.analyses.accuracy.reading.left_out import Sparing
from cutscore_server.analyses.accuracy.reading.long import ExamineeRows, Long
from cutscore_server.analyses.accuracy.reading.responses import Layout
from cutscore_server.analyses.call import Call
from cutscore_server.analyses.tables import counted
from cutscore_server.data.cells import Cells
from cutscore_server.data.columns import Column, code_of, label_key, means_no_number
from cutscore_server.data.missing_codes import Extremes
from cutscore_server.data.sources import Frame
from cutscore_server.statistics.accuracy.block import Block
from cutscore_server.statistics.accuracy.design import Design, Need
from cutscore_server.statistics.accuracy.examinees import Examinees, absent
from cutscore_server.statistics.irt.responses import Responses
from cutscore_server.statistics.support.arrays import Flags, Floats, Ints

LONGEST_TEST = 400  # more items are a bank, of which each examinee is given a few


@dataclass(frozen=True)
class Columns:
    """The data's columns that options name and that play a part."""

    theta: Column | None = None
    se: Column | None = None
    level: Column | None = None
    scale_score: Column | None = None
    score: Column | None = None
    id: Column | None = None
    weight: Column | None = None
    count: Column | None = None
    form: Column | None = None
    groups: Sequence[Column] = ()
    section_scores: Sequence[Column] = ()
    # For each section, a column of SEs, or one SEM for all, or None beside a reliability.
    section_errors: Sequence[Column | float | None] = ()

    @property
    def named(self) -> list[Column]:
        single = (getattr(self, option) for option in COLUMN_OPTIONS)
        named = (*single, *self.groups, *self.section_scores, *self.section_errors)
        return [column for column in named if isinstance(column, Column)]


# The options that each name one column.
COLUMN_OPTIONS = [field.name for field in fields(Columns) if field.default is None]


class Reader:
    """Long-form answers are all read as it is made. Other rows wait for `frames`."""

    def __init__(
        self,
        call: Call,
        design: Design,
        columns: Columns,
        layout: Layout | None,
        items: Items | None,
        labels: Sequence[str],
    ) -> None:
        self._call = call
        self._design = design
        self._columns = columns
        self._layout = layout
        self._forms = {form: rank for rank, form in enumerate(items.forms if items else ())}
        self._labels = labels
        # The most answers that one examinee can have given.
        self.most_answers = max(map(len, design.forms), default=0)
        # Its empty cells are items that were not presented, not blanks.
        self.is_bank = isinstance(layout, Wide | Strings) and self.most_answers > LONGEST_TEST
        self._extremes: dict[Column, Extremes] = defaultdict(Extremes)
        self._no_shows = 0
        self._lock = Lock()
        call.data.expect_cases(call.remarks)
        self._answers = None
        if isinstance(layout, Long):
            self._answers = layout.read(call, columns.named, self._form_of_answers)
            answers, blanks = self._answers.responses, self._answers.blanks
            presented = answers.answered + (blanks.answered if blanks else 0)
            self.most_answers = int(presented.max(initial=1))

    def frames(self, size: int) -> Iterator[Rows]:
        frames = self._answers.frames(size) if self._answers else self._call.data.frames(size)
        count, self._size = self._columns.count, size
        checked = map(self._doubt_running_totals, frames)
        return repeat_rows(checked, count, size, self._call) if count else checked

    def read(self, frame: Rows) -> Examinees:
        """It may run on several threads at once."""
        columns, design, layout = self._columns, self._design, self._layout
        needed = (columns.theta, columns.scale_score, columns.score, columns.weight)
        sparing = Sparing(frame, [*needed, *columns.section_scores], (columns.level, columns.form))

        def numbers(column: Column | None, allowed: list[ranges.Range]) -> Floats | None:
            if column is None:
                return None
            values, extremes = sparing.numbers(column, allowed)
            with self._lock:
                self._extremes[column].add(extremes)
            return values if no_form is None else np.where(no_form, np.nan, values)

        def errors(source: Column | float | None) -> Floats | None:
            if isinstance(source, float):
                return np.full(len(frame.rows), source)
            return numbers(source, [ranges.SE])

        form = sparing.read(columns.form, self._form, -1) if columns.form else None
        no_form = form < 0 if form is not None and form.min() < 0 else None
        theta = numbers(columns.theta, ranges.of_theta(design))
        scale_score = numbers(columns.scale_score, ranges.of_scale_score(design))
        score = numbers(columns.score, ranges.of_summed_score(design))
        se = numbers(columns.se, [ranges.SE])
        weight = numbers(columns.weight, [ranges.WEIGHT])
        if scale_score is not None and theta is None:
            theta = design.scale.theta(scale_score)
            if se is not None:
                se = se / design.scale.slope
        section_scores = [numbers(column, [ranges.FINITE]) for column in columns.section_scores]
        level = sparing.read(columns.level, self._levels, -1) if columns.level else None
        groupings = [self._grouping(frame[column]) for column in columns.groups]
        responses = blanks = None
        if layout:
            # The answers of those whom every method leaves out cannot fail the call.
            lacking = [no_form, absent(weight)]
            lacking += [absent(theta)] if Need.SUMMED_SCORE not in design.needs else []
            lacking += [absent(score)] if Need.THETA not in design.needs else []
            unused = np.logical_or.reduce([marks for marks in lacking if marks is not None])
            responses, blanks = self._responses(frame, form, unused)
        examinees = Examinees(
            frame.rows,
            weight=weight,
            ids=frame[columns.id].text() if columns.id else None,
            theta=theta,
            se=se,
            scale_score=scale_score,
            theta_is_converted=columns.theta is None,
            score=score,
            level=level,
            form=None if form is None else np.maximum(form, 0),
            responses=responses,
            blanks=None if self.is_bank else blanks,
            section_scores=[scores for scores in section_scores if scores is not None],
            section_errors=list(map(errors, columns.section_errors)),
            groupings=groupings,
        )
        self._doubt_odd_rows(frame, examinees)
        if isinstance(layout, Wide | Strings) and layout.coding.codes.omitted:
            self._count_no_shows(frame, examinees, layout)
        return self._with_conversion_rows(examinees) if design.conversion else examinees

    def _count_no_shows(self, frame: Rows, examinees: Examinees, layout: Wide | Strings) -> None:
        """Those with no points are read again, with omitted items as not presented."""
        block = Block(examinees, self._design)
        if len(rows := np.flatnonzero((block.points == 0) & (block.share_answered > 0))):
            coding, codes = layout.coding, layout.coding.codes
            codes = replace(codes, omitted=(), missing=[*codes.missing, *codes.omitted])
            again = replace(layout, coding=replace(coding, codes=codes, _tables={}))
            form = None if examinees.form is None else examinees.form[rows]
            responses, _ = again.read(cast(Frame, take_rows(frame, rows)), form)
            with self._lock:
                self._no_shows += int(np.count_nonzero(responses.answered == 0))

    def _with_conversion_rows(self, examinees: Examinees) -> Examinees:
        conversion, scores = self._design.conversion, Block(examinees, self._design).summed_score
        assert conversion is not None
        given = examinees.score
        scored = examinees.evidence.answered > 0 if given is None else ~np.isnan(given)
        rows = np.empty(len(examinees), np.int64)
        for form, takers in examinees.by_form():
            rows[takers] = conversion.rows_of(form, scores[takers])
        for place in np.flatnonzero(scored & (rows < 0)):
            row, score = int(examinees.rows[place]), f"{scores[place]:g}"
            problem = (
                "is not in the `conversion` table. Add it"
                if conversion.is_given
                else ("is not one that the items can give. Correct it")
            )
            raise InputError(
                "BAD_SCORE",
                f"Row {row:,}: the raw score {score} {problem}, or list a code in `missing`.",
                column=self._columns.score.name if self._columns.score else None,
                row=row,
                value=score,
                option="conversion" if conversion.is_given else "score",
            )
        return replace(examinees, conversion_row=np.where(scored, rows, -1))

    def _doubt_running_totals(self, frame: Rows) -> Rows:
        columns = self._columns
        amount, score = (
            columns.count or columns.weight,
            columns.score or columns.scale_score or columns.theta,
        )
        if amount and score and isinstance(frame, Frame) and frame.first_row == 1:
            odd_rows.doubt_running_totals(frame, amount, score, self._call.remarks)
        return frame

    def _doubt_odd_rows(self, frame: Rows, examinees: Examinees) -> None:
        columns, layout, remarks = self._columns, self._layout, self._call.remarks
        used = {*columns.named, *(layout.columns if isinstance(layout, Wide) else ())}
        spare = [c for c in self._call.data.columns if c == columns.weight or c not in used]
        if layout and examinees.responses and (self._answers or any(layout.coding.keys)):
            ids = layout.id_column if isinstance(layout, Long) else columns.id
            if ids := ids or next((column for column in spare if column.index == 0), None):
                odd_rows.doubt_key_sheets(frame, ids, examinees.responses, layout.coding, remarks)
        if isinstance(frame, Frame) and examinees.score is not None and examinees.score[-1] == 0:
            for ids in [column for column in spare if column.index == 0]:
                odd_rows.doubt_filled_formulas(frame, ids, examinees.score, remarks)
        is_last = len(examinees) < self._size
        if isinstance(frame, Frame) and frame.first_row == 1 and is_last and not columns.count:
            categories = self._design.categories
            odd_rows.doubt_frequency_table(
                frame, examinees, spare, columns.weight, categories, remarks
            )

    def finish(self) -> None:
        """The notes and doubts that wait until every row has been read."""
        if self._no_shows:
            self._call.note(
                f"{counted(self._no_shows, 'examinee')} omitted every item and scored 0. If they "
                "were absent, leave them out with `where`: they make accuracy look higher."
            )
        for column in sorted(self._extremes, key=lambda column: column.index):
            ends = self._design.scale.ends if column == self._columns.scale_score else None
            self._extremes[column].doubt(column, self._call.remarks, ends or ())

    def _responses(self, frame: Rows, form: Ints | None, unused: Flags) -> Answered:
        """Those who are `unused` have none."""
        if isinstance(frame, ExamineeRows):
            return frame.responses, frame.blanks
        assert isinstance(self._layout, Wide | Strings)
        if not unused.any():
            if isinstance(self._layout, Wide):
                return self._layout.read(frame, form, self.is_bank)
            return self._layout.read(frame, form)
        rows, before = np.flatnonzero(~unused), np.append(0, np.cumsum(~unused))
        if not len(rows):
            return Responses(before, np.empty(0, np.uint16)), None
        form = None if form is None else form[rows]
        responses, blanks = self._responses(take_rows(frame, rows), form, unused[rows])
        return (
            Responses(responses.starts[before], responses.cells),
            Responses(blanks.starts[before], blanks.cells) if blanks else None,
        )

    def _ranks(self, cells: Cells, ranks: dict[str, int], reason: str, problem: str) -> Ints:
        """Each cell's rank, by its code or else its label. Missing is -1."""
        places, codes = cells.distinct()
        column = cells.column
        folded = {label_key(name): rank for name, rank in ranks.items()} | ranks

        def rank(code: str) -> int:
            if code not in ranks and (column.is_missing(code) or means_no_number(code)):
                return -1
            spellings = (code, label_key(code), label_key(column.labels.get(code, code)))
            return next((folded[name] for name in spellings if name in folded), -2)

        found: Ints = np.array(list(map(rank, codes)), np.int32)[places]
        cells.refuse(found == -2, reason, problem)
        return found

    def _levels(self, cells: Cells) -> Ints:
        count, metadata = self._design.cuts[0].levels, cells.column.metadata
        names = list(map(code_of, self._labels))
        if not names and metadata.ordered and len(metadata.levels) == count:
            names = list(map(code_of, metadata.levels))
        ranks = {name: rank for rank, name in enumerate(names)}
        if not any(name.isdigit() for name in names):
            ranks |= {str(rank + 1): rank for rank in range(count)}
        problem = (
            f"is not a level. Levels are 1 to {count}. If they have names, or start at 0, list "
            "them in rising order as `labels`."
        )
        return self._ranks(cells, ranks, "BAD_LEVEL", problem)

    def _form_of_answers(self, frame: Frame) -> Ints | None:
        return self._form(frame[self._columns.form]) if self._columns.form else None

    def _form(self, cells: Cells) -> Ints:
        problem = f"is not a form of the item table. {suggestion('', self._forms)}"
        found = self._ranks(cells, self._forms, "BAD_FORM", problem)
        cells.refuse(found < 0, "BAD_FORM", f"names no form. Fill in {quoted(cells.column.name)}.")
        return found

    def _grouping(self, cells: Cells) -> tuple[Ints, list[str]]:
        """Those with no value are a group of their own, whose code is empty."""
        places, codes = cells.categories()
        self._call.limits.check("max_groups", len(codes), "Check the columns in `group`.")
        return (places + 1, ["", *codes]) if places.min() < 0 else (places, codes)
