"""Cuts text into words, and folds their case and accents. A change here needs a new `FORMAT` in engine.py.

Where a script does not mark its words, each character counts as one, and a word is then found as a phrase.
"""

import re
import unicodedata
from functools import cache
from hashlib import blake2b
from itertools import groupby

BREAK = "|"  # stands for what parts two such characters, so that no word is found across it

LONGEST = 64  # characters of a token
KEPT = 48  # of a longer word, before a hash of the whole

# Han and kana. A space between them is mostly a line break in the page's source, and parts nothing.
_RUN_ON = "\u3005-\u3007\u3041-\u309f\u30a1-\u30fa\u30fc-\u30ff\u31f0-\u31ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff"
_RUN_ON += "\uff66-\uff9f\U00020000-\U000323af"
# Thai, Lao, Burmese and Khmer, and Korean, whose particles cling to its words.
_CLINGING = "\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff\u1100-\u11ff\u3131-\u318e\uac00-\ud7a3"
_UNSPACED = _RUN_ON + _CLINGING
_INVISIBLE = "\u00ad\u200c-\u200f\u2060\ufe00-\ufe0f\ufeff\U000e0100-\U000e01ef"
_CLUSTER_TAILS = "\u1160-\u11ff\uff9e\uff9f\u200b"  # the rest of a Hangul syllable, half-width voicing, a wrapping hint
_GAP = rf"[\W_]{{1,40}}+(?=[{_UNSPACED}])"

# The accents of Latin, Greek and Cyrillic, and the optional points of Hebrew and Arabic. Other marks are letters.
_ACCENTS = "\u0300-\u036f\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7"
_ACCENTS += "\u0610-\u061a\u0640\u064b-\u065f\u0670"
_DROPPED = re.compile(f"[{_ACCENTS}{_INVISIBLE}\u200b]")
# Letters that Unicode does not take apart.
_PLAINER = {"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "þ": "th", "ħ": "h", "ı": "i"}
_PLAINER |= {"\u0649": "\u064a", "\u06cc": "\u064a", "\u06a9": "\u0643"}
_UNPLAIN = re.compile(f"[{''.join(_PLAINER)}]")

has_unspaced = re.compile(f"[{_UNSPACED}]").search


def words_of(text: str) -> list[str]:
    return [word_of(spelling) for spelling in spellings().findall(text)]


def word_of(spelling: str) -> str:
    return token_of(fold(spelling)) if spelling[0].isalnum() else BREAK


def token_of(word: str) -> str:
    """Engines drop or split long tokens, and part them at spaces, which a few ligatures and signs unfold to."""
    if not word or " " in word:
        word = word.replace(" ", "") or BREAK
    if len(word) <= LONGEST:
        return word
    return word[:KEPT] + blake2b(word.encode(), digest_size=(LONGEST - KEPT) // 2).hexdigest()


def fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    apart = unicodedata.normalize("NFKD", text).replace("и\u0306", "й").replace("И\u0306", "й")  # a letter of its own
    return _UNPLAIN.sub(lambda found: _PLAINER[found[0]], _DROPPED.sub("", apart).casefold())


@cache
def spellings() -> re.Pattern[str]:
    """Matches each word, and each break, as the text spells it."""
    letter, marks = rf"[^\W_{_UNSPACED}]", _marks() + _INVISIBLE
    return re.compile(
        rf"{letter}++(?:[{marks}]++{letter}*+)*+(?:(?=[+#])(?<=\b[A-Za-z])(?:\+\+|#)(?![^\W\d{_UNSPACED}]))?"  # C++, C#
        rf"|(?=\w)[{_UNSPACED}][{marks}{_CLUSTER_TAILS}]*+"
        rf"|(?<=[{_CLINGING}]){_GAP}"
        rf"|(?<=[{_RUN_ON}])(?!\s[{_RUN_ON}]){_GAP}"
    )


def _marks() -> str:
    """The combining marks, as ranges. `\\w` leaves them out, which would cut Hindi's words to pieces."""
    codes = [code for code in range(0x300, 0x10000) if unicodedata.category(chr(code))[0] == "M"]
    runs = ([code for _, code in run] for _, run in groupby(enumerate(codes), lambda pair: pair[1] - pair[0]))
    return "".join(f"{chr(run[0])}-{chr(run[-1])}" for run in runs)
