"""A summary as HTML."""

from __future__ import annotations

import html
from collections.abc import Iterable, Mapping

from .._base.types import Paragraph


def as_html(paragraph: Paragraph) -> str:
    """Return lines as they are, and a table folded away."""

    def cells(tag: str, texts: Iterable[str]) -> str:
        return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)

    if not isinstance(paragraph, Mapping):
        return f'<div class="mb-3">{cells("div", paragraph)}</div>'
    rows = [cells("td", row) for row in zip(*paragraph.values(), strict=True)]
    body = "".join(f"<tr>{row}</tr>" for row in [cells("th", paragraph), *rows])
    table = f'<table class="table table-sm">{body}</table>'
    return f'<details class="mb-3"><summary>All sources</summary>{table}</details>'
