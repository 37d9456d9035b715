"""The parts of a self-contained page. Each escapes the text that it is given."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Callable, Iterable, Sequence
from html import escape
from importlib.util import find_spec
from io import BytesIO
from typing import TYPE_CHECKING

from voxlr._core import PathLike, atomic_write

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1b1b1b; background: #fff;
       max-width: 58rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h2 { margin-top: 2rem; border-bottom: 1px solid #ccc; }
h2, h3 { break-after: avoid; }
p, .facts td { white-space: pre-line; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; break-inside: avoid; }
th, td { padding: .25rem 1.5rem .25rem 0; border-bottom: 1px solid #e4e4e4; text-align: right; }
th:first-child, td:first-child { text-align: left; }
.cautions { background: #fff4e0; border-left: 4px solid #c77700; padding: .75rem 1rem .75rem 2rem; }
.facts { width: 100%; }
.facts th, .facts td { text-align: left; vertical-align: top; padding-right: .5rem; }
.facts th { width: 12rem; }
.finding { font-size: 1.15rem; border: 2px solid #1b1b1b; padding: .75rem 1rem; }
figure { display: inline-block; vertical-align: top; width: 27rem; max-width: 100%;
         margin: 0 1rem 1rem 0; break-inside: avoid; }
figure.strip { display: block; width: 100%; margin: .5rem 0 1rem; break-before: avoid; }
img { width: 100%; }
figcaption { font-size: .875rem; color: #444; }
@page { margin: 18mm 15mm; @bottom-right { content: counter(page) " of " counter(pages); } }
@media print { html { font-size: 9.5pt; } body { font-size: 1rem; margin: 0; padding: 0; }
               figure { width: 46%; } }
"""


def check_matplotlib() -> None:
    """Fail before any long work."""
    if find_spec("matplotlib") is None:
        raise ImportError("a report needs matplotlib: pip install 'voxlr[plot]'")


def write_page(path: PathLike, title: str, parts: Iterable[str]) -> None:
    """Write a whole document, which may load and run nothing."""
    policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
    head = [
        '<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
        tag("title", title),
        f"<style>{_STYLE}</style>",
    ]
    body = [tag("h1", title), *parts]
    lines = ["<head>", *head, "</head>", "<body>", *body, "</body>"]
    text = "\n".join(["<!DOCTYPE html>", '<html lang="en">', *lines, "</html>", ""])
    with atomic_write(path) as file:
        file.write(text.encode("utf-8", "replace"))


def tag(name: str, text: object, style: str | None = None) -> str:
    """One element of plain text."""
    opening = name if style is None else f'{name} class="{style}"'
    return f"<{opening}>{escape(str(text))}</{name}>"


def cautions(texts: Sequence[str]) -> str:
    """A list that stands out, or nothing."""
    items = "".join(tag("li", f"{text[0].upper()}{text[1:]}.") for text in texts)
    return f'<ul class="cautions">{items}</ul>' if texts else ""


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A table with one row of headings."""
    cells = [[tag("th", text) for text in header], *([tag("td", x) for x in row] for row in rows)]
    return "<table>" + "\n".join(f"<tr>{''.join(row)}</tr>" for row in cells) + "</table>"


def facts(rows: Iterable[tuple[str, object]]) -> str:
    """A table of names and their values."""
    cells = (f"<tr>{tag('th', name)}{tag('td', value)}</tr>" for name, value in rows)
    return '<table class="facts">' + "\n".join(cells) + "</table>"


def figure(name: str, caption: str, draw: Callable[[Axes], object], *, strip: bool = False) -> str:
    """What `draw` puts on new axes, as an image within the page. pyplot's state is left alone."""
    from matplotlib.figure import Figure

    canvas = Figure(figsize=(9, 1) if strip else (4.8, 4.2), layout="constrained")
    image, opening = BytesIO(), '<figure class="strip">' if strip else "<figure>"
    draw(canvas.add_subplot())
    canvas.savefig(image, format="png", dpi=180, metadata={"Software": None})
    source = f"data:image/png;base64,{b64encode(image.getvalue()).decode()}"
    return (
        f'{opening}<img alt="{escape(name)}" src="{source}">'
        f"<figcaption>{tag('b', name + '.')} {escape(caption)}</figcaption></figure>"
    )
