"""Sorts a page's blocks into the texts that fingerprints and the test for error pages compare.

Nothing here changes a page's text, so names in classes and ids may count for more than they do there.
"""

import numpy as np
from msgspec import Struct

from longline.content.text import element_roles as roles
from longline.content.text.block_facts import FRAME, LABEL, BlockFacts
from longline.content.text.blocks import HEADINGS, Block
from longline.content.text.box_tree import Numbers
from longline.content.text.element_names import named
from longline.content.text.main_text import Verdict

_FRAME_NAMES = named("menu", "footer", "advert", "notice")
_PASSING_NAMES = named("advert", "notice")  # these differ between copies of one page
_SIDEBAR_NAME = named("sidebar")
_CONTENT_NAME = named("content")
_DATA = roles.TABLE | roles.ITEM | roles.DEFINITIONS
_MANY_LINKS = 8
_SUBHEADINGS = 3
_NEAR = 12  # blocks from the headline to a product's price
_LONGEST_PRICE = 40
_ARTICLE = 1000  # bytes


class PageParts(Struct, frozen=True):
    core: list[Block] = []  # the main text, less adverts and notices
    aside: list[Block] = []  # the prose left out, less menus, adverts and notices
    dropped: list[Block] = []  # all left out around the main text, less those and sidebars; or all beside the sidebar
    entries: list[Block] = []  # lists, tables and series in the main text, and long lists of links in it or by it
    subheadings: list[Block] = []  # the first under the headline
    priced: bool = False  # a price stands by the heading
    doubtful: bool = False  # the main text may be mostly the site's template
    in_sidebar: bool = False  # the prose is beside the main heading, not under it


def sort_blocks(blocks: list[Block], facts: BlockFacts, verdicts: list[Verdict], headline: int | None) -> PageParts:
    def pick(mask: Numbers) -> list[Block]:
        return [blocks[at] for at in np.flatnonzero(mask).tolist()]

    tree, size = facts.tree, facts.size
    kept, position = np.array(verdicts) > 0, np.arange(len(blocks))
    total = size @ kept
    frame = (facts.roles & FRAME | facts.names & _FRAME_NAMES) > 0
    # "content-with-sidebar" is no sidebar.
    sidebar = (facts.roles & roles.ASIDE > 0) | (facts.names & (_SIDEBAR_NAME | _CONTENT_NAME * kept) == _SIDEBAR_NAME)
    passing = kept & (facts.names & _PASSING_NAMES > 0) & (facts.series == tree.root)
    core = kept & ~passing if 2 * (size @ passing) < total else kept
    in_sidebar = headline is not None and 2 * (size @ (kept & sidebar)) > total
    if in_sidebar:
        dropped = ~sidebar & ~frame & (position != headline)
    else:
        region = _own_region(facts, kept, headline)
        dropped = ~kept & ~frame & ~sidebar & (region[0] <= position) & (position < region[1]) & (position != headline)
    links = (kept | dropped) & (facts.linked > 0.7)
    listed = (facts.roles & _DATA > 0) | ((facts.series != tree.root) & (facts.priced | (facts.linked > 0.5)))
    entries = kept & listed | links & (facts.links @ links >= _MANY_LINKS)
    prose = (facts.prose > LABEL) & (facts.linked < 0.4)
    aside = prose & ~kept & ~dropped & ~frame & (facts.roles & (roles.HIDDEN | roles.HEADER) == 0)
    subheadings = _subheadings(blocks, facts, (kept | dropped) & ~frame & ~sidebar, headline)
    name = headline if headline is not None else int(np.argmax(kept))
    priced = (facts.priced > 0) & kept & (size < _LONGEST_PRICE) & (abs(position - name) < _NEAR)
    in_main = total >= _ARTICLE and all(block.box.roles & roles.MAIN for block in pick(kept)[:1])
    doubtful = 2 * (size @ (kept & frame & (facts.series == tree.root))) > total and not in_main
    doubtful = doubtful or Verdict.NOTHING_BETTER in verdicts
    return PageParts(
        pick(core),
        pick(aside),
        pick(dropped),
        pick(entries),
        subheadings,
        bool(priced.any()),
        bool(doubtful),
        bool(in_sidebar),
    )


def _own_region(facts: BlockFacts, kept: Numbers, headline: int | None) -> tuple[int, int]:
    """From the headline or the first kept block to the end of the box around both, or of the next wider one."""
    tree, positions = facts.tree, np.flatnonzero(kept).tolist() + ([] if headline is None else [headline])
    first, last = min(positions, default=0), max(positions, default=0)
    around = np.flatnonzero((tree.start <= first) & (last < tree.end)).tolist()
    marked = (box for box in around if tree.roles[box] & (roles.MAIN | roles.ARTICLE) or tree.end[box] > last + 1)
    return first, int(tree.end[next(marked, tree.root)])


def _subheadings(blocks: list[Block], facts: BlockFacts, own: Numbers, headline: int | None) -> list[Block]:
    """The headings from the headline to the first prose under one of them."""
    found: list[Block] = []
    for at in np.flatnonzero(own).tolist():
        if headline is None or at > headline:
            if blocks[at].box.tag in HEADINGS and blocks[at].linked < 0.5:
                found.append(blocks[at])
            if len(found) == _SUBHEADINGS or (found and facts.prose[at] > LABEL):
                break
    return found
