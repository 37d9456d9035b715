"""Delimited text as people and spreadsheets save it: its separator, its title and its columns."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from voxlr._files import PathLike
from voxlr._validation import Array
from voxlr.io._text import read_text

# None stands for runs of blanks.
_SEPARATORS = ("\t", ";", ",", "|", None)
_HEAD_LINES, _SPREAD_LINES = 200, 1000
_MAX_LINE_BYTES, _MAX_COLUMNS = 1 << 16, 1000
_CHUNK_CELLS = 1 << 21
_LINE = re.compile(rb"[^\r\n]+")
_BLANK_SEPARATED = re.compile(r'"((?:[^"]|"")*)"(?!\S)|(\S+)')


@dataclass(frozen=True)
class Column:
    """Text that repeats, as one code for each row and the distinct values."""

    codes: Array
    values: Array

    def texts(self) -> Array:
        """One `str` for each row. Equal ones share their memory."""
        return self.values[self.codes]

    def take(self, rows: Array) -> "Column":
        return Column(self.codes[rows], self.values)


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
        seen: list[dict[str, int]] = [{} for _ in range(width)]
        parts: list[list[Array]] = [[] for _ in range(width)]
        marks: set[str] = set()
        for cells in self._chunks(first, width):
            for index in range(width):
                if index == numeric:
                    parts[index].append(self._numbers(cells, index, marks))
                else:
                    parts[index].append(_encode(cells[index], seen[index]))
        columns: dict[int, Any] = dict(enumerate(map(np.concatenate, parts)))
        for index in set(columns) - {numeric}:
            columns[index] = Column(columns[index], np.array(list(seen[index]), dtype=object))
        return columns

    def _chunks(self, first: int, width: int) -> Iterator[list[Array]]:
        import pandas as pd

        stream = io.BytesIO(self.content)
        stream.seek(self.offsets[first])
        # A spare column shows a row that is too long, which pandas would at times cut silently.
        n_columns = 1 + max(width, *map(len, self.head[first:]))
        try:
            with pd.read_csv(
                stream,
                sep=self.separator or r"\s+",
                names=range(n_columns),
                dtype=object,
                na_filter=False,
                skipinitialspace=self.separator is not None,
                low_memory=False,
                chunksize=_CHUNK_CELLS // n_columns,
            ) as chunks:
                for chunk in chunks:
                    yield self._tidy([chunk[index].to_numpy() for index in range(n_columns)], width)
        except pd.errors.ParserError as error:
            raise ValueError(
                f"{self.path} has a row that does not fit its {width} columns "
                f"({str(error).strip()}); correct that row"
            ) from error

    def _tidy(self, cells: list[Array], width: int) -> list[Array]:
        """Drop empty rows and comments, and refuse rows that are too long."""
        suspects = np.flatnonzero(cells[width - 1] == "")
        for spare in cells[width:]:
            suspects = np.union1d(suspects, np.flatnonzero(spare != ""))
        keep = np.ones(len(cells[0]), bool)
        for row, texts in zip(
            suspects, zip(*(c[suspects] for c in cells), strict=True), strict=True
        ):
            if not "".join(texts).strip() or texts[0].startswith("# "):
                keep[row] = False
            elif "".join(texts[width:]).strip():
                raise ValueError(
                    f"{self.path}: the row {_show(cells, row)} has more than {width} columns; "
                    "correct it, or quote the id that holds a separator"
                )
        return cells[:width] if keep.all() else [column[keep] for column in cells[:width]]

    def _numbers(self, cells: list[Array], index: int, marks: set[str]) -> Array:
        """Parse a column. `marks` gathers the file's decimal marks, of which there must be one."""
        texts = cells[index]
        joined = "".join(texts)
        marks.update(mark for mark in ".," if mark in joined)
        if len(marks) > 1:
            row = next((row for row, text in enumerate(texts) if "," in text), 0)
            raise ValueError(
                f"{self.path} has both points and commas in its scores, as in the row "
                f"{_show(cells, row)}; use one decimal mark, and no thousands separator"
            )
        try:
            values = texts.astype(float) if "_" not in joined else None
        except ValueError:
            values = None
        if values is None:
            values = np.array([to_number(text) for text in texts], dtype=float)
        if len(bad := np.flatnonzero(np.isnan(values))):
            raise ValueError(
                f"{self.path}: the score in the row {_show(cells, bad[0])} is not a number; "
                "correct or remove that row"
            )
        return values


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


def to_number(text: str) -> float:
    """A number with either decimal mark, or NaN."""
    try:
        return float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-").replace("_", "?"))
    except ValueError:
        return np.nan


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


def _encode(texts: Array, seen: dict[str, int]) -> Array:
    import pandas as pd

    codes, distinct = pd.factorize(texts)
    known = [seen.setdefault(text.strip(), len(seen)) for text in distinct]
    return np.array(known, dtype=np.int32)[codes]


def _show(cells: list[Array], row: int | np.integer) -> str:
    return repr(" ".join(column[row] for column in cells).strip()[:200])
