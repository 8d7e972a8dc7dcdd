"""What many test files share."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
COMMAND = [sys.executable, "-m", "streamsax"]


def shared(path):
    """A file of other people's data, which the project may read but not carry."""
    if not (SHARED / path).exists():
        pytest.skip(f"needs ../shared/{path}")
    return SHARED / path


def lacking(what):
    """Skip on a user's machine. CI installs everything, so there it is a failure."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def program(name):
    return shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin:/sbin") or lacking(name)


def run(*words, **options):
    """Run the streamsax command to its end."""
    options = {"capture_output": True, "text": True, "timeout": 120, **options}
    return subprocess.run([*COMMAND, *map(str, words)], **options)


def eye_state():
    """The 14 channels of the UCI EEG Eye State recording."""
    return np.loadtxt(shared("data/eeg-eye-state.arff"), delimiter=",", comments="@")[:, :14]


def rows_of(events):
    """{seq: symbols} from events or from wire messages, none of which may repeat a seq."""
    rows = {}
    for event in events:
        if not isinstance(event, dict):
            event = {"type": event.type, **event.fields()}
        for seq, row in enumerate(event.get("symbols", []) if event["type"] == "symbols" else []):
            assert event["seq"] + seq not in rows
            rows[event["seq"] + seq] = [255 if symbol is None else int(symbol) for symbol in row]
    return rows
