"""Pairs of numbers, drawn as arrows on circles."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle

from course_lib.viz.charts import looks, panels, to_numpy

__all__ = ["dials"]


def dials(
    vectors: Mapping[str, Any],
    *,
    title: str,
    captions: Sequence[str],
    axes: Sequence[Axes] | None = None,
) -> None:
    """Draw a dial per caption. On dial k, each vector is the arrow (vector[2k], vector[2k+1]).

    All dials have one scale. Each arrow comes with the circle on which a rotation moves its tip.
    """
    tips = tips_of(vectors, captions)
    reach = 1.15 * (np.linalg.norm(tips, axis=-1).max() or 1.0)
    axes = axes or panels(len(captions), size=(max(4.5, 2.25 * len(captions)), 3.1))
    for k, (ax, caption) in enumerate(zip(axes, captions, strict=True)):
        ax.axhline(0, color="#DDDDDD", linewidth=0.8, zorder=0)
        ax.axvline(0, color="#DDDDDD", linewidth=0.8, zorder=0)
        for tip, (label, color, _) in zip(tips[:, k], looks(list(vectors)), strict=True):
            ax.add_patch(Circle((0, 0), float(np.hypot(*tip)), fill=False, color="#BBBBBB"))
            ax.quiver(
                0,
                0,
                *tip,
                color=color,
                label=label,
                scale_units="xy",
                scale=1,
                width=0.018,
                zorder=2,
            )
        ax.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal", title=caption)
        ax.set(xlabel=f"dimension {2 * k}", ylabel=f"dimension {2 * k + 1}")
        ax.locator_params(nbins=4, integer=True)
    figure = axes[0].figure
    figure.suptitle(title)
    if len(vectors) > 1:
        handles, labels = axes[0].get_legend_handles_labels()
        figure.legend(handles, labels, loc="outside lower center", ncols=len(vectors))


def tips_of(vectors: Mapping[str, Any], captions: Sequence[str]) -> np.ndarray:
    """Return the arrows' tips: (vectors, dials, 2)."""
    values = [to_numpy(vector) for vector in vectors.values()]
    if not values or any(value.shape != (2 * len(captions),) for value in values):
        raise ValueError(
            f"{len(captions)} captions need vectors of {2 * len(captions)} numbers, but their "
            f"shapes are {[value.shape for value in values]}. Give one caption per pair."
        )
    return np.stack(values).reshape(len(values), -1, 2)
