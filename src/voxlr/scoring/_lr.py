"""Likelihood-ratio scores, with and without channel compensation."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from voxlr._core import (
    Array,
    Lazy,
    as_lazy,
    as_trials,
    check_choice,
    check_count,
    check_positive,
    map_chunks,
    progress_bar,
    stack,
)
from voxlr._mixture import (
    Kernel,
    as_frames,
    as_supervectors,
    check_subspace,
    each_recording,
    kernel_of,
    supervector,
)
from voxlr.gmm import GMM
from voxlr.nap import ChannelSubspace, channel, compensate_features, project
from voxlr.scoring._top import model_terms, top_scores

COMPENSATIONS = ("model", "feature", "asymmetric")


def lr_scores(
    ubm: GMM,
    models: ArrayLike,
    tests: Sequence[ArrayLike],
    *,
    subspace: ChannelSubspace | None = None,
    compensation: str = "model",
    relevance: float = 16,
    top: int | None = 5,
    trials: Sequence[ArrayLike] | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Array:
    """The mean over a test's frames of ``log p(x | model) - log p(x | UBM)`` (eq. 7).

    Parameters
    ----------
    ubm : voxlr.gmm.GMM
        The universal background model.
    models : (M, K·D)
        Supervectors. The models share the UBM's weights and variances.
    tests : sequence of (T, D)
        The frames of each test.
    subspace : voxlr.nap.ChannelSubspace, optional
        Compensates each test's channel. The models must already be free of theirs: `project` them
        or, for "feature", adapt them on `compensate_features`. The scores are then those of
        `nap_lr_scores`, from models that were enrolled once.
    compensation : {"model", "feature", "asymmetric"}
        With `subspace`, as for `nap_lr_scores`.
    relevance : float
        With `subspace`, for the MAP adaptation that finds a test's channel.
    top : int or None
        Both likelihoods use only each frame's `top` best components under the UBM. None uses all,
        which is eq. 7 exactly. The shortcut is that of Reynolds et al.
    trials : (model indices, test indices), optional
        Score only these pairs. A test that no trial names is never loaded.
    n_jobs : int, optional
        The number of workers; -1 is every core.
    progress : bool
        Whether to draw a bar.

    Returns
    -------
    scores : (M, tests), or (trials,)
        Natural logs, per frame. Calibrate them before you read them as likelihood ratios.

    See Also
    --------
    nap_lr_scores : Enrol and score under NAP in one call.
    voxlr.gmm.supervectors : Make the models.

    References
    ----------
    Reynolds, D. A., Quatieri, T. F. and Dunn, R. B. (2000). Speaker verification using adapted
    Gaussian mixture models. Digital Signal Processing.

    Vesnicer, B. and Mihelič, F. (2008). The likelihood ratio decision criterion for nuisance
    attribute projection in GMM speaker verification. EURASIP Journal on Advances in Signal
    Processing.

    Examples
    --------
    >>> lr_scores(GMM([1.0], [[0.0]], [[1.0]]), [[1.0], [-1.0]], [[[1.0]]]).round(3)
    array([[ 0.5],
           [-1.5]])
    """
    check_choice(compensation, "compensation", COMPENSATIONS)
    models = as_supervectors(models, ubm, "models")
    return LRScorer(ubm, subspace, compensation, relevance, top).score(
        models, tests, trials, n_jobs, progress
    )


def nap_lr_scores(
    ubm: GMM,
    subspace: ChannelSubspace,
    enrolments: Sequence[ArrayLike],
    tests: Sequence[ArrayLike],
    *,
    compensation: str = "model",
    relevance: float = 16,
    top: int | None = 5,
    trials: Sequence[ArrayLike] | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Array:
    """`lr_scores` with the channel compensated by NAP.

    Parameters
    ----------
    ubm : voxlr.gmm.GMM
        The universal background model.
    subspace : voxlr.nap.ChannelSubspace
        Trained with that UBM.
    enrolments, tests : sequences of (T, D)
        The frames of each of M models, and of each test.
    compensation : {"model", "feature", "asymmetric"}
        "model" moves each model, and the UBM, to the test's channel (eq. 11); `top` then ranks the
        components of the moved UBM. "feature" removes the channel from the frames of both sides
        (eq. 10). "asymmetric" projects it out of the model, and removes it from the test's frames.
    relevance : float
        For every MAP adaptation, as in `voxlr.gmm.map_adapt`.
    top : int or None
        Use each frame's `top` best components, as in `lr_scores`. None uses all, as the paper does.
    trials : (model indices, test indices), optional
        Score only these pairs.
    n_jobs : int, optional
        The number of workers; -1 is every core.
    progress : bool
        Whether to draw a bar.

    Returns
    -------
    scores : (M, tests), or (trials,)
        Natural logs, per frame, and not calibrated.

    See Also
    --------
    lr_scores : The same scores, from models that were enrolled once.
    voxlr.nap.train_subspace : Make the subspace.

    References
    ----------
    Vesnicer, B. and Mihelič, F. (2008). The likelihood ratio decision criterion for nuisance
    attribute projection in GMM speaker verification. EURASIP Journal on Advances in Signal
    Processing.

    Examples
    --------
    >>> from voxlr.nap import train_subspace
    >>> ubm = GMM([1.0], [[0.0, 0.0]], [[1.0, 1.0]])
    >>> subspace = train_subspace([[-1, 5], [1, 5]], ["a", "a"], ubm=ubm, rank=1)
    >>> nap_lr_scores(ubm, subspace, [[[9.0, 2.0]] * 16], [[[-9.0, 2.0]] * 16]).round(3)
    array([[1.5]])
    """
    check_choice(compensation, "compensation", COMPENSATIONS)
    scorer = LRScorer(ubm, subspace, compensation, relevance, top)
    models = scorer.enrol(enrolments, n_jobs, progress)
    return scorer.score(models, tests, trials, n_jobs, progress)


@dataclass(frozen=True)
class LRScorer:
    """The two halves of LR scoring under one kind of compensation, or none."""

    ubm: GMM
    subspace: ChannelSubspace | None = None
    compensation: str | None = None
    relevance: float = 16
    top: int | None = 5

    def __post_init__(self) -> None:
        check_positive(self.relevance, "relevance")
        if self.top is not None:
            check_count(self.top, "top")
        if self.subspace is not None:
            check_subspace(self.subspace, self.ubm)

    def enrol(self, recordings: Sequence[ArrayLike], n_jobs: int | None, progress: bool) -> Array:
        """The supervector of each recording, free of its channel."""
        items = as_lazy(recordings, "enrolments")
        work = self._enrol_chunk
        with progress_bar(progress, "enrolment", len(items)) as bar:
            return stack(map_chunks(work, items, n_jobs, bar), len(items))

    def score(
        self,
        models: Array,
        tests: Sequence[ArrayLike],
        trials: Sequence[ArrayLike] | None,
        n_jobs: int | None,
        progress: bool,
    ) -> Array:
        """Score models from `enrol` against tests."""
        items = as_lazy(tests, "tests")
        jobs: list[tuple[Lazy, Array | None]]
        if trials is None:
            jobs = [(items[index : index + 1], None) for index in range(len(items))]
        else:
            model_indices, test_indices = as_trials(trials, len(models), len(items))
            order = test_indices.argsort(kind="stable")
            used, starts = np.unique(test_indices[order], return_index=True)
            wanted = np.split(model_indices[order], starts[1:])
            jobs = [(items[i : i + 1], rows) for i, rows in zip(used, wanted, strict=True)]

        prepared = models if self.top is None else model_terms(self.ubm, models)
        work = partial(self._score_chunk, prepared)
        with progress_bar(progress, "LR scoring", len(jobs)) as bar:
            chunks = map_chunks(work, jobs, n_jobs, bar)
            scores = np.concatenate(list(chunks))
        if trials is None:
            return np.ascontiguousarray(scores.reshape(len(items), -1).T)
        result = np.empty_like(scores)
        result[order] = scores
        return result

    def _enrol_chunk(self, recordings: Lazy) -> Array:
        kernel = kernel_of(self.ubm)
        each = each_recording(recordings, self.ubm, "enrolment")
        if self.subspace is not None and self.compensation == "feature":
            each = map(
                partial(compensate_features, self.subspace, self.ubm, relevance=self.relevance),
                each,
            )
        models = np.array([supervector(kernel, frames, self.relevance) for frames in each])
        if self.subspace is None or self.compensation == "feature":
            return models
        return project(self.subspace, models)

    def _score_chunk(self, models: Array, jobs: list[tuple[Lazy, Array | None]]) -> Array:
        scores = []
        for test, rows in jobs:
            frames = as_frames(test[0], self.ubm, f"test {test.names[0]}")
            # `model_terms` has the models on its second axis.
            chosen = models if rows is None else models.take(rows, axis=models.ndim - 2)
            scores.append(self._score_test(chosen, frames))
        return np.concatenate(scores)

    def _score_test(self, models: Array, frames: Array) -> Array:
        ubm, kernel, shift = self.ubm, kernel_of(self.ubm), np.zeros(1)
        if self.subspace is not None and self.compensation == "model":
            # Model and UBM move alike, so the offsets between them stay as they are.
            shift = channel(self.subspace, supervector(kernel, frames, self.relevance))
            kernel = _with_means(ubm, ubm.supervector + shift)
        elif self.subspace is not None:
            frames = compensate_features(self.subspace, ubm, frames, relevance=self.relevance)

        if self.top is not None:
            return top_scores(kernel, models, frames, min(self.top, ubm.n_components))
        each = (_with_means(ubm, model + shift).log_likelihood(frames).mean() for model in models)
        return np.fromiter(each, float) - kernel.log_likelihood(frames).mean()


def _with_means(ubm: GMM, means: Array) -> Kernel:
    return Kernel(replace(ubm, means=means.reshape(ubm.means.shape)))
