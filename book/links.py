"""Bring along what a page links to, so that no link needs the checkout or the network."""

import posixpath
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from pygments.lexers import find_lexer_class_for_filename

CODE_OR_LINK = re.compile(r"(`+).*?\1|\]\((?P<target>[^)\s]+)(?=[)\s])", re.DOTALL)
LONGEST_LISTING = 100_000  # bytes. A larger file is offered for download.
TOP = "book://"  # stands for the top of the site, until languages.py knows the way there


@dataclass(frozen=True)
class Links:
    """`pages` gives, for each page's path in the checkout `root`, its path in `folder`.

    `addresses` gives its place in the site, for the pages of every language.
    """

    root: Path
    folder: Path
    pages: Mapping[str, str]
    addresses: Mapping[str, str]

    def write(self, path: str, text: str) -> None:
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_text(text, "utf-8")

    def follow(self, markdown: str, page: str) -> str:
        """Return a page's Markdown, with each link pointed at its target's place in the book."""

        def moved(found: re.Match[str]) -> str:
            return f"]({self._place(found['target'], page)}" if found["target"] else found[0]

        return CODE_OR_LINK.sub(moved, markdown)

    def _place(self, target: str, page: str) -> str:
        link = urlsplit(target)
        path = posixpath.normpath(posixpath.join(posixpath.dirname(page), unquote(link.path)))
        source = self.root / path
        outside = link.scheme or link.netloc or path.startswith(("../", "/"))
        if outside or not link.path or not source.exists():
            return target  # if it leads nowhere, Sphinx says so
        fragment = f"#{link.fragment}" if link.fragment else ""
        if path in self.pages:
            return f"/{quote(self.pages[path])}{fragment}"
        if path in self.addresses:
            return f"{TOP}{quote(self.addresses[path])}{fragment}"
        if listing := _listing(source):
            title = f"`{path}/`" if source.is_dir() else f"`{path}`"
            head = "---\norphan: true\nnosearch: true\n---"
            self.write(f"source/{path}.md", f"{head}\n\n# {title}\n\n{listing}\n")
            return f"/source/{quote(path)}.md"
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, self.folder / path)
        return target


def _listing(source: Path) -> str | None:
    """Return a code block of a folder's names or a file's text, or None for a picture or data."""
    if source.is_dir():
        names = (entry.name + "/" * entry.is_dir() for entry in sorted(source.iterdir()))
        return _fenced("\n".join(name for name in names if not name.startswith((".", "__pyc"))))
    if source.suffix == ".svg" or source.stat().st_size > LONGEST_LISTING:
        return None
    try:
        text = source.read_text("utf-8")
    except UnicodeDecodeError:
        return None
    lexer = find_lexer_class_for_filename(source.name)
    return _fenced(text, lexer.aliases[0] if lexer else "text")


def _fenced(text: str, language: str = "text") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"
