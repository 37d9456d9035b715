"""Time derivatives of frames."""

import numpy as np
from numpy.typing import ArrayLike

from voxlr._validation import Array, as_array, check_count


def deltas(frames: ArrayLike, *, width: int = 2) -> Array:
    """The slope of each column, ``sum_n n (x[t+n] - x[t-n]) / (2 sum_n n²)`` for n up to `width`.

    The edge frames are repeated, as in HTK. The result is the deltas alone, (T, D).

    Examples
    --------
    >>> deltas([[0], [1], [2], [3]], width=1).ravel()
    array([0.5, 1. , 1. , 0.5])
    """
    frames = as_array(frames, "frames", "frames", "features")
    check_count(width, "width")
    padded = frames[np.arange(-width, len(frames) + width).clip(0, len(frames) - 1)]
    lags, result = range(1, width + 1), np.zeros_like(frames)
    for lag in lags:
        result += lag * (
            padded[width + lag :][: len(frames)] - padded[width - lag :][: len(frames)]
        )
    return result / (2 * sum(lag**2 for lag in lags))
