"""Crawls a made-up site with the real parser and trap policies, but without servers, so that a page costs little."""

from collections import defaultdict, deque

from pipeline.by_hand import capture

from longline.core.fetch_results import Downloaded
from longline.core.settings.model import Settings
from longline.core.urls.keys import url_id
from longline.core.visit import VisitUrl
from longline.pipeline.parse.page_parser import parse_pages
from longline.pipeline.policies.traps.evidence import judge_host
from longline.pipeline.policies.traps.gate import TrapGate
from longline.pipeline.policies.traps.yields import read_yields

ORIGIN = "http://site.test"
VISIT = 50


class Walk:
    """Breadth first. `answer` gives the reply for a target."""

    def __init__(self, answer):
        self.answer, self.fetched, self.cut = answer, [], []
        self._shapes, self._phrases, self._urls, self._known, self._stale = None, b"", {}, set(), set()

    def crawl(self, *seeds, most=600):
        queue = deque(VisitUrl(url_id(ORIGIN + seed), ORIGIN + seed, 0) for seed in seeds)
        self._urls |= {seed.id: seed.url for seed in queue}
        while queue and len(self.fetched) < most:
            gate = TrapGate(read_yields(self._shapes), [queue[place] for place in range(min(VISIT, len(queue)))])
            parents = {page: (page in self._stale, self._urls[page]) for page in gate.parent_ids}
            taken, refused = gate.screen(self._known, parents)
            for _ in taken:
                queue.popleft()
            self.cut += [one.target for one in refused.values()]
            queue += self._visit([target for target in taken if target.id not in refused])
        return self

    def _visit(self, targets):
        paths = [target.url.removeprefix(ORIGIN) for target in targets]
        self.fetched += paths
        answers = [Downloaded(200, capture(self.answer(p).body), target=t) for p, t in zip(paths, targets, strict=True)]
        pages, found, leads = parse_pages(answers, Settings(), None, lambda: None), [], defaultdict(list)
        for page in pages:
            for link, url in page.outlinks.links.items():
                if link not in self._urls and url.startswith(ORIGIN):
                    self._urls[link] = url
                    found.append(VisitUrl(link, url, page.target.depth + 1, parent=page.target.id))
                    leads[page.target.id].append(found[-1].as_link())
        self._known |= {target.id for target in targets}
        verdict = judge_host(self._shapes, self._phrases, pages, self._known, (), leads)
        self._shapes, self._phrases = verdict.shapes, verdict.phrases
        self._known |= verdict.variants
        self._stale.update(verdict.stale)
        if verdict.ended_cuts:
            found, self.cut = found + self.cut, []
        return found
