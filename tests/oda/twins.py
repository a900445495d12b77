"""UniODA by brute force in exact fractions. Nothing here comes from the code under test."""

import itertools
import random
from collections import Counter, namedtuple
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache

Case = namedtuple("Case", "value actual weight group", defaults=(1, 0))


@dataclass(frozen=True)
class Setup:
    classes: int
    categorical: bool = False
    direction: tuple | None = None
    degenerate: bool = False
    priors: bool = True
    per_case: bool = False
    criteria: tuple = ()
    groups: int = 1
    cost: tuple | None = None  # the positive class, the cost of missing a case, and any prevalence
    bound: tuple | None = None  # a class, and its least sensitivity


@lru_cache(maxsize=4096, typed=True)
def exact(number):
    return Fraction(str(number))


@dataclass(frozen=True)
class TwinRule:
    cuts: tuple
    labels: tuple
    categories: tuple | None = None
    widths: tuple = ()

    def predict(self, value):
        if self.categories is not None and value not in self.categories:
            return None
        return self.labels[sum(exact(value) > cut for cut in self.cuts)]


def all_rules(values, setup):
    categories = tuple(values) if setup.categorical else None
    gaps = [(exact(low), exact(high)) for low, high in itertools.pairwise(values)]
    if setup.categorical and setup.direction is None:
        cuts = tuple((low + high) / 2 for low, high in gaps)
        for labels in itertools.product(range(setup.classes), repeat=len(values)):
            if setup.degenerate or len(set(labels)) == setup.classes:
                yield TwinRule(cuts, labels, categories)
        return
    for used in range(1 if setup.degenerate else setup.classes, setup.classes + 1):
        for chosen in itertools.combinations(gaps, used - 1):
            cuts = tuple((low + high) / 2 for low, high in chosen)
            widths = tuple(high - low for low, high in chosen)
            if setup.direction is None:
                orders = itertools.permutations(range(setup.classes), used)
            else:
                orders = itertools.combinations(setup.direction, used)
            for labels in orders:
                yield TwinRule(cuts, labels, categories, widths)


def _correct_and_size(cases, predictions, setup):
    correct, size = Counter(), Counter()
    for case, predicted in zip(cases, predictions, strict=True):
        weight = case.weight if isinstance(case.weight, int) else exact(case.weight)
        size[case.group, case.actual] += 1 if setup.per_case else weight
        correct[case.group, case.actual] += weight * (predicted == case.actual)
    return correct, size


def _cost(wrong, size, group, setup):
    positive, cost, prevalence = setup.cost
    missed, false = wrong[group, positive], wrong[group, 1 - positive]
    if prevalence is None:
        return exact(cost) * missed + false
    missed, false = (
        Fraction(missed, size[group, positive]),
        Fraction(false, size[group, 1 - positive]),
    )
    return exact(cost) * exact(prevalence) * missed + (1 - exact(prevalence)) * false


def _meets_bound(rule, cases, setup):
    (bounded, least), groups = setup.bound, range(setup.groups)
    correct, size = _correct_and_size(cases, _predictions(rule, cases), setup)
    return all(correct[g, bounded] >= exact(least) * size[g, bounded] for g in groups)


def group_scores(cases, predictions, setup):
    correct, size = _correct_and_size(cases, predictions, setup)
    scores = []
    for group in range(setup.groups):
        strata = [(group, c) for c in range(setup.classes) if size[group, c]]
        if setup.cost:
            spent, most = (_cost(wrong, size, group, setup) for wrong in (size - correct, size))
            scores.append(1 - spent / most)
        elif setup.bound:
            other = group, 1 - setup.bound[0]
            scores.append(Fraction(correct[other], size[other]))
        elif setup.priors:
            scores.append(sum(Fraction(correct[s], size[s]) for s in strata) / setup.classes)
        else:
            scores.append(Fraction(sum(correct[s] for s in strata), sum(size[s] for s in strata)))
    return scores


