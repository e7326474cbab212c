"""Rewrites a page's tree so that its bare text says what a reader sees, or a screen reader says, and says it once.

The text and the Markdown are both read from the result.
"""

import re
from collections.abc import Callable
from itertools import islice

from turbohtml import Document, Element, Node, Text

from longline.content.text.blocks import CELLS, HEADINGS
from longline.content.text.code_listings import clean_listing, element_children, has_over, unwrap_listing
from longline.content.text.element_roles import is_hidden
from longline.content.text.layout import shown_strings
from longline.content.text.tabs import label_aria_tabs, label_radio_tabs

STRUCK = "~~"
_MOST_REWRITES = 50_000
_MOST_TAB_SETS = 200  # each is a search of what is around it
_LONGEST_SCRIPT = 40  # characters, of a superscript or subscript
_LONGEST_ALT = 40  # of a picture that stands for a word
_LONGEST_HEADING = 1000
_DEEPEST_FORMULA = 30
_NO_EXPONENT = re.compile(r"st|nd|rd|th|[eè](?:r|re|me)?|[oaºª]|TM|SM|MD|\W+|\[.*\]")
_FOOTNOTE_MARK = re.compile(r"\d{1,3}(?:\s?[,–-]\s?\d{1,3})*|[a-z]")
_END_OF_WORDS = re.compile(r"(?:[^\W\d]{4}|[.,;:!?\"”’»]|\b(?:19|20)\d\d)\Z")
_FUNCTIONS = ("sinh", "cosh", "tanh", "inch", "metre", "meter", "mile", "foot", "feet")  # longer words with exponents
_WHOLE_PRICE = re.compile(r"[$€£¥]\s?[\d,]+\Z")
_is_simple = re.compile(r"[-−+]?(?:\d+(?:\.\d+)?|\w+)|\(.*\)").fullmatch
_is_anchor_sign = re.compile(r"[\s#¶§🔗⚓∞\u200b\ue000-\uf8ff\ufe0f]*|(?i:permalink.*|link|anchor)").fullmatch
_PICTURE_OF_TEXT = re.compile(r"emoji|smil|math|latex|formula|equation|\btex\b")
_MATHML = {"msup": "{}^{}", "msub": "{}_{}", "msubsup": "{}_{}^{}", "mfrac": "{}/{}", "mroot": "{}^(1/{})"}
_OTHERS = "[role=tablist], [role=checkbox], [style*=line-through], .line-through, .headerlink, div.fragment"


def spell_out(document: Document) -> None:
    tab_sets = 0
    for element in islice(document.select(_OTHERS), _MOST_REWRITES):
        if (role := element.attr("role")) == "tablist":
            if (tab_sets := tab_sets + 1) <= _MOST_TAB_SETS:
                label_aria_tabs(element)
        elif role == "checkbox":
            element.insert(0, _tick(element.attr("aria-checked") == "true"))
        elif element.has_class("headerlink"):
            if _is_anchor_sign(element.text):
                element.extract()
        elif element.has_class("fragment"):
            if lines := element.select("div.line"):  # code as Doxygen writes it
                element.clear()
                element.extend(lines)
                element.tag = "pre"
        elif element.select_one("p, div, li, del") is None:
            element.wrap_children(Element("del"))
    for element in list(islice(document.iter_elements(_REWRITES), _MOST_REWRITES)):
        if element.parent is not None and (rewrite := _REWRITES.get(element.tag)):
            rewrite(element)


def _superscript(element: Element) -> None:
    """10<sup>6</sup> is 10^6, but a footnote mark is [6]."""
    text, before = element.text.strip(), _text_before(element)
    if not text or len(text) > _LONGEST_SCRIPT or _NO_EXPONENT.fullmatch(text):
        return
    linked = element.select_one("a[href]") is not None or (element.parent or element).matches("a[href*='#']")
    after_words = _END_OF_WORDS.search(before) and not before.endswith(_FUNCTIONS)
    if linked or ((after_words or not before.strip()) and _FOOTNOTE_MARK.fullmatch(text)):
        _enclose(element, "[", "]")
    elif _WHOLE_PRICE.search(before) and len(text) == 2 and text.isdecimal():
        _enclose(element, ".", "")
    elif before[-1:].strip():
        _enclose(element, *(("^", "") if _is_simple(text) else ("^(", ")")))


def _subscript(element: Element) -> None:
    """H<sub>2</sub>O reads well as it is; 101<sub>2</sub> and x<sub>i</sub> do not."""
    text, last = element.text.strip(), _text_before(element)[-1:]
    if last.isalnum() and 0 < len(text) <= _LONGEST_SCRIPT and (last.isdigit() or not text.isdecimal()):
        _enclose(element, *(("_", "") if _is_simple(text) else ("_(", ")")))


def _struck(element: Element) -> None:
    if element.select_one("del, s, strike") is None and (text := " ".join(_visible(element).split())):
        raw = element.text
        if raw[:1].isspace():
            element.insert_before(Text(" "))
        if raw[-1:].isspace() or isinstance(element.next_sibling, Element):
            element.insert_after(Text(" "))
        element.tag = "del"
        element.set_text(STRUCK + text + STRUCK)


