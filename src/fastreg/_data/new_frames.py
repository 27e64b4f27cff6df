"""Reads a frame that arrives after the fit, as the fit read its own."""

from typing import Any

from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from fastreg._data.categories import ARRAYS, as_table, encode_table, is_table
from fastreg._data.encoding import encode, widths_of
from fastreg._data.frames import Frame
from fastreg._design.finite import require_finite
from fastreg._design.schema import Encoding
from fastreg._types import Floats

# This is the encoding of a model that was fitted to no frame, or by an older release.
NOTHING_KNOWN = Encoding("", None, {})


def encoding_of(model: BaseEstimator) -> Encoding:
    stored = getattr(model, "_encoding", None)
    return NOTHING_KNOWN if stored is None else Encoding(**stored)


def read_new_frame(model: BaseEstimator, X: Any) -> Floats | sparse.sparray:
    """Return the frame's values for this fitted model, all of them finite."""
    frame = Frame(X)
    values = encode_as_fitted(model, frame)
    require_finite(values, frame.labels)
    return values


def encode_as_fitted(model: BaseEstimator, frame: Frame) -> Floats | sparse.sparray:
    """Check the frame's names against those of the fit, and return its values."""
    names = getattr(model, "feature_names_in_", None)
    if names is None or frame.names is None or list(names) != frame.labels:
        validate_data(model, frame.native, reset=False, skip_check_array=True)
    return encode(frame, encoding_of(model))


def read_dummies(model: BaseEstimator, X: Any) -> sparse.sparray:
    """Return the dummies of an X that is no frame.

    It may be an array if that of the fit was, or else the sparse dummies, which scorers get.
    """
    encoding = encoding_of(model)
    n_dummies = widths_of(encoding, model.n_features_in_).sum()
    if sparse.issparse(X) and X.shape[1:] == (n_dummies,):
        return check_array(X, accept_sparse=("csr", "csc", "coo"), input_name="X")
    if encoding.library == ARRAYS and is_table(X):
        table = as_table(X)
        validate_data(model, table, reset=False, skip_check_array=True)
        return encode_table(table, encoding)
    kind = "an array" if encoding.library == ARRAYS else "a frame"
    raise TypeError(
        f"This model was fitted to {kind} with categories, and needs {kind} in memory here too. "
        f"Got {type(X).__module__}.{type(X).__name__}."
    )
