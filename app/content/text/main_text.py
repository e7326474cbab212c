"""Decides for each block whether it is main text. Losing content is worse than keeping a menu.

A model proposes. Rules then take out what the markup plainly sets aside, and put back what must not be lost.
"""

from enum import IntEnum

import numpy as np

from longline.content.text import element_roles as roles
from longline.content.text.block_model import BlockModel
from longline.content.text.box_tree import Numbers
from longline.content.text.features import LABEL, Features
from longline.content.text.headline import Headline

_LIKELY = 0.9  # times the chance from which keeping a block adds to the page's expected F1
_SURE = 0.9
_LIKELY_BY_SHAPE = 0.6
_POSSIBLE = 0.1
_CONTENT_SHARE = 0.9
_TECHNICAL = 0.8  # the share of a manual's content that the model keeps at least
_SLIGHT_HEADLINE = 0.05  # of the text
_MOSTLY_PROSE = 0.75
_LONGEST_NOTICE = 4  # blocks
_FRAME = roles.NAVIGATION | roles.FOOTER | roles.DIALOG


class Verdict(IntEnum):
    """Why a block is kept, if positive, or dropped."""

    LIKELY_CONTENT = 1
    ONLY_NAMED_AS_NOISE = 2  # within the content, and nothing but a class or id speaks against it
    PART_OF_MANUAL = 3
    HEADLINE = 4
    NOTHING_BETTER = 5
    CHOSEN_BY_EXTRACTOR = 6  # by one other than "fast"
    LIKELY_BOILERPLATE = -1
    HIDDEN = -2
    NOTICE = -3  # a dialog, or a few lines with buttons above the headline
    REPEATS_TITLE = -4
    LEFT_BY_EXTRACTOR = -5


_VERDICTS = {verdict.value: verdict for verdict in Verdict}


def judge_blocks(features: Features, headline: Headline, model: BlockModel) -> list[Verdict]:
    by_shape = model.by_shape.chances(features.shape)
    chances = model.in_context.chances(features.in_context(by_shape, model.lexicons))
    hidden, frame = features.roles & roles.HIDDEN > 0, features.roles & _FRAME > 0
    likely = chances > np.where(frame, _SURE, _LIKELY * _break_even(chances, features.size))
    verdicts = np.where(likely, Verdict.LIKELY_CONTENT.value, Verdict.LIKELY_BOILERPLATE.value)
    if likely.any():
        content = _content(features, likely) & ~frame
        verdicts[content & ~likely & (by_shape > _LIKELY_BY_SHAPE)] = Verdict.ONLY_NAMED_AS_NOISE
        shown = content & ~hidden & (features.controls < 0.5)
        if _is_manual(features, shown, likely):
            verdicts[shown & (verdicts < 0) & (np.maximum(chances, by_shape) > _POSSIBLE)] = Verdict.PART_OF_MANUAL
    if hidden.any():
        verdicts[hidden & ((verdicts < 0) | _hidden_remarks(features, hidden))] = Verdict.HIDDEN
    verdicts[_notices(features, headline.position)] = Verdict.NOTICE
    if not (verdicts > 0).any():
        own = ~hidden & ~frame & (verdicts != Verdict.NOTICE)
        verdicts[own if own.any() else ~hidden] = Verdict.NOTHING_BETTER
    if (at := headline.position) is not None and not hidden[at]:
        verdicts[at] = _headline_verdict(features, verdicts > 0, at, headline.in_title)
    return [_VERDICTS[verdict] for verdict in verdicts.tolist()]


def _break_even(chances: Numbers, size: Numbers) -> float:
    """Half of the best F1 that the chances promise. So the less sure the model is of a page, the more of it stays."""
    order = np.argsort(-chances)
    right = (chances * size)[order].cumsum()
    return float((right / (size[order].cumsum() + right[-1])).max())


def _content(features: Features, kept: Numbers) -> Numbers:
    """Which blocks are in the smallest box that holds several, and nearly all that is kept."""
    tree = features.tree
    sizes = tree.sums((features.size * kept)[None])[0]
    box = np.argmax((sizes >= _CONTENT_SHARE * sizes[-1]) & (tree.length >= min(2, len(kept))))
    inside = np.zeros(len(kept), bool)
    inside[tree.start[box] : tree.end[box]] = True
    return inside


def _is_manual(features: Features, content: Numbers, kept: Numbers) -> bool:
    """It has code or definitions, and little that looks like anything but content."""
    technical = features.is_code | (features.roles & roles.DEFINITIONS > 0)
    return bool((technical & kept).any() and features.size @ (content & kept) > _TECHNICAL * (features.size @ content))


def _hidden_remarks(features: Features, hidden: Numbers) -> Numbers:
    """Single hidden blocks, such as "Saved", but not an answer that opens under its question."""
    opens = features.is_label | features.is_question | (features.controls > 0.5) | hidden
    slight = 2 * features.size < features.size.sum()
    remarks: Numbers = slight & ~np.append(False, opens[:-1]) & ~np.append(hidden[1:], False)
    return remarks


def _notices(features: Features, headline: int | None) -> Numbers:
    notices: Numbers = features.roles & roles.DIALOG > 0
    if headline and features.inputs[:headline].any():
        tree, box = features.tree, features.around[0]
        buttons = tree.sums((features.inputs * (features.controls > 0))[None])[0]
        notices |= (tree.end[box] <= headline) & (tree.length[box] <= _LONGEST_NOTICE) & (buttons[box] >= 2)
    return notices


def _headline_verdict(features: Features, kept: Numbers, at: int, in_title: bool) -> Verdict:
    """An article's text starts under its headline, which the title has. Any other page keeps it."""
    size = features.size
    total, prose = size @ kept, size @ (kept & (features.prose > LABEL))
    is_article = prose > _MOSTLY_PROSE * total and size[at] < _SLIGHT_HEADLINE * total
    if is_article and not (kept & features.is_code).any():
        if in_title and not (kept[at] and kept[:at].any()):
            return Verdict.REPEATS_TITLE
        if not kept[at] and not kept[at + 1 : at + 2].any():  # it may be the site's name
            return Verdict.LIKELY_BOILERPLATE
    return Verdict.HEADLINE if in_title or kept[at] or features.linked[at] < 0.5 else Verdict.LIKELY_BOILERPLATE
