"""The ids of a list's trials."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from voxlr._scores import Scored, as_scored
from voxlr._validation import Array, as_numbers, as_trials

Ids = tuple[Array, Array]


def as_list(
    scores: ArrayLike, weights: ArrayLike | None, trials: Sequence[ArrayLike] | None
) -> tuple[Scored, Ids | None]:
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
    return scored, (models[scored.kept], tests[scored.kept])
