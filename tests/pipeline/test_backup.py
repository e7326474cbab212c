"""The commands of docs/backup.md, as they stand there."""

import os
import re
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path

import pytest
from pipeline.archive import servers_of
from pipeline.in_process import json_rows
from pipeline.rig import archived, page, tree, wait_until

from longline import Crawler, LonglineError
from longline.runtime.private_servers.binaries import find_postgres
from longline.state.warc.holds import files_held
from longline.testweb import Reply

BACKUP, TO_FOLDER, TO_SERVERS, *_ = re.findall(
    r"```sh\n(.*?)```", (Path(__file__).parents[2] / "docs/backup.md").read_text(), re.DOTALL
)


def run(script, cwd, **environment):
    programs = [Path(sys.executable).parent, find_postgres(None, print, threading.Event()).parent, os.environ["PATH"]]
    environment = os.environ | environment | {"PATH": os.pathsep.join(map(str, programs))}
    done = subprocess.run(["sh", "-ec", script], cwd=cwd, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_backup_taken_during_a_crawl_is_restored_and_the_crawl_goes_on(site, tmp_path, by_url):
    urls = [site.url(target) for target in tree(site, 40)]
    late, stalls = page(), iter([Reply.hang()])
    site.route("/p30", lambda _: next(stalls, late))
    with Crawler(tmp_path / "longline-data", delay=0, fetch_deadline=3) as crawler:
        batch = crawler.enqueue(site.url())
        wait_until(lambda: batch.wait(0) or "/p30" in site.targets())
        changes = crawler.changes()
        known = {change.url for change in changes}
        dump, copy = BACKUP.split("  cp -R")
        run(dump + "'", tmp_path)
        assert batch.wait(120)
        run("cp -R" + copy.replace("'", ""), tmp_path)  # by now the files have more than the dump knows

        with files_held(servers_of(crawler).engine), pytest.raises(LonglineError, match="a backup holds"):
            crawler.purge(urls[0])
        assert crawler.purge(urls[0]).files

    assert "No damage" in run(TO_SERVERS.replace("/srv/warc", "backup/warc"), tmp_path, **by_url)
    assert known <= {row["url"] for row in json_rows("export", "--since", 0, **by_url)} < set(urls)

    assert "No damage" in run(TO_FOLDER, tmp_path)
    with Crawler(restored := tmp_path / "restored", delay=0) as crawler:
        assert crawler.batch(batch.name).wait(120)
        assert known | {change.url for change in crawler.changes(changes.cursor)} == set(urls)
        [report] = json_rows("verify", "--json", "--data", restored)
    for unknown in report["unknown_files"]:
        Path(unknown).unlink()
    assert Counter(archived(restored)) == Counter(urls)
