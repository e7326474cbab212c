"""The corpus as it was at a date, and what changed in a page."""

import csv
from datetime import UTC, datetime

import pyarrow.parquet
import pytest
from pipeline.archive import refetch, story, with_advert
from pipeline.in_process import command, json_rows
from pipeline.replay import replayed
from pipeline.rig import markup

from longline import LonglineError, UsageError
from longline.query.text_diff import compare
from longline.testweb import Reply

FIELDS = "id,url,fetched_at,title,text,content_hash,duplicate_of,similar_to,markdown,html"


def now():
    return datetime.now(UTC).isoformat()


def in_language(language, text, head=""):
    return markup(f'<html lang="{language}"><title>{text[:32]}</title>{head}<article><p>{text}</p></article>')


def test_every_format_gives_the_corpus_as_it_was(crawler, crawl, site, data, tmp_path, caplog):
    texts = {target: story() for target in ("/edited", "/gone", "/moved", "/hidden", "/same", "/confirmed")}
    for target, text in texts.items():
        site.route(target, in_language("de", text))
    site.route("/old", Reply.redirect("/edited", status=301))
    batch = crawl(*map(site.url, [*texts, "/old"]))
    chosen = ("--host", site.host, "--data", data)

    def exports(folder, *options):
        (folder := tmp_path / folder).mkdir()
        for name, *more in (
            ("a.jsonl", "--fields", FIELDS),
            ("a.csv", "--fields", FIELDS),
            ("a.parquet", "--fields", FIELDS),
            ("chunks.jsonl", "--chunks"),
            ("german.jsonl", "--language", "de", "--batch", batch.name, "--fields", "url"),
            ("text", "--format", "text"),
            ("markdown", "--format", "markdown"),
            ("a.warc.gz",),
            ("german.warc", "--language", "de"),
        ):
            done = command("export", "-o", folder / name, *more, *options, *chosen)
            assert (done.returncode, len(done.stderr.splitlines())) == (0, 1), done.stderr
        readers = {".parquet": lambda path: pyarrow.parquet.read_table(path).to_pylist(), ".gz": replayed}
        readers |= {".warc": replayed, ".cdxj": lambda path: None}
        files = (path for path in folder.rglob("*") if path.is_file())
        return {str(path.relative_to(folder)): readers.get(path.suffix, type(path).read_bytes)(path) for path in files}

    before, then = exports("before"), now()
    assert (len(before["a.parquet"]), len(before["german.warc"])) == (6, 7)
    site.route("/new", in_language("de", texts["/moved"]))
    changes = {
        "/edited": in_language("fr", f"{texts['/edited']} {story(30)}"),
        "/gone": Reply(status=410),
        "/moved": Reply.redirect("/new", status=301),
        "/hidden": in_language("de", texts["/hidden"], '<meta name="robots" content="noindex">'),
        "/same": in_language("de", texts["/same"]),
        "/confirmed": Reply(status=304),
        "/old": Reply.redirect("/same", status=301),
    }
    refetch(crawler, batch, site, changes)

    present = exports("present")
    assert {row["url"] for row in present["a.parquet"]} == set(
        map(site.url, ("/edited", "/new", "/same", "/confirmed"))
    )
    assert exports("past", "--at", then) == before
    assert exports("today", "--at", "2999-01-01") == present
    documents = [(row["url"], row["text"]) for row in before["a.parquet"]]
    assert [(one.url, one.text) for one in batch.documents(at=then)] == documents
    assert [(one.url, one.text) for one in crawler.documents(at=then, host=site.host)] == documents

    # A time that is copied from the history finds that version, as with `show --at`.
    edited = crawler.history(site.url("/edited"))[-1].fetched_at
    assert [one.url for one in batch.documents(at=edited, language="fr")] == [site.url("/edited")]

    until = command("export", "--fetched-until", then, "--format", "csv", *chosen)
    assert [row["url"] for row in csv.DictReader(until.stdout.splitlines())] == [site.url("/confirmed")]
    assert "leaves out 5 pages" in until.stderr and "--at" in until.stderr
    assert command("export", "--fetched-until", "2999-01-01", *chosen).stderr == ""
    ancient = command("export", "--at", "2001-01-01", *chosen)
    assert (ancient.returncode, ancient.stdout, "`retention`" in ancient.stderr) == (0, "", True)

    assert list(batch.documents(at="2001-01-01")) == [] and "`retention`" in caplog.text

    crawler.purge(site.url("/gone"))
    assert site.url("/gone") not in {one.url for one in batch.documents(at=then)}


