"""What a decision or an LLR costs."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from voxlr._validation import Array, check_positive, check_probability

_BLOCK = 1 << 15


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

    def actual(self, targets: Array, nontargets: Array) -> float:
        """The cost of deciding on LLRs at the Bayes threshold."""
        miss, false_alarm = self.weights
        threshold = np.log(false_alarm / miss)
        p_miss = np.count_nonzero(targets < threshold) / len(targets)
        p_fa = np.count_nonzero(nontargets >= threshold) / len(nontargets)
        return float(miss * p_miss + false_alarm * p_fa)


def cross_entropy(targets: Array, nontargets: Array, prior: float = 0.5) -> float:
    """The expected log loss of LLRs at a prior, in bits. At 0.5 it is Cllr."""
    log_odds = logit(prior)
    target_loss = _mean_log_loss(targets, -1, log_odds)
    nontarget_loss = _mean_log_loss(nontargets, 1, log_odds)
    return float((prior * target_loss + (1 - prior) * nontarget_loss) / np.log(2))


def _mean_log_loss(llrs: Array, sign: int, log_odds: float) -> float:
    """The mean of log(1 + exp(x)) for x = sign (llr + log_odds), in blocks that fit the cache."""
    total = 0.0
    for start in range(0, len(llrs), _BLOCK):
        x = llrs[start : start + _BLOCK] + log_odds
        x *= sign
        total += np.maximum(x, 0).sum()
        odds = np.exp(np.negative(np.abs(x, out=x), out=x), out=x)
        # log1p(a) + log1p(b) = log1p(a + b + ab), which spares most of the logarithms.
        while len(odds) % 2 == 0 and len(odds) > _BLOCK // 16:
            a, b = odds.reshape(2, -1)
            odds = a + b + a * b
        total += np.log1p(odds).sum()
    return total / len(llrs)
