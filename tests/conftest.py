import uuid

import pytest
from hypothesis import settings

from tests.servers import Server

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture
def serve(tmp_path):
    """Starts real servers, with any options, and ends them after the test."""
    started = []

    def start(*options, **more):
        started.append(Server(tmp_path / f"server{len(started)}", *options, **more))
        return started[-1].start()

    yield start
    for server in started:
        server.kill()
        assert "Traceback" not in server.log


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One durable server for all tests that need no more. Name streams with the ``name`` fixture."""
    shared = Server(tmp_path_factory.mktemp("server")).start()
    yield shared
    shared.kill()
    assert "Traceback" not in shared.log


@pytest.fixture
def name():
    return f"test/{uuid.uuid4().hex[:8]}"
