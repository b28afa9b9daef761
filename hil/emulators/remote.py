"""Requests to an emulator in another process, and its answers."""

import contextlib
import json
import socket
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from hil.errors import BenchError, InputError
from hil.processes import Lines
from hil.rig import Disturbance, Done

ANSWER_S = 30.0


class Remote:
    """`last_words` gives what the emulator wrote to standard error, if that is known."""

    def __init__(self, lines: Lines, last_words: Callable[[], str] = str) -> None:
        self._lines, self._last_words = lines, last_words
        self._asked = self._answered = 0

    def disturb(self, in_force: Sequence[Disturbance]) -> Done:
        """Ask, without waiting, that exactly these disturbances act on the physics."""
        ticket = self.post("disturb", in_force=[asdict(each) for each in in_force])
        return lambda: self.done(ticket)

    def ask(self, do: str, **arguments: Any) -> dict[str, Any]:
        ticket, answer = self.post(do, **arguments), {}
        while self._answered < ticket:
            answer = self._take(self._line(ANSWER_S))
        return answer

    def post(self, do: str, **arguments: Any) -> int:
        """Send a request without waiting, and give a ticket for `done`."""
        self._lines.send({"do": do, **arguments})
        self._asked += 1
        return self._asked

    def done(self, ticket: int) -> bool:
        with contextlib.suppress(TimeoutError):
            while self._answered < ticket:
                self._take(self._next_line(0.0))
        return self._answered >= ticket

    def _take(self, line: str) -> dict[str, Any]:
        self._answered += 1
        answer: dict[str, Any] = json.loads(line)
        if "error" in answer:
            raise InputError(answer["error"])
        return answer

    def _line(self, wait_s: float) -> str:
        try:
            return self._next_line(wait_s)
        except TimeoutError:
            raise BenchError(f"the emulator did not answer within {wait_s:g} s") from None

    def _next_line(self, wait_s: float) -> str:
        try:
            return self._lines.receive_text(wait_s)
        except EOFError:
            last_line = self._last_words().strip().splitlines()[-1:]
            raise BenchError(": ".join(["the emulator has ended", *last_line])) from None


@contextlib.contextmanager
def connected(address: Path) -> Iterator[Remote]:
    """Reach a running emulator by its socket. When the block ends, so do its disturbances."""
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            connection.connect(str(address))
        except OSError as error:
            raise BenchError(f"cannot reach the emulator at {address}: {error.strerror}") from None
        with connection.makefile("rb") as incoming, connection.makefile("wb") as outgoing:
            try:
                yield Remote(Lines(incoming, outgoing))
            finally:
                with contextlib.suppress(OSError):  # it has ended already
                    connection.shutdown(socket.SHUT_RDWR)
