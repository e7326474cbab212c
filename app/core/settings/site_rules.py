"""A user's CSS selectors for a site, which overrule the guess at its main text and pick out fields."""

import re
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Struct

_ATTRIBUTE = re.compile(r"(.+?)\s*@([\w:-]+)\s*", re.DOTALL)
_LONGEST_SELECTOR = 2000


class SiteRules(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    content: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    fields: dict[str, str] = {}  # by name: `CSS`, or `CSS@attribute`

    def over(self, wider: "SiteRules") -> "SiteRules":
        """With those of a wider pattern, whose `content` and fields of the same name give way."""
        drop = tuple(dict.fromkeys(wider.drop + self.drop))
        return SiteRules(self.content or wider.content, drop, wider.fields | self.fields)

    def as_options(self) -> list[tuple[str, str]]:
        """As `hosts set` takes them."""
        selectors = [(f"--{kind}", selector) for kind in ("content", "drop") for selector in getattr(self, kind)]
        return selectors + [("--field", f"{name}={rule}") for name, rule in self.fields.items()]

    def check(self) -> None:
        """Raises ValueError, which names the cause."""
        import turbohtml  # only where there are rules, as it is slow to load

        for name in self.fields:
            if not re.fullmatch(r"\w[\w-]{0,63}", name):
                raise ValueError(f"a field's name must be up to 64 letters, digits, hyphens and underscores: {name!r}")
        for selector in (*self.content, *self.drop, *(split_attribute(rule)[0] for rule in self.fields.values())):
            if len(selector) > _LONGEST_SELECTOR or not selector.isprintable():
                raise ValueError(f"a selector must be one line of up to {_LONGEST_SELECTOR:,} characters")
            turbohtml.parse("").select(selector)


NO_SITE_RULES = SiteRules()


def split_attribute(rule: str) -> tuple[str, str | None]:
    """A field's selector, and the attribute to read in place of the text."""
    found = _ATTRIBUTE.fullmatch(rule)
    return (found[1], found[2]) if found else (rule, None)


@lru_cache(maxsize=1024)
def read_site_rules(stored: str | None) -> SiteRules:
    return msgspec.json.decode(stored, type=SiteRules) if stored else NO_SITE_RULES


def with_lists(by_host: Any) -> Any:
    """The setting `hosts`, where a lone selector may stand for a list of one."""
    by_host = msgspec.to_builtins(by_host)
    for rules in by_host.values() if isinstance(by_host, dict) else ():
        for key, value in rules.items() if isinstance(rules, dict) else ():
            if key in ("content", "drop") and isinstance(value, str):
                rules[key] = [value]
            elif key not in SiteRules.__struct_fields__:
                hint = 'a host\'s name needs quotes, as in [hosts."example.org"]' if isinstance(value, dict) else None
                raise ValueError(hint or f"a host can have content, drop and fields, but no {key!r}")
    return by_host
