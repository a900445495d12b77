"""Pruning: by Sidak's criterion, and then to the best subtree."""

import math
from collections.abc import Collection
from functools import lru_cache

import numpy as np

from cutscore_server.statistics.oda.inference.multiplicity import sidak_level
from cutscore_server.statistics.support.arrays import Floats, Ints
from cutscore_server.statistics.support.lazy import lazy
from cutscore_server.statistics.tree.procedure import Procedure
from cutscore_server.statistics.tree.significance import is_below
from cutscore_server.statistics.tree.tree import ROOT, Figures, Side, Tree, list_leaves, path_to

# A branch of up to 13 leaves has no more subtrees than this.
MOST_SUBTREES = 200
# So little that it only breaks ties, in favour of the smaller tree.
_COST_OF_A_LEAF = 1e-13
_BOUND_ERROR = 1e-6

_sidak_level = lru_cache(maxsize=1024)(sidak_level)


class Pruning:
    """Of one tree, done only as far as it takes to see that the tree can't win.

    Forced splits stay, with those above them.
    """

    def __init__(self, tree: Tree, procedure: Procedure) -> None:
        self._tree, self._procedure = tree, procedure
        self._kept = {above for node in procedure.forced if node in tree for above in path_to(node)}
        self._bound, self._is_tested = _bound_ess(tree), not procedure.prune

    def may_reach(self, ess: float) -> bool:
        """Whether the root stays, and the pruned tree may have this weighted ESS."""
        if self._bound >= ess and not self._is_tested:
            self._tree = _drop_not_significant(self._tree, self._procedure.prune_level, self._kept)
            self._bound, self._is_tested = _bound_ess(self._tree), True
        return self._bound >= ess and bool(self._tree)

    @lazy
    def result(self) -> tuple[Tree, Figures]:
        """Of a tree that `may_reach` some ESS."""
        tree, procedure = self._tree, self._procedure
        if procedure.prune and len(tree) > 1:
            tree = _find_best_subtree(tree, procedure.prune_priors, self._kept)
        return tree, Figures.of(tree)


def _bound_ess(tree: Tree) -> float:
    """No subtree's ESS is higher: each error is taken as a share of its class at the root."""
    if not tree:
        return -math.inf
    below, above = tree[ROOT].sides
    worth = [1 / (below.mass[c] + above.mass[c]) for c in (0, 1)]
    least: dict[int, float] = {}
    for node, split in reversed(tree.items()):
        errors = 0.0
        for child, (predicted, _, mass) in enumerate(split.sides, 2 * node):
            as_leaf = mass[1 - predicted] * worth[1 - predicted]
            errors += min(as_leaf, least[child]) if child in least else as_leaf
        least[node] = errors
    return 100 * (1 - least[ROOT]) + _BOUND_ERROR


def find_doubtful(tree: Tree, level: float, splits: int) -> dict[int, float]:
    """[node]: the p values that are not below Sidak's strictest level for so many splits."""
    strictest = _sidak_level(level, splits)
    tests = ((node, split.significance) for node, split in tree.items())
    return {node: test.p().value for node, test in tests if test and not test.is_below(strictest)}


def _drop_not_significant(tree: Tree, level: float, kept: Collection[int]) -> Tree:
    """Holds the i-th smallest of K p values against 1 - (1 - level)^(1 / (K - i + 1)).

    While any fails, the failing split with the largest p goes, with all below it. Of equal p
    values the later node counts as the larger. One below the strictest level needs no closer look.
    """
    tree, doubtful = dict(tree), find_doubtful(tree, level, len(tree))
    tests = {node: split.significance for node, split in tree.items() if split.significance}
    rising = sorted(doubtful, key=lambda node: (float(f"{doubtful[node]:.9e}"), node))
    passed: list[int] = []
    while rising:
        node = rising.pop()
        if node not in tree or tests[node].is_below(_sidak_level(level, len(tree))):
            continue
        if node in kept or is_below(doubtful[node], _sidak_level(level, len(passed) + 1)):
            passed.append(node)
        else:  # the levels of those that have passed can only rise
            _cut_off(tree, node)
            passed = [other for other in passed if other in tree]
    return tree


def _cut_off(tree: Tree, node: int) -> None:
    if tree.pop(node, None):
        _cut_off(tree, 2 * node)
        _cut_off(tree, 2 * node + 1)


def _sum_up(leaf: Side, priors: bool) -> list[float]:
    """Each class's correct mass, each class's mass, and the number of leaves. These add up.

    Without priors the classes are pooled, so that mean sensitivity is overall accuracy.
    """
    correct = leaf.mass[leaf.predicted]
    if not priors:
        return [correct, correct, sum(leaf.mass), sum(leaf.mass), 1]
    return [correct * (leaf.predicted == 0), correct * leaf.predicted, *leaf.mass, 1]


def _find_best_subtree(tree: Tree, priors: bool, kept: Collection[int]) -> Tree:
    """Of the subtrees that keep the root, the one with the highest ESS, and the smaller in a tie.

    From the leaves up, a node's subtrees are the leaf and each pair of its children's. Where no
    case is lost on the way down, ESS is a sum over leaves, and only a node's best subtree matters.
    Otherwise the classes' totals depend on the subtree, and `MOST_SUBTREES` are kept. If there are
    more, those go on that do most for the whole tree's ESS, to first order. That is not exact.
    """
    sums = {2 * k + s: _sum_up(tree[k].sides[s], priors) for k in tree for s in (0, 1)}
    leaves = list_leaves(tree)
    is_whole = sum(s.cases for s in leaves.values()) == sum(s.cases for s in tree[ROOT].sides)
    most = 1 if is_whole else MOST_SUBTREES
    whole = np.array([sums[node] for node in leaves]).sum(axis=0)
    correct, mass = whole[:2], whole[2:4]
    slope = np.array([*(1 / mass), *(-correct / mass / mass), -_COST_OF_A_LEAF])
    # A node's subtrees as [subtree, sum], and each one's place among the pairs, or -1 for the leaf.
    subtrees: dict[int, Floats] = {node: np.array([sums[node]]) for node in leaves}
    places: dict[int, Ints] = {}
    for node in reversed(tree):
        pairs = (subtrees[2 * node][:, None] + subtrees[2 * node + 1]).reshape(-1, 5)
        if node == ROOT:
            merit = (pairs[:, :2] / pairs[:, 2:4]).sum(axis=1) - _COST_OF_A_LEAF * pairs[:, 4]
            places[node] = merit.argmax(keepdims=True)
            break
        choices = pairs if node in kept else np.concatenate(([sums[node]], pairs))
        best = (-choices @ slope).argsort(kind="stable")[:most]
        subtrees[node], places[node] = choices[best], best - (node not in kept)
    chosen, pruned = {ROOT: 0}, {}
    for node, split in tree.items():
        if node in chosen and (pair := int(places[node][chosen[node]])) >= 0:
            chosen[2 * node], chosen[2 * node + 1] = divmod(pair, len(subtrees[2 * node + 1]))
            pruned[node] = split
    return pruned
