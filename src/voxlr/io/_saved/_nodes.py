"""Writing and walking the JSON description of a saved object, for its migrations."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from voxlr._core import Array


def part(tag: str, **state: Any) -> dict[str, Any]:
    return {"part": tag, "state": state}


def added(array: Array, arrays: dict[str, Array]) -> dict[str, str]:
    arrays[name := f"migrated {len(arrays)}"] = array
    return {"array": name}


def as_tuple(items: Iterable[Any]) -> dict[str, Any]:
    return {"tuple": list(items)}


def within(migrate: Callable[..., Any], node: Any, arrays: dict[str, Array]) -> Any:
    """A list, a tuple or a dict with its items migrated. Anything else stays."""
    match node:
        case {"list": items} | {"tuple": items}:
            return {next(iter(node)): [migrate(item, arrays) for item in items]}
        case {"dict": items}:
            return {"dict": {key: migrate(item, arrays) for key, item in items.items()}}
    return node
