"""What CSS loads."""

import re
from collections.abc import Iterator
from functools import lru_cache

import tinycss2
from tinycss2 import ast

from longline.core.requisites import Role

Reference = tuple[str, Role]  # an href, as it is written

_may_load = re.compile(r"url\(|@import|image-set\(|src\(|\\", re.IGNORECASE).search
_TAKE_STRINGS = frozenset({"url", "src", "image-set", "-webkit-image-set"})
_LONGEST_REMEMBERED = 200_000  # a site repeats its style elements on every page, and the parser is slow


def css_references(css: str) -> tuple[Reference, ...]:
    """Of a sheet, or of a style attribute."""
    if not _may_load(css):
        return ()
    return _remembered(css) if len(css) <= _LONGEST_REMEMBERED else _references(css)


def _references(css: str) -> tuple[Reference, ...]:
    return tuple(one for one in _walk(css) if one[0][:5].lower() != "data:")


_remembered = lru_cache(maxsize=64)(_references)


def _walk(css: str) -> Iterator[Reference]:
    """With a stack of its own, as blocks may nest without end."""
    stack = [(iter(tinycss2.parse_component_value_list(css, skip_comments=True)), False)]
    rule = None
    while stack:
        nodes, takes_strings = stack[-1]
        node = next(nodes, None)
        if node is None:
            stack.pop()
        elif isinstance(node, ast.AtKeywordToken):
            rule = node.lower_value
        elif isinstance(node, ast.URLToken) or (
            isinstance(node, ast.StringToken) and (takes_strings or rule == "import")
        ):
            if rule not in ("namespace", "supports", "document", "-moz-document"):  # there a URL is only a name
                yield node.value, Role.STYLE if rule == "import" else Role.MEDIA
            rule = "supports" if rule == "import" else rule  # what follows an import's URL is its conditions
        elif isinstance(node, ast.FunctionBlock):
            stack.append((iter(node.arguments), node.lower_name in _TAKE_STRINGS))
        elif isinstance(node, ast.CurlyBracketsBlock):
            rule = None
            stack.append((iter(node.content), False))
        elif node == ";":
            rule = None
