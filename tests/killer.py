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
import zlib
from pathlib import Path

from chronicles import reader
from scripted import Machine, cpu_seconds, open_scripted, record, saved_totals

from isotop._record import recorder

INTERVAL = 3


def view_until_killed(file, start, progress):
    """At a faster rate, so that the land is saved at every interval."""
    session = open_scripted(file, start, interval=INTERVAL, rate=2)
    if any("saved canyon" in note for note in session.notes()):
        sys.exit(f"the canyon did not open: {session.notes()}")
    for second in range(1_000_000):
        session.advance(second)
        struct.pack_into("q", progress, 0, second)


def record_until_killed(file, start, progress):
    def samples():
        for second in range(1_000_000):
            yield Machine(start).sample(second)
            struct.pack_into("q", progress, 0, second)

    recorder.PERIODS_A_COMMIT = 1
    record(file, samples())


def caught_writing(file):
    names = os.listdir(file.parent)  # noqa: PTH208
    if any(".bin.new" in name for name in names):
        return "land"
    return "chronicle" if any(name.endswith("-journal") for name in names) else None


def main(file, kills):
    # Packing is most of a save and touches no file, so without it more of the kills matter.
    packer = zlib.compressobj
    zlib.compressobj = lambda *_, **__: packer(0)
    chance, progress = random.Random(4), mmap.mmap(-1, 8)
    session = open_scripted(file)
    session.advance(1)  # loads the kernels once, for all the children
    began = time.monotonic()
    session.close()
    one_save = time.monotonic() - began
    saved = 1
    for kill in range(kills):
        struct.pack_into("q", progress, 0, -1)
        child = os.fork()
        if not child:
            try:
                (record_until_killed if kill % 2 else view_until_killed)(file, saved, progress)
            except BaseException:
                traceback.print_exc()
            os._exit(1)
        while struct.unpack("q", progress)[0] < 0:
            assert os.waitpid(child, os.WNOHANG) == (0, 0), "a recorder failed"
            time.sleep(0.001)
        # Half are aimed at the short moment in which files are written and renamed.
        if chance.random() < 0.5:
            while caught_writing(file) != ("chronicle" if kill % 2 else "land"):
                assert os.waitpid(child, os.WNOHANG) == (0, 0), "a recorder failed"
                time.sleep(0.0002)
            time.sleep(chance.uniform(0, 0.001))
        else:
            time.sleep(chance.uniform(0, 1.5 * one_save))
        os.kill(child, signal.SIGKILL)
        assert os.waitpid(child, 0)[1] == signal.SIGKILL, "a recorder failed"

        totals, history = saved_totals(file), reader(file)
        reached = saved + struct.unpack("q", progress)[0]
        saved = round(totals.as_of - 1.8e9)
        outcome = {
            "lost": reached - saved,
            "seconds": saved,
            "ledger": cpu_seconds(totals),
            "chronicle": cpu_seconds(history.excerpt(0, 2e9)),
            "notes": [*filter(None, [history.trouble]), *map(str, file.parent.glob("*damaged*"))],
            "caught_writing": caught_writing(file),
        }
        for leftover in file.parent.glob("*.bin.new*"):
            leftover.unlink()
        print(json.dumps(outcome), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
