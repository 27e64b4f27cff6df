"""What the asv benchmarks share."""

import warnings

from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

import fastreg

LIBRARIES = {"fastreg": fastreg, "scikit-learn": linear_model}

warnings.simplefilter("ignore", ConvergenceWarning)  # the gap is tracked instead


def unit(name):
    """Set the unit that asv shows for a tracked value."""

    def decorate(benchmark):
        benchmark.unit = name
        return benchmark

    return decorate
