"""Recordings of any accepted kind, through a system's encoders, with their quality."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np

from voxlr._audio import AudioFile, resample
from voxlr._lazy import FileSource, Lazy, as_lazy
from voxlr._mixture import as_frames
from voxlr._parallel import map_chunks, progress_bar
from voxlr._stored import Stored, audio_of
from voxlr._validation import Array, as_numbers
from voxlr.features import FrontEnd, as_samples, quality
from voxlr.pipeline._encoders import Encoder, Items, Vectors, Work, is_same_maker
from voxlr.pipeline._measures import FRAME_SECONDS, table_of, unknown

# Audio is encoded in batches. The first shows how many recordings fill this much memory.
_FIRST_BATCH, _BATCH_BYTES = 64, 1 << 28
_GIVE_AUDIO = (
    "give a path, a pair (signal, sample_rate) as io.read_audio returns it, or a store from "
    "io.store_features or io.store_embeddings"
)


class Failure(NamedTuple):
    """Why a recording has no encoding. Audio that was read, but is silent or tiny, is `empty`."""

    error: Exception
    is_empty: bool = False


@dataclass(frozen=True, eq=False)
class Encoded:
    """What each encoder made of each recording, before `Encoder.finish`, and their quality."""

    made: tuple[Lazy[Array], ...]
    quality: Array
    failures: dict[int, Failure]

    def __len__(self) -> int:
        return len(self.quality)

    @property
    def names(self) -> Sequence[object]:
        return self.made[0].names

    @property
    def is_encoded(self) -> Array:
        mask = np.ones(len(self), bool)
        mask[list(self.failures)] = False
        return mask

    @classmethod
    def join(cls, batches: list[Self]) -> Self:
        starts = np.cumsum([0, *map(len, batches)]).tolist()
        failures = {
            start + row: failure
            for batch, start in zip(batches, starts, strict=False)
            for row, failure in batch.failures.items()
        }
        names = [name for batch in batches for name in batch.names]
        made = tuple(
            Lazy(np.asarray, [item for items in parts for item in items], names)
            for parts in zip(*(batch.made for batch in batches), strict=True)
        )
        return cls(made, np.concatenate([batch.quality for batch in batches]), failures)

    def take(self, rows: Array) -> Self:
        places = rows.tolist()
        failures = {
            new: self.failures[old] for new, old in enumerate(places) if old in self.failures
        }
        made = tuple(_take(items, rows) for items in self.made)
        return replace(self, made=made, quality=self.quality[rows], failures=failures)

    def finish(self, encoders: Sequence[Encoder], work: Work) -> dict[str, Items]:
        """The frames and the vectors that scorers take. No recording may have failed."""
        # Frames and their i-vectors share one first step.
        pairs = zip(encoders, cycle(self.made), strict=False)
        return {encoder.gives: encoder.finish(items, work) for encoder, items in pairs}


def is_audio(item: Any) -> bool:
    """Whether a recording is a pair (signal, sample_rate)."""
    is_pair = isinstance(item, tuple | list) and len(item) == 2
    return is_pair and isinstance(item[1], Real) and not isinstance(item[0], Real)


def is_path(item: Any) -> bool:
    return isinstance(item, str | os.PathLike)


def as_recordings(recordings: Any, name: str = "recordings") -> Lazy:
    """Any sequence of recordings as a `Lazy`. Paths become files to read, under their own names."""
    if is_audio(recordings) or is_path(recordings):
        raise ValueError(f"{name} is one recording; put it in a list")
    items = as_lazy(recordings, name)
    if isinstance(recordings, Lazy) or not any(map(is_path, items.sources)):
        return items
    sources = [
        AudioFile(os.path.abspath(item)) if is_path(item) else item for item in items.sources
    ]
    pairs = zip(items.sources, items.names, strict=True)
    names = [os.fspath(item) if is_path(item) else index for item, index in pairs]
    return Lazy(_read_if_file, sources, names)


def read(
    encoders: Sequence[Encoder], items: Lazy, work: Work, measured: Array | None = None
) -> Encoded:
    """Encode recordings, and measure those at `measured`, or all. Stored ones stay on disk."""
    encoders = list({encoder.makes: encoder.first_step for encoder in encoders}.values())
    wanted = np.ones(len(items), bool) if measured is None else np.isin(range(len(items)), measured)
    if isinstance(encoders[0], Vectors):
        return _read_vectors(encoders[0], items)
    if isinstance(items, Stored):
        return _read_store(encoders, items, wanted)
    if encoders[0].maker is None:
        named = list(zip(items.names, items.sources, strict=True))
        frames = Lazy(partial(_load_frames, items.load), named, items.names)
        return Encoded((frames,), _timed(unknown(len(items)), frames, wanted), {})

    jobs = Lazy(tuple, list(zip(items.names, items.sources, wanted, strict=True)), items.names)
    with progress_bar(work["progress"], "encoding", len(items)) as bar:
        task = partial(_encode_chunk, encoders, items.load)
        chunks = map_chunks(task, jobs, work["n_jobs"], bar, processes=items.is_in_files)
        made, measures, failures = zip(*(row for chunk in chunks for row in chunk), strict=True)
    return Encoded(
        tuple(Lazy(np.asarray, column, items.names) for column in zip(*made, strict=True)),
        table_of(list(measures)),
        {index: failure for index, failure in enumerate(failures) if failure},
    )


def read_in_batches(
    encoders: Sequence[Encoder], items: Lazy, ends: Array, work: Work, must_read: bool = True
) -> Iterator[tuple[slice, Encoded]]:
    """`read` in bounded memory. A batch is a slice of the groups of recordings that end at `ends`.

    With `must_read`, if no recording at all can be read, the first one's error is raised.
    """
    is_light = isinstance(items, Stored) or encoders[0].maker is None
    start, size = 0, len(items) if is_light else _FIRST_BATCH
    errors = []
    while start < len(ends):
        first = ends[start - 1] if start else 0
        stop = max(int(np.searchsorted(ends, first + size, "right")), start + 1)
        encoded = read(encoders, items[first : ends[stop - 1]], work)
        errors += [failure.error for failure in encoded.failures.values() if not failure.is_empty]
        if must_read and len(errors) == len(items):
            raise errors[0]
        yield slice(start, stop), encoded
        if not is_light:
            held = sum(item.nbytes for made in encoded.made for item in made.sources)
            size = min(_BATCH_BYTES * len(encoded) // (held + 1), 16 * size)
        start = stop


def audio_in(encoders: Sequence[Encoder], items: Lazy) -> Lazy | None:
    """The audio behind recordings, where it is at hand."""
    if isinstance(items, Stored):
        return audio_of(items)
    return None if encoders[0].maker is None else items


def first_rate(items: Lazy) -> int | None:
    """The sample rate of the first recording that can be read, or None if they are not audio."""
    errors = []
    for source in items.sources:
        try:
            item = items.load(source)
            item = AudioFile(os.path.abspath(item)).read() if is_path(item) else item
            return item[1] if is_audio(item) else None
        except (OSError, ValueError) as error:
            errors.append(error)
    raise errors[0]


def load_audio(load: Callable[[Any], Any], name: object, source: Any, rate: int | None) -> Any:
    """A recording's (signal, sample_rate), or a `Failure`. A file is resampled to `rate`."""
    try:
        item = load(source)
        is_file = isinstance(source, FileSource) or is_path(item)
        item = AudioFile(os.path.abspath(item)).read() if is_path(item) else item
        if is_file and rate is not None and is_audio(item):
            return resample(item[0], item[1], rate), rate
    except (OSError, ValueError) as error:
        return Failure(error)
    if not is_audio(item):
        raise ValueError(f"recording {name} is not audio; {_GIVE_AUDIO}")
    if rate is not None and item[1] != rate:
        raise ValueError(
            f"recording {name}: the audio is at {item[1]} Hz but the front end is at {rate} Hz; "
            f"give its path, or resample it with read_audio(path, sample_rate={rate})"
        )
    return item


