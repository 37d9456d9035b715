"""A description in format version 3, rewritten as version 4 before anything is built."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from voxlr._core import Array, with_columns
from voxlr.io._saved._nodes import added, as_tuple, part, within
from voxlr.io._saved._old_maps import nearest_map

_MEASURES = "speech_seconds dynamic_range band_range noise_tilt steadiness voicing clipping"
_MEASURES += " balance bass bandwidth hum lost_band voices count"
# For each measure that versions 1 and 2 limited: its condition, and how far past its limit no
# evidence is left, as a difference or, with None, at half or twice the limit.
_LIMITED = {
    "speech_seconds": ("duration", None),
    "band_range": ("noise", 3),
    "steadiness": ("tones", None),
    "clipping": ("clipping", None),
    "bandwidth": ("bandwidth", 100),
    "balance": ("bandwidth", 3),
    "bass": ("bandwidth", 3),
    "hum": ("hum", None),
}


def from_version_3(node: Any, arrays: dict[str, Array]) -> Any:
    """Version 3 had no back end, other maps to LLRs, and several kinds of limit."""
    match node:
        case {"class": "System", "fields": old}:
            return {"class": "System", "fields": _system(old, arrays)}
        case {"class": "Models", "fields": old}:
            return {"class": "Models", "fields": _models(old, arrays)}
    return within(from_version_3, node, arrays)


def _system(old: dict[str, Any], arrays: dict[str, Array]) -> dict[str, Any]:
    known = old["conditions"]["state"]
    if old["conditions"]["part"] == "familiar":
        evidence = _familiar(known, old["llr_map"], old["encoders"]["state"], arrays)
    else:
        # Its map allowed for noise, which today's does not measure.
        seen, whole = known["limits"]["dict"], known["whole"]["dict"]
        seen = seen | {name: whole[name] for name in {"band_range"} & set(whole)}
        limits, narrow = as_tuple(_ranges(seen)), as_tuple(_ranges(whole))
        evidence = {"limits": limits, "narrow_limits": narrow}
    evidence["map"] = old["llr_map"] and nearest_map(old["llr_map"], arrays)
    first = next(iter(old["scorers"]["tuple"][0]["state"]["branches"]["dict"].values()))
    scorer = first["state"]["scorer"]
    is_plain = scorer["part"] == "cosine" and not any(x["tuple"] for x in scorer["state"].values())
    back_end = part(
        "back-end",
        **{name: old.get(name) for name in ("scorers", "weights", "calibration", "n_speakers")},
        origin="network" if is_plain else "scorers",
        evidence=part("evidence", least_speech=known["least_speech"], **evidence),
        adaptation=part("adaptation", alignment=old.get("alignment", as_tuple([1.0, 0.0]))),
    )
    digests = as_tuple([old["digest"]])
    return {"id": old["id"], "digests": digests, "encoders": old["encoders"], "back_end": back_end}


def _limit(condition: str, measure: str, start: float, end: float) -> dict[str, Any]:
    return part("limit", condition=condition, measure=measure, start=start, end=end)


def _ranges(ranges: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for measure in filter(_LIMITED.__contains__, ranges):
        condition, width = _LIMITED[measure]
        for start, sign in zip(ranges[measure]["tuple"], (-1, 1), strict=True):
            if np.isfinite(start) and (width or start):
                yield _limit(
                    condition, measure, start, start + sign * width if width else start * 2**sign
                )


def _familiar(known: dict[str, Any], llr_map: Any, encoders: Any, arrays: Any) -> dict[str, Any]:
    """Its limit of novelty moved with the duration, and now stands where it stood for 2 s."""
    usual = llr_map["state"]["ranges"]["dict"]["novelty"]["tuple"][1] if llr_map else 0
    novelty = known["novelty"] and known["novelty"]["state"]

    def limits(shortest: float, harshest: Any) -> Iterator[dict[str, Any]]:
        if shortest:
            yield _limit("duration", "speech_seconds", shortest, shortest / 2)
        if novelty:
            start = novelty["limit"] + novelty["slope"] / 2 - usual
            yield _limit("unfamiliar", "novelty", start, start + np.log(1.3))
        if known["basis"] and harshest:
            yield _limit("unfamiliar", "channel", *harshest)
        # Its map does not know that a lost band makes strangers' cepstra alike.
        if encoders["takes_frames"]:
            yield _limit("bandwidth", "lost_band", 0.15, 0.25)

    whole = known["whole"]["state"] if known["whole"] else known if novelty else {"shortest": 2}
    evidence = {
        "limits": as_tuple(
            limits(known["shortest"], known.get("harsh") and known["harsh"]["tuple"])
        ),
        "narrow_limits": as_tuple(limits(whole["shortest"], (1, 2))),
        "strangers": known["strangers"],
    }
    if not novelty:
        return evidence
    whitening = arrays[novelty["whitening"]["array"]]
    whitening = whitening / np.float32(np.sqrt(whitening.shape[1] * np.exp(usual)))
    basis = arrays[known["basis"]["array"]] if known["basis"] else whitening[:, :0]
    return evidence | {
        "centre": known["centre"] or novelty["mean"],
        "channels": added(basis.astype(np.float32), arrays),
        "whitening": added(whitening, arrays),
    }


def _models(old: dict[str, Any], arrays: dict[str, Array]) -> dict[str, Any]:
    rows = old["measured"]["state"]
    measures = with_columns(arrays[rows["quality"]["array"]], _MEASURES.split())
    for name in "voices", "count":
        measures[name] = np.nan_to_num(measures[name], nan=1)
    has_failed = measures["speech_seconds"] == 0
    has_failed[list(map(int, rows["errors"]["dict"]))] = True
    voices = part(
        "voices",
        names=rows["names"],
        recordings=rows["owners"],
        measures=added(measures, arrays),
        failures=added(np.where(has_failed, "when it was enrolled", ""), arrays),
    )
    enrolment = {name: old.get(name) for name in ("genders", "enrolled", "descriptors")}
    return {
        "names": old["names"],
        "system_id": old["system_id"],
        "digests": as_tuple(filter(None, [old["system_digest"]])),
        "enrolment": part("enrolment", **enrolment),
        "voices": voices,
        "is_unnamed": old.get("is_numbered", False),
    }
