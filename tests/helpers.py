"""What tests of whole processes share."""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

Found = TypeVar("Found")

ROOT = Path(__file__).resolve().parent.parent
ISOTOP = [sys.executable, "-m", "isotop"]
#: Long enough to compile every kernel on a busy machine.
PATIENCE = 300
#: For tests that are not about the land: no first day is carved, which is a third of a start.
BARE = "--canyon-reset"
#: The demo, without the cost of a land that changes every second.
CALM_DEMO = ("--demo", "--canyon-rate", "1", "--time", "0")


def wait_for(condition: Callable[[], Found], timeout: float = PATIENCE) -> Found:
    """Poll until the condition gives something true, and return that."""
    deadline = time.monotonic() + timeout
    while True:
        asked = time.monotonic()
        if found := condition():
            return found
        assert time.monotonic() < deadline, f"still waiting after {timeout} s for {condition}"
        # A costly look must leave the cores to what it is waiting for.
        time.sleep(min(max(2 * (time.monotonic() - asked), 0.05), 0.5))
