"""The one table: a row for each voice of each recording."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self, TypeAlias, TypedDict

import numpy as np

from voxlr._core import TRANSIENT, Array, Lazy, part, with_columns
from voxlr.features import Quality

Items: TypeAlias = Lazy[Array] | Array

# In seconds. Less is no evidence, unless a system's own recordings are as short.
LEAST_SPEECH = 0.5
# `voices` is the number of voices in a row's recording, and `count` is the row's share of it.
_MEASURES = (*(item.name for item in fields(Quality)), "lost_band", "voices", "count")


class Work(TypedDict):
    """The options of every long step."""

    n_jobs: int | None
    progress: bool


QUIET = Work(n_jobs=None, progress=False)


def as_measures(known: Array | int) -> Array:
    """A table with every measure, from one with some, or for so many rows. NaN is unknown."""
    table = with_columns(np.empty(known, []) if isinstance(known, int) else known, _MEASURES)
    for name in "voices", "count":
        table[name][np.isnan(table[name])] = 1
    return table


def spread(rows: Array, mask: Array, fill: float) -> Array:
    """The rows at the places of a mask, with `fill` elsewhere."""
    result = np.full((len(mask), rows.shape[1]), fill, rows.dtype)
    result[mask] = rows
    return result


@part("voices")
@dataclass(frozen=True, eq=False)
class Voices:
    """Columns, in the order of the `recordings`, which are positions in what the user gave.

    A recording that cannot be used has one row, with the error among the `failures`. The others
    have "" there. `items` has the frames and the vectors, by kind. Rows from audio have `channels`
    and `spans`, and `audio` if that is still at hand. Copies for training have `scenes`.
    """

    names: Array
    recordings: Array
    measures: Array
    failures: Array
    items: Mapping[str, Any] = field(default_factory=dict, metadata=TRANSIENT)
    channels: Any = field(default=None, metadata=TRANSIENT)
    spans: Any = field(default=None, metadata=TRANSIENT)
    audio: Any = field(default=None, metadata=TRANSIENT)
    scenes: Any = field(default=None, metadata=TRANSIENT)

    def __len__(self) -> int:
        return len(self.recordings)

    def __getitem__(self, rows: Array) -> Self:
        """By indices, or by a mask."""
        if rows.dtype == bool and rows.all():
            return self
        return self._combined(lambda column: column[rows], self)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        def joined(*columns: Any) -> Any:
            return Lazy.chain(columns) if isinstance(columns[0], Lazy) else np.concatenate(columns)

        return parts[0] if len(parts) == 1 else cls._combined(joined, *parts)

    @classmethod
    def _combined(cls, function: Any, *parts: Self) -> Self:
        columns = {name: [vars(one)[name] for one in parts] for name in vars(parts[0])}
        items = columns.pop("items")
        known = {name: own for name, own in columns.items() if all(x is not None for x in own)}
        return cls(
            **{name: function(*own) for name, own in known.items()},
            items={kind: function(*(one[kind] for one in items)) for kind in items[0]},
        )

    @property
    def seconds(self) -> Array:
        """Of speech. They are NaN for a ready vector, and for a recording that was not read."""
        return self.measures["speech_seconds"]

    @property
    def is_usable(self) -> Array:
        return self.failures == ""

    @property
    def is_unread(self) -> Array:
        """Whether each row failed before its speech could be measured."""
        return ~self.is_usable & np.isnan(self.seconds)

    @property
    def is_first(self) -> Array:
        """Whether each row is the first of its recording."""
        return np.diff(self.recordings, prepend=-1) != 0

    def usable(self) -> Self:
        return self[self.is_usable]

    def without(self, is_dropped: Array) -> Self:
        """Less some voices, as if they had not spoken. A recording that has no other keeps one."""
        if not is_dropped.any():
            return self
        left, measures = (
            np.bincount(self.recordings, ~is_dropped)[self.recordings],
            self.measures.copy(),
        )
        measures["count"] = 1 / left.clip(1)
        measures["voices"] = np.minimum(measures["voices"], left.clip(1))
        return replace(self, measures=measures)[~is_dropped | (self.is_first & (left == 0))]

    def heard_alone(self) -> Self:
        """Without the voices that hardly speak but over another. No LLR can be had of those."""
        return self.without(self.is_usable & (self.seconds < LEAST_SPEECH))

    def as_speakers(self) -> Self:
        """For recordings that each stand for one speaker: one of several voices fails."""
        own = self.heard_alone()
        kept = own[own.is_first | (own.measures["voices"] == 1)]
        several: Any = ValueError("it holds several voices")
        return replace(kept, failures=np.where(kept.measures["voices"] > 1, several, kept.failures))

    def distinct(self) -> Self:
        """Each voice once. Of microphones that hear the same, the one with most voices stays."""
        is_kept = np.ones(len(self), bool)
        is_repeated = np.bincount(self.recordings)[self.recordings] > self.measures["voices"]
        for recording in np.unique(self.recordings[is_repeated]):
            rows = np.flatnonzero(self.recordings == recording)
            sizes = np.bincount(self.channels[rows], 1 + self.seconds[rows] / 1e6)
            is_kept[rows] = self.channels[rows] == sizes.argmax()
        return self[is_kept]

    def totals(self, count: int) -> Array:
        """Of so many models, which the `recordings` number: all their speech, and its quality."""
        own, models = self.measures[self.is_usable], self.recordings[self.is_usable]
        totals, seconds = as_measures(count), own["speech_seconds"] * own["count"]
        weights = np.nan_to_num(seconds, nan=1) + 1e-9
        sums = np.bincount(models, weights, count)
        for name in _MEASURES:
            totals[name] = np.bincount(models, weights * own[name], count) / (sums + 1e-300)
        totals["speech_seconds"] = np.bincount(models, seconds, count)
        totals["count"] = np.bincount(models, own["count"], count)
        totals[sums == 0] = as_measures(1)
        return totals
