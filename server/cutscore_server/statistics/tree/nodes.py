"""The cases at a node, tallied by any attribute with no further sorting.

Each attribute is sorted once, to rank its values. At a node the cases are added up by rank.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from weakref import ref

import numpy as np
from numpy.typing import NDArray

from cutscore_server.statistics.oda.random_streams import Keys
from cutscore_server.statistics.oda.tally import Cases, Tally
from cutscore_server.statistics.oda.work import PIECE_STEPS, Tick, spans
from cutscore_server.statistics.support.arrays import Flags, Floats, Ints
from cutscore_server.statistics.support.compiled import frozen
from cutscore_server.statistics.support.parallel import CORES, run_each, run_kernel
from cutscore_server.statistics.support.sorting import sorted_rows
from cutscore_server.statistics.support.stopping import checkpoint
from cutscore_server.statistics.tree.gaps import STEPS_PER_WEIGHT, Table, make_table
from cutscore_server.statistics.tree.sifting import NONE_LEFT, UNFINISHED, Finding, Sieve, sift
from cutscore_server.statistics.tree.survey import (
    STEPS_PER_VALUE,
    SURVEY,
    Columns,
    Members,
    Room,
    Surveys,
    add_by_code,
    compare_classes,
    make_room,
    weigh,
)
from cutscore_server.statistics.tree.tree import ROOT, Split, depth_of

_STEPS_PER_SORTED_VALUE = 50.0
_STEPS_PER_CALL = 2e4  # of a kernel, with the Python around it
_FEW_VALUES = 255  # with the code for a missing one, they fit a byte


@dataclass(frozen=True)
class Attributes:
    """`values[attribute][row]` is NaN where it is missing.

    `ranks[attribute, row]` is its place in `distinct[attribute]`, or -1. Those that
    `have_few_values` are also side by side in `codes[row]`, as rank + 1. For kernels,
    `levels[attribute]` begins with the distinct values.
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
        levels, distinct = np.empty(ranks.shape), [np.zeros(0)] * len(values)

        def rank(attributes: range) -> None:
            for a in attributes:
                missing = np.isnan(values[a])
                has = ~missing if missing.any() else slice(None)
                rising = sorted_rows(present := values[a][has])
                ranks[a] = -1
                ranks[a, has] = rising.ranks()
                distinct[a] = levels[a, : np.count_nonzero(rising.new)]
                distinct[a][:] = present.take(rising.order[rising.new]) + 0.0  # -0.0 becomes 0.0

        run_each(rank, spans(len(values), _STEPS_PER_SORTED_VALUE * len(values[0])))
        few = np.array([len(own) <= min(_FEW_VALUES, ranks.shape[1] / 4) for own in distinct])
        codes = np.empty((few.sum(), ranks.shape[1]), np.uint8)
        for own, a in zip(codes, np.flatnonzero(few), strict=True):
            checkpoint()
            own[:] = ranks[a] + 1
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
        self._weight = None if cases.weight is None else frozen(cases.weight)
        if cases.weight is not None:
            rows = rows.take(sorted_rows(*cases.take(rows).keys()).order)
        size = np.ones(len(rows)) if cases.count is None else cases.count.take(rows)
        actual = cases.stratum.take(rows).astype(np.int8)
        self._path = [(ref(self.root), Members(rows, actual, size))]
        few, values = attributes.have_few_values, np.array([*map(len, attributes.distinct)])
        column = np.where(few, few.cumsum() - 1, -1)
        categorical = np.array(attributes.categorical)
        self._columns = Columns(attributes.ranks, attributes.levels, values, categorical, column)
        self._room = make_room(int(values.max()), len(rows))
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

    def make_table(self, node: Node, attribute: int) -> Table:
        """Of the cases that have the attribute. It lasts only until this object's next use."""
        members, attributes = self._members(node), self.attributes
        steps = len(members.rows) * (STEPS_PER_VALUE if self._weight is None else STEPS_PER_WEIGHT)
        self._tick(_STEPS_PER_CALL + steps)
        own = attributes.ranks[attribute], attributes.distinct[attribute]
        return run_kernel(steps, make_table, *own, members, self._weight, self._room)

    def tally(self, node: Node, attribute: int) -> Tally:
        """The same for UniODA's engine. Some cases must have the attribute."""
        if not (self._latest and self._latest[:2] == (ref(node), attribute)):
            table = self.make_table(node, attribute)
            count = table.size[:, None].copy()
            if self._weight is not None:
                tallied = Tally(table.values, count, table.mass[:, None], True, table.cells)
            else:
                tallied = Tally(table.values, count, count)
            self._latest = ref(node), attribute, tallied
        return self._latest[2]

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

    def sift(self, node: Node, surveys: Surveys, sieve: Sieve, keys: Keys) -> Finding | None:
        """Of the strongest attribute that waits in the node's surveys, and may pass."""
        members, attribute = self._members(node), UNFINISHED
        cases = self._columns, members, self._weight, keys, self._room
        while attribute == UNFINISHED:
            longest = STEPS_PER_VALUE * len(members.rows)
            finding, steps = run_kernel(longest, sift, surveys, sieve, *cases)
            self._tick(_STEPS_PER_CALL + steps)
            attribute = finding.attribute
        return None if attribute == NONE_LEFT else finding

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
