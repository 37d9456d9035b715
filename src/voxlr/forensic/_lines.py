"""A calibration's line, and those of its speakers drawn anew, so that a case fits nothing."""

from __future__ import annotations

import warnings
from itertools import islice

import numpy as np

from voxlr._core import Array, special
from voxlr._stats import TrialSpeakers
from voxlr.calibration import fit_logistic

_N_DRAWS, _BINS_PER_DEVIATION, _MOST_STEPS = 1000, 100, 50


def calibration_lines(scores: Array, labels: Array, speakers: Array) -> Array:
    """Offsets and slopes, (1 + draws, 2): of all the trials, and then of each draw.

    The draws are those of `voxlr.calibration.llr_interval`. They count binned scores by pair of
    `speakers`, (2, trials), so their cost hardly grows with the trials.
    """
    from scipy.sparse import csr_array

    # The case and its validation have doubts of their own for what this warns of.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        whole = fit_logistic(scores, labels)
    names, owners = np.unique(speakers, return_inverse=True)
    codes, pair_of = np.unique([len(names), 1] @ owners.reshape(2, -1), return_inverse=True)
    pairs = np.array(np.divmod(codes, len(names)))
    people, width = TrialSpeakers(names, pairs, pairs[0] == pairs[1]), scores.std()
    bins, bin_of = np.unique(np.rint(scores / width * _BINS_PER_DEVIATION), return_inverse=True)
    places, shape = (bin_of + len(bins) * labels, pair_of), (2 * len(bins), len(codes))
    table = csr_array((np.ones(len(scores)), places), shape)
    counts = np.array([table @ copies for copies in islice(people.resamples(0), _N_DRAWS)])
    drawn = _regressions(bins / _BINS_PER_DEVIATION, *np.hsplit(counts, 2)) / [1, width]
    return np.vstack([[whole.offset, whole.slope], drawn])


def _regressions(scores: Array, nontargets: Array, targets: Array) -> Array:
    """`fit_logistic` for each row of counts of the rising `scores`, by Newton's method."""
    sizes = [counts.sum(axis=1, keepdims=True) for counts in (nontargets, targets)]
    has_target, has_other = targets.cumsum(axis=1) > 0, nontargets > 0
    is_separable = ~(has_target[:, :-1] & has_other[:, 1:]).any(axis=1, keepdims=True)
    low, high = nontargets / sizes[0], targets / sizes[1]
    wanted = high + is_separable * (low / (sizes[0] + 2) - high / (sizes[1] + 2))
    powers, lines = np.vander(scores, 3, increasing=True), np.zeros((len(targets), 2))
    rows = np.arange(len(lines))
    for _ in range(_MOST_STEPS):
        chances = special.expit(lines[rows] @ powers[:, :2].T)
        expected = (low[rows] + high[rows]) * chances
        curvatures = ((expected * (1 - chances)) @ powers)[:, [[0, 1], [1, 2]]] + 1e-12 * np.eye(2)
        steps = np.linalg.solve(curvatures, ((wanted[rows] - expected) @ powers[:, :2])[..., None])
        lines[rows] += steps[..., 0]
        rows = rows[np.abs(steps).max(axis=(1, 2)) > 1e-3]
    return lines
