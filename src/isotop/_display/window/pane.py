"""The desktop window: its OpenGL context, and its input as events."""

import time
from collections.abc import Callable
from typing import Any

import moderngl
import pyglet
from moderngl_window.context.pyglet.window import Window
from pyglet.window import key, mouse

from isotop._display.viewer.events import Button, Event, Key, Pointer, Wheel
from isotop._display.window.desktop import X11, is_out_of_sight, windowed_size
from isotop._display.window.patches import Patches, patches_for

_SCREEN_SHARE = 0.85
_SMALLEST = (160, 90)
#: On some Macs, pyglet's loop is driven by a timer.
_TIMER_SECONDS = 1 / 60
_SIGHT_CHECK_SECONDS = 0.5

_KEYS = {
    key.ESCAPE: "escape",
    key.ENTER: "enter",
    key.NUM_ENTER: "enter",
    key.TAB: "tab",
    key.F11: "f11",
    key.HOME: "home",
    key.END: "end",
    key.PAGEUP: "pageup",
    key.PAGEDOWN: "pagedown",
    # X11 has its own symbol for Shift+Tab, which pyglet reports by the Tab key's code.
    key.user_key(23): "tab",
}
#: Unlike key presses, these repeat while the key is held.
_MOTIONS = {
    key.MOTION_LEFT: "left",
    key.MOTION_RIGHT: "right",
    key.MOTION_UP: "up",
    key.MOTION_DOWN: "down",
    key.MOTION_BACKSPACE: "backspace",
}
_BUTTONS: dict[int, Button] = {mouse.LEFT: "left", mouse.MIDDLE: "middle", mouse.RIGHT: "right"}


