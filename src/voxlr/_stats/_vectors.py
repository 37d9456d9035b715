"""What `transforms` and `scoring` both do with vectors: checks, lengths and scatter."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy
from numpy.typing import ArrayLike

from voxlr._core import Array, as_array, as_ids, check_count, one_blas_thread

_BLOCK_CELLS = 1 << 20


def as_vectors(values: ArrayLike, name: str, width: int | None = None, owner: object = "") -> Array:
    """Validate a matrix of vectors, and their dimension against that of `owner`."""
    vectors = as_array(values, name, "recordings", "dimensions")
    if width not in (None, vectors.shape[1]):
        raise ValueError(
            f"{name} has {vectors.shape[1]} dimensions but {owner} has {width}; "
            "make both with the same extractor and transforms"
        )
    return vectors


def as_covariances(values: ArrayLike, name: str, vectors: Array) -> Array:
    """Validate one covariance matrix for each vector."""
    covariances = as_array(values, name, "recordings", "dimensions", "dimensions")
    if covariances.shape != (shape := (*vectors.shape, vectors.shape[1])):
        raise ValueError(
            f"{name} has shape {covariances.shape} but its vectors need {shape}; "
            "pass the covariances through each transform with their vectors"
        )
    return covariances


def evenly(count: int, most: int) -> Array:
    """Up to `most` of so many rows, evenly spaced."""
    return np.linspace(0, count - 1, min(count, most)).astype(int)


def row_blocks(n_rows: int, row_cells: int, block_cells: int = _BLOCK_CELLS) -> Iterator[slice]:
    """Consecutive rows that hold about `block_cells` values."""
    step = max(block_cells // row_cells, 1)
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


def lengths(vectors: Array, name: str) -> Array:
    """Each vector's Euclidean length in float64, (N,). None may be zero."""
    result = np.sqrt(np.einsum("nd,nd->n", vectors, vectors, dtype=float))
    if len(lost := np.flatnonzero((result == 0) | (result == np.inf))):
        raise ValueError(
            f"row {lost[0]} of {name} has a length of {result[lost[0]]:g}, and so no direction; "
            "leave it out, or fit the centring on more vectors"
        )
    return result


def mean_and_covariance(vectors: Array) -> tuple[Array, Array]:
    """The mean, (D,), and the unbiased covariance, (D, D), in float64."""
    mean = vectors.mean(axis=0, dtype=float)
    scatter = _scatter(vectors, mean[None], np.zeros(len(vectors), int))
    if not _varies(scatter, mean[None], len(vectors)):
        raise ValueError(f"the {len(vectors)} vector(s) do not vary; give many different ones")
    return mean, scatter / (len(vectors) - 1)


def speaker_codes(speakers: ArrayLike, vectors: Array) -> Array:
    """Number the speakers from 0, and give each vector's number."""
    return np.unique(as_ids(speakers, "speakers", len(vectors), "vectors"), return_inverse=True)[1]


@dataclass(frozen=True)
class SpeakerScatter:
    """Each speaker's number of vectors and their mean, and the scatter about those means."""

    counts: Array
    means: Array
    scatter: Array

    @classmethod
    def of(cls, vectors: Array, codes: Array) -> Self:
        """Sum up `vectors` by their `speaker_codes`."""
        counts = np.bincount(codes)
        means = np.zeros((len(counts), vectors.shape[1]))
        for rows in row_blocks(*vectors.shape):
            present, local = np.unique(codes[rows], return_inverse=True)
            members = scipy.sparse.csr_array((np.ones(len(local)), (local, np.arange(len(local)))))
            means[present] += members @ vectors[rows]
        means /= counts[:, None]
        return cls(counts, means, _scatter(vectors, means, codes))

    def __add__(self, other: SpeakerScatter) -> SpeakerScatter:
        means = np.vstack([self.means, other.means])
        return SpeakerScatter(np.r_[self.counts, other.counts], means, self.scatter + other.scatter)

    def within(self) -> Array:
        """The unbiased within-speaker covariance. Some speaker must have vectors that differ."""
        if not _varies(self.scatter, self.means, self.counts.sum()):
            raise ValueError(
                f"none of the {len(self.counts)} speaker(s) has two different vectors, so nothing "
                "shows how a speaker varies; add speakers with several recordings"
            )
        return self.scatter / self.degrees

    def check_directions(self, count: int, name: str) -> None:
        """Refuse more directions than those in which these speakers' means can differ."""
        check_count(count, name)
        n_speakers, width = self.means.shape
        if count > (highest := min(n_speakers - 1, width)):
            raise ValueError(
                f"{name} is {count}, but the highest possible {name} is {highest} for "
                f"{n_speakers} speaker(s) in {width} dimensions; lower it, or add speakers"
            )

    @property
    def degrees(self) -> int:
        """The degrees of freedom of `scatter`."""
        return int(self.counts.sum()) - len(self.counts)

    @property
    def mean(self) -> Array:
        """The mean of all vectors."""
        return self.counts @ self.means / self.counts.sum()


def _scatter(vectors: Array, means: Array, codes: Array) -> Array:
    result = np.zeros((vectors.shape[1],) * 2)
    for rows in row_blocks(*vectors.shape):
        offsets = vectors[rows] - means[codes[rows]]
        with one_blas_thread(len(result)):
            result += offsets.T @ offsets
    return result


def _varies(scatter: Array, means: Array, count: int) -> bool:
    """Whether a scatter is more than the rounding of the means that it was taken about."""
    return bool(np.trace(scatter) > count * 1e-26 * np.vecdot(means, means).max())
