"""Which column of a trial, key or score list is which."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from voxlr._validation import check_choice
from voxlr.io._columns import to_number
from voxlr.io._table import Table, filled_width, match_names, simplify

NONTARGET, TARGET, SPOOF = 0, 1, 2
LABELS = {
    **dict.fromkeys(("target", "tgt", "tar", "true", "genuine", "same", "yes", "1"), TARGET),
    **dict.fromkeys(("nontarget", "non", "imp", "impostor", "imposter", "false"), NONTARGET),
    **dict.fromkeys(("different", "no", "0", "-1"), NONTARGET),
    **dict.fromkeys(("spoof", "attack"), SPOOF),
}


def _with_suffixes(*stems: str) -> tuple[str, ...]:
    suffixes = "", "id", "name", "file", "path", "wav", "utt", "utterance", "segment", "speaker"
    return tuple(stem + suffix for stem in stems for suffix in suffixes)


_ALIASES = {
    "model": (
        *_with_suffixes("model", "enrol", "enroll", "enrolment", "enrollment", "claimed"),
        *("biorefsubjectid", "reference", "ref", "speaker", "speakerid", "spk"),
        *("utt1", "file1", "path1", "id1"),
    ),
    "test": (
        *("probekey", "probetemplateid"),
        *_with_suffixes("test", "segment", "seg", "probe"),
        *("utterance", "utt", "filename", "utt2", "file2", "path2", "id2"),
    ),
    "score": ("score", "scores", "llr", "llrs", "similarity", "asvscore", "cosine"),
    "label": (
        *("label", "labels", "targettype", "target", "istarget", "asvlabel", "truth"),
        *("groundtruth", "key", "class"),
    ),
    "side": ("side",),
    "test_speaker": ("probesubjectid", "realid"),
    "attack": ("probeattacktype",),
}
_SEXES, _SIDES = {"f", "m"}, {"a", "b"}
Columns = Mapping[str, int | str]


@dataclass(frozen=True)
class Layout:
    """The column of each role, the first row of data, the header's names, and the rows passed."""

    roles: dict[str, int]
    first: int
    names: list[str]
    unexplained: list[list[str]]


def find_layout(table: Table, columns: Columns | None, need: str | None) -> Layout:
    """Take the roles from `columns`, the header or the values. The role `need` must be there."""
    for role in columns or {}:
        check_choice(role, "a key of columns", _ALIASES)
    named = {role: name for role, name in (columns or {}).items() if isinstance(name, str)}
    aliases = _ALIASES | {role: (simplify(name),) for role, name in named.items()}
    numbered = {role: index for role, index in (columns or {}).items() if role not in named}

    header = table.find_header(aliases, least=2)
    if header is None and named:
        header = table.find_header({role: aliases[role] for role in named}, least=1)
    names = None if header is None else _header_names(table, header)
    if header is not None and names is not None:
        roles = match_names(names, aliases)
        if missing := [name for role, name in named.items() if role not in roles]:
            raise ValueError(f"its header has no {missing[0]!r} among {', '.join(names)}")
        chosen = numbered | {role: roles[role] for role in named}
        roles = {role: index for role, index in roles.items() if index not in chosen.values()}
        layout = Layout(roles | chosen, header + 1, names, [])  # type: ignore[arg-type]
        if len(names) == 3 and len(set(layout.roles) & {"model", "test"}) == 1:
            layout = _complete_ids(layout)
    elif named:
        raise ValueError(f"it has no header with {', '.join(map(repr, named.values()))}")
    else:
        layout = _from_values(table, numbered, need)  # type: ignore[arg-type]
    _check(layout, need)
    return layout


def to_label(text: str) -> int | None:
    """The class that a label's text stands for."""
    number = to_number(text)
    return LABELS.get(f"{number:g}" if np.isfinite(number) else simplify(text))


def _header_names(table: Table, header: int) -> list[str] | None:
    """The names in a row, unless it proves to be data or a title."""
    names = table.head[header][: filled_width(table.head[header])]
    if table.separator is None and names[0] == "#":
        names = names[1:]
    # R writes row names under no heading.
    if len(names) == table.width - 1 and all(row[0].isdigit() for row in table.head[header + 1 :]):
        return ["", *names]
    is_data = any(np.isfinite(to_number(name)) for name in names)
    is_ragged = table.separator is None and len(names) != table.width
    return None if is_data or is_ragged or len(names) < table.width else names


def _complete_ids(layout: Layout) -> Layout:
    """Of three columns with one id and a value, the third is the other id."""
    free = set(range(3)) - set(layout.roles.values())
    role = "model" if "test" in layout.roles else "test"
    if len(free) == 1 and {"score", "label"} & set(layout.roles):
        layout.roles[role] = free.pop()
    return layout


