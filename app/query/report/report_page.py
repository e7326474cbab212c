"""Writes the report as one HTML page that asks for nothing else."""

import re
from base64 import b64encode
from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import sha256
from typing import IO, Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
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


@dataclass(frozen=True)
class Inline:
    """A style sheet or a script within a page, and the hash by which the page's policy allows it."""

    text: Markup
    digest: str

    @classmethod
    def of(cls, environment: Environment, *names: str) -> "Inline":
        assert environment.loader
        text = "".join(environment.loader.get_source(environment, name)[0] for name in names)
        return cls(Markup(text), b64encode(sha256(text.encode()).digest()).decode())


def write_report(facts: Facts, output: IO[bytes]) -> None:
    environment, times = report_environment(), facts.response_times
    style, page = Inline.of(environment, "style.css"), environment.get_template("report.html")
    for part in page.generate(
        vars(facts),
        product=product().replace("/", " ").capitalize(),
        style=style.text,
        style_hash=style.digest,
        states=states_of(facts.progress),
        run_outcomes=OUTCOMES,
        outcomes=list(outcomes_of(facts.progress)),
        time_chart=facts.timeline and charts.time_chart(facts.timeline),
        depth_chart=facts.depths and charts.depth_chart(facts.depths),
        response_chart=times and charts.response_chart(times),
    ):
        output.write(part.encode())


def report_environment(*more: PackageLoader) -> Environment:
    environment = Environment(
        loader=ChoiceLoader([*more, PackageLoader("longline.query.report")]),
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
    return plain(value.replace("\r\n", "\n")) if type(value) is str else value


def states_of(progress: Progress) -> list[Share]:
    return [Share(state, None, count) for state in _STATES if (count := getattr(progress, state))]


def outcomes_of(progress: Progress) -> Iterator[Share]:
    for state in _STATES:
        reasons = progress.reasons.get(state, {})
        if rest := getattr(progress, state) - sum(reasons.values()):
            yield Share(state, None, rest)
        yield from (Share(state, reason, count) for reason, count in reasons.items())
