"""How hot loops are compiled."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numpy.typing import NDArray

from cutscore_server.statistics.support.kernel_cache import guard_cache

Function = TypeVar("Function", bound=Callable[..., Any])
Scalar = TypeVar("Scalar", bound=np.generic)


def _compiler(**options: Any) -> Callable[[Function], Function]:
    def compile_lazily(function: Function) -> Function:
        # No kernel is called from C, so none needs the wrapper that would allow it.
        common = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
        dispatcher = numba.njit(**common, **options)(function)
        # With no writable cache folder, compile in each process instead of failing at import.
        with suppress(RuntimeError):
            dispatcher.enable_caching()
            dispatcher.compile = guard_cache(dispatcher)
        return cast(Function, dispatcher)

    return compile_lazily


# Strict IEEE arithmetic, in the order written. Use it for whatever another kernel calls: a
# callee is optimised differently when it is fresh and when it is cached, and must round the same.
kernel = _compiler(fastmath=False)

# Sums may be reordered and multiplications fused, so that loops vectorise. NaN and infinity keep
# their meaning.
vector_kernel = _compiler(fastmath={"contract", "reassoc", "nsz"})

# The same for loops that never meet NaN or infinity, which lets a maximum vectorise too.
finite_kernel = _compiler(fastmath={"contract", "reassoc", "nsz", "nnan", "ninf"})

# For a small function inside a loop that must vectorise.
inlined = _compiler(fastmath={"contract"}, forceinline=True)


def cache_is_writable() -> bool:
    return cast(Any, kernel(cache_is_writable)).stats.cache_path is not None


class _OnCompile(event.Listener):  # type: ignore[misc]
    def __init__(self, callback: Callable[[], None]) -> None:
        self._callback = callback

    def on_start(self, _: object) -> None:
        self._callback()

    def on_end(self, _: object) -> None:
        pass


def when_compiling(callback: Callable[[], None]) -> AbstractContextManager[object]:
    """Within this context, calls back whenever a kernel is not in the cache."""
    listening = event.install_listener("numba:compile", _OnCompile(callback))
    return cast(AbstractContextManager[object], listening)


def aligned(*shape: int) -> NDArray[np.float64]:
    """An empty array that starts on a cache line. A vector load across two takes twice as long."""
    size = math.prod(shape)
    spare = np.empty(size + 7)
    start = -spare.__array_interface__["data"][0] // 8 % 8
    return spare[start : start + size].reshape(shape)


def frozen(array: NDArray[Scalar]) -> NDArray[Scalar]:
    """A contiguous read-only view. Arrow's arrays are read-only, and each mix compiles anew."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view
