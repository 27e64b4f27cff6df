"""Wide data whose products would lose the answer, as a few columns for each size of feature."""

from typing import NamedTuple

import numpy as np

from fastreg._design.centred import CentredOperator
from fastreg._linalg import decompositions, factors, rank_revealing, tiled
from fastreg._linalg.chance import RowCount
from fastreg._ridge.rank import left_by
from fastreg._types import Floats, Indices

# The dropped parts of at least this many columns are tested, of those that fit y best.
FEWEST_SUSPECTS = 256


class Tier(NamedTuple):
    """Features of like size. If they outnumber the rows, fewer columns stand for them."""

    features: Indices
    columns: Floats
    noise: Floats
    to_dual: Floats | None  # This takes those fewer columns' coefficients to a mix of the rows.


class TieredCut(NamedTuple):
    tiers: list[Tier]
    # A basis of the tiers' columns, one tier after another.
    basis: rank_revealing.RankRevealingBasis


def cut_in_tiers(design: CentredOperator, noises: Floats) -> TieredCut:
    """Return the span of the columns, less what lies within this noise of each."""
    tiers = [_make_tier(design, each, noises) for each in rank_revealing.tiers(design.norms)]
    space = np.linalg.qr(design.sample.roots[:, None], mode="complete")[0]
    if design.centred:  # The first direction is that of a constant.
        space = space[:, 1:]
    blocks = ((tier.columns, tier.noise) for tier in tiers)
    return TieredCut(tiers, rank_revealing.rank_revealing_basis(space, blocks))


def drops_signal(design: CentredOperator, cut: TieredCut, stored_noise: Floats) -> bool:
    """Whether the parts of the columns outside the cut explain more of y than chance would."""
    rest = cut.basis.rest
    sample = design.sample
    if not (rest.size and cut.tiers):
        return False
    noise = np.concatenate(
        [
            stored_noise[tier.features]
            if tier.to_dual is None
            else np.full(len(tier.noise), stored_noise[tier.features].max())
            for tier in cut.tiers
        ]
    )
    count = RowCount(len(sample.rows), sample.effective_rows, design.centred)
    left = left_by(cut.basis, design.targets.T, noise, count)
    errors = rank_revealing.ARITHMETIC_NOISE * np.where(design.norms > 0, design.norms, np.inf)
    slopes = np.abs(design.correlate(tiled.product(rest, left.residuals).T)).max(axis=0) / errors
    n_suspects = max(2 * rest.shape[1], FEWEST_SUSPECTS)
    suspects = np.sort(np.argsort(-slopes, kind="stable")[:n_suspects])
    dropped = tiled.product(design.columns(suspects), rest).T / errors[suspects]
    return bool(left.explained_by(dropped, n_searched=len(errors)).any())


def _make_tier(design: CentredOperator, features: Indices, noises: Floats) -> Tier:
    n_rows = len(design.sample.rows)
    if len(features) <= n_rows:
        return Tier(features, design.columns(features).T, noises[features], None)
    squares, vectors = decompositions.eigh(design.row_products(features))
    n_null = 1 if design.centred else 0  # Centring leaves one direction with no length.
    if squares[n_null] > factors.TRUSTED_RCOND * squares[-1]:
        values = np.sqrt(squares[n_null:])
        vectors = vectors[:, n_null:]
    else:
        root = factors.streamed_triangle(
            len(features), n_rows, lambda at: design.columns(features[at])
        )
        vectors, values, _ = decompositions.svd(root.T)
    noise = noises[features].max() * np.sqrt(len(features) / n_rows)
    noise = max(noise, rank_revealing.ARITHMETIC_NOISE * values.max())
    vectors = vectors[:, values > noise]
    values = values[values > noise]
    return Tier(features, vectors * values, np.full(len(values), noise), vectors / values)


def expand(design: CentredOperator, tiers: list[Tier], reduced: Floats) -> Floats:
    """Return the coefficients of the features, given those of the tiers' columns."""
    coef = np.zeros((len(reduced), len(design.norms)))
    for features, columns, _, to_dual in tiers:
        part, reduced = np.hsplit(reduced, [columns.shape[1]])
        if to_dual is not None:
            with np.errstate(over="ignore", invalid="ignore"):  # Other tiers may overflow.
                part = design.correlate(tiled.product(part, to_dual.T))[:, features]
        coef[:, features] = part
    return coef
