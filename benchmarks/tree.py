"""Trees over loopback gRPC, beside R's oda and scikit-learn where they are installed."""

from importlib.util import find_spec
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

import cutscore
from benchmarks.harness import Bench, duration, ratio, timed
from benchmarks.r_peers import r_peer
from tests.support import PUBLISHED

_R_FAMILY = (
    "cta_descendant_family(d[-1], d$y, mc_iter = 5000L, mc_seed = 1, loo = 'stable', "
    "prune_alpha = 0.05)"
)


def simulated(rows: int, attributes: int, decimals: int = 15) -> pa.Table:
    """Normal attributes, of which six bear on the class."""
    draw = np.random.default_rng(0)
    x = draw.normal(size=(attributes, rows))
    risk = x[0] + 0.8 * x[1] * (x[2] > 0) + 0.6 * x[3] + 0.4 * x[4] + 0.3 * x[5]
    y = (risk + draw.logistic(0, 0.6, rows) > 0).astype(int)
    return pa.table({"y": y} | {f"x{a}": own.round(decimals) for a, own in enumerate(x)})


def questionnaire(rows: int, attributes: int, threshold: float) -> pa.Table:
    """Five-point ratings that all bear on the class. A higher threshold makes that rarer."""
    draw = np.random.default_rng(0)
    trait = draw.normal(size=rows)
    x = draw.uniform(0.3, 0.8, (attributes, 1)) * trait + draw.normal(0, 0.8, (attributes, rows))
    y = (trait + draw.logistic(0, 0.6, rows) > threshold).astype(int)
    return pa.table({"y": y} | {f"x{a}": own.round().clip(-2, 2) for a, own in enumerate(x)})


def ours(bench: Bench, data: pa.Table, **options: Any) -> tuple[float, dict[str, Any], str]:
    """The time, the summary and the server's peak memory."""
    options = {"class_": "y", "server": bench.address} | options
    seconds, result, usage = bench.remote(lambda: cutscore.classification_tree(data, **options))
    return seconds, result.tables["summary"].to_pylist()[0], usage.peak


def against_r(bench: Bench) -> None:
    """R's trees change with its seed, so only the times are compared."""
    name, data = "200 simulated cases", simulated(200, 6, 0)
    if PUBLISHED.is_dir():
        name, data = "CTA's demo data", csv.read_csv(PUBLISHED / "cta-demo.csv")
        data = data.rename_columns(["y", *data.column_names[1:]])
    seconds, cells = ours(bench, data, folds=0)[0], ["R's oda: not installed", "-", "-"]
    if peer := r_peer("oda", _R_FAMILY, "length(r$members)", d=data):
        cells = ["R's oda", duration(peer[0]), ratio(peer[0] / seconds)]
    bench.row(f"{name}, the whole family, no folds", duration(seconds), *cells, ratio(100))


def against_scikit_learn(bench: Bench, data: pa.Table) -> None:
    """Its tree is untested and unpruned, and splits by another criterion."""
    peer_seconds = 0.0
    if find_spec("sklearn"):
        from sklearn.tree import DecisionTreeClassifier

        y, *columns = (column.to_numpy() for column in data.columns)
        x = np.column_stack(columns)
        peer_seconds, _ = timed(lambda: DecisionTreeClassifier(max_depth=5).fit(x, y))
    for stable in (True, False):
        one_tree = {"min_leaf": 1, "max_depth": 5, "enumerate": "none", "folds": 0}
        seconds = ours(bench, data, stable=stable, **one_tree)[0]
        cells = ["scikit-learn: not installed", "-", "-"]
        if peer_seconds:
            cells = ["scikit-learn", duration(peer_seconds), ratio(peer_seconds / seconds)]
        work = "One tree of depth 5, 100,000 x 50" if stable else "The same, `stable` off"
        bench.row(work, duration(seconds), *cells, ratio(4))


def run(bench: Bench) -> None:
    large = simulated(100_000, 50)
    bench.table(
        "Trees beside their peers", "Work", "Ours", "Peer", "Peer's time", "Ratio", "Target"
    )
    against_r(bench)
    against_scikit_learn(bench, large)
    bench.table(
        "Trees with every default", "Cases x attributes", "Time", "Leaves", "Server's memory"
    )
    weight = pa.array(np.random.default_rng(1).lognormal(0, 0.5, 2000))
    for work, data, options in (
        ("200 x 6, whole numbers", simulated(200, 6, 0), {}),
        ("1,000 x 10, whole numbers", simulated(1000, 10, 0), {}),
        ("1,000 x 50, informative ratings", questionnaire(1000, 50, 0), {}),
        (
            "2,000 x 10, weighted",
            simulated(2000, 10, 0).append_column("w", weight),
            {"weight": "w"},
        ),
        ("100,000 x 50, no ties", large, {}),
        ("100,000 x 50, one decimal", simulated(100_000, 50, 1), {}),
        ("100,000 x 50, informative ratings", questionnaire(100_000, 50, 0), {}),
        ("The same, with a class of 5%", questionnaire(100_000, 50, 2.4), {}),
    ):
        seconds, summary, peak = ours(bench, data, **options)
        bench.row(work, duration(seconds), summary["leaves"], peak)
