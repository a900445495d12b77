"""The Monte Carlo permutation test, and when it may stop early (Yarnold and Soltysik 2005)."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from hashlib import sha256

import numpy as np

from cutscore_server.statistics.oda.inference import batched_scoring
from cutscore_server.statistics.oda.inference.permutation_sampling import (
    PermutationSampler,
    sum_shuffled,
)
from cutscore_server.statistics.oda.problem import EPSILON, Problem
from cutscore_server.statistics.oda.random_streams import Keys, stream_keys
from cutscore_server.statistics.oda.search.single_cut import Sides, is_single_cut
from cutscore_server.statistics.oda.work import Tick, batch_size, ignore_steps, spans
from cutscore_server.statistics.support.arrays import Floats, Ints
from cutscore_server.statistics.support.parallel import ordered_map, run_kernel

ITERATIONS_BETWEEN_LOOKS = 100
ITERATIONS_FOR_A_LARGE_P = 1000
SCORES_KEPT = 1_000_000
_MARGINS_KEPT = 16


@dataclass(frozen=True)
class NullDistribution:
    """A statistic under no effect: `draw(keys, tick)` gives its value in each key's permutation.

    That is quickest for `batch_size` keys at once. One draw takes `steps`, and ties with the
    observed value when within `tolerance` of it. `purpose` keeps different tests' streams apart.
    """

    draw: Callable[[Keys, Tick], Floats]
    batch_size: int
    steps: float
    tolerance: float
    purpose: str


@dataclass(frozen=True)
class Stopping:
    """Stop at confidence `below` that p < `target`, or `above` that it is not. Both are shares.

    Also stop, once there are `ITERATIONS_FOR_A_LARGE_P`, at an estimated p of `large_p` or more.
    That makes no p small that would not have been, so the test holds every level below `large_p`.
    """

    target: float = 0.05
    below: float | None = None
    above: float | None = None
    seconds: float | None = None
    half_ties: bool = False
    large_p: float | None = None


@dataclass(frozen=True)
class MonteCarlo:
    """One or more tests, all of which must reject. The first is the permutation test.

    `reached[test]` counts ties in full, and `counted[test]` as the stopping rule was asked to.
    `scores` are the first `SCORES_KEPT` of the first test's statistics.
    """

    scores: Floats
    iterations: int
    reached: Ints
    counted: Floats
    stopped_by: str

    @property
    def estimated_p(self) -> float:
        """r / n, as UniODA prints it."""
        return float(self.counted[0] / self.iterations)

    @property
    def p_values(self) -> Floats:
        """(r + 1) / (n + 1), which counts the data as a permutation (Phipson and Smyth 2010)."""
        return (self.reached + 1) / (self.iterations + 1)

    @property
    def p_value(self) -> float:
        return float(self.p_values.max())


def confidence(counted: Floats, iterations: float | Floats, target: Floats | float) -> Floats:
    """The confidence that every test's p is below `target`. `counted` is [test, ...].

    For one test it is the Beta(r + 1, n - r + 1) distribution there: the posterior of p from a flat
    prior, when r of n draws reach the observed value. That reproduces the confidence levels in
    Tables 4 and 5 of Yarnold's standards. Tests are drawn independently. Arrays broadcast.
    """
    from scipy.special import betainc  # slow to import, and only tests need it

    return np.asarray(betainc(counted + 1, iterations - counted + 1, target).prod(axis=0))


def sum_tolerance(problem: Problem, terms: int) -> float:
    """The tolerance of scores that are summed plainly, where each term may add a rounding."""
    return problem.tolerance * (1 + 3 * terms * EPSILON / problem.scoring.precision)


def permute_optima(problem: Problem) -> NullDistribution:
    """The best score of any allowed rule once the attribute is permuted.

    Searching again in every permutation is what allows for the rule's having been chosen. Two
    unweighted classes are permuted and scored in one fused pass, unless drawing tables is quicker.
    """
    tally, space, sampler = problem.tally, problem.space, PermutationSampler(problem.tally)
    steps = sampler.steps + batched_scoring.scoring_steps(problem)
    fused = batched_scoring.STEPS_PER_SINGLE_CUT_CASE * tally.cases

    def draw_fused(keys: Keys, _: Tick) -> Floats:
        arguments = tally.count, problem.scale, Sides.of(space), keys
        return run_kernel(fused * len(keys), batched_scoring.permute_and_score, *arguments)

    def draw_weighted(keys: Keys, _: Tick) -> Floats:
        rises = np.empty((len(keys), problem.values))
        run_kernel(steps * len(keys), sum_shuffled, tally.cells, problem.scale[0], keys, rises)
        return batched_scoring.score_rises(problem, rises)

    def draw(keys: Keys, _: Tick) -> Floats:
        scale = np.broadcast_to(problem.scale, (len(keys), *problem.scale.shape))
        return batched_scoring.score_batch(problem, sampler.draw_masses(keys), scale)

    if is_single_cut(problem) and not tally.weighted and fused < steps:
        return NullDistribution(draw_fused, batch_size(64, fused), fused, problem.tolerance, "p")
    tolerance = sum_tolerance(problem, sampler.terms if tally.weighted else problem.values)
    cells = sampler.terms // 2 + tally.count.size + space.edges + 2 * space.nodes
    needs_only_rises = space.classes == 2 and not (problem.branches or space.needs_case)
    chosen = draw_weighted if needs_only_rises and tally.weighted and not sampler.by_table else draw
    return NullDistribution(chosen, batch_size(cells, steps), steps, tolerance, "p")


class SharedDraws:
    """Unweighted attributes with the same margins, as those with no ties have, get the same draws.

    So the latest few margins' draws are kept.
    """

    def __init__(self) -> None:
        self._kept_for: Callable[..., dict[tuple[int, int], Floats]]
        self._kept_for = lru_cache(_MARGINS_KEPT)(lambda *margins: {})

    def remember(self, null: NullDistribution, problem: Problem) -> NullDistribution:
        """`null` is `permute_optima(problem)`."""
        tally = problem.tally

        @cache
        def digest_margins() -> bytes:
            by_value = np.einsum("kgc->kg", tally.count)
            return sha256(by_value.tobytes() + tally.count[-1].tobytes()).digest()

        def draw(keys: Keys, tick: Tick) -> Floats:
            kept = self._kept_for(problem.space, problem.objective, tally.groups, digest_margins())
            if (scores := kept.get(batch := (int(keys[0]), len(keys)))) is None:
                scores = kept[batch] = null.draw(keys, tick)
            return scores

        return null if tally.weighted else replace(null, draw=draw)


def draw_pieces(
    nulls: Sequence[NullDistribution], iterations: int, seed: int, tick: Tick
) -> Iterator[list[Floats]]:
    """Each distribution's draws in their own order, the same number of each at a time."""

    def draw(null: NullDistribution, piece: range) -> Floats:
        keys = stream_keys(seed, null.purpose, piece)
        batches = []
        for start in range(0, len(piece), null.batch_size):
            batches.append(null.draw(keys[start : start + null.batch_size], tick))
            tick(null.steps * len(batches[-1]))
        return np.concatenate(batches)

    pieces = spans(iterations, max(null.steps for null in nulls), nulls[0].batch_size)
    return ordered_map(lambda piece: [draw(null, piece) for null in nulls], pieces)


