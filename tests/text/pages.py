"""Builds the pages that the text tests read."""

import random

from longline.content.html.tree import build_tree
from longline.content.text.content import extract_content

MENU = "<nav><ul>" + "".join(f'<li><a href="/{n}">Menu item {n}</a></li>' for n in range(12)) + "</ul></nav>"
FOOTER = "<footer><p>Small print: all rights are reserved by the publisher of this site and its partners.</p></footer>"
SCRIPTS = {"latin": (0x61, 0x7A, 2, 9, " "), "chinese": (0x4E00, 0x5A00, 1, 3, ""), "thai": (0xE01, 0xE2E, 2, 7, "")}


def words(seed, count, script="latin"):
    """Made-up words, each with the space that follows it in its script."""
    first, last, shortest, longest, space = SCRIPTS[script]
    rng = random.Random(f"{seed} {script}")
    lengths = [rng.randint(shortest, longest) for _ in range(count)]
    return ["".join(chr(rng.randint(first, last)) for _ in range(length)) + space for length in lengths]


def prose(seed, count=40, script="latin"):
    return "".join(words(seed, count, script)).strip() + "."


def paragraphs(texts):
    return "".join(f"<p>{text}</p>" for text in texts)


def page(body, title="A page | Site"):
    return f"<!doctype html><title>{title}</title><body>{MENU}{body}{FOOTER}"


def read(html, url="http://site.test/page", **options):
    return extract_content(build_tree(html, []), url, **options)
