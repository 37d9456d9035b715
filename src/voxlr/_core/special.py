"""`scipy.special`, imported on first use.

Any part of scipy takes longer to import than a comparison takes to run. So modules say ``import
scipy``, which loads each part when it is named, and this is a short name for the commonest.
"""

from __future__ import annotations

from typing import Any

import scipy


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    return getattr(scipy.special, name)
