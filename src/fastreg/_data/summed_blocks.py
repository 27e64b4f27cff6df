"""The column blocks of a sum of `Moments`, whose parts may come from several .bed files."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fastreg._data.variants import Variants, common_variants
from fastreg._design.moments import MomentSummary


def with_common_blocks(parts: Sequence[MomentSummary]) -> list[MomentSummary]:
    """Return the parts, each remembering the columns of them all. Their variants must match."""
    known = [part for part in parts if part.schema.column_blocks is not None and part.weight > 0]
    if not known:
        return list(parts)
    layouts = [part.schema.column_blocks or [] for part in known]
    if len({tuple(map(_form, layout)) for layout in layouts}) > 1:
        raise ValueError(
            "Cannot add Moments of lazy matrices that were stacked from different kinds of blocks. "
            "Give hstack the same columns in the same blocks for every chunk."
        )
    weights = [part.weight for part in known]
    common = [_common_block(blocks, weights) for blocks in zip(*layouts, strict=True)]
    return [replace(part, schema=replace(part.schema, column_blocks=common)) for part in parts]


def _form(block: dict[str, Any]) -> tuple[object, ...]:
    """Return what must be equal in the blocks of all parts, but for their variants."""
    if "variants" in block:
        return "variants", block["width"]
    names = () if block["names"] is None else tuple(block["names"])
    return "others", block["width"], names, tuple((block["time_units"] or {}).items())


def _common_block(blocks: Sequence[dict[str, Any]], weights: list[float]) -> dict[str, Any]:
    first = blocks[0]
    if "variants" not in first:
        return first
    variants = Variants(**first["variants"])
    for block in blocks[1:]:
        variants = common_variants(variants, Variants(**block["variants"]))
    means = np.average([block["means"] for block in blocks], axis=0, weights=weights)
    return first | {"variants": variants._asdict(), "means": means}
