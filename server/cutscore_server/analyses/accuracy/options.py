"""Resolves the given values, once and before any row is read, into the options of one test."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import or_
from typing import Any

from cutscore_api.errors import InputError, bad_option
from cutscore_server.analyses.accuracy import cuts, summed_scoring
from cutscore_server.analyses.accuracy.given import LAYOUTS, Given, distribution, missing_option
from cutscore_server.analyses.accuracy.items import Items, read_items
from cutscore_server.analyses.accuracy.reading.coding import Codes
from cutscore_server.analyses.accuracy.reading.examinees import COLUMN_OPTIONS, Columns
from cutscore_server.analyses.accuracy.reading.responses import Layout, ResponseFinder
from cutscore_server.analyses.accuracy.sections import read_sections
from cutscore_server.analyses.call import Call
from cutscore_server.data.columns import Column, code_of
from cutscore_server.data.sources import Source
from cutscore_server.statistics.accuracy.design import Design, Need, ReportingScale, Scoring
from cutscore_server.statistics.accuracy.method import Method
from cutscore_server.statistics.accuracy.methods import (
    FOR_A_POPULATION,
    FOR_SECTIONS,
    FROM_SCORES,
    METHODS,
    default_methods,
)
from cutscore_server.statistics.irt.bounds import DEFAULT_BOUNDS, item_centre
from cutscore_server.statistics.irt.distributions import Distribution, Normal, Tabulated

Methods = Sequence[type[Method]]


@dataclass(frozen=True)
class Options:
    methods: Methods
    design: Design
    items: Items | None
    columns: Columns  # none is named for a population
    layout: Layout | None  # of the responses, if those are read
    labels: Sequence[str]  # empty if the levels go by number
    examinees: bool
    min_n: int  # or 0
    # The values that play a part, with their defaults. They are echoed, and never read.
    settings: Mapping[str, Any]

    @property
    def counts_overlaps(self) -> bool:
        """Whether `min_n` needs to know how the groups overlap."""
        return bool(self.min_n) and len(self.columns.groups) > 1

    @property
    def level_names(self) -> list[Any]:
        return list(self.labels or range(1, self.design.cuts[0].levels + 1))


def resolve(values: dict[str, Any], call: Call) -> Options:
    """It reads the side tables and the data's header, and leaves `values` as they were."""
    given = Given(values, [*call.tables, *call.files])
    if "sections" in call.tables or FOR_SECTIONS.name in given.get("method", ()):
        return _for_sections(given, call)
    items = _items(given, call)
    tables = summed_scoring.read_tables(given, call, items)
    prior, population = (distribution(name, given, call) for name in ("prior", "population"))
    if population:
        methods, reads_responses = _methods_for_population(given, call, items), False
    elif "data" in call.tables:
        methods, reads_responses = _methods_for_data(given, call.data, items)
    else:
        raise InputError("NO_DATA", "Give the examinees' data, or `items` and a `population`.")
    given["method"] = [method.name for method in methods]
    needs, scales = _needs_of(methods), {method.cuts_on for method in methods}
    if given.get("examinees"):
        needs = reduce(or_, (method.examinees_need or Need(0) for method in methods), needs)
    given.setdefault("conditional", any([given.use("html"), given.use("docx")]))
    adds_up = "summed score" in scales or given.scores_by_sum
    if items and adds_up:
        _settle_score_range(given, items)
    if items:
        summed_scoring.doubt_weights(given, call, items, scales)
    units = items.listing.units if items and not tables else None
    if (
        units
        and not given.has("slope", "intercept")
        and ("theta" in scales or "score_cuts" in given)
    ):
        _settle_units(given, call, *units)
    has_evidence = reads_responses or (given.scores_by_sum and not population)
    uses_likelihood = bool(items and has_evidence) and _needs_likelihood(given, needs)
    is_bounded = uses_likelihood or ("theta" in scales and not population)
    scale = cuts.reporting_scale(given, items is not None, scales, is_bounded)
    if items and tables:
        scale = summed_scoring.tabled_scale(given, call, tables, items, scales)
    bank = items.bank if items else None
    bounds, ends = cuts.theta_limits(given, scales, scale, bank, is_bounded, uses_likelihood)
    scoring = _scoring(given, needs, prior, bounds, items) if items and uses_likelihood else None

    columns, layout = Columns(), None
    if not population:
        columns = _columns(given, call.data, methods, items, reads_responses)
        layout = _layout(given, call, items, columns) if reads_responses else None
    score_range = given.pair("score_range", when=adds_up) or (0.0, 0.0)
    forms = [items.bank.select(form) for form in items.forms.values()] if items else []
    cut_sets, summed_cuts = cuts.cut_sets(given, scales, scale, ends, forms, score_range, tables)
    design = Design(
        needs=needs,
        cuts=cut_sets,
        summed_cuts=summed_cuts,
        scale=scale,
        bounds=bounds,
        bank=bank,
        forms=forms,
        categories=layout.coding.categories if layout else None,
        scoring=scoring,
        own_estimator=given.use("estimator", when=given.has_own_theta and Need.THETA in needs),
        has_own_se=columns.se is not None,
        population=population,
        score_range=score_range,
        reliability=given.use("reliability", when=Need.SUMMED_SCORE in needs),
        weighted=columns.weight is not None,
        confidence=given.use("confidence"),
        conditional=given.use("conditional"),
    )
    design = summed_scoring.with_conversion(design, tables, given, items, prior)
    for method in methods:
        if objection := method.objection(design):
            raise bad_option(*objection)

    if uses_likelihood and not layout and "theta" in scales:
        summed_scoring.doubt_raw_cuts(design, call)
    if layout and "score_range" not in values and not columns.score:
        _check_lowest_score(layout, design, call)

    errors_from_items = Need.SE in needs and columns.se is None
    given.use("items", when=bool(layout) or errors_from_items or adds_up)
    return _settled(given, call, methods, design, items, columns, layout)


