"""From a signal to the spans of each voice: window, embed, group, and place the changes."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from voxlr._audio import Encoder, Segmentation, check_encoder, common, merged
from voxlr._core import Array, as_bounds, as_sample_rate
from voxlr.diarization._speakers import centres, closeness, group
from voxlr.diarization._turns import spans_by_speaker
from voxlr.diarization._windows import LENGTH, Window, embed, windows_of

# Overlap shows a voice that is never heard alone if it lasts a window, and this share of all.
_OVERLAP_SHARE = 0.15
# Two groups, and the spread within them, take so many.
_LEAST_WINDOWS = 4
# Of one voice's unit vectors. Spectra follow the words and the manner too, and have no usual one.
_USUAL_SPREAD = 0.4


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

    The speech is cut into windows of about 1.5 s, which are embedded, and grouped as by
    `find_speakers`. Each moment then goes to the speaker that its windows are closest to. With a
    segmentation, no window mixes two local speakers, and those who take turns are likelier to be
    two people. It also adds overlap, and spares the work where it has heard only one voice.

    Parameters
    ----------
    signal : (samples,)
        Floats in [-1, 1], or integers.
    sample_rate : int
        In Hz.
    speech : Segmentation, or spans
        From `voxlr.speech.segment` or `voxlr.speech.detect`.
    encoder : Network or Function, optional
        Without one, mean spectra tell the voices apart. That is far coarser.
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
    (windows, bridges), seconds = windows_of(speech), np.diff(speech.spans).sum()
    if fewest > max(len(windows), 1):
        name = "n_speakers" if n_speakers else "min_speakers"
        raise ValueError(
            f"{name} is {fewest}, but {seconds:.1f} s of speech can show at most "
            f"{max(len(windows), 1)}; lower it, or leave it out"
        )
    overlap = common(speech.spans, speech.overlap)
    is_shared = most > 1 and np.diff(overlap).sum() >= max(LENGTH, _OVERLAP_SHARE * seconds)
    one = [speech.spans, overlap] if is_shared else [speech.spans]
    if fewest == 1 and (most == 1 or len(windows) < _LEAST_WINDOWS or speech.has_several is False):
        return one

    rate = as_sample_rate(sample_rate)
    vectors = embed(windows, signal, rate, encoder, n_jobs, progress)
    weights = np.array([np.diff(window.spans).sum() for window in windows]) / LENGTH
    local, usual = _local(speech, windows), np.inf if encoder is None else _USUAL_SPREAD
    labels = group(vectors, weights, local, fewest, most, usual)
    if not labels.any():
        return one
    means = centres(vectors, weights, labels)
    # One more window places each change that the detector has not. Spectra are too coarse for it.
    changes = np.flatnonzero((np.diff(labels) != 0) & (np.diff(local[0]) == 0))
    if encoder is not None and (more := [bridges[row] for row in changes]):
        windows += more
        vectors = np.r_[vectors, embed(more, signal, rate, encoder, n_jobs, progress)]
    return spans_by_speaker(speech, windows, labels, closeness(vectors, means))


def _local(speech: Segmentation, windows: list[Window]) -> Array:
    """Each window's local speaker from 1, and a number that those whose times interleave share."""
    lives: dict[int, list[float]] = {}
    for start, stop, *ids in speech.local.tolist():
        for own in ids:
            lives.setdefault(int(own), [start, stop])[1] = stop
    lives[-1] = [-2, -1]
    # Those who only touch may lie on two sides of the detector's own cut.
    firsts = merged(np.array(list(lives.values())), -1e-3)[:, 0]
    rows = [(own + 1, firsts.searchsorted(lives[own][0], "right")) for _, own in windows]
    return np.array(rows).T
