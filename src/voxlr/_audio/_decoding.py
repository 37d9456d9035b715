"""The decoder for each kind of file. Doubts about a file are added to a list."""

from __future__ import annotations

import os
from collections.abc import Callable

import soundfile

from voxlr._audio._chunks import with_true_size
from voxlr._audio._compressed import decode_flac, decode_mp3, decode_ogg
from voxlr._audio._ffmpeg import NO_HEADER, decode_with_ffmpeg
from voxlr._audio._finding import HEAD_BYTES, has_signature
from voxlr._audio._source import Channel, Excerpt, SoundSource, check_length, cut_short, joined
from voxlr._audio._sphere import open_sphere
from voxlr._core import Array

# In other codings libsndfile cannot seek, or not to the sample.
_SEEKABLE = ("PCM", "FLOAT", "DOUBLE", "ULAW", "ALAW")


def decode(
    file: Excerpt,
    path: str | None,
    channel: Channel,
    bounds: Callable[[int], tuple[int, int | None]],
    doubts: list[str],
) -> tuple[Array, int, bool]:
    """The samples, (samples, channels), their rate, and whether they are the whole recording.

    They are only those between `bounds(rate)` if those can be had for less than the whole.
    """
    if file.at(0, 4) == b"OggS":
        return *decode_ogg(file, channel, doubts), True
    source = _source(file, path, doubts)
    try:
        stream = source.open()
    except soundfile.SoundFileError as error:
        other = "is damaged" if has_signature(file.at(0, HEAD_BYTES)) else "is not audio"
        cause = f"it has a format such as M4A, is raw samples, or {other} ({_cause(error)})"
        return *decode_with_ffmpeg(file, channel, doubts, cause), True
    try:
        with stream:
            rate, length, format = stream.samplerate, stream.frames, stream.format
            start, stop = bounds(rate)
            # FLAC's stated length may be wrong, so its end is found by decoding.
            stop = length if stop is None and format != "FLAC" else stop
            can_seek = stream.subtype.startswith(_SEEKABLE) and not source.was_decoded
            if can_seek and stop is not None and start < stop <= length < 1 << 62:
                check_length(stop - start)
                stream.seek(start)
                signal = joined(stream.blocks_of(channel, stop - start))
                if len(signal) < stop - start:
                    raise cut_short(length, start + len(signal), "samples")
                return signal, rate, False
            if format in ("FLAC", "MP3"):
                return *(decode_flac if format == "FLAC" else decode_mp3)(
                    file, channel, doubts
                ), True
            if stream.subtype.startswith("MPEG"):
                return *decode_with_ffmpeg(file, channel, doubts, "it is MP3 inside WAV"), True
            check_length(length if length < 1 << 62 else 0)
            signal = joined(stream.blocks_of(channel))
    except soundfile.SoundFileError as error:
        raise ValueError(f"it is damaged or truncated ({_cause(error)}); restore it") from error
    if len(signal) < length < 1 << 62:
        raise cut_short(length, len(signal), "samples")
    return signal, rate, True


def _source(file: Excerpt, path: str | None, doubts: list[str]) -> SoundSource:
    if file.size == 0:
        raise ValueError("the file is empty; restore it or leave it out")
    # A first sample of -1 or -257 would pass for MPEG's disused layer I, and be read as noise.
    if file.at(0, 2) in (b"\xff\xff", b"\xff\xfe"):
        raise ValueError(NO_HEADER)
    if file.at(0, 7) == b"NIST_1A":
        return open_sphere(file, doubts)
    if (mended := with_true_size(file, doubts)) is not None:
        return SoundSource(mended)
    # libsndfile knows a few formats by their suffix, but soundfile takes .raw to mean no header.
    return SoundSource(
        file if path is None or os.path.splitext(path)[1].lower() == ".raw" else path
    )


def _cause(error: Exception) -> str:
    return str(getattr(error, "error_string", error)).rstrip(".")
