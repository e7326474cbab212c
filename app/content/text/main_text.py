"""Decides for each block whether it is main text. Losing content is worse than keeping a menu.

A model proposes. Rules then put back what must not be lost, and take out what the markup plainly sets aside.
"""

from enum import IntEnum

import numpy as np

from longline.content.text import element_roles as roles
from longline.content.text.block_facts import FRAME, LABEL, BlockFacts
from longline.content.text.block_model import BlockModel
from longline.content.text.box_tree import Numbers
from longline.content.text.element_names import named
from longline.content.text.features import Features
from longline.content.text.headline import Headline
from longline.content.text.metadata import ARTICLE_TYPES, Metadata

# Chances
_SURE = 0.9
_LIKELY_BY_SHAPE = 0.6
_LIKELY_BETWEEN = 0.3  # by shape, with likely blocks before and after
_POSSIBLE = 0.1
# Shares of a page's text
_CONTENT_SHARE = 0.9
_MANUAL_SHARE = 0.6
_SLIGHT = 0.03
_MOSTLY_PROSE = 0.75

_SHORT_PAGE = 250  # bytes
_FEW_BLOCKS = 4
_CONTENT = roles.MAIN | roles.ARTICLE
_AROUND = FRAME | roles.ASIDE | roles.HEADER
_MENU_NAMES = named("menu", "appeal")
_FRAME_NAMES = named("menu", "footer", "sidebar")
_NOTICE_NAME = named("notice")


class Verdict(IntEnum):
    """Why a block is kept, if positive, or dropped."""

    LIKELY_CONTENT = 1
    SHAPED_LIKE_CONTENT = 2  # and within it, whatever its class or id says
    PART_OF_MANUAL = 3
    HEADLINE = 4
    NOTHING_BETTER = 5
    CHOSEN_BY_EXTRACTOR = 6  # by one other than "fast"
    BEYOND_LIMIT = 7  # past the elements that are read one by one
    CHOSEN_BY_RULE = 8
    LIKELY_BOILERPLATE = -1
    HIDDEN = -2
    NOTICE = -3  # a dialog, or a request for consent above the content
    CONTROL = -4  # a button, or a link in a menu, a header or an aside
    CAPTION = -5  # of a picture in an article
    REPEATS_TITLE = -6
    LEFT_BY_EXTRACTOR = -7
    OUTSIDE_RULE = -8
    DROPPED_BY_RULE = -9


_VERDICTS = {verdict.value: verdict for verdict in Verdict}


def judge_blocks(facts: BlockFacts, headline: Headline, metadata: Metadata, model: BlockModel) -> list[Verdict]:
    is_manual = False
    if (plain := _plain_content(facts)) is not None:
        verdicts = np.where(plain, Verdict.LIKELY_CONTENT.value, Verdict.LIKELY_BOILERPLATE.value)
    else:
        verdicts, is_manual = _ask_model(facts, metadata, model)
        _set_aside(facts, verdicts, is_manual)
        verdicts[[at for at in facts.layout.unread if at < len(verdicts)]] = Verdict.BEYOND_LIMIT
    if not (verdicts > 0).any():
        shown = facts.roles & roles.HIDDEN == 0
        own = shown & (facts.roles & FRAME == 0) & (verdicts != Verdict.NOTICE)
        verdicts[own if own.any() else shown] = Verdict.NOTHING_BETTER
    if _is_article(facts, verdicts > 0, metadata):
        _trim_article(facts, verdicts, headline, is_manual)
    elif (at := headline.position) is not None and verdicts[at] == Verdict.LIKELY_BOILERPLATE:
        verdicts[at] = Verdict.HEADLINE if headline.in_title or facts.linked[at] < 0.5 else verdicts[at]
    return [_VERDICTS[verdict] for verdict in verdicts.tolist()]


def _plain_content(facts: BlockFacts) -> Numbers | None:
    """If a page marks all its parts, and its content is one run of paragraphs, there is nothing to guess."""
    inside: Numbers = facts.all_roles & _CONTENT > 0
    unmarked = facts.all_roles & ~(_CONTENT | roles.HEADING | roles.TARGET) == 0
    simple = (facts.is_paragraph | facts.is_heading) & (facts.linked < 0.5) & unmarked
    if not np.where(inside, simple, facts.roles & _AROUND > 0).all() or facts.prose @ inside < _SHORT_PAGE:
        return None
    parents = facts.tree.parent[facts.tree.box[inside]]
    return inside if (parents == parents[0]).all() else None


