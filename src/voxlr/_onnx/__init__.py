"""ONNX files, on disk or on the model hub, and the sessions that run them."""

from __future__ import annotations

from voxlr._onnx._hub import is_on_hub, local_path, named_by, pinned
from voxlr._onnx._sessions import Providers, as_providers, digest_of, session_of

__all__ = [
    "Providers",
    "as_providers",
    "digest_of",
    "is_on_hub",
    "local_path",
    "named_by",
    "pinned",
    "session_of",
]
