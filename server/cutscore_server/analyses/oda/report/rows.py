"""The UniODA tables regrouped by model, and how their numbers are written."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache

from cutscore_server.analyses.oda.tables.layouts import LAYOUTS
from cutscore_server.analyses.tables import REAL
from cutscore_server.reports.tables import Row, format_number
from cutscore_server.statistics.support.stopping import checkpoint

_BLANKS: dict[str, Row] = {name: dict.fromkeys(own.names) for name, own in LAYOUTS.items()}
_REALS = {name: [f.name for f in own if f.type == REAL] for name, own in LAYOUTS.items()}
# A table's rows by class variable, attribute, group and sample.
_Index = dict[tuple[str | None, ...], list[Row]]


@dataclass(frozen=True)
class Model:
    """One class variable and attribute. `summaries` has everyone's row, then each group's."""

    summaries: list[Row]
    index: Callable[[str], _Index]

    @property
    def summary(self) -> Row:
        return self.summaries[0]

    @property
    def headline(self) -> Row:
        """The summary, with any worst group's ESS. With weights, validity is by weighted ESS."""
        shown = {"worst_ess": self.summary["strength_ess"] if len(self.summaries) > 1 else None}
        if self.summary["weighted_ess"] is not None:
            shown |= {"loo_ess": None, "holdout_ess": None}
        return self.summary | shown

    def rows(self, table: str, group: str | None = None, sample: str | None = None) -> list[Row]:
        key = (self.summary["class_variable"], self.summary["attribute"], group, sample)
        return self.index(table).get(key, [])


def read_models(tables: Mapping[str, list[Row]]) -> list[Model]:
    """In the order of the summary. Any other table is read when it is first needed."""

    def read_rows(name: str) -> Iterator[Row]:
        """As in the result's table, what a row lacks is None, and so is NaN."""
        blank, reals = _BLANKS[name], _REALS[name]
        for row in tables.get(name, ()):
            checkpoint()
            whole = blank | row
            for key in reals:
                if whole[key] != whole[key]:
                    whole[key] = None
            yield whole

    @cache
    def index(name: str) -> _Index:
        found: _Index = {}
        for row in read_rows(name):
            key = (row["class_variable"], row["attribute"], row["group"], row.get("sample"))
            found.setdefault(key, []).append(row)
        return found

    summaries: _Index = {}
    for row in read_rows("summary"):
        summaries.setdefault((row["class_variable"], row["attribute"]), []).append(row)
    return [Model(rows, index) for rows in summaries.values()]


def format_tenths(value: float | None) -> str:
    return format_number(value, 1)


def format_percent(value: float | None) -> str:
    return "-" if value is None else f"{format_number(value, 2)}%"


def format_p(p: float | None) -> str:
    """Three significant figures, down to 0.0001. Only an estimated p can be 0."""
    if not p:
        return "-" if p is None else "0"
    return "<0.0001" if p < 1e-4 else f"{p:#.3g}"


def state_p(p: float) -> str:
    """For a sentence: "p = 0.0123", or "p < 0.0001"."""
    return f"p = {format_p(p)}".replace("= <", "< ")


def name_statistic(statistic: str) -> str:
    """From the `statistic` column: oob_weighted_ess is "Out-of-bag weighted ESS"."""
    words = statistic.replace("oob", "out-of-bag").replace("cost_", "cost-")
    words = words.replace("_", " ").capitalize()
    return words.replace("ess", "ESS").replace("Ess", "ESS")
