"""How much of the band of speech a signal holds."""

from __future__ import annotations

import numpy as np

from voxlr._core import Array

_FRAME_SECONDS, _MOST_FRAMES = 0.032, 256
# Sixteen bands of one width on the mel scale, from 100 to 3,900 Hz, as bins of a frame's spectrum.
_EDGES = np.round((np.geomspace(800, 4600, 17) - 700) * _FRAME_SECONDS).astype(int)
# In dB under the strongest band: one is lost below the first level, and whole above the second.
_LOST, _WHOLE = -45, -30


def lost_band(signal: Array, rate: int) -> float:
    """The share of the mel scale up to 3.9 kHz that a filter or a low rate has emptied."""
    size = round(_FRAME_SECONDS * rate)
    frames = signal[: len(signal) // size * size].reshape(-1, size)
    if len(frames) == 0:
        return np.nan
    spectra = np.fft.rfft(frames[:: 1 + len(frames) // _MOST_FRAMES] * np.hanning(size))
    power, known = np.zeros(_EDGES[-1]), np.abs(spectra[:, : _EDGES[-1]]) ** 2
    power[: known.shape[1]] = known.mean(axis=0)
    # Speech falls by about 6 dB an octave from 500 Hz.
    power *= 1 + (np.arange(len(power)) / (500 * _FRAME_SECONDS)) ** 2
    levels = 10 * np.log10(np.add.reduceat(power, _EDGES[:-1]) / np.diff(_EDGES) + 1e-30)
    return float(np.interp(levels - levels.max(), (_LOST, _WHOLE), (1, 0)).mean())
