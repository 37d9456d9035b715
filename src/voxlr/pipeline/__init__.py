"""The whole system in a few calls: `pretrained` or `train`, then compare, identify and search.

A recording is a path, a file object, a file's bytes, or a pair ``(signal, sample_rate)`` as
`voxlr.io.read_audio` returns it. The pair ``(recording, turns)`` is one voice of it. A sequence of
them may load on demand, and a store from `voxlr.io` can stand in for one. A system that is trained
on plain frames or vectors, such as another toolkit's, takes those ever after.

A recording goes one way: it is read, its speech is detected and parted by voice, each voice is
encoded, and that is scored, normalised, fused and calibrated. LLRs are in the natural
log.
"""

from __future__ import annotations

from voxlr.pipeline._doubts import ConditionWarning, Doubt
from voxlr.pipeline._jobs._examine import Examined as Examined  # For voxlr.forensic; not public.
from voxlr.pipeline._jobs._identify import Identification
from voxlr.pipeline._jobs._listen import Listener
from voxlr.pipeline._models import Models
from voxlr.pipeline._pretrained import from_network, pretrained
from voxlr.pipeline._system import System
from voxlr.pipeline._training._train import train

__all__ = [
    "ConditionWarning",
    "Doubt",
    "Identification",
    "Listener",
    "Models",
    "System",
    "from_network",
    "pretrained",
    "train",
]
