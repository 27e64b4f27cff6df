"""Imports point down the layers, and never round in a cycle."""

import re
from graphlib import TopologicalSorter
from pathlib import Path

SOURCE = Path(__file__).parents[2] / "src" / "fastreg"
# The layers, from the top.
LAYERS = [
    *("__main__", "__init__", "plot", "_plot", "_config", "_summary", "_estimators", "_inference"),
    *("_selection", "_path", "_robust", "_ridge", "_solver", "_penalty", "_loss", "_cd", "_data"),
    *("_design", "_linalg", "_native", "_warnings", "_types"),
]
IMPORT = re.compile(
    r"^ *(?:from (fastreg[\w.]*) c?import (\([^)]*\)|.*)|import (fastreg[\w.]*))", re.M
)


def imports_by_module():
    """Of Python and Cython alike, inside functions and under TYPE_CHECKING too."""
    files = [path for path in SOURCE.rglob("*") if path.suffix in (".py", ".pyi", ".pyx", ".pxd")]
    names = {path: ".".join(path.relative_to(SOURCE).with_suffix("").parts) for path in files}
    graph = {name: set() for name in names.values()}
    for path, name in names.items():
        for origin, members, plain in IMPORT.findall(path.read_text(encoding="utf-8")):
            stem = (origin or plain).removeprefix("fastreg").lstrip(".")
            modules = {f"{stem}.{word}".lstrip(".") for word in re.findall(r"\w+", members)}
            graph[name] |= (modules | {stem}) & graph.keys() or {stem or "__init__"}
    return graph


def depth(module):
    return LAYERS.index(module.partition(".")[0])


def test_imports_are_found():
    graph = imports_by_module()
    assert "_solver.working_set" in graph["_solver.subproblem.certificate"]  # a cimport
    assert "_data.dask.source" in graph["_data.reading"]  # inside a function
    assert "_native.cost" in graph["_solver.path_solver"]  # a module by name
    assert set().union(*graph.values()) <= graph.keys()


def test_imports_point_down():
    graph = imports_by_module()
    assert not [(a, b) for a in graph for b in graph[a] if depth(b) < depth(a)]


def test_there_is_no_cycle():
    graph = imports_by_module()
    assert len(list(TopologicalSorter(graph).static_order())) == len(graph)
