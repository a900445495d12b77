"""Stratified cross-validation of the whole procedure: growing, pruning, enumerating and choosing.

Here a fold is one of the parts into which the cases are dealt. Each is scored by the tree that the
other folds give, and the results are pooled in one confusion table.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cutscore_server.statistics.oda.performance import Confusion
from cutscore_server.statistics.oda.random_streams import (
    GOLDEN,
    hypergeometric,
    scramble,
    stream_keys,
)
from cutscore_server.statistics.oda.tally import Cases
from cutscore_server.statistics.oda.work import Tick
from cutscore_server.statistics.support.arrays import Floats, Ints
from cutscore_server.statistics.support.compiled import kernel
from cutscore_server.statistics.support.parallel import ordered_map, run_kernel
from cutscore_server.statistics.support.sorting import sorted_rows
from cutscore_server.statistics.support.stopping import CancelFlag, checkpoint, is_cancelled
from cutscore_server.statistics.tree.growing import Descent, Grower, choose_least_d
from cutscore_server.statistics.tree.nodes import Attributes, NodeCases
from cutscore_server.statistics.tree.procedure import Procedure
from cutscore_server.statistics.tree.tree import Side, list_leaves, score, tabulate

ITERATIONS_IN_A_FOLD = 2000
# With fewer rows x attributes and no weights, the work is mostly Python's, and threads take turns.
_VALUES_WORTH_THREADS = 1_000_000
_STEPS_PER_DEALT_ROW = 100.0


class Validation(NamedTuple):
    """Where a fold has no tree, half of each of its cases goes to either class: that is chance."""

    confusion: Confusion
    folds: int
    folds_without_tree: int


def cross_validate(
    attributes: Attributes,
    cases: Cases,
    rows: Ints,
    procedure: Procedure,
    leaves: int | Descent,
    folds: int,
    tick: Tick,
) -> Validation:
    """Of the cases in these rows. `leaves` is as in `Grower.fit_family`."""
    rows, size = _merge_like_rows(attributes, cases, rows)
    enough = procedure.min_classified * (folds - 1) // folds
    procedure = replace(procedure, min_classified=enough, most_iterations=ITERATIONS_IN_A_FOLD)

    def select(sizes: Floats) -> tuple[Cases, Ints]:
        count = np.zeros(len(cases.stratum))
        count[rows] = sizes
        return replace(cases, count=count), np.flatnonzero(count)

    def validate(held: Floats) -> tuple[list[Side], bool]:
        grower = Grower(NodeCases(attributes, *select(size - held), tick), procedure, tick)
        if chosen := choose_least_d(grower.fit_family(leaves)):
            scored = score(chosen.tree, attributes.values, *select(held))
            return list(list_leaves(scored).values()), False
        mass = held if cases.weight is None else held * cases.weight.take(rows)
        halves = [
            np.bincount(cases.stratum.take(rows), part / 2, 2).tolist() for part in (held, mass)
        ]
        return [Side(0, *halves), Side(1, *halves)], True

    is_light = cases.weight is None and len(rows) * len(attributes.values) < _VALUES_WORTH_THREADS
    each = map if is_light else ordered_map
    results = list(each(validate, _deal(cases.stratum.take(rows), size, folds, procedure.seed)))
    confusion = tabulate([side for sides, _ in results for side in sides])
    return Validation(confusion, len(results), sum(has_no_tree for _, has_no_tree in results))


def _merge_like_rows(attributes: Attributes, cases: Cases, rows: Ints) -> tuple[Ints, Floats]:
    """One of each set of like rows, and the set's cases, in the order of a hash of their values.

    So the folds depend neither on the order of the rows, nor on whether they come with counts.
    """
    key = cases.stratum.astype(np.uint64)
    weights = [] if cases.weight is None else [cases.weight.view(np.uint64)]
    for part in (*attributes.ranks, *weights):
        checkpoint()
        key = scramble(GOLDEN * key + scramble(part.astype(np.uint64) + GOLDEN))
    count = None if cases.count is None else cases.count.take(rows)
    first, size = sorted_rows(key.take(rows)).distinct(count)
    return rows.take(first), size


def _deal(actual: Ints, size: Floats, folds: int, seed: int) -> Iterator[Floats]:
    """[row]: the cases of each fold in turn, drawn at random. Each has its share of each class."""
    left, actual = size.copy(), actual.astype(np.int8)
    for fold, key in enumerate(stream_keys(seed, "folds", range(folds))):
        urn = np.bincount(actual, left, 2).astype(np.float64)
        # The first class's odd cases go to the first folds, and the second's to the last.
        wanted = np.array([np.ceil(urn[0] / (folds - fold)), urn[1] // (folds - fold)])
        held = run_kernel(_STEPS_PER_DEALT_ROW * len(size), _draw, actual, left, urn, wanted, key)
        left -= held
        if held.any():
            yield held


@kernel
def _draw(
    actual: Ints, size: Floats, urn: Floats, wanted: Floats, key: np.uint64, flag: CancelFlag
) -> Floats:
    """[row]: how many of a row's cases are among the `wanted[class]` drawn from `urn[class]`."""
    drawn, place = np.zeros(len(size)), 0
    for row in range(len(size)):
        if is_cancelled(flag):
            break
        c = actual[row]
        drawn[row], place = hypergeometric(urn[c], size[row], wanted[c], key, place)
        urn[c] -= size[row]
        wanted[c] -= drawn[row]
    return drawn
