import sys
import zlib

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
    parser.addoption("--quick", action="store_true", help="run only one case of most tests")


def pytest_collection_modifyitems(config, items):
    """With --quick, keep one case of each test, but all on kernels, threads and Ctrl-C."""
    if not config.getoption("quick"):
        return
    chosen = {}
    for item in sorted(items, key=lambda item: zlib.crc32(item.nodeid.encode())):
        is_whole = item.path.stem in ("test_kernels", "test_threads") or "ctrl_c" in item.name
        chosen.setdefault(item.nodeid if is_whole else item.nodeid.partition("[")[0], item)
    kept = set(chosen.values())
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
