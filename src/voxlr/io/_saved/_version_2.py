"""A description in format version 2, rewritten as version 3 before anything is built."""

from __future__ import annotations

from typing import Any

from voxlr._core import Array
from voxlr.io._saved._nodes import within


def from_version_2(node: Any, arrays: dict[str, Array]) -> Any:
    """Version 2 kept a system's encoders and scorers in an engine, and had no detector."""
    match node:
        case {"class": "System", "fields": old}:
            engine = old["engine"]["state"]
            kept = {name: item for name, item in old.items() if name != "engine"}
            kept["llr_map"] = kept.pop("quality_map")
            parts = {
                "encoders": _encoders(engine["encoders"]["tuple"]),
                "scorers": engine["scorers"],
            }
            return {"class": "System", "fields": kept | parts}
        case {"class": "Models", "fields": old}:
            kept = {name: item for name, item in old.items() if name != "side"}
            measured = {"part": "measured", "state": old["side"]["state"]}
            return {"class": "Models", "fields": kept | {"measured": measured}}
    return within(from_version_2, node, arrays)


def _encoders(old: list[dict[str, Any]]) -> dict[str, Any]:
    """A system gets the detector that it would get if it were trained today."""
    state: dict[str, Any] = {
        "takes_frames": any(item["part"] in ("frames", "i-vectors") for item in old)
    }
    for item in old:
        state |= item["state"]
    if state.get("network") or state.get("front_end"):
        kind = "NeuralDetector" if state.get("network") else "BuiltInDetector"
        state["detector"] = {"class": kind, "fields": {}}
    return {"part": "encoders", "state": state}
