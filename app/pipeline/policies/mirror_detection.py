"""Finds hosts that copy another site path for path, and says which of their URLs may need no fetch."""

from collections.abc import Iterable, Mapping

from longline.core.parse_results import PageResult
from longline.core.stored_values import MirrorEvidence
from longline.core.urls.resolve import origin_of, target_of
from longline.core.visit import Visit

# A copied page adds 1 to the host's score and a page that differs takes 3, so a host must be over three quarters
# copies to be marked. From the top, four pages that differ lift the mark.
_MARK_AT = 12
_TOP = 16
_LIFT_AT = 4
_DIFFERENT = -3
SAMPLE_ONE_IN = 20


def urls_on_original(visit: Visit) -> dict[str, str]:
    """For each URL of a mirror that is not sampled, the URL of the same page on the original."""
    origin = visit.host.mirror_of
    return {
        page.id: origin + target_of(page.url)
        for page in visit.targets
        if origin and page.depth > 0 and page.is_page and not page.recrawl and int(page.id[-8:], 16) % SAMPLE_ONE_IN
    }


def is_evidence(page: PageResult) -> bool:
    """A failure that may pass says nothing; a missing page does. Sites that share a theme share its pictures too."""
    is_file = page.archived and page.archived.capture.media_type
    return bool(not is_file and page.status and (page.status < 300 or page.status in (404, 410)))


def suspected_origin(pages: Iterable[PageResult], originals_abroad: Mapping[str, str]) -> str | None:
    """Of another host that has one of the pages under the same path. The originals' URLs are by page id."""
    for page in pages:
        original = originals_abroad.get(page.target.id)
        if original and target_of(original) == target_of(page.target.url):
            return origin_of(original)
    return None


def weigh(evidence: MirrorEvidence, are_copies: Iterable[bool]) -> MirrorEvidence:
    """Takes for each page that the original has too whether it is the same there."""
    origin, score, marked = evidence
    for is_copy in are_copies:
        score = max(0, min(_TOP, score + (1 if is_copy else _DIFFERENT)))
        marked = score > _LIFT_AT if marked else score >= _MARK_AT
    return MirrorEvidence(origin, score, marked)
