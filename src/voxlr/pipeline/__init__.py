"""The whole system in a few calls: `train`, then enrol, score and compare.

A recording is a pair ``(signal, sample_rate)``, as `voxlr.io.read_audio` returns it. A sequence of
them may load on demand. A `voxlr.io.FeatureStore` can stand in for such a sequence. A system that
is trained on plain frames, such as another toolkit's features, takes plain frames ever after.
"""

from voxlr.pipeline._system import Models, System
from voxlr.pipeline._training import train

__all__ = ["Models", "System", "train"]
