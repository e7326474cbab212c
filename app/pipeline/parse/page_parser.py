"""The parse stage: turns fetched responses into links, content, signatures and WARC records."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from longline.content.fingerprints.hashes import change_hash, exact_band, outline_hash
from longline.content.fingerprints.minhash import fingerprint
from longline.content.html.isolation import Strikes, Unparsable, parse_safely
from longline.content.html.page import ParsedPage, ParseOptions
from longline.content.text.wall_signs import refuses_with_challenge
from longline.core.fetch_results import CUTS, AlreadyFetched, Capture, Downloaded, FetchResult, Redirected, Unusable
from longline.core.http.content_encoding import decode_body
from longline.core.http.headers import Headers, parse_head
from longline.core.parse_results import Extracted, Outlinks, PageResult, ParsedPageResult, Signature
from longline.core.plain_text import one_line
from longline.core.reasons import Reason
from longline.core.settings.model import Settings
from longline.core.states import State
from longline.core.urls.keys import url_id
from longline.core.urls.resolve import host_of
from longline.core.visit import VisitUrl
from longline.core.walls import SHORT_TEXT, Gist, WallKind
from longline.pipeline.parse.body_reader import BodyReader, Reading, Unread, moves_on
from longline.pipeline.policies.render_policy import as_shell
from longline.pipeline.policies.topic import read_topic
from longline.pipeline.policies.walls.likeness import LONGEST_COMPARED
from longline.plugins.active import readers_stamp
from longline.plugins.runner import Waiting
from longline.state.warc.record_format import archived_as, text_record

_LARGEST_CHALLENGE = 100_000  # bytes that are looked at


def parse_pages(
    results: Sequence[FetchResult], settings: Settings, strikes: Strikes | None, before_page: Waiting
) -> list[ParsedPageResult]:
    """Each page is read as the batch that first stored it asks."""
    by_reader = defaultdict(list)
    for result in results:
        by_reader[result.target.previous and result.target.previous.reader].append(result)
    return [
        page
        for own in by_reader.values()
        for page in _parse_alike(own, own[0].target.settings(settings), strikes, before_page)
    ]


def _parse_alike(
    results: Sequence[FetchResult], settings: Settings, strikes: Strikes | None, before_page: Waiting
) -> list[ParsedPageResult]:
    """Takes all the pages through each step in turn, which is a tenth faster: its code stays in the CPU's caches."""
    anchors = any(_needs_anchors(result.target, settings) for result in results)
    reader, stamp = BodyReader(settings, strikes, before_page, anchors=anchors), readers_stamp(settings, before_page)
    readings = {}
    for result in results:
        if isinstance(result, Downloaded):
            before_page()
            readings[result.target.id] = reader.read(result.target, result.capture)
    signatures = {page: _signature(page, reading) for page, reading in readings.items()}
    bare = [page_without_text(r, stamp) if isinstance(r, Downloaded | Redirected | Unusable) else r for r in results]
    return [
        _with_reading(page, readings[page.target.id], signatures[page.target.id], settings)
        if isinstance(page, PageResult) and page.target.id in readings
        else page
        for page in bare
    ]


def parse_dom(page: PageResult, dom: str, settings: Settings) -> PageResult:
    """The page as it would be had the server sent the DOM, with only the notes of this reading."""
    assert page.archived
    reader = BodyReader(settings, None, lambda: None, anchors=_needs_anchors(page.target, settings))
    reading = reader.read_dom(page.target, dom, parse_head(page.archived.capture.head)[1])
    archived = replace(page.archived, capture=replace(page.archived.capture, cut=None, notes=()))
    bare = PageResult(target=page.target, state=State.STORED, status=page.status, validators=page.validators)
    bare = replace(bare, archived=archived, robots_sitemaps=page.robots_sitemaps)
    return with_reading(bare, reading, settings)


def with_reading(page: PageResult, reading: Reading | Unread, settings: Settings) -> PageResult:
    return _with_reading(page, reading, _signature(page.target.id, reading), settings)


def reread(result: AlreadyFetched, html: str, settings: Settings, strikes: Strikes) -> AlreadyFetched:
    """Gives a page that another batch stored what this batch needs of it: its links' text and its topic score."""
    target, options = result.target, ParseOptions(settings.robots_token, "fast", settings.max_links, anchors=True)
    try:
        page, _ = parse_safely(target.id, html, target.url, Headers([]), options, settings.parse_deadline, strikes)
    except Unparsable:
        return result
    return replace(result, anchors=page.anchors, topic_score=_topic_score(target, page))


