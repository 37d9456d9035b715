"""Who speaks when."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from voxlr.plots._axes import as_typed, finish, get_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame


def turns(turns: DataFrame, hits: DataFrame | None = None, *, ax: Axes | None = None) -> Axes:
    """Each speaker's turns on a timeline, and above them known voices' LLRs over time.

    Parameters
    ----------
    turns : DataFrame
        Of one recording, with ``start``, ``stop`` and ``speaker``. One with a ``name`` goes by it.
    hits : DataFrame, optional
        The rows of `voxlr.pipeline.System.search` for that recording. A voice's LLR rests on all
        its speech, and is drawn wherever it speaks alone.
    ax : Axes, optional
        Where to draw. The LLRs take the upper part of its place.

    Returns
    -------
    ax : Axes
        Those of the turns.

    See Also
    --------
    voxlr.pipeline.System.diarize : Gives turns.

    Examples
    --------
    >>> import pandas as pd
    >>> talk = pd.DataFrame({"start": [0, 4], "stop": [5, 9], "speaker": ["host", "guest"]})
    >>> turns(talk).get_xlabel()
    'Time (s)'
    """
    _check(turns, "turns", ("start", "stop", "speaker"))
    if hits is not None:
        _check(hits, "hits", ("model", "llr", "spans"))
    speakers = list(dict.fromkeys(turns.sort_values("start")["speaker"]))
    names = dict(turns[["speaker", "name"]].dropna().to_numpy()) if "name" in turns else {}
    ax = get_axes(ax, (8, 1.1 + 0.35 * max(len(speakers), 2) + 2 * (hits is not None)))
    for row, speaker in enumerate(speakers):
        own = turns[turns["speaker"] == speaker]
        bars = list(zip(own["start"], own["stop"] - own["start"], strict=True))
        ax.broken_barh(bars, (row - 0.35, 0.7), color="0.35", linewidth=0)
    ax.set_yticks(range(len(speakers)), [str(as_typed(names.get(x, x))) for x in speakers])
    ax.set(xlabel="Time (s)", ylabel="Speaker", ylim=(max(len(speakers), 1) - 0.4, -0.6))
    ax.set_xlim(left=0)
    ax.grid(True, axis="x", alpha=0.3)
    if hits is not None:
        _draw_llrs(hits, ax)
    return ax


def _draw_llrs(hits: DataFrame, below: Axes) -> None:
    place = below.get_subplotspec()
    if place is None:
        raise ValueError("ax has no place in a grid to share; give axes from plt.subplots")
    parts = place.subgridspec(2, 1, height_ratios=(3, 2))
    below.set_subplotspec(parts[1])
    ax = below.figure.add_subplot(parts[0], sharex=below)
    for model, rows in hits.groupby("model", sort=False):
        parted = [
            (a, b, np.nan, x)
            for spans, x in zip(rows["spans"], rows["llr"], strict=True)
            for a, b in spans
        ]
        table = np.reshape(parted, (-1, 4))
        ax.plot(
            table[:, :3].ravel(),
            table[:, 3].repeat(3),
            linewidth=3,
            solid_capstyle="butt",
            label=as_typed(model),
        )
    ax.axhline(0, color="black", linewidth=0.8)
    ax.tick_params(labelbottom=False)
    ax.margins(y=0.15)
    finish(ax, "", "LLR (natural log)")
    if legend := ax.get_legend():
        legend.set_loc("upper left")
        legend.set_bbox_to_anchor((1, 1))


def _check(table: DataFrame, name: str, columns: tuple[str, ...]) -> None:
    if missing := [column for column in columns if column not in getattr(table, "columns", ())]:
        raise ValueError(f"{name} has no column {missing[0]!r}; give a DataFrame with {columns}")
    if "recording" in table and table["recording"].nunique() > 1:
        raise ValueError(
            f"{name} has rows of several recordings; select one, as in "
            f"{name}[{name}.recording == {table['recording'].tolist()[0]!r}]"
        )
