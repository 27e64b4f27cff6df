"""The axis of alphas."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fastreg._plot.curves import Counts
from fastreg._types import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Tick labels are at least this many font sizes apart, which leaves room for four digits.
TICK_PITCH = 3.2
LONG_TICKS = 1.4  # Labels such as 0.0025 are this many times further apart.
MARGIN = 0.03  # This share of the range of alphas is left free at each end.


@dataclass(frozen=True)
class AlphaAxis:
    """A logarithmic axis on which alpha falls to the right, and 0 stands a step past the end."""

    largest: float
    smallest: float  # The smallest positive alpha.
    end: float  # Where the smallest alpha is drawn, be it 0 or not.
    has_zero: bool
    is_inverse: bool  # Whether alpha stands for 1 / C.

    @classmethod
    def spanning(cls, alphas: Floats, is_inverse: bool) -> AlphaAxis:
        positive = alphas[alphas > 0]
        has_zero = bool((alphas == 0).any())
        if not positive.size:
            return cls(1.0, np.inf, 1.0, has_zero, is_inverse)
        largest = positive.max()
        smallest = positive.min()
        step = max((largest / smallest) ** 0.15, 2.0) if has_zero else 1.0
        return cls(largest, smallest, smallest / step, has_zero, is_inverse)

    def place(self, alphas: Floats | float) -> Floats:
        return np.maximum(alphas, self.end)

    def draw(
        self, ax: Axes, alphas: Floats, counts: Counts | None, spare_share: float = 0.0
    ) -> None:
        """Set the limits, leaving a share of the width free on the right, and label both edges."""
        span = np.log10(self.largest / self.end) or 1.0
        left = self.largest * 10 ** (MARGIN * span)
        right = self.end / 10 ** (MARGIN * span)
        width = np.log10(left / right) / (1 - spare_share)
        ax.set_xscale("log")
        ax.set_xlim(left, left / 10**width)
        ax.set_xlabel("1 / C" if self.is_inverse else "alpha")
        ax.spines[["top", "right"]].set_visible(False)
        ax.spines["bottom"].set_bounds(left, right)
        pitch = width * TICK_PITCH * font_pixels(ax) / ax.bbox.width  # It is in decades.
        self._tick_alphas(ax, alphas, pitch)
        ax.xaxis.label.set_x((1 - spare_share) / 2)
        if counts is None:
            return

        # With the default functions, the figure could not be pickled.
        top = ax.secondary_xaxis("top", functions=(np.array, np.array))
        places = self.place(alphas)
        shown = _spaced(np.log10(places), pitch)
        top.set_xticks(places[shown], [f"{count:.0f}" for count in counts.values[shown]])
        top.set_xticks([], minor=True)
        top.spines["top"].set_bounds(left, right)
        top.set_xlabel(counts.title, x=(1 - spare_share) / 2)

    def _tick_alphas(self, ax: Axes, alphas: Floats, pitch: float) -> None:
        """Put ticks at powers of ten, or 1, 2 and 5 times them, or in a narrow range the alphas."""
        ticks = self._round_values([1])
        labels = [f"$10^{{{round(np.log10(tick))}}}$" for tick in ticks]
        if len(ticks) < 2:
            ticks = self._round_values([5, 2, 1])
            pitch = LONG_TICKS * pitch
            ticks = ticks if len(ticks) >= 2 else alphas[alphas > 0]
            labels = [f"{tick:.3g}" for tick in ticks]
        marks = {ticks[i]: labels[i] for i in _spaced(np.log10(ticks), pitch)}
        if self.has_zero:
            marks = {t: marks[t] for t in marks if np.log10(t / self.end) > pitch / 2}
            marks[self.end] = "0"
        ax.set_xticks(list(marks), list(marks.values()))
        minor = self._round_values(range(9, 0, -1))
        ax.set_xticks(minor, [""] * len(minor), minor=True)

    def _round_values(self, digits: Sequence[int]) -> Floats:
        """Return these multiples of each power of ten, within the range and in falling order."""
        powers = np.arange(np.floor(np.log10(self.largest)), np.log10(self.end) - 1, -1)
        values = np.array([float(f"{digit}e{power:.0f}") for power in powers for digit in digits])
        return values[(values >= self.smallest) & (values <= self.largest)]


def pixels_per_point(ax: Axes) -> float:
    return ax.figure.dpi / 72


def font_pixels(ax: Axes) -> float:
    from matplotlib import rcParams

    return rcParams["font.size"] * pixels_per_point(ax)


def _spaced(descending: Floats, pitch: float) -> list[int]:
    """Return the positions of as many of the values as stay a pitch apart."""
    kept: list[int] = []
    for i, value in enumerate(descending):
        if not kept or descending[kept[-1]] - value >= pitch:
            kept.append(i)
    return kept
