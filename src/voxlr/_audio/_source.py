"""What the decoders of all formats share."""

from __future__ import annotations

import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
import soundfile

from voxlr._core import Array

Channel: TypeAlias = int | str | None

MAX_SAMPLES = 1 << 30
CUT_IN_A_PACKET = "the file is cut short, in the middle of a packet; copy or download it again"
_BLOCK_SAMPLES = 1 << 18


class Excerpt(io.RawIOBase):
    """`size` bytes of an open file from `start` on, with those from `patch_at` on replaced."""

    def __init__(
        self, file: Any, start: int, size: int, patch_at: int = 0, patch: bytes = b""
    ) -> None:
        self.size, self._file, self._start = max(size, 0), file, start
        self._patch_at, self._patch, self._position = patch_at, patch, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = min(max(offset + (0, self._position, self.size)[whence], 0), 1 << 62)
        return self._position

    def readinto(self, buffer: Any) -> int:
        content = self.at(self._position, len(buffer))
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)

    def at(self, position: int, count: int) -> bytes:
        """Up to `count` bytes from anywhere."""
        if position >= self.size:
            return b""
        self._file.seek(self._start + position)
        content = self._file.read(min(count, self.size - position))
        shift = self._patch_at - position
        if -len(self._patch) < shift < len(content):
            patch, first = self._patch[max(-shift, 0) : len(content) - shift], max(shift, 0)
            content = content[:first] + patch + content[first + len(patch) :]
        return content


class Stream(soundfile.SoundFile):
    """soundfile seeks after each read unless told this, and that fails past a stated length."""

    def seekable(self) -> bool:
        return False

    def blocks_of(self, channel: Channel, count: int = 1 << 62) -> Iterator[Array]:
        """The next `count` samples, or as many as there are: (samples, channels)."""
        columns, size = columns_of(channel, self.channels), _BLOCK_SAMPLES // self.channels
        while count and len(block := self.read(min(size, count), "float32", always_2d=True)):
            count -= len(block)
            yield block[:, columns]


@dataclass(frozen=True)
class SoundSource:
    """What libsndfile is to open: a path or an `Excerpt`, and the layout if it has no header."""

    content: Any
    layout: dict[str, Any] = field(default_factory=dict)
    was_decoded: bool = False

    def open(self) -> Stream:
        if isinstance(self.content, Excerpt):
            self.content.seek(0)
        return Stream(self.content, **self.layout)


def joined(blocks: Iterable[Array]) -> Array:
    """All the blocks, (samples, channels). Memory follows them, and not a header's claim."""
    content, width = bytearray(), 1
    for block in blocks:
        check_length(len(content) // 4 + block.size)
        content += np.ascontiguousarray(block, np.float32).data
        width = block.shape[1]
    return np.frombuffer(content, np.float32).reshape(-1, width)


def check_length(n_samples: int) -> None:
    """Refuse a signal that would fill the memory."""
    if n_samples > MAX_SAMPLES:
        raise ValueError(f"it is over the limit of {MAX_SAMPLES:,} samples; split it")


def columns_of(channel: Channel, n_channels: int) -> slice:
    """The channel that was asked for, or with None all of them."""
    if channel is None:
        return slice(None)
    index = {"a": 0, "b": 1}.get(channel.lower()) if isinstance(channel, str) else channel
    if not isinstance(index, Integral) or not 0 <= index < n_channels:
        raise ValueError(
            f"there is no channel {channel!r} among its {n_channels}; count from 0, or from 'a'"
        )
    return slice(int(index), int(index) + 1)


def miscounted(claimed: int, held: int, unit: str) -> str:
    """The warning for a header that is wrong about a file that seems whole."""
    return (
        f"its header counts {claimed} {unit} but it holds {held}, and all were read; "
        "check how the audio ends, and save it again"
    )


def cut_short(claimed: float, held: float, unit: str) -> ValueError:
    """The error for a file that lacks its end."""
    return ValueError(
        f"the file is truncated: its header claims {claimed} {unit} but it holds {held}; "
        "copy or download it again"
    )


def is_slightly_short(claimed: int, held: int, header_size: int) -> bool:
    """Whether so few bytes are missing that the writer more likely miscounted than was cut off."""
    return claimed - held <= min(header_size, claimed // 100)
