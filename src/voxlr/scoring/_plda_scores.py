"""PLDA's log-likelihood ratios, on the axes where `within` is I and `between` is diagonal."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy
from numpy.typing import ArrayLike

from voxlr._core import Array, as_array, as_trials, map_chunks, one_blas_thread, progress_bar, stack
from voxlr._stats import as_covariances, as_vectors, row_blocks
from voxlr.scoring._pairs import products
from voxlr.scoring._plda import PLDA

_PROJECTED_CELLS, _FACTORED_CELLS = 1 << 17, 1 << 16


def plda_scores(
    plda: PLDA,
    models: ArrayLike,
    tests: ArrayLike,
    *,
    counts: ArrayLike | None = None,
    covariances: Sequence[ArrayLike | None] | None = None,
    normalize_length: bool = False,
    trials: Sequence[ArrayLike] | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Array:
    """``log p(model, test | one speaker) - log p(model) - log p(test)`` under a PLDA.

    Parameters
    ----------
    plda : PLDA
        The model. Its mean is subtracted here.
    models : (M, D)
        Each is one vector, or the mean of `counts` vectors.
    tests : (N, D)
        Both sides need the transforms that the PLDA's training vectors had.
    counts : (M,) or int, optional
        The number of vectors averaged into each model, whose noise is then ``within / count``.
    covariances : pair of (M, D, D) and (N, D, D), optional
        The uncertainty of each model and each test, such as i-vectors' posterior covariances,
        after the same transforms. It is added to that vector's noise. One side may be None. Each
        trial then costs a Cholesky factorisation of the size of the PLDA's rank.
    normalize_length : bool
        First scale each vector about the mean, to the Mahalanobis length sqrt(D) under
        ``between + within / count``. This is Kaldi's ``ivector-plda-scoring``.
    trials : (model indices, test indices), optional
        Score only these pairs.
    n_jobs : int, optional
        With `covariances`, the number of workers; -1 is every core.
    progress : bool
        With `covariances`, whether to draw a bar.

    Returns
    -------
    scores : (M, N), or (trials,)
        Natural logs, float32 if both sides are. Real vectors are not Gaussian, so calibrate these
        before you read them as likelihood ratios.

    See Also
    --------
    train_plda : Fit the model.
    cosine_scores : Needs no labels.

    References
    ----------
    Ioffe, S. (2006). Probabilistic linear discriminant analysis. ECCV.

    Cumani, S., Plchot, O. and Laface, P. (2014). On the use of i-vector posterior distributions in
    probabilistic linear discriminant analysis. IEEE/ACM Transactions on Audio, Speech, and Language
    Processing.

    Examples
    --------
    >>> plda_scores(PLDA([0], [[4]], [[1]]), [[2]], [[2], [-2]]).round(3)
    array([[ 0.866, -2.689]])
    """
    models = as_vectors(models, "models", len(plda.mean), plda)
    tests = as_vectors(tests, "tests", len(plda.mean), plda)
    sides = (
        _Side(plda, "model", models, _as_counts(counts, len(models)), normalize_length),
        _Side(plda, "test", tests, np.ones(len(tests)), normalize_length),
    )
    dtype = np.result_type(models, tests)
    if covariances is None:
        return products(*_factors(*sides, dtype), trials)
    if not isinstance(covariances, tuple | list) or len(covariances) != 2:
        raise ValueError("covariances must be a pair (the models', the tests'); one may be None")
    return _uncertain_scores(sides, covariances, trials, n_jobs, progress).astype(dtype, copy=False)


def _as_counts(counts: ArrayLike | None, n_models: int) -> Array:
    if counts is None or np.ndim(counts) == 0:
        counts = np.full(n_models, 1 if counts is None else counts)
    values = as_array(counts, "counts", "models")
    if len(values) != n_models or values.min() < 1:
        raise ValueError(
            f"counts must hold one number of at least 1 for each of the {n_models} models, but "
            f"holds {len(values)}, the least {values.min():g}"
        )
    return values.astype(float)


@dataclass(frozen=True)
class _Side:
    """The models or the tests."""

    plda: PLDA
    kind: str
    vectors: Array
    counts: Array
    normalize_length: bool

    def project(self, rows: slice | Array) -> tuple[Array, Array]:
        """Some vectors on the PLDA's axes, and the factors that normalised their lengths."""
        ratios, axes = self.plda._diagonal
        points = (self.vectors[rows] - self.plda.mean) @ axes
        if not self.normalize_length:
            return points, np.ones(len(points))
        squares = np.mean(points**2 / (ratios.clip(0) + 1 / self.counts[rows, None]), axis=1)
        if not squares.all():
            raise ValueError(f"a {self.kind} is the PLDA's mean, and has no length; leave it out")
        return points * squares[:, None] ** -0.5, squares**-0.5

    def blocks(self) -> Iterator[tuple[slice, Array]]:
        """Yield rows, and their coordinates on the axes along which speakers differ."""
        for rows in row_blocks(len(self.vectors), len(self.plda.mean), _PROJECTED_CELLS):
            yield rows, self.project(rows)[0][:, : self.plda.rank]


