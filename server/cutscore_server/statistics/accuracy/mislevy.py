"""The latent method under a population that is estimated from the responses (Mislevy 1984)."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np

from cutscore_server.statistics.accuracy import intervals, sittings
from cutscore_server.statistics.accuracy.block import Block
from cutscore_server.statistics.accuracy.design import Need
from cutscore_server.statistics.accuracy.examinees import Examinees, Group
from cutscore_server.statistics.accuracy.indices import Agreement, on_either_side
from cutscore_server.statistics.accuracy.method import Classified, Counts, Findings, Method, Sums
from cutscore_server.statistics.accuracy.pools import Pooling, Pools, Sample
from cutscore_server.statistics.accuracy.smooth_population import (
    Estimate,
    Family,
    Likelihoods,
    estimate,
)
from cutscore_server.statistics.accuracy.tally import Partition, levels_of, zeros
from cutscore_server.statistics.irt.bounds import item_span
from cutscore_server.statistics.irt.likelihood import Expectation, LikelihoodGrid, Tilted
from cutscore_server.statistics.irt.responses import Responses
from cutscore_server.statistics.support.arrays import Floats, Ints
from cutscore_server.statistics.support.compiled import aligned
from cutscore_server.statistics.support.parallel import run_each

_FEW_FOR_A_POPULATION = 200
# For each pooling in turn: the mean of `_distances` at which a fit is close enough to the guess.
_CLOSE = (0.005, *[1e-4] * 7)
_POOLS_A_FIT = 1 << 13  # of subgroups that are fitted together
_TAILS = 2.0  # how far the population reaches past its knots
_PRECISION = 10.0  # the grids resolve a normal population with this precision
_DISTRIBUTION_POINTS = 121
_LEAST_LOG_RATIO = -100.0  # of two densities, so that no product underflows to nothing


class Mislevy(Method):
    """p_il = the integral of L_i(theta) g(theta) over level l, divided by that over every level.

    The density g maximises the sum of w_i log(the integral of L_i g), less a penalty. Everyone has
    one g and each subgroup its own: under everyone's, a weak subgroup's false positives and false
    negatives would trade places. Each g is fitted to the pools of pools.py, and every examinee is
    then integrated under it.

    The consistency table is that of sittings.py. Bounds limit scores, not abilities, so g has
    knots over the bounds and the items' span, and tails beyond both, on grids of its own.
    """

    name = "mislevy"
    title = "Mislevy"
    description = (
        "the latent distribution method under a population estimated from the responses "
        "(after Mislevy, 1984)"
    )
    citation = (
        "Mislevy, R. J. (1984). Estimating latent distributions. Psychometrika, 49(3), 359-381."
    )
    cuts_on = "theta"
    needs = Need.THETA | Need.ITEMS | Need.LIKELIHOOD | Need.WHOLE_SAMPLE
    examinees_need = Need(0)
    pairs_sittings = True

    def prepare(self, sample: Iterable[Examinees], groups: Sequence[Group]) -> None:
        """Estimates the populations."""
        assert self.posteriors is not None
        assert self.design.bank is not None
        ends = (*self.design.bounds, *item_span(self.design.bank))
        self._family = Family((min(ends), max(ends)))
        reach = (min(ends) - _TAILS, max(ends) + _TAILS)
        grid = partial(self.posteriors.grid, reach, precision=_PRECISION)
        self._grid, *sweep = (grid(cuts.acts_at) for cuts in self.cut_sets)
        self._sample = Sample(sample, groups, lambda each: each.weights(self.left_out(each)))
        self._estimate = self._fit(grid(None))
        coefficients = self._estimate.coefficients
        self._populations = self._tilted(self._grid, coefficients)
        self._sweep = [
            (each, self._family.expectation(coefficients, each, each.level_indicators))
            for each in sweep
        ]
        # By cut set and then by block, where `finish` will pool the examinees again.
        self._assigned: list[list[Ints]] = [[] for _ in self.cut_sets]

    def _tilted(self, grid: LikelihoodGrid, coefficients: Floats) -> Tilted:
        reference, own = (
            self._family.expectation(each, grid, np.empty(0))
            for each in (self._family.standard[None], coefficients)
        )
        logs = (own.log_weights - reference.log_weights).clip(_LEAST_LOG_RATIO)
        return Tilted(grid, reference, np.exp(logs, out=aligned(*logs.shape)))

    def _fit(self, grid: LikelihoodGrid) -> Estimate:
        """Every group's population. Each subgroup's starts from everyone's.

        Pools are as good as the guess that they are made under, which at first is the reference. A
        group whose fit moves its posteriors far from the guess's is pooled again, under that fit.
        """
        sizes, progress = self._sample.sizes, partial(self.progress, "Estimating the population")
        found = Estimate.starting_at(np.tile(self._family.standard, (len(sizes), 1)))
        unsettled = np.ones(len(sizes), bool)

        def fit(guesses: Tilted, close: float, some: tuple[Ints, Pools]) -> None:
            groups, pools = some
            own, shares = np.searchsorted(groups, pools.group), pools.sums / pools.weight[:, None]
            log_l = np.log(shares.clip(1e-300)) - guesses.reference.log_weights
            sample = Likelihoods(log_l, pools.weight, own, sizes[groups].astype(np.float64))
            found.adopt(estimate(self._family, grid, sample, found.coefficients[groups]), groups)
            fitted = self._tilted(grid, found.coefficients[groups]).ratios
            moved = _distances(shares * guesses.ratios[pools.group], shares * fitted[own])
            beyond = np.bincount(own, pools.weight * (moved - close), len(groups))
            unsettled[groups] = (beyond > 0) & self._sample.is_pooled[groups]

        for pooling, close in enumerate(_CLOSE):
            asked = Pooling(np.flatnonzero(unsettled), self._tilted(grid, found.coefficients))
            batches = self._sample.pools(asked, _POOLS_A_FIT, progress)
            if not pooling:
                fit(asked.guesses, close, next(batches))
                found.coefficients[1:] = found.coefficients[0]
            run_each(partial(fit, asked.guesses, close), batches)
            if not unsettled.any():
                break
        found.converged[unsettled] = False
        return found

    def _by_level(self, cut_set: int, find: Callable[[int, Pools], Floats], out: Floats) -> None:
        """Fills `out` [group, ...] from pools that lie within the cut set's assigned levels.

        A sweep needs only each level's masses, but for all groups at once they are too many.
        """

        def fill(some: tuple[Ints, Pools]) -> None:
            [group], pools = some
            if len(pools.key):
                out[group] = find(group, pools)

        groups, levels = np.arange(len(out)), self._assigned[cut_set]
        asked = Pooling(groups, self._populations, levels, whole_levels=cut_set > 0)
        run_each(fill, self._sample.pools(asked, 1, partial(self.progress, "Pairing examinees")))

    def _swept_consistency(self, group: int, pools: Pools) -> Floats:
        """[cut, 2, 2], at the first grid's nodes: a level's chance is smooth, even across a cut."""
        cuts, nodes = self.cut_sets[1], self._grid.nodes
        masses = np.zeros((cuts.levels, 2 * len(nodes)))
        masses[pools.level] = pools.sums
        sides = on_either_side(masses).reshape(-1, 2, 2, len(nodes))
        is_above = nodes >= cuts.acts_at[:, None]
        return sittings.consistency_table(sides, np.stack([~is_above, is_above], 1, dtype=float))

    def _covariance(self, group: int, pools: Pools) -> Floats:
        """[cell, cell], of the tables' shares: by the delta method, through the coefficients too.

        Let x_i [cell] be examinee i's influence on the tables, b_i the posterior mean of the basis,
        and T the cells' slopes in the coefficients times the inverse information. Then it is the
        covariance of the mean of x_i + n T b_i, plus T P T'. That term, with the penalty P, allows
        for the smoothing, as the intervals of a penalised spline do. To this is added the variance
        that one more examinee on each cut would bring.

        Each x_i is a posterior mean, so its slope in a coefficient is its posterior covariance with
        that basis function: the mean of their product, less the product of their means.
        """
        grid, level, total = self._grid, pools.level, pools.weight.sum()
        weight, squared_weight = pools.weight / total, pools.squared_weight / total**2
        shares = pools.sums * self._populations.ratios[group] / pools.weight[:, None]
        masses = np.zeros((self.cut_sets[0].levels, 2, len(grid.nodes)))
        sittings.add_masses(shares, weight, level, masses)
        chances, basis = sittings.level_chances(masses), self._family.basis(grid.nodes)
        is_assigned = np.arange(len(masses))[:, None] == level
        classified = is_assigned[:, None] * (grid.level_indicators @ shares.T)
        repeated = sittings.influences(shares, level, chances[None], np.zeros_like(level))
        x, b = np.stack([classified, repeated]).reshape(-1, len(level)), shares @ basis.T
        at_nodes = masses[:, :1] * np.stack([grid.level_indicators, chances])[:, None]
        slopes = at_nodes.reshape(len(x), -1) @ basis.T - (x * weight) @ b
        through = np.linalg.solve(self._estimate.information[group], slopes.T).T
        effect = x + self._sample.sizes[group] * through @ b.T
        effect -= (effect @ weight)[:, None]
        smoothing = through @ self._estimate.penalty[group] @ through.T
        sparse = intervals.on_the_cuts(x @ weight, squared_weight.sum())
        return np.asarray((effect * squared_weight) @ effect.T + smoothing + sparse)

    def accumulate(self, block: Block, weight: Floats) -> tuple[Sums, Classified]:
        """The masses of sittings.py, from which both tables follow."""
        grid, levels, assigned = self._grid, self.cut_sets[0].levels, block.assigned[0]
        nodes, size = len(grid.nodes), len(block.examinees)
        block.check_room(2 * levels * nodes + (4 * levels**4 if self.design.confidence else 0))
        masses = zeros(len(block.groups), levels, 2, nodes)
        groups = self._sample.groups_of(block.examinees)
        places = np.vstack([np.zeros(size, np.int64), block.group_rows])
        # The masses to add to, each examinee's row there, and their population.
        targets = [
            (masses, row, own) for row, own in zip(places * levels + assigned, groups, strict=True)
        ]
        sums: Sums = {"masses": masses}
        if self.bands:
            sums["band masses"] = np.zeros((1, len(self.bands.edges) + 1, levels, 2, nodes))
            score = self.bands.scores_of(block.examinees, block.theta)
            band = levels_of(score, self.bands.edges)
            targets.append((sums["band masses"], band * levels + assigned, groups[0]))
        if self.design.confidence or self._sweep:
            sums["assigned"] = np.array(block.assigned, np.float64)
        if self._sweep:
            sums["sweep"] = self._swept_tables(block, weight, groups)
        ratios = self._populations.ratios
        by_level = Expectation(np.empty(0), grid.level_indicators * ratios[0])
        p = np.empty((levels, size))

        def classify(rows: slice, tile: Responses) -> tuple[slice, Floats]:
            shares = self._populations.shares(tile)
            p[:, rows] = by_level.means(shares)
            return rows, shares

        for rows, shares in grid.map_tiles(classify, block.examinees.evidence):
            for into, row, own in targets:
                sittings.add_masses(shares, weight[rows], row[rows], into, (ratios, own[rows]))
        p /= p.sum(axis=0)
        if self.bands:
            sums["bands"] = self.bands.sums(score, assigned, p, weight)[None]
        return sums, Classified(block.theta, block.assigned[:1], [p])

    def _swept_tables(self, block: Block, weight: Floats, groups: Ints) -> Floats:
        """As `Partition.tables_by_cut`. `finish` replaces the consistency tables."""
        [(grid, by_level)], assigned = self._sweep, block.assigned[1]
        p = np.empty((len(groups), self.cut_sets[1].levels, len(weight)))

        def fill(rows: slice, tile: Responses) -> None:
            log_likelihood = grid.log_likelihood(tile)
            for own, group in zip(p, groups, strict=True):
                own[:, rows] = by_level.of(log_likelihood, group[rows])

        grid.run_tiles(fill, block.examinees.evidence)
        arguments = [(assigned, own, weight) for own in p]
        return block.by_group(Partition.tables_by_cut, 8 * p.shape[1], arguments)

    def keep(self, sums: Sums, rows: Ints) -> Sums:
        for by_block, levels in zip(self._assigned, sums.pop("assigned", ()), strict=False):
            by_block.append(levels.astype(np.uint8))
        return sums

    def finish(self, sums: Sums, counts: Counts) -> Findings:
        grid, masses = self._grid, sums["masses"]
        classification = masses[:, :, 0] @ grid.level_indicators.T
        consistency = sittings.consistency_table(masses, grid.level_indicators)
        tables = [np.stack([classification, consistency], axis=1)]
        if self._sweep:
            tables.append(sums["sweep"])
            self._by_level(1, self._swept_consistency, tables[1][:, :, 1])
        weight = classification.sum(axis=(1, 2)) if self.design.weighted else counts.used
        found = Findings(self, counts, weight, [Agreement.of_sums(t, False) for t in tables])
        if self.bands:
            [bands], [by_band] = sums["bands"], sums["band masses"]
            bands[3] = bands[0] * sittings.consistency_by_band(by_band, grid.level_indicators)
            found.conditional = self.bands.figures(bands)
        if confidence := self.design.confidence:
            cells = tables[0][0].size
            covariances = np.zeros((len(masses), cells, cells))
            self._by_level(0, self._covariance, covariances)
            found.intervals = intervals.of_tables(
                tables[0], covariances, counts.with_weight, False, confidence
            )
        theta, step = np.linspace(*grid.bounds, _DISTRIBUTION_POINTS, retstep=True)
        density = self._family.density(self._estimate.coefficients[0], grid, theta)
        found.distribution = {"theta": theta.round(9), "density": density, "weight": density * step}
        found.notes += cautions(counts, bool(self._estimate.converged.all()))
        return found


def _distances(first: Floats, second: Floats) -> Floats:
    """[row]: the squared Hellinger distance between distributions [row, node], of any totals."""
    overlap = np.sqrt(first * second).sum(axis=1)
    return np.asarray(1 - overlap / np.sqrt(first.sum(axis=1) * second.sum(axis=1)))


def cautions(counts: Counts, converged: bool) -> list[str]:
    """Notes on the estimates of the populations."""
    notes = []
    if not converged:
        notes.append("A population's estimate did not settle, so read mislevy with care.")
    if counts.used.min() < _FEW_FOR_A_POPULATION:
        notes.append(
            f"Fewer than {_FEW_FOR_A_POPULATION} examinees say little about their population: "
            "read mislevy with care for so small a sample or subgroup."
        )
    return notes
