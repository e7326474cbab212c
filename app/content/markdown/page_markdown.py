"""A page's text as CommonMark, with GitHub's tables. turbohtml writes it, from a tree that needs no raw HTML."""

import re

from turbohtml import Element, Markdown, Text

from longline.content.html.page import tree_of
from longline.content.markdown.addresses import Addresses
from longline.content.markdown.clean_tree import clean_tree
from longline.content.markdown.headings import heading_attributes
from longline.content.markdown.tables import square_tables
from longline.content.text.meaning import STRUCK
from longline.content.text.selection import select_blocks
from longline.core.plain_text import plain
from longline.core.settings.site_rules import NO_SITE_RULES, SiteRules

_STYLE = Markdown(
    links=Markdown.Links(autolink=False),
    tables=Markdown.Tables(header="detect", cell_blocks="text"),
    converters={"del": lambda _, text: STRUCK + text + STRUCK},
)
# Two escapes are ours. They pass the writer as control characters, of which the tree has no others.
_TAG_START = re.compile(r"<(?=[A-Za-z/!?])")  # some renderers take no backslash before it
_WITHIN_A_WORD = re.compile(r"(?<=[^\W_])_(?=[^\W_])")  # needs none, and snake_case should stay searchable
_STYLE_AS_HTML = re.compile("<(?:em|strong|code)>")  # a third character keeps this from matching within code


def markdown_of(
    html: str, url: str, charset: str = "utf-8", extractor: str = "fast", rules: SiteRules = NO_SITE_RULES
) -> str:
    return write_markdown(page_tree(html, url, charset, extractor, rules))


def page_tree(
    html: str, url: str, charset: str = "utf-8", extractor: str = "fast", rules: SiteRules = NO_SITE_RULES
) -> Element:
    """The blocks of that extractor's text, their pictures, and the main heading even where the title repeats it."""
    document = tree_of(html, url)
    headings = heading_attributes(document)
    tree = clean_tree(select_blocks(document, url, extractor, rules=rules), Addresses(document, url, charset), headings)
    square_tables(tree)
    return tree


def text_tree(text: str) -> Element:
    """For a document that has no markup to keep."""
    tree = Element("div")
    for lines in re.split(r"\n\s*\n", text.strip()):
        tree.append(paragraph := Element("p"))
        for number, line in enumerate(lines.split("\n")):
            paragraph.extend([Element("br")] * bool(number) + [Text(plain(" ".join(line.split())))])
    return tree


def write_markdown(tree: Element) -> str:
    """This changes the tree."""
    for code in list(tree.iter_elements("code")):
        # Even in code, "]:" makes a definition of a link that starts a line, and renderers differ on \| in a cell.
        if ("]:" in code.text and code.closest("a")) or ("\\|" in code.text and code.closest("td, th")):
            code.unwrap()
    tree.normalize()
    for element in (tree, *tree.iter_elements()):
        for node in element:
            if isinstance(node, Text) and element.tag == "code":
                node.data = node.data.replace("<", "<\x03")
            elif isinstance(node, Text):
                node.data = _WITHIN_A_WORD.sub("\x02", _TAG_START.sub("<\x01", node.data))
    written = tree.to_markdown(_STYLE)
    for styles in ("em, strong", "code"):  # the writer turns to HTML where signs would fail, as in un**(done)**ness
        if _STYLE_AS_HTML.search(written):
            for holder in {mark.closest(":not(a, del, em, strong, code)") for mark in tree.select(styles)}:
                if holder is not None and _STYLE_AS_HTML.search(holder.to_markdown(_STYLE)):
                    holder.strip_tags(styles)
            written = tree.to_markdown(_STYLE)
    if _STYLE_AS_HTML.search(written):  # rarely, it does so only in the context of other blocks
        tree.strip_tags("em, strong")
        written = tree.to_markdown(_STYLE)
    return written.replace("\\<\x01", "&lt;").replace("\x02", "_").replace("\x03", "")