def score(cases, predictions, setup):
    return min(group_scores(cases, predictions, setup))


def _predictions(rule, cases):
    by_value = {value: rule.predict(value) for value in {case.value for case in cases}}
    return [by_value[case.value] for case in cases]


def _segments_hold_their_classes(rule, cases):
    segments = [sum(exact(case.value) > cut for cut in rule.cuts) for case in cases]
    held = {s for s, case in zip(segments, cases, strict=True) if rule.labels[s] == case.actual}
    return len(held) == len(rule.labels)


def optima(cases, setup):
    """The best score, and every rule that has it."""
    rules = list(all_rules(sorted({case.value for case in cases}), setup))
    if setup.per_case:
        rules = [rule for rule in rules if _segments_hold_their_classes(rule, cases)]
    if setup.bound:
        rules = [rule for rule in rules if _meets_bound(rule, cases, setup)]
    scores = [score(cases, _predictions(rule, cases), setup) for rule in rules]
    best = max(scores, default=None)
    return best, [rule for rule, found in zip(rules, scores, strict=True) if found == best]


def _preference(rule, cases, setup):
    predictions = _predictions(rule, cases)
    classes = range(setup.classes)
    gap = sum(abs(predictions.count(c) - sum(x.actual == c for x in cases)) for c in classes)
    pairs = list(zip(cases, predictions, strict=True))
    right = [sum(exact(x.weight) for x, p in pairs if x.actual == p == c) for c in classes]
    whole = [sum(exact(x.weight) for x in cases if x.actual == c) for c in classes]
    sensitivity = [part / total for part, total in zip(right, whole, strict=True)]
    by_group = group_scores(cases, predictions, setup)
    faults = {
        "MAXSENS": lambda _: -sum(right),
        "MEANSENS": lambda _: -sum(sensitivity),
        "SAMPLEREP": lambda _: gap,
        "BALANCED": lambda _: max(sensitivity) - min(sensitivity),
        "SENS": lambda c: -sensitivity[c],
        "DISTANCE": lambda _: max(rule.widths, default=0),
        "GENMEAN": lambda _: -sum(by_group),
        "GENSENS": lambda g: -by_group[g],
    }
    ordered = not setup.categorical or setup.direction is not None
    cuts = (*rule.cuts, float("inf")) if ordered else ()
    criteria = [("SENS", setup.bound[0]), *setup.criteria] if setup.bound else setup.criteria
    return [faults[name](subject) for name, subject in criteria], cuts, gap, rule.labels


def preferred(rules, cases, setup):
    return min(rules, key=lambda rule: _preference(rule, cases, setup), default=None)


def fit(cases, setup):
    return preferred(optima(cases, setup)[1], cases, setup)


def leave_one_out(cases, setup):
    """Each case's class by the rule fitted without it, or None."""
    found = {}
    for case in set(cases):
        rest = list(cases)
        rest.remove(case)
        has_class = any((x.group, x.actual) == (case.group, case.actual) for x in rest)
        rule = fit(rest, setup) if has_class else None
        found[case] = None if rule is None else rule.predict(case.value)
    return [found[case] for case in cases]


def relabellings(cases):
    """Every distinct way to arrange the attribute's values within groups, all equally likely."""

    def arrangements(pool):
        if not pool:
            yield ()
        for first in pool:
            for rest in arrangements(pool - Counter([first])):
                yield (first, *rest)

    members = [[x for x in cases if x.group == g] for g in sorted({x.group for x in cases})]
    choices = [list(arrangements(Counter(x[1:] for x in group))) for group in members]
    values = [x.value for group in members for x in group]
    for choice in itertools.product(*choices):
        arranged = itertools.chain(*choice)
        yield [Case(value, *rest) for value, rest in zip(values, arranged, strict=True)]


def permutation_p(cases, statistic):
    observed = statistic(cases)
    found = [statistic(shuffled) >= observed for shuffled in relabellings(cases)]
    return Fraction(sum(found), len(found))


