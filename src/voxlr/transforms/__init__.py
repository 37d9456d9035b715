"""Vectors to vectors: centring, whitening, LDA, WCCN, nuisance projection and length normalisation.

`vectors` is (N, D), from any extractor. Each fit gives a frozen `Affine`, which is called on
vectors. Fit on background vectors, and apply the same maps to models, tests and cohorts. float32
vectors stay float32, and fits are in float64.

Given `covariances`, (N, D, D), a map returns a pair: the vectors, and their covariances after it.
"""

from __future__ import annotations

from voxlr.transforms._fitting import fit_centring, fit_lda, fit_wccn, fit_whitening
from voxlr.transforms._maps import Affine, length_normalize
from voxlr.transforms._nuisance import Nuisance, fit_nuisance

__all__ = [
    "Affine",
    "Nuisance",
    "fit_centring",
    "fit_lda",
    "fit_nuisance",
    "fit_wccn",
    "fit_whitening",
    "length_normalize",
]
