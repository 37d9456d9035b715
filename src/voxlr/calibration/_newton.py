"""Newton's method for logistic regression, on standardised scores."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from voxlr._core import Array, one_blas_thread
from voxlr._stats import count_copies

_BLOCK = 1 << 15
_START_TRIALS = 50_000
_MAX_ITER = 100
_TOLERANCE = 1e-13


@dataclass(frozen=True)
class ClassScores:
    """One class's scores, (systems, trials), and their weights."""

    rows: Array
    weights: Array | None

    def select(self, which: Array | slice) -> Self:
        rows = self.rows[:, which] if isinstance(which, slice) else self.rows.compress(which, 1)
        return replace(
            self, rows=rows, weights=None if self.weights is None else self.weights[which]
        )

    def subset(self) -> Self:
        return self.select(slice(None, None, 1 + self.rows.shape[1] // _START_TRIALS))


@dataclass(frozen=True)
class Solution:
    """`line` is the bias, then the slopes, of the log odds at the prior."""

    line: Array
    converged: bool
    separable: bool


@one_blas_thread()
def solve(groups: list[ClassScores], prior: float, start: Array | None = None) -> Solution:
    """The best line for (non-targets, targets); if they are separable, for softened labels."""
    if start is None:
        # A subset brings Newton's method close, so that few steps need every trial.
        subsets = [group.subset() for group in groups]
        start, _ = _newton(subsets, prior, np.zeros(len(groups[0].rows) + 1), soften=True)
    if not separates(groups, start):
        line, converged = _newton(groups, prior, start, soften=False)
        if not separates(groups, line):
            return Solution(line, converged, separable=False)
    return Solution(*_newton(groups, prior, start, soften=True), separable=True)


def separates(groups: list[ClassScores], line: Array) -> bool:
    """Whether the line puts no target below a non-target."""
    nontargets, targets = (line[1:].dot(group.rows) for group in groups)
    return bool(nontargets.max() <= targets.min() and nontargets.min() < targets.max())


def loss(
    groups: list[ClassScores], prior: float, line: Array, soften: bool = False
) -> tuple[float, Array, Array]:
    """The weighted cross-entropy in nats, its gradient and its Hessian."""
    total, gradient, hessian = 0.0, np.zeros(len(line)), np.zeros((len(line),) * 2)
    for group, sign, share in zip(groups, (1, -1), (1 - prior, prior), strict=True):
        n_trials = group.rows.shape[1]
        doubt = 1 / (count_copies(group.weights, n_trials) + 2) if soften else 0
        unit = share / (n_trials if group.weights is None else group.weights.sum())
        for start in range(0, n_trials, _BLOCK):
            block = group.rows[:, start : start + _BLOCK]
            design = np.full((len(line), block.shape[1]), float(sign))
            np.multiply(block, sign, out=design[1:])
            wrong_odds = line @ design
            small = np.exp(-np.abs(wrong_odds))
            large = 1 / (1 + small)
            losses = np.maximum(wrong_odds, 0) + np.log1p(small)
            errors = np.where(wrong_odds > 0, large, small * large)
            if soften:
                losses, errors = losses - doubt * wrong_odds, errors - doubt
            weighted = design
            if group.weights is not None:
                weights = group.weights[start : start + _BLOCK]
                losses, weighted = losses * weights, design * weights
            total += unit * losses.sum()
            gradient += unit * (weighted @ errors)
            hessian += unit * ((weighted * (small * large * large)) @ design.T)
    return total, gradient, hessian


def _newton(
    groups: list[ClassScores], prior: float, line: Array, soften: bool
) -> tuple[Array, bool]:
    """Minimise by Newton steps, halved until they gain."""
    cost, gradient, hessian = loss(groups, prior, line, soften)
    for _ in range(_MAX_ITER):
        # Least squares, because two systems may be the same.
        scale = np.sqrt(hessian.diagonal()) + 1e-150
        step = np.linalg.lstsq(hessian / np.outer(scale, scale), gradient / scale, 1e-12)[0] / scale
        if step @ gradient < _TOLERANCE * min(prior, 1 - prior):
            return line - step, True
        for _ in range(60):
            trial = loss(groups, prior, line - step, soften)
            if trial[0] <= cost:
                break
            step /= 2
        line, (cost, gradient, hessian) = line - step, trial
    return line, False
