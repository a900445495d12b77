"""What the UniODA report says of its method."""

from collections.abc import Iterator
from typing import Any

from cutscore_server.analyses.oda.goals import describe_goal
from cutscore_server.analyses.oda.options import Options
from cutscore_server.analyses.oda.report.rows import Model
from cutscore_server.statistics.oda.inference.bound import TINY_P

_FAMILY_METHODS = {
    "minimum p": "Westfall and Young's (1993) step-down minimum p, held to no more than Holm's",
    "Sidak": "the step-down Sidak adjustment of the attributes' p values",
}
_UNIODA = (
    "Yarnold, P. R., & Soltysik, R. C. (2005). Optimal data analysis: A guidebook with software "
    "for Windows. APA Books."
)
_MINIMUM_P = (
    "Westfall, P. H., & Young, S. S. (1993). Resampling-based multiple testing: Examples and "
    "methods for p-value adjustment. Wiley."
)
_DELONG = (
    "DeLong, E. R., DeLong, D. M., & Clarke-Pearson, D. L. (1988). Comparing the areas under two "
    "or more correlated receiver operating characteristic curves: A nonparametric approach. "
    "Biometrics, 44, 837-845."
)
_LOGIT_LIMITS = (
    "Mercaldo, N. D., Lau, K. F., & Zhou, X. H. (2007). Confidence intervals for predictive values "
    "with an emphasis to case-control studies. Statistics in Medicine, 26, 2170-2183."
)


def describe_options(options: Options) -> str:
    """The options that shaped the result, as sentences for a methods section."""
    data, search = options.data, options.search
    goal = "mean sensitivity (priors on)" if search.priors else "overall accuracy (priors off)"
    said = [f"Objective: {describe_goal(options) if options.goal else goal}"]
    if data.weight:
        by_return = ", over the number of cases (return)" * (search.objective == "return")
        said[0] += f", weighted by {data.weight}{by_return}"
    if data.group:
        said[0] += f", in the worst group of {data.group}"
    if data.weight:
        said.append(
            "N and the counts are of cases, and only figures called weighted use the weights"
        )
    if search.direction:
        said.append(f"Direction, from low to high: {' < '.join(search.direction)}")
    if search.degenerate and options.searches:
        said.append("Degenerate rules allowed")
    criteria = [" ".join(c).strip() for name, c in search.criteria.items() if name in options.named]
    if criteria and options.searches:
        said.append(f"Ties broken by {', then '.join(criteria)}")
    if options.test.adjust and not options.test.off:
        said.append("Tied permutations count as half in the estimated p")
    return ". ".join([*said, f"Seed: {options.test.seed}."])


def name_positive(models: list[Model], options: Options) -> Iterator[str]:
    """Sensitivity and specificity trade places if the reader takes the other class as positive."""
    summaries = (model.summary for model in models if model.summary["positive"] is not None)
    named = dict.fromkeys(f"{row['class_variable']} = {row['positive']}" for row in summaries)
    if named and options.output.layout != "megaoda":
        advice = " If you seek the other, name it in `positive`." * (
            not options.diagnostic.positive
        )
        yield f"Positive class: {'; '.join(named)}.{advice}"


def describe_procedure(models: list[Model], options: Options) -> Iterator[str]:
    """What was done, for a paper's methods section."""

    def known(name: str) -> list[Any]:
        return [model.summary[name] for model in models if model.summary[name] is not None]

    if known("tied_rules"):
        yield (
            "Each rule was found by univariate optimal discriminant analysis (UniODA; Yarnold and "
            "Soltysik, 2005), with an exact search."
        )
    else:
        yield "The rule was supplied, and was scored without a search."
    if options.goal:
        yield "Every test and validation that refits the rule does so under the same objective."
    if counts := [count for count in known("iterations") if count]:
        bound = "" if min(counts) == max(counts) else "up to "
        yield f"The Monte Carlo test used {bound}{max(counts):,} permutations."
    if exact := known("exact_p"):
        where = "" if len(exact) == len(known("p_value")) else " where so marked"
        yield f"The p value is exact{where}."
    if known("bound_p") or any(row["bound_p"] for m in models for row in m.rows("pairs")):
        yield f"No permutations were drawn where an upper bound showed p to be below {TINY_P:g}."
    if known("multiplier_p"):
        yield (
            "To allow for weights that are related to the attribute, p is the larger of the "
            "permutation p and a multiplier bootstrap p."
        )
    for method in sorted(set(known("family_method"))):
        yield f"The family-wise p is {_FAMILY_METHODS[method]}."
    if known("positive") and options.output.layout != "megaoda":
        yield from _describe_intervals(options, bool(known("auc")))
        if any(row["corrected"] for m in models for row in m.rows("diagnostic", sample="train")):
            yield (
                "Corrected sensitivity and specificity are lowered by their optimism, as estimated "
                "by refitting the rule to bootstrap resamples."
            )
    if known("loo_stable"):
        yield "Validity was assessed by leave-one-out analysis, refitting the rule for each case."
    if known("holdout_n"):
        yield "Each rule was also scored on a hold-out sample."
    if (resamples := options.validation.bootstrap) and not options.searches:
        yield (
            f"The rule's ESS in {resamples:,} bootstrap resamples was set beside its ESS in as "
            "many permutations."
        )
    elif resamples:
        yield (
            "The interval for the best ESS comes from a multiplier bootstrap that allows for the "
            f"choice of the rule. The other limits are percentiles of {resamples:,} resamples, "
            "and not confidence intervals."
        )


def _describe_intervals(options: Options, has_areas: bool) -> Iterator[str]:
    sizes = ", at the effective sample size," * bool(options.data.weight)
    yield f"Intervals{sizes} are Clopper-Pearson for proportions and by the log method for ratios."
    if options.diagnostic.prevalence:
        yield "Predictive values follow Bayes's rule, with logit intervals (Mercaldo et al., 2007)."
    if has_areas:
        yield "The area under the ROC curve (AUC) has the interval of DeLong et al. (1988)."


def cite_sources(models: list[Model], options: Options) -> Iterator[str]:
    summaries = [model.summary for model in models]
    yield _UNIODA
    if any(row["family_method"] == "minimum p" for row in summaries):
        yield _MINIMUM_P
    if options.output.layout != "megaoda" and any(row["auc"] is not None for row in summaries):
        yield _DELONG
    if options.diagnostic.prevalence and any(row["positive"] for row in summaries):
        yield _LOGIT_LIMITS
