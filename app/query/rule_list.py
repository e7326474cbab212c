"""What has been set for hosts and patterns. No value of a credential leaves here."""

import re
from dataclasses import dataclass

import msgspec
from sqlalchemy import Connection

from longline.core.settings.controls import HostRule
from longline.core.settings.model import Settings
from longline.core.settings.site_rules import NO_SITE_RULES, SiteRules, read_site_rules
from longline.query.logins import access_options

_SHOWN = ("paused", "blocked", "delay", "queue")


@dataclass(frozen=True)
class PatternRules:
    pattern: str
    rule: HostRule
    site: SiteRules
    access: list[tuple[str, str]]  # as options of `hosts set`

    @property
    def are_set(self) -> bool:
        return self.rule[: len(_SHOWN)] != HostRule()[: len(_SHOWN)] or self.site != NO_SITE_RULES or bool(self.access)

    def as_record(self) -> dict[str, object]:
        """Under the names of `Crawler.set_host`."""
        record: dict[str, object] = {"pattern": self.pattern, **dict(zip(_SHOWN, self.rule, strict=False))}
        record |= msgspec.to_builtins(self.site)
        for option, name in (("--login-field", "login_fields"), ("--header", "headers")):
            if values := [value for given, value in self.access if given == option]:
                record[name] = dict(re.split("=|: ", value, maxsplit=1) for value in values)
        single = {option[2:]: value for option, value in self.access if option in ("--login", "--cookies", "--ignore")}
        return record | single | ({"ignore": single["ignore"].split(",")} if "ignore" in single else {})


def list_rules(connection: Connection, settings: Settings) -> list[PatternRules]:
    found = rules_of(connection, settings, sorted(settings.controls.rules.keys() | settings.hosts.keys()))
    return [rules for rules in found if rules.are_set]


def rules_of(connection: Connection, settings: Settings, patterns: list[str]) -> list[PatternRules]:
    """Each pattern's own, without those of wider ones."""
    credentials, found = access_options(connection), []
    for pattern in patterns:
        rule = settings.controls.rules.get(pattern, HostRule())
        site = read_site_rules(rule.site_rules).over(settings.hosts.get(pattern, NO_SITE_RULES))
        access = credentials.get(pattern, []) + [("--ignore", rule.ignored)] * bool(rule.ignored)
        found.append(PatternRules(pattern, rule, site, access))
    return found
