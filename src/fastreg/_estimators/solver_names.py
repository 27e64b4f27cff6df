"""scikit-learn's names for its solvers."""

# scikit-learn itself runs these solvers of ridge. Every other name runs one of ours.
SKLEARN_RIDGE_SOLVERS = ("lsqr", "sag", "saga", "lbfgs")
RIDGE_SOLVERS = ("auto", "cholesky", "svd", "sparse_cg", *SKLEARN_RIDGE_SOLVERS)
COORDINATE_SOLVERS = ("newton-cd", "newton-cd-gram")
GLM_SOLVERS = ("auto", "lbfgs", "newton-cg", "newton-cholesky", *COORDINATE_SOLVERS)
LOGISTIC_SOLVERS = (*GLM_SOLVERS, "liblinear", "sag", "saga")


def reported_solver(solver: str, has_l1_term: bool, is_wide: bool) -> str:
    """Return the value of `solver_`: for "auto", the name that scikit-learn 1.10 would choose."""
    if solver != "auto":
        return solver
    if not has_l1_term:
        return "lbfgs"
    return "newton-cd" if is_wide else "newton-cd-gram"
