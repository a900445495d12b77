"""The exact search for the best rule, in three stages.

1. On a long ordered attribute, shortlist the cuts that belong to some optimal rule.
2. Find the optimum by `dynamic_program` and, with groups or a bound, `branch_and_bound`.
3. Choose among the rules that reach it, by `ties`.

It finds what trying every rule would find, as Yarnold and Soltysik (2005) define UniODA.
"""

from dataclasses import dataclass

import numpy as np

from cutscore_server.statistics.oda.performance import Confusion
from cutscore_server.statistics.oda.problem import Problem, mass_needed
from cutscore_server.statistics.oda.rule import Rule, midpoints
from cutscore_server.statistics.oda.search.branch_and_bound import find_bounds, list_rules, optimum
from cutscore_server.statistics.oda.search.dynamic_program import STEPS_PER_EDGE, score_cuts
from cutscore_server.statistics.oda.search.single_cut import Sides, score_each_cut
from cutscore_server.statistics.oda.search.ties import MAX_TIE_STEPS, STEPS_PER_TIE_STEP, choose
from cutscore_server.statistics.oda.work import Tick, TooLargeError, ignore_steps
from cutscore_server.statistics.support.arrays import Floats, Ints
from cutscore_server.statistics.support.parallel import run_kernel

MAX_CLASSES = 100
MAX_CLASSES_WITHOUT_DIRECTION = 16
MAX_SEARCH_CELLS = 100_000_000
MAX_SINGLE_CUT_VALUES = 60_000_000  # it needs no table of scores by node
MAX_SEARCH_EDGES = 500_000_000
MAX_CATEGORICAL_EDGES = 100_000_000
MAX_BRANCHED_RULES = 20_000_000
MAX_TIES_COUNTED = 1000
MAX_TIES_LISTED = 10

# Tuning, which changes no result.
EDGES_WORTH_A_SHORTLIST = 4000

_STEPS_PER_BRANCHED_RULE = 3.0


@dataclass(frozen=True)
class Fit:
    """The chosen rule and its score.

    `through[cut]` is the best score of a rule that has each cut, where the search worked that out.
    `ties_settled` is false when there were too many optimal rules to compare them all. `optima`
    counts them, in full if `all_counted`, and `rivals` are the first few.
    """

    rule: Rule
    score: float
    through: Floats | None
    ties_settled: bool
    optima: int
    all_counted: bool
    rivals: tuple[Rule, ...]


