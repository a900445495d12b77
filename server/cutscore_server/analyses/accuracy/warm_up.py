"""Small calls that between them run every accuracy kernel."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa


def examples() -> Iterator[tuple[dict[str, Any], dict[str, pa.Table]]]:
    random = np.random.default_rng(0)
    theta, b = random.normal(size=60), np.linspace(-1, 1, 12)
    right = (theta[:, None] - b > random.logistic(size=(60, 12))).astype(np.int8)
    names = [f"q{j}" for j in range(12)]
    items = pa.table({"item": names, "b": b})
    wide = pa.table(
        {
            "theta": theta,
            "g": np.array(["F", "M"])[right[:, 0]],
            **dict(zip(names, right.T, strict=True)),
        }
    )
    wide = wide.set_column(2, names[0], pa.array(right[:, 0], mask=theta > 1))  # with blanks
    examinee, item = np.indices(right.shape).reshape(2, -1)
    long = pa.table({"id": examinee * 1000, "item": pa.array(names).take(item), "x": right.ravel()})
    common = {"cuts": 0, "scaling": 1}
    methods = ["mislevy", "rudner", "lee", "livingston-lewis"]
    breakdowns = {"group": "g", "confidence": 0.9, "examinees": True, "conditional": True}
    yield {**common, **breakdowns, "method": methods}, {"items": items, "data": wide}
    swept = {"theta": "theta", "method": "rudner", "sweep": (-1, 1, 1)}
    yield {**common, **swept}, {"items": items, "data": wide}
    scores = {**common, **breakdowns, "se": "se", "estimator": "ml"}
    yield scores, {"data": wide.append_column("se", pa.array(np.full(60, 0.4)))}
    sections = pa.table({"score": ["theta"], "reliability": [0.9], "cut": [0]})
    yield {"group": "g"}, {"sections": sections, "data": wide}
    raw = pa.table({"raw": right.sum(axis=1)})
    yield {**common, "score": "raw", "estimator": "sum-eap"}, {"items": items, "data": raw}
    strings = pa.table({"answers": ["".join(map(str, row)) for row in right]})
    yield {**common, "response_string": "answers"}, {"items": items, "data": strings}
    layout = {"long": ["id", "item", "x"], "estimator": "wle", "method": "latent"}
    yield {**common, **layout}, {"items": items, "data": long}
