"""The search, its tie-breaks and leave-one-out against brute force."""

import itertools
import random

import numpy as np
import pytest

from cutscore_server.statistics.oda import work
from cutscore_server.statistics.oda.leave_one_out import classify
from cutscore_server.statistics.oda.leave_one_out.classify import leave_one_out
from cutscore_server.statistics.oda.problem import Problem
from cutscore_server.statistics.oda.rule import midpoint
from cutscore_server.statistics.oda.rule_space import RuleSpace
from cutscore_server.statistics.oda.search import best_rule as search
from cutscore_server.statistics.oda.tally import Cases, tally
from tests.oda import twins
from tests.oda.problems import by_case, problem_of
from tests.oda.twins import Case, Setup


def check_rule(cases, setup):
    problem = problem_of(cases, setup)
    found = search.fit(problem)
    best, rules = twins.optima(cases, setup)
    if best is None:
        assert found is None
        return problem, found
    expected = twins.preferred(rules, cases, setup)
    values = problem.tally.values
    assert found.score == pytest.approx(float(best), abs=1e-13)
    if setup.bound:  # a rule that meets the bound less well is no rival
        assert 1 <= found.optima <= len(rules)
    else:
        assert found.optima == min(len(rules), search.MAX_TIES_COUNTED)
    assert found.rule.predict(values).tolist() == [expected.predict(v) for v in values.tolist()]
    if not setup.categorical:
        assert found.rule.points.tolist() == [float(cut) for cut in expected.cuts]
    return problem, found


def check_rule_and_folds(cases, setup):
    problem, found = check_rule(cases, setup)
    if found is not None:
        predicted = leave_one_out(problem, found).predicted
        assert by_case(problem, predicted, cases, setup) == twins.leave_one_out(cases, setup)


@pytest.mark.parametrize("block", range(4))
@pytest.mark.parametrize("shortlist", [False, True])
def test_rules_and_folds_agree_with_exhaustive_search(block, shortlist, monkeypatch):
    monkeypatch.setattr(search, "EDGES_WORTH_A_SHORTLIST", 0 if shortlist else np.inf)
    for seed in range(50):
        check_rule_and_folds(*twins.random_problem(1000 * shortlist + 100 * block + seed))


def test_work_cut_into_the_smallest_pieces_agrees_with_exhaustive_search(monkeypatch):
    monkeypatch.setattr(work, "PIECE_STEPS", 1)
    for seed in range(2000, 2060):
        monkeypatch.setattr(search, "EDGES_WORTH_A_SHORTLIST", 0 if seed % 2 else np.inf)
        check_rule_and_folds(*twins.random_problem(seed))


@pytest.mark.parametrize("shortlist", [False, True])
def test_under_return_each_segment_holds_a_case_of_its_class(shortlist, monkeypatch):
    monkeypatch.setattr(search, "EDGES_WORTH_A_SHORTLIST", 0 if shortlist else np.inf)
    for seed in range(3000, 3060):
        fixed = {"per_case": True, "weights": [0.1, 1, 9], "classes": 2 + seed % 2}
        check_rule_and_folds(*twins.random_problem(seed + 100 * shortlist, 12, **fixed))


@pytest.mark.parametrize("shortlist", [False, True])
def test_costs_and_bounds_agree_with_exhaustive_search(shortlist, monkeypatch):
    monkeypatch.setattr(search, "EDGES_WORTH_A_SHORTLIST", 0 if shortlist else np.inf)
    for seed in range(70):
        check_rule_and_folds(*twins.clinical_problem(seed + 100 * shortlist))


def tied_categories(seed):
    draw = random.Random(seed)
    classes = draw.choice([2, 3])
    cases = [
        Case(value, actual)
        for value in range(9 if classes == 2 else 6)
        for actual in draw.sample(range(classes), draw.choice([1, classes, classes, 2]))
        * draw.choice([1, 1, 2, 3])
    ]
    criteria = draw.choice([(), (), (("SAMPLEREP", 0), ("SENS", 1)), (("BALANCED", 0),)])
    return cases, Setup(classes, True, None, draw.random() < 0.3, False, criteria=criteria)


def test_many_tied_categories_get_the_nearest_class_sizes():
    for seed in range(30):
        check_rule(*tied_categories(seed))


def test_sixty_tied_categories_are_settled_exactly():
    # Sizes 2, 4, ..., 120 can be halved exactly; the first such rule starts with class 0.
    cases = [Case(size, actual) for size in range(1, 61) for actual in (0, 1) * size]
    problem = problem_of(cases, Setup(2, categorical=True))
    found = search.fit(problem)
    assert found.ties_settled
    assert not found.all_counted
    assert sum(2 * v for v, c in enumerate(found.rule.labels, 1) if c == 0) == len(cases) / 2
    assert not found.rule.labels[:41].any()


