"""Scores to log-likelihood ratios (LLRs), with labels or without; and fusion.

It takes the scores of any system, higher for a target. Each fit returns a frozen object: call it on
scores to get LLRs, in the natural log. A scale or shift of the scores changes no LLR.

Equation numbers are those of Cumani (2019).
"""

from voxlr.calibration._densities import NIG, Gaussian
from voxlr.calibration._logistic import fit_logistic
from voxlr.calibration._quality import QualityCalibration, fit_quality
from voxlr.calibration._results import (
    Calibration,
    GenerativeCalibration,
    LogisticCalibration,
    UnreliableCalibrationWarning,
    UnsupervisedCalibration,
)
from voxlr.calibration._supervised import fit_supervised
from voxlr.calibration._unsupervised import fit_semi_supervised, fit_unsupervised

__all__ = [
    "NIG",
    "Calibration",
    "Gaussian",
    "GenerativeCalibration",
    "LogisticCalibration",
    "QualityCalibration",
    "UnreliableCalibrationWarning",
    "UnsupervisedCalibration",
    "fit_logistic",
    "fit_quality",
    "fit_semi_supervised",
    "fit_supervised",
    "fit_unsupervised",
]
