"""The examples in the manual, so that tests run them as they stand."""

import re

from server import ROOT


def examples(page: str, language: str) -> dict[str, str]:
    """The code of a page of docs/, by the heading above it."""
    found: dict[str, str] = {}
    heading = ""
    pieces = re.compile(r"^#+ ([^\n]+)|^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
    for title, kind, code in pieces.findall((ROOT / "docs" / page).read_text()):
        heading = title or heading
        if kind == language:
            found[heading] = found.get(heading, "") + code
    return found
