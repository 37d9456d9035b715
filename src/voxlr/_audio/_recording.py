"""One type for a recording, made once from whatever a user gave."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Protocol

import numpy as np

from voxlr._audio._channels import Sound, distinct
from voxlr._audio._file import AudioFile
from voxlr._audio._picked import Picked, is_turns
from voxlr._audio._reading import content_of, only_signal, read_sound
from voxlr._audio._resampling import resample
from voxlr._audio._signal import as_floats
from voxlr._audio._spans import excerpt
from voxlr._core import Array, Lazy, as_lazy, as_sample_rate

_MAX_CHANNELS = 32


class NotAudioError(ValueError):
    """The program gave the wrong kind of thing, so this is no fault of one recording."""


class Source(Protocol):
    """Where a recording's samples are."""

    def sound(self) -> Sound: ...


@dataclass(frozen=True, eq=False)
class Recording:
    """A source, or one `channel`, cut to some `spans` and a `highest_rate`, and degraded.

    `degradation_id` is the same for the same steps and seed, or empty if they cannot be told.
    `steps` has them in words.
    """

    name: object
    source: Source
    channel: int | None = None
    spans: Array | None = None
    degradation: Callable[[Array, int], Array] | None = None
    highest_rate: int | None = None
    degradation_id: str = ""
    steps: tuple[str, ...] = ()

    @property
    def is_one_voice(self) -> bool:
        """Whether its voice has been picked already, by a user or as `spans`."""
        return self.spans is not None or isinstance(self.source, Picked)

    @property
    def file(self) -> AudioFile | None:
        """Its file, which any process can read, if it is in one."""
        source = self.source.source if isinstance(self.source, Picked) else self.source
        return source if isinstance(source, AudioFile) else None

    def all_steps(self) -> tuple[str, ...]:
        """Its `steps`, after any that its samples had been through when they were given."""
        source = self.loaded().source
        source = source.source if isinstance(source, Picked) else source
        return getattr(source, "steps", ()) + self.steps

    def loaded(self) -> Recording:
        """With its item made, if it is of a sequence that makes each on demand."""
        source = self.source
        return replace(self, source=source.made()) if isinstance(source, _Deferred) else self

    def read(self) -> Sound:
        """Its signals."""
        signals, own = self.source.sound()
        if self.channel is not None:
            if self.channel not in signals:
                raise ValueError(f"its channel {self.channel} is gone; restore the audio")
            signals = {self.channel: signals[self.channel]}
        rate = min(own, self.highest_rate or own)
        return Sound({key: self._changed(x, own, rate) for key, x in signals.items()}, rate)

    def pair(self) -> tuple[Array, int]:
        """Its (signal, sample_rate), unless it has channels that differ."""
        try:
            sound = (loaded := self.loaded()).read()
        except ValueError as error:
            raise named(error, self.name) from error
        pair = only_signal(sound, self.name)
        if steps := loaded.all_steps():
            pair = _DegradedPair(pair)
            pair.steps = steps
        return pair

    def _changed(self, signal: Array, own: int, rate: int) -> Array:
        if self.spans is not None:
            signal = excerpt(signal, own, self.spans)
        if rate != own:
            signal = resample(as_floats(signal, copy=False), own, rate)
        return signal if self.degradation is None else self.degradation(signal, rate)


class _DegradedPair(tuple[Array, int]):
    steps: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class _Samples:
    samples: Any
    rate: Any
    steps: tuple[str, ...] = ()

    def sound(self) -> Sound:
        samples, rate = np.asarray(self.samples), as_sample_rate(self.rate)
        if samples.ndim != 2 or not 1 < min(samples.shape) <= _MAX_CHANNELS:
            return Sound({0: samples.ravel() if 1 in samples.shape else samples}, rate)
        # soundfile puts the channels last, and librosa puts them first.
        columns = samples if samples.shape[0] > samples.shape[1] else samples.T
        return Sound(distinct(as_floats(columns.ravel()).reshape(columns.shape), rate), rate)


@dataclass(frozen=True, eq=False)
class _Content:
    content: bytes

    def sound(self) -> Sound:
        return read_sound(self.content)


@dataclass(frozen=True, eq=False)
class _Deferred:
    """An item of a sequence that makes each when it is asked for."""

    load: Callable[[Any], Any]
    key: Any
    name: object

    def made(self) -> Source:
        return _source(self.load(self.key), self.name)

    def sound(self) -> Sound:
        return self.made().sound()


def named(error: Exception, name: object) -> Exception:
    """A recording's error, with the recording's name in it."""
    is_named = isinstance(error, OSError | NotAudioError) or (
        str(name) in str(error) and not str(name).isdigit()
    )
    return error if is_named else ValueError(f"recording {name}: {error}")


def is_recording(item: Any) -> bool:
    """Whether something is one recording's audio, in any form."""
    is_path = isinstance(item, str | os.PathLike)
    return is_path or _is_pair(item) or _is_content(item) or _is_picked(item)


def as_sequence(items: Any, name: str) -> Lazy:
    """Any sequence of recordings, frames or vectors, with nothing loaded."""
    if isinstance(items, str | os.PathLike) and os.path.isdir(items):
        raise ValueError(f"{name} is the path of a folder; give io.AudioFolder({str(items)!r})")
    if is_recording(items):
        raise ValueError(f"{name} is one recording; put it in a list")
    return as_lazy(items, name)


def as_recordings(audio: Any, name: str) -> Lazy[Recording]:
    """A sequence of paths, pairs, file objects or bytes as recordings. Paths name their own."""
    items = as_sequence(audio, name)
    if items.load is Recording.pair:
        return as_lazy(list(items.sources), name).named(items.names)
    names, keys = list(items.names), items.sources
    sources: list[Source]
    if items.load is AudioFile.read:
        sources = list(keys)
    elif isinstance(audio, Lazy | Mapping) or isinstance(keys, range):
        sources = [_Deferred(items.load, *pair) for pair in zip(keys, names, strict=True)]
    else:
        pairs = list(zip(keys, names, strict=True))
        names = [_path_of(key) or at for key, at in pairs]
        sources = [_source(key, at) for key, at in zip(keys, names, strict=True)]
    return as_lazy(list(map(Recording, names, sources)), name).named(names)


def _source(item: Any, name: object) -> Source:
    if isinstance(item, str | os.PathLike):
        return AudioFile(os.path.abspath(item))
    if _is_content(item):
        return _Content(content_of(item))
    if _is_pair(item):
        return _Samples(item[0], item[1], getattr(item, "steps", ()))
    if _is_picked(item):
        return Picked.of(_source(item[0], name), item[1], name)
    raise NotAudioError(
        f"recording {name} is not audio; give a path, a file object, a file's bytes, or a pair "
        "(signal, sample_rate) as io.read_audio returns it"
    )


def _is_pair(item: Any) -> bool:
    is_pair = isinstance(item, tuple | list) and len(item) == 2
    return is_pair and isinstance(item[1], Real) and not isinstance(item[0], Real)


def _is_picked(item: Any) -> bool:
    return isinstance(item, tuple | list) and len(item) == 2 and is_turns(item[1])


def _path_of(item: Any) -> str | None:
    item = item[0] if _is_picked(item) else item
    return os.fspath(item) if isinstance(item, str | os.PathLike) else None


def _is_content(item: Any) -> bool:
    return isinstance(item, bytes | bytearray | memoryview) or hasattr(item, "read")
