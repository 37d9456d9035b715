"""What both detectors share: they hear no digital silence, and a few minutes at a time."""

from __future__ import annotations

from collections.abc import Callable
from math import ceil

import numpy as np
from numpy.typing import ArrayLike

from voxlr._audio import FULL_SCALE, Segmentation, as_samples, audible, common, gathered, merged
from voxlr._core import Array, as_sample_rate

_BLOCK_SECONDS = 120
_LEAST_SECONDS, _EDGE_SECONDS = 0.1, 0.05


def in_blocks(
    find: Callable[[Array, int], Segmentation], signal: ArrayLike, sample_rate: int
) -> Segmentation:
    """What `find` gives on the audible samples, at their times in the signal."""
    rate, (samples, factor) = as_sample_rate(sample_rate), as_samples(signal)
    pieces = audible(samples, rate)
    lengths = pieces[:, 1] - pieces[:, 0]
    if lengths.sum() < _LEAST_SECONDS * rate:
        return Segmentation.of([])
    joined = np.c_[lengths.cumsum() - lengths, lengths.cumsum()]

    def shifted(places: Array) -> Array:
        return (
            places + (pieces[:, 0] - joined[:, 0])[joined[:, 0].searchsorted(places, "right") - 1]
        )

    def in_signal(places: Array) -> Array:
        parts = common(places, joined)
        return parts + (shifted(parts[:, :1]) - parts[:, :1])

    n_blocks, n_local = ceil(lengths.sum() / (_BLOCK_SECONDS * rate)), 0
    ends = np.linspace(0, lengths.sum(), n_blocks + 1).astype(int)
    spans, local, verdicts = [], [], []
    for block in np.c_[ends[:-1], ends[1:]]:
        part = gathered(samples, in_signal(block[None]))
        found = find(np.multiply(part, factor / FULL_SCALE, dtype=np.float32), rate)
        speech, stretches = (
            (block[0] + np.round(times * rate).astype(int)).clip(*block)
            for times in (found.spans, found.local[:, :2])
        )
        ids = found.local[:, 2:]
        local.append(np.c_[shifted(stretches) / rate, np.where(ids < 0, -1, ids + n_local)])
        n_local += ids.max(initial=-1) + 1
        # A detector's frames stop a little short of a block's ends.
        for end in np.intersect1d(block, ends[1:-1]):
            speech[np.abs(speech - end) < _EDGE_SECONDS * rate] = end
        spans.append(speech)
        verdicts += [found.has_several] * (len(speech) > 0)
    places = merged(np.vstack(spans))
    # One voice in each of two blocks may be two voices.
    has_several = True if any(verdicts) else False if verdicts == [False] else None
    times = in_signal(places[places[:, 1] > places[:, 0]]) / rate
    return Segmentation(times, np.vstack(local), has_several)
