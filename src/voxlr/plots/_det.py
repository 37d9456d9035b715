"""The detection error trade-off (DET) plot."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from voxlr._validation import Array
from voxlr.metrics import det_curve
from voxlr.metrics._costs import DetectionCost
from voxlr.plots._axes import finish, get_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TICKS = (0.001, 0.01, 0.1, 0.5, 1, 2, 5, 10, 20, 40, 60, 80, 95)
# Points closer than this, in normal deviates, look like one.
_RESOLUTION = 0.002


def det(
    scores: ArrayLike,
    labels: ArrayLike,
    *,
    p_target: float = 0.01,
    c_miss: float = 1,
    c_fa: float = 1,
    limits: tuple[float, float] = (0.0005, 0.5),
    label: str | None = None,
    ax: "Axes | None" = None,
    **style: Any,
) -> "Axes":
    """Plot misses against false alarms on normal-deviate axes, with a circle at the minimum DCF.

    Parameters
    ----------
    scores, labels : (trials,)
    p_target, c_miss, c_fa
        The costs that place the circle, as for `voxlr.metrics.min_dcf`.
    limits : (float, float)
        The lowest and highest rate on both axes, as fractions. The lines' data are in per cent. A
        circle beyond the limits is drawn on the frame.

    Examples
    --------
    >>> det([0, 1, 2, 3], [False, True, False, True], label="system").get_xlabel()
    'False-alarm rate (%)'
    """
    if not 0 < limits[0] < limits[1] < 1:
        raise ValueError(f"limits must be two rising fractions between 0 and 1, not {limits}")
    miss_weight, fa_weight = DetectionCost(p_target, c_miss, c_fa, normalize=False).weights
    p_fa, p_miss, _ = det_curve(scores, labels)
    best = np.argmin(miss_weight * p_miss + fa_weight * p_fa)
    points = 100 * np.array([p_fa, p_miss])
    moves = np.diff(np.round(_deviates(points) / _RESOLUTION)).any(axis=0)
    shown = np.r_[True, moves] | np.r_[moves, True]

    ax = get_axes(ax, (4.8, 4.6))
    span = 100 * limits[0], 100 * limits[1]
    (line,) = ax.plot(*points[:, shown], label=label, **style)
    circle = points[:, best].clip(*span)
    ax.plot(*circle, "o", color=line.get_color(), markerfacecolor="none", clip_on=False)
    ax.set_xscale("function", functions=(_deviates, _percent))
    ax.set_yscale("function", functions=(_deviates, _percent))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_ticks(_TICKS, [f"{tick:g}" for tick in _TICKS])
    ax.set(xlim=span, ylim=span, box_aspect=1)
    return finish(ax, "False-alarm rate (%)", "Miss rate (%)", "upper right")


def _deviates(percent: ArrayLike) -> Array:
    return ndtri(np.clip(np.divide(percent, 100), 1e-12, 1 - 1e-12))


def _percent(deviates: ArrayLike) -> Array:
    return 100 * ndtr(deviates)
