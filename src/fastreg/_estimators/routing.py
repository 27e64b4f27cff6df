"""Routes the metadata of `fit` to a search's splitter and its scorer."""

from typing import Any, NamedTuple

from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)

from fastreg._data.reading import refuse_routing_on_dask
from fastreg._types import Data, Floats, Metadata, Scorer


class Routed(NamedTuple):
    for_splitter: Metadata
    for_scorer: Metadata


def is_routing_enabled() -> bool:
    return bool(get_config()["enable_metadata_routing"])


def check_metadata(model: BaseEstimator, X: Data, params: Metadata, method: str = "fit") -> None:
    if not params:
        return
    if not is_routing_enabled():
        raise ValueError(
            f"Passing extra keyword arguments to {type(model).__name__}.{method} is only "
            "supported if enable_metadata_routing=True, which you can set using "
            f"`sklearn.set_config`. Extra parameters passed are: {set(params)}"
        )
    refuse_routing_on_dask(X, params)


def router_of(
    model: BaseEstimator,
    cv: Any,
    scorer: Scorer | None,
    scoring_methods: tuple[str, ...] = ("fit",),
) -> MetadataRouter:
    """Return a search's router. `scoring_methods` are those of its methods that call the scorer."""
    router = MetadataRouter(owner=type(model).__name__).add_self_request(model)
    router.add(splitter=cv, method_mapping=MethodMapping().add(caller="fit", callee="split"))
    mapping = MethodMapping()
    for method in scoring_methods:
        mapping.add(caller=method, callee="score")
    return router.add(scorer=scorer, method_mapping=mapping)


def route(model: Any, params: Metadata, weights: Floats | None, needs_request: bool) -> Routed:
    """Share out the metadata and the weights.

    With `needs_request`, a scorer must say whether it wants the weights once routing is
    enabled, as in the searches that scikit-learn gives a `scoring`. Otherwise it always gets them.
    """
    weighted = {} if weights is None else {"sample_weight": weights}
    if not is_routing_enabled():
        return Routed({}, weighted)
    if needs_request:
        routed = process_routing(model, "fit", **params, **weighted)
        return Routed(routed.splitter.split, routed.scorer.score)
    routed = process_routing(model, "fit", **params)
    for_splitter = dict(routed.splitter.split)
    if get_routing_for_object(model.cv).consumes("split", ["sample_weight"]):
        for_splitter["sample_weight"] = weights
    return Routed(for_splitter, {**routed.scorer.score, **weighted})
