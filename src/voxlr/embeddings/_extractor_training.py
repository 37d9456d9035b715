"""Training a total-variability matrix by EM, on statistics that stream from a temporary file."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from tempfile import SpooledTemporaryFile, gettempdir
from typing import IO

import numpy as np
from numpy.typing import ArrayLike
from tqdm import tqdm

from voxlr._core import Array, Seed, as_lazy, check_count, one_blas_thread, progress_bar
from voxlr._stats import row_blocks
from voxlr.embeddings._extractor import Extractor
from voxlr.embeddings._posterior import Posterior, working_type
from voxlr.embeddings._statistics import BATCH_SIZE, batches
from voxlr.gmm import GMM, Statistics

_MAX_BYTES_IN_MEMORY = 1 << 28
_PRODUCT_CELLS = 1 << 24
# At the start, the supervectors spread by this part of each component's deviation.
_FIRST_SPREAD = 0.1
# A component that no frame reaches gets rows of zeros from this, and not a singular system.
_RIDGE = 1e-6


def train_extractor(
    ubm: GMM,
    recordings: Sequence[ArrayLike | Statistics],
    *,
    rank: int = 400,
    n_iter: int = 10,
    rng: Seed = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Extractor:
    """Fit an i-vector extractor by EM, with a minimum-divergence step. It needs no labels.

    Each recording is read once. Past 256 MB its statistics wait in a temporary file, in the folder
    that ``TMPDIR`` names, so memory does not grow with the number of recordings.

    Parameters
    ----------
    ubm : voxlr.gmm.GMM
        Its means and variances stay as they are.
    recordings : sequence of (T, D) or voxlr.gmm.Statistics
        Frames, or their statistics under `ubm`. Give many times as many as `rank`.
    rank : int
        R, the length of an i-vector: at most K·D, and the number of recordings.
    n_iter : int
        The number of EM iterations. No iteration lowers the likelihood.
    rng : int or numpy.random.Generator, optional
        Draws the first matrix.
    n_jobs : int, optional
        The number of workers that compute statistics; -1 is every core. EM itself runs in this
        process, whose BLAS threads share its large products.
    progress : bool
        Whether to draw bars.

    Returns
    -------
    extractor : Extractor
        It holds `ubm`.

    See Also
    --------
    ivectors : Use it.
    voxlr.gmm.train_ubm : The step before.

    References
    ----------
    Dehak, N., Kenny, P., Dehak, R., Dumouchel, P. and Ouellet, P. (2011). Front-end factor analysis
    for speaker verification. IEEE Transactions on Audio, Speech, and Language Processing.

    Glembek, O., Burget, L., Matějka, P., Karafiát, M. and Kenny, P. (2011). Simplification and
    optimization of i-vector extraction. ICASSP.

    Examples
    --------
    >>> recordings = np.random.default_rng(0).normal(size=(20, 50, 3))
    >>> train_extractor(GMM([1.0], [[0, 0, 0]], [[1, 1, 1]]), recordings, rank=2).matrix.shape
    (3, 2)
    """
    items = as_lazy(recordings, "recordings")
    check_count(rank, "rank")
    check_count(n_iter, "n_iter")
    if rank > (highest := min(len(items), ubm.means.size)):
        raise ValueError(
            f"rank is {rank}, but the highest possible rank is {highest} for {len(items)} "
            f"recording(s) and supervectors of length {ubm.means.size}; lower it"
        )
    dtype = working_type(ubm.n_components, rank)
    matrix = np.random.default_rng(rng).standard_normal((ubm.means.size, rank), "f4").astype(dtype)
    matrix *= _FIRST_SPREAD / np.sqrt(rank)

    with SpooledTemporaryFile(_MAX_BYTES_IN_MEMORY) as file:
        with progress_bar(progress, "statistics", len(items)) as bar:
            for batch in batches(ubm, items, dtype, n_jobs, bar):
                _write(file, batch)
        with progress_bar(progress, "i-vector EM", n_iter * len(items)) as bar:
            for _ in range(n_iter):
                stored = _read(file, batch.shape[1], dtype, bar)
                matrix = _em_step(matrix, ubm.n_components, stored)
    return Extractor(ubm, matrix * np.sqrt(ubm.variances).reshape(-1, 1))


def _write(file: IO[bytes], batch: Array) -> None:
    try:
        file.write(batch.data)
        file.flush()
    except OSError as error:
        raise OSError(
            error.errno,
            f"cannot keep {batch[0].nbytes} bytes of statistics for each recording in "
            f"{gettempdir()} ({error.strerror}); set TMPDIR to a folder with room",
        ) from error


def _read(file: IO[bytes], width: int, dtype: np.dtype, bar: tqdm) -> Iterator[Array]:
    file.seek(0)
    while content := file.read(BATCH_SIZE * width * dtype.itemsize):
        yield (batch := np.frombuffer(content, dtype).reshape(-1, width))
        bar.update(len(batch))


def _em_step(matrix: Array, n_components: int, stored: Iterable[Array]) -> Array:
    """``T_k = (sum F_k E[w]') inverse(sum N_k E[w w'])``, rescaled so that E[w w'] averages I."""
    posterior = Posterior(matrix, n_components)
    packing = posterior.packing
    seconds = np.tile(_RIDGE * packing.identity, (n_components, 1))
    crosses, spread, count = np.zeros_like(matrix), np.zeros(len(packing.identity)), 0
    for batch in stored:
        means, moments = posterior(batch, covariances=True)
        with one_blas_thread():
            for mean, moment in zip(means[:, None], moments, strict=True):
                packing.add_gram(moment, mean)
        _add_product(seconds, batch[:, :n_components].T, moments)
        _add_product(crosses, batch[:, n_components:].T, means)
        spread += moments.sum(axis=0)
        count += len(batch)

    with one_blas_thread():
        for second, cross in zip(seconds, np.split(crosses, n_components), strict=True):
            cross[:] = packing.solve(second, cross)
        root = np.linalg.cholesky(packing.unpack(spread / count))
    return crosses @ root


def _add_product(total: Array, left: Array, right: Array) -> None:
    """``total += left @ right``, with no temporary of the size of `total`."""
    for rows in row_blocks(len(total), total.shape[1], _PRODUCT_CELLS):
        total[rows] += left[rows] @ right
