"""Removing a channel, or putting another in its place."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from voxlr._core import Array, check_positive, one_blas_thread
from voxlr._mixture import as_frames, check_subspace, kernel_of, supervector
from voxlr.gmm import GMM
from voxlr.nap._subspace import ChannelSubspace, as_fitting_supervectors


def channel(subspace: ChannelSubspace, supervectors: ArrayLike) -> Array:
    """The channel part ``C = U U' (M - M0)`` (eq. 6), of one supervector or many.

    Parameters
    ----------
    subspace : ChannelSubspace
        From `train_subspace`.
    supervectors : (K·D,) or (N, K·D)
        Plain means, under the subspace's UBM.

    Returns
    -------
    channels : (K·D,) or (N, K·D)
        Offsets of the means, in the units of the frames.

    See Also
    --------
    project : What is left without them.

    References
    ----------
    Vesnicer, B. and Mihelič, F. (2008). The likelihood ratio decision criterion for nuisance
    attribute projection in GMM speaker verification. EURASIP Journal on Advances in Signal
    Processing.

    Examples
    --------
    >>> from voxlr.nap import train_subspace
    >>> subspace = train_subspace([[-1, 5], [1, 5], [-1, -5], [1, -5]], list("aabb"), rank=1)
    >>> channel(subspace, [3, 4])
    array([3., 0.])
    """
    offsets = as_fitting_supervectors(subspace, supervectors, "supervectors") - subspace.origin
    offsets *= subspace.scale
    np.matmul(offsets @ subspace.basis, subspace.basis.T, out=offsets)
    offsets /= subspace.scale
    return offsets


def project(subspace: ChannelSubspace, supervectors: ArrayLike) -> Array:
    """Remove the channel: ``M - C = M0 + S``, for one supervector or many.

    Parameters
    ----------
    subspace : ChannelSubspace
        From `train_subspace`.
    supervectors : (K·D,) or (N, K·D)
        Plain means, under the subspace's UBM.

    Returns
    -------
    supervectors : (K·D,) or (N, K·D)
        Plain means again.

    See Also
    --------
    channel : The part that is removed.
    compensate_model : Put a test's channel in its place.

    References
    ----------
    Campbell, W. M., Sturim, D. E., Reynolds, D. A. and Solomonoff, A. (2006). SVM based speaker
    verification using a GMM supervector kernel and NAP variability compensation. ICASSP.

    Vesnicer, B. and Mihelič, F. (2008). The likelihood ratio decision criterion for nuisance
    attribute projection in GMM speaker verification. EURASIP Journal on Advances in Signal
    Processing.

    Examples
    --------
    >>> from voxlr.nap import train_subspace
    >>> subspace = train_subspace([[-1, 5], [1, 5], [-1, -5], [1, -5]], list("aabb"), rank=1)
    >>> project(subspace, [3, 4])
    array([0., 4.])
    """
    channels = channel(subspace, supervectors)
    return np.subtract(supervectors, channels, out=channels)


def compensate_model(subspace: ChannelSubspace, model: ArrayLike, test: ArrayLike) -> Array:
    """Move a model to a test's channel: ``M0 + S + C_test`` (eq. 11), on supervectors.

    Either may be one supervector or many. Many of both are paired row by row.

    Parameters
    ----------
    subspace : ChannelSubspace
        From `train_subspace`.
    model, test : (K·D,) or (N, K·D)
        The supervectors of the speaker and of the test recording.

    Returns
    -------
    supervectors : (K·D,) or (N, K·D)
        The model's speaker part, with the test's channel.

    See Also
    --------
    voxlr.scoring.nap_lr_scores : Does this for every trial.

    References
    ----------
    Vesnicer, B. and Mihelič, F. (2008). The likelihood ratio decision criterion for nuisance
    attribute projection in GMM speaker verification. EURASIP Journal on Advances in Signal
    Processing.

    Examples
    --------
    >>> from voxlr.nap import train_subspace
    >>> subspace = train_subspace([[-1, 5], [1, 5], [-1, -5], [1, -5]], list("aabb"), rank=1)
    >>> compensate_model(subspace, [3, 4], [-2, 9])
    array([-2.,  4.])
    """
    model, test = (
        as_fitting_supervectors(subspace, model, "model"),
        as_fitting_supervectors(subspace, test, "test"),
    )
    if model.ndim == test.ndim == 2 and len({len(model), len(test), 1}) > 2:
        raise ValueError(
            f"there are {len(model)} models and {len(test)} tests; give one of either, or as many"
        )
    return project(subspace, model) + channel(subspace, test)


def compensate_features(
    subspace: ChannelSubspace, ubm: GMM, frames: ArrayLike, *, relevance: float = 16
) -> Array:
    """Remove a recording's channel from its frames: ``x - sum_k gamma_k(x) c_k`` (eq. 10).

    c_k is component k's part of the channel of the recording's own supervector.

    Parameters
    ----------
    subspace : ChannelSubspace
        From `train_subspace`.
    ubm : voxlr.gmm.GMM
        The one that the subspace was trained with.
    frames : (T, D)
        One recording.
    relevance : float
        For the MAP adaptation that finds the channel, in frames.

    Returns
    -------
    frames : (T, D)
        The compensated frames, in the same precision.

    See Also
    --------
    compensate_model : Move the model instead.

    References
    ----------
    Vesnicer, B. and Mihelič, F. (2008). The likelihood ratio decision criterion for nuisance
    attribute projection in GMM speaker verification. EURASIP Journal on Advances in Signal
    Processing.

    Examples
    --------
    >>> from voxlr.nap import train_subspace
    >>> ubm = GMM([1.0], [[0.0, 0.0]], [[1.0, 1.0]])
    >>> subspace = train_subspace([[-1, 5], [1, 5]], ["a", "a"], ubm=ubm, rank=1)
    >>> compensate_features(subspace, ubm, np.full((16, 2), 2.0))[0]
    array([1., 2.])
    """
    check_subspace(subspace, ubm)
    check_positive(relevance, "relevance")
    kernel, frames = kernel_of(ubm), as_frames(frames, ubm)
    shifts = channel(subspace, supervector(kernel, frames, relevance))
    shifts = shifts.reshape(ubm.means.shape).astype(frames.dtype)
    result = np.empty_like(frames)
    with one_blas_thread():
        for rows, _, posteriors, totals, _ in kernel.posteriors(frames):
            result[rows] = frames[rows] - posteriors @ shifts / totals[:, None]
    return result
