"""What a system makes of recordings that each stand for one speaker, for `voxlr.forensic`."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from voxlr._audio import Recording, is_recording
from voxlr._core import Array, Lazy, digest
from voxlr.features import quality
from voxlr.pipeline._doubts import Doubt, judged, warn_of
from voxlr.pipeline._inputs import Inputs, unread
from voxlr.pipeline._scorers._by_gender import Enrolment
from voxlr.pipeline._system import System
from voxlr.pipeline._voices import QUIET, Voices, Work

# A validation takes the place of the system's calibration, and of the doubts about that.
_LOSSES = "unreadable", "no speech", "too little speech", "several voices"


@dataclass(frozen=True, eq=False)
class Examined:
    """The `rows` that can be scored, and the `losses` of the recordings that have none.

    `sources` has each recording that was given, if its audio is at hand.
    """

    system: System
    rows: Voices
    names: Array
    sources: Lazy[Recording] | None
    losses: list[Doubt]

    @classmethod
    def of(cls, system: System, recordings: Any, name: str, work: Work, *, must_read: bool) -> Self:
        """With `must_read`, a recording that cannot be read is an error."""
        heard = Inputs.of(recordings, system._encoders, name, measure=quality).hear(work)
        heard, back_end = heard.as_speakers(), system._back_end
        if must_read and (errors := unread(heard)):
            raise errors[0]
        voices, _, doubts = judged(back_end, heard, "recording")
        rows, firsts = (
            voices[~(voices.seconds < back_end.evidence.least_speech)],
            heard[heard.is_first],
        )
        losses = [x for x in doubts if x.condition in _LOSSES and x.index not in rows.recordings]
        return cls(system, rows, firsts.names, firsts.audio, losses)

    @staticmethod
    def is_one(system: System, given: Any) -> bool:
        """Whether this is one recording of the system's kind, and not a sequence of them."""
        n_axes = 2 if system._encoders.takes_frames else 1
        is_array = isinstance(given, np.ndarray) and given.dtype.kind in "fiu"
        return is_recording(given) or (is_array and given.ndim <= n_axes)

    @cached_property
    def descriptors(self) -> Array:
        """Each row's unit vector, or its frames' correlations."""
        return self.system._back_end.describe(self.rows) if len(self.rows) else np.empty((0, 0))

    @cached_property
    def novelty(self) -> Array:
        """The system's own measure of each row. NaN is unknown."""
        return self.system._back_end.test_sides(self.rows).measures["novelty"]

    @property
    def scoring(self) -> str:
        """The system's way of scoring, in a line."""
        parts = (item.any for item in self.system._back_end.scorers)
        return "; ".join(f"{part.scorer}, {part.normalizer}" for part in parts)

    @property
    def digest(self) -> str:
        """The SHA-256 of everything that the scores depend on."""
        back_end = self.system._back_end
        return digest((self.system._encoders, back_end.adapted_scorers, back_end.weights))

    def warn(self) -> None:
        """Name the recordings that were lost."""
        warn_of(self.losses)

    def scores(self, other: Examined, work: Work) -> Array:
        """Its rows against the other's: the mean of the scores with each side as the model."""
        score = self.system._back_end.score
        one_way = score(self._models, other.rows, None, work)
        return (
            one_way + (one_way if other is self else score(other._models, self.rows, None, work)).T
        ) / 2

    @cached_property
    def _models(self) -> Enrolment:
        return self.system._back_end.enrol_each(self.rows, None, QUIET)
