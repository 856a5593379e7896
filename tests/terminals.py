"""A real pseudo-terminal with an emulator at its far end."""

import _posixshmem
import base64
import contextlib
import fcntl
import os
import re
import select
import struct
import subprocess
import termios
import time
import zlib

import numpy as np
import pyte
from helpers import PATIENCE

FRAME_END = b"\x1b[?2026l\x1b[5n"
_STRING = re.compile(rb"\x1b[_P][^\x1b]*\x1b\\")
_UNFINISHED = re.compile(rb"\x1b(?:[_P][^\x1b]*\x1b?)?\Z")


def graphics_commands(data):
    for keys, payload in re.findall(rb"\x1b_G([^;\x1b]*);?([^\x1b]*)\x1b\\", data):
        yield dict(pair.split("=") for pair in keys.decode().split(",")), payload


def images_in(data):
    """Decode the complete inline RGB images."""
    images, head, body = [], None, b""
    for keys, payload in graphics_commands(data):
        if keys.get("a") == "T" and keys["f"] == "24":
            head, body = keys, b""
        body += payload
        if head and keys.get("m") == "0":
            pixels = np.frombuffer(zlib.decompress(base64.b64decode(body)), np.uint8)
            images.append(pixels.reshape(int(head["v"]), int(head["s"]), 3))
            head = None
    return images


def segments_in(data):
    return [base64.b64decode(name) for keys, name in graphics_commands(data) if "t" in keys]


def segment_exists(data):
    """Whether any shared memory that these commands name is still there."""
    names = segments_in(data)
    assert names
    for name in names:
        with contextlib.suppress(FileNotFoundError):
            os.close(_posixshmem.shm_open(name.decode(), os.O_RDONLY, 0))
            return True
    return False


def environment(**settings):
    dropped = ("DISPLAY", "WAYLAND_DISPLAY", "TMUX", "COLORTERM")
    inherited = {name: value for name, value in os.environ.items() if name not in dropped}
    return inherited | {"TERM": "xterm-256color"} | settings


class Terminal:
    """With `graphics` it takes inline Kitty images but cannot see shared memory, as over SSH."""

    def __init__(self, command, columns=100, rows=30, graphics=False, name=None, **settings):
        self.output = b""
        #: While False, answers are held back, like those of a terminal that is far behind.
        self.answering = True
        self.screen = pyte.Screen(columns, rows)
        self.screen.write_process_input = lambda text: self._answers.append(text.encode())
        self._stream = pyte.ByteStream(self.screen)
        self._answers = []
        self._graphics, self._name = graphics, name
        self._unfinished = b""
        self._master, self._slave = os.openpty()
        self.resize(columns, rows)
        self.first_modes = self.modes()
        self.process = subprocess.Popen(
            command,
            stdin=self._slave,
            stdout=self._slave,
            stderr=self._slave,
            env=environment(**settings),
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.hang_up()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(30)
        self.process.kill()
        self.process.wait()
        os.close(self._slave)

    @property
    def text(self):
        return "\n".join(self.screen.display)

    @property
    def frames(self):
        return self.output.count(FRAME_END)

    @property
    def at_a_frames_end(self):
        return self.output.endswith(FRAME_END)

    def modes(self):
        return termios.tcgetattr(self._master)

    def private_modes(self):
        """The DEC modes that differ from a fresh terminal's."""
        last = dict(re.findall(rb"\x1b\[\?([0-9]+)([hl])", self.output))
        return {int(mode) for mode in last if (last[mode] == b"h") != (mode in (b"7", b"25"))}

    def unread_input(self):
        """What the shell would be handed next."""
        modes = self.modes()
        modes[3] &= ~termios.ICANON
        modes[6][termios.VMIN] = modes[6][termios.VTIME] = 0
        termios.tcsetattr(self._master, termios.TCSANOW, modes)
        return os.read(self._slave, 1000)

    def resize(self, columns, rows):
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
        self.screen.resize(rows or 24, columns or 80)

    def type(self, data):
        os.write(self._master, data)

    def hang_up(self):
        if self._master is not None:
            os.close(self._master)
            self._master = None

    def until(self, condition, timeout=PATIENCE):
        deadline = time.monotonic() + timeout
        while not condition():
            assert time.monotonic() < deadline, self.text
            running = self.process.poll() is None
            assert self.read() or running or condition(), self.text

    def shows(self, text):
        self.until(lambda: text in self.text)

    def finish(self):
        self.until(lambda: self.process.poll() is not None)
        while self.read():
            pass
        return self.process.returncode

    def read(self):
        data = b""
        if select.select([self._master], [], [], 0.05)[0]:
            with contextlib.suppress(OSError):
                data = os.read(self._master, 65536)
        self.output += data
        text = self._unfinished + data
        if self._name and b"\x1b[>q" in text:
            self._answers.append(f"\x1bP>|{self._name}\x1b\\".encode())
        if self._graphics:
            self._answers += [
                f"\x1b_Gi={keys['i']};{'EBADF' if 't' in keys else 'OK'}\x1b\\".encode()
                for keys, _ in graphics_commands(text)
                if keys.get("a") == "q"
            ]
        text = _STRING.sub(b"", text)
        tail = _UNFINISHED.search(text)
        self._unfinished = tail[0] if tail else b""
        self._stream.feed(text[: tail.start()] if tail else text)
        while self.answering and self._answers:
            self.type(self._answers.pop(0))
        return bool(data)
