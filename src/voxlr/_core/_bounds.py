"""The least and the most speakers that a caller allows."""

from __future__ import annotations

import sys

from voxlr._core._checks import check_count


def as_bounds(
    n_speakers: int | None, min_speakers: int | None, max_speakers: int | None
) -> tuple[int, int]:
    given = {"n_speakers": n_speakers, "min_speakers": min_speakers, "max_speakers": max_speakers}
    for name, count in given.items():
        if count is not None:
            check_count(count, name)
    fewest, most = min_speakers or 1, max_speakers or sys.maxsize
    if fewest > most:
        raise ValueError(f"min_speakers is {fewest}, over max_speakers of {most}; lower it")
    if n_speakers is None:
        return fewest, most
    if not fewest <= n_speakers <= most:
        bound = "min_speakers" if n_speakers < fewest else "max_speakers"
        raise ValueError(
            f"n_speakers is {n_speakers}, but {bound} is {given[bound]}; give only one of them"
        )
    return n_speakers, n_speakers
