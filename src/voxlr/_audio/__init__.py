"""Reading and resampling one recording, which both `pipeline` and `io` need."""

from voxlr._audio._file import AudioFile
from voxlr._audio._reading import Channel, read_audio
from voxlr._audio._resampling import resample

__all__ = ["AudioFile", "Channel", "read_audio", "resample"]
