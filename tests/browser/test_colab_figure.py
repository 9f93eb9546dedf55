"""The HTML that Colab gets for a live figure. Colab itself is out of reach, so this is a page."""

import vl_convert
from playwright.sync_api import expect

from course_lib.viz import live
from course_lib.viz.live import display

TITLE = "</script><b>{k}</b>"


def test_the_html_shows_a_picture_without_vega_and_follows_its_slider_with_it(page, monkeypatch):
    shown = []
    monkeypatch.setattr(display, "display", lambda data, **_: shown.append(data))
    live.explore(
        lambda k: live.lines({"line": [0, k]}, title=TITLE.format(k=k), xlabel="x", ylabel="y"),
        k=(range(5), 1),
    )
    html = display.for_colab(shown[0])["text/html"]

    page.route(display.VEGA_SCRIPT, lambda route: route.abort())
    page.set_content(html)
    assert page.get_by_alt_text(TITLE.format(k=1)).evaluate("image => image.naturalWidth") > 200

    # vl-convert holds this module, so nothing is fetched.
    module = f"https://cdn.jsdelivr.net/npm/vega@{vl_convert.get_vega_version()}/+esm"
    script = vl_convert.javascript_bundle(f'import * as all from "{module}"; window.vega = all;')
    page.route(display.VEGA_SCRIPT, lambda route: route.fulfill(body=script))
    page.set_content(f'<meta charset="utf-8">{html}')
    page.get_by_role("slider").fill("3")
    expect(page.locator("svg")).to_contain_text(TITLE.format(k=3))
    expect(page.locator("img, b")).to_have_count(0)
