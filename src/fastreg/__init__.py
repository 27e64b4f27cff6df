"""A faster, exact drop-in for scikit-learn's linear regressors."""

__all__: list[str] = []
