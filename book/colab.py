"""A Sphinx extension that puts "Open in Colab" under each lesson's title, if told where."""

from pathlib import Path
from typing import Any
from urllib.parse import quote

from docutils import nodes
from sphinx.application import Sphinx

from book.contents import folder_of
from course_lib._language import _, language

COLAB = "https://colab.research.google.com/github"


def _add_link(app: Sphinx, document: nodes.document) -> None:
    source = Path(document["source"])
    if app.config.colab_folder and source.suffix == ".ipynb":
        address = f"{COLAB}/{app.config.colab_folder}/{folder_of(language())}{quote(source.name)}"
        link = nodes.reference("", _("Open in Colab"), refuri=address, classes=["colab"])
        document.next_node(nodes.section).insert(1, nodes.paragraph("", "", link))


def setup(app: Sphinx) -> dict[str, Any]:
    app.add_config_value("colab_folder", "", "env")
    app.connect("doctree-read", _add_link)
    return {"parallel_read_safe": True}
