"""Prior-weighted logistic regression, for one system or a fusion of several."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from voxlr._core import Array, check_probability, special, warn
from voxlr._stats import Labelled, as_labelled
from voxlr.calibration._columns import column_names
from voxlr.calibration._newton import ClassScores, Solution, solve
from voxlr.calibration._results import LogisticCalibration, UnreliableCalibrationWarning
from voxlr.calibration._sentinels import find_sentinels, warn_wrong_side

# Past this many units a score is as good as infinite, and its square still fits a float.
_MAX_REACH = 1e100


def fit_logistic(
    scores: ArrayLike, labels: ArrayLike, *, prior: float = 0.5, weights: ArrayLike | None = None
) -> LogisticCalibration:
    """Fit the linear map that minimises the cross-entropy at a prior: at 0.5, Cllr.

    There is no regularisation. If the classes do not overlap, the best slope is infinite; the fit
    then warns, and softens each class's labels by one trial in its count (Platt, 1999).

    Sentinels of failed trials, such as -999, would decide the fit if one lay on the wrong side.
    The trials that have a sentinel in any column are then left out, and a warning names them.

    Parameters
    ----------
    scores : (trials,) array_like, or (trials, systems) for a fusion
        Higher for a target. A fusion may have columns of other kinds too, such as durations. It
        remembers the column names of a DataFrame.
    labels : (trials,) array_like of bool
        True for a target.
    prior : float
        The targets' share of the weight.
    weights : (trials,) array_like, optional
        Each trial's weight within its class. A whole number counts as that many copies.

    Returns
    -------
    LogisticCalibration
        Call it on scores to get LLRs.

    See Also
    --------
    fit_supervised : Fits a density to each class instead.
    cross_validate : LLRs from fits that never saw the trial's speakers.

    References
    ----------
    Brümmer, N. et al. (2007). Fusion of heterogeneous speaker recognition systems in the STBU
    submission for the NIST speaker recognition evaluation 2006. IEEE Transactions on Audio, Speech,
    and Language Processing 15.

    Platt, J. (1999). Probabilistic outputs for support vector machines and comparisons to
    regularized likelihood methods. Advances in Large Margin Classifiers.

    Examples
    --------
    >>> calibration = fit_logistic([0, 1, 2, 3], [False, True, False, True])
    >>> calibration([0, 1.5, 3]).round(2) + 0
    array([-1.36,  0.  ,  1.36])
    """
    check_probability(prior, "prior")
    trials = as_systems(scores, labels, weights)
    problem, solution, culprits = regress(trials, prior)
    if len(culprits):
        warn_wrong_side(culprits)
    _check_direction(problem.groups)
    _warn_about(solution)
    slope = solution.line[1:] / problem.units
    offset = float(solution.line[0] - special.logit(prior) - slope @ problem.centres)
    if trials.scores.ndim == 1:
        return LogisticCalibration(float(slope[0]), offset, solution.converged)
    return LogisticCalibration(slope, offset, solution.converged, column_names(scores))


def as_systems(scores: ArrayLike, labels: ArrayLike, weights: ArrayLike | None = None) -> Labelled:
    """Validate the labelled scores of one system, or of several as columns."""
    axes = ("trials", "systems") if np.ndim(scores) > 1 else ("trials",)
    return as_labelled(scores, labels, weights, axes=axes)


@dataclass(frozen=True)
class Problem:
    """Each class's scores as ``(score - centres) / units``, and its trials' places in the list."""

    groups: list[ClassScores]
    classes: list[Array]
    centres: Array
    units: Array

    @classmethod
    def of(cls, trials: Labelled, is_real: Array) -> Self:
        """All the trials, on the scale of the real ones."""
        columns = trials.scores.reshape(len(trials.scores), -1).T
        classes = [~trials.labels, trials.labels]
        groups = [ClassScores(columns, trials.weights).select(members) for members in classes]
        raw = cls(groups, classes, np.zeros(len(columns)), np.ones(len(columns)))
        centres, units = _centres_and_units(raw.only(is_real).groups)
        for rows in (group.rows for group in groups):
            rows -= centres[:, None]
            with np.errstate(over="ignore"):
                rows /= units[:, None]
            rows.clip(-_MAX_REACH, _MAX_REACH, out=rows)
        return replace(raw, centres=centres, units=units)

    def only(self, kept: Array) -> Self:
        """The trials where `kept` is True."""
        if kept.all():
            return self
        pairs = zip(self.groups, self.classes, strict=True)
        groups = [group.select(kept[members]) for group, members in pairs]
        return replace(self, groups=groups, classes=[kept & members for members in self.classes])


def regress(trials: Labelled, prior: float) -> tuple[Problem, Solution, Array]:
    """The trials that the fit takes, their solution, and the sentinels on the wrong side."""
    columns = trials.scores.reshape(len(trials.scores), -1).T
    is_sentinel = np.array([find_sentinels(column, trials.labels) != 0 for column in columns])
    is_real = is_sentinel.sum(axis=0) == 0
    for members in (~trials.labels, trials.labels):
        if not is_real[members].any():
            is_real |= members
    whole = Problem.of(trials, is_real)
    real = whole.only(is_real)
    solution = solve(real.groups, prior)
    if real is whole:
        return whole, solution, np.empty(0)

    is_wrong = np.zeros_like(is_real)
    for group, members, sign in zip(whole.groups, whole.classes, (1, -1), strict=True):
        llrs = solution.line[0] - special.logit(prior) + solution.line[1:] @ group.rows
        is_wrong[members] = sign * llrs > 0
    if len(culprits := columns[is_sentinel & is_wrong & ~is_real]):
        return real, solution, culprits
    # Far scores that are all on the right side may be real, and then belong to the best line.
    return whole, solve(whole.groups, prior, solution.line), culprits


def _warn_about(solution: Solution) -> None:
    """Say what is wrong with a solution, if anything is."""
    if solution.separable:
        warn_separable()
    if not solution.converged:
        warn(
            "logistic regression did not converge; remove extreme scores",
            UnreliableCalibrationWarning,
        )


def warn_separable() -> None:
    """Say that labelled classes do not overlap."""
    warn(
        "the classes are separable: no target scores below a non-target, so the size of the LLRs "
        "is a guess; fit on more trials, or on harder ones",
        UnreliableCalibrationWarning,
    )


def _centres_and_units(groups: list[ClassScores]) -> tuple[Array, Array]:
    """Each system's centre and scale, from quantiles, which outliers cannot move."""
    quartiles = np.hstack(
        [
            np.quantile(part.rows, [0.25, 0.75], 1, weights=part.weights, method="inverted_cdf").T
            for part in map(ClassScores.subset, groups)
        ]
    )
    centres, units = quartiles.mean(axis=1), np.ptp(quartiles, axis=1)
    ranges = np.ptp(
        [end(group.rows, axis=1) for group in groups for end in (np.min, np.max)], axis=0
    )
    if len(flat := np.flatnonzero(ranges <= 4 * np.finfo(float).eps * np.abs(centres))):
        which = f" of system {flat[0]}" if len(centres) > 1 else ""
        raise ValueError(f"every score{which} is {centres[flat[0]]:g}; give scores that differ")
    return centres, np.where(units > 1e-12 * np.abs(centres), units, ranges)


def _check_direction(groups: list[ClassScores]) -> None:
    """Judge by the column that best tells the classes apart: another may be no score at all."""
    clipped = [group.rows.clip(-3, 3) for group in groups]
    nontargets, targets = (
        np.average(rows, 1, group.weights) for rows, group in zip(clipped, groups, strict=True)
    )
    spread = np.hypot(*(rows[:, :: 1 + rows.shape[1] // 10_000].std(axis=1) for rows in clipped))
    best = np.argmax(np.abs(targets - nontargets) / (spread + 1e-9))
    if targets[best] < nontargets[best] - 1e-9:
        which = f" in system {best}" if len(targets) > 1 else ""
        warn(
            f"targets score lower than non-targets{which}; if the scores are distances, negate "
            "them, and otherwise check that the labels are True for a target"
        )
