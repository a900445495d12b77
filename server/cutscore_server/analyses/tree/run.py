"""Grows a tree or takes a given one, and scores the data, the folds and the hold-out with it."""

import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import pyarrow as pa

from cutscore_api.errors import LimitError
from cutscore_server.analyses.call import Call, Outcome, Spool
from cutscore_server.analyses.oda.design import find_positive
from cutscore_server.analyses.oda.tables.layouts import Rows
from cutscore_server.analyses.tree import notes, tables
from cutscore_server.analyses.tree.options import Options
from cutscore_server.analyses.tree.reading import Data, read_data
from cutscore_server.memory import with_few_full_collections
from cutscore_server.statistics.oda.work import TooLargeError
from cutscore_server.statistics.support.stopping import checkpoint
from cutscore_server.statistics.tree.growing import Descent, Grower, choose_least_d
from cutscore_server.statistics.tree.nodes import Attributes, NodeCases
from cutscore_server.statistics.tree.survey import STEPS_PER_VALUE
from cutscore_server.statistics.tree.tree import Tree, score
from cutscore_server.statistics.tree.validation import cross_validate

_LESS_WORK = (
    "Set `min_leaf` or `max_depth`, turn `enumerate` to none, ask for fewer `folds`, or name fewer "
    "attributes."
)
# The least that a tree takes: the root and its children, with the sorting.
_FEWEST_PASSES = 3
# So many enumerated trees, or this share of their cases, show what the rest will take.
_TELLING_TREES, _TELLING_SHARE = 3, 1 / 16
# A whole family takes about so many times its first member's work, if all are found alike.
_WORK_OF_A_FAMILY = 2
_STEPS_BETWEEN_REPORTS = 1e6


class _Work:
    """Counts the steps done, reports them as progress, and refuses to go past the limit.

    A refusal comes early: the branches that are finished tell, case for case, what the others and
    the rest of the family will take, and each fold will take about as much as all that.
    """

    def __init__(self, call: Call, folds: int, descent: Descent | None) -> None:
        self._call, self._folds, self._lock = call, folds, threading.Lock()
        self._repeats = _WORK_OF_A_FAMILY if descent and not descent.enumerated_from else 1
        self._done = self._reported = 0.0
        # Shares are of the cases under all the roots. The finished branches took `_spent` steps.
        self._spent = self._finished_share = self._growing_share = 0.0
        self._telling_share = _TELLING_SHARE
        self._grown: float | None = None

    def check_growing(self, steps: float) -> None:
        self._call.limits.check("max_work", steps * (1 + self._folds), _LESS_WORK)

    def in_turn(self, sizes: Sequence[float]) -> Iterator[int]:
        """Of the roots or, within a root's turn, of the sides of each split below it."""
        whole, total = self._growing_share, sum(sizes)
        if sizes and not whole:
            self._telling_share = min(_TELLING_SHARE, _TELLING_TREES / len(sizes))
        for place, size in enumerate(sizes):
            self._growing_share = (whole or 1) * size / total
            elsewhere, share = self._done - self._spent, self._finished_share + self._growing_share
            yield place
            self._spent, self._finished_share = self._done - elsewhere, share
        self._growing_share = whole
        if not whole:
            self._spent = self._finished_share = 0.0

    def begin_folds(self) -> None:
        self._grown = max(self._done, 1)

    def tick(self, steps: float) -> None:
        checkpoint()
        with self._lock:
            self._done += steps
            if self._done < self._reported + _STEPS_BETWEEN_REPORTS:
                return
            self._reported = self._done
        if self._grown is None:
            share = max(self._finished_share, self._telling_share) / self._repeats
            self.check_growing(self._done - self._spent + self._spent / share)
            self._call.progress("Growing the tree", 0, 0)
            return
        self._call.limits.check("max_work", self._done, _LESS_WORK)
        percent = int(100 * (self._done / self._grown - 1) / self._folds)
        self._call.progress("Cross-validating (%)", min(max(percent, 0), 99), 100)


def run(options: Options, call: Call) -> Outcome:
    data, holdout, tree = read_data(options, call)
    sample, has_classes = data.sample, len(data.usable) > 0
    positive = find_positive(sample.classes, options.positive)
    has_both = all(data.class_sizes)  # or else the classes are in no known order
    rows: Rows = defaultdict(list)
    rows["summary"].append({"positive": sample.classes.names[positive] if has_both else None})
    if options.grows:
        try:
            tree = _grow(data, options, rows, call)
        except TooLargeError as error:
            raise LimitError("SEARCH_TOO_LARGE", f"{error}.") from None
    elif has_classes:
        tree = score(tree, data.values, data.cases, data.usable)
    samples = {"train": data}
    if tree:
        tables.add_tree(tree, data, positive, options, rows)
    if tree and holdout:
        samples["holdout"] = held = data.read_alike(holdout, tree)
        if has_classes:
            scored = score(tree, held.values, held.cases, held.usable)
            tables.add_holdout(scored, held, options, rows)
    found: dict[str, pa.Table | Spool[pa.RecordBatch]] = {**tables.tables_of(rows, sample)}
    if tree and (not has_classes if options.predictions is None else options.predictions):
        found["predictions"] = predictions = call.spool()
        for batch in tables.predict_rows(tree, samples):
            predictions.append(batch)
    for note in notes.list_notes(tree, samples, rows, "predictions" in found, options):
        call.note(note)
    return Outcome(found, options.echo(), rows)


@with_few_full_collections()
def _grow(data: Data, options: Options, rows: Rows, call: Call) -> Tree:
    """Finds the tree, and adds the rows of the family and of cross-validation."""
    forced = {k: data.find_attribute(name, "force_node") for k, name in options.force_node.items()}
    procedure = replace(options.procedure, forced=forced)
    descent = None if options.min_leaf else Descent.plan(data.class_sizes, options.min_n, procedure)
    min_leaf = descent.first if descent else max(options.min_leaf or 1, options.min_n)
    work, cases, usable = _Work(call, options.folds, descent), data.cases, data.usable
    work.check_growing(_FEWEST_PASSES * STEPS_PER_VALUE * len(usable) * len(data.attributes))
    attributes = Attributes.of(data.values, [one.categorical for one in data.attributes])
    at_nodes = NodeCases(attributes, cases, usable, work.tick)
    grower = Grower(at_nodes, procedure, work.tick, work.in_turn)
    family = grower.fit_family(descent or min_leaf)
    chosen, summary = choose_least_d(family), rows["summary"][0]
    summary["min_leaf"] = chosen.min_leaf if chosen else min_leaf
    rejected = grower.splitter.list_rejected(min_leaf)
    tables.add_unstable(rejected, data, rows)
    if chosen is None:
        has_root = next(grower.splitter.find_passing(grower.root, min_leaf), None) is not None
        problem = notes.explain_no_tree(rejected, has_root, data, min_leaf, options)
        tables.add_no_tree(problem, data, rows)
    elif descent:
        tables.add_family(family, chosen, data, options, rows)
    for note in notes.list_growing_notes(chosen, summary, descent or Descent(min_leaf), options):
        call.note(note)
    if options.folds:
        work.begin_folds()
        how = procedure, descent or min_leaf, options.folds, work.tick
        tables.add_validation(cross_validate(attributes, cases, usable, *how), options, rows)
    return chosen.tree if chosen else {}
