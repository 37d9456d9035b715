"""Likelihoods and posteriors, frame by frame."""

import numpy as np
from numpy.typing import ArrayLike

from voxlr._mixture import as_frames, kernel_of
from voxlr._validation import Array
from voxlr.gmm._model import GMM


def log_likelihood(gmm: GMM, frames: ArrayLike) -> Array:
    """``log p(x) = log sum_k weight_k N(x; mean_k, variance_k)`` for each frame (eq. 1), (T,).

    Examples
    --------
    >>> log_likelihood(GMM([1.0], [[0.0]], [[1.0]]), [[0.0], [1.0]]).round(3)
    array([-0.919, -1.419])
    """
    return kernel_of(gmm).log_likelihood(as_frames(frames, gmm))


def responsibilities(gmm: GMM, frames: ArrayLike) -> Array:
    """The posterior of each component given each frame, gamma, (T, K).

    Examples
    --------
    >>> responsibilities(GMM([0.25, 0.75], [[-1.0], [1.0]], [[1.0], [1.0]]), [[0.0]])
    array([[0.25, 0.75]])
    """
    frames = as_frames(frames, gmm)
    result = np.empty((len(frames), gmm.n_components))
    for rows, _, posteriors, totals, _ in kernel_of(gmm).posteriors(frames):
        result[rows] = posteriors / totals[:, None]
    return result
