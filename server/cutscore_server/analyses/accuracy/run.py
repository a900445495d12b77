"""Takes the examinees through the methods, a block at a time and on several threads."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from cutscore_api.errors import InputError
from cutscore_server.analyses.accuracy import (
    blanks,
    cross_checks,
    item_fit,
    measurement,
    notes,
    scale_checks,
    sections,
    tables,
)
from cutscore_server.analyses.accuracy.options import Options
from cutscore_server.analyses.accuracy.reading import ranges
from cutscore_server.analyses.accuracy.reading.counts import Rows
from cutscore_server.analyses.accuracy.reading.examinees import LONGEST_TEST, Reader
from cutscore_server.analyses.accuracy.reading.groups import count_groups, regroup, settle_groups
from cutscore_server.analyses.accuracy.reading.long import Long
from cutscore_server.analyses.call import Call, Outcome
from cutscore_server.analyses.privacy import OutcomeWithGroups
from cutscore_server.statistics.accuracy import population
from cutscore_server.statistics.accuracy.block import Block
from cutscore_server.statistics.accuracy.design import Need
from cutscore_server.statistics.accuracy.douglas_mislevy import DouglasMislevy, count_work
from cutscore_server.statistics.accuracy.examinees import EVERYONE, Examinees, Group, LeftOut
from cutscore_server.statistics.accuracy.method import Counts, Findings, Method, NoModelError, Sums
from cutscore_server.statistics.accuracy.posteriors import Posteriors
from cutscore_server.statistics.accuracy.response_patterns import Patterns, PatternSample
from cutscore_server.statistics.accuracy.tally import Partition, add_sums
from cutscore_server.statistics.support.arrays import Floats, Ints
from cutscore_server.statistics.support.blas import one_blas_thread
from cutscore_server.statistics.support.parallel import ordered_map
from cutscore_server.statistics.suppression import add_overlaps, count_overlaps

_LONGEST_BLOCK = 1 << 18
_BLOCK_VALUES = 1 << 21
_BANK_CELLS = 1 << 24  # a column costs the same however few of its rows are read
_BLOCK_STEPS = 1 << 29  # a fraction of a second, so that a cancelled call stops soon


def run(options: Options, call: Call) -> Outcome:
    design = options.design
    uses_blas = design.holds_sample or design.confidence
    with one_blas_thread() if uses_blas else nullcontext():
        if design.population:
            study = Study(options, call, most_answers=0)
            study.prepare(())
            study.add(study.accumulate(population.as_examinees(design, study.methods)))
        else:
            reader = Reader(
                call, design, options.columns, options.layout, options.items, options.labels
            )
            study = Study(options, call, reader.most_answers)
            for part in _parts(study, reader, call):
                study.add(part)
        return study.finish()


def _parts(study: "Study", reader: Reader, call: Call) -> Iterator["Part"]:
    """Prepares the study, and accumulates every block. Threads share the reading too."""
    size, steps = study.block_size(reader.is_bank)
    check_work = partial(call.limits.check, "max_work", hint="Use fewer cuts or fewer rows.")

    def frames() -> Iterator[Rows]:
        for index, frame in enumerate(reader.frames(size)):
            check_work((index * size + len(frame.rows)) * steps)
            if isinstance(study.options.layout, Long):
                call.progress("Classifying examinees", index * size, 0)
            yield frame

    if not (study.options.design.holds_sample or reader.is_bank):
        study.prepare(())
        yield from ordered_map(lambda frame: study.accumulate(reader.read(frame)), frames())
        reader.finish()
        study.merge_groups(study.count_groups)
        return
    sample, most_answers = call.spool(), 1
    for examinees in ordered_map(reader.read, frames()):
        study.rows_of(examinees.groups)
        sample.append(examinees)
        if reader.is_bank:
            most_answers = examinees.evidence.answered.max(initial=most_answers)
    reader.finish()
    if reader.is_bank:
        study.make_methods(int(most_answers))
        check_work((len(sample) - 1) * size * study.block_size()[1])
    if merged := study.merge_groups(partial(count_groups, sample)):
        spelled, sample = sample, call.spool()
        for examinees in spelled:
            sample.append(regroup(examinees, merged))
    if len(sample):
        study.prepare(sample)
    for index, part in enumerate(ordered_map(study.accumulate, sample)):
        call.progress("Classifying examinees", index, len(sample))
        yield part


@dataclass
class Part:
    """What one block adds to a study."""

    groups: list[Group]  # the rows of the sums
    notes: Counter[str]
    sums: dict[Method | None, Sums] = field(default_factory=dict)  # under None, no method's own
    left_out: Counter[tuple[str, str]] = field(default_factory=Counter)  # by method and reason
    examinees: pa.RecordBatch | None = None
    patterns: Patterns | None = None  # for item fit
    overlaps: Floats | None = None  # [group, group]


class Study:
    """One test's methods and their running totals. Only `accumulate` may run on several threads."""

    def __init__(self, options: Options, call: Call, most_answers: int) -> None:
        self.options = options
        self._call = call
        self._check_memory = partial(call.limits.check, "max_held_bytes")
        self.make_methods(most_answers)
        self._rows = {EVERYONE: 0}
        self._totals: dict[Method | None, Sums] = defaultdict(dict)
        self._notes: Counter[str] = Counter()
        self._left_out: Counter[tuple[str, str]] = Counter()
        self._examinees = call.spool()
        self._overlaps = np.zeros((0, 0))
        self._patterns = None
        if options.layout and (options.items or any(options.layout.coding.keys)):
            self._patterns = PatternSample(int(options.layout.coding.categories.sum()))

    def make_methods(self, most_answers: int) -> None:
        """For examinees who give no more answers. The fewer, the coarser the grids can be."""
        design, progress = self.options.design, self._call.progress
        self._most_answers, self._posteriors = most_answers, None
        if design.scoring:
            self._posteriors = Posteriors(design, most_answers, self._check_memory)
        self.methods = [each(design, self._posteriors, progress) for each in self.options.methods]

    def block_size(self, is_bank: bool = False) -> tuple[int, int]:
        """The examinees in a block, and roughly the steps that each takes."""
        options, design = self.options, self.options.design
        methods, groupings = len(self.methods), len(options.columns.groups)
        levels, swept = design.cuts[0].levels, sum(cuts.levels for cuts in design.cuts[1:])
        answers = 0 if design.categories is None else len(design.categories)
        if isinstance(options.layout, Long) and Need.SUMMED_SCORE not in design.needs:
            answers = self._most_answers
        # An interval takes the products of each level's chance, or of the item scores for alpha.
        features = levels * (levels + 3) // 2 + answers * (Need.SUMMED_SCORE in design.needs)
        features *= bool(design.confidence)
        values = answers + features + groupings + (methods + groupings) * swept // 4
        values += methods * levels
        products = levels**2 + 8 * swept + features**2
        steps = methods * (1 + groupings) * products + answers
        if is_bank and Need.SUMMED_SCORE not in design.needs:
            values -= answers - max(answers * _BLOCK_VALUES // _BANK_CELLS, LONGEST_TEST)
        elif self._posteriors:
            steps += self._posteriors.nodes * self._most_answers
        if design.sections:
            more_values, more_steps = count_work(len(design.sections.names), levels)
            values, steps = values + more_values, steps + (1 + groupings) * more_steps
        most = max(min(_LONGEST_BLOCK, _BLOCK_VALUES // values, _BLOCK_STEPS // steps), 16)
        return 1 << (most.bit_length() - 1), steps

    def rows_of(self, groups: Iterable[Group]) -> Ints:
        """Each group's row in the totals. A new group takes the next."""
        rows = [self._rows.setdefault(group, len(self._rows)) for group in groups]
        self._call.limits.check("max_groups", len(self._rows) - 1, "Check the columns in `group`.")
        return np.array(rows)

    def count_groups(self) -> dict[Group, int]:
        """The examinees of each group so far, used or left out."""
        counts = self._totals[self.methods[0]]["counts"]
        return dict(zip(self._rows, counts[:, :2].sum(axis=1), strict=True))

    def merge_groups(self, count: Callable[[], Mapping[Group, int]]) -> dict[Group, Group]:
        """Adds up the spellings of each label. It returns what `settle_groups` does."""
        merged = settle_groups(self.options.columns.groups, self._rows, count, self._call.remarks)
        if merged:
            spelled, self._rows = self._rows, {}
            rows = self.rows_of(merged.get(group, group) for group in spelled)
            for method in self.methods:
                method.regroup(rows)
            if len(self._overlaps):
                self._overlaps = add_overlaps(np.zeros((0, 0)), self._overlaps, rows)
            for sums in self._totals.values():
                for name, old in sums.items():
                    own = rows[: len(old)]
                    sums[name] = np.zeros((own.max() + 1, *old.shape[1:]))
                    np.add.at(sums[name], own, old)
        return merged

    def prepare(self, sample: Iterable[Examinees]) -> None:
        scoring = self.options.design.scoring
        if scoring and scoring.may_move_prior:
            assert self._posteriors is not None
            if mean := self._posteriors.centre_scoring_prior(sample):
                self._call.note(
                    f"The examinees centre near {mean:g}, so {scoring.estimator} scores take a "
                    "normal prior with that mean and an SD of 1. Give `prior` to choose another."
                )
        for method in self.methods:
            method.prepare(sample, list(self._rows))
            if isinstance(method, DouglasMislevy):
                sections.check(method, self._call.remarks)

    def accumulate(self, examinees: Examinees) -> Part:
        options = self.options
        block = self._block(examinees)
        part, batches = Part(block.groups, block.notes), []
        part.sums[None] = scale_checks.gather(block, options.design)
        part.sums[None] |= cross_checks.gather(block, options)
        if options.layout and not options.items:
            part.sums[None]["cells"] = ranges.count_cells(block, options.design)
        weights = {}
        for method in self.methods:
            left_out = method.left_out(examinees)
            weights[method] = weight = examinees.weights(left_out)
            sums, classified = method.accumulate(block, weight)
            part.sums[method] = sums | {"counts": _count(block, left_out, weight)}
            for reason, marked in left_out.items():
                part.left_out[method.name, reason] = int(np.count_nonzero(marked))
            if options.examinees and classified:
                batches.append(tables.of_examinees(options, block, method, classified, left_out))
        part.sums[None] |= measurement.gather(block, options, weights)
        if options.counts_overlaps:
            block.check_room(len(block.groups))
            used = block.group_rows[:, weights[self.methods[0]] > 0]
            part.overlaps = count_overlaps(used, len(block.groups))
        part.examinees = tables.interleaved(batches) if batches else None
        part.sums[self.methods[0]] |= blanks.sum_blanks(block, self.methods[0], self._block)
        if self._patterns and examinees.responses is not None:
            part.patterns = self._patterns.of_block(examinees.responses)
        return part

    def _block(self, examinees: Examinees) -> Block:
        return Block(examinees, self.options.design, self._posteriors, self._check_memory)

    def add(self, part: Part) -> None:
        rows = self.rows_of(part.groups)
        for owner, sums in part.sums.items():
            add_sums(self._totals[owner], owner.keep(sums, rows) if owner else sums, rows)
        if part.overlaps is not None:
            self._check_memory(32 * len(self._rows) ** 2, "Use fewer groups with `min_n`.")
            self._overlaps = add_overlaps(self._overlaps, part.overlaps, rows)
        self._notes.update(part.notes)
        self._left_out.update(part.left_out)
        if self._patterns and part.patterns:
            self._patterns.add(part.patterns)
        if part.examinees is not None:
            self._examinees.append(part.examinees)

    def finish(self) -> Outcome:
        options = self.options
        if not self._totals:
            raise InputError("NO_ROWS", "The data has no rows.")
        fit = self._check_responses()
        if options.layout and not options.items:
            cells = self._totals[None]["cells"][0]
            ranges.check_highest_scores(cells, options.layout.coding.names, options.design)
        findings = [self._findings(method) for method in self.methods]
        scale_checks.check(options, self._totals[None], findings, self._call.remarks)
        cross_checks.check(options, self._totals[None], self._call.remarks)
        for note in notes.notes(options, findings, self._left_out, self._notes):
            self._call.note(note)
        if "blanks" in (lead := self._totals[self.methods[0]]):
            self._call.note(blanks.describe_blanks(lead, findings[0]))
        laid_out = tables.Tables(options, findings, self._rows, self._totals[None])
        result: dict[str, Any] = laid_out.by_name()
        if fit:
            result["item_fit"] = fit
        if len(self._examinees):
            result["examinees"] = self._examinees
        if options.min_n and not options.design.population:
            order = laid_out.order
            return OutcomeWithGroups(
                result,
                options.settings,
                with_weight=np.min([found.counts.with_weight for found in findings], axis=0)[order],
                overlaps=self._overlaps[np.ix_(order, order)] if options.counts_overlaps else None,
            )
        return Outcome(result, options.settings)

    def _check_responses(self) -> pa.Table | None:
        """Raises the doubts about answers, and gives the items' fit if there are parameters."""
        layout, items, remarks = self.options.layout, self.options.items, self._call.remarks
        if layout:
            layout.coding.check_answers(remarks)
        if items and self._patterns:
            return item_fit.check_fit(items, self._patterns.total(), remarks)
        if layout and self._patterns:
            item_fit.check_key(layout.coding, self._patterns.total(), remarks)
        return None

    def _findings(self, method: Method) -> Findings:
        sums = self._totals[method]
        counts = Counts(list(self._rows), *sums["counts"].T)
        if not counts.with_weight[0]:
            reasons = [reason for name, reason in self._left_out if name == method.name]
            have = " or ".join([*reasons, "a weight of 0"] if counts.used[0] else reasons)
            problem = f"No row can be used for the {method.name} method: all have {have}."
            raise InputError("NO_ROWS", problem)
        try:
            return method.finish(sums, counts)
        except NoModelError as error:
            raise InputError("NO_SCORE_MODEL", str(error)) from None


def _count(block: Block, left_out: LeftOut, weight: Floats) -> Floats:
    """[group, 3]: those used, those left out, and those with a weight above 0."""
    excluded = np.logical_or.reduce(list(left_out.values())) if left_out else None
    weightless = weight == 0 if left_out or block.examinees.weight is not None else None

    def counts(partition: Partition) -> Floats:
        rows, out = np.diff(partition.starts), partition.count(excluded)
        return np.stack([rows - out, out, rows - partition.count(weightless)], axis=1)

    return block.by_group(counts, 3, [()])
