"""When a viewer was last open, so that the next can say what happened since."""

import contextlib
import time
from collections.abc import Iterator

from isotop._record.recorder import Recorder, Role

_SHORTEST_SECONDS = 600.0
#: The absence assumed for the first viewer ever, since a recorder may have run before it.
_FIRST_SECONDS = 86_400.0


@contextlib.contextmanager
def ended(recorder: Recorder | None) -> Iterator[float | None]:
    """Yields when the last viewer closed, or None if that was just now. Notes this one's close."""
    if recorder is None or recorder.files is None or recorder.role == Role.READER:
        yield None
        return
    mark, now = recorder.files.land.with_suffix(".seen"), time.time()
    since = now - _FIRST_SECONDS
    with contextlib.suppress(OSError):
        since = mark.stat().st_mtime
    try:
        yield since if now - since >= _SHORTEST_SECONDS else None
    finally:
        with contextlib.suppress(OSError):
            mark.touch(0o600)
