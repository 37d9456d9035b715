"""A system's encoders: from audio, a store or ready arrays to `Voices`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from voxlr._audio import (
    FRAMES,
    VECTORS,
    Detector,
    Encoder,
    Recording,
    check_ready,
    encode,
    is_recording,
    stacked,
)
from voxlr._core import (
    PLACE,
    Array,
    Entry,
    Lazy,
    Stored,
    as_lazy,
    as_numbers,
    audio_of,
    part,
    table_of,
    vectors_of,
    warn,
)
from voxlr._mixture import as_frames
from voxlr.diarization import find_voices
from voxlr.embeddings import Extractor, ivectors
from voxlr.features import FrontEnd
from voxlr.pipeline._doubts import ConditionWarning
from voxlr.pipeline._voices import Voices, Work, as_measures, spread
from voxlr.transforms import Affine, length_normalize

# Given frames are taken to be this far apart.
FRAME_SECONDS = 0.01


@part("encoders")
@dataclass(frozen=True, eq=False)
class Encoders:
    """What a system makes of a recording: frames, a vector, or both.

    Without a `detector` it takes no audio, but frames, or vectors of `dimension`, as they are
    given. An `extractor` turns the frames into i-vectors. `sounds` maps a network's unit vector to
    a number, which is positive for a sound that is no voice.
    """

    takes_frames: bool
    detector: Detector | None = None
    front_end: FrontEnd | None = None
    network: Encoder | None = None
    extractor: Extractor | None = None
    dimension: int | None = None
    sounds: Affine | None = field(default=None, metadata=PLACE)

    def __str__(self) -> str:
        given = self.dimension and f"given vectors of {self.dimension} dimensions"
        frames = self.takes_frames and (self.front_end or "given frames")
        parts = self.detector, frames, self.extractor, self.network, given
        return "\n  ".join(str(item) for item in parts if item)

    @property
    def of_audio(self) -> dict[str, Encoder]:
        """Those that hear the speech, by the kind that they make."""
        both = {FRAMES: self.front_end, VECTORS: self.network}
        return {kind: encoder for kind, encoder in both.items() if encoder is not None}

    @property
    def sample_rate(self) -> int:
        """The highest at which they hear the speech."""
        return max(encoder.sample_rate for encoder in self.of_audio.values())

    def hear_audio(self, recordings: Lazy[Recording], work: Work, **options: Any) -> Voices:
        """The options are those of `voxlr._audio.encode`."""
        check_ready(self.detector, self.network)
        options = {"find_voices": find_voices, **options, **work}
        channels = encode(recordings, self.detector, self.of_audio, **options)
        found = [made for channel in channels for made in channel.voices or [channel]]
        rows = [(made.origin, made.channel, made.spans, made.error or "") for made in found]
        items = {kind: [made.items.get(kind) for made in found] for kind in self.of_audio}
        voices = _voices(rows, recordings.names, table_of([made.measures for made in found]), items)
        return self.finished(_with_audio(voices, recordings, voices.recordings), work)

    def hear_stored(self, store: Stored, groups: Lazy[Sequence[Entry]], work: Work) -> Voices:
        """Each group of a store's entries counts as a recording."""
        pairs = [(at, x) for at, own in enumerate(groups) for e in own for x in e.voices or [e]]
        entries = [entry for _, entry in pairs]
        rows = [
            (at, x.channel, x.spans, "" if x.path else ValueError(store.failures[x.recording]))
            for at, x in pairs
        ]
        items: Any = Lazy(store.load, entries, [groups.names[at] for at, _ in pairs])
        if (vectors := vectors_of(store)) is not None:
            items = vectors[[entry.row for entry in entries]]
        measures = np.array([entry.measures for entry in entries])
        voices = _voices(rows, groups.names, measures, dict.fromkeys(self.of_audio, items))
        # A channel on its own is one voice, and all of its recording.
        is_alone = np.bincount(voices.recordings)[voices.recordings] == 1
        voices.measures["voices"][is_alone] = voices.measures["count"][is_alone] = 1
        if n_whole := sum(bool(entry.path) and entry.spans is None for entry in entries):
            warn(
                f"{n_whole:,} recordings were stored whole, and silence in them makes "
                "strangers alike; call store_features or store_embeddings on their folder again",
                ConditionWarning,
            )
        is_untimed = voices.is_usable & np.isnan(voices.seconds)
        voices.seconds[is_untimed] = [len(x) * FRAME_SECONDS for x in items[is_untimed]]
        if (recordings := audio_of(store)) is not None:
            voices = _with_audio(voices, recordings, [entry.position for entry in entries])
        return self.finished(voices, work)

    def hear_given(self, items: Lazy, work: Work) -> Voices:
        names, count = np.array(items.names, str), len(items)
        voices = Voices(names, np.arange(count), as_measures(count), np.full(count, "", object))
        if self.takes_frames:
            named = list(zip(items.names, items.sources, strict=True))
            frames = Lazy(partial(_load_frames, items.load), named, items.names)
            voices.seconds[:] = [len(item) * FRAME_SECONDS for item in frames]
            return self.finished(replace(voices, items={FRAMES: frames}), work)
        vectors = given_vectors(items)
        if vectors.shape[1] != self.dimension:
            raise ValueError(
                f"the vectors have {vectors.shape[1]} dimensions, but the system was trained on "
                f"{self.dimension}; give those of the same extractor"
            )
        squares = np.einsum("ij,ij->i", vectors, vectors, dtype=float)
        fault = ValueError("its vector is zero, NaN or infinite; fix the step that made it")
        voices.failures[~np.isfinite(squares) | (squares == 0)] = fault
        return replace(voices, items={VECTORS: vectors})

    def finished(self, voices: Voices, work: Work) -> Voices:
        """With their i-vectors, and without the sounds that are no voices."""
        is_usable = voices.is_usable
        if self.extractor is not None and is_usable.any():
            found = ivectors(self.extractor, voices.items[FRAMES][is_usable], **work)
            return replace(voices, items={**voices.items, VECTORS: spread(found, is_usable, 0)})
        if self.sounds is None or not is_usable.any():
            return voices
        odds = self.sounds(length_normalize(voices.items[VECTORS][is_usable]))
        is_sound = spread(odds, is_usable, 0)[:, 0] > 0
        measures, silence = voices.measures.copy(), ValueError("it holds no speech; leave it out")
        measures["speech_seconds"][is_sound] = 0
        failures = np.where(is_sound, silence, voices.failures)  # type: ignore[call-overload]
        return replace(voices, measures=measures, failures=failures).without(is_sound)


