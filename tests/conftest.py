import random
import sys
import zlib
from collections import defaultdict

import pytest
from hypothesis import HealthCheck, settings

from fastreg._native import cost, dispatch

# The same examples on every run, and no verdict that depends on the clock.
settings.register_profile(
    "repeatable",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("repeatable")


def pytest_addoption(parser):
    available = dispatch.available_kernels()
    parser.addoption(
        "--kernels", choices=available, default=available[0], help="the vector kernels to test on"
    )
    parser.addoption("--cases", type=int, help="run at most this many cases of most tests")


def pytest_collection_modifyitems(config, items):
    """With --cases, keep a few cases of each test, but all on kernels, threads and Ctrl-C.

    Each version of Python gets other cases, so that runs on several add up.
    """
    most = config.getoption("cases")
    if most is None:
        return
    cases = defaultdict(list)
    for item in items:
        is_whole = item.path.stem in ("test_kernels", "test_threads") or "ctrl_c" in item.name
        cases[item.nodeid if is_whole else item.nodeid.partition("[")[0]].append(item)
    draw = random.Random(sys.version_info.minor).sample
    kept = {item for each in cases.values() for item in draw(each, min(most, len(each)))}
    items[:] = [item for item in items if item in kept]


def pytest_runtest_setup(item):
    # Before every test, because some tests switch kernels themselves.
    dispatch.use_kernels(item.config.getoption("kernels"))


@pytest.fixture(autouse=True)
def screening_in_half_of_the_tests(request, monkeypatch):
    """Small fits skip screening, and most tests are small. So half of them are made to screen."""
    if zlib.crc32(request.node.nodeid.encode()) % 2:
        monkeypatch.setattr(cost, "SMALL_SWEEP", 0)


@pytest.fixture(autouse=True)
def closed_figures():
    """matplotlib warns of over twenty open figures, in whichever test comes next."""
    yield
    pyplot = sys.modules.get("matplotlib.pyplot")
    if pyplot and pyplot.get_fignums():
        pyplot.close("all")
