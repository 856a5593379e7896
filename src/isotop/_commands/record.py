"""--record: the session with no display."""

import argparse
import contextlib
import gc
import math
import threading
from typing import TYPE_CHECKING

from isotop._base import progress
from isotop._base.errors import Failure
from isotop._base.signals import stop_on_signals
from isotop._commands.arguments import SAVED_VIEW
from isotop._commands.history import history_of
from isotop._commands.precompile import compile_for_recording
from isotop._commands.startup import open_keeper, open_session
from isotop._record.location import under_sudo
from isotop._storage.autosave import Keeper

if TYPE_CHECKING:
    from isotop._record.chronicle.store import Chronicle


def run(args: argparse.Namespace) -> None:
    if under_sudo():
        raise Failure("nothing is saved under sudo, so there is nothing to record; run it without")
    stopping = threading.Event()
    with stop_on_signals(stopping):
        keeper = open_keeper(args, "isotop --record")
        assert keeper, "the arguments allow --record only with a saved view"
        if keeper.holder and not args.wait and not args.canyon_reset:
            raise Failure(
                f"{keeper.holder} holds the lock and is recording; stop it, or add --wait"
            )
        session = open_session(args, [SAVED_VIEW], keeper, stopping, compile_for_recording)
        log = _Log(keeper, history_of(session.view).chronicle)
        with contextlib.closing(session):
            log.update()
            gc.freeze()
            session.run_for(math.inf if args.duration is None else args.duration, log.update)
        log.update()


class _Log:
    """Says each thing when it becomes true."""

    def __init__(self, keeper: Keeper, chronicle: "Chronicle") -> None:
        self._keeper = keeper
        self._chronicle = chronicle
        self._said: tuple[str, ...] = ()

    def update(self) -> None:
        keeper = self._keeper
        lines = keeper.notes()
        if keeper.role == "writer" and not keeper.trouble:
            lines += (f"recording to {keeper.file}",)
        if trouble := self._chronicle.trouble:
            lines += (trouble,)
        for line in lines:
            if line not in self._said:
                progress.say(line)
        self._said = lines
