"""FFmpeg's frames, each at the time at which a player has it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from voxlr._audio._resampling import resample
from voxlr._audio._source import Channel, check_length, columns_of
from voxlr._core import Array

# Timestamps are rounded, and jitter. A frame that is later than this follows a pause.
_JITTER_SECONDS = 0.06


@dataclass
class _Run:
    """Frames of one rate and width, with no pause between them."""

    start: float
    rate: int
    width: int
    content: bytearray = field(default_factory=bytearray)

    def samples(self) -> Array:
        return np.frombuffer(self.content, np.float32).reshape(-1, self.width)


class Timeline:
    """A pause becomes silence, and no frame is dropped. Pauses take no memory until the end."""

    def __init__(self, channel: Channel) -> None:
        self.rate, self._width, self._n_channels, self._channel = 1, 1, 0, channel
        self._runs: list[_Run] = []
        self._end, self._latest, self._shift = 0.0, -np.inf, 0.0
        self._form: object = None

    def add(self, frame: Any, time: float | None) -> None:
        """A frame with no time follows the one before."""
        import av

        pause = 0.0 if time is None else self._pause_before(time)
        form = frame.sample_rate, frame.layout.name, frame.format.name
        if is_new := form != self._form:
            self._form, self._converter = form, av.AudioResampler("fltp")
            self._n_channels = max(self._n_channels, len(frame.layout.channels))
        planes = self._converter.resample(frame)[0].to_ndarray()
        if len(planes) > 1:
            planes = planes[columns_of(self._channel, len(planes))]
        if pause or is_new:
            self._runs.append(_Run(self._end + pause, frame.sample_rate, len(planes)))
            self.rate, self._width = (
                max(self.rate, frame.sample_rate),
                max(self._width, len(planes)),
            )
        self._end += pause + frame.samples / frame.sample_rate
        check_length(round(self._end * self.rate) * self._width)
        self._runs[-1].content += planes.T.tobytes()

    def samples(self) -> Array:
        """(samples, channels), at the highest rate. A mono stretch is on every channel."""
        if self._runs:
            columns_of(self._channel, self._n_channels)
        if len(self._runs) == 1 and self._runs[0].start == 0:
            return self._runs[0].samples()
        whole = np.zeros((round(self._end * self.rate), self._width), np.float32)
        for run in self._runs:
            block = np.transpose([resample(x, run.rate, self.rate) for x in run.samples().T])
            place = whole[round(run.start * self.rate) :, : None if run.width == 1 else run.width]
            place[: len(block)] = block[: len(place)]
        return whole

    def _pause_before(self, time: float) -> float:
        # Where files are joined end to end, the clock starts again.
        if time < self._latest - _JITTER_SECONDS:
            self._shift = self._end - time
        self._latest, pause = time, time + self._shift - self._end
        return pause if pause > _JITTER_SECONDS else 0
