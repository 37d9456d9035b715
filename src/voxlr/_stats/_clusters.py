"""Groups of items, from the LLR that each pair belongs together."""

from __future__ import annotations

import numpy as np

from voxlr._core import Array, special
from voxlr._stats._share import likeliest_share
from voxlr._stats._vectors import row_blocks

# Near even odds, LLRs that say next to nothing would join items.
_MOST_PRIOR = 0.25
_MOST_PAIRS = 1 << 20


def linked(llrs: Array, prior: float | None) -> Array:
    """The groups of `voxlr.diarization.cluster`. It overwrites the matrix, and needs no other.

    A pair with an LLR of -inf stays apart. It follows chains of nearest neighbours.
    """
    count = len(llrs)
    for rows in row_blocks(count, count, _MOST_PAIRS):
        mean = (llrs[rows, rows.start :] + llrs[rows.start :, rows].T) / 2
        llrs[rows, rows.start :], llrs[rows.start :, rows] = mean, mean.T
    np.fill_diagonal(llrs, -np.inf)
    if prior is None:
        sample = llrs[:: 1 + count**2 // _MOST_PAIRS]
        prior = likeliest_share(sample[sample > -np.inf].astype(float), most=_MOST_PRIOR)

    groups, sizes, odds = np.arange(count), np.ones(count), special.logit(prior)
    closed, chain = np.zeros(count, llrs.dtype), list[int]()
    while chain or not closed.all():
        chain = chain or [int(closed.argmax())]
        last, row = chain[-1], llrs[chain[-1]] + closed
        if row.max() == -np.inf:
            closed[chain.pop()] = -np.inf
        elif len(chain) == 1 or row[chain[-2]] < row.max():
            chain.append(int(row.argmax()))
        else:
            *chain, other, _ = chain
            m, n = sizes[last], sizes[other]
            closed[other] = -np.inf
            if row[other] * 3 / (1 + 1 / m + 1 / n) + odds <= 0:
                closed[last] = -np.inf
                continue
            llrs[last] = llrs[:, last] = (m * llrs[last] + n * llrs[other]) / (m + n)
            groups[groups == other], sizes[last] = last, m + n
    return in_order(groups)


def in_order(labels: Array) -> Array:
    """The same groups, numbered from 0 in order of first appearance."""
    _, firsts, places = np.unique(labels, return_index=True, return_inverse=True)
    return firsts.argsort().argsort()[places]
