"""What the fits return."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from voxlr._validation import Array, as_array, as_numbers, check_finite, freeze
from voxlr.calibration._columns import by_name
from voxlr.calibration._densities import NIG, Density, Gaussian


class UnreliableCalibrationWarning(UserWarning):
    """A calibration's LLRs may be far from right. The message says why, and what to do."""


class Calibration(ABC):
    """A map from scores to log-likelihood ratios. Call it on scores."""

    converged: bool

    @abstractmethod
    def __call__(self, scores: ArrayLike) -> Array:
        """The LLR of each score, in the shape of `scores`."""


@dataclass(frozen=True, eq=False, repr=False)
class LogisticCalibration(Calibration):
    """``llr = slope * score + offset``; for a fusion, ``scores @ slope + offset``.

    Attributes
    ----------
    slope : float, or (systems,)
    offset : float
    converged : bool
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

    def __call__(self, scores: ArrayLike) -> Array:
        """The LLR of each score. A fusion takes the systems along the last axis."""
        values = _as_scores(by_name(scores, self.columns))
        if np.ndim(self.slope) == 0:
            return self.slope * values + self.offset
        if values.shape[-1:] != np.shape(self.slope):
            raise ValueError(
                f"scores has shape {values.shape}, but this fusion is of {np.size(self.slope)} "
                "systems; give one column for each, in the order of the fit"
            )
        check_finite(values, "scores")
        return values @ self.slope + self.offset


@dataclass(frozen=True, eq=False, repr=False)
class GenerativeCalibration(Calibration):
    """``llr = target.logpdf(score) - nontarget.logpdf(score)``.

    Attributes
    ----------
    model : str
    target, nontarget : Gaussian or NIG
        The densities of the scores, whose fields are the fitted parameters.
    history : (iterations + 1,)
        `log_likelihood` at the start and after each iteration.
    converged : bool
    monotonic : bool
        Whether the LLR rises over the whole range of the fitted scores. Only "nig" can fail to.
    """

    model: str
    target: Density
    nontarget: Density
    history: Array
    converged: bool
    monotonic: bool

    def __post_init__(self) -> None:
        freeze(self, history=as_array(self.history, "history", "iterations"))

    def __repr__(self) -> str:
        return f"GenerativeCalibration({self._summary()})"

    def __call__(self, scores: ArrayLike) -> Array:
        """The LLR of each score."""
        values = _as_scores(scores)
        if self.model != "nig":
            slope, offset = linear_map(self.nontarget, self.target)
            return slope * values + offset
        check_finite(values, "scores")
        return self.target.logpdf(values) - self.nontarget.logpdf(values)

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

    def _summary(self) -> str:
        shape = "monotonic" if self.monotonic else "not monotonic"
        if self.slope is not None:
            shape = f"slope={self.slope:.4g}, offset={self.offset:.4g}"
        return f"{self.model!r}, {shape}{_unconverged(self)}"


@dataclass(frozen=True, eq=False, repr=False)
class UnsupervisedCalibration(GenerativeCalibration):
    """A `GenerativeCalibration` from unlabelled scores, with its verdict on itself.

    Attributes
    ----------
    target_share : float
        The estimated fraction of targets among the unlabelled scores, w_T of eq. 21.
    doubts : tuple of str
        Each reason not to trust the LLRs, with what to do.
    """

    target_share: float
    doubts: tuple[str, ...]

    def __repr__(self) -> str:
        verdict = f"target_share={self.target_share:.3g}, reliable={self.reliable}"
        doubts = "".join(f"\n  - {doubt}" for doubt in self.doubts)
        return f"UnsupervisedCalibration({self._summary()}, {verdict}){doubts}"

    @property
    def reliable(self) -> bool:
        """True if the fit found no reason for doubt. It is a check, not a proof."""
        return not self.doubts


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
