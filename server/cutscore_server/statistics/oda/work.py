"""How long work is cut up and reported. Work is counted in steps of roughly a nanosecond.

The sizes here are tuning: they change no result. The estimates of steps in other files are not.
They choose between ways of sampling and set default numbers of permutations, so they reach seeded
results.
"""

import math
from collections.abc import Callable, Iterator
from typing import TypeAlias

from cutscore_server.statistics.support.stopping import checkpoint

# Told the steps just done, from any thread. Each tick is also a checkpoint.
Tick: TypeAlias = Callable[[float], None]

# Long enough to hide the cost of a thread, short enough that small calls use every core.
PIECE_STEPS = 3e6

# A batch fills vector registers, and stays in the cache if it can.
BATCH_MULTIPLE = 32
BATCH_MOST_DRAWS = 1024
BATCH_CACHED_CELLS = 1 << 16
BATCH_MOST_CELLS = 1 << 23
BATCH_MOST_STEPS = 2e8


class TooLargeError(Exception):
    """The exact answer needs more than a limit allows. The message says what to do."""


def ignore_steps(steps: float) -> None:
    """The `Tick` of work that nobody counts."""
    checkpoint()


def spans(total: int, steps_each: float, at_least: int = 1) -> Iterator[range]:
    """Cuts `total` like tasks into even pieces of up to about `PIECE_STEPS`, in multiples of
    `at_least`.
    """
    multiples = max(1, math.ceil(total / at_least))
    pieces = math.ceil(multiples / max(1, int(PIECE_STEPS / (steps_each * at_least))))
    size = at_least * math.ceil(multiples / pieces)
    return (range(start, min(start + size, total)) for start in range(0, total, size))


def batch_size(cells: int, steps: float, widen: int = 1) -> int:
    """How many draws, of so many array cells and steps each, to compute side by side."""
    cached = widen * BATCH_CACHED_CELLS // cells // BATCH_MULTIPLE * BATCH_MULTIPLE
    wanted = max(BATCH_MULTIPLE, min(BATCH_MOST_DRAWS, cached))
    return max(1, min(wanted, BATCH_MOST_CELLS // cells, int(BATCH_MOST_STEPS / steps)))
