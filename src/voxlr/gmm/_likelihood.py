"""Likelihoods and posteriors, frame by frame."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from voxlr._core import Array, one_blas_thread
from voxlr._mixture import as_frames, kernel_of
from voxlr.gmm._model import GMM


def log_likelihood(gmm: GMM, frames: ArrayLike) -> Array:
    """``log p(x) = log sum_k weight_k N(x; mean_k, variance_k)`` for each frame (eq. 1).

    Parameters
    ----------
    gmm : GMM
        The density.
    frames : (T, D)
        One recording.

    Returns
    -------
    log_likelihoods : (T,)
        Natural logs.

    See Also
    --------
    voxlr.scoring.lr_scores : Their mean, less the UBM's, for many models at once.

    References
    ----------
    Vesnicer, B. and Mihelič, F. (2008). The likelihood ratio decision criterion for nuisance
    attribute projection in GMM speaker verification. EURASIP Journal on Advances in Signal
    Processing.

    Examples
    --------
    >>> log_likelihood(GMM([1.0], [[0.0]], [[1.0]]), [[0.0], [1.0]]).round(3)
    array([-0.919, -1.419])
    """
    return kernel_of(gmm).log_likelihood(as_frames(frames, gmm))


def responsibilities(gmm: GMM, frames: ArrayLike) -> Array:
    """The posterior of each component given each frame, gamma.

    Parameters
    ----------
    gmm : GMM
        The mixture.
    frames : (T, D)
        One recording.

    Returns
    -------
    responsibilities : (T, K)
        Each row sums to 1.

    See Also
    --------
    statistics : Their sums over the frames, without this matrix in memory.

    References
    ----------
    Reynolds, D. A., Quatieri, T. F. and Dunn, R. B. (2000). Speaker verification using adapted
    Gaussian mixture models. Digital Signal Processing.

    Examples
    --------
    >>> responsibilities(GMM([0.25, 0.75], [[-1.0], [1.0]], [[1.0], [1.0]]), [[0.0]])
    array([[0.25, 0.75]])
    """
    frames = as_frames(frames, gmm)
    result = np.empty((len(frames), gmm.n_components))
    with one_blas_thread():
        for rows, _, posteriors, totals, _ in kernel_of(gmm).posteriors(frames):
            result[rows] = posteriors / totals[:, None]
    return result
