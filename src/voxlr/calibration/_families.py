"""The four models: how each ties its two densities, and its M-step.

A pair is (non-target, target). A model's free parameters are means, deviations and shapes of
standardised scores, so they stay finite where alpha and delta run off to infinity.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np

from voxlr._validation import Array
from voxlr.calibration._densities import (
    NIG,
    Density,
    Gaussian,
    angles,
    from_angles,
    gaussian_terms,
    mixing_moments,
    nig_terms,
)

Pair = Sequence[Density]

_PLACE, _LOG_SIZE, _LOG_ZETA, _THETA = (-np.inf, np.inf), (-7.0, 40.0), (-9.0, 14.0), (-5.0, 5.0)
_LEAST_SIZE = np.exp(_LOG_SIZE[0])
# A start must have tails, for the likelihood is flat in the shape of a Gaussian.
_START_LOG_ZETA = np.log(10)


class Family(ABC):
    """A model of both classes."""

    bounds: ClassVar[list[tuple[float, float]]]

    @abstractmethod
    def unpack(self, parameters: Array) -> Array:
        """The arguments of `terms` for each class, (2, arguments). It takes complex numbers too."""

    @abstractmethod
    def pack(self, pair: Pair) -> list[float]:
        """The parameters of a pair, or of one like it if this model cannot hold it."""

    @abstractmethod
    def maximize(self, pair: Pair, x: Array, weights: Array) -> Pair:
        """The M-step, from each class's weight at each point, (2, points)."""

    terms = staticmethod(nig_terms)

    def pair(self, parameters: Array) -> Pair:
        """The two densities."""
        nontarget, target = (from_angles(*row) for row in self.unpack(parameters))
        # Tied parameters are one number, not two that agree to rounding.
        return nontarget, replace(nontarget, beta=nontarget.alpha * (target.beta / target.alpha))


class Cmlg(Family):
    """Two Gaussians with one variance (eq. 2): the non-targets' mean, log gap and log deviation."""

    bounds: ClassVar = [_PLACE, _LOG_SIZE, _LOG_SIZE]
    terms = staticmethod(gaussian_terms)  # type: ignore[assignment]

    def unpack(self, parameters: Array) -> Array:
        mean, log_gap, log_std = parameters
        return np.array([[mean, log_std], [mean + np.exp(log_gap), log_std]])

    def pack(self, pair: Pair) -> list[float]:
        return [pair[0].mean, _log_gap(pair), np.log(pair[0].std)]

    def pair(self, parameters: Array) -> Pair:
        return [Gaussian(float(mean), float(np.exp(log))) for mean, log in self.unpack(parameters)]

    def maximize(self, pair: Pair, x: Array, weights: Array) -> Pair:
        return gaussian_pair(x, weights)


class Symmetric(Family):
    """CMLNIG-S (eq. 5): mu, log gap, log deviation, and log (delta / deviation)."""

    bounds: ClassVar = [_PLACE, _LOG_SIZE, _LOG_SIZE, (-4.5, 7.0)]

    def unpack(self, parameters: Array) -> Array:
        mu, log_gap, log_std, log_ratio = parameters
        log_delta = log_std + log_ratio
        theta = np.arcsinh(np.exp(log_gap - log_delta) / 2)
        log_zeta = 2 * (log_ratio + np.log(np.cosh(theta)))
        return np.array([[mu, log_delta, log_zeta, -theta], [mu, log_delta, log_zeta, theta]])

    def pack(self, pair: Pair) -> list[float]:
        first = pair[0]
        ratio = first.delta / first.std if isinstance(first, NIG) else np.exp(_START_LOG_ZETA / 2)
        return [(first.mean + pair[1].mean) / 2, _log_gap(pair), np.log(first.std), np.log(ratio)]

    def maximize(self, pair: Pair, x: Array, weights: Array) -> Pair:
        return _maximize_nigs(pair[0], x, weights, mirrored=True)