def draw_scores(null: NullDistribution, iterations: int, seed: int, tick: Tick) -> Floats:
    """[draw]."""
    return np.concatenate([scores for [scores] in draw_pieces([null], iterations, seed, tick)])


def monte_carlo(
    nulls: Sequence[NullDistribution],
    observed: Sequence[float],
    iterations: int,
    seed: int,
    stopping: Stopping,
    tick: Tick = ignore_steps,
) -> MonteCarlo:
    """Draws up to `iterations` statistics for each test, and counts those that reach `observed`.

    Draws are counted in their own order, and the confidence is looked at after every 100. So where
    the tests stop depends on the seed alone, unless they run out of `seconds`.
    """
    tolerance = np.array([[null.tolerance] for null in nulls])
    low, high = (np.array(observed)[:, None] + sign * tolerance for sign in (-1, 1))
    began = time.monotonic()
    drawn: list[Floats] = []
    done, stopped_by = 0, "iterations"
    reached, counted = np.zeros(len(nulls), np.int64), np.zeros(len(nulls))
    for scores in map(np.array, draw_pieces(nulls, iterations, seed, tick)):  # [test, draw]
        reaches = scores >= low
        credits = reaches - (reaches & (scores <= high)) * (0.5 if stopping.half_ties else 0.0)
        running = counted[:, None] + credits.cumsum(axis=1)
        sure = _first_confident_look(running, done, stopping)
        used = sure or scores.shape[1]
        if done < SCORES_KEPT:
            drawn.append(scores[0, : min(used, SCORES_KEPT - done)])
        done, counted = done + used, running[:, used - 1]
        reached += reaches[:, :used].sum(axis=1)
        late = stopping.seconds is not None and time.monotonic() - began >= stopping.seconds
        if done < iterations and (sure is not None or late):
            stopped_by = "seconds" if sure is None else "confidence"
            break
    return MonteCarlo(np.concatenate(drawn), done, reached, counted, stopped_by)


def _first_confident_look(running: Floats, done: int, stopping: Stopping) -> int | None:
    """How many of these draws it takes to be confident enough, if they suffice.

    `running[test, draw]` is the count r so far, and `done` draws came before the first.
    """
    if stopping.below is None and stopping.above is None and stopping.large_p is None:
        return None
    every = ITERATIONS_BETWEEN_LOOKS
    looks = np.arange(every - done % every, running.shape[1] + 1, every)
    counted, drawn = running[:, looks - 1], (done + looks).astype(np.float64)
    below = confidence(counted, drawn, stopping.target)
    sure = (below >= (stopping.below or np.inf)) | (1 - below >= (stopping.above or np.inf))
    is_large = counted.max(axis=0) >= drawn * (stopping.large_p or np.inf)
    sure |= is_large & (drawn >= ITERATIONS_FOR_A_LARGE_P)
    return int(looks[sure.argmax()]) if sure.any() else None
