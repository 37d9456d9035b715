"""Scores and labels, or turns, to figures and curves.

`scores` has one value per trial, higher for a target. `labels` is True (or 1) for a target. `llrs`
are log-likelihood ratios, in the natural log unless ``base=10``. `weights` weigh the trials within
each class. Rates are fractions, and Cllr is in bits. A trial is accepted when its score is at or
above the threshold, so no threshold splits tied scores.
"""

from __future__ import annotations

from voxlr.metrics._bootstrap import Comparison, ConfidenceIntervals, bootstrap, compare_systems
from voxlr.metrics._conditions import PrimaryCost, evaluate_by, primary_cost
from voxlr.metrics._curves import bayes_error_curve, cross_entropy_curve, det_curve, pav_llrs
from voxlr.metrics._der import der, der_parts
from voxlr.metrics._evaluation import Evaluation, evaluate
from voxlr.metrics._figures import (
    MisleadingEvidence,
    act_dcf,
    cllr,
    eer,
    min_cllr,
    min_dcf,
    misleading_evidence,
    threshold,
)
from voxlr.metrics._scorer import scorer

__all__ = [
    "Comparison",
    "ConfidenceIntervals",
    "Evaluation",
    "MisleadingEvidence",
    "PrimaryCost",
    "act_dcf",
    "bayes_error_curve",
    "bootstrap",
    "cllr",
    "compare_systems",
    "cross_entropy_curve",
    "der",
    "der_parts",
    "det_curve",
    "eer",
    "evaluate",
    "evaluate_by",
    "min_cllr",
    "min_dcf",
    "misleading_evidence",
    "pav_llrs",
    "primary_cost",
    "scorer",
    "threshold",
]