def _ask_model(facts: BlockFacts, metadata: Metadata, model: BlockModel) -> tuple[Numbers, bool]:
    """The verdicts, and whether the page is a manual's."""
    features = Features(facts, metadata)
    by_shape = model.by_shape.chances(features.shape)
    chances = model.in_context.chances(features.in_context(by_shape, model.lexicons))
    frame = facts.roles & FRAME > 0
    likely = chances > np.where(frame, _SURE, _break_even(chances, facts.size))
    verdicts = np.where(likely, Verdict.LIKELY_CONTENT.value, Verdict.LIKELY_BOILERPLATE.value)
    if not likely.any():
        return verdicts, False
    content = _content(facts, likely) & ~frame
    between = np.maximum.accumulate(likely) & np.maximum.accumulate(likely[::-1])[::-1]
    in_shape = by_shape > np.where(between & (facts.linked < 0.5), _LIKELY_BETWEEN, _LIKELY_BY_SHAPE)
    verdicts[content & ~likely & in_shape & (by_shape > chances)] = Verdict.SHAPED_LIKE_CONTENT
    shown = content & (facts.roles & roles.HIDDEN == 0)
    technical = bool((likely & (facts.is_code | (facts.roles & roles.DEFINITIONS > 0))).any())
    # News sites, blogs and shops describe themselves to search engines. Most generated manuals do not.
    bare = not metadata.types and not metadata.description and not (facts.all_roles[likely] & roles.ARTICLE).any()
    undated = not metadata.published_at and metadata.types <= {"website"}
    is_reference = undated and bool((facts.is_code & (facts.roles & _AROUND == 0)).any())
    mostly_likely = facts.size @ (shown & likely) > _MANUAL_SHARE * (facts.size @ shown)
    is_manual = is_reference or ((technical or bare) and mostly_likely)
    technical |= is_reference
    if is_manual:
        possible = np.maximum(chances, by_shape) > np.where(between | (facts.linked < 0.5), _POSSIBLE, _LIKELY_BETWEEN)
        possible |= between & facts.is_heading
        kept = shown & possible | _marked_as_manual(facts, technical)
        if is_reference or bare:
            kept |= _under_headline(facts, likely, everything=is_reference)
        verdicts[kept & (verdicts < 0)] = Verdict.PART_OF_MANUAL
    return verdicts, bool(is_manual and technical)


def _marked_as_manual(facts: BlockFacts, technical: bool) -> Numbers:
    """Code, the lines that share a box with the headline, and what a technical page puts in its <main>."""
    marked: Numbers = facts.is_code | (technical & (facts.all_roles & roles.MAIN > 0))
    if facts.headline is not None:
        box = facts.tree.ancestors(1)[0][facts.headline]
        marked[facts.tree.start[box] : facts.tree.end[box]] |= facts.tree.length[box] <= _FEW_BLOCKS
    marked &= (facts.roles & (FRAME | roles.ASIDE | roles.FORM | roles.HIDDEN) == 0) & (facts.linked < 0.5)
    return marked


def _under_headline(facts: BlockFacts, likely: Numbers, *, everything: bool) -> Numbers:
    """From the headline to the end of the box that it shares with the likely text: sentences, or all but bare links."""
    tree, (first, last) = facts.tree, likely.nonzero()[0][[0, -1]]
    first = first if facts.headline is None else min(first, facts.headline)
    end = tree.end[np.argmax((tree.start <= first) & (last < tree.end))]
    own: Numbers = (facts.roles & (_AROUND | roles.HIDDEN | roles.FORM) == 0) & (facts.names & _FRAME_NAMES == 0)
    own &= facts.linked < 0.9 if everything else facts.is_paragraph & facts.is_sentence & (facts.linked < 0.5)
    own[:first] = own[end:] = False
    return own


def _break_even(chances: Numbers, size: Numbers) -> float:
    """The chance from which a block adds to the expected F1. The less sure the model is of a page, the more stays."""
    order = np.argsort(-chances)
    right = (chances * size)[order].cumsum()
    return float((right / (size[order].cumsum() + right[-1])).max())


