"""Training a PLDA, with a shrinkage that speakers held out of the fit choose."""

from __future__ import annotations

from functools import reduce
from operator import add

import numpy as np
from numpy.typing import ArrayLike

from voxlr._core import Array, check_count, one_blas_thread, special
from voxlr._stats import (
    SpeakerScatter,
    as_vectors,
    check_shrinkage,
    oracle_shrinkage,
    speaker_codes,
    usable_shrinkage,
)
from voxlr.scoring._plda import PLDA
from voxlr.scoring._plda_em import log_likelihood, maximise
from voxlr.scoring._plda_scores import plda_scores

_CANDIDATES = (0, 0.01, 0.03, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9, 1)
_N_FOLDS, _FOLD_ITER = 5, 5
# These bound a fold's trials, whatever the size of the corpus.
_MAX_HELD_OUT, _MAX_PER_SPEAKER = 600, 10


def train_plda(
    vectors: ArrayLike,
    speakers: ArrayLike,
    *,
    rank: int | None = None,
    shrinkage: float | str = "auto",
    n_iter: int = 20,
) -> PLDA:
    """Fit a PLDA by maximum likelihood, then shrink both covariances.

    Centre and length-normalise the vectors first, and whiten i-vectors before that.

    Parameters
    ----------
    vectors : (N, D)
        One for each recording.
    speakers : (N,)
        Each vector's speaker. At least one speaker needs two recordings.
    rank : int, optional
        The rank of `between`: at most D, and under the number of speakers. By default it is free.
    shrinkage : float or "auto"
        From 0 to 1: how far each covariance moves towards the multiple of the identity that has
        its trace. With `rank`, `between` shrinks inside its subspace. "auto" cross-validates over
        five folds of speakers. Among the values whose minimum Cllr on held-out speakers is within
        one standard error of the best, it takes the one with the highest held-out likelihood.
        If that likelihood peaks at a larger value, it goes halfway there. Where under four speakers
        have several recordings, it takes the formula of Chen et al.
    n_iter : int
        The number of EM iterations. No iteration lowers the unshrunk model's likelihood.

    Returns
    -------
    plda : PLDA
        The shrunk model.

    See Also
    --------
    plda_scores : Score with the model.
    adapt_plda : Move it to another domain, without labels.

    References
    ----------
    Prince, S. J. D. and Elder, J. H. (2007). Probabilistic linear discriminant analysis for
    inferences about identity. ICCV.

    Garcia-Romero, D. and Espy-Wilson, C. Y. (2011). Analysis of i-vector length normalization in
    speaker recognition systems. Interspeech.

    Chen, Y., Wiesel, A., Eldar, Y. C. and Hero, A. O. (2010). Shrinkage algorithms for MMSE
    covariance estimation. IEEE Transactions on Signal Processing.

    Examples
    --------
    >>> plda = train_plda([[-4], [-2], [2], [4]], ["a", "a", "b", "b"])
    >>> plda.between.round(2), plda.within.round(2)
    (array([[8.]]), array([[2.]]))
    """
    vectors = as_vectors(vectors, "vectors")
    codes = speaker_codes(speakers, vectors)
    check_shrinkage(shrinkage)
    check_count(n_iter, "n_iter")
    everyone = SpeakerScatter.of(vectors, codes)
    within = everyone.within()
    if len(everyone.counts) < 2:
        raise ValueError("speakers names one speaker, but a PLDA needs many; check the labels")
    if rank is not None:
        everyone.check_directions(rank, "rank")

    if not isinstance(shrinkage, str):
        amount = usable_shrinkage(within, everyone.degrees, shrinkage)
    elif (n_folds := min(_N_FOLDS, int(np.sum(everyone.counts > 1)) // 2)) < 2:
        amount = oracle_shrinkage(within, everyone.degrees)
    else:
        amount = _cross_validated(vectors, codes, rank, n_folds)
    size = rank or min(vectors.shape[1], len(everyone.counts) - 1)
    return maximise(everyone, size, n_iter).shrunk(amount, rank is not None)


@one_blas_thread()
def _cross_validated(vectors: Array, codes: Array, rank: int | None, n_folds: int) -> float:
    """The shrinkage that speakers held out of the fit choose."""
    counts = np.bincount(codes)
    rows_of = np.split(codes.argsort(kind="stable"), counts.cumsum()[:-1])
    # Dealt out by their counts, the speakers with several recordings reach every fold.
    order = (-counts).argsort(kind="stable")
    folds = [[rows_of[speaker] for speaker in order[start::n_folds]] for start in range(n_folds)]
    parts = [SpeakerScatter.of(*_gather(vectors, fold)) for fold in folds]

    costs, likelihoods = np.empty((2, n_folds, len(_CANDIDATES)))
    for index, fold in enumerate(folds):
        others = reduce(add, parts[:index] + parts[index + 1 :])
        fit = maximise(others, min(rank or vectors.shape[1], len(others.counts) - 1), _FOLD_ITER)
        spread = [rows[:: -(-len(rows) // _MAX_PER_SPEAKER)] for rows in fold[:_MAX_HELD_OUT]]
        held, owners = (side[:_MAX_HELD_OUT] for side in _gather(vectors, spread))
        first, second = np.triu_indices(len(held), 1)
        for column, amount in enumerate(_CANDIDATES):
            plda = fit.shrunk(amount, rank is not None)
            scores = plda_scores(plda, held, held)[first, second]
            costs[index, column] = _min_cllr(scores, owners[first] == owners[second])
            likelihoods[index, column] = log_likelihood(plda, parts[index])
    return _choose(costs, likelihoods)


def _choose(costs: Array, likelihoods: Array) -> float:
    """A shrinkage, from each fold's minimum Cllr and log-likelihood, (folds, candidates).

    Likelihood shrinks too little where vectors are not Gaussian, so it never overrules a call for
    more. Where it asks for more itself, the two err on opposite sides: separation rewards the
    channel that a speaker's recordings often share, and likelihood rewards the whitening that the
    held-out vectors took part in.
    """
    losses = costs - costs[:, [costs.mean(axis=0).argmin()]]
    is_close = losses.mean(axis=0) <= losses.std(axis=0, ddof=1) / np.sqrt(len(costs))
    totals = likelihoods.sum(axis=0)
    separating = _CANDIDATES[np.where(is_close, totals, -np.inf).argmax()]
    return max(separating, (separating + _CANDIDATES[totals.argmax()]) / 2)


def _gather(vectors: Array, groups: list[Array]) -> tuple[Array, Array]:
    """The vectors at each group's rows, and their groups' numbers."""
    sizes = [len(rows) for rows in groups]
    return vectors[np.concatenate(groups)], np.arange(len(groups)).repeat(sizes)


def _min_cllr(scores: Array, labels: Array) -> float:
    """The cost of the best monotonic calibration, in nats, with the two classes weighted alike."""
    from scipy.optimize import isotonic_regression

    ranked = labels[scores.argsort()]
    weights = np.where(ranked, 0.5 / labels.sum(), 0.5 / (~labels).sum())
    fit = isotonic_regression(ranked, weights=weights)
    posteriors = fit.x[fit.blocks[:-1]].clip(0, 1)
    return float(fit.weights @ (special.entr(posteriors) + special.entr(1 - posteriors)))
