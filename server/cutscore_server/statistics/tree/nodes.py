"""The cases at a node, tallied by any attribute with no further sorting.

Each attribute is sorted once, to rank its values. At a node the cases are added up by rank.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from weakref import ref

import numpy as np
from numpy.typing import NDArray

from cutscore_server.statistics.oda.tally import Cases, Tally, tally
from cutscore_server.statistics.oda.work import PIECE_STEPS, Tick, spans
from cutscore_server.statistics.support.arrays import Flags, Floats, Ints
from cutscore_server.statistics.support.parallel import CORES, run_each, run_kernel
from cutscore_server.statistics.support.sorting import sorted_rows
from cutscore_server.statistics.support.stopping import checkpoint
from cutscore_server.statistics.tree.sifting import Finding, Sieve, Weighing, sift
from cutscore_server.statistics.tree.survey import (
    SURVEY,
    Columns,
    Members,
    Room,
    Surveys,
    add_by_code,
    add_by_rank,
    compare_classes,
    make_room,
    weigh,
)
from cutscore_server.statistics.tree.tree import ROOT, Split, depth_of

STEPS_PER_VALUE = 8.0
_STEPS_PER_SORTED_VALUE = 50.0
_STEPS_PER_CALL = 2e4  # of a kernel, with the Python around it
_FEW_VALUES = 255  # with the code for a missing one, they fit a byte


@dataclass(frozen=True)
class Attributes:
    """`values[attribute][row]` is NaN where it is missing.

    `ranks[attribute, row]` is its place in `distinct[attribute]`, or -1. Those that
    `have_few_values` are also side by side in `codes[row]`, as rank + 1. `levels` has all the
    distinct values end to end.
    """

    values: Sequence[Floats]
    categorical: Sequence[bool]
    ranks: Ints
    distinct: Sequence[Floats]
    have_few_values: Flags
    codes: NDArray[np.uint8]
    levels: Floats

    @staticmethod
    def of(values: Sequence[Floats], categorical: Sequence[bool]) -> "Attributes":
        ranks = np.empty((len(values), len(values[0])), np.int32)
        distinct = [np.zeros(0)] * len(values)

        def rank(attributes: range) -> None:
            for a in attributes:
                missing = np.isnan(values[a])
                has = ~missing if missing.any() else slice(None)
                rising = sorted_rows(present := values[a][has])
                ranks[a] = -1
                ranks[a, has] = rising.ranks()
                distinct[a] = present.take(rising.order[rising.new]) + 0.0  # -0.0 becomes 0.0

        run_each(rank, spans(len(values), _STEPS_PER_SORTED_VALUE * len(values[0])))
        few = np.array([len(own) <= min(_FEW_VALUES, ranks.shape[1] / 4) for own in distinct])
        codes = np.empty((few.sum(), ranks.shape[1]), np.uint8)
        for own, a in zip(codes, np.flatnonzero(few), strict=True):
            checkpoint()
            own[:] = ranks[a] + 1
        levels = np.concatenate(distinct)
        distinct = np.split(levels, np.cumsum([*map(len, distinct[:-1])], dtype=np.int64))
        return Attributes(values, categorical, ranks, distinct, few, codes.T.copy(), levels)


@dataclass(frozen=True, eq=False)
class Node:
    """A place in a tree, and the splits that lead to it. `split` is its parent's."""

    number: int = ROOT
    parent: "Node | None" = None
    split: Split | None = None


