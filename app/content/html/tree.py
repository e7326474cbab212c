"""Build a page's tree with the fast parser, within bounds."""

from turbohtml import Document, parse

from longline.content.markup_limits import MAX_DEPTH, first_tags

# A browser reopens unclosed formatting in every later block, so one tag can make 17 elements. A large page is
# therefore parsed in growing steps, none of which can add more than about 110 MB.
_SAFE_TAGS = 15_000
_TAG_STEP = 50_000
MAX_TAGS = 200_000
MAX_ELEMENTS = 300_000
_DEEPEST = f"boolean({'/*' * MAX_DEPTH})"


def build_tree(text: str, notes: list[str]) -> Document:
    """Parse `text`, or as much of it as the limits allow, and add any cut to `notes`."""
    if len(text) <= 3 * _SAFE_TAGS or (tags := text.count("<")) <= _SAFE_TAGS:
        return _parse(text)
    allowed = _SAFE_TAGS
    while True:
        sound, allowed = allowed, (allowed // _TAG_STEP + 1) * _TAG_STEP
        document = _parse(first_tags(text, allowed) if tags > allowed else text)
        if document.xpath(f"count(//*) > {MAX_ELEMENTS}"):
            del document
            notes.append(f"page cut at {sound:,} tags: it makes over {MAX_ELEMENTS:,} elements")
            return _parse(first_tags(text, sound))
        if tags <= allowed:
            return document
        too_deep = document.xpath(_DEEPEST)  # each further tag would cost a walk up all the levels
        if too_deep or allowed >= MAX_TAGS:
            cause = f": it nests deeper than {MAX_DEPTH} levels" if too_deep else ""
            notes.append(f"page cut at {allowed:,} tags{cause}")
            return document
        del document  # before the next one is built


def _parse(text: str) -> Document:
    # Declared shadow roots stay in the tree as templates, where their links can be found.
    return parse(text, positions=False, allow_declarative_shadow_roots=False)
