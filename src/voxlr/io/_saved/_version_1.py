"""A description in format version 1, rewritten as version 2 before anything is built."""

from __future__ import annotations

import hashlib
import json
from typing import Any

import numpy as np

from voxlr._core import Array
from voxlr.io._saved._nodes import added, part, within
from voxlr.normalization import summarize

# What a version 1 calibration is taken to have seen: whole, clean utterances.
_LIMITS = {
    "band_range": (30, np.inf),
    "steadiness": (0, 0.12),
    "clipping": (0, 0.015),
    "balance": (-50, np.inf),
    "bandwidth": (3000, np.inf),
    "hum": (0, 2.5e-4),
    "speech_seconds": (2, np.inf),
}


def from_version_1(node: Any, arrays: dict[str, Array]) -> Any:
    """Version 1 named a system's private classes. It may add to `arrays`."""
    match node:
        case {"class": "System", "fields": fields}:
            return _system(fields, arrays)
        case {"class": "Models", "fields": fields}:
            return _models(fields, arrays)
        case {"class": "FrontEnd", "fields": fields}:
            return {"class": "FrontEnd", "fields": fields | {"remove_offset": False}}
    return within(from_version_1, node, arrays)


def _system(fields: dict[str, Any], arrays: dict[str, Array]) -> dict[str, Any]:
    settings = fields["settings"]["fields"]
    old = {gender: node["fields"] for gender, node in fields["branches"]["dict"].items()}
    branches = {gender: _branch(branch, settings, arrays) for gender, branch in old.items()}
    engine = part(
        "engine",
        encoders={"tuple": [part("frames", front_end=from_version_1(fields["front_end"], arrays))]},
        scorers={
            "tuple": [part("by-gender", name=settings["scoring"], branches={"dict": branches})]
        },
    )
    # Its id stays, so that its saved models still fit. The digest covers what that id left out.
    identity = _identity(old, settings, arrays)
    rest = json.dumps([identity, settings, fields["front_end"]], sort_keys=True)
    limits = {"dict": {name: {"tuple": list(ends)} for name, ends in _LIMITS.items()}}
    if fields["front_end"] is None:
        limits = {"dict": {}}
    content = {
        "id": identity,
        "calibration": fields["calibration"],
        "engine": engine,
        "digest": hashlib.sha256(rest.encode()).hexdigest(),
        "weights": added(np.ones(1), arrays),
        "quality_map": None,
        "conditions": part("conditions", limits=limits, whole=limits, least_speech=0.5),
    }
    return {"class": "System", "fields": content}


def _branch(old: dict[str, Any], settings: dict[str, Any], arrays: dict[str, Array]) -> Any:
    shared = {"ubm": old["ubm"], "subspace": old["subspace"], "relevance": settings["relevance"]}
    if settings["scoring"] == "svm":
        scorer = part("svm", background=old["background"], **shared)
    else:
        scorer = part("lr", compensation=settings["compensation"], top=settings["top"], **shared)
    normalizer = part(
        "normalizer",
        kind=settings["normalization"],
        top=None,
        z_cohort=old["z_cohort"],
        t_cohort=old["t_cohort"] and _enrolled(old["t_cohort"]["fields"], arrays),
    )
    return part("branch", scorer=scorer, normalizer=normalizer)


def _enrolled(old: dict[str, Any], arrays: dict[str, Array]) -> dict[str, Any]:
    models, scores = old["models"], old["vs_cohort"]
    if "class" in models:
        weights, biases = (
            arrays[models["fields"][name]["array"]] for name in ("weights", "biases")
        )
        models = added(np.c_[weights, biases], arrays)
    summary = scores and added(summarize(arrays[scores["array"]]), arrays)
    return part("enrolled", models=models, vs_cohort=summary)


def _models(fields: dict[str, Any], arrays: dict[str, Array]) -> dict[str, Any]:
    enrolled = {
        gender: _enrolled(node["fields"], arrays)
        for gender, node in fields["enrolled"]["dict"].items()
    }
    side = part(
        "side",
        names=added(np.empty(0, str), arrays),
        quality=added(np.empty(0, []), arrays),
        errors={"dict": {}},
        owners=added(np.empty(0, int), arrays),
        count=len(arrays[fields["names"]["array"]]),
    )
    more = {"enrolled": {"tuple": [{"dict": enrolled}]}, "system_digest": None, "side": side}
    return {"class": "Models", "fields": fields | more}


def _identity(branches: dict[str, Any], settings: dict[str, Any], arrays: dict[str, Array]) -> str:
    """A system's id, as version 1 computed it."""
    digest = hashlib.sha256(f"{settings['compensation']} {settings['relevance']:g}".encode())
    for branch in branches.values():
        basis = branch["subspace"] and branch["subspace"]["fields"]["basis"]
        nodes = [branch["ubm"]["fields"]["means"], basis, branch["background"]]
        found = [node and arrays[node["array"]] for node in nodes]
        match branch["z_cohort"]:
            case {"array": name}:
                found += list(arrays[name])
            case {"tuple": items}:
                found += [arrays[item["array"]] for item in items]
        for array in found:
            digest.update(b"-" if array is None else array[:1].astype("<f8").tobytes())
    return digest.hexdigest()[:8]
