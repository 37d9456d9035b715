"""Logistic regression in which the recordings' quality moves the offset and the slope."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from voxlr._core import Array, as_numbers, check_finite, check_probability, freeze, special, warn
from voxlr._stats import Base, as_labelled, from_nats
from voxlr.calibration._columns import by_name, column_names
from voxlr.calibration._newton import ClassScores, loss, separates
from voxlr.calibration._results import UnreliableCalibrationWarning
from voxlr.calibration._sentinels import without_sentinels

_MAX_ITER = 100
_TOLERANCE = 1e-12


@dataclass(frozen=True, eq=False, repr=False)
class QualityCalibration:
    """``llr = (slope + q @ slopes) * (score - pivot) + offset + q @ offsets``.

    Here q is a trial's quality, held inside the range that the fit saw, less `centre`. Where the
    measures together would turn the slope over, the scores tell nothing, and the LLR is 0.

    Attributes
    ----------
    slope, offset : float
        The line at the mean quality.
    pivot : float
        The score about which the slope turns.
    slopes, offsets : (Q,)
        How far one unit of each measure moves the slope and the offset.
    centre, lower, upper : (Q,)
        Each measure's mean, least and greatest value in the fit.
    converged : bool
        Whether the fit reached its optimum.
    columns : tuple of str, or None
        The measures' names, if the fit was given a DataFrame or a dict.

    See Also
    --------
    fit_quality : Gives one.
    """

    slope: float
    offset: float
    pivot: float
    slopes: Array
    offsets: Array
    centre: Array
    lower: Array
    upper: Array
    converged: bool
    columns: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        names = "slopes", "offsets", "centre", "lower", "upper"
        freeze(self, **{name: getattr(self, name) for name in names})

    def __repr__(self) -> str:
        measures = f"{len(self.centre)} measures"
        if self.columns and len(self.columns) <= 4:
            measures = ", ".join(self.columns)
        verdict = "" if self.converged else ", not converged"
        return f"QualityCalibration(slope={self.slope:.4g}, moved by {measures}{verdict})"

    def __call__(self, scores: ArrayLike, quality: Any, *, base: Base = "e") -> Array:
        """The LLR of each score, given its trial's quality.

        Parameters
        ----------
        scores : (trials,), or any shape
            Of the system that the fit saw.
        quality : (trials, Q), or a DataFrame
            The measures are on the last axis. Named columns are matched by name.
        base : {"e", 10}
            The base of the returned LLRs' logarithm.

        Returns
        -------
        llrs : the shape of `scores`
            In that base.
        """
        values = as_numbers(scores, "scores").astype(float, copy=False)
        check_finite(values, "scores")
        measures = _as_measures(by_name(quality, self.columns, "quality"), values.shape)
        if measures.shape[-1] != len(self.centre):
            raise ValueError(
                f"quality has {measures.shape[-1]} measures, but the fit had {len(self.centre)}; "
                "give the same ones, in the same order"
            )
        moved = measures.clip(self.lower, self.upper) - self.centre
        slope = self.slope + moved @ self.slopes
        llrs = slope * (values - self.pivot) + self.offset + moved @ self.offsets
        return from_nats(np.where(slope * self.slope > 0, llrs, 0), base)


def fit_quality(
    scores: ArrayLike,
    labels: ArrayLike,
    quality: Any,
    *,
    prior: float = 0.5,
    weights: ArrayLike | None = None,
    penalty: float = 1e-4,
) -> QualityCalibration:
    """Fit a calibration whose offset and slope are each linear in measures of a trial's quality.

    Give measures of both sides, such as ``1 / sqrt(seconds)`` and a level of noise. If the score
    is the same with its sides exchanged, give their least and their greatest. The fit never
    extrapolates: a measure beyond those that it saw counts as the nearest that it saw.

    It minimises the cross-entropy at `prior`, with each class's labels softened by one trial in
    its count (Platt, 1999), so separable classes give a finite fit, and a warning. Sentinels of
    failed trials, such as a score of -999, are left out. Those on the wrong side draw a warning.

    Parameters
    ----------
    scores : (trials,)
        Higher for a target.
    labels : (trials,) of bool
        True for a target.
    quality : (trials, Q), or a DataFrame
        Both classes must meet each condition alike. Otherwise the fit takes a condition for
        evidence.
    prior : float
        The targets' share of the weight.
    weights : (trials,), optional
        Each trial's weight within its class.
    penalty : float
        The weight of a ridge on the measures' terms, in nats, with all inputs standardised. Raise
        it where the trials come from few speakers.

    Returns
    -------
    fit : QualityCalibration
        Call it as ``fit(scores, quality)``.

    See Also
    --------
    fit_logistic : One line for all trials.
    voxlr.features.quality : Measures of a recording.

    References
    ----------
    Mandasari, M. I., Saeidi, R., McLaren, M. and van Leeuwen, D. A. (2013). Quality measure
    functions for calibration of speaker recognition systems in various duration conditions. IEEE
    Transactions on Audio, Speech and Language Processing 21.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> labels, is_short = rng.random((2, 40000)) < 0.5
    >>> scores = rng.normal(labels * np.where(is_short, 1, 3))
    >>> fit = fit_quality(scores, labels, is_short[:, None])
    >>> fit([2.5, 2.5], [[False], [True]]).round()
    array([3., 2.])
    """
    check_probability(prior, "prior")
    if not isinstance(penalty, Real) or not 0 <= penalty < np.inf:
        raise ValueError(f"penalty must be a finite number of at least 0, not {penalty!r}")
    trials, columns = without_sentinels(as_labelled(scores, labels, weights)), column_names(quality)
    measures = _as_measures(by_name(quality, columns), (trials.n_given,))[trials.kept]
    classes = ~trials.labels, trials.labels
    shares = [None if trials.weights is None else trials.weights[rows] for rows in classes]

    def mean(values: Array) -> Array:
        """With the two classes weighted alike."""
        parts = zip(classes, shares, strict=True)
        return np.mean([np.average(values[rows], 0, share) for rows, share in parts], axis=0)

    pivot, centre = float(mean(trials.scores)), mean(measures)
    unit = float(mean(np.abs(trials.scores - pivot))) or 1.0
    lower, upper = measures.min(axis=0), measures.max(axis=0)
    # A constant measure gets no terms.
    units = np.where(upper > lower, np.sqrt(mean((measures - centre) ** 2)), np.inf)
    standard, moved = (trials.scores - pivot) / unit, ((measures - centre) / units).T
    design = np.vstack([standard, moved, moved * standard])
    groups = [
        ClassScores(design.compress(r, 1), share) for r, share in zip(classes, shares, strict=True)
    ]

    line, converged = _minimise(groups, prior, np.r_[0, 0, np.full(2 * len(moved), penalty)])
    if line[1] < 0:
        message = "targets score lower than non-targets; if the scores are distances, negate them"
        warn(message, UnreliableCalibrationWarning)
    elif separates(groups, line):
        message = "the classes are separable, so the LLRs' size is a guess; add harder trials"
        warn(message, UnreliableCalibrationWarning)
    offsets, slopes = line[2:].reshape(2, -1) / units
    offset = float(line[0] - special.logit(prior))
    return QualityCalibration(
        line[1] / unit,
        offset,
        pivot,
        slopes / unit,
        offsets,
        centre,
        lower,
        upper,
        converged,
        columns,
    )


def _as_measures(quality: Any, shape: tuple[int, ...]) -> Array:
    measures = as_numbers(quality, "quality").astype(float, copy=False)
    if measures.shape == shape:
        measures = measures[..., None]
    if measures.shape[:-1] != shape or measures.size == 0:
        raise ValueError(
            f"quality has shape {measures.shape} but scores has {shape}; give one row of measures "
            "for each score"
        )
    check_finite(measures, "quality")
    return measures


def _minimise(groups: list[ClassScores], prior: float, ridge: Array) -> tuple[Array, bool]:
    """Newton steps on the penalised cross-entropy, halved until they gain."""

    def penalised(line: Array) -> tuple[float, Array, Array]:
        cost, gradient, hessian = loss(groups, prior, line, soften=True)
        return cost + ridge @ line**2 / 2, gradient + ridge * line, hessian + np.diag(ridge)

    line = np.zeros(len(ridge))
    cost, gradient, hessian = penalised(line)
    for _ in range(_MAX_ITER):
        step = np.linalg.lstsq(hessian, gradient, 1e-12)[0]
        if step @ gradient < _TOLERANCE * min(prior, 1 - prior):
            return line - step, True
        while (trial := penalised(line - step))[0] > cost and step @ gradient > _TOLERANCE:
            step /= 2
        line, (cost, gradient, hessian) = line - step, trial
    return line, False
