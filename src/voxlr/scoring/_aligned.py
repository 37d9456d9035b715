"""Tests that are aligned once, and then meet one model after another."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from voxlr._core import Array, as_lazy, check_choice, check_count
from voxlr._mixture import Kernel, as_supervectors, each_recording, kernel_of, supervector
from voxlr.gmm import GMM
from voxlr.nap import ChannelSubspace, channel, compensate_features
from voxlr.scoring._lr import COMPENSATIONS, LRScorer
from voxlr.scoring._top import _best_components, model_terms

_BLOCK_FRAMES = 2048


def align_tests(
    ubm: GMM,
    tests: Sequence[ArrayLike],
    *,
    subspace: ChannelSubspace | None = None,
    compensation: str = "model",
    relevance: float = 16,
    top: int = 5,
) -> Callable[[ArrayLike], Array]:
    """Do the part of `lr_scores` that no model changes: each test's channel and best components.

    It pays where the same tests, such as a z-cohort, meet a few new models at a time. For more
    than about ten models at once, `lr_scores` is quicker. The result holds about as much memory as
    the frames do, and under "model" compensation one supervector for each test.

    Parameters
    ----------
    ubm : GMM
        The universal background model.
    tests : sequence of (T, D)
        The frames of each test.
    subspace : ChannelSubspace, optional
        As for `lr_scores`, like the other options.
    compensation : {"model", "feature", "asymmetric"}
        How `subspace` is used.
    relevance : float
        For the MAP adaptation that finds a test's channel.
    top : int
        The number of components kept for each frame.

    Returns
    -------
    score : callable
        From models, (M, K·D), to their `lr_scores` against these tests, (M, tests).

    See Also
    --------
    lr_scores : The same scores in one call.

    References
    ----------
    Reynolds, D. A., Quatieri, T. F. and Dunn, R. B. (2000). Speaker verification using adapted
    Gaussian mixture models. Digital Signal Processing 10.

    Examples
    --------
    >>> score = align_tests(GMM([1.0], [[0.0]], [[1.0]]), [[[1.0]]])
    >>> score([[1.0], [-1.0]]).round(3)
    array([[ 0.5],
           [-1.5]])
    """
    check_choice(compensation, "compensation", COMPENSATIONS)
    check_count(top, "top")
    scorer = LRScorer(ubm, subspace, compensation, relevance, min(top, ubm.n_components))
    recordings = each_recording(as_lazy(tests, "tests"), ubm, "test")
    return _Aligned(ubm, [_align(scorer, frames) for frames in recordings])


@dataclass(frozen=True, eq=False, repr=False)
class _Test:
    """Frames and the UBM's means about one centre; components and log posteriors, (top, T)."""

    frames: Array
    means: Array | None
    components: Array
    log_posteriors: Array


@dataclass(frozen=True, eq=False, repr=False)
class _Aligned:
    ubm: GMM
    tests: list[_Test]

    def __call__(self, models: ArrayLike) -> Array:
        ubm = self.ubm
        terms = model_terms(ubm, as_supervectors(models, ubm, "models")).swapaxes(0, 1)
        means = (ubm.means - kernel_of(ubm).centre).astype(np.float32)
        scores = np.empty((len(terms), len(self.tests)))
        for row, model in zip(scores, terms, strict=True):
            # A frame's exponent is (x - mean) @ slopes + constant, for each of its components.
            slopes = (model[:, :-2] * ubm.variances**-0.5).astype(np.float32)
            for column, test in enumerate(self.tests):
                moved = means if test.means is None else test.means
                row[column] = _score(test, slopes, model[:, -2] - np.vecdot(moved, slopes))
        return scores


def _align(scorer: LRScorer, frames: Array) -> _Test:
    ubm, subspace, kernel, means = scorer.ubm, scorer.subspace, kernel_of(scorer.ubm), None
    centre = kernel.centre
    if subspace is not None and scorer.compensation == "model":
        shift = channel(subspace, supervector(kernel, frames, scorer.relevance))
        moved = ubm.means + shift.reshape(ubm.means.shape)
        kernel, means = Kernel(replace(ubm, means=moved)), (moved - centre).astype(np.float32)
    elif subspace is not None:
        frames = compensate_features(subspace, ubm, frames, relevance=scorer.relevance)
    assert scorer.top is not None
    components, log_posteriors = _best_components(kernel, frames, scorer.top)
    centred = (frames - centre).astype(np.float32)
    return _Test(centred, means, components.T.copy(), log_posteriors.T.astype(np.float32, "C"))


def _score(test: _Test, slopes: Array, constants: Array) -> float:
    total = 0.0
    for start in range(0, len(test.frames), _BLOCK_FRAMES):
        block = slice(start, start + _BLOCK_FRAMES)
        components = test.components[:, block].astype(np.intp)
        logs = np.einsum("ctd,td->ct", slopes.take(components, axis=0), test.frames[block])
        logs += constants.take(components)
        logs += test.log_posteriors[:, block]
        highest = logs.max(axis=0)
        logs -= highest
        total += float((np.log(np.exp(logs, out=logs).sum(axis=0)) + highest).sum(dtype=float))
    return total / len(test.frames)