def _for_sections(given: Given, call: Call) -> Options:
    methods = [FOR_SECTIONS]
    if "sections" not in call.tables:
        raise _lacks(
            FOR_SECTIONS, "sections", "a table of the scores and their cuts, as `sections`"
        )
    if set(given.setdefault("method", [FOR_SECTIONS.name])) != {FOR_SECTIONS.name}:
        raise bad_option("method", f"With `sections`, `method` is {FOR_SECTIONS.name}.")
    sections, cut_set, scores, errors = read_sections(given, call, partial(_find, given, call.data))
    columns = _columns(given, call.data, methods, items=None, reads_responses=False)
    columns = replace(columns, section_scores=scores, section_errors=errors)
    design = Design(
        needs=FOR_SECTIONS.needs,
        cuts=[cut_set],
        summed_cuts=[],
        scale=ReportingScale(),
        bounds=DEFAULT_BOUNDS,
        bank=None,
        forms=[],
        categories=None,
        scoring=None,
        own_estimator=given.use("estimator"),
        population=None,
        score_range=(0.0, 0.0),
        reliability=None,
        weighted=columns.weight is not None,
        confidence=given.use("confidence"),
        conditional=False,
        sections=sections,
    )
    given.use("html")
    given.use("docx")
    return _settled(given, call, methods, design, None, columns, None)


def _settled(
    given: Given,
    call: Call,
    methods: Methods,
    design: Design,
    items: Items | None,
    columns: Columns,
    layout: Layout | None,
) -> Options:
    """With a note of what was given and plays no part."""
    labels, examinees = given.use("labels") or (), bool(given.use("examinees"))
    min_n = given.use("min_n") or 0
    names = ", ".join(given.use("method"))
    if unused := given.unused():
        call.note(f"These options play no part in {names} here: {', '.join(unused)}.")
    if not all(method.can_be_named for method in methods):
        del given.used["method"]  # so that the settings give the same result
    return Options(methods, design, items, columns, layout, labels, examinees, min_n, given.used)


def _check_lowest_score(layout: Layout, design: Design, call: Call) -> None:
    """Items that are scored from 1 are added up as they stand by some, and from 0 by others."""
    first = layout.coding.codes.first_category
    has_raw_cuts = design.summed_cuts and not design.summed_cuts[0].is_converted
    if first and (has_raw_cuts or (design.conversion and design.conversion.is_given)):
        shift = first * len(design.forms[0] if design.forms else layout.coding.names)
        low, top = design.score_range
        call.remarks.doubt(
            "other-scale",
            f"Categories start at {first}, but summed scores would be counted from 0.",
            f"Give `score_range` as {shift + low:g},{shift + top:g} if the cuts are on the "
            f"sum of the codes, or as {low:g},{top:g} if not.",
            option="score_range",
        )


