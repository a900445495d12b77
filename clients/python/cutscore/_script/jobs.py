"""Turns each GO into calls: their data, and their options with every variable looked up."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

from cutscore._script.cases import TABLE_COLUMNS
from cutscore._script.commands import ONE_VARIABLE
from cutscore._script.names import Names
from cutscore._script.selection import Rows, selected
from cutscore._script.settings import Settings
from cutscore._script.sources import Sources
from cutscore._script.statements import Statement

_ITERATIONS_UNTIL_TIME_IS_UP = 1_000_000_000


@dataclass(frozen=True)
class Job:
    """One call. `analyses` gives each attribute's analysis its number in the script."""

    go: Statement
    settings: Settings
    samples: dict[str, Rows]
    options: dict[str, Any]
    analyses: dict[str, int]


def planned(runs: Iterable[tuple[Statement, Settings]], sources: Sources) -> list[Job]:
    numbering = count(1)
    return [job for go, settings in runs for job in _jobs(go, settings, sources, numbering)]


def _jobs(
    go: Statement, settings: Settings, sources: Sources, numbering: Iterator[int]
) -> Iterator[Job]:
    read = sources.samples(go, settings)
    names = Names(read["data"][0].schema.names)
    samples = {name: selected(batches, settings.conditions) for name, batches in read.items()}
    named = {command: _named(statement, names) for command, statement in settings.naming.items()}
    options = _options(settings, named, names)
    if settings.files.table:
        *sides, options["count"] = TABLE_COLUMNS
        named["ATTRIBUTE"] = options["categorical"] = sides
    for command in ("CLASS", "ATTRIBUTE"):
        if command not in named:
            raise go.error(f"GO needs a {command} statement before it.")
    if named["CLASS"] == named["ATTRIBUTE"] and len(named["CLASS"]) == 1:
        raise go.error("the only ATTRIBUTE is the CLASS variable itself.")
    for class_name in named["CLASS"]:
        numbers = {name: next(numbering) for name in named["ATTRIBUTE"] if name != class_name}
        for degenerate in (False, True):
            part = {a: n for a, n in numbers.items() if (a in named.get("DEGEN", ())) == degenerate}
            own = {"class": class_name, "attribute": list(part), "degenerate": degenerate}
            if len(part) < len(numbers):
                own["family_wise"] = False  # half a family would be no family
            if part:
                yield Job(go, settings, samples, options | own, part)


def _named(statement: Statement, names: Names) -> list[str]:
    if statement.command in ("CATEGORICAL", "DEGEN") and statement.keyword in ("", "ON"):
        return names.all
    if statement.command in ONE_VARIABLE:
        return [names.all[names.place(statement.words[0], statement)]]
    return names.listed(statement.words, statement)


def _options(settings: Settings, named: dict[str, list[str]], names: Names) -> dict[str, Any]:
    options = settings.options | {"categorical": named.get("CATEGORICAL")}
    for command, option in ONE_VARIABLE.items():
        if command in named:
            options[option] = named[command][0]
    if "weight" in options:
        options["objective"] = "return"
    options["missing"] = [
        f"{name}={value}"
        for statement, variables, values in settings.missing
        for name in names.listed(variables, statement)
        for value in values
        if not (settings.files.table and name == TABLE_COLUMNS[-1])
    ]
    if not settings.monte_carlo_on:
        return options | {"iterations": 0}
    if "seconds" in settings.monte_carlo:
        options["iterations"] = _ITERATIONS_UNTIL_TIME_IS_UP
    return options | settings.monte_carlo
