"""The fast kernel: a block's log-densities are one product of [1, x, x²] with one matrix."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from voxlr._validation import Array
from voxlr.gmm._model import GMM

# Frames times components in a block, chosen so that the block stays in a core's own cache.
_BLOCK_CELLS = 1 << 17
_MIN_BLOCK_FRAMES, _MAX_BLOCK_FRAMES = 256, 2048
# Lower log-posteriors count for nothing, and their denormal products would slow every step.
_LOG_FLOOR = {np.dtype(np.float32): -50.0, np.dtype(np.float64): -300.0}
# Expanding (x - mean)² cancels terms of this size, and float32 keeps about 1e-7 of them.
_FLOAT32_MAX_CANCELLATION = 1e4
_FLOAT32_MAX_RANGE = 1e7


@dataclass(frozen=True)
class Moments:
    """Sums of [1, x, x²] about a centre for each component, and the frames' log-likelihood."""

    sums: Array
    log_likelihood: float

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(self.sums + other.sums, self.log_likelihood + other.log_likelihood)


class Kernel:
    """A GMM prepared for blocks of frames. Threads may share one."""

    def __init__(self, gmm: GMM) -> None:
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
            peaks = joints[np.arange(len(joints)), joints.argmax(axis=1)]
            joints -= peaks[:, None]
            np.clip(joints, _LOG_FLOOR[joints.dtype], 0, out=joints)
            np.exp(joints, out=joints)
            totals = joints @ np.ones(joints.shape[1], joints.dtype)
            yield rows, powers, joints, totals, peaks + np.log(totals)

    def log_likelihood(self, frames: Array) -> Array:
        """The log-likelihood of each frame."""
        result = np.empty(len(frames))
        for rows, *_, log_likelihoods in self.posteriors(frames):
            result[rows] = log_likelihoods
        return result

    def moments(self, frames: Array, order: int) -> Moments:
        """The posterior-weighted sums of powers of x - `centre`, (1 + order·D, K)."""
        n_powers = 1 + order * frames.shape[1]
        sums, total = np.zeros((n_powers, self.gmm.n_components)), 0.0
        for _, powers, posteriors, totals, log_likelihoods in self.posteriors(frames):
            # Normalising the narrow factor spares a pass over the wide one.
            powers[:n_powers] /= totals
            sums += powers[:n_powers] @ posteriors
            total += log_likelihoods.sum(dtype=np.float64)
        return Moments(sums, total)

    def _matrix_for(self, frames: Array) -> Array:
        if frames.dtype != np.float32 or self._matrix32 is None:
            return self._matrix
        reach = max(frames.max() - self.centre.min(), self.centre.max() - frames.min())
        return self._matrix32 if reach * self._sharpness < _FLOAT32_MAX_RANGE else self._matrix
