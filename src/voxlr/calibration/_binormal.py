"""What unlabelled scores say of their classes, if the system's DET curve is a straight line.

On some axis z the non-targets are then N(0, 1) and the targets N(d, sigma^2), and the score is a
rising function of z. That is the binormal model. It says nothing of the scores' shape, except that
``log ds/dz`` is smooth: here, a Gaussian process.

A share of targets, d and sigma fix the z of each rank. The spacings between the ranked scores then
measure ``log ds/dz``, with known errors, so the process integrates out in closed form. The three
parameters are integrated over draws from their prior. Where no targets show, the result is thus a
weak system, and little evidence for it.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from voxlr._core import Array, one_blas_thread, special
from voxlr.calibration._histogram import UNLABELLED, Histogram

# The prior. The share is even in its log, and d is even, from an EER of about 30 % to none. Real
# systems' targets are wider than their non-targets, and more so the further apart the two lie.
_SHARES, _GAPS = (0.001, 0.6), (1, 8)
_LOG_WIDTH_PER_GAP, _LOG_WIDTH_STD = 0.06, 0.22
_N_DRAWS, _N_KEPT = 2048, 128
# The process has one of these sizes: from nearly Gaussian scores to nearly any. In that unit it has
# a Matérn term of this length in z, a trend, and a roughness.
_SIZES, _LENGTH, _TREND, _ROUGHNESS = (0.1, 0.25, 0.6, 1.5, 4), 2.5, 0.5, 0.1
# Trials share speakers, so no number of them measures a spacing better than this.
_LEAST_ERROR = 0.03
# The ranks lie this many normal deviates apart, and at least two scores and two grid steps.
_RANK_STEP = 0.3
_DEVIATES = np.linspace(-6, 6, 81)


class Memberships(NamedTuple):
    """Each class's expected weight at each point, (2, points), and the targets' typical share.

    `evidence` is the log Bayes factor for two classes over one.
    """

    classes: Array
    share: float
    evidence: float


@dataclass(frozen=True)
class _Mixtures:
    """Draws of the targets' share, d and sigma, each (draws, 1)."""

    share: Array
    gap: Array
    width: Array

    def places(self, tails: Array) -> Array:
        """The z that each fraction of the scores lies above, (draws, fractions), by bisection."""
        z, step = np.tile(10 - special.ndtri(tails), (len(self.share), 1)), 6.0
        for _ in range(18):
            above = (1 - self.share) * special.ndtr(-z) + self.share * special.ndtr(
                (self.gap - z) / self.width
            )
            z += np.where(above > tails, step, -step)
            step /= 2
        return z


@one_blas_thread()
def binormal_posterior(histogram: Histogram, n_scores: float) -> Memberships:
    """Judge by the upper half of the unlabelled scores, since the lowest say little of targets."""
    prior = _prior()
    ranks, scores = _ranked(histogram, n_scores)
    tails, counts = (ranks - 3 / 8) / (n_scores + 1 / 4), -np.diff(ranks)
    # A spacing over m scores is gamma distributed, which gives its log this bias and variance.
    spacings = np.log(np.diff(scores)) - special.digamma(counts) + np.log(counts)
    variances = special.polygamma(1, counts) + _LEAST_ERROR**2
    logs = _log_likelihoods(prior.places(tails), spacings, variances)
    logs -= _log_likelihoods(-special.ndtri(tails)[None], spacings, variances)

    # Evenly spaced draws from the posterior, so that the result varies smoothly with the scores.
    weights = np.exp(logs - special.logsumexp(logs))
    kept = np.unique(weights.cumsum().searchsorted((np.arange(_N_KEPT) + 0.5) / _N_KEPT))
    weights = np.maximum(weights[kept], 1 / _N_KEPT)
    weights /= weights.sum()
    likely = _Mixtures(prior.share[kept], prior.gap[kept], prior.width[kept])
    return Memberships(
        weights @ _classes(likely, histogram),
        float(np.exp(weights @ np.log(likely.share[:, 0]))),
        float(special.logsumexp(logs) - np.log(len(logs))),
    )


@cache
def _prior() -> _Mixtures:
    # Multiples of these powers of the root of x^4 = x + 1 fill a cube evenly, with no randomness.
    steps = 1.2207440846 ** -np.arange(1, 4)
    share, gap, width = (0.5 + steps[:, None, None] * np.arange(_N_DRAWS)[:, None]) % 1
    gap = _GAPS[0] + gap * (_GAPS[1] - _GAPS[0])
    width = np.exp(_LOG_WIDTH_PER_GAP * gap + _LOG_WIDTH_STD * special.ndtri(width))
    return _Mixtures(_SHARES[0] * (_SHARES[1] / _SHARES[0]) ** share, gap, width)


def _ranked(histogram: Histogram, n_scores: float) -> tuple[Array, Array]:
    """Ranks from the top, and the rising points that they have, from about the median up."""
    weights = histogram.weights[UNLABELLED]
    # The histogram does not tell apart the scores that share its highest two points.
    rank = max(1.0, n_scores * weights[weights > 0][-2:].sum() / weights.sum())
    ranks: list[float] = []
    points: list[float] = []
    while not ranks or rank < 0.55 * n_scores:
        point = histogram.quantile(1 - (rank - 0.5) / n_scores)
        if not points or np.arcsinh(points[-1]) - np.arcsinh(point) > 2 * histogram.step:
            ranks.append(rank)
            points.append(point)
        rank = max(
            rank + 2,
            (n_scores + 1) * special.ndtr(special.ndtri(rank / (n_scores + 1)) + _RANK_STEP),
        )
    return np.array(ranks[::-1]), np.array(points[::-1])


def _log_likelihoods(z: Array, spacings: Array, variances: Array) -> Array:
    """Of the log spacings, up to a constant, given each draw's z at their ends."""
    slopes, middles = spacings - np.log(np.diff(z)), (z[:, 1:] + z[:, :-1]) / 2
    distances = np.abs(middles[:, :, None] - middles[:, None]) * np.sqrt(3) / _LENGTH
    kernel = (1 + distances) * np.exp(-distances) + _ROUGHNESS**2 * np.eye(len(spacings))
    kernel += _TREND**2 * middles[:, :, None] * middles[:, None]
    logs = []
    for size in _SIZES:
        # The constant term leaves the scores' scale free.
        covariance = 100 + size**2 * kernel + np.diag(variances)
        distance = np.vecdot(slopes, np.linalg.solve(covariance, slopes[..., None])[..., 0])
        logs.append(-(np.linalg.slogdet(covariance)[1] + distance) / 2)
    return special.logsumexp(logs, axis=0)


def _classes(mixtures: _Mixtures, histogram: Histogram) -> Array:
    """Each class's weight at each point under each draw, (2, draws, points)."""
    weights = histogram.weights[UNLABELLED]
    edges = special.ndtri((weights.cumsum()[:-1] / weights.sum()).clip(0, 1))
    z = np.array(
        [np.interp(edges, _DEVIATES, row) for row in mixtures.places(special.ndtr(-_DEVIATES))]
    )
    below = special.ndtr([z, (z - mixtures.gap) / mixtures.width])
    return np.diff(below, prepend=0, append=1)