def larger_problem(seed):
    draw = np.random.default_rng(seed)
    classes, size = int(draw.choice([2, 2, 3, 5])), int(draw.choice([60, 151, 240]))
    actual = np.arange(size) % classes
    if draw.random() < 0.3:
        actual[classes:] = draw.choice(classes, size - classes, p=draw.dirichlet([0.5] * classes))
    values = draw.normal(draw.choice([0, 0.5]) * actual).round(draw.choice([1, 2, 6]))
    if draw.random() < 0.25:
        values = np.arange(size) / 10  # the classes take turns, so that nearly every cut ties
    weights = [np.ones(size), draw.integers(1, 4, size), draw.lognormal(0, 1.5, size)]
    weight = weights[draw.choice([0, 0, 1, 2])]
    cases = list(map(Case, values.tolist(), actual.tolist(), weight.tolist()))
    fixed = {"classes": classes, "groups": 1, "categorical": False, "criteria": ()}
    if seed < 24:
        return cases, twins.random_problem(seed, **fixed)[1]
    # The later seeds have groups, a cost or a bound. They need fewer classes and values.
    groups = int(draw.choice([1, 4] if classes == 2 else [4]))
    actual, fixed = np.arange(size) % min(classes, 3), fixed | {"classes": min(classes, 3)}
    group = np.arange(size) // fixed["classes"] % groups
    parts = values.round(6 if classes == 2 else 1), actual, weight, group
    make = twins.clinical_problem if classes == 2 and seed % 4 else twins.random_problem
    return list(map(Case, *(part.tolist() for part in parts))), make(
        seed, **fixed | {"groups": groups}
    )[1]


@pytest.mark.parametrize("seed", range(40))
def test_leave_one_out_equals_refitting_every_fold(seed, monkeypatch):
    cases, setup = larger_problem(seed)
    monkeypatch.setattr(search, "EDGES_WORTH_A_SHORTLIST", np.inf)
    expected = []
    for place, case in enumerate(cases):
        rest = cases[:place] + cases[place + 1 :]
        has_class = any(other.actual == case.actual for other in rest)
        found = has_class and search.fit(problem_of(rest, setup), count_ties=False)
        expected.append(int(found.rule.predict(np.array([case.value]))[0]) if found else None)
    monkeypatch.setattr(search, "EDGES_WORTH_A_SHORTLIST", 0)
    problem = problem_of(cases, setup)
    predicted = leave_one_out(problem, search.fit(problem)).predicted
    assert by_case(problem, predicted, cases, setup) == expected


@pytest.mark.parametrize("seed", range(12))
def test_leave_one_out_in_many_groups_equals_searching_every_fold(seed, monkeypatch):
    """A weak effect leaves a host of rules tied at chance, each with its cuts in the tails."""
    draw, classes = np.random.default_rng(seed), 2 + (seed > 5) + (seed > 9)
    groups, step = (300, 1) if seed < 8 else (30, 0.4)
    places = np.arange(groups * classes * 8)
    actual, group = places % classes, places // classes % groups
    values = (draw.normal(actual * [0.3, 2.5][seed % 2]) / step).round()
    weight = draw.integers(1, 2 + seed % 3, len(places)) ** (1 if seed < 8 else 3)
    cases = list(map(Case, *(part.tolist() for part in (values, actual, weight, group))))
    make = twins.clinical_problem if seed < 4 else twins.random_problem
    setup = make(seed, classes=classes, groups=groups, categorical=False, criteria=())[1]
    problem = problem_of(cases, setup)
    found = leave_one_out(problem, search.fit(problem)).predicted
    monkeypatch.setattr(classify, "settle_by_contenders", lambda *arguments: None)
    assert found.tolist() == leave_one_out(problem, search.fit(problem)).predicted.tolist()


def test_ten_classes_in_any_order():
    order = [3, 9, 0, 7, 1, 8, 2, 6, 4, 5]
    cases = [Case(4 * place + step, c) for place, c in enumerate(order) for step in range(4)]
    found = search.fit(problem_of(cases, Setup(10)))
    assert found.rule.labels.tolist() == order
    assert found.rule.points.tolist() == [4 * place - 0.5 for place in range(1, 10)]


def test_a_difference_in_the_thirteenth_place_is_not_a_tie():
    # The second cut is better by 1 / (2 x 1,000,001 x 1,000,000).
    counts = np.array([999_999.0, 1, 1, 1_000_000])
    who = Cases(np.array([0, 0, 1, 1]), 1, 2, count=counts)
    found = search.fit(Problem(tally(np.array([1.0, 2, 2, 3]), who), RuleSpace(2)))
    assert (found.rule.points.tolist(), found.optima) == ([2.5], 1)


def test_weights_that_tie_in_decimal_tie():
    cases = [Case(1, 0, 1), Case(2, 0, 0.1), Case(2, 0, 0.2), Case(2, 1, 0.3), Case(3, 1, 1)]
    for priors in (True, False):
        _, found = check_rule(cases, Setup(2, priors=priors))
        assert (found.rule.points.tolist(), found.optima) == ([1.5], 2)


def test_cuts_lie_between_any_two_floats():
    edges = [-1.7e308, -1.0, -5e-324, 0.0, 0.1, 0.3, 2.0**53, 1.7e308]
    for low, high in [*itertools.pairwise(edges), *((x, np.nextafter(x, np.inf)) for x in edges)]:
        assert low <= midpoint(low, high) < high
    assert (midpoint(0.1, 0.2), midpoint(5.4, 5.5), midpoint(0.1, 0.7)) == (0.15, 5.45, 0.4)


@pytest.mark.parametrize(("middle", "side"), [(0.4, 0), (np.nextafter(0.4, 1), 1)])
def test_a_left_out_value_on_a_decimal_midpoint_goes_below(middle, side):
    cases = [Case(0.1, 0), Case(0.1, 0), Case(float(middle), 0), Case(0.7, 1), Case(0.7, 1)]
    problem = problem_of(cases, Setup(2))
    predicted = leave_one_out(problem, search.fit(problem)).predicted
    assert by_case(problem, predicted, cases, Setup(2))[2] == side