class Pane:
    """It stays out of sight until reveal(), so that it never shows empty."""

    def __init__(self, width: int, height: int) -> None:
        others = set(pyglet.app.windows)
        self._window = Window(
            title="isotop",
            size=_size(width, height, pyglet.display.get_display().get_default_screen()),
            visible=False,
            context_creation_func=_context,
        )
        self._window.exit_key = self._window.fullscreen_key = None
        # moderngl-window passes on neither key repeats, exposure nor the pointer leaving.
        (self._native,) = set(pyglet.app.windows) - others
        self._native.set_minimum_size(*_SMALLEST)
        self._native.push_handlers(self)
        self._events: list[Event] = []
        self._unmapped = self._out_of_sight = self._focused = False
        self._next_sight_check = 0.0
        self._windowed: dict[str, int] = {}
        self.ctx: moderngl.Context = self._window.ctx
        self.revealed = self.closed = False
        #: The window's contents must be drawn again. Whoever does so clears it.
        self.damaged = False
        #: Whether any key at all has been pressed, even one that gives no event.
        self.touched = False

    @property
    def size(self) -> tuple[int, int]:
        """In pixels of the screen, which is what events count too."""
        width, height = self._native.get_framebuffer_size()
        return max(1, width), max(1, height)

    @property
    def pixel_ratio(self) -> float:
        return max(1.0, float(self._native.screen.get_scale() if X11 else self._native.scale))

    @property
    def hidden(self) -> bool:
        return self._unmapped or self._out_of_sight

    def reveal(self) -> None:
        self.revealed = True
        self._window.visible = True
        if not X11:  # a program started from a shell is not brought forward, or given the keys
            self._native.activate()

    def set_fullscreen(self, fullscreen: bool) -> None:
        if fullscreen != self._native.fullscreen:
            if fullscreen:
                self._windowed = windowed_size(self._native)
            self._native.set_fullscreen(fullscreen, **({} if fullscreen else self._windowed))
            self.on_deactivate()
            self.damaged = True

    def patches(self) -> Patches | None:
        """A way to draw on the window without OpenGL, where there is one."""
        return patches_for(self._native) if X11 else None

    def flip(self) -> None:
        self._native.flip()

    def run(self, step: Callable[[], float | None]) -> None:
        """Call `step` after any input, or as many seconds as it last gave, until it gives None.

        pyglet picks the loop, as polling for events loses clicks on some Macs.
        """
        loop = pyglet.app.event_loop
        failure: BaseException | None = None
        ended = False

        def idle() -> float:
            nonlocal failure, ended
            if ended:
                return 0.0
            try:
                if (rest := step()) is not None:
                    return 0.0 if self._events or (self.damaged and not self.hidden) else rest
            except BaseException as error:  # Cocoa's timer would swallow it
                failure = error
            ended = True
            loop.exit()
            return 0.0

        # In place of pyglet's clock, which would also draw.
        loop.idle = idle
        loop.run(_TIMER_SECONDS)
        if failure:
            raise failure

    def events(self) -> list[Event]:
        """The input since the last call."""
        if X11:
            pyglet.display.get_display().select()  # keeps keys and clicks in their order
            self._native.dispatch_events()
        if self.revealed and not self.closed and time.monotonic() >= self._next_sight_check:
            self._next_sight_check = time.monotonic() + _SIGHT_CHECK_SECONDS
            self._out_of_sight = is_out_of_sight(self._native, self._focused)
        events, self._events = self._events, []
        return events

    def hide_pointer(self) -> None:
        self._native.set_mouse_visible(False)

    def close(self) -> None:
        # Else pyglet waits for the server to confirm, for ever if the window is already gone.
        self._native._mapped = False
        self._native.close()

    def _point(self, x: float, y: float) -> tuple[float, float]:
        return x + 0.5, self.size[1] - y - 0.5

    # pyglet finds these by name.

    def on_key_press(self, symbol: int, modifiers: int) -> None:
        self.touched = True
        if name := _KEYS.get(symbol):
            backwards = name == "tab" and modifiers & key.MOD_SHIFT
            self._events.append(Key("backtab" if backwards else name))

    def on_key_release(self, symbol: int, _modifiers: int) -> None:
        # Shift+Tab is released as Tab if Shift goes first, and would count as still held.
        if name := _KEYS.get(symbol):
            held: set[int] = getattr(self._native, "pressed_keys", set())
            held.difference_update(each for each in _KEYS if _KEYS[each] == name)

    def on_text(self, text: str) -> None:
        self._events += [Key(char) for char in text if char.isprintable()]

    def on_text_motion(self, motion: int) -> None:
        if motion in _MOTIONS:
            self._events.append(Key(_MOTIONS[motion]))

    on_text_motion_select = on_text_motion

    def on_mouse_motion(self, x: float, y: float, *_: float) -> None:
        self._events.append(Pointer("move", *self._point(x, y)))

    on_mouse_drag = on_mouse_motion

    def on_mouse_press(self, x: float, y: float, button: int, _modifiers: int) -> None:
        if button in _BUTTONS:
            self._events.append(Pointer("press", *self._point(x, y), _BUTTONS[button]))

    def on_mouse_release(self, x: float, y: float, *_: int) -> None:
        self._events.append(Pointer("release", *self._point(x, y)))

    def on_mouse_leave(self, x: float, y: float) -> None:
        self._events.append(Pointer("leave", *self._point(x, y)))

    def on_mouse_scroll(self, x: float, y: float, _across: float, steps: float) -> None:
        if steps:
            self._events.append(Wheel(*self._point(x, y), steps))

    def on_activate(self) -> None:
        self._focused, self._next_sight_check = True, 0.0

    def on_deactivate(self) -> None:
        self._focused = False
        # A key released elsewhere would count as still held, and its next press be dropped.
        getattr(self._native, "pressed_keys", set()).clear()

    def on_expose(self, *_: int) -> None:
        self.damaged = True

    on_resize = on_scale = on_expose

    def on_show(self) -> None:
        self._unmapped, self.damaged, self._next_sight_check = False, True, 0.0

    def on_hide(self) -> None:
        self._unmapped = True

    def on_close(self) -> bool:
        self.closed = True
        return pyglet.event.EVENT_HANDLED  # or pyglet would close it before the save


def _context() -> moderngl.Context:
    # Left to itself, moderngl looks for the names that only development packages install.
    libraries: dict[str, Any] = {"libgl": "libGL.so.1", "libx11": "libX11.so.6"} if X11 else {}
    return moderngl.create_context(330, False, False, **libraries)


def _size(width: int, height: int, screen: Any) -> tuple[int, int]:
    """Larger on a dense screen, which macOS sees to itself, and smaller if it would not fit."""
    factor = max(1.0, screen.get_scale()) if X11 else 1.0
    fitting = min(screen.width / width, screen.height / height)
    if factor > fitting:
        factor = _SCREEN_SHARE * fitting
    return round(width * factor), round(height * factor)
