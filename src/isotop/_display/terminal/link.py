"""What the terminal can do, and whether it has shown the last frame yet."""

from collections.abc import Mapping

from isotop._display.terminal.input import Reply
from isotop._display.terminal.kitty import Kitty

ASK_CELL_SIZE = b"\x1b[16t"
_ASK_STATUS = b"\x1b[5n"
_ASK_ATTRIBUTES = b"\x1b[c"
_ASK_NAME = b"\x1b[>q"
_ASK_PIXEL_MOUSE = b"\x1b[?1016$p"
#: Sets a colour and asks for it back, since SSH does not pass COLORTERM on.
_ASK_TRUE_COLOUR = b"\x1b[48;2;1;2;3m\x1bP$qm\x1b\\\x1b[m"

_FIRST_REPLY_SECONDS = 1.0
#: Between frames to a terminal that has never answered.
_UNANSWERED_FRAME_SECONDS = 0.2
#: After this long an answer may have been lost, so another query is sent, but no frame.
_LOST_SECONDS = 3.0
_WORTH_TIMING_BYTES = 8192


class Link:
    """Each frame ends with a status query, and the next waits for the answer.

    A full pipe would not do as the signal: SSH takes in megabytes before it pushes back.
    """

    def __init__(self, environment: Mapping[str, str], kitty: Kitty) -> None:
        term = environment.get("TERM", "")
        declared = environment.get("COLORTERM") in ("truecolor", "24bit")
        self.true_colour = declared or term.endswith("-direct")
        self.pixel_mouse = False
        self.cell_size = (0, 0)
        self.answers = False
        #: Bytes a second: a guess until a large frame has been timed.
        self.speed = 1e6
        self._kitty = kitty
        self._stacks_images = True
        self._multiplexed = term.startswith(("tmux", "screen"))
        self._latency = float("inf")
        self._unanswered = 0
        self._asked_again = False
        self._sent_at = self._deadline = 0.0
        self._sent_bytes = 0

    def first_queries(self, now: float) -> bytes:
        questions = ASK_CELL_SIZE
        # tmux and screen show no images, and would take the graphics query for a window title.
        if not self._multiplexed:
            questions += _ASK_NAME + self._kitty.query() + _ASK_TRUE_COLOUR + _ASK_PIXEL_MOUSE
        self._unanswered = 0
        data = self.with_status_query(questions + _ASK_ATTRIBUTES, now)
        self._deadline = now + _FIRST_REPLY_SECONDS
        return data

    def with_status_query(self, data: bytes, now: float) -> bytes:
        self._unanswered += 1
        self._asked_again = False
        self._sent_at, self._sent_bytes = now, len(data)
        self._deadline = now + (_LOST_SECONDS if self.answers else _UNANSWERED_FRAME_SECONDS)
        return data + _ASK_STATUS

    def ready(self, now: float) -> bool:
        return not self._unanswered or (not self.answers and now >= self._deadline)

    def retry_query(self, now: float) -> bytes:
        """A different query, whose late answer cannot be taken for the next frame's."""
        if not (self._unanswered and self.answers and now >= self._deadline):
            return b""
        self._asked_again = True
        self._deadline = now + max(_LOST_SECONDS, now - self._sent_at)
        return _ASK_ATTRIBUTES

    def take_reply(self, reply: Reply, now: float) -> None:
        match reply:
            case Reply("status"):
                self.answers = True
                if self._unanswered == 1:
                    self._time_frame(now - self._sent_at)
                self._unanswered = max(0, self._unanswered - 1)
            case Reply("attributes") if self._asked_again:
                self._unanswered = 0
            case Reply("graphics", (image, ok)):
                self._kitty.take_reply(image, bool(ok) and self._stacks_images)
            case Reply("xterm.js"):
                # It takes Kitty images, but a cell holds only one of them, or text.
                self._stacks_images, self.true_colour = False, True
            case Reply("cell size", (height, width)):
                self.cell_size = (width, height)
            case Reply("true colour"):
                self.true_colour = True
            case Reply("pixel mouse"):
                self.pixel_mouse = True

    def _time_frame(self, took: float) -> None:
        self._latency = min(self._latency, took)
        if self._sent_bytes > _WORTH_TIMING_BYTES:
            speed = self._sent_bytes / max(took - self._latency, 0.002)
            self.speed = (self.speed * speed) ** 0.5
