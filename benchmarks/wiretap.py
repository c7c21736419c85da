"""Counting the bytes that pass between a client and a server on this machine."""

import socket
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field


@dataclass
class Wiretap:
    """Clients connect to `port`."""

    port: int = 0
    sizes: list[int] = field(default_factory=list)

    def take(self) -> int:
        """The bytes in both directions since the last call."""
        sizes = self.sizes
        self.sizes = []
        return sum(sizes)

    def pass_on(self, sender: socket.socket, receiver: socket.socket) -> None:
        with suppress(OSError):  # either side may hang up first
            while data := sender.recv(1 << 20):
                self.sizes.append(len(data))
                receiver.sendall(data)
            receiver.shutdown(socket.SHUT_WR)


@contextmanager
def wiretap(port: int) -> Iterator[Wiretap]:
    """A way to the server on a port of the loopback address."""
    tap = Wiretap()

    class Relay(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with socket.create_connection(("127.0.0.1", port)) as server:
                answers = threading.Thread(target=tap.pass_on, args=(server, self.request))
                answers.start()
                tap.pass_on(self.request, server)
                answers.join()

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        tap.port = relay.server_address[1]
        threading.Thread(target=relay.serve_forever).start()
        try:
            yield tap
        finally:
            relay.shutdown()
