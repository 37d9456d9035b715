"""The fast kernel: a block's log-densities are one product of [1, x, x²] with one matrix."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import scipy

from voxlr._core import Array, one_blas_thread
from voxlr._mixture._checks import Mixture

# Frames times components in a block, chosen so that the block stays in a core's own cache.
_BLOCK_CELLS = 1 << 17
_MIN_BLOCK_FRAMES, _MAX_BLOCK_FRAMES = 384, 2048
# Lower log-posteriors count for nothing, and their denormal products would slow every step.
_LOG_FLOOR = {np.dtype(np.float32): -50.0, np.dtype(np.float64): -300.0}
# In large models few components matter to a frame. Float32 cannot see the others in a sum, and
# skipping them pays when they are most of a block.
_NEGLIGIBLE, _MAX_SPARSE_SHARE = -20, 0.08
# Expanding (x - mean)² cancels terms of this size, and float32 keeps about 1e-7 of them.
_FLOAT32_MAX_CANCELLATION = 1e4
_FLOAT32_MAX_RANGE = 1e7


@dataclass(frozen=True)
class Moments:
    """Sums of [1, x, x²] about a centre for each component, and the frames' log-likelihood."""

    sums: Array
    log_likelihood: float

    def __add__(self, other: Moments) -> Moments:
        return Moments(self.sums + other.sums, self.log_likelihood + other.log_likelihood)