def test_copies_are_folded_as_they_were_then(crawler, crawl, new_site):
    """Each pair has a site of its own, and each of its pages a batch."""
    sites = {name: new_site() for name in ("exact", "near", "both", "later", "similar", "stays", "short")}
    texts, batches = {name: story(200) for name in sites}, []

    def reply(name, more=""):
        return with_advert(f"{texts[name]} {more}", f"Tea {name}")

    pairs = {
        "exact": {"/a": (same := reply("exact")), "/b": same},
        "near": {"/a": reply("near"), "/a?print=1": reply("near", "printed for you")},
        "both": {"/a": reply("both"), "/b": reply("both")},
        "later": {"/a": reply("later"), "/b": reply("later", story(150))},
        "similar": {"/a": reply("similar", "in Leeds"), "/b": reply("similar", "in York")},
        "stays": {"/a": reply("stays"), "/b": reply("stays")},
        "short": {"/a": with_advert("Sold out"), "/b": with_advert("Sold out")},
    }
    for place in (0, 1):
        targets = {name: list(pair)[place] for name, pair in pairs.items()}
        for name, target in targets.items():
            sites[name].route(target, pairs[name][target])
        batches.append(crawl(*(sites[name].url(target) for name, target in targets.items())))

    def listings(**options):
        hosts = [site.host for site in sites.values()]
        return [
            [(one.url, one.duplicate_of, one.text) for one in documents]
            for documents in (
                crawler.documents(host=hosts, **options),
                crawler.documents(host=hosts, duplicates=True, **options),
                crawler.documents(batch=batches, **options),
                batches[1].documents(**options),
            )
        ]

    before, then = listings(), now()
    assert [len(listing) for listing in before] == [10, 14, 10, 7]
    assert listings(at=then) == before
    assert [one.similar_to for one in crawler.documents(host=sites["similar"].host, at=then)] == [
        None,
        sites["similar"].url("/a"),
    ]
    changes = {
        "exact": {"/a": Reply(status=410)},
        "near": {"/a": reply("near", story(150))},
        "both": {"/a": reply("both", story(150)), "/b": reply("both", story(150))},
        "later": {"/b": reply("later")},
        "similar": {"/a": Reply(status=410)},
        "stays": {"/a": reply("stays")},
        "short": {"/a": Reply(status=410)},
    }
    for name, replies in changes.items():
        for target, changed in replies.items():
            sites[name].route(target, changed)
    crawler.recrawl(sites[name].url(target) for name, replies in changes.items() for target in replies)
    assert all(batch.wait(120) for batch in batches)
    assert crawler.document(sites["later"].url("/b")).duplicate_of == sites["later"].url("/a")
    assert crawler.document(sites["near"].url("/a?print=1")).duplicate_of is None
    assert listings(at=then) == before
    assert listings(at="2999-01-01") == listings() != before
    with pytest.raises(UsageError, match="distinct does not go with at"):
        crawler.documents(at=then, distinct=True)


def test_no_text_is_too_long_to_compare():
    lines = [f"Line {number} {'.' * 40}" for number in range(30_000)]
    found = compare("\n".join(lines), "\n".join(["New", *lines[:-1]]), whole=True)
    changed = [(line.kind, line.text) for line in found.lines if line.kind in ("added", "removed")]
    assert (changed, found.is_cut) == ([("added", "New"), ("removed", lines[-1])], False)


def test_diff_shows_what_changed(crawler, crawl, site, data):
    kept, url = [story(30) for _ in range(8)], site.url("/tea")

    def version(title, last):
        paragraphs = "".join(f"<p>{paragraph}</p>" for paragraph in [*kept, last])
        return markup(f"<meta charset=utf-8><title>{title}</title><article>{paragraphs}</article>")

    def diff(*arguments):
        return command("diff", *arguments, "--data", data)

    site.route("/tea", version("Tea", "It costs 3 pounds a pot."))
    site.route("/old", Reply.redirect("/tea", status=301))
    batch = crawl(url, site.url("/old"))
    first, only = now(), diff(url)
    assert (only.returncode, only.stdout, "only one version" in only.stderr) == (0, "", True)
    refetch(crawler, batch, site, {"/tea": version("Tea", "It costs 4 pounds a pot.")})
    second = now()
    refetch(crawler, batch, site, {"/tea": version("Teas", "It costs 5 pounds \u202e\x1b[2J a pot.")})
    third = now()
    refetch(crawler, batch, site, {"/tea": version("Teas", "It costs 5 pounds \u202e\x1b[2J a pot.")})

    last = diff(url)
    old, new, *lines = last.stdout.splitlines()
    assert (old.split()[:2], new.split()[:2], last.stderr) == (["---", url], ["+++", url], "")
    context = [f" {paragraph}" for paragraph in kept]
    assert lines[:-1] == [
        *("-title: Tea", "+title: Teas", *context[:2], "@@ 4 lines are the same", *context[-2:]),
        "-It costs 4 pounds a pot.",
    ]
    assert lines[-1].startswith("+It costs 5 pounds") and not {"\x1b", "\u202e"} & set(last.stdout)
    assert diff(site.url("/old")).stdout == last.stdout

    [early] = json_rows("diff", url, "--to", second, "--json", "--data", data)
    assert (early["removed"], early["added"]) == (["It costs 3 pounds a pot."], ["It costs 4 pounds a pot."])
    found = crawler.diff(url, from_=first, to=second)
    assert (found.removed, found.added, found.changed) == (early["removed"], early["added"], True)
    assert [found.old.fetched_at, found.new.fetched_at] == [one.fetched_at for one in crawler.history(url)[:2]]
    assert str(found).endswith("\n-It costs 3 pounds a pot.\n+It costs 4 pounds a pot.")
    assert crawler.diff(site.url("/old"), from_=first).removed == ["title: Tea", "It costs 3 pounds a pot."]
    same = diff(url, "--from", third)
    assert (same.returncode, same.stdout, same.stderr[:9]) == (0, "", "No change")

    refetch(crawler, batch, site, {"/tea": Reply(status=410)})
    gone = diff(url)
    assert (gone.stdout, "has the state gone" in gone.stderr) == (last.stdout, True)
    for arguments, code, cause in (
        ((url, "--from", first), 1, "its state was gone"),
        ((url, "--from", "2001-01-01"), 1, "no version that old"),
        ((url, "--to", "2001-01-01"), 1, "no version that old"),
        ((url, "--from", second, "--to", first), 2, "wrong way round"),
        ((url, "--from", "soon"), 2, "bad date"),
        ((site.url("/never"),), 1, "no version is stored"),
    ):
        done = diff(*arguments)
        assert (done.returncode, done.stdout, cause in done.stderr) == (code, "", True), done.stderr
    with pytest.raises(LonglineError, match="no version is stored"):
        crawler.diff(site.url("/never"))
