"""Trees agree with the twin, and the bounds that spare most tests are true."""

import random
from collections import Counter
from functools import cache

import numpy as np
import pytest

from cutscore import classification_tree, optimal_discriminant
from cutscore_server.statistics.oda.inference.exact import exact_p
from cutscore_server.statistics.oda.inference.multiplier import needs_multipliers, perturb_optima
from cutscore_server.statistics.oda.inference.permutation import (
    Stopping,
    monte_carlo,
    permute_optima,
)
from cutscore_server.statistics.oda.leave_one_out.classify import leave_one_out
from cutscore_server.statistics.oda.performance import Confusion
from cutscore_server.statistics.oda.problem import Problem
from cutscore_server.statistics.oda.rule_space import RuleSpace
from cutscore_server.statistics.oda.search.best_rule import fit
from cutscore_server.statistics.oda.tally import Cases, tally
from cutscore_server.statistics.oda.work import ignore_steps
from cutscore_server.statistics.tree.nodes import Attributes, NodeCases
from cutscore_server.statistics.tree.quick_tests import find_tail_at_one_cut, list_keys
from cutscore_server.statistics.tree.sifting import Sieve
from cutscore_server.statistics.tree.stability import OPEN, STABLE, UNSTABLE
from cutscore_server.statistics.tree.survey import floor
from tests.support import row, rows
from tests.tree import twin

PERMUTING = {"iterations": 199, "seed": 5}


@cache
def weighted_p(cases, setup):
    """A p by permutation has no twin, so it is UniODA's for the same cases and seed."""
    data = dict(zip("xyw", zip(*cases, strict=True), strict=False))
    options = {"objective": "return" if setup.per_case else "ess", "accept": "no-effect"}
    options |= {"categorical": "x" if setup.categorical else None, "bootstrap": 0, **PERMUTING}
    return row(optimal_discriminant(data, class_="y", weight="w", **options), "summary")["p_value"]


def random_problem(seed):
    """Few values, so that cuts, attributes and subtrees tie."""
    draw = random.Random(seed)
    weights = [1] if seed % 3 else draw.choice([[1, 2, 3], [0.1, 0.3, 0.7]])
    values, gaps = [draw.randint(2, 4) for _ in range(3)], draw.choice([0, 0.1])
    cases = []
    for _ in range(draw.randint(20, 44)):
        x = [draw.randrange(count) for count in values]
        actual = int((x[0] > 0) + (x[1] == 1) + x[2] / 2 + draw.random() > 2)
        x = tuple(None if draw.random() < gaps else value for value in [*x, x[seed % 3]])
        cases.append(twin.Row(x, actual, draw.choice(weights)))
    options = {
        "alpha": draw.choice([0.05, 0.3, 0.6] if len(weights) == 1 else [0.303, 0.606]),
        "max_depth": draw.choice([2, 40, 40]),
        "enumerate": draw.choice(["none", "root", "full"]),
        **{name: draw.random() < 0.7 for name in ("stable", "prune", "prune_priors")},
    }
    per_case, p = (draw.random() < 0.4, weighted_p) if len(weights) > 1 else (False, None)
    settings = twin.Settings((1,) * (seed % 2), per_case=per_case, weighted_p=p, **options)
    if p:
        options |= {"weight": "w", "objective": "return" if per_case else "ess", **PERMUTING}
    return tuple(cases), settings, options | {"categorical": ["b"] * (seed % 2)}


@pytest.mark.parametrize("seed", range(24))
def test_the_family_and_its_best_tree_are_the_twin_s(seed):
    cases, settings, options = random_problem(seed)
    values, actual, weight = zip(*cases, strict=True)
    data = {"y": actual, "w": weight, **dict(zip("abcd", zip(*values, strict=True), strict=True))}
    result = classification_tree(data, class_="y", attribute=list("abcd"), folds=0, **options)
    family = twin.family(cases, settings)
    if not family:
        assert row(result, "summary")["leaves"] == 0
        return
    ess = "weighted_ess" if settings.weighted_p else "ess"
    assert [(m["min_leaf"], m["leaves"], m["n"], m[ess]) for m in rows(result, "family")] == [
        (k, len(t) + 1, twin.leaf_sizes(t, cases).total(), pytest.approx(twin.merit(t, cases)))
        for k, t in family.items()
    ]
    best = min(family.values(), key=lambda tree: twin.d_statistic(tree, cases))
    leaves = {leaf["node"]: leaf["n"] for leaf in rows(result, "nodes", leaf=True)}
    assert leaves == twin.leaf_sizes(best, cases)
    for node, split in best.items():
        found = row(result, "nodes", node=node)
        cut = None if split.setup.categorical else split.rule.cuts[0]
        assert (found["attribute"], found["cut"]) == ("abcd"[split.attribute], cut)
        assert found[ess] == pytest.approx(split.ess)
        assert found["p_value"] == pytest.approx(twin.p_value(split, settings))
        assert row(result, "nodes", node=2 * node)["predicted"] == str(split.first)


