"""Which entry of a store a recording is, and the id that it goes by."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from os.path import basename
from pathlib import Path

from voxlr._audio import Recording
from voxlr._core import digest
from voxlr.io._stores._index import Listed


def identified(item: Listed, recording: Recording, real: Callable[[str], str]) -> Listed:
    """With the key of its source, channel, span and degradation. `real` resolves a folder.

    The source is a file or, failing that, the name and the samples.
    """
    if (file := recording.file) is None:
        return item._replace(key=digest((item.name, item.content or item.error))[:16])
    path = os.path.join(real(os.path.dirname(file.path)), basename(file.path))
    channel = {"a": 0, "b": 1}.get(str(file.channel).lower(), file.channel)
    span = [None if time is None else float(time) for time in file.span]
    turns = sorted(getattr(recording.source, "spans", {}).items())
    # Only its result tells one function of a user's from another.
    degradation = recording.degradation and (recording.degradation_id or item.content)
    key = digest((os.path.normcase(path), file.offset, channel, span, turns, degradation))
    is_plain = not turns and recording.degradation is None
    earlier = digest((file.path, file.channel, file.span, file.offset))[:16] * is_plain
    return item._replace(key=key[:16], path=path, earlier_key=earlier)


def merged(old: list[Listed], new: list[Listed]) -> tuple[list[Listed], list[Listed]]:
    """All the recordings, each in its old place, and the new ones under their ids."""
    # A call may give a file twice. Under two ids, or as two noisy copies, it is two entries.
    twins = [(item.key, item.content, basename(item.name) or row) for row, item in enumerate(new)]
    result, places = _placed(old, dict(zip(twins, new, strict=True)))
    taken = {name for item in result for name in item.names}
    own = []
    for twin, item in zip(twins, new, strict=True):
        if (place := places.setdefault(twin, len(result))) == len(result):
            result.append(Listed())
        before, given = result[place], (item.name,) * bool(item.name)
        item = item._replace(name=before.name or item.name or str(place), aliases=before.aliases)
        while not before.name and not taken.isdisjoint(item.names):
            item = item._replace(name=f"{item.name}#{place}")
        taken.update(item.names)
        if not (item.is_out_of_reach and before.is_kept):
            result[place] = item._replace(aliases=(*item.aliases, *set(given) - taken))
            taken.update(given)
        own.append(item._replace(aliases=(*item.aliases, *set(given) - {item.name})))
    return result, own


def _placed(
    old: list[Listed], new: dict[Hashable, Listed]
) -> tuple[list[Listed], dict[Hashable, int]]:
    """The place of each new recording that has one, and the old less the names that are void."""
    result, free, here = list(old), dict(enumerate(old)), next(iter(new.values())).home
    places: dict[Hashable, int] = {}
    keys = {item.earlier_key: item.key for item in new.values() if item.earlier_key}
    paths = {item.content: item.path for item in new.values() if item.content and item.path}

    def pairs(
        old_tag: Callable[[Listed], Hashable],
        new_tag: Callable[[Listed], Hashable],
        twins: Iterable[Hashable] | None = None,
    ) -> list[tuple[Hashable, int]]:
        """Give each that has no place yet the first free one with its tag."""
        twins = [twin for twin in new if twin not in places] if twins is None else twins
        waiting, found = defaultdict(list), []
        for place in reversed(free if twins else {}):
            waiting[old_tag(free[place])].append(place)
        for twin in twins:
            if (tag := new_tag(new[twin])) and waiting[tag]:
                found.append((twin, place := waiting[tag].pop()))
                places.setdefault(twin, place)
                del free[place]
        return found

    def key(item: Listed) -> str:
        return keys.get(item.key, item.key)

    def is_gone(item: Listed) -> bool:
        if item.content not in paths or not (item.path or _earlier_name(item)):
            return False
        folders = [Path()] if item.path else [Path(), *Path(paths[item.content]).parents]
        return not any(os.path.exists(folder / (item.path or item.name)) for folder in folders)

    def copied(item: Listed, name: str) -> Hashable:
        return item.content and item.home != here and not is_gone(item) and (item.content, name)

    pairs(lambda item: (item.key, item.name), lambda item: (item.key, item.name))
    pairs(key, key)
    # The store was copied with its audio, or is of a release that kept no paths.
    pairs(lambda item: copied(item, item.name), lambda item: (item.content, item.name))
    pairs(
        lambda item: copied(item, basename(item.path or _earlier_name(item))),
        lambda item: (item.content, basename(item.path or item.name)),
    )
    # Format versions 1 and 2 had no keys.
    pairs(lambda item: not item.key and item.name, lambda item: item.earlier_key and item.name)
    # What was never read, such as a mistyped path, has no claim to its name.
    pairs(
        lambda item: not (item.is_kept or item.content or os.path.exists(item.path)) and item.name,
        lambda item: item.name or (item.error and str(item.entries[0].position)),
    )
    # A file was renamed, perhaps over another.
    changed = [t for t, x in new.items() if t not in places or old[places[t]].content != x.content]
    for _, place in pairs(
        lambda item: is_gone(item) and item.content,
        lambda item: item.path and item.content,
        changed,
    ):
        result[place] = Listed()
    # Format version 3 could list a file under each name that it was given.
    firsts = {new[twin].key: place for twin, place in places.items()}
    for place, item in free.items():
        if item.key in keys:
            first = result[at := firsts[key(item)]]
            result[at], result[place] = (
                first._replace(aliases=(*first.aliases, item.name)),
                Listed(),
            )
    return result, places


def _earlier_name(item: Listed) -> str:
    """In an index that kept no paths, a name that may be a file's. An array's is its number."""
    return "" if item.home or item.name.isdigit() else item.name
