"""The ids of a list's trials, and what they say of its speakers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy
from numpy.typing import ArrayLike

from voxlr._core import Array, as_numbers, as_trials
from voxlr._stats import WeightedScores, as_scored


@dataclass(frozen=True)
class Ids:
    """Each trial's model index, test index and score. A trial matches above a `threshold`."""

    models: Array
    tests: Array
    scores: Array

    def select(self, rows: Array) -> Ids:
        return Ids(self.models[rows], self.tests[rows], self.scores[rows])

    def most_speakers(self, threshold: float) -> float:
        """At most how many speakers there are, each having as many models as a test matches.

        Where a test matches about one model, every model can be a speaker, and nothing follows.
        """
        matches = np.bincount(self.tests[self.scores > threshold])
        typical = matches @ matches / max(matches.sum(), 1)
        return float(self._present[0].sum() / typical) if typical >= 2 else np.inf

    def closed_groups(self, threshold: float) -> float:
        """The effective number of groups that no match links: the speakers, if all matches hold.

        It is 0 if the matches are too sparse to close loops, for those fall apart by themselves.
        """
        matches, first_test = self.select(self.scores > threshold), self.models.max() + 1
        links, size = len(matches.scores), first_test + self.tests.max() + 1
        if links <= matches._present.sum():
            return 0
        graph = scipy.sparse.coo_array(
            (np.ones(links, bool), (matches.models, first_test + matches.tests)), (size, size)
        )
        counts = np.bincount(
            scipy.sparse.csgraph.connected_components(graph, directed=False)[1][matches.models]
        )
        return float(links**2 / (counts @ counts))

    def speakers_of_one_set(self, share: float) -> float:
        """If the trials are the pairs among one set of recordings, its effective speakers."""
        count, models, tests = self._present.any(axis=0).sum(), self.models, self.tests
        # A tenth of the pairs is enough, since pairs across genders or within sessions may be out.
        is_one_set = self._present.all(axis=0).sum() > 0.8 * count and 10 * len(models) > count**2
        if not is_one_set or np.any(models == tests):
            return np.inf
        directions = 1 + np.any((models == tests[0]) & (tests == models[0]))
        return float(count / (1 + 2 * share * len(models) / directions / count))

    @cached_property
    def _present(self) -> Array:
        """Whether each index occurs as a model, and as a test, (2, indices)."""
        present = np.zeros(
            (2, max(self.models.max(initial=0), self.tests.max(initial=0)) + 1), bool
        )
        present[0, self.models] = present[1, self.tests] = True
        return present


def as_list(
    scores: ArrayLike, weights: ArrayLike | None, trials: Sequence[ArrayLike] | None
) -> tuple[WeightedScores, Ids | None]:
    """The scores of a list or a matrix that count, with the model and test index of each."""
    values = as_numbers(scores, "scores")
    if values.ndim == 2:
        if trials is not None:
            raise ValueError(
                "scores is a matrix, whose rows and columns are its ids; leave out trials, or give "
                "scores[trials]"
            )
        if weights is not None and np.shape(weights) != values.shape:
            raise ValueError(
                f"weights has shape {np.shape(weights)}; give the scores' shape, {values.shape}"
            )
        # A symmetric matrix holds each pair twice, and each recording against itself.
        is_symmetric = len(values) == values.shape[1] > 2 and np.allclose(
            values, values.T, rtol=0, atol=1e-3 * np.ptp(np.sort(values[0])[1:-1])
        )
        is_trial = np.ones(values.shape, bool)
        np.fill_diagonal(is_trial, not is_symmetric)
        trials = is_trial.nonzero()
        values, weights = values[trials], None if weights is None else np.asarray(weights)[trials]
    scored = as_scored(values, weights)
    if trials is None:
        return scored, None
    models, tests = as_trials(trials, *[np.iinfo(np.intp).max] * 2)
    if len(models) != scored.n_given:
        raise ValueError(
            f"trials has {len(models)} pairs but there are {scored.n_given} scores; "
            "give one pair for each score"
        )
    if max(models.max(), tests.max()) > 2 * len(models):
        models, tests = np.unique([models, tests], return_inverse=True)[1].reshape(2, -1)
    return scored, Ids(models[scored.kept], tests[scored.kept], scored.scores)
