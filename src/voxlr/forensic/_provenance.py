"""What a case records of its files and its software. Nothing here holds a folder's name."""

from __future__ import annotations

import hashlib
import os
import platform
from dataclasses import replace
from importlib import metadata
from pathlib import PureWindowsPath
from typing import NamedTuple

import numpy as np
import soundfile

from voxlr import __version__
from voxlr._audio import Picked, Recording, Samples, common, merged
from voxlr._core import Array
from voxlr.embeddings import Network
from voxlr.pipeline import Examined
from voxlr.speech import NeuralDetector

_LIBRARIES = "numpy", "scipy", "scikit-learn", "soundfile", "python_speech_features", "av"


class Origin(NamedTuple):
    """A recording's file or samples. Its times count from `start` seconds into that."""

    name: str
    sha256: str | None = None
    is_file: bool = False
    seconds: float | None = None
    start: float = 0.0
    n_channels: int = 1


def origin_of(recording: Recording, unnamed: str) -> Origin:
    """That of a file, of a file's content, or else of the samples as little-endian floats."""
    file, name, start, hasher = recording.file, unnamed, 0.0, hashlib.sha256()
    source = recording.loaded().source
    source = source.source if isinstance(source, Picked) else source
    content = getattr(source, "content", None)
    if file is None:
        signals, rate = source.sound()
        samples = (np.asarray(signal, "<f4").tobytes() for signal in signals.values())
        hasher.update(content or b"".join(samples))
    else:
        signals, rate = replace(file, channel=None, sample_rate=None, span=(0, None)).sound()
        name, start = _last_part(file.path), file.span[0]
        start = start / rate if isinstance(start, Samples) else start
        with open(file.path, "rb") as stream:
            hasher = hashlib.file_digest(stream, "sha256")
    seconds = max(map(len, signals.values())) / rate
    return Origin(name, hasher.hexdigest(), bool(file or content), seconds, start, len(signals))


def spans_of(speech: Recording) -> Array:
    """Its speech. A detector may run on into the silence around picked turns, which is none."""
    spans, source = speech.spans, speech.loaded().source
    if spans is None or not isinstance(source, Picked):
        return np.empty((0, 2)) if spans is None else spans
    spans = common(spans, merged(np.vstack(list(source.spans.values()))))
    return spans[spans[:, 1] > spans[:, 0]]


def given_spans(speech: Recording, origin: Origin) -> Array | None:
    """The turns, or the stretch of a file, that the user chose. They count from its start."""
    source = speech.loaded().source
    if isinstance(source, Picked):
        return merged(np.vstack(list(source.spans.values()))) + origin.start
    if speech.file is None or (origin.start == 0 and speech.file.span[1] is None):
        return None
    signals, rate = source.sound()
    return origin.start + np.array([[0, max(map(len, signals.values())) / rate]])


def software(found: Examined) -> dict[str, str]:
    """The system's parts with their digests, and the versions of what ran them."""
    system, libraries = found.system, list(_LIBRARIES)
    parts = {"System": f"id {system.id}, SHA-256 {found.digest}", "Scoring": found.scoring}
    if words := found.trained_on:
        parts["Training"] = f"{words[0].upper()}{words[1:]}."
    if isinstance(network := system.network, Network):
        name = _last_part(os.path.expandvars(network.path))
        parts["Speaker network"] = f"{name}, SHA-256 {network.digest}"
    elif network is not None:
        parts["Speaker network"] = f"a function with the id {network.id}; its weights are unknown"
    if system.front_end is not None:
        parts["Features"] = str(system.front_end)
    if isinstance(detector := system.detector, NeuralDetector):
        known = f"SHA-256 {detector.digest}" if detector.digest else f"id {detector.id}"
        parts["Speech detector"] = f"a segmentation network, {known}"
    elif detector is not None:
        parts["Speech detector"] = f"{type(detector).__name__}, id {detector.id}"
    if isinstance(network, Network) or isinstance(detector, NeuralDetector):
        libraries.append("onnxruntime")
    versions = [f"Python {platform.python_version()}", *filter(None, map(_version, libraries))]
    versions.append(f"libsndfile {soundfile.__libsndfile_version__}")
    return {"voxlr": __version__, **parts, "Libraries": ", ".join(versions)}


def _last_part(path: str) -> str:
    return PureWindowsPath(path).name  # It knows both separators.


def _version(name: str) -> str | None:
    try:
        return f"{name} {metadata.version(name)}"
    except metadata.PackageNotFoundError:
        return None
