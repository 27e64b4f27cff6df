"""scikit-learn's names for the solvers of logistic and Poisson models. All of them run ours."""

COORDINATE_SOLVERS = ("newton-cd", "newton-cd-gram")
GLM_SOLVERS = ("auto", "lbfgs", "newton-cg", "newton-cholesky", *COORDINATE_SOLVERS)
LOGISTIC_SOLVERS = (*GLM_SOLVERS, "liblinear", "sag", "saga")


def reported_solver(solver: str, has_l1_term: bool, is_wide: bool) -> str:
    """The value of `solver_`: for "auto", the name that scikit-learn 1.10 would choose."""
    if solver != "auto":
        return solver
    if not has_l1_term:
        return "lbfgs"
    return "newton-cd" if is_wide else "newton-cd-gram"
