"""The live view in a desktop window."""

import contextlib
import os
from typing import TYPE_CHECKING

from isotop._base import progress
from isotop._display.options import DisplayOptions
from isotop._display.viewer.choice import open_viewer
from isotop._display.viewer.viewer import Shot, Viewer
from isotop._display.window.desktop import X11, on_forced_exit
from isotop._display.window.pane import Pane
from isotop._display.window.patches import Patches
from isotop.render._choice import is_hardware
from isotop.render._cpu import CpuRenderer
from isotop.render._frame import Sprite
from isotop.render._gl import GlRenderer
from isotop.render._hud.fonts import Lettering, lettering_for
from isotop.render._hud.marks import Layout
from isotop.render._hud.sprites import sprites

if TYPE_CHECKING:
    from isotop._session import Session


def run(pane: Pane, session: "Session", options: DisplayOptions) -> None:
    with contextlib.ExitStack() as stack:
        stack.callback(pane.close)
        # Software OpenGL is several times slower than the CPU renderer.
        on_cpu = options.renderer == "cpu" or (
            options.renderer == "auto" and not is_hardware(pane.ctx)
        )
        renderer = CpuRenderer() if on_cpu else GlRenderer(pane.ctx)
        stack.callback(renderer.close)
        screen: Patches | GlRenderer | None = pane.patches() if on_cpu else None
        if on_cpu and not screen:
            screen = stack.enter_context(contextlib.closing(GlRenderer(pane.ctx)))
        window = _Window(pane, screen, renderer, session, options)
        # Saved first: a driver may hang or crash in closing, and macOS may end the process.
        with contextlib.closing(session), window.viewer:
            on_forced_exit(lambda: _save_and_exit(window.viewer, session))
            pane.run(window.step)
    if window.viewer.told:
        progress.say(window.viewer.told)


class _Window:
    def __init__(
        self,
        pane: Pane,
        screen: Patches | GlRenderer | None,
        renderer: CpuRenderer | GlRenderer,
        session: "Session",
        options: DisplayOptions,
    ) -> None:
        """`screen` is what shows the pictures of a CPU renderer."""
        self._needs_redraw = True
        self._last_hud: tuple[Layout | None, tuple[Sprite, ...]] = None, ()
        self._pane, self._screen, self._renderer = pane, screen, renderer
        metrics = self._lettering().metrics(*pane.size)
        self.viewer = open_viewer(session, renderer, metrics, options)
        self._screensaver = options.screensaver
        if options.screensaver:
            pane.hide_pointer()

    def step(self) -> float | None:
        """Handle input and draw. Returns the seconds until the next step, or None to quit."""
        pane, viewer = self._pane, self.viewer
        for event in pane.events():
            viewer.handle(event)
        if viewer.done or pane.closed or (self._screensaver and pane.touched):
            return None
        if pane.revealed:
            pane.set_fullscreen(viewer.fullscreen)
        viewer.hidden = pane.hidden
        if pane.damaged and not pane.hidden:
            pane.damaged, self._needs_redraw = False, True
            viewer.resize(self._lettering().metrics(*pane.size))
        if shot := viewer.draw():
            self._show(shot)
            if not pane.revealed:
                progress.clear()
                pane.reveal()
        return viewer.rest()

    def _lettering(self) -> Lettering:
        return lettering_for(*self._pane.size, self._pane.pixel_ratio)

    def _show(self, shot: Shot) -> None:
        if shot.layout is not self._last_hud[0]:
            self._last_hud = shot.layout, sprites(shot.layout, self._lettering())
        frame = shot.frame._replace(sprites=self._last_hud[1])
        if isinstance(self._renderer, GlRenderer):
            self._renderer.draw(frame)
        elif isinstance(self._screen, Patches):
            self._screen.send(
                self._renderer.pixels(frame), self._renderer.changed | self._needs_redraw
            )
            self._needs_redraw = False
            return
        elif self._screen:
            self._screen.show(self._renderer.pixels(frame))
        self._pane.flip()


def _save_and_exit(viewer: Viewer, session: "Session") -> None:
    status = 1
    try:
        viewer.close()
        session.close()
        if not X11:  # an ordinary Quit
            status = 0
        else:
            progress.say("the connection to the desktop was lost; use --record to run without one")
    finally:
        os._exit(status)
