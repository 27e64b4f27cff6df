"""Prints a Markdown table of the heavy jobs. Keep the machine otherwise idle."""

import argparse
import re
from multiprocessing import get_context

from threadpoolctl import threadpool_limits

from .heavy_jobs import HEAVY, HELD_OUT
from .problem import best_time
from .suite_common import LIBRARIES, peak_bytes

JOBS = HEAVY | HELD_OUT
HEAD = """\
| job | shape | fastreg | scikit-learn | ratio | MB | over 1 thread |
| :-- | --: | --: | --: | --: | --: | --: |"""


def send_scikit_learn_time(name, pipe):
    call = JOBS[name].call(LIBRARIES["scikit-learn"], *JOBS[name].load())
    pipe.send("ready")
    pipe.send(best_time(call)[0])


def scikit_learn_time(name, limit):
    """None if it takes longer than the limit."""
    context = get_context("spawn")
    ours, theirs = context.Pipe()
    worker = context.Process(target=send_scikit_learn_time, args=(name, theirs))
    worker.start()
    theirs.close()
    ours.recv()
    seconds = ours.recv() if ours.poll(limit) else None
    worker.kill()
    worker.join()
    return seconds


def row(name, limit):
    X, y = JOBS[name].load()
    call = JOBS[name].call(LIBRARIES["fastreg"], X, y)
    seconds = best_time(call, 2.0)[0]
    with threadpool_limits(1):
        alone = best_time(call, 2.0)[0]
    theirs = scikit_learn_time(name, limit)
    bound, theirs = ("", theirs) if theirs else ("> ", limit)
    return (
        f"| {name} | {X.shape[0]:,} x {X.shape[1]:,} | {seconds:.2f} | {bound}{theirs:.1f} "
        f"| {bound}{theirs / seconds:.1f}x | {peak_bytes(call) / 1e6:.0f} "
        f"| {alone / seconds:.1f}x |"
    )


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.heavy", description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="jobs to run, by name")
    parser.add_argument("--limit", type=float, default=30.0, help="seconds for scikit-learn's fit")
    arguments = parser.parse_args()
    print(HEAD)
    for name in JOBS:
        if re.search(arguments.only, name):
            print(row(name, arguments.limit), flush=True)


if __name__ == "__main__":
    main()
