"""A tree, the figures that follow from its leaves, and the scoring of cases."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from cutscore_server.statistics.oda.performance import Confusion, Performance, d_statistic
from cutscore_server.statistics.oda.rule import Rule
from cutscore_server.statistics.oda.tally import Cases, Tally, tally
from cutscore_server.statistics.support.arrays import Flags, Floats, Ints
from cutscore_server.statistics.support.lazy import lazy
from cutscore_server.statistics.support.stopping import checkpoint
from cutscore_server.statistics.tree.significance import Significance

ROOT = 1
# In place of a leaf, for a case that lacks an attribute on its path, or has a category new there.
NO_LEAF = 0


class Side(NamedTuple):
    """The class that one side of a split predicts, and its cases and their mass, by class."""

    predicted: int
    size: Sequence[float] = (0.0, 0.0)
    mass: Sequence[float] = (0.0, 0.0)

    @property
    def cases(self) -> int:
        return int(sum(self.size))


@dataclass(frozen=True, eq=False)
class Split:
    """The labels of `rule` are sides, not classes. Only a split that was grown has a test."""

    attribute: int
    rule: Rule
    sides: tuple[Side, Side]
    significance: Significance | None = None

    @staticmethod
    def of(attribute: int, rule: Rule, first: int) -> "Split":
        """From a rule whose labels are classes. Side 0 is the one that predicts class `first`."""
        by_side = Rule(rule.points, rule.labels ^ first, rule.categorical)
        return Split(attribute, by_side, (Side(first), Side(1 - first)))

    @lazy
    def smaller_side(self) -> int:
        return min(self.sides[0].cases, self.sides[1].cases)

    def sends(self, values: Floats, side: int) -> Flags:
        """Marks the values that go to one side. A comparison is much quicker than `predict`."""
        if self.rule.categorical:
            return np.asarray(self.rule.predict(values) == side)
        return np.asarray(values > self.rule.points[0] if side else values <= self.rule.points[0])

    def fill(self, cases: Tally | None, significance: Significance | None = None) -> "Split":
        """The same split, with these cases on its sides, and their test."""
        count = mass = [[0.0, 0.0]] * 2
        if cases is not None:
            table = Confusion.of_rule(self.rule, cases)
            count, mass = table.count[0].T.tolist(), table.mass[0].T.tolist()
        first, second = (Side(self.sides[s].predicted, count[s], mass[s]) for s in (0, 1))
        return Split(self.attribute, self.rule, (first, second), significance)


# The splits by node, each after its parent. An empty one is no tree.
Tree: TypeAlias = dict[int, Split]


def list_leaves(tree: Tree) -> dict[int, Side]:
    sides = ((2 * node + s, split.sides[s]) for node, split in tree.items() for s in (0, 1))
    return {node: side for node, side in sides if node not in tree}


def depth_of(node: int) -> int:
    """The splits above a node."""
    return node.bit_length() - 1


def path_to(node: int) -> list[int]:
    """The nodes from the root down to this one."""
    return [node >> up for up in range(depth_of(node), -1, -1)]


def tabulate(sides: Sequence[Side]) -> Confusion:
    """The confusion table of some leaves."""
    count, mass = ([[0.0] * 3, [0.0] * 3] for _ in range(2))
    for side in sides:
        for actual in (0, 1):
            count[actual][side.predicted] += side.size[actual]
            mass[actual][side.predicted] += side.mass[actual]
    return Confusion(np.array([count]), np.array([mass]))


def weighted_ess(confusion: Confusion) -> float:
    """The ESS that decides. Without weights it is the plain one."""
    return Performance.of(confusion.mass[0]).ess


class Figures(NamedTuple):
    """Of the cases that reach a leaf. D = leaves x (100 / ESS - 1), by the ESS that decides."""

    confusion: Confusion
    weighted_ess: float
    leaves: int
    cases: int
    smallest_leaf: int

    @staticmethod
    def of(tree: Tree) -> "Figures":
        leaves = list(list_leaves(tree).values())
        confusion, sizes = tabulate(leaves), [leaf.cases for leaf in leaves]
        return Figures(confusion, weighted_ess(confusion), len(leaves), sum(sizes), min(sizes))

    @property
    def d(self) -> float:
        return d_statistic(self.weighted_ess, self.leaves)


def _descend(tree: Tree, values: Sequence[Floats], rows: Ints) -> Iterator[tuple[int, Ints]]:
    """Each node, split or leaf, with those of the rows that reach it."""
    waiting = [(ROOT, rows)]
    while waiting:
        checkpoint()
        node, rows = waiting.pop()
        yield node, rows
        if split := tree.get(node):
            own = values[split.attribute].take(rows)
            waiting += [(2 * node + s, rows.compress(split.sends(own, s))) for s in (0, 1)]


def find_leaves(tree: Tree, values: Sequence[Floats], size: int) -> Ints:
    """[row]: the leaf that each of so many rows of `values[attribute]` reaches, or `NO_LEAF`."""
    leaves = np.full(size, NO_LEAF, np.int64)
    for node, rows in _descend(tree, values, np.arange(size)):
        if node not in tree:
            leaves[rows] = node
    return leaves


def predict(tree: Tree, reached: Ints) -> Ints:
    """The class that each of these leaves predicts, and -1 for `NO_LEAF`."""
    leaves = dict(sorted(list_leaves(tree).items()))
    classes = np.array([-1, *(leaf.predicted for leaf in leaves.values())])
    return classes.take(np.searchsorted([NO_LEAF, *leaves], reached))


def score(tree: Tree, values: Sequence[Floats], cases: Cases, rows: Ints) -> Tree:
    """The same tree, with the cases in these rows on the sides of its splits."""
    scored = dict(tree)
    for node, reaching in _descend(tree, values, rows):
        if split := tree.get(node):
            own = values[split.attribute].take(reaching)
            has = ~np.isnan(own)
            tallied = tally(own[has], cases.take(reaching[has])) if has.any() else None
            scored[node] = split.fill(tallied)
    return scored
