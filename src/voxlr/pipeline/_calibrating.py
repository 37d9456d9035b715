"""Trials among a set of recordings, and the calibration that their scores give."""

import numpy as np

from voxlr._validation import Array, check_choice
from voxlr.calibration import Calibration, fit_logistic, fit_supervised, fit_unsupervised
from voxlr.calibration._families import FAMILIES


def check_method(method: str, *, has_labels: bool) -> None:
    """Refuse a method that does not exist, or that needs labels where there are none."""
    name = f"the calibration method {'with' if has_labels else 'without'} speakers"
    check_choice(method, name, ("logistic" if has_labels else "auto", *FAMILIES))


def trials_among(speakers: Array | None, sessions: Array, genders: Array) -> tuple[Array, Array]:
    """Every ordered pair of recordings of one gender, except those within a speaker's session."""
    same_session = sessions[:, None] == sessions
    if speakers is not None:
        same_session &= speakers[:, None] == speakers
    models, tests = np.nonzero((genders[:, None] == genders) & ~same_session)
    if speakers is not None and len(np.unique(speakers[models] == speakers[tests])) < 2:
        raise ValueError(
            "calibration needs two or more speakers of one gender, and a speaker with two or more "
            "sessions; add such recordings"
        )
    return models, tests


def fit_calibration(scores: Array, labels: Array | None, method: str) -> Calibration:
    """Fit by the named method."""
    if labels is None:
        return fit_unsupervised(scores, model=method)
    if method == "logistic":
        return fit_logistic(scores, labels)
    return fit_supervised(scores, labels, model=method)
