"""The live view in a desktop window."""

import contextlib
import os
from typing import TYPE_CHECKING

from isotop._base import progress
from isotop._display.options import DisplayOptions
from isotop._display.viewer.viewer import Shot, Viewer
from isotop._display.viewpoint import chosen_camera
from isotop._display.window.desktop import X11, before_ending
from isotop._display.window.pane import Pane
from isotop.render._choice import is_hardware
from isotop.render._cpu import CpuRenderer
from isotop.render._frame import Renderer
from isotop.render._gl import GlRenderer
from isotop.render._hud.fonts import Lettering, lettering_for
from isotop.render._hud.sprites import sprites

if TYPE_CHECKING:
    from isotop._session import Session


def run(pane: Pane, session: "Session", options: DisplayOptions) -> None:
    with contextlib.ExitStack() as stack:
        stack.callback(pane.close)
        screen = stack.enter_context(contextlib.closing(GlRenderer(pane.ctx)))
        renderer: Renderer = screen
        # Software OpenGL is several times slower than the CPU renderer.
        if options.renderer == "cpu" or (options.renderer == "auto" and not is_hardware(pane.ctx)):
            renderer = stack.enter_context(contextlib.closing(CpuRenderer()))
        window = _Window(pane, screen, renderer, session, options)
        # Saved first: a driver may hang or crash in closing, and macOS may end the process.
        with contextlib.closing(session), window.viewer:
            before_ending(lambda: _save_and_exit(window.viewer, session))
            pane.run(window.turn)


class _Window:
    def __init__(
        self,
        pane: Pane,
        screen: GlRenderer,
        renderer: Renderer,
        session: "Session",
        options: DisplayOptions,
    ) -> None:
        self._pane, self._screen, self._renderer = pane, screen, renderer
        metrics = self._lettering().metrics(*pane.size)
        self.viewer = Viewer(session, renderer, metrics, options.fps, options.legend)
        self.viewer.rig.start_at(chosen_camera(options.camera))
        self.viewer.fullscreen = options.fullscreen

    def turn(self) -> float | None:
        """Gives how long the next may wait, or None if this was the last."""
        pane, viewer = self._pane, self.viewer
        for event in pane.events():
            viewer.handle(event)
        if viewer.done or pane.closed:
            return None
        if pane.revealed:
            pane.set_fullscreen(viewer.fullscreen)
        viewer.hidden = pane.hidden
        if pane.damaged and not pane.hidden:
            pane.damaged = False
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
        frame = shot.frame._replace(sprites=sprites(shot.layout, self._lettering()))
        if isinstance(self._renderer, GlRenderer):
            self._renderer.draw(frame)
        else:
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
