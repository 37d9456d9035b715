"""A calibration whose slope and threshold follow what is known of a trial's two sides."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from voxlr._core import Array, as_numbers, as_trials, check_finite, check_positive, freeze, special
from voxlr._stats import as_labelled, row_blocks

# The measures of some recordings, (N, K), and their places in a channel subspace, (N, R).
Side: TypeAlias = tuple[ArrayLike, ArrayLike]

_MAX_ITER, _TOLERANCE, _BLOCK_CELLS = 100, 1e-9, 1 << 16


@dataclass(frozen=True, eq=False, repr=False)
class ChannelMap:
    """``llr = exp(log_slope @ x) * (score - threshold @ x)``.

    Each side of a trial has some measures m, and a place n in a channel subspace. With
    ``c = n / sqrt(1 + n @ n)``, which is shorter than 1, the trial's terms are::

        x = 1, m1 + m2, c1 @ c1 + c2 @ c2, c1 @ c2

    Attributes
    ----------
    log_slope, threshold : (K + 3,)
        A weight for each term.

    See Also
    --------
    fit_channel_map : Gives one.
    """

    log_slope: Array
    threshold: Array

    def __post_init__(self) -> None:
        freeze(self, log_slope=self.log_slope, threshold=self.threshold)

    def __repr__(self) -> str:
        rows = (", ".join(f"{x:.3g}" for x in row) for row in (self.log_slope, self.threshold))
        return "ChannelMap(log_slope=[{}], threshold=[{}])".format(*rows)

    def __call__(
        self,
        scores: ArrayLike,
        models: Side,
        tests: Side,
        *,
        trials: Sequence[ArrayLike] | None = None,
    ) -> Array:
        """The LLR of each score.

        Parameters
        ----------
        scores : (models, tests), or (trials,)
            Of the system that the fit saw.
        models, tests : pair of (N, K) and (N, R)
            Each one's measures and channel.
        trials : (model indices, test indices), optional
            The pair of each score.

        Returns
        -------
        llrs : the shape of `scores`
            In the natural log.
        """
        (own, ours), (other, theirs) = _sides(models, tests, len(self.threshold) - 3)
        pairs = None if trials is None else as_trials(trials, len(own), len(other))
        scores = as_numbers(scores, "scores")
        if scores.shape != (shape := (len(own), len(other)) if pairs is None else pairs[0].shape):
            raise ValueError(
                f"scores has the shape {scores.shape}; give one for each trial, {shape}"
            )
        # With its weights in the models' factors, each sum of terms is one product.
        ones, llrs = np.ones(len(own)), np.empty(shape)
        weights = np.c_[self.log_slope, self.threshold]
        right = np.c_[theirs, other @ weights[1:-1], np.ones(len(other))].astype(np.float32)
        lefts = [
            np.c_[w[-1] * ours, np.outer(ones, which), w[0] + own @ w[1:-1]].astype(np.float32)
            for w, which in zip(weights.T, np.eye(2), strict=True)
        ]
        for rows in row_blocks(len(llrs), right.shape[pairs is not None], _BLOCK_CELLS):
            if pairs is None:
                slopes, thresholds = (left[rows] @ right.T for left in lefts)
            else:
                columns = right[pairs[1][rows]]
                slopes, thresholds = (np.vecdot(left[pairs[0][rows]], columns) for left in lefts)
            np.multiply(np.exp(slopes, out=slopes), scores[rows] - thresholds, out=llrs[rows])
        return llrs


def fit_channel_map(
    scores: ArrayLike,
    labels: ArrayLike,
    models: Side,
    tests: Side,
    trials: Sequence[ArrayLike],
    *,
    weights: ArrayLike | None = None,
    penalty: float = 1e-3,
) -> ChannelMap:
    """Fit the map with the least Cllr.

    A channel that both sides share makes strangers alike, so it raises the threshold. Little speech
    or a poor channel flattens the slope, which never turns over.

    Parameters
    ----------
    scores : (trials,)
        Higher for a target.
    labels : (trials,) of bool
        True for a target. Both classes must meet each condition alike.
    models, tests : pair of (N, K) and (N, R)
        Each one's measures, which should be bounded, such as ``1 / (1 + seconds)``; and its
        channel, such as the `inside` of `voxlr.transforms.fit_nuisance`, at a usual length of 1.
    trials : (model indices, test indices)
        The pair of each score.
    weights : (trials,), optional
        Each trial's weight within its class.
    penalty : float
        The weight of a ridge, in nats, with the score and the terms standardised. Raise it where
        the trials come from few speakers.

    Returns
    -------
    map : ChannelMap
        Call it as ``map(scores, models, tests)``.

    See Also
    --------
    fit_quality : Logistic regression on any measures of whole trials.

    References
    ----------
    It is a quality measure function, as in Mandasari, M. I., Saeidi, R., McLaren, M. and van
    Leeuwen, D. A. (2013), but with a slope that is an exponential.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> side = np.array([[0.0], [1.0]]), np.zeros((2, 0))  # A long recording, and a short one.
    >>> labels, is_short = rng.integers(2, size=(2, 40000))
    >>> scores = rng.normal(labels * np.where(is_short, 1, 3))
    >>> fit = fit_channel_map(scores, labels, side, side, (0 * is_short, is_short))
    >>> fit([2.5, 2.5], side, side, trials=([0, 0], [0, 1])).round()
    array([3., 2.])
    """
    check_positive(penalty, "penalty")
    known = as_labelled(scores, labels, weights)
    (own, ours), (other, theirs) = _sides(models, tests, None)
    rows, columns = (x[known.kept] for x in as_trials(trials, len(own), len(other)))
    terms = np.c_[own[rows] + other[columns], np.vecdot(ours[rows], theirs[columns])]
    shares = np.ones(len(rows)) if known.weights is None else known.weights
    shares = shares / np.bincount(known.labels, 2 * shares)[known.labels.astype(int)]

    values = np.c_[known.scores, terms]
    means = shares @ values
    # A term that hardly varies must not get a weight that explodes where it does.
    spreads = np.sqrt(shares @ (values - means) ** 2) + np.r_[1e-300, np.full(len(means) - 1, 0.02)]
    design = (values - means) / spreads
    standard, design[:, 0] = design[:, 0].copy(), 1
    # Each class has one trial's worth of doubt (Platt, 1999), so separable ones give a finite fit.
    doubt = 1 / (np.bincount(known.labels) + 2)
    fitted = _minimise(
        standard, design, np.where(known.labels, 1 - doubt[1], doubt[0]), shares, penalty
    )

    fitted[:, 1:] /= spreads[1:]
    fitted[:, 0] -= fitted[:, 1:] @ means[1:]
    first = np.eye(len(means))[0]
    return ChannelMap(
        fitted[0] - first * np.log(spreads[0]), fitted[1] * spreads[0] + first * means[0]
    )


def _sides(models: Side, tests: Side, n_measures: int | None) -> list[tuple[Array, Array]]:
    """Of each side: its measures and then its channel's squared length; and that channel, c."""
    found = []
    for name, side in ("models", models), ("tests", tests):
        measures, channels = (as_numbers(values, name) for values in side)
        if measures.ndim != 2 or channels.ndim != 2 or len(measures) != len(channels):
            raise ValueError(f"{name} must be a pair of arrays, (N, measures) and (N, rank)")
        check_finite(np.c_[measures, channels], name)
        squares = np.vecdot(channels, channels)[:, None]
        found.append((np.c_[measures, squares / (1 + squares)], channels / np.sqrt(1 + squares)))
    widths = [(measures.shape[1] - 1, channels.shape[1]) for measures, channels in found]
    if widths[0] != widths[1] or n_measures not in (None, widths[0][0]):
        raise ValueError(f"the sides have {widths} measures and dimensions; give those of the fit")
    return found


