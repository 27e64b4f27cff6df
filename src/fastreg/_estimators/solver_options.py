"""The parameters that the lasso and elastic-net classes and the path functions share."""

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning, DataConversionWarning
from sklearn.utils import check_random_state

from fastreg._design.schema import Schema
from fastreg._estimators.parameters import ARRAY
from fastreg._path.fit import Settings
from fastreg._path.grid import USUAL_EPS, AutomaticGrid
from fastreg._path.progress import Progress
from fastreg._path.solutions import Start
from fastreg._solver.results import Stopping
from fastreg._types import Floats, Seed
from fastreg._warnings import warn

Selection: TypeAlias = Literal["cyclic", "random"]
Eps: TypeAlias = float | Literal["auto"]
Precompute: TypeAlias = bool | Literal["auto"] | ArrayLike

BAR_FORMAT = "{l_bar}{bar}| [{elapsed}<{remaining}{postfix}]"
NO_MINIMUM = (
    "The classes are separable, wholly or in part, by features that have no penalty; for counts, "
    "some zeros are. So there is no best fit: some coefficients would grow for ever, and their "
    "sizes mean nothing. Use a penalty."
)


class SolverOptions(NamedTuple):
    tol: float = 1e-4
    max_iter: int = 1000
    selection: Selection = "cyclic"
    random_state: Seed = None
    verbose: bool | int = False


@contextmanager
def solving(options: SolverOptions) -> Iterator[Settings]:
    """Set up the progress bar. At the end, warn once of all solves that fell short."""
    seed = None
    if options.selection == "random":
        seed = int(check_random_state(options.random_state).randint(2**31 - 1))
    stopping = Stopping(float(options.tol), int(options.max_iter), seed)
    if options.verbose:
        with _progress_bar() as progress:
            yield (settings := Settings(stopping, progress))
    else:
        yield (settings := Settings(stopping))
    if np.inf in settings.short_gaps:
        warn(NO_MINIMUM, ConvergenceWarning)
    if gaps := [gap for gap in settings.short_gaps if gap != np.inf]:
        which = (
            "The duality gap" if len(gaps) == 1 else f"{len(gaps)} solves fell short. The worst gap"
        )
        warn(
            "Objective did not converge. You might want to increase the number of iterations "
            f"(max_iter={stopping.max_sweeps}), tol or alpha. {which} is {max(gaps):.1e} of the "
            f"mean square of y, and tol={stopping.tol:g} also asks for coefficients that have "
            "stopped moving.",
            ConvergenceWarning,
        )


@contextmanager
def _progress_bar() -> Iterator[Progress]:
    from tqdm.auto import tqdm

    # Without smoothing, the time left follows from the share done, even after that was revised.
    with tqdm(total=1.0, smoothing=0, miniters=0, bar_format=BAR_FORMAT) as bar:

        def display(share: float, n_done: int, n_fits: int) -> None:
            bar.set_postfix_str(f"{n_done}/{n_fits} fits", refresh=False)
            bar.n = share
            bar.update(0)

        yield Progress(display)
        bar.n = 1.0  # folds without weight are passed over


def read_grid(alphas: int | ArrayLike, eps: Eps) -> Floats | AutomaticGrid:
    """A given one is put in descending order."""
    if isinstance(alphas, Integral):
        return AutomaticGrid(USUAL_EPS if eps == "auto" else eps, int(alphas), eps == "auto")
    entries = np.array(alphas, dtype=object).ravel()
    if not len(entries):
        raise ValueError("alphas is empty. Give at least one alpha, or the size of a grid.")
    for i, alpha in enumerate(entries):
        if not isinstance(alpha, float | Real):
            raise TypeError(
                f"alphas[{i}] must be an instance of float, not {type(alpha).__name__}."
            )
        if not 0 <= float(alpha) < np.inf:
            raise ValueError(f"alphas[{i}] == {alpha}, must be >= 0.0 and finite.")
    return -np.sort(-entries.astype(float))


def read_start(coef: ArrayLike, shape: tuple[int, int], origin: str) -> Start:
    start = np.atleast_2d(np.asarray(coef, dtype=float))
    if start.shape != shape:
        raise ValueError(
            f"{origin} has shape {np.shape(coef)}, but the data has {shape[1]} features and "
            f"{shape[0]} target(s)."
        )
    if not np.isfinite(start).all():
        raise ValueError(f"{origin} contains NaN or infinity.")
    return Start.of(start)


def read_warm_start(coef: ArrayLike, schema: Schema) -> Start:
    shape = schema.n_targets, schema.n_features
    return read_start(coef, shape, "The coef_ that warm_start=True starts from")


def given_gram(precompute: Precompute) -> Floats | None:
    return np.asarray(precompute, dtype=float) if ARRAY.accepts(precompute) else None


def warn_of_column_y() -> None:
    warn(
        "A column-vector y was passed when a 1d array was expected. Please change the shape of y "
        "to (n_samples,), for example using ravel().",
        DataConversionWarning,
    )
