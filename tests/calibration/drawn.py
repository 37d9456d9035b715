"""Scores drawn by scipy from each model."""

import numpy as np
from scipy import stats

from voxlr.calibration import NIG, Gaussian

# (non-target, target)
TRUTHS = {
    "cmlg": (Gaussian(-1, 2), Gaussian(7, 2)),
    "cmlnig-s": (NIG(2, -1.2, 3, 1), NIG(2, 1.2, 3, 1)),
    "cmlnig-a": (NIG(2.5, -0.6, 4, 1), NIG(2.5, 1.8, 4, 1)),
    "nig": (NIG(2, 0.4, 2, -1), NIG(1.2, 0.3, 2.5, 4)),
}


def draw(model, size, share, seed=0):
    """Scores, labels and the true LLRs."""
    rng = np.random.default_rng(seed)
    nontarget, target = map(_scipy, TRUTHS[model])
    labels = np.arange(size) < share * size
    scores = np.r_[target.rvs(labels.sum(), rng), nontarget.rvs((~labels).sum(), rng)]
    return scores, labels, target.logpdf(scores) - nontarget.logpdf(scores)


def _scipy(d):
    if isinstance(d, Gaussian):
        return stats.norm(d.mean, d.std)
    return stats.norminvgauss(d.alpha * d.delta, d.beta * d.delta, d.mu, d.delta)
