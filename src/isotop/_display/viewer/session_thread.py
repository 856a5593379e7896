"""The thread that owns the session, so that sampling, erosion and saves never hold up a frame."""

import threading
import time
from collections.abc import Callable
from functools import partial
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from isotop._display.viewer.pace import give_way

if TYPE_CHECKING:
    from isotop._session import Session

Answer = TypeVar("Answer")
_Request: TypeAlias = tuple[Callable[["Session"], Any], Callable[[Any], None]]


class SessionThread:
    def __init__(self, session: "Session") -> None:
        self._session = session
        self._requests: SimpleQueue[_Request | None] = SimpleQueue()
        self._answers: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._thread = threading.Thread(target=self._run, name="session", daemon=True)
        self._failure: BaseException | None = None
        #: How many requests are not yet answered.
        self.waiting = 0

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._requests.put(None)
        self._thread.join()

    def ask(self, work: Callable[["Session"], Answer], then: Callable[[Answer], None]) -> None:
        """Do `work` there, in the order asked. `then` gets the result in a later deliver()."""
        self.waiting += 1
        self._requests.put((work, then))

    def deliver(self) -> None:
        if self._failure:
            raise self._failure
        while not self._answers.empty():
            self.waiting -= 1
            self._answers.get()()

    def _run(self) -> None:
        give_way()
        began = time.monotonic()
        try:
            while self._serve(began + self._session.advance(time.monotonic() - began)):
                pass
        except BaseException as failure:
            self._failure = failure

    def _serve(self, due: float) -> bool:
        """Answer requests until the session is due, or those in hand if it is. False to stop."""
        owed = self._requests.qsize()
        while owed > 0 or time.monotonic() < due:
            owed -= 1
            try:
                request = self._requests.get(timeout=max(0.0, due - time.monotonic()))
            except Empty:
                break
            if request is None:
                return False
            work, then = request
            self._answers.put(partial(then, work(self._session)))
        return True
