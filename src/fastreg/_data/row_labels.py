"""Pairs the rows of the pandas frames in an `hstack` by their index."""

import sys
from collections.abc import Sequence
from typing import Any

from fastreg._data.lazy_matrix import LazyMatrix, RowLabels
from fastreg._types import Data


def row_labels_of(values: Data) -> RowLabels | None:
    """Return the index of a pandas frame or series, or that of a lazy matrix's frames."""
    if isinstance(values, LazyMatrix):
        return values._row_labels
    pandas = sys.modules.get("pandas")
    if pandas is not None and isinstance(values, pandas.DataFrame | pandas.Series):
        return RowLabels(values.index, is_reordered=False)
    return None


def in_one_order(blocks: Sequence[Data]) -> tuple[list[Data], RowLabels | None]:
    """Return the blocks with their rows in the order of the first, and the labels of those rows."""
    labels = [row_labels_of(block) for block in blocks]
    known = [each for each in labels if each is not None]
    if not known:
        return list(blocks), None
    index = known[0].labels
    if all(index.equals(each.labels) for each in known):
        return list(blocks), RowLabels(index, any(each.is_reordered for each in known))

    if not all(_is_permutation(each.labels, index) for each in known):
        raise ValueError(
            "The frames given to hstack cannot be paired by index: their indexes differ, and do "
            "not hold the same labels once each. Align them first, or, if their rows are in one "
            "order already, give each as frame.reset_index(drop=True)."
        )
    if len(known) < len(blocks):
        raise ValueError(
            "The frames given to hstack have their index in different orders, and block "
            f"{labels.index(None)} has no index to say which it follows. Put the frames in the "
            "order of its rows, as with second.loc[first.index]."
        )
    ordered = []
    for block, each in zip(blocks, known, strict=True):
        if index.equals(each.labels):
            ordered.append(block)
        else:
            rows = each.labels.get_indexer(index)
            ordered.append(block[rows] if isinstance(block, LazyMatrix) else block.iloc[rows])
    return ordered, RowLabels(index, is_reordered=True)


def require_order_of_stack(X: Data, y: Data | None, sample_weight: Data | None = None) -> None:
    """Refuse a y or weights whose index shows that their rows are not those of a stack of frames.

    An index with other labels says nothing, and is ignored as it is beside one frame, unless the
    frames themselves disagreed on the order.
    """
    if not isinstance(X, LazyMatrix) or X._row_labels is None:
        return
    index, is_reordered = X._row_labels
    for name, values in (("y", y), ("sample_weight", sample_weight)):
        theirs = row_labels_of(values)
        if theirs is None or index.equals(theirs.labels):
            continue
        if is_reordered or _is_permutation(theirs.labels, index):
            raise ValueError(
                f"The index of {name} is not in the order of the rows of X, which hstack took from "
                f"its first frame. Pass {name}.loc[frame.index], or {name}.to_numpy() if its rows "
                "are in that order already."
            )


def _is_permutation(index: Any, other: Any) -> bool:
    if len(index) != len(other) or not (index.is_unique and other.is_unique):
        return False
    return index.nlevels == other.nlevels and bool(index.isin(other).all())
