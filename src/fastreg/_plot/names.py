"""Names beside the ends of paths, kept apart."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.isotonic import isotonic_regression

from fastreg._plot.axis import pixels_per_point
from fastreg._types import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.transforms import Transform

NAME_PITCH = 1.3  # Names are at least this many font sizes apart.
NAME_INDENT = 14  # A line of this many points joins the end of a path to its name.
MAX_NAME_SHARE = 0.4  # Names get at most this share of the width, and then run past the edge.


def name_ends(ax: Axes, names: list[str], alpha: float, ends: Floats) -> float:
    """Write the names beside the ends of their paths. Return the share of the width they need."""
    widest = 0.0
    for i, name in enumerate(names):
        text = ax.annotate(
            name.replace("\n", " "),
            (alpha, ends[i]),
            xytext=(0, 0),
            textcoords="offset points",
            arrowprops={
                "arrowstyle": "-",
                "color": f"C{i}",
                "linewidth": 0.5,
                "relpos": (0, 0.5),
                "patchA": None,
            },
            color=f"C{i}",
            fontsize="small",
            verticalalignment="center",
            annotation_clip=False,  # Clipped text has no width until the limits are set.
            parse_math=False,
            usetex=False,
        )
        widest = max(widest, text.get_window_extent().width + NAME_INDENT * pixels_per_point(ax))
        text.anncoords = partial(_name_position, text, alpha, ends, i)
        text.set_annotation_clip(None)
    return min(widest / ax.bbox.width, MAX_NAME_SHARE)


def _name_position(text: Any, alpha: float, ends: Floats, i: int, renderer: Any) -> Transform:
    """Place a name at each drawing, so that the names stay apart when the figure is resized."""
    from matplotlib.transforms import Affine2D

    ax = text.axes
    x, wanted = ax.transData.transform([(alpha, end) for end in ends]).T
    pitch = NAME_PITCH * text.get_fontsize() * pixels_per_point(ax)
    rank = np.argsort(np.argsort(wanted))[i]
    # Take off a pitch for each name below, and the heights need only be in order.
    stacked = isotonic_regression(np.sort(wanted) - pitch * np.arange(len(ends)))
    lowest = ax.bbox.y0 + pitch / 2
    highest = ax.bbox.y1 - pitch * (len(ends) - 0.5)
    y = max(lowest, min(stacked[rank], highest)) + pitch * rank
    return Affine2D().translate(x[i] + NAME_INDENT * pixels_per_point(ax), y)
