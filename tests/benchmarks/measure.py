"""Timing, memory and tables for the benchmarks."""

import resource
import sys
import time
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context


def timed(function, clock=time.perf_counter):
    """The seconds that one call takes, and its result."""
    start = clock()
    result = function()
    return clock() - start, result


def race(functions, rounds, clock=time.perf_counter):
    """Each function's best time and its result. They take turns, so all meet the same noise."""
    runs = [[timed(function, clock) for function in functions] for _ in range(rounds)]
    return [(min(seconds for seconds, _ in each), each[0][1]) for each in zip(*runs, strict=True)]


def peak_mb(function):
    """The most memory that a call holds at once through Python and numpy."""
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def resident_mb():
    """This process's peak resident memory so far."""
    if sys.platform == "linux":
        # Unlike getrusage, this does not inherit the parent's peak.
        with open("/proc/self/status") as status:
            return next(int(line.split()[1]) for line in status if "VmHWM" in line) * 1024 / 1e6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def in_new_process(function, *arguments):
    """A call's result, from a process whose memory no earlier work has touched."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def markdown(rows):
    """A table of dicts with the same keys."""
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)
