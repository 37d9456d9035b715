"""The two-covariance PLDA model, and its adaptation to unlabelled vectors."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from numbers import Real

import numpy as np
import scipy
from numpy.typing import ArrayLike

from voxlr._core import Array, as_array, freeze, one_blas_thread
from voxlr._stats import as_vectors, mean_and_covariance

# How far a covariance may be from symmetric, or below zero, through rounding to float32.
_ROUNDING = 1e-5


@dataclass(frozen=True, eq=False, repr=False)
class PLDA:
    """Probabilistic linear discriminant analysis: a vector is ``mean + speaker + noise``.

    Both terms are Gaussian about zero. All of one speaker's recordings share the first.

    Attributes
    ----------
    mean : (D,)
        The mean vector.
    between : (D, D)
        The covariance of the speaker term. It may have a rank below D.
    within : (D, D)
        The covariance of the noise, positive definite.

    See Also
    --------
    train_plda : Fit one to labelled vectors.
    plda_scores : Score with one.

    Examples
    --------
    >>> PLDA([0, 0], [[4, 0], [0, 0]], [[1, 0], [0, 1]])
    PLDA(2 dimensions, rank 1)
    """

    mean: Array
    between: Array
    within: Array

    def __post_init__(self) -> None:
        mean = as_array(self.mean, "mean", "dimensions")
        matrices = {
            name: _as_symmetric(getattr(self, name), name, len(mean))
            for name in ("between", "within")
        }
        freeze(self, mean=mean, **matrices)
        try:
            ratios, _ = self._diagonal
        except scipy.linalg.LinAlgError:
            raise ValueError(
                "within must be positive definite, but is singular or has a negative eigenvalue; "
                "shrink it towards the identity, as train_plda does"
            ) from None
        if ratios[-1] < -_ROUNDING * max(ratios[0], 1):
            raise ValueError("between has a negative eigenvalue; give a covariance matrix")

    def __repr__(self) -> str:
        return f"PLDA({len(self.mean)} dimensions, rank {self.rank})"

    @property
    def rank(self) -> int:
        """The number of directions in which speakers differ."""
        ratios, _ = self._diagonal
        return int(np.count_nonzero(ratios > 1e-12 * max(ratios[0], 1)))

    @cached_property
    def _diagonal(self) -> tuple[Array, Array]:
        return diagonalise(self.between, self.within)


@one_blas_thread()
def diagonalise(between: Array, within: Array) -> tuple[Array, Array]:
    """Ratios, largest first, and the axes (D, D) on which `within` is I and `between` those."""
    ratios, axes = scipy.linalg.eigh(between, within, check_finite=False)
    return ratios[::-1].copy(), np.ascontiguousarray(axes[:, ::-1])


def adapt_plda(
    plda: PLDA, vectors: ArrayLike, *, within_scale: float = 0.3, between_scale: float = 0.7
) -> PLDA:
    """Adapt a PLDA to unlabelled vectors of a new domain, as Kaldi's ``ivector-adapt-plda`` does.

    The mean becomes that of `vectors`. In each direction where they spread more about the old mean
    than ``between + within`` allows, parts of that excess are added to both covariances.

    Parameters
    ----------
    plda : PLDA
        The model of the old domain.
    vectors : (N, D)
        Of many speakers, after the transforms that the tests will have. Chance alone shows an
        excess unless N is several times D.
    within_scale, between_scale : float
        The part of the excess that each covariance gets. With 0 for both, only the mean moves.

    Returns
    -------
    plda : PLDA
        The adapted model.

    See Also
    --------
    train_plda : Use the speakers' labels, where there are any.

    References
    ----------
    Povey, D., Ghoshal, A., Boulianne, G., et al. (2011). The Kaldi speech recognition toolkit.
    ASRU.

    Examples
    --------
    >>> adapted = adapt_plda(PLDA([0], [[3]], [[1]]), [[-3], [3]])
    >>> adapted.between, adapted.within
    (array([[6.5]]), array([[2.5]]))
    """
    vectors = as_vectors(vectors, "vectors", len(plda.mean), plda)
    for name, scale in (("within_scale", within_scale), ("between_scale", between_scale)):
        if not isinstance(scale, Real) or not 0 <= scale <= 1:
            raise ValueError(f"{name} must be a number from 0 to 1, not {scale!r}")
    mean, covariance = mean_and_covariance(vectors)
    spread = covariance * (1 - 1 / len(vectors)) + np.outer(mean - plda.mean, mean - plda.mean)
    total = plda.between + plda.within
    ratios, axes = diagonalise(spread, total)
    with one_blas_thread(len(total)):
        directions = total @ axes
        excess = directions * (ratios - 1).clip(0) @ directions.T
    return PLDA(mean, plda.between + between_scale * excess, plda.within + within_scale * excess)


def _as_symmetric(values: ArrayLike, name: str, size: int) -> Array:
    matrix = as_array(values, name, "dimensions", "dimensions").astype(float)
    if matrix.shape != (size, size):
        raise ValueError(f"{name} has shape {matrix.shape} but the mean needs {(size, size)}")
    if np.abs(matrix - matrix.T).max() > _ROUNDING * np.abs(matrix).max():
        raise ValueError(
            f"{name} is not symmetric; give a covariance, such as V @ V.T for loadings"
        )
    return (matrix + matrix.T) / 2
