"""The map of "auto": one line for several estimates of the classes, and how far to rely on it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import scipy

from voxlr._core import Array, one_blas_thread
from voxlr.calibration._binormal import Memberships
from voxlr.calibration._bounds import level_off
from voxlr.calibration._ensemble import HIDDEN_TARGETS
from voxlr.calibration._families import Pinned, gaussian_pair
from voxlr.calibration._fitting import Fit, cross_entropy, fit
from voxlr.calibration._histogram import UNLABELLED, Histogram
from voxlr.calibration._verdict import EVEN_ODDS, LEAST_TARGETS, RAREST_SHARE, Candidates, Verdict

# The share of a class that may score like the other. From a half on, the map would turn over.
_MOST_HIDDEN = 0.45
# A Bayes factor of 20, from which Kass and Raftery (1995) call evidence strong.
_STRONG_EVIDENCE = 3
# The fallback takes half of the targets to lie in the top tenth of the list. A lower power suits
# most systems better, but misleads more where a system is useless.
_RANK_POWER = 0.3


class RobustMap(NamedTuple):
    """``slope * (point - zero)``, levelled off at `bounds`, and shrunk to `confidence`."""

    slope: float
    zero: float
    bounds: tuple[float, float]
    share: float
    confidence: float = 1.0

    def levelled(self, points: Array) -> Array:
        return level_off(self.slope * (points - self.zero), self.bounds)

    def fallback(self, histogram: Histogram, n_scores: float) -> Array | None:
        """Scores, and their LLRs if the share p that scores as high is Beta(k, 1) for targets.

        That holds only if a higher class exists, so it too weighs `confidence`, against an LR of 1.
        """
        if self.confidence in (0, 1):
            return None
        shares = (histogram.counts(n_scores)[::-1].cumsum()[::-1] + 1) / (n_scores + 1)
        llrs = np.log1p(self.confidence * (_RANK_POWER * shares ** (_RANK_POWER - 1) - 1))
        return np.array([histogram.scores, llrs.clip(*self.bounds)])

    def densities(self, histogram: Histogram) -> Fit:
        """The tied NIGs that best fit all the scores under this line and share."""
        classes = histogram.classes(self.slope * (histogram.points - self.zero), self.share)
        start, shares = gaussian_pair(histogram.points, classes), (self.share, self.share)
        return fit(Pinned(self.slope, self.zero), histogram, start, self.share, shares)


def robust_map(candidates: Candidates, verdict: Verdict) -> RobustMap:
    """The best line for the ensemble's classes, the binormal posterior's, and any labelled ones."""
    ensemble, n_scores = verdict.ensemble, candidates.n_scores
    own = RobustMap(ensemble.map_slope, ensemble.zero, ensemble.bounds(n_scores), ensemble.share)
    # Common targets and labels place a line better than the posterior does. And where the posterior
    # sees no targets, it has only its prior to add to a reliable fit.
    is_common = ensemble is candidates.common
    is_placed = is_common or candidates.n_labelled_targets > 0
    if not verdict.doubts and (is_placed or candidates.posterior.evidence < _STRONG_EVIDENCE):
        return own

    histogram, posterior = ensemble.histogram, candidates.posterior
    estimates = [
        (1.0, posterior.classes),
        (ensemble.support, histogram.classes(own.levelled(histogram.points), own.share)),
    ]
    labelled = histogram.weights[:UNLABELLED]
    n_labelled = labelled.sum(axis=1).min() * n_scores / histogram.weights[UNLABELLED].sum()
    if n_labelled:
        estimates.append((n_labelled / LEAST_TARGETS, labelled))
    pooled = sum(weight * rows / rows.sum(axis=1, keepdims=True) for weight, rows in estimates)
    share = own.share if verdict.stands_clear else posterior.share
    # Estimates that disagree spread the targets, and a doubted map may level off sooner for that.
    highest = np.log(_MOST_HIDDEN) if verdict.doubts else own.bounds[0]
    found = own._replace(share=share)
    confidence = min((doubt.confidence for doubt in verdict.doubts), default=1.0)
    if n_labelled or not is_common or confidence <= EVEN_ODDS:
        found = _best_line(np.asarray(pooled), histogram, found, highest)
    if not verdict.doubts:
        return found

    if not is_common:
        confidence *= _confidence_in_group(posterior, verdict, share)
    if n_labelled and not verdict.is_contradicted:
        # The labels' own log Bayes factor for this line over none, by Schwarz's criterion.
        saved = 1 - cross_entropy(labelled, found.levelled(histogram.points))
        evidence = 2 * n_labelled * saved * np.log(2) - np.log(2 * n_labelled)
        confidence += (1 - confidence) * _confidence(evidence)
    return found._replace(confidence=confidence)


def _confidence_in_group(posterior: Memberships, verdict: Verdict, share: float) -> float:
    """That a rare upper group exists, by either model, and is more than the top of the targets."""
    evidence = np.logaddexp(posterior.evidence, verdict.evidence)
    return _confidence(evidence) * min(share / RAREST_SHARE, 1)


def _confidence(evidence: float) -> float:
    """One less a p-value: by Markov's inequality, chance gives a Bayes factor B once in B times."""
    return float(1 - np.exp(-max(evidence, 0)))


@one_blas_thread()
def _best_line(classes: Array, histogram: Histogram, start: RobustMap, highest: float) -> RobustMap:
    """The map with the least Cllr for these classes, whose lower bound is at most `highest`."""
    points = histogram.points
    below = classes.cumsum(axis=1).sum(axis=0) / classes.sum()
    # The equal-error point, and the spread about it, set the scale of the search.
    low, middle, high = np.interp([0.25, 0.5, 0.75], below, points)
    spread = max(high - low, histogram.step)

    def line(parameters: Array) -> RobustMap:
        log_slope, shift, lowest = parameters.tolist()
        slope, zero = np.exp(log_slope) / spread, middle + shift * spread
        return start._replace(slope=slope, zero=zero, bounds=(lowest, start.bounds[1]))

    best = scipy.optimize.minimize(
        lambda parameters: cross_entropy(classes, line(parameters).levelled(points)),
        [1.5, 0, -3],
        jac="3-point",
        bounds=[(-3, 6), (-10, 10), (min(np.log(HIDDEN_TARGETS), highest), highest)],
        tol=1e-13,
    )
    return line(best.x)
