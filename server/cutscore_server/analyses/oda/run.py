"""Analyses each attribute against each class variable, and ranks the attributes.

Everything is read and planned first, so that too much work is refused before any is done.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
import pyarrow as pa

from cutscore_api.errors import CutscoreError, LimitError, quoted
from cutscore_server.analyses.call import Call, Outcome, Spool
from cutscore_server.analyses.oda import budget, markers, notes, pairs
from cutscore_server.analyses.oda.design import Design, allowed_rules, check_classes, make_design
from cutscore_server.analyses.oda.model import Model, add_correction, add_holdout, fit_model
from cutscore_server.analyses.oda.options import Options
from cutscore_server.analyses.oda.reading.inputs import Candidate, Inputs, read_inputs
from cutscore_server.analyses.oda.reading.rules import rule_of_cuts
from cutscore_server.analyses.oda.reading.samples import Sample, check_holdout, read_sample
from cutscore_server.analyses.oda.tables import (
    characteristics,
    descriptives,
    diagnostic,
    inference,
    performance,
    rules,
)
from cutscore_server.analyses.oda.tables.layouts import Row, Rows, tables_of
from cutscore_server.analyses.oda.tables.predictions import predict_rows
from cutscore_server.analyses.tables import counted
from cutscore_server.data.doubts import Remarks
from cutscore_server.statistics.oda.inference.bound import TINY_P
from cutscore_server.statistics.oda.inference.family_wise import Member
from cutscore_server.statistics.oda.inference.multiplicity import (
    permute_family,
    step_down_minimum_p,
    step_down_sidak,
)
from cutscore_server.statistics.oda.inference.permutation import SharedDraws
from cutscore_server.statistics.oda.work import PIECE_STEPS, Tick, TooLargeError
from cutscore_server.statistics.support.arrays import Flags
from cutscore_server.statistics.support.parallel import ordered_map
from cutscore_server.statistics.support.stopping import checkpoint

Done = TypeVar("Done")

_NAMES_IN_A_NOTE = 30
_STEPS_PER_ROW = 100.0  # to read and tally one attribute


@dataclass
class AttributeRun:
    """One attribute on its way from a column to rows, or to the reason that it has none.

    Its model is not kept, since that holds every permuted score.
    """

    candidate: Candidate
    remarks: Remarks  # its own, so that threads can't change the order of the call's notes
    design: Design | None = None
    workload: budget.Workload = field(default_factory=budget.Workload)
    pair_workloads: list[budget.Workload] = field(default_factory=list)
    marker: diagnostic.Marker | None = None
    failure: CutscoreError | None = None
    rows: Rows = field(default_factory=lambda: defaultdict(list))
    notes: list[str] = field(default_factory=list)

    @property
    def summary(self) -> Row:
        """Everyone's row of that table, which is empty until there is a model."""
        return self.rows["summary"][0] if self.rows["summary"] else {}

    @property
    def missing(self) -> int:
        """The cases that its model leaves out."""
        design = None if self.failure else self.design
        return design.sample.size - design.cases if design else 0

    @contextmanager
    def catch_failure(self) -> Iterator[None]:
        """An error in this attribute's column does not stop the others.

        A doubt does, and so does a cell that can't be read in a column that the user asked for.
        """
        name = self.candidate.name
        try:
            yield
        except TooLargeError as error:
            message = f"Column {quoted(name)}: {error}."
            self.failure = LimitError("SEARCH_TOO_LARGE", message, name, option="attribute")
        except CutscoreError as error:
            is_unread = error.reason in ("NOT_A_NUMBER", "AMBIGUOUS_FILE")
            if error.column is None or error.accept or (is_unread and self.candidate.is_named):
                raise
            self.failure = error


@dataclass(frozen=True)
class Screening:
    """One class variable's attributes. `held_bytes` counts its tallies and all earlier ones."""

    sample: Sample
    holdout: Sample | None
    attributes: list[AttributeRun]
    family: budget.Workload | None
    held_bytes: int


