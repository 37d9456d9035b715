"""Trained objects as their arrays and a JSON description of the rest, and back."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from importlib import import_module
from typing import Any

import numpy as np

from voxlr._core._checks import Array
from voxlr._core._files import PathLike, atomic_write, read_npz
from voxlr._core._state import PARTS, TAGS, state

FORMAT_VERSION = 4
_DESCRIPTION = "voxlr"
# The only classes that a file can name, besides the parts of a system. Their names and fields are
# part of the format.
_MODULES = {
    "FrontEnd": "voxlr.features",
    "Quality": "voxlr.features",
    "GMM": "voxlr.gmm",
    "Statistics": "voxlr.gmm",
    "ChannelSubspace": "voxlr.nap",
    "Extractor": "voxlr.embeddings",
    "Network": "voxlr.embeddings",
    "Function": "voxlr.embeddings",
    "BuiltInDetector": "voxlr.speech",
    "NeuralDetector": "voxlr.speech",
    "Affine": "voxlr.transforms",
    "SVMs": "voxlr.scoring",
    "PLDA": "voxlr.scoring",
    "Gaussian": "voxlr.calibration",
    "NIG": "voxlr.calibration",
    "LogisticCalibration": "voxlr.calibration",
    "GenerativeCalibration": "voxlr.calibration",
    "UnsupervisedCalibration": "voxlr.calibration",
    "QualityCalibration": "voxlr.calibration",
    "ChannelMap": "voxlr.calibration",
    "System": "voxlr.pipeline",
    "Models": "voxlr.pipeline",
    "Validation": "voxlr.forensic",
}


def write_saved(path: PathLike, obj: object) -> None:
    arrays: dict[str, Any] = {}
    description = {"format_version": FORMAT_VERSION, "object": _describe(obj, "object", arrays)}
    arrays[_DESCRIPTION] = np.array(json.dumps(description))
    with atomic_write(path) as file:
        np.savez(file, **arrays)


def read_saved(path: PathLike, migrations: Sequence[Callable] = ()) -> Any:
    """The `migrations` rewrite a description of version 1, 2 and so on as the next."""
    try:
        arrays = read_npz(path)
        if _DESCRIPTION not in arrays:
            raise ValueError("it has no description")
        description = json.loads(str(arrays[_DESCRIPTION]))
        version = description["format_version"]
        if version <= FORMAT_VERSION:
            node = description["object"]
            for migrate in migrations[max(version, 1) - 1 :]:
                node = migrate(node, arrays)
            return _build(node, arrays)
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise ValueError(
            f"cannot load {path}: {error}; give a whole file written by voxlr.io.save"
        ) from error
    raise ValueError(
        f"{path} has format version {version}, but this voxlr reads up to {FORMAT_VERSION}; "
        "upgrade voxlr"
    )


def _describe(value: Any, where: str, arrays: dict[str, Array]) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.ndarray):
        if value.dtype.hasobject and all(isinstance(item, str) for item in value.flat):
            value = value.astype(str)
        if not value.dtype.hasobject:
            arrays[where] = value
            return {"array": where}
    elif isinstance(value, list | tuple):
        items = [_describe(item, f"{where}.{index}", arrays) for index, item in enumerate(value)]
        return {"list" if isinstance(value, list) else "tuple": items}
    elif isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        # Numbers name the arrays, since a key could hold any character.
        items = _describe(list(value.values()), where, arrays)["list"]
        return {"dict": dict(zip(value, items, strict=True))}
    elif type(value) in TAGS:
        return {"part": TAGS[type(value)], "state": _describe_fields(value, where, arrays)}
    elif (name := type(value).__name__) in _MODULES and type(value) is _class(name):
        return {"class": name, "fields": _describe_fields(value, where, arrays)}
    raise ValueError(
        f"cannot save {where}, of type {type(value).__name__}; give voxlr's trained objects, "
        "arrays of numbers or text, or lists and dicts with text keys of those"
    )


def _describe_fields(record: Any, where: str, arrays: dict[str, Array]) -> dict[str, Any]:
    content = {name.lstrip("_"): item for name, item in state(record).items()}
    return {name: _describe(item, f"{where}.{name}", arrays) for name, item in content.items()}


def _build(node: Any, arrays: dict[str, Array]) -> Any:
    match node:
        case {"array": name}:
            return arrays[name]
        case {"list": items}:
            return [_build(item, arrays) for item in items]
        case {"tuple": items}:
            return tuple(_build(item, arrays) for item in items)
        case {"dict": items}:
            return {key: _build(item, arrays) for key, item in items.items()}
        case {"class": name, "fields": items} if name in _MODULES:
            return _build_record(_class(name), items, arrays)
        case {"part": tag, "state": items} if import_module("voxlr.pipeline") and tag in PARTS:
            return _build_record(PARTS[tag], items, arrays)
        case dict() | list():
            raise ValueError(f"it describes an unknown object, {str(node)[:60]}")
    return node


def _build_record(cls: Any, items: dict[str, Any], arrays: dict[str, Array]) -> Any:
    names = {field.name.lstrip("_"): field.name for field in fields(cls)}
    return cls(**{names[name]: _build(item, arrays) for name, item in items.items()})


def _class(name: str) -> Any:
    return getattr(import_module(_MODULES[name]), name)
