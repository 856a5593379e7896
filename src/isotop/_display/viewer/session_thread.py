"""The thread that owns the session, so that sampling, erosion and saves never hold up a frame."""

import operator
import threading
import time
from collections.abc import Callable
from concurrent.futures import wait
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeAlias

from isotop._base.abandoning import Abandoned
from isotop._base.errors import Unreadable
from isotop._display.viewer.pace import lower_priority
from isotop._display.viewer.question import Answer, Question
from isotop._session import Session

_Request: TypeAlias = tuple[Callable[[Session], Any], Callable[[Any], None]]


class SessionThread:
    def __init__(self, session: Session, notify: Callable[[str], None]) -> None:
        self._session, self._notify = session, notify
        self._began, self._stopped = 0.0, False
        self._requests: SimpleQueue[_Request | None] = SimpleQueue()
        self._answers: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._thread = threading.Thread(target=self._run, name="session", daemon=True)
        self._failure: BaseException | None = None
        #: How many requests are not yet answered.
        self.waiting = 0

    def start(self) -> None:
        self._session.read_with(self._sample_during)
        self._began = time.monotonic()
        self._thread.start()

    def stop(self) -> None:
        self._stopped = True
        self._requests.put(None)
        self._thread.join()
        self._session.read_with(operator.call)

    def ask(self, work: Callable[[Session], Answer], then: Callable[[Answer], None]) -> None:
        """Do `work` there, in the order asked. `then` gets the result in a later deliver().

        If the work finds history unreadable, the user is told instead.
        """
        self.waiting += 1
        self._requests.put((work, then))

    def deliver(self) -> None:
        if self._failure:
            raise self._failure
        while not self._answers.empty():
            self.waiting -= 1
            self._answers.get()()

    def _run(self) -> None:
        lower_priority()
        try:
            while self._serve(self._advance()):
                pass
        except BaseException as failure:
            self._failure = failure

    def _advance(self) -> float:
        """Do what is due. Returns when more will be, which is within a tick."""
        return self._began + self._session.advance(time.monotonic() - self._began)

    def _sample_during(self, read: Callable[[], Answer]) -> Answer:
        """The view's reads run on another thread, while this one keeps the session going."""
        question, due = Question(read), 0.0
        while not wait([question.answer], max(0.0, due - time.monotonic())).done:
            if self._stopped:
                question.abandon()
                raise Abandoned
            due = self._advance()
        if isinstance(error := question.answer.exception(), Unreadable):
            self._notify(str(error))
        return question.answer.result()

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
            try:
                self._answers.put(partial(then, work(self._session)))
            except Unreadable as error:
                self._answers.put(partial(self._notify, str(error)))
        return True
