"""One calibration, fitted again under many weightings of its trials.

Logistic regressions are solved many at a time, each starting from the fit to all the trials. Any
other fit, and any weighting that does not settle at once, takes the plain way.
"""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import TypeAlias

import numpy as np

from voxlr._core import Array, one_blas_thread, warn
from voxlr._stats import Labelled
from voxlr.calibration._logistic import fit_logistic, regress
from voxlr.calibration._newton import Solution
from voxlr.calibration._results import LogisticCalibration

Map: TypeAlias = Callable[[Array], Array]
Fitter: TypeAlias = Callable[[Array, Array], Map]

BLOCK_VALUES = 1 << 16
_MAX_STEPS = 12
# Newton's method squares the error, so a last step of this size leaves 1e-8.
_LAST_STEP = 1e-4


def refit(trials: Labelled, weightings: Iterable[Array], fit: Fitter) -> Iterator[Map]:
    """The fit for each weighting, which gives every trial's number of copies."""

    def plainly(copies: Array) -> Map:
        return fit(trials.scores.repeat(copies, axis=0), trials.labels.repeat(copies))

    if fit is not fit_logistic:
        yield from map(plainly, weightings)
        return
    problem, whole, _ = regress(trials, 0.5)
    rows = [group.rows for group in problem.groups]
    remaining = iter(weightings)
    while block := list(islice(remaining, 1 + BLOCK_VALUES // len(trials.labels))):
        weights = [np.compress(members, block, axis=1) for members in problem.classes]
        lines, settled = solve_many(rows, weights, whole)
        for copies, line, is_settled in zip(block, lines, settled, strict=True):
            slope = line[1:] / problem.units
            offset = line[0] - slope @ problem.centres
            slope = slope if trials.scores.ndim > 1 else slope[0]
            yield LogisticCalibration(slope, offset, True) if is_settled else plainly(copies)


@contextmanager
def one_warning_of_a_kind() -> Iterator[None]:
    """Turn the warnings of many fits into one for each category."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        yield
    for category, count in Counter(each.category for each in caught).items():
        first = next(each.message for each in caught if each.category is category)
        warn(f"{first}" + f" (and {count - 1:,} more such warnings)" * (count > 1), category)


@one_blas_thread()
def solve_many(rows: list[Array], copies: list[Array], whole: Solution) -> tuple[Array, Array]:
    """The line for each weighting at a prior of 0.5, and whether its steps settled.

    Each class has its scores in `rows`, (systems, trials), and `copies`, (weightings, trials).
    """
    size, groups = len(whole.line), []
    failed = np.zeros(len(copies[0]), bool)
    for scores, counts, sign in zip(rows, copies, (1, -1), strict=True):
        design = sign * np.vstack([np.ones(scores.shape[1]), scores])
        totals = counts.sum(axis=1, keepdims=True)
        failed |= totals[:, 0] < 0.5
        weights = counts / totals.clip(0.5)
        groups.append((design, weights, whole.separable * (weights @ design.T) / (totals + 2)))

    lines = np.tile(whole.line, (len(failed), 1))
    for _ in range(_MAX_STEPS):
        gradients, hessians = np.zeros_like(lines), np.zeros((len(lines), size, size))
        for design, weights, softening in groups:
            wrong_odds = np.exp(np.minimum(lines @ design, 300))
            right = 1 / (1 + wrong_odds)
            errors = weights * wrong_odds * right
            gradients += errors @ design.T - softening
            errors *= right
            for row in range(size):
                hessians[:, row] += errors @ (design * design[row]).T
        curvatures = np.linalg.eigvalsh(hessians)
        failed |= curvatures[:, 0] <= 1e-12 * curvatures[:, -1]
        hessians[failed], gradients[failed] = np.eye(size), 0
        steps = np.linalg.solve(hessians, gradients[..., None])[..., 0]
        lines -= steps
        is_still = np.abs(steps).max(axis=1) < _LAST_STEP
        if is_still.all():
            break
    return lines, is_still & ~failed
