"""The definitions, slow and obvious. Nothing here imports the code under test."""

from itertools import pairwise, product

import numpy as np
from scipy import integrate, optimize, special


def probabilities(item, theta, scaling=1.7):
    """A row for each category."""
    theta, slope = np.asarray(theta), scaling * item["a"]
    steps = [value for key, value in item.items() if key[0] == "b" and value is not None]
    logits = np.array([slope * (theta - b) for b in steps])
    if item["model"] == "grm":
        ones = np.ones((1, *theta.shape))
        below = np.concatenate([0 * ones, special.expit(-logits), ones])
        above = np.concatenate([ones, special.expit(logits), 0 * ones])
        # Whichever difference is of small numbers keeps its digits.
        return np.where(above[:-1] < below[1:], -np.diff(above, axis=0), np.diff(below, axis=0))
    if item["model"] in ("gpcm", "pcm"):
        return special.softmax(np.concatenate([0 * logits[:1], logits.cumsum(axis=0)]), axis=0)
    c, u = item.get("c") or 0, item.get("u") or 1
    up, down = special.expit(logits[0]), special.expit(-logits[0])
    return np.array([1 - u + (u - c) * down, c + (u - c) * up])


def answered(items, answers):
    return [(item, int(x)) for item, x in zip(items, answers, strict=True) if x == x]


def log_likelihood(items, answers, theta):
    return sum(np.log(probabilities(item, theta)[x]) for item, x in answered(items, answers))


def information_and_warm(items, theta, step=2e-4):
    information = warm = 0
    for item in items:
        low, p, high = (probabilities(item, theta + shift) for shift in (-step, 0, step))
        first, second = (high - low) / (2 * step), (high - 2 * p + low) / step**2
        information += (first**2 / p).sum(axis=0)
        warm += (first * second / p).sum(axis=0)
    return information, warm


def highest_point(objective, bounds):
    grid = np.linspace(*bounds, 4001)
    best = objective(grid).argmax()
    around = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
    found = optimize.minimize_scalar(
        lambda theta: -objective(theta), bounds=around, options={"xatol": 1e-10}
    )
    return max([found.x, grid[best]], key=objective)


def warm_estimate(items, answers, bounds):
    grid = np.linspace(*bounds, 16001)
    information, warm = information_and_warm([item for item, _ in answered(items, answers)], grid)
    weight = integrate.cumulative_trapezoid(warm / (2 * information), grid, initial=0)
    return grid[(log_likelihood(items, answers, grid) + weight).argmax()]


def posterior_integrals(items, answers, edges, log_prior=np.zeros_like, power=0):
    """[examinee, level]: adaptive quadrature of theta^power times the posterior, between edges."""

    def log_posterior(theta):
        """[theta, examinee]."""
        logs = np.tile(log_prior(theta), (len(answers), 1))
        for item, column in zip(items, np.transpose(answers), strict=True):
            given = ~np.isnan(column)
            logs[given] += np.log(probabilities(item, theta)[column[given].astype(int)])
        return logs.T

    top = log_posterior(np.linspace(edges[0], edges[-1], 801)).max(axis=0)

    def integrand(points):
        density = np.exp(log_posterior(points[:, 0]) - top)
        return np.stack([density, density * points**power], axis=1)

    def between(low, high):
        splits = [np.array([x]) for x in np.linspace(low, high, 6)[1:-1]]
        return integrate.cubature(
            integrand, [low], [high], atol=1e-13, rtol=1e-11, points=splits
        ).estimate

    parts = np.array([between(*ends) for ends in pairwise(edges)])
    return (parts[:, 1] / parts[:, 0].sum(axis=0)).T


def summed_score_distribution(items, theta):
    """By listing every response pattern."""
    tables = [probabilities(item, theta) for item in items]
    distribution = np.zeros(sum(len(table) - 1 for table in tables) + 1)
    for pattern in product(*(range(len(table)) for table in tables)):
        distribution[sum(pattern)] += np.prod([t[x] for t, x in zip(tables, pattern, strict=True)])
    return distribution


def normal_levels(theta, se, cuts):
    """A row for each examinee."""
    edges = np.array([-np.inf, *cuts, np.inf])
    return np.diff(special.ndtr((edges - np.c_[theta]) / np.c_[se]))


def indices(assigned, p, weight):
    """Accuracy, consistency and kappa."""
    consistency = np.average((p**2).sum(axis=1), weights=weight)
    chance = (np.average(p, axis=0, weights=weight) ** 2).sum()
    accuracy = np.average(p[np.arange(len(p)), assigned], weights=weight)
    return accuracy, consistency, (consistency - chance) / (1 - chance)


def two_sittings(masses, assigned, true_level, levels):
    """The consistency table, pair by pair. `masses` are weighted posteriors [examinee, theta]."""
    table, own = np.zeros((levels, levels)), np.eye(levels)[assigned]
    for mass, true in zip(masses.T, true_level, strict=True):
        if mass.sum() > 1e-15:
            share = mass / mass.sum()
            pairs = np.outer(share, share)
            np.fill_diagonal(pairs, 0)
            alone = max(0.1 - pairs.sum(), 0) * np.outer(share @ own, np.eye(levels)[true])
            here = own.T @ pairs @ own + (alone + alone.T) / 2
            table += mass.sum() * here / here.sum()
    return table / table.sum()
