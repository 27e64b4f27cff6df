"""Signatures that can be read in `help`, without type annotations.

NumPy's `ArrayLike` prints as some 500 characters, each time that it occurs. The docstrings give the
types in words, and the annotations stay in place for type checkers.
"""

import inspect
from collections.abc import Iterable, Iterator
from types import FunctionType


def shorten_signatures(public_items: Iterable[object]) -> None:
    """Set `__signature__` on these functions, and on the public methods of these classes."""
    functions = {function for item in public_items for function in _own_functions(item)}
    for function in functions:
        signature = inspect.signature(function)
        parameters = [
            parameter.replace(annotation=parameter.empty)
            for parameter in signature.parameters.values()
        ]
        vars(function)["__signature__"] = inspect.Signature(parameters)


def _own_functions(item: object) -> Iterator[FunctionType]:
    members = [item]
    if isinstance(item, type):
        members = [
            member
            for base in item.__mro__
            for name, member in vars(base).items()
            if name.endswith("__") or not name.startswith("_")
        ]
    for member in members:
        if isinstance(member, classmethod | staticmethod):
            member = member.__func__
        if isinstance(member, FunctionType) and member.__module__.startswith("fastreg"):
            yield member
