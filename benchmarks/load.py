"""A load generator on bare loopback sockets, light enough to leave the server a core of its own."""

import re
import resource
import select
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import numpy as np
import psutil
from websockets.frames import Frame, Opcode

MARK = b'"symbols":'


@contextmanager
def server(obvious=False, options=()):
    """Yields the port and the process. Ours is durable, as by default."""
    with tempfile.TemporaryDirectory() as state:
        ours = ["streamsax", "serve", "--port", "0", *options, "--state", state]
        words = ["benchmarks.obvious_server"] if obvious else ours
        with subprocess.Popen([sys.executable, "-m", *words], stdout=subprocess.PIPE, text=True) as process:
            try:
                yield int(re.search(r":(\d+)", process.stdout.readline())[1]), psutil.Process(process.pid)
            finally:
                process.kill()


def connect(port, path):
    peer = socket.create_connection(("127.0.0.1", port))
    peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    headers = "Host: localhost\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
    peer.sendall(f"GET {path} HTTP/1.1\r\n{headers}Sec-WebSocket-Key: {'A' * 22}==\r\n\r\n".encode())
    answer = peer.recv(1 << 16)
    assert answer.startswith(b"HTTP/1.1 101"), answer
    return peer


def masked(payload):
    text = isinstance(payload, str)
    return Frame(Opcode.TEXT if text else Opcode.BINARY, payload.encode() if text else payload).serialize(
        mask=True
    )


@dataclass
class Outcome:
    sent: int
    cpu_seconds: float
    seconds: float
    delivered: float
    """The share of the symbols messages that were due."""
    latencies: np.ndarray
    memory: int


def drive(port, process, publish, subscribe, payloads, interval, seconds, a_symbol=1):
    """Each producer sends a payload every ``interval``, evenly out of step, and each ``a_symbol``-th one ends
    a segment. ``subscribe`` pairs each subscriber's path with the index of the producer that it follows."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with ExitStack() as stack, select.epoll() as poll:
        producers = [stack.enter_context(connect(port, path)) for path in publish]
        readers = {}
        for path, producer in subscribe:
            peer = stack.enter_context(connect(port, path))
            readers[peer.fileno()] = [peer, producer, 0, b""]
            poll.register(peer, select.EPOLLIN)
        messages, count = [masked(payload) for payload in payloads], len(producers)
        rounds = int(seconds / interval) // a_symbol * a_symbol
        step, wanted, latencies, sent = interval / count, rounds // a_symbol * len(readers), [], 0
        cpu, began = sum(process.cpu_times()[:2]), time.perf_counter()
        while len(latencies) < wanted and (now := time.perf_counter() - began) < seconds + 10:
            for due in range(sent, min(int(now / step) + 1, rounds * count, sent + 200)):
                producers[due % count].sendall(messages[(due // count + 7 * (due % count)) % len(messages)])
                sent += 1
            for number, _ in poll.poll(0):
                reader = readers[number]
                data = reader[3] + reader[0].recv(1 << 16)
                now, reader[3] = time.perf_counter() - began, data[1 - len(MARK) :]
                for _ in range(data.count(MARK)):
                    reader[2] += 1
                    latencies.append(now - ((reader[2] * a_symbol - 1) * count + reader[1]) * step)
            time.sleep(0.0003)
        cpu, took = sum(process.cpu_times()[:2]) - cpu, time.perf_counter() - began
        return Outcome(
            sent, cpu, took, len(latencies) / wanted, np.array(latencies) * 1000, process.memory_info().rss
        )
