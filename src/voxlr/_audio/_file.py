"""A recording that is still in its file."""

from dataclasses import dataclass

from voxlr._audio._reading import Channel, read_span
from voxlr._lazy import FileSource
from voxlr._validation import Array


@dataclass(frozen=True)
class AudioFile(FileSource):
    """How to read one recording. A worker gets this, and reads the samples itself."""

    path: str
    channel: Channel = None
    sample_rate: int | None = None
    span: tuple[float, float | None] = (0, None)

    def read(self) -> tuple[Array, int]:
        if self.path.endswith("|"):
            raise ValueError(
                f"{self.path!r} is a command, which voxlr never runs; "
                "put the audio file's path in its place"
            )
        return read_span(self.path, self.channel, self.sample_rate, self.span)
