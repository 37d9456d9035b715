"""The fast kernel of i-vectors: two matrix products for a batch, then one Cholesky factor each.

Symmetric matrices stay in LAPACK's rectangular full packed form. It halves their memory and the
larger product, and LAPACK factorises it as it lies.
"""

from __future__ import annotations

import numpy as np
import scipy

from voxlr._core import Array, one_blas_thread

# Past this many packed values, memory and time matter more than the digits after the fifth.
_MAX_FLOAT64_CELLS = 1 << 22


def working_type(n_components: int, rank: int) -> np.dtype:
    """float64 for a small extractor, and float32 for a large one."""
    return np.dtype("f8" if n_components * rank * (rank + 1) // 2 <= _MAX_FLOAT64_CELLS else "f4")


class Packing:
    """Operations on packed symmetric matrices of one size and type."""

    def __init__(self, size: int, dtype: np.dtype) -> None:
        self.size = size
        names = "sfrk", "pftrf", "pftrs", "pftri", "tfttr", "trttf"
        self._lapack = dict(
            zip(names, scipy.linalg.get_lapack_funcs(names, dtype=dtype), strict=True)
        )
        self.identity = self._lapack["trttf"](np.eye(size, dtype=dtype))[0]

    def add_gram(self, packed: Array, rows: Array) -> None:
        """Add ``rows.T @ rows``, in place."""
        self._lapack["sfrk"](self.size, len(rows), 1, rows.T, 1, packed, overwrite_c=True)

    def solve(self, packed: Array, rows: Array) -> Array:
        """``rows @ inverse(matrix)``. `packed` becomes its own Cholesky factor."""
        if self._lapack["pftrf"](self.size, packed, overwrite_a=True)[1]:
            raise ValueError(
                "the statistics are out of all proportion to the UBM; make the frames with the "
                "front end that it was trained on"
            )
        return self._lapack["pftrs"](self.size, packed, rows.T)[0].T

    def invert(self, factor: Array) -> None:
        """Turn the factor that `solve` left into the matrix's inverse, in place."""
        self._lapack["pftri"](self.size, factor, overwrite_a=True)

    def unpack(self, packed: Array) -> Array:
        """The whole matrix."""
        upper = np.triu(self._lapack["tfttr"](self.size, packed)[0])
        return upper + np.triu(upper, 1).T


class Posterior:
    """A whitened total-variability matrix, (K·D, R), with each component's ``T_k' T_k``."""

    def __init__(self, matrix: Array, n_components: int) -> None:
        self.matrix, self.packing = matrix, Packing(matrix.shape[1], matrix.dtype)
        self._grams = np.zeros((n_components, len(self.packing.identity)), matrix.dtype)
        with one_blas_thread():
            for gram, block in zip(self._grams, np.split(matrix, n_components), strict=True):
                self.packing.add_gram(gram, block)

    def __call__(self, batch: Array, covariances: bool) -> tuple[Array, Array]:
        """A batch's posterior means, and its packed covariances if they are asked for."""
        counts, sums = np.hsplit(batch, [len(self._grams)])
        means, matrices = sums @ self.matrix, counts @ self._grams
        with one_blas_thread():
            for mean, packed in zip(means[:, None], matrices, strict=True):
                packed += self.packing.identity
                mean[:] = self.packing.solve(packed, mean)
                if covariances:
                    self.packing.invert(packed)
        return means, matrices
