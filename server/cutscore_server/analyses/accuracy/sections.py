"""The `sections` table: reading it, and checking it against the scores."""

import math
import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa

from cutscore_api.errors import InputError, bad_option, quoted
from cutscore_server.analyses.accuracy.given import Given, listed, missing_option
from cutscore_server.analyses.call import Call
from cutscore_server.analyses.tables import counted
from cutscore_server.data.cells import Cells
from cutscore_server.data.columns import Column, means_no_number
from cutscore_server.data.doubts import Remarks
from cutscore_server.data.sources import Source, name_key
from cutscore_server.statistics.accuracy.design import CutSet, Scale, Sections
from cutscore_server.statistics.accuracy.douglas_mislevy import DouglasMislevy
from cutscore_server.statistics.accuracy.score_likelihood import SHRUNKEN
from cutscore_server.statistics.irt.distributions import Normal
from cutscore_server.statistics.support.arrays import Flags, Floats

_MOST_SECTIONS, _MOST_ATTEMPTS = 30, 100
_COLUMNS = ("section", "score", "se", "reliability", "cut", "weight")
# Headings that can mean only one of them, without case, spaces or punctuation.
_SPELLINGS = {
    "section": "(section|subtest|part|component|paper|domain)(name)?|name",
    "cut": "cut(off)?score|cutoff|pass(ing)?(score|mark)",
    "se": "sem|standarderror(ofmeasurement)?",
    "reliability": "(cronbachs?)?alpha|kr20",
}
# Other names for the columns whose absence would silently change the rule.
_LOOKALIKES = {"cut": r"cut|^min|pass|threshold|hurdle", "weight": r"weight|^wg?ts?$"}
_BAD = "BAD_SECTION"


def read_sections(
    given: Given, call: Call, find: Callable[[str, str], Column]
) -> tuple[Sections, CutSet, list[Column], list[Column | float | None]]:
    """The rule, its overall cuts, and each section's sources of scores and SEs.

    `find` gives the data's column of a name, for an option.
    """
    source = call.tables["sections"]
    given.use("sections")
    found = {name: column for name in _COLUMNS if (column := _find_column(source, name))}
    if "section" not in found:
        found["section"] = source.column("score", "sections")
    whole = source.whole(found.values())
    cells, size = {name: whole[column] for name, column in found.items()}, source.rows_read
    if not 1 <= size <= _MOST_SECTIONS:
        problem = (
            f"`sections` takes a row for each of 1 to {_MOST_SECTIONS} sections, not {size:,}."
        )
        raise bad_option("sections", problem)
    _doubt_lookalikes(call, found)

    def numbers(name: str, is_right: Callable[[Floats], Flags], problem: str) -> Floats:
        if name not in cells:
            return np.full(size, np.nan)
        values = _read_shares(cells[name]) if name == "weight" else cells[name].numbers()
        is_good = is_right(values) & (np.abs(values) <= 1e12)
        cells[name].refuse(~(is_good | np.isnan(values)), _BAD, problem)
        return values

    cuts = numbers("cut", np.isfinite, "is not a finite cut.")
    weights = np.nan_to_num(numbers("weight", lambda w: w >= 0, "is not a weight of 0 or more."))
    problem = "is not a reliability above 0 and below 1."
    reliabilities = numbers("reliability", lambda r: (r > 0) & (r < 1), problem)
    names = _distinct_names(cells["section"])
    scores = [
        find(name, "sections") for name in _distinct_names(cells.get("score", cells["section"]))
    ]
    errors: list[Column | float | None] = [None] * size
    if "se" in cells:
        errors = _errors(cells["se"], call, find)
    has_se = np.array([error is not None for error in errors])
    problem = "needs an `se` (a column of the data, or one number) or a `reliability`."
    cells["section"].refuse(~has_se & np.isnan(reliabilities), _BAD, problem)
    if (has_se & ~np.isnan(reliabilities)).any():
        call.note("Where a section has both an se and a reliability, the se is used.")

    composite_cuts = given.use("cuts") or []
    minimums = int(np.isfinite(cuts).sum())
    if composite_cuts and not weights.any():
        problem = (
            "With `sections`, `cuts` are on the weighted sum of the scores. Give that table a "
            "'weight' column; or put each section's own cut in its 'cut' column, and drop `cuts`."
        )
        raise bad_option("cuts", problem)
    if not (composite_cuts or minimums):
        problem = (
            "Give `sections` a 'cut' column, or give `cuts` on the weighted sum of the scores."
        )
        raise missing_option("cuts", problem)
    if weights.any() and not composite_cuts:
        call.note("The sections' weights play no part without `cuts` on their weighted sum.")
        weights = np.zeros(size)
    needed = given.use("sections_needed", minimums, when=minimums > 0) or 0
    if minimums and not 1 <= needed <= minimums:
        problem = f"`sections_needed` must be from 1 to {minimums}, the sections that have a cut."
        raise bad_option("sections_needed", problem)
    attempts = given.use("attempts", 1)
    if not 1 <= attempts <= _MOST_ATTEMPTS:
        raise bad_option("attempts", f"`attempts` must be from 1 to {_MOST_ATTEMPTS}.")
    sections = Sections(
        names=names,
        cuts=cuts,
        needed=needed,
        weights=weights,
        composite_cuts=np.array(composite_cuts, np.float64),
        reliabilities=np.where(has_se, np.nan, reliabilities),
        attempts=attempts,
        heeds_steps=given.use("rounding") != "none",
        prior=_read_prior(given),
    )
    scale: Scale = "composite" if composite_cuts else "sections passed"
    overall = composite_cuts or [float(needed)]
    return sections, CutSet(overall, scale, np.array([overall]), scale), scores, errors


