"""From a score, and what is known of its two sides, to an LLR: one map and one fade."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from voxlr._core import Array, part
from voxlr.calibration import Calibration, ChannelMap
from voxlr.pipeline._scorers._protocol import Pairs
from voxlr.pipeline._voices import LEAST_SPEECH

# Speech of unknown length, as of a ready vector, counts as so many seconds.
_USUAL_SECONDS = 5
_MAPPED = "speech_seconds", "count", "lost_band", "novelty"


@part("limit")
@dataclass(frozen=True)
class Limit:
    """Evidence fades as a measure goes from `start` to `end`. `condition` names the doubt."""

    condition: str
    measure: str
    start: float
    end: float

    def excess(self, values: Array) -> Array:
        """From 0 to 1. What is unknown has none."""
        return np.nan_to_num((values - self.start) / (self.end - self.start)).clip(0, 1)


class Sides(NamedTuple):
    """Of each model or test: its measures, its place in the channel subspace, and its trust.

    Trust is the share of its evidence that counts. `excess` has a row for each limit.
    """

    measures: Mapping[str, Array]
    channels: Array
    excess: Array
    trust: Array

    @staticmethod
    def join(parts: Sequence[Sides]) -> Sides:
        """Of several folds, whose subspaces may differ in rank."""
        measures = {
            key: np.concatenate([x.measures[key] for x in parts]) for key in parts[0].measures
        }
        rank = max(x.channels.shape[1] for x in parts)
        channels = [np.pad(x.channels, ((0, 0), (0, rank - x.channels.shape[1]))) for x in parts]
        return Sides(
            measures, np.vstack(channels), np.empty(0), np.hstack([x.trust for x in parts])
        )

    @property
    def for_map(self) -> tuple[Array, Array]:
        seconds, count, lost, novelty = map(self.measures.__getitem__, _MAPPED)
        seconds = np.nan_to_num(seconds, nan=_USUAL_SECONDS)
        measures = 1 / (1 + seconds), 1 - 1 / np.maximum(count, 1), lost, np.tanh(novelty.clip(0))
        return np.nan_to_num(np.column_stack(measures)), self.channels


@part("evidence")
@dataclass(frozen=True, eq=False)
class Evidence:
    """What a calibration saw, and what it made of that.

    Less the `centre`, a descriptor times `channels` is its place in the channel subspace, and times
    `whitening` its length shows its novelty. A calibration that saw only whole recordings has the
    `narrow_limits`. Without a `map`, the LLR is a function of the score alone. `strangers` has the
    median of their scores, and its distance from the 16th percentile.
    """

    map: ChannelMap | None = None
    centre: Array | None = None
    channels: Array | None = None
    whitening: Array | None = None
    limits: tuple[Limit, ...] = ()
    narrow_limits: tuple[Limit, ...] = (Limit("duration", "speech_seconds", 2.0, 1.0),)
    least_speech: float = LEAST_SPEECH
    strangers: tuple[float, float] | None = None

    def sides(
        self,
        table: Array,
        descriptors: Array | None,
        limits: tuple[Limit, ...],
        shift: Array | None = None,
        usual_novelty: float = 0,
    ) -> Sides:
        """A descriptor that is unknown, or NaN, counts as a usual one.

        A `shift` of the centre makes a population familiar, but its channel no better.
        """
        measures = {name: table[name] for name in table.dtype.names or ()}
        channels, novelty = np.zeros((len(table), 0), np.float32), np.full(len(table), np.nan)
        if self.centre is not None:
            known = np.broadcast_to(self.centre, (len(table), len(self.centre)))
            centred = (known if descriptors is None else descriptors) - known
            centred = np.nan_to_num(centred.astype(np.float32), copy=False)
            moved = centred if shift is None else centred - shift.astype(np.float32)
            channels, white = centred @ self.channels, moved @ self.whitening
            novelty = np.log(np.vecdot(white, white), out=novelty, where=centred.any(axis=1))
        measures |= {"novelty": novelty - usual_novelty, "channel": np.vecdot(channels, channels)}
        excess = np.array([limit.excess(measures[limit.measure]) for limit in limits])
        past = excess.max(axis=0) if limits else np.zeros(len(table))
        is_enough = ~(measures["speech_seconds"] < self.least_speech)
        return Sides(measures, channels, excess, (1 - past**2 * (3 - 2 * past)) * is_enough)

    def llrs(
        self, scores: Array, line: Calibration, models: Sides, tests: Sides, trials: Pairs
    ) -> Array:
        """Before they fade."""
        if self.map is None:
            return line(scores)
        return self.map(scores, models.for_map, tests.for_map, trials=trials)


def faded(llrs: Array, models: Sides, tests: Sides, trials: Pairs) -> Array:
    """The LLRs times the trust in both sides, in place."""
    rows, columns = trials or ((..., None), ...)
    for trust in models.trust[rows], tests.trust[columns]:
        if trust.min(initial=1) < 1:
            llrs *= trust
            llrs += 0.0  # That makes 0 of -0.
    return llrs
