"""X11 and Cocoa calls for what pyglet does not offer."""

import ctypes
import sys
from collections.abc import Callable
from typing import Any

from isotop._display.window import sway

X11 = sys.platform != "darwin"
_ATOM = 4
#: C code holds these until the process ends.
_callbacks: list[object] = []


def on_forced_exit(save: Callable[[], None]) -> None:
    """Xlib and Cocoa end the process themselves, at logout or on Cmd-Q. Run `save` first."""
    if X11:
        handler = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: save())
        ctypes.CDLL("libX11.so.6").XSetIOErrorHandler(handler)
        _callbacks.append(handler)
        return
    from pyglet.libs.darwin import cocoapy

    def quitting_(_observer: object, _notification: object) -> None:
        save()

    kind = cocoapy.ObjCSubclass("NSObject", "IsotopObserver")
    kind.method("v@")(quitting_)
    observer = cocoapy.ObjCClass("IsotopObserver").alloc().init()
    centre = cocoapy.ObjCClass("NSNotificationCenter").defaultCenter()
    name = cocoapy.get_NSString("NSApplicationWillTerminateNotification")
    selector = cocoapy.get_selector("quitting:")
    centre.addObserver_selector_name_object_(observer, selector, name, None)
    _callbacks.append((kind, observer))


def windowed_size(window: Any) -> dict[str, int]:
    """Arguments for set_fullscreen() that will restore the window's present size.

    On macOS, pyglet would remember the size in pixels and restore it as points.
    """
    if X11:
        return {}
    width, height = window.get_framebuffer_size()
    return {"width": round(width / window.scale), "height": round(height / window.scale)}


def is_out_of_sight(window: Any, focused: bool) -> bool:
    """A compositor may keep such a window mapped, and only mark it, or not even that."""
    if not X11:
        return False
    try:
        return _has_hidden_state(window) or (not focused and sway.hides(window._window))
    except (AttributeError, ImportError):  # pyglet's internals have changed; unmapping still counts
        return False


def _has_hidden_state(window: Any) -> bool:
    from pyglet.libs.x11 import xlib

    state, hidden = (
        xlib.XInternAtom(window._x_display, name, False)
        for name in (b"_NET_WM_STATE", b"_NET_WM_STATE_HIDDEN")
    )
    data, count, _ = window.get_single_property(window._window, state, _ATOM)
    if not data:
        return False
    marks = ctypes.cast(data, ctypes.POINTER(ctypes.c_ulong))[:count]
    xlib.XFree(data)
    return hidden in marks
