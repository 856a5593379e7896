"""The terminal as a device: its modes, its size, and reads and writes that never block."""

import contextlib
import fcntl
import os
import select
import signal
import struct
import termios
import time
from typing import Any, NamedTuple

#: Alternate screen, no cursor, no wrapping, every mouse motion in SGR form, bracketed paste.
_ENTER = b"\x1b[?1049h\x1b[?25l\x1b[?7l\x1b[?1003h\x1b[?1006h\x1b[?2004h"
_LEAVE = b"\x1b[?2004l\x1b[?1016l\x1b[?1006l\x1b[?1003l\x1b[?7h\x1b[m\x1b[?25h\x1b[?1049l"
#: Ends whatever sequence a frame was cut off in, and its synchronised output.
_CUT_SHORT = b"\x1b\\\x1b[?2026l"
#: Sent last, and by nothing else: once it is answered, no other reply is still to come.
_ASK_POSITION = b"\x1b[6n"
_RESTORE_TIMEOUT_SECONDS = 3.0
_INPUT, _OUTPUT = 0, 1


class Size(NamedTuple):
    columns: int
    rows: int
    #: Of a cell in pixels; 0 where the terminal does not say.
    cell_width: int = 0
    cell_height: int = 0


class Tty:
    """Standard input and output, which must be a terminal."""

    def __init__(self) -> None:
        self.hung_up = False
        self._unsent = bytearray()
        self._modes: list[Any] | None = None

    @property
    def taken(self) -> bool:
        return self._modes is not None

    @property
    def sending(self) -> bool:
        return bool(self._unsent)

    def in_foreground(self) -> bool:
        try:
            return os.tcgetpgrp(_INPUT) == os.getpgrp()
        except OSError:  # not our controlling terminal, so there is no job control
            return True

    def size(self) -> Size:
        rows = columns = width = height = 0
        with contextlib.suppress(OSError):
            packed = fcntl.ioctl(_OUTPUT, termios.TIOCGWINSZ, bytes(8))
            rows, columns, width, height = struct.unpack("4H", packed)
        if not rows or not columns:  # as on a serial line
            return Size(80, 24)
        return Size(columns, rows, width // columns, height // rows)

    def take(self) -> None:
        try:
            modes = termios.tcgetattr(_INPUT)
            self._modes = self._modes or termios.tcgetattr(_INPUT)
            modes[0] &= ~(termios.IXON | termios.ICRNL | termios.INLCR | termios.ISTRIP)
            modes[3] &= ~(termios.ECHO | termios.ICANON | termios.IEXTEN)
            modes[3] |= termios.NOFLSH  # or Ctrl-C would tear a hole in the output
            keys = modes[6]
            keys[termios.VMIN], keys[termios.VTIME] = 1, 0
            # Ctrl-Z comes as a key, so that the screen is restored before the shell sees a stop.
            keys[termios.VSUSP] = keys[termios.VQUIT] = os.fpathconf(_INPUT, "PC_VDISABLE")
            termios.tcsetattr(_INPUT, termios.TCSANOW, modes)
        except (OSError, termios.error):
            self.hung_up = True
        self.send(_ENTER)

    def restore(self, cleanup: bytes, answers: bool) -> None:
        """Put everything back. If the terminal `answers`, none of its replies reach the shell."""
        if self._modes is None:
            return
        answers = answers and self.in_foreground()
        terminator = _CUT_SHORT if self._unsent else b""
        self._unsent[:] = terminator + cleanup + _LEAVE + (_ASK_POSITION if answers else b"")
        # Blocked, these cannot stop a job that has lost the foreground half way through.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTTOU, signal.SIGTTIN})
        try:
            deadline = time.monotonic() + _RESTORE_TIMEOUT_SECONDS
            while (self._unsent or answers) and not self.hung_up and time.monotonic() < deadline:
                if b"R" in self.exchange(0.1):
                    answers = False
            with contextlib.suppress(termios.error):
                termios.tcflush(_INPUT, termios.TCIFLUSH)
                termios.tcsetattr(_INPUT, termios.TCSANOW, self._modes)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            self._modes = None
            self._unsent.clear()

    def send(self, data: bytes) -> None:
        self._unsent += data

    def exchange(self, timeout: float) -> bytes:
        """Write what the terminal will take, until there is input or the time is up."""
        deadline = time.monotonic() + timeout
        try:
            while True:
                outputs = [_OUTPUT] if self._unsent else []
                left = max(0.0, deadline - time.monotonic())
                readable, writable, _ = select.select([_INPUT], outputs, [], left)
                if writable:
                    self._write()
                if readable:
                    data = os.read(_INPUT, 4096)
                    self.hung_up = not data
                    return data
                if not writable or not self._unsent or time.monotonic() > deadline + 0.05:
                    return b""
        except BlockingIOError:
            return b""
        except OSError:
            self.hung_up = self.in_foreground()
            return b""

    def _write(self) -> None:
        # The shell shares this flag, so it is set only for the moment of the write.
        blocking = os.get_blocking(_OUTPUT)
        os.set_blocking(_OUTPUT, False)
        try:
            with contextlib.suppress(BlockingIOError):
                del self._unsent[: os.write(_OUTPUT, self._unsent[:65536])]
        finally:
            os.set_blocking(_OUTPUT, blocking)
