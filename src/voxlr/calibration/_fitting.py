"""Maximum likelihood by L-BFGS-B, started and restarted with EM steps.

Cumani (2019) accelerates EM itself by a quasi-Newton method. This climbs the same likelihood, and
takes its exact gradient from the E-step.

One likelihood serves labelled scores (eq. 19), unlabelled ones (eqs. 21 and 22) and any mix.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import scipy

from voxlr._core import Array, one_blas_thread, special
from voxlr.calibration._families import Family, Pair
from voxlr.calibration._histogram import TARGET, UNLABELLED, Histogram

_EM_STEPS, _QUASI_NEWTON_STEPS, _MAX_ROUNDS = 3, 200, 6
_TOLERANCE, _ROUNDING = 1e-10, 1e-12
_COMPLEX_STEP = 1e-30


@dataclass(frozen=True)
class Fit:
    """A fit on the standardised axis, and the mean log-likelihood after each iteration."""

    pair: Pair
    share: float
    history: Array
    converged: bool

    @property
    def log_likelihood(self) -> float:
        return float(self.history[-1])

    def llrs(self, points: Array) -> Array:
        return self.pair[1].logpdf(points) - self.pair[0].logpdf(points)


@one_blas_thread()
def fit(
    family: Family,
    histogram: Histogram,
    start: Pair,
    share: float = 0.5,
    share_bounds: tuple[float, float] = (1e-6, 1 - 1e-6),
) -> Fit:
    """Climb from a start. Rounds of EM steps, then L-BFGS steps, go on until one gains nothing."""
    bounds = family.smooth_bounds if histogram.cells else family.bounds
    likelihood = _Likelihood(family, histogram, np.array([*bounds, special.logit(share_bounds)]))
    parameters = likelihood.pack(start, share)
    history = [-likelihood.cost(parameters)[0]]

    def record(intermediate_result: scipy.optimize.OptimizeResult) -> None:
        # Any real change is recorded, so that a step which lowered the likelihood would show.
        nonlocal parameters
        change = -intermediate_result.fun - history[-1]
        if change > 0 or change < -_ROUNDING:
            parameters = intermediate_result.x.copy()
            history.append(-intermediate_result.fun)

    for _ in range(_MAX_ROUNDS):
        before = history[-1]
        for _ in range(_EM_STEPS):
            step = likelihood.em_step(parameters)
            cost = likelihood.cost(step)[0]
            # A step that a bound cut short is no EM step, and may lose.
            if -cost < history[-1] and likelihood.is_at_bound(step):
                break
            record(scipy.optimize.OptimizeResult(x=step, fun=cost))
        scipy.optimize.minimize(
            likelihood.cost,
            parameters,
            jac=True,
            method="L-BFGS-B",
            bounds=likelihood.bounds,
            callback=record,
            options={"maxiter": _QUASI_NEWTON_STEPS, "maxcor": 20, "ftol": 1e-15, "gtol": 1e-10},
        )
        if converged := bool(abs(history[-1] - before) < _TOLERANCE):
            break
    pair = family.pair(parameters[:-1])
    return Fit(pair, float(special.expit(parameters[-1])), np.array(history), converged)


def likeliest(fits: Iterable[Fit]) -> Fit:
    """The best fit. Of those equal but for rounding, the first."""
    candidates = list(fits)
    best = max(found.log_likelihood for found in candidates)
    return next(found for found in candidates if found.log_likelihood > best - 100 * _TOLERANCE)


def cross_entropy(classes: Array, llrs: Array, prior: float = 0.5) -> float:
    """The cost in bits of LLRs at points where the classes have these weights, (2, points)."""
    log_odds = llrs + special.logit(prior)
    losses = np.vecdot(classes, np.logaddexp(0, [log_odds, -log_odds])) / classes.sum(axis=1)
    return float(losses @ [1 - prior, prior] / np.log(2))


@dataclass(frozen=True)
class _Likelihood:
    """A model on a histogram. The parameters are the family's, then the log odds of the share."""

    family: Family
    histogram: Histogram
    bounds: Array

    def pack(self, pair: Pair, share: float) -> Array:
        return np.clip([*self.family.pack(pair), special.logit(share)], *self.bounds.T)

    def is_at_bound(self, parameters: Array) -> bool:
        return bool(np.isclose(parameters[:, None], self.bounds, rtol=0, atol=1e-9).any())

    def cost(self, parameters: Array) -> tuple[float, Array]:
        """The negated log-likelihood, and its gradient."""
        # A step along the imaginary axis gives the exact Jacobian of the tying.
        free = parameters[:-1]
        stepped = self.family.unpack(free[:, None] + _COMPLEX_STEP * 1j * np.eye(len(free)))
        logs, slopes = self._terms(stepped[..., 0].real)
        value, weights, unlabelled = self._expect(logs, parameters[-1])
        by_arguments = np.einsum("acp,cp->ca", slopes, weights)
        by_free = np.einsum("ca,caf->f", by_arguments, stepped.imag / _COMPLEX_STEP)
        by_share = unlabelled[TARGET] - unlabelled.sum() * special.expit(parameters[-1])
        return -value, -np.append(by_free, by_share)

    def em_step(self, parameters: Array) -> Array:
        logs, _ = self._terms(self.family.unpack(parameters[:-1]))
        _, weights, unlabelled = self._expect(logs, parameters[-1])
        if weights.sum(axis=1).min() < 1e-12:
            return parameters
        pair = self.family.maximize(
            self.family.pair(parameters[:-1]), self.histogram.points, weights
        )
        share = unlabelled[TARGET] / unlabelled.sum() if unlabelled.any() else 0.5
        return self.pack(pair, share)

    def _terms(self, arguments: Array) -> tuple[Array, list[Array]]:
        return self.family.terms(self.histogram.points, *arguments.T[..., None])

    def _expect(self, logs: Array, log_odds: float) -> tuple[float, Array, Array]:
        """The E-step: the log-likelihood, each class's weights, and its unlabelled total."""
        labelled, unlabelled = (
            self.histogram.weights[:UNLABELLED],
            self.histogram.weights[UNLABELLED],
        )
        joints = logs + special.log_expit([[-log_odds], [log_odds]])
        mixture = np.logaddexp(*joints)
        value = np.vdot(labelled, logs) + unlabelled @ mixture
        for mass, quadrature in self.histogram.cells:
            # The scores of a cell are expected where the model puts them.
            peak = mixture[quadrature > 0].max()
            spread = quadrature * np.exp(np.minimum(mixture - peak, 0))
            value += mass * (peak + np.log(spread.sum()))
            unlabelled = unlabelled + mass / spread.sum() * spread
        shared = unlabelled * np.exp(joints - mixture)
        return value, labelled + shared, shared.sum(axis=1)
