"""Prints a Markdown table of fastreg beside its peers, all at the same certified gap.

Peers installed in this interpreter join by themselves. fastreg runs at its defaults; the exit
status is 1 if it misses the gap. Keep the machine otherwise idle.
"""

import argparse
import re
import sys
from contextlib import ExitStack, closing
from importlib.util import find_spec
from pathlib import Path
from shutil import which

from . import report
from .problem import Problem
from .race import TOLERANCES, Contender, race
from .workloads import COMPARED

PYTHON_PEERS = {"adelie": "adelie", "celer": "celer", "skglm": "skglm", "intelex": "sklearnex"}


def program(name):
    if not (path := which(name)):
        raise argparse.ArgumentTypeError(f"{name} is not a program")
    return str(Path(path).absolute())


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.compare", description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="workloads to run, by name")
    parser.add_argument("--chart", metavar="PNG", help="where to draw the chart")
    parser.add_argument("--limit", type=float, default=5.0, help="seconds for a peer's solve")
    for name, module in PYTHON_PEERS.items():
        here = sys.executable if find_spec(module) else None
        parser.add_argument(
            f"--{name}", type=program, default=here, metavar="PYTHON", help=f"one with {module}"
        )
    parser.add_argument("--glmnet", type=program, metavar="RSCRIPT", help="one with glmnet")
    arguments = parser.parse_args()
    arguments.workloads = [w for name, w in COMPARED.items() if re.search(arguments.only, name)]
    if not arguments.workloads:
        parser.error(f"--only matches none of {', '.join(COMPARED)}")
    return arguments


def commands(arguments):
    """Each library that will run, with the command that starts its worker."""
    programs = vars(arguments) | {"fastreg": sys.executable, "scikit-learn": sys.executable}
    for name in TOLERANCES:
        script = ["benchmarks/glmnet.R"] if name == "glmnet" else ["-m", "benchmarks.worker", name]
        if programs[name]:
            yield name, [programs[name], *script]


def main():
    arguments = parse_arguments()
    rows = []
    with ExitStack() as stack:
        contenders = [stack.enter_context(closing(Contender(*c))) for c in commands(arguments)]
        names = [contender.name for contender in contenders]
        print(report.table_head(names))
        for workload in arguments.workloads:
            problem = Problem.of(workload)
            results = race(problem, contenders, arguments.limit)
            rows.append(report.Row(workload.name, problem.X.shape, results, *problem.floor()))
            print(report.table_line(rows[-1], names), flush=True)
    versions = ", ".join(f"{contender.name} {contender.version}" for contender in contenders)
    print(f"\n{report.LEGEND}\n\nVersions: {versions}.")
    if arguments.chart:
        report.draw_chart(rows, arguments.chart)
    return 0 if all(row.ours.certified for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
