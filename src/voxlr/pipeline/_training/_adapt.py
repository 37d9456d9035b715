"""Moving a back end towards a user's recordings, as far as their speakers support."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from voxlr._core import Array, special
from voxlr._stats import evenly, linked
from voxlr.pipeline._back_end import Adaptation, BackEnd
from voxlr.pipeline._evidence import Limit
from voxlr.pipeline._scorers._by_gender import ubms_of
from voxlr.pipeline._training._copies import as_pool, support
from voxlr.pipeline._training._fit import centre_and_spread, line_of, without_wrong_labels
from voxlr.pipeline._training._folds import held_out
from voxlr.pipeline._training._labels import Labels, codes, deal_folds
from voxlr.pipeline._voices import Voices, Work

# So many recordings are compared with each other: of vectors, and of frames.
MOST_ADAPTED, _MOST_OF_FRAMES = 2000, 100
_N_FOLDS, _STANDS_OUT = 3, 3
# One speaker's mean seldom lies further out than this, where a usual recording's lies at 1.
_CHANCE = 3
# How far another population usually moves the log of the LLRs' scale, and their offset.
_USUAL_CORRECTION = np.array([0.25, 1.0])


def adapt(back_end: BackEnd, voices: Voices, work: Work) -> BackEnd:
    """With the speakers that its own LLRs find. Without a calibration, each recording is one."""
    has_frames = bool(ubms_of(back_end.scorers))
    voices = voices[evenly(len(voices), _MOST_OF_FRAMES if has_frames else MOST_ADAPTED)]
    moved, everybody = replace(back_end, adaptation=Adaptation()), np.arange(len(voices))
    if back_end.calibration is None:
        return _moved(back_end, voices, everybody, work)
    llrs, sides = moved.among(voices, work)
    speakers = linked(llrs, 0.5)
    if sides.trust.mean() < 0.5:
        # Where LLRs fade, all may sound alike. From their own centre, speakers who recur stand out.
        moved = _moved(back_end, voices, everybody, work)
        scores = moved.score(moved.enrol_each(voices, None, work), voices, None, work)
        median, spread = centre_and_spread(scores)
        apart = linked(scores - (median + _STANDS_OUT * spread), 0.5)
        speakers = apart if np.sum(np.bincount(apart) > 1) > speakers.max() + 1 else speakers
    return _moved(back_end, voices, speakers, work)


def refine(
    back_end: BackEnd, voices: Voices, labels: Labels, method: str, seed: int, work: Work
) -> BackEnd:
    """Adapted to labelled speakers, with its LLRs corrected on their trials, if they give any."""
    start = replace(back_end, adaptation=Adaptation(), correction=(1.0, 0.0))
    rng = np.random.default_rng(seed)

    def moved(is_used: Array) -> BackEnd:
        return _moved(start, voices[is_used], labels.speakers[is_used], work)

    final, folds = moved(np.ones(len(voices), bool)), deal_folds(labels, _N_FOLDS, rng)
    pool = as_pool(voices)
    # A centre that has moved towards some speakers lowers their own scores, and nobody else's.
    found = held_out(pool, labels, folds, moved if folds.any() else lambda _: start, rng, work)
    if found is None:
        return final
    trials, sides = found[0]._replace(scores=found[0].scores @ start.weights), found[1]
    trials = without_wrong_labels(trials, pool, labels)
    llrs = start.llrs(trials.scores, sides, sides, (trials.pairs[:, 0], trials.pairs[:, 1]))
    count = len(set(labels.speakers[trials.recordings[trials.labels, 0]]))
    correction = _correction(llrs, trials.labels, trials.weights, count)
    line = line_of(trials.scores[trials.is_whole], trials.labels[trials.is_whole], method)
    return replace(final, calibration=line, n_speakers=count, correction=correction)


def _moved(back_end: BackEnd, voices: Voices, speakers: Array, work: Work) -> BackEnd:
    speakers, rows = codes(speakers), evenly(len(voices), _MOST_OF_FRAMES)
    count, known = speakers.max() + 1, back_end.evidence
    mean = np.average(back_end.describe(voices), 0, 1 / np.bincount(speakers)[speakers])
    centre = back_end.scorers[0].any.scorer.centre() if known.centre is None else known.centre
    # A shift that is far larger than chance gives needs fewer speakers to support it.
    size = 0 if known.whitening is None else np.sum(((mean - centre) @ known.whitening) ** 2)
    share = support(count * np.clip(10 * (size - _CHANCE / count), 1, count**2))
    has_centre = all(scorer.has_centre for scorer in back_end.scorers)
    if known.map is not None and has_centre:
        share *= _unexplained(back_end, voices[rows], mean - centre, work)
    moved = replace(back_end, adaptation=Adaptation(shift := share * (mean - centre)))
    # Ten speakers make their recordings the usual ones, and take the limits past nearly all.
    measures, reach = dict(moved.test_sides(voices).measures), min(2 * support(count), 1)
    usual_novelty = float(reach * np.fmax(np.median(measures["novelty"]), 0))
    measures["novelty"] = measures["novelty"] - usual_novelty
    limits = tuple(_widened(limit, measures[limit.measure], reach) for limit in known.limits)

    alignment = 1.0, 0.0
    if known.strangers and not has_centre:
        models, own = moved.enrol_each(voices[rows], None, work), speakers[rows]
        is_pair = (models.genders[:, None] == models.genders) & (own[:, None] != own)
        if is_pair.any():
            new, spread = centre_and_spread(moved.score(models, voices[rows], None, work)[is_pair])
            old, usual = known.strangers
            # Scores that lie lower or spread less are left so, since they may tell less too.
            slope = usual / max(usual + share * (spread - usual), usual, 1e-30)
            alignment = slope, old - slope * max(old + share * (new - old), old)
    return replace(back_end, adaptation=Adaptation(shift, limits, alignment, usual_novelty))


def _unexplained(back_end: BackEnd, voices: Voices, shift: Array, work: Work) -> float:
    """The share of a shift to remove. The map allows for the rest, as these voices' channel."""
    assert back_end.evidence.map is not None
    models, places = back_end.enrol_each(voices, None, work), back_end.test_sides(voices).channels
    before, after = (
        np.median(replace(back_end, adaptation=Adaptation(x)).score(models, voices, None, work))
        for x in (None, shift)
    )
    shared = np.mean(places / np.sqrt(1 + np.vecdot(places, places))[:, None], axis=0)
    allowed = back_end.evidence.map.threshold[-1] * (shared @ shared)
    return 1 - np.sqrt(np.clip(allowed / max(before - after, 1e-9), 0, 1))


