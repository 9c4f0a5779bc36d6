"""Builds HTML and SVG. Whatever did not come from `tag` is text, and is escaped."""

from collections.abc import Iterable, Sequence
from html import escape


class Markup(str):
    """What `tag` returns. Joining or formatting it gives plain text again, so a mistake shows and does not run."""


def tag(name: str, /, *children: object, **attributes: object) -> Markup:
    """None is left out. In an attribute's name `_` stands for `-`, and `cls` for `class`."""
    pairs = (("class" if key == "cls" else key.replace("_", "-"), value) for key, value in attributes.items())
    head = name + "".join(f' {key}="{escape(str(value))}"' for key, value in pairs if value is not None)
    if name in ("img", "meta"):
        return Markup(f"<{head}>")
    content = (child if isinstance(child, Markup) else escape(str(child)) for child in children if child is not None)
    return Markup(f"<{head}>{''.join(content)}</{name}>")


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], cls: str | None = None) -> Markup:
    """The headings may be none."""
    head = tag("tr", *(tag("th", heading) for heading in headings)) if headings else None
    return tag("table", head, *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows), cls=cls)


def legend(colours: dict[str, str]) -> Markup:
    """A swatch beside each name."""
    items = (tag("span", tag("i", style=f"background:{colour}"), name) for name, colour in colours.items())
    return tag("div", *items, cls="legend")


def spaced(name: str) -> str:
    """The name of a fault, a mode or a joint, for reading."""
    return name.removesuffix("_joint").replace("_", " ")


def clock(t_s: float) -> str:
    """Minutes and seconds."""
    minutes, seconds = divmod(round(max(t_s, 0), 1), 60)
    return f"{minutes:.0f}:{seconds:04.1f}"


def clipped(text: str, most: int = 2000) -> str:
    """To so many characters."""
    return text if len(text) <= most else f"{text[:most]}…"