def _factors(models: _Side, tests: _Side, dtype: np.dtype) -> tuple[Array, Array]:
    """Two matrices whose rows' dot products are the scores.

    Given a model, its speaker is Gaussian, and so is that speaker's next vector. The log ratio is
    then linear in a test and in its squares, and the squares' weights depend only on the count.
    """
    rank = models.plda.rank
    ratios = models.plda._diagonal[0][:rank]
    sizes, size_of = np.unique(models.counts, return_inverse=True)
    doubts = ratios / (1 + sizes[:, None] * ratios)
    gains, precisions = sizes[:, None] * doubts, 1 / (1 + doubts)
    constants = (np.log1p(ratios) - np.log1p(doubts)).sum(axis=1) / 2
    weights = (1 / (1 + ratios) - precisions) / 2
    # A column for each count or for each square, whichever are fewer.
    by_size, by_square = (np.eye(len(sizes)), weights.T) if len(sizes) <= rank else (weights, None)

    width = rank + 1 + by_size.shape[1]
    left, right = (np.ones((len(side.vectors), width), dtype) for side in (models, tests))
    for rows, points in models.blocks():
        size = size_of[rows]
        expected = points * gains[size]
        left[rows, :rank] = slopes = expected * precisions[size]
        left[rows, rank] = constants[size] - np.vecdot(expected, slopes) / 2
        left[rows, rank + 1 :] = by_size[size]
    for rows, points in tests.blocks():
        right[rows, :rank] = points
        right[rows, rank + 1 :] = points**2 if by_square is None else points**2 @ by_square
    return left, right


def _uncertain_scores(
    sides: Sequence[_Side],
    covariances: Sequence[ArrayLike | None],
    trials: Sequence[ArrayLike] | None,
    n_jobs: int | None,
    progress: bool,
) -> Array:
    """The scores where each vector has a noise of its own. Evidence about one speaker adds."""
    shape = len(sides[0].vectors), len(sides[1].vectors)
    indices = np.indices(shape).reshape(2, -1) if trials is None else as_trials(trials, *shape)
    used, places = zip(*(np.unique(side, return_inverse=True) for side in indices), strict=True)
    models, tests = map(_evidence, sides, covariances, used)
    pairs = np.stack(places, axis=1)
    batches = [pairs[rows] for rows in row_blocks(len(pairs), models[0].size, _FACTORED_CELLS)]
    with progress_bar(progress, "PLDA scoring", len(batches), unit="batch") as bar:
        work = partial(_joint_log_likelihoods, models, tests)
        scores = stack(map_chunks(work, batches, n_jobs, bar), len(pairs))
    for evidence, place in zip((models, tests), places, strict=True):
        alone = [_log_likelihoods(item[None].copy())[0] for item in evidence]
        scores -= np.take(alone, place)
    return scores.reshape(shape) if trials is None else scores


@one_blas_thread()
def _evidence(side: _Side, covariances: ArrayLike | None, rows: Array) -> Array:
    """``[V x]' inverse(noise) [V x]`` of each vector x, for loadings V: (N, rank + 1, rank + 1)."""
    name = f"the {side.kind}s' covariances"
    given = None if covariances is None else as_covariances(covariances, name, side.vectors)
    (ratios, axes), rank = side.plda._diagonal, side.plda.rank
    columns = np.zeros((len(axes), rank + 1))
    columns[range(rank), range(rank)] = np.sqrt(ratios[:rank])
    result = np.empty((len(rows), rank + 1, rank + 1))
    for row, point, factor, out in zip(rows, *side.project(rows), result, strict=True):
        noise = np.eye(len(axes)) / side.counts[row]
        if given is not None:
            noise += factor**2 * (axes.T @ given[row] @ axes)
        try:
            root = scipy.linalg.cholesky(noise, lower=True, check_finite=False)
        except scipy.linalg.LinAlgError:
            raise ValueError(
                f"the covariance of {side.kind} {row} has a negative eigenvalue; "
                "give covariance matrices, such as those of ivectors"
            ) from None
        columns[:, -1] = point
        whitened = scipy.linalg.solve_triangular(root, columns, lower=True, check_finite=False)
        np.matmul(whitened.T, whitened, out=out)
    return result


def _joint_log_likelihoods(models: Array, tests: Array, batches: list[Array]) -> Array:
    each = (_log_likelihoods(models[pairs[:, 0]] + tests[pairs[:, 1]]) for pairs in batches)
    return np.concatenate(list(each))


@one_blas_thread()
def _log_likelihoods(evidence: Array) -> Array:
    """``(h' inverse(I + P) h - log det(I + P)) / 2`` for each [[P, h], [h', c]], which it spoils.

    The last row of the whole matrix's Cholesky factor solves for h, so one call does both terms.
    """
    np.einsum("nii->ni", evidence)[...] += 1
    # Any corner that keeps the matrix positive definite will do, and this one has a wide margin.
    evidence[:, -1, -1] *= 2
    roots = np.linalg.cholesky(evidence)
    solved, diagonal = roots[:, -1, :-1], np.einsum("nii->ni", roots)[:, :-1]
    return np.vecdot(solved, solved) / 2 - np.log(diagonal).sum(axis=1)
