"""A store's folder: what fills it, who may write to it, and its index."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from voxlr._audio import FRAMES, VECTORS, Detector, Encoder, Recording, check_ready, encode, is_same
from voxlr._core import Lazy, PathLike, warn
from voxlr.diarization import find_voices
from voxlr.features import quality
from voxlr.io._saved._objects import load, save
from voxlr.io._stores import _index
from voxlr.io._stores._cache import PATTERN, Cache, read_array

_WORDS = {FRAMES: "features", VECTORS: "embeddings"}
_MAKERS = {FRAMES: "front_end.npz", VECTORS: "network.npz"}
_INDEX, _DETECTOR, _LOCK = "index.npz", "detector.npz", ".voxlr.lock"


class Folder:
    """A folder of one `kind`, frames or vectors."""

    def __init__(self, path: PathLike, kind: str) -> None:
        self.root, self.kind = Path(path).absolute(), kind

    def fill(
        self,
        recordings: Lazy[Recording],
        encoder: Encoder,
        detector: Detector,
        n_jobs: int | None,
        progress: bool,
    ) -> dict[str, Any]:
        """Store what is missing, and give the fields of a store of these recordings."""
        check_ready(encoder, detector)
        self.root.mkdir(parents=True, exist_ok=True)
        with self._writing(encoder, detector):
            old = self._read_index()
            encoders = {self.kind: self._claim(old, encoder, detector)}
            cache = Cache(self.root, self.kind, detector.id)
            options: dict[str, Any] = {"n_jobs": n_jobs, "progress": progress, "cache": cache}
            found = encode(
                recordings, detector, encoders, measure=quality, find_voices=find_voices, **options
            )
            new = _index.listed(recordings, found)
            if not any(entry.path for item in new for entry in item.entries):
                raise ValueError(_report(new))
            is_named = any(isinstance(name, str) for name in recordings.names)
            both = _index.merged(_index.from_arrays(old) if "ids" in old else [], new, is_named)
            own, index = _index.to_arrays(new), _index.to_arrays(both)
            if self.kind == VECTORS:
                own = _index.with_vectors(own, self.root, old)
                index = _index.with_vectors(index, self.root, old, own)
            save(self.root / _INDEX, index)
        fields = _index.fields_of(own, self.root)
        if fields["failures"]:
            warn(f"{_report(new)}. The rest are stored: align their labels with labels[store.kept]")
        made = {"_encoders": encoders, "detector": detector, "_audio": recordings}
        return {"load": read_array} | fields | made

    def open(self) -> dict[str, Any]:
        """The fields of a store of all that the index lists."""
        maker, word = self.root / _MAKERS[self.kind], _WORDS[self.kind]
        if "ids" not in (index := self._read_index()) or not maker.exists():
            raise FileNotFoundError(f"{self.root} has no finished {word}; run store_{word} on it")
        detector = load(self.root / _DETECTOR) if (self.root / _DETECTOR).exists() else None
        made = {"_encoders": {self.kind: load(maker)}, "detector": detector, "_audio": None}
        return {"load": read_array} | _index.fields_of(index, self.root) | made

    @contextmanager
    def _writing(self, encoder: Encoder, detector: Detector) -> Iterator[None]:
        """One writer at a time. A second is refused at once if it differs, and else waits."""
        lock = FileLock(self.root / _LOCK)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            self._check(encoder, detector)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def _read_index(self) -> dict[str, Any]:
        """The saved index. Until a run has finished, it has only the kind that was `begun`."""
        if not os.path.lexists(path := self.root / _INDEX):
            return {}
        message = (
            f"{path} is damaged, or is not a store's. If it is your own, use another folder. If "
            "not, delete it and store the recordings again, which encodes none of them twice"
        )
        try:
            index = load(path)
        except ValueError as error:
            if error.__cause__ is None:  # It is whole, and of a later release.
                raise
            raise ValueError(message) from error
        keys = set(index) if isinstance(index, dict) else set()
        if keys != {"begun"} and not ({"ids", "files"} < keys and keys & {"errors", "failures"}):
            raise ValueError(message)
        return index

    def _claim(self, index: dict[str, Any], encoder: Encoder, detector: Detector) -> Encoder:
        """Note what fills the folder, or check it against what did. Return the one to use."""
        maker = self.root / _MAKERS[self.kind]
        if "ids" in index or any(self.root.glob(PATTERN)):
            if not maker.exists():
                raise ValueError(
                    f"{self.root} holds stored recordings, but no {maker.name} to say what made "
                    "them; use another folder"
                )
            self._check(encoder, detector)
            # A front end of format version 1 equals today's, but leaves a DC offset in.
            encoder = load(maker) if self.kind == FRAMES else encoder
        else:
            own = {_MAKERS[index["begun"]], _DETECTOR} if index else set()
            for name in {*_MAKERS.values(), _DETECTOR} - own:
                if os.path.lexists(path := self.root / name):
                    raise ValueError(f"{path} is not a store's; move it, or use another folder")
            for name in own:
                (self.root / name).unlink(missing_ok=True)
            # Written first, this tells a later run that the next two files are the store's own.
            save(self.root / _INDEX, {"begun": self.kind})
        save(maker, encoder)
        save(self.root / _DETECTOR, detector)
        return encoder

    def _check(self, encoder: Encoder, detector: Detector) -> None:
        wanted = (_MAKERS[self.kind], _WORDS[self.kind], encoder)
        for name, word, given in wanted, (_DETECTOR, "the speech", detector):
            path = self.root / name
            if not path.exists():
                continue
            if not isinstance(stored := load(path), Detector) or not is_same(stored, given):
                raise ValueError(
                    f"{self.root} holds {word} of {stored}, not {given}; use another folder"
                )


def _report(recordings: list[_index.Listed]) -> str:
    failed = [item for item in recordings if item.error]
    first = "; ".join(f"{item.name}: {item.error}" for item in failed[:3])
    return f"{len(failed)} of {len(recordings)} recordings failed, starting with {first}"
