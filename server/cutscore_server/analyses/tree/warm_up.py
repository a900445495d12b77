"""Small calls that use the trees' own kernels. UniODA's examples cover the others."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from cutscore_server.analyses.call import Example


def examples() -> Iterator[Example]:
    row = np.arange(40)
    table = pa.table({"y": row % 2, "x": row % 2 * 3 + row % 3, "w": 1 + row % 5})
    yield {"class": "y", "folds": 2}, {"data": table}
    yield {"class": "y", "folds": 0, "weight": "w"}, {"data": table}
