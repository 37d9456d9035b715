"""Scores to log-likelihood ratios (LLRs), with labels or without; and fusion.

It takes the scores of any system, higher for a target. Each fit returns a frozen object: call it on
scores to get LLRs, in the natural log unless ``base=10``. A scale or shift of the scores changes no
LLR.

Equation numbers are those of Cumani (2019).
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from voxlr.calibration._bounds import llr_bounds
from voxlr.calibration._by_speaker import LLRInterval, cross_validate, llr_interval
from voxlr.calibration._channel_map import ChannelMap, fit_channel_map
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

if TYPE_CHECKING:
    from voxlr.calibration._estimator import Calibrator

__all__ = [
    "NIG",
    "Calibration",
    "Calibrator",
    "ChannelMap",
    "Gaussian",
    "GenerativeCalibration",
    "LLRInterval",
    "LogisticCalibration",
    "QualityCalibration",
    "UnreliableCalibrationWarning",
    "UnsupervisedCalibration",
    "cross_validate",
    "fit_channel_map",
    "fit_logistic",
    "fit_quality",
    "fit_semi_supervised",
    "fit_supervised",
    "fit_unsupervised",
    "llr_bounds",
    "llr_interval",
]


def __getattr__(name: str) -> type:
    # scikit-learn is slow to import, and only this class needs it.
    if name == "Calibrator":
        from voxlr.calibration._estimator import Calibrator

        return Calibrator
    raise AttributeError(f"module 'voxlr.calibration' has no attribute {name!r}")
