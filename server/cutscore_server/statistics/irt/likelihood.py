"""Each examinee's likelihood at quadrature nodes, and expectations under it (Guo 2006).

With nodes theta_q, quadrature weights w_q and a prior density g, which may be flat:

    log L_iq = the sum of log P_jk(theta_q) over examinee i's answers (item j, category k)
    M_i = sum_q w_q g(theta_q) L_iq, the marginal likelihood
    share_iq = w_q g(theta_q) L_iq / M_i
    E_i[f] = sum_q share_iq f(theta_q)

Where f is a level's indicator, E_i[f] is the chance that the examinee is truly at that level.
The number of nodes is a multiple of LANES, so kernels take them a vector at a time.
"""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cutscore_server.statistics.irt.bundles import Bundles
from cutscore_server.statistics.irt.distributions import Distribution, Tabulated, precision_of
from cutscore_server.statistics.irt.items import ItemBank
from cutscore_server.statistics.irt.quadrature import STRIP, Roughness, even_nodes, nodes_between
from cutscore_server.statistics.irt.responses import CellNumbers, Responses
from cutscore_server.statistics.support.arrays import Floats, Ints
from cutscore_server.statistics.support.compiled import aligned, finite_kernel, frozen, kernel
from cutscore_server.statistics.support.elementary import exp_of_negative
from cutscore_server.statistics.support.lazy import lazy
from cutscore_server.statistics.support.parallel import Done, ordered_map
from cutscore_server.statistics.support.vectors import (
    LANES,
    larger,
    largest,
    load,
    splat,
    store,
    total,
)

_TILE_VALUES = 1 << 19  # with fewer, threads wait on each other for the interpreter
EXAMINEES_IN_CACHE = 16
# Bundling pays where an examinee answers this share of the items, and its table stays small.
_SHARE_TO_BUNDLE, _MOST_CELLS_TO_BUNDLE = 0.25, 2000
# Two shares of exp(-300) multiply without going subnormal, which is very slow.
_LEAST_LOG_HEIGHT = -300.0
# A product that starts this high can fall by exp(-1300) and still have all its digits.
_FIRST_FACTOR, _LEAST_LOG_PRODUCT = 2.0**1000, -1300.0
_LEAST_LOG_FACTOR = -700.0  # near the smallest double


