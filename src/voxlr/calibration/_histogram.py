"""Scores, standardised and counted on a fine grid, so that an iteration's cost is fixed."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from voxlr._core import Array, special

NONTARGET, TARGET, UNLABELLED = range(3)
_BLOCK = 1 << 16
_MAX_REACH = 1e12
# A midpoint rule over a half-line, from steps of 0.01 units near its end out to 40 units.
_TAIL_STEPS = (np.arange(67) + 0.5) / 10
_TAIL, _TAIL_WEIGHTS = np.sinh(_TAIL_STEPS) / 10, np.cosh(_TAIL_STEPS) / 100


@dataclass(frozen=True)
class Histogram:
    """The weight of each kind of score at each point, (3, points), with a sum of 1.

    A score is ``centre + unit * point``, and the points' arcsinh are multiples of `step`. Each of
    `cells` is a stretch of the axis where only the unlabelled scores' total weight counts: that
    weight, and the points' quadrature weights.
    """

    points: Array
    weights: Array
    centre: float
    unit: float
    step: float
    cells: list[tuple[float, Array]] = field(default_factory=list)

    @property
    def scores(self) -> Array:
        return self.centre + self.unit * self.points

    def quantile(self, fraction: float) -> float:
        """The point below which that fraction of the unlabelled weight lies."""
        weights = self.weights[UNLABELLED]
        middles = (weights.cumsum() - weights / 2) / weights.sum()
        return float(np.interp(fraction, middles[weights > 0], self.points[weights > 0]))

    def counts(self, n_scores: float) -> Array:
        """How many of that many unlabelled scores lie at each point."""
        return n_scores * self.weights[UNLABELLED] / self.weights[UNLABELLED].sum()

    def classes(self, llrs: Array, share: float) -> Array:
        """The unlabelled weight, shared between the classes by their posteriors, (2, points)."""
        log_odds = (llrs + special.logit(share)).clip(-300, 300)
        return self.weights[UNLABELLED] * special.expit([-log_odds, log_odds])

    def censored(self, edge: float, direction: int) -> Self:
        """Make one cell of the unlabelled scores below (-1) or above (+1) about `edge`."""
        # Cut midway between two points, since each stands for the stretch around it.
        cuts = (self.points[1:] + self.points[:-1]) / 2
        cut = cuts[np.abs(cuts - edge).argmin()]
        inside = direction * (self.points - cut) > 0
        weights = self.weights.copy()
        weights[UNLABELLED, inside] = 0
        kept = weights.any(axis=0)
        for _, quadrature in self.cells:
            kept |= quadrature > 0

        def with_tail(values: Array, tail: Array) -> Array:
            return np.concatenate([values[..., kept], tail], axis=-1)

        nothing = np.zeros(len(_TAIL))
        cells = [(mass, with_tail(quadrature, nothing)) for mass, quadrature in self.cells]
        mass = self.weights[UNLABELLED, inside].sum()
        cells.append((mass, with_tail(np.zeros_like(self.points), _TAIL_WEIGHTS)))
        points = with_tail(self.points, cut + direction * _TAIL)
        return replace(
            self, points=points, weights=with_tail(weights, np.array([nothing] * 3)), cells=cells
        )


def count(scores: Array, kinds: Array, weights: Array | None, step: float) -> Histogram:
    """Share each score between its two neighbours on a grid, which keeps the mean.

    The grid's `step` is in standard units near the centre and widens in the tails, so an outlier
    costs no resolution.
    """
    centre, unit = _centre_and_unit(scores, weights)
    ends = (np.array([scores.min(), scores.max()]) - centre) / unit
    if np.abs(ends).max() > _MAX_REACH:
        raise ValueError(
            f"the scores run from {scores.min():g} to {scores.max():g}, but most lie within "
            f"{unit:g} of {centre:g}; remove the values that stand for failed trials"
        )
    first, last = np.floor(np.arcsinh(ends) / step).astype(int)
    points = np.sinh(np.arange(first, last + 2) * step)
    gaps, totals = np.diff(points), np.zeros(3 * len(points))
    for start in range(0, len(scores), _BLOCK):
        block = slice(start, start + _BLOCK)
        x = (scores[block] - centre) / unit
        below = (np.floor(np.arcsinh(x) / step).astype(int) - first).clip(0, len(gaps) - 1)
        upper = ((x - points[below]) / gaps[below]).clip(0, 1)
        below += kinds[block].astype(int) * len(points)
        weight = 1.0 if weights is None else weights[block]
        totals += np.bincount(below, weight * (1 - upper), len(totals))
        totals += np.bincount(below + 1, weight * upper, len(totals))
    by_kind = totals.reshape(3, -1) / totals.sum()
    used = by_kind.any(axis=0)
    return Histogram(points[used], by_kind[:, used], centre, unit, step)


def _centre_and_unit(scores: Array, weights: Array | None) -> tuple[float, float]:
    # Odd fractions, so that rounding never decides between two neighbouring scores.
    fractions = np.array([0.05, 0.5, 0.95]) + np.pi * 1e-9
    # Weighted quantiles need a full sort, and a million scores place the grid as well as all.
    step = 1 if weights is None else 1 + len(scores) // 1_000_000
    weights = None if weights is None else weights[::step]
    low, centre, high = np.quantile(
        scores[::step], fractions, weights=weights, method="inverted_cdf"
    )
    unit = (high - low) / 2 or np.ptp(scores) / 2
    if unit <= 4 * np.finfo(float).eps * abs(centre):
        raise ValueError(f"every score is {centre:g}; calibration needs scores that differ")
    return float(centre), float(unit)
