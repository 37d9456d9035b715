"""Logistic regression of one system for every fold, at a cost that the trials do not multiply.

A regression sums smooth functions of the score over its trials. Interpolation turns any such sum
into one over a few hundred fixed nodes, each with a weight. The weights add up, so those of a fold
are the whole list's, less its two speakers', plus those of the trials that the two share.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy

from voxlr._core import Array
from voxlr._stats import Labelled
from voxlr.calibration._logistic import regress
from voxlr.calibration._refits import BLOCK_VALUES, solve_many

# The nodes lie a sixth of a nat apart near an LLR of 0, and further apart as the loss straightens.
_STEP, _NATS = 1 / 24, 4
_NEIGHBOURS = np.arange(-3, 5)
# A fold's line may be this much steeper, or moved by this many nats, and still suit those nodes.
_MAX_GROWTH, _MAX_SHIFT = 2.5, 4


@dataclass(frozen=True)
class _Nodes:
    """One class's nodes, (1, nodes), and their weights for the trials of each fold and speaker."""

    rows: Array
    total: Array
    by_fold: scipy.sparse.csr_array
    by_speaker: scipy.sparse.csr_array
    folds: Array

    @classmethod
    def of(cls, scores: Array, line: Array, fold_of: Array, folds: Array) -> Self:
        places = np.arcsinh((line[0] + line[1] * scores) / _NATS) / _STEP
        below = np.floor(places).astype(int)
        used = np.unique(np.unique(below)[:, None] + _NEIGHBOURS)
        columns, fractions = used.searchsorted(below), places - below
        by_fold = scipy.sparse.csr_array((folds.shape[1], len(used)))
        for node in _NEIGHBOURS:
            lagrange = np.ones(len(scores))
            for other in _NEIGHBOURS[node != _NEIGHBOURS]:
                lagrange *= (fractions - other) / (node - other)
            by_fold += scipy.sparse.csr_array((lagrange, (fold_of, columns + node)), by_fold.shape)
        # A fold of one speaker names that speaker twice, and counts once.
        counts = np.tile(np.where(folds[0] == folds[1], 0.5, 1), 2)
        members = scipy.sparse.csr_array(
            (counts, (folds.ravel(), np.tile(np.arange(folds.shape[1]), 2)))
        )
        rows = (_NATS * np.sinh(used[None] * _STEP) - line[0]) / line[1]
        return cls(rows, by_fold.sum(axis=0), by_fold, members @ by_fold, folds)

    def kept(self, block: slice) -> Array:
        """The weights of the trials that these folds are fitted on, (folds, nodes)."""
        one, other = self.folds[:, block]
        further = (self.by_speaker[other] - self.by_fold[block]).toarray()
        return self.total - self.by_speaker[one].toarray() - (one != other)[:, None] * further


def fold_llrs(trials: Labelled, folds: Array, fold_of: Array) -> tuple[Array, Array]:
    """Each trial's LLR without its fold's speakers, `folds` (2, folds); and the unsolved folds."""
    problem, whole, _ = regress(trials, 0.5)
    scale = np.array([whole.line[0], whole.line[1] if abs(whole.line[1]) > 1 else 1])
    classes = [
        _Nodes.of(group.rows[0], scale, fold_of[members], folds)
        for group, members in zip(problem.groups, problem.classes, strict=True)
    ]
    rows, size = [nodes.rows for nodes in classes], 1 + BLOCK_VALUES // len(classes[0].total)
    lines, solved = np.empty((folds.shape[1], 2)), np.empty(folds.shape[1], bool)
    for start in range(0, folds.shape[1], size):
        block = slice(start, start + size)
        lines[block], solved[block] = solve_many(rows, [c.kept(block) for c in classes], whole)
    growth = lines[:, 1] / scale[1]
    solved &= (np.abs(growth) < _MAX_GROWTH) & (abs(lines[:, 0] - growth * scale[0]) < _MAX_SHIFT)
    standard = (trials.scores.ravel() - problem.centres) / problem.units
    return lines[fold_of, 0] + lines[fold_of, 1] * standard, np.flatnonzero(~solved)
