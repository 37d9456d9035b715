"""Short windows of a recording's speech, and a vector for each."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from voxlr._audio import (
    FULL_SCALE,
    Encoder,
    Segmentation,
    as_samples,
    gathered,
    merged,
    resample,
    stacked,
)
from voxlr._core import Array, map_chunks, progress_bar

# In seconds: the usual window, and the least that says anything of a voice.
LENGTH, _LEAST_LENGTH = 1.5, 0.4
# Bands of one width on the mel scale, within what a telephone's rate holds.
_N_BANDS, _LOW, _HIGH = 24, 100, 3900
_FRAME_SECONDS = 0.032
# This share of a window's frames, the quietest, tell more of the room than of the voice.
_QUIET = 0.3


class Window(NamedTuple):
    """Spans of one local speaker, who is -1 if the detector names none."""

    spans: Array
    local: int


def pieces_of(speech: Segmentation, cuts: ArrayLike = ()) -> tuple[Array, Array]:
    """The speech, cut at these times and at each change; and its two local speakers, or -1."""
    spans, local = speech.spans, speech.local
    edges = np.unique(np.r_[spans.ravel(), local[:, :2].ravel(), cuts])
    pieces = np.c_[edges[:-1], edges[1:]]
    pieces = pieces[spans.ravel().searchsorted(pieces[:, 1]) % 2 == 1]
    rows, is_inside = np.divmod(local[:, :2].ravel().searchsorted(pieces[:, 1]), 2)
    ids = np.full((len(pieces), 2), -1)
    ids[is_inside == 1] = local[rows[is_inside == 1], 2:]
    return pieces, ids


def windows_of(speech: Segmentation) -> tuple[list[Window], list[Window]]:
    """Each local speaker's speech without overlap, joined, and cut into equal parts.

    The second list goes from the middle of each to that of the next, or to its local speaker's end.
    """
    pieces, ids = pieces_of(speech)
    is_solo, windows = ids[:, 1] < 0, []
    is_solo |= np.diff(pieces[is_solo]).sum() < LENGTH
    for own in np.unique(ids[is_solo, 0]).tolist():
        spans = merged(pieces[is_solo & (ids[:, 0] == own)])
        if (ends := np.diff(spans).cumsum())[-1] >= _LEAST_LENGTH:
            count = 2 * max(round(ends[-1] / LENGTH), 1)
            joined = np.minimum((np.arange(count)[:, None] + [0, 2]) / count, 1) * ends[-1]
            rows = ends[:-1].searchsorted(joined)
            for (first, last), times in zip(
                rows, spans[rows, 1] - ends[rows] + joined, strict=True
            ):
                windows.append(Window(spans[first : last + 1].clip(*times), own))
    return windows[::2], windows[1::2]


def embed(
    windows: list[Window],
    signal: ArrayLike,
    rate: int,
    encoder: Encoder | None,
    n_jobs: int | None,
    progress: bool,
) -> Array:
    """The encoder's unit vectors or, with none, mean spectra over their frames' spread."""
    samples, factor = as_samples(signal)
    cuts: Any = _Cuts(
        samples, factor / FULL_SCALE, [np.round(spans * rate).astype(int) for spans, _ in windows]
    )
    if max(own[-1, 1] for own in cuts.pieces) > len(samples) + 0.01 * rate:
        raise ValueError("speech runs past the signal's end; give its own spans, in seconds")
    with progress_bar(progress, "voices", len(cuts), "window") as bar:
        if encoder is None:
            return _whitened(list(map_chunks(partial(_spectra, rate), cuts, n_jobs, bar, 1)))
        chunks = map_chunks(partial(_embeddings, encoder, rate), cuts, n_jobs, bar)
        vectors = stacked([vector for chunk in chunks for vector in chunk])
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-30)


@dataclass(frozen=True, eq=False)
class _Cuts:
    """A slice is a list of floats, so that a worker gets its own samples and not the signal."""

    samples: Array
    gain: float
    pieces: list[Array]

    def __len__(self) -> int:
        return len(self.pieces)

    def __getitem__(self, rows: slice) -> list[Array]:
        cuts = (gathered(self.samples, own) for own in self.pieces[rows])
        return [np.multiply(cut, self.gain, dtype=np.float32) for cut in cuts]


def _embeddings(encoder: Encoder, rate: int, cuts: Sequence[Array]) -> list[Array]:
    return [encoder(resample(cut, rate, encoder.sample_rate), encoder.sample_rate) for cut in cuts]


def _whitened(chunks: list[tuple[Array, Array]]) -> Array:
    means = np.vstack([chunk[0] for chunk in chunks])
    moments = sum(chunk[1] for chunk in chunks) / len(means)
    variances, axes = np.linalg.eigh(moments - np.outer(*[means.mean(axis=0)] * 2))
    # The shapes sum to zero, so one direction is empty.
    return means @ axes[:, 1:] / np.sqrt(np.maximum(variances[1:], 0) + 1e-9)


def _spectra(rate: int, cuts: Sequence[Array]) -> tuple[Array, Array]:
    """Each cut's mean shape of the log spectrum, and the sum of their frames' second moments."""
    size = round(_FRAME_SECONDS * rate)
    mels = np.geomspace(700 + _LOW, 700 + min(_HIGH, rate / 2), _N_BANDS + 1)
    edges = np.unique(np.round((mels - 700) * _FRAME_SECONDS).astype(int))
    taper, means, moments = np.hamming(size).astype(np.float32), [], np.zeros(1)
    for cut in cuts:
        frames = sliding_window_view(np.diff(cut), size)[:: size // 2]
        powers = np.abs(scipy.fft.rfft(frames * taper)[:, : edges[-1]]) ** 2
        levels = np.log(np.add.reduceat(powers, edges[:-1], axis=1, dtype=float) + 1e-20)
        loudness = levels[:, : _N_BANDS // 2].mean(axis=1)
        levels = levels[loudness.argsort()[round(_QUIET * len(levels)) :]]
        shapes = levels - levels.mean(axis=1, keepdims=True)
        means.append(shapes.mean(axis=0))
        moments = moments + shapes.T @ shapes / len(shapes)
    return np.array(means), moments
