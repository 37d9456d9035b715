"""Recordings of any accepted kind, as frames from the right front end."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from voxlr._lazy import Lazy, LazyMapping, as_lazy
from voxlr._parallel import map_chunks, progress_bar
from voxlr._trials import known_as
from voxlr._validation import Array
from voxlr.features import FrontEnd
from voxlr.gmm._model import as_frames


@dataclass(frozen=True, eq=False, repr=False)
class Extracted(Lazy[Array]):
    """Frames in memory. Like a feature store, they name the front end that made them."""

    front_end: FrontEnd


def is_audio(item: Any) -> bool:
    """Whether a recording is a pair (signal, sample_rate)."""
    return isinstance(item, tuple | list) and len(item) == 2 and isinstance(item[1], Real)


def frames_of(recordings: Sequence[Any], front_end: FrontEnd | None) -> Lazy[Array]:
    """Each recording's frames, made on demand."""
    if is_audio(recordings):
        raise ValueError("recordings is one recording; put it in a list")
    items = as_lazy(recordings, "recordings")
    stored = getattr(items, "front_end", None)
    if stored is None:
        sources = list(zip(items.names, items.sources, strict=True))
        return Lazy(partial(_load, items.load, front_end), sources, items.names)
    if stored != front_end:
        raise ValueError(
            f"the stored features come from {stored}, but the system needs "
            f"{front_end or 'the frames of its training'}; store them again with that"
        )
    return items


def joined(frames: Lazy[Array], groups: list[list[int]], names: list[str]) -> Lazy[Array]:
    """One run of frames for each group of recordings."""
    return Lazy(_join, [frames.take(group) for group in groups], names)


def extract_all(audio: Lazy, front_end: FrontEnd, n_jobs: int | None, progress: bool) -> Extracted:
    """Every recording's frames, made now."""
    frames = frames_of(audio, front_end)
    with progress_bar(progress, "features", len(frames)) as bar:
        chunks = map_chunks(list, frames, n_jobs, bar, processes=audio.is_in_files)
        loaded = [item for chunk in chunks for item in chunk]
    return Extracted(np.asarray, loaded, frames.names, front_end)


def look_up(recordings: Mapping[str, Any] | Sequence[Any], ids: Sequence[str]) -> Sequence[Any]:
    """The recordings with these ids. Side "a" of a recording may go by the recording's own id."""
    if isinstance(recordings, Lazy):
        recordings = LazyMapping(recordings)
    if not isinstance(recordings, Mapping):
        raise ValueError("recordings must be found by id; give a dict, or an io.AudioFolder")
    names = [known_as(name, recordings) for name in ids]
    if missing := [name for name in names if name not in recordings]:
        raise ValueError(
            f"{len(missing):,} id(s) of the trials have no recording, such as {missing[0]!r}; "
            "add those recordings or, for models, list their recordings in enrolments"
        )
    if hasattr(recordings, "select"):
        return recordings.select(names)
    return Lazy(recordings.__getitem__, names, names)


def _load(load: Callable[[Any], Any], front_end: FrontEnd | None, named: tuple[Any, Any]) -> Array:
    name, source = named
    item = load(source)
    if front_end is None:
        if is_audio(item):
            raise ValueError(
                f"recording {name} is audio, but the system was trained on frames and has no front "
                "end; extract its frames as for training"
            )
        if isinstance(item, str) or np.ndim(item) != 2:
            raise ValueError(f"recording {name} is neither audio nor frames; {_GIVE_AUDIO}")
        return as_frames(item, None, f"recording {name}")
    if not is_audio(item):
        raise ValueError(f"recording {name} is not audio; {_GIVE_AUDIO}")
    try:
        return front_end(*item)
    except ValueError as error:
        raise ValueError(f"recording {name}: {error}") from error


_GIVE_AUDIO = (
    "give a pair (signal, sample_rate), as io.read_audio(path) and io.audio_files(paths) do, "
    "or features from io.store_features"
)


def _join(frames: Lazy[Array]) -> Array:
    return np.concatenate(list(frames))
