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


def wait_for(condition: Callable[[], Found], timeout: float = PATIENCE) -> Found:
    """Poll until the condition gives something true, and return that."""
    deadline = time.monotonic() + timeout
    while not (found := condition()):
        assert time.monotonic() < deadline, f"still waiting after {timeout} s for {condition}"
        time.sleep(0.05)
    return found
