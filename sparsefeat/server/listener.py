"""The listening socket, with its permissions and its time and connection limits."""

import contextlib
import io
import logging
import os
import socket
import socketserver
import stat
import threading
import time
from collections.abc import Buffer, Callable
from typing import Any

from sparsefeat.errors import SpecError
from sparsefeat.server.protocol import Request, RequestError, Status, read_request

logger = logging.getLogger("sparsefeat")


class SpamdServer(socketserver.ThreadingTCPServer):
    """Answers one request on each connection, in a thread of its own.

    `address` is the path of a Unix socket, or a host and a port. `timeout` is the seconds that a
    client has for its whole request, and again for reading the response. Connections past
    `max_connections` wait in the listen queue.
    """

    allow_reuse_address = daemon_threads = True
    request_queue_size = socket.SOMAXCONN

    def __init__(
        self,
        address: str | tuple[str, int],
        respond: Callable[[Request], bytes],
        *,
        socket_mode: int,
        timeout: float,
        max_connections: int,
        max_message_bytes: int,
    ) -> None:
        self.respond, self.client_timeout = respond, timeout
        self.max_message_bytes = max_message_bytes
        self._slots = threading.BoundedSemaphore(max_connections)
        self._socket_mode, self._owned_path = socket_mode, ""
        if isinstance(address, str):
            self.address_family = socket.AF_UNIX
        elif ":" in address[0]:
            self.address_family = socket.AF_INET6
        try:
            super().__init__(address, _ConnectionHandler)  # type: ignore[arg-type]
        except OSError as error:
            raise SpecError(f"Cannot listen on {address!r}: {error.strerror or error}.") from error

    def server_bind(self) -> None:
        path = self.server_address
        if not isinstance(path, str):
            super().server_bind()
            return
        _remove_stale_socket(path)
        super().server_bind()
        self._owned_path = path
        # Nobody can connect before `listen`, which follows.
        os.chmod(path, self._socket_mode)

    def server_close(self) -> None:
        super().server_close()
        if self._owned_path:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(self._owned_path)

    def process_request(self, request: Any, client_address: Any) -> None:
        self._slots.acquire()
        super().process_request(request, client_address)

    def process_request_thread(self, request: Any, client_address: Any) -> None:
        try:
            super().process_request_thread(request, client_address)
        finally:
            self._slots.release()


class _ConnectionHandler(socketserver.BaseRequestHandler):
    server: SpamdServer

    def handle(self) -> None:
        # A client that disconnects, or does not read its response, concerns no other.
        with contextlib.suppress(ConnectionError, TimeoutError):
            response = self._build_response()
            self.request.settimeout(self.server.client_timeout)
            self.request.sendall(response)

    def _build_response(self) -> bytes:
        stream = io.BufferedReader(_DeadlineReader(self.request, self.server.client_timeout))
        try:
            return self.server.respond(read_request(stream, self.server.max_message_bytes))
        except RequestError as error:
            logger.warning("Rejected a request: %s", error)
            return error.format_response()
        except ConnectionError:
            raise
        except Exception:
            logger.exception("A request failed.")
            return RequestError(Status.EX_SOFTWARE, "See the server's log.").format_response()


class _DeadlineReader(io.RawIOBase):
    """Reads a socket until a deadline, which a client cannot extend by sending slowly."""

    def __init__(self, connection: socket.socket, timeout: float) -> None:
        self._connection, self._timeout = connection, timeout
        self._deadline = time.monotonic() + timeout

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Buffer) -> int:
        if (remaining := self._deadline - time.monotonic()) > 0:
            self._connection.settimeout(remaining)
            with contextlib.suppress(TimeoutError):
                return self._connection.recv_into(buffer)
        raise RequestError(Status.EX_TIMEOUT, f"The request took over {self._timeout:g} seconds.")


def _remove_stale_socket(path: str) -> None:
    """Delete the socket that a killed server left behind. A live one, or another file, stays."""
    with contextlib.suppress(FileNotFoundError), socket.socket(socket.AF_UNIX) as probe:
        if stat.S_ISSOCK(os.lstat(path).st_mode):
            try:
                probe.connect(path)
            except ConnectionRefusedError:
                os.unlink(path)