def _encode_chunk(
    encoders: Sequence[Encoder], load: Callable[[Any], Any], jobs: Lazy
) -> list[tuple[list[Array], tuple[float, ...] | None, Failure | None]]:
    makers = [encoder.maker for encoder in encoders if encoder.maker is not None]
    rate = next((maker.sample_rate for maker in makers if isinstance(maker, FrontEnd)), None)
    # A network beside a front end gets all of a file's band.
    has_one_rate = len(makers) == 1
    highest = max(maker.sample_rate for maker in makers) / 2
    rows: list[Any] = []
    for name, source, is_measured in jobs:
        audio = load_audio(load, name, source, rate if has_one_rate else None)
        made, measures, failure = [np.empty(0)] * len(encoders), None, None
        if isinstance(audio, Failure):
            rows.append((made, measures, audio))
            continue
        is_read = False
        try:
            if is_measured:
                found = quality(*audio)
                measures = tuple(
                    (vars(found) | {"bandwidth": min(found.bandwidth, highest)}).values()
                )
            is_read = is_measured
            made = [encoder.encode(*_at_rate(audio, encoder)) for encoder in encoders]
        except ValueError as error:
            for encoder in encoders:
                encoder.check()
            cause = str(error).removeprefix("recording given: ")
            failure = Failure(ValueError(f"recording {name}: {cause}"), is_read)
        rows.append((made, measures, failure))
    return rows


