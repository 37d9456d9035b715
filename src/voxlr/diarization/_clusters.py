"""From the LLRs of all pairs of recordings to the groups that share a speaker."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logit

from voxlr._core import Array, as_array, check_probability
from voxlr._stats import in_order, likeliest_share

# Near even odds, LLRs that say next to nothing would join recordings.
_MOST_PRIOR = 0.25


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
    from scipy.cluster.hierarchy import linkage
    from scipy.spatial.distance import squareform

    llrs = as_array(llrs, "llrs", "recordings", "recordings")
    if llrs.shape[0] != llrs.shape[1]:
        raise ValueError(f"llrs has the shape {llrs.shape}; give each recording against each")
    if prior is not None:
        check_probability(prior, "prior")
    if len(llrs) < 2:
        return np.zeros(len(llrs), int)
    pairs = (squareform(llrs, checks=False) + squareform(llrs.T, checks=False)) / 2
    share = likeliest_share(pairs, most=_MOST_PRIOR) if prior is None else prior
    odds, top = logit(share), pairs.max()
    groups = {row: [row] for row in range(len(llrs))}
    for new, (*joined, height, _) in enumerate(linkage(top - pairs, "average"), len(llrs)):
        first, second = (groups.get(int(key)) for key in joined)
        if first and second and (top - height) * 3 / (1 + 1 / len(first) + 1 / len(second)) > -odds:
            groups[new] = groups.pop(int(joined[0])) + groups.pop(int(joined[1]))
    speakers = np.empty(len(llrs), int)
    for key, rows in groups.items():
        speakers[rows] = key
    return in_order(speakers)
