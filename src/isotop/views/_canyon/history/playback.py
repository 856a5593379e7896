"""Earlier lands, shown one after another so that the land is seen to move."""

from collections.abc import Sequence

#: A land's Unix time, or an estimated land as `keyframes.pack` gave it.
Frame = float | bytes

SECONDS_A_FRAME = 0.5
_MOST_FRAMES = 20
#: Where drawing is slow, playing takes longer, so as not to pass over more frames than this.
_LONGEST_STEP = 3


class Playback:
    def __init__(self, frames: Sequence[Frame]) -> None:
        count = min(len(frames), _MOST_FRAMES)
        self._frames = [frames[index * len(frames) // count] for index in range(count)]
        self._shown = 0
        self._since: float | None = None

    def at(self, clock: float) -> Frame | None:
        """What to show now, or None once it is over. The first call starts it."""
        due = 0 if self._since is None else round((clock - self._since) / SECONDS_A_FRAME)
        if due or self._since is None:
            self._shown, self._since = self._shown + min(due, _LONGEST_STEP), clock
        return self._frames[self._shown] if self._shown < len(self._frames) else None
