"""What every scorer offers."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, ClassVar, Protocol, TypeAlias

from voxlr._core import Array
from voxlr._stats import row_blocks
from voxlr.gmm import GMM
from voxlr.pipeline._voices import Items, Work

Pairs: TypeAlias = tuple[Array, Array] | None


class Scorer(Protocol):
    """It enrols groups of recordings as models, the rows of one array, and scores them."""

    takes: ClassVar[str]

    def ubms(self) -> list[GMM]:
        """Its UBM, if it has one."""
        return []

    def ranking(self, models: Array) -> Callable[[Array], Array] | None:
        """A quick way from a block of vectors to about their scores, if it has one."""
        return None

    def centre(self) -> Array | float:
        """What it subtracts from unit vectors."""
        return 0.0

    def recentred(self, shift: Array) -> Scorer:
        """A copy whose centre has moved by this much, if it has one. It takes the same models."""
        return self

    def enrol(self, items: Any, groups: list[Array], work: Work) -> Array:
        """One model for each group of indices into `items`."""

    def prepare(self, items: Any, work: Work) -> Items:
        """Recordings as `score` takes them."""
        return items

    def score(self, models: Array, tests: Any, trials: Pairs, work: Work) -> Array:
        """A matrix, or one score for each trial."""

    def score_with_cohort(
        self, models: Array, cohort: Array, tests: Any, trials: Pairs, work: Work
    ) -> tuple[Array, Iterator[Array]]:
        """`score`, and the matrix of a cohort of models against the tests, in blocks of tests."""
        blocks = (
            self.score(cohort, tests[b], None, work) for b in _blocks(len(tests), len(cohort))
        )
        return self.score(models, tests, trials, work), blocks

    def against(self, cohort: Any) -> Callable[[Array, Work], Iterator[Array]]:
        """Scoring against one set of prepared tests, again and again, in blocks of models."""
        return partial(self._score_in_blocks, cohort)

    def _score_in_blocks(self, tests: Any, models: Array, work: Work) -> Iterator[Array]:
        return (self.score(models[b], tests, None, work) for b in _blocks(len(models), len(tests)))


_blocks = partial(row_blocks, block_cells=1 << 22)