def _at_rate(audio: tuple[Array, int], encoder: Encoder) -> tuple[Array, int]:
    if not isinstance(encoder.maker, FrontEnd) or audio[1] == encoder.maker.sample_rate:
        return audio
    return resample(
        as_floats(audio[0]), audio[1], encoder.maker.sample_rate
    ), encoder.maker.sample_rate


def as_floats(signal: Any) -> Array:
    """Samples of any type as float32 in [-1, 1]."""
    samples, factor = as_samples(signal)
    return np.multiply(samples, factor / 2**15, dtype=np.float32)


def _read_store(encoders: Sequence[Encoder], store: Stored, wanted: Array) -> Encoded:
    maker = getattr(store, "front_end", None) or getattr(store, "network", None)
    if len(encoders) > 1:
        raise ValueError("a store holds one encoding, but this fusion needs two; give the audio")
    if not is_same_maker(maker, encoders[0].maker):
        kind = "features" if isinstance(maker, FrontEnd) else "embeddings"
        raise ValueError(
            f"the stored {kind} come from {maker}, but the system needs "
            f"{encoders[0].maker or 'the frames of its training'}; store them again with that"
        )
    assert maker is not None
    table = table_of([entry.quality for entry in store.sources])
    table["bandwidth"] = np.minimum(table["bandwidth"], maker.sample_rate / 2)
    failures = {
        index: Failure(ValueError(store.failures[str(store.names[index])]))
        for index, entry in enumerate(store.sources)
        if not entry.path
    }
    is_untimed = (
        wanted & np.isnan(table["speech_seconds"]) & ~np.isin(range(len(store)), [*failures])
    )
    return Encoded((store,), _timed(table, store, is_untimed), failures)


def _timed(table: Array, frames: Lazy[Array], wanted: Array) -> Array:
    table["speech_seconds"][wanted] = [len(item) * FRAME_SECONDS for item in frames[wanted]]
    return table


def _read_vectors(encoder: Vectors, items: Lazy) -> Encoded:
    vectors = as_vectors(items)
    if vectors.shape[1] != encoder.dimension:
        raise ValueError(
            f"the vectors have {vectors.shape[1]} dimensions, but the system was trained on "
            f"{encoder.dimension}; give those of the same extractor"
        )
    table = unknown(len(vectors))
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=float))
    is_good = np.isfinite(lengths) & (lengths > 0)
    table["length"][is_good] = lengths[is_good]
    fault = "recording {}: its vector is zero, NaN or infinite; fix the step that made it"
    failures = {
        index: Failure(ValueError(fault.format(items.names[index])))
        for index in np.flatnonzero(~is_good).tolist()
    }
    return Encoded((Lazy(np.asarray, vectors, items.names),), table, failures)  # type: ignore[arg-type]


def as_vectors(items: Lazy) -> Array:
    """Given vectors as one array, (N, D)."""
    first = items[0]
    if is_audio(first) or is_path(first) or np.ndim(first) != 1:
        raise ValueError(
            f"recording {items.names[0]} is not a vector, but the system takes ready vectors; give "
            "an array (recordings, dimensions)"
        )
    is_array = isinstance(items.sources, np.ndarray) and items.sources.ndim == 2
    return as_numbers(items.sources if is_array else list(items), "recordings")


def _take(items: Lazy[Array], rows: Array) -> Lazy[Array]:
    if isinstance(items.sources, np.ndarray):
        return Lazy(items.load, items.sources[rows], [items.names[row] for row in rows.tolist()])
    return items.take(rows.tolist())


def _read_if_file(source: Any) -> Any:
    return source.read() if isinstance(source, AudioFile) else source


def _load_frames(load: Callable[[Any], Any], named: tuple[Any, Any]) -> Array:
    name, source = named
    if is_audio(item := load(source)):
        raise ValueError(
            f"recording {name} is audio, but the system was trained on frames and has no front "
            "end; extract its frames as for training"
        )
    if isinstance(item, str) or np.ndim(item) != 2:
        raise ValueError(f"recording {name} is neither audio nor frames; {_GIVE_AUDIO}")
    return as_frames(item, None, f"recording {name}")
