import os
import sys

import pytest
from hypothesis import settings

from cutscore_server.startup import collect_garbage_rarely
from cutscore_server.warm_up import warm_up
from tests.servers import running_server

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
collect_garbage_rarely()  # the tests and numba keep many objects, which are slow to search

for name in ("CUTSCORE_SERVER", "CUTSCORE_TOKEN", "CUTSCORE_TOKENS"):
    os.environ.pop(name, None)


def pytest_sessionstart(session):
    """Before workers start, the kernels are compiled on every core, so that none waits for them."""
    if session.config.pluginmanager.has_plugin("dsession"):
        warm_up(lambda: False, memory=sys.maxsize)


def pytest_collection_modifyitems(items):
    """Slow files start first, so that no worker is left alone with one at the end."""
    slow = {"test_package.py", "test_manual.py", "test_page.py", "test_error_rates.py"}
    items.sort(key=lambda item: item.path.name not in slow and item.path.parent.name != "service")


@pytest.fixture(scope="session")
def server():
    """One server with default settings. No call to it may end in a fault."""
    with running_server(warm=False) as running:
        yield running
        assert not running.events("fault")
        assert "Traceback" not in running.log_text


@pytest.fixture(params=["embedded", "remote"])
def where(request):
    """The `server` option for each way to run a call."""
    return request.getfixturevalue("server").address if request.param == "remote" else None
