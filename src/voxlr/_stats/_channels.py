"""What shows the channel of frames."""

from __future__ import annotations

import numpy as np

from voxlr._core import Array

_MOST_COLUMNS = 32


def correlations(frames: Array) -> Array:
    """The correlation of each pair of columns. A channel shows here even once they are warped."""
    centred = frames[:, :_MOST_COLUMNS] - frames[:, :_MOST_COLUMNS].mean(axis=0)
    products = (centred.T @ centred).astype(float)
    sizes = np.sqrt(products.diagonal()) + 1e-30
    return (products / np.outer(sizes, sizes))[np.triu_indices(len(sizes), len(sizes) > 1)]
