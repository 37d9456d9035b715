"""One scale for samples of every type."""

import numpy as np
from numpy.typing import ArrayLike

from voxlr._validation import Array, as_numbers, check_finite
from voxlr._warnings import warn

FULL_SCALE = 2.0**15
# Filters and lossy codecs overshoot 1 a little. Far beyond it, the floats are on another scale.
_MAX_FLOAT = 100


def as_samples(signal: ArrayLike) -> tuple[Array, float]:
    """Validate a signal. Return it with the factor that brings it to the scale of int16."""
    samples = np.asarray(signal)
    if samples.ndim == 2 and 1 in samples.shape:
        samples = samples.ravel()
    if samples.ndim != 1:
        raise ValueError(
            f"signal must be 1-D but has shape {samples.shape}; choose a channel, such as "
            "signal[:, 0]"
        )
    if samples.dtype.kind in "iu" and samples.size:
        bits = 8 * samples.dtype.itemsize
        if bits > 32:
            raise ValueError(
                f"signal is {samples.dtype}, which gives no scale; convert it to its true type, "
                "such as np.int16, or to floats in [-1, 1]"
            )
        if samples.dtype.kind == "u":
            samples = samples - 2.0 ** (bits - 1)
        factor = 2.0 ** (16 - bits)
    else:
        samples, factor = as_numbers(samples, "signal"), FULL_SCALE

    peak = factor * max(float(samples.max(initial=0)), -float(samples.min(initial=0)))
    if not np.isfinite(peak):
        check_finite(samples, "signal")
    if peak > _MAX_FLOAT * FULL_SCALE:
        raise ValueError(
            f"signal reaches {peak / FULL_SCALE:g}, but floats must lie in [-1, 1]; "
            "divide it by its full scale, such as 32768"
        )
    if 0 < peak <= 0.5:
        warn(
            "signal is quieter than one step of 16-bit audio, so its features are floored; "
            "amplify it, or convert it to its true integer type"
        )
    return samples, factor
