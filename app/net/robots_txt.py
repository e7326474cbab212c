"""robots.txt as in RFC 9309, with Crawl-delay and Sitemap."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

MAX_ROBOTS_BYTES = 512_000  # the 500 KiB that the RFC asks for
MAX_MATCH_STEPS = 10_000_000  # candidate rules times the URL's length; matching blocks a worker's greenlets
_MAX_QUOTED_RULE = 200

_PARTIAL_BOM = re.compile(rb"\A\xef(?:\xbb\xbf?)?")
_RECORD = re.compile(rb"\s*(user[ _-]?agent|crawl[ _-]?delay|site-?map|[a-z]+)(?:\s*:|\s)(.*)", re.IGNORECASE)
_KEYS = {
    b"useragent": "user-agent",
    b"allow": "allow",
    b"crawldelay": "crawl-delay",
    b"sitemap": "sitemap",
    **dict.fromkeys((b"disallow", b"dissallow", b"dissalow", b"disalow", b"diasllow", b"disallaw"), "disallow"),
}
_PRODUCT = re.compile(rb"\*(?!\S)|[a-z0-9_-]*")
_DELAY = re.compile(rb"[0-9]{1,9}(?:[.,][0-9]+)?|\.[0-9]+")
_PATH_AND_QUERY = re.compile(r"(?:[^:/?#]+://[^/?#]*)?([^#]*)")
# Bytes that mean the same escaped or not. / and ? are not among them, since they delimit a URL's parts.
_NEVER_ESCAPED = frozenset(b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~:@!&()+,;=")
# An escape, or a byte that must be escaped. That includes * and $, which a rule can match literally only as escapes.
_TO_NORMALISE = re.compile(rb"%[0-9A-Fa-f]{2}|[^A-Za-z0-9._~:/?@!&()+,;=-]")


@dataclass(frozen=True, slots=True)
class _Rule:
    allows: bool
    line: str
    length: int
    prefix: bytes
    after_wildcards: tuple[bytes, ...]
    anchored: bool
    has_query: bool

    @classmethod
    def parse(cls, allows: bool, pattern: bytes) -> "_Rule":
        anchored = pattern.endswith(b"$")
        normal = _unescape_query_slashes(b"*".join(map(_normalise, pattern.removesuffix(b"$").split(b"*"))))
        prefix, *rest = re.split(rb"\*+", normal)
        text = "".join(filter(str.isprintable, pattern[:_MAX_QUOTED_RULE].decode("utf-8", "replace")))
        line = f"{'Allow' if allows else 'Disallow'}: {text}"
        return cls(allows, line, len(normal) + anchored, prefix, tuple(rest), anchored, b"?" in normal)

    def matches(self, path: bytes) -> bool:
        """The earliest match of each piece between wildcards is always the best, so there is no backtracking."""
        if not path.startswith(self.prefix):
            return False
        pieces, at, end = self.after_wildcards, len(self.prefix), len(path)
        if self.anchored:
            if not pieces:
                return at == end
            if not path.endswith(pieces[-1], at):
                return False
            pieces, end = pieces[:-1], end - len(pieces[-1])
        for piece in pieces:
            at = path.find(piece, at, end)
            if at < 0:
                return False
            at += len(piece)
        return True


@dataclass(frozen=True, slots=True)
class RobotsRules:
    """What one robots.txt says to one crawler. Without arguments it allows everything."""

    crawl_delay: float | None = None
    sitemaps: tuple[str, ...] = ()
    # Indexed by their literal prefix, so that a URL is tested against few of a long file's rules.
    _rules: Mapping[bytes, Sequence[_Rule]] = field(default_factory=dict, repr=False)
    _prefix_lengths: frozenset[int] = field(default=frozenset(), repr=False)

    @classmethod
    def parse(cls, body: bytes, token: str) -> "RobotsRules":
        """Never raises: a line that is not understood is skipped."""
        own = token.lower().encode()
        patterns: dict[bytes, set[tuple[bool, bytes]]] = {}
        delays: dict[bytes, float] = {}
        sitemaps: dict[str, None] = {}
        # Only a rule ends a group's list of agents. A delay still belongs to the agents just above it alone.
        group, delay_group, previous, group_has_rules = set[bytes](), set[bytes](), "", False
        for key, value in _records(body):
            if key == "sitemap":
                sitemaps[value.decode("utf-8", "replace")] = None
                continue
            if key == "user-agent":
                agents = _product_tokens(value) & {own, b"*"}
                group = agents if group_has_rules else group | agents
                delay_group = delay_group | agents if previous == key else agents
                group_has_rules = False
                for agent in agents:
                    patterns.setdefault(agent, set())
            elif key == "crawl-delay":
                if number := _DELAY.match(value):
                    for agent in delay_group:
                        delays[agent] = max(delays.get(agent, 0), float(number[0].replace(b",", b".")))
            else:
                group_has_rules = True
                for agent in group if value else ():
                    patterns[agent].add((key == "allow", value))
            previous = key
        agent = own if own in patterns else b"*"
        rules: dict[bytes, list[_Rule]] = {}
        for allows, pattern in sorted(patterns.get(agent, ())):
            rule = _Rule.parse(allows, pattern)
            rules.setdefault(rule.prefix.partition(b"?")[0], []).append(rule)
        return cls(delays.get(agent), tuple(filter(None, sitemaps)), rules, frozenset(map(len, rules)))

    def refusal(self, url: str) -> str | None:
        """The line that forbids the URL, or None if it may be fetched."""
        match = _PATH_AND_QUERY.match(url)
        if not self._rules or match is None:
            return None
        path = _normalise(match[1].encode("utf-8", "replace"))
        path = path if path.startswith(b"/") else b"/" + path
        if path == b"/robots.txt":
            return None
        starts = (path[:length] for length in self._prefix_lengths if length <= len(path))
        candidates = [rule for start in starts for rule in self._rules.get(start, ())]
        if len(candidates) * len(path) > MAX_MATCH_STEPS:
            return f"{len(candidates)} rules are too many to match against so long a URL"
        for_query_rules = _unescape_query_slashes(path)
        matching = (rule for rule in candidates if rule.matches(for_query_rules if rule.has_query else path))
        winner = max(matching, key=lambda rule: (rule.length, rule.allows), default=None)
        return None if winner is None or winner.allows else winner.line


def _records(body: bytes) -> Iterator[tuple[str, bytes]]:
    text = body[:MAX_ROBOTS_BYTES]
    if text.startswith((b"\xff\xfe", b"\xfe\xff")):
        text = text.decode("utf-16", "replace").encode()
    lines = _PARTIAL_BOM.sub(b"", text).splitlines(keepends=True)
    if len(body) >= MAX_ROBOTS_BYTES and lines and not lines[-1].endswith((b"\r", b"\n")):
        lines.pop()  # a truncated rule could match more than the whole one
    for line in lines:
        match = _RECORD.match(line.partition(b"#")[0].replace(b"\0", b"").rstrip(b"\r\n"))
        if match and (key := _KEYS.get(match[1].lower().translate(None, b" _-"))):
            yield key, match[2].strip()


def _product_tokens(value: bytes) -> set[bytes]:
    """`Longline/1.0, other` names two crawlers."""
    return {match[0] for name in value.lower().split(b",") if (match := _PRODUCT.match(name.strip()))}


def _normalise(path: bytes) -> bytes:
    return _TO_NORMALISE.sub(_normal_form, path)


def _normal_form(match: re.Match[bytes]) -> bytes:
    byte = int(match[0][1:], 16) if len(match[0]) == 3 else match[0][0]
    return bytes([byte]) if byte in _NEVER_ESCAPED else b"%%%02X" % byte


def _unescape_query_slashes(path: bytes) -> bytes:
    """In a query, / means the same escaped or not (RFC 9309, 2.2.2)."""
    before, mark, query = path.partition(b"?")
    return before + mark + query.replace(b"%2F", b"/")
