"""Speech is what stands above the lasting noise, and keeps changing its spectrum's shape."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import count
from math import ceil

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from voxlr._audio import Segmentation, merged, runs
from voxlr._core import Array
from voxlr.speech._blocks import in_blocks

_STEP_SECONDS = 0.016
# Bands of about one width on the mel scale, in Hz. Every telephone carries the inner ones.
_EDGES = np.array([90, 350, 650, 1000, 1450, 2000, 2700, 3600])
# The mean rise of the bands over their floors, in dB, that a span holds and that it reaches.
# Chance lifts a steady noise by about 2.
_HOLDS, _REACHES = 3.5, 6
# Frames this far under the loud ones around them, and bands this far under the loudest of their
# frame, are not heard. In dB.
_DEPTH, _BAND_DEPTH = 40, 40
# In seconds: a gap within a word, a gap between sounds, and the most that is judged as one sound.
_STOP, _PAUSE, _PIECE = 0.12, 0.6, 3
# Over this many steps, speech moves its bands against each other by more than so many dB.
_LAG, _LEAST_CHANGE = 5, 1.7
# Keys and beeps change too, but two lines, of four bins each, hold this share of a frame's
# power, and such frames this share of the sound's.
_LINE_BINS, _PURE, _TONES = 8, 0.995, 0.7


@dataclass(frozen=True)
class BuiltInDetector:
    """The detector that needs no download. Its aim is never to miss speech.

    It takes for speech whatever rises above the recording's lasting noise and keeps changing the
    shape of its spectrum. Hum, hiss, tones and held notes do not. Barks, cries and most music do,
    so it takes those for speech too.

    See Also
    --------
    detect : Uses it by default.
    load_detector : The neural detector, which tells those sounds from speech.
    """

    @property
    def id(self) -> str:
        """What systems and stores know it by."""
        return "built-in"

    def __call__(self, signal: ArrayLike, sample_rate: int) -> Array:
        """Find the speech, as `detect` does.

        Parameters
        ----------
        signal : (samples,)
            Floats in [-1, 1], or integers.
        sample_rate : int
            In Hz.

        Returns
        -------
        spans : (N, 2)
            In seconds.
        """

        def find(block: Array, rate: int) -> Segmentation:
            return Segmentation.of(changing_sound(block, rate))

        return in_blocks(find, signal, sample_rate).spans


def changing_sound(signal: Array, rate: int) -> Array:
    """The spans of one block of floats."""
    # The FFT is quickest at sizes whose only factors are 2, 3 and 5.
    step = next(size for size in count(max(round(_STEP_SECONDS * rate), 1)) if 30**20 % size == 0)
    (powers, tones, totals), seconds = _band_powers(signal, rate, step), step / rate
    levels, energy = 10 * np.log10(powers), 10 * np.log10(powers.sum(axis=1))
    floors = np.sort(levels, axis=0)[len(levels) // 10]
    rise = np.maximum(levels - floors, 0).mean(axis=1)

    is_speech = np.zeros(len(rise), bool)
    for start, stop in merged(runs(rise > _HOLDS), _PAUSE / seconds):
        for part in np.array_split(np.arange(start, stop), ceil((stop - start) * seconds / _PIECE)):
            is_heard = rise[part] > _HOLDS
            is_heard &= energy[part] > np.sort(energy[part])[9 * len(part) // 10] - _DEPTH
            is_tone = tones[part].sum() > _TONES * totals[part].sum()
            is_moving = _change(levels[part], is_heard) > _LEAST_CHANGE
            is_speech[part] = is_heard & (rise[part].max() > _REACHES and is_moving and not is_tone)
    # A frame is two steps long, and stands for the step at its centre.
    return (merged(runs(is_speech), _STOP / seconds) + 0.5) * seconds


def _band_powers(signal: Array, rate: int, step: int) -> tuple[Array, Array, Array]:
    """Each frame's, averaged with its neighbours'; its power if it is pure tones; and its power."""
    frames = sliding_window_view(signal, 2 * step)[::step]
    frames = (frames - frames.mean(axis=1, keepdims=True)) * np.hanning(2 * step).astype("f4")
    bins = np.round(_EDGES * 2 * step / max(rate, 8000)).astype(int)
    spectra = np.abs(np.fft.rfft(frames, norm="forward")[:, bins[0] : bins[-1]]) ** 2
    bands = np.add.reduceat(spectra, bins[:-1] - bins[0], axis=1).astype(float)
    # A soft voice is nearly all in its first two harmonics, so those weigh less.
    spectra *= np.minimum(np.arange(bins[0], bins[-1], dtype="f4") / bins[2], 1) ** 2
    totals = spectra.sum(axis=1)
    is_pure = np.sort(spectra, axis=1)[:, -_LINE_BINS:].sum(axis=1) > _PURE * totals
    powers = sliding_window_view(np.pad(bands, ((1, 1), (0, 0)), "edge"), 3, 0).mean(axis=-1)
    return np.maximum(powers, 1e-10 * powers.max() + 1e-30), totals * is_pure, totals


def _change(levels: Array, is_heard: Array) -> float:
    """How far the bands usually move against each other, in dB. A change of gain is none."""
    shapes = np.maximum(levels - levels.max(axis=1, keepdims=True), -_BAND_DEPTH)
    moves = (shapes[_LAG:] - shapes[:-_LAG])[is_heard[_LAG:] & is_heard[:-_LAG]]
    return float(np.median(moves.std(axis=1))) if len(moves) else 0.0
