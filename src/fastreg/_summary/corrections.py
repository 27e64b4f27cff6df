"""P-values that are corrected for making many tests. The names are those of statsmodels."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import stats

from fastreg._types import Floats


def bonferroni(p_values: Floats) -> Floats:
    return np.minimum(p_values * len(p_values), 1.0)


def holm(p_values: Floats) -> Floats:
    """Correct by the method of Holm (1979): each p-value only for those that are no smaller."""
    order = p_values.argsort()
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1.0)


CORRECTIONS: dict[str, Callable[[Floats], Floats]] = {
    "bonferroni": bonferroni,
    "holm": holm,
    "fdr_bh": partial(stats.false_discovery_control, method="bh"),
    "fdr_by": partial(stats.false_discovery_control, method="by"),
}
