"""The rows of a delimited file as columns.

Cells are read as bytes of a fixed size, so a list of millions makes no Python object for each.
"""

import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from voxlr._validation import Array

_CHUNK_BYTES = 1 << 27
# A column with a longer cell is read as objects, so that one cell cannot widen every row.
_MAX_FIXED_SIZE = 256
_HASH_ROWS, _HASH_FACTOR = 1 << 13, 0x9E3779B97F4A7C15
# Python would read 1_000 as a number.
_PLAIN_NUMBER = bytes.maketrans(b",_", b".?")


@dataclass(frozen=True)
class Column:
    """Values that repeat, as one code for each row and the distinct values."""

    codes: Array
    values: Array

    def texts(self) -> Array:
        """The value of each row. Equal ones share their memory."""
        return self.values[self.codes]

    def take(self, rows: Array) -> "Column":
        return Column(self.codes[rows], self.values)


class _CellTooLong(Exception):
    """A cell fills the bytes of its column, whose index is the argument, and may be cut."""


def read_columns(
    content: bytes,
    start: int,
    separator: str | None,
    longest: list[int],
    width: int,
    numeric: int | None,
) -> dict[int, Any]:
    """The `width` columns from byte `start` on: floats for `numeric`, and else a `Column` of text.

    `longest` guesses the length of each column's longest cell.
    """
    # A spare column shows a row that is too long, which pandas would at times cut silently.
    sizes = [8 * (length // 8 + 2) for length in longest] + [8]
    while True:
        try:
            return _gather(_chunks(content, start, separator, sizes), width, numeric)
        except _CellTooLong as error:
            sizes[error.args[0]] *= 4


def encode(values: Array) -> Column:
    """Number the distinct values in order of first appearance."""
    import pandas as pd

    if values.dtype.kind != "S":
        return Column(*pd.factorize(values))
    words = values.view(np.uint64).reshape(len(values), values.itemsize // 8)
    codes, hashes = pd.factorize(_hashes(words), size_hint=1 << 16)
    rows = np.empty(len(hashes), int)
    rows[codes] = np.arange(len(codes))
    if not np.array_equal(words[rows].take(codes, axis=0), words):
        # Two values share a hash.
        codes, distinct = pd.factorize(values.astype(object))
        return Column(codes, distinct.astype(values.dtype))
    return Column(codes.astype(np.int32), values[rows])


def row_keys(columns: Iterable[Column], n_rows: int) -> Array:
    """Small integers that are equal for rows that agree in every column."""
    keys, n_keys = np.zeros(n_rows, np.int64), 1
    for column in columns:
        if n_keys * len(column.values) >= 1 << 63:
            keys, n_keys = _renumbered(keys, n_keys), n_rows
        keys *= len(column.values)
        keys += column.codes
        n_keys *= len(column.values)
    return _renumbered(keys, n_keys) if n_keys > 2 * n_rows else keys


def _hashes(words: Array) -> Array:
    hashes = np.zeros(len(words), np.uint64)
    for start in range(0, len(words), _HASH_ROWS):
        block = hashes[start : start + _HASH_ROWS]
        for word in words[start : start + _HASH_ROWS].T:
            block ^= word
            block *= _HASH_FACTOR
            block ^= block >> 32
    return hashes


def _renumbered(keys: Array, n_keys: int) -> Array:
    """Number the distinct keys without gaps, in the same memory."""
    bits = len(keys).bit_length()
    if n_keys << bits >= 1 << 63:
        return encode(keys).codes
    # With its row in the low bits of each key, a plain sort serves. It is far faster than argsort.
    keys <<= bits
    keys |= np.arange(len(keys))
    keys.sort()
    rows = keys & ((1 << bits) - 1)
    keys >>= bits
    keys[rows[1:]], keys[rows[:1]] = np.cumsum(keys[1:] != keys[:-1]), 0
    return keys


def stacked(columns: list[Column]) -> Column:
    """The rows of several columns, under one set of codes."""
    merged = encode(np.concatenate([column.values for column in columns]))
    tables = np.split(
        merged.codes, np.cumsum([len(column.values) for column in columns[:-1]], dtype=int)
    )
    codes = [table[column.codes] for table, column in zip(tables, columns, strict=True)]
    return Column(np.concatenate(codes), merged.values)


def to_number(text: str) -> float:
    """A number with either decimal mark, or NaN."""
    try:
        return float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-").replace("_", "?"))
    except ValueError:
        return np.nan


def _chunks(
    content: bytes, start: int, separator: str | None, sizes: list[int]
) -> Iterator[list[Array]]:
    import pandas as pd

    stream = io.BytesIO(content)
    stream.seek(start)
    try:
        with pd.read_csv(
            stream,
            sep=separator or r"\s+",
            names=range(len(sizes)),
            dtype=dict(
                enumerate(f"S{size}" if size <= _MAX_FIXED_SIZE else object for size in sizes)
            ),
            na_filter=False,
            skipinitialspace=separator is not None,
            low_memory=False,
            chunksize=_CHUNK_BYTES // sum(min(size, _MAX_FIXED_SIZE) for size in sizes) + 1,
        ) as chunks:
            for chunk in chunks:
                if not isinstance(chunk.index, pd.RangeIndex):
                    raise pd.errors.ParserError("it has too many cells")
                yield [_as_bytes(chunk[index], index, size) for index, size in enumerate(sizes)]
    except pd.errors.ParserError as error:
        raise ValueError(
            f"a row does not fit the columns of the others ({str(error).strip()}); correct that row"
        ) from error


def _as_bytes(cells: Any, index: int, size: int) -> Array:
    if size > _MAX_FIXED_SIZE:
        return np.array([cell.encode() for cell in cells], object)
    array = np.ascontiguousarray(cells, f"S{size}")
    if array.view(np.uint8)[size - 1 :: size].any():
        raise _CellTooLong(index)
    return array


def _gather(chunks: Iterator[list[Array]], width: int, numeric: int | None) -> dict[int, Any]:
    parts: list[list[Any]] = [[] for _ in range(width)]
    marks: set[int] = set()
    for chunk in chunks:
        cells = _tidy(chunk, width)
        for index, part in enumerate(parts):
            part.append(_numbers(cells, index, marks) if index == numeric else encode(cells[index]))
    return {
        index: np.concatenate(part) if index == numeric else _decoded(stacked(part))
        for index, part in enumerate(parts)
    }


def _decoded(column: Column) -> Column:
    texts = encode(np.array([value.decode().strip() for value in column.values.tolist()], object))
    return Column(texts.codes.astype(np.int32)[column.codes], texts.values)


def _tidy(cells: list[Array], width: int) -> list[Array]:
    """Drop empty rows and comments, and refuse rows that are too long."""
    start = cells[0].astype("S2")
    keep = (start != b"#") & (start != b"# ")
    is_odd = np.any([cells[width - 1] == b"", *(spare != b"" for spare in cells[width:])], axis=0)
    rows = np.flatnonzero(keep & is_odd)
    for row, *texts in zip(rows, *(column[rows].tolist() for column in cells), strict=True):
        keep[row] = bool(b"".join(texts).strip())
        if b"".join(texts[width:]).strip():
            raise ValueError(
                f"the row {_show(cells, row)} has more than {width} columns; "
                "correct it, or quote the id that holds a separator"
            )
    return cells[:width] if keep.all() else [column[keep] for column in cells[:width]]


def _numbers(cells: list[Array], index: int, marks: set[int]) -> Array:
    """Parse a column. `marks` gathers the file's decimal marks, of which there must be one."""
    texts = cells[index]
    joined = b"".join(texts) if texts.dtype == object else texts.tobytes()
    marks.update(mark for mark in b".," if mark in joined)
    if len(marks) > 1:
        row = next((row for row, text in enumerate(texts) if b"," in text), 0)
        raise ValueError(
            f"there are both points and commas in the scores, as in the row {_show(cells, row)}; "
            "use one decimal mark, and no thousands separator"
        )
    try:
        values = np.frombuffer(joined.translate(_PLAIN_NUMBER), texts.dtype).astype(float)
    except ValueError:
        values = np.array([to_number(text.decode()) for text in texts])
    if len(bad := np.flatnonzero(np.isnan(values))):
        raise ValueError(
            f"the score in the row {_show(cells, bad[0])} is not a number; correct or remove it"
        )
    return values


def _show(cells: list[Array], row: int | np.integer) -> str:
    return repr(b" ".join(column[row] for column in cells).decode().strip()[:200])
