"""``streamsax watch`` in a real terminal, and in a pipe."""

import os
import pty
import select
import subprocess
import termios

from streamsax import client
from tests.support import COMMAND


def read_until(terminal, text):
    screen = b""
    while text not in screen:
        assert select.select([terminal], [], [], 20)[0], screen
        screen += os.read(terminal, 1 << 16)
    return screen


def echoes(terminal):
    return bool(termios.tcgetattr(terminal)[3] & termios.ECHO)


def test_strips_tell_of_a_break_and_give_the_terminal_back(serve):
    server, (ours, theirs) = serve("--ephemeral"), pty.openpty()
    watch = subprocess.Popen(
        [*COMMAND, "watch", "eeg"],
        env={**os.environ, "STREAMSAX_URL": server.url},
        stdout=theirs,
        stderr=theirs,
        preexec_fn=lambda: os.login_tty(os.dup(theirs)),
    )
    try:
        read_until(ours, b"waiting for eeg")
        assert not echoes(theirs)
        server.stop()
        assert b"reconnecting" not in read_until(ours, b"disconnected")
        server.start()
        assert b"disconnected" not in read_until(ours, b"\x1b[J").rpartition(b"waiting for eeg")[2]
        watch.terminate()
        assert watch.wait(20) == 143 and echoes(theirs)
    finally:
        watch.kill()
        watch.wait()
        os.close(ours)
        os.close(theirs)


def test_a_closed_pipe_ends_it_though_the_stream_is_quiet(server, name):
    with client.publish(f"{server.url}/publish/{name}", channels=1):
        pass
    command = [*COMMAND, "watch", f"{server.url}/subscribe/{name}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as watch:
        try:
            assert b'"stream"' in watch.stdout.readline()
            watch.stdout.close()
            assert watch.wait(20) == 0
        finally:
            watch.kill()
