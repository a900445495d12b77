"""The agreement of two sittings, from one sitting's posteriors.

The posteriors at a node, summed by assigned level, show how the levels fall for someone of that
ability. So two different examinees, drawn by their posteriors at one node, are one person sitting
twice. That needs no model of how levels are assigned, and so holds for any scoring rule or
adaptive test.

With weights w_i and posteriors h_iq at node q, the masses are

    R_lq = the sum of w_i h_iq over the examinees assigned level l, and S_q = sum_l R_lq
    Q_lq = the sum of (w_i h_iq)^2 over them, which is each examinee paired with themselves

and are kept together as [..., level, 2, node]. The consistency table is

    C_lm = sum_q S_q (R_lq R_mq - [l = m] Q_lq) / (S_q^2 - sum_l Q_lq)
"""

import numpy as np

from cutscore_server.statistics.accuracy.tally import Places
from cutscore_server.statistics.irt.likelihood import EXAMINEES_IN_CACHE
from cutscore_server.statistics.support.arrays import Floats, Ints
from cutscore_server.statistics.support.compiled import finite_kernel, frozen
from cutscore_server.statistics.support.vectors import LANES, load, splat, store, total

# The share of a node's pairs that must be of different examinees. It is less once one examinee
# holds 95% of the node's mass.
_FEWEST_PAIRS = 0.1


def add_masses(
    shares: Floats,
    weight: Floats,
    row: Ints | Places,
    masses: Floats,
    tilts: tuple[Floats, Ints] | None = None,
) -> None:
    """Adds each examinee's `shares` [examinee, node] to their row of `masses` [..., 2, node].

    `row` [examinee] counts through the leading axes. The nodes are a multiple of LANES. `tilts`
    moves the shares to other populations first: it is their ratios [group, node] to the population
    that the shares are under, and each examinee's group.
    """
    ratios, group = tilts or (np.ones((1, shares.shape[1])), np.zeros(len(row), np.int64))
    row = frozen(row.astype(np.int64, copy=False))
    _add_masses(shares, frozen(ratios), frozen(group), frozen(weight), row, masses.reshape(-1))


def level_chances(masses: Floats) -> Floats:
    """[..., level, node]: R_lq / S_q, the chance of each assigned level at each ability."""
    return np.asarray(masses[..., 0, :] / _node_mass(masses))


def consistency_table(masses: Floats, true_levels: Floats) -> Floats:
    """C [..., level, level], in the unit of the weights. `true_levels` [level, node] are 0 or 1."""
    table = _paired(masses, masses, true_levels)
    return np.asarray(table + table.swapaxes(-2, -1)) / 2


def consistency_by_band(masses: Floats, true_levels: Floats) -> Floats:
    """[band], from [band, level, 2, node]: how often a second sitting repeats a band's level."""
    tables = _paired(masses, masses.sum(axis=0), true_levels)
    return np.asarray(np.trace(tables, axis1=1, axis2=2) / tables.sum(axis=(1, 2)).clip(1e-300))


def influences(shares: Floats, assigned: Ints, chances: Floats, group: Ints) -> Floats:
    """[level, level, examinee]: the slope of C in each examinee's weight, with Q left aside.

    With P the `level_chances` [group, level, node], it is the posterior mean of
    [assigned = l] P_m + [assigned = m] P_l - P_l P_m.
    """
    levels = chances.shape[1]
    products = np.empty((levels, levels, len(shares)))
    _mean_products(shares, frozen(chances), frozen(group.astype(np.int64)), products)
    own = (np.arange(levels)[:, None] == assigned)[:, None] * products.sum(axis=0)
    return np.asarray(own + own.swapaxes(0, 1) - products)


def _node_mass(masses: Floats) -> Floats:
    """S [..., 1, node], kept above 0."""
    return np.asarray(masses[..., 0, :].sum(axis=-2, keepdims=True).clip(1e-150))


def _paired(first: Floats, everyone: Floats, true_levels: Floats) -> Floats:
    """[..., level, level]: the part of C whose first sitting is by the examinees of `first`.

    An examinee who is nearly alone at a node would be paired with someone of quite another
    ability, or with nobody. The pairs that are lacking there take the node's true level as their
    second sitting.
    """
    mass = _node_mass(everyone)
    pairs = 1 - everyone[..., 1, :].sum(axis=-2, keepdims=True) / mass**2
    lacking = (_FEWEST_PAIRS - pairs).clip(0)
    second = (level_chances(everyone) + lacking * true_levels) / (pairs + lacking)
    with_themselves = (first[..., 1, :] / (mass * (pairs + lacking))).sum(axis=-1)
    table = first[..., 0, :] @ second.swapaxes(-2, -1)
    return np.asarray(table - with_themselves[..., None] * np.eye(true_levels.shape[-2])).clip(0)


@finite_kernel
def _add_masses(
    shares: Floats, ratios: Floats, group: Ints, weight: Floats, row: Ints, out: Floats
) -> None:
    """Adds w_i h_iq to out[row[i], 0, q] and its square to out[row[i], 1, q]. `out` is flat.

    h_i is shares[i] times ratios[group[i]], scaled to add up to 1.
    """
    width, scales = shares.shape[1], np.empty(len(shares))
    for first in range(0, len(shares), EXAMINEES_IN_CACHE):
        stop = min(first + EXAMINEES_IN_CACHE, len(shares))
        for i in range(first, stop):
            sums = splat(0.0)
            for q in range(0, width, LANES):
                sums = sums + load(shares, i * width + q) * load(ratios, group[i] * width + q)
            scales[i] = weight[i] / total(sums)
        for i in range(first, stop):
            start, own, scale = 2 * width * row[i], group[i] * width, splat(scales[i])
            for q in range(0, width, LANES):
                mass = scale * load(shares, i * width + q) * load(ratios, own + q)
                store(out, start + q, load(out, start + q) + mass)
                store(out, start + width + q, load(out, start + width + q) + mass * mass)


@finite_kernel
def _mean_products(shares: Floats, chances: Floats, group: Ints, out: Floats) -> None:
    """out[k, m, i] = sum_q shares[i, q] chances[group[i], k, q] chances[group[i], m, q]."""
    levels, width = chances.shape[1:]
    for i in range(len(shares)):
        for k in range(levels):
            for m in range(k + 1):
                first, second = (group[i] * levels + k) * width, (group[i] * levels + m) * width
                sums = splat(0.0)
                for q in range(0, width, LANES):
                    both = load(chances, first + q) * load(chances, second + q)
                    sums = sums + both * load(shares, i * width + q)
                out[k, m, i] = out[m, k, i] = total(sums)
