"""The project's Markdown pages, and the fenced blocks in them."""

import re
from pathlib import Path
from textwrap import dedent
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = sorted(
    path.relative_to(ROOT).as_posix()
    for pattern in ("*.md", "docs/**/*.md", "examples/**/README.md", "bench/*.md")
    for path in ROOT.glob(pattern)
)
_FENCE = re.compile(r"^( *)```(\w*)([^\n]*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


class Block(NamedTuple):
    page: str
    line: int
    language: str
    text: str
    marks: dict  # What follows the language on the fence, such as `file=feed.xml`

    def __str__(self):
        return f"{self.page}:{self.line}"

    @property
    def file_name(self):
        """The name in a `file=` mark, or in a first line such as `# plant.py`."""
        found = re.match(r"(?:#|--) ([\w/]+\.(?:py|yaml|sql))\n", self.text)
        return self.marks.get("file") or (found and found[1])


def read(page):
    return (ROOT / page).read_text("utf-8")


def blocks(*languages, pages=PAGES):
    """The blocks in these languages, or else all. Those inside an HTML comment count too."""
    return [
        Block(page, found.string.count("\n", 0, found.start()) + 1, found[2], dedent(found[4]), _marks(found[3]))
        for page in pages
        for found in _FENCE.finditer(read(page))
        if found[2] in languages or not languages
    ]


def _marks(words):
    return dict(word.partition("=")[::2] for word in words.split())


def write_files(user, page):
    for block in blocks(pages=[page]):
        if block.file_name:
            user.write(block.file_name, block.text)


def prose(page):
    return _FENCE.sub("", read(page))


def table_under(page, heading):
    """The rows of the first table after a heading, without the backticks around cells."""
    table = re.search(r"(?:^\|.*\n)+", read(page).partition(f"# {heading}\n")[2], re.MULTILINE)[0]
    return [[cell.strip().strip("`") for cell in row.split("|")[1:-1]] for row in table.splitlines()[2:]]