def run(options: Options, call: Call) -> Outcome:
    search = options.search
    cuts = rule_of_cuts(search.cuts, search.direction) if search.cuts else None
    inputs = read_inputs(options.data, call, cuts)
    screenings: list[Screening] = []
    for class_name in inputs.candidates:
        held_bytes = screenings[-1].held_bytes if screenings else 0
        screenings.append(_plan(class_name, inputs, held_bytes, options, call))
    attributes = [attribute for screening in screenings for attribute in screening.attributes]
    workloads = [attribute.workload for attribute in attributes]
    families = [screening.family for screening in screenings if screening.family]
    follow_ups = [workload for attribute in attributes for workload in attribute.pair_workloads]
    tick = budget.start_work(sum(own.steps for own in workloads + families + follow_ups), call)
    is_table_one = options.output.is_table_one(len(attributes))
    asked, predictions = options.output.predictions, call.spool()
    rows: Rows = defaultdict(list)
    for screening in screenings:
        predicts = not screening.sample.classes if asked is None else asked
        for model in _analyse(screening, len(attributes), options, call, tick):
            for batch in predict_rows(model, screening.holdout) if predicts else ():
                predictions.append(batch)
        if screening.family:
            _add_family_p(screening, screening.family, options, call, tick)
        if predicts and not screening.sample.classes:
            call.note("The data have no classes to score. See the predictions table.")
        ranked = _rank(screening, options.test.target)
        markers.add_comparisons(_find_markers(screening.attributes), options, call)
        markers.add_curves(_find_markers(ranked), options, call)
        _gather_rows(ranked, screening.sample.class_name, rows)
        whose = f" for {quoted(screening.sample.class_name)}" * (len(screenings) > 1)
        _gather_notes(ranked, whose, is_table_one, call)
    if attributes[0].failure and all(attribute.failure for attribute in attributes):
        raise attributes[0].failure
    tables: dict[str, pa.Table | Spool[pa.RecordBatch]] = {**tables_of(rows)}
    if predictions:
        tables["predictions"] = predictions
    is_script = options.output.layout == "megaoda"  # whose report has no positive class
    for note in () if is_script else notes.question_positive(rows, options.diagnostic.positive):
        call.note(note)
    if unused := notes.unused_options(options, inputs, rows, bool(predictions)):
        call.note(f"These options play no part here: {', '.join(f'`{name}`' for name in unused)}.")
    settings = options.echo()
    planned = {one.workload.iterations for one in attributes if one.workload.nulls}
    spared = any(
        one.workload.exact_suffices and one.summary.get("iterations") != budget.DEFAULT_ITERATIONS
        for one in attributes
    )
    spared |= any(own.exact_suffices or own.bound_suffices for own in follow_ups + families)
    if planned == {budget.DEFAULT_ITERATIONS} and not spared:
        settings["iterations"] = budget.DEFAULT_ITERATIONS
    return Outcome(tables, settings, rows)


def _plan(name: str, inputs: Inputs, held_bytes: int, options: Options, call: Call) -> Screening:
    """Reads one class variable, and sets up each of its attributes."""
    accepted = call.remarks.accepted
    attributes = [AttributeRun(one, Remarks(accepted)) for one in inputs.candidates[name]]
    spare_steps = call.limits.max_work / len(inputs.candidates)
    sample = read_sample(inputs.data, name, call, inputs.known_classes(name))
    check_classes(sample, options, call)
    notes.check_weights(sample, options, call.remarks)
    budget.check_result_size(sample, len(attributes))
    known = sample.classes.codes
    holdout = read_sample(inputs.holdout, name, call, known) if inputs.holdout else None
    if holdout and options.searches:
        check_holdout(holdout, sample.classes)

    shared = SharedDraws()

    def set_up(attribute: AttributeRun) -> Design | None:
        call.progress("Tallying", 0, 0)
        with attribute.catch_failure():
            attribute.design = make_design(sample, attribute.candidate, options, attribute.remarks)
        if attribute.design and (problem := attribute.design.problem):
            share = spare_steps / len(attributes)
            workload = budget.plan_model(problem, options, share, len(attributes))
            attribute.workload = budget.share_draws(workload, problem, shared)
            attribute.pair_workloads = pairs.plan_pairs(attribute.design, options, share)
        return attribute.design

    problems = []
    for design in filter(None, _map_attributes(set_up, attributes, sample)):
        held_bytes += design.tally.nbytes if design.tally else 0
        call.limits.check("max_held_bytes", held_bytes, "Analyse fewer attributes at once.")
        problems += [design.problem] if design.problem else []
    family = budget.plan_family(problems, sample.size, options.test, spare_steps)
    return Screening(sample, holdout, attributes, family, held_bytes)