def _items(given: Given, call: Call) -> Items | None:
    items = read_items(call, given)
    if items:
        given.use("scaling", items.scaling)
        models = {item.model for item in items.listing.items}
        given.use("item_model", when="items" in call.tables and given.get("item_model") in models)
        if items.listing.source == "Winsteps":
            given.use("sfile")
        if items.listing.source == "Winsteps" or items.listing.units:
            given.use("uscale")
            given.use("umean")
        elif "uscale" in given or "umean" in given:
            raise bad_option(
                "uscale" if "uscale" in given else "umean",
                "`uscale` and `umean` are for a Winsteps IFILE. Give other items on theta, and a "
                "reporting scale as `slope` and `intercept`.",
            )
    return items


def _settle_units(given: Given, call: Call, uscale: float, umean: float) -> None:
    """Winsteps prints everything in the user's units, so they are the reporting scale."""
    if "theta" in given:
        raise bad_option(
            "theta",
            "The IFILE is not in logits. Name measures in its units as `scale_score`; or, if they "
            "and the `cuts` are in logits, set `slope` to 1 and `rounding` to none.",
        )
    given.update(slope=uscale, intercept=umean)
    given.setdefault("rounding", "none")
    call.note(
        f"The cuts are taken in the IFILE's units, {umean:g} + {uscale:g} x logits. For cuts in "
        "logits, set `slope` to 1 and `rounding` to none."
    )


def _needs_of(methods: Methods) -> Need:
    return reduce(or_, (method.needs for method in methods), Need(0))


def _named_methods(given: Given) -> Methods:
    names = dict.fromkeys(given.get("method", ()))
    if not names.keys() <= METHODS.keys():
        raise bad_option("method", f"`method` takes one of {', '.join(METHODS)}.")
    return [METHODS[name] for name in names]


def _methods_for_population(given: Given, call: Call, items: Items | None) -> Methods:
    given.use("population")
    if "data" in call.tables:
        raise bad_option(
            "population", "`population` stands in for the data. Give one or the other."
        )
    for name in (*COLUMN_OPTIONS, *LAYOUTS, "group", "examinees", "confidence"):
        if given.get(name):
            raise bad_option(name, f"`{name}` needs examinees, and a `population` has none.")
    methods = _named_methods(given) or FOR_A_POPULATION
    from_examinees = Need.LIKELIHOOD | Need.SUMMED_SCORE | Need.WHOLE_SAMPLE
    if _needs_of(methods) & from_examinees:
        able = [name for name, method in METHODS.items() if not method.needs & from_examinees]
        raise bad_option("method", f"With a `population`, `method` is {' or '.join(able)}.")
    if not items or len(items.forms) > 1:
        raise missing_option("items", "A `population` needs the `items` of one form.")
    return methods


