"""Writes the report as one HTML page that asks for nothing else."""

import re
from base64 import b64encode
from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import sha256
from importlib.resources import files
from typing import IO, Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from longline.core import units
from longline.core.plain_text import one_line, plain
from longline.core.reasons import meaning_of
from longline.core.runs import OUTCOMES
from longline.core.settings.model import product
from longline.query.progress import Progress
from longline.query.report import charts
from longline.query.report.facts import Facts

_STATES = ("stored", "duplicate", "redirected", "skipped", "failed", "gone", "in_flight", "queued")
_is_web_url = re.compile(r"https?://[^\s\x00-\x1f\x7f-\x9f]+").fullmatch


@dataclass(frozen=True)
class Share:
    state: str
    reason: str | None
    count: int


def write_report(facts: Facts, output: IO[bytes]) -> None:
    style = (files("longline.query.report") / "templates" / "style.css").read_text(encoding="utf-8")
    times = facts.response_times
    page = _environment().get_template("report.html")
    for part in page.generate(
        vars(facts),
        product=product().replace("/", " ").capitalize(),
        style=Markup(style),
        style_hash=b64encode(sha256(style.encode()).digest()).decode(),
        states=[Share(state, None, count) for state in _STATES if (count := getattr(facts.progress, state))],
        run_outcomes=OUTCOMES,
        outcomes=list(_outcomes(facts.progress)),
        time_chart=facts.timeline and charts.time_chart(facts.timeline),
        depth_chart=facts.depths and charts.depth_chart(facts.depths),
        response_chart=times and charts.response_chart(times),
    ):
        output.write(part.encode())


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("longline.query.report"),
        autoescape=True,
        finalize=_harmless,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        number="{:,}".format,
        percent="{:.2f}%".format,
        moment="{:%Y-%m-%d %H:%M:%S} UTC".format,
        duration=units.duration,
        byte_size=units.byte_size,
        share=units.share,
        meaning=meaning_of,
        clip=one_line,
    )
    environment.tests["web_url"] = _is_web_url
    return environment


def _harmless(value: Any) -> Any:
    """Escaping leaves controls and the marks that reverse text, so they go first."""
    return plain(value) if type(value) is str else value


def _outcomes(progress: Progress) -> Iterator[Share]:
    for state in _STATES:
        reasons = progress.reasons.get(state, {})
        if rest := getattr(progress, state) - sum(reasons.values()):
            yield Share(state, None, rest)
        yield from (Share(state, reason, count) for reason, count in reasons.items())
