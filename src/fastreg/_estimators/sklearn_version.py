"""Everything that depends on which release of scikit-learn is installed."""

from typing import Any

import sklearn

VERSION = tuple(int(part) for part in sklearn.__version__.split(".")[:2])

NEEDS_PENALTY = VERSION < (1, 8)  # its logistic classes read `penalty`, and not the L1 ratio alone


class StoredAttribute:
    """A fitted attribute, which a read-only property of scikit-learn 1.10 would otherwise hide."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, model: object, owner: type) -> Any:
        raise AttributeError(f"{owner.__name__!r} object has no attribute {self._name!r}")
