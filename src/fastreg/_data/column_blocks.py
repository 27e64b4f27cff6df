"""What a model remembers of the columns of a lazy matrix, and how new ones are matched with that.

There is a block for each part of an `hstack`, or one for any other matrix. A block is a dict of
plain data, so that a pickled model holds nothing private:

    width        the number of columns
    names        their names, or None
    time_units   for a frame, the unit of each column of dates or durations, or else None
    variants     only for a .bed file: the fields of its `Variants`
    means        only for a .bed file: the values that stood in for missing calls

Variants are found wherever they are. All other columns must come in the order of the fit.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from fastreg._data.frame_columns import unit_ratio
from fastreg._data.lazy_matrix import KEEP_IT_LAZY, LazyMatrix
from fastreg._data.new_frames import encoding_of
from fastreg._data.plink import BedMatrix
from fastreg._data.variants import Variants, match_variants
from fastreg._design.schema import ColumnBlocks, TimeUnit
from fastreg._design.storage.joined import JoinedStorage
from fastreg._design.storage.lazy import require_expandable
from fastreg._design.storage.storage import Storage
from fastreg._native.threads import own_threads
from fastreg._types import Data, Flags, Floats, Indices, Names


class MatchedColumns(NamedTuple):
    """Some columns of the fit, as they lie in a new matrix."""

    storage: Storage
    places: Indices
    is_swapped: Flags  # whether the new file counts the other allele
    scales: Floats  # These factors take dates to the unit that they had in the fit.

    def gather(self, rows: Indices, at: slice) -> Floats:
        """Return a line for each of these columns, with the values that the fit would have seen."""
        values = self.storage.gather(rows, self.places[at])
        is_swapped = self.is_swapped[at]
        scales = self.scales[at]
        if is_swapped.any():
            values[is_swapped] = 2 - values[is_swapped]
        if (scales != 1).any():
            values = values * scales[:, None]
        return values


def blocks_of(X: Data) -> ColumnBlocks | None:
    """Return what a fit must remember of a lazy X with frames or genotypes, and else None."""
    if not isinstance(X, LazyMatrix):
        return None
    parts = X._leaves()
    if all(part._names is None and not part._time_units for part in parts):
        return None
    blocks = [_block_of(part) for part in parts]
    for block, part in zip(blocks, parts, strict=True):
        if isinstance(part, BedMatrix):
            block["means"] = part.genotypes.means
    return blocks


def match_columns(model: BaseEstimator, X: LazyMatrix, features: Indices) -> MatchedColumns:
    """Find these columns of a model's fit in X, or raise a ValueError that says how X differs."""
    parts = X._leaves()
    fitted = _remembered_by(model)
    model_name = type(model).__name__
    new = [_block_of(part) for part in parts]
    if _has_variants(fitted) and _has_variants(new):
        return _match_with_variants(parts, new, fitted, features, model_name)
    _require_same_columns(new, fitted, "features", model_name)
    scales = _time_scales(new, fitted, features)
    return MatchedColumns(X._storage, features, np.zeros(len(features), bool), scales)


def expand_as_fitted(model: BaseEstimator, X: LazyMatrix) -> Floats:
    """Return all the columns of a model's fit, taken from X, as a real array."""
    require_expandable(len(X), model.n_features_in_, KEEP_IT_LAZY)
    columns = match_columns(model, X, np.arange(model.n_features_in_))
    with own_threads():
        return columns.gather(np.arange(len(X)), slice(None)).T


def _remembered_by(model: BaseEstimator) -> ColumnBlocks:
    """A model that was fitted to anything else, or by an older release, has one block."""
    blocks: ColumnBlocks | None = getattr(model, "_column_blocks", None)
    if blocks is not None:
        return blocks
    names = getattr(model, "feature_names_in_", None)
    time_units = encoding_of(model).time_units
    return [{"width": model.n_features_in_, "names": names, "time_units": time_units}]


def _block_of(part: LazyMatrix) -> dict[str, object]:
    block: dict[str, object] = {"width": part.shape[1], "names": part._names}
    block["time_units"] = part._time_units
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
    scales = np.ones(len(features))

    fitted_others = _Selection(fitted, with_variants=False)
    new_others = _Selection(new, with_variants=False)
    what = "features beside its genotypes"
    _require_same_columns(new_others.blocks, fitted_others.blocks, what, model_name)
    is_other = fitted_others.holds(features)
    others = fitted_others.own_numbers(features[is_other])
    places[is_other] = new_others.places(others)
    scales[is_other] = _time_scales(new_others.blocks, fitted_others.blocks, others)

    fitted_files = _Selection(fitted, with_variants=True)
    new_files = _Selection(new, with_variants=True)
    needed = fitted_files.own_numbers(features[~is_other])
    found, swaps = match_variants(fitted_files.variants(), new_files.variants(), needed)
    places[~is_other] = new_files.places(found)
    is_swapped[~is_other] = swaps

    fitted_means = np.concatenate([block["means"] for block in fitted_files.blocks])[needed]
    means = np.zeros(sum(block["width"] for block in new_files.blocks))
    means[found] = np.where(swaps, 2 - fitted_means, fitted_means)
    return MatchedColumns(_with_means(parts, means), places, is_swapped, scales)


def _with_means(parts: Sequence[LazyMatrix], means: Floats) -> Storage:
    """Return the parts side by side, with these values for their missing calls."""
    storages: list[Storage] = []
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

    ours = fitted_names[is_fitted_shared]
    theirs = new_names[is_new_shared]
    differs = ours != theirs
    if differs.any():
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
    """Return the positions of the columns that have names, and those names."""
    places = [np.empty(0, np.intp)]
    names = [np.empty(0, object)]
    start = 0
    for block in blocks:
        if block["names"] is not None:
            places.append(start + np.arange(block["width"]))
            names.append(block["names"])
        start += block["width"]
    return np.concatenate(places), np.concatenate(names)


def _time_scales(new: ColumnBlocks, fitted: ColumnBlocks, features: Indices) -> Floats:
    """Return the factors that take these columns of dates to their units in the fit."""
    scales = np.ones(len(features))
    if not any(block["time_units"] for block in [*new, *fitted]):
        return scales
    new_types = _frame_types(new)
    fitted_types = _frame_types(fitted)
    for place in sorted(new_types.keys() & fitted_types.keys()):
        label, unit = new_types[place]
        _, fitted_unit = fitted_types[place]
        ratio = unit_ratio(label, unit, fitted_unit)
        if ratio != 1:
            scales[features == place] = ratio
    return scales


def _frame_types(blocks: ColumnBlocks) -> dict[int, tuple[str | int, TimeUnit | None]]:
    """Map the position of each column of a frame to its label and its unit of time, if any."""
    types = {}
    start = 0
    for block in blocks:
        if block["time_units"] is not None:
            for j in range(block["width"]):
                label = start + j if block["names"] is None else block["names"][j]
                types[start + j] = label, block["time_units"].get(j)
        start += block["width"]
    return types
