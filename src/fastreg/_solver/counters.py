"""Counts of what the solver did. Unlike times they repeat, so tests and benchmarks follow them."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

# The reports of all threads. They are kept only while counting.
reports: list[Mapping[str, float]] | None = None


@contextmanager
def counting() -> Iterator[Counter[str]]:
    """On exit the counter has "scans", "sweeps", "extrapolations", "work" and each kind of step."""
    global reports
    totals: Counter[str] = Counter()
    outer = reports
    reports = []
    try:
        yield totals
    finally:
        # Threads report in any order, and the rounding of a sum must not follow that.
        for report in sorted(reports, key=lambda report: report.get("work", 0)):
            totals.update(report)
        reports = outer
