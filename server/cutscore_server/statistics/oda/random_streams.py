"""Random numbers for kernels: SplitMix64 (Steele, Lea and Flood 2014).

Each permutation or resample has a stream of its own, keyed on the seed and on the draw's number. So
batches, pieces and threads can't change what is drawn. Any number of a stream can be had directly,
so loops over a batch vectorise.
"""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cutscore_server.statistics.support.compiled import kernel

Keys: TypeAlias = NDArray[np.uint64]

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_BITS_OF_ONE = np.float64(1).view(np.uint64)

_LOG_FACTORIALS = np.array([math.lgamma(k + 1) for k in range(4096)])
_HALF_LOG_TWO_PI = math.log(2 * math.pi) / 2
_HAT_SLOPE, _HAT_BASE = 2 * math.sqrt(2 / math.e), 3 - 2 * math.sqrt(3 / math.e)


def stream_keys(seed: int, purpose: str, draws: range) -> Keys:
    """[draw]: the key of each draw's own stream, which depends on the draw's number alone."""
    root = np.random.SeedSequence([seed, int.from_bytes(purpose.encode())])
    numbers = np.arange(draws.start, draws.stop, dtype=np.uint64)
    return np.asarray(scramble(root.generate_state(1, np.uint64) + GOLDEN * numbers))


@kernel
def scramble(bits: Any) -> Any:
    """SplitMix64's output function, a one-to-one mixing of a uint64, or of each in an array."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def uniform(key: np.uint64, place: int) -> float:
    """The number at a place in a stream: the top 52 bits of scramble(key + GOLDEN x place).

    They are written into a double between 1 and 2. Few processors can convert a vector of 64-bit
    integers.
    """
    bits = scramble(key + GOLDEN * np.uint64(place)) >> np.uint64(12)
    return float(np.uint64(bits | _BITS_OF_ONE).view(np.float64) - 1)


@kernel
def log_factorial(k: float) -> float:
    """log(k!), from a table or else by Stirling's series."""
    if k < len(_LOG_FACTORIALS):
        return float(_LOG_FACTORIALS[int(k)])
    return (k + 0.5) * math.log(k) - k + _HALF_LOG_TWO_PI + (1 / 12 - 1 / (360 * k * k)) / k


@kernel
def _log_cells(k: float, marked: float, taken: float, urn: float) -> float:
    """The log of the product of a two-by-two table's factorials, to which its chance is inverse."""
    return (
        log_factorial(k)
        + log_factorial(marked - k)
        + log_factorial(taken - k)
        + log_factorial(urn - marked - taken + k)
    )


@kernel
def hypergeometric(
    urn: float, marked: float, taken: float, key: np.uint64, place: int
) -> tuple[float, int]:
    """How many of `taken` balls are marked, and the stream's next unused place.

    P(k) = choose(marked, k) choose(urn - marked, taken - k) / choose(urn, taken). The sampler is
    Stadlober's (1990) ratio of uniforms, which costs the same for an urn of any size.
    """
    few_marked, few_taken = min(marked, urn - marked), min(taken, urn - taken)
    most, k = min(few_marked, few_taken), 0.0
    if most > 0:
        share = few_marked / urn
        variance = few_taken * share * (1 - share) * (urn - few_taken) / (urn - 1)
        centre, width = few_taken * share + 0.5, _HAT_SLOPE * math.sqrt(variance + 0.5) + _HAT_BASE
        mode = np.floor((few_taken + 1) * (few_marked + 1) / (urn + 2))
        at_mode = _log_cells(mode, few_marked, few_taken, urn)
        while True:
            height = 1 - uniform(key, place)
            k = np.floor(centre + width * (uniform(key, place + 1) - 0.5) / height)
            place += 2
            if 0 <= k <= most:
                room = at_mode - _log_cells(k, few_marked, few_taken, urn)
                # The first test is a bound on the second, and usually spares its logarithm.
                if height * (4 - height) - 3 <= room or 2 * math.log(height) <= room:
                    break
    k = k if few_marked == marked else few_taken - k
    return (k if few_taken == taken else marked - k), place
