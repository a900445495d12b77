"""Whether a best rule is stable in leave-one-out, where the gaps make that plain.

These are kernels for `sifting`. What is too close to call, or slow, is left `OPEN` for UniODA's
leave-one-out. That classifies every case, and takes several times as long as finding one that
fails.
"""

import numpy as np

from cutscore_server.statistics.oda.leave_one_out import refit
from cutscore_server.statistics.support.arrays import Floats, Ints
from cutscore_server.statistics.support.compiled import kernel
from cutscore_server.statistics.tree.gaps import CLOSE, Table, count_cases, gap_at

OPEN, STABLE, UNSTABLE = 0, 1, 2

_MOST_COMPARISONS = 1e6


@kernel
def _find_heaviest_shares(table: Table) -> Floats:
    """[value, class]: the heaviest case's share of its class's mass, or 0 if there is no case."""
    size, mass, (value, stratum, weight, _) = table.size, table.mass, table.cells
    shares = np.empty((len(table.values), 2))
    for k in range(len(shares)):
        for c in range(2):
            shares[k, c] = (size[k + 1, c] > size[k, c]) / mass[-1, c]
    for i in range(len(value)):  # the heaviest comes last
        shares[value[i], stratum[i]] = weight[i] / mass[-1, stratum[i]]
    return shares


@kernel
def judge_categories(table: Table) -> int:
    """A category goes to the class with the greater share of its own mass there.

    A case of that class stays right if the share is still the greater without it.
    """
    mass, heaviest, stability = table.mass, _find_heaviest_shares(table), STABLE
    for k in range(len(mass) - 1):
        c = int(gap_at(mass, k + 1) < gap_at(mass, k))
        own = (mass[k + 1, c] - mass[k, c]) / mass[-1, c]
        other = (mass[k + 1, 1 - c] - mass[k, 1 - c]) / mass[-1, 1 - c]
        share = heaviest[k, c]
        lead = own - share - (1 - share) * other
        is_alone = count_cases(table.size, k) == 1 or table.size[-1, c] == 1
        if share < CLOSE or (own - other < CLOSE and not table.has_exact_ties):
            stability = OPEN
        elif is_alone or lead < -CLOSE:
            return UNSTABLE
        elif lead < CLOSE:
            stability = OPEN
    return stability


@kernel
def judge_cut(table: Table, cut: int) -> int:
    """A case that the best rule gets wrong is still wrong when left out, so the rule is stable if
    all the others stay right. Of those with one value, the heaviest is the first to go wrong.

    Leaving out a share u of a class moves a gap by u at most, so only cuts within 2 u can win.
    """
    mass, values, heaviest = table.mass, len(table.values), _find_heaviest_shares(table)
    most = 0.0
    for k in range(values):
        most = max(most, heaviest[k, 0], heaviest[k, 1])
    least = abs(gap_at(mass, cut)) - 2 * most - CLOSE
    rivals, found = np.empty(values, np.int64), 0
    for k in range(1, values):
        rivals[found] = k
        found += abs(gap_at(mass, k)) >= least
    if found * values > _MOST_COMPARISONS:
        return OPEN
    first, stability = int(gap_at(mass, cut) < 0), STABLE
    for place in range(values):
        k = (cut - 1 + place) % values  # those beside the cut are the likeliest to go wrong
        c = first if k < cut else 1 - first
        own = _judge_case(table, rivals[:found], k, c, heaviest[k, c]) if heaviest[k, c] else STABLE
        if own == UNSTABLE:
            return UNSTABLE
        stability = OPEN if own == OPEN else stability
    return stability


@kernel
def _judge_case(table: Table, cuts: Ints, k: int, c: int, share: float) -> int:
    """Whether the best rule on these cuts, without a case of value k and class c, gets it right.

    With the case's share u, a rule scores (sensitivity - u if right) + (1 - u) x specificity.
    """
    if share < CLOSE:
        return OPEN
    if table.size[-1, c] == 1:
        return UNSTABLE
    mass, is_alone = table.mass, count_cases(table.size, k) == 1
    top, is_right, is_clear = -np.inf, False, True
    for cut in cuts:
        if is_alone and k <= cut <= k + 1:  # the cuts on either side become one
            joins = refit.find_neighbour(table.values, table.values, k)
            if joins == refit.NEEDS_DECIMALS:
                return OPEN
            if cut == k + (joins == refit.JOINS_ABOVE):
                continue
        own, other = mass[cut, c] / mass[-1, c], mass[cut, 1 - c] / mass[-1, 1 - c]
        for is_below in (True, False):  # whether the rule puts class c there
            right = is_below == (k < cut)
            sensitivity, specificity = (own, 1 - other) if is_below else (1 - own, other)
            score = sensitivity - share * right + (1 - share) * specificity
            if score > top + CLOSE:
                top, is_right, is_clear = score, right, True
            elif score > top - CLOSE and right != is_right:
                is_clear = is_clear and table.has_exact_ties  # then the lowest cut wins
    if not is_clear or top < 1 - share + CLOSE:  # no better than chance, either way round
        return OPEN
    return STABLE if is_right else UNSTABLE
