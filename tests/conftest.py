from hypothesis import HealthCheck, settings

from fastreg._native import dispatch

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
