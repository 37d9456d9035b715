"""From the windows' closeness to each speaker, to the spans in which each speaks."""

from __future__ import annotations

import numpy as np

from voxlr._audio import Segmentation, merged
from voxlr._core import Array
from voxlr.diarization._windows import Window, pieces_of

# A change of speaker is placed to this many seconds, unless a pause or the detector places it.
_GRID = 0.1
# Speakers mostly change in pauses, so a moment's unbroken phrase has this say in it.
_PHRASE_WEIGHT = 0.25


def spans_by_speaker(
    speech: Segmentation, windows: list[Window], labels: Array, scores: Array
) -> list[Array]:
    """Each moment goes to the best speaker of the windows around it, and overlap to two."""
    pieces, ids = pieces_of(speech, np.arange(0, speech.spans[-1, 1], _GRID))
    seconds, local = pieces[:, 1] - pieces[:, 0], np.array([window.local for window in windows])
    clock = seconds.cumsum() - seconds / 2
    ends = [window.spans[[0, -1], [0, 1]] for window in windows]
    middles = np.interp(ends, pieces.mean(axis=1), clock).mean(axis=1)
    scores = scores - scores.max(axis=1, keepdims=True)

    def scores_of(own: Array, times: Array) -> Array:
        """Between the windows of the same local speaker, or between any if that one has none."""
        found = np.empty((len(own), scores.shape[1]), np.float32)
        for name in np.unique(own):
            rows = np.flatnonzero(local == name if name in local else np.ones_like(local))
            rows, is_own = rows[middles[rows].argsort()], own == name
            found[is_own] = np.transpose(
                [np.interp(times[is_own], middles[rows], c) for c in scores[rows].T]
            )
        return found

    near, is_overlap = scores_of(ids[:, 0], clock), ids[:, 1] >= 0
    phrases = speech.spans[:, 0].searchsorted(pieces[:, 1]) - 1
    sums = np.add.reduceat(near * seconds[:, None], np.flatnonzero(np.diff(phrases, prepend=-1)))
    near += _PHRASE_WEIGHT * (sums / np.diff(speech.spans))[phrases]
    first, second = near.argmax(axis=1), np.full(len(pieces), -1)
    both = np.maximum(near[is_overlap], scores_of(ids[is_overlap, 1], clock[is_overlap]))
    second[is_overlap], first[is_overlap] = both.argsort(axis=1)[:, -2:].T
    for speaker in np.setdiff1d(labels, first):
        # A given count can part windows that are all but equal.
        spans = windows[np.argmax(labels == speaker)].spans
        first[spans.ravel().searchsorted(pieces.mean(axis=1)) % 2 == 1] = speaker
    found = [merged(pieces[(first == own) | (second == own)]) for own in range(scores.shape[1])]
    return sorted((spans for spans in found if len(spans)), key=lambda spans: spans[0, 0])
