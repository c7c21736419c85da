"""Listeners on loopback that stand before a test's server. Each yields its port."""

import select
import socket
import socketserver
import ssl
import threading
import time
from contextlib import contextmanager, suppress

_CHUNK_BYTES = 1 << 16  # more than a record of TLS, so that no read leaves a part of one behind


def tls_before(port, files):
    """Speak TLS with a certificate's `files`, and relay to a plain port."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(files.certificate, files.key)
    context.num_tickets = 0

    def relay(accepted):
        with (
            context.wrap_socket(accepted, server_side=True) as client,
            socket.create_connection(("127.0.0.1", port)) as server,
        ):
            _relay(client, server)

    return _listening(relay)


class Line:
    """The way to a server. While "down" it hangs up on each new client, and while "hung" it keeps them waiting."""

    def __init__(self, port):
        self.state = "up"
        self.calls = 0
        self._port = port

    def opened(self):
        return _listening(self._serve)

    def _serve(self, client):
        self.calls += 1
        while self.state == "hung":
            time.sleep(0.05)
        if self.state == "up":
            with socket.create_connection(("127.0.0.1", self._port)) as server:
                _relay(client, server)


def _relay(client, server):
    peers = {client: server, server: client}
    while True:
        (sender, *_), _, _ = select.select(list(peers), [], [])
        data = sender.recv(_CHUNK_BYTES)
        if not data:
            return
        peers[sender].sendall(data)


def hanging_up():
    """Close each connection after its first bytes, as a server does that cannot read them."""
    return _listening(lambda accepted: accepted.recv(_CHUNK_BYTES))


@contextmanager
def _listening(serve):
    def handle(accepted, *_):
        with suppress(OSError):  # the client has refused the certificate, or has gone
            serve(accepted)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), handle) as listener:
        listener.daemon_threads = True
        threading.Thread(target=listener.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield listener.server_address[1]
        finally:
            listener.shutdown()
