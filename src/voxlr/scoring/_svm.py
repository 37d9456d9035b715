"""The GMM-supervector SVM: each model is one positive example against a shared background."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy
from numpy.typing import ArrayLike

from voxlr._core import (
    Array,
    as_array,
    as_trials,
    check_positive,
    freeze,
    map_chunks,
    one_blas_thread,
    progress_bar,
    stack,
    warn,
)
from voxlr._mixture import as_supervectors, kernel_scale
from voxlr.gmm import GMM


@dataclass(frozen=True, eq=False, repr=False)
class SVMs:
    """Linear SVMs in compact form: model m scores ``weights[m] @ supervector + biases[m]``.

    Attributes
    ----------
    weights : (M, K·D)
        For plain supervectors: the kernel's scaling is folded in.
    biases : (M,)
        Each model's constant term.

    See Also
    --------
    train_svms : Train them.
    svm_scores : Score with them.
    """

    weights: Array
    biases: Array

    def __post_init__(self) -> None:
        weights = as_array(self.weights, "weights", "models", "length")
        biases = as_array(self.biases, "biases", "models")
        if len(weights) != len(biases):
            raise ValueError(f"there are {len(weights)} weight vectors but {len(biases)} biases")
        freeze(self, weights=weights, biases=biases)

    def __len__(self) -> int:
        return len(self.biases)

    def __repr__(self) -> str:
        return f"SVMs({len(self)} models, for supervectors of length {self.weights.shape[1]})"


def train_svms(
    ubm: GMM,
    models: ArrayLike,
    background: ArrayLike,
    *,
    C: float = 1.0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> SVMs:
    """Train one SVM for each model (eq. 8), with the linear kernel of eq. 9.

    That kernel is ``sum_k weight_k a_k' b_k / variance_k``, over the means of two supervectors.
    For NAP, `project` both `models` and `background` first.

    Parameters
    ----------
    ubm : voxlr.gmm.GMM
        Gives the kernel its weights and variances.
    models : (M, K·D)
        One supervector for each speaker.
    background : (B, K·D)
        Impostors. Their Gram matrix, (B, B), is computed once for all models.
    C : float
        The penalty on margin errors.
    n_jobs : int, optional
        The number of workers; -1 is every core.
    progress : bool
        Whether to draw a bar.

    Returns
    -------
    svms : SVMs
        One weight vector and one bias for each model.

    See Also
    --------
    svm_scores : Score with them.
    voxlr.nap.project : Remove the channel first.

    References
    ----------
    Campbell, W. M., Sturim, D. E. and Reynolds, D. A. (2006). Support vector machines using GMM
    supervectors for speaker verification. IEEE Signal Processing Letters.

    Vesnicer, B. and Mihelič, F. (2008). The likelihood ratio decision criterion for nuisance
    attribute projection in GMM speaker verification. EURASIP Journal on Advances in Signal
    Processing.

    Examples
    --------
    >>> svms = train_svms(GMM([1.0], [[0.0]], [[1.0]]), [[3.0]], [[-1.0], [-2.0]])
    >>> svm_scores(svms, [[3.0], [1.0], [-1.0]]).round(3) + 0
    array([[ 1.,  0., -1.]])
    """
    check_positive(C, "C")
    models = as_supervectors(models, ubm, "models")
    background = as_supervectors(background, ubm, "background")
    # An SVM with a bias is the same about any origin, and this one keeps the products small.
    origin, scale = background.mean(axis=0, dtype=float), kernel_scale(ubm)
    vectors = _scaled([*background, *models], origin, scale)
    negatives, positives = np.split(vectors, [len(background)])

    with one_blas_thread(len(negatives)):
        rows = np.c_[positives @ negatives.T, np.vecdot(positives, positives)]
        gram = negatives @ negatives.T
    is_twin = 2 * rows[:, :-1] >= (1 - 1e-5) * (rows[:, -1:] + gram.diagonal())
    if len(twins := np.argwhere(is_twin)):
        warn(
            f"model {twins[0, 0]} is also row {twins[0, 1]} of the background, so its SVM can "
            "learn nothing; enrol recordings that are not among the background's"
        )
    work = partial(_solve_duals, gram, C)
    with progress_bar(progress, "SVM training", len(models), unit="model") as bar:
        duals = stack(map_chunks(work, rows, n_jobs, bar, n_chunks=8), len(models))

    # The support vectors of a model are often few, and then a sparse product is the quicker.
    coefficients = duals[:, :-2].astype(np.float32)
    is_sparse = np.count_nonzero(coefficients) < 0.08 * coefficients.size
    positives *= duals[:, -2:-1].astype(np.float32)
    positives += (scipy.sparse.csr_array(coefficients) if is_sparse else coefficients) @ negatives
    weights = positives * scale
    return SVMs(weights, duals[:, -1] - weights @ origin)


def svm_scores(svms: SVMs, tests: ArrayLike, *, trials: Sequence[ArrayLike] | None = None) -> Array:
    """The decision value of each SVM for each test supervector (eq. 8).

    Parameters
    ----------
    svms : SVMs
        M models, from `train_svms`.
    tests : (N, K·D)
        Plain supervectors. Under NAP they need no projection.
    trials : (model indices, test indices), optional
        Score only these pairs.

    Returns
    -------
    scores : (M, N), or (trials,)
        The margins are at 1 and -1.

    See Also
    --------
    train_svms : Make the models.
    lr_scores : Score the frames themselves.

    References
    ----------
    Campbell, W. M., Sturim, D. E. and Reynolds, D. A. (2006). Support vector machines using GMM
    supervectors for speaker verification. IEEE Signal Processing Letters.

    Examples
    --------
    >>> svm_scores(SVMs([[1.0, 2.0]], [0.5]), [[1.0, 1.0], [0.0, 0.0]])
    array([[3.5, 0.5]])
    """
    tests = as_array(tests, "tests", "recordings", "components * features")
    if tests.shape[1] != svms.weights.shape[1]:
        raise ValueError(
            f"tests has supervectors of length {tests.shape[1]} but the models are {svms}; "
            "make both with the same UBM"
        )
    if trials is None:
        return svms.weights @ tests.T + svms.biases[:, None]
    pairs = zip(*as_trials(trials, len(svms), len(tests)), strict=True)
    return np.array([svms.weights[m] @ tests[t] + svms.biases[m] for m, t in pairs])


def _scaled(supervectors: list[Array], origin: Array, scale: Array) -> Array:
    """Vectors in the kernel's space, in float32: the solver keeps its kernel in no more."""
    result = np.empty((len(supervectors), len(origin)), np.float32)
    for supervector, out in zip(supervectors, result, strict=True):
        out[:] = (supervector - origin) * scale
    return result


def _solve_duals(gram: Array, C: float, rows: Array) -> Array:
    """For each kernel row: the background's dual coefficients, the model's, and the bias."""
    from sklearn import config_context
    from sklearn.svm import SVC

    kernel = np.empty((len(gram) + 1,) * 2)
    kernel[:-1, :-1] = gram
    labels = np.arange(len(kernel)) == len(gram)
    result = np.zeros((len(rows), len(kernel) + 1))
    for row, out in zip(rows, result, strict=True):
        kernel[-1], kernel[:, -1] = row, row
        with config_context(assume_finite=True, skip_parameter_validation=True):
            svm = SVC(C=C, kernel="precomputed").fit(kernel, labels)
        out[svm.support_], out[-1] = svm.dual_coef_[0], svm.intercept_[0]
    return result
