"""Warnings that point at the user's line, however deep they arise."""

import inspect
import warnings


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    frame = inspect.currentframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").startswith("fastreg."):
        frame = frame.f_back
        level = level + 1
    warnings.warn(message, category, stacklevel=level)
