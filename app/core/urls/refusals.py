"""Reasons to refuse a URL that need no request: its shape, and the operator's block list."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field

from longline.core.errors import UsageError
from longline.core.reasons import Reason
from longline.core.urls.keys import normalise_escapes
from longline.core.urls.resolve import BadUrl, host_of, is_ip_address, is_ip_literal, origin_of, resolve, target_of
from longline.core.urls.routes import without_route

# Not here: js, json, txt, xml and source code, which often end a page's name (/wiki/Node.js). Their type decides.
_EXTENSIONS = """
    avif bmp eps gif heic ico jpeg jpg png psd svg svgz tif tiff webp
    3gp aac aiff avi flac flv m3u8 m4a m4v midi mkv mov mp3 mp4 mpeg mpg oga ogg ogv opus swf wav webm wma wmv
    7z apk bz2 deb dmg exe gz iso jar msi rar rpm tar tgz whl xz zip zst
    doc docx epub mobi odp ods odt pdf pps ppsx ppt pptx rtf xls xlsx
    css eot ics otf torrent ttf vcf wasm woff woff2
"""
_NOT_HTML = frozenset(_EXTENSIONS.split())

_MAX_SEGMENT_REPEATS = 3  # in a row: /img/img/img/ occurs on real sites
_MAX_RUN_REPEATS = 2  # of two or more segments, in a row
_MAX_SEGMENT_USES = 4  # anywhere in the path: several relative links loop in any order
_MAX_NUMBER_USES = 8  # map tiles and sharded folders repeat numbers: /0/0/0/0/

_is_plain_host = re.compile(r"(?:[a-z0-9_-]{1,63}\.)*[a-z][a-z0-9_-]{0,62}").fullmatch
_COMMENT = re.compile(r"(?:^|\s)#.*|^!.*")
_SCHEME = re.compile(r"^(?:https?|\*)://", re.IGNORECASE)
# Every hosts file names these, and means no block by it.
_OWN_NAMES = re.compile(r"localhost(?:\.localdomain)?|local|broadcasthost|ip6-\w+|0\.0\.0\.0")


@dataclass(frozen=True, slots=True)
class Refusal:
    """Why a URL is not fetched: a fixed word, and the rule behind it."""

    reason: Reason
    rule: str


def refuse_shape(url: str, max_length: int, handled: Container[str] = ()) -> Refusal | None:
    """Refuse a page's URL that is too long, names a file that is neither HTML nor `handled`, or whose path loops."""
    if len(url) > max_length:
        return Refusal(Reason.TOO_LONG, f"longer than {max_length:,} characters")
    segments = url.partition("?")[0].split("/")[3:] or [""]
    # A view's route may well end in the name of the file that it shows.
    name, dot, extension = ("" if "#" in url else segments[-1]).partition(";")[0].lower().rpartition(".")
    # A wiki's File:Tea.jpg is a page about the picture.
    if dot and extension in _NOT_HTML and ":" not in name and "%3a" not in name and extension not in handled:
        return Refusal(Reason.EXTENSION, f".{extension}")
    if len(segments) - len(set(segments)) >= _MAX_SEGMENT_REPEATS and (run := _repeated_run(segments)):
        return Refusal(Reason.TRAP, f"the path repeats /{'/'.join(run)}")
    return None


def extension_of(url: str) -> str:
    """In lower case and without its dot; empty if the last segment has none."""
    _, dot, extension = url.partition("?")[0].rpartition("/")[2].partition(";")[0].rpartition(".")
    return extension.lower() if dot else ""


def _repeated_run(segments: list[str]) -> list[str] | None:
    for segment, uses in Counter(segments).items():
        if uses > (_MAX_NUMBER_USES if segment.isdigit() else _MAX_SEGMENT_USES):
            return [segment]
    for start, segment in enumerate(segments):
        for end in range(start + 1, len(segments)):
            if segments[end] != segment:
                continue
            run = segments[start:end]
            looped = run * (1 + (_MAX_SEGMENT_REPEATS if len(run) == 1 else _MAX_RUN_REPEATS))
            if segments[start : start + len(looped)] == looped and not "".join(run).isdigit():
                return run
    return None


@dataclass(frozen=True, slots=True)
class _Pattern:
    """A line that blocks some targets: `pieces` are what stands between its stars."""

    line: str
    port: str | None
    pieces: tuple[str, ...]
    to_end: bool

    def matches(self, url: str, target: str) -> bool:
        if self.port is not None and self.port != _port_of(url):
            return False
        first, *others = self.pieces
        if not target.startswith(first):
            return False
        position = len(first)
        for piece in others:  # the earliest place is always the best, so nothing backtracks
            if (position := target.find(piece, position)) < 0:
                return False
            position += len(piece)
        return not self.to_end or (target.endswith(others[-1]) if others else target == first)


