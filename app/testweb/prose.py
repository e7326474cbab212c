"""Made-up English that is the same on every machine and differs for every seed."""

import hashlib
import struct
from functools import cache

_ADJECTIVES = """
    ancient bitter brave bright broad busy careful cheap clever coastal cold common crowded curious damp dark deep
    distant dry dusty eager early eastern empty faded famous fragile fresh frozen gentle golden green handsome heavy
    hidden hollow honest humble inland large little lively local lonely loyal modern modest muddy narrow new noisy
    northern old ordinary painted pale patient plain polished practical proud public quiet rare remote restless rough
    round royal rural rusty salty second shallow sharp silent simple slow small smooth southern spare steady steep
    strange sturdy sunny tall thin tidy tired unusual useful vast warm weary western wide wild wooden young
"""
_PEOPLE = """
    architect baker boatman botanist brewer builder captain carpenter chemist clerk collector committee cook council
    cluster doctor driver editor engineer family farmer fisherman gardener geologist grocer guide historian inspector
    keeper librarian mason mayor mechanic merchant miller miner musician neighbour nurse painter pilot porter potter
    printer reporter sailor scholar shepherd student surveyor tailor teacher trader traveller visitor weaver writer
"""
_VERBS = """
    admired announced approved borrowed bought built carried checked chose cleaned collected compared counted covered
    delivered described designed discovered discussed drew examined fetched filled finished followed forgot found
    gathered guarded hid ignored improved inspected kept lifted listed loaded lost marked measured mended mentioned
    moved needed noticed offered opened ordered packed painted photographed praised prepared protected raised recorded
    remembered repaired replaced restored returned saved shared sketched sold sorted studied tested watched weighed
"""
_THINGS = """
    anchor apron atlas balloon barrel basket bell bench bicycle blanket boat boiler book bottle bowl bucket cabinet
    cable camera candle canoe carpet cart chain chair chart chimney clock coat compass crane crate cup curtain desk
    diary door drum engine fence flag gate hammer harvest helmet journal kettle key kite ladder lamp lantern ledger
    letter loom machine map mast mirror net notebook oar oven parcel piano picture pipe plough pump radio raft report
    roof rope rudder saddle sail saw shelf shovel sign sledge statue stove table teapot telescope tent ticket timber
    tractor trunk umbrella vase violin wagon wheel whistle window
"""
_PLACES = """
    abbey archive avenue bakery barn bay beach bridge canal castle cellar chapel cliff college cottage courtyard dock
    estuary factory farm ferry field forest garden glacier hall harbour hill hospital hotel island kitchen lake lane
    library lighthouse market marsh meadow mill mountain museum office orchard park pier quarry railway river road
    school shore square stable station street theatre tower tunnel valley village vineyard warehouse workshop
"""
_PREPOSITIONS = "above at behind below beside beyond from in inside near opposite outside past under"
_DETERMINERS = "the the the the their our that this one every another"
_ENDINGS = (
    *("." for _ in range(6)),
    *(" before dawn.", " last winter.", " in the spring.", " after the storm.", " for the first time.", " at noon."),
    *(" once again.", " with great care.", " as it was getting dark.", " while the others were away.", " by hand."),
    *(
        ", although it was late.",
        ", and nobody was surprised.",
        ", which took most of the day.",
        ", as was the custom.",
    ),
)

_POOL = 4096  # phrases of each kind; a sentence is three picks, so a page costs microseconds
_SHORTEST_SENTENCE = 11
_SENTENCES_A_PARAGRAPH = 5


def numbers(seed: object, count: int) -> tuple[int, ...]:
    """Pseudo-random 32-bit numbers. Unlike `random`'s methods, they cannot change with Python's version."""
    return struct.unpack(f"<{count}I", hashlib.shake_128(str(seed).encode(errors="backslashreplace")).digest(4 * count))


def _phrases(name: str, *slots: str) -> list[str]:
    columns = []
    for index, words in enumerate(slot.split() for slot in slots):
        columns.append([words[number % len(words)] for number in numbers(f"{name} {index}", _POOL)])
    return [" ".join(words) for words in zip(*columns, strict=True)]


@cache
def _pools() -> tuple[list[str], list[str], list[str], list[str]]:
    subjects = _phrases("subject", _DETERMINERS, _ADJECTIVES, _PEOPLE)
    actions = _phrases("action", _VERBS, _DETERMINERS, _ADJECTIVES, _THINGS)
    places = _phrases("place", _PREPOSITIONS, "the", _ADJECTIVES, _PLACES)
    titles = _phrases("title", "The", _ADJECTIVES, _THINGS, "of", "the", _PLACES)
    endings = [place + _ENDINGS[index % len(_ENDINGS)] for index, place in enumerate(places)]
    return [subject.capitalize() for subject in subjects], actions, endings, titles


def headline(seed: object) -> str:
    """Six words that could head a page. Two seeds may share them."""
    return _pools()[3][numbers(f"headline {seed}", 1)[0] % _POOL]


def article(seed: object, words: int = 300) -> str:
    """Exactly this many words, in paragraphs parted by blank lines. A seed counts by its `str`."""
    subjects, actions, endings, _ = _pools()
    picks = iter(numbers(f"article {seed}", 3 * (max(words, 0) // _SHORTEST_SENTENCE + 1)))
    sentences = []
    left = words
    while left > 0:
        sentence = f"{subjects[next(picks) % _POOL]} {actions[next(picks) % _POOL]} {endings[next(picks) % _POOL]}"
        left -= sentence.count(" ") + 1
        sentences.append(sentence if left >= 0 else " ".join(sentence.split()[:left]).rstrip(",") + ".")
    starts = range(0, len(sentences), _SENTENCES_A_PARAGRAPH)
    return "\n\n".join(" ".join(sentences[start : start + _SENTENCES_A_PARAGRAPH]) for start in starts)
