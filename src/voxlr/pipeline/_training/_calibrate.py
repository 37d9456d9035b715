"""From heard recordings to a calibrated back end, with their speakers or with a guess at them."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from voxlr._audio import VECTORS
from voxlr._core import Array
from voxlr._stats import linked
from voxlr.calibration import (
    UnreliableCalibrationWarning,
    UnsupervisedCalibration,
    fit_unsupervised,
)
from voxlr.pipeline._back_end import PLAIN_COSINE, BackEnd
from voxlr.pipeline._doubts import warn_if_unreliable
from voxlr.pipeline._hearing import Encoders
from voxlr.pipeline._scorers._by_gender import ALL
from voxlr.pipeline._training._adapt import adapt, refine
from voxlr.pipeline._training._copies import as_pool, with_copies
from voxlr.pipeline._training._fit import centre_and_spread, fit, line_of
from voxlr.pipeline._training._labels import LEAST_SPEAKERS, Labels, deal_folds
from voxlr.pipeline._training._options import Options
from voxlr.pipeline._training._scorers import Trainer
from voxlr.pipeline._voices import Voices, Work

# With fewer speakers, a centring is more noise than centre.
_LEAST_TO_CENTRE = 10


def calibrate(
    encoders: Encoders, back_end: BackEnd, voices: Voices, labels: Labels, *how: Any
) -> BackEnd:
    """From what the back end was made with. `how` is the method, the seed and the work."""
    method, seed, work = how
    if back_end.origin == "calibrated":
        if labels.is_labelled:
            return refine(back_end, voices, labels, *how)
        moved = adapt(replace(back_end, correction=(1.0, 0.0)), voices, work)
        # Too few pairs for a fit of their own still adapt the LLRs.
        with suppress(ValueError):
            moved = replace(moved, calibration=_unlabelled(moved, voices, labels, method, work)[0])
        return moved

    scorers = PLAIN_COSINE if back_end.origin == "network" else back_end.scorers
    learns = back_end.origin == "network" and len(set(labels.speakers)) >= _LEAST_TO_CENTRE

    def trainer_for(pool: Voices, **options: Any) -> Callable:
        trainer = Trainer(Options(False, encoders.network), {}, seed, work, pool, labels, **options)
        return trainer if learns else lambda _: scorers

    fitted, _ = fit_anew(encoders, voices, labels, np.arange(len(voices)), trainer_for, 3, *how)
    if labels.is_labelled and not learns:
        # Scorers that learned nothing here need no folds, so the line can have every pair.
        scores, is_trial = _every_pair(fitted, voices, labels, work)
        is_target = labels.speakers[:, None] == labels.speakers
        fitted = replace(fitted, calibration=line_of(scores[is_trial], is_target[is_trial], method))
    return replace(fitted, origin=back_end.origin)


def fit_anew(
    encoders: Encoders,
    voices: Voices,
    labels: Labels,
    rows: Array,
    trainer_for: Callable[..., Callable],
    n_folds: int,
    method: str,
    seed: int,
    work: Work,
) -> tuple[BackEnd, Voices]:
    """A back end that is calibrated on these rows, and the pool that it has learned from."""
    rng, pool = np.random.default_rng(seed), as_pool(voices)
    if labels.is_labelled:
        folds = deal_folds(labels, n_folds, rng)
        pool = with_copies(encoders, pool, labels, rows, folds, seed, work)
        return fit(pool, labels, folds, rows, trainer_for(pool), method, seed, work), pool

    def refitted(back_end: BackEnd) -> tuple[UnsupervisedCalibration, Array, Array]:
        # Only the last fit's verdict is the system's.
        with warnings.catch_warnings(action="ignore", category=UnreliableCalibrationWarning):
            return _unlabelled(back_end, voices[rows], labels.take(rows), method, work)

    has_vectors, scorers = VECTORS in voices.items, trainer_for(pool)(labels.are(ALL))
    line, scores, is_trial = refitted(BackEnd.of(scorers))
    if (is_doubted := not line.reliable) and has_vectors:
        scorers = trainer_for(pool, is_doubted=True)(labels.are(ALL))
        line, scores, is_trial = refitted(BackEnd.of(scorers))
    # Where the fit has doubts, groups that seldom part a speaker serve for the folds.
    odds = scores - np.quantile(scores, 0.9) if is_doubted else line(scores)
    guessed = labels.with_speakers(rows, linked(odds, 0.5 if is_doubted else line.target_share))
    folds = deal_folds(guessed, n_folds, rng)
    if not is_doubted and guessed.recurs.sum() >= LEAST_SPEAKERS:
        pool = with_copies(encoders, pool, guessed, rows, folds, seed, work)
    if len(pool) == len(voices):
        fitted = fit(pool, guessed, folds, rows, lambda _: scorers, None, seed, work)
        evidence = replace(fitted.evidence, strangers=centre_and_spread(scores[is_trial]))
        fitted = replace(fitted, calibration=line, evidence=evidence)
        warn_if_unreliable(fitted)
        return fitted, pool
    with warnings.catch_warnings(action="ignore", category=UnreliableCalibrationWarning):
        fitted = fit(pool, guessed, folds, rows, trainer_for(pool), "logistic", seed, work)
    line = refitted(fitted)[0] if has_vectors else line
    return replace(fitted, calibration=line, n_speakers=None), pool


def _every_pair(
    back_end: BackEnd, voices: Voices, labels: Labels, work: Work
) -> tuple[Array, Array]:
    """The score of each voice against each, and which of those pairs are trials."""
    models = back_end.enrol_each(voices, labels.genders, work)
    genders = models.genders if labels.genders is None else labels.genders
    is_trial = (genders[:, None] == genders) & (labels.sessions[:, None] != labels.sessions)
    return back_end.score(models, voices, None, work), is_trial


def _unlabelled(
    back_end: BackEnd, voices: Voices, labels: Labels, method: str, work: Work
) -> tuple[UnsupervisedCalibration, Array, Array]:
    """The fit, and then `_every_pair`."""
    scores, is_trial = _every_pair(back_end, voices, labels, work)
    trials = np.nonzero(is_trial)
    return fit_unsupervised(scores[trials], model=method, trials=trials), scores, is_trial
