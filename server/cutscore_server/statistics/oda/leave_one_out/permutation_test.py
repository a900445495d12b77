"""The permutation test of leave-one-out accuracy, which reruns leave-one-out on every permutation.

Folds share nearly all their cases, so a test that takes their predictions as independent, such as
Fisher's, rejects too often. This one is valid, being a permutation test of the whole procedure.
"""

import math
from dataclasses import replace

import numpy as np

from cutscore_server.statistics.oda.inference.permutation import NullDistribution, sum_tolerance
from cutscore_server.statistics.oda.inference.permutation_sampling import PermutationSampler
from cutscore_server.statistics.oda.leave_one_out import refit
from cutscore_server.statistics.oda.leave_one_out.classify import leave_one_out, leave_one_out_steps
from cutscore_server.statistics.oda.leave_one_out.contenders import settle_by_contenders
from cutscore_server.statistics.oda.leave_one_out.refit import UNSETTLED, FoldSearch
from cutscore_server.statistics.oda.leave_one_out.shortcut import settle_folds
from cutscore_server.statistics.oda.performance import Confusion
from cutscore_server.statistics.oda.problem import UNBOUNDED, Problem
from cutscore_server.statistics.oda.random_streams import Keys, stream_keys
from cutscore_server.statistics.oda.search.best_rule import fit
from cutscore_server.statistics.oda.tally import Blocks, TallyCells, accumulate, tally_cells
from cutscore_server.statistics.oda.work import Tick, batch_size
from cutscore_server.statistics.support.arrays import Floats
from cutscore_server.statistics.support.compiled import kernel
from cutscore_server.statistics.support.parallel import run_kernel
from cutscore_server.statistics.support.stopping import CancelFlag, is_cancelled

# Past this, a permutation is first fitted, so that its folds need search only a shortlist of cuts.
STEPS_WORTH_A_FIT = 1e8

_STEPS_PER_FOLD = 30.0
_TRIAL_DRAWS = 20


def permute_leave_one_out(problem: Problem, most_steps: float = math.inf) -> NullDistribution:
    """The score of the leave-one-out predictions, once the attribute is permuted.

    Folds that tie cost more than can be foreseen, so a batch ticks for their searches. It gives
    up, with scores that mean nothing, once those have taken `most_steps`.
    """
    tally, sampler = problem.tally, PermutationSampler(problem.tally)
    fold_steps = _STEPS_PER_FOLD * sampler.terms + leave_one_out_steps(problem)
    fits_first = not problem.branches and fold_steps > STEPS_WORTH_A_FIT
    # A permutation keeps each value's number of cases, and so what removing one does to it.
    search = None if fits_first else refit.prepare_search(problem)

    def draw(keys: Keys, tick: Tick) -> Floats:
        drawn = sampler.draw_cells(keys)
        if search is None:
            each = map(TallyCells._make, zip(*drawn, strict=True))
            return np.array([_fit_and_score(problem, cells) for cells in each])
        room = Blocks(np.zeros_like(tally.count), np.zeros_like(tally.count), *[tally.values] * 2)
        correct = np.zeros((len(keys), tally.groups, tally.classes))
        longest, own = search.longest_steps * drawn.size.size, search._replace(blocks=room)
        tick(run_kernel(longest, _score_draws, own, drawn, correct, most_steps))
        return problem.score(correct)

    steps = sampler.steps + fold_steps
    size = batch_size(4 * sampler.terms, steps)
    inexact = sampler.terms if problem.tally.weighted else 0  # counts sum exactly
    return NullDistribution(draw, size, steps, sum_tolerance(problem, inexact), "loo")


def is_cheap(problem: Problem, steps_each: float, seed: int) -> bool:
    """Whether a few trial permutations take no more than so many steps each."""
    if leave_one_out_steps(problem) > steps_each:
        return False
    most_steps = steps_each * _TRIAL_DRAWS
    null = permute_leave_one_out(problem, most_steps)
    spent = [null.steps * _TRIAL_DRAWS]
    if sum(spent) <= most_steps:
        null.draw(stream_keys(seed, "trial", range(_TRIAL_DRAWS)), spent.append)
    return sum(spent) <= most_steps


def _fit_and_score(problem: Problem, drawn: TallyCells) -> float:
    """One permutation's score, by the same route as the data's own."""
    cells = drawn if drawn.size.all() else drawn.take(np.flatnonzero(drawn.size))
    classes = problem.tally.classes
    permuted = replace(problem, tally=tally_cells(problem.tally.values, cells, 1, classes, True))
    trained = fit(permuted, count_ties=False)
    if trained is None:  # then no fold has a rule either
        return 0.0
    predicted = leave_one_out(permuted, trained).predicted
    return float(problem.score(Confusion.of_cells(cells, predicted, 1, classes).correct_mass))


@kernel
def _score_draws(
    search: FoldSearch, drawn: TallyCells, correct: Floats, most_steps: float, flag: CancelFlag
) -> float:
    """Fills `correct[draw, group, class]` with the mass that leave-one-out gets right.

    `drawn` is [draw, cell], and each draw's running totals overwrite `search.blocks`. A fold that
    is certain to be wrong needs no search. Returns the steps of those that did.
    """
    draws, groups, classes = correct.shape
    count, mass, steps = search.blocks.size, search.blocks.mass, 0.0
    for d in range(draws):
        cells = TallyCells(drawn.value[d], drawn.stratum[d], drawn.weight[d], drawn.size[d])
        accumulate(cells, count, mass, flag)
        if steps > most_steps or is_cancelled(flag):
            break
        predicted = np.full(len(cells.size), UNSETTLED)
        if groups > 1 or search.scoring.bounded != UNBOUNDED:
            settle_by_contenders(search, cells, predicted, flag)
        else:
            for actual in range(classes):
                mean_weight = mass[-1, 0, actual] / count[-1, 0, actual]
                settle_folds(search, cells, actual, mean_weight, predicted, flag)
        steps += refit.refit_folds(search, cells, predicted, most_steps, flag)[0]
        for cell, stratum in enumerate(cells.stratum):
            group, actual = divmod(stratum, classes)
            if predicted[cell] == actual:
                correct[d, group, actual] += cells.size[cell] * cells.weight[cell]
    return steps
