"""The ROC and its convex hull, from one sort of each class."""

from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import isotonic_regression
from scipy.special import xlogy

from voxlr._validation import Array, as_labels, as_scores
from voxlr._warnings import warn

_BLOCK = 1 << 11


def split(scores: ArrayLike, labels: ArrayLike, name: str = "scores") -> tuple[Array, Array]:
    """Validate, and return copies of the target and the non-target scores."""
    values = as_scores(scores, name, allow_infinite=True)
    is_target = as_labels(labels, len(values))
    return values.compress(is_target), values.compress(~is_target)


class Roc:
    """Error counts at the only thresholds that can be best: each distinct target score.

    `misses` rises and `false_alarms` falls along these corners. The last rejects every trial.
    """

    def __init__(self, sorted_targets: Array, sorted_nontargets: Array) -> None:
        self.targets, self.nontargets = sorted_targets, sorted_nontargets
        self.n_targets, self.n_nontargets = len(sorted_targets), len(sorted_nontargets)

        # Past the highest non-target, a higher threshold only adds misses.
        overlap = np.searchsorted(self.targets, self.nontargets[-1], side="right")
        useful = self.targets[: overlap + 1]
        first = np.flatnonzero(np.r_[True, useful[1:] != useful[:-1]])
        self.misses = np.r_[first, self.n_targets]
        self.false_alarms = np.r_[_count_from(useful[first], self.nontargets), 0]

    @classmethod
    def of(cls, scores: ArrayLike, labels: ArrayLike, name: str = "scores") -> Self:
        """Validate and sort the trials, and warn if they run the wrong way."""
        targets, nontargets = split(scores, labels, name)
        targets.sort()
        nontargets.sort()
        roc = cls(targets, nontargets)
        three_standard_errors = 0.75 * np.sqrt(1 / roc.n_targets + 1 / roc.n_nontargets)
        if roc.interpolated_eer() > 0.5 + min(three_standard_errors, 0.2):
            warn(
                "targets score lower than non-targets; if the scores are distances, negate them, "
                "and otherwise check that the labels are True for a target"
            )
        return roc

    def rates(self, thresholds: ArrayLike) -> tuple[Array, Array]:
        """Miss and false-alarm rates at any thresholds."""
        misses = np.searchsorted(self.targets, thresholds)
        false_alarms = self.n_nontargets - np.searchsorted(self.nontargets, thresholds)
        return np.asarray(misses / self.n_targets), np.asarray(false_alarms / self.n_nontargets)

    @cached_property
    def hull_corners(self) -> Array:
        """Indices of the corners on the convex hull: the edges of the blocks that PAV pools."""
        # Of corners with equal false alarms, only the one with the fewest misses can be a vertex.
        is_best = np.r_[True, self.false_alarms[1:-1] != self.false_alarms[:-2], True]
        corners = np.flatnonzero(is_best)
        targets = np.diff(self.misses[corners])
        trials = targets - np.diff(self.false_alarms[corners])
        return corners[isotonic_regression(targets / trials, weights=trials).blocks]

    @cached_property
    def hull(self) -> tuple[Array, Array]:
        """Miss and false-alarm rates of the hull's vertices."""
        return (
            self.misses[self.hull_corners] / self.n_targets,
            self.false_alarms[self.hull_corners] / self.n_nontargets,
        )

    def hull_eer(self) -> float:
        """Where the convex hull crosses miss = false alarm."""
        return _crossing(*self.hull)

    def interpolated_eer(self) -> float:
        """Where straight lines between the ROC's points cross miss = false alarm."""
        after = np.argmax(self.misses * self.n_nontargets >= self.false_alarms * self.n_targets)
        if after == 0:
            return 0.0
        # Between two corners the curve passes the trials tied with the first, then non-targets.
        tie = self.targets[self.misses[after - 1]]
        past_tie = self.n_nontargets - self.nontargets.searchsorted(tie, side="right")
        misses = self.misses[[after - 1, after, after]]
        false_alarms = np.array([self.false_alarms[after - 1], past_tie, self.false_alarms[after]])
        return _crossing(misses / self.n_targets, false_alarms / self.n_nontargets)

    def min_cost(self, miss_weight: ArrayLike, fa_weight: ArrayLike) -> Array:
        """The lowest weighted sum of the two error rates, for each pair of weights."""
        p_miss, p_fa = self.hull
        costs = np.multiply.outer(miss_weight, p_miss) + np.multiply.outer(fa_weight, p_fa)
        return costs.min(axis=-1)

    def min_cross_entropy(self, prior: float = 0.5) -> float:
        """The cross-entropy in bits after the best monotonic map of the scores."""
        p_miss, p_fa = self.hull
        target, nontarget = prior * np.diff(p_miss), (1 - prior) * (p_fa[:-1] - p_fa[1:])
        both = target + nontarget
        nats = xlogy(target, target / both) + xlogy(nontarget, nontarget / both)
        return float(abs(nats.sum()) / np.log(2))


def _count_from(thresholds: Array, scores: Array) -> Array:
    """The number of sorted scores at or above each sorted threshold.

    Each block of thresholds searches only its own stretch of the scores, which stays in the cache.
    """
    counts = np.empty(len(thresholds), int)
    edges = [*scores.searchsorted(thresholds[::_BLOCK]).tolist(), len(scores)]
    for index, (low, high) in enumerate(pairwise(edges)):
        block = slice(index * _BLOCK, (index + 1) * _BLOCK)
        counts[block] = len(scores) - low - scores[low:high].searchsorted(thresholds[block])
    return counts


def _crossing(p_miss: Array, p_fa: Array) -> float:
    return float(np.interp(0, p_miss - p_fa, p_miss))
