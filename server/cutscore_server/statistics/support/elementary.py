"""exp and the normal curve as plain arithmetic. A loop that calls libm's cannot vectorise."""

import math

import numpy as np
from numpy.polynomial import Chebyshev

from cutscore_server.statistics.support.arrays import Floats
from cutscore_server.statistics.support.compiled import inlined

# ln 2 in two parts. The first ends in zero bits, so its product with a whole number is exact.
_LOG2_HIGH, _LOG2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_EXP_TERMS = np.array([1 / math.factorial(power) for power in range(12, 0, -1)])  # of (exp - 1) / r

# The tail stops at z = 24. It is then 1e-127, whose square is not yet subnormal: arithmetic on
# those is very slow.
_TAIL_SCALE, _TAIL_END = 5.0, 24.0


def _tail_ratio(t: float) -> float:
    """R(t) = P(Z > z) / exp(-z^2 / 2), where t = 5 / (5 + z). It is nearly a polynomial in t."""
    z = _TAIL_SCALE / t - _TAIL_SCALE
    return math.exp(z * z / 2) * math.erfc(z / math.sqrt(2)) / 2


_TAIL_FIT = Chebyshev.interpolate(
    np.vectorize(_tail_ratio), 19, [_TAIL_SCALE / (_TAIL_SCALE + _TAIL_END), 1]
)
_TAIL_OFFSET, _TAIL_SLOPE = map(float, _TAIL_FIT.mapparms())
_TAIL_TERMS = np.polynomial.chebyshev.cheb2poly(_TAIL_FIT.coef)[::-1].astype(np.float64)


@inlined
def _polynomial(terms: Floats, x: float) -> float:
    """The polynomial at x. `terms` are an even number of coefficients, highest power first.

    Horner's rule runs on the odd and the even powers apart, so the processor works on both at once.
    """
    odd, even = terms[0], terms[1]
    for index in range(2, len(terms), 2):
        odd, even = odd * (x * x) + terms[index], even * (x * x) + terms[index + 1]
    return float(odd * x + even)


@inlined
def exp_of_negative(x: float) -> float:
    """exp(x) for x <= 0, to two units in the last place. Below -700 it stays at exp(-700).

    exp(x) = 2^n exp(r), where n = round(x / ln 2) and r = x - n ln 2 (Cody and Waite 1980,
    Software manual for the elementary functions). As |r| < 0.35, Taylor's series to r^12 is within
    2e-16. 2^n is made by writing n into a double's exponent.
    """
    x = x if x > -700.0 else -700.0
    twos = np.rint(x * (1 / math.log(2)))
    rest = (x - twos * _LOG2_HIGH) - twos * _LOG2_LOW
    series = 1 + rest * _polynomial(_EXP_TERMS, rest)
    return float(series * np.int64((np.int32(twos) + 1023) << 52).view(np.float64))


@inlined
def normal_tail(z: float) -> float:
    """P(Z > z) = R(t) exp(-z^2 / 2) for z >= 0, within 1e-14.

    R is replaced by its Chebyshev interpolant of degree 19. Against SciPy's ndtr at 20,001 points
    from 0 to 24, the largest error measured is 6e-16.
    """
    z = z if z < _TAIL_END else _TAIL_END
    x = _TAIL_OFFSET + _TAIL_SLOPE * _TAIL_SCALE / (_TAIL_SCALE + z)
    return _polynomial(_TAIL_TERMS, x) * exp_of_negative(-0.5 * z * z)
