"""The side of a call on which a speaker talks, for turns that name no channel."""

from __future__ import annotations

import numpy as np
import scipy

from voxlr._audio._channels import Sound
from voxlr._audio._echo import as_sides, frame_powers, without_linear_echo
from voxlr._core import Array

_FRAME_SECONDS = 0.05
# A side's activity runs from 0 at its noise to 1 at its loudest, over this many dB.
_LEAST_RANGE, _MOST_RANGE = 15, 40
# Sound outside the turns weighs less than sound inside, since they may be only some of them.
_OUTSIDE = 0.75
# A side with nothing but an echo is as active as the talker's, and only fainter.
_PER_DECIBEL = 0.005
_LEAST_LEAD = 0.03


def side_of(sound: Sound, spans: Array) -> int:
    """The channel whose sound comes and goes with the spans, which are in order and apart.

    Each side is measured against its own noise and peak, so a louder talker does not win.
    """
    channels, size = list(sound.signals), max(round(_FRAME_SECONDS * sound.rate), 1)
    if len(channels) == 1:
        return channels[0]
    signals = list(sound.signals.values())
    if len(signals) == 2 and len(signals[0]) >= sound.rate:
        signals = [without_linear_echo(a, b, sound.rate) for a, b in (signals, signals[::-1])]
    levels = 10 * np.log10([frame_powers(signal, size) for signal in signals])
    times = np.arange(levels.shape[1]) * size / sound.rate
    is_inside = spans[:, 0].searchsorted(times + _FRAME_SECONDS) > spans[:, 1].searchsorted(times)
    if not is_inside.any():
        return channels[0]
    peaks = levels.max(axis=1, keepdims=True)
    floors = np.maximum(np.quantile(levels, 0.05, axis=1, keepdims=True), peaks - _MOST_RANGE)
    levels = scipy.ndimage.maximum_filter1d(levels, 3, axis=1)
    activity = (levels - floors).clip(0) / np.maximum(peaks - floors, _LEAST_RANGE)
    # A few frames outside the turns are their blurred edges, and say little.
    outside = activity[:, ~is_inside].sum(axis=1) / (np.sum(~is_inside) + 10)
    loudness = levels[:, is_inside].mean(axis=1).clip(peaks.max() - _MOST_RANGE)
    fits = activity[:, is_inside].mean(axis=1) - _OUTSIDE * outside + _PER_DECIBEL * loudness
    close = [channels[row] for row in np.flatnonzero(fits > fits.max() - _LEAST_LEAD)]
    if len(close) > 1 and as_sides({x: sound.signals[x] for x in close}, sound.rate):
        raise ValueError(
            f"its channels {close[0]} and {close[1]} fit the speaker's turns equally well; give "
            "all of them, or name their channel, as in turns.assign(channel=0)"
        )
    return channels[fits.argmax()]
