"""The comparison's table and chart."""

from dataclasses import dataclass
from math import isnan

from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from .race import Result

LEGEND = """\
Times are in milliseconds, at the same certified gap. `>` marks a library that had not reached the
gap by then, and `-` one that does not do the job. The last column is fastreg's time over NumPy's
for one pass over X, or for one X'X."""
MARKERS = {
    "scikit-learn": ("o", "#E69F00"),
    "adelie": ("s", "#009E73"),
    "glmnet": ("D", "#CC79A7"),
    "celer": ("^", "#56B4E9"),
    "skglm": ("v", "#D55E00"),
    "intelex": ("P", "#666666"),
}
OURS = "#0B4F8A"


@dataclass
class Row:
    name: str
    shape: tuple[int, int]
    results: dict[str, Result]
    floor_name: str
    floor_seconds: float

    @property
    def ours(self):
        return self.results["fastreg"]

    def fastest_rival(self):
        """The least time, even if only a lower bound: that library might have finished first."""
        rivals = [
            result
            for name, result in self.results.items()
            if name != "fastreg" and not isnan(result.seconds)
        ]
        return min(rivals, key=lambda result: result.seconds, default=None)


def _figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}" if value >= 1 else f"{value:.2f}"


def _cell(result, unit=1e-3, suffix=""):
    if result is None:
        return "-"
    if isnan(result.seconds):
        return "failed"
    return ("" if result.certified else "> ") + _figure(result.seconds / unit) + suffix


def _line(cells):
    return "| " + " | ".join(cells) + " |"


def table_head(names):
    titles = ["workload", "shape", *names, "gap", "vs scikit-learn", "vs fastest", "vs floor"]
    return _line(titles) + "\n" + _line([":--"] + ["--:"] * (len(titles) - 1))


def table_line(row, names):
    times = [_cell(row.results.get(name)) for name in names]
    verdict = ["**missed the gap**", "-", "-", "-"]
    if row.ours.certified:
        verdict = [
            f"{abs(row.ours.gap):.0e}",
            _cell(row.results["scikit-learn"], row.ours.seconds, "x"),
            _cell(row.fastest_rival(), row.ours.seconds, "x"),
            f"{_figure(row.ours.seconds / row.floor_seconds)}x {row.floor_name}",
        ]
    return _line([row.name, "{:,} x {:,}".format(*row.shape), *times, *verdict])


def draw_chart(rows, path):
    """A line per workload, with each library at its time over fastreg's."""
    rows = [row for row in rows if row.ours.certified]
    figure = Figure(figsize=(8.5, 1.6 + 0.3 * len(rows)), layout="constrained")
    ax = figure.subplots()
    ax.axvline(1, color=OURS, linewidth=2, label="fastreg")
    for name, (marker, color) in MARKERS.items():
        for position, row in enumerate(rows):
            if result := row.results.get(name):
                fill = color if result.certified else "none"
                ratio = result.seconds / row.ours.seconds
                ax.plot(ratio, position, marker, color=color, markerfacecolor=fill, markersize=7)
        if any(name in row.results for row in rows):
            ax.plot([], [], marker, color=color, label=name)
    ax.set_xscale("log")
    ax.set_xlim(left=min(0.7, ax.get_xlim()[0]))
    ax.xaxis.set_major_formatter(lambda value, _: f"{value:,g}\N{MULTIPLICATION SIGN}")
    ax.xaxis.set_minor_locator(NullLocator())
    ax.set_xlabel("Time over fastreg's, to the same duality gap (hollow: stopped short of it)")
    ax.set_yticks(range(len(rows)), [row.name for row in rows])
    ax.set_ylim(len(rows) - 0.4, -0.6)
    times = ax.secondary_yaxis("right")
    times.set_yticks(range(len(rows)), [f"{_cell(row.ours)} ms" for row in rows], color=OURS)
    times.set_ylabel("fastreg's time", color=OURS)
    for axes in (ax, times):
        axes.spines[:].set_visible(False)
        axes.tick_params(length=0)
    ax.grid(color="0.9")
    figure.legend(
        loc="outside upper center", ncols=7, frameon=False, columnspacing=1.2, handletextpad=0.4
    )
    figure.savefig(path, dpi=150)
