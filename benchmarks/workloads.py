"""The problems that are timed."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from .datasets import correlated, diabetes, diabetes_products, spectra, text


@dataclass(frozen=True)
class Workload:
    """A job on some data.

    For the lasso jobs, alpha goes down to `alpha_max / depth`, unless `alpha` gives it outright.
    """

    name: str  # "job/label"; the job is fit, path, cv, ridge, ridgecv or ols
    load: Callable
    depth: float | None = None
    alpha: float = 0.0
    l1_ratio: float = 1.0

    @property
    def job(self):
        return self.name.split("/")[0]


def by_name(*workloads):
    return {workload.name: workload for workload in workloads}


wide = partial(correlated, 1000, 10_000, support=80)
medium = partial(correlated, 300, 3000, support=30, rho=0.9)
square = partial(correlated, 2000, 1500, support=150, rho=0.7)
tall = partial(correlated, 50_000, 200, support=40, rho=0.8)
sensors = partial(correlated, 300, 4000, support=20, rho=0.8, tasks=20)
few_sensors = partial(correlated, 400, 100, support=15, rho=0.8, tasks=10)
documents = partial(text, 5000, 30_000)

COMPARED = by_name(
    Workload("fit/diabetes", diabetes, depth=100),
    Workload("fit/diabetes-products", diabetes_products, alpha=0.1),
    Workload("fit/spectra", partial(spectra, 100, 700), depth=50),
    Workload("fit/tiny-support", partial(wide, support=5), depth=3),
    Workload("fit/wide-fortran", partial(wide, order="F"), depth=20),
    Workload("fit/wide-float32", partial(wide, dtype="float32"), depth=20),
    Workload("fit/square-enet", square, depth=100, l1_ratio=0.5),
    Workload("fit/text", documents, depth=50),
    Workload("fit/multitask", sensors, depth=20),
    Workload("path/medium", medium, depth=100),
    Workload("cv/medium-enet", medium, depth=30, l1_ratio=0.5),
    Workload("cv/tall", tall, depth=1000),
    Workload("ridge/text", documents, alpha=1.0),
    Workload("ridgecv/tall", tall),
    Workload("ols/tall", tall),
)

# The asv suite has no slow peers to wait for, and so has time for more.
TRACKED = COMPARED | by_name(
    Workload("path/text", documents, depth=10),
    Workload("path/multitask", few_sensors, depth=100),
    Workload("cv/multitask", few_sensors, depth=100),
    Workload("cv/multitask-enet", few_sensors, depth=100, l1_ratio=0.5),
    Workload("ridge/wide", wide, alpha=100.0),
)
