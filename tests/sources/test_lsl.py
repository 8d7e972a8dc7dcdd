import subprocess
import sys

import pytest

from tests.support import ROOT, lacking, program


@pytest.fixture(scope="module")
def isolated():
    """The words that run a command where loopback is the only network."""
    script = f'{program("ip")} link set lo up && exec "$@"'
    for options in (["--net"], ["--net", "--map-root-user"]):
        words = [program("unshare"), *options, "sh", "-c", script, "sh"]
        if subprocess.run([*words, "true"], capture_output=True).returncode == 0:
            return words
    return lacking("leave to make a network namespace")


@pytest.mark.parametrize("scene", ["a_session", "the_same_headset_returns", "a_demo", "a_wrong_name"])
def test_with_a_real_outlet(isolated, scene):
    command = [*isolated, sys.executable, "-m", "tests.sources.lsl_scenes", scene]
    finished = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
