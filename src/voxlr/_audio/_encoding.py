"""The one loop over audio: read, detect, part the voices, measure, encode."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from voxlr._audio._band import lost_band
from voxlr._audio._echo import as_sides
from voxlr._audio._protocols import VECTORS, Detector, Encoder
from voxlr._audio._recording import NotAudioError, Recording
from voxlr._audio._resampling import resample
from voxlr._audio._segmentation import segmented
from voxlr._audio._signal import as_floats
from voxlr._audio._spans import excerpt, merged, without
from voxlr._core import Array, map_chunks, progress_bar


@dataclass(frozen=True, eq=False)
class Encoding:
    """What became of one channel of a recording: its `items` by kind, or else an `error`.

    `origin` is the recording's position. A recording of which nothing can be used has one. Where a
    channel holds several `voices`, each has an encoding of its own. A voice's `spans` include its
    overlap with others, and its item and its measures do not.
    """

    items: Mapping[str, Any] = field(default_factory=dict)
    spans: Array | None = None
    measures: Mapping[str, float] = field(default_factory=dict)
    error: Exception | None = None
    origin: int = 0
    channel: int = 0
    voices: tuple[Encoding, ...] = ()

    @property
    def is_silent(self) -> bool:
        return self.spans is not None and len(self.spans) == 0


Step = Callable[[Array, int], Encoding]
# A voice that speaks alone for less than this is encoded with its overlap, since it must be.
_LEAST_ALONE = 0.2


def encode(
    recordings: Sequence[Recording],
    detector: Detector | None,
    encoders: Mapping[str, Encoder],
    *,
    measure: Callable[..., Any] | None = None,
    find_voices: Callable[..., list[Array]] | None = None,
    cache: Callable[..., Encoding] | None = None,
    bounds: tuple[int, int] = (1, sys.maxsize),
    longest: int | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Iterator[Encoding]:
    """The encoding of every channel that has speech, in order. With no detector, all is speech.

    `cache` stands between each signal and its work, in the worker, so that a store can keep it.
    `bounds` are on a recording's number of voices. Encoders hear at most the `longest` seconds.
    """
    work = _Work(detector, encoders, measure, find_voices, cache, bounds, longest)
    # Frames are many small steps under Python's lock. A network lets go of it, and stays loaded.
    processes = VECTORS not in encoders and all(recording.file for recording in recordings)
    with progress_bar(progress, " and ".join(encoders), len(recordings)) as bar:
        chunks = map_chunks(work.of_each, recordings, n_jobs, bar, processes=processes)
        for origin, channels in enumerate(channels for chunk in chunks for channels in chunk):
            yield from (_with(encoding, origin=origin) for encoding in channels)


@dataclass(frozen=True, eq=False)
class _Work:
    detector: Detector | None
    encoders: Mapping[str, Encoder]
    measure: Callable[..., Any] | None
    find_voices: Callable[..., list[Array]] | None
    cache: Callable[..., Encoding] | None
    bounds: tuple[int, int]
    longest: int | None

    def of_each(self, recordings: Sequence[Recording]) -> list[list[Encoding]]:
        return [self.of_recording(recording) for recording in recordings]

    def of_recording(self, recording: Recording) -> list[Encoding]:
        try:
            recording = recording.loaded()
            signals, rate = recording.read()
            is_open = len(signals) > 1 and self.detector and not recording.is_one_voice
            sides = as_sides(signals, rate) if is_open else None
        except NotAudioError:
            raise
        except (OSError, ValueError) as error:
            return [Encoding(error=error)]
        free = replace(self, bounds=(1, sys.maxsize)) if sides else self
        step: Step = partial(free.of_signal, is_one_voice=recording.is_one_voice)
        if self.cache is not None:
            step = partial(self.cache, step, is_one_voice=recording.is_one_voice)
        found = [_with(step(x, rate), channel=key) for key, x in (sides or signals).items()]
        spoken = [encoding for encoding in found if not encoding.is_silent] or found[:1]
        if any(encoding.spans is None for encoding in spoken):
            return spoken
        if sides and not spoken[0].is_silent:
            spoken = self.within_bounds(spoken, sides, rate)
        counts = [len(encoding.voices) or 1 for encoding in spoken]
        shared = {"voices": sum(counts) if sides else max(counts), "count": 1 / sum(counts)}
        return spoken if sum(counts) == 1 else [_with(encoding, shared) for encoding in spoken]

    def within_bounds(self, found: list[Encoding], sides: Any, rate: int) -> list[Encoding]:
        """Where a call's sides do not add up, speech per voice decides which gains or loses."""
        if self.bounds[1] < len(found):
            message = f"{len(found)} of its channels hold different voices; allow more speakers"
            return [Encoding(error=ValueError(message))]
        counts = np.array([len(side.voices) or 1 for side in found])
        seconds, shares = np.array([_seconds(side.spans) for side in found]), counts.copy()
        while shares.sum() < self.bounds[0]:
            shares[(seconds / shares).argmax()] += 1
        while shares.sum() > self.bounds[1]:
            shares[np.where(shares > 1, seconds / shares, np.inf).argmin()] -= 1
        for row in np.flatnonzero(shares != counts):
            work, key = replace(self, bounds=(shares[row], shares[row])), found[row].channel
            found[row] = _with(work.of_signal(sides[key], rate, is_one_voice=False), channel=key)
        return found

    def of_signal(self, signal: Array, rate: int, *, is_one_voice: bool) -> Encoding:
        encoders, spans = self.encoders, None
        try:
            if self.detector is None:
                return Encoding({kind: encoder(signal, rate) for kind, encoder in encoders.items()})
            # At one rate, a recording gives one result however it was saved.
            highest = max(encoder.sample_rate for encoder in encoders.values())
            signal, rate = resample(as_floats(signal, copy=False), rate, highest), highest
            speech = segmented(self.detector, signal, rate)
            if len(spans := speech.spans) == 0:
                raise ValueError("it holds no speech; leave it out")
            found = []
            if self.find_voices is not None and not is_one_voice:
                options = dict(zip(("min_speakers", "max_speakers"), self.bounds, strict=True))
                found = self.find_voices(
                    signal, rate, speech, encoder=encoders.get(VECTORS), **options
                )
            if len(found) < 2:
                return self.of_voice(signal, rate, [spans], 0)
            voices = tuple(self.of_voice(signal, rate, found, row) for row in range(len(found)))
            # Only a store has a use for the mixture, which is what reading it by id gives.
            whole = self.of_voice(signal, rate, [spans], 0) if self.cache else Encoding(spans=spans)
            return replace(whole, voices=voices)
        except ValueError as error:
            measures = {} if spans is None else {"speech_seconds": _seconds(spans)}
            return Encoding(spans=spans, measures=measures, error=error)

    def of_voice(self, signal: Array, rate: int, voices: list[Array], row: int) -> Encoding:
        others = merged(np.vstack([np.empty((0, 2)), *voices[:row], *voices[row + 1 :]]))
        spans = without(voices[row], others)
        measures = {"speech_seconds": _seconds(spans)}
        if _seconds(spans) < _LEAST_ALONE:
            spans, others = voices[row], others[:0]
        speech = excerpt(signal, rate, spans, others)[: self.longest and self.longest * rate]
        if self.measure is not None:
            measures = vars(self.measure(signal, rate, spans=spans)) | measures
        items = {
            kind: encoder(resample(speech, rate, encoder.sample_rate), encoder.sample_rate)
            for kind, encoder in self.encoders.items()
        }
        return Encoding(items, voices[row], measures | {"lost_band": lost_band(speech, rate)})


def _with(encoding: Encoding, measures: Mapping[str, float] = {}, **fields: Any) -> Encoding:
    """With more measures and other fields, for it and for its voices."""
    voices = tuple(_with(voice, measures, **fields) for voice in encoding.voices)
    return replace(encoding, measures={**encoding.measures, **measures}, voices=voices, **fields)


def _seconds(spans: Any) -> float:
    return float(np.diff(spans).sum())
