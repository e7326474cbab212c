"""What HTML loads. It takes all that any screen may need, also from templates and `noscript`."""

import re
from collections.abc import Iterator, Mapping

from longline.content.html.markup import TokenKind, attributes, tokens
from longline.content.requisites.css import Reference, css_references
from longline.content.requisites.scripts import import_map_references, module_references
from longline.core.requisites import Role

_FRAME, _MEDIA = Role.FRAME, Role.MEDIA
_SVG_HREF = {"href": _MEDIA, "xlink:href": _MEDIA}
_SOURCES: dict[str, dict[str, Role]] = {
    **{tag: {"src": _MEDIA} for tag in ("img", "audio", "source", "track", "input")},
    **{tag: {"src": _FRAME} for tag in ("iframe", "frame", "embed")},
    **{tag: {"background": _MEDIA} for tag in ("body", "table", "tr", "td", "th")},
    "video": {"src": _MEDIA, "poster": _MEDIA},
    "object": {"data": _FRAME},
    "script": dict.fromkeys(("src", *_SVG_HREF), Role.SCRIPT),
    "image": _SVG_HREF | {"src": _MEDIA},
    "use": _SVG_HREF,
    "feimage": _SVG_HREF,
}
_RELATIONS = {"stylesheet": Role.STYLE, "modulepreload": Role.MODULE, "manifest": Role.MANIFEST}
# Each script that loads lazily has its own names, such as data-src, data-lazy-srcset, data-bg and data-src-retina.
_is_lazy = re.compile(
    r"data-(?:[a-z0-9]+-){0,3}(?:src|srcset|bgset|original|lazy|echo|bg|background|poster|image|thumb)(?:-\w+)?"
).fullmatch
_looks_like_url = re.compile(r"(?:https?:)?\.{0,2}/[^<>{}\"]*|[^<>{}\"]*\.[A-Za-z]\w{1,4}(?:[?#]\S*)?").fullmatch
# A candidate's URL may hold commas, so only white space ends it.
_CANDIDATE = re.compile(r"[\s,]*+(\S++)(?:(?<=,)|[^,]*+)")
_DEEPEST_SRCDOC = 3


def html_references(html: str, depth: int = 0) -> tuple[str | None, list[Reference]]:
    """The href of its base, and what it loads."""
    base, found, script_type = None, list[Reference](), ""
    for kind, tag, source in tokens(html):
        if kind is TokenKind.RAW_TEXT and tag == "style":
            found += css_references(source.strip().removeprefix("<![CDATA["))
        elif kind is TokenKind.RAW_TEXT and tag == "script" and script_type in ("module", "importmap"):
            found += (module_references if script_type == "module" else import_map_references)(source)
        elif kind is TokenKind.START:
            values = attributes(source) if "=" in source else {}
            script_type = values.get("type", "").strip().lower()
            if tag == "base" and base is None:
                base = values.get("href")
            if tag == "iframe" and "srcdoc" in values and depth < _DEEPEST_SRCDOC:
                values.pop("src", None)
                found += html_references(values["srcdoc"], depth + 1)[1]
            found += _of_element(tag, values, script_type == "module")
    return base, found


def role_of_link(rel: str, destination: str = "") -> Role | None:
    """`destination` is what a preload is to be used as."""
    relations = rel.lower().split()
    if role := next((role for relation, role in _RELATIONS.items() if relation in relations), None):
        return role
    if "preload" in relations or ("prefetch" in relations and destination):
        return {"style": Role.STYLE, "script": Role.SCRIPT}.get(destination.lower(), _MEDIA)
    return _MEDIA if any("icon" in relation for relation in relations) else None


def _of_element(tag: str, values: Mapping[str, str], is_module: bool) -> Iterator[Reference]:
    own = _SOURCES.get(tag, {})
    if tag == "link" and (role := role_of_link(values.get("rel", ""), values.get("as", ""))):
        own = {"href": role}
    elif tag == "script" and is_module:
        own = dict.fromkeys(own, Role.MODULE)
    for name, value in values.items():
        if name in own:
            yield value, own[name]
        elif name in ("srcset", "imagesrcset"):
            yield from ((href, _MEDIA) for href in _candidates(value))
        elif name == "style" or (_is_lazy(name) and "url(" in value):
            yield from css_references(value)
        elif _is_lazy(name):
            hrefs = _candidates(value) if "set" in name else [value.strip()]
            yield from ((href, own.get("src", _MEDIA)) for href in hrefs if _looks_like_url(href))


def _candidates(srcset: str) -> list[str]:
    return [found[1].rstrip(",") for found in _CANDIDATE.finditer(srcset.rstrip(", \t\n\f\r"))]
