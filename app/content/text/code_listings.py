"""Rewrites highlighted code as a plain <pre>, without line numbers, buttons or the label of its language."""

import re
from collections.abc import Sequence
from itertools import islice

from turbohtml import Element, Node, Text

_LANGUAGE_CLASS = re.compile(
    r"(?:^|\s)(?:language-|lang-|highlight-(?:source-|text-)?|brush:\s*|sourceCode\s+(?!sourceCode))([^\s;]+)"
)
_is_language = re.compile(r"[a-z][a-z0-9+#._-]{0,29}").fullmatch
_NO_LANGUAGE = frozenset(("default", "none", "nohighlight", "plain", "plaintext", "text", "wrapper"))
_GUTTER = re.compile(r"line-?n[ou]|gutter|\blnt?\b|blob-num", re.IGNORECASE)
_LITERAL = re.compile(r"\b(?:m[if]?|dv|(?:hljs-|token )number|constant)\b")  # how highlighters mark a number in code
_LINE_STARTING_WITH_NUMBER = re.compile(r"\s*\d")
_LONGEST_LABEL = 30
_FEW_NODES = 12  # in the wrapper of one listing


def language_of(pre: Node) -> str:
    """Highlighters name it on the <code>, on the <pre> or on a wrapper."""
    if not isinstance(pre, Element):
        return ""
    for element in (pre.select_one("code"), pre, *islice(pre.ancestors, 2)):
        if isinstance(element, Element):
            named = [element.attr("data-language"), element.attr("data-lang")]
            for name in filter(None, named + _LANGUAGE_CLASS.findall(element.attr("class") or "")):
                if _is_language(name := name.lower()) and name not in _NO_LANGUAGE:
                    return name
    return ""


def clean_listing(pre: Element) -> None:
    if next(pre.iter_elements("pre"), None) is not None:  # one for each line, or a wrapper
        pre.tag = "div"
        return
    for inner in list(pre.iter_elements(("br", "script", "style", "button", "div"))):
        if inner.tag == "br":
            inner.replace_with(Text("\n"))
        elif inner.tag != "div":
            inner.extract()
        elif next(inner.iter_elements("div"), None) is None and not inner.text.endswith("\n"):
            inner.append(Text("\n"))
    if _LINE_STARTING_WITH_NUMBER.match(pre.text):
        _remove_line_numbers(pre)
    _remove_trimmings(pre)
    if "\n" not in pre.text.strip() and (cell := pre.closest("td, th")) is not None and _has_neighbour(cell):
        pre.tag = "code"  # so that the row stays a row
        pre.wrap(Element("div"))


def unwrap_listing(table: Element) -> None:
    """If a table only sets code beside its line numbers, make it that code."""
    numbers: list[str] = []
    code: list[Element] = []
    sure = False
    for row in table.iter_elements("tr"):
        cells = element_children(row)
        if len(cells) != 2 or next(row.iter_elements("table"), None) is not None:
            return
        found = (cells[0].attr("data-line-number") or " ".join(cells[0].stripped_strings)).split()
        named = _GUTTER.search(cells[0].attr("class") or "") is not None
        if not (_counts(found) or (named and not found)):
            return
        sure = sure or named or cells[1].select_one("pre") is not None
        sure = sure or (len(found) > 1 and cells[1].select_one("code") is not None)
        numbers += found
        code.append(cells[1])
    if not sure or (numbers and not _counts(numbers)):
        return
    if len(code) == 1 and (pre := code[0].select_one("pre")) is not None:
        parts: Sequence[Node] = [pre.extract()]
        table.tag = "div"
    else:
        parts = list(code[0]) if len(code) == 1 else [Text(cell.text.strip("\n") + "\n") for cell in code]
        table.tag = "pre"
    table.clear()
    table.extend(parts)


def has_over(children: int, parent: Node) -> bool:
    """`len` would count them all, each time."""
    try:
        parent[children]
    except IndexError:
        return False
    return True


def element_children(parent: Node) -> list[Element]:
    return [node for node in parent if isinstance(node, Element)]


def _counts(words: Sequence[str]) -> bool:
    numbers = [int(word) for word in words if word.isdecimal() and len(word) < 8]
    return len(numbers) == len(words) > 0 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))


def _remove_line_numbers(pre: Element) -> None:
    """They are elements of their own, start the lines, and count up."""
    found: list[Element] = []
    line_start = True
    for node in pre.descendants:
        if isinstance(node, Text):
            text, parent = node.data, node.parent
            numeral = text.strip().rstrip(".:|").strip().isdecimal()
            if numeral and isinstance(parent, Element) and parent != pre and not has_over(1, parent):
                names = parent.attr("class") or ""
                if _GUTTER.search(names) or (line_start and not _LITERAL.search(names)):
                    found.append(parent)
            line_start = text.rstrip(" \t").endswith("\n") or (line_start and not text.strip())
    named = all(_GUTTER.search(number.attr("class") or "") for number in found)
    if named or (len(found) > 1 and _counts([number.text.strip().rstrip(".:| ") for number in found])):
        for number in found:
            number.extract()


def _remove_trimmings(pre: Element) -> None:
    """What shares a wrapper with the code and is only its language, its line numbers or a button."""
    inner: Element = pre
    for wrapper in islice(pre.ancestors, 2):
        if not isinstance(wrapper, Element) or wrapper.tag not in ("div", "figure") or has_over(_FEW_NODES, wrapper):
            return
        for other in element_children(wrapper):
            if other == inner or other.tag not in ("span", "div", "button") or other.select_one("pre") is not None:
                continue
            words = [word for text in other.stripped_strings for word in text.lower().split()]
            label = " ".join(word for word in words if word not in ("copy", "code"))
            named = other.has_class("lang") or other.has_class("language") or label in ("", language_of(pre))
            numbers = _counts(words) and (len(words) > 1 or _GUTTER.search(other.attr("class") or ""))
            if numbers or (words and named and len(label) < _LONGEST_LABEL):
                other.extract()
        inner = wrapper


def _has_neighbour(cell: Element) -> bool:
    return cell.parent is not None and len(list(islice(cell.parent.iter_elements(("td", "th")), 2))) == 2
