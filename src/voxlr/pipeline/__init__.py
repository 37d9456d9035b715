"""The whole system in a few calls: `train`, then enrol, score, compare and identify.

A recording is a path, or a pair ``(signal, sample_rate)`` as `voxlr.io.read_audio` returns it. A
sequence of them may load on demand, and a store from `voxlr.io` can stand in for one. A system that
is trained on plain frames or vectors, such as another toolkit's, takes those ever after.

A recording passes through five parts: an encoder, a scorer, a normaliser, a calibration, and the
conditions that say when not to trust it. LLRs are in the natural log.
"""

from voxlr.pipeline._conditions import ConditionWarning, Doubt
from voxlr.pipeline._models import Identification, Models
from voxlr.pipeline._system import System
from voxlr.pipeline._training import from_network, train

__all__ = [
    "ConditionWarning",
    "Doubt",
    "Identification",
    "Models",
    "System",
    "from_network",
    "train",
]
