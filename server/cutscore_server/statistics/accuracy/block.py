"""What the methods share about a block of examinees. Each part is computed when first wanted."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cutscore_server.statistics.accuracy.design import Design, Need
from cutscore_server.statistics.accuracy.examinees import Examinees, filled
from cutscore_server.statistics.accuracy.posteriors import CheckMemory, Measured, Posteriors
from cutscore_server.statistics.accuracy.tally import Partition, levels_of
from cutscore_server.statistics.irt import scoring
from cutscore_server.statistics.irt.items import first_cells, items_of_cells, scores_of_cells
from cutscore_server.statistics.irt.responses import CellNumbers
from cutscore_server.statistics.support.arrays import Flags, Floats, Ints
from cutscore_server.statistics.support.compiled import frozen, kernel
from cutscore_server.statistics.support.lazy import lazy

_MOST_CROSSED = 64
_ON_A_BOUND = "The estimate of theta is on a bound for {}, as for a zero or perfect score."


class Block:
    def __init__(
        self,
        examinees: Examinees,
        design: Design,
        posteriors: Posteriors | None = None,
        check_memory: CheckMemory = lambda *_: None,
    ) -> None:
        self.examinees = examinees
        self.groups = examinees.groups
        self.everyone = Partition.whole(len(examinees))
        self.notes: Counter[str] = Counter()
        self._design = design
        self._posteriors = posteriors
        self._check_memory = check_memory

    def by_group(self, sums: Callable[..., Floats], size: int, arguments: Sequence[Any]) -> Floats:
        """[group, ...]: `sums(partition, *arguments)`, which is `size` numbers for each group.

        `arguments` has one tuple for all, or one for everyone and one for each grouping column.
        """
        self.check_room(size)
        parts, groupings = [sums(self.everyone, *arguments[0])], self.examinees.groupings
        if len(arguments) > 1:
            for (places, codes), given in zip(groupings, arguments[1:], strict=True):
                parts.append(sums(Partition.by(places, len(codes)), *given))
            return np.concatenate(parts)
        for partition, shape in self._crossings:
            cells, axes = sums(partition, *arguments[0]), range(len(shape))
            cells = cells.reshape(*shape, *cells.shape[1:])
            parts += [cells.sum(axis=(*axes[:own], *axes[own + 1 :])) for own in axes]
        return np.concatenate(parts)

    @lazy
    def _crossings(self) -> list[tuple[Partition, list[int]]]:
        """Grouping columns that have few groups are crossed, so that one pass serves them all.

        Each crossing has a part for every combination of its columns' groups, and their numbers.
        """
        crossings: list[tuple[Ints, list[int]]] = []
        for places, codes in self.examinees.groupings:
            if crossings and math.prod(crossings[-1][1]) * len(codes) <= _MOST_CROSSED:
                cells, shape = crossings.pop()
                crossings.append((cells * len(codes) + places, [*shape, len(codes)]))
            else:
                crossings.append((places, [len(codes)]))
        return [(Partition.by(cells, math.prod(shape)), shape) for cells, shape in crossings]

    @lazy
    def group_rows(self) -> Ints:
        """[grouping column, examinee]: each one's place in `groups`."""
        groupings, first = self.examinees.groupings, 1
        rows = np.empty((len(groupings), len(self.examinees)), np.int64)
        for own, (places, codes) in zip(rows, groupings, strict=True):
            own[:], first = places + first, first + len(codes)
        return rows

    def check_room(self, size: int) -> None:
        """Refuses `size` numbers for each group, if that is too many."""
        # Several blocks' sums are under way at once, beside the totals.
        self._check_memory(64 * size * len(self.groups), "Use fewer groups or fewer cuts.")

    def note(self, sentence: str, marked: Flags) -> None:
        """Counts examinees for a note, which has {} where their number goes."""
        self.notes[sentence] += int(np.count_nonzero(marked))

    @lazy
    def measured(self) -> Measured | None:
        """What the likelihoods give, if they are used."""
        if self._posteriors is None:
            return None
        measured = self._posteriors.measure(self.examinees)
        if self.examinees.theta is None:
            self.note(_ON_A_BOUND, self.on_bound(measured.theta) & self.has_theta)
        return measured

    def on_bound(self, theta: Floats) -> Flags:
        low, high = self._design.bounds
        return (theta <= low) | (theta >= high)

    @lazy
    def theta(self) -> Floats:
        """[examinee]: the user's estimates, or else ours."""
        if self.examinees.theta is not None:
            return filled(self.examinees.theta, 0.0)
        assert self.measured is not None
        return self.measured.theta

    @lazy
    def se(self) -> Floats | None:
        """[examinee]: the user's, or that of the answered items, or 1 / sqrt(I(theta))."""
        if self.examinees.se is not None:
            return self.examinees.se
        if self.measured:
            return self.measured.se
        if Need.SE not in self._design.needs:
            return None
        se = np.empty(len(self.examinees))
        for form, rows in self.examinees.by_form():
            se[rows] = np.exp(-self._design.log_information[form](self.theta[rows])[0] / 2)
        return se

    @lazy
    def has_theta(self) -> Flags:
        """[examinee]: whether their scores were given, or else they answered something."""
        given = self.examinees
        if given.theta is None:
            row = given.conversion_row
            return given.evidence.answered > 0 if row is None else row >= 0
        return ~np.isnan(given.theta + (0 if given.scale_score is None else given.scale_score))

    @lazy
    def score_levels(self) -> list[Ints]:
        """For each cut set, [examinee]: the summed or scale score's level, else theta's."""
        given, design = self.examinees, self._design
        if design.conversion and given.conversion_row is not None:
            return [levels[given.conversion_row] for levels in design.conversion.levels]
        if given.scale_score is None:
            slack = scoring.TOLERANCE if given.theta is None else 0.0
            return [levels_of(self.theta, cuts.acts_at - slack) for cuts in design.cuts]
        thresholds = (design.scale.thresholds(cuts.given) for cuts in design.cuts)
        return [levels_of(given.scale_score, each) for each in thresholds]

    @lazy
    def assigned(self) -> list[Ints]:
        """For each cut set, [examinee]: the given level, else the score's."""
        if self.examinees.level is None:
            return self.score_levels
        return [np.maximum(self.examinees.level, 0), *self.score_levels[1:]]

    @lazy
    def item_scores(self) -> Ints | Floats:
        """[item, examinee], times any weights, with 0 where an item was not presented."""
        responses, categories = self.examinees.responses, self._design.categories
        assert responses is not None
        assert categories is not None
        scores = responses.by_item(items_of_cells(categories), first_cells(categories))
        if (bank := self._design.bank) and bank.weight is not None:
            return np.asarray(scores * bank.weight[:, None])
        return scores

    @lazy
    def summed_score(self) -> Floats:
        """[examinee]: the user's, or else the lowest possible score plus the item scores."""
        low = self._design.score_range[0]
        if self.examinees.score is not None:
            return filled(self.examinees.score, low)
        return low + self.points

    @lazy
    def points(self) -> Floats:
        """[examinee]: the sum of their item scores, times any weights."""
        responses, categories = self.examinees.responses, self._design.categories
        assert responses is not None
        assert categories is not None
        bank = self._design.bank
        score_of_cell = frozen(bank.steps_of_cell if bank else scores_of_cells(categories))
        points = np.empty(len(responses))
        _add_up(frozen(responses.starts), frozen(responses.cells), score_of_cell, points)
        return points / self._design.steps_per_point

    @lazy
    def share_answered(self) -> Floats:
        """[examinee]: of their form's items."""
        given, design = self.examinees, self._design
        assert given.responses is not None
        assert design.categories is not None
        lengths = np.array([len(form) for form in design.forms] or [len(design.categories)])
        return np.asarray(
            given.responses.answered / lengths[0 if given.form is None else given.form]
        )

    @lazy
    def has_summed_score(self) -> Flags | None:
        """[examinee]: whether it was given, or else every item answered. None if there are none."""
        if self.examinees.score is not None:
            return ~np.isnan(self.examinees.score)
        return None if self.examinees.responses is None else self.share_answered == 1


@kernel
def _add_up(starts: Ints, cells: CellNumbers, score_of_cell: Ints, out: Floats) -> None:
    """out[i] = the sum of the scores of examinee i's cells. See `Responses`."""
    for i in range(len(out)):
        total = 0
        for cell in cells[starts[i] : starts[i + 1]]:
            total += score_of_cell[cell]
        out[i] = total
