"""What the tests of history, retention and purges share."""

import gzip
import subprocess
import sys
import textwrap
import uuid
from pathlib import Path

from servers.rig import sql
from warcio import ArchiveIterator

from longline.testweb import html
from longline.testweb.generated import article


def story(words=120):
    """Text that starts with a word found nowhere else."""
    return f"{uuid.uuid4().hex} {article(uuid.uuid4().hex, words)}"


def with_advert(text, title="Tea"):
    return html(title, text, head=f'<script src="/ad/{uuid.uuid4().hex}"></script>')


def refetch(crawler, batch, site, replies):
    for target, reply in replies.items():
        site.route(target, reply)
    assert crawler.recrawl(map(site.url, replies)) == len(replies)
    assert batch.wait(120)


def servers_of(crawler):
    return crawler._open()


def query(crawler, *statements):
    return sql(servers_of(crawler).database_url, "SET search_path = longline", *statements)


def files_of(crawler):
    return sorted(servers_of(crawler).settings().storage.folder.glob("*.warc.gz"))


def on_disk(crawler, text):
    """Whether the first word of the text is anywhere in the files."""
    return any(text.split()[0].encode() in gzip.decompress(path.read_bytes()) for path in files_of(crawler))


def records_of(crawler, url=None):
    """The WARC headers of each record, with its payload as a reader decodes it. All digests are checked."""
    found = []
    for path in files_of(crawler):
        with path.open("rb") as file:
            for record in ArchiveIterator(file, check_digests="raise"):
                fields = dict(record.rec_headers.headers) | {"payload": record.content_stream().read()}
                if url in (None, fields.get("WARC-Target-URI")):
                    found.append(fields)
    return sorted(found, key=lambda fields: fields["WARC-Date"])


def assert_whole(crawler):
    """`warcio check` accepts the files, no record is there twice, and each refers to one that is there."""
    check = [Path(sys.executable).with_name("warcio"), "check", *files_of(crawler)]
    assert subprocess.run(check, capture_output=True, timeout=60, check=False).returncode == 0
    records = records_of(crawler)
    by_id = {record["WARC-Record-ID"]: record for record in records}
    assert len(by_id) == len(records)
    for record in records:
        if record["WARC-Type"] == "revisit":
            named = by_id[record["WARC-Refers-To"]]
            assert named["WARC-Target-URI"] == record["WARC-Refers-To-Target-URI"]
            assert named["WARC-Date"] == record["WARC-Refers-To-Date"]
            if "WARC-Payload-Digest" in record:
                assert (named["WARC-Type"], named["WARC-Payload-Digest"]) == ("response", record["WARC-Payload-Digest"])


def die_at(function, crawler, *arguments, **environment):
    """Runs a command that dies, with no cleaning up, as soon as this function of the storage has returned."""
    module, _, name = function.partition(".")
    script = f"""
        import os
        from longline.cli.main import main
        from longline.state.warc import {module} as module
        real = module.{name}
        module.{name} = lambda *arguments, **options: (real(*arguments, **options), os._exit(9))
        main()
    """
    settings = "".join(f"import os; os.environ[{key!r}] = {value!r}\n" for key, value in environment.items())
    command = [sys.executable, "-c", settings + textwrap.dedent(script), *arguments]
    done = subprocess.run([*command, "--data", servers_of(crawler).where], capture_output=True, timeout=60, check=False)
    assert done.returncode == 9, done.stderr
