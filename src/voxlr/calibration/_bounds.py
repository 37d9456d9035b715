"""Limits on the size of LLRs."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from voxlr._core import Array, special
from voxlr._stats import Base, as_llrs, count_copies, nats_per, rank

# The thresholds that Vergeer et al. try, in log10.
_STEP = 0.01
_TIE_BREAK = 1e-7


def llr_bounds(
    llrs: ArrayLike, labels: ArrayLike, *, weights: ArrayLike | None = None, base: Base = "e"
) -> tuple[float, float]:
    """The empirical lower and upper bounds (ELUB): the strongest LLRs that a validation supports.

    One misleading trial is added to each class. The bounds are then the thresholds, either side of
    0, up to which deciding by the LLRs costs less than ignoring them. Past them an LLR rests on
    extrapolation, so report ``np.clip(llrs, lower, upper)``.

    Parameters
    ----------
    llrs : (trials,) array_like
        Validation LLRs in `base`, from fits that never saw their speakers.
    labels : (trials,) array_like of bool
        True for a target.
    weights : (trials,) array_like, optional
        Each trial's weight within its class. A whole number counts as that many copies.
    base : {"e", 10}
        The base of the LLRs' logarithm.

    Returns
    -------
    lower, upper : float
        In `base`, to 0.01 in log10. Both are 0 for LLRs that are no better than none.

    See Also
    --------
    cross_validate : Gives such LLRs.
    llr_interval : The sampling error of one LLR.

    Notes
    -----
    The method counts trials as independent. Many trials among few speakers support less.

    References
    ----------
    Vergeer, P., van Es, A., de Jongh, A., Alberink, I. and Stoel, R. (2016). Numerical likelihood
    ratios outputted by LR systems are often based on extrapolation: when to stop extrapolating?
    Science and Justice 56.

    Examples
    --------
    >>> labels = np.arange(1098) < 99
    >>> np.round(llr_bounds(np.where(labels, 8, -8), labels, base=10), 1)
    array([-2.,  3.])
    """
    targets, nontargets = rank(as_llrs(llrs, labels, weights, base))
    n_targets, n_nontargets = (count_copies(c.weights, len(c)) for c in (targets, nontargets))

    def reach(direction: int, n_misleading: float, extreme: float) -> float:
        limit = np.clip(direction * extreme, 0, np.log(n_misleading + 1))
        sizes = np.append(np.arange(0, limit, _STEP * np.log(10)), limit)
        thresholds = direction * sizes
        p_miss = (n_targets * targets.below(thresholds, inclusive=True) + 1) / (n_targets + 1)
        p_fa = (n_nontargets * nontargets.above(thresholds, inclusive=False) + 1) / (
            n_nontargets + 1
        )
        odds = np.exp(thresholds)
        is_worse = p_miss + odds * p_fa > np.minimum(odds, 1)
        last = max(int(is_worse.argmax()) - 1, 0) if is_worse.any() else -1
        return float(thresholds[last]) / nats_per(base) + 0

    return (
        reach(-1, n_targets, min(targets.scores[0], nontargets.scores[0])),
        reach(1, n_nontargets, max(targets.scores[-1], nontargets.scores[-1])),
    )


def level_off(llrs: Array, bounds: tuple[float, float]) -> Array:
    """``log((1 - a) e^l + a) - log((1 - b) + b e^l)``, for bounds of log a and -log b.

    It is the LLR if a share a of the targets score like non-targets, and b the other way round.
    """
    a, b = np.exp(bounds[0]), np.exp(-bounds[1])
    lowest, highest = a / (1 - b), (1 - a) / b
    levelled = np.log(lowest + (highest - lowest) * special.expit(llrs + special.logit(b)))
    # Far out the curve is flat to rounding, where a trace of one that rises keeps the order.
    return (1 - _TIE_BREAK) * levelled + _TIE_BREAK * np.arctan(llrs)


def shrink(llrs: Array, confidence: float, share: float, fallback: Array | float) -> Array:
    """The LLRs if, with probability 1 - `confidence`, the `fallback` LLRs hold in their place.

    `share` is the targets' share of the list. In the fallback, non-targets score like all of it.
    """
    log_odds = llrs + special.logit(share)
    # Each class's density over the list's.
    target = confidence * special.expit(log_odds) / share + (1 - confidence) * np.exp(fallback)
    nontarget = confidence * special.expit(-log_odds) / (1 - share) + (1 - confidence)
    return np.log(target) - np.log(nontarget)