class Asymmetric(Family):
    """CMLNIG-A (eq. 18): the non-targets' mean, log deviation, log zeta and theta; and log gap."""

    bounds: ClassVar = [_PLACE, _LOG_SIZE, _LOG_ZETA, _THETA, _LOG_SIZE]

    def unpack(self, parameters: Array) -> Array:
        mu, log_delta, log_zeta, theta = nontarget = _shape_to_angles(*parameters[:4])
        target_theta = np.arcsinh(np.sinh(theta) + np.exp(parameters[4] - log_delta))
        target_log_zeta = log_zeta + np.log(np.cosh(theta) / np.cosh(target_theta))
        return np.array([nontarget, [mu, log_delta, target_log_zeta, target_theta]])

    def pack(self, pair: Pair) -> list[float]:
        return [*_shape(pair[0]), _log_gap(pair)]

    def maximize(self, pair: Pair, x: Array, weights: Array) -> Pair:
        return _maximize_nigs(pair[0], x, weights)


class Unconstrained(Family):
    """Two free NIGs (eq. 23): each one's mean, log deviation, log zeta and theta."""

    bounds: ClassVar = [_PLACE, _LOG_SIZE, _LOG_ZETA, _THETA] * 2

    def unpack(self, parameters: Array) -> Array:
        return np.array([_shape_to_angles(*parameters[:4]), _shape_to_angles(*parameters[4:])])

    def pack(self, pair: Pair) -> list[float]:
        return [*_shape(pair[0]), *_shape(pair[1])]

    def pair(self, parameters: Array) -> Pair:
        return [from_angles(*row) for row in self.unpack(parameters)]

    def maximize(self, pair: Pair, x: Array, weights: Array) -> Pair:
        return [_maximize_nigs(pair[side], x, weights[side : side + 1])[0] for side in (0, 1)]


# In the order of the paper's chain of starts.
FAMILIES = {
    "cmlg": Cmlg(),
    "cmlnig-s": Symmetric(),
    "cmlnig-a": Asymmetric(),
    "nig": Unconstrained(),
}


def gaussian_pair(x: Array, weights: Array) -> Pair:
    """The classes' means, with their pooled deviation."""
    means = weights @ x / weights.sum(axis=1)
    std = np.sqrt(np.sum(weights * (x - means[:, None]) ** 2) / weights.sum())
    return [Gaussian(mean, max(std, _LEAST_SIZE)) for mean in means]


def _maximize_nigs(old: Density, x: Array, weights: Array, mirrored: bool = False) -> list[NIG]:
    """Maximise over the betas, alpha, mu and delta in turn, for classes that share the last three.

    Each step has a closed form and raises EM's auxiliary function, so the likelihood cannot fall.
    """
    assert isinstance(old, NIG)
    shares = weights.sum(axis=1) / weights.sum()
    pooled = weights.sum(axis=0) / weights.sum()
    variances, precisions = mixing_moments(old, x)

    sinh = (weights @ x / weights.sum(axis=1) - old.mu) / old.delta
    if mirrored:
        signs = np.array([-1, 1])
        sinh = signs * (shares @ (signs * sinh))
    sinh = sinh.clip(-1e6, 1e6)
    cosh = np.hypot(1, sinh)
    alpha = old.delta * (shares @ cosh) / (pooled @ variances)
    betas, gamma, precision = alpha * sinh / cosh, shares @ (alpha / cosh), pooled @ precisions
    mu = (pooled @ (precisions * x) - shares @ betas) / precision
    delta = (gamma + np.sqrt(gamma**2 + 4 * precision)) / (2 * precision)
    return [NIG(alpha, beta, delta, mu) for beta in betas]


def _log_gap(pair: Pair) -> float:
    return np.log(max(pair[1].mean - pair[0].mean, _LEAST_SIZE))


def _shape(density: Density) -> list[float]:
    skew = angles(density)[2:] if isinstance(density, NIG) else (_START_LOG_ZETA, 0.0)
    return [density.mean, np.log(density.std), *skew]


def _shape_to_angles(mean: Array, log_std: Array, log_zeta: Array, theta: Array) -> list[Array]:
    log_delta = log_std + log_zeta / 2 - np.log(np.cosh(theta))
    return [mean - np.exp(log_delta) * np.sinh(theta), log_delta, log_zeta, theta]
