"""Fitting affine maps to background vectors."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from voxlr._core import Array, one_blas_thread
from voxlr._stats import (
    SpeakerScatter,
    as_vectors,
    check_shrinkage,
    is_singular,
    mean_and_covariance,
    oracle_shrinkage,
    shrink,
    speaker_codes,
    usable_shrinkage,
)
from voxlr.transforms._maps import Affine

# With fewer degrees of freedom for each dimension, chance alone puts the least eigenvalue of a
# sample covariance under a tenth of its true size.
_MIN_DEGREES_PER_DIMENSION = 2


def fit_centring(vectors: ArrayLike) -> Affine:
    """The map that subtracts the mean of `vectors`.

    Parameters
    ----------
    vectors : (N, D)
        Of many speakers, from the domain that will be scored.

    Returns
    -------
    transform : Affine
        From (N, D) to (N, D).

    See Also
    --------
    fit_whitening : Also equalise the variances.

    References
    ----------
    Snyder, D., Garcia-Romero, D., Sell, G., Povey, D. and Khudanpur, S. (2018). X-vectors: robust
    DNN embeddings for speaker recognition. ICASSP.

    Examples
    --------
    >>> fit_centring([[0, 0], [2, 4]])([[1, 3]])
    array([[0., 1.]])
    """
    return Affine(as_vectors(vectors, "vectors").mean(axis=0, dtype=float))


def fit_whitening(vectors: ArrayLike, *, shrinkage: float | str = "auto") -> Affine:
    """The map that gives `vectors` a mean of zero and the identity as their covariance.

    Its matrix is the symmetric inverse root of the unbiased covariance.

    Parameters
    ----------
    vectors : (N, D)
        Of many speakers.
    shrinkage : float or "auto"
        From 0 to 1: how far the covariance first moves towards the multiple of the identity that
        has its trace. "auto" is 0, unless the covariance is singular or has under 2 D degrees of
        freedom. It is then the oracle-approximating shrinkage of Chen et al.

    Returns
    -------
    transform : Affine
        From (N, D) to (N, D).

    See Also
    --------
    length_normalize : What follows it, before a PLDA.
    fit_wccn : Whiten the variation within speakers instead.

    References
    ----------
    Garcia-Romero, D. and Espy-Wilson, C. Y. (2011). Analysis of i-vector length normalization in
    speaker recognition systems. Interspeech.

    Chen, Y., Wiesel, A., Eldar, Y. C. and Hero, A. O. (2010). Shrinkage algorithms for MMSE
    covariance estimation. IEEE Transactions on Signal Processing.

    Examples
    --------
    >>> fit_whitening([[0], [2], [4]])([[6]])
    array([[2.]])
    """
    vectors = as_vectors(vectors, "vectors")
    mean, covariance = mean_and_covariance(vectors)
    return Affine(mean, _inverse_root(covariance, len(vectors) - 1, shrinkage))


def fit_wccn(vectors: ArrayLike, speakers: ArrayLike, *, shrinkage: float | str = "auto") -> Affine:
    """Within-class covariance normalisation: centre, and whiten the variation within speakers.

    The covariance is pooled over recordings, and unbiased.

    Parameters
    ----------
    vectors : (N, D)
        One for each recording.
    speakers : (N,)
        Each vector's speaker. A speaker with one recording adds only to the mean.
    shrinkage : float or "auto"
        As for `fit_whitening`. The degrees of freedom are the recordings minus the speakers.

    Returns
    -------
    transform : Affine
        From (N, D) to (N, D).

    See Also
    --------
    fit_lda : The same, then only the directions in which speakers differ most.

    References
    ----------
    Hatch, A. O., Kajarekar, S. and Stolcke, A. (2006). Within-class covariance normalization for
    SVM-based speaker recognition. Interspeech.

    Examples
    --------
    >>> fit_wccn([[-8], [-6], [-4], [4], [6], [8]], list("aaabbb"))([[6]])
    array([[3.]])
    """
    groups = _by_speaker(vectors, speakers)
    return Affine(groups.mean, _inverse_root(groups.within(), groups.degrees, shrinkage))


def fit_lda(
    vectors: ArrayLike, speakers: ArrayLike, *, dimension: int, shrinkage: float | str = "auto"
) -> Affine:
    """Linear discriminant analysis: centre, and keep the directions that tell speakers apart.

    They have the highest ratios of variance between speakers to variance within them, and come in
    that order. The output's within-speaker covariance is the identity, as after `fit_wccn`.

    Parameters
    ----------
    vectors : (N, D)
        One for each recording.
    speakers : (N,)
        Each vector's speaker. Speakers weigh by their numbers of recordings.
    dimension : int
        K: at most D, and under the number of speakers.
    shrinkage : float or "auto"
        Of the within-speaker covariance, as for `fit_wccn`.

    Returns
    -------
    transform : Affine
        From (N, D) to (N, K).

    See Also
    --------
    fit_wccn : Keep every direction.

    References
    ----------
    Dehak, N., Kenny, P., Dehak, R., Dumouchel, P. and Ouellet, P. (2011). Front-end factor analysis
    for speaker verification. IEEE Transactions on Audio, Speech, and Language Processing.

    Examples
    --------
    >>> vectors = np.random.default_rng(0).normal(size=(60, 5))
    >>> fit_lda(vectors, np.arange(60) % 4, dimension=3)
    Affine(5 dimensions, to 3)
    """
    groups = _by_speaker(vectors, speakers)
    groups.check_directions(dimension, "dimension")
    root = _inverse_root(groups.within(), groups.degrees, shrinkage)
    means = np.sqrt(groups.counts[:, None]) * (groups.means - groups.mean) @ root
    between = means.T @ means
    with one_blas_thread():
        matrix = root @ np.linalg.eigh(between).eigenvectors[:, ::-1][:, :dimension]
    signs = np.sign(matrix[np.abs(matrix).argmax(axis=0), np.arange(dimension)])
    return Affine(groups.mean, matrix * signs)


def _by_speaker(vectors: ArrayLike, speakers: ArrayLike) -> SpeakerScatter:
    vectors = as_vectors(vectors, "vectors")
    return SpeakerScatter.of(vectors, speaker_codes(speakers, vectors))


@one_blas_thread()
def _inverse_root(covariance: Array, degrees: int, shrinkage: float | str) -> Array:
    check_shrinkage(shrinkage)
    if not isinstance(shrinkage, str):
        amount = usable_shrinkage(covariance, degrees, shrinkage)
    elif degrees < _MIN_DEGREES_PER_DIMENSION * len(covariance) or is_singular(covariance):
        amount = oracle_shrinkage(covariance, degrees)
    else:
        amount = 0
    values, axes = np.linalg.eigh(shrink(covariance, amount))
    return axes / np.sqrt(values) @ axes.T
