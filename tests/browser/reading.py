"""What the tests of the book and of the slides share."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SITE = ROOT / "build/book"
LESSONS = sorted((ROOT / "notebooks").glob("[0-9][0-9]_*.ipynb"))
PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}

each_theme = pytest.mark.parametrize("theme", ["light", "dark"])
on_a_phone = pytest.mark.parametrize("device", [PHONE], ids=["phone"])
on_each_device = pytest.mark.parametrize("device", [{}, PHONE], ids=["laptop", "phone"])


def unfold(page):
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")


def centre(target):
    target.evaluate("element => element.scrollIntoView({block: 'center', behavior: 'instant'})")


def brightness(target, what):
    """Return how light an element's colour is, from 0 to 1."""
    colour = target.evaluate("(element, what) => getComputedStyle(element)[what]", what)
    return sum(map(float, re.findall(r"[\d.]+", colour)[:3])) / (3 * 255)
