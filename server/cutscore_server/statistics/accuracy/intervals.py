"""Confidence intervals for the sampling of examinees, by the delta method.

Every index is a smooth function of means over examinees, so the sums of their products give its
standard error in the same pass, with no resampling and whatever the order of the rows.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import product
from statistics import NormalDist

import numpy as np

from cutscore_server.statistics.accuracy.indices import CUT_INDICES, OVERALL_INDICES, Agreement
from cutscore_server.statistics.accuracy.tally import Partition
from cutscore_server.statistics.support.arrays import Floats, Ints
from cutscore_server.statistics.support.parallel import ordered_map
from cutscore_server.statistics.support.piecewise import slices

_NUDGE = 1e-3  # in standard errors
# Rounding alone gives a standard error of up to 1e-8, which the logit of a smaller share magnifies.
_LEAST_SHARE = 1e-6


@dataclass(frozen=True)
class Branches:
    """A branch is a model's tables on one side of its jumps, and how they vary between samples.

    A smooth model has one for each group, with one table. A group's first is its estimate's own.
    """

    group: Ints  # [branch], rising
    root: Floats  # [branch, direction, cell]: see `square_root`. It is that of its first table.
    branch: Ints  # [table], rising
    cells: Floats  # [table, cell], each flattened from `Partition.tables`


def index_names(cuts: int) -> list[str]:
    """The indices that get an interval: the overall ones, then each cut's."""
    return [*OVERALL_INDICES, *CUT_INDICES * cuts]


def of_tables(
    tables: Floats, covariances: Floats, examinees: Floats, known_is_true: bool, confidence: float
) -> dict[str, Floats]:
    """`of_branches` for a smooth model. `tables` are as `Partition.tables`.

    `covariances` [group, cell, cell] are of their shares, with the divisor n of `examinees`.
    """

    def of_some(some: slice) -> dict[str, Floats]:
        n, own = examinees[some], tables[some]
        group = np.flatnonzero(n >= 2)
        root = square_root(covariances[some][group] / (1 - 1 / n[group, None, None]))
        branches = Branches(group, root, np.arange(len(group)), shares_of(own[group]))
        return of_branches(own, branches, known_is_true, confidence)

    return joined(ordered_map(of_some, slices(len(tables), covariances[0].size)))


def of_branches(
    tables: Floats, branches: Branches, known_is_true: bool, confidence: float
) -> dict[str, Floats]:
    """Each index's estimate, standard error and interval, as [group, index].

    An interval spans those of every table of a group's branches. The standard error is the first
    branch's. A group with no branch gets NaN.
    """
    shape = tables.shape[1:]
    is_share = np.array([name != "kappa" for name in index_names(shape[-1] - 1)], np.float64)

    def of_cells(cells: Floats) -> Floats:
        return _indices(Agreement.of_sums(cells.reshape(*cells.shape[:-1], *shape), known_is_true))

    estimate = _indices(Agreement.of_sums(tables, known_is_true))
    se, lower, upper = np.full((3, *estimate.shape), np.nan)
    if len(branches.group):
        centres = branches.cells[_firsts(branches.branch)]
        errors = np.linalg.norm(delta_method(of_cells, centres, branches.root), axis=1)
        ends = interval(of_cells(branches.cells), errors[branches.branch], is_share, confidence)
        groups, firsts = np.unique(branches.group[branches.branch], return_index=True)
        se[groups] = errors[_firsts(branches.group)]
        lower[groups] = np.fmin.reduceat(ends[0], firsts)
        upper[groups] = np.fmax.reduceat(ends[1], firsts)
    return {"estimate": estimate, "se": se, "lower": lower, "upper": upper}


def joined(parts: Iterable[dict[str, Floats]]) -> dict[str, Floats]:
    """The figures of several runs of groups, one after another."""
    parts = list(parts)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _firsts(rising: Ints) -> Ints:
    return np.flatnonzero(np.diff(rising, prepend=-1))


def shares_of(tables: Floats) -> Floats:
    """[group, cell], from `Partition.tables`. They are 0 where a group has no weight."""
    cells = tables.reshape(len(tables), math.prod(tables.shape[1:]))
    return np.asarray(cells / tables[:, 0].sum(axis=(1, 2))[:, None].clip(1e-300))


def _indices(agreement: Agreement) -> Floats:
    """[..., index], in the order of `index_names`."""
    overall, by_cut = agreement.overall(), agreement.by_cut()
    at_cuts = np.stack([by_cut[name] for name in CUT_INDICES], axis=-1)
    whole = np.stack([overall[name] for name in OVERALL_INDICES], axis=-1)
    return np.concatenate([whole, at_cuts.reshape(*whole.shape[:-1], -1)], axis=-1)


def squares(partition: Partition, features: Floats, weight: Floats) -> Floats:
    """[group, 1 + f, 1 + f]: the sums of w^2 z z', where z is 1 and then an examinee's features."""
    with_one = np.vstack([np.ones(len(weight)), features])
    return partition.products(with_one, with_one, weight * weight)


