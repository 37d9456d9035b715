"""Scores and labels to figures and curves.

`scores` has one value per trial, higher for a target. `labels` is True (or 1) for a target. `llrs`
are log-likelihood ratios in the natural log. Rates are fractions, and Cllr is in bits. A trial is
accepted when its score is at or above the threshold, so no threshold splits tied scores.
"""

from voxlr.metrics._bootstrap import ConfidenceIntervals, bootstrap
from voxlr.metrics._curves import bayes_error_curve, cross_entropy_curve, det_curve, pav_llrs
from voxlr.metrics._figures import Evaluation, act_dcf, cllr, eer, evaluate, min_cllr, min_dcf

__all__ = [
    "ConfidenceIntervals",
    "Evaluation",
    "act_dcf",
    "bayes_error_curve",
    "bootstrap",
    "cllr",
    "cross_entropy_curve",
    "det_curve",
    "eer",
    "evaluate",
    "min_cllr",
    "min_dcf",
    "pav_llrs",
]
