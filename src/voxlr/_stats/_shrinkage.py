"""Moving a covariance that few vectors estimate towards a multiple of the identity."""

from __future__ import annotations

from numbers import Real

import numpy as np

from voxlr._core import Array, one_blas_thread, warn

# Under this share of the largest eigenvalue, another one is the rounding of float32 data.
_SINGULAR = 1e-11


def check_shrinkage(value: float | str) -> None:
    """Refuse anything but "auto" and a number from 0 to 1."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not (0 <= float(value) <= 1 if is_number else isinstance(value, str) and value == "auto"):
        raise ValueError(f"shrinkage must be 'auto' or a number from 0 to 1, not {value!r}")


def shrink(covariance: Array, shrinkage: float) -> Array:
    """``(1 - shrinkage) covariance + shrinkage level I``, where `level` keeps the trace."""
    level = np.trace(covariance) / len(covariance)
    return (1 - shrinkage) * covariance + shrinkage * level * np.eye(len(covariance))


@one_blas_thread()
def is_singular(covariance: Array) -> bool:
    """Whether some direction has no variance beyond rounding."""
    values = np.linalg.eigvalsh(covariance)
    return bool(values[0] <= _SINGULAR * values[-1])


def oracle_shrinkage(covariance: Array, degrees: int) -> float:
    """The oracle-approximating shrinkage of Chen, Wiesel, Eldar and Hero (2010), for large D."""
    squares = np.sum((covariance / np.trace(covariance)) ** 2)
    return float((squares + 1) / max((degrees + 1) * (squares - 1 / len(covariance)), squares + 1))


def usable_shrinkage(covariance: Array, degrees: int, shrinkage: float) -> float:
    """The user's `shrinkage`, unless it would leave a covariance that has no inverse."""
    if not is_singular(shrink(covariance, shrinkage)):
        return shrinkage
    instead = oracle_shrinkage(covariance, degrees)
    warn(
        f"a covariance of {len(covariance)} dimensions from {degrees} degrees of freedom is "
        f"singular, so it is shrunk by {instead:.2g} and not {shrinkage:g}; use shrinkage='auto', "
        "more vectors or fewer dimensions"
    )
    return instead
