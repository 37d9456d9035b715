"""The densities of one class of scores.

The NIG is computed in hyperbolic angles: ``x = mu + delta sinh(phi)``, ``beta = alpha tanh(theta)``
and ``zeta = delta gamma``. Its exponent is then ``-zeta (cosh(phi - theta) - 1)``, in which nothing
cancels, however close to a Gaussian it comes.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from voxlr._core import Array, as_numbers, check_positive, special


@dataclass(frozen=True)
class Gaussian:
    """The normal density.

    Attributes
    ----------
    mean, std : float
        The mean and the standard deviation, in the scores' units.

    See Also
    --------
    NIG : Adds skew and heavier tails.

    Examples
    --------
    >>> Gaussian(mean=0.0, std=1.0).pdf([0.0]).round(4)
    array([0.3989])
    """

    mean: float
    std: float

    def __post_init__(self) -> None:
        check_positive(self.std, "std")

    def logpdf(self, scores: ArrayLike) -> Array:
        """The log-density at each score.

        Parameters
        ----------
        scores : array_like
            Scores, in any shape.

        Returns
        -------
        ndarray
            Natural logs, in the shape of `scores`.
        """
        return gaussian_terms(_floats(scores), self.mean, np.log(self.std))[0]

    def pdf(self, scores: ArrayLike) -> Array:
        """The density at each score.

        Parameters
        ----------
        scores : array_like
            Scores, in any shape.

        Returns
        -------
        ndarray
            Densities per unit of score, in the shape of `scores`.
        """
        return np.exp(self.logpdf(scores))

    def rescaled(self, scale: float, shift: float) -> Self:
        """The density of ``scale * x + shift``.

        Parameters
        ----------
        scale, shift : float
            The map of the scores. `scale` is above 0.

        Returns
        -------
        Gaussian
            The moved density.
        """
        return type(self)(float(scale * self.mean + shift), float(scale * self.std))


@dataclass(frozen=True)
class NIG:
    """The normal inverse Gaussian density (eq. 8).

    It is scipy's ``norminvgauss(alpha * delta, beta * delta, mu, delta)``, but finite far into the
    tails.

    Attributes
    ----------
    alpha, beta : float
        The tails' decay and the skew, per unit of score, with ``alpha > abs(beta)``.
    delta, mu : float
        The scale and the place, in the scores' units.

    See Also
    --------
    Gaussian : Its limit as `alpha` and `delta` grow.
    fit_supervised : Fits one to each class.

    Examples
    --------
    >>> NIG(alpha=2.0, beta=1.0, delta=1.0, mu=0.0).logpdf([0.0, 1000.0]).round(2)
    array([-6.9000e-01, -1.0092e+03])
    """

    alpha: float
    beta: float
    delta: float
    mu: float

    def __post_init__(self) -> None:
        check_positive(self.delta, "delta")
        check_positive(self.alpha - abs(self.beta), "alpha - |beta|")

    @property
    def gamma(self) -> float:
        """``sqrt(alpha² - beta²)``."""
        return float(np.sqrt(self.alpha - self.beta) * np.sqrt(self.alpha + self.beta))

    @property
    def mean(self) -> float:
        """The mean."""
        return self.mu + self.delta * (self.beta / self.gamma)

    @property
    def std(self) -> float:
        """The standard deviation."""
        return float(np.sqrt(self.delta) / np.sqrt(self.gamma) * (self.alpha / self.gamma))

    def logpdf(self, scores: ArrayLike) -> Array:
        """The log-density at each score.

        Parameters
        ----------
        scores : array_like
            Scores, in any shape.

        Returns
        -------
        ndarray
            Natural logs, in the shape of `scores`.
        """
        values = _floats(scores)
        is_infinite = np.isinf(values)
        logs = _nig_terms(np.where(is_infinite, self.mu, values), *angles(self))[0]
        return np.where(is_infinite, -np.inf, logs)

    def pdf(self, scores: ArrayLike) -> Array:
        """The density at each score.

        Parameters
        ----------
        scores : array_like
            Scores, in any shape.

        Returns
        -------
        ndarray
            Densities per unit of score, in the shape of `scores`.
        """
        return np.exp(self.logpdf(scores))

    def rescaled(self, scale: float, shift: float) -> Self:
        """The density of ``scale * x + shift``. This is eq. 18, with its misprint corrected.

        Parameters
        ----------
        scale, shift : float
            The map of the scores. `scale` is above 0.

        Returns
        -------
        NIG
            The moved density.
        """
        values = self.alpha / scale, self.beta / scale, self.delta * scale, scale * self.mu + shift
        return type(self)(*map(float, values))


Density: TypeAlias = Gaussian | NIG


def angles(density: NIG) -> tuple[float, float, float, float]:
    """mu, log delta, log zeta and theta."""
    delta, gamma = density.delta, density.gamma
    return density.mu, np.log(delta), np.log(delta * gamma), np.arcsinh(density.beta / gamma)


def from_angles(mu: float, log_delta: float, log_zeta: float, theta: float) -> NIG:
    """The inverse of `angles`."""
    gamma = np.exp(log_zeta - log_delta)
    return NIG(*map(float, (gamma * np.cosh(theta), gamma * np.sinh(theta), np.exp(log_delta), mu)))


def gaussian_terms(x: Array, mean: ArrayLike, log_std: ArrayLike) -> tuple[Array, list[Array]]:
    """The log-density, and its derivative by each parameter."""
    precision = np.exp(np.negative(log_std))
    z = (x - mean) * precision
    return -(z**2 + np.log(2 * np.pi)) / 2 - log_std, [z * precision, z**2 - 1]


def nig_terms(
    x: Array, mu: Array, log_delta: Array, log_zeta: Array, theta: Array
) -> tuple[Array, list[Array]]:
    """The log-density, and its derivative by each of the `angles`.

    The Bessel ratio is the E-step of `mixing_moments`: the gradient of EM's auxiliary function is
    that of the likelihood.
    """
    logs, phi, argument, bessel, exponent = _nig_terms(x, mu, log_delta, log_zeta, theta)
    by_log_argument = argument * (1 - special.k0e(argument) / bessel) - 1
    pull, tanh = np.exp(log_zeta) * np.sinh(phi - theta), np.tanh(phi)
    by_phi = tanh * (by_log_argument - 1) - pull
    return logs, [
        -by_phi / (np.exp(log_delta) * np.cosh(phi)),
        -1 - by_phi * tanh,
        1 + by_log_argument + exponent,
        np.tanh(theta) * (1 + by_log_argument) + pull,
    ]


def mixing_moments(density: NIG, x: Array) -> tuple[Array, Array]:
    """E[V | x] and E[1/V | x], for the variance V that the NIG mixes over (eq. 4)."""
    radius = np.hypot(density.delta, x - density.mu)
    ratio = special.k0e(density.alpha * radius) / special.k1e(density.alpha * radius)
    return radius / density.alpha * ratio, density.alpha / radius * ratio + 2 / radius**2


def _nig_terms(x: Array, *parameters: float | Array) -> tuple[Array, ...]:
    mu, log_delta, log_zeta, theta = parameters
    phi = np.arcsinh((x - mu) * np.exp(-log_delta))
    alpha_delta, cosh = np.exp(log_zeta) * np.cosh(theta), np.cosh(phi)
    argument = alpha_delta * cosh
    bessel, exponent = (
        special.k1e(argument),
        -2 * np.exp(log_zeta) * np.sinh((phi - theta) / 2) ** 2,
    )
    logs = np.log(alpha_delta / np.pi) - log_delta + np.log(bessel) - np.log(cosh) + exponent
    return logs, phi, argument, bessel, exponent


def _floats(scores: ArrayLike) -> Array:
    return as_numbers(scores, "scores").astype(float, copy=False)
