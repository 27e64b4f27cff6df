"""`PolynomialFeatures` that makes no terms until they are needed."""

from typing import Self

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn import get_config, preprocessing
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from fastreg._data.column_blocks import blocks_of, expand_as_fitted
from fastreg._data.encoding import read_frame
from fastreg._data.frames import Frame, is_frame
from fastreg._data.hstack import as_lazy
from fastreg._data.lazy_matrix import LazyMatrix
from fastreg._data.new_frames import read_new_frame
from fastreg._data.terms import TermMatrix, sparse_terms
from fastreg._data.validation import refuse_masked
from fastreg._design.finite import require_finite
from fastreg._design.schema import ColumnBlocks
from fastreg._design.storage.polynomial import PolynomialStorage
from fastreg._design.terms import Terms
from fastreg._estimators.declaration import public
from fastreg._types import Data, Floats

LARGEST_SPARSE_BYTES = 100_000_000  # The terms of sparse input stay lazy beyond this many bytes.
ENTRY_BYTES = 12  # A sparse entry is a value and its index.
TERM_BYTES = 8  # Whatever takes the terms next holds at least one number for each.


@public
class PolynomialFeatures(preprocessing.PolynomialFeatures):
    """All products of the columns up to a degree, as a `LazyMatrix`.

    The parameters, attributes, column order and names are scikit-learn's. The terms of sparse
    input are a sparse matrix, as there, unless that would take over 100 MB.

    Parameters
    ----------
    degree : int or (min_degree, max_degree), default=2
    interaction_only : bool, default=False
        Whether to leave out the terms that have a column more than once.
    include_bias : bool, default=True
        Whether to start with a column of ones.
    order : {"C", "F"}, default="C"
        Has no effect: dense terms are not stored.

    Attributes
    ----------
    n_output_features_ : int
    powers_ : ndarray of shape (n_terms, n_features)
        Built each time that it is read.
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    Examples
    --------
    >>> import numpy as np
    >>> from fastreg import Lasso, PolynomialFeatures
    >>> X = np.random.default_rng(0).normal(size=(200, 500))
    >>> terms = PolynomialFeatures(2).fit_transform(X)
    >>> terms
    <LazyMatrix of 200 x 125,751>
    >>> list(Lasso(0.5).fit(terms, 3 * X[:, 7] * X[:, 40]).nonzero_coef_)
    ['x7 x40']
    """

    _column_blocks: ColumnBlocks | None = None  # This is set if X was lazy in the fit.
    _was_fitted_to_float64 = True  # Older pickles lack this attribute.

    def fit(self, X: Data, y: Data | None = None) -> Self:
        """Count the terms, and remember the columns of X.

        Parameters
        ----------
        X : {array-like, sparse matrix, LazyMatrix} of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        self
        """
        frame = read_frame(X)
        if frame is None:
            values = X
            names = X._names if isinstance(X, LazyMatrix) else None
        else:
            values = frame.values
            names = frame.columns.names
            require_finite(values, frame.columns.labels)
        # `to_sklearn` needs the type in which scikit-learn's class would compute the terms.
        floats = np.float64, np.float32, np.float16
        values = check_array(values, accept_sparse=True, dtype=floats, input_name="X")
        super().fit(values, y)
        if names is not None:
            self.feature_names_in_ = names
        self._encoding = None if frame is None else frame.columns.encoding._asdict()
        self._column_blocks = blocks_of(X)
        self._was_fitted_to_float64 = values.dtype == np.float64 and not _has_float32_column(X)
        return self

    def transform(self, X: Data) -> Data:
        """Return the terms of X, in float64. A `LazyMatrix` holds only a copy of X itself.

        Parameters
        ----------
        X : {array-like, sparse matrix, LazyMatrix} of shape (n_samples, n_features)

        Returns
        -------
        {LazyMatrix, sparse matrix} of shape (n_samples, n_terms)
            Sparse if X is, and the terms take at most 100 MB: 12 bytes for each value that is not
            0, and 8 for each term. A frame if `set_output` asks for one.
        """
        check_is_fitted(self)
        X = self._read(X)
        terms = self._terms()
        columns = getattr(self, "feature_names_in_", None)
        if not sparse.issparse(X):
            lines = np.array(X.T, order="C")
        elif self._gives_frames() or _sparse_bytes(X, terms) > LARGEST_SPARSE_BYTES:
            lines = sparse.csr_array(X.T, copy=True)
        else:
            return sparse_terms(X, terms, columns)
        lazy = TermMatrix(PolynomialStorage(lines, terms), terms, columns)
        return np.asarray(lazy) if self._gives_frames() else lazy

    def _read(self, X: Data) -> Floats | sparse.sparray:
        """Return the columns of the fit, in float64. If they are sparse, they are CSR or CSC."""
        form = {"accept_sparse": ("csr", "csc"), "dtype": float}
        if isinstance(X, LazyMatrix) or (self._column_blocks is not None and is_frame(X)):
            return check_array(expand_as_fitted(self, as_lazy(X)), input_name="X", **form)
        if is_frame(X):
            return check_array(read_new_frame(self, X), input_name="X", **form)
        refuse_masked(X=X)
        return validate_data(self, X, reset=False, **form)

    def _gives_frames(self) -> bool:
        """Whether scikit-learn will make a frame of the terms, for which it needs an array."""
        chosen = getattr(self, "_sklearn_output_config", {})  # `set_output` keeps its choice here.
        return chosen.get("transform", get_config()["transform_output"]) != "default"

    def _terms(self) -> Terms:
        least, most = (0, self.degree) if np.ndim(self.degree) == 0 else self.degree
        most = min(most, self.n_features_in_) if self.interaction_only else most
        degrees = list(range(max(least, 1), most + 1))
        if self.include_bias:
            degrees.insert(0, 0)
        return Terms(self.n_features_in_, tuple(degrees), bool(self.interaction_only))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.array_api_support = False
        return tags


def _sparse_bytes(X: sparse.sparray, terms: Terms) -> float:
    row_counts = np.diff(X.tocsr().indptr)
    return ENTRY_BYTES * terms.count_nonzero(row_counts) + TERM_BYTES * terms.size


def _has_float32_column(X: Data) -> bool:
    """Whether X is a frame that NumPy may make float32, though we read it as float64."""
    if not is_frame(X) or Frame(X).library == "pandas":
        return False
    return any(column.dtype == nw.Float32 for column in Frame(X).columns())
