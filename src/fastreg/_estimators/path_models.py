"""`CriterionPath`, the base of the models that choose a point of a path without folds."""

from typing import Any, ClassVar, Self, TypeAlias

from numpy.typing import ArrayLike

from fastreg._data.reading import refuse_search_in_chunks
from fastreg._data.source import Source
from fastreg._design.schema import Schema
from fastreg._estimators import pickles, stored_path
from fastreg._estimators.base import LinearModel
from fastreg._estimators.solver_options import read_grid, warn_of_column_y
from fastreg._path.grid import Grid
from fastreg._path.model import Model
from fastreg._selection.criteria import Criterion
from fastreg._selection.likelihood_criteria import choose_by_deviance
from fastreg._selection.result import CVResult
from fastreg._types import Data

# This is the alpha that a criterion chose, and the attributes that explain why.
Choice: TypeAlias = tuple[CVResult, dict[str, Any]]


class CriterionPath(LinearModel):
    """Solves a grid on all the rows, and chooses by an information criterion of the deviance."""

    # The estimator that fits one alpha of this model.
    _plain_type: ClassVar[type[LinearModel]]

    eps: float
    alphas: int | ArrayLike
    criterion: Criterion

    at = stored_path.at
    _plain = stored_path.plain_model

    def _fit(self, source: Source) -> Self:
        schema = source.schema
        grid = read_grid(self.alphas, self.eps)
        self._check_target(schema)
        model = self._model(source, getattr(self, "l1_ratio", 1.0))
        result, attributes = self._choose(source, model, grid)
        chosen, path, *_ = result.fits[0]
        assert path is not None
        assert result.errors is not None
        return self._store(
            schema,
            **self._fit_attributes(schema, chosen) | {"n_iter_": int(path.n_iter.sum())},
            **stored_path.path_attributes(schema, path, len(path.alphas), self._outputs),
            **attributes,
            alphas_=path.alphas,
            alpha_=result.alpha,
            criterion_=result.errors.ravel(),
            _cv_result=result.as_plain_data(),
        )

    def _choose(self, source: Source, model: Model, grid: Grid) -> Choice:
        result, deviances, degrees_of_freedom = choose_by_deviance(
            source, model, grid, self._solver_options(), self.criterion
        )
        return result, {"degrees_of_freedom_": degrees_of_freedom, "deviance_path_": deviances}

    def _check_input_kind(self, X: Data) -> None:
        """Refuse an X that is read in chunks, since the deviances need the rows."""
        has_l1_term = getattr(self, "l1_ratio", 1.0) > 0
        refuse_search_in_chunks(X, has_l1_term, type(self).__name__, self._plain_type.__name__)

    def _source(self, X: Data, y: Data, sample_weight: Data | None, offset: Data | None) -> Source:
        self._check_input_kind(X)
        return super()._source(X, y, sample_weight, offset)

    def _migrated(self, state: dict[str, Any]) -> dict[str, Any]:
        return pickles.with_criterion_result(state)

    def _check_target(self, schema: Schema) -> None:
        if schema.n_targets > 1:
            raise ValueError(
                f"{type(self).__name__} takes one target, but y has {schema.n_targets}. Fit each "
                "in turn, or use a multi-task CV class with store_path=True."
            )
        if schema.y_ndim == 2:
            warn_of_column_y()
