"""The maximum-likelihood PLDA, by EM on each speaker's count and mean and on one scatter."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from voxlr._core import Array, one_blas_thread
from voxlr._stats import SpeakerScatter, is_singular, shrink
from voxlr.scoring._plda import PLDA, diagonalise

# This share of the vectors' variance keeps `within` invertible where its maximum is singular.
_RIDGE = 1e-10


@dataclass(frozen=True)
class Factors:
    """A PLDA whose `between` is ``loadings @ loadings.T``."""

    mean: Array
    loadings: Array
    within: Array

    @one_blas_thread()
    def shrunk(self, shrinkage: float, keep_rank: bool) -> PLDA:
        """Both covariances shrunk. To keep its rank, `between` shrinks inside its own subspace."""
        span, loadings = (
            np.linalg.qr(self.loadings) if keep_rank else (np.eye(len(self.mean)), self.loadings)
        )
        between = span @ shrink(loadings @ loadings.T, shrinkage) @ span.T
        return PLDA(self.mean, between, shrink(self.within, shrinkage))


@one_blas_thread()
def maximise(speakers: SpeakerScatter, rank: int, n_iter: int) -> Factors:
    """Start from the moments of the speakers' means, and take `n_iter` EM steps."""
    counts, origin = speakers.counts[:, None], speakers.mean
    means = speakers.means - origin
    total = (speakers.scatter + means.T @ (counts * means)) / counts.sum()
    ridge = _RIDGE * shrink(total, 1)
    within = speakers.scatter / speakers.degrees
    within = ridge + (shrink(within, 0.5) if is_singular(within) else within)
    ratios, axes = diagonalise(means.T @ means / len(means), within)
    # EM cannot leave a variance of 0, so none starts there while the means show any spread.
    ratios = np.maximum(ratios - np.mean(1 / counts), ratios / 10).clip(0)
    mean, loadings = np.zeros(len(total)), within @ axes[:, :rank] * np.sqrt(ratios[:rank])

    for _ in range(n_iter):
        # In this rotation, every speaker's factors have a diagonal posterior.
        weighted = np.linalg.solve(within, loadings)
        ratios, rotation = np.linalg.eigh(loadings.T @ weighted)
        variances = 1 / (1 + counts * ratios.clip(0))
        factors = counts * variances * ((means - mean) @ (weighted @ rotation))

        centred = factors - np.average(factors, axis=0, weights=speakers.counts)
        second = centred.T @ (counts * centred) + np.diag(speakers.counts @ variances)
        cross = centred.T @ (counts * means)
        loadings = np.linalg.solve(second, cross).T
        within = total - loadings @ cross / counts.sum() + ridge
        within = (within + within.T) / 2

        # Minimum divergence: the factors' own mean and covariance move into the model.
        mean = loadings @ centred.mean(axis=0)
        centred -= centred.mean(axis=0)
        spread = centred.T @ centred / len(centred) + np.diag(variances.mean(axis=0))
        loadings = loadings @ np.linalg.cholesky(spread)
    return Factors(origin + mean, loadings, within)


def log_likelihood(plda: PLDA, speakers: SpeakerScatter) -> float:
    """The log-density of all the speakers' vectors, less a term that no PLDA changes."""
    (ratios, axes), counts = plda._diagonal, speakers.counts
    variances = ratios.clip(0) + 1 / counts[:, None]
    of_means = ((speakers.means - plda.mean) @ axes) ** 2 / variances + np.log(variances)
    about_means = np.sum(axes * (speakers.scatter @ axes))
    return -(of_means.sum() + about_means + counts.sum() * np.linalg.slogdet(plda.within)[1]) / 2
