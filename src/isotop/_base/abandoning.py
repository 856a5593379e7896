"""Lets one thread stop another's long computation, at the points where that checks."""

from contextvars import ContextVar
from threading import Event

#: A thread whose work can be abandoned puts here the event that will say so.
signal: ContextVar[Event | None] = ContextVar("abandoned", default=None)


class Abandoned(Exception):
    """Nobody wants the result any more."""


def check() -> None:
    if (event := signal.get()) and event.is_set():
        raise Abandoned
