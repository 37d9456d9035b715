"""A recording that is still in its file."""

from __future__ import annotations

import os
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from voxlr._audio._channels import Sound
from voxlr._audio._reading import WHOLE, Span, only_signal, read_sound
from voxlr._audio._sides import side_of
from voxlr._audio._source import Channel
from voxlr._audio._spans import merged
from voxlr._core import Array


@dataclass(frozen=True)
class AudioFile:
    """How to read one recording. A worker gets this, and reads the samples itself.

    With an `offset`, it is the WAV file that starts at that byte of a Kaldi archive. A span
    with no `channel` is read from the side of a call that talks in `turns`, its speaker's spans.
    """

    path: str
    channel: Channel = None
    sample_rate: int | None = None
    span: Span = WHOLE
    offset: int | None = None
    turns: tuple[Span, ...] = field(default=(), repr=False)

    def read(self) -> tuple[Array, int]:
        return only_signal(self.sound(), self.path)

    def sound(self) -> Sound:
        if self.path.endswith("|"):
            raise ValueError(
                f"{self.path!r} is a command, which voxlr never runs; "
                "put the audio file's path in its place"
            )
        sound = read_sound(self.path, self.channel, self.sample_rate, self.span, self.offset)
        if len(sound.signals) == 1 or not self.turns or self.span == WHOLE:
            return sound
        side = _side(self.path, self.turns, os.stat(self.path).st_ctime_ns)
        signal, rate = replace(self, channel=side).read()
        return Sound({side: signal}, rate)


@lru_cache(256)
def _side(path: str, turns: tuple[Span, ...], changed_at: int) -> int:
    """The whole call is read once for each speaker, and again if it changes."""
    sound = read_sound(path)
    try:
        return side_of(sound, merged(np.array(turns, float)))
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
