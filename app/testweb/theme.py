"""What surrounds a generated article: the styles, widgets and scripts that make up most of a real page's bytes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from longline.testweb.prose import headline, numbers


@dataclass(frozen=True)
class Theme:
    style: str
    widgets: str
    script: str  # as long as a whole page: each page takes what it needs to reach its size


@lru_cache(maxsize=64)
def theme(number: int, page_bytes: int) -> Theme:
    return Theme(
        style=_fill(_rule, f"style {number}", page_bytes // 8),
        widgets=_fill(_widget, f"widgets {number}", page_bytes // 4),
        script=_fill(_function, f"script {number}", page_bytes),
    )


def _fill(piece: Callable[[str], str], seed: str, size: int) -> str:
    """As many whole pieces as fit."""
    pieces: list[str] = []
    while (size := size - len(following := piece(f"{seed} {len(pieces)}"))) >= 0:
        pieces.append(following)
    return "".join(pieces)


def _rule(seed: str) -> str:
    name, colour, space = numbers(seed, 3)
    return (
        f".c-{name % 4096:x} .{headline(seed).split()[2]}{{color:#{colour % 0x1000000:06x};"
        f"margin:{space % 24}px {space % 17}px;font-size:{11 + space % 9}px;display:flex}}\n"
    )


def _widget(seed: str) -> str:
    name, image, x, y = numbers(seed, 4)
    _, adjective, thing, *_ = headline(seed).split()
    return (
        f'<div class="card c-{name % 4096:x}" data-id="{name}"><div class="card-media">'
        f'<img src="/static/{image:x}.jpg" alt="{adjective} {thing}" width="320" height="180" loading="lazy"></div>'
        f'<div class="card-body"><span class="tag">{thing}</span> <span class="count">{x % 900}</span>'
        f'<button type="button" aria-label="Share"><svg viewBox="0 0 24 24"><path d="M{x % 24} {y % 24}l{y % 7} 4z"/>'
        "</svg></button></div></div>\n"
    )


def _function(seed: str) -> str:
    name, key, limit = numbers(seed, 3)
    _, adjective, thing, _, _, place = headline(seed).split()
    return (
        f'function {thing}_{name:x}(e,t){{var n=document.querySelector(".{adjective}-{place}");'
        f'if(n&&e.length<{limit % 500}){{n.dataset.{place}="{key:x}";'
        f"t.push({{{adjective}:{limit % 9973}}})}}return t}}\n"
    )
