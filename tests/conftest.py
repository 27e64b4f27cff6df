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


def pytest_runtest_setup(item):
    # Before every test, because some tests switch kernels themselves.
    dispatch.use_kernels(item.config.getoption("kernels"))


@pytest.fixture(autouse=True)
def screening_in_half_of_the_tests(request, monkeypatch):
    """Small fits skip screening, and most tests are small. So half of them are made to screen."""
    if zlib.crc32(request.node.nodeid.encode()) % 2:
        monkeypatch.setattr(cost, "SMALL_SWEEP", 0)
