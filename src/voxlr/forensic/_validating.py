"""Validating a system in a case's conditions."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from voxlr._audio import as_sequence
from voxlr._core import Array, as_ids, warn
from voxlr.calibration import UnreliableCalibrationWarning, llr_bounds
from voxlr.forensic._provenance import software
from voxlr.forensic._reference import Reference
from voxlr.forensic._remedies import Remedies
from voxlr.forensic._validation import Validation
from voxlr.metrics import cllr
from voxlr.pipeline import Doubt, Examined, System

_MAX_RECORDINGS, _FEW_SPEAKERS = 2000, 20
# By chance, LRs that know nothing can cost a little under 1.
_USELESS = 0.95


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
        Its `compare` gives a case's LLR. `voxlr.io.save` keeps it for later cases.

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
        raise ValueError(f"system is {system!r:.80}; give one from pipeline.pretrained or train")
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
    owners, conditions, occasions, kinds = (column[found.rows.recordings] for column in columns)
    reference = Reference.of(found, owners, conditions, occasions, kinds, work)
    llrs, labels = reference.cross_validated(progress), reference.labels

    pair = reference.speakers[reference.trials[0]], reference.speakers[reference.trials[1]]
    if doubts := list(_doubts(llrs, labels, pair[0])):
        warn("this validation is weak: " + ". Also, ".join(doubts), UnreliableCalibrationWarning)
    if found.losses:
        doubts.append(f"the validation left out {_left_out(found.losses)}")
    steps = [speech.all_steps() for speech in found.rows.audio or ()]
    if steps and np.isfinite(found.measures["bandwidth"]).all():
        remedies = Remedies.of(found, conditions, np.array(list(map(bool, steps))))
        reference = replace(reference, remedies=remedies)
    sides = {"known": ~columns[1], "questioned": columns[1]}
    return Validation(
        llrs,
        _bounds(llrs, labels, np.array(pair)),
        genders is not None,
        any(steps) or reference.n_copies > 0,
        {name: _condition(found, is_member, steps) for name, is_member in sides.items()},
        _method(reference, has_sessions=sessions is not None, has_steps=any(steps)),
        tuple(doubts),
        date.today().isoformat(),
        software(found),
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


def _left_out(losses: Sequence[Doubt]) -> str:
    causes = Counter(loss.condition for loss in losses)
    summary = ", ".join(f"{cause}: {number:,}" for cause, number in causes.items())
    return f"{len(losses):,} of its recordings ({summary})"


def _condition(found: Examined, is_member: Array, steps: list[tuple[str, ...]]) -> str:
    """`is_member` has an entry for each recording that was given, and `steps` one for each row."""
    rows = np.flatnonzero(is_member[found.rows.recordings])
    seconds, lost = found.rows.seconds[rows], [x for x in found.losses if is_member[x.index]]
    lengths = f", with {seconds.min():.1f} to {seconds.max():.1f} s of speech each"
    lines = [
        f"{is_member.sum():,} recordings were given, and {is_member.sum() - len(lost):,} were used"
        f"{lengths * bool(np.isfinite(seconds).all())}.",
        f"The software left out {_left_out(lost)}." * bool(lost),
    ]
    chains = Counter(steps[row] for row in rows if steps and steps[row])
    for chain, count in chains.most_common():
        lines.append(f"Simulated: {count:,} of those used went through {', then '.join(chain)}.")
    return "\n".join(filter(None, lines))


def _method(reference: Reference, *, has_sessions: bool, has_steps: bool) -> str:
    n_speakers, n_groups = len(np.unique(reference.speakers)), reference.groups.max() + 1
    copies = (
        f"Of the questioned recordings, {reference.n_copies:,} came from the same recording as a "
        "known one."
    )
    unknown = " So a condition seems to be simulated, by steps that the software did not see."
    sentences = [
        f"The system was tested on {n_speakers:,} speakers.",
        (copies + unknown * (not has_steps)) * bool(reference.n_copies),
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
