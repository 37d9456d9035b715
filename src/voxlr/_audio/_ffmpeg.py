"""What libsndfile cannot read, through FFmpeg's decoders in PyAV."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

from voxlr._audio._finding import HEAD_BYTES, has_signature
from voxlr._audio._source import CUT_IN_A_PACKET, Channel, Excerpt, check_length, cut_short
from voxlr._audio._timeline import Timeline
from voxlr._core import Array

EXTRA = "PyAV: pip install 'voxlr[av]'"
NO_HEADER = (
    "it is not audio with a known header; give raw samples with their rate, as in "
    "(np.frombuffer(content, np.int16), 8000), or convert it to WAV"
)
_NO_DECODER = "its audio is in a coding that FFmpeg lacks; have its recorder export a WAV file"
_DAMAGED = "it is damaged or truncated; restore it, or convert it to WAV"
# WeChat's voice notes, and dictation machines' files.
_RECORDERS_OWN = re.compile(rb"\x02?#!SILK|.ds[s2]", re.DOTALL)
# These stamp their packets. In the others FFmpeg only counts them, and miscounts at a new rate.
_STAMPED = {"amr", "asf", "avi", "flv", "matroska", "mov", "mpeg", "mpegts", "mxf", "ogg"}
_OPTIONS = {
    # FFmpeg also knows playlists, which would have it open other files and addresses.
    "format_whitelist": ",".join([*_STAMPED, "aac,ac3,ape,caf,eac3,shn,wav,wv"]),
    "protocol_whitelist": "none",
    # Some formats show a track only at its first packet, which may come long after the picture.
    "analyzeduration": "600M",
    "probesize": "50M",
}
# These are made to be cut and joined anywhere, so a player passes over a broken packet.
_BROADCAST = {"mp3", "mpeg", "mpegts"}
# AMR's frames of these types and above stand for silence, and FFmpeg does not decode them.
_FIRST_SILENT_TYPE = {"amrnb": 8, "amrwb": 9}
# Codecs pad and trim both ends by a frame or two.
_SLACK_SECONDS = 0.3


def has_ffmpeg() -> bool:
    """Whether the extra is installed."""
    return find_spec("av") is not None


def decode_with_ffmpeg(
    file: Excerpt, channel: Channel, doubts: list[str], cause: str, format: str | None = None
) -> tuple[Array, int]:
    """The samples, (samples, channels), and their rate. `cause` says why libsndfile will not do."""
    if not has_ffmpeg():
        raise ValueError(f"{cause}; convert it to WAV, or read it with {EXTRA}")
    import av

    options = _OPTIONS | {"format_whitelist": format} if format else _OPTIONS
    # Before version 19, PyAV fails on tags that are not UTF-8 unless it is told otherwise.
    is_strict = int(av.__version__.partition(".")[0]) < 19
    lenient: dict[str, Any] = {"metadata_errors": "ignore"} if is_strict else {}
    file.seek(0)
    try:
        container = av.open(file, "r", format, container_options=options, **lenient)
    except av.FFmpegError as error:
        head = file.at(0, HEAD_BYTES)
        if _RECORDERS_OWN.match(head):
            raise ValueError(_NO_DECODER) from error
        raise ValueError(_DAMAGED if has_signature(head) else NO_HEADER) from error
    with container:
        kind, timeline = container.format.name.partition(",")[0], Timeline(channel)
        # A transport stream states no length, but its packets have one of three sizes.
        if kind == "mpegts" and all(file.size % size for size in (188, 192, 204)):
            raise ValueError(CUT_IN_A_PACKET)
        origin = (container.start_time or 0) / av.time_base
        try:
            for frame in _frames(container, kind, doubts):
                is_stamped = kind in _STAMPED and frame.time is not None
                timeline.add(frame, frame.time - origin if is_stamped else None)
        except av.PatchWelcomeError as error:
            raise ValueError(_NO_DECODER) from error
        except av.FFmpegError as error:
            raise ValueError(_DAMAGED) from error
    return timeline.samples(), timeline.rate


def _frames(container: Any, kind: str, doubts: list[str]) -> Iterator[Any]:
    """Those of the first audio track. The packets must reach as far as the header says."""
    import av

    if not container.streams.audio:
        raise ValueError("it has no audio track; leave it out")
    sound, *others = container.streams.audio
    if sound.codec_context is None:
        raise ValueError(_NO_DECODER)
    if others:
        doubts.append(f"it has {1 + len(others)} audio tracks, and the first was read")
    stated, timed = _stated_end(container, kind)
    start = (container.start_time or 0) / av.time_base
    check_length(round((stated - start) * sound.codec_context.sample_rate))
    reached, n_broken = 0.0, 0
    silent_type = _FIRST_SILENT_TYPE.get(sound.codec_context.name)
    for packet in _packets(container, [sound, *timed]):
        if kind == "mpeg" and packet.is_corrupt:
            raise ValueError(CUT_IN_A_PACKET)
        if packet.pts is not None:
            reached = max(reached, (packet.pts + (packet.duration or 0)) * packet.time_base)
        if packet.stream.index != sound.index:
            continue
        if silent_type and packet.size and bytes(packet)[0] >> 3 & 15 >= silent_type:
            continue
        try:
            yield from packet.decode()
        except av.FFmpegError:
            if kind not in _BROADCAST:
                raise
            n_broken += 1
    if reached < stated - _SLACK_SECONDS:
        raise cut_short(round(stated, 1), round(float(reached), 1), "seconds")
    if n_broken:
        doubts.append(f"{n_broken} broken packet(s) were left out; check how the audio sounds")


def _packets(container: Any, streams: list[Any]) -> Iterator[Any]:
    # After its last packet, PyAV can trip over a track that began in the middle of the file.
    with suppress(IndexError):
        yield from container.demux(*streams)


def _stated_end(container: Any, kind: str) -> tuple[float, list[Any]]:
    """The time at which the header has the file end, or 0, and the tracks that may reach it."""
    sound, streams = container.streams.audio[0], list(container.streams)
    if kind in ("ape", "mov", "mxf", "wv") and sound.duration:
        return float(((sound.start_time or 0) + sound.duration) * sound.time_base), []
    if kind == "asf" and sound.duration:
        return float(sound.duration * sound.time_base), streams
    # Where these state no length, FFmpeg gives every track its estimate of one.
    if kind in ("flv", "matroska") and not all(stream.duration for stream in streams):
        return (container.duration or 0) / 1e6, streams
    return 0, streams
