"""Choosing between a window and the terminal."""

import ctypes
import os
import shlex
import signal
import sys
import threading
from importlib.util import find_spec
from typing import TYPE_CHECKING

from isotop._base import progress
from isotop._base.errors import Failure, cause_of
from isotop._display.options import DisplayOptions

if TYPE_CHECKING:
    from isotop._display.window.pane import Pane
    from isotop._session import Session

_HEADLESS = "write a picture with --output FILE.png, or record with --record"
_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8
_LARGE_BYTES = 400_000


def check(options: DisplayOptions) -> None:
    """If there is plainly nowhere to draw, say so before any long work."""
    if options.display == "terminal":
        if lack := _missing_terminal():
            raise Failure(f"{lack}; {_HEADLESS}")
    elif obstacle := _missing_desktop() or _missing_opengl():
        _check_fallback(options, obstacle)


def uses_window(options: DisplayOptions) -> bool:
    return not (options.display == "terminal" or _missing_desktop() or _missing_opengl())


def run(session: "Session", options: DisplayOptions) -> None:
    """Call check() first."""
    from isotop._display.daytime import daytime_of

    session.lit = daytime_of(options).over
    _keep_the_heap_small()
    pane = None if options.display == "terminal" or _missing_desktop() else _open_window(options)
    if options.duration is not None:
        timer = threading.Timer(min(options.duration, threading.TIMEOUT_MAX), session.stopping.set)
        timer.daemon = True
        timer.start()
    if pane:
        from isotop._display.window import loop as _window

        _window.run(pane, session, options)
    else:
        from isotop._display.terminal import loop as _terminal

        _terminal.run(session, options)


def _keep_the_heap_small() -> None:
    """glibc would give each thread a heap of its own, and keep freed pictures in them."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_ARENA_MAX, 1)
        mallopt(_M_MMAP_THRESHOLD, _LARGE_BYTES)


def _open_window(options: DisplayOptions) -> "Pane | None":
    """None if the terminal should be used instead."""
    # On macOS, pyglet takes these over to end the process at once, which would skip the save.
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    # Xlib would wake the server for every 16 KiB of changed pixels.
    os.environ.setdefault("XLIBBUFFERSIZE", "256")
    if sys.platform == "linux":  # a hidden second window, which only costs memory
        os.environ.setdefault("PYGLET_SHADOW_WINDOW", "0")
    try:
        if not (obstacle := _missing_opengl()):
            from isotop._display.window.pane import Pane

            return Pane(options.width, options.height)
    except Exception as error:  # pyglet and moderngl raise plain Exceptions
        obstacle = cause_of(error).rstrip(".")
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    _check_fallback(options, obstacle)
    progress.say(f"cannot open a window ({obstacle}); using the terminal")
    return None


def _check_fallback(options: DisplayOptions, obstacle: str) -> None:
    if options.display == "window":
        raise Failure(f"cannot open a window ({obstacle}); use --display terminal, {_HEADLESS}")
    if lack := _missing_terminal():
        raise Failure(f"cannot open a window ({obstacle}) and {lack}; {_HEADLESS}")


def _missing_desktop() -> str:
    if sys.platform == "darwin":
        return "this is an SSH session" if os.environ.get("SSH_CONNECTION") else ""
    if os.environ.get("DISPLAY"):
        return ""
    return "Wayland needs XWayland" if os.environ.get("WAYLAND_DISPLAY") else "DISPLAY is not set"


def _missing_opengl() -> str:
    if all(map(find_spec, ("moderngl", "moderngl_window", "pyglet"))):
        return ""
    install = f"{shlex.quote(sys.executable)} -m pip install '.[window]'"
    return f"it needs moderngl: with a C++ compiler and X11's headers, run {install} in the clone"


def _missing_terminal() -> str:
    if not (os.isatty(0) and os.isatty(1)):
        return "there is no terminal to draw in (over SSH, use ssh -t)"
    if os.environ.get("TERM") == "dumb":
        return "TERM=dumb says that this terminal cannot draw (if it can, set TERM=xterm-256color)"
    return ""
