"""Generative calibration from unlabelled scores, alone or beside a few labelled ones."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from voxlr._core import Array, as_scores, check_choice, warn
from voxlr._stats import as_labelled, count_copies, likeliest_share
from voxlr.calibration._densities import Gaussian
from voxlr.calibration._ensemble import HIDDEN_TARGETS, RARE_STARTS, fit_common, fit_rare
from voxlr.calibration._families import FAMILIES, Pair, chain_to, gaussian_pair, split_start
from voxlr.calibration._fitting import Fit, fit, likeliest
from voxlr.calibration._histogram import UNLABELLED, Histogram, count
from voxlr.calibration._ids import Ids, as_list
from voxlr.calibration._pooling import robust_map
from voxlr.calibration._results import (
    UNBOUNDED,
    Calibration,
    GenerativeCalibration,
    UnreliableCalibrationWarning,
    UnsupervisedCalibration,
)
from voxlr.calibration._sentinels import find_sentinels, name_sentinels, without_sentinels
from voxlr.calibration._supervised import check_direction, result_fields
from voxlr.calibration._verdict import LEAST_TARGETS, Candidates, doubts_about_plain, judge

Start = tuple[Pair, float]
_GRID_STEP = 1 / 64


def fit_unsupervised(
    scores: ArrayLike,
    *,
    model: str = "auto",
    init: Calibration | Literal["chain"] | None = None,
    weights: ArrayLike | None = None,
    trials: Sequence[ArrayLike] | None = None,
) -> UnsupervisedCalibration:
    """Fit the scores as a mixture of the two classes (eqs. 3 and 21 to 23), and judge the fit.

    Always check `reliable`. A doubtful fit raises an `UnreliableCalibrationWarning`, and "auto"
    then shrinks its LLRs by its `confidence`, down to 0. Sentinels of failed trials, such as -999,
    are left out of the fit.

    Parameters
    ----------
    scores : (trials,) or (models, tests) array_like
        Higher for a target. A matrix brings its ids. If it is symmetric, its diagonal is left out.
    model : {"auto", "cmlg", "cmlnig-s", "cmlnig-a", "nig"}
        "auto" is a robust fit for target shares from about 0.4 % to half, whose map is a line that
        levels off. The others are those of `fit_supervised`, by plain maximum likelihood, which
        often fails on real scores. They are never shrunk.
    init : Calibration or "chain", optional
        Where a named model starts. A fit to similar scores is its only start; "auto" tries it too.
        "chain" is the paper's single chain (its figure 3): a split Gaussian, then CMLNIG-S,
        CMLNIG-A and NIG, each from the one before. By default, each link also tries four splits.
    weights : array_like in the shape of `scores`, optional
        Each score's weight. A whole number counts as that many copies.
    trials : pair of (trials,) array_like of int, optional
        Each trial's model index and test index. They rule out a fit that no list of speakers
        could give, such as same-gender trials taken for targets.

    Returns
    -------
    UnsupervisedCalibration
        Call it on scores to get LLRs.

    See Also
    --------
    fit_semi_supervised : Takes a few labels too.
    fit_logistic : The first choice where there are labels.

    Notes
    -----
    "auto" takes four steps:

    1. It censors the bulk of the scores, so that only the bulk's mass counts, and fits an ensemble
       of models and cuts to the rest.
    2. It does so for rare targets (up to 15 %), and for common ones. A dip in the density between
       the classes decides. The ids can rule common targets out, since a test cannot match half of
       many models unless there are about two speakers.
    3. Its line l has the ensemble's median zero crossing and mean slope. The slope is lowered where
       the members differ, and where wide targets show no dip.
    4. It levels the line off: ``log((1 - a) e^l + a) - log((1 - b) + b e^l)``. The share a of
       targets that hide among the non-targets is 0.003 times the targets' relative width, up to
       0.05, and b is 1 over the number of scores.

    Rare targets show only their highest part, so a second estimate joins that one. It assumes that
    the DET curve is straight, and that the scores are a smooth function of its normal deviates. It
    averages over the targets' share, distance and width by Bayes's rule, from the spacings of the
    upper half of the scores. The line is then the one with the least Cllr for both estimates, and
    for any labelled scores. A reliable fit takes the second estimate only where targets are rare
    and its Bayes factor is over 20. A doubted fit does, and fits its lower bound too, unless it
    has no labels, common targets and a confidence over 0.5.

    A fit doubts itself if:

    - No group of high scores stands clear, or one skewed class explains them about as well as two.
    - There are under 200 scores or 10 expected targets. With no dip, or under 0.2 % targets, it
      takes 100 targets.
    - With no plain dip, the ensemble's slopes differ by a factor of over 3.
    - The groups could be conditions: there are more than two, or two large ones lie very far apart
      and no ids show many speakers, or the ids leave only two or three speakers.
    - The trials are the pairs among one set of recordings, of under 15 speakers.
    - The scores pile up at their upper limit, as probabilities do, or the high ones are all alike.
    - Over 65 % look like targets, as distances would.
    - There are high sentinels, or over 0.3 % of low ones. They also narrow the bounds to the log of
      their share.
    - Any labels contradict it.
    - A named model disagrees with "auto", does not converge, or turns back just past the scores.

    With a confidence c, each class's density becomes c times the fitted one, plus 1 - c times a
    fallback that needs no fit. There the non-targets score like the whole list, and the likelihood
    ratio is ``1 - c + c k p^(k - 1)``, with k = 0.3 and p the share of the list that scores at
    least as high. So the ranks count only as far as the list shows a higher class.

    Labelled scores raise c by their own evidence. Otherwise it is at most:

    - 1 - 1/B where targets are rare, with B the sum of both estimates' Bayes factors for a second
      class; and less in proportion under 0.2 % targets.
    - 0.8 if there are more than two groups.
    - 0.5 if the upper group is suspect in another way, or common targets are unclear.
    - n / (n + 1) with only n speakers.
    - 0.5, and their number over 200, with under 200 scores.
    - 0 if over 65 % look like targets, or the labels alone contradict the fit.

    References
    ----------
    Cumani, S. (2019). Normal variance-mean mixtures for unsupervised score calibration.
    Interspeech.

    Brümmer, N. and Garcia-Romero, D. (2014). Generative modelling for unsupervised score
    calibration. ICASSP.

    Examples
    --------
    >>> scores = np.random.default_rng(0).normal(4.0 * (np.arange(50000) < 2500))
    >>> calibration = fit_unsupervised(scores)
    >>> calibration.reliable, round(calibration.target_share, 2), round(calibration.slope)
    (True, 0.05, 4)
    """
    check_choice(model, "model", ("auto", *FAMILIES))
    is_chain = isinstance(init, str) and init == "chain" and model != "auto"
    if not (init is None or is_chain or isinstance(init, Calibration)):
        raise ValueError(
            f"init is {init!r}; give the result of a fit, such as fit_supervised, or 'chain' with "
            "one of the paper's models"
        )
    scored, ids = as_list(scores, weights, trials)
    histogram, n_scores, ids, failures = count_unlabelled(scored.scores, scored.weights, ids)
    hints = [_start_from(init, histogram, n_scores)] if isinstance(init, Calibration) else []
    candidates = Candidates(
        fit_rare(histogram, hints), fit_common(histogram, hints), n_scores, ids=ids
    )
    return _fit_and_judge(model, candidates, hints, failures, is_chain)


def fit_semi_supervised(
    scores: ArrayLike, labels: ArrayLike, unlabelled: ArrayLike, *, model: str = "auto"
) -> UnsupervisedCalibration:
    """`fit_unsupervised`, helped by a few labelled scores.

    Each labelled score enters the likelihood under its own class, and each unlabelled one under
    the mixture. The labels also give a start, pick out the targets' group, and check the result.

    Parameters
    ----------
    scores : (labelled trials,) array_like
        The labelled scores, higher for a target.
    labels : (labelled trials,) array_like of bool
        True for a target. They need not have the target share of the unlabelled scores.
    unlabelled : (trials,) array_like
        The other scores, of the same system and conditions.
    model : {"auto", "cmlg", "cmlnig-s", "cmlnig-a", "nig"}
        As for `fit_unsupervised`.

    Returns
    -------
    UnsupervisedCalibration
        Call it on scores to get LLRs, and check `reliable`.

    See Also
    --------
    fit_unsupervised : Needs no labels.
    fit_logistic : Better where there are hundreds of labels in each class.

    References
    ----------
    Cumani, S. (2019). Normal variance-mean mixtures for unsupervised score calibration.
    Interspeech.

    Examples
    --------
    >>> labels = np.arange(50000) % 20 == 0
    >>> scores = np.random.default_rng(0).normal(4.0 * labels)
    >>> round(fit_semi_supervised(scores[:200], labels[:200], scores[200:]).slope)
    4
    """
    check_choice(model, "model", ("auto", *FAMILIES))
    known, unknown = (
        without_sentinels(as_labelled(scores, labels)),
        as_scores(unlabelled, "unlabelled"),
    )
    is_real, failures = _real_scores(unknown, None)
    unknown = unknown[is_real]
    kinds = np.concatenate([known.labels, np.full(len(unknown), UNLABELLED, np.int8)])
    histogram = count(np.concatenate([known.scores, unknown]), kinds, None, _GRID_STEP)
    check_direction(histogram)
    classes = histogram.weights[:UNLABELLED]
    start = gaussian_pair(histogram.points, classes / classes.sum(axis=1, keepdims=True))
    llrs = start[1].logpdf(histogram.points) - start[0].logpdf(histogram.points)
    hints = [(start, likeliest_share(llrs, histogram.counts(len(unknown))))]
    ensembles = fit_rare(histogram, hints), fit_common(histogram, hints)
    return _fit_and_judge(
        model, Candidates(*ensembles, len(unknown), int(known.labels.sum())), hints, failures
    )


class Failures(NamedTuple):
    """The shares of a list that are low and high sentinels, and the doubts that they leave."""

    low: float
    high: float
    doubts: list[str]

    def narrowed(self, bounds: tuple[float, float]) -> tuple[float, float]:
        """The bounds if trials of both classes fail alike, since sentinels get the map's ends."""
        upper = min(bounds[1], -np.log(self.high)) if self.high else bounds[1]
        lower = max(bounds[0], np.log(self.low)) if self.low else bounds[0]
        return float(min(lower, np.log1p(-np.exp(-upper)))), float(upper)


