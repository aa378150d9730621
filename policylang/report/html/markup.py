"""HTML in which text is escaped unless it is known to be markup."""

from __future__ import annotations

from collections.abc import Iterable
from html import escape
from typing import TypeAlias

from policylang.errors import printable


class Markup(str):
    """Text that is HTML already."""

    __slots__ = ()


Content: TypeAlias = "str | Iterable[Content]"


def escaped(text: str) -> str:
    # A page can end up in a CI log, where `##[` is a command.
    return escape(printable(text)).replace("##", "#&#35;")


def markup(content: Content) -> str:
    if isinstance(content, str):
        return content if isinstance(content, Markup) else escaped(content)
    return "".join(map(markup, content))


def tag(element: str, *children: Content, **attributes: str | None) -> Markup:
    """`element` is a name with any classes, as in `div.node.full`."""
    name, *classes = element.split(".")
    given = {"class": " ".join(filter(None, classes)) or None} | attributes
    listed = "".join(
        f' {key.replace("_", "-")}="{escaped(value)}"'
        for key, value in given.items()
        if value is not None
    )
    return Markup(f"<{name}{listed}>{markup(children)}</{name}>")