class NodeCases:
    """Finds and tallies the cases at any node. It serves one thread.

    Only the rows on the way to the latest node are kept, so memory does not grow with the trees.
    A node's tests refer to this object, so it refers to nodes weakly: a cycle would keep the data.
    """

    def __init__(self, attributes: Attributes, cases: Cases, rows: Ints, tick: Tick) -> None:
        self.attributes, self.cases, self.root = attributes, cases, Node()
        self._tick = tick
        size = np.ones(len(rows)) if cases.count is None else cases.count.take(rows)
        actual = cases.stratum.take(rows).astype(np.int8)
        self._path = [(ref(self.root), Members(rows, actual, size))]
        few, values = attributes.have_few_values, np.array([*map(len, attributes.distinct)])
        column = np.where(few, few.cumsum() - 1, -1)
        self._columns = Columns(attributes.ranks, values, np.array(attributes.categorical), column)
        self._room = make_room(int(values.max()), len(rows))
        self._weighing = Weighing.of(cases.weight, int(values.max()), len(rows))
        self._by_code = np.zeros((few.sum(), values[few].max(initial=0) + 1, 2))
        self._latest: tuple[ref[Node], int, Tally] | None = None

    def _members(self, node: Node) -> Members:
        depth = depth_of(node.number)
        is_kept = depth < len(self._path) and self._path[depth][0]() is node
        if node.parent and node.split and not is_kept:
            above = self._members(node.parent)
            own = self._sends(node.split, node.number % 2, above.rows).nonzero()[0]
            members = Members(above.rows.take(own), above.actual.take(own), above.size.take(own))
            self._path[depth:] = [(ref(node), members)]
        return self._path[depth][1]

    def _sends(self, split: Split, side: int, rows: Ints) -> Flags:
        """Each category is looked up once, and the rank of -1 takes the False after them."""
        attributes, a = self.attributes, split.attribute
        if not split.rule.categorical:
            return split.sends(attributes.values[a].take(rows), side)
        by_rank = np.append(split.sends(attributes.distinct[a], side), False)
        return np.asarray(by_rank.take(attributes.ranks[a].take(rows)))

    def tally(self, node: Node, attribute: int) -> Tally:
        """Of the cases that have the attribute, of which there must be some."""
        if self._latest and self._latest[:2] == (ref(node), attribute):
            return self._latest[2]
        members, distinct = self._members(node), self.attributes.distinct[attribute]
        rank, steps = self.attributes.ranks[attribute], STEPS_PER_VALUE * len(members.rows)
        if self.cases.weight is None:
            room = self._room
            found = run_kernel(steps, add_by_rank, rank, len(distinct), members, room)
            running = room.running[: found + 1, None].copy()
            tallied = Tally(distinct.take(room.rank[:found]), running, running)
        else:  # the engine also needs each value's cases in order of weight
            rows = members.rows[rank.take(members.rows) >= 0]
            tallied = tally(self.attributes.values[attribute].take(rows), self.cases.take(rows))
        self._tick(steps)
        self._latest = ref(node), attribute, tallied
        return tallied

    def survey(self, node: Node) -> Surveys:
        """[attribute]."""
        members = self._members(node)
        surveys = self._compare(members)
        if self.cases.weight is not None:
            weight = self.cases.weight.take(members.rows)
            weight /= weight.max()
            by_power = (members._replace(size=members.size * weight**power) for power in (1, 2))
            weigh(surveys, *map(self._compare, by_power))
        return surveys

    def sift(self, node: Node, surveys: Surveys, sieve: Sieve) -> Finding | None:
        """Of the strongest attribute that waits in the node's surveys, and may pass."""
        members, levels = self._members(node), self.attributes.levels
        longest = STEPS_PER_VALUE * len(members.rows) * len(surveys)
        tables = self._columns, levels, members, self._room, self._weighing
        finding, tallied = run_kernel(longest, sift, surveys, sieve, *tables)
        self._tick(_STEPS_PER_CALL + STEPS_PER_VALUE * len(members.rows) * tallied)
        return finding if finding.attribute >= 0 else None

    def _compare(self, members: Members) -> Surveys:
        columns, by_code, rows = self._columns, self._by_code, len(members.rows)
        surveys, coded = np.zeros(len(columns.values), SURVEY), len(by_code)
        by_code.fill(0)
        run_kernel(rows * coded, add_by_code, self.attributes.codes, members, by_code)
        steps = 1 + STEPS_PER_VALUE * rows * (len(surveys) - coded)
        self._tick(_STEPS_PER_CALL + rows * coded + steps)

        def compare(columns: Columns, room: Room, surveys: Surveys) -> None:
            run_kernel(steps, compare_classes, columns, by_code, members, room, surveys)

        def compare_some(piece: range) -> None:
            some, room = slice(piece.start, piece.stop), make_room(len(self._room.sums), rows)
            compare(Columns._make(part[some] for part in columns), room, surveys[some])

        if steps < PIECE_STEPS:
            compare(columns, self._room, surveys)
        else:
            each = math.ceil(len(surveys) / CORES)
            run_each(compare_some, spans(len(surveys), steps / len(surveys), at_least=each))
        return surveys
