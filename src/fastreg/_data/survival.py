"""Reads times, events, entries and strata."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
from sklearn.utils import check_array

from fastreg._data.frames import is_frame
from fastreg._data.row_groups import read_row_groups
from fastreg._data.validation import NO_TARGET, in_memory, read_features, refuse_masked
from fastreg._design.follow_up import FollowUp
from fastreg._types import Data, Floats, Indices

FORM_OF_Y = (
    "y must have two columns, the time and the event, or be a structured array with a field for "
    "each, as in scikit-survival."
)


class Survival(NamedTuple):
    """The outcome of a Cox model, once it has been read. It can stand for y."""

    follow_up: FollowUp
    labels: list[Hashable] | None  # The label of each stratum, if there are strata.
    given: Data  # The user's own y.


def read_survival(y: Data, strata: Data | None, entry: Data | None) -> Survival:
    time, event = _read_times_and_events(y)
    if time.min() < 0:
        raise ValueError(f"Times cannot be negative, but row {time.argmin()} has {time.min():g}.")
    is_wrong = (event != 0) & (event != 1)
    if is_wrong.any():
        raise ValueError(
            "The second column of y must be 1 for an event and 0 for a censored row, but row "
            f"{is_wrong.argmax()} has {event[is_wrong.argmax()]:g}. The time comes first."
        )
    labels = None
    stratum: Indices = np.zeros(len(time), np.intp)
    if strata is not None:
        stratum, labels = read_row_groups(strata, len(time), "strata")
    return Survival(FollowUp(time, event == 1, _read_entry(entry, time), stratum), labels, y)


def _read_times_and_events(y: Data) -> Floats:
    if y is None:
        raise ValueError(NO_TARGET)
    y = in_memory(y)
    refuse_masked(y=y)
    fields = getattr(getattr(y, "dtype", None), "names", None)
    if fields:
        events = [name for name in fields if y.dtype[name].kind == "b"]
        times = [name for name in fields if name not in events]
        if len(events) != 1 or len(times) != 1:
            raise ValueError(f"{FORM_OF_Y} That of the event must be boolean. Got {y.dtype}.")
        y = np.column_stack([y[times[0]], y[events[0]]])
    elif is_frame(y):
        try:
            y = read_features(y)[0]
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"{FORM_OF_Y} Both must be numbers, so give durations in a unit such as days."
            ) from error
    values = check_array(y, dtype=float, ensure_2d=False, input_name="y")
    if values.shape[1:] != (2,):
        raise ValueError(f"{FORM_OF_Y} Got shape {values.shape}.")
    return np.ascontiguousarray(values.T)


def _read_entry(entry: Data | None, time: Floats) -> Floats:
    if entry is None:
        return np.full(len(time), -np.inf)
    refuse_masked(entry=entry)
    entry = in_memory(entry)
    if np.asarray(entry).dtype.kind in "mM":
        raise ValueError("entry must be numbers, in the unit of the times in y, such as days.")
    values = check_array(entry, dtype=float, ensure_2d=False, input_name="entry")
    if values.shape != time.shape:
        raise ValueError(f"entry has shape {values.shape}, but there are {len(time)} rows.")
    is_late = values >= time
    if is_late.any():
        row = is_late.argmax()
        raise ValueError(
            f"Each entry must come before its time, but row {row} enters at {values[row]:g} and "
            f"ends at {time[row]:g}. Such a row is never at risk: drop it."
        )
    return values