def _analyse(
    screening: Screening, reported: int, options: Options, call: Call, tick: Tick
) -> Iterator[Model]:
    """Fits the attributes side by side, and gives each its rows and notes.

    `reported` counts the attributes of the whole call. Several are described by class. A Table 1
    has details only of significant ones, so those that can't be are not corrected for optimism.
    """
    is_table_one = options.output.is_table_one(reported)
    describes = is_table_one or reported > 1

    def analyse(attribute: AttributeRun) -> Model | None:
        if attribute.design is None:
            return None
        with attribute.catch_failure():
            workload, max_work = attribute.workload, call.limits.max_work
            model = fit_model(attribute.design, workload, options, max_work, tick)
            if not is_table_one or (model.p_value or 0) <= options.test.target:
                add_correction(model, workload.corrections, tick)
            if screening.holdout and screening.sample.classes:
                add_holdout(model, screening.holdout, options, max_work, tick)
            follow_ups = attribute.pair_workloads
            compared = pairs.compare_pairs(model.design, follow_ups, options, max_work, tick)
        if attribute.failure:
            return None
        attribute.rows["pairs"] = compared
        for tables in (performance, rules, inference, descriptives, *[characteristics] * describes):
            tables.add_rows(model, options, attribute.rows)
            checkpoint()
        attribute.marker = diagnostic.add_rows(model, options, attribute.rows)
        attribute.notes = list(notes.model_notes(model, workload, attribute.summary, options))
        return model

    return filter(None, _map_attributes(analyse, screening.attributes, screening.sample))


def _map_attributes(
    work: Callable[[AttributeRun], Done], attributes: list[AttributeRun], sample: Sample
) -> Iterator[Done]:
    """On threads, unless the attributes are so little work that most of it is Python's."""
    steps = max((attribute.workload.steps for attribute in attributes), default=0)
    is_light = _STEPS_PER_ROW * len(sample.actual) + steps < PIECE_STEPS
    return map(work, attributes) if is_light else ordered_map(work, attributes)


def _add_family_p(
    screening: Screening, work: budget.Workload, options: Options, call: Call, tick: Tick
) -> None:
    """Adjusts the attributes' p values for one another, by permutation or else by Sidak.

    Rules for stopping judge one p, so they don't apply. A tiny p comes first in the steps, and
    changes no other's, so it can be left out of the permutations.
    """
    tested = [one for one in screening.attributes if one.summary.get("p_value") is not None]
    if not tested:
        return
    sample, summaries = screening.sample, [attribute.summary for attribute in tested]
    own = np.array([summary["p_value"] for summary in summaries])
    adjusted, how = step_down_sidak(own), {"family_method": "Sidak"}
    drawn = np.flatnonzero(own >= (TINY_P if work.bound_suffices else 0))
    if work.iterations and (len(drawn) > 1 or not work.bound_suffices):
        usable, test = sample.actual >= 0, options.test
        members = [_make_member(tested[i].design, sample, usable, options) for i in drawn]
        ranks = permute_family(
            sample.cases(usable), members, work.iterations, test.seed, test.seconds, tick
        )
        rows = (summaries[i] for i in drawn)
        estimated = np.array([r["exact_p"] or r["bound_p"] or r["estimated_p"] for r in rows])
        least = np.delete(adjusted, drawn).max(initial=0)
        adjusted[drawn] = np.maximum(step_down_minimum_p(ranks, own[drawn], estimated), least)
        how = {"family_method": "minimum p", "family_iterations": ranks.shape[1] - 1}
    for summary, p in zip(summaries, adjusted.tolist(), strict=True):
        summary.update(how, family_p=p)
    notes.check_family_resolution(summaries, options.test.target, call)


