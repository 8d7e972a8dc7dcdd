"""What ``watch`` and ``demo`` draw in a terminal."""

import os
import pty
import subprocess
from contextlib import suppress

from streamsax.cli.strips import Strips
from tests.support import COMMAND


def drawn(strips, capsys, monkeypatch, columns=60):
    for name, value in {"COLUMNS": str(columns), "LINES": "8", "NO_COLOR": "1"}.items():
        monkeypatch.setenv(name, value)
    strips.draw()
    return capsys.readouterr().out


def test_the_title_gives_the_newest_segment_and_the_channels_that_fit(capsys, monkeypatch):
    strips = Strips()
    strips.take({"type": "stream", "stream": "s", "channels": list("ABCDEFGHIJ"), "alphabet": 4})
    strips.take({"type": "symbols", "stream": "s", "seq": 10, "symbols": [[1] * 10] * 3, "warming": 2})
    screen = drawn(strips, capsys, monkeypatch)
    assert "s  5 of 10 channels  segment 12\x1b" in screen
    assert "E bbb" in screen and "F bbb" not in screen


def test_a_resized_terminal_is_drawn_from_its_top(capsys, monkeypatch):
    strips = Strips()
    drawn(strips, capsys, monkeypatch)
    assert "\x1b[1F" in drawn(strips, capsys, monkeypatch)
    assert "\x1b[H" in drawn(strips, capsys, monkeypatch, columns=40)


def test_the_demo_draws_in_a_terminal():
    ours, theirs = pty.openpty()
    command = [*COMMAND, "demo", "--seconds", "0.5", "--port", "0", "--no-browser"]
    with subprocess.Popen(command, stdout=theirs, stderr=subprocess.PIPE) as demo:
        os.close(theirs)
        screen = b""
        with suppress(OSError):  # Linux says so when the other end has closed.
            while chunk := os.read(ours, 1 << 16):
                screen += chunk
        assert demo.wait() == 0, demo.stderr.read()
    os.close(ours)
    assert b"eeg  14 channels  segment" in screen
