"""A private certificate authority, TLS in front of the simulator, and proxies, all on loopback."""

import select
import socket
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer


def make_certificate(folder):
    """Its own authority, for 127.0.0.1."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    command = "openssl req -x509 -newkey ed25519 -nodes -days 2 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    return certificate, key


@contextmanager
def _relaying(greet, port):
    """Each connection is greeted, and then joined to one port on loopback, whatever it asked for."""

    class Handler(BaseRequestHandler):
        def handle(self):
            server.connections += 1
            with suppress(OSError), greet(self.request) as near, socket.create_connection(("127.0.0.1", port)) as far:
                other = {near: far, far: near}
                while content := (ready := select.select([near, far], [], [])[0][0]).recv(1 << 16):
                    other[ready].sendall(content)

    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads, server.connections, server.port = True, 0, server.server_address[1]
        server.socket.listen(64)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def tls_in_front_of(port, certificate, key):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    context.num_tickets = 0
    return _relaying(lambda connection: context.wrap_socket(connection, server_side=True), port)


def http_proxy(port, answer=b"200 OK"):
    def greet(connection):
        connection.recv(4096)
        connection.sendall(b"HTTP/1.1 " + answer + b"\r\n\r\n")
        return connection

    return _relaying(greet, port)


def socks_proxy(port):
    def greet(connection):
        for answer in (b"\x05\x00", b"\x05\x00\x00\x01\x7f\x00\x00\x01\x00\x00"):
            connection.recv(4096)
            connection.sendall(answer)
        return connection

    return _relaying(greet, port)