def _methods_for_data(given: Given, data: Source, items: Items | None) -> tuple[Methods, bool]:
    """The methods, and whether they need the responses. It fills in their default columns."""
    named, has_conversion = _named_methods(given), "conversion" in given.tables
    if given.scores_by_sum and data.find("theta") and not (has_conversion or "score" in given):
        names = (item.name for item in items.listing.items) if items else ()
        if not (given.has(*LAYOUTS) or any(map(data.find, names))):
            given["theta"] = "theta"  # with nothing to add up, `estimator` describes that column
    has_scores = given.has_own_theta or (data.find("theta") and not given.scores_by_sum)
    from_scores = [FROM_SCORES.get(method, method) for method in named] if has_scores else named
    has_responses = _has_responses(given, _needs_of(from_scores), data, items)
    named = named if has_responses and items else from_scores
    if items and "score" in given and not (has_responses or given.has_own_theta):
        from_raw_scores = Need.LIKELIHOOD if has_scores else Need.THETA
        if from_raw_scores in _needs_of(named) or not given.has("method", "reliability"):
            summed_scoring.settle_estimator(given, "raw scores and no responses")
    by_sum = bool(items) and given.scores_by_sum
    described = given.has("method", "theta", "se", "scale_score", "score", "reliability")
    if not (items or has_responses or has_conversion or described or data.find("theta")):
        raise InputError(
            "MISSING_COLUMN",
            "The data has no column 'theta'. Name the scores as `theta`, `scale_score` or `score`; "
            "or, for item responses, give `items` or `responses`. " + data.hint_for("theta"),
            column="theta",
            option="theta",
        )
    methods = named or default_methods(
        items=items is not None,
        responses=has_responses or by_sum,
        own_theta=given.has_own_theta,
        summed_scores="reliability" in given
        or (not by_sum and ("score" in given or has_conversion)),
        score_cuts="score_cuts" in given,
        estimator=given.get("estimator"),
    )
    reads_responses = "long" in given
    for method in methods:
        if Need.SUMMED_SCORE in method.needs:
            reads_responses |= _settle_summed_scores(method, given, items, has_responses)
        if Need.THETA in method.needs:
            reads_responses |= _settle_theta(method, given, data, items, has_responses)
        if method.cuts_on == "summed score" and items and "score" not in given:
            # The pass rates are counted from the responses, if they are all there.
            names = (item.name for item in items.listing.items)
            reads_responses |= given.has(*LAYOUTS) or all(map(data.find, names))
    if "se" in given and not given.has_own_theta:
        raise bad_option("se", "`se` goes with your own scores. Name them too, as `theta`.")
    if given.get("examinees") and all(method.examinees_need is None for method in methods):
        problem = f"The {methods[0].name} method gives no probabilities for `examinees`."
        raise bad_option("examinees", problem)
    if items and len(items.forms) > 1:
        given.setdefault("form", "form")
    elif "form" in given and not (items and "" not in items.forms):
        raise bad_option("form", "`form` needs a 'form' column in the `items`.")
    return methods, reads_responses


def _has_responses(given: Given, needs: Need, data: Source, items: Items | None) -> bool:
    if given.has(*LAYOUTS):
        return True
    if not items:
        return "score" not in given and Need.SUMMED_SCORE in needs
    if any(data.find(item.name) for item in items.listing.items):
        return True
    has_room = not items.listing.named and len(data.columns) > len(items.bank)
    if "score" in given and not given.has_own_theta:
        return has_room and Need.LIKELIHOOD in needs
    if given.scores_by_sum:
        return True
    # With nothing else to go on, responses are meant, and reading them says what is wrong.
    has_scores = given.has("theta", "scale_score", "score") or data.find("theta")
    return not has_scores or Need.LIKELIHOOD in needs


def _lacks(method: type[Method], option: str, what: str) -> InputError:
    return missing_option(option, f"The {method.name} method needs {what}.")


def _settle_theta(
    method: type[Method], given: Given, data: Source, items: Items | None, has_responses: bool
) -> bool:
    """Finds a source for theta and its SE, and says whether that is the responses."""
    from_raw_scores = given.scores_by_sum or "conversion" in given.tables
    if not items and (Need.ITEMS in method.needs or "long" in given or from_raw_scores):
        raise _lacks(method, "items", "item parameters, as `items`")
    if given.scores_by_sum:
        return has_responses
    if Need.LIKELIHOOD in method.needs:
        return True
    if not (has_responses and items) and "scale_score" not in given:
        given.setdefault("theta", "theta")
    if Need.SE in method.needs and "se" not in given:
        # A column that is called "se" is unlikely to be on the reporting scale.
        if "theta" in given and (not items or (not has_responses and data.find("se"))):
            given["se"] = "se"
        elif not items:
            raise _lacks(method, "se", "the column of SEs on the reporting scale, named as `se`")
    return has_responses and _needs_likelihood(given, method.needs)


def _needs_likelihood(given: Given, needs: Need) -> bool:
    """Whether responses that are at hand must give the theta, the SE or the likelihood itself."""
    lacks_theta = Need.THETA in needs and not given.has_own_theta
    return lacks_theta or (Need.SE in needs and "se" not in given) or Need.LIKELIHOOD in needs


def _settle_summed_scores(
    method: type[Method], given: Given, items: Items | None, has_responses: bool
) -> bool:
    """Says whether the scores or their reliability must come from the responses."""
    if items and len(items.forms) > 1:
        raise bad_option("method", f"The {method.name} method takes one form at a time.")
    lacking = [name for name in ("score", "reliability") if name not in given]
    if lacking and not has_responses:
        what = "`score` and `reliability`, or the item columns as `responses`"
        raise _lacks(method, lacking[0], what)
    if not (lacking or items or "score_range" in given):
        what = "the lowest and highest possible scores, as `score_range`"
        raise _lacks(method, "score_range", what)
    return bool(lacking)