def table_squares(partition: Partition, known: Ints, p: Floats, weight: Floats) -> Floats:
    """[group, known level, 1 + f, 1 + f]: the `squares` of each p_l, then each p_l p_m with l >= m.

    `p` is [level, examinee]. These few stand for the cells that an examinee adds to the two tables.
    """
    levels, parts = len(p), partition.split(known, len(p))
    z = np.empty((1 + levels * (levels + 3) // 2, len(weight)))
    z[0], z[1 : 1 + levels] = 1.0, parts.arranged(p)
    for row, first, second in zip(z[1 + levels :], *np.tril_indices(levels), strict=True):
        np.multiply(z[1 + first], z[1 + second], out=row)
    sums = Partition(parts.starts).products(z, z, parts.arranged(weight) ** 2)
    return sums.reshape(-1, levels, len(z), len(z))


def cell_squares(by_level: Floats) -> Floats:
    """From the totals of `table_squares`, the `squares` of 1(known = k) p_l, then of p_l p_m."""
    groups, levels = by_level.shape[:2]
    pairs, cells = np.zeros((levels, levels), np.int64), 1 + 2 * levels**2
    pairs[np.tril_indices(levels)] = np.arange(1 + levels, by_level.shape[-1])
    source = np.append(np.arange(1 + levels), np.maximum(pairs, pairs.T))
    out = np.zeros((groups, cells, cells))
    for level in range(levels):
        own = np.r_[0, 1 + level * levels : 1 + (level + 1) * levels, 1 + levels**2 : cells]
        out[:, own[:, None], own] += by_level[:, level, source[:, None], source]
    return out


def covariance_of_means(squared: Floats, means: Floats, weight: Floats) -> Floats:
    """[group, f, f]: the sum of w^2 (x - means)(x - means)' over `weight`^2, from `squares`."""
    centred = centring(means, weight)
    return np.asarray(centred @ squared @ centred.swapaxes(1, 2))


def centring(means: Floats, weight: Floats) -> Floats:
    """[group, f, 1 + f]: from the z of `squares` to (x - means) / weight, or 0 with no weight."""
    identity = np.broadcast_to(np.eye(means.shape[1]), (*means.shape, means.shape[1]))
    divisor = np.where(weight > 0, weight, np.inf)[:, None, None]
    return np.asarray(np.concatenate([-means[..., None], identity], axis=2) / divisor)


def on_the_cuts(shares: Floats, weight: Floats) -> Floats:
    """[..., cell, cell]: the variance of `shares` [..., cell] from one more examinee on each cut.

    A small sample may have nobody near a cut, and then shows no sign of how errors vary. `weight`
    [...] is the examinee's share of everyone, half assigned below the cut and half above it.
    """
    levels = math.isqrt(shares.shape[-1] // 2)
    sides = np.repeat(np.arange(levels), 2)[1:-1]
    p = np.repeat(np.eye(levels)[:-1] + np.eye(levels)[1:], 2, axis=0) / 2
    own = np.eye(levels)[sides][:, :, None] * p[:, None]
    pairs = own + own.swapaxes(1, 2) - p[:, :, None] * p[:, None]
    unseen = np.stack([own, pairs], axis=1).reshape(len(sides), -1) - shares[..., None, :]
    return np.asarray(unseen.swapaxes(-2, -1) @ unseen / 2 * weight[..., None, None] ** 2)


def square_root(covariance: Floats) -> Floats:
    """R with R'R = covariance. Each row is an independent direction of error, one SE long."""
    variances, directions = np.linalg.eigh(covariance)
    return np.asarray(directions.swapaxes(-2, -1) * np.sqrt(variances.clip(0))[..., None])


def delta_method(function: Callable[[Floats], Floats], at: Floats, root: Floats) -> Floats:
    """R J' [group, direction, output], a square root of the covariance J R'R J' of the function.

    The Jacobian J at `at` [group, input] is taken by central differences along the rows of R, which
    is `root`. `function` maps [group, point, input] to [group, point, output].
    """
    above, below = np.split(function(at[:, None] + _NUDGE * np.hstack([root, -root])), 2, axis=1)
    return np.asarray((above - below) / (2 * _NUDGE))


def points_around(centre: Floats, root: Floats, reach: float) -> Floats:
    """[group, point, input]: the centre, then points `reach` / 2 SEs away, then `reach`.

    A direction in which nothing varies takes no part: points that would use it are NaN.
    """
    directions = np.array([d for d in product((-1, 0, 1), repeat=root.shape[1]) if any(d)])
    steps = directions / np.linalg.norm(directions, axis=1, keepdims=True) @ root
    steps[~root.any(axis=2) @ (directions != 0).T] = np.nan
    steps = np.hstack([np.zeros_like(centre)[:, None], reach / 2 * steps, reach * steps])
    return np.asarray(centre[:, None] + steps)


def critical_value(confidence: float) -> float:
    """z, such that a standard normal variable is within z of 0 with this probability."""
    return NormalDist().inv_cdf((1 + confidence) / 2)


def interval(
    estimate: Floats, se: Floats, is_share: Floats, confidence: float
) -> tuple[Floats, Floats]:
    """The ends of logit(p) +- z se / (p (1 - p)) for a share p, and of estimate +- z se otherwise.

    The logit keeps a small share's interval above 0. All arrays are [..., index].
    """
    reach = critical_value(confidence) * se
    inside = (is_share > 0) & (estimate > _LEAST_SHARE) & (estimate < 1 - _LEAST_SHARE)
    share = np.where(inside, estimate, 0.5)
    factor = np.exp(np.minimum(reach / (share * (1 - share)), 50))
    lower, upper = (share / (share + (1 - share) * f) for f in (factor, 1 / factor))
    return (
        np.where(inside, lower, np.maximum(estimate - reach, is_share - 1)),
        np.where(inside, upper, np.minimum(estimate + reach, 1)),
    )