def _from_values(table: Table, roles: dict[str, int], need: str | None) -> Layout:
    width = table.width
    rows = [row for row in table.head + table.spread if filled_width(row) == width]
    rows = [row for row in rows if row[0][:1] != "#"]
    if not roles:
        # A title or a header with unknown names may come first, so judge by the rows after it.
        body = rows[min(len(rows) // 2, 5) :]
        roles = _guess([[row[index] for row in body] for index in range(width)], need)
    if not all(isinstance(index, int) and 0 <= index < width for index in roles.values()):
        raise ValueError(f"it has {width} columns, counted from 0")

    def is_data(row: list[str]) -> bool:
        if row[0][:1] == "#" or filled_width(row) != width:
            return False
        # "nan" is a score that the reader must refuse, not a heading.
        score = row[roles["score"]] if "score" in roles else "0"
        has_score = bool(re.search(r"\d|^[-+]?(nan|inf|n/?a$|null|none)", score.lower()))
        return has_score and ("label" not in roles or to_label(row[roles["label"]]) is not None)

    first = next((index for index, row in enumerate(table.head) if is_data(row)), 0)
    passed = [row for row in table.head[:first] if row[0][:1] != "#"]
    return Layout(roles, first, [f"column {index}" for index in range(width)], passed)


def _guess(columns: list[list[str]], need: str | None) -> dict[str, int]:
    """The roles in the layouts of VoxCeleb, VoxSRC, Kaldi, NIST and bob."""
    width, last = len(columns), len(columns) - 1
    kinds = [_kind(column) for column in columns]
    if width >= 7 and kinds[last] in ("real", "whole") and "sex" in kinds[2:-4]:
        sex = kinds.index("sex", 2)
        side = {"side": sex + 3} if kinds[sex + 3] == "side" else {}
        return {"model": sex + 1, "test": sex + 2, "score": last, **side}
    if width == 3 and kinds[1] == "sex":
        return {"model": 0, "test": 2}

    roles = {}
    free = list(range(width))

    def assign(role: str, kind: str, among: list[int]) -> None:
        matches = [
            index for index in dict.fromkeys(among) if index in free and kinds[index] == kind
        ]
        if role not in roles and matches:
            if len(matches) > 1:
                raise ValueError(f"both column {matches[0]} and {matches[1]} could be the {role}")
            roles[role] = matches[0]
            free.remove(matches[0])

    assign("label", "label", free)
    if width > 3 or (width == 3 and not roles and need != "label") or (width == 2 and roles):
        assign("score", "real", [free[0], free[-1]])
    if width == 2 and "real" in kinds and not roles:
        assign("score", "real", free)
        assign("label", "binary", free)
    if len(free) == 3 and kinds[2] == "side" and width > 3:
        assign("side", "side", [2])
    if len(free) == 3 and (need != "score" or "score" in roles):
        assign("label", "binary", [free[0], free[-1]])
    if len(free) > 2 and need != "label":
        assign("score", "whole", [last] if width > 3 else [0, last])
        assign("score", "binary", [0, last] if need == "score" else [])
    if len(free) == 3 and kinds[2] == "side":
        assign("side", "side", [2])

    if len(free) == 2:
        return {"model": free[0], "test": free[1], **roles}
    if not free:
        return roles
    if width in (4, 5) and roles == {"score": last}:
        return {"model": 0, "test_speaker": last - 2, "test": last - 1, "score": last}
    raise ValueError(f"its {width} columns have no header, and fit no known layout")


def _kind(column: list[str]) -> str:
    """What nearly all of a column's values look like."""

    def mostly(flags: list[bool]) -> bool:
        return sum(flags) > 0.5 * len(flags)

    lowered = [text.lower() for text in column]
    if set(lowered) <= _SEXES:
        return "sex"
    if set(lowered) <= _SIDES:
        return "side"
    numbers = [to_number(text) for text in column]
    is_number = [not np.isnan(number) for number in numbers]
    if not mostly(is_number):
        return "label" if mostly([to_label(text) is not None for text in column]) else "text"
    if any(re.match(r"0\d", text) for text in column):
        return "text"
    if set(column) <= {"0", "1", "-1"}:
        return "binary"
    return "real" if any(re.search("[.,]", text) for text in column) else "whole"


def _check(layout: Layout, need: str | None) -> None:
    roles = layout.roles
    if not all(isinstance(i, int) and 0 <= i < len(layout.names) for i in roles.values()):
        raise ValueError(f"it has {len(layout.names)} columns, counted from 0")
    if len(set(roles.values())) < len(roles):
        raise ValueError("one column has two roles")
    simple = [simplify(name) for name in layout.names]
    for role, index in roles.items():
        if simple[index] and simple.count(simple[index]) > 1:
            raise ValueError(f"it has two {role} columns named {layout.names[index]!r}")
    wanted = {"model", "test"} if need or not {"score", "label"} <= set(roles) else set()
    if need == "score" or (need == "label" and "test_speaker" not in roles):
        wanted.add(need)
    if missing := sorted(wanted - set(roles)):
        raise ValueError(f"it has no {' or '.join(missing)} among {', '.join(layout.names)}")
