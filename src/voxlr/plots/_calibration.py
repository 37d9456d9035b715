"""Plots of how well LLRs are calibrated, and of a fit."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from voxlr._validation import Array, as_labels, as_scores
from voxlr.calibration import GenerativeCalibration
from voxlr.metrics import bayes_error_curve, cross_entropy_curve
from voxlr.metrics._roc import Roc
from voxlr.plots._axes import finish, get_axes, has_line

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NO_SYSTEM, _MINIMUM = "prior alone", "minimum"


def bayes_error(
    llrs: ArrayLike,
    labels: ArrayLike,
    *,
    limits: tuple[float, float] = (-8, 8),
    minimum: bool = True,
    label: str | None = "actual",
    ax: "Axes | None" = None,
    **style: Any,
) -> "Axes":
    """Plot the normalised Bayes error against the prior log odds between `limits`.

    The actual DCF is solid. The `minimum`, which perfect calibration would reach, is dashed. Above
    1, the LLRs do worse than the prior alone.

    Examples
    --------
    >>> bayes_error([-2, -1, 1, 2], [False, True, False, True]).get_ylabel()
    'Normalised DCF'
    """
    log_odds = np.linspace(*limits, 321)
    actual, least = bayes_error_curve(llrs, labels, log_odds)
    ax = get_axes(ax)
    curves = actual, least if minimum else None, np.ones_like(actual)
    _draw_costs(ax, log_odds, curves, label, style)
    ax.set_ylim(0, 1.2)
    return finish(ax, "Prior log odds", "Normalised DCF", "upper center")


def cross_entropy(
    llrs: ArrayLike,
    labels: ArrayLike,
    *,
    limits: tuple[float, float] = (-6, 6),
    minimum: bool = True,
    label: str | None = "actual",
    ax: "Axes | None" = None,
    **style: Any,
) -> "Axes":
    """Plot the empirical cross-entropy against the prior log odds. At 0 it is Cllr.

    The lines are as for `bayes_error`.

    Examples
    --------
    >>> cross_entropy([-2, -1, 1, 2], [False, True, False, True]).get_ylabel()
    'Empirical cross-entropy (bits)'
    """
    log_odds = np.linspace(*limits, 61)
    actual, least = cross_entropy_curve(llrs, labels, log_odds)
    prior_alone, _ = cross_entropy_curve([0, 0], [False, True], log_odds)
    ax = get_axes(ax)
    _draw_costs(ax, log_odds, (actual, least if minimum else None, prior_alone), label, style)
    ax.set_ylim(0, 1.1)
    return finish(ax, "Prior log odds", "Empirical cross-entropy (bits)")


def tippett(
    llrs: ArrayLike,
    labels: ArrayLike,
    *,
    label: str | None = None,
    ax: "Axes | None" = None,
    **style: Any,
) -> "Axes":
    """Plot the fraction of each class whose likelihood ratio is at least x, against log10 x.

    Examples
    --------
    >>> tippett([-2, -1, 1, 2], [False, True, False, True]).get_xlabel()
    'log10 likelihood ratio'
    """
    roc = Roc.of(llrs, labels, "llrs")
    classes = (np.r_[0, rows[np.isfinite(rows)]] for rows in (roc.targets, roc.nontargets))
    ends = [np.quantile(rows, [0.001, 0.999], method="nearest") for rows in classes]
    thresholds = np.linspace(np.min(ends) - 1, np.max(ends) + 1, 1001)
    p_miss, p_fa = roc.rates(thresholds)

    ax, prefix = get_axes(ax), f"{label}: " if label else ""
    (line,) = ax.plot(thresholds / np.log(10), 1 - p_miss, label=f"{prefix}targets", **style)
    dashed = _restyled(style, line.get_color(), "--")
    ax.plot(thresholds / np.log(10), p_fa, label=f"{prefix}non-targets", **dashed)
    ax.axvline(0, color="grey", linewidth=0.8)
    return finish(ax, "log10 likelihood ratio", "Fraction at or above")


def densities(
    calibration: GenerativeCalibration,
    scores: ArrayLike,
    labels: ArrayLike | None = None,
    *,
    log: bool = True,
    ax: "Axes | None" = None,
) -> "Axes":
    """Plot a fit's two densities over the histogram of the scores.

    With `labels`, each class has its own histogram. Without, the densities are weighted by the
    fit's target share. With `log`, the vertical axis shows the tails and rare targets.

    Examples
    --------
    >>> from voxlr.calibration import fit_supervised
    >>> scores, labels = [0, 1, 2, 3], [False, True, False, True]
    >>> densities(fit_supervised(scores, labels, model="cmlg"), scores, labels).get_ylabel()
    'Density'
    """
    if not isinstance(calibration, GenerativeCalibration):
        raise ValueError(
            f"{calibration!r} has no densities; use fit_supervised or fit_unsupervised"
        )
    values = as_scores(scores)
    low, high = np.quantile(values, [1e-4, 1 - 1e-4], method="nearest")
    edges, grid = np.linspace(low, high, 81), np.linspace(low, high, 400)
    if labels is None:
        if not hasattr(calibration, "target_share"):
            raise ValueError("a supervised fit has no target share; give the labels too")
        shares = 1 - calibration.target_share, calibration.target_share
        groups = [(values, "grey", "scores")]
    else:
        is_target, shares = as_labels(labels, len(values)), (1, 1)
        groups = [(values[~is_target], "C0", None), (values[is_target], "C1", None)]  # type: ignore[list-item]

    ax, heights = get_axes(ax), []
    for group, color, name in groups:
        heights.append(np.histogram(group, edges)[0] / (len(group) * np.diff(edges)))
        ax.stairs(heights[-1], edges, fill=True, color=color, alpha=0.3, label=name)
    ax.plot(grid, shares[0] * calibration.nontarget.pdf(grid), "C0", label="non-targets, fitted")
    ax.plot(grid, shares[1] * calibration.target.pdf(grid), "C1", label="targets, fitted")
    if log:
        bars = np.concatenate(heights)
        ax.set(yscale="log", ylim=(bars[bars > 0].min() / 2, bars.max() * 5))
    return finish(ax, "Score", "Density")


def _draw_costs(
    ax: "Axes",
    log_odds: Array,
    curves: tuple[Array, Array | None, Array],
    label: str | None,
    style: dict[str, Any],
) -> None:
    actual, least, prior_alone = curves
    if not has_line(ax, _NO_SYSTEM):
        ax.plot(log_odds, prior_alone, ":", color="grey", label=_NO_SYSTEM)
    (line,) = ax.plot(log_odds, actual, label=label, **style)
    if least is not None:
        name = None if has_line(ax, _MINIMUM) else _MINIMUM
        ax.plot(log_odds, least, label=name, **_restyled(style, line.get_color(), "--"))
    ax.set_xlim(log_odds[0], log_odds[-1])


def _restyled(style: dict[str, Any], color: Any, linestyle: str) -> dict[str, Any]:
    kept = {name: value for name, value in style.items() if name not in ("c", "ls")}
    return kept | {"color": color, "linestyle": linestyle}
