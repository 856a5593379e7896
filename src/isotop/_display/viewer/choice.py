"""The viewer that the flags ask for."""

from isotop._display.aim import aim_of
from isotop._display.options import DisplayOptions
from isotop._display.viewer.screensaver import Screensaver
from isotop._display.viewer.viewer import Viewer
from isotop._session import Session
from isotop.render._frame import Renderer
from isotop.render._hud.marks import Metrics


def open_viewer(
    session: Session, renderer: Renderer, metrics: Metrics, options: DisplayOptions
) -> Viewer:
    aim, kind = aim_of(options, session.view), Screensaver if options.screensaver else Viewer
    viewer = kind(session, renderer, metrics, options.fps, not options.no_legend)
    viewer.rig.aim, viewer.fullscreen = aim, options.fullscreen or options.screensaver
    return viewer
