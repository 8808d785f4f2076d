"""The README and the pages under docs/, as prose and blocks of code."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# An earlier release's, for tests/releases.
MANUAL = Path(os.environ.get("ACCY_TEST_MANUAL", ROOT))
README = MANUAL / "README.md"
PAGES = [README, *sorted((MANUAL / "docs").rglob("*.md"))]
FENCED = re.compile(r"^( *)```(.*)\n((?:.*\n)*?)\1```$", re.MULTILINE)


@dataclass(frozen=True)
class Block:
    page: Path
    line: int  # of its first line of code
    language: str
    mark: str  # what follows the language
    code: str

    def __str__(self):
        return f"{name_of(self.page)}:{self.line}"


def name_of(page):
    return str(page.relative_to(MANUAL))


def blocks_of(page):
    text = page.read_text("utf-8")
    for match in FENCED.finditer(text):
        indent, info, body = match.groups()
        language, _, mark = info.partition(" ")
        code = "".join(line.removeprefix(indent) for line in body.splitlines(keepends=True))
        yield Block(page, text.count("\n", 0, match.start(3)) + 1, language, mark, code)


def prose_of(page):
    return FENCED.sub("", page.read_text("utf-8"))


BLOCKS = [block for page in PAGES for block in blocks_of(page)]