def _make_member(design: Design | None, sample: Sample, usable: Flags, options: Options) -> Member:
    """A permutation can bring back classes that the attribute lost, so its rules cover them all."""
    assert design is not None, "only a design is tested"
    assert design.problem is not None, "only a problem is tested"
    searched = allowed_rules(options, design.attribute, sample.classes, design.problem.values)
    space = design.problem.space if design.given else searched
    return Member(design.searched[usable], design.problem, space)


def _find_markers(attributes: list[AttributeRun]) -> list[markers.Marked]:
    return [(attribute.marker, attribute.rows) for attribute in attributes if attribute.marker]


def _rank(screening: Screening, level: float) -> list[AttributeRun]:
    """Says which attributes are significant, and gives them all in the order of their rank.

    First come those significant at `level` after any adjustment, then those significant only before
    it, then the rest. Within each of the three, the best is first, by any goal or else ESS.
    """
    for summary in (attribute.summary for attribute in screening.attributes):
        tested = [summary.get(name) for name in ("p_value", "sidak_p", "family_p")]
        if known := [p for p in tested if p is not None]:
            # A worst group below chance can still beat what shuffles give the worst of many.
            summary["significant"] = max(known) <= level and summary["strength_ess"] > 0

    def standing(attribute: AttributeRun) -> tuple[float, ...]:
        summary = attribute.summary
        if math.isnan(ess := summary.get("strength_ess", math.nan)):
            return 1, attribute.failure is not None
        merit = float(summary["optimum" if "optimum" in summary else "strength_ess"])
        return 0, not summary.get("significant"), (summary["p_value"] or 1) > level, -merit, -ess

    return sorted(screening.attributes, key=standing)


def _gather_rows(ranked: list[AttributeRun], class_name: str, rows: Rows) -> None:
    for rank, attribute in enumerate(ranked, 1):
        checkpoint()
        if attribute.failure:
            attribute.rows["summary"] = [{"problem": attribute.failure.message}]
        elif not math.isnan(attribute.summary.get("strength_ess", math.nan)):
            attribute.summary["rank"] = rank
        for table, own in attribute.rows.items():
            for row in own:
                row["class_variable"] = class_name or None
                row["attribute"] = attribute.candidate.name
            rows[table] += own


def _gather_notes(ranked: list[AttributeRun], whose: str, is_table_one: bool, call: Call) -> None:
    """`whose` follows an attribute's name. In a Table 1, those with the same note share it."""
    shared: dict[str, list[str]] = defaultdict(list)
    gaps = {attribute.missing for attribute in ranked} - {0}
    spans = is_table_one and len(gaps) > 1
    for attribute in ranked:
        name, own = quoted(attribute.candidate.name), attribute.notes
        for note in attribute.remarks.notes:
            call.note(note)
        if attribute.failure:
            call.note(f"{name}{whose} was not analysed. {attribute.failure.message}")
        elif missing := attribute.missing:
            count = f"{min(gaps):,} to {max(gaps):,} cases" if spans else counted(missing, "case")
            own = [f"{count} left out as missing", *own]
        for note in own:
            if is_table_one:
                shared[note].append(name)
            else:
                call.note(f"{name}{whose}: {note}.")
    for note, names in shared.items():
        for start in range(0, len(names), _NAMES_IN_A_NOTE):
            call.note(f"{', '.join(names[start : start + _NAMES_IN_A_NOTE])}{whose}: {note}.")
