"""The share of targets among unlabelled trials, from their LLRs."""

from __future__ import annotations

import numpy as np

from voxlr._core import Array, special

_MOST_TRIALS = 1 << 20


def likeliest_share(llrs: Array, counts: Array | None = None, *, most: float = 0.999) -> float:
    """The share of targets that equals their mean posterior, or `most` if that is lower.

    `counts` says how many trials have each LLR. Without it, a sample stands for a long list.
    """
    from scipy.optimize import brentq

    if counts is None and len(llrs) > _MOST_TRIALS:
        llrs = np.random.default_rng(0).choice(llrs, _MOST_TRIALS)
    weights = np.ones(len(llrs)) if counts is None else counts
    # One imagined target among 1 / most trials keeps the share off 0, where no LLR could count.
    total = weights.sum() + 1 / most

    def surplus(share: float) -> float:
        return (np.sum(weights * special.expit(llrs + special.logit(share))) + 1) / total - share

    return most if surplus(most) >= 0 else brentq(surplus, 0.5 / total, most)
