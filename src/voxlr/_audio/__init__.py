"""Recordings: finding, reading and resampling them, and the one loop that encodes them."""

from __future__ import annotations

from voxlr._audio._encoding import Encoding, Step, encode
from voxlr._audio._file import AudioFile
from voxlr._audio._finding import find_audio
from voxlr._audio._picked import Picked
from voxlr._audio._protocols import (
    FRAMES,
    VECTORS,
    Detector,
    Encoder,
    check_detector,
    check_encoder,
    check_ready,
    is_same,
    stacked,
)
from voxlr._audio._reading import Samples, Span, read_audio
from voxlr._audio._recording import (
    NotAudioError,
    Recording,
    as_recordings,
    as_sequence,
    is_recording,
    named,
)
from voxlr._audio._resampling import resample
from voxlr._audio._segmentation import Segmentation, segmented
from voxlr._audio._signal import FULL_SCALE, as_floats, as_samples, without_offset
from voxlr._audio._source import Channel
from voxlr._audio._spans import audible, common, excerpt, gathered, merged, runs, without

__all__ = [
    "FRAMES",
    "FULL_SCALE",
    "VECTORS",
    "AudioFile",
    "Channel",
    "Detector",
    "Encoder",
    "Encoding",
    "NotAudioError",
    "Picked",
    "Recording",
    "Samples",
    "Segmentation",
    "Span",
    "Step",
    "as_floats",
    "as_recordings",
    "as_samples",
    "as_sequence",
    "audible",
    "check_detector",
    "check_encoder",
    "check_ready",
    "common",
    "encode",
    "excerpt",
    "find_audio",
    "gathered",
    "is_recording",
    "is_same",
    "merged",
    "named",
    "read_audio",
    "resample",
    "runs",
    "segmented",
    "stacked",
    "without",
    "without_offset",
]
