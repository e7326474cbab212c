"""English plurals, by the few rules that seldom join two different words."""

import re

# They end like plurals, but are not those of the words that are left without the ending.
_NO_PLURALS = """
    alias always arms atlas bias canvas chaos does economics ethics goods hers lens mars means news odds ours
    perhaps physics plus politics series species theirs this thus yours
"""
_IRREGULAR = """
    analysis:analyses bus:buses calf:calves child:children crisis:crises criterion:criteria echo:echoes foot:feet
    gas:gases goose:geese half:halves hero:heroes index:indices knife:knives lens:lenses loaf:loaves man:men
    matrix:matrices mouse:mice potato:potatoes quiz:quizzes shelf:shelves status:statuses thief:thieves
    tomato:tomatoes tooth:teeth virus:viruses wife:wives wolf:wolves woman:women
"""
_EXCEPTIONS = frozenset(_NO_PLURALS.split())
_PAIRS = [pair.split(":") for pair in _IRREGULAR.split()]
_OTHER = {one: other for pair in _PAIRS for one, other in (pair, pair[::-1])}
_is_plain = re.compile("[a-z]{3,}").fullmatch


def other_numbers(word: str) -> list[str]:
    """The plurals of a folded word, or its singulars. Some may be no words, and then find nothing."""
    singulars = [stem for stem in (word[:-1], word[:-2], word[:-3] + "y") if _plural_of(stem) == word]
    return [form for form in (_OTHER.get(word), _plural_of(word), *singulars) if form]


def _plural_of(word: str) -> str | None:
    if not _is_plain(word):
        return None
    if word.endswith(("ss", "x", "zz", "ch", "sh")):
        return word + "es"
    if word.endswith("s"):
        return None
    plural = word[:-1] + "ies" if word[-1] == "y" and word[-2] not in "aeiou" else word + "s"
    return None if plural in _EXCEPTIONS else plural
