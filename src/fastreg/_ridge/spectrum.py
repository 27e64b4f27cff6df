"""One decomposition for many penalties.

If B B' inverts the system at the least penalty, and B'B is diagonal with entries v, then a penalty
that is larger by t has the inverse

    B diag(1 / (1 + t v)) B'.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastreg._linalg import decompositions, tiled
from fastreg._native.threads import blocks
from fastreg._types import Floats, Indices

WIDEST_BAND = 1e7  # A spectrum loses this factor in accuracy at its largest penalty.


class Whitening(NamedTuple):
    """`basis @ basis.T` inverts the penalised system, and `image @ targets` solves it."""

    basis: Floats
    image: Floats
    targets: Floats

    @property
    def is_own_image(self) -> bool:
        """Whether the basis is its own image. Only an orthogonal factor of wide X has another."""
        return self.image is self.basis


class Spectrum(NamedTuple):
    """A whitening that serves several penalties: each just shrinks its directions."""

    chosen: Indices  # The positions of its penalties among those that were asked for.
    whitening: Whitening
    filters: Floats  # (directions, penalties)

    def combined(self, vectors: Floats) -> Floats:
        """Mix columns by the filtered targets, into (len(vectors), n_targets, n_penalties)."""
        weights = self.whitening.targets[:, :, None] * self.filters[:, None, :]
        n_directions, n_targets, n_penalties = weights.shape
        mixed = tiled.product(vectors, weights.reshape(n_directions, n_targets * n_penalties))
        return mixed.reshape(len(vectors), n_targets, n_penalties)

    def within(self, wanted: slice) -> "Spectrum":
        """Return the spectrum for just these of the penalties that were asked for."""
        positions = self.chosen.tolist()
        if wanted.start <= min(positions) and max(positions) < wanted.stop:
            return self
        kept = (wanted.start <= self.chosen) & (self.chosen < wanted.stop)
        return Spectrum(self.chosen[kept], self.whitening, self.filters[:, kept])

    def pieces(self, size: int) -> Iterator["Spectrum"]:
        """Yield the spectrum for so many penalties at a time."""
        for at in blocks(slice(0, len(self.chosen)), size):
            yield Spectrum(self.chosen[at], self.whitening, self.filters[:, at])


def spectrum(whitening: Whitening, chosen: Indices, extra: Floats) -> Spectrum:
    """Diagonalise for as many of these increasing extra penalties as stay accurate."""
    basis, image, targets = whitening
    if not (extra.any() and basis.any()):
        return Spectrum(chosen, whitening, np.ones((basis.shape[1], len(chosen))))
    largest = np.abs(basis).max()
    values, turn = decompositions.eigh(tiled.square(basis / largest))
    turned = tiled.product(basis, turn)
    with np.errstate(over="ignore"):
        extra = extra * largest * largest
        near = extra * values[-1] <= WIDEST_BAND
    image = turned if image is basis else tiled.product(image, turn)
    whitening = Whitening(turned, image, tiled.product(turn.T, targets))
    return Spectrum(chosen[near], whitening, 1 / (1 + np.outer(values.clip(0), extra[near])))
