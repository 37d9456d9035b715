"""NIST's UEM files, which say what part of each recording is scored."""

from __future__ import annotations

from typing import TYPE_CHECKING

from voxlr._core import PathLike
from voxlr.io._turns._lines import as_channel, as_seconds, read_rows, with_sides

if TYPE_CHECKING:
    import pandas as pd

_TYPES = {"recording": str, "channel": int, "start": float, "stop": float}


def read_uem(path: PathLike) -> pd.DataFrame:
    """Read the spans that are to be scored from a UEM file.

    Parameters
    ----------
    path : path
        Its lines are ``recording channel start stop``. Comments are passed over.

    Returns
    -------
    uem : pandas.DataFrame
        A row for each span: recording, start and stop, and channel as in `read_rttm`.

    See Also
    --------
    voxlr.metrics.der : Takes it as `uem`.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("all.uem").write_text("talk 1 30.0 600.0")
    >>> read_uem("all.uem")
      recording  start   stop
    0      talk   30.0  600.0
    """
    import pandas as pd

    return with_sides(pd.DataFrame(read_rows(path, _span), columns=[*_TYPES]).astype(_TYPES))


def _span(fields: list[str]) -> tuple[str, int, float, float]:
    if len(fields) < 4 or any(fields[4:]) or not fields[0]:
        raise ValueError(
            "it is not 'recording channel start stop'; fill in the fields, leave blanks out of "
            "names, and start a comment with ';;'"
        )
    start, stop = map(as_seconds, fields[2:4])
    if not 0 <= start <= stop < 1e12:
        raise ValueError(
            f"it runs from {fields[2][:40]!r} to {fields[3][:40]!r}; give seconds of at least 0, "
            "and a later stop"
        )
    return fields[0], as_channel(fields[1]), start, stop
