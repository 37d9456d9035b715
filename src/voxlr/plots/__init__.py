"""Figures, drawn by matplotlib (the extra ``plot``).

Each function draws on `ax`, or on new axes, and returns them. Pass those to the next call, with
another `label`, to compare systems. Further keywords go to matplotlib's ``plot``.
"""

from voxlr.plots._calibration import bayes_error, cross_entropy, densities, tippett
from voxlr.plots._det import det

__all__ = ["bayes_error", "cross_entropy", "densities", "det", "tippett"]
