"""Timing and peak memory, and the row that every benchmark prints."""

import gc
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

WATCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float | None = None  # Peak resident memory above what was held before; None off Linux.


@dataclass(frozen=True)
class Comparison:
    """Our cost for a piece of work beside that of a peer or a yardstick, with the target in words."""

    work: str
    ours: Cost
    versus: str = ""
    theirs: Cost | None = None
    target: str = ""


def _status(field: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def measure(work: Callable[[], object], repeats: int = 3) -> Cost:
    """The best time of `repeats` runs, and the first run's peak memory. Work that takes over 5 s runs once."""
    times, megabytes = [], None
    while len(times) < repeats and sum(times) < 5:
        gc.collect()
        watch = sys.platform == "linux" and not times
        if watch:
            import ctypes

            ctypes.CDLL(None).malloc_trim(0)  # Freed pages that are still resident would hide new use.
            Path("/proc/self/clear_refs").write_text("5")
            before = _status("VmRSS")
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
        if watch:
            megabytes = max(_status("VmHWM") - before, 0)
    return Cost(min(times), megabytes)


def measure_command(*arguments: object, repeats: int = 5) -> Cost:
    """The best time of this Python, run with `arguments` in a new process, and that whole process's peak memory."""
    # A child's peak would count the memory of its parent, so a small process stands between.
    command = [sys.executable, "-S", "-c", WATCHER, sys.executable, *map(str, arguments)]
    costs: list[Cost] = []
    while len(costs) < repeats and sum(cost.seconds for cost in costs) < 5:
        seconds, kilobytes = map(float, subprocess.run(command, check=True, capture_output=True).stdout.split())
        costs.append(Cost(seconds, kilobytes / 1024 if sys.platform == "linux" else None))
    return min(costs, key=lambda cost: cost.seconds)
