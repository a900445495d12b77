"""Permutes an attribute against class and weight, within groups, a batch of draws at a time.

A case keeps its class and weight together, as its type, and every arrangement of a group's types
over its values is equally likely. The draw is the last axis of most arrays, so that scoring can use
vector instructions.
"""

from dataclasses import dataclass

import numpy as np

from cutscore_server.statistics.oda.random_streams import Keys, hypergeometric, uniform
from cutscore_server.statistics.oda.tally import Cases, Tally, TallyCells
from cutscore_server.statistics.support.arrays import Floats, Ints
from cutscore_server.statistics.support.compiled import kernel
from cutscore_server.statistics.support.lazy import lazy
from cutscore_server.statistics.support.parallel import run_kernel
from cutscore_server.statistics.support.sorting import sorted_rows
from cutscore_server.statistics.support.stopping import CancelFlag, is_cancelled

STEPS_PER_TABLE_CELL = 60.0
_STEPS_PER_SELECTION = 0.15  # for each class, and twice that for the random number


def shuffle_steps(cases: float) -> float:
    """The work of shuffling and tabulating cases, which grows once they outgrow the cache."""
    return cases * (3.0 if cases <= 100_000 else 20.0)


@dataclass(frozen=True)
class CaseTypes:
    """[type], group by group: pairs of stratum and weight, and how many cases each has."""

    stratum: Ints
    weight: Floats
    count: Floats
    classes: int

    @staticmethod
    def of(cases: Cases) -> "CaseTypes":
        """The distinct pairs, in order of stratum and weight."""
        rows, count = sorted_rows(*cases.keys()).distinct(cases.count)
        return CaseTypes(*cases.strata_and_weights(rows), count, cases.classes)

    @lazy
    def unpermuted(self) -> Ints:
        """[case, 1]: each case's type, in order."""
        types = np.arange(len(self.count), dtype=np.int32)
        return types.repeat(self.count.astype(np.int64)).reshape(-1, 1)

    @lazy
    def _group_ends(self) -> Ints:
        return np.bincount(self.stratum // self.classes, self.count).astype(np.int64).cumsum()

    def permute(self, keys: Keys) -> Ints:
        """[case, draw]: the type that each draw gives each case."""
        permuted = np.full((len(self.unpermuted), len(keys)), self.unpermuted)
        run_kernel(shuffle_steps(permuted.size), _shuffle, permuted, self._group_ends, keys)
        return permuted

    def tabulate(self, permuted: Ints, value: Ints, values: int, strata: int) -> Floats:
        """[value, stratum, draw]: the mass in each cell. `value[case]` is -1 where missing."""
        mass, steps = np.zeros((values, strata, permuted.shape[1])), shuffle_steps(permuted.size)
        run_kernel(steps, _tabulate, permuted, value, self.stratum, self.weight, mass)
        return mass


class PermutationSampler:
    """Shuffles the cases, selects a class for each in turn, or draws tables with the same margins.

    The three give the same distribution, so it takes the least work. Only unweighted cases can be
    selected. One draw takes `steps`, and its sums have `terms` terms.
    """

    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._strata = tally.groups * tally.classes
        shuffled = shuffle_steps(tally.cases)
        selected = _STEPS_PER_SELECTION * (tally.classes + 2) * tally.cases + tally.count.size
        self._selects = not tally.weighted and selected < shuffled
        by_case = selected if self._selects else shuffled
        # A table has at least this many cells, which often settles it with no need to sort.
        filled = len(tally.cells.size) if tally.weighted else tally.count[1:].size
        self.by_table = STEPS_PER_TABLE_CELL * filled < by_case and (
            STEPS_PER_TABLE_CELL * len(tally.values) * len(self._distinct_types.count) < by_case
        )
        self.terms = len(tally.values) * len(self._types.count) if self.by_table else tally.cases
        self.steps = STEPS_PER_TABLE_CELL * self.terms if self.by_table else by_case

    def draw_masses(self, keys: Keys) -> Floats:
        """[value, stratum, draw]: the mass that each permutation puts in each cell."""
        types, values = self._types, len(self._tally.values)
        if not (self.by_table or self._selects):
            return types.tabulate(types.permute(keys), self._value_of_case, values, self._strata)
        table = self._draw_tables(keys)
        if not self._tally.weighted:
            return table
        starts = np.searchsorted(types.stratum, np.arange(self._strata))
        return np.add.reduceat(table * types.weight[:, None], starts, axis=1)

    def draw_cells(self, keys: Keys) -> TallyCells:
        """Each permutation as cells in order of value, some empty. Arrays are [draw, cell]."""
        types = self._types
        if self.by_table:
            size: Floats = self._draw_tables(keys).reshape(self.terms, -1).T
            value, of_type = np.divmod(np.arange(self.terms), len(types.count))
        else:
            order = np.argsort(self._value_of_case, kind="stable")
            value, size = self._value_of_case[order].astype(np.int64), np.ones(1)
            of_type = types.permute(keys).take(order, axis=0).T
        parts = value, types.stratum.take(of_type), types.weight.take(of_type), size
        return TallyCells._make(np.full((len(keys), self.terms), part) for part in parts)

    @lazy
    def _distinct_types(self) -> CaseTypes:
        tally = self._tally
        if tally.weighted:
            _, stratum, weight, size = tally.cells
            return CaseTypes.of(Cases(stratum, tally.groups, tally.classes, weight, size))
        totals = tally.count[-1].ravel()
        return CaseTypes(np.arange(self._strata), np.ones(len(totals)), totals, tally.classes)

    @lazy
    def _types(self) -> CaseTypes:
        tally = self._tally
        if self.by_table or not tally.weighted or tally.groups > 1:
            return self._distinct_types
        # A shuffle needs its cases only in order of group, which spares a sort.
        _, stratum, weight, size = tally.cells
        return CaseTypes(stratum, weight, size, tally.classes)

    @lazy
    def _sizes(self) -> Floats:
        """[group, value]: the number of cases."""
        below: Floats = np.einsum("kgc->gk", self._tally.count, order="C")
        return np.diff(below)

    @lazy
    def _value_of_case(self) -> Ints:
        """[case], group by group."""
        values = np.tile(np.arange(len(self._tally.values), dtype=np.int32), self._tally.groups)
        return values.repeat(self._sizes.ravel().astype(np.int64))

    def _draw_tables(self, keys: Keys) -> Floats:
        """[value, type, draw]: counts."""
        types, sizes = self._types, self._sizes
        table = np.zeros((sizes.shape[1], len(types.count), len(keys)))
        first = np.searchsorted(types.stratum, np.arange(len(sizes) + 1) * types.classes)
        fill = _fill_tables if self.by_table else _select_types
        run_kernel(self.steps * len(keys), fill, sizes, types.count, first, keys, table)
        return table


@kernel
def pick_swap(key: np.uint64, case: int, end: int) -> np.uint32:
    """The case with which this one swaps: any from itself up to `end`, with equal chances."""
    return np.uint32(case + np.int32(uniform(key, case) * (end - case)))


@kernel
def _shuffle(permuted: Ints, group_ends: Ints, keys: Keys, flag: CancelFlag) -> None:
    """Fisher and Yates's shuffle (Durstenfeld 1964) of `permuted[case, draw]`, within groups."""
    other, start = np.zeros(len(keys), np.uint32), 0
    for end in group_ends:
        for case in range(start, end - 1):
            if is_cancelled(flag):
                break
            for d in range(len(keys)):
                other[d] = pick_swap(keys[d], case, end)
            for d in range(len(keys)):
                permuted[case, d], permuted[other[d], d] = permuted[other[d], d], permuted[case, d]
        start = end


@kernel
def sum_shuffled(
    cells: TallyCells, worth: Floats, keys: Keys, rises: Floats, flag: CancelFlag
) -> None:
    """Fills `rises[draw, value]` with the first class's score less the second's, after `_shuffle`.

    It takes one group of two classes, where a case scores its weight x `worth[class]`. One draw at
    a time stays in the cache, as a batch would not.
    """
    cases, case = int(cells.size.sum()), 0
    signed, ends = np.empty(cases), np.zeros(rises.shape[1], np.uint64)
    for i in range(len(cells.size)):
        score = cells.weight[i] * (-worth[1] if cells.stratum[i] else worth[0])
        for _ in range(int(cells.size[i])):
            signed[case], case = score, case + 1
        ends[cells.value[i]] = case
    left, other = np.empty(cases), np.empty(cases, np.uint32)
    for d, key in enumerate(keys):
        if is_cancelled(flag):
            break
        for case in range(cases):
            left[case], other[case] = signed[case], pick_swap(key, case, cases)
        start = np.uint64(0)
        for k, end in enumerate(ends):
            rise = 0.0
            for place in range(start, end):
                rise += left[other[place]]
                left[other[place]] = left[place]
            rises[d, k], start = rise, end


@kernel
def _tabulate(
    permuted: Ints, value: Ints, stratum: Ints, weight: Floats, mass: Floats, flag: CancelFlag
) -> None:
    """Adds each case's `weight[type]` to `mass[value[case], stratum[type], draw]`."""
    for case in range(len(permuted)):
        if value[case] >= 0 and not is_cancelled(flag):
            at_value = mass[value[case]]
            for d in range(permuted.shape[1]):
                of_type = np.uint32(permuted[case, d])
                at_value[np.uint32(stratum[of_type]), d] += weight[of_type]


@kernel
def _fill_tables(
    sizes: Floats, count: Floats, first: Ints, keys: Keys, table: Floats, flag: CancelFlag
) -> None:
    """Draws `table[value, type, draw]`, with the margins `sizes[group, value]` and `count[type]`.

    Group g's types are `first[g]` up to `first[g + 1]`. Each count is hypergeometric given those
    before it, as in Patefield (1981).
    """
    left = np.zeros(len(count))
    for d in range(len(keys)):
        place = 0
        for g in range(len(sizes)):
            cases = 0.0
            for t in range(first[g], first[g + 1]):
                left[t] = count[t]
                cases += count[t]
            for value in range(sizes.shape[1]):
                if is_cancelled(flag):
                    return
                urn, wanted = cases, sizes[g, value]
                for t in range(first[g], first[g + 1]):
                    drawn, place = hypergeometric(urn, left[t], wanted, keys[d], place)
                    table[value, t, d] = drawn
                    urn, wanted = urn - left[t], wanted - drawn
                    left[t] -= drawn
                cases -= sizes[g, value]


@kernel
def _select_types(
    sizes: Floats, count: Floats, first: Ints, keys: Keys, table: Floats, flag: CancelFlag
) -> None:
    """As `_fill_tables`, a case at a time: each is of type t with chance (t's left) / (cases left).

    That is selection sampling (Knuth's Algorithm S) with more than two types. `left[t, draw]`
    counts the cases left of the group's types up to t, so one uniform number settles them all.
    """
    draws, place = len(keys), 0
    ball, lower = np.empty(draws), np.empty(draws)
    for g in range(len(sizes)):
        own = count[first[g] : first[g + 1]]
        left, urn = np.zeros((len(own), draws)), 0.0
        for t in range(len(own)):
            urn += own[t]
            left[t] = urn
        before = left.copy()
        for value in range(sizes.shape[1]):
            for _ in range(int(sizes[g, value])):
                if is_cancelled(flag):
                    return
                for d in range(draws):
                    ball[d] = uniform(keys[d], place) * urn
                for t in range(len(own) - 1):
                    for d in range(draws):
                        left[t, d] -= 1.0 if ball[d] < left[t, d] else 0.0
                urn, place = urn - 1, place + 1
            for d in range(draws):
                left[len(own) - 1, d], lower[d] = urn, 0.0
            for t in range(len(own) if sizes[g, value] else 0):
                for d in range(draws):
                    up_to = before[t, d] - left[t, d]
                    table[value, first[g] + t, d] = up_to - lower[d]
                    lower[d], before[t, d] = up_to, left[t, d]
