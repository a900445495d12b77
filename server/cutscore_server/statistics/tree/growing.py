"""Grows trees, enumerates their top nodes, and chooses among the descendant family."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice, product
from typing import NamedTuple

from cutscore_server.statistics.oda.performance import ROUNDING
from cutscore_server.statistics.oda.work import Tick, TooLargeError
from cutscore_server.statistics.tree.nodes import Node, NodeCases
from cutscore_server.statistics.tree.procedure import Enumeration, Procedure
from cutscore_server.statistics.tree.pruning import Pruning, find_doubtful
from cutscore_server.statistics.tree.splitting import Splitter
from cutscore_server.statistics.tree.tree import ROOT, Figures, Split, Tree

MAX_ENUMERATED_TREES = 10_000
# With more cases than this, the family starts at this share of the smaller class.
LARGE_SAMPLE, FIRST_SHARE = 1000, 0.1
# With more cases than this, its members are enumerated only from this share of the cases.
VERY_LARGE_SAMPLE, ENUMERATED_SHARE = 10_000, 0.1
_STEPS_PER_PRUNED_SPLIT = 1e4  # mostly in Python


class Member(NamedTuple):
    """The best tree whose splits have `min_leaf` cases on each side."""

    min_leaf: int
    tree: Tree
    figures: Figures


class _Branch(NamedTuple):
    """A branch is the same for any greater `min_leaf`, up to its `smallest_side`."""

    tree: Tree
    smallest_side: int


class Descent(NamedTuple):
    """The family starts at `first`. Below `enumerated_from` its members are greedy trees."""

    first: int
    enumerated_from: int = 0

    @staticmethod
    def plan(class_sizes: Sequence[float], least: int, procedure: Procedure) -> "Descent":
        """From 1, a large sample would have hundreds of members, each with thousands of nodes."""
        cases = sum(class_sizes)
        first = int(FIRST_SHARE * min(class_sizes)) if cases > LARGE_SAMPLE else 1
        is_slow = cases > VERY_LARGE_SAMPLE and procedure.enumerate != "none"
        return Descent(max(first, least, 1), int(ENUMERATED_SHARE * cases) if is_slow else 0)


def choose_least_d(family: Sequence[Member]) -> Member | None:
    """The earlier member keeps a tie. An ESS of 0 or less has no D, and comes last."""
    d = [math.inf if math.isnan(member.figures.d) else member.figures.d for member in family]
    return next((m for m, own in zip(family, d, strict=True) if own <= min(d) + ROUNDING), None)


def _list_places(sizes: Sequence[float]) -> Iterable[int]:
    return range(len(sizes))


class Grower:
    """Finds the trees of one sample, which share the work at the nodes they have in common.

    `in_turn` is given the sizes of the roots, or of a split's sides, and hands out their places as
    each is to be grown, so that a caller may foresee the work. It sees only the first greedy member
    and the first enumerated one, since the others reuse their branches.
    """

    def __init__(
        self,
        cases: NodeCases,
        procedure: Procedure,
        tick: Tick,
        in_turn: Callable[[Sequence[float]], Iterable[int]] = _list_places,
    ) -> None:
        self._in_turn, self._watchers = in_turn, {"none": in_turn, procedure.enumerate: in_turn}
        self.splitter = Splitter(cases, procedure, tick)
        self.root, self._procedure, self._tick = cases.root, procedure, tick
        self._children: dict[Split, list[Node]] = {}
        self._branches: dict[Split, _Branch] = {}
        self._prunings: dict[tuple[Split, ...], Pruning] = {}

    def fit_family(self, leaves: int | Descent) -> list[Member]:
        """The tree for one `min_leaf`, or the descendant family.

        Each descendant must have larger leaves than the smallest of the one before.
        """
        how = self._procedure.enumerate
        if isinstance(leaves, int):
            return [member] if (member := self._fit(leaves, how)) else []
        family, (min_leaf, enumerated_from) = [], leaves
        while min_leaf < enumerated_from:
            member = self._fit(min_leaf, "none")
            if member and member.figures.smallest_leaf < enumerated_from:
                family.append(member)
                min_leaf = member.figures.smallest_leaf + 1
            else:
                min_leaf = enumerated_from
        while member := self._fit(min_leaf, how):
            family.append(member)
            min_leaf = member.figures.smallest_leaf + 1
        return family

    def _fit(self, min_leaf: int, how: Enumeration) -> Member | None:
        """The highest ESS wins, and the earlier tree keeps a tie."""
        best, to_beat = None, -math.inf
        for grown in self._enumerate(min_leaf, how):
            if (splits := tuple(grown.values())) not in self._prunings:
                self._tick(_STEPS_PER_PRUNED_SPLIT * len(splits))
                self._prunings[splits] = Pruning(grown, self._procedure)
            if self._prunings[splits].may_reach(to_beat):
                tree, figures = self._prunings[splits].result
                if (
                    figures.cases >= self._procedure.min_classified
                    and figures.weighted_ess > to_beat
                ):
                    best, to_beat = Member(min_leaf, tree, figures), figures.weighted_ess + ROUNDING
        return best

    def _enumerate(self, min_leaf: int, how: Enumeration) -> Iterator[Tree]:
        """The greedy tree; each passing root, grown; each alone; then every top three nodes."""
        root = self.root
        roots = list(islice(self.splitter.find_passing(root, min_leaf), how == "none" or None))
        order = roots[:1] + sorted(roots[1:], key=lambda split: split.attribute)
        roots.sort(key=lambda split: split.attribute)
        if how == "full":
            self._check_full(roots, min_leaf)
        self._in_turn = self._watchers.pop(how, _list_places)
        yield from (self._grow(root, order[k], min_leaf) for k in self._in_turn([1] * len(order)))
        self._in_turn = _list_places
        if how != "none" and self._procedure.forced.keys() <= {ROOT}:
            yield from ({ROOT: split} for split in roots)
        for split in roots if how == "full" else ():
            branches = (self._vary(child, min_leaf) for child in self._below(root, split))
            yield from ({ROOT: split} | first | second for first, second in product(*branches))

    def _check_full(self, roots: Sequence[Split], min_leaf: int) -> None:
        trees = 0
        for split in roots:
            passing = (
                self.splitter.find_passing(n, min_leaf) for n in self._below(self.root, split)
            )
            trees += math.prod(1 + len(list(splits)) for splits in passing)
            if trees > MAX_ENUMERATED_TREES:
                raise TooLargeError(
                    f"`enumerate` full would compare over {MAX_ENUMERATED_TREES:,} trees, which is "
                    "the limit. Use root, or name fewer attributes"
                )

    def _vary(self, node: Node, min_leaf: int) -> list[Tree]:
        """The node as a leaf, and grown from each attribute that passes there, in their order."""
        splits = sorted(self.splitter.find_passing(node, min_leaf), key=lambda s: s.attribute)
        grown = [self._grow(node, split, min_leaf) for split in splits]
        return grown if grown and node.number in self._procedure.forced else [{}, *grown]

    def _grow(self, node: Node, split: Split, min_leaf: int) -> Tree:
        """The branch with this split at its top, and below it the strongest that passes."""
        branch = self._branches.get(split)
        if branch is None or branch.smallest_side < min_leaf:
            tree, smallest = {node.number: split}, split.smaller_side
            for side in self._in_turn([side.cases for side in split.sides]):
                child = self._below(node, split)[side]
                if strongest := next(self.splitter.find_passing(child, min_leaf), None):
                    tree |= self._grow(child, strongest, min_leaf)
                    smallest = min(smallest, self._branches[strongest].smallest_side)
            branch = self._branches[split] = _Branch(tree, smallest)
            if self._procedure.prune and not self._prunings:
                # The first tree is sure to be pruned. Testing now lets that work be foreseen too.
                find_doubtful(
                    {node.number: split}, self._procedure.prune_level, len(self._branches)
                )
        return branch.tree

    def _below(self, node: Node, split: Split) -> list[Node]:
        if split not in self._children:
            self._children[split] = [Node(2 * node.number + s, node, split) for s in (0, 1)]
        return self._children[split]
