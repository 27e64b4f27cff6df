"""`Moments`: the summary that users make, add up and store."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import get_routing_for_object

from fastreg._data.folds import CellFolds, Cells, Split, count_picks, summarised
from fastreg._data.reading import paired_in_memory, read_source
from fastreg._data.source import Folds, Source
from fastreg._data.summaries import summarise
from fastreg._data.summed_blocks import with_common_blocks
from fastreg._data.validation import is_dask
from fastreg._design.moments import MomentSummary, comparable, merge
from fastreg._design.precision import Precision
from fastreg._design.schema import Encoding, FrameColumns, Schema
from fastreg._types import CrossValidation, Data, Flags, Names

PICKLE_FORMAT = 3
PICKLED = ("n_samples", "n_effective", "weight", "unit", "origin", "offset", "covariance", "factor")


class Moments(MomentSummary):
    """A summary of rows of data, from which linear models can be fitted exactly.

    Make one per chunk with `from_data`, add them up with `+` or `sum`, and pass the total to an
    estimator's `fit_moments`. The size depends on the number of columns alone.

    Attributes
    ----------
    n_samples : int
        The number of rows that have weight.
    weight : float
        Their total weight.
    n_features : int
    feature_names : ndarray of str, or None

    Examples
    --------
    >>> import numpy as np
    >>> from fastreg import LinearRegression, Moments
    >>> X = np.arange(10.0).reshape(-1, 1)
    >>> y = 2 * X[:, 0] + 1
    >>> total = Moments.from_data(X[:4], y[:4]) + Moments.from_data(X[4:], y[4:])
    >>> total
    Moments(n_samples=10, n_features=1, n_targets=1, weight=10)
    >>> LinearRegression().fit_moments(total).coef_.round(6)
    array([2.])
    """

    __module__ = "fastreg"  # the name that pickles record

    @classmethod
    def from_data(cls, X: Data, y: Data, sample_weight: Data | None = None) -> "Moments":
        """Summarise some rows. With no rows or no weight, the result adds nothing to a sum.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask collection} of shape (n_samples, n_features)
            At most 20,000 features. A Dask array or data frame is reduced now, chunk by chunk.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : float or array-like of shape (n_samples,), optional

        Returns
        -------
        Moments
        """
        if is_dask(X):
            return cls(**vars(read_source(X, y, sample_weight, allow_empty=True).moments(True)))
        return cls(**vars(summarise(X, *paired_in_memory(X, y, sample_weight))))

    @property
    def feature_names(self) -> Names | None:
        return self.schema.feature_names

    def __add__(self, other: "Moments") -> "Moments":
        if not isinstance(other, Moments):
            return NotImplemented
        return Moments(**vars(merge(with_common_blocks([self, other]))))

    def __radd__(self, other: int) -> "Moments":
        """`sum` starts from 0."""
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __repr__(self) -> str:
        return (
            f"Moments(n_samples={self.n_samples}, n_features={self.n_features}, "
            f"n_targets={self.schema.n_targets}, weight={self.weight:g})"
        )

    def __getstate__(self) -> dict[str, Any]:
        names = self.feature_names
        frame = self.schema.frame
        return {name: getattr(self, name) for name in PICKLED} | {
            "format": PICKLE_FORMAT,
            "n_features": self.n_features,
            "y_ndim": self.schema.y_ndim,
            "dtype": self.schema.dtype.name,
            "feature_names": None if names is None else [str(name) for name in names],
            "feature_labels": self.schema.feature_labels,
            "target_labels": self.schema.target_labels,
            "column_blocks": self.schema.column_blocks,
            "encoding": None if frame is None else frame.encoding._asdict(),
            "precision": None if self.precision is None else self.precision._asdict(),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] > PICKLE_FORMAT:
            raise ValueError(
                f"These Moments were saved in format {state['format']}, but this release of "
                f"fastreg reads formats up to {PICKLE_FORMAT}. Use a newer release."
            )
        if state["format"] == 1:
            names = state["feature_names"]
            state = state | {"target_labels": None, "precision": None}
            state["feature_labels"] = None if names is None else tuple(names)
        if state["format"] <= 2:
            state = state | {"column_blocks": None, "n_effective": None}
        schema = _unpickled_schema(state)
        precision = None if state["precision"] is None else Precision(**state["precision"])
        vars(self).update({key: state[key] for key in PICKLED}, schema=schema, precision=precision)


def _unpickled_schema(state: dict[str, Any]) -> Schema:
    n_features = state["n_features"]
    names = None if state["feature_names"] is None else np.array(state["feature_names"], object)
    frame = None
    if state.get("encoding") is not None:
        labels = state["feature_labels"] or range(n_features)
        frame = FrameColumns(labels, names, Encoding(**state["encoding"]))
    return Schema(
        n_features,
        n_targets=len(state["unit"]) - n_features,
        y_ndim=state["y_ndim"],
        dtype=np.dtype(state["dtype"]),
        feature_names=names,
        feature_labels=state["feature_labels"],
        target_labels=state["target_labels"],
        column_blocks=state["column_blocks"],
        frame=frame,
    )


def read_moments(moments: Moments) -> Source:
    """Check the argument of `fit_moments`."""
    if not isinstance(moments, Moments):
        raise TypeError(f"Expected Moments, got {type(moments).__name__}. See Moments.from_data.")
    if not moments.weight:
        raise ValueError("These Moments hold no rows with weight, so there is nothing to fit.")
    return summarised(moments)


def read_folds(folds: Iterable[Moments], cv: CrossValidation) -> Folds:
    """Check the argument of a CV class's `fit_moments`, and split it by `cv`."""
    parts = [folds] if isinstance(folds, Moments) else list(folds)
    if not all(isinstance(part, Moments) for part in parts):
        raise TypeError("fit_moments takes a list of Moments, one per fold.")
    n_filled = sum(part.weight > 0 for part in parts)
    if n_filled < 2:
        raise ValueError(f"fit_moments needs at least 2 folds with rows, got {n_filled}.")
    summaries = with_common_blocks(parts)
    cells = Cells(comparable(summaries)[0].schema, lambda _: summaries)
    if cv is None or (isinstance(cv, Integral) and int(cv) >= n_filled):
        return CellFolds.k_fold(cells, n_filled)
    splits = _split_parts(cv, np.array([part.weight > 0 for part in parts]))
    return CellFolds(iter([(cells, splits)]), len(splits))


def _split_parts(cv: CrossValidation, is_filled: Flags) -> list[Split]:
    """Return the splits of the parts with rows, leaving out those that have an empty side.

    Empty parts keep their places in what the splitter sees, as a month without sales does.
    """
    splitter = check_cv(cv)
    places = np.arange(len(is_filled))
    metadata = {}
    if get_routing_for_object(splitter).consumes("split", ["groups"]):
        metadata["groups"] = places
    splits: list[Split] = []
    try:
        for train_picks, test_picks in splitter.split(places[:, None], None, **metadata):
            train = count_picks(train_picks, places)[is_filled]
            test = count_picks(test_picks, places)[is_filled]
            if train.any() and test.any():
                splits.append((train, test))
    except (IndexError, TypeError, ValueError) as error:
        raise ValueError(
            f"fit_moments applies cv to the {len(places)} Moments as if each were one row, and "
            f"this cv cannot split them: {error}\nGive a cv that counts in Moments, or cv=None "
            "to hold out each in turn."
        ) from error
    return splits
