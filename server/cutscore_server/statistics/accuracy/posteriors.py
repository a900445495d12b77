"""Ability estimates and the posterior means that methods ask for, in one pass over likelihoods."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from cutscore_server.statistics.accuracy.design import Design
from cutscore_server.statistics.accuracy.examinees import Examinees, filled
from cutscore_server.statistics.irt.bounds import item_centre
from cutscore_server.statistics.irt.distributions import Distribution, Normal
from cutscore_server.statistics.irt.likelihood import Expectation, LikelihoodGrid
from cutscore_server.statistics.irt.responses import Responses
from cutscore_server.statistics.irt.scoring import Scorer
from cutscore_server.statistics.support.arrays import Floats
from cutscore_server.statistics.support.parallel import ordered_map

# Refuses a number of bytes that is past the limit, with advice.
CheckMemory = Callable[[float, str], None]

_SCORING_PRIOR = Normal(0.0, 1.0)
# The standard normal prior stays unless the examinees centre this far out. A sample of patients
# lies 1 or so above the population whose prior its questionnaire is scored with.
_FAR_FROM_STANDARD = 2.0


@dataclass(frozen=True)
class Measured:
    theta: Floats  # [examinee]
    se: Floats  # [examinee]
    means: dict[Hashable, list[Floats]]  # by request, then by grid: [function, examinee]
    # [2, examinee]: the least and the most that theta could be if blank answers scored 0.
    theta_with_zeros: Floats | None


class Posteriors:
    """Each cut set has a grid of quadrature nodes, none of whose panels straddles a cut."""

    def __init__(self, design: Design, most_answers: int, check_memory: CheckMemory) -> None:
        """The grids resolve any `most_answers` answers."""
        assert design.bank is not None
        assert design.scoring is not None
        bank, (low, high), estimator = design.bank, design.bounds, design.scoring.estimator
        self.prior = design.scoring.prior
        self.check_memory = check_memory
        self._bank, self._most_answers = bank, most_answers
        self._conversion, self._log_p = design.conversion, None
        if design.conversion and design.categories is None:
            lowest = design.score_range[0]
            self._log_p = partial(design.conversion.log_likelihoods, design.forms, lowest)
        # One for everyone, or one for each form.
        scoring_priors: Sequence[Distribution | None] = [None]
        if estimator in ("map", "eap"):
            scoring_priors = design.scoring.model_priors or [self.prior or _SCORING_PRIOR]
        # Before any table is built: scoring's is the largest, and grows with the steepest item.
        size = 1500 * bank.first_cell[-1] * (high - low) / bank.smooth_radius
        check_memory(size, "Narrow the `bounds`, or check the steepest item.")
        priors = [self.prior, *scoring_priors]
        self.grids = [
            LikelihoodGrid(
                bank, design.bounds, cuts.acts_at, most_answers, priors, 0.0, self._log_p
            )
            for cuts in design.cuts
        ]
        self.nodes = sum(len(grid.nodes) for grid in self.grids)
        check_memory(sum(grid.bytes for grid in self.grids), "")
        self._scorers = [Scorer(self.grids[0], estimator or "ml", p) for p in scoring_priors]
        self._requests: dict[Hashable, Sequence[Expectation]] = {}

    def grid(
        self, bounds: tuple[float, float], cuts: Floats | None, precision: float
    ) -> LikelihoodGrid:
        """For a method's own integrals, under a prior of this `precision`."""
        grid = LikelihoodGrid(
            self._bank, bounds, cuts, self._most_answers, (), precision, self._log_p
        )
        self.check_memory(grid.bytes, "")
        return grid

    def centre_scoring_prior(self, sample: Iterable[Examinees]) -> float:
        """Moves the standard normal prior to examinees who are far out on the items' side of 0.

        It gives the prior's mean: the multiple of 0.5 with the highest marginal likelihood, or 0.
        """
        grid = self.grids[0]
        means = np.arange(np.floor(2 * grid.bounds[0]), np.ceil(2 * grid.bounds[1]) + 1) / 2
        densities = np.exp(_SCORING_PRIOR.log_density(grid.nodes - means[:, None]).clip(-300))
        marginal = grid.expectation(None, densities)

        def log_likelihood(examinees: Examinees) -> Floats:
            assert examinees.responses is not None
            weight = filled(examinees.weights({}), 0.0) * (examinees.responses.answered > 0)
            by_tile = grid.map_tiles(
                lambda rows, tile: np.log(marginal.of(grid.log_likelihood(tile))) @ weight[rows],
                examinees.responses,
            )
            return np.asarray(sum(by_tile))

        mean = float(means[np.argmax(sum(ordered_map(log_likelihood, sample)))])
        if mean * np.sign(item_centre(self._bank)) < _FAR_FROM_STANDARD:
            return 0.0
        self._scorers = [Scorer(grid, self._scorers[0].estimator, Normal(mean, 1.0))]
        return mean

    def request(self, key: Hashable, by_grid: Sequence[Expectation]) -> None:
        """Has `measure` take these expectations, one on each grid."""
        self._requests[key] = by_grid

    def measure(self, examinees: Examinees) -> Measured:
        """The mean of f is the integral of f L prior over that of L prior, within the bounds."""
        responses, size = examinees.evidence, len(examinees)
        theta, se = np.empty((2, size))
        if self._conversion:
            row = examinees.conversion_row
            theta, se = (self._conversion.column(name)[row] for name in ("theta", "se"))
        elif examinees.theta is not None:
            theta = filled(examinees.theta, 0.0)
            se = self._scorers[0].standard_errors(responses, theta)
        means = {
            key: [np.empty((len(each.functions), size)) for each in by_grid]
            for key, by_grid in self._requests.items()
        }
        is_scored = examinees.theta is None and not self._conversion
        blanks = examinees.blanks if is_scored and len(self._scorers) == 1 else None
        with_zeros = None if blanks is None else np.empty((2, size))

        def fill(index: int, rows: slice, tile: Responses) -> None:
            log_likelihood = self.grids[index].log_likelihood(tile)
            for key, by_grid in self._requests.items():
                means[key][index][:, rows] = by_grid[index].of(log_likelihood)
            if index or not is_scored:
                return
            theta[rows], se[rows] = self._scorers[0].estimates(tile, log_likelihood)
            for form, scorer in enumerate(self._scorers[1:], 1):
                assert examinees.form is not None
                takes = examinees.form[rows] == form
                own_theta, own_se = scorer.estimates(tile, log_likelihood)
                theta[rows] = np.where(takes, own_theta, theta[rows])
                se[rows] = np.where(takes, own_se, se[rows])
            if blanks and with_zeros is not None:
                log_likelihood += self.grids[0].log_likelihood(blanks.rows(rows.start, rows.stop))
                with_zeros[:, rows] = self._scorers[0].bracket(log_likelihood)

        for index, grid in enumerate(self.grids if means else self.grids[:1]):
            grid.run_tiles(partial(fill, index), responses)
        return Measured(theta, se, means, with_zeros)
