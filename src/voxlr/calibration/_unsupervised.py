"""Generative calibration from unlabelled scores, alone or beside a few labelled ones."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from voxlr._validation import Array, as_labels, as_scores, check_choice
from voxlr._warnings import warn
from voxlr.calibration._densities import Gaussian
from voxlr.calibration._families import FAMILIES, Pair, chain_to, gaussian_pair, split_start
from voxlr.calibration._fitting import Fit, fit, likeliest
from voxlr.calibration._ids import as_list
from voxlr.calibration._results import (
    Calibration,
    GenerativeCalibration,
    UnreliableCalibrationWarning,
    UnsupervisedCalibration,
)
from voxlr.calibration._robust import RARE_STARTS, read_common, read_rare
from voxlr.calibration._sample import UNLABELLED, Sample, count
from voxlr.calibration._supervised import check_direction, result_fields
from voxlr.calibration._verdict import choose, doubts_about, doubts_about_plain

_GRID_STEP = 1 / 64


def fit_unsupervised(
    scores: ArrayLike,
    *,
    model: str = "auto",
    init: Calibration | None = None,
    weights: ArrayLike | None = None,
    trials: Sequence[ArrayLike] | None = None,
) -> UnsupervisedCalibration:
    """Fit the scores as a mixture of the two classes (eqs. 3 and 21 to 23), and judge the fit.

    Always check `reliable`. A doubtful fit also raises an `UnreliableCalibrationWarning`.

    Parameters
    ----------
    scores : (trials,), or a score matrix (models, tests)
    model : {"auto", "cmlg", "cmlnig-s", "cmlnig-a", "nig"}
        "auto" is a robust linear fit, for target shares from about 0.4 % to half. The others are
        those of `fit_supervised`, by plain maximum likelihood, which often fails on real scores.
        They follow the paper's chain of starts (a split Gaussian, then S, A and NIG in turn) from
        several splits, and keep the best likelihood.
    init : Calibration, optional
        A fit to similar scores. A named model then starts from it alone; "auto" tries it as well.
    weights : in the shape of `scores`, optional
    trials : (model indices, test indices), optional

    Examples
    --------
    >>> scores = np.random.default_rng(0).normal(4.0 * (np.arange(50000) < 2500))
    >>> calibration = fit_unsupervised(scores)
    >>> calibration.reliable, round(calibration.target_share, 2), round(calibration.slope)
    (True, 0.05, 4)
    """
    check_choice(model, "model", ("auto", *FAMILIES))
    if init is not None and not isinstance(init, Calibration):
        raise ValueError(f"init is {init!r}; give the result of a fit, such as fit_supervised")
    scored, _ = as_list(scores, weights, trials)
    values = scored.scores
    sample = count(values, np.broadcast_to(UNLABELLED, len(values)), scored.weights, _GRID_STEP)
    hints = [] if init is None else [_start_from(init, sample)]
    return _fit_and_judge(model, sample, hints, values, 0)


def fit_semi_supervised(
    scores: ArrayLike, labels: ArrayLike, unlabelled: ArrayLike, *, model: str = "auto"
) -> UnsupervisedCalibration:
    """`fit_unsupervised`, helped by a few labelled scores.

    Each labelled score enters the likelihood under its own class, and each unlabelled one under
    the mixture. The labels also give a start, pick out the targets' group, and check the result.
    They need not have the target share of the unlabelled scores.

    Parameters
    ----------
    scores, labels : (labelled trials,)
    unlabelled : (trials,)
    model : str
        As for `fit_unsupervised`.

    Examples
    --------
    >>> labels = np.arange(50000) % 20 == 0
    >>> scores = np.random.default_rng(0).normal(4.0 * labels)
    >>> round(fit_semi_supervised(scores[:200], labels[:200], scores[200:]).slope)
    4
    """
    check_choice(model, "model", ("auto", *FAMILIES))
    known, unknown = as_scores(scores), as_scores(unlabelled, "unlabelled")
    is_target = as_labels(labels, len(known))
    kinds = np.concatenate([is_target, np.full(len(unknown), UNLABELLED, np.int8)])
    sample = count(np.concatenate([known, unknown]), kinds, None, _GRID_STEP)
    check_direction(sample)
    classes = sample.weights[:UNLABELLED]
    start = gaussian_pair(sample.points, classes / classes.sum(axis=1, keepdims=True))
    share = _likeliest_share(
        start[1].logpdf(sample.points) - start[0].logpdf(sample.points), sample
    )
    return _fit_and_judge(model, sample, [(start, share)], unknown, int(is_target.sum()))


def _fit_and_judge(
    model: str,
    sample: Sample,
    hints: list[tuple[Pair, float]],
    unlabelled: Array,
    n_labelled_targets: int,
) -> UnsupervisedCalibration:
    reading, doubts = choose(read_rare(sample, hints), read_common(sample, hints))
    log_odds = reading.slope * ((unlabelled - sample.centre) / sample.unit - reading.zero)
    n_targets = n_labelled_targets + expit(log_odds + logit(reading.share)).sum()
    doubts += doubts_about(reading, len(unlabelled), n_targets)

    if model == "auto":
        found = reading.densities()
    else:
        found = fit(FAMILIES[model], sample, *hints[0]) if hints else _fit_chains(model, sample)
        doubts += doubts_about_plain(found, reading)
    fields = result_fields(model, found, sample)
    if doubts:
        warn(
            "do not trust this calibration: " + ". Also, ".join(doubts),
            UnreliableCalibrationWarning,
        )
    return UnsupervisedCalibration(**fields, target_share=found.share, doubts=tuple(doubts))


def _fit_chains(model: str, sample: Sample) -> Fit:
    """The paper's chain from its split of one Gaussian, and from splits at the highest scores."""
    x, weights = sample.points, sample.weights[UNLABELLED]
    mean = weights @ x
    std = np.sqrt(weights @ (x - mean) ** 2)
    halves: Pair = [Gaussian(mean + side * 0.8 * std, 0.6 * std) for side in (-1, 1)]
    splits = [(halves, 0.5), *((split_start(x, weights, share), share) for share in RARE_STARTS)]
    simpler: list[tuple[Pair, float]] = []
    for name in chain_to(model)[1:] or [model]:
        best = likeliest(fit(FAMILIES[name], sample, *start) for start in splits + simpler)
        simpler = [(best.pair, best.share)]
    return best


def _start_from(init: Calibration, sample: Sample) -> tuple[Pair, float]:
    llrs = init(sample.centre + sample.unit * sample.points)
    share = _likeliest_share(llrs, sample)
    if not isinstance(init, GenerativeCalibration):
        return gaussian_pair(sample.points, sample.classes(llrs, share)), share
    scale, shift = 1 / sample.unit, -sample.centre / sample.unit
    return [init.nontarget.rescaled(scale, shift), init.target.rescaled(scale, shift)], share


def _likeliest_share(llrs: Array, sample: Sample) -> float:
    """EM on the share alone."""
    share = 0.5
    for _ in range(50):
        totals = sample.classes(llrs, share).sum(axis=1)
        share = float(np.clip(totals[1] / totals.sum(), 1e-3, 1 - 1e-3))
    return share
