"""The mel spectrogram of NeMo's speaker networks, by the rules of its `FilterbankFeatures`."""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from voxlr._core import Array, check_choice

_WINDOWS = {"hann": np.hanning, "hamming": np.hamming, "blackman": np.blackman}
_PREEMPHASIS, _ENERGY_GUARD, _DEVIATION_GUARD = 0.97, 2.0**-24, 1e-5
# Slaney's mel scale reaches 15 at 1 kHz in a straight line, then gains 27 for each factor of 6.4.
_KNEE_HERTZ, _KNEE_MELS, _LOG_STEP = 1000, 15, np.log(6.4) / 27


def nemo_features(
    samples: Array,
    sample_rate: int,
    *,
    n_filters: int,
    window: str,
    low_freq: float,
    high_freq: float,
    frame_length: float,
    frame_step: float,
    n_fft: int | None,
) -> Array:
    """Log mel energies of frames centred on each step, every band standardised: (T, n_filters)."""
    check_choice(window, "window", _WINDOWS)
    if not (
        0 <= low_freq < high_freq <= sample_rate / 2 and 1e-3 <= frame_step <= frame_length < 1
    ):
        raise ValueError(
            "choose 0 <= low_freq < high_freq <= half the sample rate, in Hz, and "
            "0.001 <= frame_step <= frame_length < 1, in seconds"
        )
    length, step = int(frame_length * sample_rate), int(frame_step * sample_rate)
    n_fft = n_fft or least_fft(length)
    if len(samples) < n_fft:
        raise ValueError(f"signal has {len(samples)} samples but needs {n_fft}; give a longer one")
    emphasized = np.r_[samples[:1], samples[1:] - _PREEMPHASIS * samples[:-1]]
    frames = sliding_window_view(np.pad(emphasized, n_fft // 2), n_fft)[::step]
    frames = frames[: len(samples) // step]
    tapered = frames[:, (n_fft - length) // 2 :][:, :length] * _WINDOWS[window](length)
    powers = np.abs(np.fft.rfft(tapered, n_fft)) ** 2
    filters = _filters(np.fft.rfftfreq(n_fft, 1 / sample_rate), n_filters, low_freq, high_freq)
    logs = np.log(powers @ filters + _ENERGY_GUARD)
    return (logs - logs.mean(axis=0)) / (logs.std(axis=0, ddof=1) + _DEVIATION_GUARD)


def least_fft(length: int) -> int:
    """The points that NeMo gives a frame of this many samples, unless it is told."""
    return 1 << (length - 1).bit_length()


def _filters(hertz: Array, n_filters: int, low_freq: float, high_freq: float) -> Array:
    """Triangles in Hz with an area of 1, whose corners are evenly spaced in Slaney's mel."""
    ends = np.array([low_freq, high_freq]) / _KNEE_HERTZ
    low, high = _KNEE_MELS * ends.clip(max=1) + np.log(ends.clip(1)) / _LOG_STEP
    mels = np.linspace(low, high, n_filters + 2)
    above = np.exp(_LOG_STEP * (mels - _KNEE_MELS))
    corners = _KNEE_HERTZ * np.where(mels < _KNEE_MELS, mels / _KNEE_MELS, above)
    triangles = [np.interp(hertz, three, [0, 1, 0]) for three in sliding_window_view(corners, 3)]
    return np.transpose(triangles) * 2 / (corners[2:] - corners[:-2])
