"""A store's index: its recordings in order, and one row for each of their channels and voices."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from string import ascii_lowercase
from typing import Any, NamedTuple

import numpy as np

from voxlr._audio import Encoding, stacked
from voxlr._core import Entry, digest, table_of, with_side
from voxlr.io._stores._cache import read_file, stem

_COLUMNS = "ids", "origins", "paths", "contents", "homes"


class Listed(NamedTuple):
    """One recording. One that was removed leaves a blank, so that the rest keep their numbers.

    `key` is its identity, `content` a digest of its samples, and `home` one of the path that the
    store then had. `aliases` are the other names that it was given. The last two are not saved.
    """

    name: str = ""
    key: str = ""
    path: str = ""
    content: str = ""
    home: str = ""
    aliases: tuple[str, ...] = ()
    error: str = ""
    entries: Sequence[Entry] = ()
    earlier_key: str = ""  # As format version 3 wrote it.
    is_out_of_reach: bool = False

    @property
    def is_kept(self) -> bool:
        return any(entry.path for entry in self.entries)

    @property
    def names(self) -> tuple[str, ...]:
        return self.name, *self.aliases, *map(self.id_of, self.entries)

    def id_of(self, entry: Entry) -> str:
        if len(self.entries) == 1:
            return self.name
        side = ascii_lowercase[entry.channel : entry.channel + 1] or str(entry.channel)
        return with_side(self.name, side)


def listed(name: object, channels: Sequence[Encoding], home: str) -> Listed:
    """What a run made of one recording, with each array's path relative to the folder."""

    def entry_of(made: Encoding) -> Entry:
        path = "" if made.error else next(iter(made.items.values()))
        measures, voices = table_of([made.measures])[0], tuple(map(entry_of, made.voices))
        return Entry(path, made.origin, "", made.channel, measures, made.spans, voices)

    return Listed(
        name if isinstance(name, str) else "",
        content=_content(next(iter(made.items.values()), "") for made in channels),
        home=home,
        error="; ".join(str(made.error) or repr(made.error) for made in channels if made.error),
        entries=list(map(entry_of, channels)),
        is_out_of_reach=isinstance(channels[0].error, OSError),
    )


def _content(files: Iterable[str]) -> str:
    stems = list(map(stem, files))
    return digest(stems)[:16] * all(stems)


def to_arrays(recordings: list[Listed]) -> dict[str, Any]:
    """The index as it is saved."""
    channels = [entry for item in recordings for entry in item.entries]
    # The voices' rows follow those of all the channels.
    entries = channels + [voice for entry in channels for voice in entry.voices]
    spans = [entry.spans for entry in entries if entry.spans is not None]
    measures = [dict(zip(e.measures.dtype.names, e.measures.item(), strict=True)) for e in entries]
    return {
        name: np.array([item[at] for item in recordings]) for at, name in enumerate(_COLUMNS)
    } | {
        "aliases": {str(row): item.aliases for row, item in enumerate(recordings) if item.aliases},
        "errors": {str(row): item.error for row, item in enumerate(recordings) if item.error},
        "n_channels": np.array([len(item.entries) for item in recordings]),
        "n_voices": np.array([len(entry.voices) for entry in channels], int),
        "files": np.array([entry.path for entry in entries], str),
        "channels": np.array([entry.channel for entry in entries], int),
        "quality": table_of(measures),
        "n_spans": np.array([-1 if e.spans is None else len(e.spans) for e in entries], int),
        "spans": np.vstack([np.empty((0, 2)), *spans]),
    }


