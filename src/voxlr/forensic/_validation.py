"""Validating a system in a case's conditions, and comparing the case's recordings under that."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from voxlr._audio import as_sequence
from voxlr._core import Array, as_ids, warn
from voxlr.calibration import UnreliableCalibrationWarning, llr_bounds
from voxlr.forensic._case import Case
from voxlr.forensic._comparison import case_llrs, shared_groups
from voxlr.forensic._provenance import software
from voxlr.forensic._reference import Reference
from voxlr.forensic._sides import Side
from voxlr.metrics import cllr
from voxlr.pipeline import ConditionWarning, Examined, System

_MAX_RECORDINGS, _FEW_SPEAKERS = 2000, 20
# By chance, LRs that know nothing can cost a little under 1.
_USELESS = 0.95
_CLEAR = np.log(5)
_QUIET: Any = {"n_jobs": None, "progress": False}


@dataclass(frozen=True, eq=False, repr=False)
class Validation:
    """How a system does in one case's conditions, from `validate`.

    Attributes
    ----------
    llrs : (trials,)
        In the natural log, with no bounds. Each comes from a centring and a calibration that saw
        neither of its speakers.
    labels : (trials,) of bool
        True where both sides are of one speaker.
    trials : (known indices, questioned indices)
        Each trial's two places in the recordings that were given.
    model_speakers, test_speakers : (trials,)
        The speaker of each trial's known recording, and of its questioned one.
    bounds : (float, float)
        The lowest and the highest LLR that a case can get. They are those of
        `voxlr.calibration.llr_bounds`, but an LR is never above one more than the number of pairs
        of different speakers, nor its inverse above one more than the number of speakers.
    is_within_gender : bool
        Whether different speakers were paired only within a gender.
    method : str
        What was done, in plain words.
    software : mapping from str to str
        The system's parts with their digests, and the versions of the libraries.
    doubts : tuple of str
        Everything that weakens it.

    See Also
    --------
    validate : Gives one.
    voxlr.report.write_validation : A page on these LLRs alone.
    """

    llrs: Array
    labels: Array
    trials: tuple[Array, Array]
    model_speakers: Array
    test_speakers: Array
    bounds: tuple[float, float]
    is_within_gender: bool
    method: str
    software: Mapping[str, str]
    doubts: tuple[str, ...]
    _reference: Reference

    def __repr__(self) -> str:
        head = (
            f"Validation: Cllr {cllr(self.llrs, self.labels):.3f} in {len(self.llrs):,} trials of "
            f"{len(np.union1d(self.model_speakers, self.test_speakers))} speakers; it supports LRs "
            f"from 1/{np.exp(-self.bounds[0]):,.0f} to {np.exp(self.bounds[1]):,.0f}"
        )
        return "\n  - ".join([head, *self.doubts])

    def compare(self, known: Any, questioned: Any) -> Case:
        """Weigh the evidence that a case's known and questioned recordings are of one speaker.

        A recording is not used if it has no speech or several voices, if it is unlike the
        validation's recordings of its side, or if it is on both sides. A `ConditionWarning` then
        says so. One that cannot be read is an error.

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
        reference, system = self._reference, self._reference.found.system
        first = Side.of("known", known, system, reference.likenesses[0], _QUIET)
        second = Side.of("questioned", questioned, system, reference.likenesses[1], _QUIET)
        sides = first, second = first, second.apart_from(first)
        doubts = [*first.doubts(), *second.doubts()]
        if any(item.refusal for side in sides for item in side.speech):
            outcome = "" if first.used and second.used else "this case has no LR: "
            warn(outcome + ". Also, ".join(doubts), ConditionWarning)
        if not first.used or not second.used:
            all_doubts = *doubts, *self.doubts
            return Case(None, None, None, None, first.speech, second.speech, all_doubts, self)

        if without := shared_groups(reference, sides):
            doubts.append(
                "a recording of the case is also among the validation's, so its speaker there was "
                "left out of this LR's centring and calibration"
            )
        each, found = case_llrs(reference, sides, without, _QUIET)
        if each.min() < -_CLEAR and each.max() > _CLEAR:
            doubts.append(
                "some pairs of the recordings clearly support one hypothesis and some the other, "
                "so one side may hold more than one speaker; compare its recordings one by one"
            )
        llr, low, high = np.clip([found.llr, found.low, found.high], *self.bounds).tolist()
        if llr != found.llr:
            doubts.append(
                "the calibration gives a stronger LR than a validation of this size supports, so "
                "the LR is held at the bound"
            )
        all_doubts = *doubts, *self.doubts
        return Case(llr, low, high, found.llr, first.speech, second.speech, all_doubts, self)


