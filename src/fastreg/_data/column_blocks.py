"""What a model remembers of the columns of a lazy matrix, and how new ones are matched with that.

There is a block for each part of an `hstack`, or one for any other matrix. A block is a dict of
plain data, so that a pickled model holds nothing private:

    width      the number of columns
    names      their names, if they have any
    variants   for a .bed file, the fields of its `Variants`
    means      for a .bed file, the values that stood in for missing calls

Variants are found wherever they are. All other columns must come in the order of the fit.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastreg._data.lazy_matrix import KEEP_IT_LAZY, LazyMatrix
from fastreg._data.plink import BedMatrix
from fastreg._data.variants import Variants, match_variants
from fastreg._design.storage.joined import JoinedStorage
from fastreg._design.storage.lazy import require_expandable
from fastreg._design.storage.storage import Storage
from fastreg._native.threads import own_threads
from fastreg._types import Data, Flags, Floats, Indices, Names

ColumnBlocks = list[dict[str, Any]]


class MatchedColumns(NamedTuple):
    """Some columns of the fit, as they lie in a new matrix."""

    storage: Storage
    places: Indices
    is_swapped: Flags  # whether the new file counts the other allele

    def gather(self, rows: Indices, at: slice) -> Floats:
        """A line for each of these columns, with the values that the fit would have seen."""
        values = self.storage.gather(rows, self.places[at])
        is_swapped = self.is_swapped[at]
        if is_swapped.any():
            values[is_swapped] = 2 - values[is_swapped]
        return values


def blocks_of(X: Data) -> ColumnBlocks | None:
    """What to remember of X in a fit. None unless it is lazy, and has frames or genotypes."""
    if not isinstance(X, LazyMatrix):
        return None
    parts = X._leaves()
    if all(part._names is None for part in parts):
        return None
    blocks = [_block_of(part) for part in parts]
    for block, part in zip(blocks, parts, strict=True):
        if isinstance(part, BedMatrix):
            block["means"] = part.genotypes.means
    return blocks


def plain_blocks(n_features: int, names: Names | None) -> ColumnBlocks:
    """The blocks of a model that remembers no more than its names."""
    return [{"width": n_features, "names": names}]


def match_columns(
    X: LazyMatrix, fitted: ColumnBlocks, features: Indices, model_name: str
) -> MatchedColumns:
    """Find these columns of the fit in X, or raise a ValueError that says how X differs."""
    parts = X._leaves()
    new = [_block_of(part) for part in parts]
    if _has_variants(fitted) and _has_variants(new):
        return _match_with_variants(parts, new, fitted, features, model_name)
    _require_same_columns(new, fitted, "features", model_name)
    return MatchedColumns(X._storage, features, np.zeros(len(features), bool))


def expand_as_fitted(X: LazyMatrix, fitted: ColumnBlocks, model_name: str) -> Floats:
    """All the columns of the fit, taken from X, as a real array."""
    features = np.arange(sum(block["width"] for block in fitted))
    require_expandable(len(X), len(features), KEEP_IT_LAZY)
    columns = match_columns(X, fitted, features, model_name)
    with own_threads():
        return columns.gather(np.arange(len(X)), slice(None)).T


def _block_of(part: LazyMatrix) -> dict[str, object]:
    block: dict[str, object] = {"width": part.shape[1], "names": part._names}
    if isinstance(part, BedMatrix):
        block["variants"] = part.variants._asdict()
    return block


def _has_variants(blocks: ColumnBlocks) -> bool:
    return any("variants" in block for block in blocks)


class _Selection:
    """Some of the blocks of a matrix. Its own numbers for their columns skip those of the rest."""

    def __init__(self, blocks: ColumnBlocks, with_variants: bool) -> None:
        is_chosen = np.array([("variants" in block) == with_variants for block in blocks])
        widths = np.array([block["width"] for block in blocks])
        self.blocks = [block for block, chosen in zip(blocks, is_chosen, strict=True) if chosen]
        self._is_chosen = is_chosen
        self._ends = widths.cumsum()
        self._own_ends = np.where(is_chosen, widths, 0).cumsum()

    def holds(self, features: Indices) -> Flags:
        return self._is_chosen[self._ends.searchsorted(features, "right")]

    def own_numbers(self, features: Indices) -> Indices:
        block = self._ends.searchsorted(features, "right")
        return features - self._ends[block] + self._own_ends[block]

    def places(self, own_numbers: Indices) -> Indices:
        block = self._own_ends.searchsorted(own_numbers, "right")
        return own_numbers - self._own_ends[block] + self._ends[block]

    def variants(self) -> list[Variants]:
        return [Variants(**block["variants"]) for block in self.blocks]


def _match_with_variants(
    parts: Sequence[LazyMatrix],
    new: ColumnBlocks,
    fitted: ColumnBlocks,
    features: Indices,
    model_name: str,
) -> MatchedColumns:
    places = np.empty(len(features), np.intp)
    is_swapped = np.zeros(len(features), bool)

    fitted_others = _Selection(fitted, with_variants=False)
    new_others = _Selection(new, with_variants=False)
    what = "features beside its genotypes"
    _require_same_columns(new_others.blocks, fitted_others.blocks, what, model_name)
    is_other = fitted_others.holds(features)
    places[is_other] = new_others.places(fitted_others.own_numbers(features[is_other]))

    fitted_files = _Selection(fitted, with_variants=True)
    new_files = _Selection(new, with_variants=True)
    needed = fitted_files.own_numbers(features[~is_other])
    found, swaps = match_variants(fitted_files.variants(), new_files.variants(), needed)
    places[~is_other] = new_files.places(found)
    is_swapped[~is_other] = swaps

    fitted_means = np.concatenate([block["means"] for block in fitted_files.blocks])[needed]
    means = np.zeros(sum(block["width"] for block in new_files.blocks))
    means[found] = np.where(swaps, 2 - fitted_means, fitted_means)
    return MatchedColumns(_with_means(parts, means), places, is_swapped)


def _with_means(parts: Sequence[LazyMatrix], means: Floats) -> Storage:
    """The parts side by side, with these values for the missing calls of all their variants."""
    storages = []
    start = 0
    for part in parts:
        if isinstance(part, BedMatrix):
            storages.append(part.genotypes.with_means(means[start : start + part.shape[1]]))
            start += part.shape[1]
        else:
            storages.append(part._storage)
    return storages[0] if len(storages) == 1 else JoinedStorage(storages)


def _require_same_columns(
    new: ColumnBlocks, fitted: ColumnBlocks, what: str, model_name: str
) -> None:
    new_width = sum(block["width"] for block in new)
    fitted_width = sum(block["width"] for block in fitted)
    if new_width != fitted_width:
        raise ValueError(
            f"X has {new_width} {what}, but {model_name} is expecting {fitted_width} features as "
            "input."
        )
    new_places, new_names = _named_columns(new)
    fitted_places, fitted_names = _named_columns(fitted)
    is_new_shared = np.isin(new_places, fitted_places)
    is_fitted_shared = np.isin(fitted_places, new_places)
    problem = "The feature names should match those that were passed during fit:"

    ours, theirs = fitted_names[is_fitted_shared], new_names[is_new_shared]
    if (differs := ours != theirs).any():
        at = differs.argmax()
        place = new_places[is_new_shared][at]
        raise ValueError(f"{problem} column {place} is {theirs[at]!r}, and was {ours[at]!r}.")

    # A frame may also have changed places with a block that has no names.
    former = dict(
        zip(fitted_names[~is_fitted_shared], fitted_places[~is_fitted_shared], strict=True)
    )
    for name, place in zip(new_names[~is_new_shared], new_places[~is_new_shared], strict=True):
        if name in former:
            raise ValueError(f"{problem} {name!r} is column {place}, and was {former[name]}.")


def _named_columns(blocks: ColumnBlocks) -> tuple[Indices, Names]:
    """The positions of the columns that have names, and those names."""
    places, names = [np.empty(0, np.intp)], [np.empty(0, object)]
    start = 0
    for block in blocks:
        if block["names"] is not None:
            places.append(start + np.arange(block["width"]))
            names.append(block["names"])
        start += block["width"]
    return np.concatenate(places), np.concatenate(names)
