"""Schemathesis tries the API by its own schema. A proxy and a DNS server of ours take all that it makes up."""

import json
import subprocess
import sys

from pipeline.rig import tree
from web.rig import ALLOWED, serving

from longline.testweb import TestWeb
from longline.testweb.dns import DnsServer

OPTIONS = [
    *("--seed=1", "--max-examples=5", "--generation-database=none", "--phases=examples,coverage,fuzzing"),
    *("--request-timeout=120", "--suppress-health-check=all", "--no-color"),
    "--exclude-checks=positive_data_acceptance",  # a schema cannot say what a URL, a selector or a cron expression is
]


# The coverage phase tries each field alone. Its right values would start 200 crawls, and /fetch has /batches' settings.
CONFIGURATION = """
[phases.coverage]
unexpected-methods = ["PUT"]

[[operations]]
include-name = "POST /api/v1/batches"
phases.coverage.generation.mode = "negative"

[[operations]]
include-path = "/api/v1/fetch"
phases.coverage.enabled = false
"""


def test_the_api_keeps_to_its_schema(tmp_path):
    (tmp_path / "schemathesis.toml").write_text(CONFIGURATION)
    with TestWeb() as web, DnsServer() as dns:
        tree(proxy := web.site(address=f"{ALLOWED}.250"), 5)
        with serving(tmp_path / "data", proxy=proxy.url(""), dns_servers=dns.nameserver, max_tries=1) as served:
            # Schemathesis itself would wait only ten seconds for the server to start.
            (tmp_path / "openapi.json").write_text(json.dumps(served.client().read("/openapi.json")))
            command = [sys.executable, "-m", "schemathesis.cli", "run", "openapi.json", f"--url={served.base}"]
            command += [f"--header=Authorization: Bearer {served.tokens['write']}", *OPTIONS]
            done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    print(done.stdout[-20_000:], done.stderr)
    assert done.returncode == 0
    assert "Tested: 28" in done.stdout