def _widened(limit: Limit, values: Array, reach: float) -> Limit:
    width = limit.end - limit.start
    past = np.quantile(np.nan_to_num((values - limit.start) / width), 0.99)
    if limit.condition == "duration" or past <= 0:
        return limit
    step = float(reach * past * width)
    return replace(limit, start=limit.start + step, end=limit.end + step)


def _correction(llrs: Array, labels: Array, weights: Array, n_speakers: int) -> tuple[float, float]:
    """The likeliest scale and offset, if each speaker is one trial of each class.

    Their prior has heavy tails, so a large error is corrected in full.
    """
    from scipy.optimize import minimize

    signs = np.where(labels, -1, 1)
    weights = n_speakers * weights / np.bincount(labels, weights)[labels.astype(int)]

    def cost(moves: Array) -> tuple[float, Array]:
        scaled = np.exp(moves[0]) * llrs
        wrong, squares = signs * (scaled + moves[1]), _USUAL_CORRECTION**2 + moves**2
        slopes = weights * signs * special.expit(wrong)
        gradient = np.array([slopes @ scaled, slopes.sum()]) + 2 * moves / squares
        return weights @ np.logaddexp(0, wrong) + np.log(squares).sum(), gradient

    log_scale, offset = minimize(cost, np.zeros(2), jac=True).x
    return float(np.exp(log_scale)), float(offset)
