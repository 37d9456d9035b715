"""One audio file, or a span of it, to signals."""

from __future__ import annotations

import os
import time
from collections.abc import Hashable
from functools import partial
from io import BytesIO
from typing import BinaryIO, TypeAlias

from voxlr._audio._channels import Sound, distinct
from voxlr._audio._decoding import decode
from voxlr._audio._resampling import resample
from voxlr._audio._source import Channel, Excerpt
from voxlr._core import Array, PathLike, as_sample_rate, check_finite, warn

# A start and an end, in seconds or as `Samples`. An end of None is the end of the file.
Span: TypeAlias = tuple[float, float | None]
WHOLE: Span = (0, None)

# Recordings that were decoded whole for the sake of a span, the latest last.
_recent: dict[Hashable, tuple[Array, int]] = {}
_RECENT_BYTES = 1 << 28
# A file can change again within a tick of the clock that stamps it, and keep its times.
_TICK_SECONDS = 0.02


class Samples(int):
    """A place in a recording, counted at the file's own rate."""

    def __repr__(self) -> str:
        return f"Samples({int(self)})"


def read_audio(
    path: PathLike | BinaryIO | bytes, *, channel: Channel = None, sample_rate: int | None = None
) -> tuple[Array, int]:
    """Read WAV, FLAC, MP3, Ogg, NIST SPHERE (shorten too) or any other format of soundfile.

    With the extra ``av`` it also reads M4A, AMR and the like, and the sound of videos. Times are
    a player's, so a pause with no packets is silence. A header that miscounts its samples gives
    all the audio that is there, and a warning. A file that is cut off is an error.

    Parameters
    ----------
    path : path, binary file object or bytes
        The content decides the format, not the name. A file object is read from its start.
    channel : int or {"a", "b"}, optional
        Counted from 0. It is needed where channels differ: they are never averaged, because the
        sides of a call are two people. Channels that are copies of another, scaled, inverted or
        dead are one signal, and need no choice.
    sample_rate : int, optional
        Resample to this rate, in Hz.

    Returns
    -------
    signal : (samples,) of float32
        Full scale is -1 to 1, whatever the coding.
    sample_rate : int
        The signal's rate, in Hz.

    See Also
    --------
    audio_files, AudioFolder : Many files, each read on demand.
    voxlr.features.extract : A signal's frames.
    """
    file = path if isinstance(path, str | os.PathLike) else content_of(path)
    return only_signal(read_sound(file, channel, sample_rate), _name(file))


def content_of(file: BinaryIO | bytes) -> bytes:
    """All the bytes of a file object, which is left where it was if it can seek."""
    if isinstance(file, bytes | bytearray | memoryview):
        return bytes(file)
    if not hasattr(file, "read") or not isinstance(file.read(0), bytes):
        raise ValueError(
            f"a {type(file).__name__} is not a path, bytes or a binary file; open it with 'rb'"
        )
    if not (hasattr(file, "seekable") and file.seekable()):
        return file.read()
    position = file.tell()
    file.seek(0)
    content = file.read()
    file.seek(position)
    return content


def only_signal(sound: Sound, name: object) -> tuple[Array, int]:
    """The pair (signal, sample_rate) of a sound that needs no choice of channel."""
    signal, *others = sound.signals.values()
    if others:
        raise ValueError(
            f"{name}: the file has {1 + len(others)} channels; choose one with "
            f"{' or '.join(f'channel={index}' for index in sound.signals)}, since they differ. "
            "Systems and stores take its path, and use them all"
        )
    return signal, sound.rate


def read_sound(
    file: PathLike | bytes,
    channel: Channel = None,
    sample_rate: int | None = None,
    span: Span = WHOLE,
    offset: int | None = None,
) -> Sound:
    """A span of a file, or of its content. With an `offset`, of the WAV file at that byte."""
    name = _name(file) if offset is None else f"{_name(file)}:{offset}"
    doubts: list[str] = []
    try:
        if isinstance(file, bytes):
            content = Excerpt(BytesIO(file), 0, len(file))
            samples, rate, _ = decode(content, None, channel, partial(_bounds, WHOLE), doubts)
        else:
            with open(file, "rb") as opened:
                samples, rate = _read(opened, channel, span, offset, doubts)
        if len(samples) == 0:
            raise ValueError("the file holds no samples there; restore it or leave it out")
        check_finite(samples.squeeze(1) if samples.shape[1] == 1 else samples, "the audio")
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from error
    for doubt in doubts:
        warn(f"{name}: {doubt}")
    wanted = rate if sample_rate is None else as_sample_rate(sample_rate)
    signals = distinct(samples, rate)
    return Sound({key: resample(item, rate, wanted) for key, item in signals.items()}, wanted)


def _name(file: PathLike | bytes) -> str:
    return f"the audio of {len(file):,} bytes" if isinstance(file, bytes) else os.fspath(file)


def _read(
    file: BinaryIO, channel: Channel, span: Span, offset: int | None, doubts: list[str]
) -> tuple[Array, int]:
    state = os.fstat(file.fileno())
    key = file.name, state.st_ino, state.st_size, state.st_mtime, state.st_ctime, offset, channel
    may_keep = span != WHOLE and abs(time.time() - state.st_ctime) > _TICK_SECONDS
    if not (whole := _recent.get(key) if may_keep else None):
        content, path = Excerpt(file, 0, state.st_size), os.fspath(file.name)
        if offset is not None:
            content, path = _archived(content, offset), None  # type: ignore[assignment]
        samples, rate, is_whole = decode(content, path, channel, partial(_bounds, span), doubts)
        if span == WHOLE or not is_whole:
            return samples, rate
        whole = samples, rate
    if may_keep:
        _keep(key, whole)
    samples, rate = whole
    start, stop = _bounds(span, rate)
    # Kaldi, too, lets a segment overshoot its recording by half a second.
    if start > len(samples) or (stop or 0) > len(samples) + rate / 2:
        raise ValueError(
            f"the segment ends after the audio's {len(samples) / rate:g} s; correct it"
        )
    return samples[start:stop].copy(), rate


def _bounds(span: Span, rate: int) -> tuple[int, int | None]:
    start, stop = (int(at) if isinstance(at, Samples) else round((at or 0) * rate) for at in span)
    return start, None if span[1] is None else stop


def _archived(archive: Excerpt, offset: int) -> Excerpt:
    head = archive.at(offset, 8)
    if not head.startswith(b"RIFF"):
        raise ValueError("no WAV file starts at that byte; check the script file")
    return Excerpt(
        archive, offset, min(8 + int.from_bytes(head[4:], "little"), archive.size - offset)
    )


def _keep(key: Hashable, whole: tuple[Array, int]) -> None:
    """Each step is atomic, so threads need no lock, which a fork could leave held."""
    _recent.pop(key, None)
    _recent[key] = whole
    n_bytes = 0
    for old, (signal, _) in reversed(_recent.copy().items()):
        n_bytes += signal.nbytes
        if n_bytes > _RECENT_BYTES and old != key:
            _recent.pop(old, None)
