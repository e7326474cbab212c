"""Shows a document's Markdown. It holds no raw HTML, loads no picture, and links only to the web."""

import re
from collections.abc import Sequence
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markupsafe import Markup, escape

from longline.core.plain_text import plain

MOST_SHOWN = 100_000  # characters

_is_web_url = re.compile(r"https?://", re.IGNORECASE).match


class _Renderer(RendererHTML):
    def image(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        return f"<i>[Picture: {escape(tokens[idx].content)}]</i>" if tokens[idx].content else "<i>[Picture]</i>"

    def link_open(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        url = str(tokens[idx].attrs.get("href"))
        return f'<a href="{escape(url)}" rel="noopener noreferrer nofollow">' if _is_web_url(url) else "<a>"

    def renderToken(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        token = tokens[idx]
        token.attrs.pop("style", None)  # a column's alignment, which the page's policy would refuse
        if token.type in ("heading_open", "heading_close"):  # below the console's own
            token.tag = f"h{min(int(token.tag[1]) + 2, 6)}"
        return super().renderToken(tokens, idx, options, env)


_markdown = MarkdownIt("js-default", {"html": False}, renderer_cls=_Renderer)


def as_safe_html(markdown: str) -> Markup:
    return Markup(plain(_markdown.render(markdown[:MOST_SHOWN])))
