"""Makes up plain pages to train on, since the public sets hold hardly any that are small or have little markup.

They also state the policy where those sets have none: notes, replies, entries and folded answers stay, under any
name. All that is not marked `data-site` is content.
"""

import random
from collections.abc import Callable

from labelled_pages import Sample

_MISLEADING = (
    "sidebar", "subscription", "like", "date", "search-results", "login", "tags", "metadata", "recommended", "gallery",
    "latest-news", "ads", "menu", "comments", "cookie-objects", "contact", "social", "header", "share",
)  # fmt: skip
_BESIDE = ("ad-slot", "comments", "newsletter", "related", "cookie-banner")
_NEUTRAL = ("box", "row", "block", "inner", "text", "content", "items", "card", "description", "intro", "entry")


def made_up_pages(count: int) -> list[Sample]:
    truth = {"content": "body", "menus": "[data-site]"}
    return [Sample("made up", f"http://made-up-{n}.test/", _Page(n).html(), truth) for n in range(count)]


class _Page(random.Random):
    def html(self) -> str:
        name = self.words(1, 6)
        kinds = (
            self.article,
            self.manual,
            self.thread,
            self.listing,
            self.listing,
            self.questions,
            self.product,
            self.short,
        )
        heading = self.choice([f"<h1>{name}</h1>"] * 6 + [f"<div><h1>{name}</h1></div>", f"<h2>{name}</h2>", ""])
        own = self.choice(
            ["<main>{}</main>", "<article>{}</article>", "<div>{}</div>", "{}", "<main><div>{}</div></main>"]
        )
        own = own.format(heading + self.choice(kinds)())
        notice = self.maybe(0.2, self.notice())
        before = self.maybe(0.8, self.menu()) + self.maybe(0.5, notice)
        beside = self.choice(
            [self.sidebar(), f"<div data-site class={self.choice(_BESIDE)}>{self.paragraphs(1, 1, 10, 50)}</div>"]
        )
        after = (
            self.maybe(0.35, beside if own.startswith(("<main", "<article")) else self.sidebar())
            + self.maybe(0.7, self.footer())
            + notice * (notice not in before)
        )
        return f"<title>{self.choice([name, f'{name} | Site', 'Site'])}</title><body>{before}{own}{after}"

    def article(self) -> str:
        extras = (
            f"<figure data-site><img src=a><figcaption>{self.prose(5, 35)}</figcaption></figure>",
            f"<p data-site hidden>{self.prose()}</p>",
            f"<div data-site class=share><a href=/s>{self.words(1, 2)}</a> {self.words(0, 1)}</div>",
            f"<div data-site><button>{self.words(1, 3)}</button></div>",
            f"<h2 data-site>{self.words(1, 3)}</h2><ul data-site>{self.links(2, 4)}</ul>",
            f"<aside data-site><h2>{self.words(1, 2)}</h2><ul>{self.links(2, 5)}</ul></aside>",
            f"<div data-site role=dialog>{self.prose()}</div>",
            self.note(), self.facts(), self.facts(), self.paragraphs(1, 2, 1, 6), f"<h2>{self.words(1, 5)}</h2>",
        )  # fmt: skip
        body = self.paragraphs(1, 5) + "".join(self.sample(extras, self.randint(0, 2))) + self.paragraphs(1, 5)
        return (
            self.maybe(0.1, self.facts()) + self.box(body) + self.maybe(0.25, self.choice([self.facts(), *extras[:6]]))
        )

    def manual(self) -> str:
        def section() -> str:
            parts = (
                self.paragraphs(1, 4),
                self.paragraphs(1, 1, 2, 12),
                self.note(),
                self.facts(),
                self.code(),
                self.members(),
            )
            body = f"<h2>{self.words(1, 4)}</h2>" + "".join(self.sample(parts, self.randint(1, 3)))
            return f"<{tag} id={self.choice(_MISLEADING + _NEUTRAL)}>{body}</{tag.split()[0]}>"

        tag = self.choice(["div class=section", "section", "div"])
        see_also = f"<h2>{self.words(2, 2)}</h2><ul>{self.links(1, 5)}</ul>"
        return (
            self.maybe(0.3, self.box(self.members()))
            + self.paragraphs(0, 9)
            + self.maybe(0.6, self.code())
            + self.some(1, 7, section)
            + self.maybe(0.4, see_also)
        )

    def thread(self) -> str:
        name = self.choice(["post", "comment", "timeline-comment", "reply", "message", "answer"])
        post = self.choice([
            "<div class={0}><p>{1}</p></div>",
            "<div class={0}><div>{2}</div><div class=body><p>{1}</p></div></div>",
            "<article class={0}><div>{1}</div><a href=/r>Reply</a></article>",
            "<li class={0}><div><p>{1}</p></div></li>",
            "<table class=row><tr><td><a href=/u>{2}</a><td><div>{1}</div></table>",
        ])  # fmt: skip
        opening = self.choice(
            [post.format(name, self.prose(20, 200), self.words(1, 2)), self.box(self.paragraphs(1, 4))]
        )
        replies = self.some(1, 12, lambda: post.format(name, self.prose(3, self.choice([8, 70])), self.words(1, 2)))
        return opening + self.choice(["{}", "<div>{}</div>", f"<div id={name}s>{{}}</div>"]).format(replies)

    def listing(self) -> str:
        entry = self.choice([
            "<li><a href=/e>{0}</a></li>", "<p><a href=/e>{0}</a></p>", "<div><a href=/e>{0}</a></div>",
            "<article><h2><a href=/e>{0}</a></h2><p>{1}</p></article>",
            "<div class={3}><a href=/e>{0}</a> <span>{2}</span></div>",
            "<li class=product><a href=/e><h3>{0}</h3>{2}</a><a href=/c>Buy now</a></li>",
            "<div class={3}-item><h3>{0}</h3><p>{1}</p>{2}</div>",
        ])  # fmt: skip
        name = self.choice(_MISLEADING + _NEUTRAL)
        entries = self.some(
            4, self.choice([6, 30]), lambda: entry.format(self.words(2, 8), self.prose(4, 20), self.price(), name)
        )
        entries = self.maybe(0.4, f"<h2>{self.words(1, 3)}</h2>") + self.box(entries, "ul" if "<li" in entry else "div")
        longest = self.choice([10, 60, 300, 2500 if "{2}" in entry else 100])
        parts = [self.box(self.paragraphs(1, 4 if longest == 60 else 1, longest // 3, longest)), entries]
        return "".join(parts[:: self.choice([1, 1, -1])])

    def questions(self) -> str:
        item = self.choice([
            "<div><h3>{}</h3><div hidden><p>{}</p></div></div>",
            "<div><h2><button>{}</button></h2><div>{}</div></div>",
            "<button>{}</button><div class=accordion hidden>{}</div>",
            "<div><button>{}?</button><p hidden>{}</p></div>",
            "<dl><dt>{}</dt><dd hidden>{}</dd></dl>", "<details><summary>{}</summary>{}</details>",
        ])  # fmt: skip
        longest = self.choice([8, 70])
        return self.paragraphs(0, 1) + self.some(3, 9, lambda: item.format(self.words(2, 8), self.prose(3, longest)))

    def product(self) -> str:
        parts = [f"<p>{self.price()}</p>", self.box(self.paragraphs(1, 5)), self.maybe(0.5, self.facts())]
        return self.maybe(0.3, f"<h2>{self.words(1, 3)}</h2>") + "".join(self.sample(parts, 3))

    def short(self) -> str:
        parts = (self.paragraphs(1, 2, 1, 15), self.box(self.paragraphs(1, 1, 2, 40)), self.facts(), self.code())
        return "".join(self.sample(parts, self.randint(1, 2)))

    def members(self) -> str:
        member = self.choice([
            "<dl><dt>{0}()</dt><dd><p>{1}</p></dd></dl>", "<table><tr><td><a href=#m>{0}()</a><td>{1}</table>",
            "<section><h3>{0}</h3><div><a href=/t>{0}</a> ()</div><div>{1}</div></section>",
            "<div><b>{0}</b><div>{1} <a href=/t>{0}</a></div></div>",
        ])  # fmt: skip
        return self.some(1, 5, lambda: member.format(self.words(1, 2), self.prose(1, 9)))

    def note(self) -> str:
        title = self.maybe(0.5, f"<p><b>{self.words(1, 3)}</b></p>")
        return self.box(
            title + self.paragraphs(1, 2, 3, 60) + self.maybe(0.2, self.code()), self.choice(["div", "aside"])
        )

    def facts(self) -> str:
        items = self.some(2, 8, lambda: f"<li>{self.words(1, 5)}")
        rows = self.some(
            2, 12, lambda: f"<tr><td>{self.words(1, 3)}<td>{self.choice([self.randint(0, 999), self.words(1, 4)])}"
        )
        facts = self.maybe(0.5, f"<h2>{self.words(1, 2)}</h2>") + self.choice(
            [f"<ul>{items}</ul>", f"<table>{rows}</table>"]
        )
        return self.box(facts, self.choice(["div", "div", "aside"]))

    def code(self) -> str:
        return f"<pre>{self.words(1, 20)}()</pre>"

    def menu(self) -> str:
        links = self.some(1, 14, lambda: f"<li><a href=/m>{self.words(1, 3)}</a>")
        return self.choice(
            ["<nav data-site>{}</nav>", "<header data-site>{}</header>", "<div data-site class=menu>{}</div>"]
        ).format(f"<ul>{links}</ul>")

    def footer(self) -> str:
        return self.choice(["<footer data-site>{}</footer>", "<div data-site class=footer>{}</div>"]).format(
            self.paragraphs(1, 2, 3, 25)
        )

    def sidebar(self) -> str:
        inside = self.choice([self.paragraphs(1, 3), f"<h3>{self.words(1, 2)}</h3><ul>{self.links(3, 9)}</ul>"])
        return self.choice(["<aside data-site>{}</aside>", "<div data-site class=sidebar>{}</div>"]).format(inside)

    def notice(self) -> str:
        buttons = "<button>Accept</button> <button>Reject</button>"
        mark = self.choice(["class=cookie-notice", "id=consent", "role=dialog", "class=fixed"])
        buttons = self.choice([buttons, f"<div>{buttons}</div>", buttons * (mark == "class=fixed")])
        return f"<div data-site {mark}>{self.paragraphs(1, 1, 15, self.choice([120, 400]))}{buttons}</div>"

    def box(self, inside: str, tag: str = "div") -> str:
        name = self.choice(["", f" class={self.choice(_NEUTRAL)}", f" class={self.choice(_MISLEADING)}"])
        return inside if tag == "div" and self.random() < 0.3 else f"<{tag}{name}>{inside}</{tag}>"

    def links(self, fewest: int, most: int) -> str:
        return self.some(fewest, most, lambda: f"<li><a href=/l>{self.words(1, 6)}</a>")

    def paragraphs(self, fewest: int, most: int, shortest: int = 20, longest: int = 90) -> str:
        return self.some(fewest, most, lambda: f"<p>{self.prose(shortest, longest)}</p>")

    def prose(self, fewest: int = 20, most: int = 90) -> str:
        return self.words(fewest, most) + self.choice([".", ".", ".", ""])

    def words(self, fewest: int, most: int) -> str:
        lengths = self.choices(range(2, 10), k=self.randint(fewest, most))
        text = " ".join("".join(self.choices("etaoinshrdlucmfw", k=length)) for length in lengths)
        return self.choice([text, text.capitalize(), text.capitalize(), f"{text} {self.randint(1, 30)}"])

    def price(self) -> str:
        return self.choice(["${}", "£{}.99", "{},50 €"]).format(self.randint(1, 200))

    def some(self, fewest: int, most: int, make: Callable[[], str]) -> str:
        return "".join(make() for _ in range(self.randint(fewest, most)))

    def maybe(self, chance: float, markup: str) -> str:
        return markup if self.random() < chance else ""
