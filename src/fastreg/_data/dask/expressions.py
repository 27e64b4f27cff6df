"""All that relies on the expressions behind a Dask frame, which are not part of its public API.

Dask has no other way to tell whether `from_pandas` sorted the rows, or to declare that a function
goes row by row. Without either, rows would be paired wrongly in silence.
"""

from collections.abc import Callable, Hashable

import numpy as np
import pandas as pd
from dask.dataframe.dask_expr import new_collection
from dask.dataframe.dask_expr._expr import Elemwise
from dask.dataframe.dask_expr.io import FromPandas

from fastreg._data.dask.collection import Collection


def is_sorted_by_from_pandas(frame: Collection) -> bool:
    """Whether `from_pandas` changed the order of any rows that this frame or series comes from."""
    sources = frame.expr.find_operations(FromPandas)
    return any(source.frame is not source.operand("frame") for source in sources)


def predict_by_partition(X: Collection, predict: Callable[..., np.ndarray]) -> Collection:
    """Return lazy predictions that can be assigned to the frame that they came from."""
    return new_collection(Predict(X.expr, predict))


class Predict(Elemwise):
    """Tells Dask's optimiser that predictions go row by row and read every column.

    `map_partitions` says neither. A `head()` or a choice of columns after `assign` would then
    sort the frame once for the predictions and again, in another order, for the rest.
    """

    _parameters = ["frame", "predict"]  # noqa: RUF012

    @staticmethod
    def operation(X: pd.DataFrame, predict: Callable[..., np.ndarray]) -> pd.Series | pd.DataFrame:
        values = predict(X)
        return (pd.Series if values.ndim == 1 else pd.DataFrame)(values, index=X.index)

    @property
    def _projection_columns(self) -> list[Hashable]:
        return list(self.frame.columns)
