"""Z'Z on the supports along a path, with each entry computed about once."""

import numpy as np

from fastreg._design.design import Design, MomentDesign
from fastreg._design.sparse_moments import SparseMomentDesign
from fastreg._types import Floats, Indices

MOST_HELD = 2  # Once it holds this many times the features asked for, the others are dropped.


class SupportGram:
    _design: Design | None = None

    def of(self, design: Design, features: Indices) -> Floats:
        """Return Z'Z for these features. Entries are kept for as long as the design is the same."""
        if isinstance(design, MomentDesign | SparseMomentDesign):
            return design.gram_of(features)
        if design is not self._design or len(self._held) > MOST_HELD * len(features) + 100:
            self._design = design
            self._panel = design.panel()
            self._held: Indices = features[:0]
            self._gram = np.empty((0, 0))
        new = np.setdiff1d(features, self._held)
        if len(new):
            self._extend(new)
        order = self._held.argsort()
        slots = order[self._held.searchsorted(features, sorter=order)]
        return self._gram.take(slots, 0).take(slots, 1)

    def _extend(self, new: Indices) -> None:
        old = len(self._held)
        size = old + len(new)
        slots = np.arange(size, dtype=np.intp)
        self._panel.fill(slots[old:], new, size)
        if size > len(self._gram):
            larger = np.empty((size + size // 2,) * 2)
            larger[:old, :old] = self._gram[:old, :old]
            self._gram = larger
        rows = self._panel.gram(slots, old)
        self._gram[old:size, :size] = rows
        self._gram[:old, old:size] = rows[:, :old].T
        self._held = np.concatenate([self._held, new])
