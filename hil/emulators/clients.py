"""Those who send an emulator requests: its standard input, and whoever connects to its socket."""

import contextlib
import json
import os
import socket
from collections.abc import Callable, Mapping
from typing import Any

MAX_REQUEST_BYTES = 1_000_000
STDIN = 0


class Clients:
    """Each request and each answer is one line of JSON.

    `left` is called when a socket closes over which something was asked.
    """

    def __init__(
        self,
        listener: socket.socket,
        answer: Callable[[bytes], Mapping[str, Any]],
        left: Callable[[], None],
    ) -> None:
        self._listener, self._answer, self._left = listener, answer, left
        self._pending = {STDIN: b""}  # by descriptor: the start of a line
        self._sockets: dict[int, socket.socket] = {}
        self._have_asked: set[int] = set()

    @property
    def descriptors(self) -> list[int]:
        """The listener is last, so that one run has left before the next one is heard."""
        return [*self._pending, self._listener.fileno()]

    @property
    def input_ended(self) -> bool:
        return STDIN not in self._pending

    def serve(self, descriptor: int) -> None:
        """Answer all the whole requests that are waiting at a descriptor which is ready."""
        if descriptor == self._listener.fileno():
            with contextlib.suppress(OSError):
                client, _ = self._listener.accept()
                self._sockets[client.fileno()], self._pending[client.fileno()] = client, b""
            return
        try:
            data = os.read(descriptor, MAX_REQUEST_BYTES)
        except OSError:
            data = b""
        lines = (self._pending[descriptor] + data)[-MAX_REQUEST_BYTES:]
        *requests, self._pending[descriptor] = lines.split(b"\n")
        for request in filter(bytes.strip, requests):
            self._have_asked.add(descriptor)
            self._send(descriptor, json.dumps(self._answer(request)))
        if not data:
            del self._pending[descriptor]
            if descriptor != STDIN:
                self._sockets.pop(descriptor).close()
                if descriptor in self._have_asked:
                    self._have_asked.remove(descriptor)
                    self._left()

    def close(self) -> None:
        while self._sockets:
            self._sockets.popitem()[1].close()

    def _send(self, descriptor: int, line: str) -> None:
        if descriptor == STDIN:
            print(line, flush=True)
        else:
            with contextlib.suppress(OSError):  # one that has gone is dropped when it is read
                self._sockets[descriptor].sendall(f"{line}\n".encode())
