"""Estimating the channel subspace from speakers with several recordings (section 3.3)."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np
import scipy
from numpy.typing import ArrayLike

from voxlr._core import (
    Array,
    Seed,
    as_array,
    as_ids,
    check_choice,
    check_count,
    one_blas_thread,
    progress_bar,
    warn,
)
from voxlr._mixture import as_supervectors, kernel_scale
from voxlr.gmm import GMM
from voxlr.nap._subspace import ChannelSubspace

# The cubic cost of the eigenproblem overtakes the iterative solver's at about this size.
_MAX_GRAM_SIZE = 6000
_BLOCK_CELLS = 1 << 22
_TOLERANCE = 1e-5
_MAX_ITER = 300


def train_subspace(
    supervectors: ArrayLike,
    speakers: ArrayLike,
    *,
    ubm: GMM | None = None,
    rank: int = 40,
    solver: str = "auto",
    rng: Seed = 0,
    progress: bool = False,
) -> ChannelSubspace:
    """The principal directions of the supervectors about each speaker's own mean.

    Parameters
    ----------
    supervectors : (N, K·D)
        May be a memory map, which the "ppca" solver never loads whole.
    speakers : (N,)
        A speaker with one recording adds nothing.
    ubm : voxlr.gmm.GMM, optional
        With it, work in the space of the kernel (eq. 9) and centre on the UBM's means. Without it,
        do plain PCA on any vectors, centred on their mean.
    rank : int
        At most the number of recordings minus the number of speakers.
    solver : {"auto", "gram", "ppca"}
        "gram" solves the smaller Gram matrix exactly (Turk and Pentland). "ppca" needs no such
        matrix: it is subspace iteration, the limit of probabilistic PCA's EM as the noise goes to
        zero (Roweis). It finds the same directions, and estimates no noise. "auto" takes it when
        the Gram matrix would have over 6,000 rows.
    rng : int or numpy.random.Generator, optional
        The start of "ppca". The result depends on it only within the solver's tolerance.
    progress : bool
        Whether "ppca" draws a bar.

    Returns
    -------
    subspace : ChannelSubspace
        The directions, and the variance along each.

    See Also
    --------
    project : Remove them from supervectors.
    voxlr.scoring.nap_lr_scores : Score under them.

    References
    ----------
    Vesnicer, B. and Mihelič, F. (2008). The likelihood ratio decision criterion for nuisance
    attribute projection in GMM speaker verification. EURASIP Journal on Advances in Signal
    Processing.

    Turk, M. and Pentland, A. (1991). Eigenfaces for recognition. Journal of Cognitive Neuroscience.

    Roweis, S. (1998). EM algorithms for PCA and SPCA. Advances in Neural Information Processing
    Systems.

    Examples
    --------
    >>> train_subspace([[-1, 5], [1, 5], [-1, -5], [1, -5]], ["a", "a", "b", "b"], rank=1)
    ChannelSubspace(rank 1 in 2 dimensions)
    """
    check_count(rank, "rank")
    check_choice(solver, "solver", ("auto", "gram", "ppca"))
    if ubm is None:
        vectors = as_array(supervectors, "supervectors", "recordings", "length")
        origin, scale = vectors.mean(axis=0, dtype=float), np.ones(vectors.shape[1])
    else:
        vectors = as_supervectors(supervectors, ubm, "supervectors")
        origin, scale = ubm.supervector, kernel_scale(ubm)

    ids = as_ids(speakers, "speakers", len(vectors), "supervectors")
    counts = np.unique(ids, return_counts=True)[1]
    groups = np.split(ids.argsort(kind="stable"), counts.cumsum()[:-1])
    channels = _Channels(vectors, [rows for rows in groups if len(rows) > 1], scale)
    degrees = len(vectors) - len(counts)
    cause = f"{len(vectors)} recordings of {len(counts)} speakers in {len(scale)} dimensions"
    _check_rank(rank, min(degrees, len(scale)), cause)

    with one_blas_thread(size := min(channels.shape)):
        if solver == "gram" or (solver == "auto" and size <= _MAX_GRAM_SIZE):
            scatters, basis = _by_gram(channels, rank)
        else:
            scatters, basis = _by_iteration(channels, rank, np.random.default_rng(rng), progress)
    rounding = (
        len(vectors) * (np.finfo(vectors.dtype).eps * np.linalg.norm(vectors[0] * scale)) ** 2
    )
    n_real = np.count_nonzero(scatters > max(1e-12 * scatters[0], rounding))
    _check_rank(rank, int(n_real), "these supervectors, which repeat or depend on each other")

    basis /= np.linalg.norm(basis, axis=0)
    basis *= np.sign(basis[np.abs(basis).argmax(axis=0), np.arange(rank)])
    return ChannelSubspace(basis, scatters / degrees, origin, scale, ubm.id if ubm else None)


@dataclass(frozen=True)
class _Channels:
    """The matrix A of scaled supervectors minus their speakers' means, made block by block."""

    vectors: Array
    groups: list[Array]
    scale: Array

    @property
    def shape(self) -> tuple[int, int]:
        return sum(map(len, self.groups)), len(self.scale)

    def blocks(self, n_cells: int = _BLOCK_CELLS) -> Iterator[Array]:
        """Yield the rows of whole speakers, about `n_cells` values at a time."""
        sizes = np.array([len(rows) for rows in self.groups])
        block_of = (sizes.cumsum() - sizes) * len(self.scale) // n_cells
        for members in np.split(np.arange(len(sizes)), 1 + np.flatnonzero(np.diff(block_of))):
            rows = np.concatenate([self.groups[member] for member in members])
            block = np.asarray(self.vectors[rows], dtype=float)
            for speaker in np.split(block, sizes[members].cumsum()[:-1]):
                speaker -= speaker.mean(axis=0)
                speaker *= self.scale
            yield block


