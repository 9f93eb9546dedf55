"""A Sphinx extension that makes one site of the languages' books, which are built one by one.

It gives the theme the course's messages, links each page to its translations, and has every
language use the English book's _static/.
"""

import shutil
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

from babel import Locale
from sphinx import locale
from sphinx.application import Sphinx

from book import contents
from book.links import TOP
from course_lib._language import ENGLISH, N_, language, translations

# Furo and Sphinx look these up. They are named here so that they are in the catalogue.
THEME_MESSAGES = (
    N_("Skip to content"),
    N_("Back to top"),
    N_("On this page"),
    N_("Next"),
    N_("Previous"),
    N_("Home"),
    N_("Link to this heading"),
)


def _install_messages(app: Sphinx) -> None:
    messages = translations(language())
    app.builder.templates.environment.install_gettext_translations(messages)
    locale.translators["general", "sphinx"] = messages


def _link_page(
    addresses: Callable[[str], set[str]],
    app: Sphinx,
    page: str,
    _template: str,
    context: dict[str, Any],
    _document: Any,
) -> None:
    up = "" if language() == ENGLISH else "../"
    top = "../" * page.count("/") + up
    context["top"], context["other_languages"] = top, []
    for code in contents.languages_of(Path(app.config.checkout)):
        if code != language():
            folder = contents.folder_of(code)
            is_there = page == "search" or f"{folder}{page}.html" in addresses(code)
            address = f"{top}{folder}{page if is_there else 'index'}.html"
            context["other_languages"].append((code, Locale.parse(code).language_name, address))
    for part in ("body", "furo_navigation_tree"):
        context[part] = context.get(part, "").replace(f'href="{TOP}', f'href="{top}')
    for tag in ("css_tag", "js_tag"):
        context[tag] = partial(_shared, context[tag], up)


def _shared(tag: Callable[[Any], str], up: str, file: Any) -> str:
    return tag(file).replace("_static/", f"{up}_static/", 1)


def _drop_static_files(app: Sphinx, error: Exception | None) -> None:
    if language() != ENGLISH and not error:
        shutil.rmtree(app.outdir / "_static")


def setup(app: Sphinx) -> dict[str, Any]:
    @cache
    def addresses(code: str) -> set[str]:
        pages = contents.pages(Path(app.config.checkout), code).values()
        return {contents.address_of(code, page) for page in pages}

    app.add_config_value("checkout", "", "env")
    app.connect("builder-inited", _install_messages)
    app.connect("html-page-context", partial(_link_page, addresses), priority=900)  # after Furo
    app.connect("build-finished", _drop_static_files, priority=900)
    return {"parallel_read_safe": True}
