"""A page's language, as an ISO 639-1 code where there is one."""

import re

from turbohtml.detect import detect_language

_SAMPLE = 600  # characters; detection costs in proportion
_FEWEST_TO_DETECT = 40
_FEWEST_TO_OVERRULE = 200
_TAG = re.compile(r"\s*([a-z]{2,3})(?:[-_;,\s]|$)")
_NO_LANGUAGE = frozenset(("und", "mul", "zxx", "mis"))
_ENGLISH = (" the ", " and ", " of ", " to ", " that ", " with ", " for ", " is ")
_TWO_LETTERS = {
    "afr": "af", "aka": "ak", "amh": "am", "ara": "ar", "aze": "az", "bel": "be", "ben": "bn", "bul": "bg",
    "cat": "ca", "ces": "cs", "cmn": "zh", "cym": "cy", "dan": "da", "deu": "de", "ell": "el", "eng": "en",
    "epo": "eo", "est": "et", "fin": "fi", "fra": "fr", "guj": "gu", "heb": "he", "hin": "hi", "hrv": "hr",
    "hun": "hu", "hye": "hy", "ind": "id", "ita": "it", "jav": "jv", "jpn": "ja", "kan": "kn", "kat": "ka",
    "khm": "km", "kor": "ko", "lat": "la", "lav": "lv", "lit": "lt", "mal": "ml", "mar": "mr", "mkd": "mk",
    "mya": "my", "nep": "ne", "nld": "nl", "nob": "nb", "ori": "or", "pan": "pa", "pes": "fa", "pol": "pl",
    "por": "pt", "ron": "ro", "rus": "ru", "sin": "si", "slk": "sk", "slv": "sl", "sna": "sn", "spa": "es",
    "srp": "sr", "swe": "sv", "tam": "ta", "tel": "te", "tgl": "tl", "tha": "th", "tuk": "tk", "tur": "tr",
    "ukr": "uk", "urd": "ur", "uzb": "uz", "vie": "vi", "yid": "yi", "zul": "zu", "zho": "zh", "fas": "fa",
    "ger": "de", "fre": "fr", "iw": "he", "in": "id",
}  # fmt: skip


def choose_language(text: str, declared: str | None, header: str | None) -> str | None:
    """Believe the page, then the Content-Language header, then the text.

    Templates say "en" whatever is written in them, so that one claim yields to text that is plainly not English.
    """
    claimed = primary_code(declared) or primary_code(header)
    if claimed not in (None, "en"):
        return claimed
    start = max(0, (len(text) - _SAMPLE) // 2)
    sample = text[start : start + _SAMPLE]
    if sum(word in sample for word in _ENGLISH) >= (2 if claimed else 4):
        return "en"
    if len(sample) < (_FEWEST_TO_OVERRULE if claimed else _FEWEST_TO_DETECT):
        return claimed
    found = detect_language(sample)
    if found.language is None or found.confidence < (1.0 if claimed else 0.5):
        return claimed
    return _TWO_LETTERS.get(found.language, found.language)


def primary_code(tag: str | None) -> str | None:
    """The language of a tag such as "pt-BR" or "de_DE", or None if it names none."""
    found = _TAG.match(tag[:40].lower()) if tag else None
    if not found or found[1] in _NO_LANGUAGE:
        return None
    return _TWO_LETTERS.get(found[1], found[1])
