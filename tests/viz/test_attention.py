"""The picture of where position enters, and the text that models write."""

import matplotlib.pyplot as plt
import pytest
import torch

from course_lib import viz
from course_lib.viz.attention import (
    where_position_enters,
)


@pytest.fixture(autouse=True)
def _no_figures_left():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def test_each_scheme_stands_between_the_steps_that_it_joins():
    where_position_enters(title="")
    x = {text.get_text(): text.get_position()[0] for text in plt.gca().texts}
    order = ["token\nvectors", "learned", "queries\nand keys", "RoPE", "scores", "ALiBi"]
    assert sorted(order, key=x.get) == order
    with pytest.raises(ValueError, match="Use some of: sinusoidal"):
        where_position_enters("yarn", title="")


def test_each_line_of_text_has_the_mean_loss_of_its_own_positions(capsys):
    viz.writing({"mine": "a" * 64 + "b\x1b"}, {"mine": torch.arange(128)})
    _, first, rule, second = capsys.readouterr().out.splitlines()
    assert first.split() == ["0-63", "a" * 64, "31.50"]
    assert "past the trained length" in rule
    assert second.split() == ["64-65", "b·", "64.50"]


def test_a_table_lines_up_whatever_the_width_of_a_japanese_character(capsys):
    viz.table([["正弦波", "損失", "a"], ["T5", "12.5", "b"]], "<><")
    assert capsys.readouterr().out.splitlines() == [
        "正弦波  " + "   " + "    損失" + "   a",
        "T5\u3000\u3000\u3000" + "   " + "\u3000\u300012.5" + "   b",
    ]
