"""The result's tables and their columns. Percentages run from 0 to 100."""

from collections import defaultdict
from typing import Any, TypeAlias

import pyarrow as pa

from cutscore_server.analyses.tables import layout, table_of_rows

Row: TypeAlias = dict[str, Any]
Rows: TypeAlias = defaultdict[str, list[Row]]

MOST_BARS = 40


def _layout(*runs: str) -> pa.StructType:
    return layout("text: class_variable group attribute", *runs)


LAYOUTS = {
    "summary": _layout(
        "whole: rank n missing",
        "text: kind",
        "real: accuracy mean_sensitivity mean_predictive_value ess esp",
        "text: strength",
        "real: d weighted_accuracy weighted_ess weighted_esp aggregated_ess",
        "whole: tied_rules unclassified",
        "real: p_value estimated_p exact_p bound_p sidak_p family_p",
        "whole: iterations family_iterations seed",
        "text: stopped_by",
        "real: loo_accuracy loo_ess loo_esp loo_weighted_ess loo_p loo_table_p",
        "flag: loo_stable",
        "whole: loo_iterations loo_unclassified holdout_n holdout_unclassified",
        "real: holdout_accuracy holdout_ess holdout_esp holdout_weighted_ess holdout_p",
        "real: ess_lower ess_upper oob_ess",
        "text: problem",
        "real: strength_ess",
        "flag: significant",
        "real: permutation_p multiplier_p",
        "text: family_method positive",
        "real: optimum auc holdout_auc smd",
        "real: loo_weighted_esp holdout_weighted_esp return loo_return",
    ),
    "rules": _layout(
        "whole: segment",
        "real: lower upper",
        "text: category predicted",
        "whole: n",
        "real: percent_correct value_below value_above",
        "text: rule labels levels category_code predicted_code missing class_missing",
        "real: lowest highest",
        "whole: format",
        "text: positive",
    ),
    "ties": _layout("whole: alternative", "text: rule"),
    "confusion": _layout("text: sample actual predicted", "whole: count", "real: weight"),
    "classes": _layout(
        "text: sample class",
        "whole: actual predicted correct",
        "real: sensitivity predictive_value weighted_sensitivity weighted_predictive_value",
    ),
    "diagnostic": _layout(
        "text: positive sample measure",
        "real: estimate lower upper corrected corrected_lower corrected_upper",
    ),
    "roc": _layout("text: positive", "real: cut sensitivity specificity", "flag: chosen"),
    "comparisons": _layout(
        "text: other", "whole: n", "real: auc other_auc difference lower upper p_value adjusted_p"
    ),
    "pairs": _layout(
        "text: class other rule",
        "whole: n",
        "real: cut ess weighted_ess p_value bound_p adjusted_p",
    ),
    "characteristics": _layout(
        "text: class category predicted", "whole: n", "real: percent mean sd median q1 q3"
    ),
    "confidence": _layout("real: target below above"),
    "aggregated": _layout(
        "text: actual predicted", "whole: count", "text: actual_classes predicted_classes"
    ),
    "descriptives": _layout(
        "text: variable", "whole: n", "real: mean sd median skewness kurtosis cv"
    ),
    "bootstrap": _layout(
        "text: statistic", "whole: segment resamples", "real: estimate mean lower upper"
    ),
    "permutations": _layout(
        "text: statistic", "real: lower upper", "whole: count", "real: observed"
    ),
    "distributions": _layout(
        "text: class", "real: lower upper", "text: category", "whole: count", "real: percent"
    ),
}
PREDICTIONS = _layout("text: sample", "whole: row", "text: id actual predicted loo_predicted")


def tables_of(rows: Rows) -> dict[str, pa.Table]:
    """The tables that have rows."""
    return {name: table_of_rows(kinds, rows[name]) for name, kinds in LAYOUTS.items() if rows[name]}