def _content(facts: BlockFacts, kept: Numbers) -> Numbers:
    """Which blocks are in the smallest box that holds several and nearly all that is kept, or lead up to it."""
    tree = facts.tree
    sizes = tree.sums((facts.size * kept)[None])[0]
    box = np.argmax((sizes >= _CONTENT_SHARE * sizes[-1]) & (tree.length >= min(2, len(kept))))
    if tree.alike[box] > 1 and tree.roles[box] & roles.SECTION:  # however short the other sections are
        box = tree.parent[box]
    first, last = kept.nonzero()[0][[0, -1]]
    inside = np.zeros(len(kept), bool)
    inside[min(tree.start[box], first) : max(tree.end[box], last + 1)] = True
    return inside


def _set_aside(facts: BlockFacts, verdicts: Numbers, is_manual: bool) -> None:
    tree, hidden, control = facts.tree, facts.roles & roles.HIDDEN > 0, facts.controls > 0.9
    before_hidden = np.append(hidden[1:], False)
    opens = facts.is_label | facts.is_question
    controls = control & ~opens & ~before_hidden & ~np.append(facts.prose[1:] > 0, False)
    # Links in the page's header, or above its headline, are the site's, unless they are within its content.
    above = (facts.all_roles & roles.HEADER > 0) | (np.arange(len(control)) < (facts.headline or 0))
    controls |= above & (facts.linked > 0.7) & ~facts.is_heading & (facts.all_roles & _CONTENT == 0)
    if not is_manual:
        controls |= (facts.linked > 0.5) & ((facts.names & _MENU_NAMES | facts.roles & roles.ASIDE) > 0)
    if 2 * (facts.size @ (controls & (verdicts > 0))) < facts.size @ (verdicts > 0):
        verdicts[controls & (verdicts > 0) & ~facts.priced] = Verdict.CONTROL
    # A lone hidden block is a remark such as "Saved", unless it opens under its question.
    lone = ~np.append(False, (opens | control | hidden)[:-1]) & ~before_hidden & (2 * facts.size < facts.size.sum())
    verdicts[hidden & ((verdicts < 0) | lone)] = Verdict.HIDDEN
    verdicts[facts.roles & roles.DIALOG > 0] = Verdict.NOTICE
    if top := facts.headline:
        box = tree.ancestors(1)[0][:top]
        buttons = np.bincount(facts.layout.inputs, minlength=len(control) + 1)[:-1] * (facts.controls > 0)
        asks = (tree.sums(buttons[None])[0, box] >= 2) & (tree.length[box] <= _FEW_BLOCKS) & (tree.end[box] <= top)
        outside = (facts.names[:top] & _NOTICE_NAME > 0) & (facts.all_roles[:top] & _CONTENT == 0)
        verdicts[:top][asks | outside] = Verdict.NOTICE
    if facts.headline is None and not (facts.all_roles & _CONTENT).any():
        # With nothing to say which is the page, long prose in an aside may be it, and the rest a notice.
        aside = (facts.roles & (_AROUND | roles.HIDDEN) == roles.ASIDE) & (facts.prose > _SHORT_PAGE)
        if 5 * (facts.size @ aside) > facts.size @ (verdicts > 0):
            verdicts[aside & (verdicts < 0)] = Verdict.LIKELY_CONTENT


def _is_article(facts: BlockFacts, kept: Numbers, metadata: Metadata) -> bool:
    """The page says that it is one, and is mostly prose."""
    says = metadata.published_at or metadata.types & {"article", *ARTICLE_TYPES}
    says_so = bool(says) or (facts.all_roles[kept] & roles.ARTICLE).any()
    return bool(says_so and facts.size @ (kept & (facts.prose > LABEL)) > _MOSTLY_PROSE * (facts.size @ kept))


def _trim_article(facts: BlockFacts, verdicts: Numbers, headline: Headline, is_manual: bool) -> None:
    """Its text is its body: the title has the headline already, and captions belong to pictures."""
    size, kept = facts.size, verdicts > 0
    captions = kept & (facts.roles & roles.CAPTION > 0)
    if not is_manual and 5 * (size @ captions) < size @ kept:
        for at in captions.nonzero()[0].tolist():
            figure = next((box for box in facts.layout.blocks[at].box.lineage() if box.tag == "figure"), None)
            if figure and captions[figure.start : figure.end].all():
                verdicts[at] = Verdict.CAPTION
    if (at := headline.position) is not None and headline.in_title and verdicts[at] != Verdict.HIDDEN:
        if size[at] > _SLIGHT * (size @ kept):
            verdicts[at] = Verdict.HEADLINE
        elif not (kept[at] and facts.prose[:at] @ kept[:at]):
            verdicts[at] = Verdict.REPEATS_TITLE
