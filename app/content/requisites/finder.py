"""From a body to the URLs that it needs."""

from collections.abc import Iterable
from contextlib import suppress

from tinycss2.bytes import decode_stylesheet_bytes

from longline.content import decoding
from longline.content.html.charset import decode_html
from longline.content.html.directives import header_links
from longline.content.html.link_resolver import MAX_HREF_LENGTH, LinkResolver
from longline.content.requisites.css import Reference, css_references
from longline.content.requisites.html import html_references, role_of_link
from longline.content.requisites.scripts import manifest_references, module_references
from longline.core.http.headers import Headers
from longline.core.http.media_types import HTML_TYPES
from longline.core.requisites import Needs, Role, joined
from longline.core.urls.resolve import BadUrl, escape_header, resolve

_MARKUP_TYPES = (None, "image/svg+xml", *HTML_TYPES)


def needs_of_page(html: str, url: str, charset: str, headers: Headers) -> Needs:
    href, references = html_references(html)
    base = url
    with suppress(BadUrl):
        base = resolve(href, url, charset) if href and len(href) <= MAX_HREF_LENGTH else url
    links = header_links(map(escape_header, headers.get_all("link")))
    announced = [(link, role) for link, rel, _ in links if (role := role_of_link(rel))]
    return joined(_resolved(references, base, charset), _resolved(announced, url, "utf-8"))


def needs_of_requisite(body: bytes, url: str, headers: Headers, role: Role) -> Needs:
    """HTML counts only in a frame: in place of a sheet or a picture it is an error page, and loads nothing."""
    media_type = headers.media_type()
    if role is Role.FRAME and media_type in _MARKUP_TYPES:
        html, charset = decode_html(body, headers.content_type(), url)
        return needs_of_page(html, url, charset, headers)
    references: Iterable[Reference] = ()
    if media_type == "text/css" or (role is Role.STYLE and media_type not in HTML_TYPES):
        references = css_references(decode_stylesheet_bytes(body, decoding.header_label(headers.content_type()))[0])
    elif role in (Role.MODULE, Role.MANIFEST) and media_type not in HTML_TYPES:
        read = module_references if role is Role.MODULE else manifest_references
        references = read(body.decode("utf-8-sig", "replace"))
    return _resolved(references, url, "utf-8")


def _resolved(references: Iterable[Reference], base: str, charset: str) -> Needs:
    resolver, by_role = LinkResolver(base, charset), dict[Role, Needs]()
    for href, role in dict.fromkeys(references):
        if href.strip()[:1] not in ("", "#") and (found := resolver.find(href)):
            by_role.setdefault(role, {})[found[1]] = role
    return joined(*by_role.values())
