"""Turns each GO into calls: their data, and their options with every variable looked up."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from cutscore._script.cases import TABLE_COLUMNS
from cutscore._script.commands import ONE_VARIABLE, Settings, spell_option
from cutscore._script.files import Files
from cutscore._script.selection import Names, Rows, select
from cutscore._script.statements import Statement
from cutscore_api.options import ANALYSES

_ITERATIONS_UNTIL_TIME_IS_UP = 1_000_000_000
# What a CTA script leaves out is off.
_PLAIN_TREE = {"min_leaf": 1, "stable": False, "prune": False, "enumerate": "none", "folds": 0}
_ANY_P = 0.999_999_999


@dataclass(frozen=True)
class Job:
    """One call. `analyses` numbers each attribute's analysis in the script; a tree's share one."""

    go: Statement
    settings: Settings
    samples: dict[str, Rows]
    options: dict[str, Any]
    analyses: dict[str, int]


def plan(go: Statement, settings: Settings, files: Files, counter: Iterator[int]) -> Iterator[Job]:
    """`counter` numbers the analyses through the script."""
    read = files.read_samples(go, settings)
    names = Names(read["data"][0].schema.names)
    samples = {name: select(batches, settings.conditions) for name, batches in read.items()}
    named = {name: names.named(s) for name, s in settings.naming.items() if s.keyword != "OFF"}
    options = _options(settings, named, names)
    if settings.table:
        *sides, options["count"] = TABLE_COLUMNS
        named["ATTRIBUTE"] = options["categorical"] = sides
    for command in ("CLASS", "ATTRIBUTE"):
        if command not in named:
            raise go.error(f"GO needs a {command} statement before it.")
    if named["CLASS"] == named["ATTRIBUTE"] and len(named["CLASS"]) == 1:
        raise go.error("the only ATTRIBUTE is the CLASS variable itself.")
    if settings.analysis == "tree":
        options = _tree_options(go, settings, named, names, options)
    else:
        options |= {"layout": "megaoda", **_monte_carlo_options(settings)}

    def make_job(class_name: str, numbers: dict[str, int], **own: Any) -> Job:
        own |= {"class": class_name, "attribute": list(numbers)}
        own["categorical"] = [a for a in options["categorical"] or () if a in numbers] or None
        return Job(go, settings, samples, options | own, numbers)

    for class_name in named["CLASS"]:
        attributes = [name for name in named["ATTRIBUTE"] if name != class_name]
        if settings.analysis == "tree":
            yield make_job(class_name, dict.fromkeys(attributes, next(counter)))
            continue
        numbers = {name: next(counter) for name in attributes}
        for degenerate in (False, True):
            part = {a: n for a, n in numbers.items() if (a in named.get("DEGEN", ())) == degenerate}
            family = None if part == numbers else False  # half a family would be no family
            if part:
                yield make_job(class_name, part, degenerate=degenerate, family_wise=family)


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
        if not (settings.table and name == TABLE_COLUMNS[-1])
    ]
    return options


def _monte_carlo_options(settings: Settings) -> dict[str, Any]:
    if not settings.monte_carlo_on:
        return {"iterations": 0}
    if "seconds" in settings.monte_carlo:
        return {"iterations": _ITERATIONS_UNTIL_TIME_IS_UP} | settings.monte_carlo
    return settings.monte_carlo


def _tree_options(
    go: Statement,
    settings: Settings,
    named: dict[str, list[str]],
    names: Names,
    shared: dict[str, Any],
) -> dict[str, Any]:
    """Refuses what only UniODA has. MCARLO's limits on time play no part: they only shorten CTA."""
    own, known = settings.tree, ANALYSES["tree"].options
    options = shared | (settings.monte_carlo if settings.monte_carlo_on else {})
    if options.pop("loo", False) and not own.keys() & {"stable", "loo_alpha"}:
        raise go.error("in a CTA script, LOO needs STABLE or a p value.")
    if not options.pop("priors", True) or "DEGEN" in named:
        raise go.error("a tree's splits have PRIORS ON and DEGEN OFF. Take the others out.")
    for name in sorted(options.keys() - known.keys() - {"stop", "stop_up", "seconds"}):
        if options[name]:
            spelled = spell_option(name.removesuffix("_value"), "oda")
            raise go.error(f"a tree cannot use {spelled}. Take it out of this CTA script.")
    options = _PLAIN_TREE | {name: options[name] for name in options if name in known} | own
    if not settings.monte_carlo_on:
        options["alpha"] = _ANY_P
        if options["prune"]:
            options["prune_alpha"] = options["prune_alpha"] or 0.05
    options["force_node"] = [
        f"{said.whole_number(said.words[0])}={names.all[names.place(said.words[1], said)]}"
        for said in settings.forced
    ]
    return options
