"""Delimited text as people and spreadsheets save it: its separator, its title and its header."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice, zip_longest
from typing import Any

import numpy as np

from voxlr._files import PathLike
from voxlr.io._columns import read_columns
from voxlr.io._text import read_text

# None stands for runs of blanks.
_SEPARATORS = ("\t", ";", ",", "|", None)
_HEAD_LINES, _SPREAD_LINES = 200, 1000
_MAX_LINE_BYTES, _MAX_COLUMNS = 1 << 16, 1000
_LINE = re.compile(rb"[^\r\n]+")
_BLANK_SEPARATED = re.compile(r'"((?:[^"]|"")*)"(?!\S)|(\S+)')


@dataclass(frozen=True)
class Table:
    """A file under one choice of separator.

    `head` is its first rows that are not empty, each starting at the byte in `offsets`. `spread`
    is rows from all over the rest, and `width` the usual number of cells.
    """

    path: PathLike
    content: bytes
    separator: str | None
    head: list[list[str]]
    offsets: list[int]
    spread: list[list[str]]
    width: int

    def find_header(self, aliases: Mapping[str, Collection[str]], least: int) -> int | None:
        """The first row that names at least `least` of the roles in `aliases`."""
        for index, row in enumerate(self.head[:30]):
            if len(match_names(row, aliases)) >= least:
                return index
        return None

    def read(self, first: int, width: int, numeric: int | None = None) -> dict[int, Any]:
        """The columns from row `first` of the head on: floats for `numeric`, else a `Column`."""
        if first >= len(self.head):
            raise ValueError(f"{self.path} has a header but no rows; check the step that made it")
        sample = zip_longest(*self.head[first:], *self.spread, [""] * width, fillvalue="")
        longest = [
            max(len(cell.encode()) for cell in column) for column in islice(sample, _MAX_COLUMNS)
        ]
        try:
            return read_columns(
                self.content, self.offsets[first], self.separator, longest, width, numeric
            )
        except ValueError as error:
            raise ValueError(f"{self.path}: {error}") from error


def candidate_tables(path: PathLike) -> list[Table]:
    """The file under each separator that gives it columns, the likeliest first."""
    content = read_text(path).encode()
    lines = list(islice(_lines(content, path), _HEAD_LINES))
    if not lines:
        raise ValueError(f"{path} is empty; check the step that made it")
    spread = {}
    for position in np.linspace(lines[-1].end(), len(content), _SPREAD_LINES, dtype=int).tolist():
        # The first match may be the end of a line, so take the second.
        for line in islice(_LINE.finditer(content, position, position + _MAX_LINE_BYTES), 1, 2):
            spread[line.start()] = line[0]

    tables = []
    for separator in _SEPARATORS:
        head = {line.start(): _split(line[0], separator) for line in lines}
        head = {offset: row for offset, row in head.items() if any(row)}
        rest = [row for line in spread.values() if any(row := _split(line, separator))]
        widths = Counter(filled_width(row) for row in [*head.values(), *rest] if row[0][:1] != "#")
        width = max(widths, key=lambda width: (widths[width], width), default=0)
        if 1 < width <= _MAX_COLUMNS and head and max(map(len, head.values())) <= _MAX_COLUMNS:
            tables.append(Table(path, content, separator, [*head.values()], [*head], rest, width))
    if not tables:
        raise ValueError(
            f"{path} has no columns: its first line is {lines[0][0].decode()[:80]!r}; separate "
            "the ids and values with blanks, tabs, commas or semicolons"
        )
    # A decimal comma, or one tab among blanks, also splits a row in two.
    return sorted(tables, key=lambda table: table.width < 3)


def match_names(row: list[str], aliases: Mapping[str, Collection[str]]) -> dict[str, int]:
    """The column of each role whose name is in a row. A role's earlier aliases come first."""
    names = [simplify(cell) for cell in row]
    found = {role: [name for name in known if name in names] for role, known in aliases.items()}
    return {role: names.index(matches[0]) for role, matches in found.items() if matches}


def simplify(name: str) -> str:
    """A name without its letter case, blanks and punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


def filled_width(row: list[str]) -> int:
    """The number of cells up to the last that is not empty."""
    return max((index + 1 for index, cell in enumerate(row) if cell), default=0)


def _lines(content: bytes, path: PathLike) -> Iterator[re.Match[bytes]]:
    for line in _LINE.finditer(content):
        if line.end() - line.start() > _MAX_LINE_BYTES:
            raise ValueError(f"{path} has a line of over {_MAX_LINE_BYTES} bytes; is it a list?")
        # Excel reads a first line of "sep=;" as a hint, not as a row.
        if line[0].strip() and not re.match(rb'"?sep=.', line[0]):
            yield line


def _split(line: bytes, separator: str | None) -> list[str]:
    text = line.decode(errors="replace")
    if separator is None:
        return [quoted or plain for quoted, plain in _BLANK_SEPARATED.findall(text)]
    cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]