def _find_column(source: Source, name: str) -> Column | None:
    """By that name, or else by the only other spelling of it."""
    spelled = [
        column.name
        for column in source.columns
        if re.fullmatch(_SPELLINGS.get(name, name), re.sub(r"[\W_]", "", column.name.casefold()))
    ]
    exact = source.find(name, "sections")
    return exact or (source.find(spelled[0], "sections") if len(spelled) == 1 else None)


def _read_shares(cells: Cells) -> Floats:
    """Numbers, where 40% is 0.4."""
    codes = cells.codes()
    if not all(code.endswith("%") for code in codes if code):
        return cells.numbers()
    bare = pa.array([code.rstrip("% ") for code in codes], pa.large_string())
    return replace(cells, pieces=[bare]).numbers() / 100


def _read_prior(given: Given) -> Normal | None:
    """It is in the scores' own units, which need not be theta's."""
    prior = given.use("prior", when=given.get("estimator", "eap") in SHRUNKEN)
    if prior and not prior[1] > 0:
        raise bad_option("prior", "`prior` is a mean and an SD above 0.")
    return Normal(*prior) if prior else None


def _doubt_lookalikes(call: Call, found: dict[str, Column]) -> None:
    for column in call.tables["sections"].columns:
        for name, pattern in _LOOKALIKES.items():
            if name not in found and re.search(pattern, name_key(column.name)):
                evidence = f"Column {quoted(column.name)} of the sections table is not read."
                cure = f"Name it '{name}' if it holds each section's {name}."
                call.remarks.doubt("no-effect", evidence, cure, column.name, option="sections")


def _distinct_names(cells: Cells) -> list[str]:
    names = cells.codes()
    keys = list(map(name_key, names))
    cells.refuse(np.array(keys) == "", _BAD, "is empty, and each section needs one.")
    repeats = np.array([key in keys[:place] for place, key in enumerate(keys)])
    cells.refuse(repeats, _BAD, "is there twice. Give each section one row, and its own scores.")
    return names


def _errors(
    cells: Cells, call: Call, find: Callable[[str, str], Column]
) -> list[Column | float | None]:
    def error_of(place: int, code: str) -> Column | float | None:
        if cells.column.is_missing(code) or means_no_number(code):
            return None
        if call.data.find(code) or (number := cells.column.read_number(code)) is None:
            return find(code, "sections")
        if not 1e-12 <= number <= 1e12:
            raise cells.error(_BAD, place, "is not a finite SE above 0.")
        return number

    return [error_of(place, code) for place, code in enumerate(cells.codes())]


def check(method: DouglasMislevy, remarks: Remarks) -> None:
    """Once the moments are known, and before anyone is classified."""
    sections, moments = method.sections, method.moments
    if (n := moments.n[0]) < (fewest := len(sections.names) + 2) - 1e-6:
        raise InputError(
            "NO_ROWS",
            f"The sections' covariance needs {fewest} examinees who have every score and SE, and "
            f"the data amount to {n:.3g}. Each examinee needs one row, with all their sections.",
        )
    for place, name in enumerate(map(quoted, sections.names)):
        mean, sd = moments.mean[0, place], math.sqrt(max(moments.variance[0, place], 0))
        ends = method.lowest[place], method.highest[place]
        if ends[0] == ends[1]:
            problem = f"Everyone has the same score in section {name}, so it has no true variance."
            raise InputError("NO_SCORE_MODEL", problem, option="sections")
        sem = moments.sem[place]
        sizes = f"The SEs of section {name} are about {sem:.3g}, and the SD of its scores {sd:.3g}."
        cure = "Give standard errors in the units of the scores, and not variances."
        if (prior := sections.prior) and not (
            max(sem, sd / 4) < prior.sd < 4 * math.hypot(sd, sem)
            and abs(mean - prior.mean) < 3 * prior.sd
        ):
            problem = f"{sizes} Their mean is {mean:.4g}, so this `prior` cannot be theirs."
            raise bad_option("prior", f"{problem} Give it in their units, or leave it out.")
        if method.model.excess[0, place, place] <= 0:
            problem = f"{sizes} That leaves no true variance. {cure} Look for a few huge SEs too."
            problem += _if_shrunken(method)
            raise InputError("NO_SCORE_MODEL", problem, option="sections")
        if sem < 0.05 * sd and np.isnan(sections.reliabilities[place]):
            remarks.doubt("other-scale", sizes, cure, option="sections")
        cut = sections.cuts[place]
        if evidence := _is_off_scale(cut, f"section {name}", mean, sd, ends, n):
            cure = "Give each section's cut in the units of its own scores."
            remarks.doubt("other-scale", evidence, cure, value=f"{cut:g}", option="sections")
    mean, ends = sections.weights @ moments.mean[0], (method.lowest[-1], method.highest[-1])
    for cut in sections.composite_cuts:
        if evidence := _is_off_scale(cut, "the composite", mean, method.composite_sd, ends, n):
            cure = "The composite is the sum of weight x score, with the weights as they are given."
            remarks.doubt("other-scale", evidence, cure, value=f"{cut:g}", option="cuts")
    _check_covariance(method, remarks)
    _note_model(method, remarks)


