"""One BLAS thread for work that is too finely divided to share."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module

from threadpoolctl import ThreadpoolController

# A product of matrices this wide and tall computes for longer than a time slice between its waits.
_LARGE = 1000


@contextmanager
def one_blas_thread(size: int = 0) -> Iterator[None]:
    """Run a block, or a decorated function, on one BLAS thread.

    The threads of a factorisation or a small product wait for each other at every step. Where
    another program holds a core, each wait can last a whole time slice. A block of products
    keeps its threads if `size`, the shortest side of its matrices, is large.
    """
    libraries = _blas().lib_controllers if size < _LARGE else []
    # A pool at 1 may be another thread's to restore. Restoring that 1 later would make it last.
    pools = [(pool, n) for pool in libraries if (n := pool.num_threads or 1) > 1]
    try:
        for pool, _ in pools:
            pool.set_num_threads(1)
        yield
    finally:
        for pool, n_threads in pools:
            pool.set_num_threads(n_threads)


@cache
def _blas() -> ThreadpoolController:
    """Found once, since the search takes milliseconds. scipy brings a BLAS of its own."""
    import_module("scipy.linalg")
    return ThreadpoolController().select(user_api="blas")
