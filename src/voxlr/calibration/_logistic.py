"""Prior-weighted logistic regression, for one system or a fusion of several."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logit

from voxlr._validation import Array, as_array, as_labels, check_probability
from voxlr._warnings import warn
from voxlr.calibration._results import LogisticCalibration, UnreliableCalibrationWarning

_BLOCK = 1 << 15
_START_TRIALS = 50_000
_MAX_ITER = 100
_TOLERANCE = 1e-13


def fit_logistic(
    scores: ArrayLike, labels: ArrayLike, *, prior: float = 0.5
) -> LogisticCalibration:
    """Fit the linear map that minimises the cross-entropy at a prior: at 0.5, Cllr.

    There is no regularisation. If the classes do not overlap, the best slope is infinite; the fit
    then warns, and softens each class's labels by one trial in its count (Platt, 1999).

    Parameters
    ----------
    scores : (trials,), or (trials, systems) for a fusion
    labels : (trials,)
    prior : float
        The targets' share of the weight.

    Examples
    --------
    >>> calibration = fit_logistic([0, 1, 2, 3], [False, True, False, True])
    >>> calibration([0, 1.5, 3]).round(2) + 0
    array([-1.36,  0.  ,  1.36])
    """
    check_probability(prior, "prior")
    is_fusion = np.ndim(scores) > 1
    values = as_array(scores, "scores", *(("trials", "systems") if is_fusion else ("trials",)))
    is_target = as_labels(labels, len(values))
    columns = values.reshape(len(values), -1).T
    classes = [
        columns.compress(mask, axis=1).astype(float, copy=False) for mask in (~is_target, is_target)
    ]
    centres, units = _standardize(classes)
    _check_direction(classes)

    # A subset brings Newton's method close, so that few steps need every trial.
    subsets = [rows[:, :: 1 + rows.shape[1] // _START_TRIALS] for rows in classes]
    weights, _ = _newton(subsets, prior, np.zeros(len(columns) + 1), soften=True)
    is_separable = _separates(classes, weights)
    if not is_separable:
        sharp, converged = _newton(classes, prior, weights, soften=False)
        is_separable = _separates(classes, sharp)
    if is_separable:
        warn_separable()
        sharp, converged = _newton(classes, prior, weights, soften=True)
    if not converged:
        warn(
            "logistic regression did not converge; remove extreme scores",
            UnreliableCalibrationWarning,
        )
    slope = sharp[1:] / units
    offset = float(sharp[0] - logit(prior) - slope @ centres)
    return LogisticCalibration(slope if is_fusion else float(slope[0]), offset, converged)


def warn_separable() -> None:
    """Say that labelled classes do not overlap."""
    warn(
        "the classes are separable: no target scores below a non-target, so the size of the LLRs "
        "is a guess; fit on more trials, or on harder ones",
        UnreliableCalibrationWarning,
    )


def _standardize(classes: list[Array]) -> tuple[Array, Array]:
    """Centre and scale each system in place, by quantiles, which outliers cannot move."""
    quartiles = np.hstack([np.quantile(rows, [0.25, 0.75], axis=1).T for rows in classes])
    centres, units = quartiles.mean(axis=1), np.ptp(quartiles, axis=1)
    ranges = np.ptp([ends(rows, axis=1) for rows in classes for ends in (np.min, np.max)], axis=0)
    if len(flat := np.flatnonzero(ranges <= 4 * np.finfo(float).eps * np.abs(centres))):
        which = f" of system {flat[0]}" if len(centres) > 1 else ""
        raise ValueError(f"every score{which} is {centres[flat[0]]:g}; give scores that differ")
    units = np.where(units > 1e-12 * np.abs(centres), units, ranges)
    for rows in classes:
        rows -= centres[:, None]
        rows /= units[:, None]
    return centres, units


def _check_direction(classes: list[Array]) -> None:
    nontargets, targets = (rows.clip(-3, 3).mean(axis=1) for rows in classes)
    if len(lower := np.flatnonzero(targets < nontargets - 1e-9)):
        which = f" in system {lower[0]}" if len(targets) > 1 else ""
        warn(
            f"targets score lower than non-targets{which}; if the scores are distances, negate "
            "them, and otherwise check that the labels are True for a target"
        )


def _separates(classes: list[Array], weights: Array) -> bool:
    nontargets, targets = (weights[1:] @ rows for rows in classes)
    return bool(nontargets.max() <= targets.min() and nontargets.min() < targets.max())


def _newton(classes: list[Array], prior: float, weights: Array, soften: bool) -> tuple[Array, bool]:
    """Minimise by Newton steps, halved until they gain. `weights` is the bias, then the slopes."""
    loss, gradient, hessian = _loss(classes, prior, weights, soften)
    for _ in range(_MAX_ITER):
        # Least squares, because two systems may be the same.
        scale = np.sqrt(hessian.diagonal()) + 1e-150
        step = np.linalg.lstsq(hessian / np.outer(scale, scale), gradient / scale, 1e-12)[0] / scale
        if step @ gradient < _TOLERANCE * min(prior, 1 - prior):
            return weights - step, True
        for _ in range(60):
            trial = _loss(classes, prior, weights - step, soften)
            if trial[0] <= loss:
                break
            step /= 2
        weights, (loss, gradient, hessian) = weights - step, trial
    return weights, False


def _loss(
    classes: list[Array], prior: float, weights: Array, soften: bool
) -> tuple[float, Array, Array]:
    """The weighted cross-entropy in nats, its gradient and its Hessian."""
    loss, gradient, hessian = 0.0, np.zeros(len(weights)), np.zeros((len(weights),) * 2)
    for rows, sign, share in zip(classes, (1, -1), (1 - prior, prior), strict=True):
        n_trials = rows.shape[1]
        weight, doubt = share / n_trials, soften / (n_trials + 2)
        for start in range(0, n_trials, _BLOCK):
            block = rows[:, start : start + _BLOCK]
            design = sign * np.vstack([np.ones(block.shape[1]), block])
            wrong_odds = weights @ design
            small = np.exp(-np.abs(wrong_odds))
            p_wrong = np.where(wrong_odds > 0, 1, small) / (1 + small)
            loss += weight * np.sum(wrong_odds.clip(0) + np.log1p(small) - doubt * wrong_odds)
            gradient += weight * design @ (p_wrong - doubt)
            hessian += weight * (design * (small / (1 + small) ** 2)) @ design.T
    return loss, gradient, hessian
