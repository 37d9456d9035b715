"""Performance over a range of thresholds or priors."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from voxlr._core import Array, as_array, special
from voxlr._stats import Base, as_llrs, from_nats, nats_per, to_nats
from voxlr.metrics._costs import cross_entropy
from voxlr.metrics._roc import Roc

_MAX_LOG_ODDS = 30


def det_curve(
    scores: ArrayLike, labels: ArrayLike, *, weights: ArrayLike | None = None
) -> tuple[Array, Array, Array]:
    """The points of the DET curve: one for each distinct score, and one that rejects all.

    Parameters
    ----------
    scores : (trials,) array_like
        Higher for a target.
    labels : (trials,) array_like of bool
        True for a target.
    weights : (trials,) array_like, optional
        Each trial's weight within its class. A whole number counts as that many copies.

    Returns
    -------
    p_fa, p_miss, thresholds : (points,) ndarray
        The two error rates as fractions, in order of rising threshold. The last threshold is
        infinite.

    See Also
    --------
    threshold : The threshold for one false-alarm rate.
    voxlr.plots.det : Draws it.

    References
    ----------
    Martin, A. et al. (1997). The DET curve in assessment of detection task performance. Eurospeech.

    Examples
    --------
    >>> p_fa, p_miss, thresholds = det_curve([1, 2, 2, 3], [False, True, False, True])
    >>> p_fa, p_miss
    (array([1. , 0.5, 0. , 0. ]), array([0. , 0. , 0.5, 1. ]))
    """
    roc = Roc.of(scores, labels, weights)
    thresholds = np.union1d(roc.targets.scores, roc.nontargets.scores)
    p_miss, p_fa = roc.rates(thresholds)
    return np.r_[p_fa, 0], np.r_[p_miss, 1], np.r_[thresholds, np.inf]


def bayes_error_curve(
    llrs: ArrayLike,
    labels: ArrayLike,
    prior_log_odds: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    base: Base = "e",
) -> tuple[Array, Array]:
    """The normalised DCF, with unit costs, over a range of priors.

    Parameters
    ----------
    llrs : (trials,) array_like
        Log-likelihood ratios, in `base`.
    labels : (trials,) array_like of bool
        True for a target.
    prior_log_odds : (priors,) array_like
        The log odds of a target, in `base` too.
    weights : (trials,) array_like, optional
        Each trial's weight within its class. A whole number counts as that many copies.
    base : {"e", 10}
        The base of the LLRs' logarithm.

    Returns
    -------
    actual, minimum : (priors,) ndarray
        The cost at the Bayes threshold, and at the best one.

    See Also
    --------
    act_dcf, min_dcf : One point of each curve.
    voxlr.plots.bayes_error : Draws them.

    Examples
    --------
    >>> bayes_error_curve([-3, 1, 2, 6], [False, True, False, True], [0.0])
    (array([0.5]), array([0.5]))
    """
    log_odds = _as_log_odds(prior_log_odds, base)
    roc = Roc.checked(as_llrs(llrs, labels, weights, base))
    miss_weight, fa_weight = np.exp(np.maximum(log_odds, 0)), np.exp(np.maximum(-log_odds, 0))
    p_miss, p_fa = roc.rates(-log_odds)
    return miss_weight * p_miss + fa_weight * p_fa, roc.min_cost(miss_weight, fa_weight)


def cross_entropy_curve(
    llrs: ArrayLike,
    labels: ArrayLike,
    prior_log_odds: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    base: Base = "e",
) -> tuple[Array, Array]:
    """The empirical cross-entropy over a range of priors.

    Parameters
    ----------
    llrs : (trials,) array_like
        Log-likelihood ratios, in `base`.
    labels : (trials,) array_like of bool
        True for a target.
    prior_log_odds : (priors,) array_like
        The log odds of a target, in `base` too.
    weights : (trials,) array_like, optional
        Each trial's weight within its class. A whole number counts as that many copies.
    base : {"e", 10}
        The base of the LLRs' logarithm.

    Returns
    -------
    actual, minimum : (priors,) ndarray
        In bits: of the LLRs as they stand, and after the best monotonic map.

    See Also
    --------
    cllr, min_cllr : The two curves at log odds of 0.
    voxlr.plots.cross_entropy : Draws them.

    References
    ----------
    Ramos, D. and Gonzalez-Rodriguez, J. (2013). Reliable support: measuring calibration of
    likelihood ratios. Forensic Science International 230.

    Examples
    --------
    >>> cross_entropy_curve([0, 0], [False, True], [0.0])
    (array([1.]), array([1.]))
    """
    priors = special.expit(_as_log_odds(prior_log_odds, base))
    roc = Roc.checked(as_llrs(llrs, labels, weights, base))
    actual = [cross_entropy(roc.targets, roc.nontargets, prior) for prior in priors]
    return np.array(actual), np.array([roc.min_cross_entropy(prior) for prior in priors])


def pav_llrs(
    scores: ArrayLike, labels: ArrayLike, *, weights: ArrayLike | None = None, base: Base = "e"
) -> Array:
    """Each trial's LLR under the best monotonic map, by pooling adjacent violators (PAV).

    The map uses the trials' own labels, so it bounds a calibration and cannot serve as one.

    Parameters
    ----------
    scores : (trials,) array_like
        Higher for a target.
    labels : (trials,) array_like of bool
        True for a target.
    weights : (trials,) array_like, optional
        Each trial's weight within its class. A whole number counts as that many copies.
    base : {"e", 10}
        The base of the LLRs' logarithm.

    Returns
    -------
    (trials,) ndarray
        The LLRs. They are infinite where the classes do not overlap.

    See Also
    --------
    min_cllr : Their cost.
    voxlr.plots.pav : Draws them against a system's own LLRs.

    References
    ----------
    Brümmer, N. and du Preez, J. (2006). Application-independent evaluation of speaker detection.
    Computer Speech and Language 20.

    Examples
    --------
    >>> pav_llrs([0, 1, 2, 3], [False, True, False, True])
    array([-inf,   0.,   0.,  inf])
    """
    roc = Roc.of(scores, labels, weights)
    p_miss, p_fa = roc.hull
    with np.errstate(divide="ignore"):
        block_llrs = np.log(np.diff(p_miss)) - np.log(p_fa[:-1] - p_fa[1:])
    block_starts = roc.targets.scores[roc.places[roc.hull_corners[:-1]]]
    values = np.asarray(scores, dtype=float)
    llrs = np.r_[-np.inf, block_llrs][block_starts.searchsorted(values, side="right")]
    return from_nats(np.where(np.isnan(values), np.nan, llrs), base)


def _as_log_odds(values: ArrayLike, base: Base) -> Array:
    given = as_array(np.atleast_1d(values), "prior_log_odds", "priors").astype(float)
    log_odds = to_nats(given, base)
    if np.abs(log_odds).max() > _MAX_LOG_ODDS:
        limit = _MAX_LOG_ODDS / nats_per(base)
        raise ValueError(f"prior_log_odds must lie within ±{limit:.0f}; use a narrower range")
    return log_odds
