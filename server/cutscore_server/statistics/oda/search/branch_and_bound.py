"""Depth-first branch and bound over the rules that can still reach a given score, the `floor`.

A rule is built a segment at a time. In each group, the score so far plus the best score above the
cut (from `dynamic_program`) bounds what it can become. With one group the bound is reached, so the
search never meets a dead end. This use of the bound is our own.

A least sensitivity is one more such sum in each group: the bounded class's correct mass, less what
is needed, which must reach 0. The sums are called rows. The groups' scores come first.
"""

from typing import NamedTuple, cast

import numpy as np

from cutscore_server.statistics.oda.problem import UNBOUNDED, Scoring, mass_needed
from cutscore_server.statistics.oda.rule_space import Graph
from cutscore_server.statistics.oda.search.dynamic_program import BACKWARD, best_scores
from cutscore_server.statistics.support.arrays import Floats, Ints
from cutscore_server.statistics.support.compiled import kernel
from cutscore_server.statistics.support.stopping import CancelFlag

# A NumPy integer: numba compiles a kernel a second time for a plain constant.
FIRST_SEGMENT = cast(int, np.int64(1))


class Bounds(NamedTuple):
    """`above[row, cut, node]`, with what it was found from. Each sum starts at `base[row]`.

    The rows of any one group may fall short by `slack[row]`, which is 0 but for leave-one-out. Rows
    are tried in the order of `queue`, which changes as the search goes and changes no result.
    """

    size: Floats
    mass: Floats
    scale: Floats
    graph: Graph
    above: Floats
    base: Floats
    slack: Floats
    queue: Ints


class Path(NamedTuple):
    """Segment d, counted from 1, follows `edge[d]` and ends at cut `end[d]`.

    `score[d, row]` is the sum over the first d segments.
    """

    end: Ints
    edge: Ints
    score: Floats


@kernel
def find_bounds(
    size: Floats, mass: Floats, scale: Floats, graph: Graph, scoring: Scoring, flag: CancelFlag
) -> Bounds:
    """Runs the dynamic program backward, for each row. It takes `scale[group, class]`."""
    groups, classes = scale.shape
    base = np.zeros(groups if scoring.bounded == UNBOUNDED else 2 * groups)
    if len(base) > groups:
        by_row = np.zeros((len(base), classes))
        for g in range(groups):
            for c in range(classes):
                by_row[g, c] = scale[g, c]
            by_row[groups + g, scoring.bounded] = 1.0
            base[groups + g] = -mass_needed(mass[-1, g, scoring.bounded], scoring.least)
        scale = by_row
    above = best_scores(size, mass, scale, graph, BACKWARD, flag)
    return Bounds(size, mass, scale, graph, above, base, np.zeros(len(base)), np.arange(len(base)))


@kernel
def new_path(bounds: Bounds) -> Path:
    """Room for the longest rule, with no segment chosen."""
    length = (bounds.mass.shape[2] if bounds.graph.ordered else len(bounds.mass) - 1) + 2
    score = np.zeros((length, len(bounds.base)))
    for row in range(len(bounds.base)):
        score[0, row] = bounds.base[row]
    return Path(np.zeros(length, np.int64), np.zeros(length, np.int64), score)


@kernel
def advance(bounds: Bounds, path: Path, depth: int, floor: float, last_cut: int) -> bool:
    """Moves segment `depth` to its next choice that can reach `floor`: by cut, then by class.

    A segment whose end is 0 has had no choice yet, and is left so when it has none left.
    """
    size, mass, scale, graph, above, _, slack, queue = bounds
    start, groups = path.end[depth - 1], mass.shape[1]
    node = np.int64(graph.target[path.edge[depth - 1]]) if depth > 1 else 0
    first, stop = graph.first[node], graph.first[node + 1]
    cut, edge = path.end[depth], path.edge[depth] + 1
    if cut == 0:
        cut, edge = start + 1, first
        if stop == first + 1 and graph.first[graph.target[first]] == len(graph.label):
            cut = len(mass) - 1  # nothing can follow this segment
    while cut <= (last_cut if graph.ordered else start + 1):
        for e in range(edge, stop):
            c = graph.label[e]
            reaches, excused = True, -1
            for place in range(len(queue)):
                row = queue[place]
                g, least = (row, floor) if row < groups else (row - groups, 0.0)
                gain = mass[cut, g, c] * scale[row, c] - mass[start, g, c] * scale[row, c]
                path.score[depth, row] = path.score[depth - 1, row] + gain
                reach = path.score[depth, row] + above[row, cut, graph.target[e]]
                if reach >= least:
                    continue
                # A few groups bar most rules, so one that falls short moves up the queue.
                queue[place], queue[place // 2] = queue[place // 2], row
                if not (reach + slack[row] >= least and (excused < 0 or excused == g)):
                    reaches = False
                    break
                excused = g
            # Written out, since a call here slows every multisample search by half.
            has_case = not graph.needs_case
            for g in range(groups if reaches and not has_case else 0):
                has_case |= size[cut, g, c] > size[start, g, c]
            if reaches and has_case:
                path.end[depth], path.edge[depth], path.end[depth + 1] = cut, e, 0
                return True
        cut, edge = cut + 1, first
    path.end[depth] = 0
    return False


@kernel
def write_segments(bounds: Bounds, path: Path, depth: int, rule: Ints) -> None:
    """Puts each segment's end in `rule[0]` and its class in `rule[1]`. The last fills any room."""
    for d in range(rule.shape[1]):
        last = min(d + 1, depth)
        rule[0, d], rule[1, d] = path.end[last], bounds.graph.label[path.edge[last]]


@kernel
def optimum(bounds: Bounds) -> float:
    """max over rules of min over groups of the score, or minus infinity if there is no rule.

    Each whole rule that is found raises the floor to just above its own score.
    """
    if len(bounds.scale) == 1:
        return float(bounds.above[0, 0, 0])
    values, path = len(bounds.mass) - 1, new_path(bounds)
    best, floor = -np.inf, -1.0
    depth = FIRST_SEGMENT
    while depth > 0:
        if not advance(bounds, path, depth, floor, values):
            depth -= 1
        elif path.end[depth] < values:
            depth += 1
        else:
            best = np.inf
            for g in range(bounds.mass.shape[1]):
                best = min(best, path.score[depth, g])
            floor = np.nextafter(best, np.inf)
    return best


@kernel
def list_rules(bounds: Bounds, floor: float, most: int, listed: Ints) -> int:
    """Counts, up to `most`, the rules that reach `floor`, and writes the first ones in `listed`."""
    values, path = len(bounds.mass) - 1, new_path(bounds)
    found, depth = 0, FIRST_SEGMENT
    while depth > 0 and found < most:
        if not advance(bounds, path, depth, floor, values):
            depth -= 1
        elif path.end[depth] < values:
            depth += 1
        else:
            if found < len(listed):
                write_segments(bounds, path, depth, listed[found])
            found += 1
    return found
