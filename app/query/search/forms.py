"""The other forms by which a word is found: its stem, and the parts of a name such as `getPilotLicence`.

A change here needs a new `FORMAT` in engine.py.
"""

import re
import threading
import unicodedata
from itertools import pairwise

from tantivy import Filter, TextAnalyzer, TextAnalyzerBuilder, Tokenizer

from longline.query.search.words import LONGEST, fold, word_of

# Snowball's, by the code of their language.
STEMMERS = {
    "ar": "arabic", "da": "danish", "de": "german", "el": "greek", "en": "english", "es": "spanish", "fi": "finnish",
    "fr": "french", "hu": "hungarian", "it": "italian", "nl": "dutch", "no": "norwegian", "pt": "portuguese",
    "ro": "romanian", "ru": "russian", "sv": "swedish", "ta": "tamil", "tr": "turkish",
}  # fmt: skip
_ALSO = {None: "en", "nb": "no", "nn": "no"}

# English plurals that Snowball does not join to their singulars.
_IRREGULAR = """
    analysis:analyses bus:buses calf:calves child:children crisis:crises criterion:criteria foot:feet gas:gases
    goose:geese half:halves index:indices knife:knives lens:lenses loaf:loaves man:men matrix:matrices mouse:mice
    quiz:quizzes shelf:shelves thief:thieves tooth:teeth wife:wives wolf:wolves woman:women
"""
_SINGULARS = {plural: singular for singular, plural in (pair.split(":") for pair in _IRREGULAR.split())}

_GUESSED = ("", "e", "s")  # the commonest endings, which would else make up half of all the forms
_MOST_PARTS = 8  # more are a key or a hash, and no name
_LONGEST_STEMMED = LONGEST - 8
# In a word's shape: a capital after a small letter or digit, and the last of several before a word (not the s of URLs).
_PART_START = re.compile("(?<=[a0])A|(?<=A)A(?=aa)")


class _Analyzers(threading.local):
    """One cannot be used by two threads at once."""

    def __init__(self) -> None:
        self.by_code: dict[str, TextAnalyzer] = {}


_analyzers = _Analyzers()


def stemmer_for(language: str | None) -> str | None:
    return _ALSO.get(language) or (language if language in STEMMERS else None)


def stem_of(spelling: str, stemmer: str) -> str:
    """Folded only afterwards, as the rules for endings need the accents."""
    word = spelling.lower() if spelling.isascii() else unicodedata.normalize("NFKC", spelling).lower()
    stem = _snowball(fold(word) if stemmer == "en" else word, stemmer)
    return word_of(stem if stem[:1].isalnum() else spelling)


def _snowball(word: str, stemmer: str) -> str:
    if not 0 < len(word) <= _LONGEST_STEMMED:
        return word
    if (analyzer := _analyzers.by_code.get(stemmer)) is None:
        builder = TextAnalyzerBuilder(Tokenizer.raw()).filter(Filter.stemmer(STEMMERS[stemmer]))
        analyzer = _analyzers.by_code[stemmer] = builder.build()
    return analyzer.analyze(_SINGULARS.get(word, word) if stemmer == "en" else word)[0] or word


def guessed_forms(stem: str, stemmer: str) -> list[str]:
    """The words with this stem that a search looks up as they are, so that the index needs no token for their stem."""
    return [stem, *(stem + ending for ending in _GUESSED[1:] if stem_of(stem + ending, stemmer) == stem)]


def stem_token(stem: str, stemmer: str) -> str:
    """No word has a colon, so a stem is found only in pages of its own language."""
    return f"{stemmer}:{stem}"[:LONGEST]


def forms_of(spelling: str, stemmer: str | None) -> list[str]:
    """What the index keeps beside the word. That is little, as most words have no parts and can be guessed."""
    parts = parts_of(spelling)
    forms = [word_of(part) for part in parts]
    if stemmer:
        for each in (spelling, *parts):
            word, stem = word_of(each), stem_of(each, stemmer)
            if not _is_guessed(word, stem) or (word not in (stem, each.lower()) and stem_of(word, stemmer) != stem):
                forms.append(stem_token(stem, stemmer))
    return forms


def forms_of_plain(word: str, stemmer: str | None) -> list[str]:
    """The same, sooner, for small ASCII letters and digits."""
    if not stemmer or _is_guessed(word, stem := _snowball(word, stemmer)):
        return []
    return [stem_token(word_of(stem), stemmer)]


def _is_guessed(word: str, stem: str) -> bool:
    return word.startswith(stem) and word[len(stem) :] in _GUESSED


def parts_of(spelling: str) -> list[str]:
    """Each part, and each run of parts short of the whole: `PilotLicence` is in `getPilotLicence`."""
    if spelling[1:].islower() or spelling.isupper() or len(spelling) > LONGEST:
        return []
    shape = "".join("A" if letter.isupper() else "0" if letter.isdigit() else "a" for letter in spelling)
    cuts = [0, *(found.start() for found in _PART_START.finditer(shape)), len(spelling)]
    if len(cuts) > _MOST_PARTS + 1:
        return []
    runs = (spelling[start:end] for at, (start, _) in enumerate(pairwise(cuts), 1) for end in cuts[at:])
    return [run for run in runs if 1 < len(run) < len(spelling)]