def _by_gram(channels: _Channels, rank: int) -> tuple[Array, Array]:
    """Leading eigenvalues of A'A and their directions, through the smaller of A'A and AA'."""
    n_rows, length = channels.shape
    if length <= n_rows:
        return _leading(reduce(add, (block.T @ block for block in channels.blocks())), rank)
    matrix = next(channels.blocks(n_rows * length))
    scatters, mixtures = _leading(matrix @ matrix.T, rank)
    return scatters, matrix.T @ mixtures


def _by_iteration(
    channels: _Channels, rank: int, rng: np.random.Generator, progress: bool
) -> tuple[Array, Array]:
    """The same by subspace iteration, which is probabilistic PCA's EM with no noise (Roweis, 1998).

    That step takes the loadings W to A'A W times a small invertible matrix. Only their span
    matters here, so an orthonormal basis stands in for that matrix. Spare latent dimensions speed
    up the convergence of the leading ones.
    """
    n_latent = min(3 * rank + 10, *channels.shape)
    loadings = rng.standard_normal((channels.shape[1], n_latent))
    with progress_bar(progress, "channel subspace", _MAX_ITER, unit="iteration") as bar:
        for _ in range(_MAX_ITER):
            with one_blas_thread():
                span = np.linalg.qr(loadings).Q
            loadings = reduce(add, (block.T @ (block @ span) for block in channels.blocks()))
            scatters, rotation = _leading(span.T @ loadings, rank)
            basis = span @ rotation
            errors = np.linalg.norm(loadings @ rotation - basis * scatters, axis=0)
            bar.update()
            if np.all(errors <= _TOLERANCE * scatters + 1e-12 * scatters[0]):
                bar.total = bar.n
                return scatters, basis
    warn(
        f"the channel subspace did not converge in {_MAX_ITER} iterations, as its last "
        "directions barely stand out from the rest; lower the rank, or use solver='gram'"
    )
    return scatters, basis


@one_blas_thread()
def _leading(symmetric: Array, rank: int) -> tuple[Array, Array]:
    size = len(symmetric)
    values, vectors = scipy.linalg.eigh(
        symmetric, subset_by_index=(size - rank, size - 1), overwrite_a=True
    )
    return values[::-1], vectors[:, ::-1]


def _check_rank(rank: int, highest: int, cause: str) -> None:
    if rank > highest:
        fix = "lower the rank, or add" if highest else "add"
        raise ValueError(
            f"rank is {rank}, but the highest possible rank is {highest} for {cause}; "
            f"{fix} speakers with two or more different recordings"
        )