def _settle_score_range(given: Given, items: Items) -> None:
    points = max(items.bank.select(form).most_points for form in items.forms.values())
    lowest, *others = {
        round(float((items.offsets * items.weights)[form].sum()), 9)
        for form in items.forms.values()
    }
    if others and "score_range" not in given:
        problem = "The forms' lowest summed scores differ. Analyse one form at a time."
        raise bad_option("method", problem)
    low, high = given.setdefault("score_range", [lowest, lowest + points])
    if abs(high - low - points) > 1e-9:
        problem = f"`score_range` spans {high - low:g} points, but the items have {points:g}."
        raise bad_option("score_range", problem)


def _scoring(
    given: Given, needs: Need, prior: Distribution | None, bounds: tuple[float, float], items: Items
) -> Scoring:
    estimator = given.use("estimator", "ml", when=not given.has_own_theta)
    if isinstance(prior, Tabulated) and estimator == "map":
        raise bad_option("prior", "MAP needs a normal `prior`, as mean,sd. With a table, use eap.")
    model_priors = items.priors() if estimator in ("map", "eap") and not prior else []
    for each in [prior] if prior else model_priors:
        low, high = [each.mean] * 2 if isinstance(each, Normal) else each.knots[[0, -1]]
        if high <= bounds[0] or low >= bounds[1]:
            raise bad_option("prior", "The `prior` lies outside the `bounds`.")
    uses_prior = Need.PRIOR in needs or estimator in ("map", "eap")
    given.use("prior", when=uses_prior)
    is_standard = estimator in ("map", "eap") and not (prior or model_priors)
    may_move = is_standard and item_centre(items.bank) != 0
    return Scoring(estimator, prior if uses_prior else None, model_priors, may_move)


def _columns(
    given: Given, data: Source, methods: Methods, items: Items | None, reads_responses: bool
) -> Columns:
    needs, per_examinee = _needs_of(methods), bool(given.get("examinees"))
    if per_examinee and ("long" in given or data.find("id")):
        given.setdefault("id", given.get("long", ["id"])[0])
    # Responses are then the columns that no option names, so naming the IDs keeps those out.
    by_elimination = reads_responses and not (
        given.has(*LAYOUTS) or (items and items.listing.named)
    )
    plays_a_part = {
        "theta": Need.THETA in needs,
        "se": Need.SE in needs or per_examinee,
        "level": any(method.cuts_on == "theta" for method in methods),
        "scale_score": Need.THETA in needs,
        "score": given.scores_by_sum or any(m.cuts_on == "summed score" for m in methods),
        "id": per_examinee or by_elimination,
        "weight": True,
        "count": True,
        "form": items is not None,
    }
    given.use("missing")
    find = partial(_find, given, data)
    names = {option: given.use(option, when=plays_a_part[option]) for option in COLUMN_OPTIONS}
    found: dict[str, Any] = {
        option: find(name, option) for option, name in names.items() if name is not None
    }
    groups = dict.fromkeys(find(name, "group") for name in given.use("group") or ())
    return Columns(**found, groups=tuple(groups))


def _find(given: Given, data: Source, name: str, option: str) -> Column:
    """The column that `option` names, with the user's missing codes."""
    column, missing = data.column(name, option), frozenset(map(code_of, given.get("missing", ())))
    return replace(column, missing=missing) if missing else column


def _layout(given: Given, call: Call, items: Items | None, columns: Columns) -> Layout:
    key, omitted = given.use("key") or (), given.use("omitted") or ()
    first_category = given.use("first_category", items.first_category if items else 0)
    codes = Codes(key, omitted, given.get("missing", ()), first_category)
    score_range = given.get("score_range")
    points = score_range[1] - score_range[0] if score_range else None
    finder = ResponseFinder(call, items, columns.named, codes, points)
    if names := given.use("long"):
        layout: Layout = finder.long(names)
    elif (name := given.use("response_string")) is not None:
        layout = finder.strings(name)
    else:
        layout = finder.wide(given.use("responses") or ())
    given.setdefault("score_range", [0.0, float(len(layout.coding.names))])
    return layout