def count_unlabelled(
    scores: Array, weights: Array | None, ids: Ids | None
) -> tuple[Histogram, float, Ids | None, Failures]:
    """Without the sentinels of failed trials: the histogram, its size and its ids."""
    is_real, failures = _real_scores(scores, weights)
    if not is_real.all():
        scores, weights = scores[is_real], None if weights is None else weights[is_real]
        ids = None if ids is None else ids.select(is_real)
    histogram = count(scores, np.broadcast_to(UNLABELLED, len(scores)), weights, _GRID_STEP)
    return histogram, count_copies(weights, len(scores)), ids, failures


def _real_scores(scores: Array, weights: Array | None) -> tuple[Array, Failures]:
    """Which scores are no sentinels."""
    sides = find_sentinels(scores, least_class=LEAST_TARGETS)
    low, high = (
        float(np.average(found, weights=weights)) if found.any() else 0.0
        for found in (sides < 0, sides > 0)
    )
    # Low sentinels are harmless while they are no more than the targets that hide in any case.
    doubts = [
        f"{name_sentinels(scores[sides == side])} are left out of the fit, and get its {end} LLRs; "
        "if they mark failed trials, leave them out and give them an LLR of 0"
        for side, end, matters in ((-1, "lowest", low > HIDDEN_TARGETS), (1, "highest", high > 0))
        if matters
    ]
    return sides == 0, Failures(low, high, doubts)


