"""A validation, and the cases that it gives."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from voxlr._core import PLACE, Array, digest, warn
from voxlr._stats import percentiles
from voxlr.forensic._provenance import software
from voxlr.forensic._reference import Reference
from voxlr.forensic._sides import Side, Speech
from voxlr.metrics import cllr
from voxlr.pipeline import ConditionWarning

_CLEAR = np.log(5)


@dataclass(frozen=True, eq=False, repr=False)
class Validation:
    """How a system does in one case's conditions, from `validate`.

    Attributes
    ----------
    llrs : (trials,)
        In the natural log, with no bounds. Each comes from a centring and a calibration that saw
        neither of its speakers.
    bounds : (float, float)
        The lowest and the highest LLR that a case can get. They are those of
        `voxlr.calibration.llr_bounds`, but an LR is never above one more than the number of pairs
        of different speakers, nor its inverse above one more than the number of speakers.
    is_within_gender : bool
        Whether different speakers were paired only within a gender.
    is_simulated : bool
        Whether any of its recordings are known to be degraded, or to be copies of others.
    conditions : mapping from str to str
        For "known" and "questioned", in plain words: the recordings that were used, those that
        were left out and why, and the steps that simulated the condition.
    method : str
        What was done, in plain words.
    date : str
        The day on which it was made, as in ISO 8601.
    software : mapping from str to str
        The system's parts with their digests, and the versions of the libraries.
    doubts : tuple of str
        Everything that weakens it.

    See Also
    --------
    validate : Gives one.
    voxlr.io.save : Saves one for later cases. The file holds no audio and no recording's name.
    voxlr.report.write_validation : A page on these LLRs alone.
    """

    llrs: Array
    bounds: tuple[float, float]
    is_within_gender: bool
    is_simulated: bool
    conditions: Mapping[str, str]
    method: str
    doubts: tuple[str, ...]
    date: str = field(metadata=PLACE)
    software: Mapping[str, str] = field(metadata=PLACE)
    _reference: Reference

    @property
    def labels(self) -> Array:
        """True for each trial whose sides are of one speaker."""
        return self._reference.labels

    @property
    def trials(self) -> tuple[Array, Array]:
        """The place of each trial's known recording among those given, and of its questioned."""
        known, questioned = self._reference.recordings[np.array(self._reference.trials)]
        return known, questioned

    @property
    def model_speakers(self) -> Array:
        """The speaker of each trial's known recording."""
        return self._reference.speakers[self._reference.trials[0]]

    @property
    def test_speakers(self) -> Array:
        """The speaker of each trial's questioned recording."""
        return self._reference.speakers[self._reference.trials[1]]

    @cached_property
    def digest(self) -> str:
        """The SHA-256 of its system, its data and its fits. Saving and loading keep it."""
        return digest((self._reference.found.digest, self))

    def __repr__(self) -> str:
        speakers = set(self._reference.speakers[np.union1d(*self._reference.trials)])
        head = (
            f"Validation: Cllr {cllr(self.llrs, self.labels):.3f} in {len(self.llrs):,} trials of "
            f"{len(speakers)} speakers; it supports LRs "
            f"from 1/{np.exp(-self.bounds[0]):,.0f} to {np.exp(self.bounds[1]):,.0f}"
        )
        return "\n  - ".join([head, *self.doubts])

    def compare(self, known: Any, questioned: Any) -> Case:
        """Weigh the evidence that a case's known and questioned recordings are of one speaker.

        A recording is not used if it has no speech or several voices, if it is unlike the
        validation's recordings of its side, or if it is on both sides. A `ConditionWarning` then
        says so, and names the `voxlr.degrade` steps that would suit an unlike one. One that cannot
        be read is an error.

        Parameters
        ----------
        known, questioned : recording, or sequence of recordings
            Each is a path, a pair (signal, sample_rate), or one voice of a recording:
            ``(recording, turns[turns.speaker == name])``. Several give the mean of their pairs'
            LLRs, since the validation has tried only single pairs.

        Returns
        -------
        case : Case
            Its `llr` is None if one side has no recording left.
        """
        reference = self._reference
        first = Side.of("known", known, reference)
        second = Side.of("questioned", questioned, reference)
        sides = first, second = first, second.apart_from(first)
        doubts = [*first.doubts(), *second.doubts()]
        if any(item.refusal for side in sides for item in side.speech):
            outcome = "" if first.used and second.used else "this case has no LR: "
            warn(outcome + ". Also, ".join(doubts), ConditionWarning)
        made = first.speech, second.speech, software(first.found), self
        if not first.used or not second.used:
            return Case(None, None, None, None, (*doubts, *self.doubts), *made)

        shared = (reference.shared_groups(side.found, side.traces, side.used) for side in sides)
        lines = reference.lines
        if without := set().union(*shared):
            lines = reference.lines_without(without)
            doubts.append(
                "a recording of the case is also among the validation's, so its speaker there was "
                "left out of this LR's centring and calibration"
            )
        scores = reference.case_scores([(side.found, side.used) for side in sides], without)
        each, llrs = lines[0, 0] + lines[0, 1] * scores, lines @ [1, scores.mean()]
        if each.min() < -_CLEAR and each.max() > _CLEAR:
            doubts.append(
                "some pairs of the recordings clearly support one hypothesis and some the other, "
                "so one side may hold more than one speaker; compare its recordings one by one"
            )
        llr, low, high = np.clip([llrs[0], *percentiles(llrs[1:], 0.95)], *self.bounds).tolist()
        if llr != llrs[0]:
            doubts.append(
                "the calibration gives a stronger LR than a validation of this size supports, so "
                "the LR is held at the bound"
            )
        return Case(llr, low, high, float(llrs[0]), (*doubts, *self.doubts), *made)


@dataclass(frozen=True, eq=False, repr=False)
class Case:
    """The evidence of one case, from `Validation.compare`.

    Attributes
    ----------
    llr : float or None
        In the natural log, and within the validation's bounds. It is None if no recording of one
        side could be used, and `doubts` then says why.
    low, high : float or None
        Its 95 % interval, from drawing the calibration's speakers anew. It is bounded too.
    unbounded_llr : float or None
        What the calibration gave. Past the bounds it is an extrapolation, and is not to be quoted.
    doubts : tuple of str
        Everything that weakens the result, with the validation's doubts last.
    known, questioned : tuple of Speech
        Each side's recordings.
    software : mapping from str to str
        What compared them. A saved validation may have been made with other versions.
    validation : Validation
        What it rests on.

    See Also
    --------
    voxlr.report.write_case : Writes it as a page.
    """

    llr: float | None
    low: float | None
    high: float | None
    unbounded_llr: float | None
    doubts: tuple[str, ...]
    known: tuple[Speech, ...]
    questioned: tuple[Speech, ...]
    software: Mapping[str, str]
    validation: Validation

    def __repr__(self) -> str:
        head = "Case: no LR"
        if self.llr is not None:
            head = (
                f"Case: LR {np.exp(self.llr):.3g}; LLR {self.llr:.2f} [{self.low:.2f}, "
                f"{self.high:.2f}], a 95 % interval"
            )
        return "\n  - ".join([head, *self.doubts])
