"""`Summary`: the table of coefficients, as text, as HTML and as a frame."""

from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np

from fastreg._estimators.declaration import public
from fastreg._types import Floats, Indices

MOST_SHOWN = 100  # A longer table prints only this many rows: those with the smallest p-values.


@public
@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """Coefficients with their uncertainty, as `summary` returns them. It prints as a table.

    Attributes
    ----------
    names : list of str
        The name of each row. Any intercept comes first.
    classes : list or None
        With more than two classes, the class of each row, which is measured against the first.
    columns : dict of ndarray
        The columns of `to_frame`, by name.
    notes : list of str
        For each row, why it has no interval: "reference", "aliased", "excluded" or "unbounded".
        It is "" for a row that has one.
    has_intercept : bool
    model_name, method, cov_type : str
    level : float
    ratio_name : str or None
        What the coefficients and their intervals are, if they were exponentiated.
    correction : str or None
    caution : str or None
        A reason to doubt the intervals. It is printed above them.
    n_rows, df_model, df_resid : float
        The rows that have weight, and the degrees of freedom, with any intercept in `df_model`.
    df_t : float
        The degrees of freedom of Student's t. They are infinite where z is taken to be normal.
    n_clusters : int or None
    deviance, dispersion, r_squared, log_likelihood, aic : float
        Each is NaN where it does not apply.

    Examples
    --------
    >>> from fastreg import LinearRegression, summary
    >>> X, y = [[0], [1], [2], [3]], [0, 1, 1, 3]
    >>> summary(LinearRegression().fit(X, y), X, y).names
    ['intercept', 'x0']
    """

    names: list[str]
    classes: list[Any] | None
    columns: dict[str, Floats]
    notes: list[str]
    has_intercept: bool
    model_name: str
    method: str
    cov_type: str
    level: float
    ratio_name: str | None
    correction: str | None
    caution: str | None
    n_rows: float
    df_model: float
    df_resid: float
    df_t: float
    n_clusters: int | None
    deviance: float
    dispersion: float
    r_squared: float
    log_likelihood: float
    aic: float

    def to_frame(self) -> Any:
        """Return every row as a pandas frame, indexed by name, or by class and name.

        Returns
        -------
        pandas.DataFrame
            Its columns are `coef`, `std_error`, `z`, `p_value`, `lower` and `upper`, and with a
            correction `p_adjusted`.
        """
        import pandas as pd

        index = pd.Index(self.names, name="feature")
        if self.classes is not None:
            index = pd.MultiIndex.from_arrays([self.classes, index], names=["class", "feature"])
        return pd.DataFrame(self.columns, index)

    def __repr__(self) -> str:
        cells = [self._titles(), *self._cells()]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = []
        for label, *values in cells:
            aligned = [value.rjust(width) for value, width in zip(values, widths[1:], strict=True)]
            lines.append("  ".join([label.ljust(widths[0]), *aligned]).rstrip())
        return "\n".join([*self._head(), "", *lines, *self._foot()])

    def _repr_html_(self) -> str:
        """Notebooks would read text between dollar signs as a formula, unless told otherwise."""

        def row(tag: str, label: str, *values: str) -> str:
            cells = "".join(f"<{tag}>{escape(value)}</{tag}>" for value in values)
            return f'<tr><th style="text-align: left">{escape(label)}</th>{cells}</tr>'

        head = "<br>".join(map(escape, self._head()))
        body = "".join(row("td", *cells) for cells in self._cells())
        foot = "".join(f"<p>{escape(line)}</p>" for line in self._foot())
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p>{head}</p><table>'
            f"<thead>{row('th', *self._titles())}</thead><tbody>{body}</tbody></table>{foot}</div>"
        )

    def _is_feature(self) -> np.ndarray:
        """Mark the rows that are no intercept."""
        n_blocks = 1 if self.classes is None else len(set(self.classes))
        is_feature = np.ones((n_blocks, len(self.names) // n_blocks), bool)
        is_feature[:, : int(self.has_intercept)] = False
        return is_feature.ravel()

    def _most_significant(self, rows: Indices, count: int) -> Indices:
        """Return the `count` of these rows that have the smallest p-values, in their order."""
        sizes = np.abs(self.columns["z"][rows])
        return rows[np.sort(np.argsort(-sizes, kind="stable")[:count])]

    def _labels(self, rows: Indices) -> list[str]:
        labels = [self.names[row] for row in rows]
        if self.classes is not None:
            labels = [f"{self.classes[row]}: {self.names[row]}" for row in rows]
        return [" ".join(label.splitlines()) for label in labels]

    def _head(self) -> list[str]:
        errors = f"Errors: {self.cov_type}"
        if self.n_clusters is not None:
            errors += f", in {self.n_clusters:,} clusters"
        law = (
            "normal z" if np.isinf(self.df_t) else f"t with {_count(self.df_t)} degrees of freedom"
        )
        figures = {"R²": self.r_squared}
        if np.isnan(self.r_squared):
            figures = {"Deviance": self.deviance}
        figures |= {"Dispersion": self.dispersion, "AIC": self.aic}
        head = [
            f"{self.model_name}: {self.method}",
            f"Rows: {_count(self.n_rows)}.  Degrees of freedom: {_count(self.df_model)} in the "
            f"model, {_count(self.df_resid)} left.",
            "  ".join(f"{name}: {v:.7g}." for name, v in figures.items() if not np.isnan(v)),
            f"{errors}.  Intervals: {100 * self.level:g}%, by {law}.",
        ]
        if self.classes is not None:
            head.append("Each class is measured against the first.")
        if self.ratio_name:
            head.append(f"Each coef is the {self.ratio_name}. std_error is that of its logarithm.")
        if self.correction:
            head.append(f"p_adjusted is corrected by {self.correction!r} for the features listed.")
        if self.caution:
            head.append(self.caution)
        return head

    def _titles(self) -> list[str]:
        return ["", *self.columns]

    def _cells(self) -> list[list[str]]:
        is_feature = self._is_feature()
        features = self._most_significant(np.flatnonzero(is_feature), MOST_SHOWN)
        rows = np.union1d(np.flatnonzero(~is_feature), features)
        cells = []
        for row, label in zip(rows, self._labels(rows), strict=True):
            values = [_number(name, column[row]) for name, column in self.columns.items()]
            if self.notes[row]:
                values = [f"({self.notes[row]})"] + [""] * (len(values) - 1)
            cells.append([label, *values])
        return cells

    def _foot(self) -> list[str]:
        count = int(self._is_feature().sum())
        if count <= MOST_SHOWN:
            return []
        return [f"These {MOST_SHOWN} of {count:,} have the smallest p-values. to_frame() has all."]


def _count(value: float) -> str:
    return f"{value:,.1f}".removesuffix(".0")


def _number(column: str, value: float) -> str:
    if np.isnan(value):
        return ""
    if column == "z":
        return f"{value:.2f}" if abs(value) < 1e6 else f"{value:.2e}"
    return f"{value:.2g}" if column.startswith("p_") else f"{value:.5g}"
