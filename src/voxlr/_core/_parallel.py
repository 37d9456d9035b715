"""The one map over recordings: joblib runs it, on the user's backend if one is set."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from importlib import import_module
from itertools import chain, islice
from math import ceil
from numbers import Integral
from operator import call
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from voxlr._core._checks import Array
from voxlr._core._warnings import warn

T = TypeVar("T")

# Chunks do not depend on the number of workers, so neither does the order of any sum.
_MAX_CHUNK_SIZE = 64
_TASKS_IN_WAVE = 4


def progress_bar(show: bool, description: str, total: int, unit: str = "recording") -> tqdm:
    """A bar on standard error, or a silent stand-in."""
    return tqdm(desc=description, total=total, unit=unit, disable=not show)


def map_chunks(
    function: Callable[[Any], T],
    items: Sequence[Any],
    n_jobs: int | None,
    bar: tqdm,
    n_chunks: int = 32,
    processes: bool = False,
) -> Iterator[T]:
    """Yield `function` of consecutive slices of `items`, in order, and count them on `bar`.

    Work made of many small steps, such as extraction, holds Python's lock and needs `processes`.
    A warning in a worker process is raised again here.
    """
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be a number of workers, or -1 for all cores, not {n_jobs!r}")
    size = max(1, min(ceil(len(items) / n_chunks), _MAX_CHUNK_SIZE))
    starts = range(0, len(items), size)
    tasks = (partial(_run, os.getpid(), function, items[start : start + size]) for start in starts)
    # joblib is slow to import, and a program that has not done so has set no backend.
    is_plain = n_jobs in (None, 1) and "joblib" not in sys.modules
    n_workers = 1 if is_plain else import_module("joblib").effective_n_jobs(n_jobs)
    with threadpool_limits(1) if n_workers > 1 else nullcontext():
        outcomes = map(call, tasks) if is_plain else _outcomes(tasks, n_workers, processes)
        for (result, raised), start in zip(outcomes, starts, strict=True):
            for warning in raised:
                warn(*warning)
            bar.update(min(size, len(items) - start))
            yield result


def _outcomes(tasks: Iterator[Callable[[], T]], n_workers: int, processes: bool) -> Iterator[T]:
    """Run the tasks on the active backend, and yield their results in order."""
    from joblib import Parallel, delayed, wrap_non_picklable_objects
    from joblib.parallel import get_active_backend

    backend, _ = get_active_backend()
    # Bound into the function, data travels with its task. As an argument, Dask would scatter it to
    # one worker, and lose it with that worker.
    if n_workers == 1 or backend.supports_return_generator:
        on_threads = not processes or getattr(backend, "uses_threads", False)
        prefer = "threads" if on_threads else "processes"
        parallel = Parallel(n_workers, prefer=prefer, return_as="generator", batch_size=1)
        yield from parallel(delayed(task)() for task in tasks)
        return
    # A backend such as "multiprocessing" returns only whole lists, and cannot pickle a closure.
    with Parallel(n_workers, batch_size=1) as parallel:
        while wave := list(islice(tasks, _TASKS_IN_WAVE * n_workers)):
            yield from parallel(delayed(wrap_non_picklable_objects(task))() for task in wave)


def _run(caller: int, function: Callable[[Any], T], chunk: Any) -> tuple[T, list[Any]]:
    """A chunk's result, and the warnings that the calling process would otherwise never see."""
    if os.getpid() == caller:
        return function(chunk), []
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = function(chunk)
    return result, [(str(record.message), record.category) for record in caught]


def stack(blocks: Iterator[Array], n_rows: int) -> Array:
    """Join blocks of rows as they arrive, so that they are never all held twice."""
    first = next(blocks)
    result = np.empty((n_rows, *first.shape[1:]), first.dtype)
    start = 0
    for block in chain([first], blocks):
        result[start : start + len(block)] = block
        start += len(block)
    return result
