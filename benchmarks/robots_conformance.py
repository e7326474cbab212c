"""Score the robots.txt reader on Google's robotstxt-spec-test cases, and list each miss.

The folder holds cases.jsonl: one case a line, with id, robots_b64, user_agent, url and expected.
"""

import argparse
import base64
import json
from pathlib import Path

from longline.net.robots_txt import RobotsRules


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    path = parser.parse_args().folder / "cases.jsonl"
    if not path.is_file():
        parser.error(f"{path} does not exist")
    cases = [json.loads(line) for line in path.read_text("utf-8").splitlines()]
    right = 0
    for case in cases:
        body = base64.b64decode(case["robots_b64"])
        refusal = RobotsRules.parse(body, case["user_agent"]).refusal(case["url"])
        if case["expected"] == ("disallowed" if refusal else "allowed"):
            right += 1
        else:
            print(f"miss {case['id']}: {case['url']!r} should be {case['expected']} under {body!r}")
    print(f"{right} of {len(cases)}")


if __name__ == "__main__":
    main()
