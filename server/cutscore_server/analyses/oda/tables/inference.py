"""The p values, and the confidence, permutations and bootstrap rows, of one model."""

import numpy as np

from cutscore_server.analyses.oda.design import find_positive
from cutscore_server.analyses.oda.goals import OPTIMISED
from cutscore_server.analyses.oda.model import Model, stopping_rule
from cutscore_server.analyses.oda.options import Options
from cutscore_server.analyses.oda.tables.layouts import MOST_BARS, Rows
from cutscore_server.statistics.oda.distributions import histogram, percentile_interval
from cutscore_server.statistics.oda.inference.multiplicity import sidak_p
from cutscore_server.statistics.oda.inference.permutation import confidence
from cutscore_server.statistics.oda.summaries import express_scores
from cutscore_server.statistics.support.arrays import Floats

_TARGETS = (0.001, 0.01, 0.05, 0.1)


def add_rows(model: Model, options: Options, rows: Rows) -> None:
    summary, test, p = rows["summary"][0], model.test, model.p_value
    summary.update(p_value=p, exact_p=model.exact_p, bound_p=model.bound_p)
    summary["loo_stable"] = model.stable
    summary.update(seed=options.test.seed, iterations=test.iterations if test else 0)
    if options.goal and model.fit:
        summary["optimum"] = 100 * model.fit.score
    if p is not None and options.test.sidak:
        summary["sidak_p"] = sidak_p(p, options.test.sidak)
    if model.loo_test:
        summary.update(loo_p=model.loo_test.p_value, loo_iterations=model.loo_test.iterations)
    if "holdout_p" in summary and options.tests_weights:
        summary["holdout_p"] = model.weighted_holdout_p
    if test and model.design.problem and model.fit:
        if len(test.p_values) > 1:
            summary["permutation_p"], summary["multiplier_p"] = test.p_values.tolist()
        summary.update(estimated_p=test.estimated_p, stopped_by=test.stopped_by)
        targets = sorted({*_TARGETS, stopping_rule(options.test).target})
        below = 100 * confidence(test.counted[:, None], test.iterations, np.array(targets))
        for target, percent in zip(targets, below.tolist(), strict=True):
            rows["confidence"].append({"target": target, "below": percent, "above": 100 - percent})
        drawn = test.scores[np.isfinite(test.scores)]  # a permutation may allow no rule
        name, scores = express_scores(
            model.design.problem, np.append(drawn, model.fit.score), OPTIMISED.get(options.goal)
        )
        key = {"statistic": name, "observed": float(scores[-1])}
        for lower, upper, count in histogram(scores[:-1], MOST_BARS) if len(drawn) else ():
            rows["permutations"].append(dict(key, lower=lower, upper=upper, count=count))
    _add_bootstrap(model, options, rows)


def _add_bootstrap(model: Model, options: Options, rows: Rows) -> None:
    if not (resamples := model.resamples) or not model.ess_interval:
        return
    summary, weighted = rows["summary"][0], "weighted_" if options.data.weight else ""

    def add(statistic: str, values: Floats, **own: float) -> float:
        found = percentile_interval(values, options.validation.confidence)
        row = dict(found._asdict(), statistic=statistic, estimate=found.mean)
        rows["bootstrap"].append(row | own)
        return found.mean

    estimate, (lower, upper) = summary["strength_ess"], model.ess_interval
    summary.update(ess_lower=lower, ess_upper=upper)
    add(f"{weighted}ess", resamples.ess, estimate=estimate, lower=lower, upper=upper)
    if model.chance_ess is not None:
        add(f"resampled_{weighted}ess", resamples.ess)
        add(f"chance_{weighted}ess", model.chance_ess)
        return
    summary["oob_ess"] = add(f"oob_{weighted}ess", resamples.out_of_bag_ess)
    for segment, (cuts, point) in enumerate(
        zip(resamples.cuts.T, model.rule.points, strict=False), 1
    ):
        add("cut", cuts, estimate=float(point), segment=segment)
    if len(classes := model.design.sample.classes) == 2:
        positive = find_positive(classes, options.diagnostic.positive)
        add(f"oob_{weighted}sensitivity", resamples.out_of_bag[:, positive])
        add(f"oob_{weighted}specificity", resamples.out_of_bag[:, 1 - positive])
