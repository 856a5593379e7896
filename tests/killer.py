"""Kills forked recorders at random moments, and prints what each left behind as a line of JSON."""

import json
import mmap
import os
import random
import signal
import struct
import sys
import time
import traceback
from pathlib import Path

from scripted import cpu_seconds, open_scripted

from isotop._storage.autosave import Keeper
from isotop.views._canyon.state import totals_of

INTERVAL = 3


def record_until_killed(file, start, progress):
    session = open_scripted(file, start, interval=INTERVAL)
    if any("canyon" in note for note in session.keeper.notes()):
        sys.exit(f"the canyon did not open: {session.keeper.notes()}")
    for second in range(1_000_000):
        session.advance(second)
        struct.pack_into("q", progress, 0, second)


def main(file, kills):
    chance, progress = random.Random(4), mmap.mmap(-1, 8)
    session = open_scripted(file)
    session.advance(1)  # loads the kernels once, for all the children
    began = time.monotonic()
    session.close()
    one_save = time.monotonic() - began
    saved = 1
    for _ in range(kills):
        struct.pack_into("q", progress, 0, -1)
        child = os.fork()
        if not child:
            try:
                record_until_killed(file, saved, progress)
            except BaseException:
                traceback.print_exc()
            os._exit(1)
        while struct.unpack("q", progress)[0] < 0:
            assert os.waitpid(child, os.WNOHANG) == (0, 0), "a recorder failed"
            time.sleep(0.001)
        writing = file.with_name(f"{file.name}.new")
        # Half are aimed at the short moment in which files are written and renamed.
        if chance.random() < 0.5:
            while not writing.exists():
                assert os.waitpid(child, os.WNOHANG) == (0, 0), "a recorder failed"
                time.sleep(0.0002)
            time.sleep(chance.uniform(0, 0.002))
        else:
            time.sleep(chance.uniform(0, 1.5 * one_save))
        os.kill(child, signal.SIGKILL)
        assert os.waitpid(child, 0)[1] == signal.SIGKILL, "a recorder failed"

        keeper = Keeper(file)
        totals = totals_of(keeper.restore(totals_of))
        reached = saved + struct.unpack("q", progress)[0]
        saved = round(totals.as_of - 1.8e9)
        outcome = {
            "lost": reached - saved,
            "seconds": saved,
            "cpu": cpu_seconds(totals),
            "notes": [note for note in keeper.notes() if "canyon" in note],
            "in_save": writing.exists(),
        }
        writing.unlink(missing_ok=True)
        print(json.dumps(outcome), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
