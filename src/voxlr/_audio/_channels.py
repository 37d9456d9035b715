"""The channels of a recording: which of them differ."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from voxlr._core import Array

_BLOCK_SECONDS = 0.25
# Lossy coding leaves noise this far under each block of a copy, and this far under the loudest.
_CODING_NOISE, _FLOOR = 0.1, 1e-5
# Above the power of the rounding and dither of 16-bit samples.
_DITHER = (2 / 2**15) ** 2


class Sound(NamedTuple):
    """The signals of one recording that differ, by the number of their channel."""

    signals: dict[int, Array]
    rate: int


def distinct(samples: Array, rate: int) -> dict[int, Array]:
    """The columns of floats, without those that are dead or a multiple of a louder one.

    The test is made in each quarter of a second, so a voice that speaks once is not lost.
    """
    if samples.shape[1] == 1:
        return {0: samples[:, 0]}
    size = max(round(_BLOCK_SECONDS * rate), 1)
    blocks = (samples[start : start + size].astype(float) for start in range(0, len(samples), size))
    centred = (block - block.mean(axis=0) for block in blocks)
    products = np.array([block.T @ block / size for block in centred])
    powers, totals = products.diagonal(axis1=1, axis2=2), products.sum(axis=0)
    floor = max(_FLOOR * powers.max(), _DITHER)

    def adds_nothing(other: int, loud: int) -> bool:
        gain = totals[other, loud] / (totals[loud, loud] or 1)
        rest = powers[:, other] - 2 * gain * products[:, other, loud] + gain**2 * powers[:, loud]
        return bool(np.all(rest <= _CODING_NOISE * powers[:, other] + floor))

    kept: list[int] = []
    levels = np.round(10 * np.log10(totals.diagonal() + 1e-30))
    for index in np.argsort(-levels, kind="stable").tolist():
        if not any(adds_nothing(index, loud) for loud in kept):
            kept.append(index)
    return {index: np.ascontiguousarray(samples[:, index]) for index in sorted(kept)}