def _if_shrunken(method: DouglasMislevy) -> str:
    """EAP and MAP scores vary too little for their SEs, if they are taken for ML scores."""
    is_known = method.design.own_estimator
    return "" if is_known else " If these are EAP or MAP scores, say so with `estimator`."


def _is_off_scale(
    cut: float, whose: str, mean: float, sd: float, ends: tuple[float, float], n: float
) -> str:
    """The evidence, if any. A minimum may well be so low that nobody misses it."""
    if math.isnan(cut) or ends[0] < cut <= ends[1]:
        return ""
    smaller, larger = sorted([abs(cut), abs(mean)])
    is_unlike = larger > 4 * max(smaller, 1) and abs(cut - mean) > 2 * sd
    if not (is_unlike or abs(cut - mean) > (4.5 if cut > mean and n >= 30 else 10) * sd):
        return ""
    return (
        f"Everyone is far {'below' if cut > mean else 'above'} the cut {cut:g} of {whose}, whose "
        f"mean is {mean:.4g} and SD {sd:.3g}."
    )


def _check_covariance(method: DouglasMislevy, remarks: Remarks) -> None:
    """Every contrast of the sections must vary at least as much as its errors do.

    With k sections of pure error, the least such ratio is about (1 - sqrt(k / n))^2. The margin
    allows for chance, and for reliabilities that are somewhat too low, as alpha is.
    """
    names, moments = method.sections.names, method.model
    values, vectors = np.linalg.eigh(moments.excess[0])
    if values[0] >= 0:
        return
    loadings = np.abs(vectors[:, 0])
    involved = ", ".join(
        quoted(names[j]) for j in np.flatnonzero(loadings > loadings.max() / 4).tolist()
    )
    evidence = (
        f"Sections {involved} agree more closely than their errors allow, so the covariance of "
        "true scores is not positive definite."
    )
    by_chance = max(1 - (math.sqrt(len(names)) + 1.5) / math.sqrt(moments.n[0]), 0) ** 2
    margin = 0.95 if method.are_shrunken else 0.8
    if 1 + values[0] < max(margin * by_chance, 1e-3 * (moments.n[0] > 2 * len(names))):
        cure = (
            "Check their SEs or reliabilities. Sections must not share items, or borrow from each "
            "other as a multidimensional model's scores do. Give a total as weights and `cuts`, "
            "and not as a section."
        ) + _if_shrunken(method)
        remarks.doubt("other-scale", evidence, cure, option="sections")
    else:
        remarks.note(f"{evidence} That can be chance, and the nearest valid one is used.")


def _note_model(method: DouglasMislevy, remarks: Remarks) -> None:
    sections = method.sections
    given, acting = (
        np.append(sections.cuts, sections.composite_cuts),
        np.concatenate(method.acts_at),
    )
    if (moved := np.abs(given - acting) > 0).any():
        remarks.note(
            "Scores move in steps, so a cut acts half a step below the lowest passing score: "
            f"{listed(given[moved].tolist())} at {listed(acting[moved].tolist())}. Set `rounding` "
            "to none to judge true scores by the cuts as given."
        )
    if not method.design.own_estimator:
        remarks.note(
            "Figures are for ML, WLE or summed scores. If these are EAP or MAP scores, their error "
            "rates are eap_false_positive and eap_false_negative. Say which with `estimator`."
        )
    if method.are_shrunken:
        fitted = " Its prior is taken to fit these examinees: give `prior` if it was a fixed one."
        remarks.note(
            "Each section is taken as scored from its own items alone, and not by a "
            f"multidimensional model.{'' if sections.prior else fitted}"
        )
    if sections.attempts > 1:
        remarks.note(
            f"The data are taken as first attempts. Figures are for each section's best of "
            f"{counted(sections.attempts, 'attempt')}, with no learning between them; only counted "
            "pass rates and assigned counts are the first attempt's."
        )
