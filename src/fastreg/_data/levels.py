"""The levels of a category, and how later values are matched to them.

Levels are matched by value, whatever type a library or a file gave them: 1, 1.0 and the text "1"
are one level. Two texts are the same only if they are equal, so "01" is not "1".
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np

from fastreg._data.frame_columns import ColumnError
from fastreg._design.schema import Level

MISSING = "<missing>"  # the name of the level None
UNKNOWN = -1  # the code of a value that is no level
LONG_INTEGER = 2**53  # from here on, several integers round to the same float

INTEGER = re.compile(r"[+-]?\d{1,100}")
FLOAT = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf)", re.IGNORECASE)
INTERVAL = re.compile(r"([(\[])([^,]+), ?([^,]+)([)\]])")
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
TRUTH_VALUES = {"true": True, "false": False}


def learn_levels(values: Iterable[Any]) -> list[Level]:
    """Return the distinct levels among these values, sorted by name."""
    levels = set(map(level_of, values))
    # A large CSV file that pandas read in pieces has the same code as text and as a number.
    spelt = {parsed(level) for level in levels if isinstance(level, str)}
    distinct = [level for level in levels if isinstance(level, str) or level not in spelt]
    return sorted(distinct, key=name_of)


def match_levels(values: Iterable[Any], levels: Sequence[Level], label: Hashable) -> list[int]:
    """Return the position of each value among the levels, or UNKNOWN. Values should be distinct."""
    given = list(map(level_of, values))
    positions = {level: code for code, level in enumerate(levels)}
    if all(value in positions and not _is_long_float(value) for value in given):
        return [positions[value] for value in given]
    index = _LevelIndex(levels, label)
    codes = [index.find(value) for value in given]
    index.require_comparable(given)
    return codes


def level_of(value: Any) -> Level:
    """Return the value in standard types. An interval is a tuple such as ("(", 0, 40, "]")."""
    if isinstance(value, str):
        return None if value == MISSING else str(value)
    if value is None or value != value:
        return None
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Decimal) and value.is_finite() and value == int(value):
        return int(value)
    if isinstance(value, Real | Decimal):
        return _without_float32_noise(float(value))
    if isinstance(value, datetime):
        return _plain_date(value)
    if isinstance(value, date):
        return value
    if isinstance(value, timedelta):
        return timedelta(value.days, value.seconds, value.microseconds)
    if hasattr(value, "closed_left"):  # a pandas interval
        opening = "[" if value.closed_left else "("
        closing = "]" if value.closed_right else ")"
        return opening, level_of(value.left), level_of(value.right), closing
    return str(value)


def name_of(level: Level) -> str:
    if level is None:
        return MISSING
    if isinstance(level, tuple):
        return "{}{}, {}{}".format(*level)
    if isinstance(level, float):
        return str(level).removesuffix(".0")
    return str(level)


def parsed(text: str) -> Level:
    """Return the number, truth value, date or interval that the text spells, or else the text."""
    bare = text.strip()
    if INTEGER.fullmatch(bare):
        return int(bare)
    if FLOAT.fullmatch(bare):
        return level_of(float(bare))
    interval = INTERVAL.fullmatch(bare)
    if interval:
        opening, left, right, closing = interval.groups()
        return opening, parsed(left), parsed(right), closing
    if ISO_DATE.match(bare):
        try:
            return level_of(datetime.fromisoformat(bare))
        except ValueError:
            return text
    return TRUTH_VALUES.get(bare.lower(), text)


class _LevelIndex:
    """Finds the levels of values that may have come in another type."""

    def __init__(self, levels: Sequence[Level], label: Hashable) -> None:
        self.levels = levels
        self.label = label
        self.texts: dict[Level, int] = {}
        self.others: dict[Level, int] = {}
        self.spellings: dict[Level, list[int]] = defaultdict(list)  # the texts that spell a value
        for code, level in enumerate(levels):
            if isinstance(level, str):
                self.texts[level] = code
                self.spellings[parsed(level)].append(code)
            else:
                self.others[level] = code
        meanings = [*self.others, *self.spellings]
        self.kinds = {_kind(level) for level in [*self.texts, *meanings] if level is not None}
        self.rounded_integers = {
            float(level): level
            for level in meanings
            if isinstance(level, int) and abs(level) >= LONG_INTEGER
        }
        self.long_floats = set(filter(_is_long_float, meanings))

    def find(self, value: Level) -> int:
        if isinstance(value, str):
            if value in self.texts:
                return self.texts[value]
            return self.others.get(self._rounded_as_in_fit(parsed(value)), UNKNOWN)
        if _is_long_float(value) and value in self.rounded_integers:
            raise ColumnError(
                f"Column {self.label!r} holds floats, which have too few digits for its level "
                f"{self.rounded_integers[value]}. Read it as integers, such as Int64, or as text."
            )
        value = self._rounded_as_in_fit(value)
        if value in self.others:
            return self.others[value]
        codes = self.spellings.get(value, [UNKNOWN])
        if len(codes) > 1:
            raise ColumnError(
                f"Column {self.label!r} has {name_of(value)}, which could be any of the levels "
                f"{[self.levels[code] for code in codes]}. Read it as text."
            )
        return codes[0]

    def require_comparable(self, values: Sequence[Level]) -> None:
        """Refuse values of which none could be a level, whatever the training rows had held."""
        present = [value for value in values if value is not None]
        meanings = [parsed(value) for value in present if isinstance(value, str)]
        if present and self.kinds and self.kinds.isdisjoint(map(_kind, present + meanings)):
            level = next(level for level in self.levels if level is not None)
            raise ColumnError(
                f"Column {self.label!r} holds {_kind(present[0])} such as "
                f"{name_of(present[0])!r}, but its levels in the fit were {_kind(level)} such as "
                f"{name_of(level)!r}. Prepare it as it was prepared for the fit."
            )

    def _rounded_as_in_fit(self, value: Level) -> Level:
        """Long integers that the fit saw as floats are matched as floats."""
        if isinstance(value, int) and float(value) in self.long_floats:
            return float(value)
        return value


def _kind(level: Level) -> str:
    if isinstance(level, str):
        return "text"
    if isinstance(level, tuple):
        return "intervals"
    if isinstance(level, date):
        return "dates with a time zone" if getattr(level, "tzinfo", None) else "dates"
    return "durations" if isinstance(level, timedelta) else "numbers"


def _is_long_float(level: Level) -> bool:
    return isinstance(level, float) and abs(level) >= LONG_INTEGER


def _without_float32_noise(value: float) -> float:
    """Undo float32's rounding of a decimal, so that 0.10000000149 becomes 0.1."""
    if abs(value) < 2**24 and float(np.float32(value)) == value:
        return float(str(np.float32(value)))
    return value


def _plain_date(value: datetime) -> date:
    """Return one form for each moment: UTC if it has a time zone, or a date if it is midnight."""
    plain = datetime.combine(value.date(), value.timetz())
    if plain.tzinfo is not None:
        return plain.astimezone(UTC)
    return plain.date() if plain.time() == time() else plain
