"""Times calls and prints the results as Markdown tables. A benchmark module has `run(bench)`."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

import psutil

from tests.servers import RunningServer

Value = TypeVar("Value")

_TIMING_SECONDS = 1.5
_FEWEST_RUNS, _MOST_RUNS = 3, 300


def timed(work: Callable[[], Value]) -> tuple[float, Value]:
    """The median time of several runs after a first, and the answer. Slow work runs only once."""
    times: list[float] = []
    while len(times) <= _FEWEST_RUNS or (sum(times) < _TIMING_SECONDS and len(times) < _MOST_RUNS):
        started = time.perf_counter()
        answer = work()
        times.append(time.perf_counter() - started)
        if times[-1] > 10:
            return times[-1], answer
    return sorted(times[1:])[(len(times) - 1) // 2], answer


def duration(seconds: float) -> str:
    value, unit = (seconds, "s") if seconds >= 1 else (seconds * 1000, "ms")
    return f"{value:,.{max(0, 2 - math.floor(math.log10(value)))}f} {unit}"


def ratio(times: float) -> str:
    return f"{float(f'{times:.3g}'):,g}x"


@dataclass
class Usage:
    peak_bytes: int = 0
    busy_cores: float = 0.0

    @property
    def peak(self) -> str:
        return f"{self.peak_bytes / 2**20:,.0f} MB"


@contextmanager
def watching(pid: int) -> Iterator[Usage]:
    """Samples a process's resident memory, and sees how many cores it and this one keep busy."""
    process, usage, finished = psutil.Process(pid), Usage(), threading.Event()

    def sample() -> None:
        while True:
            usage.peak_bytes = max(usage.peak_bytes, process.memory_info().rss)
            if finished.wait(0.02):
                return

    def processor_time() -> float:
        return float(sum(process.cpu_times()[:2]) + time.process_time())

    sampler = threading.Thread(target=sample)
    started, used = time.perf_counter(), processor_time()
    sampler.start()
    try:
        yield usage
    finally:
        finished.set()
        sampler.join()
        usage.busy_cores = (processor_time() - used) / (time.perf_counter() - started)


@dataclass
class Bench:
    server: RunningServer  # warm, on loopback
    address: str
    disagreements: list[str] = field(default_factory=list)

    def table(self, title: str, *columns: str) -> None:
        print(f"\n## {title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)

    def row(self, *cells: Any) -> None:
        print(f"| {' | '.join(map(str, cells))} |", flush=True)

    def remote(self, work: Callable[[], Value]) -> tuple[float, Value, Usage]:
        """`timed`, with what the server used meanwhile."""
        with watching(self.server.process.pid) as usage:
            seconds, answer = timed(work)
        return seconds, answer, usage

    def agree(self, what: str, ours: float, theirs: float, tolerance: float) -> None:
        """A disagreement fails the whole run: a quick wrong answer counts for nothing."""
        if not abs(ours - theirs) <= tolerance:
            self.disagreements.append(f"{what}: ours is {ours!r}, the peer's {theirs!r}")
