"""A stretch of network between a bridge and its broker, which a test can break."""

import socket
import threading
from contextlib import suppress


class Relay:
    """``answer`` may reply to a client's bytes in the broker's place."""

    def __init__(self, broker, answer=lambda request: None):
        self._broker, self._answer = broker, answer
        self._server = socket.create_server(("127.0.0.1", 0))
        self.url = f"mqtt://127.0.0.1:{self._server.getsockname()[1]}"
        self.passes_requests = True
        self.holding = threading.Lock()
        """While it is held, the client's bytes wait."""

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        with suppress(OSError):
            self._server.shutdown(socket.SHUT_RDWR)
        self._server.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._server.accept()
                broker = socket.create_connection(("127.0.0.1", self._broker.port))
                # Before either thread starts, since each closes its end.
                for end in client, broker:
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                for ends in (client, broker, True), (broker, client, False):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, sink, is_request):
        with source, suppress(OSError):
            while data := source.recv(1 << 16):
                if not is_request:
                    sink.sendall(data)
                elif answer := self._answer(data):
                    source.sendall(answer)
                elif self.passes_requests:
                    with self.holding:
                        sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
