"""The terms of a polynomial, in scikit-learn's order: by degree, and then as in a dictionary.

A term is a prefix, which is a term of one degree less, times a column that comes no earlier than
the prefix's last. So only the prefixes are ever listed.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import comb
from typing import NamedTuple

import numpy as np
from scipy import special

from fastreg._types import Flags, Indices, Names


class Prefixes(NamedTuple):
    """The prefixes of the terms of one degree. Each array has an entry for each prefix."""

    firsts: Indices  # The first column that may follow the prefix.
    # The number of the prefix's first term within the degree. A last entry holds the total.
    starts: Indices


@dataclass(frozen=True)
class Terms:
    n_columns: int
    degrees: tuple[int, ...]  # The degrees increase, and 0 stands for the constant.
    interaction_only: bool

    def count(self, degree: int) -> int:
        if self.interaction_only:
            return comb(self.n_columns, degree)
        return comb(self.n_columns + degree - 1, degree)

    @property
    def size(self) -> int:
        return sum(map(self.count, self.degrees))

    def count_nonzero(self, row_counts: Indices) -> float:
        """Count the non-zero terms in all rows, given each row's number of non-zero entries."""
        counts, n_rows = np.unique(row_counts, return_counts=True)
        repeats = not self.interaction_only
        per_row = [
            special.comb(counts, degree, repetition=repeats) if degree else np.ones(len(counts))
            for degree in self.degrees
        ]
        return float(np.sum(per_row, axis=0) @ n_rows)

    def start_of(self, degree: int) -> int:
        return sum(self.count(lower) for lower in self.degrees if lower < degree)

    @cached_property
    def levels(self) -> dict[int, Prefixes]:
        firsts = np.zeros(1, np.intp)
        levels = {}
        for degree in range(1, self.degrees[-1] + 1):
            counts = self.n_columns - firsts
            starts = np.append(0, counts.cumsum())
            levels[degree] = Prefixes(firsts, starts)
            if degree < self.degrees[-1]:
                lasts = np.arange(starts[-1]) + np.repeat(firsts - starts[:-1], counts)
                firsts = lasts + 1 if self.interaction_only else lasts
        return levels

    def factors(self, degree: int, numbers: Indices) -> Indices:
        """Return the columns that make these terms of one degree, in a row for each factor."""
        columns = np.empty((degree, len(numbers)), np.intp)
        for place in range(degree, 0, -1):
            firsts, starts = self.levels[place]
            prefixes = starts.searchsorted(numbers, side="right") - 1
            columns[place - 1] = firsts[prefixes] + numbers - starts[prefixes]
            numbers = prefixes
        return columns

    def by_degree(self, features: Indices) -> Iterator[tuple[Flags, Indices]]:
        """Yield a mask of the terms of each degree among these, and the factors of those terms."""
        for degree in self.degrees:
            numbers = features - self.start_of(degree)
            is_own = (numbers >= 0) & (numbers < self.count(degree))
            if is_own.any():
                yield is_own, self.factors(degree, numbers[is_own])

    def names(self, features: Indices, columns: Names | None) -> list[str]:
        def name(factors: list[int]) -> str:
            return " ".join(
                _column_name(j, columns) + _exponent(power) for j, power in Counter(factors).items()
            )

        names = np.empty(len(features), object)
        for is_own, factors in self.by_degree(features):
            names[is_own] = [name(term) or "1" for term in factors.T.tolist()]
        return names.tolist()

    def locate(self, name: str, columns: Names | None) -> list[int]:
        """Return the positions of the terms that have this name, without listing all the terms."""
        if name == "1" and self.degrees[0] == 0:
            return [0]
        numbers = defaultdict(list)
        for j in range(self.n_columns):
            numbers[_column_name(j, columns)].append(j)
        readings = _readings(name, numbers, 0, self.degrees[-1])
        return sorted(self._position(factors) for factors in readings if self._has(factors))

    def _has(self, factors: list[int]) -> bool:
        is_repeated = len(set(factors)) < len(factors)
        return len(factors) in self.degrees and not (self.interaction_only and is_repeated)

    def _position(self, factors: list[int]) -> int:
        """Return the position among all the terms of the one with these factors."""
        number = 0
        for degree, column in enumerate(factors, 1):
            firsts, starts = self.levels[degree]
            number = int(starts[number] + column - firsts[number])
        return self.start_of(len(factors)) + number

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "levels"}


def _column_name(j: int, columns: Names | None) -> str:
    return f"x{j}" if columns is None else columns[j]


def _exponent(power: int) -> str:
    return f"^{power}" if power > 1 else ""


def _readings(
    name: str, numbers: dict[str, list[int]], first: int, highest_degree: int
) -> Iterator[list[int]]:
    """Yield each way to read a name as increasing factors, from column `first` on.

    There can be several, since the name of a column may itself hold spaces or a power.
    """
    ends = [space.start() for space in re.finditer(" ", name)]
    for end in [*ends, len(name)]:
        head = name[:end]
        for power in range(1, highest_degree + 1):
            suffix = _exponent(power)
            columns = numbers.get(head.removesuffix(suffix), []) if head.endswith(suffix) else []
            for column in columns:
                if column < first:
                    continue
                if end == len(name):
                    yield [column] * power
                    continue
                for rest in _readings(name[end + 1 :], numbers, column + 1, highest_degree - power):
                    yield [column] * power + rest
