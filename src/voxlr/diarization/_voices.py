"""From a signal to the spans of each voice: window, embed, group, and place the changes."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from voxlr._audio import Encoder, Segmentation, check_encoder, common, without
from voxlr._core import Array, as_sample_rate
from voxlr.diarization._counts import as_bounds
from voxlr.diarization._speakers import LEAST_SIZE, centres, closeness, group, spread
from voxlr.diarization._turns import spans_by_speaker
from voxlr.diarization._windows import LENGTH, STEP, Embedder, window_starts

# A first look takes every other window. If even a lower bar finds one voice, that is the end.
_LEAST_COARSE, _COARSE_BAR = 8, 0.6
# Between these shares of the bar, windows cannot tell one voice from two. A network hears longer
# speech better, so halves of each voice decide, if it has so many windows. A half is in seconds.
_DOUBTFUL, _LEAST_FOR_HALVES, _MOST_HALF, _HALVES_BAR = (0.8, 1.5), 10, 10, 0.42
# Overlap shows a voice that is never heard alone if it lasts this long, and this share of the rest.
_LEAST_OVERLAP, _OVERLAP_SHARE = 1.5, 0.15
# Spectra follow the words and the manner too. So they need these seconds, and a higher bar.
_LEAST_FOR_SPECTRA, _SPECTRA_BAR = 10, 1.4


def find_voices(
    signal: ArrayLike,
    sample_rate: int,
    speech: Segmentation | ArrayLike,
    *,
    encoder: Encoder | None = None,
    n_speakers: int | None = None,
    min_speakers: int | None = None,
    max_speakers: int | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> list[Array]:
    """Find who speaks when in one signal.

    Windows of 1.5 s, every 0.75 s of the speech, are embedded and go to `find_speakers`. Each
    moment then goes to the speaker that its windows are closest to. Where one voice or two is a
    close call, longer pieces of each decide. A segmentation adds overlap and sharper changes, and
    spares the work where it has heard only one voice.

    Parameters
    ----------
    signal : (samples,)
        Floats in [-1, 1], or integers.
    sample_rate : int
        In Hz.
    speech : Segmentation, or spans
        From `voxlr.speech.segment` or `voxlr.speech.detect`.
    encoder : Network or Function, optional
        Without one, mean spectra tell the voices apart. That is far coarser, and needs 10 s.
    n_speakers : int, optional
        By default it is found. A voice then needs about 3 s.
    min_speakers, max_speakers : int, optional
        Bounds on the number that is found.
    n_jobs : int, optional
        The number of workers; -1 is every core.
    progress : bool
        Whether to draw a bar.

    Returns
    -------
    voices : list of (N, 2)
        The spans of each voice, in seconds, in order of first appearance. Two may overlap.

    See Also
    --------
    voxlr.pipeline.System.diarize : The same for a recording in any form, as a table.

    Examples
    --------
    >>> from voxlr import datasets, speech
    >>> signal, rate = datasets.simulate(1, seconds=2).audio[0]
    >>> len(find_voices(signal, rate, speech.segment(signal, rate)))
    1
    """
    if encoder is not None:
        check_encoder(encoder, "encoder")
    fewest, most = as_bounds(n_speakers, min_speakers, max_speakers)
    speech = speech if isinstance(speech, Segmentation) else Segmentation.of(speech)
    if len(speech.spans) == 0:
        return []
    solo = without(speech.spans, speech.overlap)
    solo = solo if np.diff(solo).sum() >= LENGTH else speech.spans
    seconds = np.diff(solo).sum()
    starts = window_starts(seconds)
    if fewest > len(starts):
        name = "n_speakers" if n_speakers else "min_speakers"
        raise ValueError(
            f"{name} is {fewest}, but {seconds:.1f} s of speech can show at most "
            f"{len(starts)}; lower it, or leave it out"
        )
    embed = Embedder(signal, as_sample_rate(sample_rate), encoder, n_jobs, progress)
    count = fewest
    if fewest < most:
        overlap = common(speech.spans, speech.overlap)
        is_shared = np.diff(overlap).sum() >= max(_LEAST_OVERLAP, _OVERLAP_SHARE * seconds)
        voices = _counted(embed, speech, solo, starts) or [speech.spans, overlap][: 1 + is_shared]
        if (count := min(max(len(voices), fewest), most)) == len(voices):
            return voices
    if count == 1:
        return [speech.spans]
    vectors = embed(solo, starts)
    labels = group(vectors, _windows(len(starts)), count).labels
    return _placed(speech, solo, starts, vectors, labels)


def _counted(
    embed: Embedder, speech: Segmentation, solo: Array, starts: Array
) -> list[Array] | None:
    """The voices that are heard alone, or None if that is one."""
    windows, is_suspected = _windows(len(starts)), bool(speech.has_several)
    if speech.has_several is False or len(starts) < 2 * LEAST_SIZE:
        return None
    if embed.encoder is None:
        if starts[-1] + LENGTH < _LEAST_FOR_SPECTRA:
            return None
        vectors = embed(solo, starts)
        labels = group(vectors, windows, None, bar=_SPECTRA_BAR).labels
        return _placed(speech, solo, starts, vectors, labels) if labels.any() else None

    first = embed(solo, starts[::2])
    if (
        len(first) >= _LEAST_COARSE
        and not group(first, windows[::2], None, bar=_COARSE_BAR, is_suspected=True).labels.any()
    ):
        return None
    vectors = first.repeat(2, axis=0)[: len(starts)]
    vectors[1::2] = embed(solo, starts[1::2])
    labels, gap = group(vectors, windows, None, is_suspected=is_suspected)
    is_two = labels.max() == 1
    if is_suspected and not labels.any() and gap > _DOUBTFUL[0]:
        labels = group(vectors, windows, 2, is_suspected=True).labels
    elif not (is_two and gap < _DOUBTFUL[1]):
        return _placed(speech, solo, starts, vectors, labels) if labels.any() else None
    voices = _placed(speech, solo, starts, vectors, labels)
    if len(voices) == 2 and np.bincount(labels).min() >= _LEAST_FOR_HALVES:
        alone = [common(spans, solo) for spans in voices]
        is_two = _gap_of_halves(embed, alone) > _HALVES_BAR * spread(vectors, labels)
    return voices if is_two else None


def _gap_of_halves(embed: Embedder, voices: list[Array]) -> float:
    """How much further apart halves of two voices lie than those of one, as a squared distance."""
    halves = [min(np.diff(spans).sum() / 2, _MOST_HALF) for spans in voices]
    (a, b), (c, d) = (
        embed(spans, np.array([0, half]), half) for spans, half in zip(voices, halves, strict=True)
    )
    return float(a @ b + c @ d - (a + b) @ (c + d) / 2)


def _windows(count: int) -> Array:
    return np.arange(count)[:, None] + np.array([0, LENGTH / STEP])


def _placed(
    speech: Segmentation, solo: Array, starts: Array, vectors: Array, labels: Array
) -> list[Array]:
    scores = closeness(vectors, centres(vectors, labels))
    return spans_by_speaker(speech, solo, starts + LENGTH / 2, scores)