def _formula(math: Element) -> None:
    """Its TeX takes the place of the MathML, and of the twin that is drawn for the eye."""
    source = math.select_one("annotation[encoding*=tex i]")
    text = source.text if source is not None else math.attr("alttext") or _linear(math, _DEEPEST_FORMULA)
    whole = math
    for wrapper in islice(math.ancestors, 2):
        if not isinstance(wrapper, Element) or has_over(5, wrapper) or not wrapper.tag.startswith(("span", "mjx-")):
            break
        others = (node for node in wrapper if node != whole and (isinstance(node, Element) or node.text.strip()))
        if not all(isinstance(node, Element) and node.matches("[aria-hidden=true], img, svg") for node in others):
            break
        whole = wrapper
    whole.replace_with(_code(text))


def _linear(node: Node, depth: int) -> str:
    if not isinstance(node, Element) or not depth or not (children := element_children(node)):
        return node.text.strip()
    parts = [_linear(child, depth - 1) for child in children if not child.tag.startswith("annotation")]
    if (pattern := _MATHML.get(node.tag)) and pattern.count("{}") == len(parts):
        return pattern.format(*(part if _is_simple(part) else f"({part})" for part in parts))
    if node.tag == "msqrt":
        return f"√({''.join(parts)})"
    return {"mtr": ", ", "mtable": "; "}.get(node.tag, "").join(parts)


def _script(script: Element) -> None:
    if (script.attr("type") or "").startswith("math/tex"):
        for before in islice(script.previous_siblings, 2):
            if isinstance(before, Element) and before.matches("[class^=MathJax]"):
                before.clear()
        script.replace_with(_code(script.text))


def _checkbox(field: Element) -> None:
    listed = field.attr("type") == "checkbox" and field.closest("li, td, th, p, label") is not None
    if listed and "toggle" not in (field.attr("class") or "") and not is_hidden(field):
        field.replace_with(_tick(field.attr("checked") is not None))


def _picture(image: Element) -> None:
    """One that stands for a word, in a sentence or as a sign, is that word."""
    if not (alt := (image.attr("alt") or "").strip()):
        return
    before, after = image.previous_sibling, image.next_sibling
    in_sentence = type(before) is Text and type(after) is Text and before.data.strip() and after.data.strip()
    is_sign = len(alt) < 3 and not alt.isascii()
    if is_sign or (in_sentence and len(alt) <= _LONGEST_ALT) or _PICTURE_OF_TEXT.search(image.attr("class") or ""):
        image.replace_with(Text(alt))


def _table(table: Element) -> None:
    if next(table.iter_elements("table"), None) is not None:
        return
    unwrap_listing(table)
    if table.tag == "pre":
        clean_listing(table)
    for cell in table.iter_elements(CELLS):
        if len(cell) and next(cell.iter_elements(("img", "svg", "i", "span")), None) is not None:
            _name_icon(cell)


def _name_icon(cell: Element) -> None:
    """A cell that holds only an icon says what the icon is called."""
    if cell.text.strip() and (
        len(cell.text) > _LONGEST_ALT or cell.select_one("svg, [class*=r-only], [class*=hidden]") is None
    ):
        return
    inner = list(cell.iter_elements())
    labels = (element.attr(name) for element in inner for name in ("alt", "aria-label", "title"))
    label = (next(filter(None, labels), "") or cell.text).strip()
    if 0 < len(label) <= _LONGEST_ALT and not _visible(cell).strip():
        link = cell.select_one("a[href]")
        (cell if link is None else link).set_text(label)


def _heading(heading: Element) -> None:
    """Without its permalink and its "[edit]"."""
    if len(whole := heading.text.strip()) > _LONGEST_HEADING:
        return
    following = heading.next_sibling
    beside = [following] if isinstance(following, Element) and following.tag in ("a", "span") else []
    for part in (*heading.iter_elements(("a", "span")), *beside):
        text = part.text.strip()
        if part.tag == "a" and "#" in (part.attr("href") or "") and _is_anchor_sign(text):
            litter = bool(text)
        else:
            litter = text[:1] == "[" and text[-1] == "]" and (part.tag == "a" or part.select_one("a") is not None)
            litter = litter and not text[1:-1].isdecimal()
        if litter and text != whole:
            part.extract()


def _sublist(inner: Element) -> None:
    """A list that stands directly in a list belongs to the item before it."""
    if isinstance(outer := inner.parent, Element) and outer.tag in ("ul", "ol"):
        item = next((node for node in islice(inner.previous_siblings, 10) if isinstance(node, Element)), None)
        if item is not None and item.tag == "li":
            item.append(inner.extract())


def _visible(element: Element) -> str:
    for inner in list(element.iter_elements()):
        if is_hidden(inner):
            inner.extract()
    return element.text if shown_strings(element) else ""


def _text_before(element: Element) -> str:
    node: Node = element
    if element.previous_sibling is None and isinstance(parent := element.parent, Element):
        node = parent if parent.tag in ("a", "span", "i", "em", "b", "small") else element
    return "" if (before := node.previous_sibling) is None else before.text[-20:]


def _enclose(element: Element, opening: str, closing: str) -> None:
    element.insert(0, Text(opening))
    element.append(Text(closing))


def _tick(ticked: bool) -> Text:
    return Text("☑ " if ticked else "☐ ")


def _code(text: str) -> Element:
    code = Element("code")
    code.append(Text(text.strip()))
    return code


_REWRITES: dict[str, Callable[[Element], None]] = {
    "sup": _superscript, "sub": _subscript, "del": _struck, "s": _struck, "strike": _struck, "math": _formula,
    "script": _script, "input": _checkbox, "img": _picture, "table": _table, "pre": clean_listing,
    "label": label_radio_tabs, "ul": _sublist, "ol": _sublist, **dict.fromkeys((*HEADINGS, "dt"), _heading),
}  # fmt: skip
