"""The subspace in which channels and populations move vectors."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from voxlr._core import check_count
from voxlr._stats import as_vectors
from voxlr.transforms._maps import Affine


class Nuisance(NamedTuple):
    """Two maps that together turn centred vectors, and keep their lengths.

    Attributes
    ----------
    inside : Affine
        To the coordinates in the nuisance subspace, (N, rank).
    outside : Affine
        To what is left, (N, D - rank).

    See Also
    --------
    fit_nuisance : Gives one.
    """

    inside: Affine
    outside: Affine


def fit_nuisance(vectors: ArrayLike, shifts: ArrayLike, *, rank: int) -> Nuisance:
    """Centre vectors, and part the leading directions of some shifts from the rest.

    It is nuisance attribute projection, with the mean shift of each channel or population in place
    of a speaker's sessions.

    Parameters
    ----------
    vectors : (N, D)
        Their mean is the centre.
    shifts : (S, D)
        How far each nuisance moves a vector.
    rank : int
        At most S, and under D.

    Returns
    -------
    nuisance : Nuisance
        Score its `outside`, and give its `inside` to `voxlr.calibration.fit_channel_map`.

    See Also
    --------
    fit_wccn : Damp what varies within labelled speakers instead.

    References
    ----------
    Vesnicer, B. and Mihelič, F. (2008). The likelihood ratio decision criterion for nuisance
    attribute projection in GMM speaker verification. EURASIP Journal on Advances in Signal
    Processing.

    Examples
    --------
    >>> nuisance = fit_nuisance([[0, 0], [2, 2]], [[5, 0]], rank=1)
    >>> abs(nuisance.inside([[4, 3]])), abs(nuisance.outside([[4, 3]]))
    (array([[3.]]), array([[2.]]))
    """
    mean = as_vectors(vectors, "vectors").mean(axis=0, dtype=float)
    shifts = as_vectors(shifts, "shifts", len(mean), "vectors").astype(float)
    check_count(rank, "rank")
    if rank > (most := min(len(shifts), len(mean) - 1)):
        raise ValueError(f"rank is {rank}, but these shifts allow at most {most}; lower it")
    axes = np.linalg.eigh(shifts.T @ shifts).eigenvectors[:, ::-1]
    return Nuisance(Affine(mean, axes[:, :rank]), Affine(mean, axes[:, rank:]))
