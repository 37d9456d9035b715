"""A store's files for each signal: its array and its voices', and what was found of its speech."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from voxlr._audio import Encoding, Step
from voxlr._core import Array, Entry, PathLike, atomic_write, read_npy

PATTERN = f"{'[0-9a-f]' * 32}.npy"
_ARRAY, _NOTES = re.compile(r"[0-9a-f]{32}(-\d+)?\.npy"), re.compile(r"[0-9a-f]{32}\.json")
_DRAFT = re.compile(r"\.[0-9a-f]{32}\.partial")


@dataclass(frozen=True)
class Cache:
    """Does a signal's work only if its files are missing. Its item is the array's file's name."""

    root: Path
    kind: str
    detector_id: str

    def __call__(self, step: Step, signal: Array, rate: int, *, is_one_voice: bool) -> Encoding:
        name = _digest(signal, rate, " as one voice" * is_one_voice)
        if found := self._read(name):
            return found
        made = step(signal, rate)
        if made.error is not None and not made.is_silent:
            return replace(made, items={self.kind: _file(name, 0)})
        parts = [made, *made.voices]
        claim(self.root, [name])
        for row, item in enumerate(parts * (made.error is None)):
            with atomic_write(self.root / _file(name, row)) as file:
                np.save(file, item.items[self.kind])
        # This file is written last, and vouches for the others.
        notes = {"detector": self.detector_id, "error": made.error and str(made.error)}
        described = [[np.asarray(item.spans).tolist(), item.measures] for item in parts]
        with atomic_write(self.root / f"{name}.json") as file:
            file.write(json.dumps(notes | {"parts": described}).encode())
        return replace(self._encoding(name, described), error=made.error)

    def _read(self, name: str) -> Encoding | None:
        try:
            notes = json.loads((self.root / f"{name}.json").read_bytes())
            found = self._encoding(name, notes["parts"])
            if notes["detector"] != self.detector_id:
                return None
            if notes["error"]:
                return replace(found, error=ValueError(notes["error"]))
        except (FileNotFoundError, LookupError, TypeError, ValueError):
            return None
        files = (self.root / item.items[self.kind] for item in (found, *found.voices))
        return found if all(map(Path.exists, files)) else None

    def _encoding(self, name: str, described: list[Any]) -> Encoding:
        whole, *voices = (
            Encoding({self.kind: _file(name, row)}, np.reshape(spans, (-1, 2)), measures)
            for row, (spans, measures) in enumerate(described)
        )
        return replace(whole, voices=tuple(voices))


def stem(file: str) -> str:
    """What the names of a signal's files share."""
    return file[:32]


def claim(root: Path, stems: Iterable[str]) -> None:
    """Mark arrays as the store's own, by an empty file of notes where they have none."""
    for name in stems:
        if not _is_own(notes := root / f"{name}.json"):
            notes.write_bytes(b"")


def erase_all_but(root: Path, files: Iterable[str]) -> None:
    """Delete the files of every other signal, and what killed writes left."""
    kept, names, arrays = set(map(stem, files)), os.listdir(root), defaultdict(list)
    for name in filter(_ARRAY.fullmatch, names):
        arrays[stem(name)].append(name)
    doomed = list(filter(_DRAFT.fullmatch, names))
    for notes in filter(_NOTES.fullmatch, names):
        if stem(notes) not in kept and _is_own(root / notes):
            doomed += [*arrays[stem(notes)], notes]
    for name in doomed:
        (root / name).unlink(missing_ok=True)


def _is_own(notes: Path) -> bool:
    """A user's files may be named by digests too. Format version 2 noted only the quality."""
    try:
        text = notes.read_bytes()
    except FileNotFoundError:
        return False
    return not text or (text.startswith((b'{"detector": ', b'{"speech_seconds": ')))


def read_array(entry: Entry) -> Array:
    """An entry's features or embedding."""
    return read_file(entry.path)


def read_file(path: PathLike) -> Array:
    with open(path, "rb") as file:
        try:
            return read_npy(file, os.fstat(file.fileno()).st_size)
        except ValueError as error:
            raise ValueError(
                f"{path} is damaged ({error}); delete it and store the recordings again"
            ) from error


def _file(name: str, voice: int) -> str:
    """Of the whole signal, which is 0, or of one of its voices."""
    return f"{name}-{voice}.npy" if voice else f"{name}.npy"


def _digest(signal: Array, sample_rate: int, use: str) -> str:
    """A name from the samples. A file's path, size and time can stay while its audio changes."""
    hasher = hashlib.sha256(f"{signal.dtype} {signal.shape} {sample_rate}{use}".encode())
    hasher.update(np.ascontiguousarray(signal).data)
    return hasher.hexdigest()[:32]
