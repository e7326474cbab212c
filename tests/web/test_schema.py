"""Schemathesis tries the API by its own schema. A proxy and a DNS server of ours take all that it makes up."""

import subprocess
import sys

from pipeline.rig import tree
from web.rig import ALLOWED, serving

from longline.testweb import TestWeb
from longline.testweb.dns import DnsServer


def test_the_api_keeps_to_its_schema(tmp_path):
    with TestWeb() as web, DnsServer() as dns:
        tree(proxy := web.site(address=f"{ALLOWED}.250"), 5)
        with serving(tmp_path / "data", proxy=proxy.url(""), dns_servers=dns.nameserver, max_tries=1) as served:
            command = [sys.executable, "-m", "schemathesis.cli", "run", f"{served.base}/api/v1/openapi.json"]
            command += ["--header", f"Authorization: Bearer {served.tokens['write']}", "--no-color"]
            command += ["--seed", "1", "--max-examples", "5", "--generation-database", "none"]
            command += [
                "--phases",
                "examples,coverage,fuzzing",
                "--request-timeout",
                "60",
                "--suppress-health-check",
                "all",
            ]
            # A schema cannot say what a URL, a selector or a cron expression is.
            command += ["--exclude-checks", "positive_data_acceptance"]
            done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-20_000:] + done.stderr
    assert "Tested: 28" in done.stdout, done.stdout