def multiplied_optimum(cases, signs, setup):
    """The best score where classes share their group's distribution, but for the signed errors."""

    def share(rule, predicted, among):
        chosen = [x for x in among if rule.predict(x.value) == predicted]
        return sum(x.weight for x in chosen) / sum(x.weight for x in among)

    def group_of(case):
        return [x for x in cases if x.group == case.group]

    def class_of(case):
        return [x for x in group_of(case) if x.actual == case.actual]

    def worth(case):
        if setup.priors:
            return case.weight / sum(x.weight for x in class_of(case)) / setup.classes
        return case.weight / sum(x.weight for x in group_of(case))

    def worst_score(rule):
        scores = Counter()
        for x, sign in zip(cases, signs, strict=True):
            error = (rule.predict(x.value) == x.actual) - share(rule, x.actual, class_of(x))
            scores[x.group] += worth(x) * (share(rule, x.actual, group_of(x)) + sign * error)
        return min(scores.values())

    rules = all_rules(sorted({x.value for x in cases}), setup)
    return max(map(worst_score, rules)) + max(map(worth, cases)) / (1 if setup.direction else 2)


def random_problem(seed, most_cases=16, most_values=7, **fixed):
    """Cases with heavy ties and tiny classes, and options drawn across the whole range."""
    draw = random.Random(seed)
    classes = fixed.get("classes", draw.choice([2, 2, 3, 3, 4]))
    groups = fixed.get("groups", draw.choice([1, 1, 1, 2]))
    names = ["MAXSENS", "MEANSENS", "SAMPLEREP", "BALANCED", "SENS", "DISTANCE"]
    names += ["GENMEAN", "GENSENS"] * (groups > 1)
    weights = fixed.pop("weights", draw.choice([[1], [1], [1, 2, 3], [0.1, 0.2, 0.3, 0.7, 5.5]]))
    options = {
        "classes": classes,
        "groups": groups,
        "categorical": draw.random() < 0.3,
        "direction": tuple(draw.sample(range(classes), classes)) if draw.random() < 0.3 else None,
        "degenerate": draw.random() < 0.25,
        "priors": draw.random() < 0.6,
        "per_case": len(weights) > 1 and draw.random() < 0.4,
        "criteria": tuple(
            (name, draw.randrange(groups if name == "GENSENS" else classes))
            for name in draw.sample(names, draw.choice([0, 0, 0, 1, 2]))
        ),
    }
    setup = Setup(**options | fixed)
    if setup.categorical or classes > 3:
        most_values = min(most_values, 6 if classes == 2 else 5 if classes == 3 else 4)
    most_values += classes > 3 and not setup.categorical
    pool = [n / 10 for n in draw.sample(range(-4, 4 + most_values), draw.randint(2, most_values))]
    strata = list(itertools.product(range(groups), range(classes)))
    extra = draw.randint(0, max(0, most_cases - len(strata)))
    balanced = draw.random() < 0.4
    strata += (strata * most_cases)[:extra] if balanced else draw.choices(strata, k=extra)
    cases = [Case(draw.choice(pool), c, draw.choice(weights), g) for g, c in strata]
    draw.shuffle(cases)
    return cases, setup


def clinical_problem(seed, most_cases=16, most_values=7, **fixed):
    """A random problem of two classes, with a cost or a bound."""
    fixed = {"classes": 2, "per_case": False, "priors": True} | fixed
    cases, setup = random_problem(seed, most_cases, most_values, **fixed)
    draw = random.Random(-seed - 1)
    if seed % 3 == 0:
        cost = draw.randrange(2), draw.choice([0.3, 2, 3, 7.5]), draw.choice([None, 0.2, 0.25])
        return cases, replace(setup, cost=cost)
    bound = draw.randrange(2), draw.choice([0.1, 0.5, 0.6, 0.75, 0.8, 1])
    return cases, replace(setup, bound=bound, degenerate=True)
