"""Boxes, arrows and labels, from which the diagrams are drawn."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.patches import FancyBboxPatch

from course_lib.viz.charts import panels
from course_lib.viz.style import PALETTE

__all__ = ["KEY", "QUERY", "VALUE", "arrow", "box", "canvas", "label"]

Point = tuple[float, float]

INK, PLAIN = "#333333", "#E4E4E4"
QUERY = PALETTE[0]
"""The colour of a query in every figure."""
KEY = PALETTE[1]
"""The colour of a key."""
VALUE = PALETTE[2]
"""The colour of a value."""


def canvas(title: str, size: Point, xlim: Point, ylim: Point) -> Axes:
    """Start a figure of `size` inches, with no visible axes."""
    (ax,) = panels(size=size)
    ax.set(title=title, xlim=xlim, ylim=ylim)
    ax.set_axis_off()
    return ax


def box(
    ax: Axes, centre: Point, sides: Point, text: str = "", color: str = PLAIN, **font: Any
) -> None:
    """Draw a box with `sides` (width, height), tinted with `color`, with text in it."""
    corner = (centre[0] - sides[0] / 2, centre[1] - sides[1] / 2)
    style = "round,pad=0,rounding_size=0.08"
    ax.add_patch(FancyBboxPatch(corner, *sides, style, fc=(color, 0.35), ec=INK, lw=0.8))
    if text:
        label(ax, centre, text, **font)


def label(ax: Axes, centre: Point, text: str, **font: Any) -> None:
    """Write text as it is. Pass `parse_math=True` for a formula between dollar signs."""
    plain: dict[str, Any] = {"ha": "center", "va": "center", "parse_math": False}
    ax.text(*centre, text, **plain | font)


def arrow(ax: Axes, start: Point, end: Point, color: str = INK, **style: Any) -> None:
    """Draw an arrow. `style` goes to matplotlib's `FancyArrowPatch`."""
    style = {"arrowstyle": "->", "color": color, "shrinkA": 0, "shrinkB": 0} | style
    ax.annotate("", end, start, arrowprops=style, annotation_clip=False)
