"""What the operator has paused, blocked, slowed, pinned or cancelled, as every process sees it within a second."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

EVERY_HOST = "*"


class HostRule(NamedTuple):
    paused: bool = False
    blocked: bool = False
    delay: float | None = None
    queue: str | None = None
    robots_edition: int = 0
    site_rules: str | None = None  # as JSON
    ignored: str = ""  # what `--ignore` lifts, with commas; this and the next are never set for a pattern
    credentials: int = 0  # their edition, if it has any


_NO_RULE = HostRule()


class Flag(NamedTuple):
    """A setting that a running command has for the batches on which it works."""

    given: Any
    in_force: Any  # another, if `config set` came later


def patterns_of(host: str) -> Iterator[str]:
    """The patterns that match a host, the nearest first."""
    yield host
    while host:
        yield f"*.{host}"
        host = host.partition(".")[2]
    yield EVERY_HOST


@dataclass(frozen=True)
class Controls:
    rules: Mapping[str, HostRule] = field(default_factory=dict)  # by pattern
    halted: frozenset[int] = frozenset()  # the batches that are cancelled or paused
    revision: int = 0
    flags: Mapping[str, Mapping[str, Flag]] = field(default_factory=dict, repr=False)  # by command and key
    awaited: frozenset[int] = frozenset()  # the hosts from which somebody is waiting for one page

    @property
    def paused(self) -> bool:
        """Whether the whole crawl is."""
        return self.rules.get(EVERY_HOST, _NO_RULE).paused

    @property
    def paused_hosts(self) -> list[str]:
        return sorted(pattern for pattern, rule in self.rules.items() if rule.paused and pattern != EVERY_HOST)

    @property
    def blocked_domains(self) -> list[str]:
        return sorted(pattern.removeprefix("*.") for pattern, rule in self.rules.items() if rule.blocked)

    @property
    def ignoring_hosts(self) -> dict[str, list[str]]:
        """By what is ignored on them."""
        hosts: dict[str, list[str]] = {}
        for host in sorted(pattern for pattern, rule in self.rules.items() if rule.ignored):
            hosts.setdefault(self.rules[host].ignored, []).append(host)
        return hosts

    def of(self, host: str) -> HostRule:
        """All but its site rules, as one. For the delay and the queue, the nearest pattern wins."""
        found = [rule for pattern in patterns_of(host) if (rule := self.rules.get(pattern))] if self.rules else []
        if not found:
            return _NO_RULE
        return HostRule(
            any(rule.paused for rule in found),
            any(rule.blocked for rule in found),
            next((rule.delay for rule in found if rule.delay is not None), None),
            next((rule.queue for rule in found if rule.queue), None),
            sum(rule.robots_edition for rule in found),
            ignored=found[0].ignored,
            credentials=found[0].credentials,
        )

    def ignores(self, host: str, directive: str) -> bool:
        return directive in self.rules.get(host, _NO_RULE).ignored

    def has_credentials(self, host: str) -> bool:
        return self.rules.get(host, _NO_RULE).credentials > 0

    def blocking(self, host: str) -> str | None:
        """The blocked domain that covers a host."""
        for pattern in patterns_of(host) if self.rules else ():
            if self.rules.get(pattern, _NO_RULE).blocked:
                return pattern.removeprefix("*.")
        return None


NO_CONTROLS = Controls()