def given_vectors(items: Lazy) -> Array:
    """Ready vectors as one array, (N, D)."""
    if is_recording(first := items[0]) or np.ndim(first) != 1:
        raise ValueError(
            f"recording {items.names[0]} is not a vector, but the system takes ready vectors; give "
            "an array (recordings, dimensions)"
        )
    is_array = isinstance(items.sources, np.ndarray) and items.sources.ndim == 2
    return as_numbers(items.sources if is_array else list(items), "recordings")


def _voices(rows: list[tuple], names: Sequence[object], measures: Array, items: Any) -> Voices:
    """From each row's recording, channel, spans and failure."""
    origins, channels, spans, failures = (np.fromiter(x, object) for x in zip(*rows, strict=True))
    own, is_usable = np.array([str(names[origin]) for origin in origins]), ~failures.astype(bool)
    if FRAMES in items:
        items[FRAMES] = as_lazy(items[FRAMES], FRAMES).named(own.tolist())
    if VECTORS in items and not isinstance(items[VECTORS], np.ndarray):
        vectors = [items[VECTORS][row] for row in np.flatnonzero(is_usable)]
        items[VECTORS] = spread(stacked(vectors) if vectors else np.empty((0, 0)), is_usable, 0)
    measures = as_measures(measures)
    return Voices(own, origins.astype(int), measures, failures, items, channels.astype(int), spans)


def _with_audio(voices: Voices, recordings: Lazy[Recording], positions: Any) -> Voices:
    places = list(zip(positions, voices.channels.tolist(), voices.spans, strict=True))
    return replace(voices, audio=Lazy(partial(_speech_of, recordings), places, voices.names))  # type: ignore[arg-type]


def _speech_of(recordings: Lazy[Recording], place: tuple[int, int, Array | None]) -> Recording:
    position, channel, spans = place
    return replace(recordings[position], channel=channel, spans=spans)


def _load_frames(load: Any, named: tuple[Any, Any]) -> Array:
    name, source = named
    if is_recording(item := load(source)):
        raise ValueError(
            f"recording {name} is audio, but the system was trained on frames and has no front "
            "end; extract its frames as for training"
        )
    if np.ndim(item) != 2:
        raise ValueError(
            f"recording {name} is neither audio nor frames; give a path, a pair (signal, "
            "sample_rate) as io.read_audio returns it, or an array (frames, columns)"
        )
    return as_frames(item, None, f"recording {name}")
