"""Translates between our encoding of a frame and a scikit-learn `ColumnTransformer`.

Models store only the encoding. The transformer is built for `encoder_` and `to_sklearn`, so it
holds nothing of ours: each step is a function of NumPy or of the standard library.
"""

from collections.abc import Callable, Hashable
from datetime import date, datetime, time, timedelta
from functools import partial
from itertools import groupby
from operator import methodcaller
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from fastreg._data.categories import ARRAYS
from fastreg._data.frame_columns import DURATIONS, TIMES_OF_DAY
from fastreg._data.levels import MISSING, name_of, parsed
from fastreg._design.schema import Encoding, Level, TimeUnit
from fastreg._types import Names

TO_LIST = {"pyarrow": "to_pylist", ARRAYS: "tolist"}  # Other libraries say "to_list".


def column_transformer(
    encoding: Encoding, n_columns: int, names: Names | None
) -> ColumnTransformer:
    """Return a fitted transformer that makes the same features from the same kind of frame."""
    time_units = {
        j: unit for j, unit in (encoding.time_units or {}).items() if unit[0] != TIMES_OF_DAY
    }
    special = encoding.levels.keys() | time_units.keys()
    steps: list[tuple[str, Pipeline, int | list[int]]] = []
    example: list[object] = [0.0] * n_columns
    for is_special, group in groupby(range(n_columns), special.__contains__):
        run = list(group)
        if not is_special:
            steps.append((f"from {run[0]}", _chain(partial(np.asarray, dtype=float)), run))
            continue
        for j in run:
            if j in time_units:
                steps.append((f"from {j}", _time_steps(time_units[j]), j))
                example[j] = timedelta() if time_units[j][0] == DURATIONS else datetime(1970, 1, 1)
            else:
                steps.append((f"from {j}", _level_steps(encoding.levels[j], encoding.library), j))
                example[j] = name_of(encoding.levels[j][0])
    transformer = ColumnTransformer(steps, sparse_threshold=1.0, verbose_feature_names_out=False)
    transformer.set_output(transform="default")
    return transformer.fit(_one_row(example, names, encoding.library))


def encoding_from(transformer: ColumnTransformer, library: str) -> Encoding:
    """Return the encoding of the transformer that release 0.2.0 stored.

    It kept every level as text.
    """
    levels: dict[int, list[Level]] = {}
    for _, steps, positions in transformer.transformers_:
        if isinstance(steps, Pipeline) and isinstance(steps[-1], OneHotEncoder):
            for j, texts in zip(positions, steps[-1].categories_, strict=True):
                levels[j] = [None if text == MISSING else str(text) for text in texts]
    return Encoding(library, None, levels)


def _chain(*functions: Callable[..., Any], last: OneHotEncoder | None = None) -> Pipeline:
    steps = [FunctionTransformer(each, feature_names_out="one-to-one") for each in functions]
    return make_pipeline(*steps) if last is None else make_pipeline(*steps, last)


def _time_steps(unit: TimeUnit) -> Pipeline:
    kind, name = unit
    base = "timedelta64" if kind == DURATIONS else "datetime64"
    dtype = np.dtype(f"{base}[{'ns' if name == 'ns' else 'us'}]")
    return _chain(
        partial(np.asarray, dtype=dtype),
        methodcaller("__sub__", np.zeros((), dtype)),
        methodcaller("__truediv__", np.timedelta64(1, name)),  # type: ignore[call-overload]
        methodcaller("reshape", -1, 1),
    )


def _level_steps(levels: list[Level], library: str) -> Pipeline:
    """Return steps that look up the name of each value's level, and then make its dummy."""
    if library == "pandas":
        # The values become objects first, or a missing one would round long integers.
        as_values = [methodcaller("astype", object), methodcaller("to_numpy", na_value=None)]
    else:
        as_values = [methodcaller(TO_LIST.get(library, "to_list"))]
    return _chain(
        *as_values,
        partial(map, _names_by_value(levels, library).get),
        partial(np.fromiter, dtype=object),
        methodcaller("reshape", -1, 1),
        last=OneHotEncoder(categories=[list(map(name_of, levels))], handle_unknown="ignore"),
    )


def _names_by_value(levels: list[Level], library: str) -> dict[Hashable, str]:
    """Return the name of each level, under each of the forms in which a frame may hold it."""
    table: dict[Hashable, str] = {}
    for level in levels:
        meaning = parsed(level) if isinstance(level, str) else level
        for form in _forms_of(meaning, library):
            table[form] = name_of(level)
    return table | {name_of(level): name_of(level) for level in levels}


def _forms_of(level: Level, library: str) -> list[Hashable]:
    if isinstance(level, float) and abs(level) < np.finfo(np.float32).max:
        forms: list[Hashable] = [level, str(level)]
        return forms if level.is_integer() else [*forms, float(np.float32(level))]
    if isinstance(level, int):
        return [level, f"{level}.0", str(level).lower(), str(level).upper()]
    if type(level) is date:
        return [level, datetime.combine(level, time())]
    if isinstance(level, tuple) and library == "pandas":
        return _pandas_intervals(*level)
    return [level]


def _pandas_intervals(opening: str, left: Level, right: Level, closing: str) -> list[Hashable]:
    import pandas as pd

    closed = {"(]": "right", "[)": "left", "[]": "both", "()": "neither"}[opening + closing]
    ends = [pd.Timestamp(end) if isinstance(end, date) else end for end in (left, right)]
    try:
        return [pd.Interval(*ends, closed=closed)]
    except (TypeError, ValueError):  # The text only looks like an interval.
        return []


def _one_row(values: list[object], names: Names | None, library: str) -> Any:
    if library == ARRAYS:
        return np.array([values], dtype=object)
    labels = [f"x{j}" for j in range(len(values))] if names is None else names.tolist()
    columns = {label: [value] for label, value in zip(labels, values, strict=True)}
    frame = nw.from_dict(columns, backend=library).to_native()  # type: ignore[arg-type]
    if names is None:  # Only pandas has frames without names.
        frame.columns = range(len(values))
    return frame