def _fit_and_judge(
    model: str,
    candidates: Candidates,
    hints: list[Start],
    failures: Failures,
    is_chain: bool = False,
) -> UnsupervisedCalibration:
    verdict = judge(candidates)
    histogram = verdict.ensemble.histogram
    doubts = [doubt.message for doubt in verdict.doubts] + failures.doubts
    if model == "auto":
        robust = robust_map(candidates, verdict)
        robust = robust._replace(bounds=failures.narrowed(robust.bounds))
        found, bounds, confidence = robust.densities(histogram), robust.bounds, robust.confidence
        fallback = robust.fallback(histogram, candidates.n_scores)
    else:
        found, bounds, confidence = _fit_plain(model, histogram, hints, is_chain), UNBOUNDED, 1.0
        fallback = None
        doubts += doubts_about_plain(found, verdict.ensemble)
    fields = result_fields(model, found, histogram)
    if doubts:
        message = "do not trust this calibration: " + ". Also, ".join(doubts)
        if confidence < 0.995:
            message += f". Its LLRs are shrunk towards 0, to a confidence of {confidence:.2f}"
        warn(message, UnreliableCalibrationWarning)
    return UnsupervisedCalibration(
        **fields,
        target_share=found.share,
        doubts=tuple(doubts),
        bounds=bounds,
        confidence=confidence,
        fallback=fallback,
    )


def _fit_plain(model: str, histogram: Histogram, hints: list[Start], is_chain: bool) -> Fit:
    """From the hint, or by the paper's chain; unless `is_chain`, each link tries splits too."""
    if hints:
        return fit(FAMILIES[model], histogram, *hints[0])
    x, weights = histogram.points, histogram.weights[UNLABELLED]
    mean = weights @ x
    std = np.sqrt(weights @ (x - mean) ** 2)
    halves: Start = [Gaussian(mean + side * 0.8 * std, 0.6 * std) for side in (-1, 1)], 0.5
    splits = [halves, *((split_start(x, weights, share), share) for share in RARE_STARTS)]
    starts = [halves] if is_chain else splits
    for name in chain_to(model)[1:] or [model]:
        best = likeliest(fit(FAMILIES[name], histogram, *start) for start in starts)
        starts = [*([] if is_chain else splits), (best.pair, best.share)]
    return best


def _start_from(init: Calibration, histogram: Histogram, n_scores: float) -> Start:
    scores, counts = histogram.scores, histogram.counts(n_scores)
    if not isinstance(init, GenerativeCalibration):
        llrs = init(scores)
        share = likeliest_share(llrs, counts)
        return gaussian_pair(histogram.points, histogram.classes(llrs, share)), share
    share = likeliest_share(init.target.logpdf(scores) - init.nontarget.logpdf(scores), counts)
    scale, shift = 1 / histogram.unit, -histogram.centre / histogram.unit
    return [init.nontarget.rescaled(scale, shift), init.target.rescaled(scale, shift)], share
