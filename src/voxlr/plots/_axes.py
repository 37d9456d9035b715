"""What all plots share."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def get_axes(ax: "Axes | None", size: tuple[float, float] = (5.6, 4.2)) -> "Axes":
    """The given axes, or those of a new figure."""
    if ax is not None:
        return ax
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError("plots need matplotlib: pip install 'voxlr[plot]'") from error
    return plt.subplots(figsize=size, layout="constrained")[1]


def finish(ax: "Axes", xlabel: str, ylabel: str, legend_at: str = "best") -> "Axes":
    """Name the axes, and add a grid and, if anything has a label, a legend."""
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.grid(True, alpha=0.3)
    if ax.get_legend_handles_labels()[0]:
        ax.legend(loc=legend_at, fontsize="small")  # type: ignore[call-overload,unused-ignore]
    return ax


def has_line(ax: "Axes", label: str) -> bool:
    """Whether an earlier call already drew a reference line."""
    return any(line.get_label() == label for line in ax.get_lines())
