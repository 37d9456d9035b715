"""The scorers that work on a UBM: the likelihood ratio and the SVM."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from voxlr._audio import FRAMES
from voxlr._core import Array, Lazy, part
from voxlr.gmm import GMM, supervectors
from voxlr.nap import ChannelSubspace, compensate_features, project
from voxlr.pipeline._scorers._protocol import Pairs, Scorer
from voxlr.pipeline._voices import Work
from voxlr.scoring import SVMs, align_tests, lr_scores, svm_scores, train_svms

# Up to this many models, tests that were aligned once are the quicker.
_FEW_MODELS = 4


@part("lr")
@dataclass(frozen=True, eq=False)
class LR(Scorer):
    """The likelihood ratio of an adapted GMM to the UBM. A model is a supervector."""

    ubm: GMM
    subspace: ChannelSubspace | None
    compensation: str | None
    relevance: float
    top: int | None
    takes = FRAMES

    def ubms(self) -> list[GMM]:
        return [self.ubm]

    def __str__(self) -> str:
        return f"LR, compensation={self.compensation!r}, top={self.top}, {self.ubm}"

    def enrol(self, items: Lazy[Array], groups: list[Array], work: Work) -> Array:
        frames, subspace = joined(items, groups), self.subspace
        if subspace is not None and self.compensation == "feature":
            clean = partial(compensate_features, subspace, self.ubm, relevance=self.relevance)
            frames, subspace = frames.map(clean), None
        return _supervectors(self.ubm, subspace, self.relevance, frames, work)

    def score(self, models: Array, tests: Any, trials: Pairs, work: Work) -> Array:
        return lr_scores(self.ubm, models, tests, trials=trials, **self._options(), **work)

    def score_with_cohort(
        self, models: Array, cohort: Array, tests: Any, trials: Pairs, work: Work
    ) -> tuple[Array, Iterator[Array]]:
        # Most of the cost is in each test, so it is read and aligned once for both.
        both, count = np.vstack([models, cohort]), len(models)
        if trials is not None:
            extra = np.mgrid[count : len(both), : len(tests)].reshape(2, -1)
            count, (rows, columns) = len(trials[0]), np.hstack([trials, extra])
            trials = rows, columns
        scores = self.score(both, tests, trials, work)
        return scores[:count], iter([scores[count:].reshape(-1, len(tests))])

    def against(self, cohort: Any) -> Callable[[Array, Work], Iterator[Array]]:
        if self.top is None:
            return super().against(cohort)
        aligned = cache(partial(align_tests, self.ubm, cohort, **self._options()))

        def score(models: Array, work: Work) -> Iterator[Array]:
            if len(models) > _FEW_MODELS:
                return self._score_in_blocks(cohort, models, work)
            return iter([aligned()(models)])

        return score

    def _options(self) -> dict[str, Any]:
        return {
            "subspace": self.subspace,
            "compensation": self.compensation or "model",
            "relevance": self.relevance,
            "top": self.top,
        }


@part("svm")
@dataclass(frozen=True, eq=False)
class SVM(Scorer):
    """The supervector SVM. A model is its weights, and then its bias."""

    ubm: GMM
    subspace: ChannelSubspace | None
    relevance: float
    background: Array
    takes = FRAMES

    def ubms(self) -> list[GMM]:
        return [self.ubm]

    def __str__(self) -> str:
        return f"SVM, {'no ' * (self.subspace is None)}NAP, {self.ubm}"

    def enrol(self, items: Lazy[Array], groups: list[Array], work: Work) -> Array:
        vectors = self.prepare(joined(items, groups), work)
        svms = train_svms(self.ubm, vectors, self.background, **work)
        return np.c_[svms.weights, svms.biases]

    def prepare(self, items: Lazy[Array], work: Work) -> Array:
        return _supervectors(self.ubm, self.subspace, self.relevance, items, work)

    def score(self, models: Array, tests: Array, trials: Pairs, work: Work) -> Array:
        return svm_scores(SVMs(models[:, :-1], models[:, -1]), tests, trials=trials)


def joined(frames: Lazy[Array], groups: list[Array]) -> Lazy[Array]:
    """One run of frames for each group of recordings, named as its first."""
    names = [frames.names[group[0]] for group in groups]
    return Lazy(_join, [frames.take(group.tolist()) for group in groups], names)


def _join(frames: Lazy[Array]) -> Array:
    return np.concatenate(list(frames))


def _supervectors(
    ubm: GMM, subspace: ChannelSubspace | None, relevance: float, frames: Lazy[Array], work: Work
) -> Array:
    vectors = supervectors(ubm, frames, relevance=relevance, **work)
    return vectors if subspace is None else project(subspace, vectors)
