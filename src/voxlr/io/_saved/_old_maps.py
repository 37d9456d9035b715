"""The maps to LLRs of format versions 2 and 3, as the nearest `ChannelMap`."""

from __future__ import annotations

from typing import Any

import numpy as np

from voxlr._core import Array, special
from voxlr.io._saved._nodes import added

_N_TRIALS, _ARRAYS = 2048, ("slopes", "offsets", "centre", "lower", "upper")


def nearest_map(node: dict[str, Any], arrays: dict[str, Array]) -> dict[str, Any] | None:
    """By least squares, over a spread of the trials that the old map was fitted for."""
    old, fields = node["state"], node["state"]["fit"]["fields"]
    fit = {key: arrays[x["array"]] if key in _ARRAYS else x for key, x in fields.items()}
    if fit["slope"] <= 0:
        return None
    # Multiples of irrational numbers fill a cube evenly, and alike with every numpy.
    spread = np.outer(np.sqrt([2, 3, 5, 7, 11, 13, 17, 19]), np.arange(1, _N_TRIALS + 1)) % 1
    counts = np.array([np.maximum(1, np.floor(9 * spread[0] - 3)), np.ones(_N_TRIALS)])
    terms, ours = (_of_version_3 if "ranges" in old else _of_version_2)(old, counts, spread[1:])
    moved = np.transpose(terms).clip(fit["lower"], fit["upper"]) - fit["centre"]
    slopes = np.maximum(fit["slope"] + moved @ fit["slopes"], 0.05 * fit["slope"])
    thresholds = fit["pivot"] - (fit["offset"] + moved @ fit["offsets"]) / slopes

    seconds, novelty, squares, shared = ours
    design = np.c_[
        np.ones(_N_TRIALS),
        np.sum(1 / (1 + seconds), axis=0),
        1 - 1 / counts[0],
        np.zeros(_N_TRIALS),
        np.tanh(novelty.clip(0)).sum(axis=0),
        np.sum(squares / (1 + squares), axis=0),
        shared / np.sqrt(np.prod(1 + squares, axis=0)),
    ]
    wanted = np.c_[np.log(slopes * old.get("caution", 1)), thresholds]
    found = np.linalg.lstsq(design * slopes[:, None], wanted * slopes[:, None])[0].T
    return {
        "class": "ChannelMap",
        "fields": {"log_slope": added(found[0], arrays), "threshold": added(found[1], arrays)},
    }


def _seconds(usual: float, counts: Array, spread: Array) -> Array:
    """Of both sides. The old measure of speech was s / (s + 2), or 0 for ready vectors."""
    return counts * 2 * usual / (1 - usual) * 2 ** (3.5 * spread - 1.5) if usual else 5 + 0 * spread


def _of_version_3(old: dict[str, Any], counts: Array, spread: Array) -> tuple[list, tuple]:
    ranges = {name: node["tuple"] for name, node in old["ranges"]["dict"].items()}
    seconds = _seconds(ranges["speech"][1], counts, spread[:2])
    (low, usual, _), (_, size, largest) = ranges["novelty"], ranges["degradation"]
    novelty = (usual - low) * special.ndtri(spread[2:4])
    squares = np.minimum(size * np.exp(special.ndtri(spread[4:6])), largest)
    shared = (1.2 * spread[6] - 0.2) * np.sqrt(squares.prod(axis=0))

    def held(name: str, values: Array) -> Array:
        return values.clip(ranges[name][0], ranges[name][2])

    speech, like = (
        held("speech", seconds / (seconds + 2)),
        shared / np.sqrt(np.prod(1 + squares, 0)),
    )
    sides = speech, held("novelty", usual + novelty), squares, squares / (1 + squares)
    terms = [held("count", 1 - 1 / counts[0]), *(x.sum(axis=0) for x in sides), speech.prod(axis=0)]
    terms += [shared, like, like * speech.prod(axis=0)] * bool(old["rank"])
    return terms, (seconds, novelty, squares, shared)


def _of_version_2(old: dict[str, Any], counts: Array, spread: Array) -> tuple[list, tuple]:
    """It keeps what the speech does. Noise and a vector's length stay near their usual values."""
    usual = old["usual"]["dict"]
    seconds = _seconds(usual.get("speech", 0), counts, spread[:2])
    noise = 2 * usual.get("noise", 0) * spread[2]
    speech, ones = seconds / (seconds + 2), np.ones(_N_TRIALS)
    both, whiteness = speech.prod(axis=0), np.interp(usual.get("tilt", 0), (-10, 10), (0, 1))
    terms = {"count": 1 - 1 / counts[0], "speech of both": both}
    terms |= {"least speech": speech.min(axis=0), "most speech": speech.max(axis=0)}
    terms |= dict.fromkeys(["least length", "most length"], usual.get("length", 0) * ones)
    terms |= dict.fromkeys(["least noise", "most noise"], noise * both)
    terms |= {"faint shared noise": noise**0.5 * both, "loud shared noise": noise**2 * both}
    terms |= {"white noise": noise * whiteness * both}
    names = old["fit"]["fields"]["columns"]["tuple"]
    return [terms[name] for name in names], (seconds, 0 * speech, 0 * speech, 0 * both)