def page_without_text(result: Downloaded | Redirected | Unusable, stamp: str | None) -> PageResult:
    """Even a page that cannot be read is archived: a later release may do better."""
    capture, url = result.capture, result.target.url
    page = PageResult(
        target=result.target,
        robots_sitemaps=result.robots_sitemaps,
        state=State.STORED,
        status=result.status,
        archived=archived_as(url, capture) if capture else None,
        read_by=stamp,
    )
    if isinstance(result, Downloaded):
        return replace(page, validators=result.validators)
    if isinstance(result, Unusable):
        return replace(page, state=result.state, reason=result.reason, detail=result.detail, gist=_challenge_in(result))
    return replace(page, state=State.REDIRECTED, reason=Reason.REDIRECT, outlinks=Outlinks(location=result.location))


def _challenge_in(refusal: Unusable) -> Gist | None:
    """Most challenges come with status 403."""
    if refusal.status != 403 or refusal.capture is None:
        return None
    headers = parse_head(refusal.capture.head)[1]
    body = decode_body(refusal.capture.raw_body, headers, _LARGEST_CHALLENGE)
    return Gist(None, "", WallKind.CHALLENGE) if refuses_with_challenge(headers, body) else None


def _with_reading(
    result: PageResult, reading: Reading | Unread, signature: Signature | None, settings: Settings
) -> PageResult:
    if isinstance(reading, Unread):
        fault = {reading.handler: reading.detail} if reading.handler else None
        return replace(result, state=reading.state, reason=reading.reason, detail=reading.detail, handler_fault=fault)
    assert result.archived and signature
    target, page, capture, record = result.target, reading.page, result.archived.capture, result.archived.record
    location = page.refresh if moves_on(page, target.url) else None
    result = replace(
        result,
        archived=replace(result.archived, capture=replace(capture, notes=_notes(capture, reading))),
        requisites=reading.requisites,
        outlinks=Outlinks(page.links, page.nofollow, page.anchors, location, page.feeds, _topic_score(target, page)),
        phrases=None if location else reading.phrases,
        echo=reading.echo,
    )
    if location:
        return replace(result, state=State.REDIRECTED, reason=Reason.SCRIPT if page.by_script else Reason.REFRESH)
    content = page.content
    if page.noindex or content.sign or len(content.text) <= SHORT_TEXT:
        result = replace(result, gist=Gist(content.title, content.text[:LONGEST_COMPARED], content.sign, content.asks))
    if page.noindex:
        return replace(result, state=State.SKIPPED, reason=Reason.NOINDEX, detail=one_line(page.noindex), archived=None)

    extracted = Extracted(
        signature=signature,
        text_hash=change_hash(content.text, reading.fields, reading.content_hash if reading.told_by_bytes else None),
        outline_hash=outline_hash(content.outline),
        recipe=reading.recipe.as_stored,
        text_record=text_record(target.url, capture.at, record.id, content.text, content.headings),
        size=reading.size,
        charset=page.charset,
        title=content.title,
        description=content.description,
        language=content.language,
        published_at=content.published_at,
        canonical_url=page.canonical,
        media_type=capture.media_type,
        fields=reading.fields or None,
        plain_hash=change_hash(content.text, {}, None) if reading.fields else None,
        unmatched=content.unmatched,
        plugin_faults=reading.faults,
        fields_pending=reading.fields_pending,
        fallback_parser=reading.parser_trouble is not None,
    )
    # Without a stamp, the next visit brings the body again.
    stamp = None if reading.faults or reading.fields_pending else result.read_by
    result = replace(result, extracted=extracted, read_by=stamp)
    if content.not_found:
        result = replace(result, state=State.SKIPPED, reason=Reason.SOFT_404, detail='a "not found" page')
    return as_shell(result, settings) if reading.shell else result


def _needs_anchors(target: VisitUrl, settings: Settings) -> bool:
    """With credentials, a link's text may be all that shows it to be a logout."""
    controls = settings.controls
    return bool(settings.scorer or target.topic or (controls.rules and controls.has_credentials(host_of(target.url))))


def _topic_score(target: VisitUrl, page: ParsedPage) -> float | None:
    content = page.content
    return round(read_topic(target.topic).score_page(content.title, content.text), 3) if target.topic else None


def _signature(page_id: str, reading: Reading | Unread) -> Signature | None:
    if isinstance(reading, Unread):
        return None
    similar, named = fingerprint(reading.page.content), reading.page.canonical
    own_bands = [exact_band(reading.content_hash), *(similar.bands if similar else ())]
    return Signature(
        page_id, reading.content_hash, own_bands, similar.sketch if similar else None, named and url_id(named)
    )


def _notes(capture: Capture, reading: Reading) -> tuple[str, ...]:
    notes = [*capture.notes, *reading.page.notes, *reading.faults.values()]
    if capture.cut:
        notes.append(CUTS[capture.cut])
    if reading.page.bad_links:
        notes.append(f"{reading.page.bad_links:,} links are not valid URLs")
    if reading.parser_trouble:
        notes.append(f"read by Beautiful Soup, as the fast parser {reading.parser_trouble}")
    return tuple(map(one_line, notes))
