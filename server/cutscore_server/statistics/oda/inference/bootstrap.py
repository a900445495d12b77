"""Bootstrap resamples, each with a rule fitted afresh and tried on the cases that it missed.

Cases are drawn with replacement within their class and group, so that every resample has every
class (Efron and Tibshirani 1993, An Introduction to the Bootstrap). The cases drawn are in the bag,
and the rest out of it (Breiman 1996, Out-of-bag estimation).
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from cutscore_server.statistics.oda.inference import resampled_cut
from cutscore_server.statistics.oda.inference.resampled_cut import (
    IN_BAG,
    KINDS,
    ON_DATA,
    OUT_OF_BAG,
    TRAINED_IN_BAG,
)
from cutscore_server.statistics.oda.performance import Confusion, Performance, effect_strength
from cutscore_server.statistics.oda.problem import Problem
from cutscore_server.statistics.oda.random_streams import stream_keys, uniform
from cutscore_server.statistics.oda.rule import Rule, midpoints
from cutscore_server.statistics.oda.search.best_rule import fit, search_steps
from cutscore_server.statistics.oda.tally import Tally, TallyCells, tally_cells
from cutscore_server.statistics.oda.work import Tick, ignore_steps, spans
from cutscore_server.statistics.support.arrays import Floats, Ints
from cutscore_server.statistics.support.compiled import kernel
from cutscore_server.statistics.support.parallel import ordered_map, run_kernel
from cutscore_server.statistics.support.stopping import CancelFlag, checkpoint, is_cancelled

_STEPS_PER_RESAMPLE = 100_000
_STEPS_PER_CASE = 20.0
_STEPS_PER_CELL = 60.0
_MOST_CASES_DRAWN_SINGLY = 20_000
_CASES_WORTH_A_CELL = 10
_RESAMPLES_SHARING_MEMORY = 16


@dataclass(frozen=True)
class Corrected:
    """A fitted rule's `sensitivity[class]`, in percent, less the optimism of having chosen it.

    The optimism is the mean, over `resamples`, of how much better a resample's rule does on that
    resample than on the data (Efron 1983, Estimating the error rate of a prediction rule). The
    trained rule's own such difference is chance alone, so it is taken off to steady the mean.
    """

    sensitivity: Floats
    resamples: int


@dataclass(frozen=True)
class Resamples:
    """Percentages, weighted if the cases are, and `cuts[draw, cut]`. NaN is undefined.

    `ess[draw]` is the worst group's. `out_of_bag[draw, class]` are everyone's sensitivities. `cuts`
    are those of rules with the trained rule's order of classes: no others compare.
    """

    ess: Floats
    out_of_bag: Floats
    cuts: Floats
    corrected: Corrected | None

    @property
    def out_of_bag_ess(self) -> Floats:
        return np.asarray(effect_strength(self.out_of_bag.mean(axis=1), self.out_of_bag.shape[1]))


def resample_steps(problem: Problem) -> float:
    """The work of one resample."""
    return min(_cut_steps(problem), _search_steps(problem))


def _cut_steps(problem: Problem) -> float:
    if not resampled_cut.applies_to(problem):
        return math.inf
    return resampled_cut.STEPS_PER_RESAMPLE + resampled_cut.STEPS_PER_CASE * problem.tally.cases


def _search_steps(problem: Problem) -> float:
    tally = problem.tally
    cells = len(tally.cells.size) if tally.weighted else min(tally.cases, tally.count[1:].size)
    drawing = _STEPS_PER_CASE * tally.cases if _draws_singly(tally.cases, cells) else 0
    return _STEPS_PER_RESAMPLE + drawing + _STEPS_PER_CELL * cells + search_steps(problem)


def bootstrap(
    problem: Problem,
    trained: Rule,
    resamples: int,
    seed: int,
    tick: Tick = ignore_steps,
    *,
    refit: bool = True,
    keep_cuts: bool = True,
) -> Resamples:
    """Scores a rule fitted to each resample under the same objective, or else the trained one."""
    tally, steps = problem.tally, resample_steps(problem)
    cuts = len(trained.points) if refit and keep_cuts and not trained.categorical else 0
    class_of = np.tile(np.arange(tally.classes), tally.groups)
    keys = stream_keys(seed, "bootstrap", range(resamples))
    by_cut = refit and steps == _cut_steps(problem)
    sample = resampled_cut.CutSample.of(problem, trained) if by_cut else None

    def search_resample(key: np.uint64, masses: Floats, points: Floats) -> None:
        bags = _draw_bags(tally, key, by_cut or _draws_singly(tally.cases, len(tally.cells.size)))
        if (rule := _refit(problem, bags[IN_BAG]) if refit else trained) is None:
            return
        for scored, kinds in (
            (rule, masses[:TRAINED_IN_BAG]),
            (trained, masses[TRAINED_IN_BAG:]),
        ):
            segments = *scored.segments(tally.values), scored.labels
            _score(tally.cells, class_of, bags, segments, kinds)
        if cuts and np.array_equal(rule.labels, trained.labels):
            points[:] = rule.points

    def run(piece: range) -> tuple[Floats, Floats, Floats]:
        # [draw, kind, right or wrong, stratum]
        masses = np.zeros((len(piece), len(KINDS), 2, len(class_of)))
        points, own = np.full((len(piece), cuts), np.nan), keys[piece.start : piece.stop]
        undecided = np.arange(len(piece))
        if sample is not None:
            found = run_kernel(steps * len(piece), resampled_cut.refit_cuts, sample, own, masses)
            undecided = np.flatnonzero(found[:, 0] == resampled_cut.UNDECIDED)
            if cuts:
                alike = (found[:, 0] == trained.labels[0]) & (found[:, 2] < problem.values)
                points[alike, 0] = midpoints(*tally.values[found[alike, 1:].T])
        for draw in undecided.tolist():
            search_resample(own[draw], masses[draw], points[draw])
        tick(steps * len(piece))
        # [right or wrong, kind, group, class, draw]
        by_group = (
            masses.transpose(2, 1, 3, 0).copy().reshape(2, len(KINDS), tally.groups, -1, len(piece))
        )
        ess = effect_strength(_percent_right(*by_group[:, IN_BAG]).mean(axis=1), tally.classes)
        return ess.min(axis=0), _percent_right(*by_group.sum(axis=2)), points.T

    # Small searches are mostly Python, which threads would only slow.
    each = ordered_map if by_cut or steps > 4 * _STEPS_PER_RESAMPLE else map
    pieces = spans(resamples, steps, _RESAMPLES_SHARING_MEMORY if by_cut else 1)
    ess, right, points = (
        np.concatenate(parts, axis=-1) for parts in zip(*each(run, pieces), strict=True)
    )
    corrected = _correct(right[..., ~np.isnan(ess)], trained, problem) if refit else None
    return Resamples(ess, right[OUT_OF_BAG].T, points.T, corrected)


def _percent_right(right: Floats, wrong: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        return np.asarray(100 * right / (right + wrong))


def _correct(right: Floats, trained: Rule, problem: Problem) -> Corrected | None:
    """From the sensitivities `right[kind, class, draw]` of the resamples that have a rule.

    Where a category favours neither class, resamples find only 1 / sqrt(2) of its optimism, and
    over many categories that adds up. So their optimism is raised by up to sqrt(2), as far as it
    would explain all that the rule gains over chance. That allowance is our own.
    """
    tally = problem.tally
    if not right.size:
        return None
    table = Confusion.of_rule(trained, tally).mass.sum(axis=0)
    apparent = np.array(Performance.of(table).sensitivity)
    mean = right.mean(axis=-1)
    optimism = mean[IN_BAG] - mean[ON_DATA] - (mean[TRAINED_IN_BAG] - apparent)
    if not problem.space.ordered and problem.values > 2 and optimism.mean() > 0:
        whole, gain = math.sqrt(2) * optimism.mean(), apparent.mean() - 100 / tally.classes
        optimism *= 1 + (math.sqrt(2) - 1) * whole / max(gain, whole)
    return Corrected(np.clip(apparent - optimism, 0, 100), right.shape[-1])


def _draws_singly(cases: int, cells: int) -> bool:
    """Whether drawing each case is quicker than drawing a count for each cell."""
    return cases <= max(_MOST_CASES_DRAWN_SINGLY, _CASES_WORTH_A_CELL * cells)


def _draw_bags(tally: Tally, key: np.uint64, singly: bool) -> Floats:
    """[kind, cell]: how often a cell's cases are in a resample, how many are not, and all of them.

    Where cases are many and mostly alike, a stratum's cells get multinomial counts. Of a cell's m
    cases, drawn d times in all, the number missed is then drawn by `_draw_missed`.
    """
    cells, sizes = tally.cells, tally.count[-1].ravel().astype(np.int64)
    bags = np.empty((3, len(cells.size)))
    bags[ON_DATA] = cells.size
    if singly:
        times = np.zeros(tally.cases, np.int32)
        run_kernel(_STEPS_PER_CASE * len(times), _draw_cases, cells, sizes, key, times, bags)
        return bags
    random = np.random.default_rng(key)
    for stratum in np.flatnonzero(sizes):
        checkpoint()
        members = np.flatnonzero(cells.stratum == stratum)
        count = cells.size[members]
        drawn = random.multinomial(sizes[stratum], count / sizes[stratum])
        bags[:ON_DATA, members] = drawn, _draw_missed(count, drawn, random)
    return bags


def _draw_missed(cases: Floats, drawn: Ints, random: np.random.Generator) -> Floats:
    """[cell]: normal draws with the mean and variance of the number of cases missed.

    In d draws from m cases, one case is missed with chance q = (1 - 1 / m)^d, and two both are with
    chance (1 - 2 / m)^d = q^2 (1 - 1 / (m - 1)^2)^d.
    """
    from scipy.special import xlog1py  # slow to import, and only large samples need it

    missed = np.exp(xlog1py(drawn, -1 / cases))
    covariance = missed**2 * np.expm1(xlog1py(drawn, -1 / np.maximum(cases - 1, 1) ** 2))
    variance = cases * (missed * (1 - missed) + (cases - 1) * covariance)
    spread = np.sqrt(np.maximum(variance, 0))
    return np.asarray(np.clip(random.normal(cases * missed, spread), 0, cases))


def _refit(problem: Problem, drawn: Floats) -> Rule | None:
    """The best rule for `drawn[cell]` cases. Its cuts lie between values that were drawn."""
    tally = problem.tally
    room = TallyCells._make(np.empty(len(part) + 1, part.dtype) for part in tally.cells)
    values = np.empty(len(tally.values) + 1)
    kept, distinct = _keep_drawn(tally.cells, tally.values, drawn, room, values)
    cells = room.take(slice(kept))
    resample = tally_cells(values[:distinct], cells, tally.groups, tally.classes, tally.weighted)
    found = fit(replace(problem, tally=resample), count_ties=False)
    return None if found is None else found.rule


@kernel
def _draw_cases(
    cells: TallyCells, sizes: Ints, key: np.uint64, times: Ints, bags: Floats, flag: CancelFlag
) -> None:
    """Draws `sizes[stratum]` cases from each stratum into `times[case]`, and fills `bags`.

    Cases are numbered stratum by stratum, and within one in the order of its cells.
    """
    next_case, first = np.zeros(len(sizes), np.int64), 0
    for stratum, size in enumerate(sizes):
        for place in range(first, first + size):
            if is_cancelled(flag):
                return
            times[np.uint64(first + int(uniform(key, place) * size))] += 1
        next_case[stratum], first = first, first + size
    for cell in range(len(cells.size)):
        first = next_case[cells.stratum[cell]]
        next_case[cells.stratum[cell]] = end = first + int(cells.size[cell])
        inside = outside = 0
        for case in range(np.uint64(first), np.uint64(end)):
            inside, outside = inside + times[case], outside + (times[case] == 0)
        bags[0, cell], bags[1, cell] = inside, outside


@kernel
def _keep_drawn(
    cells: TallyCells, values: Floats, drawn: Floats, room: TallyCells, distinct: Floats
) -> tuple[int, int]:
    """Copies the drawn cells to `room` and their values to `distinct`, and counts both."""
    filled, found, last = 0, 0, -1
    # Every cell is written, and the next overwrites one that was not drawn: there is no branch.
    for cell in range(len(drawn)):
        value, is_drawn, place = cells.value[cell], drawn[cell] > 0, np.uint64(filled)
        distinct[np.uint64(found)] = values[np.uint64(value)]
        found += is_drawn & (value != last)
        last += is_drawn * (value - last)
        room.value[place], room.stratum[place] = found - 1, cells.stratum[cell]
        room.weight[place], room.size[place] = cells.weight[cell], drawn[cell]
        filled += is_drawn
    return filled, found


@kernel
def _score(
    cells: TallyCells, class_of: Ints, bags: Floats, rule: tuple[Ints, Ints, Ints], masses: Floats
) -> None:
    """Adds each cell's mass in `bags[kind, cell]` to `masses[kind, right or wrong, stratum]`.

    `rule` is each segment's first cut, last cut and class. A value in no segment is wrong.
    """
    starts, ends, labels = rule
    part = 0
    for cell in range(len(cells.size)):
        value, stratum = cells.value[cell], np.uint64(cells.stratum[cell])
        while part < len(ends) - 1 and ends[part] <= value:
            part += 1
        right = (starts[part] <= value) & (value < ends[part]) & (labels[part] == class_of[stratum])
        for kind in range(len(masses)):
            mass = bags[kind, cell] * cells.weight[cell]
            masses[kind, np.uint64(1 - right), stratum] += mass
