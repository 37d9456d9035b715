"""What the fits return."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from voxlr._core import Array, as_array, as_numbers, check_finite, freeze, warn
from voxlr._stats import Base, from_nats
from voxlr.calibration._bounds import level_off, shrink
from voxlr.calibration._columns import by_name
from voxlr.calibration._densities import NIG, Density, Gaussian

UNBOUNDED = (-np.inf, np.inf)


class UnreliableCalibrationWarning(UserWarning):
    """A calibration's LLRs may be far from right. The message says why, and what to do.

    See Also
    --------
    UnsupervisedCalibration : Keeps its reasons for doubt.
    """


class Calibration(ABC):
    """A map from scores to log-likelihood ratios. Call it on scores.

    Attributes
    ----------
    converged : bool
        Whether the fit reached its optimum.

    See Also
    --------
    fit_logistic, fit_supervised, fit_unsupervised : Return one.
    """

    converged: bool

    @abstractmethod
    def __call__(self, scores: ArrayLike, *, base: Base = "e") -> Array:
        """The LLR of each score.

        Parameters
        ----------
        scores : array_like
            Scores of the fitted system, in any shape.
        base : {"e", 10}
            The base of the returned LLRs' logarithm.

        Returns
        -------
        ndarray
            The LLRs, in the shape of `scores`.
        """


@dataclass(frozen=True, eq=False, repr=False)
class LogisticCalibration(Calibration):
    """``llr = slope * score + offset``; for a fusion, ``scores @ slope + offset``.

    Attributes
    ----------
    slope : float, or (systems,) ndarray
        Natural-log LLR per unit of each score.
    offset : float
        The natural-log LLR of a score of 0.
    converged : bool
        Whether the fit reached its optimum.
    columns : tuple of str, or None
        The names of a fusion's columns, if it was fitted on a DataFrame.

    See Also
    --------
    fit_logistic : Returns one.
    """

    slope: float | Array
    offset: float
    converged: bool
    columns: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        if np.ndim(self.slope):
            freeze(self, slope=as_array(self.slope, "slope", "systems"))

    def __repr__(self) -> str:
        slope = ", ".join(f"{value:.4g}" for value in np.atleast_1d(self.slope))
        slope = f"[{slope}]" if np.ndim(self.slope) else slope
        return f"LogisticCalibration(slope={slope}, offset={self.offset:.4g}{_unconverged(self)})"

    def __call__(self, scores: ArrayLike, *, base: Base = "e") -> Array:
        """The LLR of each score.

        Parameters
        ----------
        scores : array_like
            Scores in any shape. A fusion takes the systems along the last axis, or matches the
            columns of a DataFrame or dict by name.
        base : {"e", 10}
            The base of the returned LLRs' logarithm.

        Returns
        -------
        ndarray
            The LLRs, in the shape of `scores`, less a fusion's last axis.
        """
        values = _as_scores(by_name(scores, self.columns))
        if np.ndim(self.slope) == 0:
            return from_nats(self.slope * values + self.offset, base)
        if values.shape[-1:] != np.shape(self.slope):
            raise ValueError(
                f"scores has shape {values.shape}, but this fusion is of {np.size(self.slope)} "
                "systems; give one column for each, in the order of the fit"
            )
        check_finite(values, "scores")
        return from_nats(values @ self.slope + self.offset, base)


@dataclass(frozen=True, eq=False, repr=False)
class GenerativeCalibration(Calibration):
    """``llr = target.logpdf(score) - nontarget.logpdf(score)``.

    Attributes
    ----------
    model : str
        The model that this fit is: "cmlg", "cmlnig-s", "cmlnig-a", "nig" or "logistic".
    target, nontarget : Gaussian or NIG
        The densities of the scores, whose fields are the fitted parameters.
    history : (iterations + 1,) ndarray
        `log_likelihood` at the start and after each iteration.
    converged : bool
        Whether the fit reached its optimum.
    monotonic : bool
        Whether the LLR rises over the whole range of the fitted scores. Only "nig" can fail to.
    span : (float, float), or None
        About the lowest and the highest fitted score. "nig" warns if it turns over past them.

    See Also
    --------
    fit_supervised : Returns one.
    voxlr.plots.densities : Draws it.
    """

    model: str
    target: Density
    nontarget: Density
    history: Array
    converged: bool
    monotonic: bool
    span: tuple[float, float] | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        freeze(self, history=as_array(self.history, "history", "iterations"))

    def __repr__(self) -> str:
        return f"GenerativeCalibration({self._summary()})"

    def __call__(self, scores: ArrayLike, *, base: Base = "e") -> Array:
        """The LLR of each score.

        Parameters
        ----------
        scores : array_like
            Scores of the fitted system, in any shape.
        base : {"e", 10}
            The base of the returned LLRs' logarithm.

        Returns
        -------
        ndarray
            The LLRs, in the shape of `scores`.
        """
        return from_nats(self._llrs(_as_scores(scores)), base)

    @property
    def log_likelihood(self) -> float:
        """The weighted mean log-likelihood of the fitted scores: eq. 19, or eq. 22 per score."""
        return float(self.history[-1])

    @property
    def slope(self) -> float | None:
        """a of eq. 20. It is None for "nig", whose map is not linear."""
        return None if self.model == "nig" else linear_map(self.nontarget, self.target)[0]

    @property
    def offset(self) -> float | None:
        """b of eq. 20. It is None for "nig"."""
        return None if self.model == "nig" else linear_map(self.nontarget, self.target)[1]

    def _llrs(self, scores: Array) -> Array:
        if self.model != "nig":
            slope, offset = linear_map(self.nontarget, self.target)
            return slope * scores + offset
        check_finite(scores, "scores")
        self._check_turns(scores)
        return self._log_ratio(scores)

    def _log_ratio(self, scores: ArrayLike) -> Array:
        return self.target.logpdf(scores) - self.nontarget.logpdf(scores)

    def _check_turns(self, scores: Array) -> None:
        """Warn of scores past the fitted ones where the map falls, or has fallen back."""
        low, high = self.span or (self.nontarget.mean, self.target.mean)
        outside = scores[(scores < low) | (scores > high)]
        edges, llrs = outside.clip(low, high), self._log_ratio(outside)
        nearer = [self._log_ratio(edges + part * (outside - edges)) for part in (0, 0.99)]
        rises = np.sign(outside - edges) * (llrs - nearer)
        if len(turned := outside[rises.min(axis=0) < -1e-9]):
            warn(
                f"the map turns over at {len(turned):,} score(s) past those that it was fitted on, "
                f"such as {turned[0]:.4g}: a higher score gets a lower LLR there; clip the scores "
                f"to between {low:.4g} and {high:.4g}, or use a linear model",
                UnreliableCalibrationWarning,
            )

    def _summary(self) -> str:
        shape = "monotonic" if self.monotonic else "not monotonic"
        if self.slope is not None:
            shape = f"slope={self.slope:.4g}, offset={self.offset:.4g}"
        return f"{self.model!r}, {shape}{_unconverged(self)}"


@dataclass(frozen=True, eq=False, repr=False)
class UnsupervisedCalibration(GenerativeCalibration):
    """A `GenerativeCalibration` from unlabelled scores, with its verdict on itself.

    The map of "auto" is the line ``slope * score + offset``, levelled off at `bounds`, and shrunk
    towards `fallback` if `confidence` is under 1. A higher score never gets a lower LLR.

    Attributes
    ----------
    model : str
        "auto", "cmlg", "cmlnig-s", "cmlnig-a" or "nig".
    target, nontarget : Gaussian or NIG
        The densities of the scores. Their log ratio is the map before it is levelled off.
    history : (iterations + 1,) ndarray
        `log_likelihood` at the start and after each iteration.
    converged : bool
        Whether the fit reached its optimum.
    monotonic : bool
        Whether the LLR rises over the whole range of the fitted scores. Only "nig" can fail to.
    span : (float, float), or None
        About the lowest and the highest fitted score. "nig" warns if it turns over past them.
    target_share : float
        The estimated fraction of targets among the unlabelled scores, w_T of eq. 21.
    doubts : tuple of str
        Each reason not to trust the LLRs, with what to do.
    bounds : (float, float)
        The natural-log LLRs between which the map stays. They are infinite for a named model.
    confidence : float
        The weight of the fit against the fallback. It is 1 for a reliable fit, and for a named
        model, which is never shrunk.
    fallback : (2, points) ndarray, or None
        Rising scores, and the natural-log LLRs of their ranks in the list, which fade to 0 with
        `confidence`. With None, the fallback is an LLR of 0.

    See Also
    --------
    fit_unsupervised, fit_semi_supervised : Return one.
    """

    target_share: float
    doubts: tuple[str, ...]
    bounds: tuple[float, float] = UNBOUNDED
    confidence: float = np.nan
    fallback: Array | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.fallback is not None:
            freeze(self, fallback=as_array(self.fallback, "fallback", "rows", "points"))
        if not np.isnan(self.confidence):
            return
        # Saved before fits measured this. Nothing then shows how far a doubted map can be trusted.
        is_shrunk = self.model == "auto" and not self.reliable
        object.__setattr__(self, "confidence", float(not is_shrunk))
        if is_shrunk:
            warn(
                "this calibration doubted itself, and was saved with no measure of its confidence, "
                "so it gives LLRs of 0; fit it again",
                UnreliableCalibrationWarning,
            )

    def __repr__(self) -> str:
        verdict = f"target_share={self.target_share:.3g}, reliable={self.reliable}"
        if self.confidence < 1:
            verdict = f"confidence={self.confidence:.3g}, {verdict}"
        if np.isfinite(self.bounds).all():
            verdict = f"bounds=({self.bounds[0]:.3g}, {self.bounds[1]:.3g}), {verdict}"
        doubts = "".join(f"\n  - {doubt}" for doubt in self.doubts)
        return f"UnsupervisedCalibration({self._summary()}, {verdict}){doubts}"

    @property
    def reliable(self) -> bool:
        """True if the fit found no reason for doubt. It is a check, not a proof."""
        return not self.doubts

    def _llrs(self, scores: Array) -> Array:
        llrs = super()._llrs(scores)
        if np.isfinite(self.bounds).all():
            llrs = level_off(llrs, self.bounds)
        if self.confidence >= 1:
            return llrs
        fallback = 0.0 if self.fallback is None else np.interp(scores, *self.fallback)
        return shrink(llrs, self.confidence, self.target_share, fallback)


def linear_map(nontarget: Density, target: Density) -> tuple[float, float]:
    """The slope and offset of the log ratio of two tied densities (eq. 20)."""
    if isinstance(nontarget, Gaussian):
        slope = (target.mean - nontarget.mean) / nontarget.std / nontarget.std
        return slope, -slope * (target.mean + nontarget.mean) / 2
    assert isinstance(target, NIG)
    # gamma_T - gamma_F, written so that the two do not cancel.
    slope, tilt = target.beta - nontarget.beta, target.beta + nontarget.beta
    return slope, -slope * (target.mu + target.delta * (tilt / (target.gamma + nontarget.gamma)))


def _as_scores(scores: ArrayLike) -> Array:
    values = as_numbers(scores, "scores").astype(float, copy=False)
    check_finite(values, "scores", allow_infinite=True)
    return values


def _unconverged(calibration: Calibration) -> str:
    return "" if calibration.converged else ", not converged"
