"""A live figure shows what its function returned for each setting, as Vega itself draws it."""

import io
import math
import subprocess
import sys

import numpy as np
import pytest
import torch
import vl_convert
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from course_lib.viz import live
from course_lib.viz.live import display


def drawn(spec, kind, room=None):
    """Return the items of one kind of mark, outside axes and legends."""
    if room:
        signal = next(signal for signal in spec["signals"] if signal["name"] == "room")
        signal["init"] = str(room)

    def walk(mark):
        for item in mark["items"]:
            if mark["marktype"] == kind and mark["role"] in ("mark", "scope"):
                yield item
            for child in item.get("items", []):
                yield from walk(child)

    return list(walk(vl_convert.vega_to_scenegraph(spec)["scenegraph"]))


def words(spec):
    texts = (item["text"] for item in drawn(spec, "text"))
    return [" ".join(text) if isinstance(text, list) else text for text in texts if text]


def marks(panel, kind):
    return [fields for name, fields in panel.marks if name == kind]


def labelled(a, b, word):
    panel = live.Panel(f"{a:g} and {b}", xlim=(0, 10), ylim=(0, 10), size=(100, 100))
    panel.text((1, 1), "always")
    panel.text((2, 2), word)
    panel.points([a, 5], [b, 5])
    return panel


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.sampled_from([0, 0.1, 0.2, 0.3]), st.sampled_from([1, 2, 8]), st.sampled_from("xy"))
def test_each_setting_shows_its_own_marks_and_no_others(a, b, word):
    choices = {"a": ([0, 0.1, 0.2, 0.3], a), "b": ([1, 2, 8], b), "word": (["x", "y"], word)}
    spec = live.chart(labelled, **choices)
    assert words(spec) == ["always", word, f"{a:g} and {b}"]
    places = [(item["x"], item["y"]) for item in drawn(spec, "symbol")]
    np.testing.assert_allclose(places, [(10 * a, 100 - 10 * b), (50, 50)], atol=1e-6)


def test_text_stays_text():
    odd = """it's "a", <b>&\\ 位置"""
    spec = live.chart(lambda n: live.Figure(odd * n, [labelled(1, 1, odd)]), n=([1, 2], 1))
    assert words(spec).count(odd) == 2


def test_even_steps_get_a_slider_and_other_values_get_buttons():
    spec = live.chart(labelled, a=(range(2, 9, 3), 5), b=([1, 2, 1000], 2), word=(["x"], "x"))
    slider, buttons, _ = (signal["bind"] for signal in spec["signals"] if "bind" in signal)
    assert [slider[key] for key in ("input", "min", "max", "step")] == ["range", 2, 8, 3]
    assert (buttons["input"], buttons["labels"]) == ("radio", ["1 ", "2 ", "1,000 "])


@pytest.mark.parametrize(("room", "rows"), [(780, 1), (360, 2), (240, 4)])
def test_panels_go_into_more_rows_as_the_screen_narrows(room, rows):
    figure = live.dials({"x": [1.0, 0.0] * 4}, title="Four", captions="abcd")
    panels = [item for item in drawn(live.chart(lambda: figure), "group", room) if "fill" in item]
    assert len({panel["y"] for panel in panels}) == rows
    assert all(panel["x"] + panel["width"] <= room for panel in panels)
    assert all(panel["width"] == pytest.approx(panel["height"]) for panel in panels)


def test_the_output_has_a_static_picture_of_the_starting_setting(monkeypatch):
    shown = []
    monkeypatch.setattr(display, "display", lambda output, **_: shown.append(output))

    def filled(color):
        panel = live.Panel("A box", xlim=(0, 1), ylim=(0, 1))
        panel.box((0, 0), (1, 1), color)
        return panel

    live.explore(filled, color=(["red", "blue"], "blue"))
    (output,) = shown
    assert set(output) == {live.VEGA, "image/png", "text/plain"}
    picture = Image.open(io.BytesIO(output["image/png"])).convert("RGB")
    assert picture.getpixel((picture.width // 2, picture.height // 2)) == (0, 0, 255)


@pytest.mark.skipif(sys.platform != "linux", reason="sets Linux's limit on address space")
def test_a_limit_on_address_space_costs_only_the_static_picture():
    code = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (12 * 2**30, 12 * 2**30))
from course_lib.viz import live
live.display.display = lambda output, **_: print(*output)
live.explore(lambda: live.lines({"a": [1, 2]}))
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stdout.split()) == (0, [live.VEGA, "text/plain"])


@pytest.mark.parametrize(
    ("draw", "choices", "advice"),
    [
        (labelled, {"a": (range(3), 7)}, "Use one of its values"),
        (labelled, {"a": (range(10**9), 0)}, "Use at most 2,000"),
        (lambda: None, {}, "use viz.explore"),
        (lambda: live.Panel(), {}, "Give xlim"),
        (lambda: live.lines({"a": [1, 2]}, drag="b"), {}, "the sliders are"),
        (lambda b: live.lines({"a": [1, 2]}, drag="b"), {"b": ("xy", "x")}, "even steps"),
    ],
)
def test_a_mistake_is_named_with_the_way_out(draw, choices, advice):
    with pytest.raises((TypeError, ValueError), match=advice):
        live.chart(draw, **choices)


def test_the_weights_are_the_softmax_of_the_scores():
    figure = live.attention_steps(["a", "b"], [0, math.log(3)], query=1, title="")
    numbers = [word for word in words(live.chart(lambda: figure)) if len(word) == 4 and "." in word]
    assert numbers == ["0.00", "1.10", "0.25", "0.75"]


def test_the_bias_is_added_before_the_softmax_and_later_keys_are_hidden():
    figure = live.bias_matrix(torch.ones(2, 2), [[0, 9], [-math.log(3), 0]], title="", limit=2)
    shown = words(live.chart(lambda: figure))
    assert shown[4:] == [
        "0.0",
        "−1.1",
        "0.0",
        "+ bias",
        "1.00",
        "0.25",
        "0.75",
        "→ softmax: weights",
    ]


def test_each_arrow_is_rotated_anticlockwise_by_its_own_angle():
    panel = live.rotating_pair([2, 0], [0, 1], math.pi / 2, math.pi, "")
    tips = [(arrow["x2"], arrow["y2"]) for arrow in marks(panel, "arrow")]
    np.testing.assert_allclose(tips, [(2, 0), (0, 2), (0, 1), (0, -1)], atol=1e-12)
