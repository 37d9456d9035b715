"""A scorer with the cohorts that normalise its scores."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from voxlr._core import Array, part, state
from voxlr.normalization import s_norm, summarize, t_norm, z_norm
from voxlr.pipeline._scorers._protocol import Pairs, Scorer
from voxlr.pipeline._voices import Items, Work


@part("enrolled")
@dataclass(frozen=True, eq=False)
class Enrolled:
    """A scorer's models, and the `summarize` of their scores against the z-cohort."""

    models: Array
    vs_cohort: Array | None

    def take(self, rows: Array) -> Enrolled:
        return Enrolled(self.models[rows], None if self.vs_cohort is None else self.vs_cohort[rows])

    @staticmethod
    def join(parts: Sequence[Enrolled]) -> Enrolled:
        summaries = [item.vs_cohort for item in parts if item.vs_cohort is not None]
        models = np.vstack([item.models for item in parts])
        return Enrolled(models, np.vstack(summaries) if summaries else None)


@part("normalizer")
@dataclass(frozen=True, eq=False)
class Normalizer:
    """z-, t-, zt- or s-norm for any scorer. With `top`, s-norm is adaptive.

    The z-cohort is prepared tests, and the t-cohort is models.
    """

    kind: str | None = None
    top: int | None = None
    z_cohort: tuple[Array, ...] | Array | None = None
    t_cohort: Enrolled | None = None

    def __str__(self) -> str:
        if self.kind is None:
            return "no normalisation"
        return f"{self.kind}-norm" + f" by the top {self.top}" * (self.top is not None)

    @property
    def kinds(self) -> tuple[str | None, ...]:
        """Its own kind, and before it those that its cohorts also allow."""
        return (None, *{None: (), "z": "z", "t": "t"}.get(self.kind, ("t", "z", self.kind)))

    @property
    def names(self) -> list[str | None]:
        """`kinds`, as `train` calls them. An adaptive cohort makes each of them adaptive."""
        return [f"a{kind}" if kind and self.top else kind for kind in self.kinds]

    def summary(self, blocks: Iterable[Array]) -> Array:
        return np.vstack([summarize(block, top=self.top) for block in blocks])

    def apply(
        self, kind: str | None, scores: Array, by_model: Any, blocks: Iterable[Array], trials: Pairs
    ) -> Array:
        """Normalise by the models' summary, and by the t-cohort's scores in blocks of tests."""
        if kind is None:
            return scores
        if kind == "z":
            return z_norm(scores, by_model, trials=trials)
        if kind == "zt":
            assert self.t_cohort is not None
            between: Any = self.t_cohort.vs_cohort
            scores = z_norm(scores, by_model, trials=trials)
            blocks = (z_norm(block, between) for block in blocks)
        by_test = self.summary(block.T for block in blocks).T
        if kind == "s":
            return s_norm(scores, by_model, by_test, trials=trials)
        return t_norm(scores, by_test, trials=trials)


@part("branch")
@dataclass(frozen=True, eq=False)
class Normalized:
    """A scorer and its normaliser."""

    scorer: Scorer
    normalizer: Normalizer = Normalizer()

    def __getstate__(self) -> dict[str, Any]:
        return state(self)

    def enrol(self, items: Items, groups: list[Array], work: Work) -> Enrolled:
        models = self.scorer.enrol(items, groups, work)
        return Enrolled(models, self.vs_cohort(models, work))

    def vs_cohort(self, models: Array, work: Work) -> Array | None:
        if self.normalizer.z_cohort is None:
            return None
        return self.normalizer.summary(self._against_z_cohort(models, work))

    def score(
        self,
        enrolled: Enrolled,
        items: Items,
        trials: Pairs,
        kinds: Sequence[str | None],
        work: Work,
    ) -> list[Array]:
        """The scores under each of some of the normaliser's `kinds`."""
        normalizer, tests = self.normalizer, self.scorer.prepare(items, work)
        blocks: Any = ()
        if normalizer.t_cohort is None:
            scores = self.scorer.score(enrolled.models, tests, trials, work)
        else:
            cohort = normalizer.t_cohort.models
            scores, blocks = self.scorer.score_with_cohort(
                enrolled.models, cohort, tests, trials, work
            )
        blocks = list(blocks) if len(kinds) > 1 else blocks
        return [
            normalizer.apply(kind, scores, enrolled.vs_cohort, blocks, trials) for kind in kinds
        ]

    @cached_property
    def _against_z_cohort(self) -> Callable[[Array, Work], Iterator[Array]]:
        return self.scorer.against(self.normalizer.z_cohort)
