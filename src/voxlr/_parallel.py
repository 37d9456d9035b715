"""The one map over recordings: joblib runs it, on the user's backend if one is set."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import chain
from math import ceil
from numbers import Integral
from typing import Any, TypeVar

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from voxlr._validation import Array

T = TypeVar("T")

# Chunks do not depend on the number of workers, so neither does the order of any sum.
_MAX_CHUNK_SIZE = 64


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
    """
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be a number of workers, or -1 for all cores, not {n_jobs!r}")
    size = max(1, min(ceil(len(items) / n_chunks), _MAX_CHUNK_SIZE))
    starts = range(0, len(items), size)
    # Bound into the function, data travels with its task. As an argument, Dask would scatter it to
    # one worker, and lose it with that worker.
    tasks = (delayed(partial(function, items[start : start + size]))() for start in starts)
    n_workers = effective_n_jobs(n_jobs)
    prefer = "processes" if processes else "threads"
    with threadpool_limits(1) if n_workers > 1 else nullcontext():
        parallel = Parallel(n_workers, prefer=prefer, return_as="generator", batch_size=1)
        for result, start in zip(parallel(tasks), starts, strict=True):
            bar.update(min(size, len(items) - start))
            yield result


def stack(blocks: Iterator[Array], n_rows: int) -> Array:
    """Join blocks of rows as they arrive, so that they are never all held twice."""
    first = next(blocks)
    result = np.empty((n_rows, *first.shape[1:]), first.dtype)
    start = 0
    for block in chain([first], blocks):
        result[start : start + len(block)] = block
        start += len(block)
    return result
