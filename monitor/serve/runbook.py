"""The runbook, which alerts link to."""

import re
from functools import cache
from itertools import pairwise
from pathlib import Path

from markdown_it import MarkdownIt
from markupsafe import Markup

_PACKAGED = Path(__file__).with_name("runbook.md")
_IN_CHECKOUT = Path(__file__).parents[2] / "docs" / "runbook.md"


@cache
def runbook_html() -> Markup:
    """Each heading has the anchor that it has on GitHub."""
    source = (_PACKAGED if _PACKAGED.exists() else _IN_CHECKOUT).read_text(encoding="utf-8")
    markdown = MarkdownIt("js-default")
    tokens = markdown.parse(source)
    for token, following in pairwise(tokens):
        if token.type == "heading_open":
            token.attrSet("id", re.sub(r"[^\w -]", "", following.content.lower()).replace(" ", "-"))
        for child in following.children or ():
            # The manual's other pages are not served, so a link to one only names it.
            target = str(child.attrs.get("href", "#"))
            if not target.startswith(("#", "https://")):
                child.attrs = {"title": f"In calmon's manual: docs/{target}"}
    return Markup(markdown.renderer.render(tokens, markdown.options, {}))
