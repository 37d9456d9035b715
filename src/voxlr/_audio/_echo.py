"""The sides of a call: telling them from microphones in one room, and removing their echo."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import combinations

import numpy as np

from voxlr._audio._signal import as_floats
from voxlr._audio._spans import runs
from voxlr._core import Array

_FRAME_SECONDS, _MOST_FRAMES, _TOP_HERTZ = 0.05, 2000, 3400
# In frames: how late an echo may come, and what is kept around a side's own sound.
_LATEST, _MARGIN = 6, 2
# As powers: an echo is fainter than its source, and its level varies this much about its usual.
_LOUDEST, _VARIATION = 0.5, 8
# What is left of an echo that was subtracted is fainter than this.
_RESIDUE = 10**-2.5
# The spectrograms of two microphones on one talker correlate well over this.
_SAME_SOUND = 0.35
# Their levels keep one ratio. Between the talkers of a call it changes by over this factor.
_CONTRAST = 8
# In standard errors of a correlation.
_SURE = 3.5
_PATH_SECONDS, _BLOCK_SECONDS, _MOST_BLOCKS, _PEAK = 0.008, 2, 30, 12


def as_sides(signals: Mapping[int, Array], rate: int) -> dict[int, Array] | None:
    """Each channel, silent where it only echoes another; or None if all hear the same talkers."""
    size = round(_FRAME_SECONDS * rate)
    floats = {key: as_floats(signal, copy=False) for key, signal in signals.items()}
    powers = {key: frame_powers(signal, size) for key, signal in floats.items()}
    if min(map(len, powers.values())) <= _LATEST:
        return floats
    sides, is_own = {}, {}
    for key, signal in floats.items():
        echo = np.zeros(len(powers[key]))
        for other in floats.keys() - {key}:
            rest = without_linear_echo(signal, floats[other], rate)
            if rest is not signal or _follows(powers[key], powers[other]):
                least, signal = _RESIDUE * (rest is not signal), rest
                echo += _echo_bound(frame_powers(signal, size), powers[other], least)
        sides[key], is_own[key] = _gated(signal, echo, size)

    def differ(one: int, other: int) -> bool:
        if not (is_own[one].any() and is_own[other].any()):
            return True
        ratios = powers[one] / powers[other]
        contrast = np.median(ratios[is_own[one]]) / np.median(ratios[is_own[other]])
        frames = np.flatnonzero(is_own[one] | is_own[other])
        shapes = [_spectrogram(floats[key], frames, size) for key in (one, other)]
        return bool(contrast > _CONTRAST or shapes[0] @ shapes[1] < _SAME_SOUND)

    return sides if any(differ(*pair) for pair in combinations(floats, 2)) else None


def frame_powers(signal: Array, size: int) -> Array:
    frames = signal[: len(signal) // size * size].reshape(-1, size)
    return frames.var(axis=1).astype(float) + 1e-12


def _highest(values: Array, before: int, after: int) -> Array:
    """The maximum over each frame and so many around it."""
    padded = np.pad(values, (before, after))
    return np.lib.stride_tricks.sliding_window_view(padded, before + after + 1).max(axis=1)


def without_linear_echo(near: Array, far: Array, rate: int) -> Array:
    """Less a short filter of `far`, at the delay where their whitened correlation has a peak."""
    from scipy import fft, linalg, signal

    size, taps = min(_BLOCK_SECONDS * rate, len(far)), round(_PATH_SECONDS * rate)
    starts = size * frame_powers(far, size).argsort()[-_MOST_BLOCKS:]
    heard, sent = (fft.rfft([x[at : at + size] for at in starts], 2 * size) for x in (near, far))
    cross = heard * sent.conj()
    whitened = np.abs(fft.irfft((cross / (np.abs(cross) + 1e-20)).sum(axis=0)))
    delay = int(whitened[: round(_LATEST * _FRAME_SECONDS * rate)].argmax())
    # With next to no delay, each channel would pass for the echo of the other.
    if delay < taps or whitened[delay] <= _PEAK * whitened[: size // 2].std():
        return near
    first = delay - taps // 2
    own = fft.irfft((np.abs(sent) ** 2).sum(axis=0).astype(float))[:taps]
    own[0] *= 1 + 1e-5
    path = linalg.solve_toeplitz(own, fft.irfft(cross.sum(axis=0))[first : first + taps])
    echo = signal.oaconvolve(far, path.astype(np.float32))[: len(near) - first]
    return near - np.pad(echo, (first, 0))


def _follows(near: Array, far: Array) -> bool:
    """Whether one level rises and falls with another, at some delay, more than by chance."""
    heard, sent = (np.tanh(np.diff(np.log(powers))) for powers in (near, far))
    products = [heard[lag:] @ sent[: len(sent) - lag] for lag in range(_LATEST)]
    return max(products) ** 2 > _SURE**2 * (heard @ heard) * (sent @ sent) / len(sent)


def _echo_bound(near: Array, far: Array, least: float) -> Array:
    """The most power that each frame could have from the other side."""
    is_loud = far >= 0.1 * np.quantile(far, 0.99)
    ratios = _highest(near, 0, _LATEST) / _highest(far, _LATEST // 2, _LATEST // 2)
    gain = np.clip(_VARIATION * np.quantile(ratios[is_loud], 0.25), least, _LOUDEST)
    return gain * _highest(far, _LATEST, 1)


def _gated(signal: Array, echo: Array, size: int) -> tuple[Array, Array]:
    """The signal, silent between its own sounds wherever an echo is heard; and their frames."""
    powers, gated = frame_powers(signal, size), signal.copy()
    is_audible = powers > _VARIATION * np.quantile(powers, 0.02)
    is_audible |= not is_audible.any()
    is_own = is_audible & (powers > echo) & (powers > _RESIDUE**2 * powers.max())
    for start, stop in runs(~_highest(is_own, _MARGIN, _MARGIN)):
        if (powers <= echo)[start:stop].sum() > _MARGIN:
            gated[start * size : stop * size if stop < len(powers) else None] = 0
    return gated, is_own


def _spectrogram(signal: Array, frames: Array, size: int) -> Array:
    """Of a sample of these frames, centred, as a unit vector."""
    places = size * frames[:: 1 + len(frames) // _MOST_FRAMES, None] + np.arange(size)
    spectra = np.fft.rfft(signal[places] * np.hanning(size))
    levels = np.sqrt(np.abs(spectra[:, : round(_TOP_HERTZ * _FRAME_SECONDS)]))
    shape = (levels - levels.mean(axis=0)).ravel()
    return shape / (np.linalg.norm(shape) or 1)
