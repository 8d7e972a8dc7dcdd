import pytest

from tests.spark.cluster import session
from tests.support import program


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    program("java")
    # Not UTC, and with an hour that comes twice.
    with session(tmp_path_factory.mktemp("spark"), **{"spark.sql.session.timeZone": "Europe/Berlin"}) as own:
        yield own
