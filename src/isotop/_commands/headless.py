"""Runs that write files or print, and show nothing. They never change the saved canyon."""

from __future__ import annotations

import contextlib
import json
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from isotop._base import progress
from isotop._base.errors import Failure, UsageError
from isotop._base.flags import Heading, a_path, flag, whole
from isotop._base.signals import stop_on_signals
from isotop._commands import fitting, moments, opening, report
from isotop._display.export import output

if TYPE_CHECKING:
    from isotop._base.check import Check
    from isotop._commands.options import Options
    from isotop._session import Session
    from isotop.render._frame import Renderer
    from isotop.views._protocol import View


class Flags:
    HEADING = Heading.SHARE
    output: Path | None = flag(
        "write a picture (.png, .jpg, .webp), a web page (.html), a model (.glb) "
        "or a solid to print (.stl)",
        "FILE",
        a_path,
        output="of_view",
        heading=Heading.WALLPAPER,
    )
    heightmap: Path | None = flag(
        "write the model's heights as 16-bit grey", "FILE.png", a_path, output="of_view"
    )
    timelapse: Path | None = flag(
        "write an animation: .gif, .webp, or .mp4 with ffmpeg",
        "FILE",
        a_path,
        output="of_view",
        canyon="first",
    )
    turntable: bool = flag(
        "the land stands still and the camera circles it, in a seamless loop", needs="timelapse"
    )
    check: bool = flag(
        "measure the view's science; exit 1 if a check fails",
        output="of_view",
        heading=Heading.VIEWS,
    )
    benchmark: int | None = flag(
        "time N frames, camera turning and model running",
        "N",
        whole(1, 1_000_000),
        output="of_view",
        heading=Heading.VIEWS,
    )

    @property
    def writes_page(self) -> bool:
        return output.is_one_of(self.output, output.PAGES)


def run(options: Options) -> None:
    from isotop._commands.startup import open_session

    options = fitting.decided(opening.prepare(options))
    check_outputs(options)
    moments.check(options)
    names = [options.view] if options.shows else []
    with (
        _renderer(options) as renderer,
        contextlib.closing(open_session(options, names)) as session,
    ):
        for note in session.notes():
            progress.say(note)
        _sample_first(options, session)
        _produce(options, session, renderer)


def check_outputs(options: Options) -> None:
    if options.output:
        output.check_suffix("--output", options.output, output.SUFFIXES)
    if options.heightmap:
        output.check_suffix("--heightmap", options.heightmap, (".png",))
    if options.turntable and options.since and not options.given("of_history", "fit", "open"):
        raise UsageError("a turntable shows one land, so --since does nothing; use --at")
    paths = [path for path in (options.output, options.heightmap, options.timelapse) if path]
    if len({os.path.realpath(path) for path in paths}) < len(paths):
        raise UsageError("two outputs would overwrite each other; give them different names")
    for path in paths:
        output.check(path)
    if options.timelapse:
        output.check_animation(options.timelapse)


@contextlib.contextmanager
def _renderer(options: Options) -> Iterator[Renderer | None]:
    if not (output.is_one_of(options.output, output.PICTURES) or options.timelapse):
        yield None
        return
    from isotop._commands.precompile import drawing_compiled_alongside, still_prepared_alongside
    from isotop.render._choice import open_renderer

    with (
        drawing_compiled_alongside(),
        contextlib.closing(open_renderer(options.renderer)) as renderer,
        still_prepared_alongside(options),
    ):
        if options.verbose:
            progress.say(f"drawing with the {renderer.name} renderer")
        yield renderer


def _sample_first(options: Options, session: Session) -> None:
    if options.duration is None or options.opened:
        return
    if options.demo:
        session.fast_forward(options.duration)
        return
    if options.duration > 1:
        progress.say(f"sampling for {options.duration:g} s")
    with stop_on_signals(session.stopping):
        session.run_for(options.duration)


def _produce(options: Options, session: Session, renderer: Renderer | None) -> None:
    from isotop._commands import travel

    if options.asks:
        report.tell(options, session.history)
    if renderer or options.benchmark:
        from isotop._display.daytime import daytime_of

        session.lit = daytime_of(options).over
    if options.against and renderer:
        fitting.save_pair(options, session, renderer)
        return
    if not options.against:
        fitting.show(options, session)
    if options.timelapse and renderer:
        film = travel.turntable if options.turntable else travel.timelapse
        film(options, session, renderer)
    if options.at and (options.output or options.heightmap):
        travel.go(options, session)
    if options.writes_page:
        from isotop._commands import page

        page.save(options, session)
    elif options.output and output.is_one_of(options.output, output.MODELS):
        from isotop._display.export.models import save_model

        save_model(session.view, options.output, not options.no_legend)
    elif options.output and renderer:
        from isotop._display.aim import aim_of
        from isotop._display.export.still import save_picture

        size, aim = (options.width, options.height), aim_of(options, session.view)
        save_picture(session.scene, renderer, options.output, *size, not options.no_legend, aim)
    if options.heightmap:
        _save_heightmap(session.view, options.heightmap)
    checks = session.view.checks() if options.check else []
    if options.check:
        print(_checks_as_json(checks) if options.json else _checks_as_table(checks))
    if options.benchmark:
        from isotop._commands import benchmark

        benchmark.run(session, options)
    if failed := [check.name for check in checks if not check.passed]:
        raise Failure(
            f"outside tolerance: {', '.join(failed)}; please report this with the flags used"
        )


def _save_heightmap(view: View, path: Path) -> None:
    from PIL import Image

    with output.writing(path) as partial:
        Image.fromarray(view.heightmap()).save(partial, "PNG")


def _checks_as_json(checks: list[Check]) -> str:
    rows = [
        {
            "name": check.name,
            "measured": float(check.measured) if math.isfinite(check.measured) else None,
            "expected": float(check.expected),
            "tolerance": float(check.tolerance),
            "passed": check.passed,
            "note": check.note,
        }
        for check in checks
    ]
    return json.dumps(rows, indent=2)


def _checks_as_table(checks: list[Check]) -> str:
    width = max(len(check.name) for check in checks)
    lines = [f"{'check':<{width}} {'measured':>12} {'expected':>12} {'within':>10}"]
    lines += [
        f"{check.name:<{width}} {check.measured:>12.6g} {check.expected:>12.6g}"
        f" {check.tolerance:>10.3g}  {'pass' if check.passed else 'FAIL'}  {check.note}".rstrip()
        for check in checks
    ]
    return "\n".join(lines)