def validate(
    system: System,
    recordings: Sequence[Any],
    speakers: ArrayLike,
    is_questioned: ArrayLike,
    *,
    sessions: ArrayLike | None = None,
    genders: ArrayLike | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Validation:
    """Adapt a system to a case's two conditions, calibrate it, and test it on unseen speakers.

    Each known recording is tried against each questioned one of another session. Both are centred
    on their own condition's mean, and logistic regression turns the score into an LLR. With over 20
    speakers, each fit leaves out the groups of a trial's speakers, and not those two alone.

    Parameters
    ----------
    system : System
        Of any kind, trained on none of these speakers. Its own calibration is not used.
    recordings : sequence of up to 2,000 recordings
        Of the relevant population, in the case's conditions and of its lengths. Those with no
        speech or several voices, and files that cannot be read, are left out with a warning.
    speakers : (recordings,)
        Give 20 or more who are in both conditions. Under 8 are refused.
    is_questioned : (recordings,) of bool
        True where a recording is in the questioned recording's condition, and False in the known's.
    sessions : (recordings,), optional
        By default each recording is a session. A speaker's two recordings also count as one
        session if they come from one file, or if one is found to be a degraded copy of the other.
    genders : (recordings,), optional
        With them, different speakers are paired only within a gender.
    n_jobs : int, optional
        The number of workers; -1 is every core.
    progress : bool
        Whether to draw bars.

    Returns
    -------
    validation : Validation
        Its `compare` gives a case's LLR.

    See Also
    --------
    voxlr.degrade.apply : Makes recordings in a condition that you have none of.
    voxlr.calibration.cross_validate : For scores that come from elsewhere.

    References
    ----------
    Morrison, G. S. et al. (2021). Consensus on validation of forensic voice comparison. Science and
    Justice 61.

    Examples
    --------
    >>> from voxlr import datasets, pipeline
    >>> known = datasets.simulate(6, n_utterances=1, seconds=2, rng=1)
    >>> system = pipeline.train(
    ...     known.audio, n_components=8, compensation=None, normalization=None, calibration=None
    ... )
    >>> others = datasets.simulate(10, n_sessions=2, n_utterances=1, seconds=2)
    >>> validation = validate(system, others.audio, others.speakers, [False, True] * 10)
    >>> len(validation.llrs), int(validation.labels.sum())
    (100, 10)
    """
    if not isinstance(system, System):
        raise ValueError(f"system is {system!r:.80}; give one from pipeline.train or from_network")
    counted = (count := len(as_sequence(recordings, "recordings"))), "recordings"
    if count > _MAX_RECORDINGS:
        raise ValueError(
            f"{count:,} recordings make too many trials; give at most {_MAX_RECORDINGS:,}, with "
            "fewer of each speaker"
        )
    columns = (
        as_ids(speakers, "speakers", *counted),
        _as_conditions(is_questioned, count),
        as_ids(range(count) if sessions is None else sessions, "sessions", *counted),
        np.strings.lower(as_ids([""] * count if genders is None else genders, "genders", *counted)),
    )
    work: Any = {"n_jobs": n_jobs, "progress": progress}
    found = Examined.of(system, recordings, "recordings", work, must_read=False)
    found.warn()
    owners, conditions, visits, kinds = (column[found.rows.recordings] for column in columns)
    reference = Reference.of(found, owners, conditions, visits, kinds, work)
    llrs, labels = reference.cross_validated(progress), reference.labels

    pair = reference.speakers[reference.trials[0]], reference.speakers[reference.trials[1]]
    if doubts := list(_doubts(llrs, labels, pair[0])):
        warn("this validation is weak: " + ". Also, ".join(doubts), UnreliableCalibrationWarning)
    if found.losses:
        causes = Counter(loss.condition for loss in found.losses).items()
        summary = ", ".join(f"{cause}: {number}" for cause, number in causes)
        doubts.append(f"the validation left out {len(found.losses)} of its recordings ({summary})")
    return Validation(
        llrs,
        labels,
        (found.rows.recordings[reference.trials[0]], found.rows.recordings[reference.trials[1]]),
        *pair,
        _bounds(llrs, labels, np.array(pair)),
        genders is not None,
        _method(reference, has_sessions=sessions is not None),
        software(found),
        tuple(doubts),
        reference,
    )


def _as_conditions(is_questioned: Any, count: int) -> Array:
    values = np.asarray(is_questioned)
    if values.shape != (count,) or values.dtype.kind in "US" or not np.isin(values, (0, 1)).all():
        raise ValueError(f"is_questioned must have True or False for each of {count} recordings")
    if values.all() or not values.any():
        raise ValueError(
            f"is_questioned is {bool(values[0])} for every recording; give recordings in both of "
            "the case's conditions, with True for those like the questioned one"
        )
    return values.astype(bool)


def _bounds(llrs: Array, labels: Array, pairs: Array) -> tuple[float, float]:
    """`llr_bounds` counts trials as independent, but those of one pair of speakers are not."""
    lower, upper = llr_bounds(llrs, labels)
    pairs = np.sort(np.unique(pairs, return_inverse=True)[1].reshape(2, -1), axis=0)
    n_same, n_different = (np.unique(pairs[:, kind], axis=1).shape[1] for kind in (labels, ~labels))
    return max(lower, -float(np.log1p(n_same))), min(upper, float(np.log1p(n_different)))


def _doubts(llrs: Array, labels: Array, speakers: Array) -> Iterator[str]:
    if (count := len(np.unique(speakers[labels]))) < _FEW_SPEAKERS:
        yield (
            f"only {count} of the validation's speakers have same-speaker trials, too few to show "
            f"how speakers vary, so the intervals are too narrow; it needs {_FEW_SPEAKERS} or more"
        )
    if (cost := cllr(llrs, labels)) >= _USELESS:
        yield (
            f"the validation's Cllr is {cost:.2f}, so the system's LRs are hardly or no better "
            "than none in these conditions"
        )
    if llrs[labels].min() >= llrs[~labels].max():
        yield (
            "no same-speaker trial of the validation scores below a different-speaker one, so the "
            "size of an LR is a guess; it needs more speakers, or its sessions may not be separate"
        )


def _method(reference: Reference, *, has_sessions: bool) -> str:
    def described(is_member: Array) -> str:
        seconds = reference.found.rows.measures["speech_seconds"][is_member]
        lengths = f", with {seconds.min():.1f} to {seconds.max():.1f} s of speech each"
        count = len(np.unique(reference.found.rows.recordings[is_member]))
        return f"{count:,} recordings" + lengths * bool(np.isfinite(seconds).all())

    n_speakers, n_groups = len(np.unique(reference.speakers)), reference.groups.max() + 1
    sentences = [
        f"The system was tested on {n_speakers:,} speakers. The known condition had "
        f"{described(~reference.is_questioned)}. The questioned condition had "
        f"{described(reference.is_questioned)}.",
        f"Of those, {reference.n_copies:,} came from the same recording as a known one, as when "
        "a condition is simulated by degrading the other." * bool(reference.n_copies),
        "Each known recording was compared with each questioned one of another session.",
        "No sessions were stated, so each recording counted as one, unless it was found to be a "
        "copy of another." * (not has_sessions),
        "The system's score was centred on the mean of each side's condition, and calibrated by "
        "logistic regression. Both steps were fitted anew for each trial, without its speakers"
        + f" and the others in their groups, of which there were {n_groups}"
        * bool(n_groups < n_speakers)
        + ".",
    ]
    return " ".join(filter(None, sentences))