def _minimise(scores: Array, design: Array, wanted: Array, shares: Array, penalty: float) -> Array:
    """Gauss-Newton steps on the penalised cross-entropy, halved until they gain."""
    ridge = np.tile(np.r_[1e-9, np.full(design.shape[1] - 1, penalty)], 2)

    def at(weights: Array) -> tuple[float, Array, Array]:
        log_slopes, thresholds = weights.reshape(2, -1) @ design.T
        slopes = np.exp(log_slopes.clip(max=30))
        llrs = slopes * (scores - thresholds)
        return (
            shares @ (np.logaddexp(0, llrs) - wanted * llrs) + ridge @ weights**2 / 2,
            slopes,
            llrs,
        )

    cost, slopes, llrs = at(weights := np.zeros(len(ridge)))
    for _ in range(_MAX_ITER):
        jacobian, chances = (
            np.c_[design * llrs[:, None], -design * slopes[:, None]],
            special.expit(llrs),
        )
        gradient = (shares * (chances - wanted)) @ jacobian + ridge * weights
        hessian = jacobian.T * (shares * chances * (1 - chances)) @ jacobian + np.diag(ridge)
        step = np.linalg.solve(hessian, gradient)
        while step @ gradient > _TOLERANCE and (trial := at(weights - step))[0] > cost:
            step /= 2
        if step @ gradient <= _TOLERANCE:
            break
        weights, (cost, slopes, llrs) = weights - step, trial
    return weights.reshape(2, -1)
