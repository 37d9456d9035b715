"""Recordings that were encoded into a folder, as both `io` and `pipeline` see them."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from voxlr._core._checks import Array
from voxlr._core._lazy import Lazy


class Entry(NamedTuple):
    """One channel of a recording in a store. If it failed, it has no `path`.

    `measures` is a record with named fields. `spans` is None if its speech was never detected.
    Where the channel holds several `voices`, each has an entry of its own. `row` is its place in
    the store's `vectors_of`. `recording` is its recording's id, and `aliases` are the other names
    that it was stored under.
    """

    path: str
    position: int
    recording: str
    channel: int
    measures: Any
    spans: Array | None
    voices: tuple[Entry, ...] = ()
    row: int = -1
    aliases: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Stored(Lazy[Array]):
    """A sequence of `Entry`, what made them, and their audio while that is at hand."""

    failures: Mapping[str, str]
    detector: Any
    _encoders: Mapping[str, Any]
    _failed: tuple[Entry, ...]
    _audio: Lazy | None
    _vectors: Array | None
    _folder: Any

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self)} recordings, {len(self.failures)} failed)"

    def __getstate__(self) -> dict[str, Any]:
        # A worker gets a slice of the store, and must not get all the audio with it.
        state = {name: value for name, value in vars(self).items() if name != "_rows"}
        return state | {"_audio": None, "_failed": (), "_encoders": {}, "_vectors": None}

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, str):
            return self.select([index])[0]
        if isinstance(index, list | np.ndarray) and len(index) and isinstance(index[0], str):
            return self.select(index)
        return super().__getitem__(index)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name in self._rows

    @property
    def ids(self) -> Array:
        """The id of each in its folder, as text, with ``:a`` or ``:b`` for a side."""
        return np.array(self.names, str)

    @property
    def kept(self) -> Array:
        """Each one's position in the audio that was given: ``speakers[store.kept]``."""
        return np.array([entry.position for entry in self.sources], dtype=int)

    def select(self, ids: Iterable[str]) -> Self:
        """The recordings with these ids, in this order. ``store[id]`` reads one."""
        return self.take([self._row(str(name)) for name in ids])

    def remove(self, ids: str | Iterable[str]) -> Self:
        """Erase recordings from this store and from its folder: their names, arrays and voices.

        What changed files and interrupted runs left in the folder is deleted too. The rest keep
        their ids, and their positions in `kept`.

        Parameters
        ----------
        ids : str, or several
            Of recordings, failed ones too, or of sides. If one is unknown, none is removed. A span
            or a degraded copy of a recording has an id of its own.

        Returns
        -------
        store : FeatureStore or EmbeddingStore
            This store, without them.
        """
        given = [ids] if isinstance(ids, str | os.PathLike) else list(ids)
        if not all(isinstance(name, str | os.PathLike) for name in given):
            raise ValueError("ids must be text; for positions, give store.ids[positions]")
        doomed = self._folder.remove(list(map(str, given)), entries_by_id(self))

        def stays(entry: Entry) -> bool:
            return doomed.isdisjoint({(entry.recording, None), (entry.recording, entry.channel)})

        failed = tuple(filter(stays, self._failed))
        failures = {entry.recording: self.failures[entry.recording] for entry in failed}
        rest = self.take([row for row, entry in enumerate(self.sources) if stays(entry)])
        vars(self).pop("_rows")
        vars(self).update(vars(rest), _failed=failed, failures=failures)
        return self

    @cached_property
    def _rows(self) -> dict[str, list[int]]:
        # A call may have given one entry twice.
        by_id: dict[str, dict[object, int]] = defaultdict(dict)
        by_alias: dict[str, dict[object, int]] = defaultdict(dict)
        for row, (name, entry) in enumerate(zip(self.names, self.sources, strict=True)):
            side, place = str(name).removeprefix(entry.recording), (entry.recording, entry.channel)
            for key in str(name), entry.recording:
                by_id[key].setdefault(place, row)
            for key in (alias + end for alias in entry.aliases for end in ("", side)):
                by_alias[key].setdefault(place, row)
        return {key: list(rows.values()) for key, rows in (by_alias | by_id).items()}

    def _row(self, name: str) -> int:
        if name not in self._rows:
            cause = f", which failed: {self.failures[name]}" if name in self.failures else ""
            raise KeyError(f"the store has nothing under the id {name!r}{cause}; see its ids")
        if len(rows := self._rows[name]) > 1:
            found = ", ".join(f"{self.names[row]!r} at {row}" for row in rows)
            raise ValueError(f"the id {name!r} fits {found}; give one of those, or a position")
        return rows[0]


def makers_of(store: Stored) -> Mapping[str, Any]:
    """The encoder that filled a store, by the kind of its items."""
    return store._encoders


def vectors_of(store: Stored) -> Array | None:
    """A copy of all its embeddings in one array, which spares a file for each, if it has one."""
    return store._vectors


def audio_of(store: Stored) -> Lazy | None:
    """The recordings that were given, by `Entry.position`, unless only the folder was opened."""
    return store._audio


def entries_by_id(store: Stored) -> dict[str, tuple[Entry, ...]]:
    """Each side's entry, each recording's entries, and those of the recordings that failed."""
    found = {name: tuple(store.sources[row] for row in rows) for name, rows in store._rows.items()}
    # Two recordings under one id must not pass for the channels of one.
    found = {
        name: group for name, group in found.items() if group[0].position == group[-1].position
    }
    failed = {name: (e,) for e in store._failed for name in (e.recording, *e.aliases)}
    return failed | found
