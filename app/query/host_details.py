"""All that is known of one host or pattern."""

from dataclasses import dataclass

from sqlalchemy import Connection

from longline.core.settings.model import Settings
from longline.pipeline.frontier.trap_cuts import Trap, traps_of
from longline.query.host_list import HostSummary, named_hosts
from longline.query.rule_list import PatternRules, rules_of
from longline.query.walls import StandingWall, walls_of


@dataclass(frozen=True)
class HostDetails:
    host: str
    summary: HostSummary | None  # None for a pattern, or a host that is not known yet
    rules: PatternRules
    walls: list[StandingWall]
    traps: list[Trap]


def host_details(connection: Connection, settings: Settings, pattern: str) -> HostDetails:
    summary = next(iter(named_hosts(connection, settings, [pattern])), None)
    [rules] = rules_of(connection, settings, [pattern])
    return HostDetails(pattern, summary, rules, walls_of(connection, pattern), traps_of(connection, [pattern]))