@dataclass(frozen=True)
class Expectation:
    """E_i[f] for some functions f of theta, under a prior for each group."""

    log_weights: Floats  # [groups, nodes]: log(w_q g(theta_q))
    functions: Floats  # [functions, nodes]: f(theta_q)

    @lazy
    def _supports(self) -> Ints:
        """[functions, 2]: the range of nodes outside which each is 0, as a level's indicator is."""
        used = self.functions != 0
        ends = (used.argmax(axis=1) // LANES * LANES, used.shape[1] - used[:, ::-1].argmax(axis=1))
        return np.stack(ends, axis=1)

    def posterior(self, log_likelihood: Floats, group: Ints) -> tuple[Floats, Floats]:
        """The shares [examinees, nodes] and log M [examinees], up to the prior's constant.

        `log_likelihood` is [examinees, nodes], and `group` [examinees] chooses each one's prior.
        """
        heights, tops = self.heights(log_likelihood, group)
        return heights, tops + np.log(_scale_to_one(heights))

    def heights(
        self, log_likelihood: Floats, group: Ints | None = None, out: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """As `posterior`, but each examinee's shares are over their largest, whose log is given.

        That saves a pass where they are scaled later anyway. They go in `out`, if that is given.
        """
        heights = aligned(*log_likelihood.shape) if out is None else out
        tops = np.empty(len(heights))
        group = np.zeros(len(heights), np.int64) if group is None else group
        _heights(log_likelihood, frozen(self.log_weights), frozen(group), heights, tops)
        return heights, tops

    def means(self, shares: Floats) -> Floats:
        """E_i[f] as [functions, examinees], from the shares [examinees, nodes]."""
        out = np.empty((len(self.functions), len(shares)))
        _means(shares, frozen(self.functions), self._supports, out)
        return out

    def of(self, log_likelihood: Floats, group: Ints | None = None) -> Floats:
        """E_i[f] as [functions, examinees], from log L [examinees, nodes]."""
        heights = self.heights(log_likelihood, group)[0]
        _scale_to_one(heights)
        return self.means(heights)


class LikelihoodGrid:
    """Nodes on which any `answers` of the bank's items integrate within 1e-8, level by level.

    The cuts, and the points of any tabulated prior, are edges of panels. `least_precision` makes
    room for a prior that is not yet known. `nodes` and `log_weights` are theta_q and log w_q.

    With None for the cuts the nodes are evenly spaced, for a smooth prior that dies away within the
    bounds. Where the answers are summed scores, `log_p` takes the place of the items' log P_jk: it
    is a function from [nodes] to [cells, nodes].
    """

    def __init__(
        self,
        bank: ItemBank,
        bounds: tuple[float, float],
        cuts: Floats | None,
        answers: int,
        priors: Sequence[Distribution | None] = (),
        least_precision: float = 0.0,
        log_p: Callable[[Floats], Floats] | None = None,
    ) -> None:
        self.bank = bank
        self.bounds = bounds
        self._log_p_at = log_p or (lambda theta: bank.curves(theta).log_p)
        self.cuts = np.empty(0) if cuts is None else cuts
        kinks = [prior.knots for prior in priors if isinstance(prior, Tabulated)]
        precision = max([least_precision, *map(precision_of, priors)])
        roughness = Roughness.of(bank, *bounds, answers, precision)
        edges = np.clip(np.concatenate([bounds, self.cuts, *kinks]), *bounds)
        self.nodes, weights = (
            even_nodes(roughness) if cuts is None else nodes_between(edges, roughness)
        )
        self.log_weights = np.log(weights)
        self._bundles, cells = None, int(bank.first_cell[-1])
        if not log_p and answers >= _SHARE_TO_BUNDLE * len(bank) and cells <= _MOST_CELLS_TO_BUNDLE:
            self._bundles = Bundles.of(tuple(bank.categories.tolist()))
        # About what its tables take while they are built.
        self.bytes = 32 * len(self.nodes) * (len(self._bundles.ways) if self._bundles else cells)

    @lazy
    def _log_p(self) -> Floats:
        by_cell = in_strips(self._log_p_at(self.nodes))
        if not self._bundles:
            return by_cell
        return in_strips(sums_over_answers(self._bundles.ways, by_cell, len(self.nodes)))

    @lazy
    def _p(self) -> Floats | None:
        """exp(`_log_p`), or None if some responses' product could underflow."""
        if not self._bundles:
            return None
        # [strips, bundles, STRIP]: the least likely way to answer each bundle.
        least = np.minimum.reduceat(self._log_p, np.unique(self._bundles.first_way), axis=1)
        if least.sum(axis=1).min() < _LEAST_LOG_PRODUCT or least.min() < _LEAST_LOG_FACTOR:
            return None
        return np.exp(self._log_p, out=aligned(*self._log_p.shape))

    @lazy
    def level_indicators(self) -> Floats:
        """[levels, nodes]: 1 where the node is in the level, else 0. No node is on a cut."""
        levels = np.searchsorted(self.cuts, self.nodes)
        return np.asarray(np.arange(len(self.cuts) + 1)[:, None] == levels, np.float64)

    def expectation(self, prior: Distribution | None, functions: Floats) -> Expectation:
        """For `functions` [functions, nodes] under one prior. None is the flat prior."""
        log_prior = prior.log_density(self.nodes) if prior else 0.0
        return Expectation((self.log_weights + log_prior)[None], functions)

    def log_likelihood(self, responses: Responses) -> Floats:
        """log L [examinees, nodes]."""
        answers = self._bundles.join(responses) if self._bundles else responses
        return sums_over_answers(answers, self._log_p, len(self.nodes))

    def heights(self, responses: Responses, prior: Expectation, out: Floats) -> Floats:
        """`Expectation.heights` under the first prior, into `out` [examinees, nodes].

        On a test of ordinary length L is taken as a product, which spares an exp at every node.
        """
        if self._p is None or self._bundles is None:
            return prior.heights(self.log_likelihood(responses), None, out)[0]
        ways = self._bundles.join(responses)
        _over_answers(frozen(ways.starts), frozen(ways.cells), self._p, True, out)
        _over_the_largest(out, np.exp(prior.log_weights[0]))
        return out

    def map_tiles(
        self, work: Callable[[slice, Responses], Done], responses: Responses
    ) -> Iterator[Done]:
        """`work` of a few examinees at a time: of their rows and their responses.

        The tiles are spread over the cores, unless whole blocks already are.
        """
        size = max(_TILE_VALUES // len(self.nodes), 1)

        def of_tile(start: int) -> Done:
            return work(slice(start, start + size), responses.rows(start, start + size))

        return ordered_map(of_tile, range(0, len(responses), size))

    def run_tiles(self, work: Callable[[slice, Responses], object], responses: Responses) -> None:
        """`map_tiles`, for work that fills in arrays."""
        deque(self.map_tiles(work, responses), maxlen=0)


@dataclass(frozen=True)
class Tilted:
    """Posteriors under many populations, for the price of those under one: the reference.

    An examinee's posterior is their shares under the reference, times their population's ratio to
    it, scaled to add up to 1.
    """

    grid: LikelihoodGrid
    reference: Expectation
    ratios: Floats  # [groups, nodes]

    @lazy
    def are_alike(self) -> bool:
        """Whether every group has the same population."""
        return bool((self.ratios == self.ratios[0]).all())

    def shares(self, responses: Responses) -> Floats:
        """[examinees, nodes], under the reference, up to a factor for each examinee."""
        shares = aligned(len(responses), len(self.grid.nodes))

        def fill(rows: slice, tile: Responses) -> None:
            self.grid.heights(tile, self.reference, shares[rows])

        self.grid.run_tiles(fill, responses)
        return shares

    def moments(self, shares: Floats, group: Ints) -> Floats:
        """[3, examinees]: the sum of shares x ratios, then the posterior's mean and variance."""
        out = np.empty((3, len(shares)))
        _moments(shares, frozen(self.ratios), frozen(group), self.grid.nodes, out)
        return out


def in_strips(by_cell: Floats) -> Floats:
    """[cells, nodes] as [strips, cells, STRIP], so that one strip of a test fits the first cache.

    The last strip ends at the last node, and so may overlap the one before.
    """
    cells, nodes = by_cell.shape
    strips = aligned(math.ceil(nodes / STRIP), cells, STRIP)
    for index, strip in enumerate(strips):
        first = min(index * STRIP, nodes - STRIP)
        strip[:] = by_cell[:, first : first + STRIP]
    return strips


def sums_over_answers(responses: Responses, strips: Floats, nodes: int) -> Floats:
    """[examinees, nodes]: the sum of a table's rows over each examinee's cells. See `in_strips`."""
    out = aligned(len(responses), nodes)
    _over_answers(frozen(responses.starts), frozen(responses.cells), strips, False, out)
    return out


@kernel
def _over_answers(
    starts: Ints, cells: CellNumbers, strips: Floats, multiply: bool, out: Floats
) -> None:
    """out[i, q] = the sum of table[cell, q] over i's cells, or their product x _FIRST_FACTOR.

    A strip's running values are the vectors a to d.
    """
    width = out.shape[1]
    for strip in range(len(strips)):
        table = strips[strip]
        for i in range(len(out)):
            a = b = c = d = splat(_FIRST_FACTOR if multiply else 0.0)
            for answer in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
                at = np.int64(cells[answer]) * STRIP
                e, f = load(table, at), load(table, at + LANES)
                g, h = load(table, at + 2 * LANES), load(table, at + 3 * LANES)
                if multiply:
                    a, b, c, d = a * e, b * f, c * g, d * h
                else:
                    a, b, c, d = a + e, b + f, c + g, d + h
            at = i * width + min(strip * STRIP, width - STRIP)
            store(out, at, a)
            store(out, at + LANES, b)
            store(out, at + 2 * LANES, c)
            store(out, at + 3 * LANES, d)


@finite_kernel
def _heights(
    log_likelihood: Floats, by_group: Floats, group: Ints, out: Floats, tops: Floats
) -> None:
    """With v = log_likelihood[i] + by_group[group[i]], tops[i] = max v, out[i] = exp(v - max v)."""
    width, flat = by_group.shape[1], out.reshape(-1)
    for first in range(0, len(out), EXAMINEES_IN_CACHE):
        stop = min(first + EXAMINEES_IN_CACHE, len(out))
        for i in range(first, stop):
            highest = splat(-1e300)
            for q in range(0, width, LANES):
                value = load(log_likelihood, i * width + q) + load(by_group, group[i] * width + q)
                store(out, i * width + q, value)
                highest = larger(highest, value)
            tops[i] = largest(highest)
        for i in range(first, stop):
            for at in range(i * width, (i + 1) * width, LANES):
                store(out, at, larger(load(out, at) - splat(tops[i]), splat(_LEAST_LOG_HEIGHT)))
        for place in range(np.uint64(first * width), np.uint64(stop * width)):
            flat[place] = exp_of_negative(flat[place])


@finite_kernel
def _over_the_largest(products: Floats, weights: Floats) -> None:
    """With v = products[i] x weights, both [nodes], sets products[i] to v / max v."""
    width, least = len(weights), math.exp(_LEAST_LOG_HEIGHT)
    for start in range(0, products.size, width):
        highest = splat(0.0)
        for q in range(0, width, LANES):
            highest = larger(highest, load(products, start + q) * load(weights, q))
        top = largest(highest)
        for q in range(0, width, LANES):
            value = larger(load(products, start + q) * load(weights, q), splat(top * least))
            store(products, start + q, value * splat(1 / top))


@finite_kernel
def _scale_to_one(heights: Floats) -> Floats:
    """Divides each row of `heights` [examinees, nodes] by its sum, and returns those sums."""
    width, totals = heights.shape[1], np.empty(len(heights))
    for i in range(len(heights)):
        sums = splat(0.0)
        for at in range(i * width, (i + 1) * width, LANES):
            sums = sums + load(heights, at)
        totals[i] = total(sums)
        for at in range(i * width, (i + 1) * width, LANES):
            store(heights, at, load(heights, at) * splat(1 / totals[i]))
    return totals


@finite_kernel
def _means(shares: Floats, functions: Floats, supports: Ints, out: Floats) -> None:
    """out[k, i] = sum_q shares[i, q] functions[k, q], over the nodes in supports[k]."""
    width, last = shares.shape[1], len(shares) - 1
    # Four examinees share each load of a function. At the end, the last one stands in for the rest.
    for h in range(0, len(shares), 4):
        i, j, m = min(h + 1, last), min(h + 2, last), min(h + 3, last)
        for k in range(len(functions)):
            a = b = c = d = splat(0.0)
            for q in range(supports[k, 0], supports[k, 1], LANES):
                f = load(functions, k * width + q)
                a, b = a + load(shares, h * width + q) * f, b + load(shares, i * width + q) * f
                c, d = c + load(shares, j * width + q) * f, d + load(shares, m * width + q) * f
            out[k, h], out[k, i], out[k, j], out[k, m] = total(a), total(b), total(c), total(d)


@finite_kernel
def _moments(shares: Floats, ratios: Floats, group: Ints, nodes: Floats, out: Floats) -> None:
    """Fills `out` with `Tilted.moments`."""
    width = len(nodes)
    for i in range(len(shares)):
        a = b = c = splat(0.0)
        for q in range(0, width, LANES):
            mass = load(shares, i * width + q) * load(ratios, group[i] * width + q)
            x = load(nodes, q)
            a, b, c = a + mass, b + mass * x, c + mass * x * x
        out[0, i] = total(a)
        out[1, i] = mean = total(b) / total(a)
        out[2, i] = total(c) / total(a) - mean * mean
