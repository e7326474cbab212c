"""Score `resolve` on the web-platform-tests URL cases. Nothing is fetched.

Usage: python benchmarks/url_conformance.py FOLDER    (the folder that holds urltestdata.json)
"""

import argparse
import json
from collections import Counter
from pathlib import Path
from typing import Any

from longline.core.urls.resolve import BadUrl, resolve


def expected_url(case: dict[str, Any]) -> str | None:
    """What a browser requests: no fragment, user or password. None if it makes no HTTP request."""
    if case.get("failure") or case["protocol"] not in ("http:", "https:"):
        return None
    query = case["search"] or ("?" if case["href"].partition("#")[0].endswith("?") else "")
    return f"{case['protocol']}//{case['host']}{case['pathname']}{query}"


def outcome(case: dict[str, Any]) -> tuple[str | None, str]:
    """The resolved URL, or None and the cause."""
    try:
        base = resolve(case["base"] or "", "")  # a crawler's base is always a resolved URL
    except BadUrl:
        base = case["base"] or ""
    try:
        return resolve(case["input"], base), ""
    except BadUrl as error:
        return None, str(error)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    cases = json.loads((parser.parse_args().folder / "urltestdata.json").read_text(encoding="utf-8"))
    totals: Counter[str] = Counter()
    right: Counter[str] = Counter()
    for case in (case for case in cases if isinstance(case, dict)):
        expected = expected_url(case)
        group = "resolved" if expected else "refused as invalid" if case.get("failure") else "refused for the scheme"
        found, cause = outcome(case)
        totals[group] += 1
        right[group] += found == expected
        if found != expected:
            print(f"miss: {case['input']!a} on {case['base']!a}: expected {expected!a}, got {found or cause!a}")
    for group, total in totals.items():
        print(f"{group}: {right[group]}/{total}")
    print(f"all: {right.total()}/{totals.total()}")


if __name__ == "__main__":
    main()
