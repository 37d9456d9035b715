"""The size of the audio in WAV, RF64, Wave64, AIFF, CAF, AU and AVI files.

libsndfile takes the lesser of the stated and the true size, and says nothing of a difference.
"""

from __future__ import annotations

import re
import struct
from dataclasses import dataclass

from voxlr._audio._source import Excerpt, cut_short, is_slightly_short, miscounted


@dataclass(frozen=True)
class _Container:
    """Where the first chunk starts, and how a chunk's header is laid out."""

    first: int
    size_format: str
    audio_tag: bytes
    tag_size: int = 4
    alignment: int = 2
    size_includes: int = 0


_CONTAINERS = {
    b"RIFF": _Container(12, "<I", b"data"),
    b"RF64": _Container(12, "<I", b"data"),
    b"RIFX": _Container(12, ">I", b"data"),
    b"FORM": _Container(12, ">I", b"SSND"),
    b"caff": _Container(8, ">Q", b"data", alignment=1),
    b"riff": _Container(40, "<Q", b"data", tag_size=16, alignment=8, size_includes=24),
}
_AU_FORMATS = {b".snd": ">I", b"dns.": "<I"}
_MAX_CHUNKS, _MAX_PADDING = 1000, 1 << 16
# A program that writes to a pipe cannot go back for the sizes, so it puts 0 or about 2 or 4 GiB.
_PLACEHOLDERS = (
    range(0x7F00_0000, 0x8001_0000),
    range(0xFFFF_0000, 1 << 32),
    range(1 << 62, 1 << 64),
)
_TRAILER = re.compile(rb"\0?(ID3|TAG|APETAGEX|LIST|id3 )")


def with_true_size(file: Excerpt, doubts: list[str]) -> Excerpt | None:
    """The file with a header that counts all its audio, or None if it needs no change."""
    if file.at(8, 4) == b"AVI ":
        claimed = 8 + int.from_bytes(file.at(4, 4), "little")
        if claimed > file.size and not any(claimed - 8 in sizes for sizes in _PLACEHOLDERS):
            raise cut_short(claimed, file.size, "bytes")
    if (found := _find_size(file)) is None:
        return None
    size_at, size_format, start, container = found
    (stated,) = struct.unpack(size_format, file.at(size_at, struct.calcsize(size_format)))
    claimed, held = stated - container.size_includes, file.size - start
    if claimed <= held and _is_no_audio(file, start + max(claimed, 0), container):
        return None
    # AIFF and CAF count a few bytes before the first sample.
    is_unknown = claimed <= 8 or any(stated in sizes for sizes in _PLACEHOLDERS)
    if not is_unknown and claimed not in (file.size, file.size - 8):
        outer_size = int.from_bytes(file.at(4, 4), "little" if "<" in size_format else "big")
        is_whole = outer_size + 8 == file.size or is_slightly_short(claimed, held, start)
        if claimed > held and not is_whole:
            raise cut_short(claimed, held, "bytes")
        doubts.append(miscounted(claimed, held, "bytes"))
    if held >> 8 * struct.calcsize(size_format):
        raise ValueError("it is over its format's limit of 4 GiB; split it, or save it as FLAC")
    size = struct.pack(size_format, held + container.size_includes)
    return Excerpt(file, 0, file.size, size_at, size)


def _find_size(file: Excerpt) -> tuple[int, str, int, _Container] | None:
    """Where the size of the audio stands, its struct format, and where the audio starts."""
    magic = file.at(0, 4)
    if magic in _AU_FORMATS and file.size >= 24:
        size_format = _AU_FORMATS[magic]
        (start,) = struct.unpack(size_format, file.at(4, 4))
        container = _Container(0, size_format, b"")
        return (8, size_format, start, container) if start <= file.size else None
    if magic not in _CONTAINERS:
        return None
    container = _CONTAINERS[magic]
    position = container.first
    for _ in range(_MAX_CHUNKS):
        if (chunk := _chunk(file, position, container)) is None:
            break
        tag, start, size = chunk
        if tag == container.audio_tag and file.at(12, 4) == b"ds64" and start >= 36:
            return 28, "<Q", start, container
        if tag == container.audio_tag:
            return position + container.tag_size, container.size_format, start, container
        position = start + size + -size % container.alignment
    return None


def _chunk(file: Excerpt, position: int, container: _Container) -> tuple[bytes, int, int] | None:
    """The tag, start and size of the chunk at a position."""
    layout = struct.Struct(container.size_format)
    header = file.at(position, container.tag_size + layout.size)
    if len(header) < container.tag_size + layout.size:
        return None
    (size,) = layout.unpack_from(header, container.tag_size)
    return header[:4], position + len(header), max(size - container.size_includes, 0)


def _is_no_audio(file: Excerpt, end: int, container: _Container) -> bool:
    """Whether only other chunks, tags or padding follow the byte `end`."""
    rest = file.at(end, _MAX_PADDING)
    if len(rest) < 8 or _TRAILER.match(rest) or (len(rest) < _MAX_PADDING and not any(rest)):
        return True
    # Not every writer pads a chunk of odd size.
    chunks = (_chunk(file, at, container) for at in {end, end + -end % container.alignment})
    return any(
        re.fullmatch(rb"(?!RIFF)[ -~]{4}", tag) and start + size <= file.size + 1
        for tag, start, size in filter(None, chunks)
    )
