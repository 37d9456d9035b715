"""The ROC and its convex hull, from one sort of each class."""

from __future__ import annotations

from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
import scipy
from numpy.typing import ArrayLike

from voxlr._core import Array, special, warn
from voxlr._stats import Labelled, Ranked, as_labelled, rank

_BLOCK = 1 << 11


class Roc:
    """Errors at the only thresholds that can be best: each distinct target score.

    `misses` rises and `false_alarms` falls along these corners. The last rejects every trial.
    `places` are the corners' indices among the targets.
    """

    def __init__(self, targets: Ranked, nontargets: Ranked) -> None:
        self.targets, self.nontargets = targets, nontargets

        # Past the highest non-target, a higher threshold only adds misses.
        overlap = np.searchsorted(targets.scores, nontargets.scores[-1], side="right")
        useful = targets.scores[: overlap + 1]
        first = np.flatnonzero(np.r_[True, useful[1:] != useful[:-1]])
        self.places = np.r_[first, len(targets)]
        self.misses = targets.before(self.places)
        rejected = np.r_[_count_below(useful[first], nontargets.scores), len(nontargets)]
        self.false_alarms = nontargets.total - nontargets.before(rejected)

    @classmethod
    def of(cls, scores: ArrayLike, labels: ArrayLike, weights: ArrayLike | None) -> Self:
        """`checked`, for scores that are not yet validated."""
        return cls.checked(as_labelled(scores, labels, weights, allow_infinite=True))

    @classmethod
    def checked(cls, trials: Labelled) -> Self:
        """Sort the trials, and warn if they run the wrong way."""
        roc = cls(*rank(trials))
        three_standard_errors = 0.75 * np.sqrt(1 / len(roc.targets) + 1 / len(roc.nontargets))
        if roc.interpolated_eer() > 0.5 + min(three_standard_errors, 0.2):
            warn(
                "targets score lower than non-targets; if the scores are distances, negate them, "
                "and otherwise check that the labels are True for a target"
            )
        return roc

    def rates(self, thresholds: ArrayLike) -> tuple[Array, Array]:
        """Miss and false-alarm rates at any thresholds."""
        return self.targets.below(thresholds), self.nontargets.above(thresholds)

    @cached_property
    def hull_corners(self) -> Array:
        """Indices of the corners on the convex hull: the edges of the blocks that PAV pools."""
        # Of corners with equal false alarms, only the one with the fewest misses can be a vertex.
        is_best = np.r_[True, self.false_alarms[1:-1] != self.false_alarms[:-2], True]
        corners = np.flatnonzero(is_best)
        targets = np.diff(self.misses[corners])
        trials = targets - np.diff(self.false_alarms[corners])
        if trials[-1] == 0:  # The last targets weigh less than the rounding of the others.
            corners, targets, trials = corners[:-1], targets[:-1], trials[:-1]
        return corners[scipy.optimize.isotonic_regression(targets / trials, weights=trials).blocks]

    @cached_property
    def hull(self) -> tuple[Array, Array]:
        """Miss and false-alarm rates of the hull's vertices."""
        return (
            self.misses[self.hull_corners] / self.targets.total,
            self.false_alarms[self.hull_corners] / self.nontargets.total,
        )

    def hull_eer(self) -> float:
        """Where the convex hull crosses miss = false alarm."""
        return _crossing(*self.hull)

    def interpolated_eer(self) -> float:
        """Where straight lines between the ROC's points cross miss = false alarm."""
        targets, nontargets = self.targets, self.nontargets
        after = np.argmax(self.misses * (nontargets.total / targets.total) >= self.false_alarms)
        if after == 0:
            return 0.0
        # Between two corners the curve passes the trials tied with the first, then non-targets.
        past_tie = nontargets.above(targets.scores[self.places[after - 1]], inclusive=False)
        before_tie, at_next = self.false_alarms[[after - 1, after]] / nontargets.total
        p_miss = self.misses[[after - 1, after, after]] / targets.total
        return _crossing(p_miss, np.array([before_tie, past_tie, at_next]))

    def min_cost(self, miss_weight: ArrayLike, fa_weight: ArrayLike) -> Array:
        """The lowest weighted sum of the two error rates, for each pair of weights."""
        p_miss, p_fa = self.hull
        costs = np.multiply.outer(miss_weight, p_miss) + np.multiply.outer(fa_weight, p_fa)
        return costs.min(axis=-1)

    def min_cross_entropy(self, prior: float = 0.5) -> float:
        """The cross-entropy in bits after the best monotonic map of the scores."""
        p_miss, p_fa = self.hull
        target, nontarget = prior * np.diff(p_miss), (1 - prior) * (p_fa[:-1] - p_fa[1:])
        both = np.maximum(target + nontarget, np.finfo(float).tiny)
        nats = special.xlogy(target, target / both) + special.xlogy(nontarget, nontarget / both)
        return float(abs(nats.sum()) / np.log(2))


def _count_below(thresholds: Array, scores: Array) -> Array:
    """The number of sorted scores below each sorted threshold.

    Each block of thresholds searches only its own stretch of the scores, which stays in the cache.
    """
    counts = np.empty(len(thresholds), int)
    edges = [*scores.searchsorted(thresholds[::_BLOCK]).tolist(), len(scores)]
    for index, (low, high) in enumerate(pairwise(edges)):
        block = slice(index * _BLOCK, (index + 1) * _BLOCK)
        counts[block] = low + scores[low:high].searchsorted(thresholds[block])
    return counts


def _crossing(p_miss: Array, p_fa: Array) -> float:
    return float(np.interp(0, p_miss - p_fa, p_miss))
