"""The JSON manifests of NeMo and lhotse."""

from __future__ import annotations

import json
import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from voxlr._audio import Channel, Span, merged
from voxlr._core import with_side
from voxlr._tables import read_lines
from voxlr.datasets._corpus import GENDERS

SUFFIXES = (".json", ".jsonl", ".json.gz", ".jsonl.gz")
Record = dict[str, Any]


def read_json_manifest(path: Path, channel: Channel) -> tuple[dict[str, list[str]], list[Span]]:
    """The columns and the span of each entry. lhotse's recordings and supervisions are a pair."""
    records = _records(path)
    if "sources" in records[0]:
        path = _sibling(path, "recordings", "supervisions")
        records = _records(path)
    recordings = {}
    if "recording_id" in records[0] and "audio_filepath" not in records[0]:
        listed = _records(_sibling(path, "supervisions", "recordings"))
        recordings = {str(recording.get("id")): recording for recording in listed}
    rows: list[Record] = []
    for number, record in enumerate(records, start=1):
        try:
            rows += _rows(record, recordings, channel)
        except KeyError as error:
            raise ValueError(
                f"{path}, entry {number} has no {error}; give NeMo's audio_filepath and label, "
                "or lhotse's supervisions or cuts with their recordings and speakers"
            ) from None
        except (AttributeError, IndexError, OverflowError, TypeError):
            raise ValueError(
                f"{path}, entry {number} has a value of the wrong type; export it again"
            ) from None
        except ValueError as error:
            raise ValueError(f"{path}, entry {number}: {error}") from None
    if not rows:
        raise ValueError(f"{path} has no supervisions, and so no speakers; add them")
    if all("supervisions" in record for record in records):
        rows = _without_repeats(rows)
    spans = [row.pop("span") for row in rows]
    columns = {role: [row.get(role, "") for row in rows] for role in rows[0]}
    if not set(columns.get("gender", [""])) <= set(GENDERS):
        columns.pop("gender", None)
    columns["path"] = [_located(name, path.parent) for name in columns["path"]]
    return columns, spans


def _records(path: Path) -> list[Record]:
    """The objects of JSON lines, or of one JSON array."""
    lines = {number: line for number, line in enumerate(read_lines(path), 1) if line.strip()}
    if not lines:
        raise ValueError(f"{path} is empty; check the step that made it")
    if lines[min(lines)].lstrip().startswith("["):
        lines = {1: "\n".join(read_lines(path))}
    records = []
    for number, line in lines.items():
        try:
            value = json.loads(line)
        except (RecursionError, ValueError) as error:
            raise ValueError(
                f"{path}, line {number + getattr(error, 'lineno', 1) - 1} is not JSON "
                f"({getattr(error, 'msg', error)}); give one object on each line"
            ) from None
        records += value if isinstance(value, list) else [value]
    if not records or not all(isinstance(record, dict) for record in records):
        raise ValueError(f"{path} is no list of JSON objects; give NeMo's or lhotse's manifest")
    return records


def _sibling(path: Path, own: str, other: str) -> Path:
    sibling = path.with_name(other.join(path.name.rsplit(own, 1)))
    if sibling == path or not sibling.is_file():
        raise FileNotFoundError(
            f"{path} has lhotse's {own}, but not their {other}; put the two in one folder, under "
            f"names that differ only in those words"
        )
    return sibling


def _rows(record: Record, recordings: dict[str, Record], channel: Channel) -> Iterator[Record]:
    if "supervisions" in record or "tracks" in record:
        if "recording" not in record:
            raise ValueError("the cut is mixed, padded or has no audio; give the original cuts")
        for supervision in record["supervisions"]:
            yield _supervised(supervision, record["recording"], record["start"], channel)
    elif recordings:
        if (name := _text(record, "recording_id")) not in recordings:
            raise ValueError(f"the recordings lack {name!r}; export the two manifests together")
        yield _supervised(record, recordings[name], 0, channel)
    else:
        yield _nemo(record)


def _without_repeats(rows: list[Record]) -> list[Record]:
    """A supervision is in every window that it touches, whole or trimmed to that window."""
    repeats = defaultdict(list)
    for row in rows:
        repeats[tuple(value for role, value in row.items() if role != "span")].append(row)
    return [
        own[0] | {"span": (start, stop)}
        for own in repeats.values()
        for start, stop in merged(np.array([row["span"] for row in own]), gap=1e-3).tolist()
    ]


def _nemo(record: Record) -> Record:
    path = _text(record, "audio_filepath")
    key = next((key for key in ("speaker", "speaker_id") if key in record), "label")
    if (speaker := _text(record, key)) == "infer":
        raise ValueError("its label is 'infer', which names no speaker; load the RTTM files")
    # NeMo reads to the end where the duration is null or 0.
    span = _span(record.get("offset") or 0, record.get("duration") or None)
    return {"path": path, "speaker": speaker, "start": f"{span[0] or ''}", "span": span}


def _supervised(supervision: Record, recording: Record, offset: float, channel: Channel) -> Record:
    """One of lhotse's supervisions, whose start counts from `offset` in its recording."""
    if changes := {step["name"] for step in recording.get("transforms") or ()} - {"Resample"}:
        raise ValueError(
            f"its audio is to be changed by {min(changes)}; give the original manifest"
        )
    named = supervision.get("channel", 0)
    named = named if isinstance(named, list) else [named]
    if len(named) > 1 and channel is not None:
        named = [named["ab".index(channel.lower()) if isinstance(channel, str) else channel]]
    sources = [source for source in recording["sources"] if set(named) <= set(source["channels"])]
    if not sources:
        raise ValueError(f"no one file has its channel(s) {named}; choose one, as in channel=0")
    if sources[0]["type"] != "file":
        raise ValueError(
            f"its source is a {sources[0]['type']!r}, which voxlr never runs or fetches; "
            "save the audio as files, and list those"
        )
    session, is_single = _text(recording, "id"), len(named) == 1
    has_sides = is_single and sum(len(source["channels"]) for source in recording["sources"]) > 1
    return {
        "id": _text(supervision, "id"),
        "path": _text(sources[0], "source"),
        "channel": str(sources[0]["channels"].index(named[0])) if is_single else "",
        "speaker": _text(supervision, "speaker"),
        "session": with_side(session, named[0]) if has_sides else session,
        "gender": str(supervision.get("gender")).lower(),
        "span": _span(round(offset + supervision["start"], 9), supervision["duration"]),
    }


def _text(record: Record, key: str) -> str:
    if record[key] in (None, ""):
        raise KeyError(key)
    if not isinstance(record[key], str | int):
        raise TypeError(key)
    return str(record[key]).strip()


def _span(start: float, duration: float | None) -> Span:
    start, duration = float(start), None if duration is None else float(duration)
    if not (0 <= start < 1e12 and (duration is None or 0 < duration < 1e12)):
        raise ValueError(
            f"it starts at {start:g} and lasts {duration}; give seconds, and a duration above 0"
        )
    return start, None if duration is None else start + duration


def _located(name: str, folder: Path) -> str:
    """Both toolkits also take paths from the working directory."""
    is_here = not os.path.isfile(folder / name) and os.path.isfile(name)
    return os.path.abspath(name) if is_here else name
