"""Growing a universal background model by splitting."""

from collections.abc import Sequence
from math import ceil
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from voxlr._files import PathLike
from voxlr._lazy import as_lazy
from voxlr._parallel import progress_bar
from voxlr._validation import Seed, check_count, check_probability
from voxlr.gmm._checkpoint import Checkpoint, Progress
from voxlr.gmm._em import check_enough_frames, iterate, split
from voxlr.gmm._model import GMM, each_recording


def train_ubm(
    recordings: Sequence[ArrayLike],
    n_components: int,
    *,
    n_iter: int = 10,
    init: GMM | None = None,
    variance_floor: float = 1e-3,
    checkpoint: PathLike | None = None,
    rng: Seed = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> GMM:
    """Train a universal background model (UBM) by EM, doubling its size by splitting.

    Each iteration reads every recording once, so memory does not grow with the corpus.

    Parameters
    ----------
    recordings : sequence of (T, D)
    n_components : int
        K; any number.
    n_iter : int
        Iterations at the final size. Each smaller size gets half as many.
    init : GMM, optional
        A model of at most K components to grow. The default is one Gaussian.
    variance_floor : float
        As for `em_step`.
    checkpoint : path, optional
        A file that is rewritten after each iteration. The same call resumes from it, and ends with
        the model that an unbroken run gives.
    rng : int or numpy.random.Generator, optional
        Draws the directions of the splits.

    Examples
    --------
    >>> frames = np.random.default_rng(0).normal([[-5.0], [5.0]] * 500)
    >>> np.sort(train_ubm([frames], 2, rng=0).supervector).round()
    array([-5.,  5.])
    """
    check_count(n_components, "n_components")
    check_count(n_iter, "n_iter")
    check_probability(variance_floor, "variance_floor")
    items = as_lazy(recordings, "recordings")
    if init is not None and init.n_components > n_components:
        raise ValueError(f"init is {init}; n_components must be at least its size")
    sizes = _schedule(1 if init is None else init.n_components, n_components, n_iter)

    with progress_bar(progress, "UBM", (1 + len(sizes)) * len(items)) as bar:
        middle = np.median(next(each_recording(items, init))[:1000], axis=0, keepdims=True)
        start = GMM(np.ones(1), middle, np.ones_like(middle))
        overall, n_frames = iterate(start, items, variance_floor, n_jobs, bar)
        check_enough_frames(n_frames, n_components)

        state = Progress(init or overall, 0, int(np.random.default_rng(rng).integers(2**63)))
        store = None
        if checkpoint is not None:
            settings = (
                f"n_components={n_components}, n_iter={n_iter}, init={init and init.id}, "
                f"variance_floor={variance_floor}, rng={rng if isinstance(rng, Integral) else None}"
            )
            summary = np.r_[n_frames, overall.supervector, overall.variances[0]]
            store = Checkpoint(checkpoint, settings, summary)
            state = store.read() or state
            bar.update(state.n_done * len(items))

        for size in sizes[state.n_done :]:
            gmm = split(state.gmm, size, np.random.default_rng([state.seed, size]))
            gmm, _ = iterate(gmm, items, variance_floor, n_jobs, bar)
            state = Progress(gmm, state.n_done + 1, state.seed)
            if store is not None:
                store.write(state)
    return state.gmm


def _schedule(size: int, n_components: int, n_iter: int) -> list[int]:
    """The number of components in each iteration."""
    sizes = []
    while (size := 2 * size) < n_components:
        sizes += [size] * ceil(n_iter / 2)
    return sizes + [n_components] * n_iter
