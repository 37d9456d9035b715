"""The scorers of vectors: cosine and PLDA."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import numpy as np

from voxlr import scoring
from voxlr._audio import VECTORS
from voxlr._core import Array, part
from voxlr.pipeline._scorers._protocol import Pairs, Scorer
from voxlr.pipeline._voices import Work
from voxlr.transforms import Affine, length_normalize


@part("cosine")
@dataclass(frozen=True, eq=False)
class Cosine(Scorer):
    """A model is the mean of unit vectors. Both sides of a trial then pass through `maps`.

    Those come last, so that a calibration or an adaptation can change them and keep the models.
    Format version 2 had `steps` before the mean in their place. Each map or step is followed by
    length normalisation.
    """

    steps: tuple[Affine, ...] = ()
    maps: tuple[Affine, ...] = ()
    takes = VECTORS

    def __str__(self) -> str:
        return ", ".join(["cosine", *map(str, self.steps + self.maps)])

    def ranking(self, models: Array) -> Callable[[Array], Array] | None:
        if self.steps or len(self.maps) != 1:
            return None
        (step,), mapped = self.maps, self.mapped(models).astype(np.float32)
        mean = step.mean.astype(np.float32)
        matrix = None if step.matrix is None else step.matrix.astype(np.float32)
        folded = mapped if matrix is None else mapped @ matrix.T
        return partial(_rough_cosines, np.vstack([folded, mean]), mean)

    def centre(self) -> Array | float:
        return self.maps[0].mean if self.maps else 0.0

    def recentred(self, shift: Array) -> Self:
        first, *rest = self.maps or [Affine(0 * shift)]
        return replace(self, maps=(replace(first, mean=first.mean + shift), *rest))

    def enrol(self, items: Array, groups: list[Array], work: Work) -> Array:
        starts = np.cumsum([0, *map(len, groups[:-1])])
        vectors = self.prepare(items, work)[np.concatenate(groups)]
        return length_normalize(np.add.reduceat(vectors, starts))

    def prepare(self, items: Array, work: Work) -> Array:
        return _through(self.steps, items) if self.steps else length_normalize(items)

    def mapped(self, vectors: Array) -> Array:
        return _through(self.maps, vectors)

    def score(self, models: Array, tests: Array, trials: Pairs, work: Work) -> Array:
        return scoring.cosine_scores(self.mapped(models), self.mapped(tests), trials=trials)


@part("plda")
@dataclass(frozen=True, eq=False)
class PLDAScorer(Cosine):
    """A PLDA on the same vectors and models.

    A model counts as one vector, since a speaker's recordings are seldom independent. The
    calibration learns what several are worth.
    """

    plda: scoring.PLDA = field(kw_only=True)

    def __str__(self) -> str:
        return ", ".join(map(str, [self.plda, *self.steps, *self.maps]))

    def ranking(self, models: Array) -> None:
        return None

    def score(self, models: Array, tests: Array, trials: Pairs, work: Work) -> Array:
        return scoring.plda_scores(
            self.plda, self.mapped(models), self.mapped(tests), trials=trials
        )


def _rough_cosines(rows: Array, mean: Array, vectors: Array) -> Array:
    """The products of all rows but the last, which is the mean, with centred unit vectors.

    A map's matrix is in the rows, but not in the vectors' lengths. A bad vector gives NaN.
    """
    with np.errstate(all="ignore"):
        products, lengths = rows @ vectors.T, np.sqrt(np.vecdot(vectors, vectors))
        distances = np.sqrt(1 - 2 * products[-1] / lengths + mean @ mean)
        products -= (rows @ mean)[:, None] * lengths
        products /= lengths * distances
    return products[:-1]


def _through(maps: tuple[Affine, ...], vectors: Array) -> Array:
    for step in maps:
        vectors = length_normalize(step(vectors))
    return vectors