class Kernel:
    """A GMM prepared for blocks of frames. Threads may share one."""

    def __init__(self, gmm: Mixture) -> None:
        self.gmm = gmm
        # Only means near the heaviest one count, since an outlier may hold a component of its own.
        heaviest = gmm.weights.argmax()
        gaps = (gmm.means - gmm.means[heaviest]) ** 2 / gmm.variances[heaviest]
        near = gmm.weights * (gaps.max(axis=1) < _FLOAT32_MAX_CANCELLATION)
        self.centre = (near @ gmm.means / near.sum()).astype(np.float32).astype(np.float64)

        means, precisions = gmm.means - self.centre, 1 / gmm.variances
        distances = (means**2 * precisions).sum(axis=1)
        log_norms = np.log(2 * np.pi * gmm.variances).sum(axis=1)
        constants = np.log(gmm.weights) - (log_norms + distances) / 2
        self._matrix = np.vstack([constants, (means * precisions).T, -precisions.T / 2])

        self._sharpness = max(np.sqrt(precisions.max()), 1)
        suits_float32 = (
            distances.max() < _FLOAT32_MAX_CANCELLATION
            and self._sharpness < _FLOAT32_MAX_RANGE
            and gmm.variances.max() < _FLOAT32_MAX_RANGE**2
        )
        self._matrix32 = self._matrix.astype(np.float32) if suits_float32 else None
        self._block = min(max(_BLOCK_CELLS // len(means), _MIN_BLOCK_FRAMES), _MAX_BLOCK_FRAMES)

    def log_joints(self, frames: Array) -> Iterator[tuple[slice, Array, Array]]:
        """Yield each block's rows, its [1, x, x²] and its log(weight · density), (rows, K).

        The arrays are scratch space: the caller may change them, and the next block does.
        """
        matrix = self._matrix_for(frames)
        width, size = frames.shape[1], min(self._block, len(frames))
        centre = self.centre.astype(matrix.dtype)[:, None]
        # Stored feature by feature, so that each step below runs along whole rows.
        powers = np.empty((1 + 2 * width, size), matrix.dtype)
        joints = np.empty((size, matrix.shape[1]), matrix.dtype)
        for start in range(0, len(frames), size):
            block = frames[start : start + size]
            x = powers[:, : len(block)]
            x[0] = 1
            np.subtract(block.T, centre, out=x[1 : 1 + width])
            np.square(x[1 : 1 + width], out=x[1 + width :])
            rows = slice(start, start + len(block))
            yield rows, x, np.matmul(x.T, matrix, out=joints[: len(block)])

    def posteriors(self, frames: Array) -> Iterator[tuple[slice, Array, Array, Array, Array]]:
        """Yield rows, [1, x, x²], unnormalised posteriors, their sums and log-likelihoods."""
        for rows, powers, joints in self.log_joints(frames):
            peaks = _row_peaks(joints)
            posteriors, totals = _dense_posteriors(joints, peaks)
            yield rows, powers, posteriors, totals, peaks + np.log(totals)

    @one_blas_thread()
    def log_likelihood(self, frames: Array) -> Array:
        """The log-likelihood of each frame."""
        result = np.empty(len(frames))
        for rows, *_, log_likelihoods in self.posteriors(frames):
            result[rows] = log_likelihoods
        return result

    @one_blas_thread()
    def moments(self, frames: Array, order: int) -> Moments:
        """The posterior-weighted sums of powers of x - `centre`, (1 + order·D, K)."""
        n_powers = 1 + order * frames.shape[1]
        sums, total = np.zeros((len(self.gmm.weights), n_powers)), 0.0
        is_sparse = True
        for _, powers, joints in self.log_joints(frames):
            peaks = _row_peaks(joints)
            if is_sparse := is_sparse and joints.dtype == np.float32:
                matters = joints >= (peaks + _NEGLIGIBLE)[:, None]
                is_sparse = bool(np.count_nonzero(matters) < _MAX_SPARSE_SHARE * joints.size)
            if is_sparse:
                by_component, totals = _sparse_posteriors(joints, peaks, matters)
            else:
                posteriors, totals = _dense_posteriors(joints, peaks)
                by_component = posteriors.T
            # Normalising the narrow factor spares a pass over the wide one.
            sums += by_component @ (powers[:n_powers] / totals).T
            total += (peaks + np.log(totals)).sum(dtype=np.float64)
        return Moments(sums.T, total)

    def statistics(self, frames: Array) -> tuple[Array, Array]:
        """The sums of each component's posteriors, (K,), and of the frames so weighted, (K, D)."""
        sums = self.moments(frames, order=1).sums
        return sums[0], sums[1:].T + np.outer(sums[0], self.centre)

    def _matrix_for(self, frames: Array) -> Array:
        if frames.dtype != np.float32 or self._matrix32 is None:
            return self._matrix
        reach = max(frames.max() - self.centre.min(), self.centre.max() - frames.min())
        return self._matrix32 if reach * self._sharpness < _FLOAT32_MAX_RANGE else self._matrix


@lru_cache(maxsize=4)
def kernel_of(gmm: Mixture) -> Kernel:
    """A model's kernel, kept for callers that come with one recording at a time."""
    return Kernel(gmm)


def _row_peaks(joints: Array) -> Array:
    return joints[np.arange(len(joints)), joints.argmax(axis=1)]


def _dense_posteriors(joints: Array, peaks: Array) -> tuple[Array, Array]:
    """exp(joints - peaks), in place, and the sum of each row."""
    joints -= peaks[:, None]
    np.clip(joints, _LOG_FLOOR[joints.dtype], 0, out=joints)
    np.exp(joints, out=joints)
    return joints, joints @ np.ones(joints.shape[1], joints.dtype)


def _sparse_posteriors(joints: Array, peaks: Array, matters: Array) -> tuple[Any, Array]:
    """The same for the cells that matter, as a sparse matrix of components by frames."""
    cells = np.flatnonzero(matters)
    row_starts = np.arange(len(joints) + 1) * joints.shape[1]
    pointers = cells.searchsorted(row_starts)
    counts = np.diff(pointers)
    values = np.exp(joints.take(cells) - peaks.repeat(counts))
    components = cells - row_starts[:-1].repeat(counts)
    matrix = scipy.sparse.csc_array((values, components, pointers), shape=joints.shape[::-1])
    return matrix, np.add.reduceat(values, pointers[:-1])