def check_size(problem: Problem, class_name: str) -> None:
    """Refuses, before any work, a search that would not fit in memory or end soon."""
    space, values = problem.space, problem.values
    hint = "Give a direction, or merge" if space.direction is None else "Merge"
    coarsen = "merge categories" if space.categorical else "round the attribute"
    hint += f" classes, or {coarsen}"
    if space.nodes > 1 << MAX_CLASSES_WITHOUT_DIRECTION:
        raise TooLargeError(
            f"the {space.classes} classes of {class_name} are over the limit of "
            f"{MAX_CLASSES_WITHOUT_DIRECTION} for a search with no direction. Give a direction (up "
            f"to {MAX_CLASSES} classes), merge classes, or check that `class` and `attribute` are "
            "the right way round"
        )
    edges = MAX_SEARCH_EDGES if space.ordered else MAX_CATEGORICAL_EDGES
    most = min(MAX_SEARCH_CELLS // space.nodes, edges // space.edges)
    most = MAX_SINGLE_CUT_VALUES if space.has_one_cut and not problem.branches else most
    if values * problem.tally.groups > most:
        raise TooLargeError(
            f"{values:,} distinct values are over the limit of {most // problem.tally.groups:,} "
            f"for this search with {space.classes} classes. {hint}"
        )
    if problem.branches and space.rules(values) > MAX_BRANCHED_RULES:
        search = "a multisample search"
        if problem.objective.is_bounded:
            search, hint = "a search with a bound", coarsen.capitalize()
        raise TooLargeError(
            f"{search} would have {space.rules(values):.3g} rules to compare, over the limit of "
            f"{MAX_BRANCHED_RULES:,}. {hint}"
        )


def search_steps(problem: Problem, values: int | None = None) -> float:
    """The work of one search from scratch, on all the values or on so many blocks of them."""
    values = problem.values if values is None else values
    rows = problem.tally.groups * (2 if problem.objective.is_bounded else 1)
    steps = 1000 + 2 * STEPS_PER_EDGE * values * problem.space.edges * rows
    return steps + (_STEPS_PER_BRANCHED_RULE * problem.space.rules(values) if rows > 1 else 0)


def fit(problem: Problem, tick: Tick = ignore_steps, *, count_ties: bool = True) -> Fit | None:
    """The best rule, or None where the cases allow no rule."""
    space = problem.space
    if problem.values < space.values_needed:
        return None
    through = cuts = None
    large = problem.values * space.edges > EDGES_WORTH_A_SHORTLIST
    if large and space.ordered and not problem.branches:
        # Only cuts that belong to an optimal rule can matter, and they are nearly always few.
        through = _best_through_each_cut(problem, tick)
        cuts = np.flatnonzero(through >= through[0] - 2 * problem.tolerance)
    blocks = problem.tally.blocks(cuts)
    steps = search_steps(problem, len(blocks.low))
    arguments = blocks.size, blocks.mass, problem.scale, space.graph, problem.scoring
    bounds = run_kernel(steps, find_bounds, *arguments)
    score = optimum(bounds)
    if score == -np.inf:
        return None
    floor = score - problem.tolerance
    room = space.classes if space.ordered else problem.values
    chosen = np.zeros((2, room), np.int64)
    # There is usually one best rule. A first call is then spared the seconds to compile `choose`.
    is_sole = not problem.branches and list_rules(bounds, floor, 2, chosen[None]) == 1
    tie_steps = 0 if is_sole else choose(blocks, bounds, problem.scoring, floor, chosen)
    tick(steps + STEPS_PER_TIE_STEP * tie_steps)
    rule, optima, rivals = _rule(problem, cuts, chosen), 1, []
    most = max(MAX_TIES_LISTED, min(MAX_TIES_COUNTED, MAX_TIE_STEPS // room))
    if count_ties and not is_sole and (tie_steps > 0 or space.ordered):
        if problem.objective.is_bounded:  # a rival must meet the bound as well as this rule does
            met = Confusion.of_rule(rule, problem.tally).correct_mass[:, problem.objective.bounded]
            bounds.base[len(met) :] = [-mass_needed(mass, 1.0) for mass in met.tolist()]
        listed = np.zeros((MAX_TIES_LISTED, 2, room), np.int64)
        optima = list_rules(bounds, floor, most, listed)
        rivals = [rival for rival in listed[:optima] if (rival != chosen).any()]
    settled = tie_steps <= MAX_TIE_STEPS
    listed_rivals = tuple(_rule(problem, cuts, rival) for rival in rivals[: MAX_TIES_LISTED - 1])
    return Fit(rule, score, through, settled, optima, optima < most, listed_rivals)


def _best_through_each_cut(problem: Problem, tick: Tick) -> Floats:
    """[cut]: the best score of a rule that has each cut. Both ends hold the optimum."""
    space, totals = problem.space, (problem.tally.count, problem.tally.mass)
    if not space.has_one_cut:
        return score_cuts(*totals, problem.scale, space.graph, tick)
    through = np.empty(problem.values + 1)
    score_each_cut(*totals, problem.scale, Sides.of(space), space.needs_case, through)
    return through


def _rule(problem: Problem, cuts: Ints | None, segments: Ints) -> Rule:
    """Turns segments of blocks into a rule on values, with each cut at a midpoint."""
    values = problem.tally.values
    ends, labels = segments[:, : segments[0].argmax() + 1]
    ends = ends if cuts is None else cuts[ends]
    if problem.space.categorical:
        return Rule(values, np.repeat(labels, np.diff(ends, prepend=0)), categorical=True)
    return Rule(midpoints(values[ends[:-1] - 1], values[ends[:-1]]), labels, categorical=False)
