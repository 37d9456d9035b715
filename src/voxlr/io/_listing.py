"""The rows of one trial, key or score file."""

from dataclasses import dataclass, field

import numpy as np

from voxlr._files import PathLike
from voxlr._validation import Array
from voxlr._warnings import warn
from voxlr.io._columns import Column
from voxlr.io._layout import SPOOF, Columns, Layout, find_layout, to_label
from voxlr.io._table import Table, candidate_tables


@dataclass(frozen=True)
class Listing:
    """One file's trials. `ids` has "model", "test" and "side", as far as the file does."""

    path: PathLike
    ids: dict[str, Column]
    scores: Array | None
    classes: Array | None
    metadata: dict[str, Column] = field(default_factory=dict)
    ids_name_trials: bool = True

    def describe(self, rows: Array) -> str:
        """The ids of the first few of `rows`."""
        texts = zip(*(column.take(rows[:3]).texts() for column in self.ids.values()), strict=True)
        return ", ".join(f"({', '.join(ids)})" for ids in texts)


def read_listing(path: PathLike, columns: Columns | None, need: str | None) -> Listing:
    """Read a text list. `need` is "score" or "label" if the file must have that."""
    table, layout = _choose(path, columns, need)
    if layout.unexplained:
        warn(
            f"{path}: passed over {len(layout.unexplained)} line(s) above the trials, the first "
            f"being {' '.join(layout.unexplained[0]).strip()[:80]!r}; start a title with #"
        )
    cells = table.read(layout.first, len(layout.names), layout.roles.get("score"))
    found = {role: cells.pop(index) for role, index in layout.roles.items()}
    metadata = {
        layout.names[index]: column for index, column in cells.items() if layout.names[index]
    }
    ids: dict[str, Column] = {
        role: found[role] for role in ("model", "test", "side") if role in found
    }
    if "side" in ids:
        sides, codes = np.unique([side.lower() for side in ids["side"].values], return_inverse=True)
        ids["side"] = Column(codes[ids["side"].codes], sides.astype(object))

    classes = None
    if "label" in found:
        classes = _classes(found["label"], path)
    elif "test_speaker" in found:
        classes = (found["model"].texts() == found["test_speaker"].texts()).astype(np.int8)
        if not classes.any() and layout.names[0] == "column 0" and not columns:
            raise ValueError(
                _ambiguous(path, "it has bob's columns, but no target among them", need)
            )
    if "test_speaker" in found:
        metadata["test_speaker"] = found["test_speaker"]
    if classes is not None and "attack" in found:
        classes[found["attack"].texts() != ""] = SPOOF

    # bob's lists name no recording on the model's side, so their ids may repeat.
    listing = Listing(path, ids, found.get("score"), classes, metadata, "test_speaker" not in found)
    for role in {"model", "test"} & set(ids):
        if "" in ids[role].values:
            rows = np.flatnonzero(ids[role].texts() == "")
            raise ValueError(
                f"{path} has {len(rows)} row(s) with no {role}, such as {listing.describe(rows)}; "
                "fill them in or remove them"
            )
    return listing


def _choose(path: PathLike, columns: Columns | None, need: str | None) -> tuple[Table, Layout]:
    """The first separator under which the columns make sense."""
    tables = candidate_tables(path)
    causes: list[str] = []
    for table in tables:
        # Two columns are no way out if blanks or commas give three that are ambiguous.
        if causes and table.width < 3 and table.separator != "\t" and tables[0].separator:
            break
        try:
            return table, find_layout(table, columns, need)
        except ValueError as error:
            causes.append(str(error))
            if table.separator is not None and table.width >= 3 and table.separator != ",":
                break
    raise ValueError(_ambiguous(path, causes[0], need))


def _ambiguous(path: PathLike, cause: str, need: str | None) -> str:
    option, role = ("key_columns", "label") if need == "label" else ("columns", "score")
    return (
        f"cannot tell the columns of {path}: {cause}; name them by position or heading, as in "
        f"{option}={{'model': 0, 'test': 1, '{role}': 2}}"
    )


def _classes(labels: Column, path: PathLike) -> Array:
    classes = [to_label(text) for text in labels.values]
    if None in classes:
        code = classes.index(None)
        raise ValueError(
            f"{path} has the label {labels.values[code][:40]!r} on {np.sum(labels.codes == code)} "
            "row(s); use target, nontarget or spoof, or remove those rows"
        )
    if {"0", "-1"} <= set(labels.values):
        raise ValueError(f"{path} has both 0 and -1 as labels; keep one of them for non-targets")
    return np.array(classes, dtype=np.int8)[labels.codes]
