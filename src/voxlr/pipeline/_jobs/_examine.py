"""What a system makes of recordings that each stand for one speaker, for `voxlr.forensic`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from voxlr._audio import FRAMES, Recording, is_recording
from voxlr._core import PLACE, TRANSIENT, Array, Lazy, as_lazy, digest, part
from voxlr.features import quality
from voxlr.pipeline._doubts import Doubt, judged, warn_of
from voxlr.pipeline._inputs import Inputs, unread
from voxlr.pipeline._scorers._by_gender import Enrolment
from voxlr.pipeline._system import System
from voxlr.pipeline._voices import QUIET, Voices, Work

# A validation takes the place of the system's calibration, and of the doubts about that.
_LOSSES = "unreadable", "no speech", "too little speech", "several voices"


@part("examined")
@dataclass(frozen=True, eq=False)
class Examined:
    """The `measures` and the `items` of the rows that can be scored.

    The rest is not saved: the whole `rows`, the `losses` of the recordings that have none, and as
    `sources` each recording that was given, if its audio is at hand.
    """

    system: System = field(metadata=PLACE)  # Its `digest` identifies what is used of it.
    measures: Array
    items: Mapping[str, Any]
    rows: Any = field(default=None, metadata=TRANSIENT)
    sources: Lazy[Recording] | None = field(default=None, metadata=TRANSIENT)
    losses: Sequence[Doubt] = field(default=(), metadata=TRANSIENT)

    @classmethod
    def of(
        cls, system: System, recordings: Any, name: str, work: Work = QUIET, *, must_read: bool
    ) -> Self:
        """With `must_read`, a recording that cannot be read is an error."""
        heard = Inputs.of(recordings, system._encoders, name, measure=quality).hear(work)
        heard, back_end = heard.as_speakers(), system._back_end
        if must_read and (errors := unread(heard)):
            raise errors[0]
        voices, _, doubts = judged(back_end, heard, "recording")
        rows = voices[~(voices.seconds < back_end.evidence.least_speech)]
        losses = {x.index: x for x in doubts if x.condition in _LOSSES}
        lost = [x for x in losses.values() if x.index not in rows.recordings]
        items = {kind: list(x) if kind == FRAMES else x for kind, x in rows.items.items()}
        return cls(system, rows.measures, items, rows, heard[heard.is_first].audio, lost)

    @staticmethod
    def is_one(system: System, given: Any) -> bool:
        """Whether this is one recording of the system's kind, and not a sequence of them."""
        n_axes = 2 if system._encoders.takes_frames else 1
        is_array = isinstance(given, np.ndarray) and given.dtype.kind in "fiu"
        return is_recording(given) or (is_array and given.ndim <= n_axes)

    @cached_property
    def descriptors(self) -> Array:
        """Each row's unit vector, or its frames' correlations."""
        describe = self.system._back_end.describe
        return describe(self._voices) if len(self.measures) else np.empty((0, 0))

    @property
    def sample_rate(self) -> int:
        """That at which audio is measured."""
        return self.system._encoders.sample_rate

    @property
    def trained_on(self) -> str:
        """What the system says of its training, or nothing."""
        return self.system._trained_on

    @property
    def scoring(self) -> str:
        """The system's way of scoring, in a line."""
        parts = (item.any for item in self.system._back_end.scorers)
        return "; ".join(f"{part.scorer}, {part.normalizer}" for part in parts)

    @property
    def digest(self) -> str:
        """The SHA-256 of everything that the scores depend on."""
        back_end = self.system._back_end
        # A digest skips a part that is its field's very default, which a loaded part never is.
        scorers = deepcopy(back_end.adapted_scorers)
        return digest((self.system._encoders, scorers, back_end.weights))

    def warn(self) -> None:
        """Name the recordings that were lost."""
        warn_of(self.losses)

    def bare(self) -> Examined:
        """Without the audio and the names."""
        return Examined(self.system, self.measures, self.items)

    def scores(self, other: Examined, work: Work = QUIET) -> Array:
        """Its rows against the other's: the mean of the scores with each side as the model."""
        score = self.system._back_end.score
        one_way = score(self._models, other._voices, None, work)
        back = one_way if other is self else score(other._models, self._voices, None, work)
        return (one_way + back.T) / 2

    @cached_property
    def _voices(self) -> Voices:
        places = np.arange(len(self.measures))
        items = {kind: as_lazy(x, kind) if kind == FRAMES else x for kind, x in self.items.items()}
        return Voices(places.astype(str), places, self.measures, np.full(len(places), ""), items)

    @cached_property
    def _models(self) -> Enrolment:
        return self.system._back_end.enrol_each(self._voices, None, QUIET)
