"""What `min_n` must take from a multisample analysis, besides the small groups' own rows."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from cutscore_server.analyses.call import Call, Outcome
from cutscore_server.analyses.oda.tables.layouts import Rows, tables_of
from cutscore_server.analyses.privacy import GroupName

# These are of the worst group, which may be a hidden one.
_WORST_GROUPS_TABLES = ("permutations", "bootstrap")
_WORST_GROUPS_FIGURES = (
    "strength_ess",
    "strength",
    "d",
    "optimum",
    "return",
    "loo_return",
    "ess_lower",
    "ess_upper",
    "oob_ess",
)
_NAMES = ("class_variable", "attribute", "group")


def conceal(outcome: Outcome, hidden: Collection[GroupName], call: Call) -> Outcome:
    """A hidden group keeps only its names in the summary."""
    rows: Rows = defaultdict(list)
    for table in outcome.rows.keys() - _WORST_GROUPS_TABLES:
        for row in outcome.rows[table]:
            if (None, row.get("group")) in hidden:
                rows[table] += [{name: row[name] for name in _NAMES}] * (table == "summary")
            elif table == "summary" and row.get("group") is None:
                rows[table].append(row | dict.fromkeys(_WORST_GROUPS_FIGURES))
            else:
                rows[table].append(row)
    call.note("The worst group may be a suppressed one, so its ESS and what shows it are left out.")
    return replace(outcome, tables=tables_of(rows), rows=rows)
