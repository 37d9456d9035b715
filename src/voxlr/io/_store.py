"""Features extracted once into a folder, and read back on demand."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from voxlr._audio import AudioFile
from voxlr._files import PathLike, atomic_write, read_npy
from voxlr._lazy import Lazy, as_lazy
from voxlr._parallel import map_chunks, progress_bar
from voxlr._validation import Array
from voxlr._warnings import warn
from voxlr.features import FrontEnd
from voxlr.io._archive import load, save

_FRONT_END, _INDEX = "front_end.npz", "index.npz"


@dataclass(frozen=True, eq=False, repr=False)
class FeatureStore(Lazy[Array]):
    """A sequence of recordings' frames, each read from disk when asked for.

    A slice, a mask or a list of indices gives a smaller store, and reads nothing.

    Attributes
    ----------
    front_end : FrontEnd
        What made the frames. The pipeline checks it.
    failures : dict
        The error of each recording that could not be stored, by name.
    """

    front_end: FrontEnd
    failures: Mapping[str, str]

    def __repr__(self) -> str:
        return f"FeatureStore({len(self)} recordings, {len(self.failures)} failed)"

    @property
    def ids(self) -> Array:
        """The name of each recording: its id, its path, or its position as text."""
        return np.array(self.names)

    @property
    def kept(self) -> Array:
        """Each recording's position in the audio that was given: ``speakers[store.kept]``."""
        return np.array([position for _, position in self.sources], dtype=int)


def store_features(
    audio: Sequence[tuple[Array, int]],
    folder: PathLike,
    front_end: FrontEnd,
    *,
    n_jobs: int | None = None,
    progress: bool = False,
) -> FeatureStore:
    """Extract each recording's features into a folder, unless they are already there.

    So the same call resumes an interrupted run, and redoes only audio files that changed. A
    recording that fails is named in a warning and in `failures`, and the rest are kept.

    Parameters
    ----------
    audio : sequence of (signal, sample_rate)
        Such as ``audio_files(paths)`` or a corpus's `audio`.
    folder : path
        Created if need be. On a cluster, every worker must see it at the same path.
    front_end : FrontEnd

    Examples
    --------
    >>> from voxlr.datasets import simulate
    >>> store_features(simulate(2, n_sessions=1, rng=0).audio, "features", FrontEnd(8000))
    FeatureStore(4 recordings, 0 failed)
    """
    items, root = as_lazy(audio, "audio"), Path(folder).absolute()
    if not isinstance(front_end, FrontEnd):
        raise ValueError(f"front_end is {front_end!r}; give a FrontEnd, such as FrontEnd(8000)")
    root.mkdir(parents=True, exist_ok=True)
    if not (root / _FRONT_END).exists():
        save(root / _FRONT_END, front_end)
    elif (stored := load(root / _FRONT_END)) != front_end:
        raise ValueError(
            f"{folder} holds features of {stored}, not {front_end}; use another folder"
        )

    with progress_bar(progress, "features", len(items)) as bar:
        work = partial(_store_chunk, root, front_end)
        chunks = map_chunks(work, items, n_jobs, bar, processes=items.is_in_files)
        files, errors = zip(*(outcome for chunk in chunks for outcome in chunk), strict=True)
    names = [str(name) for name in items.names]
    failures = {name: error for name, error in zip(names, errors, strict=True) if error}
    if failures:
        first = "; ".join(f"{name}: {error}" for name, error in list(failures.items())[:3])
        report = f"{len(failures)} of {len(names)} recordings failed, starting with {first}"
        if not any(files):
            raise ValueError(report)
        warn(f"{report}. The rest are stored: align their labels with labels[store.kept]")
    save(root / _INDEX, {"ids": np.array(names), "files": np.array(files), "failures": failures})
    return open_features(root)


def open_features(folder: PathLike) -> FeatureStore:
    """Open the recordings of the last `store_features` that finished in a folder."""
    root = Path(folder).absolute()
    if not (root / _INDEX).exists():
        raise FileNotFoundError(f"{folder} has no finished features; run store_features on it")
    index = load(root / _INDEX)
    kept = np.flatnonzero(index["files"] != "").tolist()
    sources = [(str(root / index["files"][position]), position) for position in kept]
    names = index["ids"][kept].tolist()
    return FeatureStore(_read_frames, sources, names, load(root / _FRONT_END), index["failures"])


def _store_chunk(root: Path, front_end: FrontEnd, audio: Lazy) -> list[tuple[str, str]]:
    """Each recording's file, or its error. A failure to write, as on a full disk, is raised."""
    outcomes = []
    for source in audio.sources:
        try:
            recording = None if audio.load is AudioFile.read else _as_audio(audio.load(source))
            name = f"{_digest(source, recording)}.npy"
            is_done = (root / name).exists()
            frames = None if is_done else front_end(*(recording or source.read()))
        except (OSError, ValueError) as error:
            outcomes.append(("", str(error) or repr(error)))
            continue
        if frames is not None:
            with atomic_write(root / name) as file:
                np.save(file, frames)
        outcomes.append((name, ""))
    return outcomes


def _as_audio(item: Any) -> tuple[Array, int]:
    if not isinstance(item, tuple | list) or len(item) != 2:
        raise ValueError(
            "it is not a pair (signal, sample_rate); for paths, use audio_files(paths)"
        )
    return np.ascontiguousarray(item[0]), item[1]


def _digest(source: Any, recording: tuple[Array, int] | None) -> str:
    """A name that changes with the audio: from a file's size and time, or else from the samples."""
    if recording is None:
        state = os.stat(source.path) if not source.path.endswith("|") else source.read()
        content = repr((*vars(source).values(), state.st_size, state.st_mtime_ns)).encode()
    else:
        signal, sample_rate = recording
        content = f"{signal.dtype} {signal.shape} {sample_rate}".encode() + signal.tobytes()
    return hashlib.sha256(content).hexdigest()[:32]


def _read_frames(source: tuple[str, int]) -> Array:
    path = source[0]
    with open(path, "rb") as file:
        try:
            return read_npy(file, os.fstat(file.fileno()).st_size)
        except ValueError as error:
            raise ValueError(
                f"{path} is damaged ({error}); delete it and run store_features again"
            ) from error
