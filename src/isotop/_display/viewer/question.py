"""A read of history on a thread of its own, so that it holds up neither samples nor frames."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, TypeVar

from isotop._base import abandoning
from isotop._display.viewer.pace import lower_priority

Answer = TypeVar("Answer")


class Question(Generic[Answer]):
    def __init__(self, work: Callable[[], Answer]) -> None:
        self.answer: Future[Answer] = Future()
        self._abandoned = threading.Event()
        # A daemon, or one that is waiting for a locked file would keep the program from ending.
        threading.Thread(target=self._run, args=(work,), name="question", daemon=True).start()

    def abandon(self) -> None:
        self._abandoned.set()

    def _run(self, work: Callable[[], Answer]) -> None:
        lower_priority()
        abandoning.signal.set(self._abandoned)
        try:
            self.answer.set_result(work())
        except BaseException as failure:
            self.answer.set_exception(failure)