def test_attributes_with_no_ties_give_the_twin_s_tree():
    """Their tests differ only in the distance, so one that fails spares those of the weaker."""
    draw = random.Random(0)
    cases = [twin.Row(tuple(draw.random() for _ in range(8)), n % 2, 1) for n in range(12)]
    values, actual, _ = zip(*cases, strict=True)
    data = {"y": actual, **dict(zip("abcdefgh", zip(*values, strict=True), strict=True))}
    options = {"alpha": 0.5, "stable": False, "prune": False}
    result = classification_tree(data, class_="y", min_leaf=1, folds=0, **options)
    best = twin.fit(tuple(cases), 1, twin.Settings(**options))
    found = {node["node"]: node["attribute"] for node in rows(result, "nodes", leaf=False)}
    assert found == {node: "abcdefgh"[split.attribute] for node, split in best.items()}
    assert len(found) > 1


def surveyed(draw, weighted):
    """Attributes of many shapes, each with about the least effect that is significant."""
    n = int(np.exp(draw.uniform(2, 7)))
    actual = (draw.random(n) < draw.choice([0.5, 0.2, 0.03])).astype(np.int32)
    actual[:2] = 0, 1
    shift = 2 / np.sqrt(np.bincount(actual).min())
    x = draw.normal(size=(6, n)) + actual * draw.normal(0, shift, (6, 1))
    values = [x[0], (8 * x[1]).round(), x[2].round(), 1.0 * (x[3] > 1), x[4].clip(-1, 9)]
    values.append(x[5].round().clip(-1, 1))
    weight = np.exp(x[0] * draw.random()) if weighted else None
    return sift_all(values, [False] * 5 + [True], actual, weight, np.inf)


def sift_all(values, categorical, actual, weight, alpha):
    """What sifting finds of each attribute at the root, and the attribute's problem."""
    attributes, rows = Attributes.of(values, categorical), np.arange(len(actual))
    cases = NodeCases(attributes, Cases(actual, 1, 2, weight), rows, ignore_steps)
    surveys, sieve = cases.survey(cases.root), Sieve(0.0, 0, alpha, False, False, True, True)
    while found := cases.sift(cases.root, surveys, sieve, list_keys(1, 300)):
        own = tally(values[found.attribute], cases.cases)
        yield (
            found,
            surveys[found.attribute],
            Problem(own, RuleSpace(2, categorical[found.attribute])),
        )


def test_an_exact_p_lies_between_its_floor_and_its_ceiling():
    draw, decided = np.random.default_rng(0), 0
    for found, survey, problem in (each for _ in range(150) for each in surveyed(draw, False)):
        p = exact_p(problem, fit(problem).score)
        assert floor(survey) <= p <= found.ceiling
        if survey["distance"] > 1e-9:
            assert find_tail_at_one_cut(survey) <= p
        decided += floor(survey) > 0.05 or found.ceiling < 0.05
    assert decided > 300


def test_a_weighted_p_lies_between_its_floor_and_its_ceiling():
    draw, decided = np.random.default_rng(1), 0
    for found, survey, problem in (each for _ in range(30) for each in surveyed(draw, True)):
        nulls, score = [permute_optima(problem), perturb_optima(problem)], fit(problem).score
        p = monte_carlo(nulls, [score, score], 1000, 1, Stopping()).p_value
        error = 3 * np.sqrt(p * (1 - p) / 1000)
        assert floor(survey) - error <= p <= found.ceiling + error
        decided += floor(survey) > 0.05 or found.ceiling < 0.05
    assert decided > 10


@pytest.mark.parametrize("weights", [None, (1.0, 2.0), (0.01, 0.37, 0.9, 1.3, 5.1, 40.0)])
def test_what_sifting_settles_is_what_unioda_finds(weights):
    """Small samples, where cuts tie and a case is often alone with its value."""
    draw, seen = np.random.default_rng(2), Counter()
    for _ in range(80):
        n = int(draw.integers(4, 40))
        actual = draw.permutation(np.arange(n) <= draw.integers(n - 1)).astype(np.int32)
        x = draw.normal(size=(6, n)) + 1.5 * actual
        values = [x[0], (4 * x[1]).round(), (3 * x[2]).round() / 10, *x[3:].round()]
        values[4] = values[4].clip(0, 1)
        categorical, weight = [False] * 4 + [True] * 2, weights and draw.choice(weights, n)
        for found, _, problem in sift_all(values, categorical, actual, weight, 0.5):
            best = fit(problem)
            trained = Confusion.of_rule(best.rule, problem.tally).mass[0]
            predicted = leave_one_out(problem, best).predicted
            left_out = Confusion.of_cells(problem.tally.cells, predicted, 1, 2).mass[0]
            is_stable = np.isclose(left_out.trace(), trained.trace())
            assert found.stability == OPEN or is_stable == (found.stability == STABLE)
            seen[found.stability] += 1
            if len(found.classes):
                assert np.array_equal(found.mass, trained[:, :2].T)
            if found.drawn.draws > 0:
                by_signs = [perturb_optima(problem)] * needs_multipliers(problem)
                nulls, draws = [permute_optima(problem), *by_signs], found.drawn.draws
                reached = monte_carlo(
                    nulls, [best.score] * len(nulls), draws, 1, Stopping()
                ).reached
                assert reached.tolist() == list(found.drawn[1 : 1 + len(nulls)])
                seen["tested"] += 1
            elif not np.isnan(found.p):
                assert found.p == pytest.approx(exact_p(problem, best.score), rel=1e-12)
                seen["tested"] += 1
    assert seen[OPEN] < 50 < min(seen[STABLE], seen[UNSTABLE], seen["tested"])
