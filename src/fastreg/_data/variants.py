"""Finds the variants of one PLINK file in another, which may list them and their alleles otherwise.

A variant is known by its ID where that is unique, and else by its chromosome and position.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastreg._types import Flags, Floats, Indices, Names

NO_ID = ("", ".")
UNSEEN_ALLELES = ("0", ".")  # PLINK 1 and PLINK 2 write these for an allele that no sample has
CHROMOSOME_NUMBERS = {"X": "23", "Y": "24", "XY": "25", "MT": "26", "M": "26"}  # PLINK's own
MOST_LISTED = 5  # An error names at most this many variants.


class Variants(NamedTuple):
    """The columns of a .bim file. A genotype is the number of copies of the counted allele."""

    ids: Names
    chromosomes: Names
    positions: Floats
    counted_alleles: Names
    other_alleles: Names

    def locus(self, j: int) -> tuple[str, float]:
        chromosome = self.chromosomes[j].upper().removeprefix("CHR").removesuffix(".0")
        if len(chromosome) == 2:  # `plink --output-chr 0M` writes 01, 0X and 0M.
            chromosome = chromosome.removeprefix("0")
        return CHROMOSOME_NUMBERS.get(chromosome, chromosome), self.positions[j]

    def alleles(self, j: int) -> tuple[str, str]:
        return self.counted_alleles[j].upper(), self.other_alleles[j].upper()

    def label(self, j: int) -> str:
        return f"{self.ids[j]!r} at {self.chromosomes[j]}:{self.positions[j]:.0f}"


def match_variants(
    fitted_files: Sequence[Variants], new_files: Sequence[Variants], needed: Indices
) -> tuple[Indices, Flags]:
    """Return the places of the `needed` variants in the new files, and which have swapped alleles.

    Variants are numbered through all the files of a side.
    """
    search = _Search(fitted_files, new_files)
    fitted = search.fitted
    new = search.new
    places = needed.copy()
    is_swapped = np.zeros(len(needed), bool)
    lacking = []
    conflicting = []
    ambiguous = []

    for at in np.flatnonzero(~search.is_unchanged(needed)).tolist():
        j = int(needed[at])
        candidates = search.candidates(j)
        best = search.best_of(candidates, j)
        if not candidates:
            lacking.append(fitted.label(j))
        elif not best:
            ours = "/".join(fitted.alleles(j))
            theirs = "/".join(new.alleles(candidates[0]))
            conflicting.append(f"{fitted.label(j)} (was {ours}, is {theirs})")
        elif len(best) > 1:
            ambiguous.append(fitted.label(j))
        else:
            places[at] = best[0]
            is_swapped[at] = _is_swapped(fitted.alleles(j), new.alleles(best[0]))

    _refuse(lacking, "are not in X", "Refit on the variants that both files have.")
    _refuse(
        conflicting,
        "have other alleles in X",
        "If the files are on different strands, use `plink --flip`. Else refit without them.",
    )
    _refuse(
        ambiguous,
        "cannot be told from others in X by ID, position or alleles",
        "Give them unique IDs in both .bim files, or remove the duplicates.",
    )
    return places, is_swapped


def common_variants(ours: Variants, theirs: Variants) -> Variants:
    """Return the variants of two files whose rows are summed, with the alleles seen in either."""
    counted = ours.counted_alleles.copy()
    other = ours.other_alleles.copy()
    is_equal = np.all([one == two for one, two in zip(ours, theirs, strict=True)], axis=0)
    for j in np.flatnonzero(~is_equal).tolist():
        is_named_alike = ours.ids[j] == theirs.ids[j] and ours.ids[j] not in NO_ID
        if not is_named_alike and ours.locus(j) != theirs.locus(j):
            raise ValueError(
                f"Cannot add Moments whose variants differ: variant {j} is {ours.label(j)} in one "
                f"and {theirs.label(j)} in the other. Write the files with one list of variants."
            )
        one = ours.alleles(j)
        two = theirs.alleles(j)
        if _agreement(one, two) < 0 or _is_swapped(one, two):
            raise ValueError(
                f"Cannot add Moments whose alleles differ: {ours.label(j)} is {'/'.join(one)} in "
                f"one and {'/'.join(two)} in the other. Write the files with `plink --a1-allele`."
            )
        if counted[j] in UNSEEN_ALLELES:
            counted[j] = theirs.counted_alleles[j]
        if other[j] in UNSEEN_ALLELES:
            other[j] = theirs.other_alleles[j]
    return ours._replace(counted_alleles=counted, other_alleles=other)


class _Search:
    """The tables in which variants are looked up. Each is built only if it is needed."""

    def __init__(self, fitted_files: Sequence[Variants], new_files: Sequence[Variants]) -> None:
        self.fitted, self._fitted_file = _pooled(fitted_files)
        self.new, self._new_file = _pooled(new_files)
        self._is_same_list = all(
            np.array_equal(getattr(self.fitted, field), getattr(self.new, field))
            for field in ("positions", "ids", "chromosomes")
        )

    def is_unchanged(self, needed: Indices) -> Flags:
        """Mark the variants that are in the same place of the same list, with the same alleles."""
        if not self._is_same_list:
            return np.zeros(len(needed), bool)
        is_counted = self.fitted.counted_alleles[needed] == self.new.counted_alleles[needed]
        return is_counted & (self.fitted.other_alleles[needed] == self.new.other_alleles[needed])

    def candidates(self, j: int) -> list[int]:
        """Return the new variants that have the ID or the locus of a fitted one."""
        name = self.fitted.ids[j]
        new_ids = self.new.ids
        if name not in self._fitted_by_unique_id:
            return [k for k in self._at_locus(j) if new_ids[k] not in self._fitted_by_unique_id]
        if name in self._new_by_unique_id:
            return [self._new_by_unique_id[name]]
        # A variant that has a unique ID of its own is another variant, wherever it lies.
        return [k for k in self._at_locus(j) if new_ids[k] not in self._new_by_unique_id]

    def best_of(self, candidates: list[int], j: int) -> list[int]:
        """Return the candidates whose alleles fit.

        Each further trait breaks the ties that are left.
        """
        fitted = self.fitted
        new = self.new
        alleles = self.fitted.alleles(j)
        best = [k for k in candidates if _alleles_fit(alleles, new.alleles(k))]
        traits: list[Callable[[int], bool]] = [
            lambda k: new.ids[k] == fitted.ids[j],
            lambda k: new.locus(k) == fitted.locus(j),
            lambda k: set(new.alleles(k)) == set(alleles),
            lambda k: self._new_file[k] == self._fitted_file[j],
            lambda k: self._is_same_list and k == j,
        ]
        for trait in traits:
            if len(best) > 1 and any(map(trait, best)):
                best = list(filter(trait, best))
        return best

    def _at_locus(self, j: int) -> list[int]:
        if self.fitted.positions[j] == 0:  # PLINK writes 0 for an unknown position.
            return [j] if self._is_same_list else []
        order, positions = self._new_by_position
        position = self.fitted.positions[j]
        locus = self.fitted.locus(j)
        start = positions.searchsorted(position)
        stop = positions.searchsorted(position, "right")
        return [k for k in order[start:stop].tolist() if self.new.locus(k) == locus]

    @cached_property
    def _fitted_by_unique_id(self) -> dict[str, int]:
        return _by_unique_id(self.fitted.ids)

    @cached_property
    def _new_by_unique_id(self) -> dict[str, int]:
        return _by_unique_id(self.new.ids)

    @cached_property
    def _new_by_position(self) -> tuple[Indices, Floats]:
        order = self.new.positions.argsort(kind="stable")
        return order, self.new.positions[order]


def _pooled(files: Sequence[Variants]) -> tuple[Variants, Indices]:
    """Return the variants of all the files, and the number of the file that each is from."""
    numbers = np.repeat(np.arange(len(files)), [len(file.ids) for file in files])
    if len(files) == 1:
        return files[0], numbers
    return Variants(*map(np.concatenate, zip(*files, strict=True))), numbers


def _by_unique_id(ids: Names) -> dict[str, int]:
    """Return the place of each variant whose ID no other has."""
    places = dict(zip(ids.tolist(), range(len(ids)), strict=True))
    is_last = np.zeros(len(ids), bool)
    is_last[list(places.values())] = True
    for name in {*ids[~is_last], *NO_ID}:
        places.pop(name, None)
    return places


def _agreement(ours: tuple[str, str], theirs: tuple[str, str]) -> int:
    """Count the alleles that are equal in this order. Return -1 if two that were seen differ."""
    n_equal = 0
    for one, other in zip(ours, theirs, strict=True):
        if one in UNSEEN_ALLELES or other in UNSEEN_ALLELES:
            continue
        if one != other:
            return -1
        n_equal += 1
    return n_equal


def _alleles_fit(ours: tuple[str, str], theirs: tuple[str, str]) -> bool:
    return _agreement(ours, theirs) >= 0 or _agreement(ours, theirs[::-1]) >= 0


def _is_swapped(ours: tuple[str, str], theirs: tuple[str, str]) -> bool:
    return _agreement(ours, theirs[::-1]) > _agreement(ours, theirs)


def _refuse(labels: list[str], problem: str, advice: str) -> None:
    if not labels:
        return
    listed = ", ".join(labels[:MOST_LISTED])
    if len(labels) > MOST_LISTED:
        listed += f" and {len(labels) - MOST_LISTED:,} more"
    raise ValueError(f"Variants that the model needs {problem}: {listed}. {advice}")
