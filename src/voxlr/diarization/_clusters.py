"""From the LLRs of all pairs of recordings to the groups that share a speaker."""

from __future__ import annotations

from numpy.typing import ArrayLike

from voxlr._core import Array, as_array, check_probability
from voxlr._stats import linked


def cluster(llrs: ArrayLike, *, prior: float | None = None) -> Array:
    """Group recordings by speaker, with no threshold to tune.

    Groups are joined in the order of average linkage, which one wrong LLR cannot mislead far, while
    their log odds favour one speaker. For groups of m and n recordings, those are::

        mean(llrs between them) * 3 / (1 + 1 / m + 1 / n) + logit(prior)

    An LLR errs by each of its recordings, and by how alike the two people are. Averaging removes
    the first two errors but not the third, so the mean counts up to three times.

    Parameters
    ----------
    llrs : (N, N)
        Of each recording against each. The two orders are averaged, and the diagonal is not read.
    prior : float, optional
        The probability that a pair shares a speaker. By default it is the share that makes these
        LLRs likeliest, but at most a quarter.

    Returns
    -------
    speakers : (N,) of int
        From 0, in order of first appearance. With no evidence, each recording stays alone.

    See Also
    --------
    voxlr.pipeline.System.cluster : The same from recordings.

    Examples
    --------
    >>> cluster([[0, -6, 5], [-6, 0, -4], [5, -4, 0]])
    array([0, 1, 0])
    """
    llrs = as_array(llrs, "llrs", "recordings", "recordings")
    if llrs.shape[0] != llrs.shape[1]:
        raise ValueError(f"llrs has the shape {llrs.shape}; give each recording against each")
    if prior is not None:
        check_probability(prior, "prior")
    return linked(llrs.copy(), prior)
