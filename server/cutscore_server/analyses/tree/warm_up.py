"""Small calls that use the trees' own kernels. UniODA's examples cover the others."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from cutscore_server.analyses.call import Example


def examples() -> Iterator[Example]:
    row = np.arange(40)
    y, noise = row % 2, row % 3
    yield {"class": "y", "folds": 2}, {"data": pa.table({"y": y, "x": 3 * y + noise})}
    weighted = pa.table({"y": y, "x": 2 * y + noise, "w": 1 + row % 5})
    yield {"class": "y", "folds": 0, "weight": "w"}, {"data": weighted}
