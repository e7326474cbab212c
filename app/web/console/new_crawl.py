"""The form that starts a crawl."""

import io
import re
from typing import Any

from fastapi import Request, Response
from pydantic import ValidationError
from starlette.datastructures import UploadFile

from longline.content.seeds.seed_file import SeedLine, read_seeds
from longline.core.errors import UsageError
from longline.core.units import count_of
from longline.web import actions
from longline.web.batch_form import BatchForm
from longline.web.console.rendering import batch_link, go_to, page
from longline.web.console.routing import Form, Typed, console_router, lines
from longline.web.refusals import Refusal, refusal_of
from longline.web.served_corpus import Corpus

router = console_router()

_BAD_LINES_SHOWN = 3
_OWN_SCHEDULE = "own"
_COUNTS = ("max_pages", "max_depth", "priority")
_has_thousands = re.compile(r"\d{1,3}(,\d{3})+").fullmatch  # as the console itself writes them


@router.get("/new")
def form(request: Request) -> Response:
    return page(request, "new_crawl", typed={})


@router.post("/new")
def start(corpus: Corpus, request: Request, form: Form, typed: Typed) -> Response:
    faults: dict[str, str] = {}
    upload = form.get("file")
    seeds = _seeds(
        typed.get("urls", ""), upload if isinstance(upload, UploadFile) and upload.filename else None, faults
    )
    options = _options(typed, faults)
    try:
        if faults or options is None:
            raise Refusal.of_fields(faults)
        batch = actions.enqueue(corpus, seeds, options)
    except Refusal as refusal:
        return page(request, "new_crawl", refusal, typed=typed, had_file=bool(getattr(upload, "filename", None)))
    bad = sum(bool(seed.error) for seed in seeds)
    left_out = f" Left out {count_of(bad, 'line')} with no URL: see the seeds below." if bad else ""
    return go_to(batch_link(batch.name), f"Queued {count_of(len(seeds) - bad, 'seed')}.{left_out}")


def _seeds(pasted: str, upload: UploadFile | None, faults: dict[str, str]) -> list[SeedLine]:
    """As on the command line, a bad line that was typed stops the crawl, and one in a file does not."""
    seeds, field = list[SeedLine](), "urls"
    try:
        if not (pasted or upload):
            raise UsageError("paste at least one URL, or choose a file")
        if pasted:
            seeds += actions.checked_seeds(read_seeds("pasted text", io.BytesIO(pasted.encode(errors="replace"))))
            if bad := [f"line {seed.number}, {seed.text!r}: {seed.error}" for seed in seeds if seed.error]:
                more = f"; and {len(bad) - _BAD_LINES_SHOWN:,} more" if bad[_BAD_LINES_SHOWN:] else ""
                raise UsageError("; ".join(bad[:_BAD_LINES_SHOWN]) + more)
        if upload:
            field = "file"
            seeds += actions.checked_seeds(read_seeds(upload.filename or "", upload.file))
        return actions.checked_seeds(seeds)
    except UsageError as error:
        faults[field] = str(error)
        return []


def _options(typed: dict[str, str], faults: dict[str, str]) -> BatchForm | None:
    given: dict[str, Any] = {name: value for name, value in typed.items() if value and name not in ("urls", "file")}
    given |= {name: given[name].replace(",", "") for name in _COUNTS if _has_thousands(given.get(name, ""))}
    given |= {name: lines(given[name]) for name in ("include", "exclude") if name in given}
    if (schedule := given.pop("schedule", _OWN_SCHEDULE)) != _OWN_SCHEDULE:
        if "recrawl" in given:
            faults["recrawl"] = 'choose "By my own rule" for it to count, or leave it empty'
        given["recrawl"] = schedule
    elif typed.get("schedule") and "recrawl" not in given:
        faults["recrawl"] = "give an interval such as 6h, or a cron expression"
    # As a number, 1.000 would be one page, and not the thousand that is meant in much of the world.
    faults |= {name: "write it without a point" for name in _COUNTS if "." in given.get(name, "")}
    try:
        return BatchForm.model_validate(given, strict=False)  # type: ignore[no-any-return]
    except (ValidationError, Refusal) as error:
        faults.update({field.partition(".")[0]: cause for field, cause in refusal_of(error).fields.items()})
        return None
