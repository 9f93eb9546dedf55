"""Build the book from the notebooks and docs, as they are saved. Any warning fails the build."""

import argparse
import re
import shutil
import sys
import tempfile
from pathlib import Path

from sphinx.cmd.build import build_main

from book.contents import gather

HERE = Path(__file__).resolve().parent
SITE = Path("build/book")


def build(root: Path, site: Path, colab: str = "") -> int:
    """Replace `site` with the book of the checkout `root`, unless the build fails."""
    with tempfile.TemporaryDirectory(prefix="book-") as scratch:
        pages, html, doctrees = (Path(scratch, name) for name in ("pages", "html", "doctrees"))
        gather(root, pages)
        folders = ["--conf-dir", HERE, "--doctree-dir", doctrees, pages, html]
        options = ["--quiet", "--fail-on-warning", "--define", f"colab_folder={colab}"]
        if status := build_main([*options, *map(str, folders)]):
            print("The book was not built. Fix what is named above.", file=sys.stderr)
            return status
        if site.exists():
            shutil.rmtree(site)  # or a page that was removed would live on
        shutil.copytree(html, site)
    print(f"The book is at {(site / 'index.html').resolve().as_uri()}")
    return 0


def _on_github(folder: str) -> str:
    if not re.fullmatch(r"[\w-]+/[\w.-]+/blob(/[\w.-]+)+/?", folder, re.ASCII):
        raise argparse.ArgumentTypeError("write OWNER/REPOSITORY/blob/BRANCH, and any /FOLDER.")
    return folder.rstrip("/")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m book", description=__doc__)
    parser.add_argument(
        "--colab",
        metavar="OWNER/REPOSITORY/blob/BRANCH",
        type=_on_github,
        help="where on GitHub the notebooks of `course-lib export --colab` are. "
        'Each lesson then has an "Open in Colab" link.',
    )
    sys.exit(build(HERE.parent, HERE.parent / SITE, parser.parse_args().colab or ""))