@dataclass(frozen=True, slots=True)
class BlockList:
    """Hosts, with their subdomains, and URL patterns that are never fetched."""

    hosts: frozenset[str] = frozenset()
    patterns: dict[str, list[_Pattern]] = field(default_factory=dict)  # by host; "*" holds those for any host

    @classmethod
    def parse(cls, lines: Iterable[str]) -> "BlockList":
        """Read host names, hosts-file lines and patterns such as `example.com/private/*.html$` or `*/calendar/`."""
        hosts: set[str] = set()
        patterns: dict[str, list[_Pattern]] = {}
        for number, line in enumerate(lines, 1):
            if _is_plain_host(line := line.lstrip("\ufeff").strip()):
                hosts.add(line)
                continue
            try:
                for entry in _entries(line):
                    host, pattern = _read_entry(entry)
                    if pattern is None:
                        hosts.add(host)
                    else:
                        patterns.setdefault(host, []).append(pattern)
            except BadUrl as error:
                raise UsageError(f"line {number} of the block list is not a host or a URL pattern: {error}") from None
        return cls(frozenset(hosts), patterns)

    def refusal(self, url: str) -> Refusal | None:
        """The refusal of a resolved URL, with the entry that blocks it as the rule."""
        if not self.hosts and not self.patterns:
            return None
        for host in _host_and_parents(host_of(url)):
            if host in self.hosts:
                return Refusal(Reason.BLOCKED, host)
            if patterns := self.patterns.get(host):
                target = normalise_escapes(target_of(without_route(url)))
                for pattern in patterns:
                    if pattern.matches(url, target):
                        return Refusal(Reason.BLOCKED, pattern.line)
        return None


def _host_and_parents(host: str) -> Iterator[str]:
    yield host
    if not is_ip_literal(host):
        while host := host.partition(".")[2]:
            yield host
    yield "*"


def _port_of(url: str) -> str:
    port = origin_of(url).rpartition(":")[2]
    return port if port.isdigit() else "443" if url.startswith("https") else "80"


def _entries(line: str) -> list[str]:
    words = _COMMENT.sub("", line).split()
    if len(words) < 2:
        return words
    if words[0] not in ("0.0.0.0", "127.0.0.1") and not is_ip_address(words[0]):
        raise BadUrl("it holds a space")
    return [word for word in words[1:] if not _OWN_NAMES.fullmatch(word)]


def _read_entry(entry: str) -> tuple[str, _Pattern | None]:
    """The host that an entry is about, and its pattern unless it blocks the whole host."""
    if _is_plain_host(entry):
        return entry, None
    text = entry[2:-1] if entry.startswith("||") and entry.endswith("^") else _SCHEME.sub("", entry)
    authority, slash, rest = text.partition("#")[0].partition("/")
    target = slash + rest
    if authority in ("", "*") and target:
        return "*", _pattern(entry, None, "*" * len(authority) + target)
    if is_ip_address(authority) and rest.isdigit() and not _SCHEME.match(entry):
        raise BadUrl("address ranges are not supported; for a path, put http:// before it")
    host, port = _read_authority(authority.removeprefix("*.").removeprefix("."))
    if port is None and target in ("", "/", "/*"):
        return host, None
    return host, _pattern(entry, port, target or "/")


def _read_authority(authority: str) -> tuple[str, str | None]:
    if ":" in authority and is_ip_address(authority):
        authority = f"[{authority}]"
    if "*" in authority:
        raise BadUrl("a * can stand only for a whole host, for its subdomains (*.example.com) or in the path")
    host = host_of(resolve(f"http://{authority}/", ""))
    if "@" in authority or "?" in authority or not (is_ip_literal(host) or _is_plain_host(host)):
        raise BadUrl("the host holds a character that no host name has")
    _, colon, port = authority.rpartition(":")
    if colon and not port:
        raise BadUrl("the scheme is not http or https")
    return host, str(int(port)) if colon and port.isdigit() else None


def _pattern(line: str, port: str | None, target: str) -> _Pattern:
    path, mark, query = target.removesuffix("$").partition("?")
    spelled = normalise_escapes(path + mark + query.replace("'", "%27"))  # as a browser sends it
    return _Pattern(line, port, tuple(spelled.split("*")), target.endswith("$"))
