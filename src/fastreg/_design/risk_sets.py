"""Which rows are at risk at each time of an event, in a form that sums with no subtraction.

Rows are attached to the nodes of a graph, whose first nodes are the times. A row is at risk at a
time just if a path leads there from one of its nodes, and then there is only one such path. With no
late entries the graph is a chain, from each time to the one before. Otherwise it is a segment tree
(Bentley, 1977): taking the late rows off a running sum would lose the digits of the others.
"""

from typing import NamedTuple

import numpy as np

from fastreg._types import Flags, Floats, Indices


class Graph(NamedTuple):
    n_nodes: int
    # Each attachment has a row and a node.
    rows: Indices
    nodes: Indices
    # Each edge has a parent and a child. All edges into a node come before any out of it.
    parents: Indices
    children: Indices


class RiskSets(NamedTuple):
    times: Floats  # The distinct times of events, by stratum and then in order.
    strata: Indices  # The stratum of each time.
    event_rows: Indices
    event_times: Indices  # The place of each of those rows' events among the times.
    graph: Graph

    @classmethod
    def of(cls, time: Floats, event: Flags, entry: Floats, stratum: Indices) -> "RiskSets":
        distinct, ranks = np.unique(time, return_inverse=True)
        # A key orders the rows by stratum, and then by time.
        bases = stratum * (len(distinct) + 1)
        keys = bases + ranks + 1
        event_keys = np.sort(keys[event])
        event_keys = event_keys[np.diff(event_keys, prepend=0) > 0]
        strata, places = np.divmod(event_keys, len(distinct) + 1)

        def count_up_to(row_keys: Indices) -> Indices:
            if stratum.any():
                return event_keys.searchsorted(row_keys, side="right")
            # The keys are few enough for a table, which is quicker than a search.
            return np.bincount(event_keys, minlength=len(distinct) + 1).cumsum()[row_keys]

        # A row is at risk at the times from its start up to its stop.
        firsts = count_up_to(bases)
        starts = firsts
        if entry.max() >= distinct[0]:
            starts = count_up_to(bases + distinct.searchsorted(entry, side="right"))
        stops = count_up_to(keys)
        rows = np.flatnonzero(starts < stops)
        if (starts[rows] == firsts[rows]).all():
            graph = _chain(strata, rows, stops[rows])
        else:
            graph = _segment_tree(len(strata), rows, starts[rows], stops[rows])
        event_rows = np.flatnonzero(event)
        return cls(distinct[places - 1], strata, event_rows, stops[event_rows] - 1, graph)


def _chain(strata: Indices, rows: Indices, stops: Indices) -> Graph:
    children = np.flatnonzero(strata[1:] == strata[:-1])[::-1].copy()
    return Graph(len(strata), rows, stops - 1, children + 1, children)


def _segment_tree(n_times: int, rows: Indices, starts: Indices, stops: Indices) -> Graph:
    """Each level has a node for every pair of the level below. A row takes at most two of each."""
    attached = []
    edges = []
    first = 0  # This is the number of the level's first node.
    width = n_times
    while True:
        is_odd = starts % 2 == 1
        attached.append([rows[is_odd], first + starts[is_odd]])
        is_odd = stops % 2 == 1
        attached.append([rows[is_odd], first + stops[is_odd] - 1])
        starts = (starts + 1) // 2
        stops = stops // 2
        is_left = starts < stops
        if not is_left.any():
            break
        rows, starts, stops = rows[is_left], starts[is_left], stops[is_left]
        paired = np.arange(width - width % 2)
        edges.append([first + width + paired // 2, first + paired])
        first += width
        width //= 2
    parents, children = np.hstack([np.empty((2, 0), np.intp), *edges[::-1]])
    rows, nodes = np.hstack(attached)
    return Graph(first + width, rows, nodes, parents, children)
