"""What a decision or an LLR costs."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from voxlr._core import Array, check_positive, check_probability, special
from voxlr._stats import Labelled, Ranked

_BLOCK = 1 << 15


@dataclass(frozen=True)
class Class:
    """One class's scores, and their weights."""

    scores: Array
    weights: Array | None

    def fraction(self, where: Array) -> float:
        """The share of the weight where a mask is True."""
        if self.weights is None:
            return float(np.count_nonzero(where) / len(where))
        return float(self.weights.sum(where=where) / self.weights.sum())


@dataclass(frozen=True)
class DetectionCost:
    """The detection cost function, ``c_miss p_target P_miss + c_fa (1 - p_target) P_fa``."""

    p_target: float
    c_miss: float
    c_fa: float
    normalize: bool

    def __post_init__(self) -> None:
        check_probability(self.p_target, "p_target")
        check_positive(self.c_miss, "c_miss")
        check_positive(self.c_fa, "c_fa")

    @property
    def weights(self) -> tuple[float, float]:
        """The weights of the miss rate and of the false-alarm rate."""
        miss, false_alarm = self.c_miss * self.p_target, self.c_fa * (1 - self.p_target)
        unit = min(miss, false_alarm) if self.normalize else 1
        return miss / unit, false_alarm / unit

    @property
    def threshold(self) -> float:
        """The Bayes threshold on LLRs."""
        miss, false_alarm = self.weights
        return float(np.log(false_alarm / miss))

    def at(self, p_miss: float | Array, p_fa: float | Array) -> float:
        """The cost of these error rates."""
        miss, false_alarm = self.weights
        return float(miss * p_miss + false_alarm * p_fa)


def classes(trials: Labelled) -> list[Class]:
    """The targets and the non-targets, unsorted."""
    weights = trials.weights
    return [
        Class(trials.scores.compress(rows), None if weights is None else weights.compress(rows))
        for rows in (trials.labels, ~trials.labels)
    ]


def cross_entropy(targets: Class | Ranked, nontargets: Class | Ranked, prior: float = 0.5) -> float:
    """The expected log loss of LLRs at a prior, in bits. At 0.5 it is Cllr."""
    log_odds = special.logit(prior)
    target_loss = _mean_log_loss(targets.scores, targets.weights, -1, log_odds)
    nontarget_loss = _mean_log_loss(nontargets.scores, nontargets.weights, 1, log_odds)
    return float((prior * target_loss + (1 - prior) * nontarget_loss) / np.log(2))


def _mean_log_loss(llrs: Array, weights: Array | None, sign: int, log_odds: float) -> float:
    """The mean of log(1 + exp(x)) for x = sign (llr + log_odds), in blocks that fit the cache."""
    total = 0.0
    for start in range(0, len(llrs), _BLOCK):
        x = llrs[start : start + _BLOCK] + log_odds
        x *= sign
        linear = np.maximum(x, 0)
        odds = np.exp(np.negative(np.abs(x, out=x), out=x), out=x)
        if weights is not None:
            total += weights[start : start + _BLOCK] @ (linear + np.log1p(odds))
            continue
        # log1p(a) + log1p(b) = log1p(a + b + ab), which spares most of the logarithms.
        while len(odds) % 2 == 0 and len(odds) > _BLOCK // 16:
            a, b = odds.reshape(2, -1)
            odds = a + b + a * b
        total += linear.sum() + np.log1p(odds).sum()
    return total / (len(llrs) if weights is None else weights.sum())
