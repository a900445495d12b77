"""A cache file that is damaged, or can't be written, costs time and never the call.

numba would run whatever machine code a file holds. So each file gets a checksum at its end, where
numba does not read, and one without it is deleted before it can be loaded.

Processes take turns at a kernel. Two that saved it at once could file one's code under the other's
argument types, and the second can load what the first has compiled.
"""

import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock
from numba.core.compiler_lock import global_compiler_lock
from numba.core.errors import NumbaError

# No kernel takes this long to compile, so a process that still holds its lock has been suspended.
_LONGEST_TURN_SECONDS = 60


def guard_cache(dispatcher: Any) -> Callable[[Any], Any]:
    """A stand-in for a numba dispatcher's `compile`."""
    compile_kernel = dispatcher.compile

    def files(suffix: str) -> list[Path]:
        return list(Path(dispatcher.stats.cache_path).glob(f"*.{dispatcher.__name__}-*{suffix}"))

    def compile_despite_files(signature: Any) -> Any:
        # One that would not load is compiled on the next try, once its files are gone. One that
        # would not save is already in memory, and the try after that finds it there.
        for _ in ("load", "save"):
            try:
                return compile_kernel(signature)
            except NumbaError:
                raise
            except Exception:
                _delete(files(""))
        return compile_kernel(signature)

    def compile_checked(signature: Any) -> Any:
        module = dispatcher.__module__.rpartition(".")[2]
        lock = Path(dispatcher.stats.cache_path, f"{module}.{dispatcher.__name__}.lock")
        with global_compiler_lock, ExitStack() as turn:
            with suppress(OSError, NotImplementedError):  # no room, no locks, or no more time
                turn.enter_context(FileLock(lock, _LONGEST_TURN_SECONDS))
            _delete([file for file, _ in _without_checksum(files(".nbc"))])
            compiled = compile_despite_files(signature)
            for file, content in _without_checksum(files(".nbc")):
                with suppress(OSError), file.open("ab") as end:
                    end.write(_checksum(content))
        return compiled

    return compile_checked


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content, 1).to_bytes(4)


def _without_checksum(files: list[Path]) -> Iterator[tuple[Path, bytes]]:
    for file in files:
        with suppress(OSError):
            content = file.read_bytes()
            if content[-4:] != _checksum(content[:-4]):
                yield file, content


def _delete(files: list[Path]) -> None:
    for file in files:
        with suppress(OSError):
            file.unlink()
