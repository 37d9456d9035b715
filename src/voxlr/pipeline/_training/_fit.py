"""Fitting a back end, on speakers and scenes that its scorers have not seen."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from voxlr._audio import VECTORS
from voxlr._core import Array
from voxlr._stats import wrongly_labelled
from voxlr.calibration import Calibration, fit_channel_map, fit_logistic, fit_supervised
from voxlr.metrics import min_cllr
from voxlr.pipeline._back_end import BackEnd
from voxlr.pipeline._doubts import Doubt, warn_of
from voxlr.pipeline._evidence import Evidence, Limit, Sides
from voxlr.pipeline._scorers._by_gender import ByGender, describe
from voxlr.pipeline._training._copies import WHOLE, nuisance_of
from voxlr.pipeline._training._folds import HeldOut, held_out
from voxlr.pipeline._training._labels import Labels
from voxlr.pipeline._voices import LEAST_SPEECH, Voices, Work
from voxlr.transforms import fit_whitening

# The ridge on the map's terms falls with the number of speakers.
_PENALTY = 0.05
# A fusion must save this share of its better part's cost, or the gain may be chance.
_LEAST_GAIN = 0.03
# A calibration answers for recordings down to this share of the shortest that it saw.
_SHORTER = 0.7
# So many unseen recordings lie within a limit. Novelty fades over a factor of the squared distance.
_WITHIN, _NOVELTY_WIDTH, _SHRINKAGE = 0.99, float(np.log(1.3)), 0.1
# With over half of the band lost, one or two scenes would have to stand for every such channel.
_BAND_MARGIN, _MOST_LOST, _BAND_WIDTH = 0.1, 0.5, 1.8
_LIMITED = "novelty", "lost_band", "channel", "speech_seconds"


def fit(
    pool: Voices,
    labels: Labels,
    folds: Array,
    rows: Array,
    scorers_on: Callable[[Array], tuple[ByGender, ...]],
    method: str | None,
    seed: int,
    work: Work,
) -> BackEnd:
    """From recordings and their copies, with trials among those `rows` and all copies.

    With no `method` there are no trials, so the back end gets only its limits.
    """
    everybody = np.ones(len(labels), bool)
    back_end = BackEnd.of(scorers_on(everybody))
    tried = pool[np.r_[rows, len(labels) : len(pool)]]
    evidence_on, unseen, is_whole = _subspaces(back_end, tried, labels, folds)
    evidence = _limited(evidence_on(everybody), unseen, is_whole, len(set(labels.populations)) > 1)
    if method is None:
        return replace(back_end, evidence=evidence)

    def fitted_on(is_used: Array) -> BackEnd:
        return replace(BackEnd.of(scorers_on(is_used)), evidence=evidence_on(is_used))

    found = held_out(tried, labels, folds, fitted_on, np.random.default_rng(seed), work)
    if found is None or len(set(found[0].labels[found[0].is_whole])) < 2:
        raise ValueError(
            "calibration needs two or more speakers of one gender, and a speaker with two or more "
            "sessions, in a fold; add such recordings, or pass calibration=None"
        )
    trials, sides = found
    weights = _fusion_weights(trials)
    trials = trials._replace(scores=trials.scores @ weights)
    trials = without_wrong_labels(trials, pool, labels) if labels.is_labelled else trials
    n_speakers = len(set(labels.speakers[trials.recordings[trials.labels, 0]]))
    whole = trials.where(trials.is_whole)
    line = line_of(whole.scores, whole.labels, method)
    pairs, both = tuple(trials.pairs.T), (sides.for_map, sides.for_map)
    options: Any = {"weights": trials.weights, "penalty": _PENALTY / n_speakers}
    channel_map = fit_channel_map(trials.scores, trials.labels, *both, pairs, **options)
    strangers = centre_and_spread(whole.scores[~whole.labels])
    evidence = replace(evidence, map=channel_map, strangers=strangers)
    return BackEnd(back_end.scorers, weights, "calibrated", line, n_speakers, evidence)


def line_of(scores: Array, labels: Array, method: str) -> Calibration:
    """The calibration of the score alone."""
    fit = fit_logistic if method == "logistic" else partial(fit_supervised, model=method)
    return fit(scores, labels)


def centre_and_spread(scores: Array) -> tuple[float, float]:
    """The median, and the spread below it, where no unknown target lies."""
    low, median = np.quantile(scores, [0.16, 0.5]).tolist()
    return median, median - low


def without_wrong_labels(trials: HeldOut, pool: Voices, labels: Labels) -> HeldOut:
    """Less the recordings that score against their own speaker as strangers do, with a warning."""
    whole = trials.where(trials.is_whole)
    rows = wrongly_labelled(whole.scores, whole.labels, whole.recordings[:, 0])
    message = "sounds unlike its speaker's other recordings, and is left out; check its label"
    warn_of(
        [
            Doubt(str(pool.names[x]), "recording", int(labels.positions[x]), "label", message, True)
            for x in rows
        ]
    )
    return trials.where(np.all(~np.isin(trials.recordings, rows), axis=1))


def _subspaces(
    back_end: BackEnd, pool: Voices, labels: Labels, folds: Array
) -> tuple[Callable[[Array], Evidence], Sides, Array]:
    """The channels and the whitening of any recordings; and each voice as other folds see it."""
    descriptors, is_whole = describe(back_end.scorers, pool.items), pool.scenes == WHOLE

    def evidence_on(is_used: Array, usual: float = 0) -> Evidence:
        is_own, nuisance = is_used[pool.recordings], nuisance_of(pool, descriptors, labels, is_used)
        centre = descriptors[is_own & is_whole].mean(axis=0, dtype=float)
        channels: Any = np.empty((len(centre), 0)) if nuisance is None else nuisance.inside.matrix
        if nuisance is not None and VECTORS not in pool.items:
            is_copy = is_own & ~is_whole
            channels = _regressed(descriptors[is_copy] - centre, pool.scenes[is_copy], channels)
        centred = descriptors[is_own] - centre
        squares = np.sum((centred @ channels) ** 2, axis=1)
        channels = channels / np.sqrt(squares.mean() + 1e-30)
        # With their mirror images, the descriptors have the centre as their mean.
        both = np.vstack([centred, -centred])
        whitening = fit_whitening(both, shrinkage=_SHRINKAGE).matrix / np.exp(usual / 2)
        return Evidence(None, centre, channels.astype("f4"), whitening.astype("f4"))

    parts, order = [], []
    for fold in np.unique(folds[pool.recordings]):
        inside = np.flatnonzero(folds[pool.recordings] == fold)
        evidence = evidence_on((folds != fold) | (len(inside) == len(pool)))
        parts.append(evidence.sides(pool.measures[inside], descriptors[inside], ()))
        order.append(inside)
    unseen = Sides.join(parts)
    # The whitening is scaled so that the median novelty of unseen recordings is 0.
    unseen.measures["novelty"][:] -= (usual := np.nanmedian(unseen.measures["novelty"]))
    return partial(evidence_on, usual=usual), unseen, is_whole[np.concatenate(order)]


def _regressed(centred: Array, scenes: Array, basis: Array) -> Array:
    """The matrix that best tells a descriptor's scene, as a place in the subspace.

    Frames' correlations vary by chance within it too, which a projection would take for a channel.
    """
    distinct, places = np.unique(scenes, return_inverse=True)
    means = np.array([centred[scenes == scene].mean(axis=0) for scene in distinct]) @ basis
    scatter = centred.T @ centred
    ridge = scatter.diagonal().mean() * np.eye(len(scatter))
    matrix = np.linalg.solve(scatter + ridge, centred.T @ means[places])
    # The weaker directions are lifted half way to the first.
    return matrix / np.sqrt((centred @ matrix).std(axis=0) + 1e-12)


def _limited(evidence: Evidence, unseen: Sides, is_whole: Array, is_varied: bool) -> Evidence:
    """With limits that nearly all unseen recordings keep: the whole ones, and their copies too."""

    def limits(rows: Array) -> Iterator[Limit]:
        novelty, lost, channel, seconds = (unseen.measures[name][rows] for name in _LIMITED)
        if (shortest := _SHORTER * float(np.quantile(seconds, 1 - _WITHIN))) > 0:
            yield Limit("duration", "speech_seconds", shortest, shortest / 2)
        median, upper, highest = np.nanquantile(novelty, [0.5, 0.84, _WITHIN]).tolist()
        # Few recordings do not show their tail, and a few stray ones must not stretch it.
        start = float(np.clip(highest, *(median + (upper - median) * np.array([3, 5]))))
        # A map that has met new populations holds further out.
        start += is_varied * _NOVELTY_WIDTH
        yield Limit("unfamiliar", "novelty", start, start + _NOVELTY_WIDTH)
        if (most := float(np.quantile(lost, _WITHIN))) >= 0:
            most = min(most + _BAND_MARGIN, _MOST_LOST)
            yield Limit("bandwidth", "lost_band", most, _BAND_WIDTH * most)
        if is_whole[rows].all() and (most := float(np.quantile(channel, _WITHIN))) > 0:
            yield Limit("unfamiliar", "channel", 1.5 * most, 3 * most)

    wide, narrow = tuple(limits(is_whole | True)), tuple(limits(is_whole))
    least = min([LEAST_SPEECH, *(limit.start for limit in narrow if limit.condition == "duration")])
    return replace(evidence, limits=wide, narrow_limits=narrow, least_speech=least)


def _fusion_weights(trials: HeldOut) -> Array:
    """The slopes of a logistic regression, none negative; or else the better part alone."""
    whole, parts = trials.where(trials.is_whole), np.eye(trials.scores.shape[1])
    if len(parts) == 1:
        return parts[0]
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        line = fit_logistic(trials.scores, trials.labels, weights=trials.weights)
    slopes = np.maximum(line.slope, 0)
    candidates = [*parts, slopes / slopes.sum()] if slopes.any() else list(parts)
    costs = np.array([min_cllr(whole.scores @ weights, whole.labels) for weights in candidates])
    costs[len(parts) :] /= 1 - _LEAST_GAIN
    return candidates[costs.argmin()]
