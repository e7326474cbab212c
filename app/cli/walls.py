"""What the command line says of walls, and `hosts accept`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from longline.cli import options as opt
from longline.cli.output import cell, print_lines, say
from longline.cli.pause import Host
from longline.content.seeds.seed_arguments import given_host
from longline.core.errors import LonglineError
from longline.core.units import count_of
from longline.core.urls.keys import host_id
from longline.pipeline.frontier import wall_probes
from longline.query.walls import StandingWall
from longline.state.db.engine import transact

WALLS_HEADING = "Hosts behind a wall, whose stored copies stand:"


def accept(host: Host, data: opt.Data = None) -> None:
    """Take what a host now answers as real, though it looks like an outage, a login page or a challenge."""
    name = given_host(host)
    with opt.open_corpus(data) as servers:
        accepted = transact(servers.engine, lambda db: wall_probes.accept(db, host_id(name)))
    if not accepted:
        raise LonglineError(f"no answer of {name} is held back: `longline status` lists the hosts behind a wall")
    print_lines(f"Accepted for {count_of(wall.size, 'URL')}: {cell(wall.description)}" for wall in accepted)
    say(f"They are fetched again. Unless workers are running, `{opt.command_line(data, 'crawl')}` does it.")


def wall_lines(walls: Sequence[StandingWall]) -> Iterator[str]:
    for wall in walls:
        held = f"{count_of(wall.urls, 'URL')} held since {cell(wall.since)}, next probe {cell(wall.next_probe)}"
        yield f"{wall.host}: {cell(wall.description)}; {held}"


def wall_advice(walls: Sequence[StandingWall], data: Path | None) -> Iterator[tuple[str, str]]:
    if walls:
        yield opt.command_line(data, "hosts", "accept", walls[0].host), "# only if that change is real"
