"""Score `decode_html` on the encoding cases of html5lib-tests.

Usage: python benchmarks/encoding_conformance.py FOLDER    (the folder that holds the .dat files)
"""

import argparse
import re
from pathlib import Path

from longline.content.html.charset import decode_html

CASE = re.compile(rb"^#data\n(.*?)\n#encoding\n(\S+)", re.DOTALL | re.MULTILINE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    right = total = 0
    for path in sorted(parser.parse_args().folder.glob("*.dat")):
        for number, (body, label) in enumerate(CASE.findall(path.read_bytes()), 1):
            expected, (_, found) = label.decode().lower(), decode_html(body, None)
            total += 1
            right += found == expected
            if found != expected:
                print(f"miss: {path.name} case {number}: expected {expected}, got {found}: {body[:120]!r}")
    if not total:
        parser.error("the folder holds no .dat file with cases")
    print(f"all: {right}/{total}")


if __name__ == "__main__":
    main()
