"""Prints as JSON what the version that runs it shows only with servers and workers. It crawls in the current folder."""

import contextlib
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import requests
from prometheus_client.parser import text_string_to_metric_families
from release.reason_site import BATCH_OPTIONS, fill
from servers.rig import wait_until

from longline import Crawler
from longline.servers.private import PrivateServers
from longline.testweb import TestWeb

LONGLINE = [sys.executable, "-P", "-m", "longline"]
PLUGINS = {"extractors": "extractor", "filters": "url_filter", "scorers": "scorer", "handlers": "Handler"}
EXPORTS = {
    "jsonl": "a.jsonl",
    "csv": "a.csv",
    "parquet": "a.parquet",
    "warc": "a.warc.gz",
    "text": "t",
    "markdown": "m",
}
ROUTES = ["GET /healthz", "GET /healthz/crawl", "GET /metrics"]
ROUTES += [f"{method} {folder}/websub/1/token" for method in ("GET", "POST") for folder in ("", "/folder")]


def output(*arguments, **environment):
    command = [*LONGLINE, *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, env=os.environ | environment, check=True).stdout


def first_row(*arguments, **environment):
    row = json.loads(output(*arguments, **environment).splitlines()[0])
    return row[0] if isinstance(row, list) else row


def present(names):
    """A set as a mapping, since a mapping may grow."""
    return dict.fromkeys(names, True)


def settings(servers):
    """Each one's default, and the variable that sets it."""
    defaults = {name: entry["value"] for name, entry in first_row("config", "get", "--json").items()}
    given = {name: value if isinstance(value, str) else json.dumps(value) for name, value in defaults.items()}
    given |= {name: " " for name, value in defaults.items() if value is None}  # an empty variable is ignored
    given |= {"database_url": servers.database_url, "redis_url": servers.redis_url}
    found = first_row("config", "get", "--json", **{f"LONGLINE_{name.upper()}": value for name, value in given.items()})
    defaults["data"] = os.path.relpath(defaults["data"])
    return {"settings": defaults, "environment": {entry["source"]: name for name, entry in found.items()}}


def offer_plugins():
    """As an installed package would."""
    metadata = Path("packages/sample-1.dist-info").absolute()
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: sample\nVersion: 1\n")
    groups = [f"[longline.{group}]\nsample = release.sample_plugins:{name}\n" for group, name in PLUGINS.items()]
    (metadata / "entry_points.txt").write_text("".join(groups))
    sys.path.append(str(metadata.parent))
    os.environ["PYTHONPATH"] += f"{os.pathsep}{metadata.parent}"
    return {"extractors": ["sample"], "url_filters": ["sample"], "scorer": "sample", "handlers": ["sample"]}


def plugin_effects(crawler, site):
    return {
        "longline.extractors": crawler.document(site.url()).fields,
        "longline.filters": crawler.why(site.url("/filtered")).reason,
        "longline.scorers": 7 in crawler.why(site.url("/page")).priority.values(),
        "longline.handlers": crawler.document(site.url("/note")).title,
    }


def celery_names(site):
    from longline.tasks import app

    tasks = {name: task for name, task in sorted(app.tasks.items()) if not name.startswith("celery.")}
    queues = {name: getattr(task, "queue", None) for name, task in tasks.items()}
    queues |= {name: route["queue"] for name, route in app.conf.task_routes.items()}
    workers = app.control.inspect(timeout=60, limit=2).active_queues()  # one that fetches, one that processes
    consumed = {queue["name"].replace(worker, "WORKER") for worker, own in workers.items() for queue in own}
    output("hosts", "set", site.host, "--queue", "eu")
    pinned = [host["queue"] for host in map(json.loads, output("hosts", "--json").splitlines()) if host["queue"]]
    return {
        "tasks": {name: {"queue": queue} if queue else {} for name, queue in queues.items()},
        "periodic tasks": present(sorted(entry["task"] for entry in app.conf.beat_schedule.values())),
        "queues": present(sorted({name.replace(site.host, "HOST") for name in (*consumed, *pinned)})),
    }


def json_fields(site):
    page, host = site.url("/page"), site.host
    commands = [
        *(["export"], ["export", "--all", "--fields", "+markdown,+html"], ["export", "--links"]),
        ["export", "--since", "0"],
        *([*words, "--json"] for words in (["why", page], ["show", page], ["show", page, "--history"], ["status"])),
        *([*words, "--json"] for words in (["batches", "list"], ["batches", "show", "all", "--seeds"], ["hosts"])),
        *([*words, "--json"] for words in (["hosts", "rules"], ["hosts", "log", host], ["feeds", "list"], ["verify"])),
        *([*words, "--json"] for words in (["search", "puffin"], ["expire", "--dry-run"])),
    ]
    label = {page: "URL", host: "HOST"}
    return {" ".join(label.get(word, word) for word in words): present(first_row(*words)) for words in commands}


def export_formats():
    """The kinds of file that each format writes."""
    found = {}
    for name, path in EXPORTS.items():
        folder = Path("exports", name)
        folder.mkdir(parents=True)
        output("export", "--format", name, "-o", folder / path)
        found[name] = present(sorted({file.suffix for file in folder.rglob("*") if file.is_file()}))
    return found


def http_surface():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    session = requests.Session()
    session.trust_env = False

    def ask(route):
        method, path = route.split()
        with contextlib.suppress(requests.ConnectionError):
            return session.request(method, f"http://127.0.0.1:{port}{path}", timeout=60)

    with subprocess.Popen([*LONGLINE, "serve", "--port", str(port)], stdout=subprocess.DEVNULL) as server:
        try:
            wait_until(lambda: ask("GET /healthz"))
            unknown = ask("GET /no-such-route").text
            routes = [route for route in ROUTES if (one := ask(route)).text != unknown and one.status_code != 405]
            samples = wait_until(lambda: _complete_samples(ask("GET /metrics").text))
        finally:
            server.terminate()
    metrics = {}
    for sample in samples:
        labels = metrics.setdefault(sample.name, {})
        for label, value in sample.labels.items():
            labels.setdefault(label, {})[value] = True
    return {"routes": present(routes), "metrics": metrics}


def _complete_samples(text):
    """None while a server is slow to answer, as its metrics are then left out."""
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    return samples if all(sample.value for sample in samples if sample.name == "longline_server_up") else None


def main():
    with PrivateServers(Path("longline-data")) as servers, TestWeb() as web:
        site = web.site()
        urls = fill(site, web)
        output("migrate")
        found = settings(servers)
        with Crawler(delay=0, max_tries=1, **offer_plugins()) as crawler:
            assert crawler.enqueue([site.url(), "no url"], name="all", **BATCH_OPTIONS).wait(120)
            verdicts = {label: crawler.why(url) for label, url in urls.items()}
            verdicts["a seed that is no URL"] = list(crawler.batch("all").seeds())[1]
            found["verdicts"] = {label: f"{one.state} {one.reason or ''}".strip() for label, one in verdicts.items()}
            found["priority parts"] = present(verdicts["/page"].priority)
            found["entry-point groups"] = plugin_effects(crawler, site)
            found |= celery_names(site)
        found |= {"JSON fields": json_fields(site), "export formats": export_formats(), **http_surface()}
    json.dump(found, sys.stdout)


if __name__ == "__main__":
    main()
