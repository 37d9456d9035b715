"""Many audio files, each read when it is asked for."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath

from voxlr._audio import AudioFile, Channel
from voxlr._files import PathLike
from voxlr._lazy import Lazy
from voxlr._validation import Array

SUFFIXES = frozenset(
    (".aif", ".aiff", ".au", ".caf", ".flac", ".mp3", ".nist", ".ogg", ".opus", ".sph", ".wav")
)


def audio_files(
    paths: Iterable[PathLike], *, channel: Channel = None, sample_rate: int | None = None
) -> Sequence[tuple[Array, int]]:
    """A sequence of ``(signal, sample_rate)`` that reads each file on demand, by `read_audio`."""
    if isinstance(paths, str | os.PathLike):
        raise ValueError("paths is one path; put it in a list, or use AudioFolder for a folder")
    names = [os.fspath(path) for path in paths]
    files = [AudioFile(os.path.abspath(name), channel, sample_rate) for name in names]
    return Lazy(AudioFile.read, files, names)


def find_audio(root: PathLike) -> list[PurePosixPath]:
    """The audio files under a folder, relative to it and sorted. Hidden ones are left out."""
    if not os.path.isdir(root):
        raise FileNotFoundError(f"{root} is not a folder; check the path")
    found, visited = [], set()
    for folder, subfolders, names in os.walk(root, followlinks=True):
        visited.add(os.path.realpath(folder))
        subfolders[:] = [
            name
            for name in sorted(subfolders)
            if name[0] != "." and os.path.realpath(os.path.join(folder, name)) not in visited
        ]
        inside = PurePosixPath(Path(folder).relative_to(root).as_posix())
        found += [inside / name for name in names if name[0] != "."]
    audio = sorted(path for path in found if path.suffix.lower() in SUFFIXES)
    if not audio:
        raise ValueError(f"{root} holds no file that ends in {', '.join(sorted(SUFFIXES))}")
    return audio


class AudioFolder(Mapping[str, tuple[Array, int]]):
    """The audio under a folder, by the ids of a trial list. Each file is read on demand.

    An id is a file's path inside the folder, or its name if that is unique, with or without the
    suffix. An id that names no file may end in a side, such as ``_A``, ``-b`` or ``:a``, which
    picks the channel.

    Parameters
    ----------
    root : path
    channel, sample_rate
        As for `read_audio`.
    """

    def __init__(
        self, root: PathLike, *, channel: Channel = None, sample_rate: int | None = None
    ) -> None:
        self._root, self._options = os.path.abspath(root), (channel, sample_rate)
        self._paths = find_audio(root)
        self._matches: dict[str, list[PurePosixPath]] = defaultdict(list)
        for path in self._paths:
            for name in {str(path), str(path.with_suffix("")), path.name, path.stem}:
                self._matches[name].append(path)

    def __getitem__(self, name: str) -> tuple[Array, int]:
        return self._file(name).read()

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self._split(name)[0] in self._matches

    def __iter__(self) -> Iterator[str]:
        return map(str, self._paths)

    def __len__(self) -> int:
        return len(self._paths)

    def __repr__(self) -> str:
        return f"AudioFolder({self._root!r}, {len(self)} files)"

    def select(self, ids: Iterable[str]) -> Sequence[tuple[Array, int]]:
        """The recordings with these ids, as a sequence that reads on demand."""
        names = list(ids)
        return Lazy(AudioFile.read, [self._file(name) for name in names], names)

    def _split(self, name: str) -> tuple[str, Channel]:
        name = name.replace("\\", "/").removeprefix("./")
        if name not in self._matches and (side := re.fullmatch("(.+)[-_:]([abAB])", name)):
            return side[1], side[2]
        return name, self._options[0]

    def _file(self, name: str) -> AudioFile:
        if name not in self:
            raise KeyError(f"{self._root} has no audio file for the id {name!r}")
        stem, channel = self._split(name)
        paths = [path for path in self._matches[stem] if str(path) == stem] or self._matches[stem]
        if len(paths) > 1:
            raise ValueError(
                f"the id {name!r} fits both {paths[0]} and {paths[1]}; use such a path"
            )
        return AudioFile(os.path.join(self._root, paths[0]), channel, self._options[1])
