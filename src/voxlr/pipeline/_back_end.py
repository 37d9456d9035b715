"""All that a system has learned: from voices to models, to their scores, and to LLRs."""

from __future__ import annotations

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from voxlr._core import Array, part, state
from voxlr._stats import row_blocks
from voxlr.calibration import Calibration
from voxlr.features import Quality
from voxlr.pipeline._evidence import Evidence, Limit, Sides
from voxlr.pipeline._scorers import _by_gender
from voxlr.pipeline._scorers._by_gender import ALL, ByGender, Enrolment
from voxlr.pipeline._scorers._normalization import Normalized
from voxlr.pipeline._scorers._protocol import Pairs
from voxlr.pipeline._scorers._vectors import Cosine
from voxlr.pipeline._voices import Voices, Work

_OF_QUALITY = {item.name for item in fields(Quality)} - {"speech_seconds"}
PLAIN_COSINE = (ByGender("cosine", {ALL: Normalized(Cosine())}),)


@part("adaptation")
@dataclass(frozen=True, eq=False)
class Adaptation:
    """What `adapt` moves: the centre, the limits, the scores' slope and offset, and novelty's 0."""

    shift: Array | None = None
    limits: tuple[Limit, ...] | None = None
    alignment: tuple[float, float] = (1.0, 0.0)
    usual_novelty: float = 0.0


@part("back-end")
@dataclass(frozen=True, eq=False)
class BackEnd:
    """Scorers, the weights of their fusion, and the evidence that a score then is.

    `origin` says what `calibrate` starts from. It moves a "calibrated" back end by an `adaptation`
    and a `correction`, which is a slope and an offset for the LLRs. It gives "scorers" their
    evidence anew, and a "network" its cosine too.
    """

    scorers: tuple[ByGender, ...] = PLAIN_COSINE
    weights: Array = field(default_factory=lambda: np.ones(1))
    origin: str = "network"
    calibration: Calibration | None = None
    n_speakers: int | None = None
    evidence: Evidence = field(default_factory=Evidence)
    adaptation: Adaptation = Adaptation()
    correction: tuple[float, float] = (1.0, 0.0)

    @classmethod
    def of(cls, scorers: tuple[ByGender, ...]) -> BackEnd:
        """With equal weights, and no calibration."""
        return cls(scorers, np.full(len(scorers), 1 / len(scorers)), "scorers")

    def __getstate__(self) -> dict[str, Any]:
        return state(self)

    def __str__(self) -> str:
        lines = []
        for scorer, weight in zip(self.scorers, self.weights, strict=True):
            share = f", weight {weight:.2f}" * (len(self.weights) > 1)
            for gender, branch in scorer.branches.items():
                lines.append(f"for {gender}: {branch.scorer}, {branch.normalizer}{share}")
        by = f", on {self.n_speakers} speakers" * (self.n_speakers is not None)
        lines.append(f"{self.calibration or 'no calibration'}{by}")
        return "\n  ".join(lines + [str(self.evidence.map)] * (self.evidence.map is not None))

    @cached_property
    def adapted_scorers(self) -> tuple[ByGender, ...]:
        if (shift := self.adaptation.shift) is None:
            return self.scorers
        return tuple(scorer.recentred(shift) for scorer in self.scorers)

    @property
    def limits(self) -> tuple[Limit, ...]:
        return self.evidence.limits if self.adaptation.limits is None else self.adaptation.limits

    @property
    def needs_quality(self) -> bool:
        """Whether a limit is on a measure that is not taken anyway."""
        return any(limit.measure in _OF_QUALITY for limit in self.limits)

    def enrol(self, voices: Voices, groups: list[Array], genders: Any, work: Work) -> Enrolment:
        """A model for each group of rows, of its given or its likelier gender."""
        return _by_gender.enrol(self.scorers, voices.items, groups, genders, work)

    def enrol_each(self, voices: Voices, genders: Any, work: Work) -> Enrolment:
        return self.enrol(voices, list(np.arange(len(voices))[:, None]), genders, work)

    def layers(
        self, models: Enrolment, voices: Voices, trials: Pairs, work: Work, every_kind: bool = False
    ) -> list[Array]:
        """Each scorer's normalised scores; or its scores under each kind that it allows."""
        scorers, items = self.adapted_scorers, voices.items
        layers = _by_gender.score(scorers, models, items, trials, work, every_kind=every_kind)
        return layers if every_kind else [_along(self.adaptation.alignment, x) for x in layers]

    def score(self, models: Enrolment, voices: Voices, trials: Pairs, work: Work) -> Array:
        """NaN for a model with no speech."""
        layers = self.layers(models, voices, trials, work)
        return layers[0] if len(layers) == 1 else np.tensordot(self.weights, layers, 1)

    def llrs(self, scores: Array, models: Sides, tests: Sides, trials: Pairs) -> Array:
        """Before they fade."""
        assert self.calibration is not None
        llrs = self.evidence.llrs(scores, self.calibration, models, tests, trials)
        return _along(self.correction, llrs)

    def among(self, voices: Voices, work: Work) -> tuple[Array, Sides]:
        """The LLR of each voice against each, in single precision and before they fade."""
        models, sides = self.enrol_each(voices, None, work), self.test_sides(voices)
        llrs = np.empty((len(voices), len(voices)), np.float32)
        for block in row_blocks(len(voices), len(voices), 1 << 21):
            rows = np.arange(block.start, block.stop)
            scores = self.score(models, voices[rows], None, work)
            llrs[block] = self.llrs(scores, sides, self.test_sides(voices[rows]), None).T
        return llrs, sides

    def describe(self, voices: Voices) -> Array:
        return _by_gender.describe(self.scorers, voices.items)

    def test_sides(self, voices: Voices) -> Sides:
        return self._sides(voices.measures, self.describe(voices) if len(voices) else None)

    def model_sides(self, models: Enrolment, totals: Array) -> Sides:
        sides = self._sides(totals, _by_gender.describe_models(self.scorers, models))
        return sides._replace(trust=sides.trust * (models.genders != ""))

    def with_calibration(self, calibration: Calibration) -> BackEnd:
        if not isinstance(calibration, Calibration) or np.ndim(getattr(calibration, "slope", 0)):
            raise ValueError(f"calibration is {calibration!r}; give a fit to one system's scores")
        evidence = replace(self.evidence, map=None, limits=self.evidence.narrow_limits)
        return BackEnd(
            self.scorers,
            self.weights,
            "network" if self.origin == "network" else "scorers",
            calibration,
            evidence=evidence,
            adaptation=replace(self.adaptation, limits=None),
        )

    def _sides(self, table: Array, descriptors: Array | None) -> Sides:
        moves = self.adaptation.shift, self.adaptation.usual_novelty
        return self.evidence.sides(table, descriptors, self.limits, *moves)


def _along(line: tuple[float, float], values: Array) -> Array:
    return values if line == (1, 0) else line[0] * values + line[1]