def from_arrays(index: dict[str, Any]) -> list[Listed]:
    """The recordings of a saved index, of any layout."""
    index = index if "homes" in index else _from_earlier(index)
    ends = np.maximum(index["n_spans"], 0).cumsum().tolist()
    spans = [
        None if count < 0 else index["spans"][end - count : end]
        for end, count in zip(ends, index["n_spans"].tolist(), strict=True)
    ]
    positions = np.arange(len(index["ids"])).repeat(index["n_channels"])
    owners = np.r_[positions, positions.repeat(index["n_voices"])].tolist()
    names = index["ids"].tolist()
    aliases = [index["aliases"].get(str(row), ()) for row in range(len(names))]
    columns = owners, index["files"].tolist(), index["channels"].tolist(), index["quality"], spans
    entries = [
        Entry(path, at, names[at], channel, measures, speech, (), row, aliases[at])
        for row, (at, path, channel, measures, speech) in enumerate(zip(*columns, strict=True))
    ]
    voices = iter(entries[len(positions) :])
    channels = (
        entry._replace(voices=tuple(islice(voices, count))) if count else entry
        for entry, count in zip(entries, index["n_voices"].tolist(), strict=False)
    )
    texts = zip(*(index[name].tolist() for name in _COLUMNS), aliases, strict=True)
    return [
        Listed._make((*text, index["errors"].get(str(row), ""), [*islice(channels, n)], "", False))
        for row, (text, n) in enumerate(zip(texts, index["n_channels"].tolist(), strict=True))
    ]


def _from_earlier(index: dict[str, Any]) -> dict[str, Any]:
    """Version 3 could give two recordings one id. Version 2 had one channel, and 1 no quality."""
    count, names, files = len(index["ids"]), index["ids"].tolist(), index["files"].tolist()
    sizes, counts, rest = index.get("n_channels", np.ones(count, int)), Counter(names), iter(files)
    failed = [row for row, file in enumerate(files) if not file and "failures" in index]
    lacking = dict.fromkeys(("origins", "paths", "homes"), np.full(count, "")) | {
        "contents": np.array([_content(islice(rest, size)) for size in sizes]),
        "aliases": {str(row): (name,) for row, name in enumerate(names) if counts[name] > 1},
        "errors": {str(row): index["failures"][names[row]] for row in failed},
        "n_channels": sizes,
        "n_voices": np.zeros(sizes.sum(), int),
        "channels": np.zeros(count, int),
        "quality": table_of([{}] * count),
        "n_spans": np.full(count, -1),
    }
    ids = [name + f"#{row}" * (counts[name] > 1) for row, name in enumerate(names)]
    return lacking | index | {"ids": np.array(ids)}


def with_vectors(index: dict[str, Any], root: Path, *others: dict[str, Any]) -> dict[str, Any]:
    """The index with a copy of each embedding: from another index, or else from its file."""
    known = {
        name: vector
        for other in others
        if "vectors" in other
        for name, vector, count in zip(
            other["files"], other["vectors"], other["n_spans"], strict=True
        )
        if count >= 0  # Else it was stored whole, and its file may now be of its speech.
    }
    is_kept = index["files"] != ""
    kept = [known[x] if x in known else read_file(root / x) for x in index["files"][is_kept]]
    rows = stacked(kept) if kept else np.empty((0, 0))
    vectors = np.zeros((len(is_kept), rows.shape[1]), rows.dtype)
    vectors[is_kept] = rows
    return index | {"vectors": vectors}


def fields_of(index: dict[str, Any], root: Path) -> dict[str, Any]:
    """The fields of a store that holds the recordings of an index."""
    recordings = from_arrays(index)
    sources, names, failed, folder = [], [], [], f"{root}/"
    for item in recordings:
        for entry in item.entries:
            if entry.path:
                voices = tuple(voice._replace(path=folder + voice.path) for voice in entry.voices)
                sources.append(entry._replace(path=folder + entry.path, voices=voices))
                names.append(item.id_of(entry))
            elif item.error:
                failed.append(entry)
    failures = {item.name: item.error for item in recordings if item.error}
    private = {"_failed": tuple(failed), "_vectors": index.get("vectors")}
    return {"sources": sources, "names": names, "failures": failures} | private


def without(item: Listed, doomed: set[tuple[str, int | None]]) -> Listed:
    """Less each (id, channel), where None is all. A side leaves a blank, for the other's id."""
    entries = [
        Entry("", 0, "", entry.channel, table_of([{}])[0], None)
        if (item.name, entry.channel) in doomed
        else entry
        for entry in item.entries
    ]
    rest = item._replace(entries=entries)
    return Listed() if (item.name, None) in doomed or rest.is_kept < item.is_kept else rest
