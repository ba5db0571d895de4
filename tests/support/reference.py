"""What the API reference lists."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"
DIRECTIVE = re.compile(r"^\.\. (\w+):: (\S+)$", re.M)


def public_names():
    """Each public module, with the names that the reference has for it."""
    names = {}
    for page in sorted(DOCS.glob("api-*.md")):
        for directive, argument in DIRECTIVE.findall(page.read_text(encoding="utf-8")):
            if directive in ("module", "currentmodule"):
                listed = names.setdefault(argument, [])
            else:
                listed.append(argument)
    return names
