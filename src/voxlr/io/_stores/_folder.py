"""A store's folder: what fills it, who may write to it, and its index."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from voxlr._audio import FRAMES, VECTORS, Detector, Encoder, Recording, check_ready, encode, is_same
from voxlr._core import Entry, Lazy, PathLike, Stored, digest, entries_by_id, warn
from voxlr.diarization import find_voices
from voxlr.features import quality
from voxlr.io._saved._objects import load, save
from voxlr.io._stores import _index
from voxlr.io._stores._cache import PATTERN, Cache, claim, erase_all_but, read_array, stem
from voxlr.io._stores._identity import identified, merged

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
            files = Cache(self.root, self.kind, detector.id)
            options: dict[str, Any] = {"n_jobs": n_jobs, "progress": progress, "cache": files}
            found = encode(
                recordings, detector, encoders, measure=quality, find_voices=find_voices, **options
            )
            home, real, new = digest(self.root.resolve())[:8], cache(os.path.realpath), []
            for at, channels in groupby(found, lambda made: made.origin):
                item = _index.listed(recordings[at].name, list(channels), home)
                new.append(identified(item, recordings[at], real))
            both, new = merged(_index.from_arrays(old) if "ids" in old else [], new)
            own, is_kept = self._arrays(new, old), any(item.is_kept for item in new)
            if is_kept or "ids" in old:
                self._save(self._arrays(both, old, own), old)
        if failed := [f"{item.name}: {item.error}" for item in new if item.error]:
            report = f"{len(failed)} of {len(new)} recordings failed, starting with "
            report += "; ".join(failed[:3])
            if not is_kept:
                raise ValueError(report)
            warn(f"{report}. The rest are stored: align their labels with labels[store.kept]")
        return self._fields(own, encoders[self.kind], detector, recordings)

    def open(self) -> dict[str, Any]:
        """The fields of a store of all that the index lists."""
        index, path = self._finished_index(), self.root / _DETECTOR
        detector = load(path) if path.exists() else None
        return self._fields(index, load(self.root / _MAKERS[self.kind]), detector)

    def remove(self, ids: list[str], own: dict[str, tuple[Entry, ...]]) -> set[tuple[str, Any]]:
        """Erase recordings or sides, and give their (id, channel). A name in `own` means those."""
        with FileLock(self.root / _LOCK):
            index, doomed = self._finished_index(), set()
            known = entries_by_id(Stored(**self._fields(index)))
            try:
                for name in ids:
                    found = own.get(name) or known.get(name)
                    if not found or (entry := found[0]).recording not in known:
                        raise KeyError(
                            f"{self.root} has no one recording under the id {name!r}, so none "
                            "was removed; see the ids of the opened store"
                        )
                    is_whole = name in (entry.recording, *entry.aliases)
                    doomed.add((entry.recording, None if is_whole else entry.channel))
                rest = [_index.without(item, doomed) for item in _index.from_arrays(index)]
                self._save(self._arrays(rest, index), index)
            finally:
                # So a removal that was killed halfway is finished by trying it again.
                erase_all_but(self.root, self._finished_index()["files"].tolist())
        return doomed

    def _fields(
        self, index: dict[str, Any], encoder: Any = None, detector: Any = None, audio: Any = None
    ) -> dict[str, Any]:
        made = {"_encoders": {self.kind: encoder}, "detector": detector, "_audio": audio}
        return {"load": read_array, "_folder": self} | _index.fields_of(index, self.root) | made

    def _arrays(self, recordings: list[_index.Listed], *others: dict[str, Any]) -> dict[str, Any]:
        index = _index.to_arrays(recordings)
        return _index.with_vectors(index, self.root, *others) if self.kind == VECTORS else index

    def _save(self, index: dict[str, Any], old: dict[str, Any]) -> None:
        # Format version 1 wrote no notes, and its arrays must be found once they are unlisted.
        claim(self.root, map(stem, set(old.get("files", ())) - {"", *index["files"]}))
        save(self.root / _INDEX, index)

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

    def _finished_index(self) -> dict[str, Any]:
        index, word = self._read_index(), _WORDS[self.kind]
        if "ids" not in index or not (self.root / _MAKERS[self.kind]).exists():
            raise FileNotFoundError(f"{self.root} has no finished {word}; run store_{word} on it")
        return index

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
