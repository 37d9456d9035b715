"""Steadiness, voicing and bass, from the fine structure of the spectrum."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view

from voxlr._core import Array

# Enough to estimate a fraction to a few per cent, however long the recording.
_MAX_FRAMES = 96
# Frames of 64 ms resolve a low voice. These of their bins span 90 to 3,100 Hz.
_BINS = slice(6, 200)
_BASS_END = 80
# Combs with a spacing from 440 Hz down to 60 Hz, in a transform of 512 points over those bins.
_PITCHES = slice(18, 135)
# By chance, a comb explains a tenth of the fine structure of noise, and seldom a fifth.
_COMB_SHARE, _COMB_DEPTH = 0.2, 0.15
# Correlation of the fine structure after 0.1 s, by which a note is still there.
_HELD = 0.7
# Correlation of the whole power spectrum after 0.1 s, which only a tone reaches.
_UNCHANGED = 0.98


class Voice(NamedTuple):
    """The fractions of frames that are steady and voiced; the bass; the mean spectrum."""

    steadiness: float
    voicing: float
    bass: float
    spectrum: Array


def power_spectra(samples: Array, starts: Array, size: int) -> Array:
    """The power spectrum of the frame at each start, less its mean, under a Hann window."""
    frames = sliding_window_view(samples, size)[starts].astype(np.float32, copy=False)
    frames -= frames.mean(axis=1, keepdims=True)
    frames *= _window(size)
    spectra = scipy.fft.rfft(frames, overwrite_x=True)
    return np.square(np.abs(spectra))


def voice(samples: Array, starts: Array, size: int, rate: int) -> Voice:
    """Measure the frames of `size` samples at `starts`, through windows of twice that."""
    if len(samples) < 2 * size:
        return Voice(0, 0, 0, np.ones(size))
    count = min(len(starts), _MAX_FRAMES)
    starts = starts[np.linspace(0, len(starts) - 1, count).astype(int)] - size // 2
    lags = np.round(rate * np.array([[0], [-0.1], [0.1]])).astype(int)
    wanted = starts + lags
    places = wanted.clip(0, len(samples) - 2 * size)
    is_inside = np.abs(places - wanted)[1:] <= size // 2
    whole = power_spectra(samples, places.ravel(), 2 * size).reshape(*places.shape, -1)

    power = whole[..., _BINS] / (whole[..., _BINS].max(axis=2, keepdims=True) + 1e-30)
    magnitude = np.sqrt(np.sqrt(power + 1e-6))
    fine = magnitude / scipy.ndimage.uniform_filter1d(magnitude, 25)
    fine -= fine.mean(axis=2, keepdims=True)

    combs = np.abs(scipy.fft.rfft(fine[0], 512)[:, _PITCHES])
    depth = 2 * combs.max(axis=1) / fine.shape[2]
    has_pitch = (depth > _COMB_DEPTH) & (depth**2 / 2 > _COMB_SHARE * fine[0].var(axis=1))
    likeness = _cosines(fine[0], fine[1:]) * is_inside
    is_held = (likeness > _HELD).any(axis=0)
    voicing = float(np.mean(has_pitch & ~is_held))
    steadiness = float(np.mean(_cosines(power[0], power[2]) * is_inside[1] > _UNCHANGED))
    pitches = 512 / (_PITCHES.start + combs.argmax(axis=1))
    bass = _bass(whole[0, has_pitch], pitches[has_pitch])
    return Voice(steadiness, voicing, bass, whole[0].mean(axis=0))


def _bass(spectra: Array, pitches: Array) -> float:
    """The first harmonic against the rest, in dB. A fixed low band would miss a high voice."""
    if len(spectra) == 0:
        return 0.0
    sums, rows = spectra[:, :_BASS_END].cumsum(axis=1, dtype=float), np.arange(len(spectra))
    low, high = (sums[rows, np.round(times * pitches).astype(int)] for times in (0.5, 1.5))
    ratios = (high - low) / (sums[:, -1] - high + 1e-30)
    return float(10 * np.log10(np.median(ratios) + 1e-8))


def _cosines(first: Array, second: Array) -> Array:
    lengths = np.sqrt(np.vecdot(first, first) * np.vecdot(second, second))
    return np.vecdot(first, second) / (lengths + 1e-20)


@cache
def _window(size: int) -> Array:
    return np.hanning(size).astype(np.float32)
