"""A picture of the places where position can enter attention."""

from itertools import pairwise

from course_lib._language import N_, _
from course_lib.viz.sketch import INK, arrow, box, canvas, label
from course_lib.viz.style import COLORS, LABELS

__all__ = ["where_position_enters"]

_STEPS = (
    N_("token\nvectors"),
    N_("input\nvectors"),
    N_("queries\nand keys"),
    N_("dot\nproducts"),
    N_("scores"),
    N_("softmax:\nweights"),
    N_("weighted sum\nof values"),
)
# For each scheme: the arrow between two of those steps at which it acts, and what it does there.
_ENTRIES = {
    "sinusoidal": (0, N_("add sines\nand cosines")),
    "learned": (0, N_("add a\ntrained row")),
    "rope": (2, N_("rotate each\nquery and key")),
    "shaw": (2, N_("add a vector\nfor the offset")),
    "xl": (3, N_("add terms\nfor the offset")),
    "t5": (4, N_("add a trained\nbias")),
    "alibi": (4, N_("subtract\nslope × distance")),
}


def where_position_enters(*schemes: str, title: str) -> None:
    """Draw the steps of attention, and the place where each named scheme acts (default: all)."""
    if unknown := set(schemes) - set(_ENTRIES):
        raise ValueError(f"cannot draw {min(unknown)!r}. Use some of: {', '.join(_ENTRIES)}.")
    by_place: dict[int, list[str]] = {}
    for name in schemes or _ENTRIES:
        by_place.setdefault(_ENTRIES[name][0], []).append(name)
    rows = max(map(len, by_place.values()))
    ax = canvas(title, (9.0, 1.75 + 0.85 * rows), (-0.9, 12.95), (-1.35, 1.0 + 1.45 * rows))
    for n, step in enumerate(_STEPS):
        box(ax, (2 * n, 0), (1.7 if n == 6 else 1.4, 0.95), _(step), size=9)
    for left, right in pairwise(range(len(_STEPS))):
        arrow(ax, (2 * left + 0.7, 0), (2 * right - (0.85 if right == 6 else 0.7), 0))
    for start, end, text in ((-0.7, 2.7, _("once")), (3.3, 12.85, _("in every attention layer"))):
        ax.plot((start, start, end, end), (-0.6, -0.75, -0.75, -0.6), color=INK, lw=0.8)
        label(ax, ((start + end) / 2, -1.05), text, size=9)
    for place, names in by_place.items():
        arrow(ax, (2 * place + 1, 0.95), (2 * place + 1, 0.08), lw=1.8)
        for row, name in enumerate(names):
            x, y = 2 * place + 1, 1.6 + 1.45 * row
            box(ax, (x, y), (1.92, 1.3), color=COLORS[name])
            label(ax, (x, y + 0.38), _(LABELS[name]), size=10)
            label(ax, (x, y - 0.2), _(_ENTRIES[name][1]), size=9)
