"""Decorators that make a class or a function public, with its rules and its docstring."""

import inspect
import textwrap
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from fastreg._estimators.attribute_docs import SECTIONS
from fastreg._estimators.parameters import Table

Item = TypeVar("Item", bound=Callable[..., object])


def public(item: Item) -> Item:
    """Make pickles name `fastreg.Name`, so that moving a private module never breaks them."""
    item.__module__ = "fastreg"
    return item


def declared(table: Table) -> Callable[[Item], Item]:
    """Make the item public, and give each of its parameters the rule and the text of this table.

    The docstring's `{parameters}` is filled in, and so are the sections of `attribute_docs`.
    """

    def declare(item: Any) -> Any:
        signature = inspect.signature(item)
        text = inspect.cleandoc(item.__doc__ or "")
        item.__doc__ = text.format(parameters=_parameter_section(signature, table), **SECTIONS)
        if isinstance(item, type):
            item._rules = {name: table[name].rule for name in signature.parameters}  # type: ignore[attr-defined]
        return public(item)

    return declare


def check_arguments(function_name: str, table: Table, arguments: Mapping[str, object]) -> None:
    for name, value in arguments.items():
        table[name].rule.require(function_name, name, value)


def _parameter_section(signature: inspect.Signature, table: Table) -> str:
    lines = ["Parameters", "----------"]
    for name, parameter in signature.parameters.items():
        heading = f"{name} : {table[name].type_name}"
        if parameter.default is not parameter.empty:
            heading += f", default={parameter.default!r}"
        lines += [heading, textwrap.indent(textwrap.fill(table[name].text), "    ")]
    return "\n".join(lines)
