"""The two papers' examples and a tree's, as data and options."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from cutscore_api.options import ANALYSES, Analysis


@dataclass(frozen=True)
class Example:
    title: str
    about: str
    analysis: Analysis
    data: pa.Table
    options: dict[str, Any]

    def as_call(self) -> tuple[dict[str, Any], dict[str, pa.Table]]:
        """The options that are not tables, and every table."""
        given = {"data": self.data, **self.options}
        tables = {name: value for name, value in given.items() if isinstance(value, pa.Table)}
        return {name: value for name, value in given.items() if name not in tables}, tables


def _cases(counts: list[list[int]], **values: list[int]) -> pa.Table:
    """A row for each case of a two-way table. `values` names its rows, then its columns."""
    places = np.indices(np.shape(counts)).reshape(2, -1).repeat(np.ravel(counts), axis=1)
    return pa.table({n: np.take(v, at) for (n, v), at in zip(values.items(), places, strict=True)})


def yarnold_confirmatory() -> Example:
    ratings = [1, 2, 3, 4, 5]
    counts = [
        [111, 41, 19, 3, 2],
        [8, 45, 29, 7, 0],
        [2, 19, 132, 73, 9],
        [0, 2, 30, 453, 86],
        [1, 0, 3, 93, 902],
    ]
    options = {"class": "REC", "attribute": "SAT", "direction": ratings, "iterations": 1000}
    return Example(
        "Yarnold's confirmatory example",
        "Does satisfaction predict recommending an emergency department? From his Table 4.",
        ANALYSES["oda"],
        _cases(counts, REC=ratings, SAT=ratings),
        options | {"loo": True, "seed": 1},
    )


def yarnold_exploratory() -> Example:
    counts = [[13, 23, 23], [98, 137, 134], [15, 20, 51]]
    return Example(
        "Yarnold's exploratory example",
        "Do courtesy ratings differ by who came with the patient? From his Table 5, which pools "
        "ratings 1 to 3, so p differs from his.",
        ANALYSES["oda"],
        _cases(counts, WHO=[2, 3, 4], COURTESY=[3, 4, 5]),
        {"class": "WHO", "attribute": "COURTESY", "iterations": 5000, "loo": True, "seed": 1},
    )


def simulated_state_test() -> Example:
    random, length, examinees = np.random.default_rng(2006), 32, 6098
    a = random.uniform(0.6, 1.4, length).round(3)
    b = random.normal(0.0, 0.8, length).round(3)
    c = random.uniform(0.1, 0.25, length).round(3)
    theta = random.normal(0.2, 0.9, (examinees, 1))
    right = random.random((examinees, length)) < c + (1 - c) / (1 + np.exp(-1.7 * a * (theta - b)))
    names = [f"q{item + 1}" for item in range(length)]
    return Example(
        "A simulated state test, shaped like Guo's",
        "SIMULATED responses of 6,098 examinees to 32 items, at his cuts. His data are not public.",
        ANALYSES["accuracy"],
        pa.table(dict(zip(names, right.T.astype(np.int8), strict=True))),
        {
            "items": pa.table({"item": names, "a": a, "b": b, "c": c}),
            "scaling": 1.7,
            "method": ["rudner", "latent"],
            "cuts": [0.1755, 1.1475],
            "bounds": [-3, 3],
            "labels": ["Basic", "Proficient", "Advanced"],
        },
    )


def simulated_readmissions() -> Example:
    random, patients = np.random.default_rng(1996), 400
    age, stays = 10 * random.integers(3, 10, patients), random.poisson(1.5, patients)
    ward = random.choice(["east", "north", "west"], patients)
    risk = np.where((age > 65) & (stays > 0), 0.8, 0.1)
    readmitted = np.where(random.random(patients) < risk, "yes", "no")
    return Example(
        "A classification tree of simulated patients",
        "SIMULATED: the risk is high for those over 65 with an earlier stay. Ward plays no part.",
        ANALYSES["tree"],
        pa.table({"readmitted": readmitted, "age": age, "stays": stays, "ward": ward}),
        {"class": "readmitted"},
    )


EXAMPLES = (simulated_state_test, yarnold_confirmatory, yarnold_exploratory, simulated_readmissions)
