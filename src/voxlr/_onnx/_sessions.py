"""An ONNX file in onnxruntime: one session in each process, of the very bytes that were loaded."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from types import ModuleType
from typing import Any, TypeAlias

from voxlr._core import warn

# Each provider's name, and its options as pairs.
Providers: TypeAlias = tuple[tuple[str, tuple[tuple[str, Any], ...]], ...]

# Protocol buffers end here. A larger model keeps its weights in other files, outside any digest.
MAX_BYTES = 1 << 31
# Older versions of onnxruntime divide an average pool's last, partial window by a whole one's size.
_RIGHT_SINCE = 1, 29
_OPENING = Lock()


def digest_of(path: str) -> str:
    """The SHA-256 of a file that could be a network. It is read again only if it has changed."""
    return _digest(os.path.abspath(path), _stamp(path))


def _stamp(path: str) -> tuple[int, ...]:
    status = os.stat(path)
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@lru_cache(maxsize=8)
def _digest(path: str, stamp: tuple[int, ...]) -> str:
    with open(path, "rb") as file:
        if os.fstat(file.fileno()).st_size >= MAX_BYTES:
            raise ValueError(f"{path} is over 2 GB, which no ONNX file is; check the path")
        return hashlib.file_digest(file, "sha256").hexdigest()


def as_providers(providers: str | Sequence[Any] | None) -> Providers:
    """Providers as onnxruntime takes them, names or pairs (name, options), made hashable."""
    given = [providers] if isinstance(providers, str) else providers or []
    pairs: list[Any] = [(item, {}) if isinstance(item, str) else item for item in given]
    return tuple((name, tuple(dict(options).items())) for name, options in pairs)


def session_of(path: str, digest: str, providers: Providers = ()) -> Any:
    """The session of the file at `path`, which must still have this digest."""
    try:
        stamp = _stamp(path)
    except FileNotFoundError:
        raise FileNotFoundError(
            f"the network's file, {path}, is gone; put it back, or load it from its new place "
            "with load_network"
        ) from None
    with _OPENING:
        return _open(path, digest, stamp, providers)


def _onnxruntime() -> ModuleType:
    # onnxruntime reports to its maker by default. Only this variable stops its very first event.
    is_off = os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1") == "1"
    try:
        import onnxruntime
    except ImportError as error:
        raise ImportError("networks need onnxruntime: pip install 'voxlr[onnx]'") from error
    if is_off:
        # The program may have imported it before the variable was set.
        onnxruntime.disable_telemetry_events()
    if tuple(map(int, onnxruntime.__version__.split(".")[:2])) < _RIGHT_SINCE:
        warn(
            f"onnxruntime {onnxruntime.__version__} gives wrong embeddings for some networks, such "
            "as CAM++; run pip install --upgrade onnxruntime"
        )
    return onnxruntime


@lru_cache(maxsize=6)
def _open(path: str, digest: str, stamp: tuple[int, ...], providers: Providers) -> Any:
    """A new `stamp` only prompts another look at the file. The digest decides."""
    onnxruntime = _onnxruntime()
    chosen = [(name, dict(options)) for name, options in providers]
    available = onnxruntime.get_available_providers()
    # onnxruntime would only warn, and run on the processor.
    if chosen and not any(name in available for name, _ in chosen):
        raise ValueError(
            f"providers names {', '.join(name for name, _ in chosen)}, but this onnxruntime has "
            f"{', '.join(available)}; for CUDA, install onnxruntime-gpu in its place"
        )
    content = Path(path).read_bytes()
    if hashlib.sha256(content).hexdigest() != digest:
        raise ValueError(
            f"{path} has changed since the network was loaded, so its embeddings would not match "
            "earlier ones; restore the file, or load it again and remake all that came from it"
        )
    options = onnxruntime.SessionOptions()
    # Recordings run side by side through n_jobs, which scales better than threads inside one.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    # Weights in a second file would escape the digest, so they are sought where there are none.
    with TemporaryDirectory() as nowhere:
        options.add_session_config_entry(
            "session.model_external_initializers_file_folder_path", nowhere
        )
        try:
            return onnxruntime.InferenceSession(
                content, options, providers=chosen or [("CPUExecutionProvider", {})]
            )
        except Exception as error:  # onnxruntime's errors share no narrower base.
            raise ValueError(
                f"{path} is damaged, or is not a whole ONNX model in one file; download it again, "
                "or save it with its weights inside, as onnx.save(onnx.load(path), new_path) "
                f"does. onnxruntime says: {error}"
            ) from error
