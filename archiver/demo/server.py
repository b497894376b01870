"""The simulated API as a real HTTP server on loopback, so that clients are tested through their sockets."""

import socket
import struct
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from email.utils import format_datetime
from http.client import responses
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from threading import Event, Thread
from typing import Any, Self
from urllib.parse import parse_qsl, urlsplit

from archiver.demo.faults import Intercept, Reply, Request, failure, server_error
from archiver.demo.organization import Organization
from archiver.demo.routes import Routes


class Simulator(Routes):
    """Serves an organization at `url` for the length of a `with` block.

    `intercept` sees each request first, on the request's own thread, and may answer it or change the
    organization. `rewrite` edits the bytes of a routed success. An exception in either gives the client
    a 500, and is raised again when the block ends.
    """

    url: str

    def __init__(self, org: Organization) -> None:
        super().__init__(org)
        self.requests: list[str] = []
        self.latency = 0.0
        self.intercept: Intercept | None = None
        self.rewrite: Callable[[Request, bytes], bytes] | None = None
        self._errors: list[Exception] = []

    def __enter__(self) -> Self:
        self._server = _Server(self)
        self.url = f"http://127.0.0.1:{self._server.server_address[1]}"
        Thread(target=self._server.serve_forever, args=(0.02,), name="simulator", daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._server.stop()
        if self._errors:
            raise self._errors[0]

    def respond(self, request: Request) -> Reply:
        try:
            if self.intercept and (reply := self.intercept(request)):
                return reply
            reply = self.answer(request)
            if self.rewrite and reply.status == 200:
                return replace(reply, body=self.rewrite(request, reply.body))
        except Exception as error:
            self._errors.append(error)
            return server_error()
        return reply


class _Server(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, simulator: Simulator) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.simulator = simulator
        self.stopping = Event()
        self.connections: set[socket.socket] = set()

    def process_request(self, request: Any, client_address: Any) -> None:
        self.connections.add(request)
        super().process_request(request, client_address)

    def shutdown_request(self, request: Any) -> None:
        self.connections.discard(request)
        super().shutdown_request(request)

    def stop(self) -> None:
        self.stopping.set()
        self.shutdown()
        self.server_close()
        # Otherwise a client could go on being answered over a connection that it kept alive.
        for connection in self.connections.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        with suppress(OSError):  # Clients time out, and are killed.
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        """Stay silent: stderr belongs to the program under test."""

    def do_GET(self) -> None:
        simulator = self.server.simulator
        simulator.requests.append(self.path)
        target = urlsplit(self.path)
        query = dict(parse_qsl(target.query, keep_blank_values=True))
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = simulator.respond(Request(target.path, query, headers))
        if delay := simulator.latency + reply.delay:
            self.server.stopping.wait(delay)
        self._send(reply)

    def _refuse_method(self) -> None:
        self.server.simulator.requests.append(self.path)
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {"Allow": "GET", "Connection": "close"}
        self._send(failure(405, "METHOD_NOT_ALLOWED", "The simulator is read-only", headers))

    do_DELETE = do_HEAD = do_OPTIONS = do_PATCH = do_POST = do_PUT = _refuse_method

    def _send(self, reply: Reply) -> None:
        headers = {"Content-Type": "application/json; charset=utf-8", "Content-Length": str(len(reply.body))}
        headers["Date"] = format_datetime(self.server.simulator.org.now, usegmt=True)
        headers.update({name.title(): value for name, value in reply.headers.items()})
        if reply.delivery != "whole" or headers.get("Connection") == "close":
            self.close_connection = True
        if reply.delivery == "reset":
            # Closing with no time to linger sends RST in place of FIN.
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.rfile.close()
            self.connection.close()
            return
        lines = [f"HTTP/1.1 {reply.status} {responses.get(reply.status, 'Unknown')}"]
        lines += [f"{name}: {value}" for name, value in headers.items()]
        body = reply.body[: len(reply.body) // 2] if reply.delivery == "cut_off" else reply.body
        self.connection.sendall("\r\n".join([*lines, "", ""]).encode("latin-1") + body)
