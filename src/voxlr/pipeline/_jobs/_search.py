"""The best voices of an archive for each model, as a table."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from voxlr._audio import merged
from voxlr._core import Array, check_count
from voxlr._stats import row_blocks
from voxlr.pipeline._inputs import Inputs
from voxlr.pipeline._jobs._diarize import PAUSE
from voxlr.pipeline._jobs._matching import Matching
from voxlr.pipeline._scorers._by_gender import ranking
from voxlr.pipeline._voices import Voices

if TYPE_CHECKING:
    from pandas import DataFrame

# In an archive of over so many voices, only each model's highest scores get an LLR: so many
# times those that were asked for, and at least so many.
_LARGE, _SHORTLISTED, _LEAST_SHORTLISTED = 50_000, 4, 200
_BLOCK_CELLS, _MOST_CELLS, _MOST_TESTS = 1 << 18, 1 << 21, 4096
_COLUMNS = {"recording": int, "name": str, "channel": int}
_COLUMNS |= {"start": float, "stop": float, "seconds": float, "spans": object}


class Highest:
    """The `top` highest values of each row, among blocks of columns that come one at a time."""

    def __init__(self, n_rows: int, top: int | None) -> None:
        self.top, self.floors = top, np.full((n_rows, 1), -np.inf, np.float32)
        self._parts = [(np.empty(0, int), np.empty(0, int), np.empty(0))]
        self._n_waiting = self._n_columns = 0

    def add(self, block: Array) -> Array:
        """Give the block's columns that may be among the highest. -inf never is."""
        cells = np.flatnonzero(block > self.floors)
        rows, columns = np.divmod(cells, block.shape[1])
        self._parts.append((rows, columns + self._n_columns, block[rows, columns]))
        self._n_columns, self._n_waiting = (
            self._n_columns + block.shape[1],
            self._n_waiting + len(rows),
        )
        if self.top is not None and self._n_waiting > self.top * len(self.floors):
            self.cells()
        return columns

    def cells(self) -> tuple[Array, Array, Array]:
        """The rows, columns and values, by row and then from the highest down."""
        rows, columns, values = map(np.concatenate, zip(*self._parts, strict=True))
        order = np.lexsort((-values, rows))
        ranks = np.arange(len(rows)) - rows[order].searchsorted(rows[order])
        if self.top is not None:
            last = order[ranks == self.top - 1]
            self.floors[rows[last], 0] = np.nextafter(values[last].astype(np.float32), -np.inf)
            order = order[ranks < self.top]
        self._parts, self._n_waiting = [(rows[order], columns[order], values[order])], 0
        return self._parts[0]


def search(matching: Matching, inputs: Inputs, top: int | None) -> DataFrame:
    if top is not None:
        check_count(top, "top")
    models, used = matching.models, _shortlisted(matching, inputs, top)
    best, kept, places, count = Highest(len(models), top), [], [np.empty(0, int)], 0
    most = min(_MOST_CELLS // len(models) + 1, _MOST_TESTS)
    for voices, sides in matching.batches(inputs, used, most):
        llrs = matching.voice_llrs(voices, sides)
        llrs[matching.sides.trust == 0] = llrs[:, sides.trust == 0] = -np.inf
        columns = np.unique(best.add(llrs))
        kept.append(replace(voices, recordings=used[voices.recordings], items={})[columns])
        places.append(count + columns)
        count += len(voices)
    rows, columns, llrs = best.cells()
    found, columns = np.unique(np.concatenate(places).searchsorted(columns), return_inverse=True)
    table = table_of(Voices.join(kept)[found] if kept else None).take(columns)
    return with_models(table, models.names[rows], llrs)


def _shortlisted(matching: Matching, inputs: Inputs, top: int | None) -> Array:
    """The recordings that are worth an LLR: all, unless they are very many."""
    models = matching.models._enrolment
    score = ranking(matching.back_end.adapted_scorers, models)
    if top is None or score is None or inputs.matrix is None or len(inputs) <= _LARGE:
        return np.arange(len(inputs))
    vectors, rows, origins = inputs.matrix(inputs.items)
    best = Highest(np.sum(models.genders != ""), max(_SHORTLISTED * top, _LEAST_SHORTLISTED))
    for block in row_blocks(len(vectors if rows is None else rows), vectors.shape[1], _BLOCK_CELLS):
        best.add(score(vectors[block if rows is None else rows[block]]))
    columns = best.cells()[1]
    return np.unique(columns if origins is None else origins[columns])


def table_of(voices: Voices | None) -> DataFrame:
    """Where each voice is."""
    import pandas as pd

    rows = []
    for row in range(len(voices or ())):
        assert voices is not None
        place: tuple = 0, np.nan, np.nan, np.nan, ()
        if voices.spans is not None and (spans := voices.spans[row]) is not None:
            turns = merged(spans, PAUSE).round(3)
            longest, seconds = turns[np.diff(turns).argmax()], np.diff(spans).sum().round(3)
            place = voices.channels[row], *longest, seconds, tuple(map(tuple, turns.tolist()))
        rows.append((voices.recordings[row], str(voices.names[row]), *place))
    return pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)


def with_models(table: DataFrame, names: Array, llrs: Array) -> DataFrame:
    table.insert(0, "model", names)
    table.insert(6, "llr", llrs)
    return table.reset_index(drop=True)
