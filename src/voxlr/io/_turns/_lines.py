"""The lines that NIST's RTTM and UEM files share: comments, channels and times."""

from __future__ import annotations

import csv
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from voxlr._core import PathLike
from voxlr._tables import read_lines, to_number

if TYPE_CHECKING:
    import pandas as pd

Row = TypeVar("Row")
NONE = "<NA>"
_SIDES = {"A": "1", "B": "2", NONE: "1", "NA": "1"}
# A spreadsheet's row whose first cells are empty is no comment.
_COMMENT = re.compile(r'#|;(?!;*"?SPEAKER"?;)')
_SEPARATOR = re.compile(r'("[^"]*"|[^\s,;]+) ?([,;])(?=.*\2)')


def read_rows(path: PathLike, parse: Callable[[list[str]], Row]) -> list[Row]:
    """What `parse` makes of the fields of each line that is no comment."""
    rows = []
    for number, line in enumerate(map(str.strip, read_lines(path)), start=1):
        try:
            if line.strip(',;\t "') and not _COMMENT.match(line):
                rows.append(parse(_fields(line)))
        except (ValueError, csv.Error) as error:
            raise ValueError(f"{path}, line {number}: {error}") from None
    return rows


def as_channel(field: str) -> int:
    """The file's own number for a channel."""
    if not re.fullmatch("[0-9]{1,4}", number := _SIDES.get(field.upper(), field)):
        raise ValueError(f"the channel is {field[:40]!r}; give 1 for the first, or A or B")
    return int(number)


def as_seconds(field: str) -> float:
    """A time, or NaN. A star marks one that was estimated."""
    return to_number(field.removesuffix("*"))


def with_sides(table: pd.DataFrame) -> pd.DataFrame:
    """With channels counted from 0, and none for a recording that is all on its first."""
    channels = table.groupby("recording")["channel"]
    first = channels.transform("min").clip(upper=1)
    sides, has_sides = table["channel"] - first, channels.transform("max") > first
    if not has_sides.any():
        return table.drop(columns="channel")
    return table.assign(channel=sides if has_sides.all() else sides.astype("Int64")[has_sides])


def _fields(line: str) -> list[str]:
    """A spreadsheet may have put its own separator."""
    if start := _SEPARATOR.match(line):
        return [field.strip() for field in next(csv.reader([line], delimiter=start[2]))]
    return line.split()
