"""Normalising each column over a sliding window.

Frame t's window starts at ``t - window // 2``. At the edges it slides inwards, and a recording
shorter than the window is one window.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from voxlr._core import Array, as_array, check_count, special

_BLOCK_CELLS = 1 << 18
# Each lag adds at most 2 to a frame's tally, and int8 holds 127.
_LAGS_PER_TALLY = 63


def warp(frames: ArrayLike, *, window: int = 300) -> Array:
    """Feature warping: map each value to the normal quantile of ``(r - 1/2) / n``.

    r is the value's rank, from 1, among the n values of its column in a window centred on it. Ties
    share their mean rank. At the edges the window slides inwards.

    Parameters
    ----------
    frames : (T, D)
        One recording.
    window : int
        In frames. A shorter recording is one window.

    Returns
    -------
    frames : (T, D)
        Each column is close to standard normal.

    See Also
    --------
    cmvn : Match only the mean and the variance.

    References
    ----------
    Pelecanos, J. and Sridharan, S. (2001). Feature warping for robust speaker verification.
    Odyssey.

    Examples
    --------
    >>> warp([[10], [30], [20]]).ravel().round(3)
    array([-0.967,  0.967,  0.   ])
    """
    frames = np.ascontiguousarray(as_array(frames, "frames", "frames", "features"))
    check_count(window, "window", minimum=2)
    size = min(window, len(frames))
    before = size // 2
    # A value's balance is the number of smaller values in its window minus the number of larger.
    quantiles = special.ndtri(np.arange(1, 2 * size) / (2 * size)).astype(frames.dtype)
    result = np.empty_like(frames)
    result[:size] = quantiles.take(_balances(frames[:size]) + size - 1)
    if len(frames) > size:
        result[before - size :] = quantiles.take(_balances(frames[-size:])[before:] + size - 1)
        step = max(_BLOCK_CELLS // frames.shape[1], 2 * size)
        for start in range(0, len(frames) - size + 1, step):
            balances = _sliding_balances(frames[start : start + step + size - 1], size)
            result[start + before :][: len(balances)] = quantiles.take(balances + size - 1)
    return result


def _balances(frames: Array) -> Array:
    """Each value's balance within its whole column."""
    result = np.empty(frames.shape, int)
    order = frames.argsort(axis=0)
    ranked = np.take_along_axis(frames, order, axis=0)
    is_step = ranked[1:] != ranked[:-1]
    passed = np.arange(1, len(frames))[:, None]
    sorted_balances = np.zeros_like(result)
    sorted_balances[1:] += np.maximum.accumulate(passed * is_step)
    sorted_balances[-2::-1] -= np.maximum.accumulate(passed * is_step[::-1])
    np.put_along_axis(result, order, sorted_balances, axis=0)
    return result


def _sliding_balances(frames: Array, size: int) -> Array:
    """The balances of the frames whose whole window is in `frames`.

    One comparison at each lag serves both the earlier and the later frame of a pair.
    """
    before, after, count = size // 2, (size - 1) // 2, len(frames) - size + 1
    centre = slice(before, before + count)
    balances = np.zeros(frames[centre].shape, np.int32)
    for first in range(1, before + 1, _LAGS_PER_TALLY):
        tally = np.zeros(balances.shape, np.int8)
        for lag in range(first, min(first + _LAGS_PER_TALLY, before + 1)):
            later = frames[before : before + count + lag]
            earlier = frames[before - lag :][: len(later)]
            rises = (later > earlier).view(np.int8)
            rises -= (later < earlier).view(np.int8)
            tally += rises[:count]
            if lag <= after:
                tally -= rises[lag:]
        balances += tally
    return balances


def cmvn(frames: ArrayLike, *, window: int | None = None) -> Array:
    """Give each column a mean of 0 and a variance of 1, over a sliding window or over all frames.

    The window is placed as for `warp`. A column that is constant in its window gives zeros.

    Parameters
    ----------
    frames : (T, D)
        One recording.
    window : int, optional
        In frames. By default, the whole recording.

    Returns
    -------
    frames : (T, D)
        The normalised frames.

    See Also
    --------
    warp : Match the whole distribution.

    References
    ----------
    Viikki, O. and Laurila, K. (1998). Cepstral domain segmental feature vector normalization for
    noise robust speech recognition. Speech Communication.

    Examples
    --------
    >>> cmvn([[1, 14.62], [3, 14.62]])
    array([[-1.,  0.],
           [ 1.,  0.]])
    """
    frames = as_array(frames, "frames", "frames", "features")
    if window is not None:
        check_count(window, "window", minimum=2)
    size = min(window or len(frames), len(frames))
    means, deviations = _window_moments(frames.astype(float), size)
    deviations[deviations <= np.finfo(frames.dtype).eps * np.abs(means)] = np.inf
    starts = (np.arange(len(frames)) - size // 2).clip(0, len(frames) - size)
    return ((frames - means[starts]) / deviations[starts]).astype(frames.dtype, copy=False)


def _window_moments(frames: Array, size: int) -> tuple[Array, Array]:
    """The mean and deviation of each full window, by its first frame.

    Cut into blocks of `size`, a window is the tail of one block and the head of the next. Summing
    those about the frame where they meet loses no precision to values outside the window.
    """
    blocks = np.pad(frames, ((0, size - len(frames) % size), (0, 0)), "edge")
    blocks = blocks.reshape(-1, size, frames.shape[1])
    pivots = blocks[:-1, -1:]
    tails, heads = blocks[:-1] - pivots, blocks[1:, :-1] - pivots

    def window_means(power: int) -> Array:
        sums = (tails[:, ::-1] ** power).cumsum(axis=1)[:, ::-1]
        sums[:, 1:] += (heads**power).cumsum(axis=1)
        return sums / size

    offsets, shape = window_means(1), (-1, frames.shape[1])
    deviations = np.sqrt((window_means(2) - offsets**2).clip(0))
    return (pivots + offsets).reshape(shape), deviations.reshape(shape)
