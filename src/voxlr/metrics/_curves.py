"""Performance over a range of thresholds or priors."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from voxlr._validation import Array, as_array
from voxlr.metrics._costs import cross_entropy
from voxlr.metrics._roc import Roc

_MAX_LOG_ODDS = 30


def det_curve(scores: ArrayLike, labels: ArrayLike) -> tuple[Array, Array, Array]:
    """The points of the DET curve: one for each distinct score, and one that rejects all.

    Returns
    -------
    p_fa, p_miss, thresholds : (points,)
        In order of rising threshold. The last threshold is infinite.

    Examples
    --------
    >>> p_fa, p_miss, thresholds = det_curve([1, 2, 2, 3], [False, True, False, True])
    >>> p_fa, p_miss
    (array([1. , 0.5, 0. , 0. ]), array([0. , 0. , 0.5, 1. ]))
    """
    roc = Roc.of(scores, labels)
    thresholds = np.union1d(roc.targets, roc.nontargets)
    p_miss, p_fa = roc.rates(thresholds)
    return np.r_[p_fa, 0], np.r_[p_miss, 1], np.r_[thresholds, np.inf]


def bayes_error_curve(
    llrs: ArrayLike, labels: ArrayLike, prior_log_odds: ArrayLike
) -> tuple[Array, Array]:
    """The actual and the minimum normalised DCF, with unit costs, at each prior log odds.

    Examples
    --------
    >>> bayes_error_curve([-3, 1, 2, 6], [False, True, False, True], [0.0])
    (array([0.5]), array([0.5]))
    """
    log_odds = _as_log_odds(prior_log_odds)
    roc = Roc.of(llrs, labels, "llrs")
    miss_weight, fa_weight = np.exp(np.maximum(log_odds, 0)), np.exp(np.maximum(-log_odds, 0))
    p_miss, p_fa = roc.rates(-log_odds)
    return miss_weight * p_miss + fa_weight * p_fa, roc.min_cost(miss_weight, fa_weight)


def cross_entropy_curve(
    llrs: ArrayLike, labels: ArrayLike, prior_log_odds: ArrayLike
) -> tuple[Array, Array]:
    """The actual and the minimum empirical cross-entropy, in bits, at each prior log odds.

    At log odds of 0 they are `cllr` and `min_cllr`.

    Examples
    --------
    >>> cross_entropy_curve([0, 0], [False, True], [0.0])
    (array([1.]), array([1.]))
    """
    priors = expit(_as_log_odds(prior_log_odds))
    roc = Roc.of(llrs, labels, "llrs")
    actual = [cross_entropy(roc.targets, roc.nontargets, prior) for prior in priors]
    return np.array(actual), np.array([roc.min_cross_entropy(prior) for prior in priors])


def pav_llrs(scores: ArrayLike, labels: ArrayLike) -> Array:
    """Each trial's LLR under the best monotonic map, by pooling adjacent violators (PAV).

    The map uses the trials' own labels, so it bounds a calibration and cannot serve as one.

    Examples
    --------
    >>> pav_llrs([0, 1, 2, 3], [False, True, False, True])
    array([-inf,   0.,   0.,  inf])
    """
    roc = Roc.of(scores, labels)
    p_miss, p_fa = roc.hull
    with np.errstate(divide="ignore"):
        block_llrs = np.log(np.diff(p_miss)) - np.log(p_fa[:-1] - p_fa[1:])
    block_starts = roc.targets[roc.misses[roc.hull_corners[:-1]]]
    blocks = block_starts.searchsorted(np.asarray(scores, dtype=float), side="right")
    return np.r_[-np.inf, block_llrs][blocks]


def _as_log_odds(values: ArrayLike) -> Array:
    log_odds = as_array(np.atleast_1d(values), "prior_log_odds", "priors").astype(float)
    if np.abs(log_odds).max() > _MAX_LOG_ODDS:
        raise ValueError(f"prior_log_odds must lie within ±{_MAX_LOG_ODDS}; use a narrower range")
    return log_odds
